//! Chooses a place for each web before the scan starts, so that it seldom has to move anything.
//!
//! Webs are packed like boxes into the rectangle of places and time: the hardest first, each as low as
//! it fits. The plan is only advice. Where a web fits nowhere it gets the place with the fewest
//! conflicts, and the scan resolves them with copies.

mod order;
pub mod pairs;
pub mod timeline;
pub mod webs;

pub use order::Order;

use super::analysis::Analysis;
use super::analysis::program::{OpId, ValueId};
use super::assign::Problem;
use super::bank::{Bank, Room};
use super::places::{NOWHERE, PAGE, Page, Place};
use pairs::{Pairs, Penalties};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::ops::Range;
use timeline::{Timeline, longest_fit};
use webs::{Run, Web, WebId, Webs};

/// What to spend spare registers on. The default is nothing, which packs tightest.
#[derive(Debug, Default)]
pub struct Comfort {
    pub pairs: Pairs,
    /// For how many operations a place that has come free is best left alone.
    pub rest: OpId,
    /// Whether the plan heeds that too, which it can't beside `pairs`. The scan always can, since it takes only what the plan has left.
    pub plans_rest: bool,
    /// Whether VCC rests too. It makes the code shorter, which is worth more unless reading a fresh mask takes a wait.
    pub rests_vcc: bool,
}

/// A base for each web.
#[derive(Clone, Debug)]
pub struct Plan {
    /// [`NOWHERE`] for a web that has none.
    pub bases: Vec<Place>,
    pub timeline: Timeline,
    /// The webs that fit nowhere.
    pub misfits: Vec<WebId>,
    /// The bases in turn of the webs whose base is [`HOPS`].
    legs: FxHashMap<WebId, SmallVec<[Leg; 4]>>,
}

/// The base of a web that has several.
pub const HOPS: Place = NOWHERE - 1;

/// Beyond this many, planning the hops of a web is not worth the time.
const MOST_HOPS: usize = 64;

#[derive(Clone, Debug)]
struct Leg {
    during: Range<OpId>,
    base: Place,
}

impl Plan {
    /// The place planned for `value` just after `now`.
    #[inline(always)]
    pub fn place(&self, analysis: &Analysis, webs: &Webs, value: ValueId, now: OpId) -> Option<Place> {
        let web = webs.of_value[value as usize] as usize;
        let base = match *self.bases.get(web)? {
            NOWHERE => return None,
            HOPS => self.leg_base(web as WebId, now)?,
            base => base,
        };
        Some(base + (analysis.live.values[value as usize].unit - webs.webs[web].unit) as Place)
    }

    #[cold]
    fn leg_base(&self, web: WebId, now: OpId) -> Option<Place> {
        self.legs[&web].iter().find(|leg| now < leg.during.end).map(|leg| leg.base)
    }
}

/// Packs webs one at a time.
pub struct Packer<'a> {
    analysis: &'a Analysis,
    comfort: &'a Comfort,
    webs: &'a Webs,
    bank: &'a Bank,
    room: &'a Room,
    /// The fixed places that some web is copied to or from.
    coveted: Page,
    plan: Plan,
}

impl<'a> Packer<'a> {
    /// Starts with only the fixed registers, the calls and the caller's wishes booked.
    pub fn new(&Problem { analysis, webs, bank, room, comfort, .. }: &Problem<'a>) -> Self {
        let timeline = Timeline::new(analysis.program.len());
        let plan = Plan {
            bases: vec![NOWHERE; webs.webs.len()],
            timeline,
            misfits: Vec::new(),
            legs: FxHashMap::default(),
        };
        let mut packer = Self { analysis, comfort, webs, bank, room, coveted: Page::EMPTY, plan };
        for call in &analysis.live.across_calls {
            let clobbered = &analysis.program.clobbers[call.clobbers as usize];
            for (page, &places) in clobbered.0.iter().enumerate().take(room.pages) {
                packer.plan.timeline.book(page, places, call.op..call.op + 1);
            }
        }
        for (id, web) in (0..).zip(&webs.webs).filter(|(_, web)| web.fixed) {
            packer.book(id, web.unit as Place);
            if !webs.affinities.of(id).is_empty() && (web.unit as usize) < PAGE {
                packer.coveted |= Page::range(web.unit as usize..web.unit as usize + usize::from(web.width));
            }
        }
        for &(id, base) in &webs.wished {
            let page = usize::from(base) / PAGE;
            if packer.plan.bases[id as usize] == NOWHERE
                && packer.free(&webs.webs[id as usize], page).has(base.into())
            {
                packer.book(id, base);
            }
        }
        packer
    }

