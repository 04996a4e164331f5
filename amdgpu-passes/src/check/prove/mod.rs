//! Proves that every operand reads the same value in both functions.
//!
//! Each read makes a *claim*: this physical unit equals that unit of the input, in these lanes. Claims
//! travel backwards through both functions at once. A copy renames one side, for the lanes that it
//! writes. A claim is settled when matching instructions write both sides, or when the input's side
//! turns out to be undefined. It fails if the two sides come from different places.

mod blame;
mod calls;
mod claims;
mod detours;
mod recompute;
mod steps;

use super::align::{Alignment, Decoded, Step};
use super::blocks::Pair;
use super::contract::Contract;
use super::lanes::{LaneFlow, LaneSet, Stretch};
use super::program::{Kind, Shape, Side};
use super::units::{Unit, Units};
use super::verdict::Checked;
use crate::ir::Properties;
use amdgpu_regs::{File, RegSet};
use claims::{Activity, Claim, Claims, Loss, Subject, Writer};
use detours::{Debt, Debts};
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
        fuel: 10_000 + 16 * problem.alignment.steps.len(),
        claims: Claims::new(problem.units.count()),
        debts: Debts::default(),
        stretch: flow.stretches[0],
        met: Vec::new(),
        wide_writes: None,
        compact_at: 1024,
    };
    let count = problem.pairs.len();
    // The claims that wait at the end of each block. The last block in reverse postorder goes first.
    let mut waiting: Vec<Vec<Claim<W>>> = vec![Vec::new(); count];
    let mut queue: BinaryHeap<usize> = (0..count).collect();
    let mut visited = vec![false; count];
    let mut seen: Vec<FxHashMap<Subject, [LaneSet<W>; 2]>> = vec![FxHashMap::default(); count];
    while let Some(index) = queue.pop() {
        let pair = &problem.pairs[index];
        let mut claims = std::mem::take(&mut waiting[index]);
        prover.block(index, &mut claims, !std::mem::replace(&mut visited[index], true))?;
        if pair.entrances.iter().any(|entrance| entrance.from >= index) {
            // Only what is new goes round a loop again.
            claims.retain_mut(|claim| {
                let [lanes, spare] = seen[index].entry(claim.subject).or_insert([LaneSet::EMPTY; 2]);
                (claim.lanes, claim.spare) = (claim.lanes - *lanes, claim.spare - *lanes - *spare);
                (*lanes, *spare) = (*lanes | claim.lanes, *spare | claim.spare);
                !claim.is_empty()
            });
        }
        if index == 0 {
            prover.entry(&claims)?;
        }
        claims.retain(|claim| !claim.is_empty());
        for entrance in &pair.entrances {
            let target = &mut waiting[entrance.from];
            let was_idle = visited[entrance.from] && target.is_empty();
            match entrance.exit {
                Some(exit) => {
                    let (mut crossing, start) =
                        (Crossing::new(flow.origins_by_exit(exit), LaneSet::EMPTY), target.len());
                    target.extend_from_slice(&claims);
                    target[start..].iter_mut().for_each(|claim| crossing.carry(claim));
                }
                None => {
                    let exits =
                        problem.pairs[entrance.from].entrances.iter().filter_map(|entrance| entrance.exit);
                    let lanes = exits.map(|exit| LaneSet::through(flow.origins_by_exit(exit))).next();
                    target.extend(claims.iter().map(|claim| lanes.map_or(*claim, |lanes| claim.only(lanes))));
                }
            }
            if was_idle && !target.is_empty() {
                queue.push(entrance.from);
            }
        }
    }
    Ok(())
}

/// A change of EXEC or an edge, which claims go back over.
struct Crossing<'a, const W: usize> {
    origins: &'a [LaneSet<W>],
    /// The lanes that run before it.
    natural: LaneSet<W>,
    /// The last lanes that were looked up, and where they come from. Most claims have the same.
    last: (LaneSet<W>, LaneSet<W>),
}

impl<'a, const W: usize> Crossing<'a, W> {
    fn new(origins: &'a [LaneSet<W>], natural: LaneSet<W>) -> Self {
        Self { origins, natural, last: (LaneSet::EMPTY, LaneSet::EMPTY) }
    }

