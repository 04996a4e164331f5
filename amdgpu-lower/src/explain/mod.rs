//! The `explain` command: registers, spills and their reasons, as text, JSON or a page.

mod page;
mod text;

use crate::control::ControlArgs;
use crate::input::InputArgs;
use crate::output;
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR or MIR; `-` for standard input
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Where to write; a name that ends in .html gets a page with charts, one in .json the data
    #[arg(short, long, value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Write the data as JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write a page with charts
    #[arg(long)]
    html: bool,
    /// In text, list every group of added instructions and live values, not just the largest
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    control: ControlArgs,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let same_file = args
        .output
        .canonicalize()
        .ok()
        .is_some_and(|output| args.file.canonicalize().is_ok_and(|file| file == output));
    anyhow::ensure!(!same_file, "{} is the input; it would be overwritten", args.output.display());
    let input = args.input.load_unallocated(&args.file)?;
    let explanation = amdgpu_passes::explain::explain(&input.module, &args.control.options())
        .map_err(|error| input.diagnose(error))?;
    let named = |extension: &str| {
        args.output.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
    };
    let report = if args.json || !args.html && named("json") {
        serde_json::to_string(&explanation)? + "\n"
    } else if args.html || named("html") || named("htm") {
        page::render(&explanation, &args.file.display().to_string())?
    } else {
        text::render(&explanation, args.all)
    };
    output::write(&args.output, report.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
