//! An operation whose operands are being read, and what each kind of operand adds to it.

use super::opcodes::Meaning;
use super::shapes::{Mark, Spelling, Tag};
use super::{Decoder, Detail};
use crate::check::frame::named_objects;
use crate::check::program::{Effect, Kind, Reach, Span};
use crate::check::units::Unit;
use crate::check::verdict::Checked;
use crate::ir::{AnyReg, EntityRef, Function, Operand, RegFlags, RegOperand, Text};
use amdgpu_opcodes::{Flags, Opcode, op};
use amdgpu_regs::{File, Reg, RegSet};

/// An operation in the making. Its spans are the last of the program.
pub struct Draft {
    pub kind: Kind,
    pub spelling: Spelling,
    pub first_span: usize,
    pub defs: usize,
    /// The union of the flags of its operands.
    pub flags: RegFlags,
    /// Whether implicit operands can be more than notes on liveness.
    pub keeps_implicit: bool,
    pub writes_exec: bool,
}

impl Draft {
    #[inline]
    pub fn new(meaning: &Meaning, effect: Effect, first_span: usize) -> Self {
        Self {
            kind: Kind::Compute(effect),
            spelling: Spelling::new(meaning.canonical, effect),
            first_span,
            defs: 0,
            flags: RegFlags::empty(),
            keeps_implicit: effect != Effect::Pure,
            writes_exec: false,
        }
    }
}

impl Decoder<'_, '_> {
    /// Adds the operand at `position` of `all`, whatever it is.
    pub(super) fn operand(
        &mut self,
        draft: &mut Draft,
        opcode: Opcode,
        meaning: &Meaning,
        all: &[Operand],
        position: usize,
    ) -> Checked {
        match all[position] {
            Operand::Reg(operand) => {
                draft.flags |= operand.flags;
                let real = match operand.is_implicit() {
                    true if is_idle(&operand, meaning, self.names.detail) => None,
                    true => self.real_implicit(opcode, operand, all, draft.keeps_implicit),
                    false => Some(operand),
                };
                if let Some(operand) = real {
                    self.register(draft, meaning, operand, position)?;
                }
            }
            Operand::Imm(value) => {
                draft.spelling.immediate(value, &mut self.names.full_words);
                if meaning.reads_masks() {
                    self.program.spans.push(mask_literal(value));
                }
            }
            other => draft.spelling = self.other_operand(draft.spelling, other),
        }
        Ok(())
    }

    fn register(
        &mut self,
        draft: &mut Draft,
        meaning: &Meaning,
        operand: RegOperand,
        position: usize,
    ) -> Checked {
        let span = self.span(operand)?;
        if !operand.is_implicit() {
            draft.spelling.register(span.len, span.is_vector(), operand.is_def(), &mut self.names.full_words);
        }
        if operand.is_def() {
            self.add_result(draft, operand, span);
            return Ok(());
        }
        // The mask of this one is printed as undefined, but is read.
        let is_read = operand.reads() || meaning.canonical == op::V_SET_INACTIVE_B32 && position == 5;
        let is_mask = operand.is_implicit() && operand.phys() == Some(self.function.target.exec());
        let reach = match span.reach {
            _ if !is_read => Reach::Nothing,
            Reach::Active => meaning.reach(position),
            Reach::Scalar if is_mask => Reach::Mask,
            reach => reach,
        };
        self.program.spans.push(Span { reach, ..span });
        if operand.is_implicit() && !draft.keeps_implicit && reach != Reach::Mask {
            draft.spelling.implicit(span.len, &mut self.names.full_words);
        }
        Ok(())
    }

    fn add_result(&mut self, draft: &mut Draft, operand: RegOperand, span: Span) {
        if let Some(reg) = operand.phys().filter(|reg| reg.file() == File::Special) {
            draft.writes_exec |= reg.overlaps(Reg::EXEC);
            if reg == Reg::MODE && matches!(draft.kind, Kind::Compute(Effect::Pure | Effect::Removable)) {
                draft.spelling.mark(Mark::SetsMode, &mut self.names.full_words);
                draft.kind = Kind::Compute(Effect::Fixed);
            }
        }
        let span = self.written(operand, span);
        self.program.spans.insert(draft.first_span + draft.defs, span);
        draft.defs += 1;
    }

