//! The command that shows how time and memory grow with a function's size.

use amdgpu_passes::ir::Module;
use amdgpu_passes::{Options, mir};
use anyhow::Result;
use clap::Args;
use std::path::PathBuf;
use testkit::generator::{Recipe, Shape};

#[derive(Args)]
pub struct Scale {
    /// About how many instructions the function has.
    instructions: usize,
    /// Its control flow.
    shape: Shape,
    /// Writes the function to this MIR file, in place of lowering it.
    #[arg(long, short)]
    out: Option<PathBuf>,
    /// Leaves the checker off.
    #[arg(long)]
    no_check: bool,
}

impl Scale {
    pub fn run(self) -> Result<bool> {
        let function = Recipe::large(self.instructions, self.shape).function()?;
        println!("{} instructions in {} blocks", function.all_insts().count(), function.layout.len());
        let mut module = Module::from(function);
        if let Some(path) = self.out {
            std::fs::write(path, mir::write(&module, &mir::WriteOptions::default())?)?;
            return Ok(true);
        }
        let start = processor_seconds();
        let report =
            amdgpu_passes::lower(&mut module, &Options { check: !self.no_check, ..Options::default() })?;
        let (seconds, spills) = (report.seconds, &report.functions[0].spills);
        println!("lowering {:.3} s, checking {:.3} s", seconds.lower, seconds.check);
        if let Some((start, end)) = start.zip(processor_seconds()) {
            println!("processor time {:.2} s", end - start);
        }
        println!("{} dwords stored to scratch, {} loaded", spills.scratch_stores, spills.scratch_loads);
        println!("peak memory {}", peak_memory().as_deref().unwrap_or("unknown on this system"));
        Ok(true)
    }
}

/// The time that this process has run, as Linux states it. A busy machine doesn't stretch it.
fn processor_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    user_and_system.map(|ticks| Some(ticks.parse::<f64>().ok()? / 100.0)).sum()
}

/// The most that this process has had resident, as Linux states it.
fn peak_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().into())
}
