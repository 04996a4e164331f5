//! Writes the LLVM IR of a MIR file: the input's with its edits, and stubs for functions that have none.

use super::{Output, Usage};
use crate::ir::{Function, Module, Operand, Os};
use crate::mir::embedded::{Definition, EmbeddedIr, key_and_value, quote, symbol, symbol_at, unquote};
use crate::mir::keys::word_for;
use crate::mir::repair;
use amdgpu_regs::CallingConv;
use std::collections::BTreeSet;

const OSES: [(&str, Os); 3] = [("amdhsa", Os::Hsa), ("amdpal", Os::Pal), ("mesa3d", Os::Mesa)];

pub(super) fn write(module: &Module, usages: &[Usage], out: &mut Output) {
    let ir = module.llvm_ir.as_deref();
    let indent = " ".repeat(ir.map_or(2, |ir| ir.indent));
    let mut added = Added { lines: Vec::new(), next_group: ir.map_or(0, EmbeddedIr::first_free_group) };
    out.text.push_str("--- |\n");
    if ir.is_none_or(|ir| ir.os.is_none()) {
        let os = module.functions.first().map(|function| function.attributes.os).unwrap_or_default();
        let os = word_for(&OSES, os).unwrap_or("unknown");
        out.text.extend([&indent, "target triple = \"amdgcn-amd-", os, "\"\n"]);
    }
    if let Some(ir) = ir {
        copy_with_edits(ir, module, &mut added, out);
        let selected = module.functions.iter().zip(usages).filter(|(_, usage)| !usage.has_generic);
        added.lines.extend(repair::dynamic_lds_markers(ir, selected.map(|(function, _)| function)));
    } else {
        added.lines.extend(undefined_symbols(module).iter().map(|name| format!("declare void @{name}()")));
    }
    for function in &module.functions {
        if ir.is_none_or(|ir| ir.definition(&function.name).is_none()) {
            add_stub(function, &mut added);
        }
    }
    for line in &added.lines {
        out.text.extend([&indent, line, "\n"]);
    }
    out.text.push_str("...\n");
}

/// The lines that follow the input's IR.
struct Added {
    lines: Vec<String>,
    next_group: u64,
}

impl Added {
    /// Adds an attribute group, and gives the reference to it.
    fn group(&mut self, words: &[String]) -> String {
        if words.is_empty() {
            return String::new();
        }
        let group = format!("#{}", self.next_group);
        self.next_group += 1;
        self.lines.push(format!("attributes {group} = {{ {} }}", words.join(" ")));
        group
    }
}

fn copy_with_edits(ir: &EmbeddedIr, module: &Module, added: &mut Added, out: &mut Output) {
    let text = ir.text();
    let mut at = ir.range.start;
    for (place, content) in repair::definition_order(ir, module) {
        out.pass(&text[at..place.start]);
        at = place.end;
        let Some((definition, function)) = content else { continue };
        match changed_attributes(ir, definition, function) {
            None => out.pass(&text[definition.range.clone()]),
            Some(words) => {
                out.pass(text[definition.range.start..definition.attributes.start].trim_end());
                out.text.extend([" ", &added.group(&words)]);
                out.pass(&text[definition.attributes.end..definition.range.end]);
            }
        }
        if !text[..definition.range.end].ends_with('\n') {
            out.text.push('\n');
        }
    }
    out.pass(&text[at..]);
    if at < text.len() && !text.ends_with('\n') {
        out.text.push('\n');
    }
}

/// All attributes of `function`, if they differ from those of its `definition`.
fn changed_attributes(ir: &EmbeddedIr, definition: &Definition, function: &Function) -> Option<Vec<String>> {
    let old: Vec<_> = ir.attribute_words(definition).map(|word| (word, key_and_value(word))).collect();
    let new = &function.attributes.pairs;
    let is_same = |old: &(_, _), new: &(String, String)| old.0 == *new.0 && old.1 == *new.1;
    if old.len() == new.len() && old.iter().zip(new).all(|((_, old), new)| is_same(old, new)) {
        return None;
    }
    let spell = |new: &(String, String)| match old.iter().find(|(_, old)| is_same(old, new)) {
        Some((word, _)) => (*word).to_owned(),
        None => attribute(&new.0, &new.1),
    };
    Some(new.iter().map(spell).collect())
}

/// LLVM's built-in attributes are single words; the others are strings.
fn attribute(key: &str, value: &str) -> String {
    match value {
        "" if !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_lowercase()) => key.to_owned(),
        "" => quote(key),
        _ => format!("{}={}", quote(key), quote(value)),
    }
}

fn undefined_symbols(module: &Module) -> BTreeSet<&str> {
    let mut symbols = BTreeSet::new();
    for function in &module.functions {
        for operand in function.all_insts().flat_map(|inst| function.operands(inst)) {
            if let Operand::Global(text) = operand {
                symbols.extend(function.text.get(*text).split_once('@').map(|(_, rest)| symbol_at(rest)));
            }
        }
    }
    let defined: BTreeSet<_> = module.functions.iter().map(|function| &*function.name).collect();
    symbols.retain(|name| !defined.contains(&*unquote(name)));
    symbols
}

/// The inputs that llc asks the hardware for, unless the kernel has these `amdgpu-no-` attributes.
const KERNEL_INPUTS: [(&str, &[&str]); 9] = [
    ("dispatchPtr", &["dispatch-ptr"]),
    ("queuePtr", &["queue-ptr"]),
    ("dispatchID", &["dispatch-id"]),
    ("flatScratchInit", &["flat-scratch-init"]),
    ("implicitArgPtr", &["implicitarg-ptr"]),
    ("workGroupIDY", &["workgroup-id-y", "cluster-id-y"]),
    ("workGroupIDZ", &["workgroup-id-z", "cluster-id-z"]),
    ("workItemIDY", &["workitem-id-y"]),
    ("workItemIDZ", &["workitem-id-z"]),
];

fn add_stub(function: &Function, added: &mut Added) {
    let (info, target) = (&function.info, &function.target);
    let mut attributes = function.attributes.clone();
    attributes.set("target-cpu", target.name());
    if attributes.get("target-features").is_none() {
        attributes.set("target-features", format!("+wavefrontsize{}", target.wave_size()));
    }
    let mut parameters = String::new();
    if attributes.calling_conv.is_kernel() {
        for (input, refusals) in KERNEL_INPUTS {
            if info.arguments.iter().all(|argument| argument.name != input) {
                refusals.iter().for_each(|name| attributes.set(&format!("amdgpu-no-{name}"), ""));
            }
        }
        if info.explicit_kern_arg_size > 0 || info.argument_reg("kernargSegmentPtr").is_some() {
            let (size, align) = (info.explicit_kern_arg_size.max(4), info.max_kern_arg_align.max(8));
            parameters = format!("ptr addrspace(4) byref([{size} x i8]) align {align} %arguments");
        }
    } else if attributes.calling_conv == CallingConv::GfxWholeWave {
        parameters.push_str("i1 %active");
    }
    let words: Vec<_> = attributes.pairs.iter().map(|(key, value)| attribute(key, value)).collect();
    let group = added.group(&words);
    let linkage = match (attributes.local, attributes.replaceable) {
        (true, _) => "internal ",
        (false, true) => "weak ",
        (false, false) => "",
    };
    let (convention, name) = (attributes.calling_conv.name(), symbol(&function.name));
    added
        .lines
        .push(format!("define {linkage}{convention} void @{name}({parameters}) {group} {{ unreachable }}"));
}