    /// Adds the operand at `position` if a frame index stands there somewhere in the input.
    pub(super) fn address_operand(
        &mut self,
        draft: &mut Draft,
        opcode: Opcode,
        position: usize,
        operand: Operand,
    ) -> Checked<bool> {
        if self.names.address_sources.binary_search(&(opcode, position)).is_err() {
            return Ok(false);
        }
        let Some(span) = self.address_source(opcode, operand)? else { return Ok(false) };
        self.program.spans.push(span);
        draft.spelling.mark(Mark::Address, &mut self.names.full_words);
        Ok(true)
    }

    /// `spelling` with an operand that is no register and no immediate.
    fn other_operand(&mut self, spelling: Spelling, operand: Operand) -> Spelling {
        let (tag, value) = match operand {
            Operand::Slot(slot) => (Tag::Slot, self.slot_ranks.get(slot.index()).copied().unwrap_or(0)),
            Operand::SubReg(sub) => (Tag::SubReg, u64::from(sub.first_half()) << 8 | u64::from(sub.halves())),
            Operand::Global(text) => (Tag::Text, 2 * self.text(text)),
            // Metadata is renumbered when a file is written, and decides nothing.
            Operand::Other(text) if self.function.text.get(text).starts_with(['!', '<']) => {
                (Tag::Mark, Mark::Metadata as u64)
            }
            Operand::Other(text) => (Tag::Text, 2 * self.text(text) + 1),
            Operand::Block(_) => (Tag::Mark, Mark::Block as u64),
            _ => {
                self.program.clobbered |= !self.function.preserved_by(operand).unwrap_or(RegSet::EMPTY);
                return spelling;
            }
        };
        spelling.with(tag, value, &mut self.names.full_words)
    }

    /// What an implicit operand really reads or writes, if anything.
    #[inline]
    fn real_implicit(
        &self,
        opcode: Opcode,
        operand: RegOperand,
        all: &[Operand],
        keep: bool,
    ) -> Option<RegOperand> {
        let target = &self.function.target;
        let as_reg = |reg: Reg| Some(RegOperand { reg: reg.into(), ..operand });
        match operand.phys() {
            Some(Reg::EXEC | Reg::EXEC_LO) => as_reg(target.exec()),
            Some(Reg::VCC) if !opcode.has(Flags::VARIADIC) => as_reg(target.vcc()),
            Some(reg) if reg.file() == File::Special => Some(operand),
            _ if operand.tied_def.is_some() => Some(operand),
            // A definition of the tuple around a real operand only marks the tuple as live.
            Some(reg)
                if keep && operand.is_def() && !opcode.has(Flags::VARIADIC) && !super::is_indexed(opcode) =>
            {
                let mut explicit =
                    all.iter().filter_map(|other| other.reg()).filter(|other| !other.is_implicit());
                (!explicit.any(|other| other.phys().is_some_and(|part| reg.contains(part))))
                    .then_some(operand)
            }
            _ => keep.then_some(operand),
        }
    }

    fn text(&mut self, text: Text) -> u64 {
        let next = self.names.texts.len() as u64;
        *self.names.texts.entry(self.function.text.get(text)).or_insert(next)
    }
}

/// Whether the implicit `operand` is a read that can make no difference.
#[inline(always)]
pub fn is_idle(operand: &RegOperand, meaning: &Meaning, detail: Detail) -> bool {
    const fn bit(reg: Reg) -> u64 {
        1 << reg.index()
    }
    let AnyReg::Phys(reg) = operand.reg else { return false };
    // The prologue sets flat scratch up, once and for all.
    let idle = bit(Reg::FLAT_SCR)
        | if detail.mode_changes { 0 } else { bit(Reg::MODE) }
        | if meaning.has_scalar_result { 0 } else { bit(Reg::EXEC) };
    reg.file() == File::Special && idle.unbounded_shr(reg.index().into()) & 1 == 1 && !operand.is_def()
}

/// A number for each stack object that doesn't change when spill slots are added or dropped.
pub fn slot_ranks(function: &Function) -> Vec<u64> {
    let mut ranks = vec![u64::from(u32::MAX); function.frame.objects.len()];
    for fixed in [false, true] {
        named_objects(function, fixed)
            .zip(0..)
            .for_each(|((slot, _), rank)| ranks[slot.index()] = 2 * rank + u64::from(fixed));
    }
    ranks
}

/// A source that tells the analysis of lane masks what an immediate is.
fn mask_literal(value: i64) -> Span {
    let first = match value {
        0 => Unit::NO_LANES,
        -1 => Unit::ALL_LANES,
        _ => Unit::ANY,
    };
    Span { first, len: 0, reach: Reach::Nothing }
}
