//! Replaces the frame indices of ordinary instructions: by address fields where the instruction
//! accesses the frame, and otherwise by a constant, a pointer or a temporary.

use super::access::Place;
use super::address::{Addressing, FrameAddress, Modes};
use super::emitter::Emitter;
use super::scalar_spill::Loan;
use crate::Result;
use crate::ir::{Function, Inst, InstFlags, Operand, RegFlags, SlotKind};
use crate::query::{explicit_operands, is_operand_legal, named_operand};
use amdgpu_opcodes::{BufferAddressing, Encoding, OpName, Opcode, ScratchAddressing, op};
use amdgpu_regs::{File, Reg};
use smallvec::SmallVec;

/// The operand through which `inst` accesses the frame, if a pointer can take its place.
pub(super) fn address_operand(function: &Function, inst: Inst) -> Option<usize> {
    let opcode = function.opcode(inst);
    if function.target.uses_flat_scratch() {
        return opcode.operand_index(OpName::saddr).filter(|_| opcode.is(Encoding::FLAT_SCRATCH));
    }
    let plain =
        opcode.is(Encoding::MUBUF) && named_operand(function, inst, OpName::soffset) == Some(Operand::Imm(0));
    opcode
        .operand_index(OpName::vaddr)
        .filter(|_| plain && opcode.buffer_addressing() == Some(BufferAddressing::Offen))
}

/// If `inst` only adds its two sources: the position of the first.
pub(super) fn plain_addition(function: &Function, inst: Inst) -> Option<usize> {
    let opcode = function.opcode(inst);
    let adds = matches!(
        opcode,
        op::S_ADD_I32
            | op::S_ADD_U32
            | op::V_ADD_U32_e32
            | op::V_ADD_U32_e64
            | op::V_ADD_CO_U32_e32
            | op::V_ADD_CO_U32_e64
    );
    (adds && has_one_result(function, inst)).then(|| opcode.num_defs())
}

/// Whether nothing reads the carry of `inst`, and it neither clamps nor has operands beyond its opcode's.
fn has_one_result(function: &Function, inst: Inst) -> bool {
    let opcode = function.opcode(inst);
    let stated = opcode.operands().len() + opcode.implicit_defs().len() + opcode.implicit_uses().len();
    let carries =
        function.reg_operands(inst).skip(1).any(|reg| reg.is_def() && !reg.flags.contains(RegFlags::DEAD));
    let clamps = named_operand(function, inst, OpName::clamp).is_some_and(|clamp| clamp != Operand::Imm(0));
    !carries && !clamps && function.operands(inst).len() == stated
}

