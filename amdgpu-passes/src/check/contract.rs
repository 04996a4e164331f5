//! What each function must leave as its callers had it.

use super::frame::has_frame;
use super::verdict::{Checked, Rule, wrong};
use crate::ir::{Function, Inst, Operand};
use amdgpu_opcodes::Flags;
use amdgpu_regs::{CallingConv, File, Reg, RegSet};
use rustc_hash::FxHashMap;

const VECTORS: RegSet = RegSet::EMPTY
    .with_range(File::Vgpr, 0..File::Vgpr.capacity())
    .with_range(File::Agpr, 0..File::Agpr.capacity());
const NUMBERED: RegSet = VECTORS.with_range(File::Sgpr, 0..File::Sgpr.capacity());
const POINTERS: RegSet = RegSet::of(&[Reg::STACK_POINTER, Reg::FRAME_POINTER]);

/// Who calls a function, as far as the checker can see.
#[derive(Clone, Copy, Debug, Default)]
pub struct Callers {
    /// Whether these are all of them.
    complete: bool,
    /// Whether one of them makes a tail call.
    tail: bool,
    /// The registers that their masks say are preserved.
    rely_on: RegSet,
}

impl Callers {
    /// No callers. With `complete`, whoever calls is taken to know what the function clobbers.
    pub fn unseen(complete: bool) -> Self {
        Self { complete, ..Self::default() }
    }
}

/// The registers that must have their values from the entry at each return.
#[derive(Clone, Copy, Debug, Default)]
pub struct Contract {
    /// Scalar registers, and the active lanes of vector registers.
    pub kept: RegSet,
    /// The inactive lanes of vector registers.
    pub kept_when_inactive: RegSet,
    /// Those of `kept` that can't be arguments or results.
    pub linkage: RegSet,
    /// Whether the input has its saves too, so that the registers need only be as in the input.
    pub is_as_input: bool,
}

impl Contract {
    /// The contract of `after`, which is made from `before` and has these `callers`.
    pub fn of(before: &Function, after: &Function, callers: &Callers, reserved: &RegSet) -> Self {
        let conv = after.attributes.calling_conv;
        if conv.is_entry() {
            return Self::default();
        }
        let promised = *after.target.callee_saved(conv);
        let linkage =
            if conv.is_chain() { RegSet::EMPTY } else { POINTERS | RegSet::of(&[Reg::RETURN_ADDRESS]) };
        let attributes = &after.attributes;
        let is_private =
            attributes.local && !attributes.address_taken && attributes.get("norecurse").is_some();
        let owed = if is_private && callers.complete && !conv.is_chain() { RegSet::EMPTY } else { promised };
        let kept = (owed | linkage | callers.rely_on) & NUMBERED;
        if !has_frame(after) {
            // LLVM's prologue is still to come. It saves the pointers and, unless it knows all callers,
            // the vector registers that the convention promises.
            let saved_later = if is_private && !callers.tail { RegSet::EMPTY } else { promised & VECTORS };
            return Self { kept: kept - saved_later - POINTERS - *reserved, linkage, ..Self::default() };
        }
        let kept_when_inactive = match conv {
            CallingConv::CsChain | CallingConv::CsChainPreserve if after.info.has_init_whole_wave => {
                RegSet::EMPTY
            }
            CallingConv::CsChain | CallingConv::CsChainPreserve => {
                VECTORS.iter().filter(|reg| !reg.is_chain_scratch()).collect()
            }
            _ => VECTORS,
        };
        Self { kept, kept_when_inactive, linkage, is_as_input: has_frame(before) }
    }
}

/// The calls of `function`, each with the name of its callee, if it has one, and what its mask preserves.
fn calls(function: &Function) -> impl Iterator<Item = (Inst, Option<&str>, RegSet)> {
    function.all_insts().filter(|&inst| function.opcode(inst).has(Flags::CALL)).filter_map(move |inst| {
        let operands = function.operands(inst);
        let name = operands.iter().find_map(|&operand| {
            let Operand::Global(text) = operand else { return None };
            Some(function.text.get(text).split_once('@')?.1.trim_matches('"'))
        });
        Some((inst, name, operands.iter().find_map(|&operand| function.preserved_by(operand))?))
    })
}

/// The callers of each of the functions `after`, which make up a module.
pub fn find_callers(after: &[&Function]) -> Vec<Callers> {
    let mut callers = vec![Callers::unseen(true); after.len()];
    if after.iter().all(|function| function.attributes.calling_conv.is_entry()) {
        return callers;
    }
    let by_name: FxHashMap<&str, usize> =
        after.iter().map(|function| function.name.as_str()).zip(0..).collect();
    for function in after {
        for (inst, name, preserved) in calls(function) {
            let is_tail = function.opcode(inst).has(Flags::RETURN);
            let Some(&callee) = name.and_then(|name| by_name.get(name)) else { continue };
            if !after[callee].attributes.calling_conv.is_chain() {
                callers[callee].tail |= is_tail;
                callers[callee].rely_on |= preserved;
            }
        }
    }
    callers
}

/// Checks that a call relies on more than in the input only if `is_proved` holds of its callee.
pub fn check_masks(before: &Function, after: &Function, is_proved: &dyn Fn(&str) -> bool) -> Checked {
    if !(after.frame.has_calls
        || after.frame.has_tail_call
        || before.frame.has_calls
        || !after.custom_masks.is_empty())
    {
        return Ok(());
    }
    for ((_, _, promised), (inst, name, preserved)) in calls(before).zip(calls(after)) {
        let unpromised = (preserved - promised) & NUMBERED;
        if let (Some(reg), false) = (unpromised.iter().next(), name.is_some_and(is_proved)) {
            let why =
                format_args!("takes ${} as preserved, which its callee doesn't promise", reg.mir_name());
            return Err(wrong(after, Some(inst), Rule::CalleeSaved, why));
        }
    }
    Ok(())
}
