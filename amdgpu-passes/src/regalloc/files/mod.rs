//! Chooses between VGPRs and AGPRs for each vector register, and the form of each MFMA to match.
//!
//! A register's class is only where instruction selection left it. What binds is its operands: most take
//! one file, while copies, matrix instructions and, on later chips, memory instructions take either. A
//! register may also go to a file that some of its operands refuse, at a copy for each of those.

mod operands;
mod relieve;

use super::analysis::anchors::cross_lane_operands;
use super::analysis::flow::BlockOrder;
use super::analysis::lists::{Groups, Lists};
use super::bank::{Home, Homes};
use super::edits::Edits;
use super::notes::Notes;
use crate::Result;
use crate::ir::{EntityRef, Function, VReg};
use amdgpu_opcodes::{Encoding, op};
use operands::{accepts, dwords, legalize_operands, linked_operands};
use relieve::relieve;

const VGPR: usize = 0;
const AGPR: usize = 1;

/// The registers open to each file.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    pub vgprs: u32,
    pub agprs: u32,
    /// Whether the two files are one pool, so that a function is best off with no AGPR at all.
    pub unified: bool,
}

/// Registers that must share a file, and what each file would cost them.
#[derive(Clone, Copy, Debug, Default)]
struct Group {
    /// The copies, each counted as often as it runs, that operands which refuse the file would need.
    refusals: [u64; 2],
    file: usize,
    /// Whether the file can't change.
    settled: bool,
}

/// A file for each vector register.
pub struct Choice {
    group_of: Vec<u32>,
    groups: Vec<Group>,
    pub load: Load,
}

/// How full a choice leaves the files.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Whether the VGPRs still overflow after the moves that cost less than a spill to an AGPR.
    pub overflows: bool,
    /// The most dwords that are live in each file.
    pub vgprs: u32,
    pub agprs: u32,
    /// The most that are live in both together.
    pub total: u32,
}

impl Choice {
    /// `pinned` must stay where they are.
    pub fn new(
        function: &Function,
        homes: &Homes,
        order: &BlockOrder,
        capacity: Capacity,
        pinned: impl Iterator<Item = VReg>,
    ) -> Result<Self> {
        let mut leaders = Groups::new(function.vregs.len());
        for inst in function.all_insts() {
            let linked = linked_operands(function.opcode(inst))
                .filter_map(|index| function.operands(inst).get(index)?.virt());
            let linked: smallvec::SmallVec<[VReg; 4]> = linked.collect();
            linked.windows(2).for_each(|pair| leaders.join(pair[0].as_u32(), pair[1].as_u32()));
        }
        let group_of = leaders.into_leaders();
        let (mut groups, copies) = weigh(function, homes, order, &group_of);
        // An accumulator that leaves no VGPRs for the other operands can't be there, whatever that saves.
        for inst in function.all_insts().filter(|&inst| function.opcode(inst).is(Encoding::MAI)) {
            let operands = function.reg_operands(inst).filter(|operand| operand.tied_def.is_none());
            let needs: u32 = operands
                .filter_map(|operand| Some(u32::from(dwords(function, operand, operand.virt()?))))
                .sum();
            let result = function.operands(inst).first().and_then(|result| result.virt());
            if let Some(vreg) =
                result.filter(|&vreg| needs > capacity.vgprs && homes.of(vreg) == Home::Accumulator)
            {
                let group = &mut groups[group_of[vreg.index()] as usize];
                (group.file, group.settled) = (AGPR, true);
            }
        }
        for vreg in pinned {
            let group = &mut groups[group_of[vreg.index()] as usize];
            (group.file, group.settled) = (usize::from(homes.of(vreg) == Home::Accumulator), true);
        }
        follow_copies(&mut groups, &copies, capacity.unified);
        let load = relieve(function, homes, order, capacity, &group_of, &mut groups, &copies)?;
        Ok(Self { group_of, groups, load })
    }

    /// Moves the registers to their banks, and returns the copies that this takes.
    pub fn apply(&self, function: &mut Function, homes: &mut Homes, notes: &mut Notes) -> Edits {
        for vreg in function.vregs.keys().filter(|&vreg| is_vector(homes, vreg)).collect::<Vec<_>>() {
            set_file(function, homes, vreg, self.groups[self.group_of[vreg.index()] as usize].file == AGPR);
        }
        legalize_operands(function, homes, notes)
    }
}

fn is_vector(homes: &Homes, vreg: VReg) -> bool {
    matches!(homes.of(vreg), Home::Vector | Home::Accumulator)
}

