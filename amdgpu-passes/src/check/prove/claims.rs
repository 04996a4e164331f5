//! Claims, and the set of those that are open at the point where the proof stands.

use super::detours::Debt;
use crate::check::lanes::LaneSet;
use crate::check::program::Side;
use crate::check::units::Unit;
use crate::ir::Inst;

/// Whether a lane is active in the stretch at hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activity {
    /// It may or may not be.
    Either,
    /// It is.
    On,
    /// It isn't.
    Off,
}

/// Which lanes of the allocated function's unit a claim is about, by lane number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Numbers {
    /// The first.
    pub start: u8,
    /// The one after the last.
    pub end: u8,
    /// What is known of them if the claim's lane states describe another lane.
    pub foreign: Option<Activity>,
}

impl Numbers {
    /// Every lane.
    pub const ALL: Self = Self { start: 0, end: 64, foreign: None };

    /// Those of them from `start` to before `end`, if there are any.
    pub fn within(self, start: u8, end: u8) -> Option<Self> {
        let part = Self { start: self.start.max(start), end: self.end.min(end), ..self };
        (part.start < part.end).then_some(part)
    }
}

/// What a claim says, but for its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    /// The unit of the allocated function and that of the input, by [`Side`].
    pub units: [Unit; 2],
    /// The operations that lie between the two.
    pub debt: Debt,
    /// The lanes of the first unit.
    pub numbers: Numbers,
}

impl Subject {
    /// Whether it is about the two units as they are, in the lane that is followed.
    #[inline]
    fn is_direct(&self) -> bool {
        self.debt == Debt::NONE && self.numbers.foreign.is_none()
    }
}

/// Why a unit of the allocated function doesn't hold what it should.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// An instruction writes something else to it.
    Overwritten,
    /// An instruction writes a result to it before reading it.
    EarlyClobber,
    /// It is marked as having no value.
    Undefined,
    /// It is not among a block's live-ins.
    NotLiveIn,
    /// It is computed by too long a chain of instructions that the input doesn't have there.
    TooDeep,
}

/// Where a claim comes from and what it has met: for the message, should it fail.
#[derive(Clone, Copy, Debug)]
pub struct Trail {
    /// The instruction that needs the value.
    pub reader: Inst,
    /// The units that it reads, in each function.
    pub reads: [Unit; 2],
    /// The last instruction that wrote the unit in these lanes, or else in other lanes only.
    pub writer: Option<Writer>,
}

/// An instruction of the allocated function that a claim has met.
#[derive(Clone, Copy, Debug)]
pub struct Writer {
    /// The instruction.
    pub inst: Inst,
    /// The unit that it writes.
    pub unit: Unit,
    /// What it does to the value; `None` if it may well have the right one, but for other lanes.
    pub loss: Option<Loss>,
}

/// That two units are equal here, in some lanes.
#[derive(Clone, Copy, Debug)]
pub struct Claim<const W: usize> {
    /// The units.
    pub subject: Subject,
    /// The lanes.
    pub lanes: LaneSet<W>,
    /// The lanes that matter only if they were active where the input last wrote its unit. They are
    /// inactive lanes that a cross-lane instruction may read; older leftovers in them are nobody's value.
    pub spare: LaneSet<W>,
    /// Its history.
    pub trail: Trail,
}

impl<const W: usize> Claim<W> {
    /// Its unit in one function.
    #[inline]
    pub fn unit(&self, side: Side) -> Unit {
        self.subject.units[side as usize]
    }

    /// The same claim about another unit.
    #[inline]
    pub fn about(mut self, side: Side, unit: Unit) -> Self {
        self.subject.units[side as usize] = unit;
        self
    }

    /// Whether it says nothing.
    #[inline]
    pub fn is_empty(&self) -> bool {
        (self.lanes | self.spare).is_empty()
    }

    /// The same claim for only those of its lanes that are in `lanes`.
    #[inline]
    pub fn only(self, lanes: LaneSet<W>) -> Self {
        Self { lanes: self.lanes & lanes, spare: self.spare & lanes, ..self }
    }

