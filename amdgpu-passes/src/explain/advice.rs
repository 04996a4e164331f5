//! The findings in words: what spills, why, and what would stop it.

use super::data::is_scratch;
use super::facts::Facts;
use super::values::live_at;
use super::{FunctionExplanation, Region, Step};
use crate::limits::Limits;
use crate::report::{Action, Cause, FunctionReport, PerFile, Spills, Storage};

/// How many groups of live values a sentence names.
const NAMED_GROUPS: usize = 3;

fn vector(counts: PerFile) -> u32 {
    u32::from(counts.vgprs) + u32::from(counts.agprs)
}

fn traffic(spills: &Spills) -> u32 {
    spills.scratch_stores + spills.scratch_loads
}

fn waves(step: &Step) -> String {
    format!("{} wave{} per EU", step.waves, if step.waves == 1 { "" } else { "s" })
}

pub(super) fn advise(explanation: &FunctionExplanation, facts: &Facts) -> Vec<String> {
    let spilling = explanation.regions.iter().filter(|region| region.scratch_dwords() > 0);
    let Some(worst) = spilling.clone().max_by_key(|region| (region.depth, region.scratch_dwords())) else {
        return ["Nothing spills to scratch memory.".into()]
            .into_iter()
            .chain(in_registers(explanation))
            .chain(next_step(explanation))
            .collect();
    };
    let mut advice = vec![what_spills(worst, spilling.filter(|region| region.depth > 0).count())];
    advice.extend(why(explanation, facts, worst));
    advice.extend(larger_budget(explanation));
    advice
}

/// Spills that stay in registers cost an instruction each, which matters in a loop.
fn in_registers(explanation: &FunctionExplanation) -> Option<String> {
    let is_spill = |action| matches!(action, Action::Spill(_) | Action::Reload(_));
    let loops = explanation.regions.iter().filter(|region| region.depth > 0 && region.dwords(is_spill) > 0);
    let region = loops.max_by_key(|region| (region.depth, region.dwords(is_spill)))?;
    let most = region.added.iter().find(|added| is_spill(added.action))?;
    let (dwords, reason) = (region.dwords(is_spill), &most.reason);
    Some(format!("In each turn, {region} moves {dwords} dwords to and from VGPR lanes or AGPRs: {reason}."))
}

fn what_spills(region: &Region, spilling_loops: usize) -> String {
    let stores = region.dwords(|action| action == Action::Spill(Storage::Scratch));
    let what = match (stores, region.scratch_dwords() - stores) {
        (0, loads) => format!("reloads {loads} spilled dwords from scratch memory"),
        (_, loads) => format!("spills {stores} dwords to scratch memory and reloads {loads}"),
    };
    match (region.header, spilling_loops) {
        (None, _) => format!("No loop spills, but {region} {what}."),
        (_, 1) => format!("In each turn, {region} {what}."),
        (_, count) => format!("{count} loops spill. The worst is {region}: in each turn it {what}."),
    }
}

/// Tells real pressure from spills that the allocation adds below the budget.
fn why(explanation: &FunctionExplanation, facts: &Facts, region: &Region) -> Vec<String> {
    let Some(most) = region.added.iter().find(|added| is_scratch(added.action)) else { return Vec::new() };
    let (report, reason) = (&explanation.report, &explanation.budget_reason);
    let budget = match facts.function.target.has_unified_vector_file() {
        true => vector(report.budget).min(Limits::of(facts.function).max_vector.into()),
        false => vector(report.budget),
    };
    let largest = |point| {
        let groups = live_at(facts, &explanation.timeline.values, point, |file| file != "SGPR");
        let named = groups.iter().take(NAMED_GROUPS).map(|group| match &group.defined_at {
            Some(place) => format!("{} from {} {}", group.dwords, group.defined_by, place.area()),
            None => format!("{} from arguments", group.dwords),
        });
        format!("The largest groups are {}.", named.collect::<Vec<_>>().join(", "))
    };
    let trigger = match most.cause {
        Cause::Pressure(point) => point,
        Cause::Call(point) => {
            let remedy = "To stop it, inline the callee or keep fewer values live across the call.";
            return vec![format!("Why: {}.", most.reason), format!("{remedy} {}", largest(point))];
        }
        _ => return vec![format!("Why: {}.", most.reason)],
    };

    // A loop may reload what was spilled for the sake of other code.
    let points =
        if region.points.contains(&trigger) { &region.points } else { &explanation.regions[0].points };
    let point = points.clone().rev().max_by_key(|&point| vector(facts.pressure(point))).unwrap_or(trigger);
    let (live, place) = (vector(facts.pressure(point)), facts.place(point));
    let mut why = format!(
        "Why: {live} vector registers are live at {place}, and the budget is {budget}, set by {reason}."
    );
    if live <= budget {
        let kept = vector(explanation.overhead.whole_wave) + vector(explanation.overhead.fixed);
        why += " So it is not pressure alone, but how the values fit:";
        if report.budget.agprs > 0 {
            why += &format!(" only {} can be in VGPRs, which most instructions need;", report.budget.vgprs);
        }
        if kept > 0 {
            why += &format!(" {kept} are kept for whole-wave or fixed use;");
        }
        why += " tuples must be adjacent and aligned.";
        return vec![why, format!("To stop it, keep a few dwords fewer live there. {}", largest(point))];
    }
    let idle = vector(region.passing_through);
    if idle > 0 && region.points.contains(&point) {
        why += &format!(
            " The loop itself works on {}; the other {idle} only pass through it.",
            live.saturating_sub(idle)
        );
    }
    vec![why, format!("To stop it, keep {} fewer dwords live there. {}", live - budget, largest(point))]
}

/// The smallest larger budget that stops the spills, or else the best relief.
fn larger_budget(explanation: &FunctionExplanation) -> Option<String> {
    let FunctionReport { spills: now, occupancy, .. } = &explanation.report;
    let larger = explanation.steps.iter().filter(|step| step.waves <= *occupancy && !step.note.is_empty());
    let cost = |spills: &Spills| (spills.scratch_in_loops, traffic(spills));
    let (step, spills) =
        larger.rev().filter_map(|step| Some((step, step.spills?))).min_by_key(|(_, spills)| cost(spills))?;
    let outcome = match cost(&spills) {
        cost_then if cost_then >= cost(now) => return None,
        (_, 0) => "nothing spills to scratch memory".into(),
        (0, _) if now.scratch_in_loops > 0 => "no loop spills".into(),
        (_, dwords) => format!("scratch traffic goes from {} to {dwords} dwords", traffic(now)),
    };
    let way = if step.waves < *occupancy { "give up waves" } else { "raise the budget" };
    Some(format!("Or {way}: with {}, which gives {}, {outcome}.", step.note, waves(step)))
}

fn next_step(explanation: &FunctionExplanation) -> Option<String> {
    let step = explanation.steps.iter().find(|step| step.waves > explanation.report.occupancy)?;
    Some(match step.spills {
        None => format!("It can't reach {}: {}.", waves(step), step.note),
        Some(spills) if traffic(&spills) == 0 => {
            format!("With {} it reaches {} and still doesn't spill there.", step.note, waves(step))
        }
        Some(spills) => {
            format!(
                "{} ({}) would cost {} dwords of scratch traffic, {} of them in loops.",
                waves(step),
                step.note,
                traffic(&spills),
                spills.scratch_in_loops
            )
        }
    })
}
