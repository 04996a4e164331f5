//! Instructions whose meaning the checker doesn't need to know.

use super::Decoder;
use super::accesses::{ADDRESS_FIELDS, scratch_access};
use super::opcodes::Meaning;
use crate::check::frame::named_objects;
use crate::check::program::{Effect, Kind, Logic, Reach, Shape, Side, Span, Switch};
use crate::check::units::Unit;
use crate::check::verdict::Checked;
use crate::ir::{EntityRef, Function, Operand, RegFlags, RegOperand, Text};
use amdgpu_opcodes::{Encoding, Flags, Opcode, op};
use amdgpu_regs::{File, Reg, RegSet};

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

/// A word of a shape. Only an immediate needs all 64 bits.
fn token(tag: u64, value: u64) -> u64 {
    tag << 56 | value
}

impl Decoder<'_, '_> {
    /// Decodes a computation. If it writes EXEC, the new mask takes effect after it.
    pub(super) fn compute(&mut self, opcode: Opcode, operands: &[Operand]) -> Checked {
        if self.compute_only(opcode, operands)? {
            self.sync(Switch::Plain);
        }
        Ok(())
    }

    /// Decodes a computation, and says whether it writes EXEC.
    pub(super) fn compute_only(&mut self, opcode: Opcode, operands: &[Operand]) -> Checked<bool> {
        let mut meaning = self.names.meaning(opcode);
        meaning.narrow(operands);
        let mut effect = self.effect(&meaning);
        let is_call = opcode.has(Flags::CALL);
        // Only these can have implicit operands that are more than notes on liveness.
        let keeps_implicit = is_call || effect != Effect::Pure;
        let mut writes_exec = false;
        let mut immediates = 0u64;
        if self.side == Side::After {
            self.early_clobbers(opcode, operands);
        }
        let first_span = self.program.spans.len();
        self.tokens.clear();
        self.sources.clear();
        let access = self.layout.and_then(|_| scratch_access(self.function, self.inst));
        if let Some(canonical) = access {
            meaning.canonical = canonical;
            self.sources.extend(self.address_registers()?);
            self.program.addresses.push((self.program.ops.len() as u32, self.address()));
        }
        let skipped = self.linkage(opcode, operands, &mut meaning)?;
        let has_addresses = self.names.has_address_source(opcode);
        for (position, &operand) in operands.iter().enumerate().skip(skipped) {
            if access.is_some()
                && opcode
                    .operands()
                    .get(position)
                    .and_then(|facts| facts.name)
                    .is_some_and(|name| ADDRESS_FIELDS.contains(&name))
            {
                continue;
            }
            if has_addresses
                && self.names.address_sources.contains(&(opcode, position))
                && let Some(span) = self.address_source(opcode, operand)?
            {
                self.sources.push(span);
                self.tokens.push(token(8, 0));
                continue;
            }
            let word = match operand {
                Operand::Reg(mut reg) => {
                    if reg.is_implicit() {
                        let is_idle = match reg.phys() {
                            Some(Reg::EXEC | Reg::EXEC_LO) => !meaning.has_scalar_result,
                            other => other == Some(Reg::MODE) && !self.names.mode_changes,
                        };
                        if is_idle && !reg.is_def() {
                            continue;
                        }
                        let Some(real) = self.real_implicit(opcode, reg, operands, keeps_implicit) else {
                            continue;
                        };
                        reg = real;
                    }
                    let special = reg.phys().filter(|reg| reg.file() == File::Special);
                    let span = if reg.is_def() {
                        writes_exec |= special.is_some_and(|reg| reg.overlaps(Reg::EXEC));
                        if special == Some(Reg::MODE) {
                            effect = Effect::Fixed;
                        }
                        let span = self.result(reg)?;
                        self.program.spans.push(span);
                        span
                    } else {
                        let span = self.computed_source(&meaning, reg, position)?;
                        self.sources.push(span);
                        span
                    };
                    if reg.is_implicit() {
                        if keeps_implicit || reg.is_def() || span.reach == Reach::Mask {
                            continue;
                        }
                        token(1, span.len.into())
                    } else {
                        let whole = if span.reach == Reach::Nothing || span.len == 0 {
                            self.span(reg)?
                        } else {
                            span
                        };
                        token(
                            2,
                            u64::from(whole.len) << 2
                                | u64::from(whole.is_vector()) << 1
                                | u64::from(reg.is_def()),
                        )
                    }
                }
                Operand::Imm(value) => {
                    immediates ^= 1u64.rotate_left(self.tokens.len() as u32);
                    if !matches!(meaning.logic, Logic::Unknown | Logic::Compare) {
                        self.sources.push(mask_literal(value));
                    }
                    value as u64
                }
                Operand::Slot(slot) => token(3, self.slot_ranks.get(slot.index()).copied().unwrap_or(0)),
                Operand::SubReg(sub) => token(4, u64::from(sub.first_half()) << 8 | u64::from(sub.halves())),
                Operand::Global(text) => token(5, self.text(text)),
                Operand::Other(text) => token(6, self.other_text(text)),
                Operand::Block(_) => token(7, 0),
                Operand::Mask(_) | Operand::CustomMask(_) => {
                    self.program.clobbered |= !self.function.preserved_by(operand).unwrap_or(RegSet::EMPTY);
                    continue;
                }
            };
            self.tokens.push(word);
        }
        self.put_exec_first(meaning.logic, &mut immediates);
        self.tokens.extend([immediates, (meaning.canonical.index() as u64) << 2 | effect as u64]);

        let defs = self.program.spans.len() - first_span;
        self.program.spans.extend_from_slice(&self.sources);
        let shape = self.shape();
        let kind = match (opcode.has(Flags::RETURN), is_call) {
            (true, _) => Kind::Return,
            (false, true) => Kind::Call,
            (false, false) => Kind::Compute(effect),
        };
        let op = self.finish(kind, first_span, defs);
        op.shape = shape;
        op.logic = meaning.logic;

        // The other parts become undefined after the sources, which may be those parts, are read.
        let defs = if self.side == Side::Before { defs } else { 0 };
        for def in operands.iter().filter_map(|operand| operand.reg()).take(defs).filter(|reg| reg.is_def()) {
            let shared = |other: &Operand| {
                other.reg().is_some_and(|other| other != def && other.is_def() && other.reg == def.reg)
            };
            if def.flags.contains(RegFlags::UNDEF) && !operands.iter().any(shared) {
                self.undefine_other_parts(def)?;
            }
        }
        Ok(writes_exec)
    }

