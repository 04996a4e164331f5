//! The orders in which webs are packed.

use super::webs::{Web, WebId, Webs};
use std::cmp::Reverse;

/// Which webs count as hardest to place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The widest, then the longest.
    Width,
    /// The largest in places times time.
    Area,
    /// The one that starts first, as in a linear scan.
    Start,
    /// The widest, then the one that ends last.
    WidthThenEnd,
}

impl Order {
    /// The webs that are not fixed, hardest first.
    pub fn of(self, webs: &Webs) -> Vec<WebId> {
        let mut keys: Vec<_> = (0..)
            .zip(&webs.webs)
            .filter(|(_, web)| !web.fixed)
            .map(|(id, web): (WebId, &Web)| {
                let near_fixed =
                    webs.affinities.of(id).iter().any(|affinity| webs.webs[affinity.other as usize].fixed);
                let (width, length) = (u32::from(web.width), (web.span.len() as u32).max(1).ilog2());
                let rank = match self {
                    Self::Width => width << 8 | length,
                    Self::WidthThenEnd => width,
                    Self::Area => web.area.max(1).ilog2() << 8 | width,
                    Self::Start => 0,
                };
                let time = if self == Self::WidthThenEnd { !web.span.end } else { web.span.start };
                (Reverse((web.anchored, near_fixed, rank as u16)), time, id)
            })
            .collect();
        keys.sort_unstable();
        keys.into_iter().map(|(_, _, id)| id).collect()
    }
}
