//! Questions about instructions: which constants and registers an operand can hold, how to commute
//! an instruction, how to build a move. The answers follow the function's target.

mod build;
mod bus;
mod commute;
mod constants;
mod legal;
mod reaching;
mod registers;

pub use build::{build_move, is_move, move_opcode, with_default_fields};
pub use bus::{constant_bus_limit, uses_constant_bus};
pub use commute::commute;
pub use constants::{is_constant_legal, is_inline_constant, is_literal_constant};
pub use legal::is_operand_legal;
pub use reaching::find_reaching_def;
pub use registers::{
    Fit, can_read_vgpr, class_fit, is_safe_to_move_defs, is_scalar, is_uniform_reg, is_vector, operand_bits,
    operand_class, operand_reg_class, reg_class,
};

pub(crate) use bus::{source_indices, sources_fault};
pub(crate) use legal::{fits_alone, is_agpr, operand_fault};

use crate::ir::{Function, Inst, InstFlags, Operand};
use amdgpu_opcodes::{Encoding, Flags, OpName};
use amdgpu_regs::Reg;

/// The operand of `inst` that its opcode calls `name`.
#[doc(alias = "getNamedOperand")]
pub fn named_operand(function: &Function, inst: Inst, name: OpName) -> Option<Operand> {
    function.operands(inst).get(function.opcode(inst).operand_index(name)?).copied()
}

/// The operands of `inst` that come before its implicit ones.
pub fn explicit_operands(function: &Function, inst: Inst) -> &[Operand] {
    let operands = function.operands(inst);
    let implicit = operands.iter().position(|operand| operand.reg().is_some_and(|reg| reg.is_implicit()));
    &operands[..implicit.unwrap_or(operands.len())]
}

/// Whether `inst` surely leaves EXEC alone. It says so of most instructions, at a glance.
#[inline]
pub(crate) fn keeps_exec(function: &Function, inst: Inst) -> bool {
    let opcode = function.opcode(inst);
    let is_exec = |result: &Operand| result.phys().is_some_and(|reg| reg.overlaps(Reg::EXEC));
    opcode.is(Encoding::DS | Encoding::FLAT | Encoding::MUBUF | Encoding::MIMG)
        || opcode.is(Encoding::VALU)
            && opcode.implicit_defs().is_empty()
            && !function.operands(inst).first().is_some_and(is_exec)
}

/// Whether the program may observe a floating-point exception of `inst`.
pub(crate) fn may_raise_exception(function: &Function, inst: Inst) -> bool {
    function.opcode(inst).has(Flags::MAY_RAISE_FP_EXCEPTION)
        && !function[inst].flags.contains(InstFlags::NOFPEXCEPT)
}
