//! Moves, and the operand lists of instructions whose modifiers are all off.

use super::{is_constant_legal, reg_class};
use crate::ir::{AnyReg, Function, Inst, Operand};
use amdgpu_opcodes::{Opcode, OperandKind, op};
use amdgpu_regs::{ClassId, Target};
use smallvec::SmallVec;

/// Whether `opcode` only moves one register or constant into a register.
#[doc(alias = "isMov")]
pub fn is_move(opcode: Opcode) -> bool {
    matches!(
        opcode,
        op::S_MOV_B32
            | op::S_MOV_B64
            | op::S_MOV_B64_IMM_PSEUDO
            | op::V_MOV_B32_e32
            | op::V_MOV_B32_e64
            | op::V_MOV_B64_e32
            | op::V_MOV_B64_e64
            | op::V_MOV_B64_PSEUDO
            | op::AV_MOV_B32_IMM_PSEUDO
            | op::AV_MOV_B64_IMM_PSEUDO
            | op::V_ACCVGPR_MOV_B32
            | op::V_ACCVGPR_READ_B32_e64
            | op::V_ACCVGPR_WRITE_B32_e64
    )
}

/// The opcode that moves a constant into a register of `class`; `None` if no single one does.
#[doc(alias = "getMovOpcode")]
pub fn move_opcode(target: &Target, class: ClassId) -> Option<Opcode> {
    let class = target.class(class);
    match class.bits() {
        32 if class.is_sgpr() => Some(op::S_MOV_B32),
        64 if class.is_sgpr() => Some(op::S_MOV_B64),
        16 if class.is_vgpr() => Some(op::V_MOV_B16_t16_e64),
        32 if class.is_vgpr() => Some(op::V_MOV_B32_e32),
        64 if class.is_vgpr() => Some(op::V_MOV_B64_PSEUDO),
        32 if class.is_agpr() => Some(op::V_ACCVGPR_WRITE_B32_e64),
        32 if class.is_av() => Some(op::AV_MOV_B32_IMM_PSEUDO),
        64 if class.is_av() || class.is_agpr() => Some(op::AV_MOV_B64_IMM_PSEUDO),
        _ => None,
    }
}

/// Makes one instruction that gives `destination` the value of `source`: a `COPY` for a register, a
/// move for a constant. It is in no block yet. `None` if no one instruction can hold the constant.
#[doc(alias = "buildMovInstr")]
pub fn build_move(function: &mut Function, destination: impl Into<AnyReg>, source: Operand) -> Option<Inst> {
    let destination = destination.into();
    if source.reg().is_some() {
        return Some(function.build(op::COPY, &[Operand::def(destination), source]));
    }
    let target = function.target;
    let mut opcode = move_opcode(&target, reg_class(function, destination)?)?;
    if source
        .imm()
        .is_some_and(|value| opcode.operands().len() == 2 && !is_constant_legal(&target, opcode, 1, value))
    {
        opcode = (opcode == op::S_MOV_B64).then_some(op::S_MOV_B64_IMM_PSEUDO)?;
    }
    let operands = match opcode.operands().len() {
        2 => SmallVec::from_slice(&[Operand::def(destination), source]),
        _ => with_default_fields(opcode, &[Operand::def(destination), source]),
    };
    Some(function.build(opcode, &operands))
}

/// The explicit operands of `opcode`, given only its results and sources: modifiers, clamp and other
/// fields are 0.
///
/// ```
/// use amdgpu_passes::{ir::Operand, isa::op, query::with_default_fields, regs::Reg};
///
/// let (result, source) = (Operand::def(Reg::vgpr(0)), Operand::read(Reg::vgpr(1)));
/// let off = Operand::Imm(0);
/// assert_eq!(*with_default_fields(op::V_RCP_F32_e64, &[result, source]), [result, off, source, off, off]);
/// ```
pub fn with_default_fields(opcode: Opcode, values: &[Operand]) -> SmallVec<[Operand; 12]> {
    let mut values = values.iter().copied();
    let operands = opcode.operands().iter().map(|facts| {
        let is_value = facts.has_class() || matches!(facts.kind, OperandKind::Literal(_));
        is_value.then(|| values.next()).flatten().unwrap_or(Operand::Imm(0))
    });
    operands.collect()
}
