//! Allocates the VGPRs whose inactive lanes matter. They are shared with no per-lane value.

use super::analysis::Analysis;
use super::analysis::flow::{BlockOrder, Flow};
use super::assign::{self, assign};
use super::bank::{Bank, Home, Homes, Room};
use super::plan::webs::Webs;
use super::plan::plan;
use super::prepare::Survey;
use super::rewrite::rewrite;
use super::wishes::Wishes;
use crate::Result;
use crate::ir::Function;
use amdgpu_regs::{File, Reg, RegSet};

/// Gives the whole-wave values registers from `usable`, and returns those registers.
///
/// Each keeps one place for all its life, since moving it would take a change of EXEC.
pub fn allocate_values(
    function: &mut Function,
    homes: &Homes,
    order: &BlockOrder,
    survey: &Survey,
    usable: &RegSet,
    callee_saved: &RegSet,
    wishes: &Wishes,
) -> Result<RegSet> {
    let bank = Bank::new(Home::WholeWave, &(*usable - survey.named), survey.halves);
    let room = Room::new(&bank, usable.end(File::Vgpr), callee_saved);
    let analysis = Analysis::new(function, homes, &bank, Flow::of_wave(function, order))?;
    let webs = Webs::new(&analysis, &wishes.for_bank(function, &bank, &analysis), true);
    let plan = plan(&analysis, &webs, &bank, &room, 4);
    let problem = assign::Problem { analysis: &analysis, webs: &webs, bank: &bank, room: &room, wants_vcc: &[], rough: false };
    let first_misfit = plan.misfits.first().map(|&web| webs.webs[web as usize].span.start);
    let outcome = first_misfit.map_or_else(|| assign(problem, plan).map_err(|stuck| stuck.0), Err);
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
        let operand = function.operands_mut(site.inst).get_mut(usize::from(site.operand)).and_then(|operand| operand.reg_mut());
        if let Some(operand) = operand {
            operand.flags -= crate::ir::RegFlags::RENAMABLE;
            taken.extend(operand.phys());
        }
    }
    Ok(taken)
}

/// Up to `count` VGPRs from `usable` to hold the lanes of spilled SGPRs through the whole function.
pub fn lane_registers(count: usize, survey: &Survey, usable: &RegSet, callee_saved: &RegSet) -> Vec<Reg> {
    let free = (*usable - survey.named - survey.clobbered).only(File::Vgpr);
    let (cheap, dear) = (free - *callee_saved, free & *callee_saved);
    cheap.iter().chain(dear.iter()).take(count).collect()
}
