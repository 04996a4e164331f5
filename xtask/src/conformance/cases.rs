//! A file of LLVM IR, and the ways to take it through llc and `amdgpu-lower`.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::llvm;
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

/// The flags of `amdgpu-lower`, and the pass at which llc takes over.
pub type Exit = (&'static [&'static str], &'static str);
pub const FULL: Exit = (&[], "machine-latecleanup");
pub const REGALLOC: Exit = (&["--stop-after", "regalloc"], "amdgpu-mark-last-scratch-load");

/// A file called `NAME.GFX.ll`.
pub struct Case<'a> {
    pub path: PathBuf,
    pub tool: &'a Path,
}

/// Runs `command` on `input`, and gives what it prints.
pub fn filter(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = llvm::attempt(llvm::feed(command, input)?)?;
    let messages = String::from_utf8_lossy(&output.stderr);
    let first: Vec<_> =
        messages.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).take(3).collect();
    let verdict = messages.lines().find(|line| line.contains("Bad machine code"));
    ensure!(output.status.success(), "{program} failed: {}", verdict.map_or(first.join(" | "), Into::into));
    Ok(output.stdout)
}

/// Checks all `items` in parallel. The error lists every failure.
pub fn check_all<T: Sync>(
    items: &[T],
    name: fn(&T) -> String,
    check: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    let failure = |item| check(item).err().map(|error| format!("\n  {}: {error:#}", name(item)));
    let failures: Vec<_> = items.par_iter().with_max_len(1).filter_map(failure).collect();
    ensure!(failures.is_empty(), "{} of {} failed{}", failures.len(), items.len(), failures.concat());
    Ok(())
}

impl Case<'_> {
    pub fn name(&self) -> String {
        self.path.file_stem().unwrap_or_default().display().to_string()
    }

    pub fn llc(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let cpu = format!("-mcpu={}", self.name().rsplit('.').next().unwrap_or_default());
        filter(Command::new("llc-22").args(["-O3", &cpu, "-o", "-"]).args(arguments), input)
    }

    /// What plain llc makes of the file.
    pub fn plain(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.llc(arguments, &std::fs::read(&self.path).with_context(|| self.path.display().to_string())?)
    }

    pub fn uninterrupted(&self) -> Result<String> {
        Ok(String::from_utf8(self.plain(&[])?)?)
    }

    pub fn stop_before(&self, pass: &str) -> Result<Vec<u8>> {
        self.plain(&[&format!("-stop-before={pass}")])
    }

    /// The assembly that llc makes of `mir`, with its verifier on.
    pub fn resume(&self, mir: &[u8], pass: &str) -> Result<String> {
        let arguments = ["-x=mir", "-verify-machineinstrs", &format!("-start-before={pass}")];
        Ok(String::from_utf8(self.llc(&arguments, mir)?)?)
    }

    pub fn ours(&self, mir: &[u8], flags: &[&str]) -> Result<Vec<u8>> {
        filter(Command::new(self.tool).args(["-", "--quiet", "-o", "-"]).args(flags), mir)
    }

    /// The assembly from lowering the MIR `cut` up to `exit`.
    pub fn lowered(&self, cut: &[u8], (flags, pass): Exit) -> Result<String> {
        self.resume(&self.ours(cut, flags)?, pass).with_context(|| format!("resumed at {pass}"))
    }

    /// What `amdgpu-lower` gives when it drives llc itself.
    pub fn driven(&self, emit: &str) -> Result<Vec<u8>> {
        filter(Command::new(self.tool).arg(&self.path).args(["--quiet", "--emit", emit, "-o", "-"]), &[])
    }
}

/// The lines of `text` that have one of `words`, sorted, since functions may come in another order.
pub fn lines_with(text: &str, words: &[&str]) -> Vec<String> {
    let lines = text.lines().filter(|line| words.iter().any(|word| line.contains(word)));
    let mut lines: Vec<_> = lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    lines.sort();
    lines
}

/// Fails with the first line that differs.
pub fn ensure_same(ours: &[String], llvm: &[String]) -> Result<()> {
    let same = ours.iter().zip(llvm).take_while(|(ours, llvm)| ours == llvm).count();
    let line = |lines: &[String]| lines.get(same).map_or("nothing".into(), |line| format!("`{line}`"));
    ensure!(ours == llvm, "{} where uninterrupted llc has {}", line(ours), line(llvm));
    Ok(())
}

/// What the runtime reads to start a kernel or a shader, less what allocation may change.
pub fn launch_settings(assembly: &str) -> Vec<String> {
    const WORDS: [&str; 12] = [
        ".amdhsa_user_sgpr",
        ".amdhsa_system_sgpr_workgroup",
        ".amdhsa_system_vgpr",
        ".amdhsa_kernarg",
        ".amdhsa_group_segment",
        ".amdhsa_float",
        ".amdhsa_wavefront",
        ".amdhsa_ieee",
        ".amdhsa_dx10",
        ".value_kind:",
        "SPI_PS_INPUT",
        "USER_SGPR",
    ];
    const SCRATCH_ENABLE: u32 = 1;
    let words = lines_with(assembly, &["(COMPUTE_PGM_RSRC2)"]).into_iter().filter_map(|line| {
        let word = u32::from_str_radix(line.rsplit_once(" 0x")?.1, 16).ok()?;
        Some(format!("COMPUTE_PGM_RSRC2 {:#x}", word & !SCRATCH_ENABLE))
    });
    lines_with(assembly, &WORDS).into_iter().chain(words).collect()
}
