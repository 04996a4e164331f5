//! The findings in words: what spills, why, and what would stop it.

use super::data::is_scratch;
use super::facts::Facts;
use super::values::live_at;
use super::{FunctionExplanation, Region, Step};
use crate::report::{Action, Cause, PerFile, Spills, Storage};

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
    advice.extend(fewer_waves(explanation));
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
    let loads = region.scratch_dwords() - stores;
    match (region.header, spilling_loops) {
        (None, _) => format!(
            "No loop spills. Outside loops, {stores} dwords go to scratch memory and {loads} come back."
        ),
        (_, 1) => {
            format!("In each turn, {region} spills {stores} dwords to scratch memory and reloads {loads}.")
        }
        (_, count) => format!(
            "{count} loops spill. The worst is {region}: {stores} dwords to scratch memory and {loads} back in each turn."
        ),
    }
}

fn why(explanation: &FunctionExplanation, facts: &Facts, region: &Region) -> Vec<String> {
    let scratch = || region.added.iter().filter(|added| is_scratch(added.action));
    let by_pressure: u32 =
        scratch().filter(|added| matches!(added.cause, Cause::Pressure(_))).map(|added| added.dwords).sum();
    let (report, reason) = (&explanation.report, &explanation.budget_reason);
    let limits = crate::limits::Limits::of(facts.function);
    let budget = match facts.function.target.has_unified_vector_file() {
        true => vector(report.budget).min(limits.max_vector.into()),
        false => vector(report.budget),
    };
    let busiest =
        |points: std::ops::Range<u32>| points.rev().max_by_key(|&point| vector(facts.pressure(point)));
    let over = |&point: &u32| vector(facts.pressure(point)) > budget;
    let point = busiest(region.points.clone())
        .filter(over)
        .or_else(|| busiest(explanation.regions[0].points.clone()).filter(over));
    let Some(point) = point.filter(|_| 2 * by_pressure >= region.scratch_dwords()) else {
        let most = scratch().next().map(|added| {
            format!("Why: {}. The budget is {budget} vector registers, set by {reason}.", added.reason)
        });
        return most.into_iter().collect();
    };

    let (live, place) = (vector(facts.pressure(point)), facts.place(point));
    let mut why = format!(
        "Why: {live} vector registers are live at {place}, and the budget is {budget}, set by {reason}."
    );
    let idle = vector(region.passing_through);
    if idle > 0 && region.points.contains(&point) {
        why += &format!(
            " The loop itself works on {}; the other {idle} only pass through it.",
            live.saturating_sub(idle)
        );
    }
    let groups = live_at(facts, &explanation.timeline.values, point, |file| file != "SGPR");
    let named = groups.iter().take(NAMED_GROUPS).map(|group| match &group.defined_at {
        Some(place) => format!("{} from {} {}", group.dwords, group.defined_by, place.area()),
        None => format!("{} from arguments", group.dwords),
    });
    let largest = named.collect::<Vec<_>>().join(", ");
    vec![
        why,
        format!(
            "To stop it, keep {} fewer dwords live there. The largest groups are {largest}.",
            live - budget
        ),
    ]
}

/// The highest occupancy below the present one that stops the spills, or else the best relief.
fn fewer_waves(explanation: &FunctionExplanation) -> Option<String> {
    let now = &explanation.report.spills;
    let lower = explanation.steps.iter().filter(|step| step.waves < explanation.report.occupancy);
    let cost = |spills: &Spills| (spills.scratch_in_loops, traffic(spills));
    let (step, spills) =
        lower.rev().filter_map(|step| Some((step, step.spills?))).min_by_key(|(_, spills)| cost(spills))?;
    let outcome = match cost(&spills) {
        cost_then if cost_then >= cost(now) => return None,
        (_, 0) => "nothing spills to scratch memory".into(),
        (0, _) if now.scratch_in_loops > 0 => "no loop spills".into(),
        (_, dwords) => format!("scratch traffic falls from {} to {dwords} dwords", traffic(now)),
    };
    Some(format!(
        "Or give up waves: with {} ({}, {} vector registers), {outcome}.",
        step.note,
        waves(step),
        step.vector_budget
    ))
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
