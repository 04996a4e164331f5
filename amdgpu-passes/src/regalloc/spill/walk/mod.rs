//! One walk over the nodes, which tracks the values in registers.

mod borders;
mod rating;

use super::distance::Uses;
use super::resident::{Held, Resident};
use super::{Moment, Problem, Spills, TooWide, Transfer, loads, stores};
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::flow::NodeId;
use crate::regalloc::analysis::program::{Access, Cell, OpId, OpKind, ValueId};
use rating::Rater;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What the predecessors of a node say of one value.
#[derive(Clone, Copy, Default)]
struct Votes {
    /// On how many edges it is defined, and on how many of those it is in a register.
    defined: u16,
    held: u16,
    dirty: bool,
    /// Whether a predecessor that can load nothing has it only in its slot.
    out_of_reach: bool,
}

pub struct Walk<'a> {
    problem: Problem<'a>,
    uses: &'a Uses,
    resident: Resident,
    node: NodeId,
    /// The values in registers on entry to and exit from each node.
    entries: Vec<Vec<ValueId>>,
    exits: Vec<Vec<Held>>,
    /// The most places that are taken at once in each node.
    peaks: Vec<u32>,
    /// For each loop, the values that were in registers at its back edge in the last walk.
    ended_with: Vec<Option<Vec<ValueId>>>,
    /// Whether some loop overflows by itself. Only such a loop starts otherwise in the next walk.
    pub has_crowded_loop: bool,
    /// The most places that an operation of each loop needs, and that operation.
    loop_needs: Vec<(u32, OpId)>,
    /// The operation that last evicted each value.
    evicted_by: Vec<OpId>,
    /// For a half, the other half of its dword, if they have been evicted together.
    companions: FxHashMap<ValueId, ValueId>,
    votes: Vec<Votes>,
    /// Marks values as members of the set at hand.
    marks: Vec<u32>,
    mark: u32,
    spills: Spills,
}

impl<'a> Walk<'a> {
    pub fn new(problem: Problem<'a>, uses: &'a Uses) -> Self {
        let Analysis { flow, program, live, .. } = problem.analysis;
        let mut loop_needs = vec![(0, 0); flow.loops.len()];
        let mut note = |node: NodeId, need: (u32, OpId)| {
            flow.loops_around(node).for_each(|id| loop_needs[id as usize] = need.max(loop_needs[id as usize]))
        };
        for node in 0..flow.nodes.len() as NodeId {
            note(node, program.ops_of(node).map(|op| (live.need[op as usize], op)).max().unwrap_or_default());
        }
        for call in &live.across_calls {
            let lost = problem.room.open.and(&program.clobbers[call.clobbers as usize]).count();
            note(program.node_of(call.op), (call.live + lost, call.op));
        }
        let values = live.values.len();
        Self {
            problem,
            uses,
            resident: Resident::new(values),
            node: 0,
            entries: vec![Vec::new(); flow.nodes.len()],
            exits: vec![Vec::new(); flow.nodes.len()],
            peaks: vec![0; flow.nodes.len()],
            ended_with: vec![None; flow.loops.len()],
            has_crowded_loop: false,
            loop_needs,
            evicted_by: vec![0; values],
            companions: FxHashMap::default(),
            votes: vec![Votes::default(); values],
            marks: vec![0; values],
            mark: 0,
            spills: Spills::default(),
        }
    }

    pub fn run(&mut self) -> Result<Spills, TooWide> {
        let mut spills = self.sketch()?;
        // An irreducible cycle can keep a shared load alive for longer than it seems, so a retry shares none.
        if self.problem.slack == 0 {
            loads::share(self.problem, self.uses, &self.exits, &mut self.peaks, &mut spills.loads);
        }
        stores::place(self.problem, self.uses, &self.exits, &mut spills);
        Ok(spills)
    }

