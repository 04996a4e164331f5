//! Proves that every operand reads the same value in both functions.
//!
//! Each read makes a *claim*: this physical unit equals that unit of the input, in these lanes. Claims
//! travel backwards through both functions at once. A copy renames one side, for the lanes that it
//! writes. A claim is settled when matching instructions write both sides, or when the input's side
//! turns out to be undefined. It fails if the two sides come from different places.

mod blame;
mod calls;
mod claims;
mod crossing;
mod detours;
mod recompute;
mod steps;

use super::align::{Alignment, Decoded, Step};
use super::blocks::{Entrance, Pair};
use super::contract::Contract;
use super::lanes::{LaneFlow, LaneSet, Stretch};
use super::program::{Kind, Shape, Side};
use super::units::{Unit, Units};
use super::verdict::Checked;
use crate::ir::Properties;
use amdgpu_regs::{File, Reg, RegSet};
use claims::{Claim, Claims, Loss, Subject, Writer};
use crossing::Crossing;
use detours::{Debt, Debts};
use recompute::MAX_DETOURS;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BinaryHeap;

/// All that the proof reads.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// The input.
    pub before: Decoded<'a>,
    /// The allocated function.
    pub after: Decoded<'a>,
    /// Their units.
    pub units: &'a Units,
    /// Their blocks.
    pub pairs: &'a [Pair],
    /// Their operations.
    pub alignment: &'a Alignment,
    /// What the function owes its caller.
    pub contract: &'a Contract,
    /// The registers that no live-in list names and no call clobbers.
    pub reserved: &'a RegSet,
    /// For each function, the units that start with another value than the hardware's or the caller's.
    pub initial: &'a [FxHashMap<Unit, Unit>; 2],
}

/// Proves `problem`, whose lanes are `flow`.
///
/// Paired operations must read the same values, unless their shape is `doubtful`. Such a pair counts only
/// where a claim needs it, and either half may turn out to stand for another operation.
pub fn prove<const W: usize>(
    problem: Problem<'_>,
    flow: &LaneFlow<'_, W>,
    doubtful: &FxHashSet<Shape>,
) -> Checked {
    let mut prover = Prover {
        problem,
        flow,
        doubtful,
        fuel: [10_000 + 16 * problem.alignment.steps.len(); MAX_DETOURS],
        claims: Claims::new(problem.units.count()),
        debts: Debts::default(),
        stretch: flow.stretches[0],
        met: Vec::new(),
        wide_writes: None,
        live_in: vec![0; problem.units.physical_count()],
    };
    let count = problem.pairs.len();
    // The claims that wait at the end of each block. The last block in reverse postorder goes first.
    let mut waiting: Vec<Vec<Claim<W>>> = vec![Vec::new(); count];
    let mut queue: BinaryHeap<usize> = (0..count).collect();
    let (mut is_queued, mut visited) = (vec![true; count], vec![false; count]);
    let mut seen: Vec<FxHashMap<Subject, [LaneSet<W>; 2]>> = vec![FxHashMap::default(); count];
    let mut spare_lists = Vec::new();
    while let Some(index) = queue.pop() {
        let pair = &problem.pairs[index];
        is_queued[index] = false;
        let mut claims = std::mem::take(&mut waiting[index]);
        prover.claims.insert_all(&claims);
        claims.clear();
        spare_lists.extend((claims.capacity() > 0).then_some(claims));
        prover.block(index, !std::mem::replace(&mut visited[index], true))?;
        let closes_loop = pair.entrances.iter().any(|entrance| entrance.from >= index);
        if closes_loop {
            keep_unseen(&mut prover.claims, &mut seen[index]);
        }
        if index == 0 {
            prover.entry()?;
        }
        if prover.claims.open().next().is_none() {
            prover.claims.clear();
            continue;
        }
        // The claims for the block that comes next can stay where they are.
        let next = pair.entrances.iter().position(|entrance| entrance.from + 1 == index && !closes_loop);
        for (position, &entrance) in pair.entrances.iter().enumerate() {
            if !std::mem::replace(&mut is_queued[entrance.from], true) {
                queue.push(entrance.from);
            }
            if Some(position) != next {
                let target = &mut waiting[entrance.from];
                if target.capacity() == 0 {
                    *target = spare_lists.pop().unwrap_or_default();
                }
                prover.crossing(entrance).carry_copies(&prover.claims, target);
            }
        }
        match next {
            Some(position) => prover.crossing(pair.entrances[position]).carry(&mut prover.claims),
            None => prover.claims.clear(),
        }
    }
    Ok(())
}

/// Only what is new goes round a loop again.
#[inline(never)]
fn keep_unseen<const W: usize>(claims: &mut Claims<W>, seen: &mut FxHashMap<Subject, [LaneSet<W>; 2]>) {
    if seen.is_empty() {
        seen.reserve(claims.open().count());
    }
    claims.update_all(|claim| {
        let [lanes, spare] = seen.entry(claim.subject).or_insert([LaneSet::EMPTY; 2]);
        (claim.lanes, claim.spare) = (claim.lanes - *lanes, claim.spare - *lanes - *spare);
        (*lanes, *spare) = (*lanes | claim.lanes, *spare | claim.spare);
    });
}

struct Prover<'a, const W: usize> {
    problem: Problem<'a>,
    flow: &'a LaneFlow<'a, W>,
    doubtful: &'a FxHashSet<Shape>,
    /// How many more detours may be taken at each depth. They multiply along chains.
    fuel: [usize; MAX_DETOURS],
    claims: Claims<W>,
    debts: Debts,
    /// The lanes where the proof stands.
    stretch: Stretch<W>,
    /// The claims that the operation at hand has changed. They return to `claims` when it is done.
    met: Vec<Claim<W>>,
    /// For each physical unit, the last pair that it was live into, counted from 1.
    live_in: Vec<u32>,
    /// The vector registers whose inactive lanes are written, once a return has asked.
    wide_writes: Option<RegSet>,
}

