//! Swapping the first two sources of an instruction.

use super::legal::fits_alone;
use crate::ir::{Function, Inst, Operand};
use amdgpu_opcodes::{Encoding, OpName};
use smallvec::SmallVec;

/// Swaps the first two sources of `inst` with their modifiers, reversing the opcode if the order
/// matters. Returns false, and changes nothing, if either source would be illegal in its new place.
#[doc(alias = "commuteInstruction")]
pub fn commute(function: &mut Function, inst: Inst) -> bool {
    let opcode = function.opcode(inst);
    let Some(commuted) = opcode.commuted().filter(|commuted| commuted.exists_on(&function.target)) else {
        return false;
    };
    let mut operands = SmallVec::<[Operand; 16]>::from_slice(function.operands(inst));
    let pair = |a, b| {
        opcode.operand_index(a).zip(opcode.operand_index(b)).filter(|&(a, b)| a.max(b) < operands.len())
    };
    let Some((first, second)) = pair(OpName::src0, OpName::src1) else { return false };
    let modifiers = pair(OpName::src0_modifiers, OpName::src1_modifiers);
    let selects = pair(OpName::src0_sel, OpName::src1_sel);
    // Only the first source of a DPP instruction crosses lanes.
    let lopsided = opcode.is(Encoding::DPP)
        || opcode.has_operand(OpName::src0_modifiers) && modifiers.is_none()
        || [first, second].iter().any(|&index| opcode.operands()[index].tied_to.is_some());
    if lopsided {
        return false;
    }
    for (a, b) in [Some((first, second)), modifiers, selects].into_iter().flatten() {
        operands.swap(a, b);
    }
    if let Some((a, b)) = modifiers.filter(|_| !opcode.is(Encoding::VOP3P)) {
        keep_result_select(&mut operands, a, b);
    }
    if ![first, second].iter().all(|&index| fits_alone(function, commuted, &operands, index)) {
        return false;
    }
    function.set_operands(inst, &operands);
    function[inst].opcode = commuted;
    true
}

/// Outside VOP3P, one bit of the first source's modifiers selects the half of the result.
fn keep_result_select(operands: &mut [Operand], first: usize, second: usize) {
    const RESULT_SELECT: i64 = 1 << 3;
    if let (Operand::Imm(a), Operand::Imm(b)) = (operands[first], operands[second]) {
        let difference = (a ^ b) & RESULT_SELECT;
        (operands[first], operands[second]) = (Operand::Imm(a ^ difference), Operand::Imm(b ^ difference));
    }
}
