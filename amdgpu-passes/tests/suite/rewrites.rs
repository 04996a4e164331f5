//! Compares the text of a function after a pass with what is expected.

use amdgpu_passes::Result;
use amdgpu_passes::ir::Function;
use amdgpu_passes::mir::{body_text, read_function};

/// A processor, with any features after a space.
pub fn read(chip: &str, text: &str) -> Function {
    let (cpu, features) = chip.split_once(' ').unwrap_or((chip, ""));
    read_function(text, cpu, features).unwrap()
}

pub fn lines(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// `expected` is read like the input, so it may leave out the same things.
#[track_caller]
pub fn assert_rewrites(pass: impl Fn(&mut Function) -> Result<()>, chip: &str, input: &str, expected: &str) {
    let mut function = read(chip, input);
    pass(&mut function).unwrap();
    let (actual, expected) = (lines(&body_text(&function)), lines(&body_text(&read(chip, expected))));
    assert!(actual == expected, "expected:\n{expected}\n\nactual:\n{actual}\n");
}
