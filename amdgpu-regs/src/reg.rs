//! Physical registers as arithmetic: a file, a first 16-bit half and a width.

use crate::SubReg;

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum File {
    /// Scalar registers: one value for the wave.
    Sgpr,
    /// Vector registers: one value for each lane.
    Vgpr,
    /// Accumulator registers of the matrix units.
    Agpr,
    /// The trap handler's scalar registers.
    Ttmp,
    /// Named registers such as VCC and EXEC, laid side by side so that overlap is arithmetic too.
    Special,
}

impl File {
    /// Every file, in the order of their discriminants.
    pub const ALL: [File; 5] = [File::Sgpr, File::Vgpr, File::Agpr, File::Ttmp, File::Special];

    /// The most dwords that any description may give this file.
    #[inline]
    pub const fn capacity(self) -> u16 {
        match self {
            File::Sgpr => 128,
            File::Vgpr => 1024,
            File::Agpr => 256,
            File::Ttmp | File::Special => 64,
        }
    }

    /// Whether a register of this file holds one value for each lane.
    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self, File::Vgpr | File::Agpr)
    }
}

/// A physical register: a 16-bit half, a dword, or a tuple of consecutive dwords.
///
/// Constructors are plain arithmetic and don't ask whether a processor has the register.
///
/// ```
/// use amdgpu_regs::{File, Reg, SubReg};
///
/// let quad = Reg::new(File::Vgpr, 4, 4);
/// assert!(quad.contains(Reg::vgpr(7)));
/// assert_eq!(quad.sub(SubReg::from_channel(2, 2)), Some(Reg::new(File::Vgpr, 6, 2)));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[doc(alias = "MCRegister")]
pub struct Reg {
    file: File,
    first_half: u16,
    halves: u8,
}

impl Reg {
    /// The tuple of `dwords` registers (at most 127) that starts at `first_dword`.
    #[inline]
    pub const fn new(file: File, first_dword: u16, dwords: u16) -> Reg {
        Reg::from_halves(file, first_dword.wrapping_mul(2), dwords.wrapping_mul(2))
    }

    /// The register of `halves` 16-bit halves (at most 255) that starts at `first_half`.
    #[inline]
    pub const fn from_halves(file: File, first_half: u16, halves: u16) -> Reg {
        Reg { file, first_half, halves: halves as u8 }
    }

    /// The scalar register `s<index>`.
    #[inline]
    pub const fn sgpr(index: u16) -> Reg {
        Reg::new(File::Sgpr, index, 1)
    }

    /// The vector register `v<index>`.
    #[inline]
    pub const fn vgpr(index: u16) -> Reg {
        Reg::new(File::Vgpr, index, 1)
    }

    /// The accumulator register `a<index>`.
    #[inline]
    pub const fn agpr(index: u16) -> Reg {
        Reg::new(File::Agpr, index, 1)
    }

    /// The trap register `ttmp<index>`.
    #[inline]
    pub const fn ttmp(index: u16) -> Reg {
        Reg::new(File::Ttmp, index, 1)
    }

    /// The file that holds the register.
    #[inline]
    pub const fn file(self) -> File {
        self.file
    }

    /// The index of the first dword in its file.
    #[inline]
    pub const fn index(self) -> u16 {
        self.first_half / 2
    }

    /// How many dwords the register touches: 1 for a 16-bit half.
    #[inline]
    pub const fn dwords(self) -> u16 {
        self.halves().div_ceil(2)
    }

    /// The index after the last dword.
    #[inline]
    pub const fn end(self) -> u16 {
        self.index() + self.dwords()
    }

    /// The index of the first 16-bit half in its file.
    #[inline]
    pub const fn first_half(self) -> u16 {
        self.first_half
    }

    /// The width in 16-bit halves.
    #[inline]
    pub const fn halves(self) -> u16 {
        self.halves as u16
    }

    /// The width in bits.
    #[inline]
    pub const fn bits(self) -> u16 {
        self.halves() * 16
    }

    /// Whether this is either 16-bit half of a dword.
    #[inline]
    pub const fn is_half(self) -> bool {
        self.halves == 1
    }

