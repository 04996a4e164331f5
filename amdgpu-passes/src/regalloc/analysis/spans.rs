//! The nodes that values with one definition are live in, found for 64 values at a time.

use super::flow::{Flow, NodeId};
use super::lists::Lists;
use super::program::{NO_VALUE, ValueId};
use std::collections::BinaryHeap;

/// How many values share a walk.
pub const BATCH: usize = 64;

/// A bit for each value of the batch at hand.
#[derive(Clone, Copy, Default)]
struct Bits {
    defined: u64,
    /// Live on entry, and on exit.
    live: [u64; 2],
    is_queued: bool,
}

/// The nodes that values are live into (side 0) and out of (side 1).
pub struct Spans {
    bits: Vec<Bits>,
    touched: Vec<NodeId>,
    queue: BinaryHeap<NodeId>,
    /// The values of all batches, [`BATCH`] for each.
    values: Vec<ValueId>,
    /// A node, the start of a batch in `values`, and the batch's live bits there.
    found: Vec<(NodeId, u32, [u64; 2])>,
    /// Values that were followed one by one.
    pub singles: [Vec<(NodeId, ValueId)>; 2],
}

impl Spans {
    pub fn new(nodes: usize) -> Self {
        let (touched, queue, values, found, singles) = Default::default();
        Self { bits: vec![Bits::default(); nodes], touched, queue, values, found, singles }
    }

    /// Adds a value to the batch: `home` defines it, and `readers` need it on entry.
    pub fn add(&mut self, value: ValueId, home: NodeId, readers: impl Iterator<Item = NodeId>) {
        let bit = 1 << (self.values.len() % BATCH);
        self.values.push(value);
        self.touch(home).defined |= bit;
        readers.for_each(|node| self.want(node, bit));
    }

    #[inline]
    fn touch(&mut self, node: NodeId) -> &mut Bits {
        let bits = &mut self.bits[node as usize];
        if bits.defined | bits.live[0] | bits.live[1] == 0 {
            self.touched.push(node);
        }
        bits
    }

    #[inline]
    fn want(&mut self, node: NodeId, wanted: u64) {
        if wanted & !self.bits[node as usize].live[0] != 0 {
            let bits = self.touch(node);
            bits.live[0] |= wanted;
            if !std::mem::replace(&mut bits.is_queued, true) {
                self.queue.push(node);
            }
        }
    }

    /// Ends the batch. Leaves out, and returns a bit for, each value that some path reads with no definition.
    pub fn walk(&mut self, flow: &Flow) -> u64 {
        while let Some(node) = self.queue.pop() {
            self.bits[node as usize].is_queued = false;
            let wanted = self.bits[node as usize].live[0];
            for link in flow.preds.of(node) {
                let pred = self.touch(link.node);
                pred.live[1] |= wanted;
                let passing = wanted & !pred.defined;
                self.want(link.node, passing);
            }
        }
        let undefined = self.bits[0].live[0];
        self.values.resize(self.values.len().next_multiple_of(BATCH), NO_VALUE);
        let start = self.values.len().saturating_sub(BATCH) as u32;
        for node in self.touched.drain(..) {
            let live = std::mem::take(&mut self.bits[node as usize]).live;
            self.found.push((node, start, live.map(|bits| bits & !undefined)));
        }
        undefined
    }

    /// The lists of both sides, with each value under its new name.
    pub fn into_lists(mut self, names: &[ValueId]) -> [Lists<ValueId>; 2] {
        self.values
            .iter_mut()
            .for_each(|value| *value = names.get(*value as usize).copied().unwrap_or(NO_VALUE));
        [0, 1].map(|side| {
            let singles = std::mem::take(&mut self.singles[side]);
            let mut counts = vec![0; self.bits.len()];
            self.found.iter().for_each(|(node, _, live)| counts[*node as usize] += live[side].count_ones());
            singles.iter().for_each(|&(node, _)| counts[node as usize] += 1);
            let mut lists = Lists::with_room(&counts, 0);
            for &(node, start, live) in &self.found {
                let (mut bits, batch) = (live[side], &self.values[start as usize..][..BATCH]);
                for item in lists.grow(node, bits.count_ones()) {
                    *item = batch[bits.trailing_zeros() as usize % BATCH];
                    bits &= bits - 1;
                }
            }
            singles.into_iter().for_each(|(node, value)| lists.push(node, names[value as usize]));
            lists
        })
    }
}
