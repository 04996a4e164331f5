//! One walk over the nodes, which tracks the values in registers.

mod borders;

use super::distance::{Uses, loop_ops};
use super::resident::{Held, Resident};
use super::{Moment, Nature, Problem, Spills, TooWide, Transfer, stores};
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::flow::NodeId;
use crate::regalloc::analysis::program::{Cell, OpId, OpKind, ValueId};
use std::ops::Range;

/// A value that must be stored first costs more to evict than one that need not be.
const DIRTY_EAGERNESS: f32 = 0.5;

/// A constant costs one cheap instruction to bring back, and no store.
const CONSTANT_EAGERNESS: f32 = 8.0;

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

/// A result of [`Uses::next_read`], and when it holds.
#[derive(Clone, Default)]
struct KnownRead {
    next_read: u64,
    valid: Range<OpId>,
    in_loop: u32,
}

pub struct Walk<'a> {
    problem: Problem<'a>,
    uses: &'a Uses,
    resident: Resident,
    node: NodeId,
    /// The values in registers on entry to and exit from each node.
    entries: Vec<Vec<ValueId>>,
    exits: Vec<Vec<Held>>,
    /// For each loop, the values that were in registers at its back edge in the last walk.
    ended_with: Vec<Option<Vec<ValueId>>>,
    /// The most places that an operation of each loop needs, and that operation.
    loop_needs: Vec<(u32, OpId)>,
    /// The operation that last evicted each value.
    evicted_by: Vec<OpId>,
    known_reads: Vec<KnownRead>,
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
            ended_with: vec![None; flow.loops.len()],
            loop_needs,
            evicted_by: vec![0; values],
            known_reads: vec![KnownRead::default(); values],
            votes: vec![Votes::default(); values],
            marks: vec![0; values],
            mark: 0,
            spills: Spills::default(),
        }
    }

    pub fn run(&mut self) -> Result<Spills, TooWide> {
        let Analysis { flow, program, .. } = self.problem.analysis;
        for node in 0..flow.nodes.len() as NodeId {
            self.node = node;
            self.enter();
            let ops = program.ops_of(node);
            let last = ops.end - 1;
            let has_tail_op = self.problem.analysis.tail_op(node).is_some();
            for op in ops.start + 1..ops.end {
                if op == last && has_tail_op {
                    self.prepare_exit(last);
                }
                self.operation(op)?;
            }
            if !has_tail_op {
                self.prepare_exit(last);
            }
            self.exits[node as usize].clear();
            self.exits[node as usize].extend_from_slice(self.resident.held());
        }
        let mut spills = std::mem::take(&mut self.spills);
        stores::place(self.problem, self.uses, &self.exits, &mut spills);
        Ok(spills)
    }

    /// Whether `value` must be in a register just after `now`.
    #[inline]
    fn is_pinned(&self, value: ValueId, now: OpId) -> bool {
        let Analysis { live, anchors, .. } = self.problem.analysis;
        let is_anchored = || {
            anchors
                .binary_search_by_key(&value, |anchor| anchor.value)
                .is_ok_and(|index| anchors[index].during.contains(&now))
        };
        self.problem.natures[value as usize] == Nature::Pinned
            || live.values[value as usize].anchored && is_anchored()
    }

    /// Puts `held` into a register, or refreshes what is known of it after `now`.
    #[inline]
    fn keep(&mut self, held: Held, now: OpId) {
        let eagerness = match held {
            Held { value, .. } if self.is_pinned(value, now) => 0.0,
            Held { value, .. } if self.problem.natures[value as usize] == Nature::Constant => {
                CONSTANT_EAGERNESS
            }
            Held { value, .. } if let Nature::Recomputed(length) = self.problem.natures[value as usize] => {
                CONSTANT_EAGERNESS / f32::from(length)
            }
            Held { value, dirty: true } if self.is_rewritten(value) => DIRTY_EAGERNESS,
            _ => 1.0,
        };
        let next_read = self.next_read(held.value, now);
        self.resident.set(held, next_read, eagerness);
    }

    /// The next read of `value` after `now`. It stays the same until it comes, or the loop changes.
    #[inline]
    fn next_read(&mut self, value: ValueId, now: OpId) -> u64 {
        let in_loop = self.problem.analysis.flow.nodes[self.node as usize].in_loop;
        let known = &mut self.known_reads[value as usize];
        if known.in_loop != in_loop || !known.valid.contains(&now) {
            let (next_read, until) = self.uses.next_read(self.problem.analysis, value, self.node, now);
            *known = KnownRead { next_read, valid: now..until, in_loop };
        }
        known.next_read
    }

    /// Whether storing `value` here would cost a store each time round the current loop, or each definition.
    fn is_rewritten(&self, value: ValueId) -> bool {
        let analysis = self.problem.analysis;
        analysis
            .flow
            .loops_around(self.node)
            .next()
            .is_none_or(|id| self.uses.is_written_in(value, &loop_ops(analysis, id)))
    }

    /// Evicts until at most `limit` values are left, or until all that are left must stay.
    #[inline]
    fn evict_down_to(&mut self, limit: u32, op: OpId, at: Moment) {
        while self.resident.len() > limit {
            let Some(victim) = self.resident.victim(op) else { return };
            for value in [self.other_half(victim), Some(victim)].into_iter().flatten() {
                self.evicted_by[value as usize] = op;
                if let Some(Held { dirty: true, .. }) = self.resident.remove(value) {
                    self.spills.stores.push(Transfer { value, node: self.node, at, trigger: op });
                }
            }
        }
    }

    /// The other half of the dword of `value`, if it is resident and needed at the same moment.
    fn other_half(&self, value: ValueId) -> Option<ValueId> {
        let Analysis { program, live, .. } = self.problem.analysis;
        let found = &live.values[value as usize];
        let run = program.regs.get(found.reg as usize).filter(|run| program.per_dword == 2 && run.len > 1)?;
        let unit = run.first + ((found.unit - run.first) ^ 1);
        let mut held = self.resident.held().iter().map(|held| held.value);
        held.find(|&other| live.values[other as usize].unit == unit && self.resident.are_alike(value, other))
    }

    #[inline]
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
        let (mut early, mut late, mut awkward) = (0, 0, false);
        for access in accesses.clone() {
            let fresh = program.cells_of(access).iter().filter(|cell| cell.is_fresh()).count() as u32;
            *(if access.early || access.reads { &mut early } else { &mut late }) += fresh;
            awkward |= access.len > 1 || access.is_fixed() || access.starts.last < room.capacity as i16 - 1;
        }
        let capacity = self.problem.target().saturating_sub(if awkward { self.problem.slack } else { 0 });
        let at = Moment::Before(op);
        self.evict_down_to(capacity.saturating_sub(missing + early), op, at);
        if self.resident.len() + missing + early > room.capacity {
            return Err(TooWide { op, needs: self.resident.len() + missing + early });
        }
        let in_tail = self.problem.analysis.tail_op(self.node) == Some(op);
        for &cell in cells().filter(|cell| cell.is_read()) {
            let value = cell.value();
            let held = self.resident.get(value).unwrap_or_else(|| {
                self.spills.loads.push(Transfer {
                    value,
                    node: self.node,
                    at,
                    trigger: self.evicted_by[value as usize],
                });
                Held { value, dirty: false }
            });
            match cell.dies() {
                true => drop(self.resident.remove(value)),
                false if cell.is_written() || in_tail => self.resident.set(held, 0, 0.0),
                false => self.keep(held, op),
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

    #[inline]
    fn define(&mut self, cell: Cell, op: OpId) {
        if cell.lives_on() {
            self.keep(Held { value: cell.value(), dirty: true }, op);
        } else {
            self.resident.remove(cell.value());
        }
    }
}
