//! Runs the suites that need the register tables in a build of this program that has them.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};

use crate::llvm;

pub fn run(root: &Path) -> Result<String> {
    relaunch(root, "registers")
}

pub fn assembler(root: &Path) -> Result<String> {
    relaunch(root, "assembler")
}

pub fn printed_occupancy(root: &Path) -> Result<String> {
    relaunch(root, "occupancy")
}

fn relaunch(root: &Path, suite: &str) -> Result<String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root).args("run --quiet --package xtask --features tables -- conformance".split(' '));
    let output = llvm::attempt(cargo.arg(suite))?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    // The other build frames its result with a verdict and a time, which this one adds again.
    let result = printed.split_once(": ").map_or(errors.as_ref(), |(_, result)| result).trim_end();
    if !output.status.success() {
        bail!("{result}");
    }
    Ok(result.rsplit_once(" (").map_or(result, |(summary, _)| summary).to_owned())
}
