//! `compare`: the same LLVM IR through uninterrupted llc and through this allocator.

use crate::control::ControlArgs;
use crate::finish::{Emit, finish, resume_point};
use crate::input::{Contents, Input, InputArgs};
use crate::measure::Figures;
use crate::{diagnostic, llvm, output, table};
use amdgpu_passes::Exit;
use amdgpu_passes::mir::{self, WriteOptions};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

#[derive(clap::Args)]
pub struct Args {
    /// LLVM IR (.ll, .bc)
    #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// Also time both, one file at a time
    #[arg(long)]
    time: bool,
    /// Write every figure and the summary as JSON
    #[arg(long, value_name = "JSON", value_hint = clap::ValueHint::FilePath)]
    json: Option<PathBuf>,
    #[command(flatten)]
    control: ControlArgs,
    #[command(flatten)]
    input: InputArgs,
}

#[derive(Serialize)]
struct Row {
    file: String,
    llvm: Figures,
    ours: Figures,
    seconds: Option<Seconds>,
}

#[derive(Serialize)]
struct Seconds {
    /// Inside the passes of llc that are replaced.
    llvm_passes: f64,
    our_passes: f64,
    /// Plain llc, from IR to assembly.
    llvm_trip: f64,
    /// The same trip through this program, with its checker and both runs of llc.
    our_trip: f64,
}

type Column = (&'static str, fn(&Figures) -> u64);

const COLUMNS: [Column; 8] = [
    ("vector_regs", |figures| figures.vector_regs),
    ("scalar_regs", |figures| figures.scalar_regs),
    ("occupancy", |figures| figures.occupancy),
    ("spill_dwords", |figures| figures.spill_dwords),
    ("lane_ops", |figures| figures.lane_ops),
    ("moves", |figures| figures.moves),
    ("stalls", |figures| figures.stalls),
    ("instructions", |figures| figures.instructions),
];

pub fn run(args: &Args) -> Result<ExitCode> {
    args.input.llvm.find()?;
    let progress = indicatif::ProgressBar::new(args.files.len() as u64);
    let compare = |path: &PathBuf| {
        let row = args.compare(path);
        progress.inc(1);
        row
    };
    let outcomes: Vec<_> = match args.time {
        true => args.files.iter().map(compare).collect(),
        false => args.files.par_iter().with_max_len(1).map(compare).collect(),
    };
    progress.finish_and_clear();
    let rows: Vec<_> =
        outcomes.into_iter().filter_map(|row| row.inspect_err(diagnostic::print).ok()).collect();

    let failed = args.files.len() - rows.len();
    let summary = summary(&rows, failed);
    if let Some(path) = &args.json {
        let summary: serde_json::Map<_, _> =
            summary.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        output::write(
            path,
            &serde_json::to_vec_pretty(&serde_json::json!({ "summary": summary, "rows": rows }))?,
        )?;
    }
    if !rows.is_empty() && !args.json.as_deref().is_some_and(crate::input::is_pipe) {
        let figures: Vec<_> =
            summary.iter().map(|(key, value)| format!("{key}={}", (value * 1e3).round() / 1e3)).collect();
        output::print(format!("{}\nOurs against LLVM's: {}\n", render(&rows, args.time), figures.join(" ")))?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn timed<T>(action: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    Ok((action()?, start.elapsed().as_secs_f64()))
}

impl Args {
    fn compare(&self, path: &Path) -> Result<Row> {
        let contents = Contents::read(path)?;
        let file = contents.name();
        ensure!(
            contents.is_llvm_ir(),
            "{file}: compare needs LLVM IR, since llc allocates differently from MIR"
        );
        let (baseline, llvm_trip) = timed(|| self.input.llc(&contents, &[]))?;
        let (mut input, cut_seconds) = timed(|| self.input.parse(contents))?;
        let llvm_passes = self.time.then(|| self.llvm_pass_seconds(&input)).transpose()?;
        let ((report, assembly), rest_seconds) = timed(|| {
            let report = amdgpu_passes::lower(&mut input.module, &self.control.options());
            let report = report.map_err(|error| input.diagnose(error))?;
            finish(&input, &report, Exit::Full, Emit::Asm, &self.input).map(|assembly| (report, assembly))
        })?;
        let (our_passes, our_trip) = (report.seconds.lower, cut_seconds + rest_seconds);
        let llvm = Figures::of(&String::from_utf8_lossy(&baseline.stdout));
        Ok(Row {
            file,
            llvm,
            ours: Figures::of(&String::from_utf8_lossy(&assembly)).with_unmarked_spills(&llvm),
            seconds: llvm_passes.map(|llvm_passes| Seconds { llvm_passes, our_passes, llvm_trip, our_trip }),
        })
    }

    /// The wall time inside the replaced passes, without llc's start-up, parsing, verifying and printing.
    fn llvm_pass_seconds(&self, input: &Input) -> Result<f64> {
        const NOT_PASSES: [&str; 4] = ["Total", "MIR Printing", "Verif", "Free Machine"];
        let text = mir::write(&input.module, &WriteOptions { restores_named_barriers: true });
        let log = tempfile::NamedTempFile::new().context("can't make a temporary file")?;
        let arguments = [
            "-x=mir",
            &format!("-start-before={}", llvm::CUT),
            &format!("-stop-before={}", resume_point(Exit::Full)),
            "-time-passes",
            &format!("-info-output-file={}", log.path().display()),
        ];
        self.input.llvm.llc(
            &arguments,
            text.map_err(|error| input.diagnose(error))?.as_bytes(),
            &input.name,
        )?;
        let log = std::fs::read_to_string(log.path())?;
        let (_, table) =
            log.split_once("Pass execution timing report").context("llc printed no timing report")?;
        let rows = table
            .split("===-")
            .nth(1)
            .unwrap_or_default()
            .lines()
            .filter_map(|line| line.rsplit_once("%)  "));
        let passes = rows.filter(|(_, name)| !NOT_PASSES.iter().any(|word| name.contains(word)));
        let wall =
            |times: &str| times.rsplit_once('(')?.0.split_whitespace().next_back()?.parse::<f64>().ok();
        Ok(passes.filter_map(|(times, _)| wall(times)).sum())
    }
}

fn render(rows: &[Row], with_times: bool) -> String {
    let times = ["passes_ms", "trip_ms"].into_iter().filter(|_| with_times);
    let headings = ["LLVM -> ours"].into_iter().chain(COLUMNS.map(|(name, _)| name)).chain(times);
    let mut cells = vec![headings.map(String::from).collect::<Vec<_>>()];
    for row in rows {
        let counts = COLUMNS.map(|(_, figure)| format!("{} -> {}", figure(&row.llvm), figure(&row.ours)));
        let times =
            row.seconds.iter().flat_map(|s| [(s.llvm_passes, s.our_passes), (s.llvm_trip, s.our_trip)]);
        let times = times.map(|(llvm, ours)| format!("{:.1} -> {:.1}", 1e3 * llvm, 1e3 * ours));
        cells.push([row.file.clone()].into_iter().chain(counts).chain(times).collect());
    }
    table::render(&cells)
}

fn geometric_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0u32), |(sum, count), value| (sum + value.ln(), count + 1));
    (count > 0).then(|| (sum / f64::from(count)).exp())
}

