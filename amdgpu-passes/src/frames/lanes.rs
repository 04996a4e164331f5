//! SGPRs that wait in the lanes of a VGPR.

use super::access::{SpillAccess, forget_dead_slots};
use super::survey::{Survey, lowest};
use crate::calls::registers_of;
use crate::ir::{EntityRef, Function, Inst, Operand, RegFlags, SlotKind};
use crate::limits::Limits;
use amdgpu_opcodes::{SpillDirection, SpillFile, op};
use amdgpu_regs::{File, Reg};

/// One lane of a VGPR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "SpilledReg")]
pub struct SpillLane {
    /// The register.
    pub vgpr: Reg,
    /// The number of the lane.
    pub lane: u8,
}

impl SpillLane {
    /// Makes the instruction that saves or restores `sgpr`, a dword of `whole`. With `first`, the
    /// VGPR holds no value yet.
    pub(super) fn build(
        self,
        function: &mut Function,
        direction: SpillDirection,
        sgpr: Reg,
        whole: Reg,
        first: bool,
    ) -> Inst {
        let (vgpr, lane) = (Operand::read(self.vgpr), Operand::Imm(self.lane.into()));
        if direction == SpillDirection::Restore {
            return function.build(op::SI_RESTORE_S32_FROM_VGPR, &[Operand::def(sgpr), vgpr, lane]);
        }
        let old = if first { vgpr.with(RegFlags::UNDEF) } else { vgpr };
        let inst = function
            .build(op::SI_SPILL_S32_TO_VGPR, &[Operand::def(self.vgpr), Operand::read(sgpr), lane, old]);
        if whole != sgpr {
            function.push_operand(inst, Operand::implicit(whole));
        }
        inst
    }
}

/// The unused lanes of the VGPRs that hold spilled SGPRs, and nothing else, from entry to exit.
/// The lowest lane comes last.
pub(super) fn free_lanes(function: &Function, survey: &Survey) -> Vec<SpillLane> {
    let steady = |&vgpr: &Reg| {
        vgpr.is_vgpr() && survey.written.contains(vgpr) && !survey.call_clobbered.contains(vgpr)
    };
    let mut used: Vec<(Reg, u64)> = function
        .info
        .wwm_reserved_regs
        .iter()
        .flat_map(|reg| reg.each_dword())
        .filter(steady)
        .map(|vgpr| (vgpr, 0))
        .collect();
    for inst in function.all_insts() {
        for (_, lanes) in used.iter_mut().filter(|(vgpr, _)| function.writes(inst, *vgpr)) {
            let lane = function.operands(inst).get(2).and_then(|lane| lane.imm());
            let lane = lane.filter(|_| function.opcode(inst) == op::SI_SPILL_S32_TO_VGPR);
            *lanes |= lane.and_then(|lane| 1u64.checked_shl(lane.try_into().ok()?)).unwrap_or(u64::MAX);
        }
    }
    let lanes = 0..function.target.wave_size() as u8;
    let free = |(vgpr, used): (Reg, u64)| {
        lanes.clone().filter(move |lane| used >> lane & 1 == 0).map(move |lane| SpillLane { vgpr, lane })
    };
    used.into_iter().flat_map(free).rev().collect()
}

/// Moves the slots of SGPR spills from memory to the lanes of VGPRs that the function doesn't use.
///
/// **Needs** allocated code whose frame is not lowered. **Guarantees** that each VGPR it takes is
/// listed as a whole-wave register. Slots for which no lanes are left stay in memory.
#[doc(alias = "spillSGPRToVGPR", alias = "eliminateSGPRToVGPRSpillFrameIndex")]
pub fn spill_sgprs_to_lanes(function: &mut Function) {
    let survey = Survey::of(function);
    let mut unused =
        registers_of(function) - Limits::of(function).reserved - survey.named - survey.call_clobbered;
    let scalar_spill = |function: &Function, inst| {
        SpillAccess::of(function, inst).filter(|spill| spill.kind.file == SpillFile::Sgpr)
    };

    // For each slot: its scalar accesses, and the most dwords of one.
    let mut needs = vec![(0, 0); survey.slot_uses.len()];
    for spill in function.all_insts().filter_map(|inst| scalar_spill(function, inst)) {
        let (accesses, dwords) = &mut needs[spill.slot.index()];
        (*accesses, *dwords) = (*accesses + 1, (spill.kind.bits / 32).max(*dwords));
    }
    let mut next: Option<SpillLane> = None;
    let mut first_lanes = vec![None; needs.len()];
    for (slot, object) in function.frame.objects.iter_mut() {
        let (accesses, dwords) = needs[slot.index()];
        if accesses == 0 || accesses != survey.slot_uses[slot.index()] || object.kind != SlotKind::Spill {
            continue;
        }
        let first =
            next.filter(|next| u16::from(next.lane) + dwords <= function.target.wave_size()).or_else(|| {
                let vgpr = lowest(&unused, File::Vgpr, 1)?;
                unused.remove(vgpr);
                function.info.wwm_reserved_regs.push(vgpr);
                function.info.spill_phys_vgprs.push(vgpr);
                Some(SpillLane { vgpr, lane: 0 })
            });
        if let Some(first) = first {
            first_lanes[slot.index()] = Some(first);
            next = Some(SpillLane { lane: first.lane + dwords as u8, ..first });
            object.kind = SlotKind::Dead;
        }
    }

    for block in survey.frame_blocks {
        for inst in std::mem::take(&mut function[block].insts) {
            let moved = |spill: SpillAccess| {
                Some((spill.kind.direction, spill.register.phys()?, first_lanes[spill.slot.index()]?))
            };
            let Some((direction, whole, first)) = scalar_spill(function, inst).and_then(moved) else {
                forget_dead_slots(function, inst);
                function[block].insts.push(inst);
                continue;
            };
            for (lane, sgpr) in (first.lane..).zip(whole.each_dword()) {
                let new = SpillLane { lane, ..first }.build(function, direction, sgpr, whole, false);
                function[block].insts.push(new);
            }
        }
    }
}
