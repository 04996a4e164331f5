//! Gives accesses to far stack objects a virtual base register to share.
//!
//! **Needs** code with virtual registers, before allocation. **Guarantees** that the local objects keep
//! their distances in the frame, and that an access through a base register has a legal offset. An
//! access that would be alone on its base keeps its frame index. LLVM has done this before it hands a
//! function over; the pass is for code from other sources.

use super::address::is_legal_offset;
use super::frame_index::{address_operand, plain_addition};
use crate::ir::{Block, Function, Inst, Operand, RegFlags, Slot, SlotKind, VReg};
use crate::query::{is_operand_legal, named_operand};
use amdgpu_opcodes::{Encoding, OpName, op};
use amdgpu_regs::{ClassId, Generation};

/// Where `inst` has its one frame index, and the constant that it adds to it.
fn indexed_operands(function: &Function, inst: Inst) -> Option<(usize, usize)> {
    let operands = function.operands(inst);
    let (index, constant) = match address_operand(function, inst) {
        Some(index) => (index, function.opcode(inst).operand_index(OpName::offset)?),
        None => {
            let first =
                plain_addition(function, inst).filter(|_| function.opcode(inst).is(Encoding::VALU))?;
            if operands[first].imm().is_some() { (first + 1, first) } else { (first, first + 1) }
        }
    };
    matches!((operands.get(index)?, operands.get(constant)?), (Operand::Slot(_), Operand::Imm(_)))
        .then_some((index, constant))
}

/// The constant that `inst`, an access to the frame or a vector addition, adds to its frame index.
#[doc(alias = "getFrameIndexInstrOffset", alias = "getScratchInstrOffset")]
pub fn folded_offset(function: &Function, inst: Inst) -> Option<i64> {
    function.operands(inst)[indexed_operands(function, inst)?.1].imm()
}

/// Whether `inst` can reach its stack object from a register that points `distance` bytes before it.
#[doc(alias = "isFrameOffsetLegal")]
pub fn is_frame_offset_legal(function: &Function, inst: Inst, distance: i64) -> bool {
    let Some(offset) = folded_offset(function, inst).map(|offset| offset + distance) else { return false };
    if address_operand(function, inst).is_some() {
        return is_legal_offset(&function.target, offset);
    }
    // The base is a VGPR, so the constant has the first source to itself.
    let first = function.opcode(inst).num_defs();
    !function.target.uses_flat_scratch()
        && crate::query::is_constant_legal(&function.target, function.opcode(inst), first, offset)
}

/// Whether `inst` gains from a base register, if its stack object lies `offset` bytes into the frame.
#[doc(alias = "needsFrameBaseReg")]
pub fn needs_frame_base(function: &Function, inst: Inst, offset: i64) -> bool {
    match named_operand(function, inst, OpName::offset) {
        _ if folded_offset(function, inst).is_none() => false,
        Some(_) => !is_frame_offset_legal(function, inst, offset),
        // With buffer scratch, each addition would shift the frame pointer again.
        None => !function.target.uses_flat_scratch() && !super::pointers::is_bottom_of_stack(function),
    }
}

