//! Moves of constants: the cheapest values to make again.

use super::bank::Home;
use crate::ir::{Function, Inst, Operand};
use amdgpu_opcodes::{Opcode, op};

#[inline]
fn dwords_moved(opcode: Opcode) -> Option<u16> {
    match opcode {
        op::S_MOV_B32
        | op::V_MOV_B32_e32
        | op::V_MOV_B32_e64
        | op::AV_MOV_B32_IMM_PSEUDO
        | op::V_ACCVGPR_WRITE_B32_e64 => Some(1),
        op::S_MOV_B64
        | op::S_MOV_B64_IMM_PSEUDO
        | op::V_MOV_B64_PSEUDO
        | op::V_MOV_B64_e32
        | op::AV_MOV_B64_IMM_PSEUDO => Some(2),
        _ => None,
    }
}

/// Whether `inst` only sets a register to a number or an address.
#[inline(always)]
pub fn is_constant_move(function: &Function, inst: Inst) -> bool {
    dwords_moved(function.opcode(inst)).is_some() && constant_dword(function, inst, 0).is_some()
}

/// The constant that `inst` puts into dword `dword` of its result, if it does nothing else.
#[inline]
pub fn constant_dword(function: &Function, inst: Inst, dword: u16) -> Option<Operand> {
    let dwords = dwords_moved(function.opcode(inst))?;
    let [Operand::Reg(_), source, rest @ ..] = function.operands(inst) else { return None };
    if rest.iter().any(|operand| operand.reg().is_none_or(|reg| reg.is_def() || reg.virt().is_some())) {
        return None;
    }
    match *source {
        Operand::Imm(value) => Some(Operand::Imm(i64::from((value >> (32 * dword.min(1))) as i32))),
        Operand::Slot(_) | Operand::Global(_) if dwords == 1 => Some(*source),
        _ => None,
    }
}

/// The opcode that puts `constant` into one dword of `home`, if one instruction can.
pub fn move_opcode(home: Home, constant: Operand) -> Option<Opcode> {
    match (home, constant) {
        (Home::Scalar, _) => Some(op::S_MOV_B32),
        (Home::Vector, _) => Some(op::V_MOV_B32_e32),
        (Home::Accumulator, Operand::Imm(-16..=64)) => Some(op::V_ACCVGPR_WRITE_B32_e64),
        _ => None,
    }
}
