//! What an explanation holds. All of it serialises, and all sizes are in dwords.

use crate::report::{Action, Cause, FunctionReport, Overhead, PerFile, Spills, Storage};
use serde::Serialize;
use std::fmt;

/// The result of [`explain`](super::explain).
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// One entry for each function, in the module's order.
    pub functions: Vec<FunctionExplanation>,
}

/// The explanation of one function.
#[derive(Clone, Debug, Serialize)]
pub struct FunctionExplanation {
    /// What the allocator did.
    #[serde(flatten)]
    pub report: FunctionReport,
    /// The processor that it is compiled for.
    pub processor: &'static str,
    /// What sets its budget.
    pub budget_reason: String,
    /// The findings, as sentences, the most important first.
    pub advice: Vec<String>,
    /// The registers used, as the lower bound and the items above it.
    pub overhead: Overhead,
    /// The code outside all loops, then each loop in program order.
    pub regions: Vec<Region>,
    /// For each register file in use, the place where most is live.
    pub peaks: Vec<Peak>,
    /// What each occupancy costs, the largest budget first. Empty for a function that the hardware doesn't start.
    pub steps: Vec<Step>,
    /// The facts for each instruction and value.
    pub timeline: Timeline,
}

/// A line of the program's source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct SourceLine {
    /// The file, as the debug information names it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// For inlined code, the line of the compiled function that leads here.
    pub inlined_at: Option<Box<SourceLine>>,
}

/// An instruction of the input.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    /// Its index in the [`Timeline`].
    pub point: u32,
    /// The number of its block.
    pub block: u32,
    /// Its opcode.
    pub opcode: &'static str,
    /// Its line, or that of the nearest instruction in its block that has one.
    pub source: Option<SourceLine>,
}

/// A loop, or the code outside all loops.
#[derive(Clone, Debug, Serialize)]
pub struct Region {
    /// The number of the loop's first block; `None` for the code outside.
    pub header: Option<u32>,
    /// How many loops are around its code.
    pub depth: u32,
    /// Its points, with those of inner loops.
    pub points: std::ops::Range<u32>,
    /// Its first line in the compiled function.
    pub source: Option<SourceLine>,
    /// Its last line in that file.
    pub last_line: Option<u32>,
    /// The most that is live at once in its own code.
    pub pressure: PerFile,
    /// What is live all through the loop but not named in it.
    pub passing_through: PerFile,
    /// The instructions that allocation added to its own code, the most costly first.
    pub added: Vec<Added>,
}

/// Added instructions that do the same, for the same kind of cause, on one line.
#[derive(Clone, Debug, Serialize)]
pub struct Added {
    /// What they do.
    pub action: Action,
    /// How much they move.
    pub dwords: u32,
    /// Where the first stands.
    pub at: Place,
    /// Why the first is there.
    pub cause: Cause,
    /// The same, in words.
    pub reason: String,
    /// The virtual registers that they serve.
    pub values: Vec<u32>,
}

/// The place where most of one file is live.
#[derive(Clone, Debug, Serialize)]
pub struct Peak {
    /// The file: `SGPR`, `VGPR` or `AGPR`.
    pub file: &'static str,
    /// How much is live.
    pub dwords: u16,
    /// The instruction after which it is.
    pub at: Place,
    /// What is live, the largest group first.
    pub groups: Vec<LiveGroup>,
}

/// Live values that one opcode defined on one line.
#[derive(Clone, Debug, Serialize)]
pub struct LiveGroup {
    /// Their total size.
    pub dwords: u32,
    /// The opcode.
    pub defined_by: &'static str,
    /// Where the first is defined.
    pub defined_at: Option<Place>,
    /// Each virtual register and how much of it is live, the largest first.
    pub values: Vec<(u32, u16)>,
}

