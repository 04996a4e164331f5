//! Lines up the operations of each pair of blocks.
//!
//! Anchors, whose order no pass may change, must match one for one. Between them, pairing two pure
//! operations is only a guess that shortens the proof: a bad guess can't make it pass.

use super::blocks::Pair;
use super::program::{Effect, Kind, Op, Program, Shape, Writes};
use super::verdict::{Checked, place, unmatched};
use crate::ir::{EntityRef, Function};
use imara_diff::{Algorithm, Diff, Token};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// An operation of one function, or one of each that do the same.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// Only the allocated function has it.
    After(u32),
    /// Only the input has it.
    Before(u32),
    /// The allocated function's operation, and the input's.
    Both(u32, u32),
}

/// The steps of all pairs of blocks.
#[derive(Default)]
pub struct Alignment {
    /// The steps, pair by pair.
    pub steps: Vec<Step>,
    /// The steps of each pair.
    pub ranges: Vec<Range<usize>>,
    /// The shapes of the pairs that were made although their ids differ.
    guesses: Vec<Shape>,
}

impl Alignment {
    /// The shapes of the pure operations that have no sure partner. Pairs of these shapes may be bad guesses.
    pub fn left_over(&self, before: &Program, after: &Program) -> FxHashSet<Shape> {
        let alone = self.steps.iter().filter_map(|&step| match step {
            Step::After(index) => Some(&after.ops[index as usize]),
            Step::Before(index) => Some(&before.ops[index as usize]),
            Step::Both(..) => None,
        });
        alone.filter(|op| op.is_pure()).map(|op| op.shape).chain(self.guesses.iter().copied()).collect()
    }
}

/// A function with its operations.
#[derive(Clone, Copy)]
pub struct Decoded<'a> {
    /// The function.
    pub function: &'a Function,
    /// Its operations.
    pub program: &'a Program,
}

/// Lines up `pairs`. With `same_ids`, an instruction's id is taken as a hint of its counterpart.
#[inline(never)]
pub fn align(before: Decoded<'_>, after: Decoded<'_>, pairs: &[Pair], same_ids: bool) -> Checked<Alignment> {
    let mut aligner = Aligner {
        before,
        after,
        by_inst: Vec::new(),
        steps: Vec::new(),
        guesses: Vec::new(),
        diff: Diff::default(),
    };
    aligner.steps.reserve(before.program.ops.len() + before.program.ops.len() / 2);
    if same_ids {
        aligner.by_inst = vec![u32::MAX; before.function.inst_count()];
        for (index, op) in before.program.ops.iter().enumerate().filter(|(_, op)| op.is_pure()) {
            aligner.by_inst[op.inst.index()] = index as u32;
        }
    }
    let mut ranges = Vec::with_capacity(pairs.len());
    for pair in pairs {
        let start = aligner.steps.len();
        let old = if pair.added { 0..0 } else { before.program.range(pair.before) };
        aligner.block(old, after.program.range(pair.after))?;
        ranges.push(start..aligner.steps.len());
    }
    Ok(Alignment { steps: aligner.steps, ranges, guesses: aligner.guesses })
}

struct Aligner<'a> {
    before: Decoded<'a>,
    after: Decoded<'a>,
    /// The input's pure operation for each instruction id; empty if ids tell nothing.
    by_inst: Vec<u32>,
    steps: Vec<Step>,
    guesses: Vec<Shape>,
    diff: Diff,
}

fn same_operation(old: &Op, new: &Op) -> bool {
    let has_same_lanes =
        new.writes == Writes::Active || new.kind == Kind::Return && new.writes == Writes::Callers;
    has_same_lanes
        && old.shape == new.shape
        && std::mem::discriminant(&old.kind) == std::mem::discriminant(&new.kind)
}