    /// Books the best base at which `id` fits, if there is one.
    pub fn place(&mut self, id: WebId) -> bool {
        if self.plan.bases[id as usize] != NOWHERE {
            return true;
        }
        let base = self.rested_base(id).or_else(|| {
            let web = &self.webs.webs[id as usize];
            let first_page = self.free(web, 0);
            let free = |page: usize| if page == 0 { first_page } else { self.free(web, page) };
            self.shared_base(id, free).or_else(|| self.lowest_base(id, free))
        });
        base.inspect(|&base| self.book(id, base)).is_some()
    }

    /// Books a way through the gaps for a web that fits nowhere, with as few hops as it can.
    pub fn force(&mut self, id: WebId) {
        self.plan.misfits.push(id);
        let web = &self.webs.webs[id as usize];
        if web.anchored || !self.hop(id) && web.width > self.bank.per_dword {
            self.overlap(id);
        }
    }

    /// Splits the life of `id` into legs that each fit somewhere. Books nothing if some moment has no room.
    fn hop(&mut self, id: WebId) -> bool {
        let web = &self.webs.webs[id as usize];
        let mut legs = SmallVec::<[Leg; 4]>::new();
        let mut start = web.span.start;
        while start < web.span.end {
            // The move stands before the operation that wants the old place, so the new one is needed by then.
            let mut from = if legs.is_empty() { start } else { start - 1 };
            let base_until = |from: OpId, end: OpId| {
                (0..self.room.pages).find_map(|page| {
                    Some(
                        (page * PAGE + self.free_while(web, page, |run| run.within(&(from..end))).first()?)
                            as Place,
                    )
                })
            };
            if base_until(from, start + 1).is_none() {
                from = start;
            }
            let longest = longest_fit(start + 1..web.span.end + 1, |end| base_until(from, end));
            let Some((base, end)) = longest.filter(|_| legs.len() < MOST_HOPS) else { return false };
            legs.push(Leg { during: from..end, base });
            start = end;
        }
        for leg in &legs {
            self.book_during(id, leg.base, leg.during.clone());
        }
        self.plan.bases[id as usize] = HOPS;
        self.plan.legs.insert(id, legs);
        true
    }

    /// Books the base at which `id` meets the fewest bookings.
    fn overlap(&mut self, id: WebId) {
        let web = &self.webs.webs[id as usize];
        let mut best = (u32::MAX, NOWHERE);
        for page in 0..self.room.pages {
            let mut conflicts = [0u32; PAGE];
            for run in self.webs.runs_of(web) {
                let booked = self.plan.timeline.booked(page, run.during.clone());
                for offset in run.offset..run.offset + run.len {
                    booked.lowered(offset.into()).iter().for_each(|base| conflicts[base] += 1);
                }
            }
            for base in self.legal(web, page).iter() {
                if conflicts[base] <= best.0 {
                    best = (conflicts[base], (page * PAGE + base) as Place);
                }
            }
        }
        if best.1 != NOWHERE {
            self.book(id, best.1);
        }
    }

    fn book(&mut self, id: WebId, base: Place) {
        self.plan.bases[id as usize] = base;
        self.book_during(id, base, 0..OpId::MAX);
    }

    fn book_during(&mut self, id: WebId, base: Place, during: Range<OpId>) {
        for run in self.webs.runs_of(&self.webs.webs[id as usize]) {
            self.plan.timeline.book_run(base + Place::from(run.offset), run.len.into(), run.within(&during));
        }
    }

    #[inline(always)]
    fn legal(&self, web: &Web, page: usize) -> Page {
        let mut legal = web.starts.on_page(page) & self.room.open.0[page].runs(web.width.into());
        if let Some(vcc) = self.bank.vcc.filter(|_| web.starts.vcc && page == 0) {
            legal.insert(vcc.into());
        }
        legal
    }

    /// The bases on `page` at which `web` meets no booking.
    fn free(&self, web: &Web, page: usize) -> Page {
        self.free_while(web, page, |run| run.during.clone())
    }

    /// Those of them that are not in use just before or after either.
    fn rested(&self, web: &Web, page: usize) -> Page {
        let (rest, ops) = (self.comfort.rest, self.analysis.program.len() as OpId);
        self.free_while(web, page, |run| {
            run.during.start.saturating_sub(rest)..(run.during.end + rest).min(ops)
        })
    }

    #[inline]
    fn free_while(&self, web: &Web, page: usize, during: impl Fn(&Run) -> Range<OpId>) -> Page {
        let mut free = self.legal(web, page);
        for run in self.webs.runs_of(web) {
            if free.is_empty() {
                break;
            }
            free &= (!self.plan.timeline.booked(page, during(run)))
                .runs(run.len.into())
                .lowered(run.offset.into());
        }
        free
    }

