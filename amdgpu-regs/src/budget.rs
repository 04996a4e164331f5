//! The registers that one function may use, and the occupancy that a use gives it.

use core::num::NonZeroU16;
use core::ops::RangeInclusive;

use crate::{CallingConv, Feature, File, Os, Reg, RegSet, Request, Target, Waves};

/// The register budget of one function, as LLVM 22 computes it.
///
/// ```
/// use amdgpu_regs::{Budget, CallingConv, Request, Target};
///
/// let mut request = Request::new(CallingConv::Kernel);
/// request.set_attribute("amdgpu-flat-work-group-size", "1,256")?;
/// request.set_attribute("amdgpu-waves-per-eu", "2")?;
/// let budget = Budget::new(&Target::new("gfx942", "")?, &request);
///
/// assert_eq!((budget.max_vector, budget.max_vgprs, budget.max_agprs), (256, 128, 128));
/// assert_eq!(budget.occupancy(40, 100, 64), 3);
/// assert_eq!(budget.vector_budget(4), 128);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The function may use the SGPRs below this index. Those behind VCC and its kin are not among them.
    pub max_sgprs: u16,
    /// It may use the VGPRs below this index.
    pub max_vgprs: u16,
    /// It may use the AGPRs below this index.
    pub max_agprs: u16,
    /// The most that [`Target::vector_regs`] may come to.
    pub max_vector: u16,
    /// The waves per execution unit that the function must allow, and the most that it wants.
    pub waves: Waves,
    /// Whether the function starts by setting up FLAT_SCRATCH.
    pub has_flat_scratch_init: bool,
    /// With the function's dynamic VGPR blocks, if it has any.
    pub(crate) target: Target,
    work_group_size: (u32, u32),
    lds_waves: Waves,
    /// The fewest and the most AGPRs that a split may set aside.
    agpr_bounds: (u16, u16),
}

/// What a function uses. Each count is the index after the highest register.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Usage {
    /// Numbered SGPRs.
    pub sgprs: u16,
    /// VGPRs.
    pub vgprs: u16,
    /// AGPRs.
    pub agprs: u16,
    /// Whether it uses VCC.
    pub vcc: bool,
    /// Whether it uses FLAT_SCRATCH.
    pub flat_scratch: bool,
}

impl Usage {
    /// The usage of a function that touches these registers.
    pub fn of(regs: &RegSet) -> Usage {
        Usage {
            sgprs: regs.end(File::Sgpr),
            vgprs: regs.end(File::Vgpr),
            agprs: regs.end(File::Agpr),
            vcc: regs.overlaps(Reg::VCC),
            flat_scratch: regs.overlaps(Reg::FLAT_SCR),
        }
    }
}

fn narrow(value: u32) -> u16 {
    u16::try_from(value).unwrap_or(u16::MAX)
}

fn work_group_size(target: &Target, request: &Request) -> (u32, u32) {
    use CallingConv::{Es, Gs, Hs, Ls, Ps, Vs};
    let largest = target.hardware.max_work_group_size.into();
    let is_one_wave = matches!(request.calling_conv, Vs | Ls | Hs | Es | Gs | Ps);
    let is_possible = |&(least, most): &(u32, u32)| 1 <= least && least <= most && most <= largest;
    let default = (1, if is_one_wave { target.wave_size().into() } else { largest });
    request.work_group_size.filter(is_possible).unwrap_or(default)
}

fn waves(target: &Target, request: &Request, largest_group: u32, possible: u16) -> Waves {
    let default = Waves { min: target.waves_for_work_group(largest_group).min(possible), max: possible };
    let (min, max) = request.waves_per_eu.unwrap_or((1, None));
    let (min, max) = (narrow(min), max.map_or(target.hardware.max_waves, narrow));
    let is_possible = (default.min..=possible.min(max)).contains(&min) && max <= target.hardware.max_waves;
    if is_possible { Waves { min, max: max.min(possible) } } else { default }
}

fn has_flat_scratch_init(target: &Target, request: &Request) -> bool {
    let conv = request.calling_conv;
    let has_runtime = target.os == Os::Hsa || target.os == Os::Mesa && !conv.is_shader();
    let may_need_it = has_runtime && !conv.is_graphics() && !request.no_flat_scratch_init;
    conv.is_entry()
        && target.has(Feature::FLAT_ADDRESS_SPACE)
        && !target.has(Feature::ARCHITECTED_FLAT_SCRATCH)
        && (target.uses_flat_scratch() || may_need_it)
}

