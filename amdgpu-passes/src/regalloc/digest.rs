//! What one look at an instruction shows, so that later sweeps can pass over those that don't concern them.

use super::bank::Home;
use crate::ir::{AnyReg, Operand, RegFlags, RegOperand, VReg};

bitflags::bitflags! {
    /// What an instruction has to do with.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Concerns: u16 {
        const SCALARS = 1;
        const VECTORS = 1 << 1;
        /// It changes EXEC.
        const MASK = 1 << 2;
        /// It names a register of a storage bank.
        const STORAGE = 1 << 3;
        /// It names a physical register.
        const FIXED_SCALARS = 1 << 4;
        const FIXED_VECTORS = 1 << 5;
        /// It does more than compute results from inputs, lane by lane, or it may be moved or dropped.
        const UNUSUAL = 1 << 6;
        /// It may be the first of several that take no code between them.
        const GROUP = 1 << 7;
        /// It is unusual in more ways than being a copy or the move of a constant.
        const INTRICATE = 1 << 8;
    }
}

/// The summary of one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Digest {
    pub concerns: Concerns,
    /// A bit for each operand that is a virtual scalar, and for each that is a virtual vector.
    pub operands: [u16; 2],
}

impl Digest {
    pub const UNKNOWN: Self = Self { concerns: Concerns::all(), operands: [0; 2] };

    /// An instruction with more operands is unusual.
    pub const USUAL_OPERANDS: usize = u16::BITS as usize;
}

/// The virtual operands of one instruction, gathered with no branch.
#[derive(Clone, Copy, Default)]
pub struct Virtuals {
    /// A bit for each operand, in four fields: scalars, VGPRs, AGPRs and all others.
    by_home: u64,
    results: u32,
    flags: RegFlags,
}

impl Virtuals {
    /// Adds the operand `index`, a register of `home`.
    #[inline]
    pub fn add(&mut self, index: usize, operand: &RegOperand, home: Home) {
        let index = index % Digest::USUAL_OPERANDS;
        self.by_home |= 1 << (Self::field(home) + index);
        self.results |= u32::from(operand.is_def()) << index;
        self.flags |= operand.flags;
    }

    /// The first bit of the field for `home`.
    #[inline]
    fn field(home: Home) -> usize {
        const { assert!(Home::Scalar as u8 == 0 && Home::Vector as u8 == 1 && Home::Accumulator as u8 == 2) };
        Digest::USUAL_OPERANDS * (home as usize).min(3)
    }

    fn of(self, home: Home) -> u16 {
        (self.by_home >> Self::field(home)) as u16
    }

    /// Whether all are SGPRs or VGPRs, or else AGPRs when `agprs_are_known`.
    #[inline]
    pub fn are_ordinary(self, agprs_are_known: bool) -> bool {
        self.of(Home::WholeWave) == 0 && (agprs_are_known || self.of(Home::Accumulator) == 0)
    }

    #[inline]
    pub fn digest(self) -> Digest {
        let vectors = self.of(Home::Vector) | self.of(Home::Accumulator) | self.of(Home::WholeWave);
        let mut concerns = Concerns::empty();
        concerns.set(Concerns::SCALARS, self.of(Home::Scalar) != 0);
        concerns.set(Concerns::VECTORS, vectors != 0);
        if self.results >> USUAL_RESULTS != 0 || self.flags.contains(RegFlags::EARLY_CLOBBER) {
            concerns |= Concerns::UNUSUAL | Concerns::INTRICATE;
        }
        Digest { concerns, operands: [self.of(Home::Scalar), vectors] }
    }
}

/// An instruction that writes a virtual register beyond its first so many operands is unusual.
const USUAL_RESULTS: usize = 2;

/// The operands among `operands`, of an instruction with these `concerns`, that write a virtual register.
#[inline(always)]
pub fn results(operands: &[Operand], concerns: Concerns, mut visit: impl FnMut(&RegOperand, VReg)) {
    let most = if concerns.contains(Concerns::UNUSUAL) { usize::MAX } else { USUAL_RESULTS };
    for operand in &operands[..most.min(operands.len())] {
        if let Operand::Reg(result @ RegOperand { reg: AnyReg::Virt(vreg), .. }) = operand
            && result.is_def()
        {
            visit(result, *vreg);
        }
    }
}
