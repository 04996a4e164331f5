//! Takes claims back over a change of EXEC or an edge, where lanes change their states.

use super::claims::{Activity, Claim, Claims};
use crate::check::lanes::LaneSet;

/// A change of EXEC or an edge.
pub enum Crossing<'a, const W: usize> {
    /// Nothing changes.
    Plain,
    /// The lanes keep their states, but only these can come this way.
    Only(LaneSet<W>),
    /// The lanes of each state come from these `origins`, and the `natural` ones have run before it.
    Change { origins: &'a [LaneSet<W>], natural: LaneSet<W> },
}

impl<const W: usize> Crossing<'_, W> {
    /// Moves `claims` to before the crossing.
    #[inline(never)]
    pub fn carry(&self, claims: &mut Claims<W>) {
        self.carry_each(claims.all_mut());
    }

    /// Appends to `list` what `claims` say before the crossing.
    #[inline(never)]
    pub fn carry_copies(&self, claims: &Claims<W>, list: &mut Vec<Claim<W>>) {
        let first = list.len();
        list.reserve(claims.most());
        list.extend(claims.open().copied());
        self.carry_each(list[first..].iter_mut());
    }

    #[inline(always)]
    fn carry_each<'c>(&self, claims: impl Iterator<Item = &'c mut Claim<W>>) {
        match *self {
            Self::Plain => {}
            Self::Only(possible) => claims.for_each(|claim| *claim = claim.only(possible)),
            Self::Change { origins, natural } => {
                let mut known = Known::new();
                for claim in claims {
                    claim.lanes = known.before(claim.lanes, origins);
                    if !claim.spare.is_empty() {
                        // Spare lanes that ran here while the value was live do matter.
                        let spare = known.before(claim.spare, origins);
                        claim.lanes = claim.lanes | (spare & natural);
                        claim.spare = spare - claim.lanes;
                    }
                    if let Some(activity) = &mut claim.subject.numbers.foreign {
                        *activity = Activity::Either;
                    }
                }
            }
        }
    }
}

/// Sets of lanes that were looked up, with where they come from. Most claims have one of a few.
struct Known<const W: usize>([[LaneSet<W>; 2]; 16]);

impl<const W: usize> Known<W> {
    fn new() -> Self {
        Self([[LaneSet::EMPTY; 2]; 16])
    }

    #[inline(always)]
    fn before(&mut self, lanes: LaneSet<W>, origins: &[LaneSet<W>]) -> LaneSet<W> {
        let entry = &mut self.0[lanes.small_hash()];
        if entry[0] != lanes {
            *entry = [lanes, lanes.before(origins)];
        }
        entry[1]
    }
}
