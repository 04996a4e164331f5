//! Takes each case in `xtask/cases`, or in the folder `$CONFORMANCE_CASES`, from LLVM IR to the end.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::cases::{Case, FULL, REGALLOC, check_all, ensure_same, filter, launch_settings};
use crate::tool;

pub fn for_each_case(root: &Path, check: fn(&Case) -> Result<()>) -> Result<usize> {
    let folder = std::env::var_os("CONFORMANCE_CASES").map_or(root.join("xtask/cases"), Into::into);
    let tool = tool::build(root, "dev")?;
    let cases: Vec<_> =
        tool::llvm_ir_files(&folder)?.into_iter().map(|path| Case { path, tool: &tool }).collect();
    check_all(&cases, Case::name, check).map(|()| cases.len())
}

/// llc up to its allocator, `amdgpu-lower`, and the rest of llc with its verifier.
pub fn both_exits(root: &Path) -> Result<String> {
    let count = for_each_case(root, |case| {
        let cut = case.stop_before("greedy,0")?;
        if String::from_utf8_lossy(&cut).contains("amdgcn.named.barrier") {
            ensure!(case.ours(&cut, &[]).is_err(), "MIR was written, though it loses the named barriers");
            return Ok(());
        }
        let expected = launch_settings(&case.uninterrupted()?);
        [FULL, REGALLOC]
            .into_iter()
            .try_for_each(|exit| ensure_same(&launch_settings(&case.lowered(&cut, exit)?), &expected))
    })?;
    Ok(format!("{count} cases verify under both exits, with llc's launch settings"))
}

/// `amdgpu-lower check` on the text of both exits, and on LLVM's own allocation.
pub fn checked(root: &Path) -> Result<String> {
    let count = for_each_case(root, |case| {
        let cut = case.stop_before("greedy,0")?;
        if String::from_utf8_lossy(&cut).contains("amdgcn.named.barrier") {
            return Ok(());
        }
        let before = tempfile::Builder::new().suffix(".mir").tempfile()?;
        std::fs::write(&before, &cut)?;
        let check =
            |after: &[u8]| filter(Command::new(case.tool).arg("check").arg(before.path()).arg("-"), after);
        for (flags, _) in [FULL, REGALLOC] {
            check(&case.ours(&cut, flags)?)?;
        }
        // What is known of llc's code: see "Checking LLVM's allocator" in docs/checker.md.
        let known = ["internal `norecurse`", "SI_WHOLE_WAVE_FUNC_RETURN", "stands where the input has"];
        match check(&case.stop_before(REGALLOC.1)?) {
            Err(error) if !known.iter().any(|words| format!("{error:#}").contains(words)) => Err(error),
            _ => Ok(()),
        }
    })?;
    Ok(format!("{count} cases are proved from their text, and llc's allocations have only the known faults"))
}

/// `--emit hsaco`, or `--emit obj` for other runtimes.
pub fn objects(root: &Path) -> Result<String> {
    let count = for_each_case(root, |case| {
        let expected = metadata(&case.plain(&["-filetype=obj"])?)?;
        let is_hsa = expected.iter().any(|line| line.contains("amdhsa.kernels"));
        let ours = case.driven(if is_hsa { "hsaco" } else { "obj" })?;
        let (kind, wanted) = (ours.get(16), if is_hsa { 3 } else { 1 });
        ensure!(kind == Some(&wanted), "the ELF type is {kind:?}, not {wanted}");
        ensure_same(&metadata(&ours)?, &expected)
    })?;
    Ok(format!("{count} objects have llc's metadata, but for registers, scratch and spills"))
}

/// The ELF flags and the notes of an object, less what depends on allocation.
fn metadata(object: &[u8]) -> Result<Vec<String>> {
    const OURS_TO_CHOOSE: [&str; 8] = [
        "gpr_count",
        "_spill_count",
        "private_segment_fixed_size",
        ".scratch_",
        "stack_frame_size",
        "backend_stack_size",
        "PGM_RSRC",
        "NT_AMD",
    ];
    /// PAL's `PGM_RSRC1` and `PGM_RSRC2` of each stage, which hold register counts and the scratch bit.
    const RESOURCE_REGISTERS: [u32; 7] = [0x2c0a, 0x2c4a, 0x2c8a, 0x2cca, 0x2d0a, 0x2d4a, 0x2e12];
    let text = filter(Command::new("llvm-readelf-22").args(["--file-header", "--notes", "-"]), object)?;
    let text = String::from_utf8(text)?;
    let (header, notes) = text.split_once("Displaying notes").unwrap_or((&text, ""));
    let is_resource = |line: &str| {
        let register = line.trim().split(':').next().and_then(|key| key.parse::<u32>().ok());
        register.is_some_and(|register| RESOURCE_REGISTERS.contains(&(register & !1)))
    };
    let notes = notes
        .lines()
        .filter(|line| !OURS_TO_CHOOSE.iter().any(|word| line.contains(word)) && !is_resource(line));
    let flags = header.lines().filter(|line| line.contains("Flags:") || line.contains("ABI"));
    Ok(flags.chain(notes).map(Into::into).collect())
}
