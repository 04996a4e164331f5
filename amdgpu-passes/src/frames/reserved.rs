//! Moves the registers that were set aside at the top of a file down beside those in use, so that
//! they don't raise the register count.

use super::entry;
use super::layout::has_objects;
use super::survey::{Survey, lowest};
use crate::calls::promised;
use crate::ir::{AnyReg, Function, RegOperand};
use amdgpu_opcodes::op;
use amdgpu_regs::{Feature, File, Reg, RegSet};

/// Afterwards `survey` counts each reserved register that is or may be used as named and written.
pub(super) fn lower_reserved_registers(
    function: &mut Function,
    survey: &mut Survey,
    allocatable: &mut RegSet,
) {
    let mut mover = Mover { unused: *allocatable - survey.named - promised(function), survey, allocatable };
    let (target, is_entry) = (function.target, function.attributes.calling_conv.is_entry());

    let descriptor = function.info.scratch_rsrc_reg.filter(|_| is_entry && !target.uses_flat_scratch());
    if let Some(old) = descriptor.filter(|&reg| has_objects(function) || mover.survey.named.overlaps(reg)) {
        // The prologue fills the descriptor before it has read all its inputs.
        let avoided = entry::scratch_inputs(function) | mover.survey.call_clobbered;
        let preloaded = entry::preloaded_descriptor(function);
        let new = match preloaded
            .filter(|&reg| reg == old || (mover.unused - mover.survey.call_clobbered).contains(reg))
        {
            Some(preloaded) => mover.rename(function, old, preloaded),
            None => mover.lower(function, old, avoided),
        };
        function.info.scratch_rsrc_reg = Some(new);
    }

    // With a small budget, the registers for EXEC lie inside those for the descriptor.
    let apart =
        |reg: &Reg| function.info.scratch_rsrc_reg.is_none_or(|descriptor| !descriptor.overlaps(*reg));
    let needed = |reg: &Reg| mover.survey.named.overlaps(*reg) || mover.survey.has_whole_wave_spills;
    let exec_copy = function.info.sgpr_for_exec_copy.filter(apart).filter(needed);
    function.info.sgpr_for_exec_copy = exec_copy.map(|old| mover.lower(function, old, RegSet::EMPTY));
    if let Some(old) = function.info.long_branch_reserved_reg {
        function.info.long_branch_reserved_reg = Some(mover.lower(function, old, RegSet::EMPTY));
    }
    lower_whole_wave_registers(function, &mut mover);
    let uses_agprs = mover.survey.named.end(File::Agpr) > 0;
    if let Some(old) =
        function.info.vgpr_for_agpr_copy.filter(|_| uses_agprs && !target.has(Feature::GFX90A_INSTS))
    {
        function.info.vgpr_for_agpr_copy = Some(mover.lower(function, old, RegSet::EMPTY));
    }
}

/// Moves down the whole-wave VGPRs that lie above all others, as LLVM's allocator leaves them.
fn lower_whole_wave_registers(function: &mut Function, mover: &mut Mover) {
    loop {
        let end = mover.survey.named.end(File::Vgpr);
        let Some(&old) =
            function.info.wwm_reserved_regs.iter().find(|reg| reg.is_vgpr() && reg.index() + 1 == end)
        else {
            return;
        };
        let mut unused = *mover.allocatable - mover.survey.named;
        if !mover.survey.call_clobbered.contains(old) {
            unused -= mover.survey.call_clobbered;
        }
        let Some(new) = lowest(&unused, File::Vgpr, 1).filter(|new| new.index() < old.index()) else {
            return;
        };
        // An implicit operand is an argument, a result or an assembly constraint.
        let pins = |operand: RegOperand| {
            operand.phys().is_some_and(|reg| reg.overlaps(old) && (reg != old || operand.is_implicit()))
        };
        let is_pinned = |inst| {
            function.reg_operands(inst).any(pins)
                || function.opcode(inst) == op::INLINEASM && function.reads(inst, old)
        };
        if function.all_insts().any(is_pinned) || function.live_ins.iter().any(|(reg, _)| reg.overlaps(old)) {
            return;
        }
        mover.rename(function, old, new);
        let info = &mut function.info;
        info.wwm_reserved_regs
            .iter_mut()
            .chain(&mut info.spill_phys_vgprs)
            .filter(|reg| **reg == old)
            .for_each(|reg| *reg = new);
    }
}

struct Mover<'a> {
    survey: &'a mut Survey,
    allocatable: &'a mut RegSet,
    unused: RegSet,
}

impl Mover<'_> {
    fn lower(&mut self, function: &mut Function, old: Reg, avoided: RegSet) -> Reg {
        let found = lowest(&(self.unused - avoided), old.file(), old.dwords());
        self.rename(function, old, found.filter(|new| new.index() < old.index()).unwrap_or(old))
    }

    fn rename(&mut self, function: &mut Function, old: Reg, new: Reg) -> Reg {
        if new != old && self.survey.named.overlaps(old) {
            let moved = |reg: Reg| old.sub_index_of(reg).and_then(|part| new.sub(part));
            for block in function.layout.clone() {
                for position in 0..function[block].insts.len() {
                    let inst = function[block].insts[position];
                    for operand in
                        function.operands_mut(inst).iter_mut().filter_map(|operand| operand.reg_mut())
                    {
                        operand.reg = operand.phys().and_then(moved).map_or(operand.reg, AnyReg::Phys);
                    }
                }
                function[block].live_ins.retain(|live_in| !old.contains(live_in.reg));
            }
            self.survey.named.remove(old);
            self.survey.written.remove(old);
        }
        self.survey.named.insert(new);
        self.survey.written.insert(new);
        self.unused.remove(new);
        self.allocatable.remove(new);
        new
    }
}
