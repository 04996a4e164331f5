//! Project tasks: table generation, conformance and benchmarks.

mod bench;
mod conformance;
mod generate;
mod llvm;
mod opcodes;
mod tool;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Write the committed tables from their RON descriptions
    Gen {
        /// Write nothing, and fail if a table is stale
        #[arg(long)]
        check: bool,
    },
    /// Import the opcode facts from the installed LLVM 22, then generate
    ImportOpcodes {
        /// Write nothing, and fail if the committed facts differ from LLVM's
        #[arg(long)]
        check: bool,
    },
    /// Measure code and speed against the installed llc 22, on a folder of LLVM IR
    Bench(bench::Args),
    /// Compare with the installed LLVM 22
    Conformance {
        /// The suites to run [default: all]
        #[arg(value_parser = clap::builder::PossibleValuesParser::new(conformance::names()))]
        suites: Vec<String>,
    },
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new(".."));
    match Task::parse() {
        Task::Gen { check } => generate::run(root, check),
        Task::ImportOpcodes { check } => {
            generate::update(root, [opcodes::imported(root)?], check, "import-opcodes")?;
            generate::run(root, check)
        }
        Task::Bench(args) => bench::run(root, &args),
        Task::Conformance { suites } => conformance::run(root, &suites),
    }
}
