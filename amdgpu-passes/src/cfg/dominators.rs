//! The dominator tree, by the iteration of Cooper, Harvey and Kennedy.

use super::Cfg;
use crate::ir::{Block, EntityRef};

/// Which blocks lie on every path from the entry to which others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dominators {
    nodes: Vec<Node>,
}

/// A block's parent, and its subtree as a range of preorder numbers. Unreachable blocks have an empty range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Node {
    parent: Option<Block>,
    first: u32,
    size: u32,
}

impl Dominators {
    /// Computes the tree.
    pub fn new(cfg: &Cfg) -> Self {
        const UNKNOWN: u32 = u32::MAX;
        let order = cfg.order();
        let mut parents = vec![UNKNOWN; order.len()];
        if let Some(entry) = parents.first_mut() {
            *entry = 0;
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (rank, &block) in order.iter().enumerate().skip(1) {
                let known = cfg.preds(block).iter().map(|pred| cfg.rank[pred.index()]);
                let meet = known.rev().filter(|&pred| parents[pred as usize] != UNKNOWN).reduce(|mut a, mut b| {
                    while a != b {
                        let deeper = if a > b { &mut a } else { &mut b };
                        *deeper = parents[*deeper as usize];
                    }
                    a
                });
                let meet = meet.unwrap_or(UNKNOWN);
                changed |= std::mem::replace(&mut parents[rank], meet) != meet;
            }
        }

        let mut nodes = vec![Node::default(); cfg.rank.len()];
        for (rank, &block) in order.iter().enumerate().rev() {
            nodes[block.index()].size += 1;
            if rank > 0 {
                let parent = order[parents[rank] as usize];
                nodes[block.index()].parent = Some(parent);
                nodes[parent.index()].size += nodes[block.index()].size;
            }
        }
        let mut next_child = vec![1; order.len()];
        for (rank, &block) in order.iter().enumerate().skip(1) {
            let first = next_child[parents[rank] as usize];
            next_child[parents[rank] as usize] += nodes[block.index()].size;
            nodes[block.index()].first = first;
            next_child[rank] = first + 1;
        }
        Self { nodes }
    }

    /// The closest block that strictly dominates `block`.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.nodes[block.index()].parent
    }

    /// Whether every path from the entry to `block` passes `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let (outer, inner) = (self.nodes[dominator.index()], self.nodes[block.index()]);
        inner.size > 0 && inner.first.wrapping_sub(outer.first) < outer.size
    }
}
