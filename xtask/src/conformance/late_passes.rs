//! Copy expansion, late branches and `simplify`, each in its slot of llc's pipeline.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};

use super::cases::{Case, ensure_same};
use super::lowering::for_each_case;

/// The assembly with our pass in the slot of `llvm_pass`, and with that pass itself, after the same round trip.
fn in_slot(case: &Case, ours: &str, llvm_pass: &str) -> Result<[String; 2]> {
    let cut = case.stop_before(llvm_pass)?;
    let finish = |pass: &str, start: &str| {
        let mir = case.ours(&cut, &["--run-pass", pass])?;
        let start = format!("-start-{start}={llvm_pass}");
        anyhow::Ok(String::from_utf8(case.llc(&["-x=mir", "-verify-machineinstrs", &start], &mir)?)?)
    };
    Ok([finish(ours, "after")?, finish("none", "before")?])
}

/// MIR can't hold the count of named barriers, so none is written for such a kernel.
fn survives_as_mir(case: &Case) -> Result<bool> {
    Ok(!String::from_utf8_lossy(&std::fs::read(&case.path)?).contains("amdgcn.named.barrier"))
}

/// Some of llc's own prologues fail its verifier, and then it can't read its MIR back.
fn has_late_slots(case: &Case) -> Result<bool> {
    Ok(survives_as_mir(case)? && case.plain(&["-verify-machineinstrs", "-stop-before=postrapseudos"]).is_ok())
}

pub fn late_branches(root: &Path) -> Result<String> {
    let count = for_each_case(root, |case| {
        if !has_late_slots(case)? {
            return Ok(());
        }
        let both = in_slot(case, "late-branch-lowering", "si-late-branch-lowering")?;
        // After a round trip, llc fills this comment on block saves with noise.
        let steady = |line: &&str| !line.contains("; transferring at most");
        let [ours, llvm] =
            both.map(|assembly| assembly.lines().filter(steady).map(String::from).collect::<Vec<_>>());
        ensure_same(&ours, &llvm)
    })?;
    Ok(format!("of {count} cases, all that llc can resume give the assembly of LLVM's pass"))
}

pub fn copies(root: &Path) -> Result<String> {
    let count = for_each_case(root, |case| {
        if !has_late_slots(case)? {
            return Ok(());
        }
        let is_instruction =
            |line: &&str| line.strip_prefix('\t').is_some_and(|line| line.starts_with(char::is_lowercase));
        let [ours, llvm] = in_slot(case, "lower-copies", "postrapseudos")?
            .map(|assembly| assembly.lines().filter(is_instruction).count());
        ensure!(ours <= llvm, "{ours} instructions where LLVM's pass gives {llvm}");
        Ok(())
    })?;
    Ok(format!("of {count} cases, all that llc can resume verify and are no longer than with LLVM's pass"))
}

/// Where GlobalISel compiles a case from some stage, it must still do so after `simplify`.
pub fn simplify(root: &Path) -> Result<String> {
    static SELECTED: AtomicUsize = AtomicUsize::new(0);
    for_each_case(root, |case| {
        for stage in ["irtranslator", "legalizer", "regbankselect"] {
            let start = format!("-start-after={stage}");
            let select = |mir: &[u8]| {
                case.llc(
                    &[
                        "-x=mir",
                        "-global-isel",
                        "-verify-machineinstrs",
                        &start,
                        "-stop-after=instruction-select",
                    ],
                    mir,
                )
            };
            let Ok(cut) = case.plain(&["-global-isel", &format!("-stop-after={stage}")]) else { break };
            if !survives_as_mir(case)? || select(&case.ours(&cut, &["--run-pass", "none"])?).is_err() {
                continue;
            }
            let once = case.ours(&cut, &["--run-pass", "simplify"])?;
            let twice = case.ours(&cut, &["--run-pass", "simplify", "--run-pass", "simplify"])?;
            ensure!(once == twice, "after {stage}, a second run finds more to do");
            select(&once).map_err(|error| error.context(format!("after {stage}")))?;
            SELECTED.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    })?;
    let count = SELECTED.load(Ordering::Relaxed);
    ensure!(count > 0, "GlobalISel selects none of the cases");
    Ok(format!("{count} cuts at three stages still select and verify"))
}
