//! How many registers a function may have, and how many it should try to make do with.

use super::files::Capacity;
use super::standby::Standby;
use crate::Result;
use crate::ir::Function;
use crate::limits::Limits;
use crate::options::{Options, Stress};
use crate::report::PerFile;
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
    standby: Standby,
    stress: Stress,
    /// The occupancy that the caller has asked for.
    waves: Option<u16>,
}

impl Budget {
    /// The budget with as many VGPRs as the function may have.
    pub fn new(function: &Function, options: &Options) -> Result<Self> {
        let limits = Limits::of(function).with_dynamic_lds(options.dynamic_lds);
        let waves = options.occupancy.map(|waves| u16::try_from(waves).unwrap_or(u16::MAX));
        if let Some(waves) = waves.filter(|&waves| {
            function.info.is_entry_function && (waves == 0 || waves > limits.max_occupancy())
        }) {
            let most = limits.max_occupancy();
            let obstacle = match most {
                _ if most == function.target.hardware().max_waves || waves == 0 => {
                    format!("{} holds", function.target.name())
                }
                _ if most == limits.lds_waves().max => {
                    let (lds, group) = (
                        function.info.lds_size.saturating_add(options.dynamic_lds),
                        limits.work_group_size().1,
                    );
                    format!("work-groups of up to {group} items with {lds} bytes of LDS allow")
                }
                _ => "its amdgpu-waves-per-eu attribute allows".into(),
            };
            return Err(function.error(format_args!(
                "an occupancy of {waves} is out of reach: {obstacle} 1 to {most} waves"
            )));
        }
        let mut budget = Self {
            waves,
            usable: RegSet::new(),
            callee_saved: limits.callee_saved,
            unified: function.target.has_unified_vector_file(),
            is_entry: function.info.is_entry_function,
            standby: Standby::of(function, false),
            stress: options.stress,
            limits,
        };
        budget.split(options.stress.vgprs.map_or(0, |vgprs| budget.limits.max_vector.saturating_sub(vgprs)));
        Ok(budget)
    }

    /// Splits a unified file anew, with at least `agprs` AGPRs if the function may choose.
    fn split(&mut self, agprs: u16) {
        self.limits = self.limits.clone().with_agprs(agprs);
        self.usable = RegSet::of(&[Reg::VCC]);
        let mut most = PerFile {
            sgprs: self.limits.max_sgprs,
            vgprs: self.limits.max_vgprs,
            agprs: self.limits.max_agprs,
        };
        if let Some(waves) = self.waves {
            let total = self.limits.vector_budget(waves);
            let set_aside = if self.unified { agprs.min(most.agprs) } else { 0 };
            let vgprs = if set_aside > 0 { total.saturating_sub(set_aside) & !3 } else { total };
            most.sgprs = self.limits.sgpr_budget(waves);
            most.vgprs = most.vgprs.min(vgprs);
            most.agprs = most.agprs.min(if self.unified {
                total.saturating_sub(most.vgprs.next_multiple_of(4))
            } else {
                total
            });
        }
        for (file, stressed) in [
            (File::Sgpr, self.stress.sgprs),
            (File::Vgpr, self.stress.vgprs),
            (File::Agpr, self.stress.agprs),
        ] {
            self.usable.insert_range(file, 0..most.of(file).min(stressed.unwrap_or(u16::MAX)));
        }
        self.usable -= self.limits.reserved;
    }

    /// Sets AGPRs aside for a function that needs `floor`. If both files can't have theirs, they share the shortfall.
    pub fn make_room_for_agprs(&mut self, floor: PerFile, widest: u16) {
        if floor.agprs > self.usable.end(File::Agpr) {
            let share = u32::from(self.limits.vector_budget(self.waves.unwrap_or(1)))
                * u32::from(floor.agprs)
                / (u32::from(floor.agprs) + u32::from(floor.vgprs));
            self.split(floor.agprs.min((share as u16).max(widest)));
            self.expect(self.standby, File::Vgpr);
        }
    }

    /// Reckons with `standby` from now on. Those in `file` come out of an occupancy that the caller has asked for.
    pub fn expect(&mut self, standby: Standby, file: File) {
        self.standby = standby;
        if let Some(waves) = self.waves {
            let left = standby.leave(file, self.step(file, waves.into(), PerFile::default()));
            self.usable.remove_range(file, left..file.capacity());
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

    /// The registers that have a job of their own, or that the function may not have.
    pub fn set_aside(&self) -> RegSet {
        self.limits.reserved
    }

    pub fn capacity(&self) -> Capacity {
        Capacity {
            vgprs: self.usable.count(File::Vgpr).into(),
            agprs: self.usable.count(File::Agpr).into(),
            unified: self.unified,
        }
    }

    pub fn occupancy(&self, registers: PerFile) -> u32 {
        self.limits.occupancy(registers.sgprs, registers.vgprs, registers.agprs).into()
    }

    /// Fails if `registers` miss the occupancy that the caller has asked for.
    pub fn check_occupancy(&self, function: &Function, registers: PerFile) -> Result<()> {
        match self.waves.filter(|&waves| self.is_entry && self.occupancy(registers) < waves.into()) {
            Some(waves) => Err(function.error(format_args!(
                "an occupancy of {waves} is out of reach: the code itself names or sets aside higher registers"
            ))),
            None => Ok(()),
        }
    }

    /// The most registers of `file` that allow `waves`, beside those of the other files in `floor`.
    fn step(&self, file: File, waves: u32, floor: PerFile) -> u16 {
        let vectors = self.limits.vector_budget(waves as u16);
        match file {
            File::Sgpr => self.limits.sgpr_budget(waves as u16),
            File::Vgpr if self.unified && floor.agprs > 0 => vectors.saturating_sub(floor.agprs) & !3,
            File::Agpr if self.unified => vectors.saturating_sub(floor.vgprs.next_multiple_of(4)),
            _ => vectors,
        }
    }

    fn less_standby(&self, file: File, budget: u16, floor: PerFile) -> u16 {
        // Only copies into AGPRs need a VGPR on standby.
        if file == File::Vgpr && floor.agprs == 0 { budget } else { self.standby.leave(file, budget) }
    }

    /// The registers of the next occupancy step above that of `floor`, if fewer VGPRs would reach it.
    pub fn next_step(&self, floor: PerFile) -> Option<PerFile> {
        let waves = self.occupancy(floor);
        let [sgprs, vgprs] = [File::Sgpr, File::Vgpr]
            .map(|file| self.less_standby(file, self.step(file, waves + 1, floor), floor));
        let is_higher = self.is_entry && vgprs > 0 && self.occupancy(PerFile { vgprs, ..floor }) > waves;
        is_higher.then_some(PerFile { sgprs, vgprs, ..floor })
    }

    /// The budgets to try for `file` in a function that needs at least `floor`: one for each occupancy
    /// that is within reach, highest first. Inside a step, more registers cost nothing.
    pub fn steps(&self, file: File, floor: PerFile) -> SmallVec<[u16; 8]> {
        let most = self.usable.end(file);
        let best = if self.is_entry { self.occupancy(floor) } else { 0 };
        // A function that needs the whole step may yet do without the registers on standby.
        let both = |budget: u16| [self.less_standby(file, budget, floor), budget];
        let budgets =
            (1..=best).rev().map(|waves| self.step(file, waves, floor)).filter(|&budget| budget < most);
        let mut steps: SmallVec<_> = budgets.flat_map(both).chain([most]).collect();
        steps.dedup();
        steps
    }
}
