//! Sets of lanes, named by the states that they are in.

use super::LaneStates;
use crate::check::blocks::Exits;
use crate::check::program::Reach;
use crate::ir::{Block, EntityRef};
use std::ops::{BitAnd, BitOr, Range, Sub};

/// The lanes that are in some of the states of one stretch. It has room for `64 * W` states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneSet<const W: usize>([u64; W]);

impl<const W: usize> LaneSet<W> {
    /// No lane.
    pub const EMPTY: Self = Self([0; W]);

    /// Whether it has no lane.
    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    fn insert(&mut self, state: usize) {
        self.0[state / 64] |= 1 << (state % 64);
    }

    fn of(members: impl Iterator<Item = bool>) -> Self {
        let mut set = Self::EMPTY;
        members.enumerate().filter(|&(_, member)| member).for_each(|(state, _)| set.insert(state));
        set
    }

    #[inline]
    fn zip(self, other: Self, word: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|index| word(self.0[index], other.0[index])))
    }

    /// Where these lanes were before a crossing whose [`LaneFlow::origins`] are given.
    pub fn before(self, origins: &[Self]) -> Self {
        let mut set = Self::EMPTY;
        for (index, mut word) in self.0.into_iter().enumerate() {
            while word != 0 {
                set = set | origins[64 * index + word.trailing_zeros() as usize];
                word &= word - 1;
            }
        }
        set
    }

    /// Whether each lane keeps its state over a crossing with these `origins`.
    pub fn stay(origins: &[Self]) -> bool {
        origins.iter().enumerate().all(|(state, &origin)| {
            let mut same = Self::EMPTY;
            same.insert(state);
            origin == same
        })
    }

    /// A number below 16 that tends to differ between sets.
    #[inline]
    pub fn small_hash(self) -> usize {
        (self.0[0].wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60) as usize
    }

    /// The lanes that can come through a crossing with these `origins`.
    pub fn through(origins: &[Self]) -> Self {
        Self::of(origins.iter().map(|origin| !origin.is_empty()))
    }
}

impl<const W: usize> BitAnd for LaneSet<W> {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
}

impl<const W: usize> BitOr for LaneSet<W> {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
}

impl<const W: usize> Sub for LaneSet<W> {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, |a, b| a & !b)
    }
}

/// The lanes of one stretch of code.
#[derive(Clone, Copy, Debug)]
pub struct Stretch<const W: usize> {
    /// All of them.
    pub all: LaneSet<W>,
    /// Those that run.
    pub active: LaneSet<W>,
    /// Those that run, and not just because a strict mode forces them on.
    pub natural: LaneSet<W>,
    /// Those that are off only because whole-quad mode has been left.
    pub helpers: LaneSet<W>,
    /// In a whole-wave function, those that were off in the caller.
    pub borrowed: LaneSet<W>,
}

impl<const W: usize> Stretch<W> {
    /// The lanes that an operand with this `reach` needs, and those that it needs only if they were
    /// active where its value was written.
    #[inline(always)]
    pub fn read_by(&self, reach: Reach) -> [LaneSet<W>; 2] {
        let seen = match reach {
            Reach::Nothing | Reach::Mask => return [LaneSet::EMPTY; 2],
            Reach::Scalar => return [self.all, LaneSet::EMPTY],
            Reach::Natural => self.natural,
            Reach::Active => self.active,
            Reach::Quad => self.active | self.helpers,
            Reach::Wave => self.all,
        };
        [self.natural, seen - self.natural]
    }
}

/// [`LaneStates`] as sets.
pub struct LaneFlow<'a, const W: usize> {
    states: &'a LaneStates,
    /// The lanes of each stretch.
    pub stretches: Vec<Stretch<W>>,
    starts: Vec<usize>,
    origins: Vec<LaneSet<W>>,
}

impl<'a, const W: usize> LaneFlow<'a, W> {
    /// The sets of `states`, which must fit.
    pub fn new(states: &'a LaneStates, exits: &Exits) -> Self {
        let stretches = states.roles.iter().map(|roles| Stretch {
            all: LaneSet::of(roles.iter().map(|_| true)),
            active: LaneSet::of(roles.iter().map(|role| role.active)),
            natural: LaneSet::of(roles.iter().map(|role| role.natural)),
            helpers: LaneSet::of(roles.iter().map(|role| role.helper)),
            borrowed: LaneSet::of(roles.iter().map(|role| role.borrowed)),
        });
        let entered = exits.all().iter().map(|exit| states.first_stretch[exit.to.index()] as usize);
        let mut starts = vec![0];
        for stretch in (0..states.roles.len()).chain(entered) {
            starts.push(starts[starts.len() - 1] + states.roles[stretch].len());
        }
        let mut origins = vec![LaneSet::EMPTY; starts[starts.len() - 1]];
        for link in &states.links {
            origins[starts[link.crossing as usize] + usize::from(link.to)].insert(link.from.into());
        }
        Self { states, stretches: stretches.collect(), starts, origins }
    }

    /// The stretches of `block`.
    pub fn in_block(&self, block: Block) -> Range<usize> {
        let firsts = &self.states.first_stretch;
        firsts[block.index()] as usize..firsts[block.index() + 1] as usize
    }

    /// For each state of `stretch`, the states before the change of EXEC that starts it.
    pub fn origins(&self, stretch: usize) -> &[LaneSet<W>] {
        &self.origins[self.starts[stretch]..self.starts[stretch + 1]]
    }

    /// For each state at the target of `exit`, the states at its source.
    pub fn origins_by_exit(&self, exit: usize) -> &[LaneSet<W>] {
        self.origins(self.stretches.len() + exit)
    }
}
