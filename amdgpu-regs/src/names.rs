//! A list of names with a hash table, both built by the generator.

use core::fmt::{self, Write};
use core::ops::Range;

/// Names in lower case, as MIR writes them, with the capitals of LLVM's spelling kept aside.
pub struct Names {
    /// All names, end to end.
    pub text: &'static str,
    /// Where each name starts in `text`, and where the last ends.
    pub starts: &'static [u32],
    /// A bit for each byte of `text`.
    pub capitals: &'static [u64],
    /// Open addressing: 1 + a name's number, or 0. A power of two long, and at most half full.
    pub slots: &'static [u16],
}

/// Must agree with the generator's.
#[inline]
fn hash(name: &[u8], fold_case: impl Fn(u8) -> u8) -> usize {
    let mixed = name.chunks(8).fold(0u64, |state, chunk| {
        let word = chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(fold_case(byte)));
        (state.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    (mixed >> 48) as usize
}

impl Names {
    pub(crate) fn len(&self) -> u16 {
        self.starts.len() as u16 - 1
    }

    #[inline]
    fn span(&self, number: usize) -> Range<usize> {
        match self.starts.get(number..number + 2) {
            Some(&[start, end]) => start as usize..end as usize,
            _ => 0..0,
        }
    }

    /// Empty if there is no such name.
    #[inline]
    pub(crate) fn lower(&self, number: usize) -> &'static str {
        &self.text[self.span(number)]
    }

    pub(crate) fn cased(&'static self, number: usize) -> impl fmt::Display + Copy {
        Cased { names: self, number }
    }

    #[inline]
    fn probe(&self, mut slot: usize, matches: impl Fn(&[u8]) -> bool) -> Option<u16> {
        loop {
            let number = self.slots[slot & (self.slots.len() - 1)].checked_sub(1)?;
            if matches(&self.text.as_bytes()[self.span(number.into())]) {
                return Some(number);
            }
            slot += 1;
        }
    }

    #[inline]
    pub(crate) fn find(&self, lower: &[u8]) -> Option<u16> {
        self.probe(hash(lower, |byte| byte), |known| known == lower)
    }

    pub(crate) fn find_any_case(&self, name: &[u8]) -> Option<u16> {
        self.probe(hash(name, |byte| byte.to_ascii_lowercase()), |known| known.eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Copy)]
struct Cased {
    names: &'static Names,
    number: usize,
}

impl fmt::Display for Cased {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.names.span(self.number).try_for_each(|at| {
            let letter = char::from(self.names.text.as_bytes()[at]);
            let is_capital = self.names.capitals.get(at / 64).is_some_and(|word| word >> (at % 64) & 1 == 1);
            f.write_char(if is_capital { letter.to_ascii_uppercase() } else { letter })
        })
    }
}
