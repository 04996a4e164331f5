//! Picks among the places that are free.

use super::{Problem, Scan};
use crate::regalloc::analysis::program::{Access, Cell, OpId, OpKind, ValueId};
use crate::regalloc::places::{NOWHERE, PAGE, Page, Place, Starts};
use crate::regalloc::plan::pairs::Penalties;
use crate::regalloc::plan::timeline::longest_fit;
use std::ops::Range;

impl Scan<'_> {
    /// The place planned for `value`; a fixed value's is its own.
    #[inline(always)]
    pub(super) fn planned(&self, value: ValueId) -> Option<Place> {
        self.plan.place(self.problem.analysis, self.problem.webs, value, self.now)
    }

    /// The one place that `value` may have, if it can't be moved.
    #[inline]
    pub(super) fn only_place(&self, value: ValueId) -> Option<Place> {
        let found = &self.problem.analysis.live.values[value as usize];
        if found.fixed || found.anchored { self.planned(value) } else { None }
    }

    /// The one base that `access` may have, if it has a value that can't be moved.
    pub(super) fn only_base(&self, access: &Access) -> Option<Place> {
        let mut cells =
            (0..).zip(self.problem.analysis.program.cells_of(access)).filter(|(_, cell)| !cell.is_hole());
        cells.find_map(|(offset, cell)| Some(self.only_place(cell.value())?.wrapping_sub(offset)))
    }

    /// The base that the plan gives `access`, which has `cells`.
    #[inline(always)]
    pub(super) fn planned_base(&self, access: &Access, cells: &[Cell]) -> Option<Place> {
        if access.is_fixed() {
            return Some(access.unit as Place);
        }
        let first = cells.iter().position(|cell| !cell.is_hole())?;
        self.planned(cells[first].value())?
            .checked_sub(first as Place)
            .filter(|&base| self.is_legal(access, base))
    }

    /// A legal base for an access that has no value.
    pub(super) fn any_base(&self, access: &Access) -> Place {
        let open = |page: usize| {
            self.problem.room.open.0[page].runs(access.len.into()) & access.starts.on_page(page)
        };
        let base =
            (0..self.problem.room.pages).find_map(|page| Some((page * PAGE + open(page).first()?) as Place));
        base.unwrap_or(access.starts.first.max(0) as Place)
    }

    /// A free base for the result `access` of `op`, unless the plan wants one that is not free.
    #[inline(always)]
    pub(super) fn free_base(&self, op: OpId, access: &Access, cells: &[Cell]) -> Option<Place> {
        let Problem { analysis, bank, wants_vcc, .. } = self.problem;
        let len = cells.len();
        let is_free = |base: Place| (base..base + len as Place).all(|place| !self.registers.taken.has(place));
        if let Some(base) = self.planned_base(access, cells) {
            return is_free(base).then_some(base);
        }
        let ends = cells.iter().filter(|cell| !cell.is_hole()).map(|cell| self.life_end(cell.value(), op));
        let during = op..ends.fold(op + 1, OpId::max);
        let is_unbooked = |base: Place| {
            let booked = self.plan.timeline.booked(usize::from(base) / PAGE, during.clone());
            (base..base + len as Place).all(|place| !booked.has(place.into()))
        };
        if analysis.program.ops[op as usize].kind == OpKind::Copy {
            let source = self.out.accesses[analysis.program.access_range(op).start + 1];
            if self.is_legal(access, source)
                && self.problem.room.open.has(source)
                && is_free(source)
                && is_unbooked(source)
            {
                return Some(source);
            }
        }
        if let Some(vcc) = bank.vcc.filter(|_| access.starts.vcc && wants_vcc[access.reg as usize])
            && cells.iter().all(|cell| cell.is_hole() || self.starts_of(cell.value()).vcc)
            && is_free(vcc)
            && !(self.problem.comfort.rests_vcc && self.recent.on_page(0).has(vcc.into()))
            && is_unbooked(vcc)
        {
            return Some(vcc);
        }
        let in_web = !cells[0].is_hole() && self.problem.webs.of(cells[0].value()).is_some();
        let starts = if in_web { self.starts_of(cells[0].value()) } else { access.starts };
        let mut penalties = Penalties::default();
        if !self.problem.comfort.pairs.is_empty() && !cells[0].is_hole() {
            let place_of = |value: ValueId| {
                Some(self.places[value as usize])
                    .filter(|&place| place != NOWHERE)
                    .or_else(|| self.planned(value))
            };
            self.problem.comfort.pairs.weigh(cells[0].value(), 0, place_of, &mut penalties);
        }
        let free = |page: usize| (self.problem.room.open.0[page] & !self.registers.taken.0[page]).runs(len);
        self.best_of(free, [starts, access.starts], len, during, &penalties)
    }

    /// Where `value` may be, with regard to the rest of its web.
    fn starts_of(&self, value: ValueId) -> Starts {
        let Problem { analysis, webs, .. } = self.problem;
        let rule = webs.of(value).map(|web| (web.starts, web.unit));
        let rule = rule.or_else(|| analysis.definition(value).map(|access| (access.starts, access.unit)));
        let unit = analysis.live.values[value as usize].unit;
        rule.map_or(Starts::ANYWHERE, |(starts, first)| starts.shifted((unit - first) as i16))
    }

    /// The end of the stretch of life that `value` has at `op`.
    #[inline]
    pub(super) fn life_end(&self, value: ValueId, op: OpId) -> OpId {
        let mut ends = self.problem.analysis.live.life(value).map(|stretch| stretch.end);
        ends.find(|&end| end > op).unwrap_or(op + 1)
    }

    /// The best of the bases in `candidates` for `len` places, under the first of `rules` that allows any:
    /// the lowest that the plan leaves alone for all of `during`, or else the one that it leaves alone for longest.
    #[inline(always)]
    fn best_of(
        &self,
        candidates: impl Fn(usize) -> Page,
        rules: [Starts; 2],
        len: usize,
        during: Range<OpId>,
        penalties: &Penalties,
    ) -> Option<Place> {
        for starts in rules {
            let unbooked_until =
                |end: OpId| self.lowest_unbooked(&candidates, starts, len, during.start..end, penalties);
            // Called directly, the first question is inlined. Most are answered by it.
            let best = self
                .lowest_unbooked(&candidates, starts, len, during.clone(), penalties)
                .or_else(|| Some(longest_fit(during.clone(), unbooked_until)?.0));
            if best.is_some() {
                return best;
            }
        }
        None
    }

    /// The lowest and cheapest of those bases that the plan leaves alone for all of `during`.
    #[inline(always)]
    fn lowest_unbooked(
        &self,
        candidates: impl Fn(usize) -> Page,
        starts: Starts,
        len: usize,
        during: Range<OpId>,
        penalties: &Penalties,
    ) -> Option<Place> {
        let Problem { room, comfort, .. } = self.problem;
        let mut dear = None;
        for page in 0..room.pages {
            let unbooked = (!self.plan.timeline.booked(page, during.clone())).runs(len);
            let bases = candidates(page) & starts.on_page(page) & unbooked;
            let lowest = |set: Page| Some((page * PAGE + set.first()?) as Place);
            let cheap = comfort.pairs.narrow(bases & room.cheap.0[page], penalties);
            if let found @ Some(_) = lowest(cheap.prefer(!self.recent.on_page(page))) {
                return found;
            }
            dear = dear.or(lowest(bases));
        }
        dear
    }

    /// The best place among `candidates` for `value`, which has to leave its own at the moment `now`.
    pub(super) fn new_place(
        &self,
        value: ValueId,
        now: OpId,
        candidates: impl Fn(usize) -> Page,
    ) -> Option<Place> {
        let is_candidate = |&place: &Place| candidates(usize::from(place) / PAGE).has(place.into());
        let during = now..self.life_end(value, now);
        let starts = self.starts_of(value);
        let starts = Starts { first: starts.first.max(0), step: 1, ..starts };
        self.planned(value).filter(is_candidate).or_else(|| {
            self.best_of(&candidates, [starts, Starts::ANYWHERE], 1, during, &Penalties::default())
        })
    }
}
