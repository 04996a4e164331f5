//! What calls and returns do to claims.

use super::claims::Loss;
use super::steps::new_claim;
use super::{Problem, Prover};
use crate::check::lanes::LaneSet;
use crate::check::program::{Kind, Op, Reach, Side, Span};
use crate::check::verdict::Checked;
use crate::ir::Inst;
use crate::limits::realigns_stack;
use amdgpu_regs::{File, Reg, RegSet};

impl<const W: usize> Prover<'_, W> {
    /// Passes a call or a return, but for its operands.
    #[inline(never)]
    pub(super) fn leave(&mut self, new: &Op, old: &Op, first: bool) -> Checked {
        if new.kind == Kind::Return && first && !self.ends_wave(new.inst) {
            self.claim_callers_registers(new.inst)?;
        }
        self.clobber(Side::After, new)?;
        self.clobber(Side::Before, old)
    }

    /// Whether no caller runs after `exit`.
    fn ends_wave(&self, exit: Inst) -> bool {
        self.problem.after.function.opcode(exit).name().starts_with("S_ENDPGM")
    }

    /// Claims that the caller gets back what the contract says.
    fn claim_callers_registers(&mut self, exit: Inst) -> Checked {
        let Problem { after, units, contract, .. } = self.problem;
        let results: RegSet = after
            .function
            .reg_operands(exit)
            .filter(|operand| operand.is_implicit())
            .filter_map(|operand| operand.phys())
            .collect();
        let (all, active) = (self.stretch.all, self.stretch.active - self.stretch.borrowed);
        let changed = after.program.written | after.program.clobbered;
        let widely_changed = match after.function.info.is_whole_wave_function {
            true => changed,
            false if contract.kept_when_inactive.is_empty() => RegSet::EMPTY,
            false => *self.wide_writes.get_or_insert_with(|| {
                after.program.wide_writes(after.function).map(|write| write.1).collect()
            }),
        };
        let existing = RegSet::EMPTY.with_range(File::Vgpr, 0..after.function.target.addressable(File::Vgpr));
        let existing = existing.with_range(File::Agpr, 0..after.function.target.addressable(File::Agpr));
        let kept_when_inactive = contract.kept_when_inactive & widely_changed & existing;
        let kept = contract.kept - (results - contract.linkage);
        for reg in (kept & changed | kept_when_inactive).iter() {
            let lanes = match (kept.contains(reg), reg.is_scalar() || kept_when_inactive.contains(reg)) {
                (true, true) => all,
                (true, false) => active,
                (false, _) => all - active,
            };
            for unit in units.all_of(reg) {
                self.add(new_claim(
                    exit,
                    [unit, if contract.is_as_input { unit } else { unit.at_entry() }],
                    lanes,
                    LaneSet::EMPTY,
                ))?;
            }
        }
        Ok(())
    }

    /// Passes what a call does to the registers that its mask doesn't preserve. A callee leaves
    /// inactive lanes alone.
    fn clobber(&mut self, side: Side, call: &Op) -> Checked {
        let Problem { before, after, units, reserved, .. } = self.problem;
        let function = if side == Side::After { after.function } else { before.function };
        let Some(preserved) =
            function.operands(call.inst).iter().find_map(|&operand| function.preserved_by(operand))
        else {
            return Ok(());
        };
        let numbered =
            (!preserved - *reserved) - RegSet::of(&[Reg::new(File::Special, 0, File::Special.capacity())]);
        // Being set aside for one job doesn't keep a register from the callee.
        let info = &function.info;
        let base_pointer = realigns_stack(function).then_some(Reg::BASE_POINTER);
        let singles =
            [base_pointer, info.sgpr_for_exec_copy, info.vgpr_for_agpr_copy, info.long_branch_reserved_reg];
        let mut set_aside: RegSet =
            singles.into_iter().flatten().chain(info.wwm_reserved_regs.iter().copied()).collect();
        // With a small budget, the registers for EXEC lie inside those for the descriptor.
        info.scratch_rsrc_reg.inspect(|&descriptor| set_aside.remove(descriptor));
        let clobbered = numbered | (set_aside - preserved) | RegSet::of(&[Reg::VCC, Reg::SCC, Reg::M0]);
        for reg in clobbered.iter() {
            let reach = if reg.is_vector() { Reach::Active } else { Reach::Scalar };
            for unit in units.all_of(reg) {
                if self.claims.mentions(side, unit) {
                    self.take(side, call, Span { first: unit, len: 1, reach }, unit);
                    self.spoil(side, call, unit, 0, Loss::Overwritten);
                    self.put_back()?;
                }
            }
        }
        Ok(())
    }
}
