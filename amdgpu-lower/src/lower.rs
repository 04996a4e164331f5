//! The main command: read, lower, write, and say how it went.

use crate::control::ControlArgs;
use crate::finish::{self, Emit};
use crate::input::{Input, InputArgs, is_pipe};
use crate::output::{self, Pending};
use crate::{diagnostic, table};
use amdgpu_passes::mir::{self, WriteOptions};
use amdgpu_passes::pipeline::PASSES;
use amdgpu_passes::report::FunctionReport;
use amdgpu_passes::{Exit, Options, Report};
use anyhow::{Context, Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use rayon::prelude::*;
use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

#[derive(clap::Args)]
pub struct Args {
    /// MIR or LLVM IR (.ll, .bc); - is standard input. Several files run in parallel
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// The file to write, - for standard output, or the folder for several inputs
    #[arg(short, long, value_name = "OUT", value_hint = clap::ValueHint::AnyPath)]
    output: Option<PathBuf>,
    /// What to write [default: by the extension of OUT, or else mir]
    #[arg(long, value_name = "KIND")]
    emit: Option<Emit>,
    /// Stop early, and leave frames and spill code to llc
    #[arg(long, value_name = "STAGE")]
    stop_after: Option<Stage>,
    /// Run only this pass, on MIR of the stage that it expects; may be repeated
    #[arg(long, value_name = "PASS", conflicts_with_all = ["stop_after", "emit"], value_parser = pass_names())]
    run_pass: Vec<String>,
    /// Write times, registers, pressure, spills and occupancy as JSON
    #[arg(long, value_name = "JSON", value_hint = clap::ValueHint::FilePath)]
    report: Option<PathBuf>,
    /// Print no table of the results
    #[arg(short, long, help_heading = "Messages")]
    quiet: bool,
    #[command(flatten)]
    control: ControlArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Stage {
    Regalloc,
}

/// The name under which MIR is only read and written, with the repairs that llc needs.
const NO_PASS: &str = "none";

fn pass_names() -> PossibleValuesParser {
    PossibleValuesParser::new(PASSES.iter().map(|&(name, _)| name).chain([NO_PASS]))
}

/// The outcome for one file, whose output still lacks its name.
struct Lowered {
    report: Report,
    output: Option<Pending>,
}

#[derive(serde::Serialize)]
struct FileReport<'a> {
    file: String,
    #[serde(flatten)]
    report: &'a Report,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let outputs = args.outputs()?;
    let ([path], [output]) = (&args.files[..], &outputs[..]) else {
        return run_many(args, &outputs);
    };
    let Lowered { report, output } = args.lower_file(path, output.as_deref())?;
    let report_file = args.report.as_deref().map(|path| json_file(path, &report)).transpose()?;
    output.into_iter().chain(report_file).try_for_each(Pending::commit)?;
    args.print_summary(report.functions.iter().map(|function| (function.name.clone(), function)))?;
    Ok(ExitCode::SUCCESS)
}

/// A file that fails doesn't stop the others.
fn run_many(args: &Args, outputs: &[Option<PathBuf>]) -> Result<ExitCode> {
    let progress = indicatif::ProgressBar::new(args.files.len() as u64);
    if args.quiet {
        progress.set_draw_target(indicatif::ProgressDrawTarget::hidden());
    }
    let lower = |(path, output): (&PathBuf, &Option<PathBuf>)| {
        let lowered = args.lower_file(path, output.as_deref());
        let outcome =
            lowered.and_then(|done| done.output.map_or(Ok(()), Pending::commit).map(|()| done.report));
        progress.inc(1);
        outcome
    };
    let outcomes: Vec<_> = args.files.par_iter().zip(outputs).with_max_len(1).map(lower).collect();
    progress.finish_and_clear();

    let mut reports = Vec::new();
    for (path, outcome) in args.files.iter().zip(&outcomes) {
        match outcome {
            Ok(report) => reports.push(FileReport { file: path.display().to_string(), report }),
            Err(error) => diagnostic::print(error),
        }
    }
    args.print_summary(reports.iter().flat_map(|FileReport { file, report }| {
        report.functions.iter().map(move |function| (format!("{file}: {}", function.name), function))
    }))?;
    ensure!(
        reports.len() == outcomes.len(),
        "{} of {} files failed",
        outcomes.len() - reports.len(),
        outcomes.len()
    );
    args.report.as_deref().map(|path| json_file(path, &reports)?.commit()).transpose()?;
    Ok(ExitCode::SUCCESS)
}

fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator)
}

fn json_file(path: &Path, value: &impl serde::Serialize) -> Result<Pending> {
    let mut file = Pending::create(path)?;
    file.write((serde_json::to_string_pretty(value)? + "\n").as_bytes());
    file.check().map(|()| file)
}

