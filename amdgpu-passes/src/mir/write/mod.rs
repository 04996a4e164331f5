//! Writes a module as MIR that llc 22 resumes from.

mod body;
mod header;
mod llvm_ir;
mod reg_names;

use super::repair;
use crate::ir::{AnyReg, EntityRef, Function, Inst, Module, VReg};
use crate::{Error, Result};
use amdgpu_opcodes::{Flags, op};
use body::BodyWriter;

/// How a module is written.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// Whether the caller puts the [`named_barrier_counts`](super::named_barrier_counts) into the
    /// finished assembly. MIR can't carry them, so without this a module that has any is refused.
    pub restores_named_barriers: bool,
}

/// The module as a MIR file.
pub fn write(module: &Module, options: &WriteOptions) -> Result<String> {
    let mut text = String::new();
    write_pieces(module, options, |piece| text.push_str(piece))?;
    Ok(text)
}

/// Hands the text of [`write`] to `sink` in large pieces, without holding all of it in memory.
/// An error comes before the first piece.
pub fn write_pieces(module: &Module, options: &WriteOptions, mut sink: impl FnMut(&str)) -> Result<()> {
    write_module(module, options, &mut Output { text: String::with_capacity(2 * PIECE), sink: &mut sink })
}

fn write_module(module: &Module, options: &WriteOptions, out: &mut Output) -> Result<()> {
    if !options.restores_named_barriers
        && let Some((function, _)) = repair::named_barrier_counts(module).first()
    {
        let why = "uses named barriers, whose count llc would lose from MIR; use --emit asm, obj or hsaco";
        return Err(function.error(format_args!("`{}` {why}", function.name)));
    }
    if let Some(empty) = module.functions.iter().find(|function| function.layout.is_empty()) {
        return Err(Error::new(format!("`{}` has no block", empty.name)));
    }
    let usages: Vec<_> = module.functions.iter().map(Usage::of).collect();
    llvm_ir::write(module, &usages, out);
    for (function, usage) in module.functions.iter().zip(&usages) {
        let info = repair::machine_info(function, usage.has_placeholders);
        let mut body = BodyWriter::for_llc(function, usage, &info);
        header::write(function, usage, info, &mut out.text);
        body.write(out);
        out.text.push_str("...\n");
    }
    out.flush();
    Ok(())
}

/// The blocks of `function` as MIR, unindented and with nothing repaired. It can be read back.
pub fn body_text(function: &Function) -> String {
    let mut text = String::new();
    let mut out = Output { text: String::new(), sink: &mut |piece| text.push_str(piece) };
    BodyWriter::plain(function, &Usage::of(function)).write(&mut out);
    out.flush();
    text
}

/// One instruction as MIR, for messages.
pub fn inst_text(function: &Function, inst: Inst) -> String {
    let mut text = String::new();
    BodyWriter::plain(function, &Usage::default()).inst(inst, &mut text);
    text
}

/// Small enough to stay in the cache and to touch few fresh pages.
const PIECE: usize = 32 << 10;

struct Output<'a> {
    text: String,
    sink: &'a mut dyn FnMut(&str),
}

impl Output<'_> {
    fn flush(&mut self) {
        if !self.text.is_empty() {
            (self.sink)(&self.text);
            self.text.clear();
        }
    }

    fn flush_if_full(&mut self) {
        if self.text.len() >= PIECE {
            self.flush();
        }
    }

    /// Adds text that may be long.
    fn pass(&mut self, text: &str) {
        if self.text.len() + text.len() < PIECE {
            self.text.push_str(text);
        } else {
            self.flush();
            (self.sink)(text);
        }
    }
}

/// What the code of a function mentions.
#[derive(Default)]
struct Usage {
    /// Empty if it mentions no virtual register.
    vregs: Vec<Mention>,
    has_phis: bool,
    has_generic: bool,
    has_placeholders: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    None,
    Used,
    Defined,
}

impl Usage {
    fn of(function: &Function) -> Self {
        let mut usage = Self::default();
        for inst in function.all_insts() {
            let opcode = function.opcode(inst);
            usage.has_phis |= matches!(opcode, op::PHI | op::G_PHI);
            usage.has_generic |= opcode.has(Flags::GENERIC);
            for reg in function.reg_operands(inst) {
                usage.has_placeholders |= reg.phys().is_some_and(repair::is_placeholder);
                let AnyReg::Virt(vreg) = reg.reg else { continue };
                if usage.vregs.len() <= vreg.index() {
                    usage.vregs.resize(function.vregs.len().max(vreg.index() + 1), Mention::None);
                }
                let mention = &mut usage.vregs[vreg.index()];
                *mention = if reg.is_def() { Mention::Defined } else { Mention::Used.max(*mention) };
            }
        }
        usage
    }

    fn of_vreg(&self, vreg: VReg) -> Mention {
        self.vregs.get(vreg.index()).copied().unwrap_or(Mention::None)
    }
}
