//! Builds the pseudo instructions that move a register to or from a stack slot.

use crate::Result;
use crate::ir::{Function, Inst, Operand, RegFlags, Slot};
use amdgpu_opcodes::{Opcode, SpillDirection, SpillFile};
use amdgpu_regs::{File, Reg};

/// Makes the instruction that saves `reg` at `offset` bytes into `slot`, or restores it. It is in no block
/// yet. A scalar register takes no offset.
pub(crate) fn build_spill(
    function: &mut Function,
    direction: SpillDirection,
    reg: Reg,
    slot: Slot,
    offset: u16,
) -> Result<Inst> {
    let file = match reg.file() {
        File::Vgpr => SpillFile::Vgpr,
        File::Agpr => SpillFile::Agpr,
        _ => SpillFile::Sgpr,
    };
    let (opcode, data, access, side) = match direction {
        SpillDirection::Save => (Opcode::spill_save(file, reg.bits()), Operand::read(reg), "store", "into"),
        SpillDirection::Restore => {
            (Opcode::spill_restore(file, reg.bits()), Operand::def(reg), "load", "from")
        }
    };
    let opcode = opcode.ok_or_else(|| function.error(format_args!("{reg} can't be spilled")))?;
    let stack = Operand::read(function.info.stack_ptr_offset_reg.unwrap_or(Reg::SP_REG));
    let inst = if reg.is_scalar() {
        function.info.has_spilled_sgprs = true;
        let inst = function.build(opcode, &[data, Operand::Slot(slot)]);
        function.push_operand(inst, stack.with(RegFlags::IMPLICIT));
        inst
    } else {
        function.info.has_spilled_vgprs = true;
        function.build(opcode, &[data, Operand::Slot(slot), stack, Operand::Imm(offset.into())])
    };
    let plus = if offset == 0 { String::new() } else { format!(" + {offset}") };
    let memory = format_args!("({access} (s{}) {side} {slot}{plus}, align 4, addrspace 5)", reg.bits());
    function[inst].memory = function.text.add(memory);
    Ok(inst)
}
