//! A function as one bank sees it: a list of operations on units.
//!
//! A *unit* is one place's worth of a virtual register, or a place that the code names itself.

use crate::ir::{Inst, VReg};
use crate::regalloc::places::{Places, Starts};
use std::ops::Range;

/// The index of an operation, and of the moment just after it.
pub type OpId = u32;

/// The index of a value: a unit's definitions and the uses that they reach.
pub type ValueId = u32;

/// No value.
pub const NO_VALUE: ValueId = (1 << 28) - 1;

/// The operations of a bank.
#[derive(Debug, Default)]
pub struct Program {
    /// In the order of the nodes, and closed by one that only marks the end.
    pub ops: Vec<Op>,
    /// The first operation of each node, which is its `Entry`; and the end.
    pub node_starts: Vec<OpId>,
    pub accesses: Vec<Access>,
    pub cells: Vec<Cell>,
    /// The machine operands that the accesses stand for.
    pub sites: Vec<Site>,
    /// The virtual registers of the bank.
    pub regs: Vec<UnitRun>,
    /// The units; the first `fixed_units` are places.
    pub units: u32,
    pub fixed_units: u32,
    /// The fixed units beyond the numbered registers. They take no room from other values.
    pub special_units: Range<u32>,
    /// The units in a dword.
    pub per_dword: u8,
    /// The places that each kind of call overwrites.
    pub clobbers: Vec<Places>,
    /// The operations that have a cross-lane access, in order.
    pub cross_lane_ops: Vec<OpId>,
    /// The operations that were read as copies, in order, each with how often it runs.
    pub copies: Vec<(OpId, u32)>,
    /// Debug operands, in order.
    pub peeks: Vec<Peek>,
}

/// The units of one virtual register.
#[derive(Clone, Copy, Debug)]
pub struct UnitRun {
    pub vreg: VReg,
    pub first: u32,
    pub len: u16,
    pub halves: u16,
    pub starts: Starts,
}

/// One instruction, or several between which no code may go.
#[derive(Clone, Debug)]
pub struct Op {
    pub kind: OpKind,
    /// Its first instruction.
    pub inst: Inst,
    /// Its instructions, as positions in the block.
    pub at: Range<u32>,
    pub first_access: u32,
    pub first_cell: u32,
    /// One past the last cell that it writes.
    pub results_end: u32,
    /// Whether one of its accesses [`resets`](Access::resets).
    pub resets: bool,
    /// Whether one of its accesses is [`early`](Access::early).
    pub early: bool,
    /// Whether it writes a cell that [is never read](Cell::is_unused).
    pub has_unused: bool,
}

/// What an operation does beyond reading and writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpKind {
    /// The start of a node.
    Entry,
    Plain,
    /// Copies its second access to its first.
    Copy,
    /// Has no effect but its one result, so it can go if that is dead.
    Pure,
    /// Makes its units undefined.
    Undefine,
    /// Only keeps its inputs alive, so that the results before it don't share their registers.
    Keep,
    /// Overwrites the places of this entry of [`Program::clobbers`].
    Call(u16),
    /// Does nothing that is needed.
    Dead,
}

/// Neighbouring units that one operation needs in neighbouring places.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub unit: u32,
    pub first_cell: u32,
    /// Its entry in [`Program::regs`]; [`Access::FIXED`] if the code names the place.
    pub reg: u32,
    pub starts: Starts,
    pub len: u8,
    /// Whether it reads a unit, even an undefined one.
    pub reads: bool,
    pub writes: bool,
    /// Whether it writes before the operation has read its inputs.
    pub early: bool,
    /// Whether the other units of its register become undefined.
    pub resets: bool,
    /// Whether it reads inactive lanes too.
    pub cross_lane: bool,
}

impl Access {
    pub const FIXED: u32 = u32::MAX;

    pub fn is_fixed(&self) -> bool {
        self.reg == Self::FIXED
    }

    pub fn cells(&self) -> Range<usize> {
        self.first_cell as usize..self.first_cell as usize + usize::from(self.len)
    }
}

/// What happens to one unit of an access, and its value. A cell that is neither read nor written is a hole.
///
/// Until the values are found, it has its unit in place of its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell(u32);

impl Cell {
    const READ: u32 = 1 << 31;
    const WRITTEN: u32 = 1 << 30;
    const LIVES_ON: u32 = 1 << 29;
    const EARLY: u32 = 1 << 28;

    pub const HOLE: Self = Self(NO_VALUE);