    /// Adds what a call or a return reads once there is a frame. Returns how many operands that covers.
    #[inline]
    fn linkage(&mut self, opcode: Opcode, operands: &[Operand], meaning: &mut Meaning) -> Checked<usize> {
        if self.layout.is_none() || !opcode.has(Flags::CALL | Flags::RETURN) {
            return Ok(0);
        }
        if !opcode.has(Flags::RETURN) {
            self.sources.push(self.physical(Reg::STACK_POINTER));
            return Ok(0);
        }
        // A whole-wave function returns with the caller's EXEC, which is an operand until the epilogue sets it.
        meaning.canonical = match opcode {
            op::SI_WHOLE_WAVE_FUNC_RETURN => op::SI_RETURN,
            op::SI_TCRETURN_GFX_WholeWave => op::SI_TCRETURN_GFX,
            _ => {
                self.sources.extend(self.function.info.is_whole_wave_function.then(|| self.exec()));
                return Ok(0);
            }
        };
        let mask = operands.first().and_then(|mask| mask.reg()).map(|mask| self.source(mask)).transpose()?;
        self.sources.extend(mask);
        Ok(1)
    }

    /// An early result may share a register with a source, but only with a part that has no value.
    #[inline]
    fn early_clobbers(&mut self, opcode: Opcode, operands: &[Operand]) {
        let facts = opcode.operands();
        let results = if opcode.has(Flags::VARIADIC) { operands.len() } else { opcode.num_defs() };
        for (position, def) in operands.iter().take(results).enumerate() {
            let is_early = |def: &RegOperand| {
                def.flags.contains(RegFlags::EARLY_CLOBBER)
                    || facts.get(position).is_some_and(|facts| facts.early_clobber)
            };
            let Some(def) = def.reg().filter(is_early).and_then(RegOperand::phys) else { continue };
            let sources = operands.iter().filter_map(|operand| operand.reg());
            let untied = sources.filter(|source| source.reads() && source.tied_def != Some(position as u8));
            for source in untied.filter_map(RegOperand::phys).filter(|source| source.overlaps(def)) {
                let start = def.first_half().max(source.first_half());
                let end = (def.first_half() + def.halves()).min(source.first_half() + source.halves());
                self.emit(
                    Kind::EarlyClobber,
                    &[self.physical(Reg::from_halves(def.file(), start, end - start))],
                    &[],
                );
            }
        }
    }

