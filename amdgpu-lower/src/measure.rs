//! Judges finished assembly, whoever allocated it.
//!
//! Counts are static. An instruction in a loop counts 8 times for each level, up to three levels.

use crate::scan::number_after;
use serde::Serialize;

/// The figures of one file. Registers and occupancy are those of its hungriest function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Figures {
    /// VGPRs and AGPRs together.
    pub vector_regs: u64,
    pub scalar_regs: u64,
    /// Waves per EU; 0 if no function is a kernel or a shader.
    pub occupancy: u64,
    /// Dwords stored to and reloaded from spill slots.
    pub spill_dwords: u64,
    /// `v_writelane` and `v_readlane`.
    pub lane_ops: u64,
    /// Copies between registers.
    pub moves: u64,
    /// Waits, and the cycles of `s_nop`.
    pub stalls: u64,
    pub instructions: u64,
    /// Scratch and buffer traffic that isn't marked as a spill.
    #[serde(skip)]
    other_dwords: i64,
}

impl Figures {
    pub fn of(assembly: &str) -> Self {
        let mut figures = Self::default();
        let (mut weight, mut in_block_head) = (1, false);
        let (mut vgprs, mut agprs) = (0, 0);
        for line in assembly.lines() {
            if line.starts_with(".LBB")
                || line.starts_with("; %bb.")
                || (!line.starts_with('\t') && line.contains("; @"))
            {
                (weight, in_block_head) = (1, true);
            }
            if in_block_head && (line.contains("in Loop: Header=") || line.contains("Loop Header:")) {
                weight = 8u64.pow(number_after(line, "Depth=").unwrap_or(0).min(3) as u32);
            }
            if let Some(text) = line.strip_prefix('\t').filter(|text| is_instruction(text)) {
                in_block_head = false;
                figures.count(text, weight);
            } else if line.starts_with("\t.set ") {
                let value = |symbol| number_after(&line.replacen("max(", "", 1), symbol).unwrap_or(0);
                vgprs = vgprs.max(value(".num_vgpr, "));
                agprs = agprs.max(value(".num_agpr, "));
                figures.scalar_regs = figures.scalar_regs.max(value(".numbered_sgpr, "));
            } else if let Some(waves) = line.strip_prefix("; Occupancy: ").and_then(|rest| rest.parse().ok())
            {
                figures.occupancy = if figures.occupancy == 0 { waves } else { figures.occupancy.min(waves) };
            }
        }
        Self { vector_regs: vgprs + agprs, ..figures }
    }

    /// Counts as spills the unmarked scratch traffic that `baseline` doesn't have.
    pub fn with_unmarked_spills(self, baseline: &Self) -> Self {
        let unmarked = u64::try_from(self.other_dwords - baseline.other_dwords).unwrap_or(0);
        Self { spill_dwords: self.spill_dwords + unmarked, ..self }
    }

    fn count(&mut self, text: &str, weight: u64) {
        self.instructions += weight;
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
        // The comment on a clause speaks for its members.
        if text.contains("-byte ") && (text.contains(" Spill") || text.contains(" Reload")) {
            let dwords = weight * number_after(text, "; ").unwrap_or(0).div_ceil(4);
            self.spill_dwords += dwords;
            self.other_dwords -= dwords as i64;
        }
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
        if starts(&["scratch_load", "scratch_store", "buffer_load", "buffer_store"]) {
            let bits = || number_after(mnemonic, "_b").map(|bits| (bits / 32).max(1));
            self.other_dwords +=
                (weight * number_after(mnemonic, "dwordx").or_else(bits).unwrap_or(1)) as i64;
        } else if starts(&["v_writelane", "v_readlane"]) {
            self.lane_ops += weight;
        } else if mnemonic == "s_nop" {
            self.stalls += weight * (1 + number_after(operands, "").unwrap_or(0));
        } else if starts(&["s_wait"]) {
            self.stalls += weight;
        } else {
            self.moves += weight * text.split("::").filter(|half| is_move(half.trim())).count() as u64;
        }
    }
}

fn is_instruction(text: &str) -> bool {
    const UNITS: [&str; 12] =
        ["s", "v", "ds", "buffer", "tbuffer", "global", "flat", "scratch", "image", "exp", "export", "lds"];
    text.split_once(['_', ' ']).is_some_and(|(unit, _)| UNITS.contains(&unit))
}

fn is_move(text: &str) -> bool {
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
    let source = operands.split_once(", ").unwrap_or_default().1.as_bytes();
    match mnemonic.trim_end_matches("_e32").trim_end_matches("_e64") {
        "v_mov_b16" | "v_mov_b32" | "v_mov_b64" | "v_dual_mov_b32" | "v_pk_mov_b32" | "s_mov_b32"
        | "s_mov_b64" => {
            matches!(source, [b'v' | b's', b'0'..=b'9' | b'[', ..])
        }
        other if other.starts_with("v_accvgpr_") => matches!(source, [b'v' | b'a', b'0'..=b'9', ..]),
        other => other.starts_with("v_swap"),
    }
}

#[cfg(test)]
mod tests {
    use super::Figures;

    #[test]
    fn weighs_loops_and_tells_spills_moves_and_stalls_apart() {
        let assembly = "k:   ; @k
; %bb.0:
\tv_mov_b32_e32 v0, 1
\tv_dual_mov_b32 v1, v0 :: v_dual_mov_b32 v2, s0
\tscratch_store_b64 off, v[0:1], off ; 8-byte Folded Spill
.LBB0_1:  ; =>This Inner Loop Header: Depth=1
\tscratch_load_b64 v[0:1], off, off ; 8-byte Folded Reload
\tv_readlane_b32 s0, v3, 0
\ts_nop 2
; %bb.2:
\ts_waitcnt vmcnt(0)
\t.set k.num_vgpr, max(4, g.num_vgpr)
\t.set k.num_agpr, 2
\t.set k.numbered_sgpr, 9
; Occupancy: 16
";
        let expected = Figures {
            vector_regs: 6,
            scalar_regs: 9,
            occupancy: 16,
            spill_dwords: 2 + 16,
            lane_ops: 8,
            moves: 2,
            stalls: 24 + 1,
            instructions: 3 + 24 + 1,
            other_dwords: 0,
        };
        assert_eq!(Figures::of(assembly), expected);
    }
}
