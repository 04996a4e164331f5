//! The layout of the tables. Generated code names these items; nothing else should.
#![allow(missing_docs)]

pub use crate::class::{NO, class, run};
pub use crate::feature::features;
pub use crate::generated::REGISTERS as BUILTIN_REGISTERS;
pub use crate::names::Names;
pub use crate::{CallingConv, File, Hardware, MaskId, Reason, Reg, RegSet, Tables};
use crate::{Class, Feature, FeatureSet};

/// No class.
pub const NONE: u16 = u16::MAX;

/// Tables by width have a slot for 16 bits, and then one for each count of dwords.
pub const WIDTHS: usize = 33;

/// The features that must be on, and those that must be off.
pub struct When(pub &'static [u16], pub &'static [u16]);

impl When {
    #[inline]
    pub fn holds(&self, set: &FeatureSet) -> bool {
        let is_on = |&feature: &u16| set.contains(Feature(feature));
        self.0.iter().all(is_on) && !self.1.iter().any(is_on)
    }
}

/// The last value whose condition holds.
pub(crate) fn choose<T: Copy>(choices: &[(When, T)], set: &FeatureSet) -> Option<T> {
    choices.iter().rev().find(|(when, _)| when.holds(set)).map(|&(_, value)| value)
}

pub struct FileFacts {
    pub count: u16,
    /// By width in dwords; 0 where there is no such tuple.
    pub alignment: [u8; WIDTHS],
    pub encoding: u16,
    pub encodings: &'static [(When, u16)],
    /// A first and a last index, and the number of the first in wave64 and in wave32.
    pub dwarf: &'static [(u16, u16, [Option<u16>; 2])],
}

pub struct Special {
    pub reg: Reg,
    pub asm: &'static str,
    pub has_halves: bool,
    pub constant: bool,
    pub encoding: u16,
    pub encodings: &'static [(When, u16)],
    pub dwarf: Option<[u16; 2]>,
    pub reserved: Option<Reason>,
    pub needs: When,
}

pub struct Convention {
    pub names: &'static [CallingConv],
    pub when: When,
    pub saves: RegSet,
    pub call: MaskId,
}

/// A series of classes, one for each width.
#[derive(Clone, Copy)]
pub enum Family {
    Sgpr,
    Vgpr,
    AlignedVgpr,
    Lo256Vgpr,
    Agpr,
    AlignedAgpr,
    Av,
    AlignedAv,
}

/// The class of each width, for each [`Family`].
pub type Families = [[u16; WIDTHS]; Family::AlignedAv as usize + 1];

/// Puts each row in its family's place, so that the generator needn't know their order.
pub const fn families(mut rows: &[(Family, [u16; WIDTHS])]) -> Families {
    let mut table = [[NONE; WIDTHS]; _];
    while let [(family, classes), rest @ ..] = rows {
        table[*family as usize] = *classes;
        rows = rest;
    }
    table
}

/// What all processors share.
pub struct Registers {
    pub files: [FileFacts; 4],
    pub special_names: Names,
    pub specials: &'static [Special],
    /// For each dword, 1 + the number of the 32-bit and of the wider special register that start there, or 0.
    pub special_at: [[u8; 2]; 64],
    /// The offset and width in halves of each sub-register index.
    pub indices: &'static [(u8, u8)],
    /// The number of each index, by its width and then its first dword (its half, for 16 bits).
    pub index_numbers: [&'static [u16]; WIDTHS],
    /// A bit for each width whose indices are spelt dword by dword.
    pub short_index_dwords: u64,
    pub class_names: Names,
    pub classes: &'static [Class],
    /// Every class, each before its subclasses.
    pub ranked_classes: &'static [u16],
    /// The classes that have a member of each width, in the same order.
    pub classes_by_width: [&'static [u16]; WIDTHS],
    pub base_classes: [&'static [u16]; WIDTHS],
    pub families: Families,
}

impl Registers {
    /// The number of the special register that `reg` is, or is a half of.
    #[inline]
    pub(crate) fn special_number(&self, reg: Reg) -> Option<usize> {
        let slots = self.special_at.get(usize::from(reg.index())).filter(|_| reg.file() == File::Special)?;
        let number = usize::from(slots[usize::from(reg.halves() > 2)].checked_sub(1)?);
        let special = &self.specials[number];
        (special.reg == reg || reg.is_half() && special.has_halves).then_some(number)
    }

    #[inline]
    pub(crate) fn special(&self, reg: Reg) -> Option<&'static Special> {
        self.special_number(reg).map(|number| &self.specials[number])
    }

    /// The multiple at which a tuple must start to have a name.
    #[inline]
    pub(crate) fn alignment(&self, file: File, dwords: u16) -> Option<u16> {
        let align = *self.files.get(file as usize)?.alignment.get(usize::from(dwords))?;
        (align != 0).then_some(align.into())
    }

    #[inline]
    pub(crate) fn exists(&self, reg: Reg) -> bool {
        let Some(file) = self.files.get(reg.file() as usize) else {
            return self.special_number(reg).is_some();
        };
        let is_aligned =
            |align: u16| reg.first_half() & (align * 2 - 1) == 0 && reg.halves().is_multiple_of(2);
        reg.end() <= file.count
            && (reg.is_half() || self.alignment(reg.file(), reg.dwords()).is_some_and(is_aligned))
    }

    /// Every register of one width.
    pub(crate) fn of_width(&'static self, halves: u16) -> impl Iterator<Item = Reg> + Clone {
        let of_file =
            move |file: File| (0..file.capacity() * 2).map(move |at| Reg::from_halves(file, at, halves));
        File::ALL.into_iter().flat_map(of_file).filter(|&reg| self.exists(reg))
    }
}
