//! The dominator tree, by the iteration of Cooper, Harvey and Kennedy.

use super::Cfg;
use crate::ir::{Block, EntityRef};

const UNKNOWN: u32 = u32::MAX;

/// The dominator tree of a graph whose nodes are numbered from its entry, each after its dominators.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DominatorTree {
    parents: Vec<u32>,
    /// Each node's subtree, as the first of its preorder numbers and their count.
    subtrees: Vec<(u32, u32)>,
}

impl DominatorTree {
    /// Computes the tree of `count` nodes, all of which the entry reaches.
    pub fn new<Preds: DoubleEndedIterator<Item = u32>>(count: usize, preds: impl Fn(u32) -> Preds) -> Self {
        let mut parents = vec![UNKNOWN; count];
        parents.iter_mut().take(1).for_each(|entry| *entry = 0);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for node in 1..count {
                let known = preds(node as u32).rev().filter(|&pred| parents[pred as usize] != UNKNOWN);
                let meet = known.reduce(|mut a, mut b| {
                    while a != b {
                        let deeper = if a > b { &mut a } else { &mut b };
                        *deeper = parents[*deeper as usize];
                    }
                    a
                });
                let meet = meet.unwrap_or(0);
                changed |= std::mem::replace(&mut parents[node], meet) != meet;
            }
        }
        let mut subtrees = vec![(0, 1); count];
        for node in (1..count).rev() {
            subtrees[parents[node] as usize].1 += subtrees[node].1;
        }
        let mut next_child = vec![1; count];
        for node in 1..count {
            let first = next_child[parents[node] as usize];
            next_child[parents[node] as usize] += subtrees[node].1;
            (subtrees[node].0, next_child[node]) = (first, first + 1);
        }
        Self { parents, subtrees }
    }

    /// The closest node that strictly dominates `node`. The entry is its own.
    pub fn parent(&self, node: u32) -> u32 {
        self.parents[node as usize]
    }

    /// Whether every path from the entry to `node` passes `dominator`. A node dominates itself.
    pub fn dominates(&self, dominator: u32, node: u32) -> bool {
        let (first, size) = self.subtrees[dominator as usize];
        self.subtrees[node as usize].0.wrapping_sub(first) < size
    }
}

/// Which blocks lie on every path from the entry to which others.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    tree: DominatorTree,
    order: Vec<Block>,
    rank: Vec<u32>,
}

impl Dominators {
    /// Computes the tree.
    pub fn new(cfg: &Cfg) -> Self {
        let preds = |node: u32| cfg.preds(cfg.order[node as usize]).iter().map(|pred| cfg.rank[pred.index()]);
        Self {
            tree: DominatorTree::new(cfg.order.len(), preds),
            order: cfg.order.clone(),
            rank: cfg.rank.clone(),
        }
    }

    fn rank(&self, block: Block) -> Option<u32> {
        self.rank.get(block.index()).copied().filter(|&rank| rank != super::UNREACHED)
    }

    /// The closest block that strictly dominates `block`.
    pub fn parent(&self, block: Block) -> Option<Block> {
        let rank = self.rank(block).filter(|&rank| rank > 0)?;
        Some(self.order[self.tree.parent(rank) as usize])
    }

    /// Whether every path from the entry to `block` passes `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.rank(dominator)
            .zip(self.rank(block))
            .is_some_and(|(outer, inner)| self.tree.dominates(outer, inner))
    }
}
