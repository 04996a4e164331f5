//! Lays out an `amdgpu_regs::raw::Names`: one string, and a hash table into it.

use super::{bit_words, rows};

/// Must agree with the look-up in `amdgpu-regs`, whose tests find every name through it.
fn hash(name: &[u8]) -> usize {
    let mixed = name.chunks(8).fold(0u64, |state, chunk| {
        let word = chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        (state.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    (mixed >> 48) as usize
}

pub(super) fn table<S: AsRef<str>>(names: &[S]) -> String {
    let text: String = names.iter().map(AsRef::as_ref).collect();
    let capitals =
        || text.bytes().enumerate().filter(|(_, byte)| byte.is_ascii_uppercase()).map(|(at, _)| at);
    let capitals = bit_words(capitals(), capitals().next_back().map_or(0, |last| last / 64 + 1));

    let lower: Vec<String> = names.iter().map(|name| name.as_ref().to_ascii_lowercase()).collect();
    let mut starts = vec![0];
    let mut slots = vec![0; (names.len() * 2).next_power_of_two()];
    for (name, number) in lower.iter().zip(1..) {
        starts.push(starts[number - 1] + name.len());
        let mut slot = hash(name.as_bytes()) % slots.len();
        while slots[slot] != 0 {
            slot = (slot + 1) % slots.len();
        }
        slots[slot] = number;
    }
    let lines: String = lower.iter().map(|name| format!("        {name}\\\n")).collect();
    format!(
        "Names {{ text: \"\\\n{lines}    \", starts: &{}, capitals: &{}, slots: &{} }}",
        rows(starts, 16),
        rows(capitals, 5),
        rows(slots, 24),
    )
}
