//! Lets spill slots share memory when their lifetimes are apart, and marks the last load of each.
//!
//! **Needs** allocated code whose spills are still pseudo instructions.
//!
//! **Guarantees** that each load sees what it saw before, in every lane. Two slots never overlap, so
//! later passes may take accesses to different slots as independent. Every spill has a memory
//! operand that states its slot and offset.

use super::access::{SpillAccess, is_last_use};
use super::lifetimes::{Life, Timeline};
use super::survey::switches_strict_mode;
use crate::ir::{AnyReg, EntityRef, Function, Inst, Operand, RegFlags, Slot, SlotKind};
use amdgpu_opcodes::{Opcode, Spill, SpillFile};
use amdgpu_regs::{Feature, Generation};
use bitvec::vec::BitVec;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// Which slots a slot may share memory with.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pool {
    Unused,
    /// Only active lanes are written.
    PerLane,
    /// All lanes are written, whatever EXEC is.
    WholeWave,
    /// It stays as it is.
    Alone,
}

/// One dword of an old slot. A scalar spill lies across the lanes of a single one.
#[derive(Clone, Copy, Default)]
struct Unit {
    life: Option<Life>,
    joins_next: bool,
    end: u32,
    /// Its dword in the pool.
    place: u32,
}

struct Access {
    inst: Inst,
    spill: SpillAccess,
    position: u32,
    units: Range<usize>,
}

/// Packs the spill slots of `function` by lifetime, dword by dword.
#[doc(alias = "StackSlotColoring", alias = "AMDGPUMarkLastScratchLoad")]
pub fn share_slots(function: &mut Function) {
    let objects = &function.frame.objects;
    let shareable = |slot: Slot| objects[slot].kind == SlotKind::Spill && !objects[slot].fixed;
    if !objects.keys().any(shareable) {
        return;
    }
    let mut pools: Vec<Pool> =
        objects.keys().map(|slot| if shareable(slot) { Pool::Unused } else { Pool::Alone }).collect();
    let mut first_units = vec![0];
    for slot in objects.keys() {
        let dwords = if shareable(slot) { objects[slot].size.div_ceil(4) } else { 0 };
        first_units.push(first_units[slot.index()] + dwords as usize);
    }
    let units_of = |slot: usize| first_units[slot]..first_units[slot + 1];
    let mut units = vec![Unit::default(); first_units[objects.len()]];

    let timeline = Timeline::new(function);
    let (mut accesses, mut debug_users) = (Vec::new(), Vec::new());
    for (rank, &block) in timeline.order.iter().enumerate() {
        let mut strict = false;
        for (index, &inst) in function[block].insts.iter().enumerate() {
            let opcode = function.opcode(inst);
            strict = switches_strict_mode(opcode).unwrap_or(strict);
            let Some(spill) = SpillAccess::of(function, inst) else {
                for &operand in function.operands(inst) {
                    match operand {
                        Operand::Slot(_) if opcode.is_debug() => debug_users.push(inst),
                        Operand::Slot(slot) => pools[slot.index()] = Pool::Alone,
                        _ => {}
                    }
                }
                continue;
            };
            let pool = match (spill.ignores_exec(), strict && spill.is_store()) {
                (true, _) => Pool::WholeWave,
                (false, false) => Pool::PerLane,
                (false, true) => Pool::Alone,
            };
            let (own, point) = (units_of(spill.slot.index()), timeline.point(rank, index));
            let touched = touched_units(spill, own);
            let known = &mut pools[spill.slot.index()];
            *known =
                if touched.is_some() && [Pool::Unused, pool].contains(known) { pool } else { Pool::Alone };
            let touched = touched.unwrap_or_default();
            let unit_bytes =
                objects[spill.slot].size.min(if spill.kind.file == SpillFile::Sgpr { u32::MAX } else { 4 });
            let overwrites = spill.is_store() && u32::from(spill.kind.bits / 8) >= unit_bytes;
            for unit in touched.clone() {
                timeline.touch(&mut units[unit].life, point, overwrites);
                units[unit].joins_next |= unit + 1 < touched.end;
            }
            accesses.push(Access { inst, spill, position: point.position, units: touched });
        }
    }

    let homes = [Pool::PerLane, Pool::WholeWave].map(|pool| {
        let members = (0..pools.len()).filter(|&slot| pools[slot] == pool).flat_map(units_of);
        let joined = pack(&timeline, &mut units, members);
        new_slots(function, &joined)
    });
    let has_last_use = function.target.generation() >= Generation::Gfx12;
    for Access { inst, mut spill, position, units: touched } in accesses {
        let (pool, touched) = (pools[spill.slot.index()], &units[touched]);
        if pool == Pool::Alone {
            spill.write_to(function, inst, false);
            continue;
        }
        let (slot, offset) = homes[usize::from(pool == Pool::WholeWave)][touched[0].place as usize];
        (spill.slot, spill.offset) = (slot, offset + spill.offset % 4);
        let size = &mut function.frame.objects[slot].size;
        *size = (*size).max(spill.offset as u32 + u32::from(spill.kind.bits / 8));
        let last_use = !spill.is_store() && touched.iter().all(|unit| unit.end == position);
        spill.write_to(function, inst, has_last_use && last_use && spill.kind.bits >= 32);
    }
    for (object, _) in
        function.frame.objects.values_mut().zip(&pools).filter(|&(_, &pool)| pool != Pool::Alone)
    {
        object.kind = SlotKind::Dead;
    }
    debug_users.into_iter().for_each(|inst| forget_dead_slots(function, inst));
}

