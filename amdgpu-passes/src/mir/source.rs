//! MIR text in a normal form, and the search for its unindented lines.

use std::ops::Range;
use std::sync::Arc;

/// The largest MIR text that is read: about three million instructions as llc prints them.
pub const MAX_BYTES: usize = 1 << 30;

/// MIR text without a byte order mark, carriage returns or a common indent. Clones share the text.
///
/// The offset in an [`Error`](crate::Error) refers to [`Source::text`]. Line numbers are the original's.
#[derive(Clone, Debug, Default)]
pub struct Source(pub(super) Arc<String>);

impl Source {
    /// The text.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// The number, from 1, of the line that holds the byte at `offset`.
    pub fn line_number(&self, offset: usize) -> usize {
        1 + memchr::memchr_iter(b'\n', &self.0.as_bytes()[..offset.min(self.0.len())]).count()
    }
}

impl From<String> for Source {
    fn from(mut text: String) -> Self {
        if text.starts_with('\u{feff}') {
            text.remove(0);
        }
        if memchr::memchr(b'\r', text.as_bytes()).is_some() {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        if let Some(indent @ 1..) = yaml_indent(&text) {
            let lines = text.split_inclusive('\n');
            text = lines.map(|line| &line[indent_of(line).min(indent)..]).collect();
        }
        Self(Arc::new(text))
    }
}

impl From<&str> for Source {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Source {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&Source> for Source {
    fn from(source: &Source) -> Self {
        source.clone()
    }
}

pub(super) fn indent_of(line: &str) -> usize {
    line.bytes().take_while(|&byte| byte == b' ').count()
}

pub(super) fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_ascii_start().bytes().next(), None | Some(b'#' | b';'))
}

/// The indent of the first line if `text` is YAML; `None` if it is a bare function body.
pub(super) fn yaml_indent(text: &str) -> Option<usize> {
    let first = text.lines().find(|line| !is_blank_or_comment(line))?;
    let line = first.trim_ascii_start();
    let key =
        line.split_once(':').map(|(key, _)| key).filter(|key| !matches!(*key, "liveins" | "successors"));
    let is_key = key.is_some_and(|key| key.bytes().all(|byte| byte.is_ascii_alphabetic()));
    (is_key || line.starts_with("---") || line.starts_with("%YAML")).then(|| indent_of(first))
}

/// The line that starts at `start`, without its line break.
pub(super) fn line_at(text: &str, start: usize) -> &str {
    let rest = &text[start..];
    &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())]
}

/// The starts of the lines in `range` that have something other than a space in column `indent`.
///
/// Nearly all lines of a file are indented further, so this looks at many bytes at once.
pub(super) fn outer_lines(text: &str, range: Range<usize>, indent: usize) -> impl Iterator<Item = usize> {
    const STRIDE: usize = 128;
    let bytes = &text.as_bytes()[..range.end];
    let is_outer = move |start: usize| bytes.get(start + indent).is_some_and(|&byte| byte != b' ');
    let may_have_one = move |&first: &usize| {
        let window = |at: usize| bytes.get(at..)?.first_chunk::<STRIDE>();
        let (Some(breaks), Some(columns)) = (window(first), window(first + 1 + indent)) else { return true };
        let mut any = 0;
        for at in 0..STRIDE {
            any |= u8::from(breaks[at] == b'\n') & u8::from(columns[at] != b' ');
        }
        any != 0
    };
    let after_breaks = range.clone().step_by(STRIDE).filter(may_have_one).flat_map(move |first| {
        memchr::memchr_iter(b'\n', &bytes[first..bytes.len().min(first + STRIDE)])
            .map(move |at| first + at + 1)
    });
    std::iter::once(range.start).chain(after_breaks).filter(move |&start| is_outer(start))
}
