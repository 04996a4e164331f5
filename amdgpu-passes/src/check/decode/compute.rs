//! Instructions whose meaning the checker doesn't need to know.

use super::Decoder;
use super::accesses::{is_address_field, scratch_access};
use super::draft::Draft;
use super::opcodes::Meaning;
use crate::check::program::{Effect, Kind, Logic, Side, Switch};
use crate::check::verdict::Checked;
use crate::ir::{Operand, RegFlags, RegOperand};
use amdgpu_opcodes::{Encoding, Flags, Opcode, op};
use amdgpu_regs::Reg;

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
        let swapped = self.with_exec_first(meaning.logic, operands);
        let operands = swapped.as_deref().unwrap_or(operands);
        let first_span = self.program.spans.len();
        let access = self.layout.and_then(|_| scratch_access(self.function, self.inst));
        if let Some(canonical) = access {
            meaning.canonical = canonical;
            let registers = self.address_registers()?;
            self.program.spans.extend(registers);
        }
        let leaves = opcode.has(Flags::CALL | Flags::RETURN);
        let skipped = if leaves { self.linkage(opcode, operands, &mut meaning)? } else { 0 };
        let mut draft = Draft::new(&meaning, self.effect(&meaning), first_span);
        if leaves {
            draft.kind = if opcode.has(Flags::RETURN) { Kind::Return } else { Kind::Call };
        }
        for (position, &operand) in operands.iter().enumerate().skip(skipped) {
            let is_done = access.is_some() && is_address_field(opcode, position)
                || meaning.takes_addresses && self.address_operand(&mut draft, opcode, position, operand)?;
            if !is_done {
                self.operand(&mut draft, opcode, &meaning, operands, position)?;
            }
        }
        let index = self.complete(&draft, opcode, &meaning, operands)?;
        if access.is_some() {
            self.program.addresses.push((index as u32, self.address()));
        }
        Ok(draft.writes_exec)
    }

    /// Makes the operation of `draft`, with those that go before and after it. Returns its index.
    #[inline(always)]
    pub(super) fn complete(
        &mut self,
        draft: &Draft,
        opcode: Opcode,
        meaning: &Meaning,
        operands: &[Operand],
    ) -> Checked<usize> {
        let uses = self.program.spans.len() - draft.first_span - draft.defs;
        if self.side == Side::After
            && (meaning.clobbers_early || draft.flags.contains(RegFlags::EARLY_CLOBBER))
        {
            self.early_clobbers(opcode, operands);
        }
        let index = self.program.ops.len();
        let op = self.finish(draft.kind, draft.first_span, draft.defs, uses);
        (op.shape, op.logic) = (draft.spelling.shape(), meaning.logic);
        if self.side == Side::Before && draft.flags.contains(RegFlags::UNDEF) {
            self.undefine_parts_of_results(operands, draft.defs)?;
        }
        Ok(index)
    }

    /// The other parts of the first `count` results become undefined after the sources, which may be those parts, are read.
    fn undefine_parts_of_results(&mut self, operands: &[Operand], count: usize) -> Checked {
        for def in operands.iter().filter_map(|operand| operand.reg()).take(count).filter(|reg| reg.is_def())
        {
            let shared = |other: &Operand| {
                other.reg().is_some_and(|other| other != def && other.is_def() && other.reg == def.reg)
            };
            if def.flags.contains(RegFlags::UNDEF) && !operands.iter().any(shared) {
                self.undefine_other_parts(def)?;
            }
        }
        Ok(())
    }

    /// Adds what a call or a return reads once there is a frame. Returns how many operands that covers.
    fn linkage(&mut self, opcode: Opcode, operands: &[Operand], meaning: &mut Meaning) -> Checked<usize> {
        if self.layout.is_none() {
            return Ok(0);
        }
        if !opcode.has(Flags::RETURN) {
            self.program.spans.push(self.physical(Reg::STACK_POINTER));
            return Ok(0);
        }
        // A whole-wave function returns with the caller's EXEC, which is an operand until the epilogue sets it.
        meaning.canonical = match opcode {
            op::SI_WHOLE_WAVE_FUNC_RETURN => op::SI_RETURN,
            op::SI_TCRETURN_GFX_WholeWave => op::SI_TCRETURN_GFX,
            _ => {
                let mask = self.function.info.is_whole_wave_function.then(|| self.exec());
                self.program.spans.extend(mask);
                return Ok(0);
            }
        };
        let mask = operands.first().and_then(|mask| mask.reg()).map(|mask| self.source(mask)).transpose()?;
        self.program.spans.extend(mask);
        Ok(1)
    }

    /// An early result may share a register with a source, but only with a part that has no value.
    pub(super) fn early_clobbers(&mut self, opcode: Opcode, operands: &[Operand]) {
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

    #[inline(always)]
    pub(super) fn effect(&self, meaning: &Meaning) -> Effect {
        if meaning.effect == Effect::Removable {
            self.effect_of_load(meaning.canonical)
        } else {
            meaning.effect
        }
    }

    /// The effect of an instruction that could be removed if it were no volatile load.
    fn effect_of_load(&self, opcode: Opcode) -> Effect {
        let memory = self.function.text.get(self.function[self.inst].memory);
        if memory.starts_with("(load ") {
            return Effect::Removable;
        }
        let mut effect = Effect::Removable;
        // The words that qualify an access come before its kind.
        for word in memory.trim_start_matches('(').split_ascii_whitespace().take_while(|&word| word != "load")
        {
            match word {
                "volatile" if opcode.has(Flags::MAY_LOAD) => return Effect::Fixed,
                "invariant" if opcode.has(Flags::MAY_LOAD) && opcode.is(Encoding::SMRD) => {
                    effect = Effect::Pure
                }
                _ => {}
            }
        }
        effect
    }

    /// The operands of a commutative mask operation as `S_*_SAVEEXEC` has them, if they are in the other order.
    #[inline(always)]
    pub(super) fn with_exec_first(&self, logic: Logic, operands: &[Operand]) -> Option<Vec<Operand>> {
        let is_reversed = matches!(logic, Logic::And | Logic::Or | Logic::Xor)
            && operands.get(2)?.phys() == Some(self.function.target.exec());
        is_reversed.then(|| {
            let mut swapped = operands.to_vec();
            swapped.swap(1, 2);
            swapped
        })
    }
}
