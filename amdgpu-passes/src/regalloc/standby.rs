//! The registers that a function sets aside for later passes.
//!
//! No value gets one, but frame lowering moves each down beside the registers in use, where it counts
//! towards the occupancy.

use super::budget::Budget;
use crate::frames::has_objects;
use crate::ir::{Function, Inst};
use crate::lower_copies::needs_relay;
use crate::report::{FunctionReport, PerFile};
use crate::{Options, Result};
use amdgpu_opcodes::SpillFile;
use amdgpu_regs::{Feature, File, Reg};

#[derive(Clone, Copy, Debug)]
pub struct Standby {
    /// Describes scratch memory to the instructions that use it.
    descriptor: Option<Reg>,
    long_branch: Option<Reg>,
    /// Carries values into an AGPR, and between one and memory, on chips that have no other way.
    relay: Option<Reg>,
}

impl Standby {
    /// Those that `function` may come to need. Unless it `may_spill`, it gets no more stack objects.
    pub fn of(function: &Function, may_spill: bool) -> Self {
        let (info, target) = (&function.info, &function.target);
        let describes_scratch = info.is_entry_function && !target.uses_flat_scratch();
        Self {
            descriptor: info
                .scratch_rsrc_reg
                .filter(|_| describes_scratch && (may_spill || has_objects(function))),
            long_branch: info.long_branch_reserved_reg,
            relay: info.vgpr_for_agpr_copy.filter(|_| !target.has(Feature::GFX90A_INSTS)),
        }
    }

    /// Those that the allocated `function`, which has `registers`, does need.
    pub fn needed(function: &Function, registers: PerFile) -> Self {
        let mut standby = Self::of(function, false);
        let is_relayed = |inst: Inst| {
            needs_relay(function, inst)
                || function.opcode(inst).spill().is_some_and(|spill| spill.file == SpillFile::Agpr)
        };
        standby.relay.take_if(|_| registers.agprs == 0 || !function.all_insts().any(is_relayed));
        standby
    }

    /// Adds them to `report`, at the places that frame lowering has given them in `function`.
    pub fn count(self, function: &Function, options: &Options, report: &mut FunctionReport) -> Result<()> {
        let (info, before) = (&function.info, report.registers);
        let places = [
            self.descriptor.and(info.scratch_rsrc_reg),
            self.long_branch.and(info.long_branch_reserved_reg),
            self.relay.and(info.vgpr_for_agpr_copy),
        ];
        for reg in places.into_iter().flatten() {
            let added = reg.end().saturating_sub(report.registers.of(reg.file()));
            *report.registers.of_mut(reg.file()) += added;
            if let Some(trace) = &mut report.trace {
                *trace.overhead.fixed.of_mut(reg.file()) += added;
            }
        }
        if report.registers == before {
            return Ok(());
        }
        let budget = Budget::new(function, options)?;
        report.occupancy = budget.occupancy(report.registers);
        budget.check_occupancy(function, report.registers)
    }

    /// How many of the first `budget` registers of `file` they leave to values.
    pub fn leave(&self, file: File, budget: u16) -> u16 {
        let in_order = [self.descriptor, self.long_branch, self.relay];
        let above =
            in_order.into_iter().flatten().rev().filter(|reg| reg.file() == file && reg.end() > budget);
        above.fold(budget, |left, reg| (left / reg.dwords()).saturating_sub(1) * reg.dwords())
    }
}
