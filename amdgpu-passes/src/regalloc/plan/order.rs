//! The orders in which webs are packed.

use super::webs::{Web, WebId, Webs};

/// Which webs count as hardest to place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The widest, then the longest.
    Width,
    /// The largest in places times time.
    Area,
    /// Those of more than two places, then the one that starts first, as in a linear scan.
    TuplesThenStart,
    /// The widest, then the one that ends last.
    WidthThenEnd,
}

impl Order {
    /// The webs that are not fixed, hardest first.
    pub fn of(self, webs: &Webs) -> Vec<WebId> {
        let bits = |most: u32| u32::BITS - most.leading_zeros();
        let id_bits = bits(webs.webs.len() as u32);
        let coarse =
            (id_bits + bits(webs.webs.iter().map(|web| web.span.end).max().unwrap_or(0))).saturating_sub(48);
        let mut keys: Vec<_> = (0..)
            .zip(&webs.webs)
            .filter(|(_, web)| !web.fixed)
            .map(|(id, web): (WebId, &Web)| {
                let near_fixed =
                    webs.affinities.of(id).iter().any(|affinity| webs.webs[affinity.other as usize].fixed);
                let (width, length) = (u32::from(web.width), (web.span.len() as u32).max(1).ilog2());
                let rank = match self {
                    Self::Width => width << 7 | length,
                    Self::WidthThenEnd => width,
                    Self::Area => web.area.max(1).ilog2().min(63) << 7 | width,
                    Self::TuplesThenStart => u32::from(width > 2),
                };
                let hardness = u32::from(web.anchored) << 15 | u32::from(near_fixed) << 14 | rank;
                let time = if self == Self::WidthThenEnd { !web.span.end } else { web.span.start };
                // One integer sorts several times as fast as a tuple. Huge functions lose some bits of time.
                u64::from(!hardness) << 48
                    | u64::from(time >> coarse) << id_bits & ((1 << 48) - 1)
                    | u64::from(id)
            })
            .collect();
        keys.sort_unstable();
        keys.into_iter().map(|key| (key & ((1 << id_bits) - 1)) as WebId).collect()
    }
}
