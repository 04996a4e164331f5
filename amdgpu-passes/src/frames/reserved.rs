//! Moves the registers that were set aside at the top of a file down beside those in use, so that
//! they don't raise the register count.

use super::entry;
use super::layout::has_objects;
use super::survey::{Survey, lowest};
use crate::calls::promised;
use crate::ir::{AnyReg, Function};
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
    let uses_agprs = mover.survey.named.end(File::Agpr) > 0;
    if let Some(old) =
        function.info.vgpr_for_agpr_copy.filter(|_| uses_agprs && !target.has(Feature::GFX90A_INSTS))
    {
        function.info.vgpr_for_agpr_copy = Some(mover.lower(function, old, RegSet::EMPTY));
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
