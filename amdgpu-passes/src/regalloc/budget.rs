//! How many registers a function may have, and how many it should try to make do with.

use super::files::Capacity;
use crate::ir::Function;
use crate::limits::Limits;
use crate::report::PerFile;
use crate::options::{Options, Stress};
use amdgpu_regs::{File, Reg, RegSet};
use smallvec::SmallVec;

/// The registers of one function.
#[derive(Clone, Debug)]
pub struct Budget {
    limits: Limits,
    /// Every register that may be allocated.
    pub usable: RegSet,
    pub callee_saved: RegSet,
    /// Whether VGPRs and AGPRs come out of one pool.
    unified: bool,
    /// Whether the function's own registers decide its occupancy.
    is_entry: bool,
    stress: Stress,
}

impl Budget {
    /// The budget with as many VGPRs as the function may have.
    pub fn new(function: &Function, options: &Options) -> Self {
        let limits = Limits::of(function).with_dynamic_lds(options.dynamic_lds);
        let mut budget = Self {
            usable: RegSet::new(),
            callee_saved: limits.callee_saved,
            unified: function.target.has_unified_vector_file(),
            is_entry: function.info.is_entry_function,
            stress: options.stress,
            limits,
        };
        budget.split(0);
        budget
    }

    /// Splits a unified file anew, with at least `agprs` AGPRs if the function may choose.
    fn split(&mut self, agprs: u16) {
        self.limits = self.limits.clone().with_agprs(agprs);
        self.usable = RegSet::of(&[Reg::VCC]);
        for (file, stressed) in [(File::Sgpr, self.stress.sgprs), (File::Vgpr, self.stress.vgprs), (File::Agpr, self.stress.agprs)] {
            self.usable.insert_range(file, 0..self.limits.max(file).min(stressed.unwrap_or(u16::MAX)));
        }
        self.usable -= self.limits.reserved;
    }

    /// Sets AGPRs aside for a function that needs `floor`. If both files can't have theirs, they share the shortfall.
    pub fn make_room_for_agprs(&mut self, floor: PerFile, widest: u16) {
        if floor.agprs > self.limits.max_agprs {
            let share = u32::from(self.limits.max_vector) * u32::from(floor.agprs) / (u32::from(floor.agprs) + u32::from(floor.vgprs));
            self.split(floor.agprs.min((share as u16).max(widest)));
        }
    }

    /// Makes the split known to the passes that follow.
    pub fn record_split(&self, function: &mut Function) {
        self.limits.record_split(function);
    }

    /// The most registers of each file.
    pub fn most(&self) -> PerFile {
        let end = |file: File| self.usable.end(file);
        PerFile { sgprs: end(File::Sgpr), vgprs: end(File::Vgpr), agprs: end(File::Agpr) }
    }

    pub fn capacity(&self) -> Capacity {
        Capacity { vgprs: self.usable.count(File::Vgpr).into(), agprs: self.usable.count(File::Agpr).into(), unified: self.unified }
    }

    pub fn occupancy(&self, registers: PerFile) -> u32 {
        self.limits.occupancy(registers.sgprs, registers.vgprs, registers.agprs).into()
    }

    /// The budgets to try for `file` in a function that needs at least `floor`: one for each occupancy
    /// that is within reach, highest first. Inside a step, more registers cost nothing.
    pub fn steps(&self, file: File, floor: PerFile) -> SmallVec<[u16; 8]> {
        let most = self.usable.end(file);
        let best = if self.is_entry { self.occupancy(floor) } else { 0 };
        let budget = |waves: u32| {
            let vectors = self.limits.vector_budget(waves as u16);
            match file {
                File::Sgpr => self.limits.sgpr_budget(waves as u16),
                File::Vgpr if self.unified && floor.agprs > 0 => vectors.saturating_sub(floor.agprs) & !3,
                File::Agpr if self.unified => vectors.saturating_sub(floor.vgprs.next_multiple_of(4)),
                _ => vectors,
            }
        };
        let mut steps: SmallVec<_> = (1..=best).rev().map(budget).filter(|&budget| budget < most).chain([most]).collect();
        steps.dedup();
        steps
    }
}
