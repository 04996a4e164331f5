//! Splits a MIR file into documents and sections, and makes a function of each document.

mod body;
mod conform;
mod cursor;
mod header;
mod names;
mod operand;
mod registers;

use super::embedded::{EmbeddedIr, trim_comments};
use super::source::{MAX_BYTES, Source, is_blank_or_comment, line_at, outer_lines, yaml_indent};
use super::yaml;
use crate::ir::{Attributes, Function, Module, TextPool};
use crate::{Error, Result};
use amdgpu_regs::Tables;
pub(super) use body::implied_successors;
use names::Names;
use rustc_hash::FxHashSet;
use std::ops::Range;
use std::sync::Arc;

/// The most operands that one instruction may have.
pub const MAX_OPERANDS: usize = 16_384;

/// What a file may leave unsaid.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The processor of functions that have no `target-cpu` attribute.
    pub cpu: Option<String>,
    /// Features such as `+wavefrontsize64,-xnack`. As in llc, they follow those of `target-features`.
    pub features: Option<String>,
    /// The tables of a user's own description, in place of the built-in ones.
    pub tables: Option<&'static Tables>,
}

impl ReadOptions {
    /// Options that name only a processor.
    pub fn for_cpu(cpu: &str) -> Self {
        Self { cpu: Some(cpu.into()), ..Self::default() }
    }

    fn tables(&self) -> &'static Tables {
        self.tables.unwrap_or(Tables::builtin())
    }
}

/// Reads a MIR file, or the bare body of one function, which is then called `f`.
///
/// Every instruction of the result has the operands that its opcode lists, with all ties and implicit
/// operands filled in. Every block, stack object and virtual register that is used exists and keeps its number.
///
/// Without LLVM IR, a function is a kernel if `isEntryFunction` says so or, failing that key, if it has
/// `S_ENDPGM`. Otherwise it follows the C calling convention.
pub fn read(source: impl Into<Source>, options: &ReadOptions) -> Result<Module> {
    read_source(&source.into(), options)
}

/// Reads a text that holds one function, such as a bare body.
pub fn read_function(source: impl Into<Source>, cpu: &str, features: &str) -> Result<Function> {
    let options = ReadOptions { features: Some(features.into()), ..ReadOptions::for_cpu(cpu) };
    match <[Function; 1]>::try_from(read(source, &options)?.functions) {
        Ok([function]) => Ok(function),
        Err(functions) => Err(Error::new(format!("expected one function, found {}", functions.len()))),
    }
}

fn read_source(source: &Source, options: &ReadOptions) -> Result<Module> {
    let text = source.text();
    if text.len() > MAX_BYTES {
        return Err(Error::new(format!("the input is larger than the limit of {} MiB", MAX_BYTES >> 20)));
    }
    if text.lines().all(is_blank_or_comment) {
        return Err(Error::at(0, "the input is empty"));
    }
    let features = options.tables().check_features(options.features.as_deref().unwrap_or_default());
    features.map_err(|error| Error::new(error.to_string()))?;
    let layout = match yaml_indent(text) {
        Some(_) => Layout::of(text)?,
        None => Layout {
            documents: vec![Document { body: Some(0..text.len()), is_bare: true, ..Document::default() }],
            ..Layout::default()
        },
    };
    let mut ir = layout.ir.map(|range| EmbeddedIr::index(source, trim_comments(text, range))).transpose()?;
    let cut_short = |what: &str| Error::at(text.trim_end().len(), format!("the file is cut short: {what}"));
    if !layout.is_closed && (ir.as_ref().is_some_and(EmbeddedIr::is_from_llc) || layout.documents.is_empty())
    {
        return Err(cut_short("its last line isn't `...`"));
    }

    let mut reader = Reader { source, options, ir: ir.as_ref(), spare_numbers: (1 << 20) + text.len() / 4 };
    let functions = layout.documents.iter().map(|document| reader.function(document));
    let functions = functions.collect::<Result<Vec<_>>>()?;
    let mut names = FxHashSet::default();
    if let Some(again) = functions.iter().find(|function| !names.insert(&*function.name)) {
        return Err(again.error(format_args!("`{}` is defined twice", again.name)));
    }
    let definitions = ir.iter_mut().filter(|ir| ir.is_from_llc()).flat_map(|ir| &mut ir.definitions);
    for missing in definitions.filter(|found| found.is_compiled && !names.contains(&*found.name)) {
        if !missing.local {
            return Err(cut_short(&format!("it has no machine code for `{}`", missing.name)));
        }
        missing.is_unreachable = !missing.address_taken;
    }
    Ok(Module { functions, llvm_ir: ir.map(Arc::new) })
}

/// Where the parts of a file are.
#[derive(Default)]
struct Layout {
    ir: Option<Range<usize>>,
    documents: Vec<Document>,
    /// Whether the last document ends with `...`.
    is_closed: bool,
}

/// The top-level keys of one function, each with its value.
#[derive(Default)]
struct Document {
    start: usize,
    header: Vec<Range<usize>>,
    registers: Option<Range<usize>>,
    body: Option<Range<usize>>,
    is_bare: bool,
}

