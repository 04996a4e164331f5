//! Lowers a bank's pressure to its room, by deciding which values wait in a slot and when.
//!
//! It evicts the value whose next use is farthest away for what it costs to bring back, one unit at a
//! time (Braun and Hack, "Register Spilling and Live-Range Splitting for SSA-Form Programs", 2009).
//! The paper leaves open what a loop should start with when its own values don't fit. Here the whole
//! function is walked again with what each loop ended with, and the cheaper walk wins.
//!
//! Nothing is loaded on an edge: a join starts with what all its predecessors have in registers, and a
//! loop's predecessors load what it starts with before their tail. So frozen edges need no special case.

mod distance;
mod emit;
mod loads;
mod resident;
mod stores;
mod walk;

pub use emit::{Output, Slots, emit, natures};

use super::analysis::Analysis;
use super::analysis::flow::{NO_LOOP, NodeId};
use super::analysis::program::{OpId, OpKind, ValueId};
use super::bank::Room;
use super::notes::{Note, What};
use crate::ir::{Block, Inst};
use crate::report::Cause;
use distance::Uses;
use walk::Walk;

/// A store or a load of one value.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub value: ValueId,
    pub node: NodeId,
    pub at: Moment,
    /// The operation that had no room for the value.
    pub trigger: OpId,
}

impl Transfer {
    /// Its block, and the position in it.
    pub fn place(&self, Analysis { flow, program, .. }: &Analysis) -> (Block, u32) {
        let node = &flow.nodes[self.node as usize];
        let position = match self.at {
            Moment::Before(op) => program.ops[op as usize].at.start,
            Moment::After(op) => program.ops[op as usize].at.end,
            Moment::Tail => node.tail,
        };
        (node.block, position)
    }

    /// The note for `inst`, which carries it out.
    pub fn note(&self, Analysis { program, .. }: &Analysis, inst: Inst, what: What) -> Note {
        let trigger =
            program.ops[self.trigger as usize..program.len()].iter().find(|op| op.kind != OpKind::Entry);
        let cause = if matches!(trigger.map(|op| op.kind), Some(OpKind::Call(_))) {
            Cause::Call(0)
        } else {
            Cause::Pressure(0)
        };
        Note { inst, what, cause, trigger: trigger.map(|op| op.inst), part: None }
    }
}

/// Where in a node a transfer stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Before(OpId),
    After(OpId),
    Tail,
}

/// The transfers that make a bank fit.
#[derive(Clone, Debug, Default)]
pub struct Spills {
    pub stores: Vec<Transfer>,
    pub loads: Vec<Transfer>,
    /// The transfers through a slot, each counted as often as it runs.
    pub cost: u64,
}

/// What evicting a value means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// It goes to a slot.
    Ordinary,
    /// It is made again.
    Constant,
    /// It is made again by so many instructions.
    Recomputed(u8),
    /// It can't be evicted.
    Pinned,
}

/// The inputs of the spiller.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub analysis: &'a Analysis,
    pub room: &'a Room,
    /// What evicting each value means.
    pub natures: &'a [Nature],
    /// The places to leave empty round tuples and fixed registers, after a scan has got stuck.
    pub slack: u32,
    /// The places to leave empty everywhere: a full file takes many moves to keep in order.
    pub spare: u32,
}

impl Problem<'_> {
    /// How many values to keep in registers.
    fn target(&self) -> u32 {
        self.room.capacity.saturating_sub(self.spare)
    }
}

/// This operation's own operands need more places than there are.
#[derive(Clone, Copy, Debug)]
pub struct TooWide {
    pub op: OpId,
    pub needs: u32,
}

/// The loads of one walk: enough to tell where values are missed.
pub fn sketch(problem: Problem<'_>) -> Result<Vec<Transfer>, TooWide> {
    Ok(Walk::new(problem, &Uses::new(problem.analysis, problem.target())).sketch()?.loads)
}

pub fn spill(problem: Problem<'_>) -> Result<Spills, TooWide> {
    let uses = Uses::new(problem.analysis, problem.target());
    let mut walk = Walk::new(problem, &uses);
    let mut best = walk.run()?;
    let nodes = &problem.analysis.flow.nodes;
    if walk.has_crowded_loop && best.loads.iter().any(|load| nodes[load.node as usize].in_loop != NO_LOOP) {
        best = std::cmp::min_by_key(best, walk.run()?, |spills| spills.cost);
    }
    stores::gather(problem.analysis, &uses, &mut best.stores);
    Ok(best)
}
