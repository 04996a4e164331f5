//! The hash of opcode names, shared with the generator of the table.

/// The number of slots in the name table, which probes linearly.
pub const SLOTS: usize = 1 << 15;

/// The first slot to probe for `name`. The same on every host.
#[inline]
pub fn first_slot(name: &[u8]) -> usize {
    let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let last = match name.last_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let words = name.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    (mix(words.fold(name.len() as u64, mix), last) >> (64 - SLOTS.ilog2())) as usize
}
