//! Turns the copies to and from the storage banks into lane moves and spill instructions.

use super::analysis::Analysis;
use super::analysis::flow::{BlockOrder, Flow};
use super::bank::{Bank, Home, Homes};
use super::edits::{erase, undefine};
use crate::Result;
use crate::ir::{Function, Inst, Operand, RegFlags, RegOperand, Slot, VReg};
use crate::spill_pseudo::build_spill;
use amdgpu_opcodes::{SpillDirection, op};
use amdgpu_regs::Reg;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A copy between a register and storage.
#[derive(Clone, Copy)]
struct StorageCopy {
    is_store: bool,
    register: RegOperand,
    reg: Reg,
    slot: VReg,
    /// The first half of the slot that it touches.
    half: u16,
}

fn storage_copy(function: &Function, homes: &Homes, home: Home, inst: Inst) -> Option<StorageCopy> {
    let &[Operand::Reg(to), Operand::Reg(from)] = function.operands(inst) else { return None };
    let in_storage = |operand: RegOperand| operand.virt().filter(|&vreg| homes.of(vreg) == home);
    let (slot, stored, register) =
        in_storage(to).map(|slot| (slot, to, from)).or_else(|| Some((in_storage(from)?, from, to)))?;
    Some(StorageCopy {
        is_store: stored.is_def(),
        register,
        reg: register.phys()?,
        slot,
        half: stored.sub.first_half(),
    })
}

/// The lane of each copy to or from the lane bank. Values share a lane when their lives don't meet.
#[derive(Debug, Default)]
pub struct Lanes {
    of_copy: Vec<(Inst, u32)>,
    pub count: u32,
}

impl Lanes {
    pub fn assign(function: &mut Function, homes: &Homes, order: &BlockOrder) -> Result<Self> {
        let bank = Bank::storage(Home::Lane, false);
        let Analysis { program, live, .. } =
            *Analysis::new(function, homes, &bank, Flow::of_wave(function, order))?;
        let span = |value: u32| Some((live.life(value).next()?.start, live.life(value).last()?.end, value));
        let mut spans: Vec<_> = (0..live.values.len() as u32).filter_map(span).collect();
        spans.sort_unstable();
        let mut lanes = Self::default();
        let mut lane_of = vec![0; live.values.len()];
        let mut ends = BinaryHeap::new();
        for (start, end, value) in spans {
            let lane = match ends.peek() {
                Some(&Reverse((free_from, lane))) if free_from <= start => ends.pop().map_or(lane, |_| lane),
                _ => std::mem::replace(&mut lanes.count, ends.len() as u32 + 1),
            };
            lane_of[value as usize] = lane;
            ends.push(Reverse((end, lane)));
        }
        for (id, op) in
            (0..).zip(&program.ops[..program.len()]).filter(|&(id, _)| !program.accesses_of(id).is_empty())
        {
            match program.cells_of_op(id).first().filter(|cell| !cell.is_hole()) {
                Some(cell) => lanes.of_copy.push((op.inst, lane_of[cell.value() as usize])),
                None => drop_transfer(function, op.inst),
            }
        }
        Ok(lanes)
    }

    /// Writes the lane moves. Lanes beyond `vgprs` stay copies, for [`lower_to_memory`].
    pub fn lower(&self, function: &mut Function, homes: &Homes, vgprs: &[Reg]) {
        let wave_size = u32::from(function.target.wave_size());
        for &(inst, lane) in &self.of_copy {
            let (Some(copy), Some(&vgpr)) =
                (storage_copy(function, homes, Home::Lane, inst), vgprs.get((lane / wave_size) as usize))
            else {
                continue;
            };
            let lane = Operand::Imm((lane % wave_size).into());
            if copy.is_store {
                let others = Operand::Reg(RegOperand {
                    tied_def: Some(0),
                    ..RegOperand::new(vgpr, RegFlags::empty())
                });
                function[inst].opcode = op::SI_SPILL_S32_TO_VGPR;
                function.set_operands(inst, &[Operand::def(vgpr), Operand::Reg(copy.register), lane, others]);
            } else {
                function[inst].opcode = op::SI_RESTORE_S32_FROM_VGPR;
                function.set_operands(inst, &[Operand::Reg(copy.register), Operand::read(vgpr), lane]);
            }
        }
    }
}