    /// Walks, and leaves the stores where the values were evicted.
    pub fn sketch(&mut self) -> Result<Spills, TooWide> {
        let Analysis { flow, program, .. } = self.problem.analysis;
        for node in 0..flow.nodes.len() as NodeId {
            self.node = node;
            self.enter();
            self.peaks[node as usize] = self.resident.len();
            let ops = program.ops_of(node);
            let last = ops.end - 1;
            let has_tail_op = self.problem.analysis.tail_op(node).is_some();
            for op in ops.start + 1..ops.end {
                if op == last && has_tail_op {
                    self.prepare_exit(last);
                }
                if op == last && has_tail_op || !self.easy_operation(op) {
                    self.operation(op)?;
                }
            }
            if !has_tail_op {
                self.prepare_exit(last);
            }
            self.note_taken(0);
            self.exits[node as usize].clear();
            self.exits[node as usize].extend(self.resident.held());
        }
        Ok(std::mem::take(&mut self.spills))
    }

    /// Notes that `more` places are taken beside those of the resident values.
    #[inline]
    fn note_taken(&mut self, more: u32) {
        let peak = &mut self.peaks[self.node as usize];
        *peak = (self.resident.len() + more).max(*peak);
    }

    fn rater(&self) -> Rater<'a> {
        Rater { problem: self.problem, uses: self.uses, node: self.node }
    }

    /// Evicts until at most `limit` values are left, or until all that are left must stay.
    #[inline]
    fn evict_down_to(&mut self, limit: u32, op: OpId, at: Moment) {
        self.note_taken(self.problem.target().saturating_sub(limit));
        while self.resident.len() > limit {
            let rater = self.rater();
            self.resident.rate(|held, now| rater.rate(held, now));
            let Some(victim) = self.resident.victim(self.uses.time_of(op)) else { return };
            let other_half = self.other_half(victim, op);
            if let Some(other) = other_half {
                self.companions.extend([(victim, other), (other, victim)]);
            }
            for value in [other_half, Some(victim)].into_iter().flatten() {
                self.evicted_by[value as usize] = op;
                if let Some(Held { dirty: true, .. }) = self.resident.remove(value) {
                    self.spills.stores.push(Transfer { value, node: self.node, at, trigger: op });
                }
            }
        }
    }

    /// The other half of the dword of `value`, if it is resident and nearly as good to evict at `now`.
    fn other_half(&self, value: ValueId, now: OpId) -> Option<ValueId> {
        let Analysis { program, live, .. } = self.problem.analysis;
        let of_halves = (program.per_dword == 2).then(|| self.problem.analysis.register(value))?;
        let (run, unit) = of_halves.filter(|(run, _)| run.len > 1)?;
        let unit = run.first + u32::from(unit ^ 1);
        let mut held = self.resident.held().map(|held| held.value);
        held.find(|&other| {
            live.values[other as usize].unit == unit
                && self.resident.may_follow(other, value, self.uses.time_of(now))
        })
    }

    /// Steps over `op` if it has its inputs and room for its results, as most have.
    #[inline]
    fn easy_operation(&mut self, op: OpId) -> bool {
        let program = &self.problem.analysis.program;
        let (cells, results) = (program.cells_of_op(op), program.result_cells(op));
        let is_special = |access: &Access| program.special_units.contains(&access.unit);
        let is_easy = matches!(program.ops[op as usize].kind, OpKind::Plain | OpKind::Copy | OpKind::Pure)
            && self.resident.len() + results.len() as u32 + self.problem.slack <= self.problem.target()
            && cells.iter().all(|cell| !cell.is_read() || self.resident.has(cell.value()))
            && (program.special_units.is_empty() || !program.accesses_of(op).iter().any(is_special));
        if !is_easy {
            return false;
        }
        self.note_taken(results.len() as u32);
        for cell in cells.iter().filter(|cell| cell.is_read() && !cell.is_written()) {
            match self.resident.get(cell.value()) {
                Some(held) if cell.lives_on() => self.resident.set(held, op),
                _ => drop(self.resident.remove(cell.value())),
            }
        }
        results.iter().filter(|cell| cell.is_written()).for_each(|&cell| self.define(cell, op));
        true
    }

    fn operation(&mut self, op: OpId) -> Result<(), TooWide> {
        let (program, room) = (&self.problem.analysis.program, self.problem.room);
        let accesses =
            program.accesses_of(op).iter().filter(|access| !program.special_units.contains(&access.unit));
        let cells = || accesses.clone().flat_map(|access| program.cells_of(access));
        let kind = program.ops[op as usize].kind;
        if matches!(kind, OpKind::Keep | OpKind::Dead) {
            cells().filter(|cell| cell.dies()).for_each(|cell| _ = self.resident.remove(cell.value()));
            return Ok(());
        }
        let missing =
            cells().filter(|cell| cell.is_read() && !self.resident.hold(cell.value())).count() as u32;
        let companions = self.companions_for(op);
        let (mut early, mut late, mut awkward) = (0, 0, false);
        for access in accesses.clone() {
            let fresh = program.cells_of(access).iter().filter(|cell| cell.is_fresh()).count() as u32;
            *(if access.early || access.reads { &mut early } else { &mut late }) += fresh;
            awkward |= access.len > 1 || access.is_fixed() || access.starts.last < room.capacity as i16 - 1;
        }
        let capacity = self.problem.target().saturating_sub(if awkward { self.problem.slack } else { 0 });
        let at = Moment::Before(op);
        self.evict_down_to(capacity.saturating_sub(missing + early + companions.len() as u32), op, at);
        if self.resident.len() + missing + early > room.capacity {
            return Err(TooWide { op, needs: self.resident.len() + missing + early });
        }
        for value in companions {
            if self.resident.len() + missing + early < capacity {
                self.load(value, at);
                self.resident.set(Held { value, dirty: false }, op);
            }
        }
        let in_tail = self.problem.analysis.tail_op(self.node) == Some(op);
        for &cell in cells().filter(|cell| cell.is_read()) {
            let value = cell.value();
            let held = self.resident.get(value).unwrap_or_else(|| {
                self.load(value, at);
                Held { value, dirty: false }
            });
            if cell.dies() {
                self.resident.remove(value);
                continue;
            }
            self.resident.set(held, op);
            if cell.is_written() || in_tail {
                self.resident.hold(value);
            }
        }
        let mut limit = capacity.saturating_sub(early + late);
        if let OpKind::Call(call) = kind {
            let kept = room.open.without(&program.clobbers[usize::from(call)]).count();
            limit = limit.min(kept.saturating_sub(self.problem.slack));
        }
        self.evict_down_to(limit, op, at);
        if self.resident.len() + early + late > room.capacity {
            return Err(TooWide { op, needs: self.resident.len() + early + late });
        }
        cells().filter(|cell| cell.is_written()).for_each(|&cell| self.define(cell, op));
        Ok(())
    }

    /// The halves that come back for nothing, in the same dword as one that `op` has to load.
    fn companions_for(&self, op: OpId) -> SmallVec<[ValueId; 4]> {
        let Analysis { program, live, .. } = self.problem.analysis;
        let cells = if self.companions.is_empty() { &[] } else { program.cells_of_op(op) };
        let loaded = cells.iter().filter(|cell| cell.is_read() && !self.resident.has(cell.value()));
        let waits = |&half: &ValueId| {
            !self.resident.has(half)
                && cells.iter().all(|cell| cell.value() != half)
                && live.life(half).any(|life| life.start < op && op < life.end)
        };
        loaded.filter_map(|cell| self.companions.get(&cell.value()).copied()).filter(waits).collect()
    }

    fn load(&mut self, value: ValueId, at: Moment) {
        self.spills.loads.push(Transfer {
            value,
            node: self.node,
            at,
            trigger: self.evicted_by[value as usize],
        });
    }

    #[inline]
    fn define(&mut self, cell: Cell, op: OpId) {
        if cell.lives_on() {
            self.resident.set(Held { value: cell.value(), dirty: true }, op);
        } else {
            self.resident.remove(cell.value());
        }
    }
}
