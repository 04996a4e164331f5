//! Prepares spill slots for LLVM's frame lowering.

use super::access::{SpillAccess, forget_dead_slots, is_last_use};
use crate::ir::{Function, RegFlags, Slot, SlotKind};
use amdgpu_opcodes::{Opcode, Spill};
use amdgpu_regs::Feature;
use rustc_hash::{FxHashMap, FxHashSet};

/// Makes the spill slots safe for LLVM's frame lowering, for code that goes back to it after allocation.
///
/// Where there are AGPRs, LLVM moves slots into unused ones and then ignores the offset of an access.
/// In an entry function that can be switched off. In any other, LLVM's own callee saves switch it on
/// again, so a slot that is accessed at an offset becomes one slot for each dword.
pub fn hand_over_slots(function: &mut Function) {
    super::pointers::state_frame_pointer(function);
    if let Some(pointer) = function.info.argument_reg("implicitBufferPtr")
        && let Some(&entry) = function.layout.first()
        && function[entry].live_ins.iter().all(|live_in| live_in.reg != pointer)
    {
        // LLVM's prologue reads it in a compute shader, and forgets to make it live.
        function[entry].live_ins.push(pointer.into());
    }
    if !function.target.has(Feature::MAI_INSTS) {
        return;
    }
    function.info.has_spilled_vgprs = false;
    if function.info.is_entry_function {
        return;
    }
    let spills = function.all_insts().filter_map(|inst| SpillAccess::of(function, inst));
    let split: FxHashSet<Slot> = spills.filter(|spill| spill.offset != 0).map(|spill| spill.slot).collect();
    if split.is_empty() {
        return;
    }
    split.iter().for_each(|&slot| function.frame.objects[slot].kind = SlotKind::Dead);
    let mut dword_slots = FxHashMap::default();
    for block in function.layout.clone() {
        for inst in std::mem::take(&mut function[block].insts) {
            let spill = SpillAccess::of(function, inst).filter(|spill| split.contains(&spill.slot));
            let Some((spill, whole)) = spill.and_then(|spill| Some((spill, spill.register.phys()?))) else {
                forget_dead_slots(function, inst);
                function[block].insts.push(inst);
                continue;
            };
            let pseudo = if spill.is_store() { Opcode::spill_save } else { Opcode::spill_restore };
            let last_use = is_last_use(function, inst);
            for (offset, dword) in (spill.offset..).step_by(4).zip(whole.each_dword()) {
                let slot = *dword_slots
                    .entry((spill.slot, offset))
                    .or_insert_with(|| function.frame.new_spill_slot(1));
                let mut piece =
                    SpillAccess { kind: Spill { bits: 32, ..spill.kind }, slot, offset: 0, ..spill };
                piece.register.reg = dword.into();
                piece.register.flags -= RegFlags::KILLED;
                let new = function.clone_inst(inst);
                function[new].opcode = pseudo(spill.kind.file, 32).unwrap_or(function[new].opcode);
                piece.write_to(function, new, last_use);
                function[block].insts.push(new);
            }
        }
    }
}
