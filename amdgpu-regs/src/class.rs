//! Register classes as arithmetic: a run of registers in each file, and some special ones.

use crate::{File, LaneMask, Reg, SubReg};

/// The number of a register class. The built-in classes have LLVM's numbers, which inline assembly
/// operands hold, and each class that LLVM declares by name is a constant here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ClassId(pub u16);

/// A class's registers in one file. Their first and last start (11 bits each), the logarithm of their step (3)
/// and their width (7) are all in halves.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Run(u32);

#[doc(hidden)]
pub const fn run(first: u16, last: u16, step: u16, halves: u16) -> Run {
    Run(first as u32 | (last as u32) << 11 | step.trailing_zeros() << 22 | (halves as u32) << 25)
}

#[doc(hidden)]
pub const NO: Run = run(1, 0, 1, 0);

impl Run {
    #[inline]
    const fn first(self) -> u16 {
        self.0 as u16 & 0x7ff
    }

    #[inline]
    const fn last(self) -> u16 {
        (self.0 >> 11) as u16 & 0x7ff
    }

    #[inline]
    const fn step(self) -> u16 {
        1 << (self.0 >> 22 & 7)
    }

    #[inline]
    const fn halves(self) -> u16 {
        (self.0 >> 25) as u16
    }

    #[inline]
    const fn is_empty(self) -> bool {
        self.halves() == 0
    }

    #[inline]
    const fn has(self, start: u16, halves: u16) -> bool {
        self.halves() == halves
            && Starts { first: self.first(), last: self.last(), step: self.step() }.contains(start)
    }

    #[inline]
    const fn includes(self, other: Run) -> bool {
        other.is_empty()
            || self.has(other.first(), other.halves())
                && other.last() <= self.last()
                && (other.first() == other.last() || other.step() >= self.step())
    }

    fn regs(self, file: File) -> impl DoubleEndedIterator<Item = Reg> + Clone {
        let starts = (self.first()..=self.last()).step_by(self.step().into());
        starts.map(move |at| Reg::from_halves(file, at, self.halves()))
    }
}

/// The dwords at which a class's registers start in one file: `first`, `first + step`, ... `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Starts {
    /// The lowest start. It is odd in some synthesised classes.
    pub first: u16,
    /// The highest start.
    pub last: u16,
    /// The distance between starts: a power of two.
    pub step: u16,
}

impl Starts {
    /// Whether a register starts at `index`.
    #[inline]
    pub const fn contains(self, index: u16) -> bool {
        self.first <= index && index <= self.last && (index - self.first) & self.step.wrapping_sub(1) == 0
    }

    /// Each start, lowest first.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = u16> + Clone {
        (self.first..=self.last).step_by(self.step.max(1).into())
    }
}

const ALIGNMENT: u8 = 0b11;
const VGPRS: u8 = 1 << 2;
const AGPRS: u8 = 1 << 3;
const SGPRS: u8 = 1 << 4;
const KINDS: u8 = VGPRS | AGPRS | SGPRS;
const ALLOCATABLE: u8 = 1 << 5;
const ARTIFICIAL: u8 = 1 << 6;
const SYNTHESISED: u8 = 1 << 7;

/// The registers that an operand or a virtual register may be.
#[derive(Clone, Debug)]
#[doc(alias = "TargetRegisterClass")]
pub struct Class {
    /// A bit for each dword at which a special member starts.
    specials: u64,
    runs: [Run; 4],
    bits: u16,
    count: u16,
    special_halves: u8,
    flags: u8,
}

#[doc(hidden)]
pub const fn class(
    bits: u16,
    count: u16,
    flags: u8,
    runs: [Run; 4],
    specials: u64,
    special_halves: u8,
) -> Class {
    Class { specials, runs, bits, count, special_halves, flags }
}

impl Class {
    /// What an unknown [`ClassId`] stands for.
    pub(crate) const EMPTY: Class = class(0, 0, ARTIFICIAL, [NO; 4], 0, 0);

    /// The width of a value of this class in bits. It is 1 for `SCC_CLASS` and `VReg_1`.
    #[inline]
    #[doc(alias = "getRegSizeInBits", alias = "getRegBitWidth")]
    pub const fn bits(&self) -> u16 {
        self.bits
    }

    /// The width in 16-bit halves. A one-bit class counts as a dword.
    #[inline]
    pub const fn halves(&self) -> u16 {
        if self.bits == 1 { 2 } else { self.bits / 16 }
    }

