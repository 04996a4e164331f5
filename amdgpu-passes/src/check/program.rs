//! A function reduced to the few kinds of operation that the proof knows.

use super::units::{Constant, Unit};
use crate::ir::{Block, EntityRef, Function, Inst, RegOperand};
use amdgpu_regs::{Reg, RegSet};
use std::ops::Range;

/// Which of the two functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The allocated one.
    After,
    /// The input.
    Before,
}

impl Side {
    /// The other function.
    pub fn other(self) -> Self {
        if self == Self::After { Self::Before } else { Self::After }
    }
}

/// The lanes in which an operand is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It has one value for the wave.
    Scalar,
    /// The active lanes.
    Active,
    /// The lanes that were active before strict whole-wave or whole-quad mode was entered.
    Natural,
    /// The active lanes and their helpers.
    Quad,
    /// Any lane.
    Wave,
    /// It is EXEC, read by a vector instruction to know which lanes run.
    Mask,
    /// Its value doesn't matter.
    Nothing,
}

/// The consecutive units of one operand.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// The first.
    pub first: Unit,
    /// How many.
    pub len: u8,
    /// For a source, where it is read. For a result, `Scalar` or `Active`.
    pub reach: Reach,
}

impl Span {
    /// Its units.
    #[inline]
    pub fn units(self) -> impl Iterator<Item = Unit> {
        (0..u32::from(self.len)).map(move |offset| self.first.plus(offset))
    }

    /// Whether it has a value for each lane.
    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self.reach, Reach::Active | Reach::Natural | Reach::Quad | Reach::Wave)
    }
}

/// How free a pass is with an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Each lane's results depend on that lane's sources alone. It can move, repeat or go.
    Pure,
    /// It keeps its place, but can go if nothing reads its results.
    Removable,
    /// It keeps its place.
    Fixed,
}

/// Why EXEC changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// For control flow, or between whole-quad and exact mode.
    Plain,
    /// To enter strict whole-wave or whole-quad mode.
    EnterStrict,
    /// To leave it.
    ExitStrict,
}

/// What an operation does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Each unit of the results gets the matching unit of the sources, all at once.
    Copy,
    /// The results get no value in particular.
    Undefine,
    /// The results keep their bits, but are marked as having no value.
    EndOfLife,
    /// The next operation writes these units before it has read its sources.
    EarlyClobber,
    /// The results are some function of the sources, which the operation's shape names.
    Compute(Effect),
    /// A call: a fixed computation that also clobbers what its mask doesn't preserve.
    Call,
    /// A return or a tail call.
    Return,
    /// The new value of EXEC takes effect.
    Sync(Switch),
    /// A scalar is copied to this lane of a VGPR.
    WriteLane(u8),
    /// This lane of a VGPR is copied to a scalar.
    ReadLane(u8),
    /// The first source must equal the second, which is the input's.
    Require,
}

/// The lanes in which an operation writes its vector results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writes {
    /// Those that are active in the input at this point.
    Active,
    /// The others.
    Inactive,
    /// All.
    All,
    /// This many, from lane 0.
    First(u8),
    /// In a whole-wave function, those that were active in the caller.
    Callers,
    /// The others.
    NotCallers,
}

/// What an operation does to each bit of a lane mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Logic {
    Unknown,
    Move,
    Zero,
    Ones,
    Not,
    And,
    AndNot,
    Or,
    OrNot,
    Xor,
    /// Sets the bits of each quad that has one.
    WholeQuads,
    /// A vector comparison or carry: clear in inactive lanes.
    Compare,
}

impl Logic {
    /// Whether each bit of the result depends only on the same bit of each source.
    pub fn is_bitwise(self) -> bool {
        matches!(self, Self::Not | Self::And | Self::AndNot | Self::Or | Self::OrNot | Self::Xor)
    }
}

/// An opcode with all of its operands that are not registers, and the widths of those that are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape(pub u64);

/// One operation. An instruction makes none, one or a few.
#[derive(Clone, Copy, Debug)]
pub struct Op {
    /// What it does.
    pub kind: Kind,
    /// Where it writes.
    pub writes: Writes,
    /// What its first scalar result is, seen as a lane mask.
    pub logic: Logic,
    /// The instruction that it comes from.
    pub inst: Inst,
    /// For a computation, which one.
    pub shape: Shape,
    /// The first unit of something that its first result is known to equal, or [`Unit::ANY`].
    pub equals: Unit,
    /// The index of its first span. The results come first.
    pub first_span: u32,
    /// How many results it has.
    pub defs: u16,
    /// How many sources it has.
    pub uses: u16,
}