/// One occupancy, and what it takes.
#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// The waves per EU.
    pub waves: u32,
    /// The vector registers that each wave can then have; of each file, where VGPRs and AGPRs are separate.
    pub vector_budget: u16,
    /// The SGPRs that each wave can then have.
    pub sgpr_budget: u16,
    /// The code that allocation adds; `None` if the step can't be reached.
    pub spills: Option<Spills>,
    /// How to ask for it, or what is in the way; empty for the step that the function is at.
    pub note: String,
}

/// The input instruction by instruction, in the allocator's order, in which each loop is contiguous.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Timeline {
    /// The SGPRs live after each point, before any spilling.
    pub sgprs: Vec<u16>,
    /// The same for VGPRs.
    pub vgprs: Vec<u16>,
    /// The same for AGPRs.
    pub agprs: Vec<u16>,
    /// The block of each point.
    pub blocks: Vec<u32>,
    /// The opcode of each point, as an index into `opcode_names`.
    pub opcodes: Vec<u32>,
    /// The opcodes that occur.
    pub opcode_names: Vec<&'static str>,
    /// The line of each point, as an index into `source_lines`.
    pub lines: Vec<Option<u32>>,
    /// The lines that occur.
    pub source_lines: Vec<SourceLine>,
    /// The values.
    pub values: Vec<Value>,
    /// Each added instruction: the point before which it stands, what it does, its size, and its file.
    pub events: Vec<(u32, Action, u16, &'static str)>,
}

/// Dwords of one virtual register that live and die together.
#[derive(Clone, Debug, Serialize)]
pub struct Value {
    /// The number of the virtual register.
    pub reg: u32,
    /// `SGPR`, `VGPR` or `AGPR`.
    pub file: &'static str,
    /// How many they are.
    pub dwords: u16,
    /// The point that computes them.
    pub def: Option<u32>,
    /// They are live after the points from each first number up to, but not at, the second.
    pub live: Vec<(u32, u32)>,
}

impl SourceLine {
    /// The line in the compiled function itself.
    pub fn outermost(&self) -> &SourceLine {
        self.inlined_at.as_deref().unwrap_or(self)
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.inlined_at {
            Some(outer) => write!(f, "{outer} > {}:{}", self.file, self.line),
            None => write!(f, "{}:{}", self.file, self.line),
        }
    }
}

impl Place {
    /// Where a group that starts here lies: `at` its line, or `in` its block.
    pub fn area(&self) -> String {
        self.source.as_ref().map_or_else(|| format!("in bb.{}", self.block), |source| format!("at {source}"))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(f, "{source}"),
            None => write!(f, "#{} in bb.{}", self.point, self.block),
        }
    }
}

impl Region {
    /// How much its added instructions that pass `test` move.
    pub fn dwords(&self, test: impl Fn(Action) -> bool) -> u32 {
        self.added.iter().filter(|added| test(added.action)).map(|added| added.dwords).sum()
    }

    /// How much it stores to scratch memory and loads from there.
    pub fn scratch_dwords(&self) -> u32 {
        self.dwords(is_scratch)
    }
}

pub(super) fn is_scratch(action: Action) -> bool {
    matches!(action, Action::Spill(Storage::Scratch) | Action::Reload(Storage::Scratch))
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.header, &self.source, self.last_line) {
            (None, ..) => write!(f, "the code outside loops"),
            (Some(header), Some(first), Some(last)) if last > first.line => {
                write!(f, "loop bb.{header} ({first}-{last})")
            }
            (Some(header), Some(first), _) => write!(f, "loop bb.{header} ({first})"),
            (Some(header), None, _) => write!(f, "loop bb.{header}"),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |storage| match storage {
            Storage::Lane => "VGPR lanes",
            Storage::Agpr => "AGPRs",
            Storage::Scratch => "scratch",
        };
        match *self {
            Action::Spill(storage) => write!(f, "spilled to {}", name(storage)),
            Action::Reload(storage) => write!(f, "reloaded from {}", name(storage)),
            Action::Recompute => write!(f, "recomputed"),
            Action::Copy => write!(f, "copied"),
        }
    }
}