impl Layout {
    fn of(text: &str) -> Result<Self> {
        let starts_section = |&start: &usize| {
            let rest = &text[start..];
            rest.starts_with(|first: char| first.is_ascii_alphabetic() || first == '.')
                || rest.starts_with("--")
        };
        let mut starts = outer_lines(text, 0..text.len(), 0).filter(starts_section).peekable();
        let (mut layout, mut in_document) = (Self::default(), false);
        while let Some(start) = starts.next() {
            let end = starts.peek().copied().unwrap_or(text.len());
            let line = line_at(text, start);
            let after_line = end.min(start + line.len() + 1);
            let uncommented = line.split(" #").next().unwrap_or_default().trim_end();
            layout.is_closed = uncommented == "...";
            if layout.is_closed || uncommented.starts_with("---") {
                in_document = false;
                let is_first = layout.ir.is_none() && layout.documents.is_empty();
                match uncommented[3..].trim_start() {
                    "|" | "|-" | "|+" if is_first => layout.ir = Some(after_line..end),
                    "" if text[after_line..end].lines().all(is_blank_or_comment) => {}
                    _ => {
                        return Err(Error::at(
                            start,
                            "expected a function's keys after this line, unindented",
                        ));
                    }
                }
                continue;
            }
            if !std::mem::replace(&mut in_document, true) {
                layout.documents.push(Document { start, ..Document::default() });
            }
            let Some(document) = layout.documents.last_mut() else { continue };
            let (place, range) = match uncommented.split_once(':') {
                Some(("registers", _)) => (&mut document.registers, start..end),
                Some(("body", style)) if style.trim_start().starts_with('|') => {
                    (&mut document.body, after_line..end)
                }
                Some(("body", _)) => {
                    return Err(Error::at(start, "expected `body: |` with the code below it"));
                }
                _ => {
                    document.header.push(start..end);
                    continue;
                }
            };
            if place.replace(range).is_some() {
                return Err(Error::at(start, "this key is given twice"));
            }
        }
        Ok(layout)
    }
}

struct Reader<'a> {
    source: &'a Source,
    options: &'a ReadOptions,
    ir: Option<&'a EmbeddedIr>,
    /// How many more blocks, registers and stack objects may be made. Numbers index arrays, so this
    /// keeps memory in proportion to the input.
    spare_numbers: usize,
}

impl Reader<'_> {
    fn function(&mut self, document: &Document) -> Result<Function> {
        let text = self.source.text();
        let header = document.header.iter().map(|range| yaml::parse(text, range.clone()));
        let header = header.collect::<Result<Vec<_>>>()?;
        let name = match header.iter().find(|node| node.key == "name") {
            Some(node) => node.text()?,
            None if document.is_bare => "f",
            None => return Err(Error::at(document.start, "the function has no `name`")),
        };
        self.named_function(name, document, &header).map_err(|error| Error {
            function: Some(name.into()),
            offset: error.offset.or(Some(document.start)),
            ..error
        })
    }

    fn named_function(&mut self, name: &str, document: &Document, header: &[yaml::Node]) -> Result<Function> {
        let text = self.source.text();
        let attributes = self.attributes(name)?;
        let cpu = attributes.get("target-cpu");
        let cpu =
            cpu.ok_or_else(|| Error::new(format!("`{name}` names no processor; give one with --mcpu")))?;
        let target = self.options.tables().target(
            attributes.os,
            cpu,
            attributes.get("target-features").unwrap_or_default(),
        );
        let mut function = Function::new(
            name,
            target.map_err(|error| Error {
                offset: self.place_of_cpu(name),
                ..Error::new(error.to_string())
            })?,
        );
        function.attributes = attributes;
        function.text = TextPool::new(self.source.0.clone());
        function.source_offset = document.start as u32;

        let body = document.body.clone().ok_or_else(|| Error::new(format!("`{name}` has no `body`")))?;
        let mut names = Names::new(&text[body.clone()], &mut self.spare_numbers);
        if let Some(range) = &document.registers {
            registers::read(text, range.clone(), &mut function, &mut names)?;
        }
        let stated = header::read(header, &mut function, &mut names)?;
        body::read(text, body, &mut function, &mut names)?;
        let found = conform::check_function(&function, |vreg| names.spelling(vreg))?;
        stated.complete(&mut function, found, self.ir.is_some());
        Ok(function)
    }

    fn place_of_cpu(&self, name: &str) -> Option<usize> {
        let ir = self.ir?;
        let word =
            ir.attribute_words(ir.definition(name)?).find(|word| word.starts_with("\"target-cpu\""))?;
        Some(word.as_ptr() as usize - ir.text().as_ptr() as usize)
    }

    fn attributes(&self, name: &str) -> Result<Attributes> {
        let mut attributes = match self.ir.map(|ir| (ir, ir.definition(name))) {
            Some((ir, Some(definition))) => ir.attributes(definition),
            Some((_, None)) => return Err(Error::new(format!("the LLVM IR doesn't define `{name}`"))),
            None => Attributes::default(),
        };
        if let (None, Some(cpu)) = (attributes.get("target-cpu"), &self.options.cpu) {
            attributes.set("target-cpu", cpu);
        }
        if let Some(more) = self.options.features.as_deref().filter(|more| !more.is_empty()) {
            match attributes.get("target-features") {
                None | Some("") => attributes.set("target-features", more),
                Some(own) if own.ends_with(more) => {}
                Some(own) => attributes.set("target-features", format!("{own},{more}")),
            }
        }
        Ok(attributes)
    }
}