    /// Whether this is the high half of a dword.
    #[inline]
    #[doc(alias = "isHi16Reg")]
    pub const fn is_hi16(self) -> bool {
        self.first_half % 2 == 1
    }

    /// Whether the register is in the VGPR file.
    #[inline]
    #[doc(alias = "isVGPR")]
    pub const fn is_vgpr(self) -> bool {
        matches!(self.file, File::Vgpr)
    }

    /// Whether the register is in the AGPR file.
    #[inline]
    #[doc(alias = "isAGPR")]
    pub const fn is_agpr(self) -> bool {
        matches!(self.file, File::Agpr)
    }

    /// Whether the register is a VGPR or an AGPR.
    #[inline]
    #[doc(alias = "isVectorRegister")]
    pub const fn is_vector(self) -> bool {
        self.file.is_vector()
    }

    /// Whether the register holds one value for the wave: an SGPR, a trap register or a special one.
    #[inline]
    #[doc(alias = "isSGPRReg", alias = "isSGPRPhysReg")]
    pub const fn is_scalar(self) -> bool {
        !self.is_vector()
    }

    #[inline]
    const fn end_half(self) -> u32 {
        self.first_half as u32 + self.halves as u32
    }

    /// Whether the two registers share a bit.
    #[inline]
    #[doc(alias = "regsOverlap")]
    pub const fn overlaps(self, other: Reg) -> bool {
        self.file as u8 == other.file as u8
            && (self.first_half as u32) < other.end_half()
            && (other.first_half as u32) < self.end_half()
    }

    /// Whether `other` is this register or a part of it.
    #[inline]
    #[doc(alias = "isSubRegisterEq")]
    pub const fn contains(self, other: Reg) -> bool {
        self.file as u8 == other.file as u8
            && self.first_half <= other.first_half
            && other.end_half() <= self.end_half()
    }

    /// The whole dword `offset` places after the first. `dword(0)` of a half is the dword around it.
    #[inline]
    #[doc(alias = "get32BitRegister")]
    pub const fn dword(self, offset: u16) -> Reg {
        Reg::new(self.file, self.index().wrapping_add(offset), 1)
    }

    /// Each whole dword that the register touches, lowest first.
    #[inline]
    pub fn each_dword(self) -> impl DoubleEndedIterator<Item = Reg> + ExactSizeIterator + Clone {
        (0..self.dwords()).map(move |offset| self.dword(offset))
    }

    /// The low half of the first dword.
    #[inline]
    pub const fn lo16(self) -> Reg {
        Reg::from_halves(self.file, self.first_half & !1, 1)
    }

    /// The high half of the first dword.
    #[inline]
    pub const fn hi16(self) -> Reg {
        Reg::from_halves(self.file, self.first_half | 1, 1)
    }

    /// The register of `halves` halves that would make a copy from or to this one free: this one, or between
    /// 16 and 32 bits the one that shares its low half.
    #[inline]
    #[doc(alias = "getRegAllocationHints")]
    pub const fn copy_hint(self, halves: u16) -> Option<Reg> {
        let is_free =
            halves == self.halves() || matches!((self.halves, halves), (1, 2) | (2, 1)) && !self.is_hi16();
        if is_free { Some(Reg::from_halves(self.file, self.first_half, halves)) } else { None }
    }

    /// The part that `sub` selects, or `None` if it reaches past the end. The part may be misaligned.
    #[inline]
    #[doc(alias = "getSubReg")]
    #[allow(clippy::should_implement_trait)]
    pub const fn sub(self, sub: SubReg) -> Option<Reg> {
        if sub.is_whole() {
            Some(self)
        } else if sub.first_half() + sub.halves() <= self.halves() {
            Some(Reg::from_halves(self.file, self.first_half.wrapping_add(sub.first_half()), sub.halves()))
        } else {
            None
        }
    }

    /// The index that selects `part` from this register: [`SubReg::WHOLE`] for the register itself.
    #[inline]
    #[doc(alias = "getSubRegIndex")]
    pub const fn sub_index_of(self, part: Reg) -> Option<SubReg> {
        if !self.contains(part) {
            None
        } else if self.halves == part.halves {
            Some(SubReg::WHOLE)
        } else {
            Some(SubReg::from_halves(part.first_half - self.first_half, part.halves()))
        }
    }
}