    /// How many dwords a value touches.
    #[inline]
    pub const fn dwords(&self) -> u16 {
        self.bits.div_ceil(32)
    }

    /// How many registers the class has.
    #[inline]
    #[doc(alias = "getNumRegs")]
    pub const fn member_count(&self) -> u16 {
        self.count
    }

    /// LLVM's `TSFlags`: the alignment in bits 0 and 1, and then a bit each for VGPRs, AGPRs and SGPRs.
    #[inline]
    pub const fn ts_flags(&self) -> u8 {
        self.flags & (ALIGNMENT | KINDS)
    }

    /// Whether a virtual register can have this class.
    #[inline]
    pub const fn is_allocatable(&self) -> bool {
        self.flags & ALLOCATABLE != 0
    }

    /// Whether the generator derived the class from others, as in `A_and_B` or `A_with_sub0_in_B`.
    #[inline]
    pub const fn is_synthesised(&self) -> bool {
        self.flags & SYNTHESISED != 0
    }

    /// Whether the flags name scalar registers. A synthesised class has the flags of its nearest
    /// superclass; [`Class::starts`] tells what it really holds.
    #[inline]
    #[doc(alias = "hasSGPRs")]
    pub const fn has_sgprs(&self) -> bool {
        self.flags & SGPRS != 0
    }

    /// Whether the flags name VGPRs.
    #[inline]
    #[doc(alias = "hasVGPRs")]
    pub const fn has_vgprs(&self) -> bool {
        self.flags & VGPRS != 0
    }

    /// Whether the flags name AGPRs.
    #[inline]
    #[doc(alias = "hasAGPRs")]
    pub const fn has_agprs(&self) -> bool {
        self.flags & AGPRS != 0
    }

    /// Whether the flags name VGPRs or AGPRs.
    #[inline]
    #[doc(alias = "hasVectorRegisters")]
    pub const fn has_vector_regs(&self) -> bool {
        self.flags & (VGPRS | AGPRS) != 0
    }

    /// Whether the flags name scalar registers alone.
    #[inline]
    #[doc(alias = "isSGPRClass")]
    pub const fn is_sgpr(&self) -> bool {
        self.flags & KINDS == SGPRS
    }

    /// Whether the flags name VGPRs alone.
    #[inline]
    #[doc(alias = "isVGPRClass")]
    pub const fn is_vgpr(&self) -> bool {
        self.flags & KINDS == VGPRS
    }

    /// Whether the flags name AGPRs alone.
    #[inline]
    #[doc(alias = "isAGPRClass")]
    pub const fn is_agpr(&self) -> bool {
        self.flags & KINDS == AGPRS
    }

    /// Whether the flags name VGPRs and AGPRs.
    #[inline]
    #[doc(alias = "isVectorSuperClass")]
    pub const fn is_av(&self) -> bool {
        self.flags & KINDS == VGPRS | AGPRS
    }

    /// Whether the flags name VGPRs and scalar registers, as those of source operands do.
    #[inline]
    #[doc(alias = "isVSSuperClass")]
    pub const fn is_vs(&self) -> bool {
        self.flags & KINDS == VGPRS | SGPRS
    }

    /// Whether a value of this class may differ between lanes.
    #[inline]
    #[doc(alias = "isDivergentRegClass")]
    pub const fn is_divergent(&self) -> bool {
        !self.is_sgpr()
    }

    /// The alignment that the flags state, in bits: 64 for the `_Align2` classes, and else 32.
    #[inline]
    #[doc(alias = "getRegClassAlignmentNumBits")]
    pub const fn alignment_bits(&self) -> u16 {
        (self.flags & ALIGNMENT) as u16 * 32
    }

    /// Whether that alignment is a multiple of `bits`.
    #[inline]
    #[doc(alias = "isRegClassAligned")]
    pub const fn is_aligned_to(&self, bits: u16) -> bool {
        self.alignment_bits().is_multiple_of(bits)
    }

    /// The alignment in bits that the part `sub` needs, or `None` for a class of scalar and vector registers.
    #[doc(alias = "getSubRegAlignmentNumBits")]
    pub fn sub_reg_alignment_bits(&self, sub: SubReg) -> Option<u16> {
        let most = match (self.has_sgprs(), self.has_vector_regs()) {
            (true, false) => 128,
            (false, true) => 32,
            _ => return None,
        };
        Some(most.min(if sub.is_whole() { self.bits } else { sub.halves() * 16 }))
    }

