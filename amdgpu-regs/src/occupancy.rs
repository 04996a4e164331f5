//! How many waves an execution unit holds, and the registers that a number of waves leaves to each.

use core::num::NonZeroU16;

use crate::raw::choose;
use crate::{Feature, Target};

/// A range of wave counts on one execution unit, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Waves {
    /// The fewest.
    pub min: u16,
    /// The most.
    pub max: u16,
}

const fn round_down(value: u16, multiple: u16) -> u16 {
    value - value % multiple
}

impl Target {
    /// The same target for a function whose VGPRs are allocated at run time in blocks of this size.
    #[must_use]
    pub fn with_dynamic_vgprs(mut self, block_size: NonZeroU16) -> Target {
        if !self.has_unified_vector_file() {
            let hardware = &mut self.hardware;
            hardware.vgpr_granule = block_size.get();
            hardware.addressable_vgprs = hardware.dynamic_vgpr_blocks.saturating_mul(block_size.get());
        }
        self
    }

    /// The LDS that the work-groups on one compute unit, or work-group processor, compete for.
    #[doc(alias = "getLocalMemorySize")]
    pub const fn lds_bytes(&self) -> u32 {
        self.hardware.addressable_lds_bytes * self.hardware.lds_blocks_per_cu as u32
    }

    /// The most vector registers that a wave can have: VGPRs and AGPRs together if their file is unified.
    #[doc(alias = "getAddressableNumVGPRs")]
    pub const fn addressable_vector_regs(&self) -> u16 {
        let agprs = if self.has_unified_vector_file() { self.hardware.addressable_agprs } else { 0 };
        self.hardware.addressable_vgprs + agprs
    }

    /// The count that decides occupancy when a wave uses so many VGPRs and AGPRs.
    #[inline]
    #[doc(alias = "getTotalNumVGPRs")]
    pub fn vector_regs(&self, vgprs: u16, agprs: u16) -> u16 {
        if self.has_unified_vector_file() && agprs > 0 {
            let offset = vgprs.checked_next_multiple_of(self.hardware.agpr_offset_granule);
            offset.unwrap_or(u16::MAX).saturating_add(agprs)
        } else {
            vgprs.max(agprs)
        }
    }

    /// The SGPRs that a wave needs beyond its numbered ones, for VCC, XNACK_MASK and FLAT_SCRATCH.
    #[inline]
    #[doc(alias = "getNumExtraSGPRs")]
    pub fn extra_sgprs(&self, uses_vcc: bool, uses_flat_scratch: bool) -> u16 {
        let uses_flat_scratch = uses_flat_scratch || self.has(Feature::ARCHITECTED_FLAT_SCRATCH);
        let needs = [
            (uses_vcc, 2),
            (self.may_use_xnack, self.hardware.sgprs_with_xnack),
            (uses_flat_scratch, self.hardware.sgprs_with_flat_scratch),
        ];
        // They lie in this order at the end of the wave's SGPRs, so the last one used decides.
        needs.into_iter().map(|(is_used, sgprs)| if is_used { sgprs } else { 0 }).fold(0, u16::max)
    }

