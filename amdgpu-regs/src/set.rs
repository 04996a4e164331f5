//! A fixed-size set of the dwords of all register files.

use core::fmt;
use core::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Range, Sub, SubAssign};

use crate::{File, Reg};

/// Each file's first word, and the total.
const STARTS: [usize; File::ALL.len() + 1] = {
    let mut starts = [0; File::ALL.len() + 1];
    let mut file = 0;
    while file < File::ALL.len() {
        starts[file + 1] = starts[file] + File::ALL[file].capacity() as usize / 64;
        file += 1;
    }
    starts
};
const WORDS: usize = STARTS[File::ALL.len()];

/// A set of dwords from all files, in 192 bytes. A 16-bit half stands for its whole dword.
///
/// Dwords beyond a file's [capacity](File::capacity) are never members.
///
/// ```
/// use amdgpu_regs::{File, Reg, RegSet};
///
/// let live = RegSet::of(&[Reg::new(File::Vgpr, 0, 4), Reg::VCC_LO]);
/// assert!(live.contains(Reg::vgpr(3)));
/// assert!(live.overlaps(Reg::VCC) && !live.contains(Reg::VCC));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegSet {
    words: [u64; WORDS],
}

/// Walks the words that a range of dwords touches, with the bits that it has in each.
struct Span {
    next: usize,
    end: usize,
}

impl Span {
    /// The word and the bits of `reg`, if one word has it all, as it has most registers.
    #[inline]
    const fn in_one_word(reg: Reg) -> Option<(usize, u64)> {
        let (word, shift) = (STARTS[reg.file() as usize] + reg.index() as usize / 64, reg.index() % 64);
        if shift + reg.dwords() < 64 && word < STARTS[reg.file() as usize + 1] && word < WORDS {
            Some((word, ((1 << reg.dwords()) - 1) << shift))
        } else {
            None
        }
    }

    #[inline]
    const fn new(file: File, first: u16, end: u16) -> Span {
        let base = STARTS[file as usize] * 64;
        let end = if end < file.capacity() { end } else { file.capacity() };
        Span { next: base + first as usize, end: base + end as usize }
    }

    #[inline]
    const fn of(reg: Reg) -> Span {
        Span::new(reg.file(), reg.index(), reg.end())
    }

    #[inline]
    const fn step(&mut self) -> Option<(usize, u64)> {
        if self.next >= self.end {
            return None;
        }
        let (word, shift) = (self.next / 64, self.next % 64);
        let left = self.end - self.next;
        self.next += 64 - shift;
        let ones = if left >= 64 { u64::MAX } else { (1 << left) - 1 };
        Some((word, ones << shift))
    }
}

impl RegSet {
    /// The set without members.
    pub const EMPTY: RegSet = RegSet { words: [0; WORDS] };

    /// An empty set.
    #[inline]
    pub const fn new() -> RegSet {
        RegSet::EMPTY
    }

    /// The set of all dwords of `regs`.
    pub const fn of(regs: &[Reg]) -> RegSet {
        let mut set = RegSet::EMPTY;
        let mut next = 0;
        while next < regs.len() {
            set.insert(regs[next]);
            next += 1;
        }
        set
    }

    /// This set with the dwords `range` of `file` added.
    #[must_use]
    pub const fn with_range(mut self, file: File, range: Range<u16>) -> RegSet {
        self.insert_range(file, range);
        self
    }

    /// Adds every dword of `reg`, and so marks every tuple that overlaps it.
    #[inline(always)]
    #[doc(alias = "reserveRegisterTuples")]
    pub const fn insert(&mut self, reg: Reg) {
        match Span::in_one_word(reg) {
            Some((word, bits)) => self.words[word] |= bits,
            None => self.insert_range(reg.file(), reg.index()..reg.end()),
        }
    }

    /// Adds the dwords `range` of `file`.
    #[inline]
    pub const fn insert_range(&mut self, file: File, range: Range<u16>) {
        let mut span = Span::new(file, range.start, range.end);
        while let Some((word, bits)) = span.step() {
            self.words[word] |= bits;
        }
    }

    /// Removes every dword of `reg`.
    #[inline]
    pub const fn remove(&mut self, reg: Reg) {
        self.remove_range(reg.file(), reg.index()..reg.end());
    }

    /// Removes the dwords `range` of `file`.
    #[inline]
    pub const fn remove_range(&mut self, file: File, range: Range<u16>) {
        let mut span = Span::new(file, range.start, range.end);
        while let Some((word, bits)) = span.step() {
            self.words[word] &= !bits;
        }
    }

