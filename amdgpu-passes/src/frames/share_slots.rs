//! Lets spill slots share memory when their lifetimes are apart, and marks the last load of each.
//!
//! **Needs** allocated code whose spills are still pseudo instructions.
//!
//! **Guarantees** that each load sees what it saw before, in every lane. Two slots never overlap, so
//! later passes may take accesses to different slots as independent. Every spill has a memory
//! operand that states its slot and offset. A store to dwords that nothing loads is gone.

use super::access::{SpillAccess, forget_dead_slots};
use super::lifetimes::{Life, Point, Timeline};
use super::survey::switches_strict_mode;
use crate::ir::{EntityRef, Function, Inst, Operand, Slot, SlotKind, StackObject};
use amdgpu_opcodes::SpillFile;
use amdgpu_regs::Generation;
use bitvec::vec::BitVec;
use rustc_hash::FxHashSet;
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
    is_loaded: bool,
    /// Whether an access that stays touches it.
    is_needed: bool,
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

/// The old slots, and all that is done with them.
struct Slots {
    pools: Vec<Pool>,
    /// The first unit of each slot, and the total.
    first_units: Vec<usize>,
    units: Vec<Unit>,
    accesses: Vec<Access>,
    debug_users: Vec<Inst>,
}

/// Packs the spill slots of `function` by lifetime, dword by dword.
#[doc(alias = "StackSlotColoring", alias = "AMDGPUMarkLastScratchLoad")]
pub fn share_slots(function: &mut Function) {
    if !function.frame.objects.values().any(is_shareable) {
        return;
    }
    let timeline = Timeline::new(function);
    let mut slots = Slots::new(function);
    for (rank, &block) in timeline.order.iter().enumerate() {
        let mut strict = false;
        for (index, &inst) in function[block].insts.iter().enumerate() {
            strict = switches_strict_mode(function.opcode(inst)).unwrap_or(strict);
            match SpillAccess::of(function, inst) {
                Some(spill) => {
                    slots.note_spill(function, &timeline, timeline.point(rank, index), inst, spill, strict)
                }
                None => slots.note_other(function, inst),
            }
        }
    }
    slots.drop_dead_stores(function);
    let homes = [Pool::PerLane, Pool::WholeWave].map(|pool| {
        let members = slots.first_units.windows(2).zip(&slots.pools).filter(|&(_, &own)| own == pool);
        let joined = pack(&timeline, &mut slots.units, members.flat_map(|(bounds, _)| bounds[0]..bounds[1]));
        new_slots(function, &joined)
    });
    slots.move_to(function, &homes);
}

fn is_shareable(object: &StackObject) -> bool {
    object.kind == SlotKind::Spill && !object.fixed
}

impl Slots {
    fn new(function: &Function) -> Self {
        let (mut pools, mut first_units, mut units) = (Vec::new(), vec![0], 0);
        for object in function.frame.objects.values() {
            pools.push(if is_shareable(object) { Pool::Unused } else { Pool::Alone });
            units += if is_shareable(object) { object.size.div_ceil(4) as usize } else { 0 };
            first_units.push(units);
        }
        Self {
            pools,
            first_units,
            units: vec![Unit::default(); units],
            accesses: Vec::new(),
            debug_users: Vec::new(),
        }
    }

    /// With `strict`, lanes are on that the program has switched off.
    fn note_spill(
        &mut self,
        function: &Function,
        timeline: &Timeline,
        point: Point,
        inst: Inst,
        spill: SpillAccess,
        strict: bool,
    ) {
        let pool = match (spill.ignores_exec(), strict && spill.is_store()) {
            (true, _) => Pool::WholeWave,
            (false, false) => Pool::PerLane,
            (false, true) => Pool::Alone,
        };
        let slot = spill.slot.index();
        let touched = touched_units(spill, self.first_units[slot]..self.first_units[slot + 1]);
        let known = &mut self.pools[slot];
        *known = if touched.is_some() && [Pool::Unused, pool].contains(known) { pool } else { Pool::Alone };

        let size = function.frame.objects[spill.slot].size;
        let unit_bytes = if spill.kind.file == SpillFile::Sgpr { size } else { size.min(4) };
        let overwrites = spill.is_store() && u32::from(spill.kind.bits / 8) >= unit_bytes;
        let touched = touched.unwrap_or_default();
        for unit in &mut self.units[touched.clone()] {
            timeline.touch(&mut unit.life, point, overwrites);
            unit.is_loaded |= !spill.is_store();
        }
        self.accesses.push(Access { inst, spill, position: point.position, units: touched });
    }

