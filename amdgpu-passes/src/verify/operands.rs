//! The rules that every opcode shares: the number, roles and classes of its operands.

use super::{Rule, Subject, Verdict};
use crate::ir::{AnyReg, Operand, Properties, RegFlags, RegOperand};
use crate::query::{explicit_operands, is_scalar, is_vector, operand_fault, reg_class};
use amdgpu_opcodes::{Encoding, Flags, op};
use amdgpu_regs::{Feature, File, Reg};

pub(super) fn check(subject: &Subject) -> Verdict {
    let &Subject { function, inst, opcode, operands } = subject;
    subject.require(opcode.exists_on(&function.target), Rule::NotOnTarget)?;
    let facts = opcode.operands();
    let explicit = explicit_operands(function, inst);
    let counted =
        explicit.iter().filter(|operand| !matches!(operand, Operand::Mask(_) | Operand::CustomMask(_)));
    let variadic = opcode.has(Flags::VARIADIC);
    subject.require(
        if variadic { operands.len() >= facts.len() } else { counted.count() == facts.len() },
        Rule::OperandCount,
    )?;

    for (index, (operand, facts)) in operands.iter().zip(facts).enumerate() {
        let flags = operand.reg().map_or(RegFlags::empty(), |reg| reg.flags);
        let is_result = index < opcode.num_defs();
        subject.require_at(
            index,
            flags.contains(RegFlags::DEF) == is_result || variadic && !is_result,
            Rule::Definition,
        )?;
        subject.require_at(
            index,
            !facts.early_clobber || flags.contains(RegFlags::EARLY_CLOBBER),
            Rule::EarlyClobber,
        )?;
        if let Some(rule) = operand_fault(function, opcode, operands, index) {
            subject.require_at(index, false, rule)?;
        }
        let result = facts.tied_to.and_then(|result| operands[usize::from(result)].phys());
        subject.require_at(index, result.zip(operand.phys()).is_none_or(|(a, b)| a == b), Rule::Tie)?;
        let placed_freely = opcode == op::AV_MOV_B64_IMM_PSEUDO || opcode.encoding().is_empty();
        if let Some(reg) = operand.reg().filter(|_| subject.has(Feature::VGPR_ALIGN2) && !placed_freely) {
            subject.require_at(index, is_aligned(subject, reg), Rule::Alignment)?;
        }
    }
    for (index, operand) in operands.iter().enumerate() {
        if let Some(reg) = operand.reg().filter(|reg| !reg.sub.is_whole()) {
            let class = reg.virt().and_then(|reg| function.vregs[reg].class);
            let has_part = |class| function.target.subclass_with_sub_reg(class, reg.sub) == Some(class);
            subject.require_at(index, class.is_some_and(has_part), Rule::SubRegister)?;
        }
    }

    if let (op::COPY, &[result, source, ..]) = (opcode, operands) {
        // Legalisation removes such copies from SSA code.
        let allowed = function.properties.contains(Properties::IS_SSA);
        subject.require(
            allowed || !is_scalar(function, result) || !is_vector(function, source),
            Rule::VectorToScalarCopy,
        )?;
    }
    let reads_exec =
        |operand: &Operand| operand.reg().is_some_and(|reg| !reg.is_def() && reg.phys() == Some(Reg::EXEC));
    let one_lane = matches!(
        opcode,
        op::V_READLANE_B32 | op::V_WRITELANE_B32 | op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR
    );
    let needs_exec = match opcode.is(Encoding::VALU) {
        true => !one_lane,
        false => opcode.implicit_uses().contains(&Reg::EXEC) && !opcode.is(Encoding::SALU),
    };
    subject.require(!needs_exec || operands[explicit.len()..].iter().any(reads_exec), Rule::MissingExec)
}

fn is_aligned(subject: &Subject, operand: RegOperand) -> bool {
    let target = &subject.function.target;
    if let AnyReg::Phys(reg) = operand.reg {
        return !reg.is_vector() || reg.dwords() == 1 || reg.index() % 2 == 0;
    }
    let Some(class) = reg_class(subject.function, operand.reg).map(|class| target.class(class)) else {
        return true;
    };
    let dwords = if operand.sub.is_whole() { class.dwords() } else { operand.sub.dwords() };
    let mut starts = [File::Vgpr, File::Agpr].into_iter().filter_map(|file| class.starts(file));
    dwords <= 1
        || starts
            .all(|starts| (starts.first + operand.sub.channel()).is_multiple_of(2) && starts.step % 2 == 0)
}
