//! Sub-register indices and lane masks.

use crate::generated::REGISTERS;

/// A part of a wider register: an offset and a width, both in 16-bit halves.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[doc(alias = "SubRegIndex")]
pub struct SubReg {
    first_half: u8,
    halves: u8,
}

impl SubReg {
    /// No index: the whole register. Its offset and width are both 0.
    #[doc(alias = "NoSubRegister")]
    pub const WHOLE: SubReg = SubReg::from_halves(0, 0);
    /// The low half of the first dword.
    pub const LO16: SubReg = SubReg::from_halves(0, 1);
    /// The high half of the first dword.
    pub const HI16: SubReg = SubReg::from_halves(1, 1);
    /// The first dword.
    pub const SUB0: SubReg = SubReg::from_channel(0, 1);
    /// The second dword.
    pub const SUB1: SubReg = SubReg::from_channel(1, 1);

    /// The `dwords` dwords that start at `first_dword`.
    #[inline]
    #[doc(alias = "getSubRegFromChannel", alias = "SubRegFromChannelTable")]
    pub const fn from_channel(first_dword: u16, dwords: u16) -> SubReg {
        SubReg::from_halves(first_dword.wrapping_mul(2), dwords.wrapping_mul(2))
    }

    /// The `halves` 16-bit halves that start at `first_half`.
    #[inline]
    pub const fn from_halves(first_half: u16, halves: u16) -> SubReg {
        SubReg { first_half: first_half as u8, halves: halves as u8 }
    }

    /// Every index that MIR can name, in the order of LLVM's numbers.
    pub fn all() -> impl ExactSizeIterator<Item = SubReg> + Clone {
        REGISTERS.indices.iter().map(|&(first_half, halves)| SubReg { first_half, halves })
    }

    /// The index with this number in LLVM, where 0 is [`SubReg::WHOLE`].
    #[inline]
    pub fn from_number(number: u16) -> Option<SubReg> {
        let Some(position) = number.checked_sub(1) else { return Some(SubReg::WHOLE) };
        REGISTERS
            .indices
            .get(usize::from(position))
            .map(|&(first_half, halves)| SubReg { first_half, halves })
    }

    /// The index's number in LLVM: 0 for [`SubReg::WHOLE`], and for an index that MIR can't name.
    #[inline]
    pub fn number(self) -> u16 {
        let row = REGISTERS.index_numbers.get(usize::from(self.halves / 2)).filter(|_| self.is_named());
        let column = if self.halves == 1 { self.first_half } else { self.first_half / 2 };
        row.and_then(|row| row.get(usize::from(column))).copied().unwrap_or(0)
    }

    /// Cuts a register of `halves` halves into parts of `part_halves` each, and drops what is left over.
    #[doc(alias = "getRegSplitParts", alias = "RegSplitParts")]
    pub fn split(
        halves: u16,
        part_halves: u16,
    ) -> impl DoubleEndedIterator<Item = SubReg> + ExactSizeIterator + Clone {
        (0..halves.checked_div(part_halves).unwrap_or(0)).map(move |part| {
            if part_halves == halves {
                SubReg::WHOLE
            } else {
                SubReg::from_halves(part * part_halves, part_halves)
            }
        })
    }

    /// Whether this is [`SubReg::WHOLE`].
    #[inline]
    pub const fn is_whole(self) -> bool {
        self.halves == 0
    }

    /// The offset in 16-bit halves.
    #[inline]
    #[doc(alias = "getSubRegIdxOffset")]
    pub const fn first_half(self) -> u16 {
        self.first_half as u16
    }

    /// The width in 16-bit halves: 0 for [`SubReg::WHOLE`].
    #[inline]
    #[doc(alias = "getSubRegIdxSize")]
    pub const fn halves(self) -> u16 {
        self.halves as u16
    }

    /// The first dword that the index touches.
    #[inline]
    #[doc(alias = "getChannelFromSubReg")]
    pub const fn channel(self) -> u16 {
        self.first_half() / 2
    }

    /// How many dwords the index touches: 0 for [`SubReg::WHOLE`].
    #[inline]
    #[doc(alias = "getNumChannelsFromSubReg")]
    pub const fn dwords(self) -> u16 {
        self.halves().div_ceil(2)
    }

    /// The index of the part `inner` of this part, or `None` if `inner` reaches past its end.
    #[inline]
    #[doc(alias = "composeSubRegIndices")]
    pub const fn compose(self, inner: SubReg) -> Option<SubReg> {
        if self.is_whole() {
            Some(inner)
        } else if inner.is_whole() {
            Some(self)
        } else if inner.first_half() + inner.halves() <= self.halves() {
            Some(SubReg::from_halves(self.first_half() + inner.first_half(), inner.halves()))
        } else {
            None
        }
    }

    /// The halves that the index selects: all of them for [`SubReg::WHOLE`].
    #[inline]
    #[doc(alias = "getSubRegIndexLaneMask")]
    pub const fn lane_mask(self) -> LaneMask {
        if self.is_whole() { LaneMask::ALL } else { LaneMask::of_halves(self.first_half(), self.halves()) }
    }
}

/// A set of the 16-bit halves of one register, as MIR prints it after a live-in.
///
/// As in LLVM, bit `2n` is the high half of dword `n`, and bit `2n + 1` its low half.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[doc(alias = "LaneBitmask")]
pub struct LaneMask(pub u64);

impl LaneMask {
    /// Every half.
    pub const ALL: LaneMask = LaneMask(u64::MAX);

    const fn of_halves(first: u16, count: u16) -> LaneMask {
        let first = if count == 1 { first ^ 1 } else { first };
        let ones = if count >= 64 { u64::MAX } else { (1 << count) - 1 };
        LaneMask(ones.unbounded_shl(first as u32))
    }

    /// How many dwords have a half in the mask.
    #[inline]
    #[doc(alias = "getNumCoveredRegs")]
    pub const fn covered_dwords(self) -> u16 {
        ((self.0 | self.0 >> 1) & 0x5555_5555_5555_5555).count_ones() as u16
    }
}