    /// Adds the lanes of `other`, which has the same subject.
    #[inline]
    fn widen(&mut self, other: &Self) {
        (self.lanes, self.spare) = (self.lanes | other.lanes, self.spare | other.spare);
    }

    /// Takes `lanes` out of it.
    #[inline]
    pub fn release(&mut self, lanes: LaneSet<W>) {
        (self.lanes, self.spare) = (self.lanes - lanes, self.spare - lanes);
    }
}

/// What became of the claims about the results of a pair of operations.
#[derive(Default)]
pub struct Outcome {
    /// One was settled.
    pub is_needed: bool,
    /// One is still open.
    pub is_left: bool,
}

/// No node. Links count from 1, so that a new table is all zeros.
const END: u32 = 0;

struct Node<const W: usize> {
    claim: Claim<W>,
    next: [u32; 2],
}

/// The open claims, each on one list per function: that of its unit there. A claim that has become
/// empty leaves a list when that list is next walked.
pub struct Claims<const W: usize> {
    nodes: Vec<Node<W>>,
    heads: Vec<[u32; 2]>,
    /// Empty nodes that are on no list.
    free: Vec<u32>,
    /// How many nodes there may be before the empty ones are dropped.
    room: usize,
}

impl<const W: usize> Claims<W> {
    /// An empty set for `unit_count` units of storage.
    pub fn new(unit_count: usize) -> Self {
        Self {
            nodes: Vec::with_capacity(128),
            free: Vec::with_capacity(128),
            heads: vec![[END; 2]; unit_count],
            room: 512,
        }
    }

    /// Whether any claim may be about `unit`.
    #[inline]
    pub fn mentions(&self, side: Side, unit: Unit) -> bool {
        self.heads[unit.index()][side as usize] != END
    }

    /// Lets `change` see and narrow each claim about `unit`.
    #[inline]
    pub fn visit(&mut self, side: Side, unit: Unit, mut change: impl FnMut(&mut Claim<W>)) {
        let side = side as usize;
        let (mut previous, mut link) = (END, self.heads[unit.index()][side]);
        while link != END {
            let node = &mut self.nodes[link as usize - 1];
            if !node.claim.is_empty() {
                change(&mut node.claim);
            }
            let next = node.next[side];
            match (node.claim.is_empty(), previous) {
                (false, _) => previous = link,
                (true, END) => self.heads[unit.index()][side] = next,
                (true, _) => self.nodes[previous as usize - 1].next[side] = next,
            }
            link = next;
        }
    }

    /// Whether `unit` has so many claims that adding more would take quadratic time.
    pub fn is_crowded(&mut self, side: Side, unit: Unit) -> bool {
        let mut count = 0;
        self.visit(side, unit, |_| count += 1);
        count > 512
    }

    /// Adds `claim`, which must be about at least one unit of storage, and not be empty.
    #[inline(always)]
    pub fn insert(&mut self, claim: Claim<W>) {
        // Nearly always, the input's unit has no claim yet, or only the same one.
        if let Some(&[_, head]) = self.heads.get(claim.unit(Side::Before).index()) {
            let Some(node) = self.nodes.get_mut((head as usize).wrapping_sub(1)) else {
                return self.push(claim);
            };
            if node.claim.subject == claim.subject && !node.claim.is_empty() {
                return node.claim.widen(&claim);
            }
        }
        self.search_and_insert(claim);
    }

    #[inline(never)]
    fn search_and_insert(&mut self, claim: Claim<W>) {
        let side = if claim.unit(Side::Before).is_storage() { Side::Before } else { Side::After };
        let mut is_new = true;
        self.visit(side, claim.unit(side), |known| {
            if known.subject == claim.subject {
                known.widen(&claim);
                is_new = false;
            }
        });
        if is_new {
            self.push(claim);
        }
    }

    #[inline(always)]
    fn push(&mut self, claim: Claim<W>) {
        let link = self.free.pop().unwrap_or_else(|| self.grow(claim));
        self.nodes[link as usize - 1] =
            Node { claim, next: link_first(&mut self.heads, claim.subject.units, link) };
    }

