//! Places in a register file, sets of them, and the rule for where an operand may start.
//!
//! A place is one dword, or one 16-bit half in a function that has 16-bit values.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Range};

/// The index of a place in its file.
pub type Place = u16;

/// No place.
pub const NOWHERE: Place = Place::MAX;

/// The places in a [`Page`].
pub const PAGE: usize = 256;

/// Enough pages for 1,024 registers in halves.
pub const PAGES: usize = 8;

/// A set of 256 neighbouring places: a whole file on most chips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Page([u64; 4]);

impl Page {
    pub const EMPTY: Self = Self([0; 4]);

    /// The places of `range` that are in the page.
    #[inline]
    pub fn range(range: Range<usize>) -> Self {
        static BELOW: [Page; PAGE + 1] = {
            let mut sets = [Page::EMPTY; PAGE + 1];
            let mut place = 0;
            while place < PAGE {
                sets[place + 1] = sets[place];
                sets[place + 1].0[place / 64] |= 1 << (place % 64);
                place += 1;
            }
            sets
        };
        BELOW[range.end.min(PAGE)] & !BELOW[range.start.min(PAGE)]
    }

    /// Every `step`th place from `phase` on. `step` is a power of two up to 32.
    #[inline]
    pub fn stride(step: usize, phase: usize) -> Self {
        const EVERY: [u64; 6] = [
            u64::MAX,
            u64::MAX / 3,
            u64::MAX / 0xf,
            u64::MAX / 0xff,
            u64::MAX / 0xffff,
            u64::MAX / 0xffff_ffff,
        ];
        Self([EVERY[(step.trailing_zeros() as usize).min(5)] << (phase & (step - 1)); 4])
    }

    #[inline]
    pub fn has(&self, place: usize) -> bool {
        self.0[place / 64 % 4] >> (place % 64) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, place: usize) {
        self.0[place / 64 % 4] |= 1 << (place % 64);
    }

    /// The 64 places from `64 * word` on.
    #[inline]
    pub fn word_mut(&mut self, word: usize) -> &mut u64 {
        &mut self.0[word % 4]
    }

    /// The words that have a place, each with its index.
    #[inline]
    pub fn words(self) -> impl Iterator<Item = (usize, u64)> {
        self.0.into_iter().enumerate().filter(|&(_, bits)| bits != 0)
    }

    #[inline]
    pub fn remove(&mut self, place: usize) {
        self.0[place / 64 % 4] &= !(1 << (place % 64));
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn first(self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(64 * word + self.0[word].trailing_zeros() as usize)
    }

    /// The places `p` for which `p + distance` is in the set. `distance` is below 64.
    #[inline]
    pub fn lowered(self, distance: usize) -> Self {
        if distance == 0 {
            return self;
        }
        Self(std::array::from_fn(|word| {
            self.0[word] >> distance | self.0.get(word + 1).map_or(0, |above| above << (64 - distance))
        }))
    }

    /// The set moved up by `distance`, which is above -64 and below 64.
    pub fn shifted(self, distance: i16) -> Self {
        if distance <= 0 {
            return self.lowered(distance.unsigned_abs().into());
        }
        Self(std::array::from_fn(|word| {
            self.0[word] << distance | word.checked_sub(1).map_or(0, |below| self.0[below] >> (64 - distance))
        }))
    }

    /// The places at which `len` places of the set in a row start. `len` is at most 64.
    #[inline]
    pub fn runs(mut self, len: usize) -> Self {
        let mut covered = 1;
        while covered < len {
            let step = covered.min(len - covered);
            self &= self.lowered(step);
            covered += step;
        }
        self
    }

    /// The part of the set that is in `wanted`, or all of it if that part is empty.
    #[inline]
    pub fn prefer(self, wanted: Self) -> Self {
        let both = self & wanted;
        if both.is_empty() { self } else { both }
    }

    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = usize> {
        let mut word = 0;
        std::iter::from_fn(move || next_bit(&mut self.0, &mut word))
    }
}

/// Takes the lowest bit from `words`, in which those before `word` are 0.
#[inline]
fn next_bit(words: &mut [u64], word: &mut usize) -> Option<usize> {
    loop {
        let bits = words.get_mut(*word)?;
        if *bits != 0 {
            let bit = bits.trailing_zeros() as usize;
            *bits &= *bits - 1;
            return Some(64 * *word + bit);
        }
        *word += 1;
    }
}

macro_rules! wordwise {
    ($Op:ident $op:ident $Assign:ident $assign:ident) => {
        impl $Op for Page {
            type Output = Self;

            #[inline]
            fn $op(self, other: Self) -> Self {
                Self(std::array::from_fn(|word| self.0[word].$op(other.0[word])))
            }
        }

        impl $Assign for Page {
            #[inline]
            fn $assign(&mut self, other: Self) {
                *self = self.$op(other);
            }
        }
    };
}
wordwise!(BitAnd bitand BitAndAssign bitand_assign);
wordwise!(BitOr bitor BitOrAssign bitor_assign);

impl Not for Page {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}

/// A set of places in a file of any size.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Places(pub [Page; PAGES]);

impl Places {
    /// The `per_dword` places of each dword whose bit is set in `words`.
    pub fn from_dwords(words: impl Iterator<Item = u64>, per_dword: u16) -> Self {
        let doubled = |bits: u32| {
            let spread = |bits: u64, shift: u32| (bits | bits << shift) & (u64::MAX / ((1 << shift) + 1));
            3 * [16, 8, 4, 2, 1].into_iter().fold(bits.into(), spread)
        };
        let mut places = Self::default();
        let mut set = |index: usize, bits: u64| places.0[index / 4 % PAGES].0[index % 4] = bits;
        for (index, word) in words.enumerate().filter(|&(_, word)| word != 0) {
            if per_dword == 1 {
                set(index, word);
            } else {
                set(2 * index, doubled(word as u32));
                set(2 * index + 1, doubled((word >> 32) as u32));
            }
        }
        places
    }