/// Removes a store that nothing loads, or a load of what nothing has stored.
fn drop_transfer(function: &mut Function, inst: Inst) {
    if function.operands(inst)[0].phys().is_some() { undefine(function, inst) } else { erase(function, inst) }
}

/// Turns the remaining copies to and from storage into spill instructions, as wide as their neighbours allow.
#[inline(never)]
pub fn lower_to_memory(function: &mut Function, homes: &Homes) -> Result<()> {
    let copy_of = |function: &Function, inst: Inst| {
        let is_copy = function.opcode(inst) == op::COPY;
        [Home::Scratch, Home::Lane]
            .into_iter()
            .filter(|_| is_copy)
            .find_map(|home| storage_copy(function, homes, home, inst))
    };
    // A slot covers only the dwords of its register that are spilled. Scalar spills take no offset.
    let key = |copy: &StorageCopy| (copy.slot, if copy.reg.is_vector() { 0 } else { copy.half });
    let mut extents: FxHashMap<(VReg, u16), (u16, u16, Option<Slot>)> = FxHashMap::default();
    for copy in function.all_insts().filter_map(|inst| copy_of(function, inst)) {
        let dword = copy.half / 2;
        let (first, end, _) = extents.entry(key(&copy)).or_insert((dword, dword, None));
        (*first, *end) = (dword.min(*first), (dword + copy.reg.dwords()).max(*end));
    }
    for index in 0..function.layout.len() {
        let insts = function[function.layout[index]].insts.clone();
        let mut rest = &insts[..];
        while let [inst, following @ ..] = rest {
            rest = following;
            let Some(mut copy) = copy_of(function, *inst) else { continue };
            if copy.is_store && !copy.register.reads() {
                erase(function, *inst);
                continue;
            }
            while let Some(next) = rest
                .first()
                .and_then(|&next| copy_of(function, next))
                .filter(|next| extends(function, &copy, next))
            {
                copy.reg = Reg::new(copy.reg.file(), copy.reg.index(), copy.reg.dwords() + next.reg.dwords());
                erase(function, rest[0]);
                rest = &rest[1..];
            }
            let Some((first, end, slot)) = extents.get_mut(&key(&copy)) else { continue };
            let slot = *slot.get_or_insert_with(|| function.frame.new_spill_slot((*end - *first).into()));
            write_spill(function, *inst, &copy, slot, 2 * (copy.half - 2 * *first))?;
        }
    }
    Ok(())
}

/// Whether `next` goes on where `copy` ends, in the register and in the slot, within one memory access.
fn extends(function: &Function, copy: &StorageCopy, next: &StorageCopy) -> bool {
    const WIDEST_ACCESS: u16 = 4;
    let (reg, dwords) = (copy.reg, copy.reg.dwords() + 1);
    let adjacent = reg.is_vector()
        && !reg.is_half()
        && next.reg == Reg::new(reg.file(), reg.end(), 1)
        && next.half == copy.half + reg.halves();
    adjacent
        && (next.is_store, next.slot) == (copy.is_store, copy.slot)
        && (next.register.reads() || !next.is_store)
        && dwords <= WIDEST_ACCESS
        && reg.index().is_multiple_of(function.target.tuple_alignment(reg.file(), dwords))
}

/// Turns `inst` into the spill instruction for `copy`.
fn write_spill(
    function: &mut Function,
    inst: Inst,
    copy: &StorageCopy,
    slot: Slot,
    offset: u16,
) -> Result<()> {
    let direction = if copy.is_store { SpillDirection::Save } else { SpillDirection::Restore };
    let built = build_spill(function, direction, copy.reg, slot, offset)?;
    let (data, operands) = (function[built], function.operands(built).to_vec());
    (function[inst].opcode, function[inst].memory) = (data.opcode, data.memory);
    function.set_operands(inst, &operands);
    Ok(())
}
