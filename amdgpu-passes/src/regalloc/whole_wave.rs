//! Allocates the VGPRs whose inactive lanes matter. They are shared with no per-lane value.

use super::analysis::Analysis;
use super::assign::{Problem, assign};
use super::bank::{Bank, Home, Room};
use super::definitions::dwords_of;
use super::edits::{Edits, Turn};
use super::notes::{Note, Notes, What};
use super::plan::webs::Webs;
use super::plan::{Comfort, Order, plan};
use super::prepare::Survey;
use super::rewrite::rewrite;
use super::session::Session;
use crate::Result;
use crate::ir::{Block, Function, Operand, RegOperand};
use crate::report::Cause;
use amdgpu_opcodes::op;
use amdgpu_regs::{File, Reg, RegSet};

/// Gives the whole-wave values registers from `usable`, and returns those registers.
///
/// Each keeps one place for all its life, since moving it would take a change of EXEC.
pub fn allocate_values(session: &mut Session<'_>, survey: &Survey, usable: &RegSet) -> Result<RegSet> {
    let bank = Bank::new(Home::WholeWave, &(*usable - survey.named), survey.halves);
    let room = session.room(&bank, usable.end(File::Vgpr));
    let mut analysis = session.analyse(&bank)?;
    let peak = analysis.live.peak.div_ceil(bank.per_dword.into()) as usize;
    let from_top = is_crowded(session, survey, usable, peak);
    let Session { function, wishes, notes, .. } = session;
    let webs = Webs::new(&analysis, &wishes.for_bank(function, &bank, &analysis), true);
    let comfort = Comfort::default();
    let pack = |analysis: &Analysis| {
        let pack_in =
            |room: &Room| plan(&Problem::plain(analysis, &webs, &bank, room, &comfort), Some(Order::Width));
        let top = |count: usize| {
            let highest =
                bank.usable.iter_file(File::Vgpr).skip(usize::from(bank.usable.count(File::Vgpr)) - count);
            let open = bank.places(&highest.collect());
            Room { cheap: open.clone(), capacity: open.count(), open, ..room }
        };
        let counts = (peak..bank.usable.count(File::Vgpr).into()).take_while(|_| from_top);
        let mut tries = counts.map(|count| pack_in(&top(count)));
        tries.find(|packed| packed.misfits.is_empty()).unwrap_or_else(|| pack_in(&room))
    };
    let mut packed = pack(&analysis);
    // With too few registers that calls preserve, the values are saved round the calls.
    let mut clobbers = Vec::new();
    if !packed.misfits.is_empty() && function.info.sgpr_for_exec_copy.is_some() {
        clobbers = analysis.program.clobbers.iter_mut().map(std::mem::take).collect();
        packed = pack(&analysis);
    }
    let mut edits = Edits::default();
    for call in analysis.live.across_calls.iter().filter(|_| !clobbers.is_empty()) {
        let crosses =
            |&value: &u32| analysis.live.life(value).any(|life| life.start < call.op && call.op < life.end);
        let places = (0..analysis.live.values.len() as u32)
            .filter(crosses)
            .filter_map(|value| packed.place(&analysis, &webs, value, call.op));
        let lost: RegSet = places
            .filter(|&place| clobbers[call.clobbers as usize].has(place))
            .map(|place| bank.reg_at(place, 1))
            .collect();
        let block = analysis.flow.nodes[analysis.program.node_of(call.op) as usize].block;
        let at = (block, analysis.program.ops[call.op as usize].at.start);
        lost.iter().for_each(|reg| save_round_call(function, at, reg, &mut edits, notes));
    }
    let first_misfit = packed.misfits.first().map(|&web| webs.webs[web as usize].span.start);
    let outcome = first_misfit.map_or_else(
        || assign(Problem::plain(&analysis, &webs, &bank, &room, &comfort), packed).map_err(|stuck| stuck.0),
        Err,
    );
    let assignment = outcome.map_err(|op| {
        let inst = analysis.program.ops[op as usize].inst;
        function.error_at(inst, "no VGPR is left for a whole-wave value that is live here")
    })?;
    if !assignment.shuffles.is_empty() {
        return Err(function.error("a whole-wave value can't keep one register"));
    }
    wishes.check_pins(function, &bank, &analysis, &assignment)?;
    // These registers are reserved from here on, so nothing expects them to be defined on an edge.
    rewrite(function, &bank, &room, &analysis, &assignment, &mut Vec::new())?;
    let mut taken = RegSet::new();
    for site in &analysis.program.sites {
        let operand = function
            .operands_mut(site.inst)
            .get_mut(usize::from(site.operand))
            .and_then(|operand| operand.reg_mut());
        if let Some(operand) = operand {
            operand.flags -= crate::ir::RegFlags::RENAMABLE;
            taken.extend(operand.phys());
        }
    }
    session.apply(edits);
    Ok(taken)
}

