//! Decodes an instruction of both functions at once, where allocation has only filled in its registers.
//!
//! That is so for most instructions, and one pass over both lists of operands takes a third of the time
//! of decoding and checking each. Ids only say where to look: every operand is compared.

use super::draft::{Draft, is_idle};
use super::opcodes::Meaning;
use super::{Decoder, ENDS_LIFE, Names};
use crate::check::operands::{has_further_rules, is_plainly_right};
use crate::check::program::{Effect, Op, Program, Reach, Span};
use crate::check::verdict::Checked;
use crate::ir::{AnyReg, EntityRef, Function, Inst, Operand, RegFlags, RegOperand};
use amdgpu_opcodes::Opcode;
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

/// What the leading operands of a pair of instructions are found to be.
#[derive(Default)]
struct Lead {
    count: usize,
    flags: RegFlags,
    scalars: usize,
    has_agpr: bool,
    is_doubtful: bool,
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
    /// register and a physical one like it, or the same immediate, or idle.
    #[inline(never)]
    fn lead(
        &mut self,
        draft: &mut Draft,
        (opcode, meaning): (Opcode, &Meaning),
        [old, new]: [&[Operand]; 2],
        names: &mut Names<'_>,
        spans: &mut Vec<Span>,
    ) -> Lead {
        let (facts, mut lead) = (opcode.operands(), Lead::default());
        for pair in old.iter().zip(new) {
            if let (&Operand::Imm(value), &Operand::Imm(same)) = pair {
                if value != same || meaning.reads_masks() {
                    break;
                }
                draft.spelling.immediate(value, &mut names.full_words);
            } else if let (Operand::Reg(input), Operand::Reg(operand)) = pair
                && has_same_role(input, operand)
            {
                if let (AnyReg::Virt(vreg), AnyReg::Phys(reg)) = (input.reg, operand.reg) {
                    let is_in_order = !input.is_def() || lead.count == draft.defs;
                    let is_unnamed = reg.file() != File::Special || Reg::VCC.contains(reg);
                    let Some((value, len, is_vector)) = names.units.of_vreg(vreg, input.sub) else { break };
                    let Some((first, same_len)) = names.units.of_real_reg(reg) else { break };
                    if input.is_implicit()
                        || !is_in_order
                        || !is_unnamed
                        || (len, is_vector) != (same_len, reg.is_vector())
                    {
                        break;
                    }
                    draft.spelling.register(len, is_vector, input.is_def(), &mut names.full_words);
                    let mut reaches = [if is_vector { Reach::Active } else { Reach::Scalar }; 2];
                    if input.is_def() {
                        draft.defs += 1;
                        self.written.insert(reg);
                    } else {
                        let reach = if is_vector { meaning.common_reach } else { Reach::Scalar };
                        reaches = [input, operand]
                            .map(|source| if source.reads() { reach } else { Reach::Nothing });
                        lead.scalars += usize::from(!is_vector);
                    }
                    spans.push(Span { first: value, len, reach: reaches[0] });
                    self.program.spans.push(Span { first, len, reach: reaches[1] });
                    lead.has_agpr |= reg.is_agpr();
                    lead.is_doubtful |=
                        !is_plainly_right(&self.after.target, facts.get(lead.count), operand, reg, new);
                } else if input.reg != operand.reg
                    || !input.is_implicit()
                    || !is_idle(input, meaning, names.detail)
                {
                    break;
                }
                (draft.flags, lead.flags) = (draft.flags | input.flags, lead.flags | operand.flags);
            } else {
                break;
            }
            lead.count += 1;
        }
        lead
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
        let mut draft = Draft::new(meaning, self.effect(meaning), self.program.spans.len());
        let mut lead =
            self.twins.lead(&mut draft, (form, meaning), [old, new], self.names, &mut self.program.spans);
        if lead.count < old.len() {
            if !self.decode_rest(&mut draft, (opcode, meaning), [old, new], lead.count)? {
                self.program.spans.truncate(draft.first_span);
                self.twins.program.spans.truncate(first_span);
                return Ok(false);
            }
            lead.flags.extend(new[lead.count..].iter().filter_map(|operand| Some(operand.reg()?.flags)));
        }
        let op = self.complete(&draft, opcode, meaning, old)? as u32;
        let flags = lead.flags | if own.clobbers_early { RegFlags::EARLY_CLOBBER } else { RegFlags::empty() };
        let is_checked = !lead.is_doubtful && !has_further_rules(form, lead.scalars, lead.has_agpr);
        self.twins.by_inst[inst.index()] =
            Some(Twin { op, first_span: first_span as u32, flags, is_checked });
        Ok(true)
    }

    /// Decodes the operands from `start` on, once for both functions. Returns whether that will do.
    #[inline(never)]
    fn decode_rest(
        &mut self,
        draft: &mut Draft,
        (opcode, meaning): (Opcode, &Meaning),
        [old, new]: [&[Operand]; 2],
        start: usize,
    ) -> Checked<bool> {
        if !old[start..].iter().zip(&new[start..]).all(is_same_in_both) {
            return Ok(false);
        }
        let (defs, uses) = (draft.defs, self.program.spans.len() - draft.first_span - draft.defs);
        for position in start..old.len() {
            self.operand(draft, opcode, meaning, old, position)?;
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