    /// The number of the shape that `tokens` spell.
    pub(super) fn shape(&mut self) -> Shape {
        if let Some(&shape) = self.names.shapes.get(&self.tokens[..]) {
            return shape;
        }
        let shape = Shape(self.names.shape_count());
        self.names.shapes.insert(self.tokens[..].into(), shape);
        shape
    }

    fn effect(&self, meaning: &Meaning) -> Effect {
        if meaning.effect != Effect::Removable || !meaning.canonical.has(Flags::MAY_LOAD) {
            return meaning.effect;
        }
        let memory = || self.function.text.get(self.function[self.inst].memory).trim_start_matches('(');
        // The words that qualify an access come before its kind.
        let says = |word| memory().split(' ').take_while(|&next| next != "load").any(|next| next == word);
        if says("volatile") {
            Effect::Fixed
        } else if meaning.canonical.is(Encoding::SMRD) && says("invariant") {
            Effect::Pure
        } else {
            Effect::Removable
        }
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
            // The prologue sets it up, once and for all.
            Some(Reg::FLAT_SCR) if !operand.is_def() => None,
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

    #[inline]
    fn computed_source(&self, meaning: &Meaning, operand: RegOperand, position: usize) -> Checked<Span> {
        // Its mask is printed as undefined, but is read.
        let span = if meaning.canonical == op::V_SET_INACTIVE_B32 && position == 5 {
            self.span(operand)?
        } else {
            self.source(operand)?
        };
        Ok(match span.reach {
            Reach::Active => Span { reach: meaning.reach(position), ..span },
            Reach::Scalar if operand.is_implicit() && operand.phys() == Some(self.function.target.exec()) => {
                Span { reach: Reach::Mask, ..span }
            }
            _ => span,
        })
    }

    /// Orders the sources of a commutative mask operation as `S_*_SAVEEXEC` has them.
    fn put_exec_first(&mut self, logic: Logic, immediates: &mut u64) {
        if matches!(logic, Logic::And | Logic::Or | Logic::Xor)
            && self.tokens.len() == 3
            && self.sources.get(1).is_some_and(|span| span.first == self.exec().first)
        {
            self.sources.swap(0, 1);
            self.tokens.swap(1, 2);
            *immediates = (*immediates & 2) << 1;
        }
    }

    fn text(&mut self, text: Text) -> u64 {
        let next = self.names.texts.len() as u64;
        *self.names.texts.entry(self.function.text.get(text)).or_insert(next)
    }

    /// Metadata is renumbered when a file is written, and decides nothing.
    fn other_text(&mut self, text: Text) -> u64 {
        if self.function.text.get(text).starts_with(['!', '<']) {
            u64::from(u32::MAX)
        } else {
            self.text(text)
        }
    }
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
