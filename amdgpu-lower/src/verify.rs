//! `amdgpu-lower verify`: names each illegal instruction and the rule that it breaks.

use crate::diagnostic;
use crate::input::InputArgs;
use crate::output;
use amdgpu_passes::verify::verify;
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// MIR from any stage, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut all_legal = true;
    for path in &args.files {
        all_legal &= verify_file(&args.input, path).unwrap_or_else(|error| {
            diagnostic::print(&error);
            false
        });
    }
    Ok(if all_legal { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn verify_file(input: &InputArgs, path: &Path) -> Result<bool> {
    let input = input.load(path)?;
    let (mut total, mut illegal) = (0, 0);
    for function in &input.module.functions {
        total += function.all_insts().count();
        for violation in verify(function) {
            illegal += 1;
            diagnostic::print(&input.diagnose(violation.to_error(function)));
        }
    }
    output::print(format!("{}: {illegal} of {total} instructions are illegal\n", input.name).as_bytes())?;
    Ok(illegal == 0)
}
