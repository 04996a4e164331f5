//! Which file each operand takes, and the forms and copies that make an instruction agree with its registers.

use super::{AGPR, VGPR, is_vector};
use crate::ir::{Function, Inst, Operand, RegFlags, RegOperand, VReg};
use crate::regalloc::bank::{Home, Homes};
use crate::regalloc::definitions::dwords_of;
use crate::regalloc::edits::{Edits, Turn};
use crate::regalloc::notes::{Note, Notes, What};
use crate::regalloc::prepare::dword_of;
use crate::report::Cause;
use amdgpu_opcodes::{Encoding, OpName, Opcode, op};
use amdgpu_regs::{Class, SubReg};

/// The operands that the encoding puts in one file.
pub(super) fn linked_operands(opcode: Opcode) -> impl Iterator<Item = usize> {
    let names: &[OpName] = if opcode.is(Encoding::MAI) {
        if opcode.has_operand(OpName::src2) { &[OpName::vdst, OpName::src2] } else { &[] }
    } else if opcode.is(Encoding::DS | Encoding::FLAT | Encoding::MUBUF | Encoding::MIMG) {
        &[OpName::vdst, OpName::vdata, OpName::data0, OpName::data1]
    } else {
        &[]
    };
    names.iter().filter_map(move |&name| opcode.operand_index(name))
}

/// The form of `opcode` whose accumulator is in `file`, if the chip has one.
pub(super) fn form_for(function: &Function, opcode: Opcode, file: usize) -> Opcode {
    let other = match (opcode, file) {
        (op::AV_MOV_B32_IMM_PSEUDO | op::AV_MOV_B64_IMM_PSEUDO, _) => None,
        (_, VGPR) => opcode.mfma_vgpr_form(),
        _ => opcode.mfma_agpr_form(),
    };
    other.filter(|other| other.exists_on(&function.target)).unwrap_or(opcode)
}

/// Whether the move `inst` could write its constant to an AGPR as well.
pub(super) fn is_inline_move(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == op::V_MOV_B32_e32
        && matches!(function.operands(inst), [_, Operand::Imm(-16..=64), _])
}

/// Whether operand `index` of `inst`, which names `vreg`, can be in `file`.
pub(super) fn accepts(function: &Function, inst: Inst, index: usize, vreg: VReg, file: usize) -> bool {
    let (opcode, target) = (function.opcode(inst), &function.target);
    let has_file = |class: &Class| if file == VGPR { class.has_vgprs() } else { class.has_agprs() };
    let class_in = |opcode: Opcode| opcode.operands().get(index).and_then(|facts| facts.class(target));
    let mut linked = linked_operands(opcode);
    match opcode {
        op::IMPLICIT_DEF | op::KILL => true,
        op::COPY if index < 2 && function.reg_operands(inst).all(|operand| operand.sub.halves() != 1) => true,
        _ if function.is_debug(inst) || is_inline_move(function, inst) => true,
        _ if opcode.is(Encoding::MAI) && linked.any(|linked| linked == index) => {
            class_in(form_for(function, opcode, file)).is_some_and(|class| has_file(target.class(class)))
        }
        _ => {
            class_in(opcode).or(function.vregs[vreg].class).is_some_and(|class| has_file(target.class(class)))
        }
    }
}

pub(super) fn dwords(function: &Function, operand: RegOperand, vreg: VReg) -> u16 {
    dwords_of(function, operand, vreg).len() as u16
}

/// Gives each instruction the form for its operands' files, and a copy to each operand that refuses its file.
pub(super) fn legalize_operands(function: &mut Function, homes: &mut Homes, notes: &mut Notes) -> Edits {
    let mut edits = Edits::default();
    for block in function.layout.clone() {
        for position in 0..function[block].insts.len() {
            let inst = function[block].insts[position];
            let file_of = |function: &Function, homes: &Homes, index: usize| {
                let vreg =
                    function.operands(inst).get(index)?.virt().filter(|&vreg| is_vector(homes, vreg))?;
                Some((vreg, usize::from(homes.of(vreg) == Home::Accumulator)))
            };
            let mut stand_ins: smallvec::SmallVec<[(VReg, SubReg, VReg); 4]> = smallvec::SmallVec::new();
            for index in 0..function.operands(inst).len() {
                let (Some((vreg, file)), Some(operand)) =
                    (file_of(function, homes, index), function.operands(inst)[index].reg())
                else {
                    continue;
                };
                if accepts(function, inst, index, vreg, file) {
                    continue;
                }
                let dwords = dwords(function, operand, vreg);
                let known = stand_ins
                    .iter()
                    .find(|known| (known.0, known.1) == (vreg, operand.sub))
                    .map(|known| known.2);
                let class = if file == AGPR {
                    function.target.vgpr_class(32 * dwords)
                } else {
                    function.target.agpr_class(32 * dwords)
                };
                let Some(class) = class else { continue };
                let home = if file == AGPR { Home::Vector } else { Home::Accumulator };
                let stand_in = known.unwrap_or_else(|| homes.new_vreg(function, class, home));
                stand_ins.push((vreg, operand.sub, stand_in));
                let near = RegOperand::new(stand_in, RegFlags::empty());
                let far = RegOperand { sub: operand.sub, ..RegOperand::new(vreg, RegFlags::empty()) };
                for dword in (0..dwords).filter(|_| operand.is_def() || operand.reads()) {
                    let part = |whole: RegOperand| if dwords == 1 { whole } else { dword_of(whole, dword) };
                    let (mut to, from, at, turn) = match operand.is_def() {
                        true => (part(far), part(near), position + 1, Turn::AfterPrevious),
                        false => (part(near), part(far), position, Turn::Load),
                    };
                    to.flags = RegFlags::DEF
                        | if dword == 0 { operand.flags & RegFlags::UNDEF } else { RegFlags::empty() };
                    let copy = function.build_for(inst, op::COPY, &[Operand::Reg(to), Operand::Reg(from)]);
                    edits.insert(block, at as u32, turn, copy);
                    let what = if operand.is_def() { What::Store } else { What::Load };
                    notes.push(Note {
                        inst: copy,
                        what,
                        cause: Cause::Pressure(0),
                        trigger: Some(inst),
                        part: Some((vreg, operand.sub.channel() + dword)),
                    });
                }
                let flags = if operand.is_def() { operand.flags - RegFlags::UNDEF } else { operand.flags };
                function.operands_mut(inst)[index] =
                    Operand::Reg(RegOperand { reg: stand_in.into(), sub: SubReg::WHOLE, flags, ..operand });
            }
            if let Some((_, file)) = file_of(function, homes, 0) {
                if function.opcode(inst).is(Encoding::MAI) {
                    function[inst].opcode = form_for(function, function.opcode(inst), file);
                } else if file == AGPR && is_inline_move(function, inst) {
                    function[inst].opcode = op::V_ACCVGPR_WRITE_B32_e64;
                }
            }
        }
    }
    edits
}
