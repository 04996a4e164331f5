//! The allocator's trace, joined with the input's loops and source lines.

use super::debug_info::DebugInfo;
use super::{Place, SourceLine, Timeline, Value};
use crate::cfg::{Cfg, Dominators, Loops};
use crate::ir::{Function, Inst};
use crate::report::{Action, Event, PerFile, Storage, Trace};
use amdgpu_regs::File;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// The register files, with their names.
pub(super) const FILES: [(File, &str); 3] =
    [(File::Vgpr, "VGPR"), (File::Agpr, "AGPR"), (File::Sgpr, "SGPR")];

pub(super) fn file_name(file: File) -> &'static str {
    FILES.iter().find(|known| known.0 == file).map_or("SGPR", |known| known.1)
}

/// The number for the file called `name`.
pub(super) fn of_file<'a>(counts: &'a mut PerFile, name: &str) -> &'a mut u16 {
    match name {
        "VGPR" => &mut counts.vgprs,
        "AGPR" => &mut counts.agprs,
        _ => &mut counts.sgprs,
    }
}

pub(super) struct Facts<'a> {
    pub function: &'a Function,
    pub trace: &'a Trace,
    pub loops: Loops,
    pub point_of: SecondaryMap<Inst, Option<u32>>,
    /// For each point, its own line or the nearest in its block, as an index into `source_lines`.
    pub lines: Vec<Option<u32>>,
    pub source_lines: Vec<SourceLine>,
}

/// Gives each distinct item an index.
struct Numbering<T> {
    items: Vec<T>,
    indices: FxHashMap<T, u32>,
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    fn new() -> Self {
        Self { items: Vec::new(), indices: FxHashMap::default() }
    }

    fn index(&mut self, item: T) -> u32 {
        *self.indices.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

impl<'a> Facts<'a> {
    pub fn new(function: &'a Function, trace: &'a Trace, debug_info: &DebugInfo<'a>) -> Self {
        let cfg = Cfg::new(function);
        let (mut source_lines, mut by_location) = (Numbering::new(), FxHashMap::default());
        let mut point_of = SecondaryMap::new();
        let mut lines = Vec::with_capacity(trace.points.len());
        for block in trace.points.chunk_by(|a, b| a.0 == b.0) {
            let first = lines.len();
            for &(_, inst) in block {
                point_of[inst] = Some(lines.len() as u32);
                let location = function.text.get(function[inst].debug_location);
                let own = *by_location
                    .entry(location)
                    .or_insert_with(|| Some(source_lines.index(debug_info.line(location)?)));
                lines.push(own.or(lines[first..].last().copied().flatten()));
            }
            let earliest = lines[first..].iter().find_map(|&line| line);
            lines[first..].iter_mut().for_each(|line| *line = line.or(earliest));
        }
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        Self { function, trace, loops, point_of, lines, source_lines: source_lines.items }
    }

    pub fn source(&self, point: u32) -> Option<&SourceLine> {
        Some(&self.source_lines[(*self.lines.get(point as usize)?)? as usize])
    }

    /// The instruction at `point`, or the last one if that lies beyond.
    pub fn place(&self, point: u32) -> Place {
        let point = point.min(self.trace.points.len().saturating_sub(1) as u32);
        let (block, opcode) = match self.trace.points.get(point as usize) {
            Some(&(block, inst)) => (block.as_u32(), self.function.opcode(inst).name()),
            None => (0, ""),
        };
        Place { point, block, opcode, source: self.source(point).cloned() }
    }

    pub fn pressure(&self, point: u32) -> PerFile {
        self.trace.pressure.get(point as usize).copied().unwrap_or_default()
    }

    /// The file of the value that `event` serves.
    pub fn file_of(&self, event: &Event) -> &'static str {
        let class = event.vreg.and_then(|reg| self.function.vregs.get(reg)?.class);
        file_name(match (class.map(|class| self.function.target.class(class)), event.action) {
            (_, Action::Spill(Storage::Lane) | Action::Reload(Storage::Lane)) => File::Sgpr,
            (Some(class), _) if class.is_sgpr() => File::Sgpr,
            (Some(class), _) if class.is_agpr() => File::Agpr,
            _ => File::Vgpr,
        })
    }

    pub fn timeline(&self, values: Vec<Value>) -> Timeline {
        let (trace, mut opcodes) = (self.trace, Numbering::new());
        Timeline {
            sgprs: trace.pressure.iter().map(|live| live.sgprs).collect(),
            vgprs: trace.pressure.iter().map(|live| live.vgprs).collect(),
            agprs: trace.pressure.iter().map(|live| live.agprs).collect(),
            blocks: trace.points.iter().map(|(block, _)| block.as_u32()).collect(),
            opcodes: trace
                .points
                .iter()
                .map(|&(_, inst)| opcodes.index(self.function.opcode(inst)))
                .collect(),
            opcode_names: opcodes.items.iter().map(|opcode| opcode.name()).collect(),
            lines: self.lines.clone(),
            source_lines: self.source_lines.clone(),
            values,
            events: trace
                .events
                .iter()
                .map(|event| (event.point, event.action, event.dwords, self.file_of(event)))
                .collect(),
        }
    }
}