fn max_sgprs(target: &Target, request: &Request, waves: Waves, extra: u16) -> u16 {
    let share = target.max_sgprs(waves.min);
    let requested = request.sgprs.map(narrow).filter(|&sgprs| sgprs > extra);
    let requested = requested.map(|sgprs| sgprs.max(request.preloaded_sgprs));
    let granted = requested.filter(|sgprs| (target.min_sgprs(waves.max)..=share).contains(sgprs));
    let total =
        if target.hardware.fixed_sgprs > 0 { target.hardware.fixed_sgprs } else { granted.unwrap_or(share) };
    total.saturating_sub(extra).min(share).min(target.hardware.addressable_sgprs)
}

fn max_vector(target: &Target, request: &Request, waves: Waves) -> u16 {
    let share = target.max_vector_regs(waves.min);
    let factor = if target.has_unified_vector_file() { 2 } else { 1 };
    let requested = request.vgprs.map_or(share, |vgprs| narrow(vgprs).saturating_mul(factor));
    requested.max(target.min_vector_regs(waves.max)).min(share)
}

impl Budget {
    /// The budget of a function that asks `request` of `target`.
    pub fn new(target: &Target, request: &Request) -> Budget {
        let block_size = request.dynamic_vgpr_block_size.filter(|size| matches!(size, 16 | 32));
        let block_size = block_size.and_then(|size| NonZeroU16::new(narrow(size)));
        let target = &block_size.map_or(*target, |size| target.with_dynamic_vgprs(size));
        let work_group_size = work_group_size(target, request);
        let lds_waves = target.waves_with_lds(request.lds_bytes, work_group_size);
        let waves = waves(target, request, work_group_size.1, lds_waves.max);
        let has_flat_scratch_init = has_flat_scratch_init(target, request);
        let max_vector = max_vector(target, request, waves);
        let all_agprs = max_vector.min(target.hardware.addressable_agprs);
        let budget = Budget {
            max_sgprs: max_sgprs(target, request, waves, target.extra_sgprs(true, has_flat_scratch_init)),
            max_vgprs: max_vector,
            max_agprs: all_agprs,
            max_vector,
            waves,
            has_flat_scratch_init,
            target: *target,
            work_group_size,
            lds_waves,
            agpr_bounds: (all_agprs, all_agprs),
        };
        if !target.has_unified_vector_file() {
            return budget;
        }
        match request.agprs.filter(|&(least, _)| least != u32::MAX) {
            Some((least, most)) => {
                let least = budget.round_agprs(narrow(least)).min(all_agprs);
                let most = most.map_or(all_agprs, narrow).clamp(least, all_agprs);
                Budget { agpr_bounds: (least, most), ..budget }.split_at(least)
            }
            None => Budget { agpr_bounds: (0, all_agprs), ..budget }.split_at(max_vector / 2),
        }
    }

    fn round_agprs(&self, agprs: u16) -> u16 {
        agprs.checked_next_multiple_of(self.target.hardware.agpr_offset_granule).unwrap_or(u16::MAX)
    }

    fn split_at(self, agprs: u16) -> Budget {
        let max_vgprs = (self.max_vector - agprs).min(self.target.hardware.addressable_vgprs);
        Budget { max_vgprs, max_agprs: (self.max_vector - max_vgprs).min(self.agpr_bounds.1), ..self }
    }

    /// The counts of AGPRs that `amdgpu-agpr-alloc` lets a split of a unified file set aside. Where the
    /// files are separate it holds only `max_agprs`.
    pub fn agpr_range(&self) -> RangeInclusive<u16> {
        self.agpr_bounds.0..=self.agpr_bounds.1
    }

    /// The budget with a unified file split anew: at least `agprs` AGPRs, as far as
    /// [`agpr_range`](Budget::agpr_range) allows, and VGPRs for the rest. It is the budget that LLVM gives a
    /// function whose `amdgpu-agpr-alloc` has that minimum.
    #[must_use]
    pub fn with_agprs(self, agprs: u16) -> Budget {
        if !self.target.has_unified_vector_file() {
            return self;
        }
        let (least, most) = self.agpr_bounds;
        let all_agprs = self.max_vector.min(self.target.hardware.addressable_agprs);
        let mut agprs = self.round_agprs(agprs.clamp(least, most)).min(all_agprs);
        if agprs > most {
            agprs = (most - most % self.target.hardware.agpr_offset_granule).max(least);
        }
        self.split_at(agprs)
    }