    /// The lowest rested base, for a web that has nothing else to ask. Most have not, and this takes one query.
    fn rested_base(&self, id: WebId) -> Option<Place> {
        let web = &self.webs.webs[id as usize];
        let has_wishes =
            !self.webs.affinities.of(id).is_empty() || !self.webs.apart.is_empty() || web.anchored;
        if !self.comfort.plans_rest || has_wishes || self.room.cheap.0[0] != self.room.open.0[0] {
            return None;
        }
        (self.rested(web, 0) & self.room.open.0[0]).first().map(|base| base as Place)
    }

    /// The free base that saves the most copies to webs that have a place.
    fn shared_base(&self, id: WebId, free: impl Fn(usize) -> Page) -> Option<Place> {
        if self.webs.affinities.of(id).is_empty() {
            return None;
        }
        let mut wishes = SmallVec::<[(Place, u64); 8]>::new();
        for affinity in self.webs.affinities.of(id) {
            let other = self.plan.bases[affinity.other as usize];
            let Some(base) = other.checked_add_signed(affinity.distance).filter(|_| other < HOPS) else {
                continue;
            };
            match wishes.iter_mut().rev().take(16).find(|wish| wish.0 == base) {
                Some(wish) => wish.1 += u64::from(affinity.weight),
                None => wishes.push((base, affinity.weight.into())),
            }
        }
        wishes.sort_by_key(|&(_, weight)| Reverse(weight));
        let mut known = (usize::MAX, Page::EMPTY);
        wishes.into_iter().map(|(base, _)| base).find(|&base| {
            let page = usize::from(base) / PAGE;
            if known.0 != page && page < self.room.pages {
                known = (page, free(page));
            }
            known.0 == page && known.1.has(base.into())
        })
    }

    fn lowest_base(&self, id: WebId, free: impl Fn(usize) -> Page) -> Option<Place> {
        let web = &self.webs.webs[id as usize];
        let mut dear = None;
        for page in 0..self.room.pages {
            let mut free = free(page);
            if let Some(vcc) = self.bank.vcc {
                free.remove(vcc.into());
            }
            for &(_, other) in self.webs.apart.iter().filter(|pair| pair.0 == id) {
                let first = usize::from(self.plan.bases[other as usize]).wrapping_sub(page * PAGE).min(PAGE);
                free = free.prefer(
                    (!Page::range(first..first + usize::from(self.webs.webs[other as usize].width)))
                        .runs(web.width.into()),
                );
            }
            if web.anchored && page == 0 {
                // It chooses before the webs that want those places.
                free = free.prefer((!self.coveted).runs(web.width.into()));
            }
            let is_all_cheap = self.room.cheap.0[page] == self.room.open.0[page];
            let cheap =
                if is_all_cheap { free } else { free & self.room.cheap.0[page].runs(web.width.into()) };
            let lowest = |set: Page| {
                Some(
                    (page * PAGE
                        + self
                            .most_comfortable(id, page, self.with_room_for_partners(id, page, set))
                            .first()?) as Place,
                )
            };
            if !cheap.is_empty() {
                return lowest(cheap);
            }
            dear = dear.or_else(|| lowest(free));
        }
        dear
    }

    /// Narrows `bases` to those in the best banks, or else to those that are not in use just before or after.
    fn most_comfortable(&self, id: WebId, page: usize, mut bases: Page) -> Page {
        let (web, Comfort { pairs, plans_rest, .. }) = (&self.webs.webs[id as usize], self.comfort);
        if !pairs.is_empty() {
            let mut penalties = Penalties::default();
            for &value in self.webs.members.of(id) {
                let offset = (self.analysis.live.values[value as usize].unit - web.unit) as usize;
                pairs.weigh(
                    value,
                    offset,
                    |rival| self.plan.place(self.analysis, self.webs, rival, web.span.start),
                    &mut penalties,
                );
            }
            bases = pairs.narrow(bases, &penalties);
        } else if *plans_rest {
            bases = bases.prefer(self.rested(web, page));
        }
        bases
    }

    /// Narrows `bases` to those that leave the webs which `id` is copied to and from a base to match.
    fn with_room_for_partners(&self, id: WebId, page: usize, mut bases: Page) -> Page {
        let mut asked = SmallVec::<[WebId; 4]>::new();
        for affinity in self.webs.affinities.of(id) {
            if self.plan.bases[affinity.other as usize] == NOWHERE
                && asked.len() < 4
                && !asked.contains(&affinity.other)
            {
                asked.push(affinity.other);
                let free = self.free(&self.webs.webs[affinity.other as usize], page);
                bases = bases.prefer(free.shifted(affinity.distance));
            }
        }
        bases
    }
}

/// Packs the webs in `order`. With none, it packs only those that the scan can't move.
pub fn plan(problem: &Problem<'_>, order: Option<Order>) -> Plan {
    let mut packer = Packer::new(problem);
    for id in order.unwrap_or(Order::Width).of(problem.webs) {
        if (order.is_some() || problem.webs.webs[id as usize].anchored) && !packer.place(id) {
            packer.force(id);
        }
    }
    packer.plan
}