    /// Makes one more node. Empty ones are dropped if they have piled up, to keep the work in the cache.
    #[inline]
    fn grow(&mut self, claim: Claim<W>) -> u32 {
        if self.nodes.len() > self.room {
            self.drop_empty();
            self.room = self.room.max(4 * self.nodes.len());
        }
        self.nodes.push(Node { claim, next: [END; 2] });
        self.nodes.len() as u32
    }

    /// Passes matching writes of `units` in the lanes `written`, which settle the claim that the two are equal.
    #[inline(always)]
    pub fn settle(&mut self, units: [Unit; 2], written: LaneSet<W>, outcome: &mut Outcome) {
        let [new, old] = units.map(Unit::index);
        let (head, old_head) = (self.heads[new][0], self.heads[old][1]);
        if head == old_head {
            let Some(node) = self.nodes.get_mut((head as usize).wrapping_sub(1)) else { return };
            if node.next == [END; 2]
                && node.claim.subject.is_direct()
                && (node.claim.lanes - written).is_empty()
            {
                outcome.is_needed |= !node.claim.is_empty();
                (node.claim.lanes, node.claim.spare) = (LaneSet::EMPTY, LaneSet::EMPTY);
                (self.heads[new][0], self.heads[old][1]) = (END, END);
                return self.free.push(head);
            }
        }
        self.search_and_settle(units, written, outcome);
    }

    #[inline(never)]
    fn search_and_settle(&mut self, units: [Unit; 2], written: LaneSet<W>, outcome: &mut Outcome) {
        self.visit(Side::Before, units[1], |claim| {
            if claim.subject.units == units && claim.subject.is_direct() {
                outcome.is_needed = true;
                (claim.lanes, claim.spare) = (claim.lanes - written, LaneSet::EMPTY);
            }
        });
        self.visit(Side::After, units[0], |_| outcome.is_left = true);
        outcome.is_left |= self.mentions(Side::Before, units[1]);
    }

    /// Every claim.
    pub fn open(&self) -> impl Iterator<Item = &Claim<W>> {
        self.nodes.iter().map(|node| &node.claim).filter(|claim| !claim.is_empty())
    }

    /// A bound on the number of claims.
    pub fn most(&self) -> usize {
        self.nodes.len() - self.free.len()
    }

    /// Adds those of `claims` that say something.
    #[inline(never)]
    pub fn insert_all(&mut self, claims: &[Claim<W>]) {
        claims.iter().filter(|claim| !claim.is_empty()).for_each(|&claim| self.insert(claim));
    }

    /// Drops every claim.
    pub fn clear(&mut self) {
        self.unlink_all();
        self.nodes.clear();
    }

    fn unlink_all(&mut self) {
        self.free.clear();
        for Node { claim, .. } in &self.nodes {
            for (side, unit) in claim.subject.units.into_iter().enumerate() {
                if let Some(heads) = self.heads.get_mut(unit.index()) {
                    heads[side] = END;
                }
            }
        }
    }

    /// Every claim, and empty ones among them. Skipping those would cost more than most work on them.
    #[inline]
    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Claim<W>> {
        self.nodes.iter_mut().map(|node| &mut node.claim)
    }

    /// Drops the empty claims if they far outnumber the `open` ones.
    pub fn tidy(&mut self, open: usize) {
        if self.nodes.len() > open + open / 2 + 32 {
            self.drop_empty();
        }
    }

    #[inline(never)]
    fn drop_empty(&mut self) {
        self.unlink_all();
        self.nodes.retain(|node| !node.claim.is_empty());
        for (node, link) in self.nodes.iter_mut().zip(1..) {
            node.next = link_first(&mut self.heads, node.claim.subject.units, link);
        }
    }
}

/// Puts `link` at the head of the lists of `units`. Returns what was there.
#[inline]
fn link_first(heads: &mut [[u32; 2]], units: [Unit; 2], link: u32) -> [u32; 2] {
    let mut swap = |side: usize| {
        heads.get_mut(units[side].index()).map_or(END, |heads| std::mem::replace(&mut heads[side], link))
    };
    [swap(0), swap(1)]
}
