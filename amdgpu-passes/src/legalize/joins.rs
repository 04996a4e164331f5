//! Copies, sequences and phis: their inputs and their result must agree on a file.

use super::emit::{Emitter, as_source};
use crate::Result;
use crate::ir::{Block, Inst, Operand, RegFlags};
use crate::query::{is_agpr, is_scalar, is_vector, operand_reg_class};
use crate::verify::Rule;
use amdgpu_opcodes::op;
use amdgpu_regs::{ClassId, Reg};
use cranelift_entity::SecondaryMap;

impl Emitter<'_> {
    /// Emits a `COPY`, or a pseudo that copies in another lane mode.
    pub fn legalize_copy(&mut self, inst: Inst) -> Result<()> {
        let &[result, source, ..] = self.function.operands(inst) else {
            return Err(self.error(Rule::OperandCount));
        };
        let is_plain = self.function.opcode(inst) == op::COPY;
        if source.phys() == Some(Reg::SCC) {
            let mask = self.condition(inst)?;
            self.replace_source(inst, 1, mask);
        } else if result.phys() == Some(Reg::SCC) {
            let class = self.function.target.wave_mask_class();
            let mask = if is_vector(self.function, source) {
                self.copied(source, class)?
            } else {
                as_source(source)
            };
            self.conditions.insert(inst, mask);
            self.set_scc(mask);
            return Ok(());
        } else if self.feeds_boolean_phi(result) && is_scalar(self.function, source) {
            // llc gives this source the class of the phi, which may be too wide for its other readers.
            let mask = self.copied(source, self.function.target.bool_class())?;
            self.replace_source(inst, 1, mask);
        } else if is_scalar(self.function, result) && is_vector(self.function, source) {
            return self.read_first_lane(result, source);
        } else if is_vector(self.function, result) && is_vector(self.function, source) {
            match self.bits(result) {
                Some(32) if is_plain && result.virt().is_some() && self.bits(source) == Some(16) => {
                    self.widen(result, source);
                    return Ok(());
                }
                Some(16) if self.has_left_scalar_file(source) => {
                    let half = self.resized(source, 16)?;
                    self.replace_source(inst, 1, half);
                }
                _ => {}
            }
        }
        self.push(inst);
        Ok(())
    }

    fn feeds_boolean_phi(&self, result: Operand) -> bool {
        let boolean = result.virt().filter(|&reg| self.function.vregs[reg].class == Some(ClassId::VREG_1));
        let mut readers = self.known.zip(boolean).into_iter().flat_map(|((uses, _), reg)| uses.readers(reg));
        readers.any(|(reader, _)| self.function.opcode(reader) == op::PHI)
    }

    fn has_left_scalar_file(&self, operand: Operand) -> bool {
        self.known.is_some_and(|(_, plan)| plan.former_class(operand).is_some())
    }

    /// Sets SCC if an active lane is set in `mask`.
    pub fn set_scc(&mut self, mask: Operand) {
        let unused = self.function.new_vreg(self.function.target.bool_class());
        let exec = Operand::read(self.function.target.exec());
        self.emit(
            self.for_wave(op::S_AND_B32, op::S_AND_B64),
            &[Operand::def(unused).with(RegFlags::DEAD), mask, exec],
        );
    }

    /// The SCC that `reader` reads, as a lane mask.
    pub fn condition(&mut self, reader: Inst) -> Result<Operand> {
        let def = self.known.and_then(|(uses, _)| uses.scc_def(reader));
        // A copy of a real SCC sets the inactive lanes too, which the mask that it was made from may not.
        let is_real = |def| self.function.opcode(def) == op::COPY && self.function.opcode(reader) == op::COPY;
        if let Some(&mask) = def.filter(|&def| !is_real(def)).and_then(|def| self.conditions.get(&def)) {
            return Ok(mask);
        }
        let mask = self.new_mask();
        let select = self.for_wave(op::S_CSELECT_B32, op::S_CSELECT_B64);
        let inst = self.emit(select, &[Operand::def(mask), Operand::Imm(-1), Operand::Imm(0)]);
        if !self.function.reads(reader, Reg::SCC) {
            self.function.operands_mut(inst)[3] = Operand::implicit(Reg::SCC).with(RegFlags::UNDEF);
        }
        Ok(Operand::read(mask))
    }

    /// Emits a `REG_SEQUENCE` or an `INSERT_SUBREG`.
    pub fn legalize_sequence(&mut self, inst: Inst) -> Result<()> {
        let operands = self.function.operands(inst);
        let (count, result) =
            (operands.len(), *operands.first().ok_or_else(|| self.error(Rule::OperandCount))?);
        for index in 1..count {
            let operands = self.function.operands(inst);
            let (input, place) = (operands[index], operands.get(index + 1).copied());
            let Some(mut bits) = self.bits(input) else { continue };
            if let Some(Operand::SubReg(place)) = place {
                bits = place.halves() * 16;
            }
            let target = self.function.target;
            let input = match (is_vector(self.function, result), is_vector(self.function, input)) {
                (true, true) => self.resized(input, bits)?,
                (true, false) if is_scalar(self.function, input) && bits >= 32 => {
                    self.copied_for_lanes(input, self.class_of_width(target.vgpr_class(bits))?)?
                }
                (false, true) => self.copied(input, self.class_of_width(target.sgpr_class(bits.max(32)))?)?,
                _ => input,
            };
            self.replace_source(inst, index, input);
        }
        self.push(inst);
        Ok(())
    }

    fn class_of_width(&self, class: Option<ClassId>) -> Result<ClassId> {
        class.ok_or_else(|| self.error("no class has the width of an input"))
    }

    /// Brings each input of each phi into the file of its result, at the end of its predecessor.
    pub fn legalize_phis(&mut self, layout: &[Block]) -> Result<()> {
        let mut tails = SecondaryMap::<Block, Vec<Inst>>::new();
        for &block in layout {
            let insts = self.function[block].insts.iter().copied();
            let phis: Vec<Inst> = insts.filter(|&inst| self.function.opcode(inst) == op::PHI).collect();
            for phi in phis {
                self.origin = phi;
                for index in (1..self.function.operands(phi).len()).step_by(2) {
                    let from = self.function.operands(phi).get(index + 1).and_then(|from| from.block());
                    let from = from.ok_or_else(|| self.error("an input has no block"))?;
                    self.legalize_phi_input(phi, index)?;
                    tails[from].extend(self.take());
                }
            }
        }
        for (block, tail) in tails.iter().filter(|(_, tail)| !tail.is_empty()) {
            let end = self.function.first_terminator(block);
            self.function[block].insts.splice(end..end, tail.iter().copied());
        }
        Ok(())
    }

    fn legalize_phi_input(&mut self, phi: Inst, index: usize) -> Result<()> {
        let (function, operands) = (&*self.function, self.function.operands(phi));
        let (result, input) = (operands[0], operands[index]);
        let class_of = |operand: Operand| operand_reg_class(function, operand.reg()?);
        let (Some(class), Some(input_class)) = (class_of(result), class_of(input)) else { return Ok(()) };
        let wanted = function.target.class(class);
        let input = if wanted.is_sgpr() && class != ClassId::VREG_1 {
            if is_vector(function, input) { self.copied(input, class)? } else { input }
        } else if class == ClassId::VREG_1 {
            if input_class == class { input } else { self.copied_for_lanes(input, class)? }
        } else if is_vector(function, input)
            && (wanted.is_av() || wanted.is_agpr() == is_agpr(function, input))
        {
            self.resized(input, wanted.bits())?
        } else {
            let staged = if wanted.is_av() { function.target.equivalent_vgpr_class(class) } else { None };
            self.copied_for_lanes(input, staged.unwrap_or(class))?
        };
        self.replace_source(phi, index, input);
        Ok(())
    }
}