/// Ratios are geometric means over the files in which either side has any. Each side gets 1 added,
/// and a file's ratio is held between 1/8 and 8, so that no single file decides the mean.
fn summary(rows: &[Row], failed: usize) -> Vec<(&'static str, f64)> {
    let mut summary = vec![("files", (rows.len() + failed) as f64), ("failed", failed as f64)];
    for (name, figure) in COLUMNS.into_iter().filter(|&(name, _)| name != "occupancy") {
        let pairs =
            rows.iter().map(|row| (figure(&row.ours), figure(&row.llvm))).filter(|&pair| pair != (0, 0));
        let ratios = pairs.map(|(ours, llvm)| ((ours + 1) as f64 / (llvm + 1) as f64).clamp(0.125, 8.0));
        summary.extend(geometric_mean(ratios).map(|mean| (name, mean)));
    }
    let count = |holds: fn(&Figures, &Figures) -> bool| {
        rows.iter().filter(|row| holds(&row.ours, &row.llvm)).count() as f64
    };
    summary.extend([
        ("occupancy_up", count(|ours, llvm| llvm.occupancy > 0 && ours.occupancy > llvm.occupancy)),
        ("occupancy_down", count(|ours, llvm| ours.occupancy > 0 && ours.occupancy < llvm.occupancy)),
        ("newly_spilling", count(|ours, llvm| ours.spill_dwords > 0 && llvm.spill_dwords == 0)),
    ]);
    let timed = || rows.iter().filter_map(|row| row.seconds.as_ref());
    summary.extend(
        geometric_mean(timed().map(|s| s.llvm_passes / s.our_passes)).map(|mean| ("speedup_passes", mean)),
    );
    summary.extend(geometric_mean(timed().map(|s| s.our_trip / s.llvm_trip)).map(|mean| ("trip_time", mean)));
    summary
}
