//! Matches the blocks of the two functions by following their branches from the entry.

use super::verdict::{Checked, Rule, unmatched, wrong};
use crate::cfg::Cfg;
use crate::ir::{Block, EntityRef, Function};
use amdgpu_opcodes::{Flags, op};
use smallvec::SmallVec;

/// One way out of a block.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// Where it leads.
    pub to: Block,
    /// Whether it is taken only when no lane is active.
    pub idle: bool,
}

/// The ways out of each block: its conditional branches in order, then where it goes otherwise.
pub struct Exits {
    exits: Vec<Exit>,
    ranges: Vec<(u32, u32)>,
}

impl Exits {
    /// Reads the branches of `function`.
    pub fn of(function: &Function) -> Checked<Self> {
        let mut all = Self { exits: Vec::new(), ranges: vec![(0, 0); function.blocks.len()] };
        for (position, &block) in function.layout.iter().enumerate() {
            let first = all.exits.len();
            all.read(function, block, function.layout.get(position + 1).copied())?;
            all.ranges[block.index()] = (first as u32, all.exits.len() as u32);
        }
        Ok(all)
    }

    fn read(&mut self, function: &Function, block: Block, next: Option<Block>) -> Checked {
        let is_listed = |to| function[block].succs.iter().any(|edge| edge.to == to);
        let first = self.exits.len();
        let (mut idle, mut falls) = (false, true);
        for &inst in &function[block].insts[function.first_terminator(block)..] {
            let opcode = function.opcode(inst);
            let target = function.operands(inst).iter().find_map(|operand| operand.block());
            if !opcode.is_debug() && (!falls || self.exits.len() > first && target.is_none()) {
                return Err(wrong(function, Some(inst), Rule::Terminator, "comes after a branch"));
            }
            if let Some(to) = target {
                if !is_listed(to) {
                    return Err(unmatched(function, Some(inst), "goes to a block that is no successor"));
                }
                self.exits.push(Exit { to, idle: idle || opcode == op::S_CBRANCH_EXECZ });
            }
            idle |= opcode == op::S_CBRANCH_EXECNZ;
            falls &= !opcode.has(Flags::BARRIER);
        }
        self.exits.extend(next.filter(|&to| falls && is_listed(to)).map(|to| Exit { to, idle }));
        if function[block].insts.last().is_some_and(|&last| function.opcode(last).has(Flags::INDIRECT_BRANCH))
        {
            self.exits.extend(function[block].succs.iter().map(|edge| Exit { to: edge.to, idle: false }));
        }
        Ok(())
    }

    /// The exits of `block`, each with its number in the function.
    pub fn from(&self, block: Block) -> impl ExactSizeIterator<Item = (usize, Exit)> + '_ {
        let (start, end) = self.ranges[block.index()];
        (start as usize..end as usize).map(|index| (index, self.exits[index]))
    }

    /// Every exit, by number.
    pub fn all(&self) -> &[Exit] {
        &self.exits
    }
}

/// An edge into a [`Pair`].
#[derive(Clone, Copy, Debug)]
pub struct Entrance {
    /// The index of the pair that it comes from.
    pub from: usize,
    /// The number of the input's exit that it stands for; `None` out of a block that was added.
    pub exit: Option<usize>,
}

/// A block of the allocated function, and its counterpart in the input.
#[derive(Clone, Debug)]
pub struct Pair {
    /// The block of the allocated function.
    pub after: Block,
    /// The input's block; for one added on an edge, the block that the edge leads to.
    pub before: Block,
    /// Whether it was added on an edge.
    pub added: bool,
    /// The edges into it.
    pub entrances: SmallVec<[Entrance; 2]>,
}

/// The pairs in reverse postorder. A block that nothing reaches is in none.
pub fn pair_blocks(
    before: &Function,
    before_exits: &Exits,
    after: &Function,
    same_ids: bool,
) -> Checked<Vec<Pair>> {
    let after_exits = Exits::of(after)?;
    let (before_cfg, cfg) = (Cfg::new(before), Cfg::new(after));
    let (Some(&entry), Some(&after_entry)) = (before.layout.first(), after.layout.first()) else {
        return Err(unmatched(after, None, "one of them has no block"));
    };
    let mut pairs: Vec<Option<Pair>> = vec![None; cfg.order().len()];
    // A prologue gets a block of its own where a loop leads back to the entry.
    let added = cfg.preds(after_entry).is_empty() && !before_cfg.preds(entry).is_empty();
    pairs[0] = Some(Pair { after: after_entry, before: entry, added, entrances: SmallVec::new() });
    for (from, &block) in cfg.order().iter().enumerate() {
        let differs =
            || unmatched(after, None, format_args!("bb.{} doesn't branch as the input does", block.index()));
        let Some(&Pair { before: old, added, .. }) = pairs[from].as_ref() else { return Err(differs()) };
        let wanted: SmallVec<[_; 2]> = if added {
            [(None, old)].into_iter().collect()
        } else {
            before_exits.from(old).map(|(index, exit)| (Some(index), exit.to)).collect()
        };
        if after_exits.from(block).len() != wanted.len() {
            return Err(differs());
        }
        for ((_, Exit { to, .. }), (exit, old_to)) in after_exits.from(block).zip(wanted) {
            let splits_edge = before_cfg.preds(old_to).len() + usize::from(old_to == entry) > 1
                || same_ids && to.index() >= before.blocks.len();
            let added = cfg.preds(to).len() == 1 && splits_edge;
            let rank = cfg.rank(to).ok_or_else(differs)? as usize;
            let pair = pairs[rank].get_or_insert(Pair {
                after: to,
                before: old_to,
                added,
                entrances: SmallVec::new(),
            });
            if pair.before != old_to {
                return Err(differs());
            }
            pair.entrances.push(Entrance { from, exit });
        }
    }
    Ok(pairs.into_iter().flatten().collect())
}
