//! Long runs of the tests that execute, and the means to look into one failure.

mod files;
mod scale;
mod seeds;

use amdgpu_passes::Exit;
use clap::{Parser, ValueEnum};
use std::process::ExitCode;

/// Runs generated and real functions before and after lowering. Exits with 1 if anything fails.
#[derive(Parser)]
enum Command {
    /// Lowers and runs many generated functions.
    Soak(seeds::Soak),
    /// Lowers and runs one generated function, and prints it.
    Seed(seeds::Seed),
    /// Breaks right allocations, and counts how many of the faults the checker rejects.
    Inject(seeds::Inject),
    /// Lowers and runs the functions in MIR files.
    Run(files::Run),
    /// Runs a function beside an allocation of it that was made elsewhere.
    Compare(files::Compare),
    /// Reports the time and memory that lowering a very large function takes.
    Scale(scale::Scale),
}

/// How far to lower.
#[derive(Clone, Copy, ValueEnum)]
enum Stop {
    /// Registers only.
    Regalloc,
    /// Frames and spill code too.
    Full,
    /// Copies and late branches too.
    Final,
}

impl From<Stop> for Exit {
    fn from(stop: Stop) -> Self {
        testkit::trial::EXITS[stop as usize]
    }
}

fn main() -> anyhow::Result<ExitCode> {
    let passed = match Command::parse() {
        Command::Soak(soak) => soak.run(),
        Command::Seed(seed) => seed.run(),
        Command::Inject(inject) => inject.run(),
        Command::Run(run) => run.run(),
        Command::Compare(compare) => compare.run(),
        Command::Scale(scale) => scale.run(),
    }?;
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
