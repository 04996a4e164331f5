//! Walks the blocks that use the frame, and hands each instruction to the code that lowers its kind.

use super::access::{Place, SpillAccess, is_last_use};
use super::emitter::Emitter;
use super::pointers::pointer_scale;
use super::survey::{is_returning_call, switches_strict_mode};
use super::vector_spill::Transfer;
use crate::Result;
use crate::cfg::Cfg;
use crate::ir::{AnyReg, Block, Function, Inst, InstFlags, Operand, RegFlags, SlotKind};
use crate::limits::STACK_ALIGNMENT;
use amdgpu_opcodes::{SpillDirection, SpillFile, op};
use amdgpu_regs::Reg;
use cranelift_entity::SecondaryMap;

pub(super) fn rewrite_body(emitter: &mut Emitter, blocks: &[Block]) -> Result<()> {
    let pushed = pushed_on_entry(emitter.function);
    for &block in blocks {
        emitter.open_block(block);
        emitter.pushed = pushed[block];
        while let Some(inst) = emitter.next_inst() {
            let opcode = emitter.function.opcode(inst);
            let before = emitter.out.len();
            if matches!(opcode, op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN) {
                emitter.lower_call_sequence(inst);
            } else if is_returning_call(opcode) {
                emitter.push_call(inst);
            } else if !emitter
                .function
                .operands(inst)
                .iter()
                .any(|operand| matches!(operand, Operand::Slot(_)))
            {
                emitter.widened = switches_strict_mode(opcode).unwrap_or(emitter.widened);
                emitter.push(inst);
            } else if opcode.is_debug() {
                emitter.lower_debug_value(inst);
            } else if let Some(spill) = SpillAccess::of(emitter.function, inst) {
                emitter.lower_spill(inst, spill)?;
            } else {
                emitter.lower_frame_indices(inst)?;
            }
            if emitter.function[inst].flags.contains(InstFlags::BUNDLED) && emitter.out[before..] != [inst] {
                return Err(
                    emitter.error("this frame index needs more instructions, which a bundle has no room for")
                );
            }
        }
        emitter.function[block].insts = std::mem::take(&mut emitter.out);
    }
    Ok(())
}

/// How far `inst` moves the stack pointer, if it starts or ends a call sequence.
fn stack_move(function: &Function, inst: Inst) -> i64 {
    let sign = match function.opcode(inst) {
        op::ADJCALLSTACKUP => 1,
        op::ADJCALLSTACKDOWN => -1,
        _ => return 0,
    };
    let bytes = function.operands(inst).first().and_then(|amount| u32::try_from(amount.imm()?).ok());
    let room = u64::from(bytes.unwrap_or(0)).next_multiple_of(STACK_ALIGNMENT.into());
    sign * room as i64 * pointer_scale(&function.target)
}

/// How far the call sequences that are open at the start of each block have moved the stack pointer.
fn pushed_on_entry(function: &Function) -> SecondaryMap<Block, i64> {
    let mut pushed = SecondaryMap::new();
    if function.frame.max_call_frame_size != Some(0) {
        for &block in Cfg::new(function).order() {
            let moved: i64 = function[block].insts.iter().map(|&inst| stack_move(function, inst)).sum();
            let at_end = pushed[block] + moved;
            function[block].succs.iter().for_each(|edge| pushed[edge.to] = at_end);
        }
    }
    pushed
}

