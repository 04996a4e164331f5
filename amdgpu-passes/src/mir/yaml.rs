//! The YAML of a function's header, as a tree that knows its lines.

use crate::{Error, Result};
use saphyr_parser::{Event, Parser};
use std::borrow::Cow;
use std::ops::Range;

const MAX_DEPTH: usize = 8;

/// A value, with the key under which it stands in a mapping.
pub(super) struct Node<'a> {
    pub key: Cow<'a, str>,
    value: Value<'a>,
    place: Place<'a>,
}

enum Value<'a> {
    Scalar(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<Node<'a>>),
}

/// A line of a section. Its byte offset is worked out only for an error.
#[derive(Clone, Copy)]
struct Place<'a> {
    section: &'a str,
    section_offset: usize,
    line: usize,
}

impl Place<'_> {
    fn error(self, message: String) -> Error {
        let before = self.section.trim_end().split_inclusive('\n').take(self.line.saturating_sub(1));
        let start: usize = before.map(str::len).sum();
        Error::at(self.section_offset + start + super::source::indent_of(&self.section[start..]), message)
    }
}

/// Parses one top-level key with its value.
pub(super) fn parse(text: &str, range: Range<usize>) -> Result<Node<'_>> {
    let section = &text[range.clone()];
    let place = Place { section, section_offset: range.start, line: 1 };
    // Most sections are one word, which isn't worth starting a parser for.
    if let Some((key, value)) = section.split_once(": ").filter(|(key, _)| is_word(key)) {
        match value.trim_ascii() {
            "[]" => return Ok(Node { key: key.into(), value: Value::List(Vec::new()), place }),
            word if is_word(word) => {
                return Ok(Node { key: key.into(), value: Value::Scalar(word.into()), place });
            }
            _ => {}
        }
    }
    let mut events = Events { parser: Parser::new_from_str(section), place };
    while !matches!(events.next()?, Event::DocumentStart(_) | Event::StreamEnd) {}
    match events.node(0)?.map(|node| node.value) {
        Some(Value::Map(mut entries)) if entries.len() == 1 => Ok(entries.swap_remove(0)),
        _ => Err(place.error("expected `key: value`".into())),
    }
}

fn is_word(text: &str) -> bool {
    let inner = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_') && text.bytes().all(inner)
}

struct Events<'a> {
    parser: Parser<'a, saphyr_parser::StrInput<'a>>,
    place: Place<'a>,
}

impl<'a> Events<'a> {
    fn next(&mut self) -> Result<Event<'a>> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.place.line = span.start.line();
                Ok(event)
            }
            Some(Err(error)) => {
                let place = Place { line: error.marker().line(), ..self.place };
                Err(place.error(format!("bad YAML: {}", error.info())))
            }
            None => Ok(Event::StreamEnd),
        }
    }

    /// The next value, or `None` at the end of the collection around it.
    fn node(&mut self, depth: usize) -> Result<Option<Node<'a>>> {
        let event = self.next()?;
        let place = self.place;
        if depth > MAX_DEPTH {
            return Err(place.error("the YAML is nested too deeply".into()));
        }
        let value = match event {
            Event::Scalar(text, ..) => Value::Scalar(text),
            Event::SequenceStart(..) => {
                Value::List(std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_>>()?)
            }
            Event::MappingStart(..) => {
                let mut entries = Vec::new();
                while let Some(key) = self.node(depth + 1)? {
                    let (Value::Scalar(name), Some(node)) = (key.value, self.node(depth + 1)?) else {
                        return Err(key.place.error("expected `key: value`".into()));
                    };
                    entries.push(Node { key: name, place: key.place, ..node });
                }
                Value::Map(entries)
            }
            Event::Alias(_) => return Err(place.error("MIR has no YAML aliases".into())),
            _ => return Ok(None),
        };
        Ok(Some(Node { key: Cow::Borrowed(""), value, place }))
    }
}

impl<'a> Node<'a> {
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.place.error(message.into())
    }

    pub fn expected(&self, what: &str) -> Error {
        match &*self.key {
            "" => self.error(format!("expected {what}")),
            key => self.error(format!("`{key}` must be {what}")),
        }
    }

    pub fn unknown_key(&self) -> Error {
        self.error(format!("unknown key `{}`; this reads the MIR of LLVM 22 only", self.key))
    }

    pub fn text(&self) -> Result<&str> {
        if let Value::Scalar(text) = &self.value { Ok(text) } else { Err(self.expected("a single value")) }
    }

    pub fn flag(&self) -> Result<bool> {
        self.text()?.parse().map_err(|_| self.expected("`true` or `false`"))
    }

    pub fn number<T: TryFrom<i64>>(&self) -> Result<T> {
        let text = self.text()?;
        let wide = text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| i64::from_str_radix(hex, 16));
        wide.ok().and_then(|wide| wide.try_into().ok()).ok_or_else(|| self.expected("a number in range"))
    }

    pub fn items(&self) -> Result<&[Node<'a>]> {
        match &self.value {
            Value::List(items) => Ok(items),
            _ if self.is_empty() => Ok(&[]),
            _ => Err(self.expected("a list")),
        }
    }

    pub fn entries(&self) -> Result<&[Node<'a>]> {
        match &self.value {
            Value::Map(entries) => Ok(entries),
            _ if self.is_empty() => Ok(&[]),
            _ => Err(self.expected("a mapping")),
        }
    }

    pub fn required(&self, key: &str) -> Result<&Node<'a>> {
        let found = self.entries()?.iter().find(|entry| entry.key == key);
        found.ok_or_else(|| self.error(format!("`{key}` is missing")))
    }

    pub fn is_empty(&self) -> bool {
        match &self.value {
            Value::Scalar(text) => matches!(&**text, "" | "~"),
            Value::List(nodes) | Value::Map(nodes) => nodes.is_empty(),
        }
    }

    /// Appends `key: value` on one line.
    pub fn write_entry(&self, out: &mut String) {
        write_scalar(&self.key, out);
        out.push_str(": ");
        self.write_value(out);
    }

    fn write_value(&self, out: &mut String) {
        let (open, nodes, write, close): (_, _, fn(&Self, &mut String), _) = match &self.value {
            Value::Scalar(text) => return write_scalar(text, out),
            Value::List(items) => ("[ ", items, Self::write_value, " ]"),
            Value::Map(entries) => ("{ ", entries, Self::write_entry, " }"),
        };
        out.push_str(open);
        for (index, node) in nodes.iter().enumerate() {
            out.push_str(if index == 0 { "" } else { ", " });
            write(node, out);
        }
        out.push_str(close);
    }
}

/// Appends `text`, quoted if YAML needs that.
pub(super) fn write_scalar(text: &str, out: &mut String) {
    if is_word(text) {
        out.push_str(text);
    } else if text.chars().any(char::is_control) {
        out.push('"');
        for letter in text.chars() {
            if letter.is_control() || matches!(letter, '"' | '\\') {
                out.push_str(&format!("\\x{:02x}", u32::from(letter)));
            } else {
                out.push(letter);
            }
        }
        out.push('"');
    } else {
        out.extend(["'", &text.replace('\'', "''"), "'"]);
    }
}
