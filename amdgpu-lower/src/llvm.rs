//! Finds and runs LLVM's programs: llc, the assembler and the linker.

use anyhow::{Context, Result, anyhow, bail, ensure};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;

const VERSION: &str = "22";

/// The pass of llc before which the allocator's input is taken.
pub const CUT: &str = "greedy,0";

#[derive(clap::Args)]
pub struct Llvm {
    /// The llc of LLVM 22 [default: llc-22 or llc on the PATH]
    #[arg(long, value_name = "PATH", env = "AMDGPU_LOWER_LLC", value_hint = clap::ValueHint::ExecutablePath)]
    llc: Option<PathBuf>,
    /// An argument for every run of llc, such as -verify-machineinstrs
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    llc_arg: Vec<String>,
    #[arg(skip)]
    found: OnceLock<Result<PathBuf, String>>,
}

impl Llvm {
    /// The path of an llc of the right version.
    pub fn find(&self) -> Result<&Path> {
        let found = self.found.get_or_init(|| match &self.llc {
            Some(path) => check_version(path).map_err(|why| format!("{why:#}")),
            None => check_version(Path::new(&format!("llc-{VERSION}")))
                .or_else(|_| check_version(Path::new("llc")))
                .map_err(|why| format!("{why:#}; install LLVM {VERSION}, or name its llc with --llc")),
        });
        found.as_deref().map_err(|why| anyhow!("{why}"))
    }

    /// Runs llc on `input`, which its messages are made to call `name`.
    pub fn llc(&self, arguments: &[&str], input: &[u8], name: &str) -> Result<Output> {
        let mut command = Command::new(self.find()?);
        if !self.llc_arg.iter().any(|argument| argument.starts_with("-O")) {
            command.arg("-O3");
        }
        run(command.args(&self.llc_arg).args(arguments).args(["-o", "-"]), input, name)
    }

    pub fn assemble(&self, arguments: &[&str], assembly: &str, name: &str) -> Result<Vec<u8>> {
        let mut command = Command::new(self.companion("llvm-mc")?);
        command.args(arguments).args(["-filetype=obj", "-o", "-"]);
        Ok(run(&mut command, assembly.as_bytes(), name)?.stdout)
    }

    /// Links one object into a code object that the runtime can load.
    pub fn link(&self, object: &[u8], name: &str) -> Result<Vec<u8>> {
        let folder = tempfile::tempdir().context("can't make a temporary folder")?;
        let (input, output) = (folder.path().join("code.o"), folder.path().join("code.hsaco"));
        std::fs::write(&input, object).context("can't write a temporary file")?;
        run(
            Command::new(self.companion("ld.lld")?).arg("-shared").arg(&input).arg("-o").arg(&output),
            &[],
            name,
        )?;
        std::fs::read(output).context("can't read the linker's output")
    }

    /// The program called `tool` that goes with llc: beside it and with its suffix, or else on the PATH.
    fn companion(&self, tool: &str) -> Result<PathBuf> {
        let llc = self.find()?;
        let suffix = llc.file_name().and_then(|name| name.to_str()?.strip_prefix("llc")).unwrap_or_default();
        let beside = llc.with_file_name(format!("{tool}{suffix}"));
        let candidates = [beside, format!("{tool}-{VERSION}").into(), tool.into()];
        let found = candidates.into_iter().find_map(|candidate| which::which(candidate).ok());
        found.with_context(|| format!("can't find {tool} beside {} or on the PATH", llc.display()))
    }
}

fn check_version(llc: &Path) -> Result<PathBuf> {
    let output = Command::new(llc).arg("--version").stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("can't run {}", llc.display()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let version = text.split_once("LLVM version ").and_then(|(_, rest)| rest.split_whitespace().next());
    let Some(version) = version else { bail!("{} doesn't say which LLVM it is from", llc.display()) };
    let is_right = version.split('.').next() == Some(VERSION);
    ensure!(
        is_right,
        "{} is from LLVM {version}, and only LLVM {VERSION} has the same opcodes and MIR",
        llc.display()
    );
    Ok(llc.into())
}

/// Runs `command` with `input` on its standard input, and passes its warnings and errors on.
fn run(command: &mut Command, input: &[u8], name: &str) -> Result<Output> {
    let program = command.get_program().display().to_string();
    let mut file = tempfile::tempfile().context("can't make a temporary file")?;
    file.write_all(input).and_then(|()| file.rewind()).context("can't write a temporary file")?;
    let output = command.stdin(file).output().with_context(|| format!("can't run {program}"))?;
    let messages = String::from_utf8_lossy(&output.stderr).replace("<stdin>", name);
    ensure!(
        output.status.success(),
        "{program} failed on {name} ({}):\n{}",
        output.status,
        messages.trim_end()
    );
    _ = std::io::stderr().write_all(messages.as_bytes());
    Ok(output)
}
