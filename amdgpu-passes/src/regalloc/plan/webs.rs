//! Webs: the values that tuple operands tie to neighbouring places.

use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::lists::{Groups, Lists};
use crate::regalloc::analysis::liveness::Value;
use crate::regalloc::analysis::program::{Access, Cell, OpId, ValueId};
use crate::regalloc::places::{Place, Starts};
use crate::regalloc::wishes::BankWishes;
use std::ops::Range;

/// The index of a web.
pub type WebId = u32;

/// The web of a value that the scan places when it gets there.
pub const NO_WEB: WebId = u32::MAX;

/// Values whose places follow from one base.
#[derive(Clone, Debug)]
pub struct Web {
    /// The unit at the base.
    pub unit: u32,
    /// The places from the base to its last value.
    pub width: u16,
    pub starts: Starts,
    /// Its entries in [`Webs::runs`].
    pub runs: Range<u32>,
    /// From its first moment to its last.
    pub span: Range<OpId>,
    /// The sum of its values' lives.
    pub area: u64,
    /// Whether the code names its place, which is then `unit`.
    pub fixed: bool,
    /// Whether one of its values can't be moved.
    pub anchored: bool,
}

/// Neighbouring places of a web that are taken for the same stretch.
#[derive(Clone, Debug)]
pub struct Run {
    pub offset: u8,
    pub len: u8,
    pub during: Range<OpId>,
}

impl Run {
    /// The part of its stretch that is in `during`.
    pub fn within(&self, during: &Range<OpId>) -> Range<OpId> {
        self.during.start.max(during.start)..self.during.end.min(during.end)
    }
}

/// A copy that vanishes if a web's base is `distance` places above that of `other`.
#[derive(Clone, Copy, Debug)]
pub struct Affinity {
    pub other: WebId,
    pub distance: i16,
    pub weight: u32,
}

/// The webs of a bank.
#[derive(Debug)]
pub struct Webs {
    pub webs: Vec<Web>,
    pub of_value: Vec<WebId>,
    pub members: Lists<ValueId>,
    pub runs: Vec<Run>,
    pub affinities: Lists<Affinity>,
    /// The bases that the caller has asked for.
    pub wished: Vec<(WebId, Place)>,
    /// The first of each pair should keep off the places of the second.
    pub apart: Vec<(WebId, WebId)>,
}

impl Webs {
    /// Finds the webs. Unless `all`, a lone dword that stays in its node and is not copied gets none:
    /// such values are most of a function, and the scan places them as well as a plan would.
    pub fn new(analysis: &Analysis, wishes: &BankWishes, all: bool) -> Self {
        let Analysis { program, live, .. } = analysis;
        let count = live.values.len();
        let mut groups = Groups::new(count);
        let mut planned = vec![all; count];
        // An access to one place demands nothing that its value's definition has not, except that VCC
        // can't be taken apart.
        let has_vcc = !program.special_units.is_empty();
        let binds =
            |access: &&Access| (access.len > 1 || has_vcc && !access.starts.vcc) && !access.is_fixed();
        let mut demands = Vec::with_capacity(program.len() / 2);
        for access in program.accesses.iter().filter(binds) {
            let cells = program.cells_of(access);
            let values = cells.iter().filter(|cell| !cell.is_hole()).map(|cell| cell.value());
            if let Some(leader) = groups.join_all(values) {
                // A half that is read as a dword must be born in the right half of one.
                // Only the scan gives out VCC.
                let is_mask = has_vcc && access.starts.vcc && wishes.vcc[access.reg as usize];
                planned[leader as usize] |=
                    access.len > program.per_dword && !is_mask || cells.contains(&Cell::HOLE);
                demands.push((leader, access));
            }
        }
        let leaders = groups.into_leaders();
        let values_of = |reg: u32| {
            (0..count as ValueId)
                .filter(move |&id| analysis.definition(id).is_some_and(|access| access.reg == reg))
        };
        let wished =
            wishes.places.iter().map(|&(reg, _)| reg).chain(wishes.apart.iter().flat_map(|&(a, b)| [a, b]));
        wished.flat_map(values_of).for_each(|value| planned[value as usize] = true);
        let copies = copies(analysis);
        for &(to, from, _) in &copies {
            (planned[to as usize], planned[from as usize]) = (true, true);
        }
        let needs_plan = |value: &Value| value.global | value.fixed;
        let halves = leaders.iter().enumerate().take_while(|_| program.per_dword == 2);
        for (id, &leader) in halves.filter(|&(id, &leader)| leader as usize != id) {
            // The halves of a dword that are born apart must find each other.
            let (half, first) = (&live.values[id], &live.values[leader as usize]);
            planned[leader as usize] |=
                planned[id] || needs_plan(half) || needs_plan(first) || half.def != first.def;
        }

        let mut of_value = vec![NO_WEB; count];
        let mut members = Vec::with_capacity(count);
        let mut web_count = 0;
        for (id, (&leader, value)) in (0..).zip(leaders.iter().zip(&live.values)) {
            let leader = leader as usize;
            if (planned[leader] | needs_plan(value)) && live.life(id).next().is_some() {
                if of_value[leader] == NO_WEB {
                    of_value[leader] = web_count;
                    web_count += 1;
                }
                of_value[id as usize] = of_value[leader];
                members.push((of_value[leader], id));
            }
        }
        let members = Lists::group(web_count as usize, &members);
        let mut runs = Vec::with_capacity(members.items().len());
        let mut webs: Vec<Web> =
            (0..web_count).map(|web| Web::new(analysis, members.of(web), &mut runs)).collect();
        for (value, access) in demands {
            if let Some(web) = webs.get_mut(of_value[value as usize] as usize) {
                web.starts = web.starts.and(web.demand(access));
            }
        }

        let mut affinities = Vec::with_capacity(2 * copies.len());
        for (to, from, weight) in copies {
            let place = |value: ValueId| {
                let web = of_value[value as usize];
                Some((web, (live.values[value as usize].unit - webs.get(web as usize)?.unit) as i16))
            };
            if let (Some((to, to_offset)), Some((from, from_offset))) = (place(to), place(from))
                && to != from
            {
                affinities.push((to, Affinity { other: from, distance: from_offset - to_offset, weight }));
                affinities.push((from, Affinity { other: to, distance: to_offset - from_offset, weight }));
            }
        }
        let webs_of =
            |reg: u32| values_of(reg).map(|value| of_value[value as usize]).filter(|&web| web != NO_WEB);
        let base = |reg: u32, web: WebId, place: Place| {
            (web, place + (webs[web as usize].unit - program.regs[reg as usize].first) as Place)
        };
        let wished = wishes
            .places
            .iter()
            .flat_map(|&(reg, place)| webs_of(reg).map(move |web| base(reg, web, place)))
            .collect();
        let apart = wishes
            .apart
            .iter()
            .flat_map(|&(a, b)| webs_of(a).flat_map(move |a| webs_of(b).flat_map(move |b| [(a, b), (b, a)])))
            .collect();
        Self {
            wished,
            apart,
            affinities: Lists::group(webs.len(), &affinities),
            webs,
            of_value,
            members,
            runs,
        }
    }

