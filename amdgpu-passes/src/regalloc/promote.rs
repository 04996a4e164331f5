//! Keeps spilled VGPRs in the AGPRs that are free, in place of scratch memory.

use super::analysis::Analysis;
use super::analysis::flow::Flow;
use super::assign::Problem;
use super::bank::{Bank, Home, Homes, Room};
use super::plan::webs::Webs;
use super::plan::{Comfort, Order, Packer};
use crate::Result;
use crate::ir::{Function, VReg};
use amdgpu_regs::{ClassId, SubReg};

/// Gives each spilled dword that finds an AGPR free for all its life a register of `bank`, busiest first.
pub fn promote_slots(
    function: &mut Function,
    homes: &mut Homes,
    bank: &Bank,
    room: &Room,
    flow: Flow,
) -> Result<()> {
    let analysis = with_slots(function, homes, bank, flow)?;
    let Analysis { flow, program, live, .. } = &*analysis;
    let webs = Webs::new(&analysis, &Default::default(), true);
    let mut traffic = vec![0u64; webs.webs.len()];
    let web_of = |access: &super::analysis::program::Access| {
        let is_slot = !access.is_fixed() && homes.of(program.regs[access.reg as usize].vreg) == Home::Scratch;
        let cell = program.cells_of(access).first().filter(|cell| is_slot && !cell.is_hole())?;
        Some(webs.of_value[cell.value() as usize] as usize)
    };
    for (id, node) in (0..).zip(&flow.nodes) {
        for web in program.ops_of(id).flat_map(|op| program.accesses_of(op)).filter_map(web_of) {
            traffic[web] += u64::from(node.weight);
        }
    }
    let (mut optional, required): (Vec<_>, Vec<_>) =
        Order::Width.of(&webs).into_iter().partition(|&web| traffic[web as usize] > 0);
    let comfort = Comfort::default();
    let mut packer = Packer::new(&Problem::plain(&analysis, &webs, bank, room, &comfort));
    for web in required {
        if !packer.place(web) {
            packer.force(web);
        }
    }
    let has_room_for_all = live.peak <= room.capacity && live.across_calls.is_empty();
    optional.sort_by_key(|&web| (webs.webs[web as usize].area << 16) / traffic[web as usize]);
    let mut promoted = vec![false; webs.webs.len()];
    optional.into_iter().for_each(|web| promoted[web as usize] = has_room_for_all || packer.place(web));

    let sites: Vec<_> = program
        .sites
        .iter()
        .filter_map(|site| Some((site, web_of(&program.accesses[site.access as usize])?)))
        .collect();
    let mut registers = vec![None; webs.webs.len()];
    for (site, web) in sites.into_iter().filter(|&(_, web)| promoted[web]) {
        let register = *registers[web]
            .get_or_insert_with(|| homes.new_vreg(function, ClassId::AGPR_32, Home::Accumulator));
        if let Some(operand) = function.operands_mut(site.inst)[usize::from(site.operand)].reg_mut() {
            (operand.reg, operand.sub) = (register.into(), SubReg::WHOLE);
        }
    }
    Ok(())
}

/// The analysis of the AGPRs, which are `bank`, as if every slot were one.
pub fn with_slots(function: &mut Function, homes: &Homes, bank: &Bank, flow: Flow) -> Result<Box<Analysis>> {
    let slots: Vec<VReg> = function.vregs.keys().filter(|&vreg| homes.of(vreg) == Home::Scratch).collect();
    let mut trial = homes.clone();
    for &slot in &slots {
        trial.set(slot, Home::Accumulator);
        function.vregs[slot].class =
            function.vregs[slot].class.and_then(|class| function.target.equivalent_agpr_class(class));
    }
    Analysis::new(function, &trial, bank, flow)
}
