//! The commands that run MIR files.

use crate::Stop;
use amdgpu_passes::ir::Module;
use amdgpu_passes::options::Stress;
use amdgpu_passes::{Options, mir};
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::path::{Path, PathBuf};
use testkit::executor::Settings;
use testkit::trial::{Failure, Kind, Runs, compare, stage_of, trial};

fn read(path: &Path) -> Result<Module> {
    let text = std::fs::read_to_string(path).with_context(|| path.display().to_string())?;
    mir::read(text, &mir::ReadOptions::default()).with_context(|| path.display().to_string())
}

fn settings(seed: u32) -> Settings {
    Settings { seed, foreign: true, ..Settings::default() }
}

/// Counts results. A function that can't be run with hashed values proves nothing either way.
#[derive(Default)]
struct Tally {
    right: u32,
    not_run: u32,
    failed: u32,
    /// The sum, over the right ones, of the share of their outputs that were defined.
    defined: f64,
    steps: u64,
}

impl Tally {
    fn add(&mut self, path: &Path, function: &str, result: Result<Runs, Failure>) {
        let failure = match result {
            Ok(runs) => {
                self.right += 1;
                self.defined += runs.before.defined_share();
                return self.steps += runs.after.steps;
            }
            Err(failure) => failure,
        };
        *(if failure.kind == Kind::BadInput { &mut self.not_run } else { &mut self.failed }) += 1;
        println!("{}: {function}: {failure}", path.display());
    }

    fn finish(self) -> bool {
        println!("{} right, {} failed, {} could not be run", self.right, self.failed, self.not_run);
        let defined = 100.0 * self.defined / f64::from(self.right.max(1));
        println!(
            "{} instructions ran; {defined:.0}% of the values that they put out were defined",
            self.steps
        );
        self.failed == 0
    }
}

#[derive(Args)]
pub struct Run {
    /// MIR as `llc -stop-before=greedy,0` prints it.
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// How far to lower.
    #[arg(long, default_value = "full")]
    exit: Stop,
    /// Allocates no VGPR at or above this index.
    #[arg(long)]
    vgprs: Option<u16>,
    /// Allocates no SGPR at or above this index.
    #[arg(long)]
    sgprs: Option<u16>,
    /// Leaves the checker off.
    #[arg(long)]
    no_check: bool,
    /// Chooses the arguments and the active lanes.
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

impl Run {
    pub fn run(self) -> Result<bool> {
        let stress = Stress { vgprs: self.vgprs, sgprs: self.sgprs, ..Stress::default() };
        let options = Options { exit: self.exit.into(), stress, check: !self.no_check, ..Options::default() };
        let mut tally = Tally::default();
        for path in &self.files {
            for function in &read(path)?.functions {
                tally.add(
                    path,
                    &function.name,
                    trial(function, &options, settings(self.seed)).map(|lowered| lowered.runs),
                );
            }
        }
        Ok(tally.finish())
    }
}

#[derive(Args)]
pub struct Compare {
    before: PathBuf,
    after: PathBuf,
    /// How far the second file is lowered.
    #[arg(long, default_value = "regalloc")]
    exit: Stop,
    /// Chooses the arguments and the active lanes.
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

impl Compare {
    pub fn run(self) -> Result<bool> {
        let (before, mut after) = (read(&self.before)?, read(&self.after)?);
        for function in &mut after.functions {
            // LLVM saves nothing in a function whose callers it knows.
            function.info.skips_callee_saves =
                function.attributes.local && !function.attributes.address_taken;
        }
        ensure!(before.functions.len() == after.functions.len(), "the files have different functions");
        let mut tally = Tally::default();
        for function in &before.functions {
            let lowered = after.functions.iter().find(|other| other.name == function.name);
            let lowered =
                lowered.with_context(|| format!("{} has no {}", self.after.display(), function.name))?;
            tally.add(
                &self.after,
                &function.name,
                compare(function, lowered, stage_of(self.exit.into()), settings(self.seed)),
            );
        }
        Ok(tally.finish())
    }
}
