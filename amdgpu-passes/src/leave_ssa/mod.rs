//! Takes a function out of SSA form.
//!
//! Needs selected code with legal operands, whose divergent control flow is structured by `SI_IF`,
//! `SI_ELSE`, `SI_LOOP` and `SI_END_CF`. Guarantees the form that the allocator reads: mask code in
//! place of those pseudos, and copies and partial definitions in place of phis, tuples and ties.
//! Copies of whole registers are merged away where that is safe; the allocator sees to the rest.

mod coalesce;
mod masks;
mod phis;
mod tuples;

pub(crate) use masks::MaskOps;

use crate::Result;
use crate::ir::{Function, Properties, RegFlags};
use crate::isa::{Encoding, Opcode, op};
use amdgpu_regs::CallingConv;

/// Takes `function` out of SSA form. One that is not in it stays as it is.
#[inline(never)]
pub fn leave_ssa(function: &mut Function) -> Result<()> {
    if !function.properties.contains(Properties::IS_SSA) {
        return Ok(());
    }
    refuse_unlowered_modes(function)?;
    for inst in function.all_insts().collect::<Vec<_>>() {
        // A last use is no longer the last once a copy has moved.
        let regs = function.operands_mut(inst).iter_mut().filter_map(|operand| operand.reg_mut());
        regs.filter(|reg| reg.virt().is_some()).for_each(|reg| reg.flags.remove(RegFlags::KILLED));
    }
    let restores = masks::expand(function)?;
    phis::eliminate(function, &restores)?;
    tuples::expand(function)?;
    coalesce::coalesce(function);
    function.properties.remove(Properties::IS_SSA);
    function.properties.insert(Properties::NO_PHIS);
    Ok(())
}

/// Refuses code that still needs to be told where whole quads or the whole wave must run.
fn refuse_unlowered_modes(function: &Function) -> Result<()> {
    let opcodes = || function.all_insts().map(|inst| function.opcode(inst));
    let lacks_helper_lanes = function.attributes.calling_conv == CallingConv::Ps
        && !opcodes().any(|opcode| matches!(opcode, op::S_WQM_B32 | op::S_WQM_B64));
    let needs_mode = |opcode: Opcode| match opcode {
        op::WQM | op::SOFT_WQM | op::STRICT_WWM | op::STRICT_WQM | op::SI_PS_LIVE | op::SI_LIVE_MASK => true,
        op::SI_DEMOTE_I1 | op::SI_KILL_I1_TERMINATOR | op::SI_KILL_F32_COND_IMM_TERMINATOR => true,
        op::SI_KILL_I1_PSEUDO | op::SI_KILL_F32_COND_IMM_PSEUDO => true,
        op::SI_INIT_EXEC | op::SI_INIT_EXEC_FROM_INPUT | op::SI_INIT_WHOLE_WAVE => true,
        _ => lacks_helper_lanes && opcode.is(Encoding::WQM),
    };
    match function.all_insts().find(|&inst| needs_mode(function.opcode(inst))) {
        Some(inst) => {
            Err(function
                .error_at(inst, "whole-quad and whole-wave modes must already be written as mask code"))
        }
        None => Ok(()),
    }
}
