//! Puts back into llc's assembly what MIR has no way to carry.

use amdgpu_passes::ir::{Module, Os};
use amdgpu_passes::{Report, mir};
use std::collections::HashMap;

const BARRIER_SYMBOL: &str = ".num_named_barrier";
const MOST_BARRIERS: &str = "amdgpu.max_num_named_barrier";
/// The kernel descriptor counts named barriers in blocks.
const BARRIERS_PER_BLOCK: u32 = 4;
/// llc keeps five bits of the count, though gfx1250 has six. Its assembler then rejects the descriptor.
const MOST_USER_SGPRS_STATED: u32 = 31;

#[derive(Default)]
pub struct Restorations<'a> {
    /// The spilled SGPRs and VGPRs of each function whose runtime is told of them, if it has any.
    spills: HashMap<&'a str, [u32; 2]>,
    barriers: HashMap<&'a str, u32>,
    /// The VGPRs that a compute shader with dynamic VGPRs keeps scratch memory for.
    saved_dynamic_vgprs: Option<u32>,
    /// The user SGPRs of each kernel that has too many for llc to state.
    user_sgprs: HashMap<&'a str, u32>,
}

impl<'a> Restorations<'a> {
    pub fn of(module: &'a Module, report: &Report) -> Self {
        let mut found = Self::default();
        for (function, report) in module.functions.iter().zip(&report.functions) {
            let counts = [report.spills.spilled_sgprs, report.spills.spilled_vgprs];
            let is_published = match function.attributes.os {
                Os::Hsa => function.attributes.calling_conv.is_kernel(),
                Os::Pal => false,
                Os::Mesa | Os::Unknown => true,
            };
            if is_published && counts != [0, 0] {
                found.spills.insert(&function.name, counts);
            }
            if let Some(first) = function.info.argument_reg("firstKernArgPreloadReg") {
                let count = u32::from(first.index()) + function.info.num_kernarg_preload_sgprs;
                found.user_sgprs.extend((count > MOST_USER_SGPRS_STATED).then_some((&*function.name, count)));
            }
            if function.info.scratch_reserved_for_dynamic_vgprs > 0 && function.attributes.os == Os::Pal {
                found.saved_dynamic_vgprs = Some(function.info.scratch_reserved_for_dynamic_vgprs / 4);
            }
        }
        let barriers = mir::named_barrier_counts(module);
        found.barriers = barriers.into_iter().map(|(function, count)| (&*function.name, count)).collect();
        found
    }

    pub fn is_empty(&self) -> bool {
        self.spills.is_empty()
            && self.barriers.is_empty()
            && self.saved_dynamic_vgprs.is_none()
            && self.user_sgprs.is_empty()
    }

    pub fn apply(&self, assembly: &str) -> String {
        let mut lines: Vec<String> = assembly.lines().map(Into::into).collect();
        self.restore_hsa_spills(&mut lines);
        self.restore_config_spills(&mut lines);
        set_in_descriptors(&mut lines, "\t\t.amdhsa_user_sgpr_count ", |kernel| {
            self.user_sgprs.get(kernel).copied()
        });
        if !self.barriers.is_empty() {
            self.restore_barriers(&mut lines);
        }
        if let Some(count) = self.saved_dynamic_vgprs
            && !assembly.contains(".dynamic_vgpr_saved_count:")
            && let Some(stage) = lines.iter().rposition(|line| line.trim() == ".cs:")
        {
            lines.insert(stage + 1, format!("        .dynamic_vgpr_saved_count: {count:#x}"));
        }
        lines.join("\n") + "\n"
    }

    /// A kernel's keys are sorted, so its name comes before its counts. Its arguments' names are indented further.
    fn restore_hsa_spills(&self, lines: &mut [String]) {
        let mut counts: Option<[u32; 2]> = None;
        for line in lines.iter_mut().skip_while(|line| line.trim() != ".amdgpu_metadata") {
            match (line.split_once(':'), counts) {
                (Some(("    .name", name)), _) => counts = self.spills.get(unquoted(name)).copied(),
                (Some(("    .sgpr_spill_count", _)), Some([count, _]))
                | (Some(("    .vgpr_spill_count", _)), Some([_, count])) => set_value(line, count),
                _ => {}
            }
        }
    }

    /// Mesa reads pairs of a register and its value, in a section before each function.
    fn restore_config_spills(&self, lines: &mut [String]) {
        const REGISTERS: [&str; 2] = ["\t.long\t4", "\t.long\t8"];
        let sections: Vec<_> =
            (0..lines.len()).filter(|&at| lines[at].contains("\t.AMDGPU.config")).collect();
        for section in sections {
            let name =
                lines[section..].iter().find_map(|line| Some(line.split_once("; -- Begin function ")?.1));
            let Some(&counts) = name.and_then(|name| self.spills.get(name)) else { continue };
            for pair in
                lines[section + 1..].chunks_exact_mut(2).take_while(|pair| pair[0].starts_with("\t.long"))
            {
                if let Some(file) = REGISTERS.iter().position(|register| pair[0] == *register) {
                    set_value(&mut pair[1], counts[file]);
                }
            }
        }
    }

    /// Each function has a symbol for its count: a number, or `max` of one and its callees' symbols.
    fn restore_barriers(&self, lines: &mut [String]) {
        let most = self.barriers.values().copied().max().unwrap_or(0);
        let mut totals = HashMap::new();
        for line in lines.iter_mut() {
            let Some((symbol, value)) = line.strip_prefix("\t.set ").and_then(|rest| rest.split_once(", "))
            else {
                continue;
            };
            if symbol == MOST_BARRIERS {
                set_value(line, most);
            } else if let Some(name) = barrier_owner(symbol) {
                let own = self.barriers.get(name).copied().unwrap_or(0);
                let callees = value.trim_end_matches(')').split(", ").skip(1);
                // A callee that is unknown, or not seen yet, may use any.
                let of_callee =
                    |symbol| barrier_owner(symbol).and_then(|name| totals.get(name)).copied().unwrap_or(most);
                let total = callees.map(of_callee).fold(own, u32::max);
                totals.insert(name.to_owned(), total);
                *line = format!("\t.set {symbol}, {}", value.replacen('0', &own.to_string(), 1));
            }
        }
        let blocks =
            |kernel: &str| Some(totals.get(kernel).copied().unwrap_or(most).div_ceil(BARRIERS_PER_BLOCK));
        set_in_descriptors(lines, "\t\t.amdhsa_named_barrier_count ", blocks);
        set_in_descriptors(lines, "; NamedBarCnt: ", blocks);
    }
}

/// Gives the lines that begin with `key` the `value` of the kernel that they belong to.
fn set_in_descriptors(lines: &mut [String], key: &str, value: impl Fn(&str) -> Option<u32>) {
    let mut current = None;
    for line in lines {
        if let Some(kernel) = line.strip_prefix("\t.amdhsa_kernel ") {
            current = value(unquoted(kernel));
        } else if let Some(value) = current.filter(|_| line.starts_with(key)) {
            *line = format!("{key}{value}");
        }
    }
}

fn barrier_owner(symbol: &str) -> Option<&str> {
    let symbol = unquoted(symbol);
    symbol.strip_prefix(".L").unwrap_or(symbol).strip_suffix(BARRIER_SYMBOL)
}

fn unquoted(name: &str) -> &str {
    name.trim().trim_start_matches("!str ").trim_matches(['\'', '"'])
}

/// Replaces the number at the end of `line`.
fn set_value(line: &mut String, value: u32) {
    line.truncate(line.trim_end_matches(|letter: char| letter.is_ascii_digit()).len());
    *line += &value.to_string();
}
