//! An index of the LLVM IR at the top of a MIR file. Only unindented lines are looked at.

use super::source::{Source, indent_of, is_blank_or_comment, line_at, outer_lines};
use crate::ir::{Attributes, Os};
use crate::{Error, Result};
use amdgpu_regs::CallingConv;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ops::Range;

/// MIR states no version, but llc always prints its own data layout, and LLVM 22's begins with `e-m:e`.
const OLD_DATA_LAYOUT: &str = "target datalayout = \"e-p:64:64-p1:";

/// The LLVM IR of a MIR file: the declarations that the machine code refers to.
#[derive(Debug)]
pub struct EmbeddedIr {
    pub(super) source: Source,
    pub(super) range: Range<usize>,
    pub(super) indent: usize,
    /// `None` if there is no target triple.
    pub(super) os: Option<Os>,
    triple: Option<String>,
    pub(super) definitions: Vec<Definition>,
    /// The starts of the lines that declare global variables.
    pub(super) globals: Vec<usize>,
    by_name: FxHashMap<String, usize>,
    groups: FxHashMap<u32, usize>,
}

#[derive(Debug)]
pub(super) struct Definition {
    pub name: String,
    /// Its whole lines.
    pub range: Range<usize>,
    /// Its attributes, or the empty place for them.
    pub attributes: Range<usize>,
    calling_conv: CallingConv,
    pub local: bool,
    replaceable: bool,
    pub address_taken: bool,
    /// Whether llc passed over it, as a local function that no compiled function calls.
    pub is_unreachable: bool,
    /// Whether llc generates code for it.
    pub is_compiled: bool,
}

impl EmbeddedIr {
    pub(super) fn index(source: &Source, range: Range<usize>) -> Result<Self> {
        let text = &source.text()[..range.end];
        let indent = text[range.start..].lines().find(|line| !line.trim().is_empty()).map_or(2, indent_of);
        let mut ir = Self {
            source: source.clone(),
            range: range.clone(),
            indent,
            os: None,
            triple: None,
            definitions: Vec::new(),
            globals: Vec::new(),
            by_name: FxHashMap::default(),
            groups: FxHashMap::default(),
        };
        let mut open = false;
        for line_start in outer_lines(text, range, indent) {
            let start = line_start + indent;
            if indent_of(&text[line_start..]) != indent {
                continue;
            }
            let line = || line_at(text, start);
            let line_end = || text.len().min(start + line().len() + 1);
            match text.as_bytes()[start] {
                b'@' => ir.globals.push(start),
                b'}' if open => {
                    ir.definitions.last_mut().into_iter().for_each(|last| last.range.end = line_end());
                    open = false;
                }
                b'd' if text[start..].starts_with("define ") => {
                    let definition = Definition::parse(text, start, line_start..line_end())?;
                    if ir.by_name.insert(definition.name.clone(), ir.definitions.len()).is_some() {
                        return Err(Error::at(start, format!("`{}` is defined twice", definition.name)));
                    }
                    ir.definitions.push(definition);
                    open = !line().trim_end().ends_with('}');
                }
                b'a' if text[start..].starts_with("attributes #") => {
                    let (head, _) =
                        line().split_once('{').filter(|(_, rest)| rest.contains('}')).unwrap_or_default();
                    let number = head.trim_matches(|letter: char| !letter.is_ascii_digit()).parse();
                    let number = number
                        .map_err(|_| Error::at(start, "expected `attributes #N = { ... }` on one line"))?;
                    ir.groups.insert(number, start + head.len() + 1);
                }
                b't' if text[start..].starts_with(OLD_DATA_LAYOUT) && ir.is_from_llc() => {
                    return Err(Error::at(
                        start,
                        "an older llc printed this file; this reads the MIR of LLVM 22 only",
                    ));
                }
                b't' if text[start..].starts_with("target triple") => {
                    let triple = line().split('"').nth(1).unwrap_or_default();
                    (ir.os, ir.triple) = (Some(os_of(triple, start)?), Some(triple.into()));
                }
                _ => {}
            }
        }
        if ir.definitions.iter().any(|definition| definition.local) {
            ir.find_taken_addresses(&text[ir.range.clone()]);
        }
        Ok(ir)
    }