/// Whether taking `count` low VGPRs, between those that the code names, might leave the operands of some
/// instruction no unbroken row. Then they come from the top of the file.
fn is_crowded(
    Session { function, homes, .. }: &Session<'_>,
    survey: &Survey,
    usable: &RegSet,
    count: usize,
) -> bool {
    /// No instruction has more dwords of operands.
    const WIDEST: usize = 128;
    /// Lanes, and stand-ins for anchored values, are taken later.
    const TAKEN_LATER: usize = 6;
    let above_named = *usable - RegSet::new().with_range(File::Vgpr, 0..survey.named.end(File::Vgpr));
    let row = usize::from(above_named.count(File::Vgpr)).saturating_sub(count + TAKEN_LATER);
    let dwords = |operand: RegOperand| {
        let vreg = operand.virt().filter(|&vreg| homes.of(vreg) == Home::Vector)?;
        Some(dwords_of(function, operand, vreg).len().next_multiple_of(2))
    };
    row < WIDEST
        && function
            .all_insts()
            .any(|inst| function.reg_operands(inst).filter_map(dwords).sum::<usize>() >= row)
}

/// Saves all lanes of `reg` before the call at `position` in `block`, and restores them after it.
fn save_round_call(
    function: &mut Function,
    (block, position): (Block, u32),
    reg: Reg,
    edits: &mut Edits,
    notes: &mut Notes,
) {
    let call = function[block].insts[position as usize];
    let slot = Operand::Slot(function.frame.new_spill_slot(1));
    let stack = Operand::read(function.info.stack_ptr_offset_reg.unwrap_or(Reg::SP_REG));
    function.info.has_spilled_vgprs = true;
    for (opcode, data, position, turn, what) in [
        (op::SI_SPILL_WWM_V32_SAVE, Operand::read(reg), position, Turn::Store, What::Store),
        (op::SI_SPILL_WWM_V32_RESTORE, Operand::def(reg), position + 1, Turn::AfterPrevious, What::Load),
    ] {
        let inst = function.build_for(call, opcode, &[data, slot, stack, Operand::Imm(0)]);
        edits.insert(block, position, turn, inst);
        notes.push(Note { inst, what, cause: Cause::Call(0), trigger: Some(call), part: None });
    }
}

/// Up to `count` VGPRs from `usable` to hold the lanes of spilled SGPRs through the whole function.
/// Those that calls preserve come first; any others are saved round the calls.
pub fn lane_registers(session: &mut Session<'_>, count: usize, survey: &Survey, usable: &RegSet) -> Vec<Reg> {
    let from_top = is_crowded(session, survey, usable, count);
    let Session { function, notes, callee_saved, .. } = session;
    let free = (*usable - survey.named).only(File::Vgpr);
    let (kept, lost) = (free - survey.clobbered, free & survey.clobbered);
    let (cheap, dear) = (kept - *callee_saved, kept & *callee_saved);
    let can_save = function.info.sgpr_for_exec_copy.is_some();
    let in_order = |set: RegSet| {
        let mut regs: Vec<Reg> = set.iter().collect();
        if from_top {
            regs.reverse();
        }
        regs
    };
    let choices = [cheap, dear].into_iter().chain(can_save.then_some(lost));
    let vgprs: Vec<Reg> = choices.flat_map(in_order).take(count).collect();
    let lost = lost & vgprs.iter().copied().collect::<RegSet>();
    let mut edits = Edits::default();
    for block in function.layout.clone().into_iter().filter(|_| !lost.is_empty()) {
        for position in 0..function.first_terminator(block) {
            let Some(preserved) = function.preserved_across(function[block].insts[position]) else {
                continue;
            };
            (lost - preserved)
                .iter()
                .for_each(|reg| save_round_call(function, (block, position as u32), reg, &mut edits, notes));
        }
    }
    session.apply(edits);
    vgprs
}