    /// Whether every dword of `reg` is a member.
    #[inline]
    pub const fn contains(&self, reg: Reg) -> bool {
        let mut span = Span::of(reg);
        while let Some((word, bits)) = span.step() {
            if self.words[word] & bits != bits {
                return false;
            }
        }
        reg.end() <= reg.file().capacity()
    }

    /// Whether any dword of `reg` is a member.
    #[inline]
    pub const fn overlaps(&self, reg: Reg) -> bool {
        if let Some((word, bits)) = Span::in_one_word(reg) {
            return self.words[word] & bits != 0;
        }
        let mut span = Span::of(reg);
        while let Some((word, bits)) = span.step() {
            if self.words[word] & bits != 0 {
                return true;
            }
        }
        false
    }

    /// The bits of one file: dword `i` is bit `i % 64` of word `i / 64`.
    #[inline]
    pub fn words(&self, file: File) -> &[u64] {
        &self.words[STARTS[file as usize]..STARTS[file as usize + 1]]
    }

    /// The bits of one file, for changing.
    #[inline]
    pub fn words_mut(&mut self, file: File) -> &mut [u64] {
        &mut self.words[STARTS[file as usize]..STARTS[file as usize + 1]]
    }

    /// Whether the set has no member.
    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == RegSet::EMPTY
    }

    /// How many dwords of `file` are members.
    pub fn count(&self, file: File) -> u16 {
        self.words(file).iter().map(|word| word.count_ones() as u16).sum()
    }

    /// The index after the highest member in `file`, or 0: the register count that this use implies.
    #[doc(alias = "getNumUsedPhysRegs")]
    pub fn end(&self, file: File) -> u16 {
        let words = self.words(file);
        let last = words.iter().rposition(|&word| word != 0);
        last.map_or(0, |last| (last as u32 * 64 + 64 - words[last].leading_zeros()) as u16)
    }

    /// Whether the two sets share a member.
    pub fn intersects(&self, other: &RegSet) -> bool {
        !(*self & *other).is_empty()
    }

    /// Whether every member is also in `other`.
    pub fn is_subset(&self, other: &RegSet) -> bool {
        (*self - *other).is_empty()
    }

    /// The members in `file` alone.
    #[must_use]
    pub fn only(&self, file: File) -> RegSet {
        let mut set = RegSet::EMPTY;
        set.words_mut(file).copy_from_slice(self.words(file));
        set
    }

    /// The members in `file` as 32-bit registers, lowest first.
    pub fn iter_file(&self, file: File) -> impl Iterator<Item = Reg> + Clone + '_ {
        self.words(file).iter().zip((0..).step_by(64)).flat_map(move |(&word, base): (_, u16)| {
            let nonzero = |bits: u64| (bits != 0).then_some(bits);
            core::iter::successors(nonzero(word), move |bits| nonzero(bits & (bits - 1)))
                .map(move |bits| Reg::new(file, base + bits.trailing_zeros() as u16, 1))
        })
    }

    /// All members as 32-bit registers, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = Reg> + Clone + '_ {
        File::ALL.into_iter().flat_map(|file| self.iter_file(file))
    }
}

macro_rules! set_operator {
    ($Op:ident $op:ident, $Assign:ident $assign:ident, |$a:ident, $b:ident| $word:expr) => {
        impl $Assign<&RegSet> for RegSet {
            #[inline]
            fn $assign(&mut self, other: &RegSet) {
                for (word, &$b) in self.words.iter_mut().zip(&other.words) {
                    let $a = *word;
                    *word = $word;
                }
            }
        }

        impl $Assign for RegSet {
            #[inline]
            fn $assign(&mut self, other: RegSet) {
                self.$assign(&other);
            }
        }

        impl $Op for RegSet {
            type Output = RegSet;

            #[inline]
            fn $op(mut self, other: RegSet) -> RegSet {
                self.$assign(&other);
                self
            }
        }
    };
}

set_operator!(BitOr bitor, BitOrAssign bitor_assign, |a, b| a | b);
set_operator!(BitAnd bitand, BitAndAssign bitand_assign, |a, b| a & b);
set_operator!(Sub sub, SubAssign sub_assign, |a, b| a & !b);

/// The complement, up to each file's [capacity](File::capacity).
impl core::ops::Not for RegSet {
    type Output = RegSet;

    #[inline]
    fn not(self) -> RegSet {
        RegSet { words: self.words.map(|word| !word) }
    }
}

impl Extend<Reg> for RegSet {
    fn extend<I: IntoIterator<Item = Reg>>(&mut self, regs: I) {
        regs.into_iter().for_each(|reg| self.insert(reg));
    }
}

impl FromIterator<Reg> for RegSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(regs: I) -> RegSet {
        let mut set = RegSet::EMPTY;
        set.extend(regs);
        set
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
