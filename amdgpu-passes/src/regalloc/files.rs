//! Chooses between VGPRs and AGPRs for each vector register, and the form of each MFMA to match.
//!
//! A register's class is only where instruction selection left it. What binds is its operands: most take
//! one file, while copies, matrix instructions and, on later chips, memory instructions take either. A
//! register may also go to a file that some of its operands refuse, at a copy for each of those.

use super::analysis::Analysis;
use super::analysis::anchors::cross_lane_operands;
use super::analysis::flow::{BlockOrder, Flow};
use super::analysis::lists::{Groups, Lists};
use super::bank::{Bank, Home, Homes};
use super::edits::{Edits, Turn};
use super::notes::{Note, Notes, What};
use super::prepare::dword_of;
use crate::Result;
use crate::ir::{EntityRef, Function, Inst, Operand, RegFlags, RegOperand, VReg};
use crate::report::Cause;
use amdgpu_opcodes::{Encoding, OpName, Opcode, op};
use amdgpu_regs::{Class, SubReg};
use std::cmp::Reverse;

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

/// Moves registers between the two vector banks. `pinned` must stay where they are.
pub fn choose_files(
    function: &mut Function,
    homes: &mut Homes,
    order: &BlockOrder,
    capacity: Capacity,
    pinned: impl Iterator<Item = VReg>,
    notes: &mut Notes,
) -> Result<Edits> {
    let mut leaders = Groups::new(function.vregs.len());
    for inst in function.all_insts() {
        let linked = linked_operands(function.opcode(inst))
            .filter_map(|index| function.operands(inst).get(index)?.virt());
        linked.reduce(|first, other| (leaders.join(first.as_u32(), other.as_u32()), first).1);
    }
    let group_of: Vec<u32> = (0..function.vregs.len() as u32).map(|vreg| leaders.leader(vreg)).collect();
    let (mut groups, copies) = weigh(function, homes, order, &group_of);
    // An accumulator that leaves no VGPRs for the other operands can't be there, whatever that saves.
    for inst in function.all_insts().filter(|&inst| function.opcode(inst).is(Encoding::MAI)) {
        let operands = function.reg_operands(inst).filter(|operand| operand.tied_def.is_none());
        let needs: u32 =
            operands.filter_map(|operand| Some(u32::from(dwords(function, operand, operand.virt()?)))).sum();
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
    relieve_vgprs(function, homes, order, capacity, &group_of, &mut groups, &copies)?;
    for vreg in function.vregs.keys().filter(|&vreg| is_vector(homes, vreg)).collect::<Vec<_>>() {
        set_file(function, homes, vreg, groups[group_of[vreg.index()] as usize].file == AGPR);
    }
    Ok(legalize_operands(function, homes, notes))
}

fn is_vector(homes: &Homes, vreg: VReg) -> bool {
    matches!(homes.of(vreg), Home::Vector | Home::Accumulator)
}

/// The operands that the encoding puts in one file.
fn linked_operands(opcode: Opcode) -> impl Iterator<Item = usize> {
    let names: &[OpName] = if opcode.is(Encoding::MAI) {
        if opcode.has_operand(OpName::src2) { &[OpName::vdst, OpName::src2] } else { &[] }
    } else if opcode.is(Encoding::DS | Encoding::FLAT | Encoding::MUBUF | Encoding::MIMG) {
        &[OpName::vdst, OpName::vdata, OpName::data0, OpName::data1]
    } else {
        &[]
    };
    names.iter().filter_map(move |&name| opcode.operand_index(name))
}

/// The form of `opcode` whose accumulator is in `file`, if the chip has one.
fn form_for(function: &Function, opcode: Opcode, file: usize) -> Opcode {
    let other = match (opcode, file) {
        (op::AV_MOV_B32_IMM_PSEUDO | op::AV_MOV_B64_IMM_PSEUDO, _) => None,
        (_, VGPR) => opcode.mfma_vgpr_form(),
        _ => opcode.mfma_agpr_form(),
    };
    other.filter(|other| other.exists_on(&function.target)).unwrap_or(opcode)
}

/// Whether the move `inst` could write its constant to an AGPR as well.
fn is_inline_move(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == op::V_MOV_B32_e32
        && matches!(function.operands(inst), [_, Operand::Imm(-16..=64), _])
}

/// Whether operand `index` of `inst`, which names `vreg`, can be in `file`.
fn accepts(function: &Function, inst: Inst, index: usize, vreg: VReg, file: usize) -> bool {
    let (opcode, target) = (function.opcode(inst), &function.target);
    let has_file = |class: &Class| if file == VGPR { class.has_vgprs() } else { class.has_agprs() };
    let class_in = |opcode: Opcode| opcode.operands().get(index).and_then(|facts| facts.class(target));
    let mut linked = linked_operands(opcode);
    match opcode {
        op::IMPLICIT_DEF | op::KILL => true,
        op::COPY if index < 2 && function.reg_operands(inst).all(|operand| operand.sub.halves() != 1) => true,
        _ if function.is_debug(inst) || is_inline_move(function, inst) => true,
        _ if opcode.is(Encoding::MAI) && linked.any(|linked| linked == index) => {
            class_in(form_for(function, opcode, file)).is_some_and(|class| has_file(target.class(class)))
        }
        _ => {
            class_in(opcode).or(function.vregs[vreg].class).is_some_and(|class| has_file(target.class(class)))
        }
    }
}

fn dwords(function: &Function, operand: RegOperand, vreg: VReg) -> u16 {
    let whole = || function.vregs[vreg].class.map_or(1, |class| function.target.class(class).dwords());
    if operand.sub.is_whole() { whole() } else { operand.sub.dwords() }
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

/// Moves groups from the VGPRs to the AGPRs while the former overflow, cheapest first.
fn relieve_vgprs(
    function: &Function,
    homes: &Homes,
    order: &BlockOrder,
    capacity: Capacity,
    group_of: &[u32],
    groups: &mut [Group],
    copies: &Lists<(u32, u64)>,
) -> Result<()> {
    let mut as_one = homes.clone();
    function
        .vregs
        .keys()
        .filter(|&vreg| is_vector(homes, vreg))
        .for_each(|vreg| as_one.set(vreg, Home::Scratch));
    let Analysis { flow, program, live, .. } = Analysis::new(
        function,
        &as_one,
        &Bank::storage(Home::Scratch, false),
        Flow::of_wave(function, order),
    )?;
    let mut lives = Vec::new();
    let mut changes = [vec![0i32; program.len() + 1], vec![0i32; program.len() + 1]];
    let mut widths = vec![0u16; groups.len()];
    for (id, value) in (0..).zip(&live.values).filter(|(_, value)| !value.is_fixed()) {
        let run = &program.regs[value.reg as usize];
        let group = group_of[run.vreg.index()];
        widths[group as usize] = widths[group as usize].max(run.len);
        for during in live.life(id) {
            changes[groups[group as usize].file][during.start as usize] += 1;
            changes[groups[group as usize].file][during.end as usize] -= 1;
            lives.push((group, (during.start as usize, during.end as usize)));
        }
    }
    let lives = Lists::group(groups.len(), &lives);
    // How far each file is above its capacity at each moment.
    let [mut vgprs, mut agprs] = [(VGPR, capacity.vgprs), (AGPR, capacity.agprs)].map(|(file, limit)| {
        changes[file]
            .iter()
            .scan(-(limit as i32), |sum, change| Some((*sum += change, *sum as i16).1))
            .collect::<Vec<i16>>()
    });
    let weights: Vec<u32> =
        (0..).zip(&flow.nodes).flat_map(|(id, node)| program.ops_of(id).map(|_| node.weight)).collect();
    let mut candidates = Vec::new();
    for id in (0..groups.len()).filter(|&id| groups[id].file == VGPR && !groups[id].settled) {
        let overflows = |&(start, end): &(usize, usize)| {
            vgprs[start..end].iter().filter(|&&excess| excess > 0).count() as u64
        };
        let relief: u64 = lives.of(id as u32).iter().map(overflows).sum();
        let price = cost(groups, copies, id, AGPR).saturating_sub(cost(groups, copies, id, VGPR));
        if relief > 0 {
            candidates.push(((price << 16) / relief, Reverse(widths[id]), Reverse(relief), id));
        }
    }
    candidates.sort_unstable();
    for (.., id) in candidates {
        let lives = lives.of(id as u32);
        let hottest = |&(start, end): &(usize, usize)| {
            vgprs[start..end]
                .iter()
                .zip(&weights[start..end])
                .map(|(&excess, &weight)| if excess > 0 { weight } else { 0 })
                .max()
        };
        // The alternative is to spill it where the file overflows: a copy out and a copy back.
        let spill =
            2 * u64::from(widths[id]) * u64::from(lives.iter().filter_map(hottest).max().unwrap_or(0));
        if cost(groups, copies, id, AGPR) >= cost(groups, copies, id, VGPR) + spill || spill == 0 {
            continue;
        }
        let add = |profile: &mut [i16], step: i16| {
            lives.iter().for_each(|&(start, end)| profile[start..end].iter_mut().for_each(|sum| *sum += step))
        };
        add(&mut agprs, 1);
        if lives.iter().any(|&(start, end)| agprs[start..end].iter().any(|&excess| excess > 0)) {
            add(&mut agprs, -1);
        } else {
            add(&mut vgprs, -1);
            groups[id].file = AGPR;
        }
    }
    Ok(())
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

/// Gives each instruction the form for its operands' files, and a copy to each operand that refuses its file.
fn legalize_operands(function: &mut Function, homes: &mut Homes, notes: &mut Notes) -> Edits {
    let mut edits = Edits::default();
    for block in function.layout.clone() {
        for position in 0..function[block].insts.len() {
            let inst = function[block].insts[position];
            let file_of = |function: &Function, homes: &Homes, index: usize| {
                let vreg =
                    function.operands(inst).get(index)?.virt().filter(|&vreg| is_vector(homes, vreg))?;
                Some((vreg, usize::from(homes.of(vreg) == Home::Accumulator)))
            };
            let mut stand_ins: smallvec::SmallVec<[(VReg, SubReg, VReg); 4]> = smallvec::SmallVec::new();
            for index in 0..function.operands(inst).len() {
                let (Some((vreg, file)), Some(operand)) =
                    (file_of(function, homes, index), function.operands(inst)[index].reg())
                else {
                    continue;
                };
                if accepts(function, inst, index, vreg, file) {
                    continue;
                }
                let dwords = dwords(function, operand, vreg);
                let known = stand_ins
                    .iter()
                    .find(|known| (known.0, known.1) == (vreg, operand.sub))
                    .map(|known| known.2);
                let class = if file == AGPR {
                    function.target.vgpr_class(32 * dwords)
                } else {
                    function.target.agpr_class(32 * dwords)
                };
                let Some(class) = class else { continue };
                let home = if file == AGPR { Home::Vector } else { Home::Accumulator };
                let stand_in = known.unwrap_or_else(|| homes.new_vreg(function, class, home));
                stand_ins.push((vreg, operand.sub, stand_in));
                let near = RegOperand::new(stand_in, RegFlags::empty());
                let far = RegOperand { sub: operand.sub, ..RegOperand::new(vreg, RegFlags::empty()) };
                for dword in (0..dwords).filter(|_| operand.is_def() || operand.reads()) {
                    let part = |whole: RegOperand| if dwords == 1 { whole } else { dword_of(whole, dword) };
                    let (mut to, from, at, turn) = match operand.is_def() {
                        true => (part(far), part(near), position + 1, Turn::AfterPrevious),
                        false => (part(near), part(far), position, Turn::Load),
                    };
                    to.flags = RegFlags::DEF
                        | if dword == 0 { operand.flags & RegFlags::UNDEF } else { RegFlags::empty() };
                    let copy = function.build_for(inst, op::COPY, &[Operand::Reg(to), Operand::Reg(from)]);
                    edits.insert(block, at as u32, turn, copy);
                    let what = if operand.is_def() { What::Store } else { What::Load };
                    notes.push(Note {
                        inst: copy,
                        what,
                        cause: Cause::Pressure(0),
                        trigger: Some(inst),
                        part: Some((vreg, operand.sub.channel() + dword)),
                    });
                }
                let flags = if operand.is_def() { operand.flags - RegFlags::UNDEF } else { operand.flags };
                function.operands_mut(inst)[index] =
                    Operand::Reg(RegOperand { reg: stand_in.into(), sub: SubReg::WHOLE, flags, ..operand });
            }
            if let Some((_, file)) = file_of(function, homes, 0) {
                if function.opcode(inst).is(Encoding::MAI) {
                    function[inst].opcode = form_for(function, function.opcode(inst), file);
                } else if file == AGPR && is_inline_move(function, inst) {
                    function[inst].opcode = op::V_ACCVGPR_WRITE_B32_e64;
                }
            }
        }
    }
    edits
}
