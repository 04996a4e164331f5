//! Allocates the VGPRs whose inactive lanes matter. They are shared with no per-lane value.

use super::analysis::Analysis;
use super::assign::{Problem, assign};
use super::bank::{Bank, Home};
use super::edits::{Edits, Turn};
use super::notes::{Note, Notes, What};
use super::plan::webs::Webs;
use super::plan::{Comfort, Order, plan};
use super::prepare::Survey;
use super::rewrite::rewrite;
use super::session::Session;
use crate::Result;
use crate::ir::{Block, Function, Operand};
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
    let Session { function, wishes, notes, .. } = session;
    let webs = Webs::new(&analysis, &wishes.for_bank(function, &bank, &analysis), true);
    let comfort = Comfort::default();
    let pack = |analysis: &Analysis| {
        plan(&Problem::plain(analysis, &webs, &bank, &room, &comfort), Some(Order::Width))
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
    let Session { function, notes, callee_saved, .. } = session;
    let free = (*usable - survey.named).only(File::Vgpr);
    let (kept, lost) = (free - survey.clobbered, free & survey.clobbered);
    let (cheap, dear) = (kept - *callee_saved, kept & *callee_saved);
    let can_save = function.info.sgpr_for_exec_copy.is_some();
    let vgprs: Vec<Reg> =
        cheap.iter().chain(dear.iter()).chain(lost.iter().filter(|_| can_save)).take(count).collect();
    let lost = lost & vgprs.iter().copied().collect::<RegSet>();
    let mut edits = Edits::default();
    for block in function.layout.clone().into_iter().filter(|_| !lost.is_empty()) {
        for position in 0..function.first_terminator(block) {
            let operands = function.operands(function[block].insts[position]);
            let Some(preserved) = operands.iter().find_map(|&operand| function.preserved_by(operand)) else {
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
