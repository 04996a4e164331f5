//! `verify` and `--run-pass legalize`, against llc's machine verifier.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::cases::{check_all, ensure_same, filter, launch_settings};
use super::lowering::for_each_case;
use crate::opcodes::{Mode, Sampler};
use crate::tool;

/// One processor for each generation and for each set of operand rules.
const PROCESSORS: [(&str, Mode); 12] = [
    ("gfx600", Mode::Wave64),
    ("gfx700", Mode::Wave64),
    ("gfx803", Mode::Wave64),
    ("gfx900", Mode::Wave64),
    ("gfx908", Mode::Wave64),
    ("gfx90a", Mode::AlignedWithAgprs),
    ("gfx950", Mode::AlignedWithAgprs),
    ("gfx1010", Mode::Wave32),
    ("gfx1030", Mode::Wave32),
    ("gfx1100", Mode::Wave32),
    ("gfx1201", Mode::Wave32),
    ("gfx1250", Mode::Aligned),
];
const SAMPLES_PER_PROCESSOR: usize = 8000;

/// Each case with our pass in the place of `si-fix-sgpr-copies`, and our allocator after it.
pub fn legalize(root: &Path) -> Result<String> {
    let count = for_each_case(root, |case| {
        let cut = case.stop_before("si-fix-sgpr-copies")?;
        if String::from_utf8_lossy(&cut).contains("amdgcn.named.barrier") {
            return Ok(());
        }
        let legal = case.ours(&cut, &["--run-pass", "legalize"])?;
        let up_to_allocation =
            ["-x=mir", "-verify-machineinstrs", "-start-after=si-fix-sgpr-copies", "-stop-before=greedy,0"];
        let scheduled = case.llc(&up_to_allocation, &legal)?;
        filter(Command::new(case.tool).args(["verify", "-"]), &scheduled)?;
        let assembly = case.lowered(&scheduled, super::cases::FULL)?;
        ensure_same(&launch_settings(&assembly), &launch_settings(&case.uninterrupted()?))
    })?;
    Ok(format!("{count} cases verify after legalisation, and finish with llc's launch settings"))
}

/// Random instructions, many with a wrong operand, must be legal for both verifiers or for neither.
pub fn verify(root: &Path) -> Result<String> {
    let (tool, sampler) = (tool::build(root, "dev")?, Sampler::new(root)?);
    let totals = std::sync::Mutex::new((0, 0));
    check_all(
        &PROCESSORS,
        |(cpu, _)| cpu.to_string(),
        |&(cpu, mode)| {
            let mut insts = sampler.instructions(mode, SAMPLES_PER_PROCESSOR);
            // llc's verifier doesn't ask whether the processor has the opcode.
            let mut verdicts = our_verdicts(&tool, cpu, &insts)?.into_iter();
            insts.retain(|_| verdicts.next().flatten().is_none_or(|rule| rule != "NotOnTarget"));
            // Nor does it know that scalar buffer loads can't scale their offset, as its assembler does.
            insts.retain(|inst| !(inst.contains("S_BUFFER_") && inst.contains(", 2048")));
            let (ours, llvm) = (our_verdicts(&tool, cpu, &insts)?, llvm_verdicts(cpu, &insts)?);
            let mut differences = BTreeMap::new();
            for ((inst, ours), llvm) in
                insts.iter().zip(&ours).zip(&llvm).filter(|((_, a), b)| a.is_some() != b.is_some())
            {
                differences.entry((ours, llvm)).or_insert((0, inst)).0 += 1;
            }
            let lines = differences.iter().map(|((ours, llvm), (count, inst))| {
                format!("\n    {count} where we say {ours:?} and llc {llvm:?}, such as {inst}")
            });
            ensure!(differences.is_empty(), "{}", lines.collect::<String>());
            let mut totals = totals.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            *totals = (totals.0 + insts.len(), totals.1 + ours.iter().flatten().count());
            Ok(())
        },
    )?;
    let (all, illegal) = totals.into_inner()?;
    Ok(format!("{all} instructions on {} processors, {illegal} of them illegal", PROCESSORS.len()))
}

const HEADER: &str = "name: f\nbody: |\n";

/// Runs `command` on a function with a block for each instruction, and gives its standard error.
fn complaints(command: &mut Command, insts: &[String]) -> Result<String> {
    let mut text = HEADER.to_owned();
    for (block, inst) in insts.iter().enumerate() {
        writeln!(text, "  bb.{block}:\n    {inst}")?;
    }
    let file = tempfile::NamedTempFile::with_suffix(".mir")?;
    std::fs::write(&file, text)?;
    let program = command.get_program().display().to_string();
    let output = command.arg(file.path()).output().with_context(|| format!("can't run {program}"))?;
    Ok(String::from_utf8(output.stderr)?)
}

/// For each instruction, the rule that it breaks.
fn our_verdicts(tool: &Path, cpu: &str, insts: &[String]) -> Result<Vec<Option<String>>> {
    let mut verdicts = vec![None; insts.len()];
    let text = complaints(Command::new(tool).args(["verify", "--mcpu", cpu]), insts)?;
    for message in text.split("error: ").skip(1) {
        let rule = message.lines().next().and_then(|title| title.strip_suffix(']')?.rsplit_once('['));
        let line =
            message.split(".mir:").nth(1).and_then(|place| place.split(':').next()?.parse::<usize>().ok());
        let ((_, rule), line) = rule.zip(line).with_context(|| format!("verify failed: {message}"))?;
        verdicts[(line - HEADER.lines().count() - 1) / 2] = Some(rule.to_owned());
    }
    Ok(verdicts)
}

fn llvm_verdicts(cpu: &str, insts: &[String]) -> Result<Vec<Option<String>>> {
    let mut verdicts = vec![None; insts.len()];
    let arguments =
        ["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={cpu}"), "-run-pass=none", "-filetype=null"];
    let text =
        complaints(Command::new("llc-22").args(arguments).env("LLVM_DISABLE_SYMBOLIZATION", "1"), insts)?;
    ensure!(
        text.contains(" machine code errors."),
        "llc failed: {}",
        &text[text.len().saturating_sub(600)..]
    );
    for message in text.split("*** Bad machine code: ").skip(1) {
        let block =
            message.split("%bb.").nth(1).and_then(|rest| rest.split(' ').next()?.parse::<usize>().ok());
        let verdict = &mut verdicts[block.with_context(|| format!("llc names no block: {message}"))?];
        verdict.get_or_insert_with(|| message.split(" ***").next().unwrap_or_default().to_owned());
    }
    Ok(verdicts)
}
