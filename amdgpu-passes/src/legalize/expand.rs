//! Rewrites each instruction as the plan says: scalar operations become vector ones, and SCC a lane mask.

use super::emit::{Emitter, as_source};
use super::plan::{Role, is_forwarding};
use super::uses::is_live_out;
use super::valu::{Recipe, recipe, scc_tests_result};
use super::waterfall::Repeat;
use crate::Result;
use crate::ir::{Inst, Operand, RegFlags, RegOperand};
use crate::query::{is_move, is_vector, named_operand};
use amdgpu_opcodes::{Encoding, OpName, Opcode, ScratchAddressing, op};
use amdgpu_regs::{ClassId, Feature, Reg, SubReg};
use smallvec::SmallVec;

type Operands = SmallVec<[Operand; 5]>;

impl Emitter<'_> {
    /// Emits what takes the place of `inst`. The inputs of a phi are left for later.
    pub fn rewrite(&mut self, inst: Inst) -> Result<()> {
        self.origin = inst;
        let Some((uses, plan)) = self.known else { return self.push_legal(inst) };
        match (self.function.opcode(inst), plan.roles[inst]) {
            (op::PHI, _) => self.push(inst),
            (op::REG_SEQUENCE | op::INSERT_SUBREG, _) => self.legalize_sequence(inst)?,
            (opcode, _) if is_forwarding(opcode) => self.legalize_copy(inst)?,
            (_, Role::Alu) if plan.is_moved(inst) => self.move_operation(inst)?,
            (_, Role::Repeated) if plan.is_moved(inst) => self.repeat_operation(inst)?,
            _ => {
                if uses.scc_def(inst).is_some_and(|def| plan.roles[def] == Role::Alu && plan.is_moved(def)) {
                    self.restore_condition(inst)?;
                }
                self.use_vector_address(inst);
                self.push_legal(inst)?;
            }
        }
        Ok(())
    }

    /// Serves a scalar reader of an SCC that has become a lane mask. A branch tests VCC instead.
    fn restore_condition(&mut self, reader: Inst) -> Result<()> {
        let mask = self.condition(reader)?;
        let (vcc, exec) = (self.function.target.vcc(), self.function.target.exec());
        let block = self.known.and_then(|(uses, _)| uses.block(reader));
        let vcc_is_free = block.is_some_and(|block| !is_live_out(self.function, block, vcc));
        let on_vcc = match self.function.opcode(reader) {
            op::S_CBRANCH_SCC0 if vcc_is_free => Some(op::S_CBRANCH_VCCZ),
            op::S_CBRANCH_SCC1 if vcc_is_free => Some(op::S_CBRANCH_VCCNZ),
            _ => None,
        };
        if let Some(branch) = on_vcc {
            let destination = self.function.operands(reader)[0];
            self.function.set_operands(reader, &[destination, Operand::implicit(vcc)]);
            self.function[reader].opcode = branch;
        }
        match on_vcc {
            _ if self.follows_terminator() => {}
            Some(_) => {
                let and = self.for_wave(op::S_AND_B32, op::S_AND_B64);
                self.emit(and, &[Operand::def(vcc), Operand::read(exec), mask]);
            }
            None => self.set_scc(mask),
        }
        Ok(())
    }

    /// Gives an access whose scalar base has become a vector the form that takes a vector address.
    fn use_vector_address(&mut self, inst: Inst) {
        let (function, opcode) = (&*self.function, self.function.opcode(inst));
        if !opcode.is(Encoding::FLAT) || function.operands(inst).len() < opcode.operands().len() {
            return;
        }
        let Some(base) =
            named_operand(function, inst, OpName::saddr).filter(|&base| is_vector(function, base))
        else {
            return;
        };
        let no_offset = named_operand(function, inst, OpName::vaddr)
            .is_none_or(|offset| self.constant(offset) == Some(0));
        let vector_form = opcode.global_vaddr().or(opcode.scratch_form(ScratchAddressing::Vector));
        let Some(form) = vector_form.filter(|form| no_offset && form.has_operand(OpName::vaddr)) else {
            return;
        };
        let explicit = form.operands().iter().map(|facts| match facts.name? {
            OpName::vaddr => Some(base),
            name => named_operand(function, inst, name),
        });
        if let Some(mut operands) = explicit.collect::<Option<Vec<_>>>() {
            operands.extend(&function.operands(inst)[opcode.operands().len()..]);
            self.function.set_operands(inst, &operands);
            self.function[inst].opcode = form;
        }
    }

    /// Runs a scalar instruction once for each value of its sources, and gives the lanes with that value its result.
    fn repeat_operation(&mut self, inst: Inst) -> Result<()> {
        let result = self.function.operands(inst)[0];
        let former = self.known.and_then(|(_, plan)| plan.former_class(result)).zip(result.reg());
        let (class, result) = former.ok_or_else(|| self.error("the result has no class"))?;
        let scalar = self.function.new_vreg(class);
        self.function.operands_mut(inst)[0] = Operand::Reg(RegOperand { reg: scalar.into(), ..result });
        self.push(inst);
        let last = self.emit(op::COPY, &[Operand::def(result.reg), Operand::read(scalar)]);
        self.function.push_operand(last, Operand::implicit(Reg::EXEC));
        self.repeats.push(Repeat { user: inst, last });
        Ok(())
    }

    fn move_operation(&mut self, inst: Inst) -> Result<()> {
        let opcode = self.function.opcode(inst);
        let values = self.function.operands(inst).iter().zip(opcode.operands());
        let values = values
            .filter(|(_, facts)| facts.has_class() || facts.kind.value_type().is_some() || is_move(opcode));
        let mut sources: Operands =
            values.skip(opcode.num_defs()).map(|(&source, _)| as_source(source)).collect();
        if opcode.implicit_uses().contains(&Reg::SCC) {
            sources.push(self.condition(inst)?);
        }
        let result = self.function.operands(inst)[0];
        let mut condition = self.expand(opcode, result, &sources)?;
        if self.known.is_some_and(|(uses, _)| !uses.scc_readers(inst).is_empty()) && scc_tests_result(opcode)
        {
            let test =
                if self.bits(result) == Some(64) { op::V_CMP_NE_U64_e64 } else { op::V_CMP_NE_U32_e64 };
            condition = Some(self.compare(test, &[as_source(result), Operand::Imm(0)])?);
        }
        self.conditions.extend(condition.map(|mask| (inst, mask)));
        Ok(())
    }

    fn compare(&mut self, opcode: Opcode, sources: &[Operand]) -> Result<Operand> {
        let mask = self.new_mask();
        self.translate(opcode, Operand::def(mask), sources)?;
        Ok(Operand::read(mask))
    }

    /// Emits the one vector instruction for the scalar original, with its flags and modifiers.
    fn translate(&mut self, opcode: Opcode, result: Operand, sources: &[Operand]) -> Result<()> {
        let values: Operands = [result].iter().chain(sources).copied().collect();
        let inst = self.alu(opcode, &values)?;
        if self.is_whole_result(result) {
            self.function[inst].flags = self.function[self.origin].flags;
        }
        for name in [OpName::src0_modifiers, OpName::clamp, OpName::omod] {
            if let Some((value, index)) =
                named_operand(self.function, self.origin, name).zip(opcode.operand_index(name))
            {
                self.function.operands_mut(inst)[index] = value;
            }
        }
        Ok(())
    }

    /// Whether `result` is all that the original computes, so that its flags hold of it.
    fn is_whole_result(&self, result: Operand) -> bool {
        self.function.opcode(self.origin).num_defs() == 0 || self.function.operands(self.origin)[0] == result
    }

    /// Emits the vector code for the scalar `opcode`. A condition that it reads is the last source.
    /// Returns the lane mask for a comparison or a carry.
    fn expand(&mut self, opcode: Opcode, result: Operand, sources: &[Operand]) -> Result<Option<Operand>> {
        match recipe(&self.function.target, opcode)
            .ok_or_else(|| self.error("the vector unit has no such operation"))?
        {
            Recipe::Same(_) if is_move(opcode) && sources[0].reg().is_some() => {
                _ = self.emit(op::COPY, &[result, sources[0]])
            }
            Recipe::Same(vector) => self.translate(vector, result, sources)?,
            Recipe::Swapped(vector) => self.translate(vector, result, &[sources[1], sources[0]])?,
            Recipe::Compare(vector) => return self.compare(vector, sources).map(Some),
            Recipe::Carry(vector) => {
                let carry = if opcode.num_defs() == 2 {
                    self.function.operands(self.origin)[1]
                } else {
                    Operand::def(self.new_mask())
                };
                self.translate(
                    vector,
                    result,
                    &[carry].iter().chain(sources).copied().collect::<Operands>(),
                )?;
                return Ok(Some(as_source(carry)));
            }
            Recipe::Halves(narrow) => {
                let mut halves = Operands::new();
                for sub in [SubReg::SUB0, SubReg::SUB1] {
                    let (data, condition) = sources.split_at(narrow.operands().len() - 1);
                    let parts = data
                        .iter()
                        .map(|&source| self.part(source, sub))
                        .chain(condition.iter().copied().map(Ok));
                    halves.push(self.value(narrow, &parts.collect::<Result<Operands>>()?)?);
                }
                self.join(result, &halves);
            }
            Recipe::Sequence if opcode.is(Encoding::SOPC) => {
                let bit = self.compute(op::V_BFE_U32_e64, &[sources[0], sources[1], Operand::Imm(1)])?;
                let wanted = Operand::Imm((opcode == op::S_BITCMP1_B32).into());
                return self.compare(op::V_CMP_EQ_U32_e64, &[bit, wanted]).map(Some);
            }
            Recipe::Sequence if self.bits(result) == Some(64) => {
                self.wide_sequence(opcode, result, sources)?
            }
            Recipe::Sequence => self.sequence(opcode, result, sources)?,
        }
        Ok(None)
    }

    /// The result of the 32-bit scalar `opcode`, in a new VGPR.
    fn value(&mut self, opcode: Opcode, sources: &[Operand]) -> Result<Operand> {
        let result = self.function.new_vreg(ClassId::VGPR_32);
        self.expand(opcode, Operand::def(result), sources)?;
        Ok(Operand::read(result))
    }

    fn halves(&self, source: Operand) -> Result<[Operand; 2]> {
        Ok([self.part(source, SubReg::SUB0)?, self.part(source, SubReg::SUB1)?])
    }

    /// The offset and width that a bit-field extraction packs into one source.
    fn bit_field(&self, field: Operand) -> Result<(i64, i64)> {
        let field = self.constant(field).ok_or_else(|| self.error("the bit field isn't constant"))?;
        Ok((field & 0x1f, (field >> 16) & 0x7f))
    }

    /// The operations with a 32-bit result that no vector opcode does alone.
    fn sequence(&mut self, opcode: Opcode, result: Operand, sources: &[Operand]) -> Result<()> {
        use Operand::Imm;
        let (a, b) = (sources[0], sources.get(1).copied().unwrap_or(Imm(0)));
        let (last, inputs): (Opcode, &[Operand]) = match opcode {
            op::S_CSELECT_B32 => (op::V_CNDMASK_B32_e64, &[b, a, sources[2]]),
            op::S_NAND_B32 => (op::V_NOT_B32_e32, &[self.value(op::S_AND_B32, sources)?]),
            op::S_NOR_B32 => (op::V_NOT_B32_e32, &[self.value(op::S_OR_B32, sources)?]),
            op::S_XNOR_B32 => (op::V_NOT_B32_e32, &[self.value(op::S_XOR_B32, sources)?]),
            op::S_ANDN2_B32 => (op::V_BFI_B32_e64, &[b, Imm(0), a]),
            op::S_ORN2_B32 => (op::V_BFI_B32_e64, &[b, a, Imm(-1)]),
            op::S_LSHL1_ADD_U32 => (op::V_LSHL_ADD_U32_e64, &[a, Imm(1), b]),
            op::S_LSHL2_ADD_U32 => (op::V_LSHL_ADD_U32_e64, &[a, Imm(2), b]),
            op::S_LSHL3_ADD_U32 => (op::V_LSHL_ADD_U32_e64, &[a, Imm(3), b]),
            op::S_LSHL4_ADD_U32 => (op::V_LSHL_ADD_U32_e64, &[a, Imm(4), b]),
            op::S_ABS_I32 => (op::V_MAX_I32_e64, &[a, self.value(op::S_SUB_I32, &[Imm(0), a])?]),
            op::S_ABSDIFF_I32 => {
                let difference = self.value(op::S_SUB_I32, sources)?;
                return self.sequence(op::S_ABS_I32, result, &[difference]);
            }
            op::S_SEXT_I32_I8 => (op::V_BFE_I32_e64, &[a, Imm(0), Imm(8)]),
            op::S_SEXT_I32_I16 => (op::V_BFE_I32_e64, &[a, Imm(0), Imm(16)]),
            op::S_BFE_U32 | op::S_BFE_I32 => {
                let (offset, width) = self.bit_field(b)?;
                let signed = opcode == op::S_BFE_I32;
                // The vector form has five bits for the width.
                if width >= 32 {
                    return self
                        .expand(
                            if signed { op::S_ASHR_I32 } else { op::S_LSHR_B32 },
                            result,
                            &[a, Imm(offset)],
                        )
                        .map(drop);
                }
                (if signed { op::V_BFE_I32_e64 } else { op::V_BFE_U32_e64 }, &[a, Imm(offset), Imm(width)])
            }
            op::S_BCNT1_I32_B64 => {
                let [low, high] = self.halves(a)?;
                (op::V_BCNT_U32_B32_e64, &[high, self.value(op::S_BCNT1_I32_B32, &[low])?])
            }
            op::S_FF1_I32_B64 | op::S_FLBIT_I32_B64 => {
                let [low, high] = self.halves(a)?;
                let (scan, near, far) = if opcode == op::S_FF1_I32_B64 {
                    (op::S_FF1_I32_B32, low, high)
                } else {
                    (op::S_FLBIT_I32_B32, high, low)
                };
                // Setting bit 5 adds 32 to a position and leaves the -1 of "none" as it is.
                let far = self.value(scan, &[far])?;
                (op::V_MIN_U32_e64, &[self.value(scan, &[near])?, self.value(op::S_OR_B32, &[Imm(32), far])?])
            }
            op::S_CVT_HI_F32_F16 => {
                let high = self.value(op::S_LSHR_B32, &[a, Imm(16)])?;
                return self.expand(op::S_CVT_F32_F16, result, &[high]).map(drop);
            }
            _ => return self.pack(opcode, result, a, b),
        };
        self.translate(last, result, inputs)
    }

    /// One half of `a` below one half of `b`.
    fn pack(&mut self, opcode: Opcode, result: Operand, a: Operand, b: Operand) -> Result<()> {
        use Operand::Imm;
        let a_high = matches!(opcode, op::S_PACK_HL_B32_B16 | op::S_PACK_HH_B32_B16);
        let b_high = matches!(opcode, op::S_PACK_LH_B32_B16 | op::S_PACK_HH_B32_B16);
        if self.function.target.uses_true16() {
            let mut half = |source, high| {
                let dword = if is_vector(self.function, source) {
                    source
                } else {
                    self.copied(source, ClassId::VGPR_32)?
                };
                self.part(dword, if high { SubReg::HI16 } else { SubReg::LO16 })
            };
            let parts = [
                result,
                half(a, a_high)?,
                Operand::SubReg(SubReg::LO16),
                half(b, b_high)?,
                Operand::SubReg(SubReg::HI16),
            ];
            self.emit(op::REG_SEQUENCE, &parts);
            return Ok(());
        }
        let low = match (a_high, b_high) {
            (true, _) => self.value(op::S_LSHR_B32, &[a, Imm(16)])?,
            (false, false) => self.value(op::S_AND_B32, &[Imm(0xffff), a])?,
            (false, true) => a,
        };
        match b_high {
            true => self.translate(op::V_BFI_B32_e64, result, &[Imm(0xffff), low, b]),
            false => self.translate(op::V_LSHL_OR_B32_e64, result, &[b, Imm(16), low]),
        }
    }

    /// The operations with a 64-bit result whose halves depend on each other.
    fn wide_sequence(&mut self, opcode: Opcode, result: Operand, sources: &[Operand]) -> Result<()> {
        use Operand::Imm;
        let adds = matches!(opcode, op::S_ADD_U64_PSEUDO | op::S_ADD_U64);
        if adds && self.function.target.has(Feature::LSHL_ADD_U64_INST) {
            return self.translate(op::V_LSHL_ADD_U64_e64, result, &[sources[0], Imm(0), sources[1]]);
        }
        let [a_low, a_high] = self.halves(sources[0])?;
        let halves = match opcode {
            op::S_BREV_B64 => [self.value(op::S_BREV_B32, &[a_high])?, self.value(op::S_BREV_B32, &[a_low])?],
            op::S_BFE_I64 => {
                let low = match self.bit_field(sources[1])? {
                    (_, 32) => self.copied(a_low, ClassId::VGPR_32)?,
                    (_, width) => self.compute(op::V_BFE_I32_e64, &[a_low, Imm(0), Imm(width)])?,
                };
                [low, self.value(op::S_ASHR_I32, &[low, Imm(31)])?]
            }
            op::S_MUL_U64 | op::S_MUL_U64_U32_PSEUDO | op::S_MUL_I64_I32_PSEUDO => {
                let [b_low, b_high] = self.halves(sources[1])?;
                let upper =
                    if opcode == op::S_MUL_I64_I32_PSEUDO { op::S_MUL_HI_I32 } else { op::S_MUL_HI_U32 };
                let mut high = self.value(upper, &[a_low, b_low])?;
                if opcode == op::S_MUL_U64 {
                    let cross = [
                        self.value(op::S_MUL_I32, &[a_high, b_low])?,
                        self.value(op::S_MUL_I32, &[a_low, b_high])?,
                    ];
                    let cross = self.value(op::S_ADD_I32, &cross)?;
                    high = self.value(op::S_ADD_I32, &[cross, high])?;
                }
                [self.value(op::S_MUL_I32, &[a_low, b_low])?, high]
            }
            _ => {
                let [b_low, b_high] = self.halves(sources[1])?;
                let (first, second) = if adds {
                    (op::V_ADD_CO_U32_e64, op::V_ADDC_U32_e64)
                } else {
                    (op::V_SUB_CO_U32_e64, op::V_SUBB_U32_e64)
                };
                let (carry, unused) = (self.new_mask(), Operand::def(self.new_mask()).with(RegFlags::DEAD));
                let low = self.compute(first, &[Operand::def(carry), a_low, b_low])?;
                [low, self.compute(second, &[unused, a_high, b_high, Operand::read(carry)])?]
            }
        };
        self.join(result, &halves);
        Ok(())
    }
}