impl<'a, const W: usize> Prover<'a, W> {
    fn crossing(&self, entrance: Entrance) -> Crossing<'a, W> {
        let origins = |entrance: Entrance| entrance.exit.map(|exit| self.flow.origins_by_exit(exit));
        match origins(entrance) {
            Some(origins) if LaneSet::stay(origins) => Crossing::Plain,
            Some(origins) => Crossing::Change { origins, natural: LaneSet::EMPTY },
            // A block that was added on an edge has the states of the edge's end, but not all of them.
            None => {
                let earlier = self.problem.pairs[entrance.from].entrances.first().copied().and_then(origins);
                earlier.map_or(Crossing::Plain, |origins| Crossing::Only(LaneSet::through(origins)))
            }
        }
    }

    /// Takes the claims from the end of a pair of blocks to its start. On the `first` visit its reads join them.
    #[inline(never)]
    fn block(&mut self, index: usize, first: bool) -> Checked {
        let Problem { pairs, alignment, before, after, .. } = self.problem;
        let stretches = self.flow.in_block(pairs[index].before);
        let mut stretch = if pairs[index].added { stretches.start } else { stretches.end - 1 };
        self.stretch = self.flow.stretches[stretch];
        for &step in alignment.steps[alignment.ranges[index].clone()].iter().rev() {
            match step {
                Step::After(op) => self.alone(Side::After, op, first)?,
                Step::Before(op) => self.alone(Side::Before, op, first)?,
                Step::Both(new, old) => {
                    let (new, old) = (&after.program.ops[new as usize], &before.program.ops[old as usize]);
                    if let Kind::Sync(_) = new.kind {
                        self.stretch = self.flow.stretches[stretch - 1];
                        let (origins, natural) = (self.flow.origins(stretch), self.stretch.natural);
                        Crossing::Change { origins, natural }.carry(&mut self.claims);
                        stretch -= 1;
                    }
                    self.both(new, old, first)?;
                }
            }
        }
        self.check_live_ins(index)
    }

    /// Later passes take a register that is not live-in for free, so its value counts as lost.
    #[inline(never)]
    fn check_live_ins(&mut self, index: usize) -> Checked {
        let Problem { after, units, pairs, reserved, .. } = self.problem;
        let (block, mark) = (&after.function[pairs[index].after], index as u32 + 1);
        let is_listed = after.function.properties.contains(Properties::TRACKS_REG_LIVENESS);
        let Some(&inst) = block.insts.first().filter(|_| is_listed) else { return Ok(()) };
        for live_in in &block.live_ins {
            let dwords = Reg::new(live_in.reg.file(), live_in.reg.index(), live_in.reg.dwords());
            let first = units.of_reg(dwords).index();
            let marks = self.live_in.get_mut(first..first + usize::from(units.in_halves(dwords.halves())));
            marks.unwrap_or_default().fill(mark);
        }
        let (marks, stretch, met) = (&self.live_in, &self.stretch, &mut self.met);
        self.claims.update_all(|claim| {
            let unit = claim.unit(Side::After);
            if marks.get(unit.index()).is_none_or(|&known| known == mark) {
                return;
            }
            let needs_listing = |reg: &Reg| {
                !reserved.contains(*reg) && (reg.file() != File::Special || Reg::VCC.contains(*reg))
            };
            let Some(reg) = units.reg(unit).filter(needs_listing) else { return };
            // Whoever takes a free VGPR writes only the lanes that run.
            let lanes = if reg.is_scalar() { stretch.all } else { stretch.natural };
            if claim.unit(Side::Before).entry_of().is_none() && !(claim.lanes & lanes).is_empty() {
                met.push(claim.only(lanes));
                claim.release(lanes);
            }
        });
        while let Some(claim) = self.met.pop() {
            let writer = Writer { inst, unit: claim.unit(Side::After), loss: Some(Loss::NotLiveIn) };
            self.add(self.lose(claim, writer))?;
        }
        Ok(())
    }

    /// Settles the claims that reach the function's entry.
    fn entry(&self) -> Checked {
        let Problem { before, units, reserved, .. } = self.problem;
        let mut defined = reserved.with_range(File::Special, 2..File::Special.capacity());
        defined.extend(before.function[before.function.layout[0]].live_ins.iter().map(|live_in| live_in.reg));
        defined |= before.function.info.scratch_rsrc_reg.into_iter().collect::<RegSet>();
        defined.extend(before.function.live_ins.iter().map(|&(reg, _)| reg));
        let lists_live_ins = before.function.properties.contains(Properties::TRACKS_REG_LIVENESS);
        let is_undefined = |unit: Unit| match units.reg(unit) {
            Some(reg) => lists_live_ins && !defined.contains(reg),
            None => unit.is_storage(),
        };
        let holds = |claim: &&Claim<W>| {
            let [new, old] = [Side::After, Side::Before].map(|side| {
                let unit = claim.unit(side);
                let own = if units.reg(unit).is_some() { unit.at_entry() } else { unit };
                self.problem.initial[side as usize].get(&unit).copied().unwrap_or(own)
            });
            is_undefined(claim.unit(Side::Before))
                || claim.subject.debt == Debt::NONE && (new == old || old == Unit::ANY)
        };
        self.claims.open().find(|claim| !holds(claim)).map_or(Ok(()), |claim| Err(self.blame(claim)))
    }
}
