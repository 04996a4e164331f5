//! Decodes an instruction of both functions at once, where allocation has only filled in its registers.
//!
//! That is so for most instructions, and one pass over both lists of operands takes less time than
//! decoding and checking each. Ids only say where to look: every operand is compared.

use super::draft::{Draft, is_idle};
use super::opcodes::Meaning;
use super::{Decoder, ENDS_LIFE, Names};
use crate::check::operands::{has_further_rules, is_plainly_right};
use crate::check::program::{Effect, Op, Program, Reach, Span};
use crate::check::verdict::Checked;
use crate::ir::{EntityRef, Function, Inst, Operand, RegFlags, RegOperand};
use amdgpu_opcodes::{Opcode, OperandFacts};
use amdgpu_regs::{File, Reg, RegSet};

/// What is known of an instruction of the allocated function before its turn comes.
#[derive(Clone, Copy)]
struct Twin {
    /// The input's operation, from which its own differs only in its spans.
    op: u32,
    first_span: u32,
    /// The union of the flags of its operands.
    flags: RegFlags,
    /// Whether its operands keep their rules, if none of them is a reserved result.
    is_checked: bool,
}

/// The instructions of the allocated function that were decoded with the input's.
pub struct Twins<'a> {
    after: &'a Function,
    by_inst: Vec<Option<Twin>>,
    /// The start of the allocated function's program: their spans.
    pub(super) program: Program,
    /// The registers that they write in place of virtual ones.
    pub written: RegSet,
}

/// Two instructions that may be twins.
struct Pair<'a> {
    /// The input's operation.
    draft: Draft,
    meaning: Meaning,
    old: &'a [Operand],
    new: &'a [Operand],
    /// The rest is about the allocated function's instruction.
    facts: &'a [OperandFacts],
    flags: RegFlags,
    scalars: usize,
    has_agpr: bool,
}

impl<'a> Twins<'a> {
    /// Prepares to look for twins in `after`, among the first `ids`.
    pub(super) fn new(after: &'a Function, ids: usize) -> Self {
        let by_inst = vec![None; ids.min(after.inst_count())];
        Self { after, by_inst, program: Program::with_room_for(after), written: RegSet::EMPTY }
    }

    /// Whether `inst` is known to keep the rules for operands, but for those about [`Self::written`].
    #[inline]
    pub fn is_checked(&self, inst: Inst) -> bool {
        self.get(inst).is_some_and(|twin| twin.is_checked)
    }

    #[inline]
    fn get(&self, inst: Inst) -> Option<&Twin> {
        self.by_inst.get(inst.index())?.as_ref()
    }

    /// Adds the pairs of operands to `draft` and to both lists of spans, so long as they are a virtual
    /// register and a physical one like it, or the same immediate, or idle. Returns how many are.
    #[inline(never)]
    fn lead(&mut self, pair: &mut Pair<'_>, names: &mut Names<'_>, spans: &mut Vec<Span>) -> usize {
        let meaning = pair.meaning;
        for (position, operands) in pair.old.iter().zip(pair.new).enumerate() {
            let is_added = match operands {
                (Operand::Reg(old), Operand::Reg(new)) if old.is_implicit() => {
                    (pair.draft.flags, pair.flags) = (pair.draft.flags | old.flags, pair.flags | new.flags);
                    new.is_implicit()
                        && is_idle(old, &meaning, names.detail)
                        && is_idle(new, &meaning, names.detail)
                }
                (Operand::Reg(old), Operand::Reg(new)) => {
                    self.registers(pair, position, old, new, names, spans).is_some()
                }
                (&Operand::Imm(old), &Operand::Imm(new)) if old == new && !meaning.reads_masks() => {
                    pair.draft.spelling.immediate(old, &mut names.full_words);
                    true
                }
                _ => false,
            };
            if !is_added {
                return position;
            }
        }
        pair.old.len()
    }

    #[inline(always)]
    fn registers(
        &mut self,
        pair: &mut Pair<'_>,
        position: usize,
        old: &RegOperand,
        new: &RegOperand,
        names: &mut Names<'_>,
        spans: &mut Vec<Span>,
    ) -> Option<()> {
        let (vreg, reg) = (old.virt()?, new.phys()?);
        let is_unnamed = reg.file() != File::Special || Reg::VCC.contains(reg);
        if !has_same_role(old, new)
            || !is_unnamed
            || !is_plainly_right(&self.after.target, pair.facts.get(position), new, reg, pair.new)
        {
            return None;
        }
        let (value, len, is_vector) = names.units.of_vreg(vreg, old.sub)?;
        if len != names.units.in_halves(reg.halves())
            || is_vector != matches!(reg.file(), File::Vgpr | File::Agpr)
        {
            return None;
        }
        let reach = if !old.is_def() {
            if !old.reads() || !new.reads() {
                (old.reads() == new.reads()).then_some(Reach::Nothing)?
            } else if is_vector {
                pair.meaning.common_reach
            } else {
                Reach::Scalar
            }
        } else if position == pair.draft.defs {
            pair.draft.defs += 1;
            self.written.insert(reg);
            if is_vector { Reach::Active } else { Reach::Scalar }
        } else {
            return None;
        };
        spans.push(Span { first: value, len, reach });
        self.program.spans.push(Span { first: names.units.of_reg(reg), len, reach });
        pair.draft.spelling.register(len, is_vector, old.is_def(), &mut names.full_words);
        (pair.draft.flags, pair.flags) = (pair.draft.flags | old.flags, pair.flags | new.flags);
        pair.scalars += usize::from(!is_vector && !old.is_def());
        pair.has_agpr |= reg.is_agpr();
        Some(())
    }
}