impl Args {
    fn emit(&self) -> Emit {
        let implied = || Emit::for_path(self.output.as_deref().filter(|_| self.run_pass.is_empty())?);
        self.emit.or_else(implied).unwrap_or(Emit::Mir)
    }

    /// Where each input goes. With neither `-o` nor `--emit`, nothing is written.
    fn outputs(&self) -> Result<Vec<Option<PathBuf>>> {
        let folder = match (&self.output, &self.files[..]) {
            (None, _) if self.emit.is_none() => return Ok(vec![None; self.files.len()]),
            (None, [only]) if is_pipe(only) => return Ok(vec![Some(only.clone())]),
            (None, _) => Path::new(""),
            (Some(path), [_]) if !is_folder(path) => return Ok(vec![Some(path.clone())]),
            (Some(path), _) if is_pipe(path) => bail!("several inputs need a folder after -o"),
            (Some(path), _) => {
                std::fs::create_dir_all(path)
                    .with_context(|| format!("can't make the folder {}", path.display()))?;
                path
            }
        };
        let mut taken = HashSet::new();
        let place = |path: &PathBuf| {
            let name = path.file_name().filter(|_| !is_pipe(path)).unwrap_or("stdin".as_ref());
            let output = folder.join(name).with_extension(self.emit().extension());
            ensure!(taken.insert(output.clone()), "two inputs would both be written to {}", output.display());
            Ok(Some(output))
        };
        self.files.iter().map(place).collect()
    }

    fn lower_file(&self, path: &Path, output: Option<&Path>) -> Result<Lowered> {
        let start = Instant::now();
        let mut input = if self.run_pass.is_empty() {
            self.input.load_unallocated(path)?
        } else {
            self.input.load(path)?
        };
        let read_seconds = start.elapsed().as_secs_f64();

        let exit = if self.stop_after.is_some() { Exit::Regalloc } else { Exit::Full };
        let report = match self.run_pass[..] {
            [] => amdgpu_passes::lower(&mut input.module, &Options { exit, ..self.control.options() }),
            _ => self.run_passes(&mut input),
        };
        let mut report = report.map_err(|error| input.diagnose(error))?;

        let start = Instant::now();
        let output = output.map(|path| self.write(&input, &report, exit, path)).transpose()?;
        (report.seconds.read, report.seconds.write) = (read_seconds, start.elapsed().as_secs_f64());
        if self.files.len() == 1 {
            // The process is about to end, which frees it faster.
            std::mem::forget(input);
        }
        Ok(Lowered { report, output })
    }

    /// The file is made only when llc is done, so that an interrupted run leaves nothing behind.
    fn write(&self, input: &Input, report: &Report, exit: Exit, path: &Path) -> Result<Pending> {
        let finished = match self.emit() {
            Emit::Mir => None,
            emit => Some(finish::finish(input, report, exit, emit, &self.input)?),
        };
        let mut file = Pending::create(path)?;
        match finished {
            Some(bytes) => file.write(&bytes),
            None => mir::write_pieces(&input.module, &WriteOptions::default(), |piece| {
                file.write(piece.as_bytes())
            })
            .map_err(|error| input.diagnose(error))?,
        }
        file.check().map(|()| file)
    }

    fn run_passes(&self, input: &mut Input) -> amdgpu_passes::Result<Report> {
        let start = Instant::now();
        for (_, pass) in
            self.run_pass.iter().filter_map(|wanted| PASSES.iter().find(|(name, _)| name == wanted))
        {
            input.module.functions.iter_mut().try_for_each(pass)?;
        }
        let mut report = Report::default();
        report.seconds.lower = start.elapsed().as_secs_f64();
        Ok(report)
    }

    fn print_summary<'a>(&self, functions: impl Iterator<Item = (String, &'a FunctionReport)>) -> Result<()> {
        const HEADINGS: [&str; 8] = [
            "function",
            "SGPRs",
            "VGPRs",
            "AGPRs",
            "SGPR spills",
            "scratch stores",
            "scratch loads",
            "occupancy",
        ];
        let mut rows = vec![HEADINGS.map(String::from).to_vec()];
        for (name, FunctionReport { registers, spills, occupancy, .. }) in functions {
            let registers = [registers.sgprs, registers.vgprs, registers.agprs].map(u32::from);
            let others = [spills.spilled_sgprs, spills.scratch_stores, spills.scratch_loads, *occupancy];
            let figures = registers.iter().chain(&others).map(u32::to_string);
            rows.push([name.replace(char::is_control, "?")].into_iter().chain(figures).collect());
        }
        if self.quiet || rows.len() == 1 {
            return Ok(());
        }
        let implied_pipe =
            self.output.is_none() && self.emit.is_some() && self.files.iter().all(|path| is_pipe(path));
        if implied_pipe || self.output.iter().chain(&self.report).any(|path| output::is_stdout(path)) {
            _ = std::io::stderr().write_all(table::render(&rows).as_bytes());
            return Ok(());
        }
        output::print(table::render(&rows))
    }
}