impl Emitter<'_> {
    fn lower_spill(&mut self, inst: Inst, spill: SpillAccess) -> Result<()> {
        let Some(reg) = self.spilled_register(inst, spill)? else { return Ok(()) };
        let place = Place { slot: spill.slot, offset: spill.offset };
        let transfer = Transfer {
            last_use: is_last_use(self.function, inst),
            ..Transfer::new(spill.kind.direction, reg, place)
        };
        match spill.kind.file {
            SpillFile::Sgpr => self.lower_scalar_spills(spill.kind.direction),
            SpillFile::WwmVgpr | SpillFile::WwmAv => self.transfer_all_lanes(transfer),
            SpillFile::Vgpr | SpillFile::Agpr | SpillFile::Av => self.transfer(transfer),
        }
    }

    /// Lowers the run of scalar saves, or of scalar restores, that starts here.
    fn lower_scalar_spills(&mut self, direction: SpillDirection) -> Result<()> {
        let (mut tuples, mut length) = (Vec::new(), 0);
        while let Some(inst) = self.peek(length)
            && let Some(spill) = SpillAccess::of(self.function, inst)
            && (spill.kind.file, spill.kind.direction) == (SpillFile::Sgpr, direction)
        {
            tuples.extend(self.spilled_register(inst, spill)?.map(|reg| (reg, spill.slot)));
            length += 1;
        }
        self.transfer_scalars(direction, &tuples)?;
        (1..length).for_each(|_| _ = self.next_inst());
        Ok(())
    }

    /// The register of a well-formed spill; `None` if there is nothing to save.
    fn spilled_register(&self, inst: Inst, spill: SpillAccess) -> Result<Option<Reg>> {
        let object = &self.function.frame.objects[spill.slot];
        let inside =
            spill.offset >= 0 && spill.offset <= i64::from(object.size) - i64::from(spill.kind.bits / 8);
        if !inside || object.kind == SlotKind::Dead {
            return Err(self.function.error_at(inst, "the spill lies outside its slot"));
        }
        let is_scalar = spill.kind.file == SpillFile::Sgpr;
        let reg =
            spill.register.phys().filter(|reg| reg.bits() == spill.kind.bits && reg.is_scalar() == is_scalar);
        let reg = reg.ok_or_else(|| {
            self.function.error_at(inst, "the register is not of the kind that this spills")
        })?;
        Ok((!spill.is_store() || !spill.register.flags.contains(RegFlags::UNDEF)).then_some(reg))
    }

    /// Stack arguments lie at the stack pointer, in the callee's frame. Only a call sequence that asks
    /// for room besides moves the pointer.
    fn lower_call_sequence(&mut self, inst: Inst) {
        let delta = stack_move(self.function, inst);
        if let Some(stack) = self.pointers.stack.filter(|_| delta != 0) {
            self.add_to_pointer(stack, stack, delta);
            self.pushed += delta;
        }
    }

    /// Restates a `DBG_VALUE` of a stack object as one of its pointer. Any other becomes unknown.
    fn lower_debug_value(&mut self, inst: Inst) {
        if let &[Operand::Slot(slot), indirect, variable, Operand::Other(expression)] =
            self.function.operands(inst)
            && self.function.opcode(inst) == op::DBG_VALUE
            && self.function.frame.objects[slot].kind != SlotKind::Dead
            && let address = self.address_of(slot.into())
            && let Some(pointer) = address.pointer
            && let Some(rest) = self.function.text.get(expression).strip_prefix("!DIExpression(")
            && (indirect.imm().is_some() || rest == ")")
        {
            let mut steps = Vec::new();
            if !self.target.uses_flat_scratch() {
                steps.push(format!("DW_OP_constu, {}, DW_OP_shr", self.target.wave_size().ilog2()));
            }
            steps.push(format!("DW_OP_plus_uconst, {}", address.offset));
            steps.extend(indirect.imm().is_none().then(|| "DW_OP_stack_value".to_owned()));
            let text =
                format!("!DIExpression({}{}{rest}", steps.join(", "), if rest == ")" { "" } else { ", " });
            let expression = Operand::Other(self.function.text.add(text));
            self.function.set_operands(
                inst,
                &[Operand::read(pointer).with(RegFlags::DEBUG), indirect, variable, expression],
            );
        }
        for operand in
            self.function.operands_mut(inst).iter_mut().filter(|operand| matches!(operand, Operand::Slot(_)))
        {
            *operand = Operand::read(AnyReg::None);
        }
        self.push(inst);
    }
}
