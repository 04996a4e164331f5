//! Text that passes through uninterpreted: symbols, memory operands, metadata.

use std::sync::Arc;

/// A piece of text in a function's [`TextPool`]. The default is the empty string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text {
    start: u32,
    len: u32,
}

impl Text {
    /// The empty string.
    pub const EMPTY: Self = Self { start: 0, len: 0 };

    /// A byte range of the source that the pool was made from.
    pub fn in_source(range: std::ops::Range<usize>) -> Self {
        Self { start: range.start as u32, len: range.len() as u32 }
    }

    /// Where a text made by [`in_source`](Self::in_source) starts; `None` if it is empty.
    pub(crate) fn source_start(self) -> Option<usize> {
        (!self.is_empty()).then_some(self.start as usize)
    }

    /// Whether this is the empty string.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// The source of a function, shared and not copied, followed by the text that passes have added.
#[derive(Clone, Debug, Default)]
pub struct TextPool {
    source: Arc<String>,
    added: String,
}

impl TextPool {
    /// A pool whose [`Text::in_source`] ranges refer to `source`.
    pub fn new(source: Arc<String>) -> Self {
        Self { source, added: String::new() }
    }

    /// The text that the function was read from.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Stores new text.
    pub fn add(&mut self, text: impl std::fmt::Display) -> Text {
        use std::fmt::Write;
        let before = self.added.len();
        // Writing to a `String` can't fail.
        let _ = write!(self.added, "{text}");
        Text { start: (self.source.len() + before) as u32, len: (self.added.len() - before) as u32 }
    }

    /// The characters of `text`; empty if it belongs to another pool.
    pub fn get(&self, text: Text) -> &str {
        let (start, len) = (text.start as usize, text.len as usize);
        let found = match start.checked_sub(self.source.len()) {
            Some(start) => self.added.get(start..start + len),
            None => self.source.get(start..start + len),
        };
        found.unwrap_or("")
    }
}
