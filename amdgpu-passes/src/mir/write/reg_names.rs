//! Remembers the text of physical registers with their flags, which are spelled again and again.

use super::body::{flag_words, phys_reg};
use crate::ir::RegFlags;
use amdgpu_regs::Reg;

const SLOTS: usize = 2048;

/// Copying this many bytes and dropping the excess is quicker than copying a number that varies.
const WINDOW: usize = 48;

/// A direct-mapped cache.
pub(super) struct RegNames {
    /// The spellings end to end, and then a window of padding.
    text: String,
    slots: Box<[Slot; SLOTS]>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// The flags and the register; 0 in an empty slot.
    key: u64,
    start: u32,
    length: u32,
}

impl Default for RegNames {
    fn default() -> Self {
        Self { text: String::new(), slots: Box::new([Slot::default(); SLOTS]) }
    }
}

impl RegNames {
    /// Appends the words for `flags`, `$` and the name of `reg`.
    #[inline(always)]
    pub fn write(&mut self, flags: RegFlags, reg: Reg, out: &mut String) {
        let kind = 1 << 31 | u32::from(flags.bits()) << 11 | u32::from(reg.halves()) << 3 | reg.file() as u32;
        let key = u64::from(kind) << 16 | u64::from(reg.first_half());
        // Neighbours of one kind take neighbouring slots, and so never each other's.
        let slot = ((kind.wrapping_mul(0x9e37_79b9) >> 21) as usize + usize::from(reg.index())) % SLOTS;
        let Slot { key: known, start, length } = self.slots[slot];
        let (start, length) = (start as usize, length as usize);
        if known != key {
            self.slots[slot] = Slot { key, ..self.spell(flags, reg, out) };
        } else if length <= WINDOW {
            let end = out.len() + length;
            out.push_str(&self.text[start..start + WINDOW]);
            out.truncate(end);
        } else {
            out.push_str(&self.text[start..start + length]);
        }
    }

    #[inline(never)]
    fn spell(&mut self, flags: RegFlags, reg: Reg, out: &mut String) -> Slot {
        const MOST_TEXT: usize = 1 << 17;
        const PADDING: &str = "................................................";
        const _: () = assert!(PADDING.len() == WINDOW);
        let before = out.len();
        flag_words(flags, out);
        phys_reg(reg, out);
        if self.text.len() > MOST_TEXT {
            *self = Self::default();
        }
        let start = self.text.len().saturating_sub(WINDOW);
        self.text.truncate(start);
        self.text.push_str(&out[before..]);
        self.text.push_str(PADDING);
        Slot { key: 0, start: start as u32, length: (out.len() - before) as u32 }
    }
}

#[cfg(test)]
mod tests {
    use super::{RegFlags, RegNames, flag_words, phys_reg};
    use amdgpu_regs::{File, Reg};

    /// Far more spellings than fit, both shorter and longer than the window.
    #[test]
    fn what_is_remembered_is_what_would_be_spelled() {
        let mut names = RegNames::default();
        for flags in (0..128).step_by(9).map(RegFlags::from_bits_truncate) {
            for index in 0..256 {
                let single = Reg::vgpr(index);
                for reg in [single, single.hi16(), single.lo16(), Reg::new(File::Agpr, index, 1 + index % 12)]
                {
                    let (mut expected, mut found) = (String::new(), String::new());
                    flag_words(flags, &mut expected);
                    phys_reg(reg, &mut expected);
                    (0..2).for_each(|_| names.write(flags, reg, &mut found));
                    assert_eq!(found, expected.repeat(2));
                }
            }
        }
    }
}