    /// Up to so many SGPRs allow so many waves. Empty where SGPRs set no limit.
    pub(crate) fn sgpr_steps(&self) -> &'static [(u16, u16)] {
        choose(self.tables.sgpr_occupancy, &self.features).unwrap_or(&[])
    }

    /// The waves that fit when each has so many SGPRs, the [extra](Target::extra_sgprs) ones included.
    #[inline]
    #[doc(alias = "getOccupancyWithNumSGPRs")]
    pub fn waves_with_sgprs(&self, sgprs: u16) -> u16 {
        let steps = self.sgpr_steps();
        let step = steps.iter().find(|&&(most, _)| sgprs <= most).or(steps.last());
        step.map_or(u16::MAX, |&(_, waves)| waves).min(self.hardware.max_waves)
    }

    /// The waves that fit when each has so many [vector registers](Target::vector_regs).
    #[inline]
    #[doc(alias = "getOccupancyWithNumVGPRs", alias = "getNumWavesPerEUWithNumVGPRs")]
    pub fn waves_with_vector_regs(&self, count: u16) -> u16 {
        let hardware = &self.hardware;
        if count < hardware.vgpr_granule {
            return hardware.max_waves;
        }
        (hardware.total_vgprs / hardware.vgpr_granule / count.div_ceil(hardware.vgpr_granule))
            .clamp(1, hardware.max_waves)
    }

    /// One wave's share of the SGPRs, less the trap handler's. `None` where each has a full set.
    fn sgpr_share(&self, waves: u16) -> Option<u16> {
        let hardware = &self.hardware;
        let share = (hardware.total_sgprs / waves.max(1)).saturating_sub(hardware.trap_sgprs);
        (hardware.total_sgprs > 0).then_some(round_down(share, hardware.sgpr_granule))
    }

    /// The SGPRs that each of so many waves can be given, the extra ones included.
    #[doc(alias = "getMaxNumSGPRs")]
    pub fn max_sgprs(&self, waves: u16) -> u16 {
        self.sgpr_share(waves).unwrap_or(u16::MAX).min(self.hardware.allocatable_sgprs)
    }

    /// The fewest SGPRs with which no more than so many waves fit, or 0 if SGPRs can't do that.
    #[doc(alias = "getMinNumSGPRs")]
    pub fn min_sgprs(&self, waves: u16) -> u16 {
        let share = self.sgpr_share(waves.saturating_add(1)).filter(|_| waves < self.hardware.max_waves);
        share.map_or(0, |share| (share + 1).min(self.hardware.addressable_sgprs))
    }

    fn vector_share(&self, waves: u16) -> u16 {
        round_down(self.hardware.total_vgprs / waves.max(1), self.hardware.vgpr_granule)
    }

    /// The vector registers that each of so many waves can have.
    #[inline]
    #[doc(alias = "getMaxNumVGPRs")]
    pub fn max_vector_regs(&self, waves: u16) -> u16 {
        self.vector_share(waves).min(self.addressable_vector_regs())
    }

    /// The fewest vector registers with which no more than so many waves fit, or 0 if any count does.
    #[doc(alias = "getMinNumVGPRs")]
    pub fn min_vector_regs(&self, waves: u16) -> u16 {
        let (addressable, max_waves) = (self.addressable_vector_regs(), self.hardware.max_waves);
        let waves = waves.max(self.waves_with_vector_regs(addressable));
        let share = self.vector_share(waves);
        if waves >= max_waves || share == self.vector_share(max_waves) {
            return 0;
        }
        (1 + self.vector_share(waves + 1).min(share - self.hardware.vgpr_granule)).min(addressable)
    }

    fn waves_per_work_group(&self, size: u32) -> u32 {
        size.clamp(1, self.hardware.max_work_group_size.into()).div_ceil(self.wave_size().into())
    }

    /// The waves that one work-group of this size puts on an execution unit.
    #[doc(alias = "getWavesPerEUForWorkGroup")]
    pub fn waves_for_work_group(&self, size: u32) -> u16 {
        self.waves_per_work_group(size).div_ceil(self.hardware.eus_per_cu.into()) as u16
    }

    /// The most LDS that a work-group of this size can have while so many waves fit.
    #[doc(alias = "getMaxLocalMemSizeWithWaveCount")]
    pub fn max_lds_bytes(&self, waves: u16, work_group_size: u32) -> u32 {
        let waves_per_cu = u32::from(waves) * u32::from(self.hardware.eus_per_cu);
        self.lds_bytes() / (waves_per_cu / self.waves_per_work_group(work_group_size)).max(1)
    }

    /// The waves that LDS and barriers allow, at worst and at best over the work-group sizes from the first
    /// of `sizes` to the second.
    #[doc(alias = "getOccupancyWithWorkGroupSizes")]
    pub fn waves_with_lds(&self, lds_bytes: u32, sizes: (u32, u32)) -> Waves {
        let (max_waves, eus) = (u32::from(self.hardware.max_waves), u32::from(self.hardware.eus_per_cu));
        let slots = max_waves * eus;
        let groups_of = |waves: u32| {
            // A work-group of one wave needs no barrier.
            let barriers = if waves == 1 { u32::MAX } else { self.hardware.barriers_per_cu.into() };
            (slots / waves).min(barriers).min(self.lds_bytes() / lds_bytes.max(1))
        };
        let small = self.waves_per_work_group(sizes.0);
        let large = self.waves_per_work_group(sizes.1).max(small);
        let (many, few) = (groups_of(small), groups_of(large));
        if few == 0 {
            return Waves { min: 1, max: 1 };
        }
        let (mut worst, mut best) = (large * few, small * many);
        if worst >= best {
            (worst, best) = (best, worst);
        } else {
            // A size between the two can fit as few groups with fewer waves, or as many with more.
            let least_for_few = slots.div_ceil(few + 1) * few;
            worst -= few * (worst.saturating_sub(least_for_few) / few).min(large - small);
            best += many * ((slots - best) / many).min(large - small);
        }
        let bounded = |waves: u32| waves.clamp(1, max_waves) as u16;
        Waves { min: bounded(worst / eus), max: bounded(best.div_ceil(eus)) }
    }
}
