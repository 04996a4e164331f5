//! The rules of the memory and image formats.

use super::{Rule, Subject, Verdict};
use crate::ir::{AnyReg, Operand};
use crate::query::{explicit_operands, is_agpr};
use amdgpu_opcodes::{Encoding, Flags, OpName, op};
use amdgpu_regs::{Feature, Generation, Reg};
use std::ops::Range;

pub(super) fn check(subject: &Subject) -> Verdict {
    const SCALE_OFFSET: i64 = 1 << 11;
    let Subject { function, opcode, .. } = *subject;
    if subject.field(OpName::cpol) & SCALE_OFFSET != 0 {
        let scalable = match opcode.is(Encoding::FLAT) {
            true => {
                opcode.has_operand(OpName::vaddr)
                    && (opcode.is(Encoding::FLAT_SCRATCH) || opcode.has_operand(OpName::saddr))
            }
            false => opcode.is(Encoding::SMRD) && !opcode.name().contains("BUFFER"),
        };
        subject.require(scalable && subject.has(Feature::GFX1250_INSTS), Rule::ScaledOffset)?;
    }
    if !opcode.is(Encoding::VMEM | Encoding::DS | Encoding::SMRD) {
        return Ok(());
    }
    let has_agpr =
        explicit_operands(function, subject.inst).iter().any(|&operand| is_agpr(function, operand));
    subject.require(!has_agpr || subject.has(Feature::GFX90A_INSTS), Rule::AgprInMemory)?;
    if opcode.is(Encoding::SMRD)
        && opcode.has(Flags::MAY_STORE)
        && function.target.generation() == Generation::Gfx8
    {
        let in_m0 = subject.named(OpName::soffset).is_none_or(|offset| offset.phys() == Some(Reg::M0));
        subject.require(in_m0, Rule::ScalarStoreOffset)?;
    }
    if opcode.is(Encoding::FLAT) {
        subject.require(
            subject.field(OpName::offset) == 0 || subject.has(Feature::FLAT_INST_OFFSETS),
            Rule::FlatOffset,
        )?;
    }
    subject.require(subject.field(OpName::gds) == 0 || subject.has(Feature::GDS), Rule::Gds)?;
    if matches!(opcode, op::DS_GWS_INIT | op::DS_GWS_SEMA_BR | op::DS_GWS_BARRIER) {
        check_even(subject, OpName::data0)?;
    }
    if opcode.is(Encoding::MIMG) {
        check_even(subject, OpName::vaddr)?;
    }
    if opcode.is(Encoding::IMAGE) {
        check_image(subject)?;
    }
    Ok(())
}

/// Where tuples are aligned, these operands are too, even if they are one dword.
fn check_even(subject: &Subject, name: OpName) -> Verdict {
    let Subject { function, .. } = *subject;
    let Some(operand) =
        subject.named(name).and_then(Operand::reg).filter(|_| subject.has(Feature::VGPR_ALIGN2))
    else {
        return Ok(());
    };
    let even = match operand.reg {
        AnyReg::Virt(reg) => {
            let in_tuple =
                function.vregs[reg].class.is_some_and(|class| function.target.class(class).dwords() > 1);
            in_tuple && operand.sub.first_half() % 4 == 0
        }
        AnyReg::Phys(reg) => reg.index() % 2 == 0,
        AnyReg::None => true,
    };
    subject.require(even, Rule::Alignment)
}

fn check_image(subject: &Subject) -> Verdict {
    let Subject { function, inst, opcode, .. } = *subject;
    let accesses = opcode.has(Flags::MAY_LOAD | Flags::MAY_STORE);
    subject.require(!accesses || !function[inst].memory.is_empty(), Rule::ImageMemory)?;
    if let Some(data) = opcode.operand_index(OpName::vdata).filter(|_| !opcode.has(Flags::MAY_STORE)) {
        let channels =
            if opcode.is(Encoding::GATHER4) { 4 } else { subject.field(OpName::dmask).count_ones() };
        let packed = subject.field(OpName::d16) != 0 && !subject.has(Feature::UNPACKED_D16_VMEM);
        let status = subject.field(OpName::tfe) != 0 || subject.field(OpName::lwe) != 0;
        let dwords = if packed { channels.div_ceil(2) } else { channels } + u32::from(status);
        subject.require(i64::from(dwords) <= subject.dwords_at(data), Rule::ImageResult)?;
    }
    let resource = opcode.operand_index(OpName::srsrc).or(opcode.operand_index(OpName::rsrc));
    if let Some((first, end)) =
        opcode.operand_index(OpName::vaddr0).zip(resource).filter(|_| opcode.has_operand(OpName::dim))
    {
        let fits =
            address_dwords(subject).is_some_and(|needed| holds_address(subject, first..end, needed.into()));
        subject.require(fits, Rule::ImageAddress)?;
    }
    Ok(())
}

/// Whether the address `operands` are the right ones for `needed` dwords.
fn holds_address(subject: &Subject, operands: Range<usize>, needed: i64) -> bool {
    let hardware = subject.function.target.hardware();
    let most = if subject.opcode.is(Encoding::VSAMPLE) {
        hardware.nsa_max_size_with_sampler
    } else {
        hardware.nsa_max_size
    };
    let dwords: i64 = operands.clone().map(|index| subject.dwords_at(index)).sum();
    match operands.len() {
        // No tuple has 13 to 15 dwords.
        1 => dwords == if needed > 12 { 16 } else { needed },
        // The last operand is a tuple of all that remains.
        _ if subject.has(Feature::PARTIAL_NSA_ENCODING) && needed > most.into() => dwords == needed,
        count => count as i64 == needed,
    }
}

/// The address dwords that the words of the opcode's name and the `dim` field call for.
fn address_dwords(subject: &Subject) -> Option<u32> {
    /// For each `dim`: the coordinates, and those of them that have gradients.
    const DIMENSIONS: [(u32, u32); 8] = [(1, 1), (2, 2), (3, 3), (3, 2), (2, 1), (3, 2), (3, 2), (4, 2)];
    let &(coordinates, axes) = DIMENSIONS.get(usize::try_from(subject.field(OpName::dim)).ok()?)?;
    let count =
        |words: &[&str]| subject.opcode.name().split('_').filter(|word| words.contains(word)).count() as u32;
    let short = subject.field(if subject.has(Feature::R128_A16) { OpName::r128 } else { OpName::a16 }) != 0;
    let components = if count(&["RESINFO"]) == 0 { coordinates + count(&["L", "CL", "MIP"]) } else { 1 };
    let short_gradients = short && !subject.has(Feature::G16) || count(&["G16"]) != 0;
    let gradients = count(&["D", "CD"]) * 2 * if short_gradients { axes.div_ceil(2) } else { axes };
    Some(count(&["O", "B", "C"]) + gradients + if short { components.div_ceil(2) } else { components })
}