    #[inline]
    pub fn has(&self, place: Place) -> bool {
        self.0.get(usize::from(place) / PAGE).is_some_and(|page| page.has(place.into()))
    }

    #[inline]
    pub fn insert(&mut self, place: Place) {
        self.0[usize::from(place) / PAGE % PAGES].insert(place.into());
    }

    #[inline]
    pub fn remove(&mut self, place: Place) {
        self.0[usize::from(place) / PAGE % PAGES].remove(place.into());
    }

    pub fn count(&self) -> u32 {
        self.0.iter().filter(|page| !page.is_empty()).map(|page| page.count()).sum()
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|page| self.0[page] & other.0[page]))
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|page| self.0[page] & !other.0[page]))
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Place> + use<> {
        let mut words: [u64; 4 * PAGES] = std::array::from_fn(|word| self.0[word / 4].0[word % 4]);
        let (used, mut word) = (words.iter().rposition(|&bits| bits != 0).map_or(0, |last| last + 1), 0);
        std::iter::from_fn(move || next_bit(&mut words[..used], &mut word).map(|place| place as Place))
    }
}

/// Where something may start: `first`, `first + step` and so on up to `last`, and perhaps at VCC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Starts {
    pub first: i16,
    pub last: i16,
    pub step: u8,
    pub vcc: bool,
}

impl Starts {
    pub const ANYWHERE: Self = Self { first: 0, last: i16::MAX / 2, step: 1, vcc: true };

    /// Whether `place` is a legal start among the numbered registers.
    #[inline]
    pub fn has(&self, place: Place) -> bool {
        let (above, below) =
            (i32::from(place) - i32::from(self.first), i32::from(self.last) - i32::from(place));
        // One test of the sign bit and the low bits stands for three.
        (above & (i32::from(self.step) - 1) | (above | below) & i32::MIN) == 0
    }

    /// The rule for the place `distance` further on.
    #[inline]
    pub fn shifted(self, distance: i16) -> Self {
        Self { first: self.first + distance, last: self.last + distance, ..self }
    }

    /// The starts that both rules allow.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        let (coarse, fine) = if self.step >= other.step { (self, other) } else { (other, self) };
        let agree = (coarse.first - fine.first) & (i16::from(fine.step) - 1) == 0;
        let step = i16::from(coarse.step);
        let first = coarse.first + (((fine.first - coarse.first).max(0) + step - 1) & -step);
        let last = if agree { coarse.last.min(fine.last) } else { first - 1 };
        Self { first, last, step: coarse.step, vcc: self.vcc && other.vcc }
    }

    /// The legal starts on one page.
    #[inline]
    pub fn on_page(self, page: usize) -> Page {
        let local = |place: i32| (place - (page * PAGE) as i32).max(0) as usize;
        Page::range(local(self.first.into())..local(i32::from(self.last) + 1))
            & Page::stride(self.step.into(), self.first as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_cross_words() {
        let set = Page::range(60..70) | Page::range(250..256);
        assert_eq!(set.runs(6).iter().collect::<Vec<_>>(), [60, 61, 62, 63, 64, 250]);
    }

    #[test]
    fn a_dword_has_both_its_halves() {
        let places = Places::from_dwords([1 << 63 | 0b101, 0, 1 << 31].into_iter(), 2);
        assert_eq!(places.iter().collect::<Vec<_>>(), [0, 1, 4, 5, 126, 127, 318, 319]);
    }

    #[test]
    fn both_rules_hold_in_an_intersection() {
        let rules = [(0, 255, 1), (1, 200, 2), (4, 96, 4), (-3, 250, 4), (64, 300, 2)]
            .map(|(first, last, step)| Starts { first, last, step, vcc: false });
        for a in rules {
            for b in rules {
                for place in 0..512 {
                    let expected = a.has(place) && b.has(place);
                    assert_eq!(a.and(b).has(place), expected, "{a:?} {b:?} {place}");
                    assert_eq!(a.and(b).on_page(usize::from(place) / PAGE).has(place.into()), expected);
                }
            }
        }
    }
}
