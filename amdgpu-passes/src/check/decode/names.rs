//! The numbers that the two functions must agree on.

use super::opcodes::Meaning;
use super::shapes::FullWords;
use crate::check::frame::{Layout, has_frame};
use crate::check::units::Units;
use crate::ir::{Function, Operand};
use amdgpu_opcodes::Opcode;
use rustc_hash::FxHashMap;

/// What makes a proof cost more, and so is left out until an instruction is found to need it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Detail {
    /// Whether the halves of a register are units of their own.
    pub halves: bool,
    /// Whether MODE is written. If it isn't, reading it needs no proof.
    pub mode_changes: bool,
}

/// The numbers of units, shapes and texts, and what is known of each opcode.
pub struct Names<'a> {
    /// The units.
    pub units: Units,
    /// The lowest id that an instruction which a pass has added can have.
    pub first_added: usize,
    pub(super) detail: Detail,
    pub(super) seen_mode_change: bool,
    pub(super) full_words: FullWords,
    pub(super) texts: FxHashMap<&'a str, u64>,
    /// The opcodes and positions at which frame lowering has replaced a frame index, in order.
    pub(super) address_sources: Vec<(Opcode, usize)>,
    /// Whether the input has its spill code already, which then counts as its own.
    pub(super) is_input_framed: bool,
    /// For each opcode, its position in `meanings`, counted from 1; 0 until it is met.
    meaning_ranks: Vec<u16>,
    meanings: Vec<Meaning>,
}

impl Names<'_> {
    /// Numbers the registers of `before`. There is a `layout` if only the other function has a frame.
    pub fn new(before: &Function, layout: Option<&Layout>, detail: Detail) -> Self {
        let mut address_sources = Vec::new();
        if layout.is_some_and(|layout| layout.is_used) && !before.frame.objects.is_empty() {
            for inst in before.all_insts() {
                let operands = before.operands(inst).iter().enumerate();
                let slots = operands.filter(|(_, operand)| matches!(operand, Operand::Slot(_)));
                address_sources.extend(slots.map(|(position, _)| (before.opcode(inst), position)));
            }
        }
        address_sources.sort_unstable();
        address_sources.dedup();
        let units = Units::new(before, detail.halves);
        Self {
            detail: Detail { halves: units.bytes() == 2, ..detail },
            units,
            first_added: 0,
            seen_mode_change: false,
            full_words: FullWords::default(),
            texts: FxHashMap::default(),
            address_sources,
            is_input_framed: has_frame(before),
            meaning_ranks: vec![0; Opcode::COUNT],
            meanings: Vec::with_capacity(128),
        }
    }

    /// The detail to start again with, if an instruction has needed more than there is.
    pub fn missing_detail(&self) -> Option<Detail> {
        let needed = Detail {
            halves: self.detail.halves || self.units.has_counted_a_half(),
            mode_changes: self.detail.mode_changes || self.seen_mode_change,
        };
        (needed != self.detail).then_some(needed)
    }

    #[inline(always)]
    pub(super) fn meaning(&mut self, opcode: Opcode) -> Meaning {
        match self.meanings.get(usize::from(self.meaning_ranks[opcode.index()]).wrapping_sub(1)) {
            Some(&meaning) => meaning,
            None => self.learn(opcode),
        }
    }

    #[inline(never)]
    fn learn(&mut self, opcode: Opcode) -> Meaning {
        let takes_addresses = self.address_sources.binary_search_by_key(&opcode, |source| source.0).is_ok();
        let meaning = Meaning::of(opcode, takes_addresses);
        self.meanings.push(meaning);
        self.meaning_ranks[opcode.index()] = self.meanings.len() as u16;
        meaning
    }
}
