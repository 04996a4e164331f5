//! What the other phases know of one bank: its control flow, its operations and the lives of its values.

pub mod anchors;
pub mod flow;
pub mod lists;
pub mod liveness;
pub mod masks;
mod pieces;
pub mod program;
mod reach;
mod shift;
mod spans;
mod translate;

use super::bank::{Bank, Homes, Room};
use super::recompute::is_pure;
use crate::Result;
use crate::ir::Function;
use amdgpu_opcodes::op;
use anchors::Anchor;
use flow::{Flow, NodeId};
use liveness::Liveness;
use program::{Access, Cell, OpId, OpKind, Program, UnitRun, ValueId};

/// A bank's view of a function. It holds until an instruction is inserted, unless it is then [`shifted`](Self::shifted).
#[derive(Debug)]
pub struct Analysis {
    pub flow: Flow,
    pub program: Program,
    pub live: Liveness,
    pub anchors: Vec<Anchor>,
    /// How many instructions and blocks the function had made.
    extent: (usize, usize),
}

impl Analysis {
    pub fn new(function: &Function, homes: &Homes, bank: &Bank, flow: Flow) -> Result<Box<Self>> {
        let mut program = translate::translate(function, homes, bank, &flow)?;
        let is_own =
            |inst| function.operands(inst)[0].virt().is_some_and(|result| homes.of(result) == bank.home);
        let reach = reach::reach(&mut program, &flow, homes.has_additions(function));
        let mut live =
            Liveness::new(&mut program, &flow, reach, &|inst| is_own(inst) && is_pure(function, inst));
        let anchors = anchors::find(&flow, &program, &live);
        anchors.iter().for_each(|anchor| live.values[anchor.value as usize].anchored = true);
        let extent = (function.inst_count(), function.blocks.len());
        Ok(Box::new(Self { flow, program, live, anchors, extent }))
    }

    /// The access that first defines `value`, unless its place is fixed or it has no life.
    #[inline(always)]
    pub fn definition(&self, value: ValueId) -> Option<&Access> {
        let value = &self.live.values[value as usize];
        if value.fixed || value.defs == 0 {
            return None;
        }
        let defines =
            |access: &&Access| access.writes && value.unit.wrapping_sub(access.unit) < access.len.into();
        self.program.accesses_of(value.def).iter().find(defines)
    }

    /// The virtual register that `value` is a part of, and which of its units the value has.
    #[inline]
    pub fn register(&self, value: ValueId) -> Option<(&UnitRun, u16)> {
        let run = &self.program.regs[self.definition(value)?.reg as usize];
        Some((run, (self.live.values[value as usize].unit - run.first) as u16))
    }

    /// The operation that is the tail of `node`, if the tail concerns this bank.
    pub fn tail_op(&self, node: NodeId) -> Option<OpId> {
        let in_tail =
            |&op: &OpId| self.program.ops[op as usize].at.start >= self.flow.nodes[node as usize].tail;
        self.program.ops_of(node).skip(1).next_back().filter(in_tail)
    }

    /// The cells of the tail of `node`.
    pub fn tail_cells(&self, node: NodeId) -> &[Cell] {
        self.tail_op(node).map_or(&[], |op| self.program.cells_of_op(op))
    }

    /// The operations, each counted as often as it runs.
    pub fn work(&self) -> u64 {
        (0..)
            .zip(&self.flow.nodes)
            .map(|(id, node)| self.program.ops_of(id).len() as u64 * u64::from(node.weight))
            .sum()
    }

    /// Whether dropping so many copies and moves of constants, each counted as often as it runs, pays for
    /// analysing the function again.
    pub fn is_worthwhile(&self, function: &Function, copies: u64, constants: u64) -> bool {
        let is_copy = |op: &OpId| {
            let op = &self.program.ops[*op as usize];
            op.kind == OpKind::Copy || op.kind == OpKind::Pure && function.opcode(op.inst) == op::COPY
        };
        let nodes = (0..).zip(&self.flow.nodes);
        let all_copies = nodes.map(|(id, node)| {
            self.program.ops_of(id).filter(is_copy).count() as u64 * u64::from(node.weight)
        });
        copies + constants > self.work() / 100 || copies > 0 && copies > all_copies.sum::<u64>() / 12
    }

    /// Whether every live value has a place in `room` at every point, across calls too.
    pub fn fits(&self, room: &Room) -> bool {
        let kept = |call: u32| room.open.without(&self.program.clobbers[call as usize]).count();
        self.live.peak <= room.capacity
            && self.live.across_calls.iter().all(|call| call.live <= kept(call.clobbers))
    }
}
