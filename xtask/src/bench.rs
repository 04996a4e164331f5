//! `cargo xtask bench DIR`: `amdgpu-lower compare --time` on a folder, with a release build.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// Searched for NAME.GFX.ll and NAME.GFX.bc, and for LLVM IR that names its processor
    dir: PathBuf,
    /// Measure only the code, several files at once
    #[arg(long)]
    no_time: bool,
    /// The Cargo profile to build with
    #[arg(long, default_value = "release")]
    profile: String,
    /// More arguments for `amdgpu-lower compare`, such as --json FILE
    #[arg(last = true)]
    more: Vec<String>,
}

pub fn run(root: &Path, args: &Args) -> Result<()> {
    let files = crate::tool::llvm_ir_files(&args.dir)?;
    let mut compare = Command::new(crate::tool::build(root, &args.profile)?);
    compare.arg("compare").args((!args.no_time).then_some("--time")).args(&args.more).args(files);
    ensure!(compare.status()?.success(), "not every file could be compared");
    Ok(())
}
