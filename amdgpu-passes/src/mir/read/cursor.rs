//! A position in MIR text, and the tokens there. Tokens begin and end at ASCII characters.

use crate::ir::Text;
use crate::{Error, Result};

/// Eight bytes are looked at together, as one word. This has a 1 in each.
const EACH: u64 = u64::MAX / 255;
const TOP_BITS: u64 = EACH * 0x80;

/// The top bit of each byte of `word` that is from `first` to `last`, which are ASCII.
#[inline(always)]
fn among(word: u64, first: u8, last: u8) -> u64 {
    let at_least = |least: u8| (word & !TOP_BITS) + EACH * u64::from(0x80 - least);
    at_least(first) & !at_least(last + 1) & !word & TOP_BITS
}

/// How many bytes of a word, from its first, have their top bit in `members`.
#[inline(always)]
fn run_length(members: u64) -> usize {
    (members ^ TOP_BITS).trailing_zeros() as usize / 8
}

/// The number of one to seven digits that `bytes` start with, and how many digits it has.
#[inline(always)]
fn short_number(bytes: [u8; 8]) -> Option<(u64, usize)> {
    let word = u64::from_le_bytes(bytes);
    let length = run_length(among(word, b'0', b'9'));
    if !(1..8).contains(&length) || bytes[length] == b'x' {
        return None;
    }
    // Each step joins neighbours: digits into pairs, pairs into fours, and those into the whole.
    let digits = (word & (EACH * 0xf)) << (64 - 8 * length);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32, length))
}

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
        if found {
            self.at += 1;
        }
        found
    }

    #[inline(always)]
    pub fn eat(&mut self, text: &(impl AsRef<[u8]> + ?Sized)) -> bool {
        let text = text.as_ref();
        let found = self.bytes.get(self.at..).is_some_and(|rest| rest.starts_with(text));
        if found {
            self.at += text.len();
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat_byte(byte) { Ok(()) } else { Err(self.expected_byte(byte)) }
    }

    #[cold]
    fn expected_byte(&self, byte: u8) -> Error {
        self.expected(&format!("`{}`", char::from(byte)))
    }

    /// The text from `start` to here.
    #[inline]
    pub fn since(&self, start: usize) -> &'a [u8] {
        self.bytes.get(start..self.at).unwrap_or_default()
    }

    /// Skips spaces and `/* */` comments, and gives the byte after them.
    #[inline(always)]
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

    /// The next eight bytes, with zeros for those past the end.
    #[inline(always)]
    fn window(&self) -> [u8; 8] {
        #[cold]
        fn padded(rest: &[u8]) -> [u8; 8] {
            std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))
        }
        match self.bytes.get(self.at..).and_then(<[u8]>::first_chunk) {
            Some(&bytes) => bytes,
            None => padded(self.rest()),
        }
    }

    /// Letters, digits and the bytes in `others`.
    #[inline(always)]
    fn take<const N: usize>(&mut self, others: &[u8; N]) -> &'a [u8] {
        let start = self.at;
        loop {
            let word = u64::from_le_bytes(self.window());
            let alphanumeric = among(word, b'0', b'9') | among(word | (EACH * 0x20), b'a', b'z');
            let members =
                others.iter().fold(alphanumeric, |members, &byte| members | among(word, byte, byte));
            if members != TOP_BITS {
                self.at += run_length(members);
                return self.since(start);
            }
            self.at += 8;
        }
    }

    /// Letters, digits and underscores.
    #[inline]
    pub fn name(&mut self) -> &'a [u8] {
        self.take(b"_")
    }

    /// A name that may have hyphens.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        self.take(b"_-")
    }

    /// Skips the `.name` that may follow the number of a block or a stack object.
    pub fn skip_suffix(&mut self) {
        if self.peek() == b'.' {
            self.take(b"_-.$");
        }
    }

    /// A decimal number, or a hexadecimal one after `0x`.
    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        match short_number(self.window()) {
            Some((value, length)) => {
                self.at += length;
                Ok(value)
            }
            None => self.long_number(),
        }
    }

    #[inline(never)]
    fn long_number(&mut self) -> Result<u64> {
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
        Text::in_source(start..start + self.since(start).trim_ascii_end().len())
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

#[cfg(test)]
mod tests {
    use super::Cursor;

    /// Each token length, ended by each character and by the end of the text.
    fn texts(token: &str) -> impl Iterator<Item = String> {
        let ends = || ('\0'..='\u{17f}').map(|end| format!("{end}        ")).chain([String::new()]);
        (0..=token.len()).flat_map(move |length| ends().map(move |end| token[..length].to_owned() + &end))
    }

    #[test]
    fn names_and_words_end_at_the_first_other_byte() {
        for text in texts("azAZ09_bcdefghijk") {
            let before = |others: &str| {
                let ends = |letter: char| !letter.is_ascii_alphanumeric() && !others.contains(letter);
                text.split(ends).next().unwrap().as_bytes()
            };
            assert_eq!(Cursor::new(&text, 0..text.len()).name(), before("_"), "{text:?}");
            assert_eq!(Cursor::new(&text, 0..text.len()).word(), before("_-"), "{text:?}");
        }
    }

    #[test]
    fn decimal_numbers_of_every_length_have_their_value() {
        for text in texts("909182736455463728").filter(|text| !text.contains('x')) {
            let digits = text.split(|letter: char| !letter.is_ascii_digit()).next().unwrap();
            let mut cursor = Cursor::new(&text, 0..text.len());
            let found = cursor.number().ok().map(|value| (value, cursor.at));
            assert_eq!(found, digits.parse().ok().map(|value| (value, digits.len())), "{text:?}");
        }
    }
}
