//! When each value is live, and how many are live at once.

use super::flow::{Flow, NodeId};
use super::lists::Lists;
use super::program::{Access, Cell, OpId, OpKind, Program, ValueId};
use super::reach::Reach;
use super::spans::Crossings;
use crate::ir::Inst;
use std::ops::Range;

/// One unit's definitions and the uses that they reach.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub unit: u32,
    /// Its first definition in the order.
    pub def: OpId,
    /// Its first stretch of life; empty if it has none.
    life: Stretch,
    /// During the sweep, the end of the stretch that it is in; 0 if it is not live.
    open_until: OpId,
    /// How many definitions it has, up to 255.
    pub defs: u8,
    /// Whether it is live on an edge.
    pub global: bool,
    /// Whether the code names its place.
    pub fixed: bool,
    /// Whether it takes one of the numbered registers.
    pub takes_room: bool,
    /// Whether it must keep one place, because lanes that have stopped are read there.
    pub anchored: bool,
}

/// The operations after which a value is live, and its next such stretch.
#[derive(Clone, Copy, Debug)]
struct Stretch {
    start: OpId,
    end: OpId,
    next: u32,
}

const NONE: u32 = u32::MAX;

/// A call, and how many values outlive it.
#[derive(Clone, Copy, Debug)]
pub struct AcrossCall {
    pub op: OpId,
    pub clobbers: u32,
    pub live: u32,
}

/// The lives of a bank's values.
#[derive(Debug)]
pub struct Liveness {
    pub values: Vec<Value>,
    pub live_in: Lists<ValueId>,
    crossings: Crossings,
    /// The places that each operation needs, for its operands and for all that is live across it.
    pub need: Vec<u32>,
    pub peak: u32,
    pub across_calls: Vec<AcrossCall>,
    later_stretches: Vec<Stretch>,
}

impl Liveness {
    /// Marks the last uses in `program`'s cells, and finds the operations that are dead.
    /// `is_removable` tells whether an instruction does nothing but set its first operand.
    #[inline(never)]
    pub fn new(
        program: &mut Program,
        flow: &Flow,
        reach: Reach,
        is_removable: &impl Fn(Inst) -> bool,
    ) -> Self {
        let Reach { units, mut crossings } = reach;
        let value = |&unit: &u32| Value {
            unit,
            def: NONE,
            life: Stretch { start: NONE, end: NONE, next: NONE },
            open_until: 0,
            defs: 0,
            global: false,
            fixed: unit < program.fixed_units,
            anchored: false,
            takes_room: !program.special_units.contains(&unit),
        };
        let (values, open_bits) = (units.iter().map(value).collect(), vec![0; crossings.batches.len()]);
        let mut sweep = Sweep { values, later_stretches: Vec::new(), count: 0, open_bits, has_dead: false };
        let mut need = vec![0; program.len()];
        let mut across_calls = Vec::new();
        for node in (0..flow.nodes.len() as NodeId).rev() {
            let ops = program.ops_of(node);
            sweep.leave(&crossings, node, ops.end, flow.nodes.len());
            for op in (ops.start + 1..ops.end).rev() {
                let across;
                (need[op as usize], across) = sweep.step_back(program, op, is_removable);
                if let OpKind::Call(clobbers) = program.ops[op as usize].kind {
                    across_calls.push(AcrossCall { op, clobbers: clobbers.into(), live: across });
                }
            }
            need[ops.start as usize] = sweep.count;
            sweep.enter(&mut crossings, node);
        }
        let live_in = crossings.entering(flow.nodes.len());
        live_in.of(0).iter().for_each(|&value| sweep.close(value, 0));
        let peak = need.iter().copied().max().unwrap_or(0);
        let Sweep { mut values, later_stretches, .. } = sweep;
        let mut leaving = vec![0; crossings.batches.len()];
        crossings
            .of_node
            .items()
            .iter()
            .for_each(|crossing| leaving[crossing.batch as usize] |= crossing.leaving);
        for (batch, bits) in (0..).zip(leaving) {
            crossings.values(batch, bits).for_each(|value| values[value as usize].global = true);
        }
        Self { values, live_in, crossings, need, peak, across_calls, later_stretches }
    }

    /// The values that leave `node`.
    #[inline]
    pub fn live_out(&self, node: NodeId) -> impl Iterator<Item = ValueId> + '_ {
        let crossings = self.crossings.of_node.of(node).iter();
        crossings.flat_map(|crossing| self.crossings.values(crossing.batch, crossing.leaving))
    }

    /// The operations after which `value` holds a place, in order.
    #[inline]
    pub fn life(&self, value: ValueId) -> impl Iterator<Item = Range<OpId>> + '_ {
        let first = Some(&self.values[value as usize].life).filter(|first| first.start != NONE);
        std::iter::successors(first, |stretch| self.later_stretches.get(stretch.next as usize))
            .map(|stretch| stretch.start..stretch.end)
    }
}

/// A walk from the last operation to the first.
struct Sweep {
    values: Vec<Value>,
    later_stretches: Vec<Stretch>,
    /// The live values that take room.
    count: u32,
    /// Between two nodes, the values of each batch that are live.
    open_bits: Vec<u64>,
    /// Whether an operation of the current node has turned out dead.
    has_dead: bool,
}

