//! The explanation for a terminal.

use crate::table;
use amdgpu_passes::explain::{Explanation, FunctionExplanation, LiveGroup, Peak, Region};
use amdgpu_passes::report::{Action, PerFile};

/// How many rows of a list are shown unless all are asked for.
const SHOWN: usize = 6;
const WIDTH: usize = 100;

pub fn render(explanation: &Explanation, all: bool) -> String {
    let shown = if all { usize::MAX } else { SHOWN };
    let functions = explanation.functions.iter().map(|function| function_text(function, shown));
    let text = functions.collect::<Vec<_>>().join("\n");
    // A name from the input must not be able to command the terminal.
    text.replace(|character: char| character.is_control() && character != '\n', "\u{fffd}")
}

fn function_text(function: &FunctionExplanation, shown: usize) -> String {
    let (report, instructions) = (&function.report, function.timeline.opcodes.len());
    let mut sections = vec![
        format!(
            "{}: {}, {instructions} instructions, occupancy {}\n",
            report.name, function.processor, report.occupancy
        ),
        function.advice.iter().map(|sentence| wrapped(sentence)).collect(),
        format!("Registers (the budget is set by {})\n{}", function.budget_reason, registers(function)),
    ];
    let mut regions: Vec<&Region> =
        function.regions.iter().filter(|region| !region.added.is_empty()).collect();
    regions.sort_by_key(|region| {
        std::cmp::Reverse((
            region.scratch_dwords() > 0,
            region.depth,
            region.scratch_dwords(),
            region.dwords(|_| true),
        ))
    });
    sections.extend(regions.iter().take(shown).map(|region| added(region, shown)));
    if regions.len() > shown {
        sections.push(format!(
            "Code is added to {} more loops or regions; --all lists them.\n",
            regions.len() - shown
        ));
    }
    sections.extend(function.peaks.iter().map(|peak| live(peak, shown)));
    if !function.steps.is_empty() {
        sections.push(format!("Occupancy steps, in dwords\n{}", steps(function)));
    }
    sections.join("\n")
}

fn wrapped(sentence: &str) -> String {
    let (mut text, mut column) = (String::from("  -"), 3);
    for word in sentence.split(' ') {
        if column > 3 && column + 1 + word.len() > WIDTH {
            text += "\n   ";
            column = 3;
        }
        text.extend([" ", word]);
        column += 1 + word.len();
    }
    text + "\n"
}

/// A table of numbers, with a remark after each row.
fn rows(rows: impl IntoIterator<Item = (Vec<String>, String)>) -> String {
    let (cells, remarks): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let table = table::render(&cells);
    let width = table.lines().map(|line| line.chars().count()).max().unwrap_or(0);
    table
        .lines()
        .zip(remarks)
        .map(|(line, remark)| format!("  {line:width$}  {remark}").trim_end().to_owned() + "\n")
        .collect()
}

fn cells<T: ToString>(first: &str, rest: impl IntoIterator<Item = T>) -> Vec<String> {
    [first.to_owned()].into_iter().chain(rest.into_iter().map(|cell| cell.to_string())).collect()
}

fn registers(function: &FunctionExplanation) -> String {
    let (report, overhead) = (&function.report, &function.overhead);
    let items = [
        ("budget", report.budget, ""),
        ("live at most", report.peak_pressure, "in the input, before any spilling"),
        ("used", report.registers, ""),
        ("= lower bound", overhead.bound, "live at once in the result"),
        ("+ whole-wave", overhead.whole_wave, "lanes of spilled SGPRs, and whole-wave values"),
        ("+ fixed", overhead.fixed, "reserved, or named by the input"),
        ("+ alignment", overhead.alignment, "gaps, and spare registers spent on fewer moves"),
    ];
    let files = if report.budget.agprs + report.registers.agprs > 0 { 3 } else { 2 };
    let row = |(name, counts, remark): (&str, PerFile, &str)| {
        (cells(name, &[counts.sgprs, counts.vgprs, counts.agprs][..files]), remark.to_owned())
    };
    rows([(cells("", &["SGPR", "VGPR", "AGPR"][..files]), String::new())].into_iter().chain(items.map(row)))
}

fn added(region: &Region, shown: usize) -> String {
    let spilled = region.dwords(|action| matches!(action, Action::Spill(_)));
    let reloaded = region.dwords(|action| matches!(action, Action::Reload(_)));
    let [recomputed, copied] =
        [Action::Recompute, Action::Copy].map(|kind| region.dwords(|action| action == kind));
    let lines = region.added.iter().take(shown).map(|added| {
        (cells("", [added.dwords]), format!("{} {}: {}", added.action, added.at.area(), added.reason))
    });
    let rest = rest(region.added.iter().skip(shown).map(|added| added.dwords));
    format!(
        "In {region}: {spilled} dwords spilled, {reloaded} reloaded, {recomputed} recomputed, {copied} copied\n{}",
        rows(lines.chain(rest))
    )
}

fn rest(dwords: impl ExactSizeIterator<Item = u32>) -> Option<(Vec<String>, String)> {
    let count = dwords.len();
    (count > 0).then(|| (cells("", [dwords.sum::<u32>()]), format!("in {count} more; --all lists them")))
}

fn live(peak: &Peak, shown: usize) -> String {
    let line = |group: &LiveGroup| {
        let mut values: Vec<String> =
            group.values.iter().take(shown / 2).map(|(reg, dwords)| format!("%{reg} ({dwords})")).collect();
        let others = group.values.len() - values.len();
        values.extend((others > 0).then(|| format!("{others} more")));
        let place = group.defined_at.as_ref().map_or(String::new(), |place| format!(" {}", place.area()));
        (cells("", [group.dwords]), format!("{}{place}: {}", group.defined_by, values.join(", ")))
    };
    let lines = peak
        .groups
        .iter()
        .take(shown)
        .map(line)
        .chain(rest(peak.groups.iter().skip(shown).map(|group| group.dwords)));
    format!(
        "{} {}s are live at the peak, after {} at {}\n{}",
        peak.dwords,
        peak.file,
        peak.at.opcode,
        peak.at,
        rows(lines)
    )
}

fn steps(function: &FunctionExplanation) -> String {
    let head =
        cells("waves", ["vector budget", "scratch stores", "loads", "in loops", "AGPR moves", "lane moves"]);
    let lines = function.steps.iter().map(|step| {
        let costs = step.spills.map(|spills| {
            [
                spills.scratch_stores,
                spills.scratch_loads,
                spills.scratch_in_loops,
                spills.agpr_moves,
                spills.lane_stores + spills.lane_loads,
            ]
        });
        let remark = match (costs, step.note.as_str()) {
            (None, why) => format!("out of reach: {why}"),
            (_, "") => "<- now".into(),
            (_, how) => how.into(),
        };
        (
            cells(
                &step.waves.to_string(),
                [u32::from(step.vector_budget)].into_iter().chain(costs.into_iter().flatten()),
            ),
            remark,
        )
    });
    rows([(head, String::new())].into_iter().chain(lines))
}
