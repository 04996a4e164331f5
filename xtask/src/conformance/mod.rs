//! The checks that need LLVM 22. A missing tool is a failure.

mod built;
mod cases;
mod folding;
mod late_passes;
mod legality;
mod lowering;
mod page;
#[cfg_attr(not(feature = "tables"), path = "relaunch.rs")]
mod registers;
mod round_trip;
#[path = "../../../amdgpu-lower/src/scan.rs"]
mod scan;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

/// A suite gets the root of the checkout. It returns what it compared, or the differences as an error.
type Suite = fn(&Path) -> Result<String>;

const SUITES: &[(&str, Suite)] = &[
    ("lowering", lowering::both_exits),
    ("objects", lowering::objects),
    ("legalize", legality::legalize),
    ("verify", legality::verify),
    ("check", lowering::checked),
    ("round-trip", round_trip::run),
    ("built", built::run),
    ("registers", registers::run),
    ("assembler", registers::assembler),
    ("occupancy", registers::printed_occupancy),
    ("opcodes", opcodes),
    ("copies", late_passes::copies),
    ("late-branches", late_passes::late_branches),
    ("simplify", late_passes::simplify),
    ("folding", folding::folding),
    ("page", page::page),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    SUITES.iter().map(|(name, _)| *name)
}

/// Runs the `chosen` suites, or all if none is.
pub fn run(root: &Path, chosen: &[String]) -> Result<()> {
    let mut failed = Vec::new();
    for (name, suite) in
        SUITES.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|c| c == name))
    {
        let start = Instant::now();
        match suite(root) {
            Ok(summary) => println!("ok     {name}: {summary} ({:.0?})", start.elapsed()),
            Err(error) => {
                println!("FAILED {name}: {error:#}");
                failed.push(*name);
            }
        }
    }
    ensure!(failed.is_empty(), "differences from LLVM in: {}", failed.join(", "));
    Ok(())
}

fn opcodes(root: &Path) -> Result<String> {
    crate::generate::update(root, [crate::opcodes::imported(root)?], true, "import-opcodes")?;
    Ok("the committed opcode facts are LLVM's".to_owned())
}
