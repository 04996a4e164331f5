//! Whether an operand can stand in a given place.

use super::{Fit, class_fit, is_constant_legal, is_literal_constant, is_scalar, reg_class, sources_fault};
use crate::ir::{Function, Inst, Operand};
use crate::verify::Rule;
use amdgpu_opcodes::{Encoding, Flags, OpName, Opcode, OperandKind, op};
use amdgpu_regs::{Feature, Generation};
use smallvec::SmallVec;

/// Whether `inst` could hold `operand` at position `index`, beside its other operands as they are.
/// A virtual register must already be of a class that fits.
#[doc(alias = "isOperandLegal")]
pub fn is_operand_legal(function: &Function, inst: Inst, index: usize, operand: Operand) -> bool {
    let opcode = function.opcode(inst);
    let mut operands = SmallVec::<[Operand; 16]>::from_slice(function.operands(inst));
    let Some(place) = operands.get_mut(index) else { return false };
    *place = operand;
    fits_alone(function, opcode, &operands, index) && sources_fault(function, opcode, &operands).is_none()
}

/// Whether operand `index` is legal, leaving aside the limits on the sources together.
pub(crate) fn fits_alone(function: &Function, opcode: Opcode, operands: &[Operand], index: usize) -> bool {
    let encodable = |value| is_constant_legal(&function.target, opcode, index, value);
    operand_fault(function, opcode, operands, index).is_none() && operands[index].imm().is_none_or(encodable)
}

/// The rule that operand `index` breaks by itself, if any.
pub(crate) fn operand_fault(
    function: &Function,
    opcode: Opcode,
    operands: &[Operand],
    index: usize,
) -> Option<Rule> {
    use OperandKind::*;
    let (facts, operand) = (opcode.operands().get(index)?, operands[index]);
    let Operand::Reg(reg) = operand else {
        let literal = || is_literal_constant(&function.target, operand, facts.kind);
        let number = matches!(operand, Operand::Imm(_) | Operand::Slot(_));
        return match facts.kind {
            _ if facts.tied_to.is_some() => Some(Rule::ExpectedRegister),
            Register if !matches!(operand, Operand::Slot(_)) => Some(Rule::ExpectedRegister),
            InlineSource(_) | AccumulatorSource(_) | SplitBarrier if operand.imm().is_none() || literal() => {
                Some(Rule::ExpectedInlineConstant)
            }
            Source(_) if opcode.is(Encoding::SDWA) => Some(Rule::SdwaOperand),
            Immediate | Literal(_) | InlinePair if !number && !opcode.has(Flags::GENERIC) => {
                matches!(operand, Operand::Block(_) | Operand::Global(_)).then_some(Rule::ExpectedImmediate)
            }
            _ => None,
        };
    };
    if matches!(facts.kind, Immediate | Literal(_) | InlinePair | SplitBarrier | PcRelative) {
        return Some(Rule::ExpectedImmediate);
    }
    if class_fit(function, reg, facts.class(&function.target)?) != Fit::Yes {
        return Some(Rule::RegisterClass);
    }
    if reg.is_def() || !opcode.is(Encoding::VALU) || !is_scalar(function, operand) {
        return None;
    }
    scalar_source_fault(function, opcode, operands, index)
}

/// The vector sources whose class has scalar registers that some processors can't read there.
fn scalar_source_fault(
    function: &Function,
    opcode: Opcode,
    operands: &[Operand],
    index: usize,
) -> Option<Rule> {
    const SELECTS_HIGH_DWORD: i64 = 0b1100;
    let target = &function.target;
    match opcode {
        op::V_ACCVGPR_WRITE_B32_e64 => (!target.has(Feature::GFX90A_INSTS)).then_some(Rule::ScalarToAgpr),
        op::V_PK_ADD_F32 | op::V_PK_MUL_F32 | op::V_PK_FMA_F32
            if target.generation() >= Generation::Gfx12 =>
        {
            let modifiers = operands.get(index.checked_sub(1)?)?.imm()?;
            (modifiers & SELECTS_HIGH_DWORD != 0).then_some(Rule::PackedScalar)
        }
        _ if opcode.is(Encoding::SDWA) && opcode.operands()[index].name != Some(OpName::sdst) => {
            (!target.has(Feature::SDWA_SCALAR)).then_some(Rule::SdwaOperand)
        }
        _ => None,
    }
}

/// Whether `operand` is sure to be an AGPR.
pub(crate) fn is_agpr(function: &Function, operand: Operand) -> bool {
    let class = operand.reg().and_then(|operand| reg_class(function, operand.reg));
    class.is_some_and(|class| function.target.class(class).is_agpr())
}
