//! Spells an opcode and its operands as one word, such that only equal spellings give equal words.
//!
//! Each operand appends a field whose lowest bits tell its width, so a word could be read back from its
//! end. When a word is full, it gets a number, and the spelling goes on from that.

use crate::check::program::{Effect, Shape};
use amdgpu_opcodes::Opcode;
use rustc_hash::FxHashMap;

/// The words that have become full, each with its number.
pub type FullWords = FxHashMap<u64, u32>;

/// What a long field stands for.
#[derive(Clone, Copy)]
pub enum Tag {
    /// The number of the full word that comes before.
    Earlier,
    /// The next higher bits of the value before.
    Higher,
    Immediate,
    Register,
    Slot,
    SubReg,
    Text,
    /// One of [`Mark`].
    Mark,
}

/// A field with no value.
#[derive(Clone, Copy)]
pub enum Mark {
    Block,
    /// A source that may be a stack address in any form.
    Address,
    Metadata,
    /// It changes the mode of later instructions.
    SetsMode,
}

/// A shape in the making.
#[derive(Clone, Copy)]
pub struct Spelling(u64);

const _: () = assert!(Opcode::COUNT <= 1 << 16);

impl Spelling {
    #[inline]
    pub fn new(opcode: Opcode, effect: Effect) -> Self {
        Self(1 << 18 | (opcode.index() as u64) << 2 | effect as u64)
    }

    #[inline]
    pub fn shape(self) -> Shape {
        Shape(self.0)
    }

    /// Appends the width and the kind of a register.
    #[inline(always)]
    pub fn register(&mut self, len: u8, is_vector: bool, is_result: bool, full: &mut FullWords) {
        let facts = u64::from(len) << 2 | u64::from(is_vector) << 1 | u64::from(is_result);
        if facts < 1 << 5 {
            self.append(facts << 2 | 0b01, 7, full)
        } else {
            *self = self.with(Tag::Register, facts, full)
        }
    }

    /// Appends the width of an implicit source.
    pub fn implicit(&mut self, len: u8, full: &mut FullWords) {
        *self = self.with(Tag::Register, 1 << 10 | u64::from(len), full);
    }

    #[inline(always)]
    pub fn immediate(&mut self, value: i64, full: &mut FullWords) {
        // With the sign in the lowest bit, small negative numbers are short too.
        match (value << 1 ^ value >> 63) as u64 {
            0 => self.append(0, 1, full),
            small @ ..0x80 => self.append(small << 3 | 0b011, 10, full),
            large => *self = self.with(Tag::Immediate, large, full),
        }
    }

    pub fn mark(&mut self, mark: Mark, full: &mut FullWords) {
        *self = self.with(Tag::Mark, mark as u64, full);
    }

    /// The spelling with `value` appended, 16 bits at a time.
    #[must_use]
    #[inline(never)]
    pub fn with(mut self, mut tag: Tag, mut value: u64, full: &mut FullWords) -> Self {
        loop {
            self.append(long_field(tag, value & 0xffff), 22, full);
            (tag, value) = (Tag::Higher, value >> 16);
            if value == 0 {
                return self;
            }
        }
    }

    #[inline(always)]
    fn append(&mut self, field: u64, width: u32, full: &mut FullWords) {
        if self.0 >> (u64::BITS - width) != 0 {
            *self = self.shortened(full);
        }
        self.0 = self.0 << width | field;
    }

    #[cold]
    #[inline(never)]
    fn shortened(self, full: &mut FullWords) -> Self {
        let next = full.len() as u32;
        Self(long_field(Tag::Earlier, 1 << 32 | u64::from(*full.entry(self.0).or_insert(next))))
    }
}

#[inline]
fn long_field(tag: Tag, value: u64) -> u64 {
    value << 6 | (tag as u64) << 3 | 0b111
}

#[cfg(test)]
mod tests {
    use super::*;
    use amdgpu_opcodes::op;

    #[test]
    fn only_equal_operands_give_equal_shapes() {
        const VALUES: [i64; 9] = [0, 1, -1, 63, 64, 0x8000, 1 << 31, i64::MIN, i64::MAX];
        const CHOICES: usize = VALUES.len() + 4;
        let mut full = FullWords::default();
        let mut spell = |mut list: usize| {
            let mut spelling = Spelling::new(op::S_NOP, Effect::Pure);
            // Each number stands for another list of operands.
            while let Some(rest) = list.checked_sub(1) {
                match rest % CHOICES {
                    0 => spelling.register(1, false, false, &mut full),
                    1 => spelling.register(8, false, false, &mut full),
                    2 => spelling.implicit(1, &mut full),
                    3 => spelling.mark(Mark::Block, &mut full),
                    choice => spelling.immediate(VALUES[choice - 4], &mut full),
                }
                list = rest / CHOICES;
            }
            spelling.shape()
        };
        let shapes: Vec<Shape> = (0..50_000).map(&mut spell).collect();
        assert_eq!(shapes.iter().collect::<rustc_hash::FxHashSet<_>>().len(), shapes.len());
        assert!((0..50_000).map(spell).eq(shapes));
    }
}
