//! The `check` command: proves an allocation, whoever made it.

use crate::diagnostic;
use crate::input::InputArgs;
use crate::output;
use amdgpu_passes::check::{Options, Verdict, check_module};
use anyhow::Result;
use std::path::PathBuf;
use std::process::ExitCode;

/// The exit code for every outcome that is no verdict.
const NO_VERDICT: u8 = 2;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with 0 if AFTER is proved, 1 if it is wrong, and 2 if the two can't be read or matched."
)]
pub struct Args {
    /// The allocator's input
    before: PathBuf,
    /// MIR of the same functions after allocation or after full lowering, from this program or from llc
    after: PathBuf,
    /// Print nothing if it is proved
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: &Args) -> ExitCode {
    judge(args).unwrap_or_else(|error| {
        diagnostic::print(&error);
        NO_VERDICT.into()
    })
}

fn judge(args: &Args) -> Result<ExitCode> {
    let (before, after) = (args.input.load(&args.before)?, args.input.load(&args.after)?);
    match check_module(&before.module.functions, &after.module.functions, &Options::default()) {
        Verdict::Proved if args.quiet => Ok(ExitCode::SUCCESS),
        Verdict::Proved => {
            let count = after.module.functions.len();
            let plural = if count == 1 { "" } else { "s" };
            output::print(format!("{}: proved {count} function{plural}\n", after.name).as_bytes())?;
            Ok(ExitCode::SUCCESS)
        }
        Verdict::Wrong(fault) => {
            diagnostic::print(&after.diagnose(fault.error));
            Ok(ExitCode::FAILURE)
        }
        Verdict::Unmatched(error) => Err(after.diagnose(error)),
    }
}
