//! Writes the committed tables, or checks that they are fresh.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::opcodes;

pub fn run(root: &Path, check: bool) -> Result<()> {
    let registers = regdesc::generate(&regdesc::BUILTIN)?;
    let folder = root.join("amdgpu-regs/src/generated");
    let files =
        [(folder.join("constants.rs"), registers.constants), (folder.join("tables.rs"), registers.tables)];
    update(root, files.into_iter().chain(opcodes::generated(root)?), check, "gen")
}

/// Brings each file to its given text. With `check` it fails instead, naming the `task` that would.
pub fn update(
    root: &Path,
    files: impl IntoIterator<Item = (PathBuf, String)>,
    check: bool,
    task: &str,
) -> Result<()> {
    let mut stale = Vec::new();
    for (path, text) in files {
        let path = root.join(path);
        // Git may have checked the file out with CRLF.
        if fs::read_to_string(&path).is_ok_and(|old| old.lines().eq(text.lines())) {
            continue;
        }
        let shown = path.strip_prefix(root).unwrap_or(&path).display().to_string();
        if check {
            stale.push(shown);
        } else {
            replace(&path, &text).with_context(|| format!("can't write {shown}"))?;
            println!("wrote {shown}");
        }
    }
    ensure!(stale.is_empty(), "stale: {}; run `cargo xtask {task}`", stale.join(", "));
    Ok(())
}

/// Leaves the old file whole if writing fails.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let partial = path.with_extension("partial");
    fs::File::create(&partial)?.write_all(text.as_bytes())?;
    fs::rename(partial, path)
}
