//! Opcode facts: their import from LLVM into RON, and the tables generated from that.

// The generator and the generated tables must agree on these, so the files are links to one copy.
#[allow(dead_code)]
mod flags;
mod hash;

mod emit;
mod import;
mod sample;
mod schema;

pub use sample::{Mode, Sampler};

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const DESCRIPTION: &str = "amdgpu-opcodes/opcodes.ron";

/// The path and text of the description, as the installed LLVM gives it.
pub fn imported(root: &Path) -> Result<(PathBuf, String)> {
    Ok((root.join(DESCRIPTION), import::import()?))
}

/// The path and text of each file that is generated from the description.
pub fn generated(root: &Path) -> Result<Vec<(PathBuf, String)>> {
    let files = emit::emit(&read_description(root)?).context(DESCRIPTION)?;
    let folder = root.join("amdgpu-opcodes/src/generated");
    Ok(files.into_iter().map(|(name, text)| (folder.join(name), text)).collect())
}

fn read_description(root: &Path) -> Result<schema::Description> {
    let text = std::fs::read_to_string(root.join(DESCRIPTION)).context(DESCRIPTION)?;
    ron::from_str(&text).context(DESCRIPTION)
}
