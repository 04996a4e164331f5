//! When each value is live, and how many are live at once.

use super::flow::{Flow, NodeId};
use super::lists::Lists;
use super::program::{Access, Cell, Op, OpId, OpKind, Program, ValueId};
use super::reach::reach;
use crate::ir::Inst;
use crate::regalloc::places::Starts;
use std::ops::Range;

/// One unit's definitions and the uses that they reach.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub unit: u32,
    /// Its entry in [`Program::regs`], or [`Access::FIXED`].
    pub reg: u32,
    /// Its first definition in the order.
    pub def: OpId,
    /// Its first stretch of life; empty if it has none.
    life: Stretch,
    /// Where its accesses allow it to be.
    pub starts: Starts,
    /// How many definitions it has, up to 255.
    pub defs: u8,
    /// Whether it is live on an edge.
    pub global: bool,
    /// Whether an access has it together with other dwords.
    pub in_tuple: bool,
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

impl Value {
    pub fn is_fixed(&self) -> bool {
        self.reg == Access::FIXED
    }
}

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
    pub live_out: Lists<ValueId>,
    /// The places that each operation needs, for its operands and for all that is live across it.
    pub need: Vec<u32>,
    pub peak: u32,
    pub across_calls: Vec<AcrossCall>,
    later_stretches: Vec<Stretch>,
}

impl Liveness {
    /// Names the values in `program`'s cells, marks the last uses, and finds the operations that are dead.
    /// `is_removable` tells whether an instruction does nothing but set its first operand.
    #[inline(never)]
    pub fn new(program: &mut Program, flow: &Flow, is_removable: &impl Fn(Inst) -> bool) -> Self {
        let mut found = reach(program, flow);
        let value = |&unit: &u32| Value {
            unit,
            reg: Access::FIXED,
            def: NONE,
            life: Stretch { start: NONE, end: NONE, next: NONE },
            starts: Starts::ANYWHERE,
            defs: 0,
            global: false,
            in_tuple: false,
            anchored: false,
            takes_room: !program.special_units.contains(&unit),
        };
        let mut sweep = Sweep {
            values: found.units.iter().map(value).collect(),
            is_live: vec![false; found.units.len()],
            later_stretches: Vec::new(),
            count: 0,
            per_dword: program.per_dword,
        };
        let mut need = vec![0; program.len()];
        let mut across_calls = Vec::new();
        // The last node that each value was seen to leave.
        let mut leaves = vec![NONE; found.units.len()];
        for node in (0..flow.nodes.len() as NodeId).rev() {
            let ops = program.ops_of(node);
            // What enters the next node is still open, so a value that passes straight on costs little.
            for &value in found.live_out.of(node) {
                leaves[value as usize] = node;
                if !sweep.is_live[value as usize] {
                    sweep.open(value, ops.end);
                }
            }
            for &value in
                (node + 1..flow.nodes.len() as NodeId).take(1).flat_map(|next| found.live_in.of(next))
            {
                if leaves[value as usize] != node {
                    sweep.close(value, ops.end);
                }
            }
            for op in (ops.start + 1..ops.end).rev() {
                let across;
                (need[op as usize], across) = sweep.step_back(program, op, is_removable);
                if let OpKind::Call(clobbers) = program.ops[op as usize].kind {
                    across_calls.push(AcrossCall { op, clobbers: clobbers.into(), live: across });
                }
            }
            need[ops.start as usize] = sweep.count;
            // A value whose only reader has turned out dead doesn't enter.
            found.live_in.retain(node, |value| sweep.is_live[value as usize]);
        }
        found.live_in.of(0).iter().for_each(|&value| sweep.close(value, 0));
        sweep.values.iter_mut().zip(leaves).for_each(|(value, node)| value.global = node != NONE);
        let peak = need.iter().copied().max().unwrap_or(0);
        let Sweep { values, later_stretches, .. } = sweep;
        Self {
            values,
            live_in: found.live_in,
            live_out: found.live_out,
            need,
            peak,
            across_calls,
            later_stretches,
        }
    }

