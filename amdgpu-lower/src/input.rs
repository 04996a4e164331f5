//! Reads a file or a pipe, and gets from LLVM IR to the allocator's input.

use crate::diagnostic::Diagnostic;
use crate::llvm::{self, Llvm};
use amdgpu_passes::ir::Module;
use amdgpu_passes::mir::{self, MAX_BYTES, ReadOptions, Source};
use anyhow::{Context, Result, anyhow, ensure};
use std::io::Read;
use std::path::Path;

// The options of every command that reads code. A doc comment would replace each command's summary.
#[derive(clap::Args)]
#[command(next_help_heading = "Target and LLVM")]
pub struct InputArgs {
    /// The processor of functions that name none [default: the GFX of a file called NAME.GFX.EXT]
    #[arg(long, value_name = "GFX")]
    pub mcpu: Option<String>,
    /// Features to add to each function's own, such as +wavefrontsize64,-xnack
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Option<String>,
    #[command(flatten)]
    pub llvm: Llvm,
}

/// A module, with what is needed to point into its text.
pub struct Input {
    pub module: Module,
    pub source: Source,
    /// What messages call the text.
    pub name: String,
}

/// The bytes of a file or of standard input.
pub struct Contents<'a> {
    pub path: &'a Path,
    pub bytes: Vec<u8>,
}

pub fn is_pipe(path: &Path) -> bool {
    path == Path::new("-")
}

impl Input {
    /// `error` with its file and line.
    pub fn diagnose(&self, error: amdgpu_passes::Error) -> anyhow::Error {
        Diagnostic { error, name: self.name.clone(), source: self.source.clone() }.into()
    }

    pub fn from_mir(bytes: Vec<u8>, name: String, options: &ReadOptions) -> Result<Self> {
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            anyhow!("{name}:{}: this isn't UTF-8 text", valid.split(|&byte| byte == b'\n').count())
        })?;
        let mut input = Self { module: Module::default(), source: text.into(), name };
        input.module = mir::read(&input.source, options).map_err(|error| input.diagnose(error))?;
        Ok(input)
    }
}

impl<'a> Contents<'a> {
    pub fn read(path: &'a Path) -> Result<Self> {
        let too_large = || format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20);
        let read = || {
            let (reader, size): (Box<dyn Read>, _) = if is_pipe(path) {
                (Box::new(std::io::stdin()), 0)
            } else {
                let file = std::fs::File::open(path)?;
                let size = file.metadata()?.len();
                (Box::new(file), size)
            };
            ensure!(size <= MAX_BYTES as u64, too_large());
            let mut bytes = Vec::with_capacity(size as usize + 1);
            reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() <= MAX_BYTES, too_large());
            Ok(bytes)
        };
        Ok(Self { path, bytes: read().with_context(|| format!("can't read {}", path.display()))? })
    }

    pub fn name(&self) -> String {
        if is_pipe(self.path) { "<stdin>".into() } else { self.path.display().to_string() }
    }

    /// Whether this is LLVM IR and not MIR: by the file's extension, or failing that by how it begins.
    pub fn is_llvm_ir(&self) -> bool {
        const BEGINNINGS: [&[u8]; 11] = [
            b"BC\xc0\xde",
            b"\xde\xc0\x17\x0b",
            b"source_filename",
            b"target ",
            b"module ",
            b"define ",
            b"declare ",
            b"attributes ",
            b"@",
            b"!",
            b"; ModuleID",
        ];
        match self.path.extension().and_then(|extension| extension.to_str()) {
            Some("mir") => false,
            Some("ll" | "bc" | "llir") => true,
            _ => {
                let mut lines =
                    self.bytes.split(|&byte| byte == b'\n').take_while(|line| !line.starts_with(b"---"));
                lines.any(|line| BEGINNINGS.iter().any(|beginning| line.starts_with(beginning)))
            }
        }
    }
}

impl InputArgs {
    /// Reads MIR as it is, and LLVM IR through llc up to its register allocator.
    pub fn load(&self, path: &Path) -> Result<Input> {
        self.parse(Contents::read(path)?)
    }

    /// Like [`load`](Self::load), but refuses MIR of another stage than the allocator's.
    pub fn load_unallocated(&self, path: &Path) -> Result<Input> {
        let input = self.load(path)?;
        mir::expect_allocator_input(&input.module).map_err(|error| input.diagnose(error))?;
        Ok(input)
    }

    pub fn parse(&self, contents: Contents) -> Result<Input> {
        let options = ReadOptions {
            cpu: self.cpu_for(contents.path).map(Into::into),
            features: self.mattr.clone(),
            tables: None,
        };
        let name = contents.name();
        if !contents.is_llvm_ir() {
            return Input::from_mir(contents.bytes, name, &options);
        }
        let cut = self.llc(&contents, &[&format!("-stop-before={}", llvm::CUT)])?;
        Input::from_mir(cut.stdout, format!("{name} (as MIR)"), &options)
    }

    /// Runs llc on LLVM IR.
    pub fn llc(&self, contents: &Contents, arguments: &[&str]) -> Result<std::process::Output> {
        let cpu = self.cpu_for(contents.path).map(|cpu| format!("-mcpu={cpu}"));
        let features = self.mattr.as_ref().map(|features| format!("-mattr={features}"));
        let target = cpu.iter().chain(&features).map(String::as_str);
        let arguments: Vec<_> = target.chain(arguments.iter().copied()).collect();
        let bytes = contents.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&contents.bytes);
        self.llvm.llc(&arguments, bytes, &contents.name())
    }

    pub fn cpu_for<'a>(&'a self, path: &'a Path) -> Option<&'a str> {
        let in_name =
            || Path::new(path.file_stem()?).extension()?.to_str().filter(|cpu| cpu.starts_with("gfx"));
        self.mcpu.as_deref().or_else(in_name)
    }
}
