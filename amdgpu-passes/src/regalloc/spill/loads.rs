//! Replaces the loads of a value on several branches by one load before them all.
//!
//! A walk forgets at each join what only some of its predecessors have loaded, even with room to keep it.

use super::distance::Uses;
use super::resident::Held;
use super::{Moment, Problem, Transfer};
use crate::cfg::DominatorTree;
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::flow::{Flow, NodeId};
use once_cell::unsync::Lazy;
use std::cmp::Reverse;
use std::ops::Range;

/// `exits` has the values that the walk held at the end of each node, and `peaks` the most places that it took there.
pub fn share(
    problem: Problem<'_>,
    uses: &Uses,
    exits: &[Vec<Held>],
    peaks: &mut [u32],
    loads: &mut Vec<Transfer>,
) {
    let Analysis { flow, program, live, .. } = problem.analysis;
    let dominators = Lazy::new(|| flow.dominators());
    // How many of `loads`, from the first on, can be one; and the nodes through which it then stays.
    let longest_run = |loads: &[Transfer], peaks: &[u32]| {
        let Transfer { value, node: first, .. } = loads[0];
        let (mut best, mut region, mut weight) = (None, first..first, flow.nodes[first as usize].weight);
        for (count, next) in (2..).zip(&loads[1..]).take_while(|_| !live.values[value as usize].anchored) {
            let wider = widen(flow, &dominators, &region, next.node);
            let (top, starts) = (wider.start as usize, &program.node_starts);
            let mut added = (wider.start..region.start).chain(region.end..wider.end);
            if added.any(|node| peaks[node as usize] >= problem.target())
                || uses.is_written_in(value, &(starts[top]..starts[wider.end as usize]))
                || wider.start < region.start && exits[top].iter().any(|held| held.value == value)
            {
                break;
            }
            (region, weight) = (wider, weight.saturating_add(flow.nodes[next.node as usize].weight));
            if flow.nodes[top].weight < weight && !flow.nodes[top].idle {
                best = Some((count, region.clone()));
            }
        }
        best
    };

    loads.sort_by_key(|load| (load.value, load.node));
    let mut of_values: Vec<&[Transfer]> = loads.chunk_by(|a, b| a.value == b.value).collect();
    of_values.sort_by_key(|own| Reverse(own.len()));
    let mut shared = Vec::with_capacity(loads.len());
    for mut rest in of_values {
        while let Some(&first) = rest.first() {
            let (count, region) = longest_run(rest, peaks).unwrap_or((1, first.node..first.node));
            let at = if region.start == first.node { first.at } else { Moment::Tail };
            shared.push(Transfer { node: region.start, at, ..first });
            region.for_each(|node| peaks[node as usize] += 1);
            rest = &rest[count..];
        }
    }
    *loads = shared;
}

/// `region`, grown until its first node dominates `node` too and it has all the loops that lie in between.
fn widen(flow: &Flow, dominators: &DominatorTree, region: &Range<NodeId>, node: NodeId) -> Range<NodeId> {
    let mut top = region.start;
    while !dominators.dominates(top, node) {
        top = dominators.parent(top);
    }
    let loops = [region.start, node].into_iter().flat_map(|node| flow.loops_around(node));
    let entered = loops.map(|id| &flow.loops[id as usize].nodes).filter(|nodes| nodes.start > top);
    top..entered.map(|nodes| nodes.end).fold(region.end.max(node + 1), NodeId::max)
}