impl Emitter<'_> {
    pub fn lower_frame_indices(&mut self, inst: Inst) -> Result<()> {
        let mut uses = SmallVec::<[(usize, Place); 2]>::new();
        for (index, &operand) in self.function.operands(inst).iter().enumerate() {
            let Operand::Slot(slot) = operand else { continue };
            if matches!(self.function.frame.objects[slot].kind, SlotKind::Dead | SlotKind::VariableSized) {
                return Err(self.error("this stack object has no fixed place in the frame"));
            }
            uses.push((index, slot.into()));
        }
        if let [(index, place)] = uses[..] {
            if address_operand(self.function, inst) == Some(index) {
                return self.lower_access(inst, place);
            }
            if self.fold(inst, index, self.address_of(place))? {
                return Ok(());
            }
        }
        let mut loans = SmallVec::<[Loan; 2]>::new();
        for (index, place) in uses {
            let operand = self.operand_for(inst, index, self.address_of(place), &mut loans)?;
            self.function.operands_mut(inst)[index] = operand;
        }
        self.push(inst);
        if !loans.is_empty() && self.function.writes(inst, Reg::SCC) {
            let is_read = self.function.reg_operands(inst).any(|reg| {
                reg.is_def() && reg.phys() == Some(Reg::SCC) && !reg.flags.contains(RegFlags::DEAD)
            });
            if is_read { self.live().insert(Reg::SCC) } else { self.live().remove(Reg::SCC) }
        }
        loans.into_iter().rev().try_for_each(|loan| self.repay(loan))
    }

    fn lower_access(&mut self, inst: Inst, place: Place) -> Result<()> {
        let opcode = self.function.opcode(inst);
        let offset = named_operand(self.function, inst, OpName::offset).and_then(Operand::imm);
        let address =
            self.address_of(place.plus(offset.ok_or_else(|| self.error("the access has no offset"))?));
        let own_vector =
            named_operand(self.function, inst, OpName::vaddr).filter(|operand| operand.reg().is_some());
        let plain = Modes::plain(&self.target);
        let modes = if own_vector.is_some() { Modes { no_scalar: true, vector: false } } else { plain };
        self.reach(address, modes, |emitter, Addressing { scalar, vector, offset }| {
            let vector = vector.map(Operand::read).or(own_vector);
            let form = match (opcode.is(Encoding::MUBUF), scalar, vector) {
                (true, _, Some(_)) => Some(opcode),
                (true, _, None) => opcode.buffer_form(BufferAddressing::Offset),
                (false, Some(_), _) => Some(opcode),
                (false, None, Some(_)) => opcode.scratch_form(ScratchAddressing::Vector),
                (false, None, None) => opcode.scratch_form(ScratchAddressing::Immediate),
            };
            let form =
                form.ok_or_else(|| emitter.error("the access has no form that reaches this stack object"))?;
            let scalar = Some(scalar.map_or(Operand::Imm(0), Operand::read));
            let fields = [
                (OpName::vaddr, vector),
                (OpName::saddr, scalar),
                (OpName::soffset, scalar),
                (OpName::offset, Some(Operand::Imm(offset))),
            ];
            emitter.change_form(inst, form, &fields)?;
            emitter.push(inst);
            Ok(())
        })
    }

    /// Gives `inst` another opcode. Operands that aren't in `fields` carry over by name.
    fn change_form(&mut self, inst: Inst, form: Opcode, fields: &[(OpName, Option<Operand>)]) -> Result<()> {
        let mut operands = SmallVec::<[Operand; 12]>::new();
        for facts in form.operands() {
            let given = fields.iter().find(|field| Some(field.0) == facts.name).and_then(|field| field.1);
            let operand = given.or_else(|| named_operand(self.function, inst, facts.name?));
            operands.push(
                operand.ok_or_else(|| self.error(format_args!("it lacks an operand of {}", form.name())))?,
            );
        }
        operands
            .extend_from_slice(&self.function.operands(inst)[explicit_operands(self.function, inst).len()..]);
        self.function.set_operands(inst, &operands);
        self.function[inst].opcode = form;
        Ok(())
    }

    /// Replaces `inst` if its result is just an address, or its other source. Returns whether it did.
    fn fold(&mut self, inst: Inst, index: usize, mut address: FrameAddress) -> Result<bool> {
        let (opcode, operands) = (self.function.opcode(inst), self.function.operands(inst));
        let Some(result) = operands[0].phys().filter(|reg| reg.halves() == 2 && !reg.is_agpr()) else {
            return Ok(false);
        };
        let other = |first: usize| operands[if index == first { first + 1 } else { first }];
        let is_move = matches!(opcode, op::S_MOV_B32 | op::V_MOV_B32_e32 | op::V_MOV_B32_e64)
            && has_one_result(self.function, inst);
        let is_or = matches!(opcode, op::S_OR_B32 | op::V_OR_B32_e32 | op::V_OR_B32_e64)
            && has_one_result(self.function, inst);
        match plain_addition(self.function, inst).map(other) {
            _ if is_move => {}
            Some(Operand::Imm(constant)) => address.offset = (address.offset + constant) as i32 as i64,
            addend => {
                let source = addend.or(is_or.then(|| other(1))).filter(|source| source.phys().is_some());
                let Some(source) = source.filter(|_| address.pointer.is_none() && address.offset == 0) else {
                    return Ok(false);
                };
                if source.phys() != Some(result) {
                    // A copy, since later passes can forward that.
                    let copy = [operands[0], source, Operand::implicit(Reg::EXEC)];
                    self.function.set_operands(inst, &copy[..if result.is_vgpr() { 3 } else { 2 }]);
                    self.function[inst].opcode = op::COPY;
                    self.function[inst].flags &= InstFlags::BUNDLED;
                    self.push(inst);
                }
                return Ok(true);
            }
        }
        if !result.is_vgpr() && result.file() != File::Sgpr && address.pointer.is_some() {
            return Ok(false);
        }
        self.rewrite_as(inst, |emitter| emitter.form_address(result, address))?;
        Ok(true)
    }

    /// Emits `body` in place of `inst`. The last instruction that writes the result takes over its identity.
    fn rewrite_as(&mut self, inst: Inst, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (start, result) = (self.out.len(), self.function.operands(inst)[0]);
        body(self)?;
        let function = &mut *self.function;
        let writes_result = |new: &&mut Inst| {
            function.operands(**new)[0].reg().is_some_and(|reg| reg.is_def() && reg.phys() == result.phys())
        };
        if let Some(last) = self.out[start..].iter_mut().rfind(writes_result) {
            let mut operands = SmallVec::<[Operand; 8]>::from_slice(function.operands(*last));
            if operands.iter().all(|operand| operand.reg().is_none_or(|reg| reg.tied_def.is_none())) {
                operands[0] = result;
            }
            function.set_operands(inst, &operands);
            function[inst].opcode = function.opcode(*last);
            function[inst].flags &= InstFlags::BUNDLED;
            *last = inst;
        }
        Ok(())
    }

    /// An operand that holds `address` and is legal at `index` of `inst`.
    fn operand_for(
        &mut self,
        inst: Inst,
        index: usize,
        address: FrameAddress,
        loans: &mut SmallVec<[Loan; 2]>,
    ) -> Result<Operand> {
        let legal = |emitter: &Self, operand| is_operand_legal(emitter.function, inst, index, operand);
        let direct = match address.pointer {
            None => Some(Operand::Imm(address.offset)),
            Some(pointer) => {
                (address.offset == 0 && self.target.uses_flat_scratch()).then(|| Operand::read(pointer))
            }
        };
        if let Some(operand) = direct.filter(|&operand| legal(self, operand)) {
            return Ok(operand);
        }
        let fits = |emitter: &Self, reg: Reg| legal(emitter, Operand::read(reg));
        let reg = if let Some(result) = self.unread_result(inst).filter(|&reg| fits(self, reg)) {
            result
        } else {
            let free_sgpr = self.find_free(File::Sgpr, 1).is_some_and(|reg| fits(self, reg));
            let loan = if !free_sgpr && fits(self, Reg::vgpr(0)) {
                self.borrow_vgpr()?
            } else {
                let later = &self.function.operands(inst)[index + 1..];
                self.borrow_sgpr(!later.iter().any(|operand| matches!(operand, Operand::Slot(_))))?
            };
            let reg = loan.reg;
            loans.push(loan);
            if !fits(self, reg) {
                return Err(self.error("no register can hold a stack address in this operand"));
            }
            reg
        };
        self.form_address(reg, address)?;
        Ok(Operand::read(reg))
    }

    /// The result register of `inst`, if it is sure to be overwritten and nothing needs it before.
    fn unread_result(&self, inst: Inst) -> Option<Reg> {
        let opcode = self.function.opcode(inst);
        let result = self.function.operands(inst)[0]
            .reg()
            .filter(|reg| reg.is_def() && !reg.flags.contains(RegFlags::EARLY_CLOBBER))?;
        let reg =
            result.phys().filter(|reg| reg.halves() == 2 && matches!(reg.file(), File::Sgpr | File::Vgpr))?;
        let keeps_parts = opcode.is(Encoding::SDWA)
            || opcode.is(Encoding::DPP)
            || matches!(opcode, op::S_CMOV_B32 | op::S_CMOVK_I32);
        let is_alu = opcode.is(Encoding::VALU) || opcode.is(Encoding::SALU);
        let tied = self.function.reg_operands(inst).any(|operand| operand.tied_def.is_some());
        (is_alu && !keeps_parts && !tied && !self.function.reads(inst, reg)).then_some(reg)
    }
}
