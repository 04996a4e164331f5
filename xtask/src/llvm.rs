//! Runs the programs of the installed LLVM 22, and builds our own against its libraries.

use std::io::{Seek, Write};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

fn config(arguments: &[&str]) -> Result<String> {
    let program = std::env::var("LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-22".into());
    let version = output(Command::new(&program).arg("--version"))?;
    ensure!(version.starts_with("22."), "{program} is LLVM {}, not 22", version.trim());
    output(Command::new(program).args(arguments))
}

/// The folder of `llc` and the other tools.
#[cfg(feature = "tables")]
pub fn tools() -> Result<std::path::PathBuf> {
    Ok(config(&["--bindir"])?.trim().into())
}

/// Compiles a C++ program beside this one, unless it is there already. It is linked statically, since the
/// shared library hides most of the AMDGPU back end.
pub fn build(name: &str, source: &str) -> Result<Command> {
    let program = std::env::current_exe()?.with_file_name(format!("xtask-{name}"));
    let (path, stamp) = (program.with_extension("cpp"), program.with_extension("built-from"));
    let flags = config(&["--cxxflags", "--ldflags", "--link-static", "--libs", "amdgpu"])?;
    let inputs = format!("{}{flags}{source}", config(&["--version"])?);
    if !program.exists() || std::fs::read_to_string(&stamp).ok().as_ref() != Some(&inputs) {
        std::fs::write(&path, source)?;
        let mut compile = Command::new(std::env::var("CXX").unwrap_or_else(|_| "c++".into()));
        // The run-time libraries, by their full names, so that their development packages aren't needed.
        let compression = ["-l:libz.so.1", "-l:libzstd.so.1"];
        output(compile.arg(path).args(flags.split_whitespace()).args(compression).arg("-o").arg(&program))?;
        std::fs::write(stamp, inputs)?;
    }
    Ok(Command::new(program))
}

/// Gives `command` this text as its standard input.
pub fn feed(command: &mut Command, input: impl AsRef<[u8]>) -> Result<&mut Command> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_ref())?;
    file.rewind()?;
    Ok(command.stdin(file))
}

/// Runs `command`, whether or not it succeeds.
pub fn attempt(command: &mut Command) -> Result<Output> {
    command.output().with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// What `command` prints, if it succeeds.
pub fn output(command: &mut Command) -> Result<String> {
    let result = attempt(command)?;
    let errors = String::from_utf8_lossy(&result.stderr);
    ensure!(
        result.status.success(),
        "{} failed ({}):\n{errors}",
        command.get_program().display(),
        result.status
    );
    Ok(String::from_utf8(result.stdout)?)
}