/// Defines a register at the top of `block` that points `offset` bytes into `slot`. SCC must be dead there.
#[doc(alias = "materializeFrameBaseRegister")]
pub fn materialize_frame_base(function: &mut Function, block: Block, slot: Slot, offset: i64) -> VReg {
    let is_flat = function.target.uses_flat_scratch();
    let base = function.new_vreg(if is_flat { ClassId::SREG_32_XEXEC_HI } else { ClassId::VGPR_32 });
    let (result, slot, offset) = (Operand::def(base), Operand::Slot(slot), Operand::Imm(offset));
    let mut insts = Vec::new();
    if offset == Operand::Imm(0) {
        insts.push(function.build(if is_flat { op::S_MOV_B32 } else { op::V_MOV_B32_e32 }, &[result, slot]));
    } else {
        // An instruction has room for one literal, and the frame index may become one.
        let (class, mov) =
            if is_flat { (ClassId::SREG_32, op::S_MOV_B32) } else { (ClassId::VGPR_32, op::V_MOV_B32_e32) };
        let start = function.new_vreg(class);
        insts.push(function.build(mov, &[Operand::def(start), slot]));
        let add = match (is_flat, function.target.generation() >= Generation::Gfx9) {
            (true, _) => op::S_ADD_I32,
            (false, true) => op::V_ADD_U32_e32,
            (false, false) => op::V_ADD_CO_U32_e32,
        };
        let add = function.build(add, &[result, offset, Operand::read(start)]);
        for carry in function.operands_mut(add)[3..]
            .iter_mut()
            .filter(|operand| operand.reg().is_some_and(|reg| reg.is_def()))
        {
            *carry = carry.with(RegFlags::DEAD);
        }
        insts.push(add);
    }
    let phis = function[block].insts.iter().take_while(|&&inst| function.opcode(inst) == op::PHI).count();
    function[block].insts.splice(phis..phis, insts);
    base
}

/// Makes `inst` reach its stack object from `base`, which points `distance` bytes before it.
/// Returns false, and changes nothing, if it can't.
#[doc(alias = "resolveFrameIndex")]
pub fn resolve_frame_index(function: &mut Function, inst: Inst, base: VReg, distance: i64) -> bool {
    let found = indexed_operands(function, inst).zip(folded_offset(function, inst));
    let Some(((mut index, mut constant), offset)) =
        found.filter(|_| is_frame_offset_legal(function, inst, distance))
    else {
        return false;
    };
    if address_operand(function, inst).is_none() {
        (index, constant) = (index.max(constant), index.min(constant));
    }
    let old = (function.operands(inst)[index], function.operands(inst)[constant]);
    function.operands_mut(inst)[constant] = Operand::Imm(offset + distance);
    let legal = is_operand_legal(function, inst, index, Operand::read(base));
    let operands = function.operands_mut(inst);
    (operands[index], operands[constant]) =
        if legal { (Operand::read(base), operands[constant]) } else { old };
    legal
}

/// Fixes the distances between the local objects of `function`, and adds the base registers that pay.
#[doc(alias = "LocalStackSlotAllocation", alias = "requiresVirtualBaseRegisters")]
pub fn allocate_frame_bases(function: &mut Function) {
    let frame = &mut function.frame;
    for object in frame.objects.values_mut() {
        if object.kind == SlotKind::Default && !object.fixed && object.local_offset.is_none() {
            let offset = u64::from(frame.local_frame_size).next_multiple_of(object.align.max(1).into());
            let Ok(end) = u32::try_from(offset + u64::from(object.size)) else { continue };
            (object.local_offset, frame.local_frame_size) = (Some(offset as i64), end);
        }
    }

    // For each access that gains: its address in the block of locals, its object, and the object's offset.
    let mut users: Vec<(i64, Inst, Slot, i64)> = Vec::new();
    for inst in function.all_insts() {
        if let Some((index, _)) = indexed_operands(function, inst)
            && let Operand::Slot(slot) = function.operands(inst)[index]
            && let Some(start) = function.frame.objects[slot].local_offset
            && needs_frame_base(function, inst, start)
        {
            users.push((start + folded_offset(function, inst).unwrap_or(0), inst, slot, start));
        }
    }
    users.sort_by_key(|&(address, ..)| address);
    let mut rest = &users[..];
    while let Some(&(address, _, slot, start)) = rest.first() {
        let reached = rest
            .iter()
            .take_while(|&&(_, inst, _, start)| is_frame_offset_legal(function, inst, start - address));
        let (group, others) = rest.split_at(reached.count().max(1));
        if group.len() > 1 {
            let base = materialize_frame_base(function, function.layout[0], slot, address - start);
            for &(_, inst, _, start) in group {
                resolve_frame_index(function, inst, base, start - address);
            }
        }
        rest = others;
    }
}
