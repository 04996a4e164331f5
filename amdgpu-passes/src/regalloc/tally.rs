//! Counts the code that allocation has added.

use super::analysis::flow::BlockOrder;
use super::notes::{Note, What};
use crate::Result;
use crate::ir::{Block, EntityRef, Function};
use crate::options::Deny;
use crate::report::{Action, Spills, Storage};
use amdgpu_opcodes::op;
use rustc_hash::FxHashSet;

/// A noted instruction that is in the finished function.
#[derive(Clone, Copy)]
pub struct Added<'a> {
    pub note: &'a Note,
    pub block: Block,
    pub action: Action,
    pub dwords: u16,
}

impl Added<'_> {
    fn is_scratch(&self) -> bool {
        matches!(self.action, Action::Spill(Storage::Scratch) | Action::Reload(Storage::Scratch))
    }
}

/// The noted instructions that are left, in layout order.
pub fn added<'a>(function: &'a Function, notes: &'a [Note]) -> impl Iterator<Item = Added<'a>> {
    let mut note_of = vec![None; if notes.is_empty() { 0 } else { function.inst_count() }];
    notes.iter().for_each(|note| note_of[note.inst.index()] = Some(note));
    let blocks = function.layout.iter().filter(|_| !notes.is_empty());
    let insts = blocks.flat_map(|&block| function[block].insts.iter().map(move |&inst| (block, inst)));
    insts.filter_map(move |(block, inst)| {
        let note = note_of[inst.index()]?;
        let storage = match function.opcode(inst) {
            op::IMPLICIT_DEF => return None,
            op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR => Storage::Lane,
            op::COPY => Storage::Agpr,
            _ => Storage::Scratch,
        };
        let action = match note.what {
            What::Store => Action::Spill(storage),
            What::Load => Action::Reload(storage),
            What::Recompute => Action::Recompute,
            What::Move => Action::Copy,
        };
        let dwords =
            function.operands(inst).first().and_then(|operand| operand.phys()).map_or(1, |reg| reg.dwords());
        Some(Added { note, block, action, dwords })
    })
}

/// Fails at the first spill to memory that `deny` forbids.
pub fn enforce(function: &Function, order: &BlockOrder, notes: &[Note], deny: Deny) -> Result<()> {
    let least_depth = match deny {
        Deny::Nothing => return Ok(()),
        Deny::LoopSpills => 1,
        Deny::Spills => 0,
    };
    let mut denied = added(function, notes)
        .filter(|found| found.is_scratch() && order.loops.depth(found.block) >= least_depth);
    let Some(first) = denied.next() else { return Ok(()) };
    let dwords = denied.fold(u32::from(first.dwords), |sum, found| sum + u32::from(found.dwords));
    let place = if least_depth > 0 { " inside loops" } else { "" };
    let message = format_args!(
        "{dwords} dwords of scratch are stored or loaded{place}, first here, and such spills are denied"
    );
    Err(function.error_at(first.note.inst, message))
}

pub fn count(function: &Function, order: &BlockOrder, notes: &[Note]) -> Spills {
    let mut spills = Spills::default();
    let (mut scalars, mut vectors) = (0, FxHashSet::default());
    let mut lanes = FxHashSet::default();
    for found @ Added { note, block, action, dwords } in added(function, notes) {
        let operands = function.operands(note.inst);
        *match action {
            Action::Spill(Storage::Scratch) => &mut spills.scratch_stores,
            Action::Reload(Storage::Scratch) => &mut spills.scratch_loads,
            Action::Spill(Storage::Lane) => &mut spills.lane_stores,
            Action::Reload(Storage::Lane) => &mut spills.lane_loads,
            Action::Spill(Storage::Agpr) | Action::Reload(Storage::Agpr) => &mut spills.agpr_moves,
            Action::Recompute => &mut spills.recomputed,
            Action::Copy => &mut spills.moves,
        } += u32::from(dwords);
        if found.is_scratch() && order.loops.depth(block) > 0 {
            spills.scratch_in_loops += u32::from(dwords);
        }
        match (action, operands) {
            (Action::Spill(Storage::Lane), [vgpr, _, lane, ..]) => {
                scalars += u32::from(lanes.insert((vgpr.phys(), lane.imm())))
            }
            (Action::Spill(Storage::Scratch), [data, slot, _, offset, ..])
                if data.phys().is_some_and(|reg| reg.is_vector()) =>
            {
                vectors.extend(
                    (0..i64::from(dwords)).map(|dword| (*slot, offset.imm().unwrap_or(0) / 4 + dword)),
                );
            }
            (Action::Spill(Storage::Scratch), _) => scalars += 1,
            _ => {}
        }
    }
    Spills { spilled_sgprs: scalars, spilled_vgprs: vectors.len() as u32, ..spills }
}