    fn note_other(&mut self, function: &Function, inst: Inst) {
        for &operand in function.operands(inst) {
            match operand {
                Operand::Slot(_) if function.opcode(inst).is_debug() => self.debug_users.push(inst),
                Operand::Slot(slot) => self.pools[slot.index()] = Pool::Alone,
                _ => {}
            }
        }
    }

    /// Also settles which units are needed, and which must lie side by side.
    fn drop_dead_stores(&mut self, function: &mut Function) {
        let is_dead = |access: &mut Access| {
            self.pools[access.spill.slot.index()] != Pool::Alone
                && !self.units[access.units.clone()].iter().any(|unit| unit.is_loaded)
        };
        let dead: FxHashSet<Inst> = self.accesses.extract_if(.., is_dead).map(|access| access.inst).collect();
        if !dead.is_empty() {
            function.blocks.values_mut().for_each(|block| block.insts.retain(|inst| !dead.contains(inst)));
        }
        for Access { units: touched, .. } in &self.accesses {
            for unit in touched.clone() {
                self.units[unit].is_needed = true;
                self.units[unit].joins_next |= unit + 1 < touched.end;
            }
        }
    }

    /// `homes` has the new slot and offset of each dword of the per-lane pool, and of the whole-wave pool.
    fn move_to(self, function: &mut Function, homes: &[Vec<(Slot, i64)>; 2]) {
        let has_last_use = function.target.generation() >= Generation::Gfx12;
        for Access { inst, mut spill, position, units: touched } in self.accesses {
            let (pool, touched) = (self.pools[spill.slot.index()], &self.units[touched]);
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
        let old = function.frame.objects.values_mut().zip(&self.pools);
        old.filter(|&(_, &pool)| pool != Pool::Alone).for_each(|(object, _)| object.kind = SlotKind::Dead);
        self.debug_users.into_iter().for_each(|inst| forget_dead_slots(function, inst));
    }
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
        let Some(life) = units[index].life.filter(|_| units[index].is_needed) else { continue };
        let (start, end) = timeline.span(life);
        units[index].end = end;
        match groups.last_mut().filter(|_| continues) {
            Some((earliest, group)) => (*earliest, group.end) = (start.min(*earliest), index + 1),
            None => groups.push((start, index..index + 1)),
        }
        continues = units[index].joins_next;
    }
    groups.sort_unstable_by_key(|(start, group)| (*start, group.start));

    let (mut taken, mut joined) = (Vec::<u64>::new(), BitVec::new());
    let mut ends = BinaryHeap::<Reverse<(u32, usize)>>::new();
    for (start, group) in groups {
        while let Some(&Reverse((_, place))) = ends.peek().filter(|Reverse((end, _))| *end < start) {
            taken[place / 64] &= !(1 << (place % 64));
            ends.pop();
        }
        let first = if group.len() <= 64 { first_fit(&taken, group.len()) } else { joined.len() };
        joined.resize(joined.len().max(first + group.len()), false);
        taken.resize(joined.len().div_ceil(64), 0);
        for (place, unit) in (first..).zip(&mut units[group]) {
            unit.place = place as u32;
            taken[place / 64] |= 1 << (place % 64);
            if unit.joins_next {
                joined.set(place, true);
            }
            ends.push(Reverse((unit.end, place)));
        }
    }
    joined
}

/// The start of the first run of `count` clear bits, for a count up to 64. The run may reach past the end.
fn first_fit(taken: &[u64], count: usize) -> usize {
    let fit = |(index, &word): (usize, &u64)| {
        let next = taken.get(index + 1).copied().unwrap_or(0);
        let free = !(u128::from(next) << 64 | u128::from(word));
        let starts = (1..count).fold(free, |starts, shift| starts & free >> shift) as u64;
        (starts != 0).then(|| 64 * index + starts.trailing_zeros() as usize)
    };
    taken.iter().enumerate().filter(|&(_, &word)| word != u64::MAX).find_map(fit).unwrap_or(64 * taken.len())
}

/// Makes a slot of each run of joined dwords. Returns the slot and the offset of each dword.
fn new_slots(function: &mut Function, joined: &BitVec) -> Vec<(Slot, i64)> {
    let runs = joined.split_inclusive(|_, &joins| !joins).map(|run| run.len() as u32);
    let slots = runs.map(|dwords| (function.frame.new_spill_slot(dwords), i64::from(dwords)));
    slots.flat_map(|(slot, dwords)| (0..dwords).map(move |dword| (slot, 4 * dword))).collect()
}