impl Op {
    /// Whether both functions must have it, in the same order.
    #[inline]
    pub fn is_anchor(&self) -> bool {
        match self.kind {
            Kind::Compute(effect) => effect != Effect::Pure,
            Kind::Call | Kind::Return | Kind::Sync(_) => true,
            _ => false,
        }
    }

    /// Whether it is a pure computation.
    #[inline]
    pub fn is_pure(&self) -> bool {
        self.kind == Kind::Compute(Effect::Pure)
    }
}

/// One term of the address of a scratch access.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// Whether it is in a register.
    pub is_register: bool,
    /// What it adds to a lane's address, if that is known.
    pub value: Option<Constant>,
}

/// The vector, scalar and immediate terms of the address of a scratch access.
#[derive(Clone, Copy, Debug)]
pub struct Address(pub [Field; 3]);

impl Address {
    /// The sum of the `chosen` terms.
    pub fn sum(&self, chosen: [bool; 3]) -> Option<Constant> {
        let mut terms = self.0.iter().zip(chosen).filter(|&(_, chosen)| chosen);
        terms.try_fold(Constant::number(0), |sum, (field, _)| sum.plus(field.value?))
    }
}

/// The operations of a function.
#[derive(Default)]
pub struct Program {
    /// All of them, block by block.
    pub ops: Vec<Op>,
    /// Their operands.
    pub spans: Vec<Span>,
    /// The operations of each block.
    pub blocks: Vec<Range<u32>>,
    /// The addresses of its own scratch accesses, by operation.
    pub addresses: Vec<(u32, Address)>,
    /// The physical registers that the function writes.
    pub written: RegSet,
    /// Those that its callees may write.
    pub clobbered: RegSet,
}

impl Program {
    /// An empty program that will hold that of `function`.
    pub fn with_room_for(function: &Function) -> Self {
        let count = function.layout.iter().map(|&block| function[block].insts.len()).sum::<usize>();
        Self {
            ops: Vec::with_capacity(count + count / 2),
            spans: Vec::with_capacity(4 * count),
            blocks: vec![0..0; function.blocks.len()],
            ..Self::default()
        }
    }

    /// The indices of the operations of `block`.
    pub fn range(&self, block: Block) -> Range<usize> {
        let range = &self.blocks[block.index()];
        range.start as usize..range.end as usize
    }

    /// The vector registers that `function` writes in lanes that its control flow has switched off.
    pub fn wide_writes<'a>(&'a self, function: &'a Function) -> impl Iterator<Item = (Inst, Reg)> + 'a {
        let mut is_strict = false;
        let is_wide = move |op: &&Op| match op.kind {
            Kind::Sync(switch) => {
                is_strict = switch == Switch::EnterStrict;
                false
            }
            Kind::Undefine | Kind::EndOfLife | Kind::EarlyClobber => false,
            kind => is_strict || op.writes != Writes::Active || matches!(kind, Kind::WriteLane(_)),
        };
        self.ops.iter().filter(is_wide).flat_map(|op| {
            let defs = function
                .reg_operands(op.inst)
                .filter(|operand| operand.is_def())
                .filter_map(RegOperand::phys);
            defs.filter(|reg| reg.is_vector()).map(|reg| (op.inst, reg))
        })
    }

    /// If the copy `op` sets the active lanes of one register to a constant of one dword: the length and
    /// the reach of the register, and the constant.
    pub fn constant_move(&self, op: &Op) -> Option<(u8, Reach, Unit)> {
        let (&[to], &[from]) = self.operands(op) else { return None };
        (op.writes == Writes::Active && !from.first.is_storage() && from.len == to.len)
            .then_some((to.len, to.reach, from.first))
    }

    /// The results and the sources of `op`.
    #[inline(always)]
    pub fn operands(&self, op: &Op) -> (&[Span], &[Span]) {
        let (first, defs) = (op.first_span as usize, usize::from(op.defs));
        self.spans[first..first + defs + usize::from(op.uses)].split_at(defs)
    }

    /// The results of `op`.
    #[inline]
    pub fn defs(&self, op: &Op) -> &[Span] {
        &self.spans[op.first_span as usize..][..op.defs.into()]
    }

    /// The sources of `op`.
    #[inline]
    pub fn uses(&self, op: &Op) -> &[Span] {
        &self.spans[op.first_span as usize + usize::from(op.defs)..][..op.uses.into()]
    }
}
