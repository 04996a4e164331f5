//! How gladly a value is evicted.

use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::flow::NodeId;
use crate::regalloc::analysis::program::{OpId, ValueId};
use crate::regalloc::spill::distance::{Uses, loop_ops};
use crate::regalloc::spill::resident::{Held, Rating};
use crate::regalloc::spill::{Nature, Problem};

/// A value that must be stored first costs more to evict than one that need not be.
const DIRTY_EAGERNESS: f32 = 0.4;

/// A constant costs one cheap instruction to bring back, and no store.
const CONSTANT_EAGERNESS: f32 = 8.0;

/// Rates values as seen from the loop that `node` is in.
#[derive(Clone, Copy)]
pub struct Rater<'a> {
    pub problem: Problem<'a>,
    pub uses: &'a Uses,
    pub node: NodeId,
}

impl Rater<'_> {
    /// The rating of `held` just after `now`.
    #[inline]
    pub fn rate(&self, Held { value, dirty }: Held, now: OpId) -> Rating {
        let eagerness = match self.problem.natures[value as usize] {
            _ if self.is_pinned(value, now) => 0.0,
            Nature::Constant => CONSTANT_EAGERNESS,
            Nature::Recomputed(length) => CONSTANT_EAGERNESS / f32::from(length),
            _ if dirty && self.is_rewritten(value) => DIRTY_EAGERNESS,
            _ => 1.0,
        };
        Rating {
            next_read: self.uses.next_read(self.problem.analysis, value, self.node, now) as f32,
            eagerness,
        }
    }

    /// Whether `value` must be in a register just after `now`.
    #[inline]
    pub fn is_pinned(&self, value: ValueId, now: OpId) -> bool {
        let Analysis { anchors, .. } = self.problem.analysis;
        let anchor = || anchors.binary_search_by_key(&value, |anchor| anchor.value);
        matches!(self.problem.natures[value as usize], Nature::Pinned)
            || anchor().is_ok_and(|index| anchors[index].during.contains(&now))
    }

    /// Whether storing `value` here would cost a store each time round the current loop, or each definition.
    fn is_rewritten(&self, value: ValueId) -> bool {
        let analysis = self.problem.analysis;
        let innermost = analysis.flow.loops_around(self.node).next();
        innermost.is_none_or(|id| self.uses.is_written_in(value, &loop_ops(analysis, id)))
    }
}
