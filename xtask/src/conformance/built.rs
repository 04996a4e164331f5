//! Gives LLVM the code that is made without it: the builder's example, and generated test functions.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::cases::{check_all, filter};

/// The generated functions to try: one for each of the generator's processors, and more.
const SEEDS: u64 = 40;

fn cargo_run(root: &Path, arguments: &[&str]) -> Result<Vec<u8>> {
    filter(Command::new(env!("CARGO")).current_dir(root).args(["run", "--quiet"]).args(arguments), &[])
}

fn llc(mir: &[u8], arguments: &[&str]) -> Result<()> {
    let mut command = Command::new("llc-22");
    filter(command.args(["-x", "mir", "-verify-machineinstrs", "-o", "-"]).args(arguments), mir).map(drop)
}

fn assemble(mir: &[u8]) -> Result<()> {
    llc(mir, &["-start-before=machine-latecleanup", "-filetype=obj"])
}

pub fn run(root: &Path) -> Result<String> {
    let processors = ["gfx900", "gfx942", "gfx1030", "gfx1201"];
    for processor in processors {
        assemble(&cargo_run(root, &["-p", "amdgpu-passes", "--example", "collatz", "--", processor])?)?;
    }
    let folder = tempfile::tempdir()?;
    let seeds: Vec<u64> = (0..SEEDS).collect();
    check_all(
        &seeds,
        |seed| format!("seed {seed}"),
        |seed| {
            let out = folder.path().join(seed.to_string());
            let (seed, path) = (seed.to_string(), out.to_string_lossy());
            cargo_run(root, &["-p", "testkit", "--", "seed", &seed, "--exit", "full", "-o", &path])?;
            llc(&std::fs::read(out.join("before.mir"))?, &["-run-pass=none"])?;
            assemble(&std::fs::read(out.join("after.mir"))?)
        },
    )?;
    Ok(format!(
        "the example on {} processors and {SEEDS} generated functions verify and assemble",
        processors.len()
    ))
}
