//! The span of the program over which a dword of a spill slot must be left alone.
//!
//! A span is one interval in reverse postorder, so spans cost a sweep to find and a comparison to
//! test. It also covers the time in which the value waits for lanes that are switched off.

use crate::cfg::{Cfg, Dominators};
use crate::ir::{Block, Function};

/// An instruction's place in the order.
#[derive(Clone, Copy, Debug)]
pub(super) struct Point {
    /// The position of its block.
    pub rank: u32,
    /// Its position among all instructions.
    pub position: u32,
}

/// The accesses to one dword so far.
#[derive(Clone, Copy, Debug)]
pub(super) struct Life {
    first: Point,
    last: Point,
    /// Whether the first access overwrites the dword on every path to a load. If not, a value may
    /// come round any cycle that the accesses are in.
    starts_afresh: bool,
}

/// A range of blocks that control can run through again. Cycles nest, and never cross.
#[derive(Clone, Copy)]
struct Cycle {
    head: u32,
    tail: u32,
    parent: Option<u32>,
}

pub(super) struct Timeline {
    /// Reverse postorder, then the unreachable blocks.
    pub order: Vec<Block>,
    /// The position of each block's first instruction, and the total.
    starts: Vec<u32>,
    reachable: u32,
    dominators: Dominators,
    cycles: Vec<Cycle>,
    innermost: Vec<Option<u32>>,
}

impl Timeline {
    pub fn new(function: &Function) -> Self {
        let cfg = Cfg::new(function);
        let unreachable = function.layout.iter().filter(|&&block| cfg.rank(block).is_none());
        let order: Vec<Block> = cfg.order().iter().chain(unreachable).copied().collect();
        let mut starts = vec![0];
        for &block in &order {
            starts.push(starts[starts.len() - 1] + function[block].insts.len() as u32);
        }

        let mut cycles: Vec<Cycle> = Vec::new();
        let mut outermost: Vec<usize> = Vec::new();
        for (head, &block) in cfg.order().iter().enumerate().rev() {
            let head = head as u32;
            let latest = cfg.preds(block).last().and_then(|&pred| cfg.rank(pred));
            let Some(mut tail) = latest.filter(|&tail| tail >= head) else { continue };
            while let Some(inner) = outermost.pop_if(|&mut inner| cycles[inner].head <= tail) {
                tail = tail.max(cycles[inner].tail);
                cycles[inner].parent = Some(cycles.len() as u32);
            }
            outermost.push(cycles.len());
            cycles.push(Cycle { head, tail, parent: None });
        }

        let mut by_head = (0..cycles.len() as u32).rev().peekable();
        let mut current = None;
        let innermost = (0..order.len() as u32).map(|rank| {
            while let Some(ended) =
                current.map(|index| cycles[index as usize]).filter(|cycle| cycle.tail < rank)
            {
                current = ended.parent;
            }
            current = by_head.next_if(|&index| cycles[index as usize].head == rank).or(current);
            current
        });
        let innermost = innermost.collect();
        let dominators = Dominators::new(&cfg);
        Self { order, starts, reachable: cfg.order().len() as u32, dominators, cycles, innermost }
    }

    pub fn point(&self, rank: usize, index: usize) -> Point {
        Point { rank: rank as u32, position: self.starts[rank] + index as u32 }
    }

    /// Notes an access at `point`. Accesses must come in order.
    pub fn touch(&self, life: &mut Option<Life>, point: Point, overwrites: bool) {
        let life = life.get_or_insert(Life { first: point, last: point, starts_afresh: overwrites });
        life.last = point;
        if !overwrites && point.rank < self.reachable {
            let block = |point: Point| self.order[point.rank as usize];
            life.starts_afresh &= self.dominators.dominates(block(life.first), block(point));
        }
    }

    /// The first and the last position at which the dword is in use.
    pub fn span(&self, life: Life) -> (u32, u32) {
        // Lanes that have left a loop keep their value in the slot while the others go round.
        let left =
            self.around(life.first).take_while(|cycle| !life.starts_afresh || cycle.tail < life.last.rank);
        let entered =
            self.around(life.last).take_while(|cycle| !life.starts_afresh || cycle.head > life.first.rank);
        (
            left.last().map_or(life.first.position, |cycle| self.starts[cycle.head as usize]),
            entered.last().map_or(life.last.position, |cycle| self.starts[cycle.tail as usize + 1]),
        )
    }

    /// The cycles that hold `point`, innermost first.
    fn around(&self, point: Point) -> impl Iterator<Item = Cycle> + '_ {
        let cycle = |index: Option<u32>| index.map(|index| self.cycles[index as usize]);
        std::iter::successors(cycle(self.innermost[point.rank as usize]), move |inner| cycle(inner.parent))
    }
}
