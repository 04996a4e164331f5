//! Which places are promised to a value at which moments.
//!
//! A tree over the operations with eight children to a node. Asking about a stretch, or booking one,
//! touches a few sets on each of its few levels, however long the stretch is.

use crate::regalloc::analysis::program::OpId;
use crate::regalloc::places::{PAGE, Page, Place};
use std::ops::Range;

const FAN: usize = 8;

#[derive(Clone, Debug)]
pub struct Timeline {
    ops: usize,
    /// One tree for each page; empty until the page has a booking.
    trees: Vec<Tree>,
}

#[derive(Clone, Debug, Default)]
struct Tree {
    /// The places booked for exactly one operation.
    leaves: Vec<Page>,
    levels: Vec<Vec<Span>>,
}

/// The bookings of a node of the tree, less those of its ancestors.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    sometimes: Page,
    always: Page,
}

impl Timeline {
    pub fn new(ops: usize) -> Self {
        Self { ops, trees: Vec::new() }
    }

    /// The places of `page` that are booked at some moment of `during`.
    #[inline]
    pub fn booked(&self, page: usize, during: Range<OpId>) -> Page {
        match self.trees.get(page) {
            Some(tree) if !tree.leaves.is_empty() && !during.is_empty() => {
                tree.booked(during.start as usize, during.end as usize)
            }
            _ => Page::EMPTY,
        }
    }

    pub fn book(&mut self, page: usize, places: Page, during: Range<OpId>) {
        if self.trees.len() <= page {
            self.trees.resize(page + 1, Tree::default());
        }
        let tree = &mut self.trees[page];
        if tree.leaves.is_empty() {
            let mut count = self.ops + 1;
            tree.leaves = vec![Page::EMPTY; count];
            while count > 1 {
                count = count.div_ceil(FAN);
                tree.levels.push(vec![Span::default(); count]);
            }
        }
        if !during.is_empty() {
            tree.book(places, during.start as usize, during.end as usize);
        }
    }

    /// Books `len` places from `first` on, which are on one page.
    pub fn book_run(&mut self, first: Place, len: usize, during: Range<OpId>) {
        let local = usize::from(first) % PAGE;
        self.book(usize::from(first) / PAGE, Page::range(local..local + len), during);
    }
}

/// Splits `low..high` into the part that whole parents cover, as their indices, and the two ends left over.
#[inline]
fn split(low: usize, high: usize) -> (Range<usize>, [Range<usize>; 2]) {
    let parents = low.div_ceil(FAN)..high / FAN;
    if parents.start >= parents.end {
        return (0..0, [low..high, 0..0]);
    }
    (parents.clone(), [low..parents.start * FAN, parents.end * FAN..high])
}

impl Tree {
    #[inline]
    fn booked(&self, start: usize, end: usize) -> Page {
        let mut booked = Page::EMPTY;
        let (mut inner, ends) = split(start, end);
        for part in ends {
            self.leaves[part].iter().for_each(|&leaf| booked |= leaf);
        }
        let (mut first, mut last) = (start, end - 1);
        for level in &self.levels {
            (first, last) = (first / FAN, last / FAN);
            booked |= level[first].always | level[last].always;
            if !inner.is_empty() {
                let ends;
                (inner, ends) = split(inner.start, inner.end);
                for part in ends {
                    level[part].iter().for_each(|span| booked |= span.sometimes);
                }
            }
        }
        booked
    }

    #[inline]
    fn book(&mut self, places: Page, start: usize, end: usize) {
        let (mut inner, ends) = split(start, end);
        for part in ends {
            self.leaves[part].iter_mut().for_each(|leaf| *leaf |= places);
        }
        let (mut first, mut last) = (start, end - 1);
        for level in &mut self.levels {
            (first, last) = (first / FAN, last / FAN);
            level[first].sometimes |= places;
            level[last].sometimes |= places;
            let ends;
            (inner, ends) = split(inner.start, inner.end);
            for span in ends.into_iter().flatten() {
                level[span].sometimes |= places;
                level[span].always |= places;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_list_of_bookings() {
        let mut seed = 1u32;
        let mut below = |bound: u32| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed >> 8) % bound
        };
        for ops in [1, 8, 9, 64, 700, 5000] {
            let mut stretch = || {
                let start = below(ops);
                let longest = 1 + below(ops - start);
                start..start + 1 + below(longest)
            };
            let mut timeline = Timeline::new(ops as usize);
            let mut bookings = Vec::new();
            for place in 0..200 {
                bookings.push(stretch());
                timeline.book_run(place, 1, bookings[usize::from(place)].clone());
                let asked = stretch();
                let meets =
                    |&place: &usize| bookings[place].start < asked.end && asked.start < bookings[place].end;
                let expected: Vec<_> = (0..bookings.len()).filter(meets).collect();
                assert_eq!(timeline.booked(0, asked.clone()).iter().collect::<Vec<_>>(), expected);
            }
        }
    }
}
