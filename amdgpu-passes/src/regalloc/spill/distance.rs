//! How far away the next use of a value is.
//!
//! Distances are measured along the order of the nodes, which is how a wave runs structured code: both
//! arms of a branch, one after the other. A use earlier in a loop is reached round its back edge, and
//! leaving a loop counts as going further than any use inside it.
//!
//! A crowded operation counts for more, since an eviction does good only there. So of two values that are both
//! out of the way for all of a peak, the cheaper one goes.

use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::flow::NodeId;
use crate::regalloc::analysis::lists::Lists;
use crate::regalloc::analysis::liveness::Liveness;
use crate::regalloc::analysis::program::{OpId, OpKind, ValueId};
use std::ops::Range;

/// The operations that read and write each value, in order.
pub struct Uses {
    reads: Lists<OpId>,
    pub writes: Lists<OpId>,
    /// The loops that read each value and have it live at their header.
    circling: Lists<u32>,
    /// The time of each operation, and of the end.
    clock: Vec<u32>,
}

/// How many ordinary operations the most crowded one counts for.
const PEAK_TICKS: u32 = 64;

/// Times up to here are exact as ratings, which are floats.
const EXACT_TICKS: u32 = 1 << f32::MANTISSA_DIGITS;

impl Uses {
    /// `target` is how many values can stay in registers.
    pub fn new(analysis: &Analysis, target: u32) -> Self {
        let Analysis { flow, program, live, .. } = analysis;
        let count = live.values.len();
        let (mut reads, mut writes) = (vec![0; count], vec![0; count]);
        for cell in program.cells.iter().filter(|cell| !cell.is_hole()) {
            reads[cell.value() as usize] += u32::from(cell.is_read());
            writes[cell.value() as usize] += u32::from(cell.is_written());
        }
        let mut uses = Self {
            reads: Lists::with_room(&reads, 0),
            writes: Lists::with_room(&writes, 0),
            circling: Lists::default(),
            clock: clock(live, target),
        };
        for op in (0..program.len() as OpId).filter(|&op| program.ops[op as usize].kind != OpKind::Keep) {
            for cell in program.cells_of_op(op) {
                if cell.is_read() {
                    uses.reads.push(cell.value(), op);
                }
                if cell.is_written() {
                    uses.writes.push(cell.value(), op);
                }
            }
        }
        let at_headers = (0..)
            .zip(&flow.loops)
            .flat_map(|(id, found)| live.live_in.of(found.nodes.start).iter().map(move |&value| (value, id)));
        let circling: Vec<_> =
            at_headers.filter(|&(value, id)| uses.is_read_in(value, &loop_ops(analysis, id))).collect();
        uses.circling = Lists::group(count, &circling);
        uses
    }

    #[inline]
    pub fn time_of(&self, op: OpId) -> u32 {
        self.clock[op as usize]
    }

    pub fn is_read_in(&self, value: ValueId, ops: &Range<OpId>) -> bool {
        first_from(self.reads.of(value), ops.start).is_some_and(|op| op < ops.end)
    }

    pub fn is_written_in(&self, value: ValueId, ops: &Range<OpId>) -> bool {
        first_from(self.writes.of(value), ops.start).is_some_and(|op| op < ops.end)
    }

    /// The time of the next read of `value` after `now`, in `node`, on a time line with the loops
    /// unrolled.
    pub fn next_read(&self, analysis: &Analysis, value: ValueId, node: NodeId, now: OpId) -> u64 {
        let reads = self.reads.of(value);
        let at = |op: OpId| u64::from(self.time_of(op));
        let leaving = at(analysis.program.len() as OpId);
        let next = first_from(reads, now + 1);
        let until = next.unwrap_or(OpId::MAX);
        let mut detour = 0;
        for id in analysis.flow.loops_around(node) {
            let ops = loop_ops(analysis, id);
            if until < ops.end {
                break;
            }
            if let Some(first) = first_from(reads, ops.start)
                .filter(|&first| first < ops.end && self.circling.of(value).binary_search(&id).is_ok())
            {
                return detour + at(ops.end) + at(first) - at(ops.start);
            }
            detour += leaving;
        }
        detour + next.map_or(leaving, at)
    }
}

fn clock(live: &Liveness, target: u32) -> Vec<u32> {
    let most_ticks = PEAK_TICKS.min((EXACT_TICKS / (live.need.len() as u32 + 1)).saturating_sub(1));
    let ticks_per_value = most_ticks as f32 / live.peak.saturating_sub(target).max(1) as f32;
    let mut now = 0;
    let tick = |need: &u32| {
        let next = now + 1 + (need.saturating_sub(target) as f32 * ticks_per_value) as u32;
        std::mem::replace(&mut now, next)
    };
    live.need.iter().chain([&0]).map(tick).collect()
}

#[inline]
fn first_from(ops: &[OpId], start: OpId) -> Option<OpId> {
    match ops.len() {
        ..8 => ops.iter().copied().find(|&op| op >= start),
        _ => ops.get(ops.partition_point(|&op| op < start)).copied(),
    }
}

/// The operations of the loop `id`.
#[inline]
pub fn loop_ops(Analysis { flow, program, .. }: &Analysis, id: u32) -> Range<OpId> {
    let nodes = &flow.loops[id as usize].nodes;
    program.node_starts[nodes.start as usize]..program.node_starts[nodes.end as usize]
}
