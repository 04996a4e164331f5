//! Makes the operands of one instruction legal: by narrowing a class or commuting, which cost
//! nothing, and otherwise through a move.

use super::emit::{Emitter, as_source};
use super::waterfall::{Repeat, is_repeatable_for};
use crate::Result;
use crate::ir::{Inst, Operand, RegOperand};
use crate::query::{
    commute, fits_alone, is_inline_constant, is_vector, source_indices, sources_fault, uses_constant_bus,
};
use crate::verify::Rule;
use amdgpu_opcodes::{Flags, OpName, ValueType, op};
use amdgpu_regs::{ClassId, Reg};
use smallvec::SmallVec;

impl Emitter<'_> {
    /// Emits `inst` with the moves that it needs before and after it.
    pub fn push_legal(&mut self, inst: Inst) -> Result<()> {
        let opcode = self.function.opcode(inst);
        if opcode.has(Flags::GENERIC) || opcode.is_debug() {
            self.push(inst);
            return Ok(());
        }
        if self.function.operands(inst).len() < opcode.operands().len() {
            return Err(self.error(Rule::OperandCount));
        }
        let mut repeated = false;
        for index in opcode.num_defs()..self.function.operands(inst).len() {
            repeated |= self.legalize_source(inst, index)?;
        }
        while let Some(rule) =
            sources_fault(self.function, self.function.opcode(inst), self.function.operands(inst))
        {
            self.relieve_bus(inst, rule)?;
        }
        self.push(inst);
        if repeated {
            self.repeats.push(Repeat { user: inst, last: inst });
        }
        (0..opcode.num_defs()).try_for_each(|index| self.legalize_result(inst, index))
    }

    fn required_class(&self, inst: Inst, index: usize) -> Option<ClassId> {
        self.function.opcode(inst).operands().get(index)?.class(&self.function.target)
    }

    /// Returns true if the source is left in a vector register for a waterfall loop.
    fn legalize_source(&mut self, inst: Inst, index: usize) -> Result<bool> {
        let operand = self.function.operands(inst)[index];
        let Some(required) = self.required_class(inst, index) else {
            // Inline assembly and implicit operands state their class only through their register.
            let former = self.known.and_then(|(_, plan)| plan.former_class(operand));
            if let Some((class, reg)) = former.zip(operand.reg().filter(|reg| !reg.is_def())) {
                let scalar = self.copied(Operand::read(reg.reg), class)?;
                self.replace_source(inst, index, scalar.part(reg.sub));
            }
            return Ok(false);
        };
        if self.is_exempt(operand) {
            return Ok(false);
        }
        let class = self.function.target.class(required);
        if class.is_sgpr() && is_vector(self.function, operand) {
            let divergent = self
                .known
                .is_some_and(|(uses, plan)| uses.def(operand).is_none_or(|def| plan.varies(def, inst)));
            if divergent && is_repeatable_for(self.function.opcode(inst), index) {
                return Ok(true);
            }
            self.move_source(inst, index)?;
            return Ok(false);
        }
        let operand = self.resized(operand, class.bits())?;
        self.replace_source(inst, index, operand);
        let in_class = operand.reg().is_none() || self.narrow(operand, required);
        if in_class
            && fits_alone(self.function, self.function.opcode(inst), self.function.operands(inst), index)
        {
            return Ok(false);
        }
        let opcode = self.function.opcode(inst);
        let swappable = matches!(opcode.operands()[index].name, Some(OpName::src0 | OpName::src1));
        if opcode == op::S_MOV_B64 && operand.imm().is_some() {
            self.function[inst].opcode = op::S_MOV_B64_IMM_PSEUDO;
        } else if !(swappable && commute(self.function, inst)) {
            self.move_source(inst, index)?;
        }
        Ok(false)
    }

    /// Booleans become lane masks later, and the scratch descriptor gets its registers later.
    fn is_exempt(&self, operand: Operand) -> bool {
        operand.virt().is_some_and(|reg| matches!(self.function.vregs[reg].class, Some(ClassId::VREG_1)))
            || operand.phys() == Some(Reg::PRIVATE_RSRC_REG)
    }

    /// The class of a new register for an operand of the class `required`: a VGPR class if it allows one.
    pub fn class_for(&self, required: ClassId) -> Result<ClassId> {
        let target = &self.function.target;
        let (class, bits) = (target.class(required), target.class(required).bits());
        let file = match class {
            _ if class.has_vgprs() => target.vgpr_class(bits),
            _ if class.has_agprs() => target.agpr_class(bits),
            _ => target.sgpr_class(bits),
        };
        let common = file.and_then(|file| target.common_subclass(file, required));
        common.ok_or_else(|| {
            self.error(format_args!("no register can be made of class {}", target.class_name(required)))
        })
    }

    /// Moves a source into a new register. Other sources that repeat it get the same one.
    pub fn move_source(&mut self, inst: Inst, index: usize) -> Result<()> {
        let opcode = self.function.opcode(inst);
        let operand = self.function.operands(inst).get(index).copied().filter(|_| index >= opcode.num_defs());
        let (operand, required) = operand
            .zip(self.required_class(inst, index))
            .ok_or_else(|| self.error(format_args!("operand {index} is no source that takes a register")))?;
        let class = self.class_for(required)?;
        let copy = self.copied(operand, class)?;
        let same = |other: &usize| {
            as_source(self.function.operands(inst)[*other]) == as_source(operand)
                && self.required_class(inst, *other) == Some(required)
        };
        let places: SmallVec<[usize; 4]> = source_indices(opcode).filter(same).chain([index]).collect();
        places.into_iter().for_each(|place| self.replace_source(inst, place, copy));
        Ok(())
    }

    /// Takes one source off the constant bus, or out of the literal's place.
    fn relieve_bus(&mut self, inst: Inst, rule: Rule) -> Result<()> {
        let (function, opcode) = (&*self.function, self.function.opcode(inst));
        let operands = function.operands(inst);
        let candidates = source_indices(opcode).filter(|&index| {
            let facts = opcode.operands()[index];
            let Some(class) = facts.class(&function.target) else { return false };
            let helps = match rule {
                Rule::ConstantBus => function.target.class(class).has_vgprs(),
                _ => operands[index].reg().is_none(),
            };
            helps && uses_constant_bus(function, operands[index], facts.kind)
        });
        match candidates.last() {
            Some(index) => self.move_source(inst, index),
            None if opcode == op::V_WRITELANE_B32 => self.relieve_lane_write(inst),
            None => Err(self.error(rule)),
        }
    }

    /// Both sources of a lane write are scalar. An inline constant or M0 keeps one off the bus.
    fn relieve_lane_write(&mut self, inst: Inst) -> Result<()> {
        const VALUE: usize = 1;
        const LANE: usize = 2;
        let operands = self.function.operands(inst);
        let inline =
            [VALUE, LANE].into_iter().filter(|&index| operands[index].reg().is_some()).find_map(|index| {
                let value = self.constant(operands[index])?;
                is_inline_constant(&self.function.target, value, ValueType::I32)
                    .then_some((index, Operand::Imm(value)))
            });
        let lane = as_source(operands[LANE]);
        let (index, value) = inline.unwrap_or_else(|| {
            self.emit(op::COPY, &[Operand::def(Reg::M0), lane]);
            (LANE, Operand::read(Reg::M0))
        });
        self.replace_source(inst, index, value);
        Ok(())
    }

    fn legalize_result(&mut self, inst: Inst, index: usize) -> Result<()> {
        let result = self.function.operands(inst)[index];
        let (Some(required), Some(reg)) = (self.required_class(inst, index), result.reg()) else {
            return Ok(());
        };
        if self.is_exempt(result) || self.narrow(result, required) {
            return Ok(());
        }
        let class = self.class_for(required)?;
        let temporary = self.function.new_vreg(class);
        self.function.operands_mut(inst)[index] = Operand::Reg(RegOperand { reg: temporary.into(), ..reg });
        let copy = self.function.build_for(
            self.origin,
            op::COPY,
            &[Operand::def(reg.reg), Operand::read(temporary)],
        );
        self.legalize_copy(copy)
    }
}