impl Value {
    /// Adds `start..end`, which lies before the rest of its life.
    #[inline]
    fn add_stretch(&mut self, start: OpId, end: OpId, later_stretches: &mut Vec<Stretch>) {
        if self.life.start == NONE {
            self.life.end = end;
        } else if self.life.start > end {
            later_stretches.push(self.life);
            (self.life.end, self.life.next) = (end, later_stretches.len() as u32 - 1);
        }
        self.life.start = start;
    }
}

impl Sweep {
    #[inline]
    fn is_live(&self, value: ValueId) -> bool {
        self.values[value as usize].open_until != 0
    }

    /// Makes `value` live until `end`; returns whether it already was.
    #[inline]
    fn open(&mut self, value: ValueId, end: OpId) -> bool {
        let value = &mut self.values[value as usize];
        let was_live = value.open_until != 0;
        value.open_until = value.open_until.max(end);
        self.count += u32::from(!was_live & value.takes_room);
        was_live
    }

    /// Starts the stretch that `value` is in at `start`.
    #[inline]
    fn close(&mut self, value: ValueId, start: OpId) {
        let value = &mut self.values[value as usize];
        let end = std::mem::take(&mut value.open_until);
        self.count -= u32::from(value.takes_room);
        value.add_stretch(start, end, &mut self.later_stretches);
    }

    /// Goes from the start of the next of the `nodes` to the `end` of `node`. What passes straight on costs nothing.
    fn leave(&mut self, crossings: &Crossings, node: NodeId, end: OpId, nodes: usize) {
        for crossing in crossings.of_node.of(node) {
            let (batch, open) =
                (crossing.batch, std::mem::take(&mut self.open_bits[crossing.batch as usize]));
            crossings.values(batch, open & !crossing.leaving).for_each(|value| self.close(value, end));
            crossings.values(batch, crossing.leaving & !open).for_each(|value| _ = self.open(value, end));
        }
        for crossing in if node as usize + 1 < nodes { crossings.of_node.of(node + 1) } else { &[] } {
            let open = std::mem::take(&mut self.open_bits[crossing.batch as usize]);
            crossings.values(crossing.batch, open).for_each(|value| self.close(value, end));
        }
    }

    /// Arrives at the start of `node`. A value whose only reader has turned out dead doesn't enter.
    fn enter(&mut self, Crossings { of_node, batches }: &mut Crossings, node: NodeId) {
        let has_dead = std::mem::take(&mut self.has_dead);
        for crossing in of_node.of_mut(node) {
            let mut unchecked = if has_dead { crossing.entering } else { 0 };
            while let Some(&value) = batches[crossing.batch as usize].get(unchecked.trailing_zeros() as usize)
            {
                crossing.entering &= !(u64::from(!self.is_live(value)) << unchecked.trailing_zeros());
                unchecked &= unchecked - 1;
            }
            self.open_bits[crossing.batch as usize] = crossing.entering;
        }
    }

    /// Whether nothing needs `op`.
    #[cold]
    fn is_dead(&self, program: &Program, op: OpId, is_removable: &impl Fn(Inst) -> bool) -> bool {
        let found = &program.ops[op as usize];
        let is_unused = |result: &Access| {
            let unused = |cell: &Cell| !cell.is_written() || !self.is_live(cell.value());
            result.writes && !result.is_fixed() && program.cells_of(result).iter().all(unused)
        };
        program.accesses_of(op).first().is_some_and(is_unused)
            && match found.kind {
                OpKind::Plain => found.at.len() == 1 && is_removable(found.inst),
                kind => matches!(kind, OpKind::Copy | OpKind::Pure),
            }
    }

    /// Steps over `op`; returns the places that it needs, and the values that are live across it.
    #[inline]
    fn step_back(
        &mut self,
        program: &mut Program,
        op: OpId,
        is_removable: &impl Fn(Inst) -> bool,
    ) -> (u32, u32) {
        let (range, results) = (program.cell_range(op), program.result_cells(op));
        let may_be_dead =
            results.first().is_some_and(|cell| !cell.is_written() || !self.is_live(cell.value()));
        let results = results.len();
        if may_be_dead && self.is_dead(program, op, is_removable) {
            program.cells[range.clone()].fill(Cell::HOLE);
            (program.ops[op as usize].kind, self.has_dead) = (OpKind::Dead, true);
        }
        let cells = &mut program.cells[range];
        let (mut after, mut early) = (self.count, 0);
        for cell in cells[..results].iter_mut().filter(|cell| cell.is_written()) {
            let value = &mut self.values[cell.value() as usize];
            let (end, room) = (std::mem::take(&mut value.open_until), u32::from(value.takes_room));
            cell.set_lives_on(end != 0);
            if end == 0 {
                after += room;
                program.ops[op as usize].has_unused = true;
            } else {
                self.count -= room;
            }
            early += room * u32::from(cell.is_early());
            value.add_stretch(op - u32::from(cell.is_early()), end.max(op + 1), &mut self.later_stretches);
            (value.def, value.defs) = (op, value.defs.saturating_add(1));
        }
        let across = self.count;
        for cell in cells.iter_mut().filter(|cell| cell.is_read()) {
            cell.set_lives_on(self.open(cell.value(), op));
        }
        (after.max(self.count + early), across)
    }
}
