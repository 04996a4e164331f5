//! Takes lowered MIR through the rest of llc, to assembly, an object or a code object.

use crate::assembly::Restorations;
use crate::input::{Input, InputArgs};
use amdgpu_passes::ir::{Function, Os};
use amdgpu_passes::isa::{Encoding, Flags};
use amdgpu_passes::mir::{self, ReadOptions, WriteOptions};
use amdgpu_passes::{Exit, Report};
use anyhow::{Context, Result, ensure};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Emit {
    /// Machine IR, for llc to finish
    Mir,
    /// Assembly
    Asm,
    /// A relocatable object
    Obj,
    /// A linked code object that the HSA runtime loads
    Hsaco,
}

impl Emit {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Mir => "lowered.mir",
            Self::Asm => "s",
            Self::Obj => "o",
            Self::Hsaco => "hsaco",
        }
    }

    pub fn for_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::Asm, Self::Obj, Self::Hsaco].into_iter().find(|emit| extension == emit.extension())
    }
}

/// The pass at which llc takes over.
pub fn resume_point(exit: Exit) -> &'static str {
    if exit == Exit::Regalloc { "amdgpu-mark-last-scratch-load" } else { "machine-latecleanup" }
}

pub fn finish(input: &Input, report: &Report, exit: Exit, emit: Emit, args: &InputArgs) -> Result<Vec<u8>> {
    let functions = &input.module.functions;
    let is_hsa = functions.iter().all(|function| function.attributes.os == Os::Hsa);
    ensure!(
        is_hsa || emit != Emit::Hsaco,
        "{}: a code object needs an amdhsa triple; use --emit obj",
        input.name
    );
    let cpu = functions.first().map(|function| function.target.name()).or(args.mcpu.as_deref());
    let cpu =
        cpu.with_context(|| format!("{}: no function names a processor; give one with --mcpu", input.name))?;
    let mut target = vec![format!("-mcpu={cpu}")];
    target.extend(args.mattr.iter().map(|features| format!("-mattr={features}")));
    let llc = |input: &Input, arguments: &[&str]| -> Result<Vec<u8>> {
        let text = mir::write(&input.module, &WriteOptions { restores_named_barriers: true });
        let text = text.map_err(|error| input.diagnose(error))?;
        let arguments: Vec<_> =
            target.iter().map(String::as_str).chain(["-x=mir"]).chain(arguments.iter().copied()).collect();
        Ok(args.llvm.llc(&arguments, text.as_bytes(), &format!("the lowered MIR of {}", input.name))?.stdout)
    };

    let mut start = format!("-start-before={}", resume_point(exit));
    let mut waited = None;
    // Resumed llc lacks the alias analysis that tells one LDS transfer from another, and would wait for all.
    if functions.iter().any(has_scoped_lds_transfer) {
        let reread = |bytes| Input::from_mir(bytes, input.name.clone(), &ReadOptions::for_cpu(cpu));
        let before = reread(llc(input, &[&start, "-stop-before=si-insert-waitcnts"])?)?;
        waited = Some(reread(llc(&before, &["-run-pass=scoped-noalias-aa,aa,si-insert-waitcnts"])?)?);
        start = "-start-after=si-insert-waitcnts".into();
    }
    let last = waited.as_ref().unwrap_or(input);

    let restorations = Restorations::of(&input.module, report);
    // The assembler sets a reserved bit in the header of Mesa's compute kernels, which matters more than counts.
    let is_mesa_kernel = |function: &Function| {
        function.attributes.os == Os::Mesa && function.attributes.calling_conv.is_kernel()
    };
    let object = if emit != Emit::Asm && (restorations.is_empty() || functions.iter().any(is_mesa_kernel)) {
        llc(last, &[&start, "-filetype=obj"])?
    } else {
        let assembly = restorations.apply(&String::from_utf8_lossy(&llc(last, &[&start])?));
        if emit == Emit::Asm {
            return Ok(assembly.into_bytes());
        }
        let triple = input.module.llvm_ir.as_ref().and_then(|ir| ir.triple()).unwrap_or("amdgcn-amd-amdhsa");
        let features = functions.first().and_then(|function| function.attributes.get("target-features"));
        let arguments =
            [&format!("-triple={triple}"), &target[0], &format!("-mattr={}", features.unwrap_or_default())];
        args.llvm.assemble(
            &arguments.map(String::as_str),
            &assembly,
            &format!("the assembly of {}", input.name),
        )?
    };
    if emit == Emit::Hsaco { args.llvm.link(&object, &input.name) } else { Ok(object) }
}

/// Whether `function` loads from memory straight into LDS, with alias scopes on the access.
fn has_scoped_lds_transfer(function: &Function) -> bool {
    function.all_insts().map(|inst| &function[inst]).any(|data| {
        data.opcode.is(Encoding::VMEM)
            && data.opcode.has(Flags::MAY_STORE)
            && data.opcode.name().contains("_LDS")
            && function.text.get(data.memory).contains("!alias.scope")
    })
}
