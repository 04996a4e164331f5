//! The natural loops and their nesting. A cycle with several entries is no loop.

use super::{Cfg, Dominators};
use crate::ir::{Block, EntityRef};
use cranelift_entity::PrimaryMap;

/// A loop. Inner loops have lower ids than the loops around them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);
cranelift_entity::entity_impl!(LoopId, "loop");

/// One loop.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    /// The block through which it is entered.
    pub header: Block,
    /// The loop directly around it.
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
}

/// The loop forest.
#[derive(Clone, Debug, Default)]
pub struct Loops {
    /// All loops.
    pub loops: PrimaryMap<LoopId, Loop>,
    innermost: Vec<Option<LoopId>>,
}

impl Loops {
    /// Finds the loops.
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut loops: PrimaryMap<LoopId, Loop> = PrimaryMap::new();
        let mut innermost = vec![None; cfg.rank.len()];
        let mut pending = Vec::new();
        for &header in cfg.order().iter().rev() {
            pending.extend(cfg.preds(header).iter().filter(|&&pred| dominators.dominates(header, pred)));
            if pending.is_empty() {
                continue;
            }
            let id = loops.push(Loop { header, parent: None, depth: 1 });
            innermost[header.index()] = Some(id);
            while let Some(block) = pending.pop() {
                let block: Block = block;
                let Some(mut inner) = innermost[block.index()] else {
                    innermost[block.index()] = Some(id);
                    pending.extend(cfg.preds(block));
                    continue;
                };
                while let Some(parent) = loops[inner].parent {
                    inner = parent;
                }
                if inner != id {
                    loops[inner].parent = Some(id);
                    pending.extend(cfg.preds(loops[inner].header));
                }
            }
        }
        for id in loops.keys().rev() {
            loops[id].depth = loops[id].parent.map_or(1, |parent| loops[parent].depth + 1);
        }
        Self { loops, innermost }
    }

    /// The innermost loop that holds `block`.
    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        self.innermost[block.index()]
    }

    /// The loops that hold `block`, from the innermost outwards.
    pub fn around(&self, block: Block) -> impl Iterator<Item = LoopId> + '_ {
        std::iter::successors(self.innermost(block), |&id| self.loops[id].parent)
    }

    /// How many loops hold `block`.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self.loops[id].depth)
    }

    /// Whether the loop `id` holds `block`.
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.around(block).take_while(|&inner| inner <= id).any(|inner| inner == id)
    }

    /// How often `block` is taken to run: eight times for each loop around it, up to six.
    pub fn weight(&self, block: Block) -> u32 {
        8u32.pow(self.depth(block).min(6))
    }
}
