//! A position in MIR text, and the tokens there. Tokens begin and end at ASCII characters.

use crate::ir::Text;
use crate::{Error, Result};

const NAME: u8 = 1;
const WORD: u8 = 2;
const DOTTED: u8 = 4;

/// Which kinds of token each byte can continue.
static CONTINUES: [u8; 256] = {
    let mut table = [0; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = match byte {
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' => NAME | WORD | DOTTED,
            b'-' => WORD | DOTTED,
            b'.' | b'$' => DOTTED,
            _ => 0,
        };
        byte += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, range: std::ops::Range<usize>) -> Self {
        Self { bytes: &text.as_bytes()[..range.end], at: range.start }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.at >= self.bytes.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    /// The next byte; a line break at the end of the text.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.bytes.get(self.at).copied().unwrap_or(b'\n')
    }

    #[inline]
    pub fn eat_byte(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text.as_bytes());
        if found {
            self.at += text.len();
        }
        found
    }

    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat_byte(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(byte)))) }
    }

    /// Skips spaces and `/* */` comments, and gives the byte after them.
    #[inline]
    pub fn skip_spaces(&mut self) -> u8 {
        loop {
            match self.peek() {
                b' ' | b'\t' => self.at += 1,
                b'/' if self.skip_comment() => {}
                byte => return byte,
            }
        }
    }

    #[cold]
    fn skip_comment(&mut self) -> bool {
        let inside = self.rest().strip_prefix(b"/*").unwrap_or_default();
        let end = inside.windows(2).take_while(|pair| pair[0] != b'\n').position(|pair| pair == b"*/");
        self.at += end.map_or(0, |end| end + 4);
        end.is_some()
    }

    /// The rest of the line, without its break.
    #[inline]
    pub fn line(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())]
    }

    /// Moves to the next line, past nothing but a comment.
    #[inline]
    pub fn end_line(&mut self) -> Result<()> {
        match self.skip_spaces() {
            b'\n' => self.at += 1,
            b';' | b'#' => self.at += self.line().len() + 1,
            _ => return Err(self.expected("the end of the line")),
        }
        Ok(())
    }

    #[inline]
    fn take(&mut self, kind: u8) -> &'a [u8] {
        let rest = self.rest();
        let length =
            rest.iter().position(|&byte| CONTINUES[usize::from(byte)] & kind == 0).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// Letters, digits and underscores.
    #[inline]
    pub fn name(&mut self) -> &'a [u8] {
        self.take(NAME)
    }

    /// A name that may have hyphens.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        self.take(WORD)
    }

    /// Skips the `.name` that may follow the number of a block or a stack object.
    pub fn skip_suffix(&mut self) {
        if self.peek() == b'.' {
            self.take(DOTTED);
        }
    }

    /// A decimal number, or a hexadecimal one after `0x`.
    #[inline]
    pub fn number(&mut self) -> Result<u64> {
        let start = self.at;
        let mut value = 0u64;
        while let digit @ b'0'..=b'9' = self.peek() {
            value = value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0'));
            self.at += 1;
        }
        if (1..20).contains(&(self.at - start)) && self.peek() != b'x' {
            Ok(value)
        } else {
            self.rare_number(start)
        }
    }

    #[cold]
    fn rare_number(&mut self, start: usize) -> Result<u64> {
        self.at = start;
        let radix = if self.eat("0x") { 16 } else { 10 };
        let digits = show(self.name());
        u64::from_str_radix(&digits, radix)
            .map_err(|_| Error::at(start, "expected a number of at most 64 bits"))
    }

    /// Moves to the end of a token that may hold strings and brackets: to a comment, the end of the line,
    /// `::`, `{`, or an outer byte in `stops`. Gives the text from `start`.
    pub fn balanced(&mut self, start: usize, stops: &[u8]) -> Result<Text> {
        let (mut depth, mut quote) = (0u32, None);
        loop {
            let byte = self.peek();
            match (byte, quote) {
                (b'\n', None) | (b';', None) if depth == 0 => break,
                (b'\n', _) => return Err(Error::at(start, "a bracket or a string isn't closed")),
                (_, Some(open)) => quote = quote.filter(|_| byte != open),
                (b'"' | b'`', _) => quote = Some(byte),
                (b'{', _) if depth == 0 && self.bytes[self.at - 1] != b'!' => break,
                (b':', _) if depth == 0 && self.rest().starts_with(b"::") => break,
                _ if depth == 0 && stops.contains(&byte) => break,
                (b'(' | b'<' | b'{', _) => depth += 1,
                (b')' | b'>' | b'}', _) => {
                    depth = depth.checked_sub(1).ok_or_else(|| self.expected("`,`"))?
                }
                _ => {}
            }
            self.at += 1;
        }
        Ok(self.text_from(start))
    }

    /// The text from `start` to here, less trailing spaces.
    #[inline]
    pub fn text_from(&self, start: usize) -> Text {
        Text::in_source(start..start + self.bytes[start..self.at].trim_ascii_end().len())
    }

    #[cold]
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.at.min(self.bytes.len()), message)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        // Such a character may be invisible in the quoted line.
        match show(self.line()).chars().next().filter(|found| !found.is_ascii_graphic() && *found != ' ') {
            Some(found) => {
                self.error(format!("expected {what}, found the character U+{:04X}", u32::from(found)))
            }
            None => self.error(format!("expected {what}")),
        }
    }

    /// An error about `name`, which has just been read.
    #[cold]
    pub fn unknown(&self, what: &str, name: &[u8]) -> Error {
        if name.is_empty() {
            return self.expected(&format!("{} {what}", if what.starts_with('o') { "an" } else { "a" }));
        }
        Error::at(self.at - name.len(), format!("unknown {what} `{}`", show(name)))
    }
}

pub(super) fn show(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}
