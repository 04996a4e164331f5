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
mod live_ins;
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
use amdgpu_regs::{File, RegSet};
use claims::{Claim, Claims, Subject};
use crossing::Crossing;
use detours::{Debt, Debts};
use live_ins::LiveIns;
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
        live_ins: LiveIns::new(problem.units),
    };
    let count = problem.pairs.len();
    // The claims that wait at the end of each block. The last block in reverse postorder goes first.
    let mut waiting: Vec<Vec<Claim<W>>> = vec![Vec::new(); count];
    let mut queue: BinaryHeap<usize> = (0..count).collect();
    let (mut is_queued, mut visited) = (vec![true; count], vec![false; count]);
    let mut seen: Vec<FxHashMap<Subject, [LaneSet<W>; 2]>> = vec![FxHashMap::default(); count];
    let mut spare_lists = Vec::new();
    let (is_in_loop, mut finished) = (loop_members(problem.pairs), count);
    while let Some(index) = queue.pop() {
        let pair = &problem.pairs[index];
        is_queued[index] = false;
        if !is_in_loop[index] {
            // No claim will come to a later block again.
            seen[index..finished].fill_with(Default::default);
            finished = index;
        }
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

/// For each pair, whether an edge leads from it or a later one to it or an earlier one.
fn loop_members(pairs: &[Pair]) -> Vec<bool> {
    let mut end = 0;
    let is_member = |(index, pair): (usize, &Pair)| {
        end = pair.entrances.iter().map(|entrance| entrance.from + 1).fold(end, usize::max);
        end > index
    };
    pairs.iter().enumerate().map(is_member).collect()
}

/// Only what is new goes round a loop again.
#[inline(never)]
fn keep_unseen<const W: usize>(claims: &mut Claims<W>, seen: &mut FxHashMap<Subject, [LaneSet<W>; 2]>) {
    if seen.is_empty() {
        seen.reserve(claims.open().count());
    }
    for claim in claims.all_mut().filter(|claim| !claim.is_empty()) {
        let [lanes, spare] = seen.entry(claim.subject).or_insert([LaneSet::EMPTY; 2]);
        (claim.lanes, claim.spare) = (claim.lanes - *lanes, claim.spare - *lanes - *spare);
        (*lanes, *spare) = (*lanes | claim.lanes, *spare | claim.spare);
    }
    claims.tidy(claims.open().count());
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
    live_ins: LiveIns,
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
