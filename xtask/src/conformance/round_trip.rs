//! Each thing that llc loses when it resumes from MIR, and that we restore.
//!
//! A row passes if our result shows what the uninterrupted run shows, and llc's own round trip doesn't.
//! The second half proves that the row can fail, and tells when a repair is no longer needed.

use std::path::Path;

use anyhow::{Result, ensure};

use super::cases::{Case, Exit, FULL, REGALLOC, check_all, ensure_same, launch_settings, lines_with};
use super::scan::number_after;

struct Loss {
    what: &'static str,
    case: &'static str,
    route: Route,
    /// Where llc, stopped and resumed with nothing in between, shows the loss.
    seen_at: &'static str,
    probe: fn(&str) -> Vec<String>,
}

enum Route {
    /// Lowered as MIR, to each of these exits.
    Lowered(&'static [Exit]),
    /// Only read and written, at `seen_at`.
    Rewritten,
    /// With `--emit asm`.
    Driven,
}

use Route::{Driven, Lowered, Rewritten};

const BOTH: Route = Lowered(&[FULL, REGALLOC]);
const CUT: &str = "greedy,0";
const FRAMED: &str = FULL.1;
const SELECTED: &str = "si-fix-sgpr-copies";

const fn loss(
    what: &'static str,
    case: &'static str,
    route: Route,
    seen_at: &'static str,
    probe: fn(&str) -> Vec<String>,
) -> Loss {
    Loss { what, case, route, seen_at, probe }
}

const LOSSES: &[Loss] = &[
    loss("the emergency slot", "debug-info.gfx900", Rewritten, FRAMED, first_function),
    loss("implicit $vcc_lo", "wave32-vcc-branch.gfx1100", BOTH, CUT, |text| mnemonics(text, "s_cbranch_vcc")),
    loss("mmra", "relaxed-fence.gfx1100", BOTH, CUT, |text| mnemonics(text, "s_barrier")),
    loss("renamable whole-wave registers", "whole-wave-function.gfx1200", Rewritten, FRAMED, first_function),
    loss("user SGPR padding", "user-sgpr-padding.gfx1100", BOTH, CUT, launch_settings),
    loss("PAL functions' user SGPRs", "gfx-calling-convention.gfx1030", BOTH, CUT, launch_settings),
    loss("the dynamic LDS argument", "dynamic-lds.gfx942", BOTH, CUT, launch_settings),
    loss("named barriers", "named-barriers.gfx1250", Driven, CUT, |text| {
        lines_with(text, &["named_barrier"])
    }),
    loss("a realigned frame's padding", "alloca-overaligned.gfx906", BOTH, FRAMED, |text| {
        lines_with(text, &["f.private_seg_size,"])
    }),
    loss("a callee that saves nothing", "unsaving-callee.gfx900", BOTH, CUT, survives_the_call),
    loss("callee register use", "small-callee.gfx900", Lowered(&[FULL]), CUT, avoids_callee_saved_vgprs),
    loss("the order of functions", "small-callee.gfx900", BOTH, CUT, function_order),
    loss("an uncalled function", "uncalled-function.gfx1201", BOTH, CUT, function_order),
    loss("alias analysis", "lds-transfer.gfx950", Driven, CUT, |text| lines_with(text, &["vmcnt"])),
    loss(
        "the preloaded descriptor's placeholder",
        "stack-arguments.gfx803",
        Rewritten,
        SELECTED,
        descriptors,
    ),
    loss("the reserved descriptor's placeholder", "shader-alloca.gfx900", Rewritten, SELECTED, descriptors),
    loss("VGPR spill counts", "divergent-loop-spill.gfx1100", Driven, FRAMED, counts_spills),
    loss("SGPR spill counts", "sgpr-spill-lanes.gfx700", Driven, REGALLOC.1, counts_spills),
    loss("Mesa's spill counts", "vgpr-spill-wide-tuples.gfx906", Driven, FRAMED, counts_spills_in_config),
    loss("saved dynamic VGPRs", "cs-dynamic-vgpr-stack.gfx1200", Driven, FRAMED, |text| {
        lines_with(text, &[".dynamic_vgpr_saved_count"])
    }),
];

pub fn run(root: &Path) -> Result<String> {
    let tool = crate::tool::build(root, "dev")?;
    let case = |loss: &Loss| Case { path: root.join(format!("xtask/cases/{}.ll", loss.case)), tool: &tool };
    check_all(LOSSES, |loss| loss.what.into(), |loss| check(loss, &case(loss)))?;
    let full = Case { path: root.join("xtask/cases/full-preload.gfx1250.ll"), tool: &tool };
    let count = number_after(&String::from_utf8(full.driven("asm")?)?, ".amdhsa_user_sgpr_count ");
    ensure!(count == Some(32), "a kernel with 32 user SGPRs states {count:?}");
    Ok(format!("{} losses are restored", LOSSES.len()))
}

fn check(loss: &Loss, case: &Case) -> Result<()> {
    let expected = (loss.probe)(&case.uninterrupted()?);
    ensure!(!expected.is_empty(), "the case doesn't show it");
    let printed = case.stop_before(loss.seen_at)?;
    let unrepaired = case.resume(&printed, loss.seen_at);
    ensure!(!unrepaired.is_ok_and(|text| (loss.probe)(&text) == expected), "llc doesn't lose it");
    let results = match loss.route {
        Lowered(exits) => {
            let cut = case.stop_before(CUT)?;
            exits.iter().map(|&exit| case.lowered(&cut, exit)).collect::<Result<_>>()?
        }
        Rewritten => vec![case.resume(&case.ours(&printed, &["--run-pass", "none"])?, loss.seen_at)?],
        Driven => vec![String::from_utf8(case.driven("asm")?)?],
    };
    results.iter().try_for_each(|assembly| ensure_same(&(loss.probe)(assembly), &expected))
}

/// The instructions of the first function. Those of a caller depend on where llc was stopped.
fn first_function(assembly: &str) -> Vec<String> {
    let lines = assembly
        .lines()
        .take_while(|line| !line.contains("-- End function"))
        .filter_map(|line| line.strip_prefix('\t')?.split(';').next());
    lines.filter(|line| line.starts_with(char::is_alphabetic)).map(|line| line.trim().into()).collect()
}

fn mnemonics(assembly: &str, prefix: &str) -> Vec<String> {
    let words = assembly.split_whitespace().filter(|word| word.starts_with(prefix));
    words.map(Into::into).collect()
}

fn function_order(assembly: &str) -> Vec<String> {
    assembly.lines().filter_map(|line| Some(line.split_once("-- Begin function ")?.1.into())).collect()
}

/// The scratch descriptor of each buffer access.
fn descriptors(assembly: &str) -> Vec<String> {
    let accesses = lines_with(assembly, &["\tbuffer_"]);
    let mut found: Vec<_> = accesses.iter().flat_map(|line| mnemonics(line, "s[")).collect();
    found.sort();
    found.dedup();
    found
}

fn finding(holds: bool, what: &str) -> Vec<String> {
    holds.then(|| what.to_owned()).into_iter().collect()
}

/// The callee overwrites v0 to v47.
fn survives_the_call(assembly: &str) -> Vec<String> {
    let is_above = number_after(assembly, "; kept v").is_some_and(|index| index >= 48);
    finding(is_above || assembly.contains("Reload"), "the value survives the call")
}

/// The first callee-saved VGPR is v40, and the call's inputs end at v31.
fn avoids_callee_saved_vgprs(assembly: &str) -> Vec<String> {
    finding(
        number_after(assembly, "main.num_vgpr, max(").is_some_and(|count| count < 32),
        "few VGPRs are used",
    )
}

fn counts_spills(assembly: &str) -> Vec<String> {
    let counts = lines_with(assembly, &["_spill_count:"]).into_iter().filter(|line| !line.ends_with(" 0"));
    counts.filter_map(|line| Some(line.split_once(':')?.0.into())).collect()
}

fn counts_spills_in_config(assembly: &str) -> Vec<String> {
    let counts = assembly.split("\t.long\t8\n").skip(1).filter_map(|rest| number_after(rest, ".long\t"));
    finding(counts.sum::<u64>() > 0, "spilled VGPRs are counted")
}