    /// A cell of `access`.
    #[inline]
    pub fn new(access: &Access, unit: u32, read: bool, written: bool) -> Self {
        match (read, written) {
            (false, false) => Self::HOLE,
            (true, false) => Self(unit | Self::READ),
            (_, true) => {
                let early = u32::from(access.early || access.reads) * Self::EARLY;
                Self(unit | Self::WRITTEN | early | (u32::from(read) * Self::READ))
            }
        }
    }

    pub fn value(self) -> ValueId {
        self.0 & NO_VALUE
    }

    /// Whether the operation needs a defined value here.
    pub fn is_read(self) -> bool {
        self.0 & Self::READ != 0
    }

    pub fn is_written(self) -> bool {
        self.0 & Self::WRITTEN != 0
    }

    pub fn is_hole(self) -> bool {
        self.0 & (Self::READ | Self::WRITTEN) == 0
    }

    /// Whether what is here after the operation is read later.
    pub fn lives_on(self) -> bool {
        self.0 & Self::LIVES_ON != 0
    }

    /// Whether its place is free for the operation's results.
    pub fn dies(self) -> bool {
        self.0 & !NO_VALUE == Self::READ
    }

    /// Whether it is written and never read.
    pub fn is_unused(self) -> bool {
        self.0 & (Self::WRITTEN | Self::LIVES_ON) == Self::WRITTEN
    }

    /// Whether it is written with no use of what was there.
    pub fn is_fresh(self) -> bool {
        self.0 & (Self::READ | Self::WRITTEN) == Self::WRITTEN
    }

    /// Whether it is fresh, and takes its place while the operation still reads.
    pub fn is_early(self) -> bool {
        self.0 & (Self::READ | Self::EARLY) == Self::EARLY
    }

    /// What any of `cells` does, with no value.
    #[inline]
    pub fn any_of(cells: &[Self]) -> Self {
        Self(cells.iter().fold(NO_VALUE, |any, cell| any | cell.0))
    }

    pub fn set_value(&mut self, value: ValueId) {
        self.0 = self.0 & !NO_VALUE | value;
    }

    pub fn set_lives_on(&mut self, lives_on: bool) {
        self.0 |= u32::from(lives_on) * Self::LIVES_ON;
    }

    pub fn unread(&mut self) {
        *self = if self.is_written() { Self(self.0 & !Self::READ) } else { Self::HOLE };
    }
}

/// A machine operand, as a part of an access.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub inst: Inst,
    pub access: u32,
    pub operand: u16,
    /// The halves between the start of the access and its own.
    pub skip: u8,
    pub halves: u8,
}

/// A debug operand: it shows where units are, and keeps none alive.
#[derive(Clone, Copy, Debug)]
pub struct Peek {
    /// The operation after which it stands.
    pub after: OpId,
    pub inst: Inst,
    pub operand: u16,
    pub unit: u32,
    pub len: u8,
    pub skip: u8,
    pub halves: u8,
}

impl Program {
    /// The number of operations.
    pub fn len(&self) -> usize {
        self.ops.len() - 1
    }

    pub fn ops_of(&self, node: u32) -> Range<OpId> {
        self.node_starts[node as usize]..self.node_starts[node as usize + 1]
    }

    /// The node that has `op`.
    pub fn node_of(&self, op: OpId) -> u32 {
        self.node_starts.partition_point(|&start| start <= op) as u32 - 1
    }

    #[inline]
    pub fn access_range(&self, op: OpId) -> Range<usize> {
        self.ops[op as usize].first_access as usize..self.ops[op as usize + 1].first_access as usize
    }

    #[inline]
    pub fn cell_range(&self, op: OpId) -> Range<usize> {
        self.ops[op as usize].first_cell as usize..self.ops[op as usize + 1].first_cell as usize
    }

    #[inline]
    pub fn accesses_of(&self, op: OpId) -> &[Access] {
        &self.accesses[self.access_range(op)]
    }

    #[inline]
    pub fn cells_of(&self, access: &Access) -> &[Cell] {
        &self.cells[access.cells()]
    }

    /// The cells of `op`, as far as the last that it writes.
    #[inline]
    pub fn result_cells(&self, op: OpId) -> &[Cell] {
        let op = &self.ops[op as usize];
        &self.cells[op.first_cell as usize..op.results_end as usize]
    }

    /// The copies that are not dead, each with how often it runs.
    pub fn live_copies(&self) -> impl Iterator<Item = (OpId, u32)> + '_ {
        self.copies.iter().copied().filter(|&(op, _)| self.ops[op as usize].kind == OpKind::Copy)
    }

    /// The cells of all accesses of `op`.
    #[inline]
    pub fn cells_of_op(&self, op: OpId) -> &[Cell] {
        &self.cells[self.cell_range(op)]
    }
}