    #[inline]
    fn carry(&mut self, claim: &mut Claim<W>) {
        if claim.lanes != self.last.0 {
            self.last = (claim.lanes, claim.lanes.before(self.origins));
        }
        claim.lanes = self.last.1;
        if !claim.spare.is_empty() {
            // Spare lanes that ran here while the value was live do matter.
            let spare = claim.spare.before(self.origins);
            claim.lanes = claim.lanes | (spare & self.natural);
            claim.spare = spare - claim.lanes;
        }
        if let Some(activity) = &mut claim.subject.numbers.foreign {
            *activity = Activity::Either;
        }
    }
}

struct Prover<'a, const W: usize> {
    problem: Problem<'a>,
    flow: &'a LaneFlow<'a, W>,
    doubtful: &'a FxHashSet<Shape>,
    /// How many more detours may be taken. They multiply along chains, so this keeps the time linear.
    fuel: usize,
    claims: Claims<W>,
    debts: Debts,
    /// The lanes where the proof stands.
    stretch: Stretch<W>,
    /// The claims that the operation at hand has changed. They return to `claims` when it is done.
    met: Vec<Claim<W>>,
    compact_at: usize,
    /// The vector registers whose inactive lanes are written, once a return has asked.
    wide_writes: Option<RegSet>,
}

impl<const W: usize> Prover<'_, W> {
    /// Takes `claims` from the end of a pair of blocks to its start. On the `first` visit its reads join them.
    fn block(&mut self, index: usize, claims: &mut Vec<Claim<W>>, first: bool) -> Checked {
        let Problem { pairs, alignment, after, .. } = self.problem;
        let stretches = self.flow.in_block(pairs[index].before);
        let mut stretch = if pairs[index].added { stretches.start } else { stretches.end - 1 };
        self.stretch = self.flow.stretches[stretch];
        claims.drain(..).for_each(|claim| self.claims.insert(claim));
        for &step in alignment.steps[alignment.ranges[index].clone()].iter().rev() {
            match step {
                Step::After(op) => self.alone(Side::After, op, first)?,
                Step::Before(op) => self.alone(Side::Before, op, first)?,
                Step::Both(new, old) => {
                    if let Kind::Sync(_) = after.program.ops[new as usize].kind {
                        self.stretch = self.flow.stretches[stretch - 1];
                        let mut crossing = Crossing::new(self.flow.origins(stretch), self.stretch.natural);
                        self.claims.update_all(claims, |claim| crossing.carry(claim));
                        stretch -= 1;
                    }
                    self.both(new, old, first)?;
                }
            }
            self.claims.compact(&mut self.compact_at, claims);
        }
        self.claims.drain_into(claims);
        self.check_live_ins(&pairs[index], claims)
    }

    /// Later passes take a register that is not live-in for free, so its value counts as lost.
    fn check_live_ins(&mut self, pair: &Pair, claims: &mut Vec<Claim<W>>) -> Checked {
        let Problem { after, units, reserved, .. } = self.problem;
        if !after.function.properties.contains(Properties::TRACKS_REG_LIVENESS) || claims.is_empty() {
            return Ok(());
        }
        let mut live = reserved.with_range(File::Special, 2..File::Special.capacity());
        live.extend(after.function[pair.after].live_ins.iter().map(|live_in| live_in.reg));
        let Some(&inst) = after.function[pair.after].insts.first() else { return Ok(()) };
        for claim in claims.iter_mut() {
            let unit = claim.unit(Side::After);
            let Some(reg) = units.reg(unit).filter(|&reg| !live.contains(reg)) else { continue };
            // Whoever takes a free VGPR writes only the lanes that run.
            let lanes = if reg.is_scalar() { self.stretch.all } else { self.stretch.natural };
            if claim.unit(Side::Before).entry_of().is_none() && !(claim.lanes & lanes).is_empty() {
                let lost = self.lose(claim.only(lanes), Writer { inst, unit, loss: Some(Loss::NotLiveIn) });
                if !lost.unit(Side::Before).is_storage() {
                    return Err(self.blame(&lost));
                }
                self.met.push(lost);
                claim.release(lanes);
            }
        }
        claims.append(&mut self.met);
        Ok(())
    }

    /// Settles the claims that reach the function's entry.
    fn entry(&self, claims: &[Claim<W>]) -> Checked {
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
        claims
            .iter()
            .find(|claim| !claim.is_empty() && !holds(claim))
            .map_or(Ok(()), |claim| Err(self.blame(claim)))
    }
}