    /// Only a definition and a direct call have `(` after the name.
    fn find_taken_addresses(&mut self, text: &str) {
        for at in memchr::memchr_iter(b'@', text.as_bytes()) {
            let name = symbol_at(&text[at + 1..]);
            if !text[at + 1 + name.len()..].starts_with('(')
                && let Some(&index) = self.by_name.get(&*unquote(name))
            {
                self.definitions[index].address_taken = true;
            }
        }
    }

    /// The target triple, if the IR states one.
    pub fn triple(&self) -> Option<&str> {
        self.triple.as_deref()
    }

    pub(super) fn text(&self) -> &str {
        &self.source.text()[..self.range.end]
    }

    /// Whether llc printed the file, which then ends with `...` and has code for every definition.
    pub(super) fn is_from_llc(&self) -> bool {
        self.text()[self.range.start..].trim_ascii_start().starts_with("; ModuleID")
    }

    pub(super) fn definition(&self, name: &str) -> Option<&Definition> {
        self.by_name.get(name).map(|&index| &self.definitions[index])
    }

    /// A number from which on no attribute group is defined.
    pub(super) fn first_free_group(&self) -> u64 {
        self.groups.keys().max().map_or(0, |&last| u64::from(last) + 1)
    }

    /// The attributes of `definition` as they are spelled, with its groups expanded.
    pub(super) fn attribute_words<'a>(&'a self, definition: &Definition) -> impl Iterator<Item = &'a str> {
        let text = self.text();
        words(&text[definition.attributes.clone()]).flat_map(move |word| {
            let Some(number) = word.strip_prefix('#') else { return words(word) };
            let start = number.parse().ok().and_then(|number| self.groups.get(&number));
            words(start.map_or("", |&start| line_at(text, start)))
        })
    }

    pub(super) fn attributes(&self, definition: &Definition) -> Attributes {
        let pairs = self.attribute_words(definition).map(key_and_value);
        Attributes {
            os: self.os.unwrap_or_default(),
            calling_conv: definition.calling_conv,
            local: definition.local,
            replaceable: definition.replaceable,
            address_taken: definition.address_taken,
            pairs: pairs.map(|(key, value)| (key.into_owned(), value.into_owned())).collect(),
        }
    }
}

fn os_of(triple: &str, offset: usize) -> Result<Os> {
    if triple.split('-').next() != Some("amdgcn") {
        return Err(Error::at(offset, format!("the target is `{triple}`, not `amdgcn`")));
    }
    Ok(Os::from_triple(triple))
}

impl Definition {
    fn parse(text: &str, start: usize, range: Range<usize>) -> Result<Self> {
        let malformed = || Error::at(start, "can't read this function definition");
        let (before, _) = line_at(text, start).split_once('@').ok_or_else(malformed)?;
        let (mut calling_conv, mut local, mut is_compiled) = (CallingConv::C, false, true);
        let mut replaceable = false;
        for word in before.split_ascii_whitespace() {
            match (word, CallingConv::from_name(word)) {
                (_, Some(known)) => calling_conv = known,
                ("internal" | "private", _) => local = true,
                ("weak" | "weak_odr" | "linkonce" | "linkonce_odr", _) => replaceable = true,
                ("available_externally", _) => (replaceable, is_compiled) = (true, false),
                _ if word.starts_with('%') => {}
                _ if word.starts_with("amdgpu_") || word.starts_with("cc") || word.ends_with("cc") => {
                    return Err(Error::at(start, format!("unknown calling convention `{word}`")));
                }
                _ => {}
            }
        }
        let text = &text[..range.end];
        let signature_start = start + before.len() + 1;
        let signature = words(&text[signature_start..]).next().ok_or_else(malformed)?;
        let offset_of = |word: &str| word.as_ptr() as usize - text.as_ptr() as usize;
        let mut end = offset_of(signature) + signature.len();
        let mut attributes_start = None;
        for word in words(&text[end..]) {
            match word.split('(').next().unwrap_or_default() {
                "" | "unnamed_addr" | "local_unnamed_addr" | "addrspace" => {}
                "section" | "partition" | "comdat" | "align" | "gc" | "prefix" | "prologue"
                | "personality" => break,
                _ if word.starts_with('!') => break,
                _ => _ = attributes_start.get_or_insert(offset_of(word)),
            }
            end = offset_of(word) + word.len();
        }
        let name = unquote(symbol_at(signature)).into_owned();
        let attributes = attributes_start.unwrap_or(end)..end;
        if !text[end..].contains('{') {
            return Err(Error::at(
                start,
                "a definition's name, parameters and attributes must be on the line of its `{`",
            ));
        }
        Ok(Self {
            name,
            range,
            attributes,
            calling_conv,
            local,
            replaceable,
            address_taken: false,
            is_unreachable: false,
            is_compiled,
        })
    }
}