    /// The operations after which `value` holds a place, in order.
    #[inline]
    pub fn life(&self, value: ValueId) -> impl Iterator<Item = Range<OpId>> + '_ {
        let first = Some(&self.values[value as usize].life).filter(|first| first.start != NONE);
        std::iter::successors(first, |stretch| self.later_stretches.get(stretch.next as usize))
            .map(|stretch| stretch.start..stretch.end)
    }
}

struct Sweep {
    values: Vec<Value>,
    is_live: Vec<bool>,
    later_stretches: Vec<Stretch>,
    count: u32,
    per_dword: u8,
}

impl Sweep {
    /// Makes `value` live until `end`; returns whether it already was.
    #[inline]
    fn open(&mut self, value: ValueId, end: OpId) -> bool {
        if std::mem::replace(&mut self.is_live[value as usize], true) {
            return true;
        }
        self.count += u32::from(self.values[value as usize].takes_room);
        let life = &mut self.values[value as usize].life;
        if life.start == NONE {
            life.end = end;
        } else if life.start > end {
            self.later_stretches.push(*life);
            (life.end, life.next) = (end, self.later_stretches.len() as u32 - 1);
        }
        false
    }

    #[inline]
    fn close(&mut self, value: ValueId, start: OpId) {
        self.count -= u32::from(
            std::mem::take(&mut self.is_live[value as usize]) && self.values[value as usize].takes_room,
        );
        self.values[value as usize].life.start = start;
    }

    #[inline]
    fn note(&mut self, access: &Access, index: usize, value: ValueId) {
        let value = &mut self.values[value as usize];
        let is_first = std::mem::replace(&mut value.reg, access.reg) == Access::FIXED;
        let starts = access.starts.shifted(index as i16);
        value.starts = if is_first { starts } else { value.starts.and(starts) };
        value.in_tuple |= access.len > self.per_dword;
    }

    /// Steps over `op`; returns the places that it needs, and the values that are live across it.
    #[inline]
    fn step_back(
        &mut self,
        program: &mut Program,
        op: OpId,
        is_removable: &impl Fn(Inst) -> bool,
    ) -> (u32, u32) {
        let range = program.access_range(op);
        let Program { accesses, cells, ops, .. } = program;
        let (accesses, Op { kind, inst, at, .. }) = (&accesses[range], &mut ops[op as usize]);
        if matches!(*kind, OpKind::Copy | OpKind::Pure | OpKind::Plain)
            && accesses[0].writes
            && !accesses[0].is_fixed()
        {
            let unused = |cell: &Cell| !cell.is_written() || !self.is_live[cell.value() as usize];
            if cells[accesses[0].cells()].iter().all(unused)
                && (*kind != OpKind::Plain || at.len() == 1 && is_removable(*inst))
            {
                accesses.iter().for_each(|access| cells[access.cells()].fill(Cell::new(false, false)));
                *kind = OpKind::Dead;
            }
        }
        if *kind == OpKind::Dead {
            return (self.count, self.count);
        }
        let (mut after, mut early) = (self.count, 0);
        for access in accesses.iter().filter(|access| access.writes) {
            for (index, cell) in
                cells[access.cells()].iter_mut().enumerate().filter(|(_, cell)| cell.is_written())
            {
                let value = cell.value();
                match self.open(value, op + 1) {
                    true => cell.set_lives_on(),
                    false => after += u32::from(self.values[value as usize].takes_room),
                }
                let before_inputs = cell.is_fresh() && (access.early || access.reads);
                early += u32::from(before_inputs && self.values[value as usize].takes_room);
                self.close(value, op - u32::from(before_inputs));
                self.note(access, index, value);
                let value = &mut self.values[value as usize];
                (value.def, value.defs) = (op, value.defs.saturating_add(1));
            }
        }
        let across = self.count;
        for access in accesses.iter().filter(|access| access.reads) {
            for (index, cell) in
                cells[access.cells()].iter_mut().enumerate().filter(|(_, cell)| cell.is_read())
            {
                if self.open(cell.value(), op) {
                    cell.set_lives_on();
                }
                self.note(access, index, cell.value());
            }
        }
        (after.max(self.count + early), across)
    }
}