impl Aligner<'_> {
    fn block(&mut self, mut old: Range<usize>, mut new: Range<usize>) -> Checked {
        let (old_ops, new_ops) = (&self.before.program.ops, &self.after.program.ops);
        loop {
            if !self.by_inst.is_empty() {
                self.twins(&mut old, &mut new);
            }
            let anchor = new.clone().find(|&index| new_ops[index].is_anchor());
            let wanted = anchor.map(|index| &new_ops[index]);
            let partner = old
                .clone()
                .find(|&index| old_ops[index].is_anchor() && !self.is_gone(&old_ops[index], wanted));
            match (partner, anchor) {
                (None, None) => {
                    self.gap(old, new);
                    return Ok(());
                }
                (Some(partner), Some(anchor)) if same_operation(&old_ops[partner], &new_ops[anchor]) => {
                    self.gap(old.start..partner, new.start..anchor);
                    self.steps.push(Step::Both(anchor as u32, partner as u32));
                    (old.start, new.start) = (partner + 1, anchor + 1);
                }
                _ => {
                    let name = partner.map(|index| place(self.before.function, old_ops[index].inst));
                    let why = match (name, wanted) {
                        (Some(name), Some(_)) => format!("stands where the input has {name}"),
                        (Some(name), None) => format!("the input's {name} is missing"),
                        (None, _) => "is not in the input".into(),
                    };
                    return Err(unmatched(self.after.function, wanted.map(|op| op.inst), why));
                }
            }
        }
    }

    /// Lines up the leading operations that come from the same instructions, as most do.
    #[inline]
    fn twins(&mut self, old: &mut Range<usize>, new: &mut Range<usize>) {
        let (old_ops, new_ops) =
            (&self.before.program.ops[old.clone()], &self.after.program.ops[new.clone()]);
        let (before, after) = (self.before.program, self.after.program);
        let is_twin = |&(old, new): &(&Op, &Op)| {
            old.inst == new.inst
                && same_operation(old, new)
                && match old.kind {
                    Kind::Compute(_) => true,
                    Kind::Copy => {
                        before.constant_move(old).is_some_and(|set| after.constant_move(new) == Some(set))
                    }
                    _ => false,
                }
        };
        let count = old_ops.iter().zip(new_ops).take_while(is_twin).count();
        let (first_new, first_old) = (new.start as u32, old.start as u32);
        self.steps.extend((0..count as u32).map(|offset| Step::Both(first_new + offset, first_old + offset)));
        (old.start, new.start) = (old.start + count, new.start + count);
    }

    /// Whether to take the input's anchor `old` as deleted, when `wanted` comes next in the other function.
    fn is_gone(&self, old: &Op, wanted: Option<&Op>) -> bool {
        let is_another = |new: &Op| new.inst != old.inst && new.inst.index() < self.by_inst.len();
        old.kind == Kind::Compute(Effect::Removable)
            && wanted.is_none_or(|new| !same_operation(old, new) || is_another(new))
    }

    /// Lines up what lies between two anchors.
    fn gap(&mut self, mut old: Range<usize>, mut new: Range<usize>) {
        let (old_ops, new_ops) = (&self.before.program.ops, &self.after.program.ops);
        if self.by_inst.is_empty() {
            for (partner, index) in self.common(old.clone(), new.clone()) {
                self.pair(&mut old, partner, &mut new, index);
            }
        } else {
            for index in new.clone().filter(|&index| new_ops[index].is_pure()) {
                let partner =
                    self.by_inst.get(new_ops[index].inst.index()).map_or(usize::MAX, |&op| op as usize);
                if old.contains(&partner) && old_ops[partner].shape == new_ops[index].shape {
                    self.pair(&mut old, partner, &mut new, index);
                } else if let Some(partner) = self.folded_partner(&old, index, new.end) {
                    self.guesses.push(old_ops[partner].shape);
                    self.pair(&mut old, partner, &mut new, index);
                }
            }
        }
        self.alone(old, new);
    }

    /// A folded update of EXEC has one id for several instructions. If the operation `index` belongs to
    /// the update that takes effect at `anchor`: the last one like it in `old`.
    fn folded_partner(&self, old: &Range<usize>, index: usize, anchor: usize) -> Option<usize> {
        let (old_ops, new_ops) = (&self.before.program.ops, &self.after.program.ops);
        let op = &new_ops[index];
        new_ops
            .get(anchor)
            .filter(|anchor| matches!(anchor.kind, Kind::Sync(_)) && anchor.inst == op.inst)?;
        old.clone().rfind(|&other| old_ops[other].is_pure() && old_ops[other].shape == op.shape)
    }

    #[inline]
    fn pair(&mut self, old: &mut Range<usize>, partner: usize, new: &mut Range<usize>, index: usize) {
        // Frame code that runs under another EXEC stands for nothing in the input.
        if self.after.program.ops[index].writes != Writes::Active {
            return;
        }
        if (old.start, new.start) != (partner, index) {
            self.alone(old.start..partner, new.start..index);
        }
        self.steps.push(Step::Both(index as u32, partner as u32));
        (old.start, new.start) = (partner + 1, index + 1);
    }

    fn alone(&mut self, old: Range<usize>, new: Range<usize>) {
        // The input's come second, so that its EXEC is still the one in effect for the others.
        self.steps.extend(new.map(|index| Step::After(index as u32)));
        self.steps.extend(old.map(|index| Step::Before(index as u32)));
    }

    /// A long common subsequence of the pure operations in two ranges.
    fn common(&mut self, old: Range<usize>, new: Range<usize>) -> Vec<(usize, usize)> {
        let pure = |ops: &[Op], range: Range<usize>| -> Vec<(usize, Shape)> {
            range.filter(|&index| ops[index].is_pure()).map(|index| (index, ops[index].shape)).collect()
        };
        let (mut old, mut new) = (pure(&self.before.program.ops, old), pure(&self.after.program.ops, new));
        if !old.iter().map(|op| op.1).eq(new.iter().map(|op| op.1)) {
            // Numbered afresh, since the diff keeps tables as large as the highest token.
            let mut numbers = FxHashMap::default();
            let [old_tokens, new_tokens] = [&old, &new].map(|ops| {
                let number = |&(_, shape): &(usize, Shape)| {
                    let next = Token(numbers.len() as u32);
                    *numbers.entry(shape).or_insert(next)
                };
                ops.iter().map(number).collect::<Vec<_>>()
            });
            self.diff.compute_with(Algorithm::Myers, &old_tokens, &new_tokens, numbers.len() as u32);
            let (mut old_index, mut new_index) = (0.., 0..);
            old.retain(|_| old_index.next().is_some_and(|index| !self.diff.is_removed(index)));
            new.retain(|_| new_index.next().is_some_and(|index| !self.diff.is_added(index)));
        }
        old.into_iter()
            .zip(new)
            .filter(|(old, new)| old.1 == new.1)
            .map(|(old, new)| (old.0, new.0))
            .collect()
    }
}
