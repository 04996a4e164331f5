//! Finds the values whose inactive lanes are read.
//!
//! A copy, a reload or a recomputation serves only the lanes that are active. If an instruction reads
//! across lanes after some have stopped, its input must still be in the register where they left it.

use super::flow::{Flow, NodeId};
use super::liveness::Liveness;
use super::program::{OpId, Program, ValueId};
use crate::ir::{Function, Inst, Operand};
use crate::query::named_operand;
use amdgpu_opcodes::{Encoding, Flags, OpName, Opcode, op};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A value that must stay in one register for a while.
#[derive(Clone, Debug)]
pub struct Anchor {
    pub value: ValueId,
    /// From the start of a node to the last operation that needs it.
    pub during: Range<OpId>,
}

/// How DPP8 spells a clear `fi` bit.
const DPP8_WITHOUT_FI: i64 = 0xe9;

const CROSS_LANE: Encoding = Encoding::DPP
    .union(Encoding::MAI)
    .union(Encoding::WQM)
    .union(Encoding::WMMA)
    .union(Encoding::SWMMAC)
    .union(Encoding::VINTERP);

/// Whether some instruction with `opcode` has [`cross_lane_operands`].
#[inline]
pub fn may_cross_lanes(opcode: Opcode) -> bool {
    opcode.is(CROSS_LANE) || opcode.has(Flags::CONVERGENT)
}

/// A bit for each operand that `inst` reads in lanes other than those that are active.
#[inline]
pub fn cross_lane_operands(function: &Function, inst: Inst) -> u64 {
    let opcode = function.opcode(inst);
    if !may_cross_lanes(opcode) {
        return 0;
    }
    // Without this bit, the hardware gives a lane its old value, or 0, in place of an inactive lane's.
    let fetches_inactive = || {
        let bit = named_operand(function, inst, OpName::fi).and_then(Operand::imm);
        bit.is_some_and(|fi| fi != 0 && fi != DPP8_WITHOUT_FI)
    };
    let all = if opcode.is(Encoding::DPP) {
        return opcode.operand_index(OpName::src0).filter(|_| fetches_inactive()).map_or(0, |src0| 1 << src0);
    } else if opcode.is(Encoding::MAI) {
        opcode.has_operand(OpName::src1)
    } else if opcode.is(Encoding::WQM) {
        opcode.is(Encoding::MIMG | Encoding::VIMAGE | Encoding::VSAMPLE)
    } else {
        opcode.is(CROSS_LANE)
            || matches!(opcode, op::V_READLANE_B32 | op::V_WRITELANE_B32 | op::DS_BPERMUTE_FI_B32)
            || opcode.name().starts_with("V_PERMLANE")
    };
    if all { u64::MAX } else { 0 }
}

/// The nodes that run while the lanes that stopped at the end of `from` wait.
struct Wait {
    from: NodeId,
    nodes: Range<NodeId>,
}

fn waits(flow: &Flow) -> Vec<Wait> {
    let mut waits = Vec::new();
    for (from, node) in (0..).zip(&flow.nodes).skip(1) {
        // Lanes that wait for their turn in a waterfall loop do so until its end.
        let loop_end = flow.loops_around(from).next().map(|id| flow.loops[id as usize].nodes.end);
        let frozen = flow.succs.of(from).iter().filter(|link| link.frozen);
        let resumes =
            frozen.filter_map(|link| if link.node > from { Some(link.node) } else { loop_end }).max();
        let Some(end) = resumes.or(node.narrows.then_some(flow.nodes.len() as NodeId)) else { continue };
        let left = flow
            .loops_around(from)
            .map(|id| &flow.loops[id as usize].nodes)
            .take_while(|nodes| nodes.end <= end)
            .last();
        waits.push(Wait { from, nodes: left.map_or(from + 1, |nodes| nodes.start)..end });
    }
    waits.sort_by_key(|wait| wait.nodes.start);
    waits
}

/// The anchors, in the order of their values.
pub fn find(flow: &Flow, program: &Program, live: &Liveness) -> Vec<Anchor> {
    if program.cross_lane_ops.is_empty() {
        return Vec::new();
    }
    let waits = waits(flow);
    let (mut coming, mut current) = (waits.iter().peekable(), Vec::new());
    let mut holds: FxHashMap<ValueId, Range<OpId>> = FxHashMap::default();
    for &op in &program.cross_lane_ops {
        let node = program.node_of(op);
        current.extend(std::iter::from_fn(|| coming.next_if(|wait| wait.nodes.start <= node)));
        current.retain(|wait| node < wait.nodes.end);
        let accesses = program
            .accesses_of(op)
            .iter()
            .filter(|access| access.cross_lane && !access.is_fixed() && !current.is_empty());
        for value in accesses
            .flat_map(|access| program.cells_of(access))
            .filter(|cell| cell.is_read())
            .map(|cell| cell.value())
        {
            for wait in current.iter().filter(|wait| {
                live.values[value as usize].global && live.live_out(wait.from).any(|leaving| leaving == value)
            }) {
                // In a loop the read comes again after everything else in it.
                let repeats = flow
                    .loops_around(node)
                    .map(|id| &flow.loops[id as usize].nodes)
                    .take_while(|nodes| nodes.start >= wait.nodes.start);
                let end = repeats.last().map_or(op, |nodes| program.node_starts[nodes.end as usize]);
                let start = program.node_starts[wait.nodes.start as usize];
                let hold = holds.entry(value).or_insert(start..end);
                *hold = hold.start.min(start)..hold.end.max(end);
            }
        }
    }
    let mut anchors: Vec<_> = holds.into_iter().map(|(value, during)| Anchor { value, during }).collect();
    anchors.sort_unstable_by_key(|anchor| anchor.value);
    anchors
}
