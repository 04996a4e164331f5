//! The nodes that units are live into and out of, found for 64 units at a time.

use super::flow::{Flow, NodeId};
use super::lists::{Lists, Worklist};
use super::program::ValueId;

/// How many units share a walk.
pub const BATCH: usize = 64;

/// A bit for each unit of the batch at hand.
#[derive(Clone, Copy, Default)]
struct Bits {
    written: u64,
    /// Those of them that are left with a value.
    defined: u64,
    /// Read later on some path, from the entry and from the exit.
    wanted: [u64; 2],
    /// Wanted, and defined on some path to the entry.
    reached: u64,
    is_touched: bool,
}

impl Bits {
    fn leaving(&self) -> u64 {
        (self.reached & !self.written | self.defined) & self.wanted[1]
    }
}

/// The walk for one batch after another.
pub struct Spans {
    bits: Vec<Bits>,
    touched: Vec<NodeId>,
    queue: Worklist,
    found: Vec<(NodeId, Crossing)>,
    batches: u32,
}

/// The values of one batch that enter a node, and those that leave it.
#[derive(Clone, Copy, Debug)]
pub struct Crossing {
    pub batch: u32,
    pub entering: u64,
    pub leaving: u64,
}

/// The values that are live on edges.
#[derive(Debug)]
pub struct Crossings {
    pub of_node: Lists<Crossing>,
    pub batches: Vec<[ValueId; BATCH]>,
}

impl Crossings {
    /// The values that `bits` stand for in `batch`.
    #[inline]
    pub fn values(&self, batch: u32, mut bits: u64) -> impl Iterator<Item = ValueId> + '_ {
        let values = &self.batches[batch as usize];
        std::iter::from_fn(move || {
            let value = values.get(bits.trailing_zeros() as usize)?;
            bits &= bits - 1;
            Some(*value)
        })
    }

    /// The values that enter each of the `nodes`.
    pub fn entering(&self, nodes: usize) -> Lists<ValueId> {
        let total = self.of_node.items().iter().map(|crossing| crossing.entering.count_ones() as usize).sum();
        let mut lists = Lists::with_capacity(nodes, total);
        for node in 0..nodes as NodeId {
            lists.append(|items| {
                for crossing in self.of_node.of(node) {
                    self.values(crossing.batch, crossing.entering).for_each(|value| items.push(value));
                }
            });
        }
        lists
    }
}

impl Spans {
    pub fn new(nodes: usize) -> Self {
        let (touched, found) = (Vec::with_capacity(nodes), Vec::with_capacity(2 * nodes));
        Self { bits: vec![Bits::default(); nodes], touched, queue: Worklist::new(nodes), found, batches: 0 }
    }

    #[inline]
    fn touch(&mut self, node: NodeId) -> &mut Bits {
        let bits = &mut self.bits[node as usize];
        if !std::mem::replace(&mut bits.is_touched, true) {
            self.touched.push(node);
        }
        bits
    }

    /// Says that `node` writes the unit `bit`, and whether it leaves it with a value.
    #[inline]
    pub fn write(&mut self, node: NodeId, bit: u64, is_defined: bool) {
        let bits = self.touch(node);
        bits.written |= bit;
        bits.defined |= bit * u64::from(is_defined);
    }

    /// Says that `node` needs the units `wanted` on entry.
    #[inline]
    pub fn want(&mut self, node: NodeId, wanted: u64) {
        if wanted & !self.bits[node as usize].wanted[0] != 0 {
            self.touch(node).wanted[0] |= wanted;
            self.queue.push(node);
        }
    }

    /// Follows the reads back to the writes. The units in `arguments` have a value at the start.
    pub fn walk(&mut self, flow: &Flow, arguments: u64) {
        let mut doubtful = 0;
        while let Some(node) = self.queue.pop() {
            let wanted = self.bits[node as usize].wanted[0];
            for link in flow.preds.of(node) {
                let pred = self.touch(link.node);
                pred.wanted[1] |= wanted;
                doubtful |= wanted & pred.written & !pred.defined;
                let passing = wanted & !pred.written;
                self.want(link.node, passing);
            }
        }
        doubtful |= self.bits[0].wanted[0] & !arguments;
        // Most units have a value on every path. The others are followed forwards from their definitions.
        let last = self.bits.len() as NodeId - 1;
        for &node in &self.touched {
            let bits = &mut self.bits[node as usize];
            bits.reached = bits.wanted[0] & !doubtful;
            if bits.defined & bits.wanted[1] & doubtful != 0 {
                self.queue.push(last - node);
            }
        }
        self.bits[0].reached |= self.bits[0].wanted[0] & arguments;
        if self.bits[0].reached & doubtful != 0 {
            self.queue.push(last);
        }
        while let Some(node) = self.queue.pop().map(|from_end| last - from_end) {
            let leaving = self.bits[node as usize].leaving();
            for link in flow.succs.of(node) {
                let succ = &mut self.bits[link.node as usize];
                if leaving & succ.wanted[0] & !succ.reached != 0 {
                    succ.reached |= leaving & succ.wanted[0];
                    self.queue.push(last - link.node);
                }
            }
        }
    }

    /// After the walk, the units that enter `node` with a value that is needed.
    #[inline]
    pub fn entering(&self, node: NodeId) -> u64 {
        self.bits[node as usize].reached
    }

    /// Likewise, those that leave it.
    #[inline]
    pub fn leaving(&self, node: NodeId) -> u64 {
        self.bits[node as usize].leaving()
    }

    pub fn end_batch(&mut self) {
        for node in self.touched.drain(..) {
            let bits = std::mem::take(&mut self.bits[node as usize]);
            let crossing = Crossing { batch: self.batches, entering: bits.reached, leaving: bits.leaving() };
            self.found.extend((crossing.entering | crossing.leaving != 0).then_some((node, crossing)));
        }
        self.batches += 1;
    }

    /// `batches` has the value of each unit.
    pub fn into_crossings(self, batches: Vec<[ValueId; BATCH]>) -> Crossings {
        Crossings { of_node: Lists::group(self.bits.len(), &self.found), batches }
    }
}
