//! Makes the places of values agree across edges.
//!
//! The first edge into a node sets the node's entry places. For each later edge the values move there
//! before the source's tail, which is also the only way to serve a frozen edge. What is still out of
//! place after that moves on the edge itself.

use super::{Move, Scan, Spot, Stuck};
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::flow::{Link, NodeId};
use crate::regalloc::analysis::program::{OpId, ValueId};
use crate::regalloc::places::{NOWHERE, Place, Places};
use crate::report::Cause;

/// An edge on which some values that its target expects are undefined.
pub struct Absent {
    from: NodeId,
    /// Their indices in `Scan::entries`.
    entries: Vec<u32>,
    /// The places that hold other values in the source's tail.
    taken: Places,
}

impl Scan<'_> {
    /// The values that enter `node`, each with its index in `Scan::entries`.
    fn entering(&self, node: NodeId) -> impl Iterator<Item = (usize, ValueId)> + Clone + use<'_> {
        let live_in = &self.problem.analysis.live.live_in;
        live_in.range(node).zip(live_in.of(node).iter().copied())
    }

    /// The places that the entry of `node` has given out.
    fn entry_places(&self, node: NodeId) -> Places {
        let mut places = Places::default();
        let range = self.problem.analysis.live.live_in.range(node);
        self.entries[range].iter().filter(|&&place| place != NOWHERE).for_each(|&place| places.insert(place));
        places
    }

    /// Loads the registers with the entry places of the current node.
    pub(super) fn enter(&mut self) -> Result<(), Stuck> {
        let live_in = &self.problem.analysis.live.live_in;
        let node = self.node;
        self.entered[node as usize] = true;
        let (values, pages) = (live_in.of(node), self.problem.room.pages);
        if self.carried != Some(node) {
            if self.entries[live_in.range(node)].contains(&NOWHERE) {
                self.settle(node, |_, _| true)?;
            }
            for (&value, &place) in values.iter().zip(&self.entries[live_in.range(node)]) {
                if self.registers.place(value) != place {
                    self.registers.lift(value);
                    self.registers.vacate(place);
                    self.registers.put(value, place);
                }
            }
        }
        if self.registers.taken.count() as usize > values.len() {
            let others = self.registers.taken.without(&self.entry_places(node));
            others.iter().for_each(|place| self.registers.vacate(place));
        }
        self.out.entered_with.extend_from_slice(&self.registers.taken.0[..pages]);
        Ok(())
    }

    /// Gives an entry place to each value of `node` that has none and is `wanted`: where it is now if possible.
    fn settle(&mut self, node: NodeId, wanted: impl Fn(&Self, ValueId) -> bool) -> Result<(), Stuck> {
        let program = &self.problem.analysis.program;
        let open = |&(index, value): &(usize, ValueId)| self.entries[index] == NOWHERE && wanted(self, value);
        let mut unsettled: Vec<_> = self.entering(node).filter(open).collect();
        if unsettled.is_empty() {
            return Ok(());
        }
        let mut given = self.entry_places(node);
        let now = program.node_starts[node as usize];
        // A value that can't move must find its place open, even if it arrives later.
        for (index, place) in
            self.entering(node).filter_map(|(index, value)| Some((index, self.only_place(value)?)))
        {
            if given.has(place) && self.entries[index] != place {
                return Err(Stuck(now));
            }
            given.insert(place);
        }
        unsettled.retain(|&(index, value)| {
            let current = Some(self.registers.place(value))
                .filter(|&place| place != NOWHERE && node != self.node && !given.has(place));
            let kept = self.only_place(value).or(current);
            if let Some(place) = kept {
                self.entries[index] = place;
                given.insert(place);
            }
            kept.is_none()
        });
        for (index, value) in unsettled {
            let place = self
                .new_place(value, now, |page| self.problem.room.open.0[page] & !given.0[page])
                .ok_or(Stuck(now))?;
            self.entries[index] = place;
            given.insert(place);
        }
        Ok(())
    }

    /// Sets the entry places of a loop's header to the plan, so that the moves back to it stay out of the loop.
    fn plan_loop_entry(&mut self, header: NodeId) {
        self.now = self.problem.analysis.program.node_starts[header as usize];
        let mut given = Places::default();
        let live_in = &self.problem.analysis.live.live_in;
        for fixed in [true, false] {
            for (index, &value) in live_in.range(header).zip(live_in.of(header)) {
                let planned = self
                    .planned(value)
                    .filter(|&place| self.only_place(value).is_some() == fixed && !given.has(place));
                if let Some(place) = planned {
                    self.entries[index] = place;
                    given.insert(place);
                }
            }
        }
    }

    /// Moves the values to where the most pressing successor expects them. `now` is the last operation done.
    pub(super) fn conform(&mut self, now: OpId) {
        let flow = &self.problem.analysis.flow;
        let succs = flow.succs.of(self.node);
        if let [only] = succs
            && !self.entered[only.node as usize]
            && flow.loop_headed_by(only.node).is_some()
            && !flow.nodes[self.node as usize].idle
        {
            self.plan_loop_entry(only.node);
            self.entered[only.node as usize] = true;
        }
        let urgency = |link: &&Link| (link.frozen, link.node <= self.node);
        let Some(link) = succs.iter().filter(|link| self.entered[link.node as usize]).max_by_key(urgency)
        else {
            return;
        };
        if self.agrees_with(link.node)
            || self.settle(link.node, |scan, value| scan.registers.place(value) != NOWHERE).is_err()
        {
            return;
        }
        let mut moves = self.moves_into(link.node);
        let is_blocked = |step: &Move| {
            self.registers.holder(step.to).is_some_and(|holder| self.only_place(holder).is_some())
        };
        moves.retain(|step| !is_blocked(step));
        if moves.is_empty() {
            return;
        }
        let taken = self.registers.taken.clone();
        moves.iter().for_each(|step| _ = self.registers.lift(step.value));
        let mut displaced = Vec::new();
        for step in &moves {
            if let Some(holder) = self.registers.holder(step.to) {
                displaced.push((holder, self.registers.lift(holder)));
            }
            self.registers.put(step.value, step.to);
        }
        for (value, from) in displaced {
            let free = self.problem.room.open.without(&self.registers.taken);
            // A value that left VCC may have taken the last place; then this one goes there.
            let vacated =
                || moves.iter().map(|step| step.from).find(|&place| !self.registers.taken.has(place));
            let to = self.new_place(value, now, |page| free.0[page]).or_else(vacated).unwrap_or(from);
            self.registers.put(value, to);
            moves.push(Move { value, from, to });
        }
        self.shuffle(Spot::Tail, moves, taken, Cause::Join);
    }

    /// Whether every value that enters `node` is where the node expects it.
    #[inline]
    fn agrees_with(&self, node: NodeId) -> bool {
        let live_in = &self.problem.analysis.live.live_in;
        live_in
            .of(node)
            .iter()
            .zip(&self.entries[live_in.range(node)])
            .all(|(&value, &place)| self.registers.place(value) == place && place != NOWHERE)
    }

    fn moves_into(&self, node: NodeId) -> Vec<Move> {
        let moves = self.entering(node).map(|(index, value)| Move {
            value,
            from: self.registers.place(value),
            to: self.entries[index],
        });
        moves.filter(|step| step.from != step.to && step.from != NOWHERE && step.to != NOWHERE).collect()
    }

    /// Passes the values on to the successors. `last` is the node's last operation.
    pub(super) fn leave(&mut self, last: OpId) -> Result<(), Stuck> {
        let Analysis { flow, program, live, .. } = self.problem.analysis;
        for link in flow.succs.of(self.node) {
            let first_edge = !std::mem::replace(&mut self.entered[link.node as usize], true);
            let (values, range) = (live.live_in.of(link.node), live.live_in.range(link.node));
            if first_edge {
                let entries = self.entries[range.clone()].iter_mut();
                entries.zip(values).for_each(|(entry, &value)| *entry = self.registers.place(value));
            }
            let agrees = match first_edge {
                true => !self.entries[range.clone()].contains(&NOWHERE),
                false => self.agrees_with(link.node),
            };
            if agrees {
                self.carried = (link.node == self.node + 1).then_some(link.node).or(self.carried);
                continue;
            }
            let is_absent = |&(_, &value): &(usize, &ValueId)| self.registers.place(value) == NOWHERE;
            let absent: Vec<_> = range.zip(values).filter(is_absent).map(|(index, _)| index as u32).collect();
            if !first_edge {
                self.settle(link.node, |scan, value| scan.registers.place(value) != NOWHERE)?;
                let moves = self.moves_into(link.node);
                if link.frozen && !moves.is_empty() {
                    return Err(Stuck(last));
                }
                self.shuffle(Spot::Edge(link.node), moves, self.registers.taken.clone(), Cause::Join);
            }
            if link.real && !absent.is_empty() {
                let mut taken = self.registers.taken.clone();
                for index in program.access_range(last) {
                    let base = self.out.accesses[index];
                    (0..program.accesses[index].len.into())
                        .filter(|_| base != NOWHERE)
                        .for_each(|offset: Place| taken.insert(base + offset));
                }
                self.absent.push(Absent { from: self.node, entries: absent, taken });
            }
        }
        Ok(())
    }

    pub(super) fn find_blanks(&mut self) {
        for Absent { from, entries, taken } in &self.absent {
            let places = entries.iter().map(|&index| self.entries[index as usize]);
            self.out.blanks.extend(places.filter(|&place| !taken.has(place)).map(|place| (*from, place)));
        }
        self.out.blanks.sort_unstable();
        self.out.blanks.dedup();
    }
}
