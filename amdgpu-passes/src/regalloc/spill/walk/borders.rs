//! What a walk keeps in registers where nodes meet.

use super::{Votes, Walk};
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::flow::NodeId;
use crate::regalloc::analysis::program::{OpId, ValueId};
use crate::regalloc::spill::distance::loop_ops;
use crate::regalloc::spill::resident::Held;
use crate::regalloc::spill::{Moment, Nature, Transfer};

impl Walk<'_> {
    pub(super) fn mark_all(&mut self, values: impl IntoIterator<Item = ValueId>) {
        self.mark += 1;
        let (marks, mark) = (&mut self.marks[..], self.mark);
        values.into_iter().for_each(|value| marks[value as usize] = mark);
    }

    pub(super) fn is_marked(&self, value: ValueId) -> bool {
        self.marks[value as usize] == self.mark
    }

    /// Chooses the values that the current node starts with in registers.
    pub(super) fn enter(&mut self) {
        let Analysis { flow, program, live, .. } = self.problem.analysis;
        let (node, now) = (self.node, program.node_starts[self.node as usize]);
        let live_in = live.live_in.of(node);
        let earlier = || flow.preds.of(node).iter().filter(|link| link.node < node);
        let has_back_edge = flow.preds.of(node).iter().any(|link| link.node >= node);
        let heads = flow.loop_headed_by(node);
        // Only a predecessor with nowhere else to go can make room for loads.
        let loader = |pred: NodeId| {
            heads.is_some() && flow.succs.of(pred).len() == 1 && !flow.nodes[pred as usize].idle
        };
        if matches!(flow.preds.of(node), [only] if only.node + 1 == node)
            && flow.nodes[node as usize - 1].in_loop == flow.nodes[node as usize].in_loop
            && self.may_carry_on()
        {
            // All stays as the node before has left it, less what went only to that node's other successors.
            self.mark_all(live_in.iter().copied());
            let gone: Vec<_> =
                self.resident.held().map(|held| held.value).filter(|&value| !self.is_marked(value)).collect();
            gone.into_iter().for_each(|value| _ = self.resident.remove(value));
            return;
        }
        live_in.iter().for_each(|&value| self.votes[value as usize] = Votes::default());
        for link in earlier() {
            self.mark += 1;
            let (marks, mark, votes) = (&mut self.marks[..], self.mark, &mut self.votes[..]);
            for held in &self.exits[link.node as usize] {
                marks[held.value as usize] = mark;
                votes[held.value as usize].dirty |= held.dirty;
            }
            let can_load = loader(link.node);
            live.live_out(link.node).for_each(|value| {
                let (held, votes) = (marks[value as usize] == mark, &mut votes[value as usize]);
                (votes.defined, votes.held) =
                    (votes.defined.wrapping_add(1), votes.held.wrapping_add(held.into()));
                votes.out_of_reach |= !held && !can_load;
            });
        }

        let mut chosen = live_in.to_vec();
        // Mostly each value is in a register on all the edges or on none, and stays so.
        let mut all_agree = true;
        chosen.retain(|&value| {
            let Votes { defined, held, out_of_reach, .. } = self.votes[value as usize];
            all_agree &= if out_of_reach { held == 0 } else { held > 0 && held == defined };
            !out_of_reach
        });
        // A tail that leads back here needs its own operands beside all that is chosen.
        let tails = flow
            .preds
            .of(node)
            .iter()
            .filter(|link| link.node >= node)
            .map(|link| self.problem.analysis.tail_cells(link.node).len());
        let capacity = (self.problem.target() as usize).saturating_sub(tails.max().unwrap_or(0));
        if heads.is_some() || chosen.len() > capacity {
            let next_read = |value: ValueId| {
                if self.rater().is_pinned(value, now) {
                    0
                } else {
                    self.uses.next_read(self.problem.analysis, value, node, now)
                }
            };
            chosen.sort_by_cached_key(|&value| next_read(value));
            if let Some(id) = heads {
                self.choose_for_loop(id, &mut chosen);
            }
            chosen.truncate(capacity);
            all_agree = false;
        }

        let is_rewritten = |value: ValueId| {
            has_back_edge
                && heads.is_none_or(|id| self.uses.is_written_in(value, &loop_ops(self.problem.analysis, id)))
        };
        let held =
            |&value: &ValueId| Held { value, dirty: self.votes[value as usize].dirty || is_rewritten(value) };
        self.resident.reset(chosen.iter().map(held), now);
        self.entries[node as usize] = if has_back_edge { chosen } else { Vec::new() };
        if !all_agree {
            for link in earlier() {
                self.join_from(link.node, now);
            }
        }
    }

    /// Whether nothing that is resident is held only for the tail that has just passed.
    pub(super) fn may_carry_on(&self) -> bool {
        let Analysis { flow, anchors, .. } = self.problem.analysis;
        let before = self.node - 1;
        anchors.is_empty()
            && self.problem.analysis.tail_op(before).is_none()
            && flow.succs.of(before).iter().all(|link| link.node > before)
    }

    /// Narrows `candidates`, nearest use first, to what the loop `id` should start with.
    pub(super) fn choose_for_loop(&mut self, id: u32, candidates: &mut Vec<ValueId>) {
        let analysis = self.problem.analysis;
        let ops = loop_ops(analysis, id);
        let is_used = |walk: &Self, value: ValueId| {
            walk.rater().is_pinned(value, ops.start) || walk.uses.is_read_in(value, &ops)
        };
        let passing =
            analysis.live.live_in.of(self.node).iter().filter(|&&value| !is_used(self, value)).count() as u32;
        let own_need = self.loop_needs[id as usize].0.saturating_sub(passing);
        let capacity = self.problem.target();
        self.has_crowded_loop |= own_need > capacity;
        let known = self.ended_with[id as usize].take().filter(|_| own_need > capacity);
        self.mark_all(known.iter().flatten().copied());
        // Values that only pass through stay if there is room; those that would need a store go last.
        let mut spare = capacity.saturating_sub(own_need);
        let (mut used, mut passing): (Vec<_>, Vec<_>) =
            candidates.iter().partition(|&&value| is_used(self, value));
        used.retain(|&value| {
            known.is_none() || self.is_marked(value) || self.rater().is_pinned(value, ops.start)
        });
        passing.retain(|&value| self.votes[value as usize].held == self.votes[value as usize].defined);
        passing.sort_by_key(|&value| {
            (self.problem.natures[value as usize] != Nature::Ordinary, !self.votes[value as usize].dirty)
        });
        passing.retain(|_| spare.checked_sub(1).inspect(|&left| spare = left).is_some());
        used.append(&mut passing);
        *candidates = used;
    }

    /// Adds to the tail of `pred` what it takes to enter the current node, whose values are resident.
    pub(super) fn join_from(&mut self, pred: NodeId, now: OpId) {
        let Analysis { flow, live, .. } = self.problem.analysis;
        if flow.nodes[pred as usize].idle {
            return;
        }
        self.mark_all(live.live_in.of(self.node).iter().copied());
        let mut exit = std::mem::take(&mut self.exits[pred as usize]);
        for held in exit.iter_mut().filter(|held| {
            self.marks[held.value as usize] == self.mark && self.resident.get(held.value).is_none()
        }) {
            if self.votes[held.value as usize].held == self.votes[held.value as usize].defined {
                self.evicted_by[held.value as usize] = self.busiest_op(now);
            }
            if std::mem::take(&mut held.dirty) {
                self.spills.stores.push(Transfer {
                    value: held.value,
                    node: pred,
                    at: Moment::Tail,
                    trigger: self.evicted_by[held.value as usize],
                });
            }
        }
        self.mark_all(exit.iter().map(|held| held.value));
        for value in live.live_out(pred) {
            if !self.is_marked(value) && self.resident.get(value).is_some() {
                self.peaks[pred as usize] += 1;
                self.spills.loads.push(Transfer {
                    value,
                    node: pred,
                    at: Moment::Tail,
                    trigger: self.evicted_by[value as usize],
                });
            }
        }
        self.exits[pred as usize] = exit;
    }

    /// The operation to blame for what is evicted at `entry`: the one of highest need, if a loop starts there.
    pub(super) fn busiest_op(&self, entry: OpId) -> OpId {
        self.problem
            .analysis
            .flow
            .loop_headed_by(self.node)
            .map_or(entry, |id| self.loop_needs[id as usize].1)
    }

    /// Makes the registers hold what the nodes that were entered earlier start with, and what is anchored.
    pub(super) fn prepare_exit(&mut self, last: OpId) {
        let Analysis { flow, live, .. } = self.problem.analysis;
        let node = self.node;
        let targets = || flow.succs.of(node).iter().map(|link| link.node).filter(|&target| target <= node);
        // Lanes that stop here leave an anchored value where it is now.
        let next = self.problem.analysis.program.ops_of(node).end;
        let is_anchored =
            |value: &ValueId| live.values[*value as usize].anchored && self.rater().is_pinned(*value, next);
        let anchored =
            live.live_out(node).take_while(|_| !self.problem.analysis.anchors.is_empty()).filter(is_anchored);
        let mut missing: Vec<ValueId> = anchored.collect();
        if targets().next().is_none() && missing.is_empty() {
            return;
        }
        let tail_op = self
            .problem
            .analysis
            .tail_cells(node)
            .iter()
            .filter(|cell| !cell.is_hole() && live.values[cell.value() as usize].takes_room);
        for target in targets() {
            if let Some(id) = flow.loop_headed_by(target) {
                self.ended_with[id as usize] = Some(self.resident.held().map(|held| held.value).collect());
            }
            let entry = std::mem::take(&mut self.entries[target as usize]);
            self.mark_all(entry.iter().copied());
            for &value in live.live_in.of(target) {
                if !self.is_marked(value)
                    && let Some(Held { dirty: true, .. }) = self.resident.get(value)
                {
                    self.spills.stores.push(Transfer {
                        value,
                        node,
                        at: Moment::Tail,
                        trigger: self.evicted_by[value as usize],
                    });
                    self.resident.set(Held { value, dirty: false }, last);
                }
            }
            self.mark_all(live.live_out(node));
            missing.extend(entry.iter().filter(|&&value| self.marks[value as usize] == self.mark));
            self.entries[target as usize] = entry;
        }
        missing.retain(|&value| !tail_op.clone().any(|cell| cell.is_fresh() && cell.value() == value));
        missing.sort_unstable();
        missing.dedup();
        missing.retain(|&value| !self.resident.hold(value));
        let mut reserve = missing.len() as u32;
        for cell in tail_op {
            reserve += u32::from(!self.resident.hold(cell.value()) && !missing.contains(&cell.value()));
        }
        self.evict_down_to(self.problem.target().saturating_sub(reserve), last, Moment::Tail);
        for value in missing {
            self.load(value, Moment::Tail);
            self.resident.set(Held { value, dirty: false }, last);
            self.resident.hold(value);
        }
    }
}
