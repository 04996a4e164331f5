//! Picks figures out of assembly text. The conformance checks of `xtask` include this file too.

/// The decimal number right after the first `marker` in `text`.
pub fn number_after(text: &str, marker: &str) -> Option<u64> {
    text.split_once(marker)?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}
