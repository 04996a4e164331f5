//! Remembers the names of physical registers, which are spelled again and again.

use super::body::phys_reg;
use amdgpu_regs::Reg;

const SLOTS: usize = 1024;

/// A direct-mapped cache.
pub(super) struct RegNames {
    text: String,
    /// A register, and the start and the end of its name in `text`.
    slots: Vec<Option<(Reg, u16, u16)>>,
}

impl Default for RegNames {
    fn default() -> Self {
        Self { text: String::new(), slots: vec![None; SLOTS] }
    }
}

impl RegNames {
    /// Appends `$` and the name of `reg`.
    #[inline]
    pub fn write(&mut self, reg: Reg, out: &mut String) {
        let slot = (usize::from(reg.index()) + 257 * (reg.file() as usize) + 149 * usize::from(reg.halves()))
            % SLOTS;
        match self.slots[slot] {
            Some((known, start, end)) if known == reg => out.push_str(&self.text[start.into()..end.into()]),
            _ => self.spell(slot, reg, out),
        }
    }

    #[inline(never)]
    fn spell(&mut self, slot: usize, reg: Reg, out: &mut String) {
        let before = out.len();
        phys_reg(reg, out);
        let name = &out[before..];
        if self.text.len() + name.len() > usize::from(u16::MAX) {
            self.text.clear();
            self.slots.fill(None);
        }
        let start = self.text.len() as u16;
        self.text.push_str(name);
        self.slots[slot] = Some((reg, start, self.text.len() as u16));
    }
}
