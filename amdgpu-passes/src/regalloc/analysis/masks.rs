//! What an instruction does to the execution mask.

use crate::ir::{Function, Inst};
use crate::query::keeps_exec;
use amdgpu_opcodes::{Encoding, Flags, op};
use amdgpu_regs::Reg;

/// A change of EXEC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskChange {
    /// Some lanes may stop.
    Narrow,
    /// Lanes that stopped earlier may go on.
    Widen,
    /// Lanes that are logically elsewhere run along until the matching `ExitStrict`.
    EnterStrict,
    ExitStrict,
}

/// How `inst` changes EXEC, if it does.
#[inline]
pub fn mask_change(function: &Function, inst: Inst) -> Option<MaskChange> {
    let opcode = function.opcode(inst);
    if keeps_exec(function, inst) {
        return None;
    }
    let operands = function.operands(inst);
    let writes_exec = || match opcode {
        // Their implicit definition of EXEC only pins them in place.
        op::COPY | op::INLINEASM | op::SI_WHOLE_WAVE_FUNC_SETUP => {
            operands.first().and_then(|operand| operand.phys()).is_some_and(|reg| reg.overlaps(Reg::EXEC))
        }
        _ => function.writes(inst, Reg::EXEC),
    };
    if !writes_exec() {
        return None;
    }
    let name = opcode.name();
    Some(match opcode {
        op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM => MaskChange::EnterStrict,
        op::EXIT_STRICT_WWM | op::EXIT_STRICT_WQM => MaskChange::ExitStrict,
        _ if name.starts_with("S_OR") || name.starts_with("S_WQM") => MaskChange::Widen,
        _ if name.starts_with("S_AND") || opcode.is(Encoding::VALU) || opcode.has(Flags::TERMINATOR) => {
            MaskChange::Narrow
        }
        _ => MaskChange::Widen,
    })
}