/// The words up to the first brace. Strings and parentheses keep their spaces and braces.
fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let (mut quoted, mut depth) = (false, 0u32);
        let ends = |byte: u8| {
            match byte {
                b'"' => quoted = !quoted,
                _ if quoted => {}
                b'(' => depth += 1,
                b')' => depth = depth.saturating_sub(1),
                b' ' | b'\t' | b'\n' | b'{' | b'}' => return depth == 0,
                _ => {}
            }
            false
        };
        let word;
        (word, rest) = rest.split_at(rest.bytes().position(ends).unwrap_or(rest.len()));
        Some(word).filter(|word| !word.is_empty())
    })
}

/// Splits `"key"="value"`, `key(value)` or `key=value`.
pub(super) fn key_and_value(word: &str) -> (Cow<'_, str>, Cow<'_, str>) {
    let (key, rest) = word.split_at(symbol_at(word).len());
    let value = rest.strip_prefix('=').or_else(|| rest.strip_prefix('(')?.strip_suffix(')'));
    (unquote(key), unquote(value.unwrap_or_default()))
}

fn is_symbol_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$' | b'-')
}

/// The name that `text` starts with, with its quotes if it has any.
pub(super) fn symbol_at(text: &str) -> &str {
    match text.strip_prefix('"') {
        Some(rest) => rest.find('"').map_or(text, |end| &text[..end + 2]),
        None => &text[..text.bytes().take_while(|&byte| is_symbol_byte(byte)).count()],
    }
}

pub(crate) fn unquote(text: &str) -> Cow<'_, str> {
    let Some(inner) = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return text.into();
    };
    if !inner.contains('\\') {
        return inner.into();
    }
    let (mut bytes, mut at) = (Vec::new(), 0);
    while let Some(&byte) = inner.as_bytes().get(at) {
        let escaped = || u8::from_str_radix(inner.get(at + 1..at + 3)?, 16).ok();
        let (byte, length) = match byte {
            b'\\' if inner.as_bytes().get(at + 1) == Some(&b'\\') => (byte, 2),
            b'\\' => escaped().map_or((byte, 1), |byte| (byte, 3)),
            _ => (byte, 1),
        };
        bytes.push(byte);
        at += length;
    }
    String::from_utf8_lossy(&bytes).into_owned().into()
}

/// `text` as a string of LLVM IR.
pub(super) fn quote(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// `name` as it stands after `@`.
pub(super) fn symbol(name: &str) -> Cow<'_, str> {
    let is_plain =
        name.bytes().all(is_symbol_byte) && name.starts_with(|first: char| !first.is_ascii_digit());
    if is_plain { name.into() } else { quote(name).into() }
}

/// The end of the IR in `range`, before any YAML comments that follow it.
pub(super) fn trim_comments(text: &str, range: Range<usize>) -> Range<usize> {
    let trailing = text[range.clone()].split_inclusive('\n').rev();
    let trailing = trailing.take_while(|line| is_blank_or_comment(line) && !line.contains("; ModuleID"));
    range.start..range.end - trailing.map(str::len).sum::<usize>()
}
