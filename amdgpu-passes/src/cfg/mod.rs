//! The control-flow graph of the wave: predecessors, an order, dominators and loops.

mod dominators;
mod loops;

pub use dominators::{DominatorTree, Dominators};
pub use loops::{Loop, LoopId, Loops};

use crate::ir::{Block, EntityRef, Function};

/// Predecessors and a reverse postorder of the blocks that the entry reaches.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    order: Vec<Block>,
    rank: Vec<u32>,
    pred_starts: Vec<u32>,
    preds: Vec<Block>,
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    /// Analyses `function` as it is now.
    pub fn new(function: &Function) -> Self {
        let count = function.blocks.len();
        let mut rank = vec![UNREACHED; count];
        let mut order = Vec::with_capacity(count);
        let mut stack: Vec<(Block, usize)> =
            function.layout.first().map(|&entry| (entry, 0)).into_iter().collect();
        if let Some(&(entry, _)) = stack.first() {
            rank[entry.index()] = 0;
        }
        while let Some((block, visited)) = stack.last_mut() {
            // Last successor first, so that the first one comes first in the order.
            match function[*block].succs.iter().rev().nth(*visited) {
                Some(edge) => {
                    *visited += 1;
                    if std::mem::replace(&mut rank[edge.to.index()], 0) == UNREACHED {
                        stack.push((edge.to, 0));
                    }
                }
                None => {
                    order.push(*block);
                    stack.pop();
                }
            }
        }
        order.reverse();

        let mut pred_starts = vec![0u32; count + 2];
        for (position, &block) in order.iter().enumerate() {
            rank[block.index()] = position as u32;
            for edge in &function[block].succs {
                pred_starts[edge.to.index() + 2] += 1;
            }
        }
        for index in 1..pred_starts.len() {
            pred_starts[index] += pred_starts[index - 1];
        }
        let mut preds = vec![Block::new(0); pred_starts[count + 1] as usize];
        for &block in &order {
            for edge in &function[block].succs {
                let next = &mut pred_starts[edge.to.index() + 1];
                preds[*next as usize] = block;
                *next += 1;
            }
        }
        Self { order, rank, pred_starts, preds }
    }

    /// The reachable blocks in reverse postorder: each after its dominators.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The position of `block` in [`order`](Self::order); `None` if the entry doesn't reach it.
    pub fn rank(&self, block: Block) -> Option<u32> {
        self.rank.get(block.index()).copied().filter(|&rank| rank != UNREACHED)
    }

    /// The reachable predecessors of `block`, in [`order`](Self::order).
    pub fn preds(&self, block: Block) -> &[Block] {
        &self.preds[self.pred_starts[block.index()] as usize..self.pred_starts[block.index() + 1] as usize]
    }
}