/// The part of `own` that `spill` reads or writes; `None` if it strays from it or straddles dwords.
fn touched_units(spill: SpillAccess, own: Range<usize>) -> Option<Range<usize>> {
    let (offset, bytes) = (usize::try_from(spill.offset).ok()?, usize::from(spill.kind.bits / 8));
    let first = own.start + offset / 4;
    let end = first + if spill.kind.file == SpillFile::Sgpr { 1 } else { bytes.div_ceil(4) };
    (end <= own.end && offset % bytes.min(4) == 0).then_some(first..end)
}

/// Gives each of `members` a place, with those that one access joins side by side.
/// Returns, for each dword of the pool, whether an access joins it to the next.
fn pack(timeline: &Timeline, units: &mut [Unit], members: impl Iterator<Item = usize>) -> BitVec {
    let mut groups: Vec<(u32, Range<usize>)> = Vec::new();
    let mut continues = false;
    for index in members {
        let Some(life) = units[index].life else { continue };
        let (start, end) = timeline.span(life);
        units[index].end = end;
        match groups.last_mut().filter(|_| continues) {
            Some((earliest, group)) => (*earliest, group.end) = (start.min(*earliest), index + 1),
            None => groups.push((start, index..index + 1)),
        }
        continues = units[index].joins_next;
    }
    groups.sort_unstable_by_key(|(start, group)| (*start, group.start));

    let (mut free, mut joined): (BitVec, BitVec) = Default::default();
    let mut in_use = BinaryHeap::new();
    for (start, group) in groups {
        while let Some(&Reverse((_, place))) = in_use.peek().filter(|Reverse((end, _))| *end < start) {
            free.set(place, true);
            in_use.pop();
        }
        let first = first_fit(&free, group.len());
        let dwords = free.len().max(first + group.len());
        free.resize(dwords, true);
        joined.resize(dwords, false);
        for (place, unit) in (first..).zip(&mut units[group]) {
            unit.place = place as u32;
            free.set(place, false);
            if unit.joins_next {
                joined.set(place, true);
            }
            in_use.push(Reverse((unit.end, place)));
        }
    }
    joined
}

/// The start of the first run of `count` free dwords. The run may reach past the end.
fn first_fit(free: &BitVec, count: usize) -> usize {
    let mut run = 0..0;
    for place in free.iter_ones() {
        run = if place == run.end { run.start..place + 1 } else { place..place + 1 };
        if run.len() == count {
            return run.start;
        }
    }
    if run.end == free.len() { run.start } else { free.len() }
}

/// Makes a slot of each run of joined dwords. Returns the slot and the offset of each dword.
fn new_slots(function: &mut Function, joined: &BitVec) -> Vec<(Slot, i64)> {
    let runs = joined.split_inclusive(|_, &joins| !joins).map(|run| run.len() as u32);
    let slots = runs.map(|dwords| (function.frame.new_spill_slot(dwords), i64::from(dwords)));
    slots.flat_map(|(slot, dwords)| (0..dwords).map(move |dword| (slot, 4 * dword))).collect()
}

/// Makes a debug value that lay in a slot that is gone unknown.
pub(super) fn forget_dead_slots(function: &mut Function, inst: Inst) {
    for index in 0..function.operands(inst).len() {
        if let Operand::Slot(slot) = function.operands(inst)[index]
            && function.frame.objects[slot].kind == SlotKind::Dead
        {
            function.operands_mut(inst)[index] = Operand::read(AnyReg::None);
        }
    }
}

/// Makes the spill slots safe for LLVM's frame lowering, for code that goes back to it after allocation.
///
/// Where there are AGPRs, LLVM moves slots into unused ones and then ignores the offset of an access.
/// In an entry function that can be switched off. In any other, LLVM's own callee saves switch it on
/// again, so a slot that is accessed at an offset becomes one slot for each dword.
pub fn hand_over_slots(function: &mut Function) {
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