    /// The web of `value`, if it has one.
    #[inline]
    pub fn of(&self, value: ValueId) -> Option<&Web> {
        self.webs.get(self.of_value[value as usize] as usize)
    }

    pub fn runs_of(&self, web: &Web) -> &[Run] {
        &self.runs[web.runs.start as usize..web.runs.end as usize]
    }
}

/// The result, source and weight of each copy.
fn copies(Analysis { program, .. }: &Analysis) -> Vec<(ValueId, ValueId, u32)> {
    let copy = |(op, weight): (OpId, u32)| {
        let (to, from) = program.cells_of_op(op).split_at(program.accesses_of(op)[0].len.into());
        let (to, from) = to.iter().zip(from).find(|(_, from)| from.is_read())?;
        Some((to.value(), from.value(), weight))
    };
    program.live_copies().filter_map(copy).collect()
}

impl Web {
    fn new(analysis @ Analysis { live, .. }: &Analysis, members: &[ValueId], runs: &mut Vec<Run>) -> Self {
        let values = || members.iter().map(|&value| &live.values[value as usize]);
        let unit = values().map(|value| value.unit).min().unwrap_or(0);
        let first_run = runs.len();
        let mut web = Self {
            unit,
            width: 1,
            starts: Starts::ANYWHERE,
            runs: 0..0,
            span: Range { start: OpId::MAX, end: 0 },
            area: 0,
            fixed: false,
            anchored: false,
        };
        for (&id, value) in members.iter().zip(values()) {
            let offset = (value.unit - unit) as u8;
            (web.fixed, web.anchored) = (web.fixed | value.fixed, web.anchored | value.anchored);
            web.width = web.width.max(u16::from(offset) + 1);
            for during in live.life(id) {
                web.span = web.span.start.min(during.start)..web.span.end.max(during.end);
                web.area += during.len() as u64;
                let extends = |run: &&mut Run| run.during == during && run.offset + run.len == offset;
                match runs[first_run..].iter_mut().rev().take(4).find(extends) {
                    Some(run) => run.len += 1,
                    None => runs.push(Run { offset, len: 1, during }),
                }
            }
        }
        web.runs = first_run as u32..runs.len() as u32;
        if let Some(definition) = analysis.definition(members[0]) {
            web.starts = web.starts.and(web.demand(definition));
        }
        web
    }

    /// The bases that put `access`, which has some of its values, at a legal place.
    #[inline]
    fn demand(&self, access: &Access) -> Starts {
        access.starts.shifted(self.unit.wrapping_sub(access.unit) as i16)
    }
}