    /// The budget with occupancy judged for work-groups that have so many bytes of LDS in all, as when some
    /// is added at launch. The register limits stay as they are.
    #[must_use]
    pub fn with_lds(self, bytes: u32) -> Budget {
        Budget { lds_waves: self.target.waves_with_lds(bytes, self.work_group_size), ..self }
    }

    /// The least and the most work-items in a work-group.
    #[doc(alias = "getFlatWorkGroupSizes")]
    pub const fn work_group_size(&self) -> (u32, u32) {
        self.work_group_size
    }

    /// The waves that LDS and barriers allow, whatever the registers.
    pub const fn lds_waves(&self) -> Waves {
        self.lds_waves
    }

    /// The index below which the function may use the registers of `file`.
    #[inline]
    pub const fn max(&self, file: File) -> u16 {
        match file {
            File::Sgpr => self.max_sgprs,
            File::Vgpr => self.max_vgprs,
            File::Agpr => self.max_agprs,
            File::Ttmp | File::Special => 0,
        }
    }

    /// The SGPR count that the kernel descriptor and llc's `TotalNumSgprs` show for this usage.
    pub fn total_sgprs(&self, usage: &Usage) -> u16 {
        match self.target.hardware.fixed_sgprs {
            0 => usage.sgprs.saturating_add(self.target.extra_sgprs(usage.vcc, usage.flat_scratch)),
            fixed => fixed,
        }
    }

    /// The waves per execution unit that llc prints as `Occupancy` for this usage.
    #[doc(alias = "computeOccupancy")]
    pub fn occupancy_of(&self, usage: &Usage) -> u16 {
        let target = &self.target;
        // A function that wants fewer waves than would fit declares registers that it doesn't use.
        let padding = if target.hardware.fixed_sgprs > 0 { 0 } else { target.min_sgprs(self.waves.max) };
        let sgprs = self.total_sgprs(usage).max(padding);
        let vector = target.vector_regs(usage.vgprs, usage.agprs).max(target.min_vector_regs(self.waves.max));
        self.lds_waves.max.min(target.waves_with_sgprs(sgprs)).min(target.waves_with_vector_regs(vector))
    }

    /// [`occupancy_of`](Budget::occupancy_of) these counts, with VCC in use, and FLAT_SCRATCH if it is set up.
    pub fn occupancy(&self, sgprs: u16, vgprs: u16, agprs: u16) -> u16 {
        self.occupancy_of(&Usage { sgprs, vgprs, agprs, vcc: true, flat_scratch: self.has_flat_scratch_init })
    }

    /// The occupancy that no saving of registers can improve on.
    pub fn max_occupancy(&self) -> u16 {
        self.occupancy(0, 0, 0)
    }

    /// The most numbered SGPRs, within the budget, that leave room for so many waves.
    pub fn sgpr_budget(&self, waves: u16) -> u16 {
        let waves = waves.min(self.max_occupancy());
        let extra = self.target.extra_sgprs(true, self.has_flat_scratch_init);
        let step = self.target.sgpr_steps().iter().rfind(|&&(_, allowed)| allowed >= waves);
        let step = step.filter(|_| self.target.hardware.fixed_sgprs == 0);
        step.map_or(u16::MAX, |&(most, _)| most.saturating_sub(extra)).min(self.max_sgprs)
    }

    /// The most [vector registers](Target::vector_regs), within the budget, that leave room for so many waves.
    /// Like [`sgpr_budget`](Budget::sgpr_budget), it takes nothing away for waves beyond
    /// [`max_occupancy`](Budget::max_occupancy).
    pub fn vector_budget(&self, waves: u16) -> u16 {
        self.target.max_vector_regs(waves.min(self.max_occupancy())).min(self.max_vector)
    }

    /// The pressure in `file` that a scheduler should stay under: what keeps the waves that LDS allows at worst.
    #[doc(alias = "getRegPressureLimit", alias = "getRegPressureSetLimit")]
    pub fn pressure_limit(&self, file: File) -> u16 {
        match file {
            File::Sgpr => self.target.max_sgprs(self.lds_waves.min).min(self.max_sgprs),
            File::Vgpr | File::Agpr => self.target.max_vector_regs(self.lds_waves.min).min(self.max_vector),
            File::Ttmp | File::Special => 0,
        }
    }
}
