//! Compiles kernels that use given registers, and compares the counts and occupancy that llc prints.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use amdgpu_regs::{CallingConv, File, Usage};
use anyhow::{Result, ensure};
use fastrand::Rng;

use super::{HSA, Mode, budgets, report};
use crate::llvm;

const KERNELS_PER_MODE: usize = 12;

pub fn run(_root: &Path) -> Result<String> {
    let llc = llvm::tools()?.join("llc");
    let mut rng = Rng::with_seed(22);
    let mut modes = Mode::all()?;
    // `generic` has no flat instructions for llc to compile an HSA kernel with.
    modes.retain(|mode| {
        mode.triple == HSA && mode.cpu == mode.target.name() && !mode.cpu.starts_with("generic")
    });
    let mut differences = Vec::new();
    for mode in &modes {
        let mut module = String::new();
        let expected = (0..KERNELS_PER_MODE).map(|number| kernel(&mut module, number, mode, &mut rng));
        let expected = expected.collect::<Result<Vec<_>>>()?;
        let mut command = Command::new(&llc);
        command
            .args(["-O1", "-mtriple", mode.triple, "-mcpu", mode.cpu])
            .arg(format!("-mattr={}", mode.attrs));
        let assembly = llvm::output(llvm::feed(&mut command, &module)?)?;
        let values =
            |key: &'static str| assembly.lines().filter_map(move |line| line.strip_prefix(key)?.parse().ok());
        let printed: Vec<(u16, u16)> = values("; TotalNumSgprs: ").zip(values("; Occupancy: ")).collect();
        ensure!(
            printed.len() == expected.len(),
            "[{mode}] llc printed the figures of {} kernels",
            printed.len()
        );
        let wrong =
            expected.iter().zip(printed).zip(module.lines()).filter(|((ours, theirs), _)| *ours != theirs);
        differences.extend(
            wrong.map(|((ours, theirs), text)| format!("[{mode}] ours {ours:?}, llc's {theirs:?}: {text}")),
        );
    }
    report(differences)?;
    Ok(format!("{} kernels in {} processor modes", modes.len() * KERNELS_PER_MODE, modes.len()))
}

/// Adds a kernel on one line, and returns the SGPR count and the occupancy that we expect of it.
fn kernel(module: &mut String, number: usize, mode: &Mode, rng: &mut Rng) -> Result<(u16, u16)> {
    let target = &mode.target;
    let mut attributes = budgets::attributes(target, rng);
    attributes.retain(|(key, _)| !key.contains("dynamic") && !key.contains("sgpr"));
    let budget = budgets::budget(target, CallingConv::Kernel, &attributes)?;
    // gfx908 keeps its last VGPR, and the kernel's inputs take the first registers.
    let mut count = |file, least| rng.u16(least..=budget.max(file).saturating_sub(1).max(least));
    let usage = Usage {
        sgprs: count(File::Sgpr, 24),
        // Inline assembly can name only the first 256.
        vgprs: count(File::Vgpr, 3).min(256),
        agprs: count(File::Agpr, 0),
        vcc: rng.bool(),
        flat_scratch: budget.has_flat_scratch_init,
    };
    let mut clobbers = format!("~{{s{}}},~{{v{}}}", usage.sgprs - 1, usage.vgprs - 1);
    if usage.agprs > 0 {
        write!(clobbers, ",~{{a{}}}", usage.agprs - 1)?;
    }
    if usage.vcc {
        clobbers += ",~{vcc}";
    }
    if usage.flat_scratch {
        clobbers += ",~{flat_scratch}";
    }
    let listed: String = attributes.iter().map(|(key, value)| format!(" \"{key}\"=\"{value}\"")).collect();
    let body = format!("call void asm sideeffect \"\", \"{clobbers}\"() ret void");
    writeln!(module, "define amdgpu_kernel void @k{number}(){listed} {{ {body} }}")?;
    Ok((budget.total_sgprs(&usage), budget.occupancy_of(&usage)))
}
