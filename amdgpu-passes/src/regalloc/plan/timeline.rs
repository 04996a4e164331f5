//! Which places are promised to a value at which moments.
//!
//! A tree over the operations with eight children to a node. Asking about a stretch, or booking one,
//! touches a few sets on each of its few levels, however long the stretch is.

use crate::regalloc::analysis::program::OpId;
use crate::regalloc::places::{PAGE, Page, Place};
use std::ops::Range;

const FAN: usize = 8;

/// The most nodes on the top level. Scanning so many costs less than one more level does.
const TOP: usize = 40;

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
        places.words().for_each(|(word, bits)| self.book_word(page, word, bits, during.clone()));
    }

    /// Books `len` places from `first` on, which are on one page. `len` is from 1 to 64.
    #[inline]
    pub fn book_run(&mut self, first: Place, len: usize, during: Range<OpId>) {
        let (page, local) = (usize::from(first) / PAGE, usize::from(first) % PAGE);
        let bits = u128::from(u64::MAX >> (64 - len)) << (local % 64);
        self.book_word(page, local / 64, bits as u64, during.clone());
        if bits >> 64 != 0 && local / 64 + 1 < PAGE / 64 {
            self.book_word(page, local / 64 + 1, (bits >> 64) as u64, during);
        }
    }

    fn book_word(&mut self, page: usize, word: usize, bits: u64, during: Range<OpId>) {
        if self.trees.get(page).is_none_or(|tree| tree.leaves.is_empty()) {
            self.plant(page);
        }
        if !during.is_empty() {
            self.trees[page].book(word, bits, during.start as usize, during.end as usize);
        }
    }

    #[cold]
    fn plant(&mut self, page: usize) {
        if self.trees.len() <= page {
            self.trees.resize(page + 1, Tree::default());
        }
        let (tree, mut count) = (&mut self.trees[page], self.ops + 1);
        tree.leaves = vec![Page::EMPTY; count];
        while count > TOP {
            count = count.div_ceil(FAN);
            tree.levels.push(vec![Span::default(); count]);
        }
    }
}

/// The latest of `ends` for which `base_until` has a base, and that base. It has one for all earlier ends too.
#[inline(never)]
pub fn longest_fit(ends: Range<OpId>, base_until: impl Fn(OpId) -> Option<Place>) -> Option<(Place, OpId)> {
    let (mut best, mut good, mut bad) = (base_until(ends.start)?, ends.start, ends.end);
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        match base_until(middle) {
            Some(base) => (best, good) = (base, middle),
            None => bad = middle,
        }
    }
    Some((best, good))
}

/// Shrinks `range` to the parents that it covers whole, if it has any and they exist. Returns the two ends left over.
#[inline]
fn climb(range: &mut Range<usize>, has_parents: bool) -> (Range<usize>, Range<usize>) {
    let parents = range.start.div_ceil(FAN)..range.end / FAN;
    if parents.start >= parents.end || !has_parents {
        return (std::mem::take(range), 0..0);
    }
    let ends = (range.start..parents.start * FAN, parents.end * FAN..range.end);
    *range = parents;
    ends
}

impl Tree {
    #[inline]
    fn booked(&self, start: usize, end: usize) -> Page {
        let (mut booked, mut inner) = (Page::EMPTY, start..end);
        let (low, high) = climb(&mut inner, !self.levels.is_empty());
        self.leaves[low].iter().for_each(|&leaf| booked |= leaf);
        self.leaves[high].iter().for_each(|&leaf| booked |= leaf);
        let (mut first, mut last) = (start, end - 1);
        for (height, level) in (1..).zip(&self.levels) {
            (first, last) = (first / FAN, last / FAN);
            booked |= level[first].always | level[last].always;
            if !inner.is_empty() {
                let (low, high) = climb(&mut inner, height < self.levels.len());
                level[low].iter().for_each(|span| booked |= span.sometimes);
                level[high].iter().for_each(|span| booked |= span.sometimes);
            }
        }
        booked
    }

    #[inline]
    fn book(&mut self, word: usize, bits: u64, start: usize, end: usize) {
        let add = |page: &mut Page| *page.word_mut(word) |= bits;
        let add_always = |span: &mut Span| [&mut span.sometimes, &mut span.always].into_iter().for_each(add);
        let (mut inner, top) = (start..end, self.levels.len());
        let (low, high) = climb(&mut inner, top > 0);
        self.leaves[low].iter_mut().for_each(add);
        self.leaves[high].iter_mut().for_each(add);
        let (mut first, mut last) = (start, end - 1);
        for (height, level) in (1..).zip(&mut self.levels) {
            (first, last) = (first / FAN, last / FAN);
            add(&mut level[first].sometimes);
            add(&mut level[last].sometimes);
            if !inner.is_empty() {
                let (low, high) = climb(&mut inner, height < top);
                level[low].iter_mut().for_each(add_always);
                level[high].iter_mut().for_each(add_always);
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