/// Finds each group's refusals and its first file, and lists the copies between groups with their weights.
fn weigh(
    function: &Function,
    homes: &Homes,
    order: &BlockOrder,
    group_of: &[u32],
) -> (Vec<Group>, Lists<(u32, u64)>) {
    let mut groups = vec![Group::default(); group_of.len()];
    let mut copies = Vec::new();
    for &block in &order.blocks {
        let weight = u64::from(order.loops.weight(block));
        let (tail, mut strict) = (function.first_terminator(block), false);
        for (position, &inst) in function[block].insts.iter().enumerate() {
            let opcode = function.opcode(inst);
            strict = matches!(opcode, op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM)
                || strict && !matches!(opcode, op::EXIT_STRICT_WWM | op::EXIT_STRICT_WQM);
            let takes_no_copy =
                strict || position >= tail || function[inst].flags.contains(crate::ir::InstFlags::BUNDLED);
            for (index, operand) in function.operands(inst).iter().enumerate() {
                let Some((operand, vreg)) = operand
                    .reg()
                    .and_then(|reg| Some((reg, reg.virt().filter(|&vreg| is_vector(homes, vreg))?)))
                else {
                    continue;
                };
                let group = &mut groups[group_of[vreg.index()] as usize];
                let cost = weight * u64::from(dwords(function, operand, vreg));
                for file in
                    [VGPR, AGPR].into_iter().filter(|&file| !accepts(function, inst, index, vreg, file))
                {
                    group.refusals[file] += cost;
                    // A copy serves neither inactive lanes nor an operand that is bound to others by its position.
                    let is_cross_lane = cross_lane_operands(function, inst) >> index.min(63) & 1 != 0;
                    if takes_no_copy
                        || is_cross_lane && !opcode.is(Encoding::MAI)
                        || operand.is_implicit()
                        || operand.sub.halves() == 1
                        || opcode == op::INLINEASM
                    {
                        (group.file, group.settled) =
                            (usize::from(homes.of(vreg) == Home::Accumulator), true);
                    }
                }
                if let (op::COPY, Some(other)) =
                    (opcode, function.operands(inst).get(index ^ 1).and_then(|other| other.reg()))
                {
                    match (other.virt(), other.phys()) {
                        (Some(other), _) if is_vector(homes, other) => {
                            copies.push((group_of[vreg.index()], (group_of[other.index()], cost)))
                        }
                        (_, Some(reg)) if reg.is_vector() => {
                            group.refusals[usize::from(reg.is_vgpr())] += cost
                        }
                        _ => {}
                    }
                }
            }
        }
    }
    let copies = Lists::group(groups.len(), &copies);
    (groups, copies)
}

/// What `file` costs the group `id`, with the others where they are.
fn cost(groups: &[Group], copies: &Lists<(u32, u64)>, id: usize, file: usize) -> u64 {
    let apart = copies
        .of(id as u32)
        .iter()
        .filter(|&&(other, _)| other as usize != id && groups[other as usize].file != file);
    groups[id].refusals[file] + apart.map(|&(_, weight)| weight).sum::<u64>()
}

/// Puts each group in the file that takes the fewest copies.
fn follow_copies(groups: &mut [Group], copies: &Lists<(u32, u64)>, unified: bool) {
    // Starting with the undecided on the side of the few AGPR users lets whole chains of copies join them.
    for group in groups.iter_mut().filter(|group| !group.settled) {
        group.file = usize::from(group.refusals[AGPR] < group.refusals[VGPR] + u64::from(!unified));
    }
    for _ in 0..8 {
        let mut changed = false;
        for id in 0..groups.len() {
            let [in_vgprs, in_agprs] = [VGPR, AGPR].map(|file| cost(groups, copies, id, file));
            let file = usize::from(in_agprs < in_vgprs);
            changed |= !groups[id].settled && std::mem::replace(&mut groups[id].file, file) != file;
        }
        if !changed {
            break;
        }
    }
}

/// Gives `vreg` the bank of the AGPRs or of the VGPRs, and a class to match.
pub fn set_file(function: &mut Function, homes: &mut Homes, vreg: VReg, in_agprs: bool) {
    let (target, data) = (&function.target, &mut function.vregs[vreg]);
    let Some(class) = data.class else { return };
    let (home, class) = match in_agprs {
        false if target.class(class).has_vgprs() => (Home::Vector, Some(class)),
        false => (Home::Vector, target.equivalent_vgpr_class(class)),
        true => (Home::Accumulator, target.equivalent_agpr_class(class)),
    };
    if class.is_some() {
        data.class = class;
        homes.set(vreg, home);
    }
}
