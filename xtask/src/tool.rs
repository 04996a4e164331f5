//! Builds `amdgpu-lower`, and finds LLVM IR for it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Builds the binary with a Cargo `profile`, and gives its path.
pub fn build(root: &Path, profile: &str) -> Result<PathBuf> {
    let output = Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--package", "amdgpu-lower", "--profile", profile])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(root)
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "amdgpu-lower doesn't build");
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let mut paths = messages.filter_map(|message| Some(message.ok()?["executable"].as_str()?.into()));
    paths.next().context("cargo named no binary")
}

/// The `.ll` and `.bc` files in and below `folder`, sorted.
pub fn llvm_ir_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = entry?.into_path();
        files.extend(path.extension().is_some_and(|kind| kind == "ll" || kind == "bc").then_some(path));
    }
    ensure!(!files.is_empty(), "there is no .ll or .bc file in {}", folder.display());
    Ok(files)
}