#[inline(always)]
fn has_same_role(old: &RegOperand, new: &RegOperand) -> bool {
    !(old.flags ^ new.flags).intersects(RegFlags::DEF.union(RegFlags::IMPLICIT))
}

/// Whether two operands make the same span and the same field, and have no rule to keep but to be the same.
fn is_same_in_both((old, new): (&Operand, &Operand)) -> bool {
    match (old, new) {
        (Operand::Imm(old), Operand::Imm(new)) => old == new,
        (Operand::Block(_), Operand::Block(_)) => true,
        (Operand::Reg(old), Operand::Reg(new)) => {
            old.reg == new.reg
                && old.phys().is_some_and(|reg| reg.file() == File::Special)
                && has_same_role(old, new)
                && old.reads() == new.reads()
                && old.tied_def.or(new.tied_def).is_none()
        }
        _ => false,
    }
}

impl Decoder<'_, '_> {
    /// Decodes the input's instruction, whose opcode is ordinary, if it has a twin. Returns whether it has.
    #[inline(always)]
    pub(super) fn decode_with_twin(&mut self, opcode: Opcode, meaning: &Meaning) -> Checked<bool> {
        let (before, after, inst) = (self.function, self.twins.after, self.inst);
        if inst.index() >= self.twins.by_inst.len() {
            return Ok(false);
        }
        let (old, new, form) = (before.operands(inst), after.operands(inst), after.opcode(inst));
        let own = if form == opcode { *meaning } else { self.names.meaning(form) };
        let has_same_memory = || before.text.get(before[inst].memory) == after.text.get(after[inst].memory);
        if old.len() != new.len()
            || !own.is_ordinary
            || own.canonical != meaning.canonical
            || meaning.effect == Effect::Removable && !has_same_memory()
            || self.with_exec_first(meaning.logic, old).is_some()
        {
            return Ok(false);
        }
        let first_span = self.twins.program.spans.len();
        let mut pair = Pair {
            draft: Draft::new(meaning, self.effect(meaning), self.program.spans.len()),
            meaning: *meaning,
            old,
            new,
            facts: form.operands(),
            flags: if own.clobbers_early { RegFlags::EARLY_CLOBBER } else { RegFlags::empty() },
            scalars: 0,
            has_agpr: false,
        };
        let count = self.twins.lead(&mut pair, self.names, &mut self.program.spans);
        if count < old.len() && !self.decode_rest(&mut pair, opcode, count)? {
            self.program.spans.truncate(pair.draft.first_span);
            self.twins.program.spans.truncate(first_span);
            return Ok(false);
        }
        let op = self.complete(&pair.draft, opcode, meaning, old)? as u32;
        let is_checked = !has_further_rules(form, pair.scalars, pair.has_agpr);
        self.twins.by_inst[inst.index()] =
            Some(Twin { op, first_span: first_span as u32, flags: pair.flags, is_checked });
        Ok(true)
    }

    /// Decodes the operands from `start` on, once for both functions. Returns whether that will do.
    #[inline(never)]
    fn decode_rest(&mut self, pair: &mut Pair<'_>, opcode: Opcode, start: usize) -> Checked<bool> {
        let &mut Pair { ref mut draft, ref meaning, old, new, ref mut flags, .. } = pair;
        if !old[start..].iter().zip(&new[start..]).all(is_same_in_both) {
            return Ok(false);
        }
        let (defs, uses) = (draft.defs, self.program.spans.len() - draft.first_span - draft.defs);
        for (position, operand) in new.iter().enumerate().skip(start) {
            self.operand(draft, opcode, meaning, old, position)?;
            flags.extend(operand.reg().map(|operand| operand.flags));
        }
        let (results, sources) = self.program.spans[draft.first_span..].split_at(draft.defs);
        let spans = &mut self.twins.program.spans;
        results[defs..].iter().for_each(|&result| spans.insert(spans.len() - uses, result));
        spans.extend(sources[uses..].iter().copied());
        Ok(!draft.writes_exec)
    }

    /// Makes the operation of the allocated function's instruction, if it is a twin. Returns whether
    /// it may then end a register's life.
    #[inline(always)]
    pub(super) fn take_twin(&mut self) -> Option<bool> {
        let Twin { op, first_span, flags, .. } = *self.twins.get(self.inst)?;
        if flags.contains(RegFlags::EARLY_CLOBBER) {
            self.early_clobbers(self.function.opcode(self.inst), self.function.operands(self.inst));
        }
        self.program.ops.push(Op { first_span, writes: self.writes, ..self.input_ops[op as usize] });
        Some(flags.intersects(ENDS_LIFE))
    }
}
