//! The command line: files, llc and reports around `amdgpu-passes`.

mod assembly;
mod check;
mod compare;
mod control;
mod diagnostic;
mod explain;
mod finish;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod huge_pages;
mod input;
mod llvm;
mod lower;
mod measure;
mod output;
mod regs;
mod scan;
mod table;
mod verify;

use clap::{CommandFactory, Parser, Subcommand};
use std::process::ExitCode;

/// Allocates registers and lowers machine code for AMD GPUs.
///
/// Reads LLVM IR, or the MIR that `llc -stop-before=greedy,0` prints, and writes MIR, assembly or a code
/// object. LLVM 22 is needed only to read IR and to write something other than MIR.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
#[command(arg_required_else_help = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    lower: lower::Args,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", help_heading = "Messages")]
    color: clap::ColorChoice,
}

const EXAMPLES: &str = "\
Examples:
  amdgpu-lower kernel.ll --mcpu gfx942 --emit hsaco -o kernel.hsaco
  amdgpu-lower kernel.mir -o lowered.mir --report report.json

Exits with 0 on success, 1 on a failure, and 2 on a wrong command line.";

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Show where a function spills, why, and what would stop it
    Explain(explain::Args),
    /// Prove that an allocation does what its input does
    Check(check::Args),
    /// Compile LLVM IR with llc alone and with this allocator, and show both results
    Compare(compare::Args),
    /// Name each illegal instruction in MIR, and the rule that it breaks
    Verify(verify::Args),
    /// Show a processor's register files, limits and occupancy steps
    Regs(regs::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        huge_pages::for_program();
        huge_pages::for_heap();
    }
    let cli = Cli::parse();
    diagnostic::set_color(cli.color);
    let outcome = match cli.command {
        None => lower::run(&cli.lower),
        Some(Command::Explain(args)) => explain::run(&args),
        Some(Command::Check(args)) => Ok(check::run(&args)),
        Some(Command::Compare(args)) => compare::run(&args),
        Some(Command::Verify(args)) => verify::run(&args),
        Some(Command::Regs(args)) => regs::run(&args),
        Some(Command::Completions { shell }) => completions(shell),
    };
    outcome.unwrap_or_else(|error| {
        diagnostic::print(&error);
        ExitCode::FAILURE
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_BIN_NAME"), &mut script);
    output::print(&script)?;
    Ok(ExitCode::SUCCESS)
}