    /// The halves of a value of this class.
    #[doc(alias = "getLaneMask")]
    pub const fn lane_mask(&self) -> LaneMask {
        if self.bits < 32 { LaneMask(1) } else { SubReg::from_halves(0, self.halves()).lane_mask() }
    }

    /// Whether `reg` is a member.
    #[inline]
    pub const fn contains(&self, reg: Reg) -> bool {
        match reg.file() {
            File::Special => {
                self.special_halves as u16 == reg.halves()
                    && !reg.is_hi16()
                    && self.specials.unbounded_shr(reg.index() as u32) & 1 == 1
            }
            file => self.runs[file as usize].has(reg.first_half(), reg.halves()),
        }
    }

    /// The dwords at which members start in `file`, or `None` if it has none. For special members, see
    /// [`Class::specials`].
    #[inline]
    pub const fn starts(&self, file: File) -> Option<Starts> {
        if matches!(file, File::Special) || self.runs[file as usize].is_empty() {
            return None;
        }
        let run = self.runs[file as usize];
        Some(Starts { first: run.first() / 2, last: run.last() / 2, step: run.step().div_ceil(2) })
    }

    /// The special members, such as VCC and M0.
    pub fn specials(&self) -> impl DoubleEndedIterator<Item = Reg> + Clone + use<> {
        let (starts, halves) = (self.specials, self.special_halves.into());
        let dwords = starts.trailing_zeros() as u16..(u64::BITS - starts.leading_zeros()) as u16;
        dwords
            .filter(move |at| starts >> at & 1 == 1)
            .map(move |at| Reg::from_halves(File::Special, at * 2, halves))
    }

    /// Every member, in ascending order.
    pub fn members(&self) -> impl DoubleEndedIterator<Item = Reg> + Clone + use<> {
        self.runs.into_iter().zip(File::ALL).flat_map(|(run, file)| run.regs(file)).chain(self.specials())
    }

    /// Whether every member of `other` is a member of this class.
    #[inline]
    pub fn has_members_of(&self, other: &Class) -> bool {
        other.count <= self.count
            && other.specials & !self.specials == 0
            && (other.specials == 0 || other.special_halves == self.special_halves)
            && self.runs.iter().zip(other.runs).all(|(ours, theirs)| ours.includes(theirs))
    }

    /// False if the classes have members in no common file, which is the usual way to share none.
    #[inline]
    pub(crate) fn may_meet(&self, other: &Class) -> bool {
        self.specials & other.specials != 0
            || self
                .runs
                .iter()
                .zip(other.runs)
                .any(|(ours, theirs)| !ours.is_empty() && ours.halves() == theirs.halves())
    }

    /// Whether `other` is a subclass: its members are ours, and its values are at least as wide.
    #[inline]
    pub(crate) fn includes(&self, other: &Class) -> bool {
        self.flags & ARTIFICIAL == 0 && self.bits <= other.bits && self.has_members_of(other)
    }

    /// Whether these [parts](Class::parts) are members, and so can be operands.
    #[inline]
    pub(crate) fn holds_parts(&self, parts: &Class) -> bool {
        self.flags & ARTIFICIAL == 0 && self.has_members_of(parts)
    }

    /// The part `sub` of each member, or `None` unless it is a proper part of all. The parts may lack names.
    #[inline]
    pub(crate) fn parts(&self, sub: SubReg) -> Option<Class> {
        let (offset, halves) = (sub.first_half(), sub.halves());
        let fits = |whole: u16| whole == 0 || halves < whole && offset + halves <= whole;
        if self.count == 0
            || !fits(self.special_halves.into())
            || !self.runs.iter().all(|run| fits(run.halves()))
        {
            return None;
        }
        // No class holds the high half of a special register.
        if self.specials != 0 && offset % 2 == 1 {
            return None;
        }
        let part = |whole: Run| {
            if whole.is_empty() {
                NO
            } else {
                run(whole.first() + offset, whole.last() + offset, whole.step(), halves)
            }
        };
        Some(class(
            halves * 16,
            self.count,
            0,
            self.runs.map(part),
            self.specials << (offset / 2),
            halves as u8,
        ))
    }

    /// The first two members in each numbered file, and the special ones: enough to show what all are like.
    pub(crate) fn samples(&self) -> impl Iterator<Item = Reg> + use<> {
        self.runs
            .into_iter()
            .zip(File::ALL)
            .flat_map(|(run, file)| run.regs(file).take(2))
            .chain(self.specials())
    }
}
