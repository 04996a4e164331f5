//! The places that have only just come free.
//!
//! Writing one at once ties the new instruction to the last reader of the old value. That costs a wait or
//! an `s_nop` where the hardware has a hazard, and always narrows what the later scheduler may do.

use crate::regalloc::analysis::program::OpId;
use crate::regalloc::places::{NOWHERE, Page, Place, Places};

/// Two generations of places, each of which spans `window` operations.
#[derive(Debug, Default)]
pub struct Recent {
    generations: [Places; 2],
    newest: usize,
    since: OpId,
    window: OpId,
    pages: usize,
}

impl Recent {
    /// With a window of 0, no place counts as recent.
    pub fn new(window: OpId, pages: usize) -> Self {
        Self { window, pages, ..Self::default() }
    }

    #[inline]
    pub fn note(&mut self, place: Place, now: OpId) {
        if self.window == 0 || place == NOWHERE {
            return;
        }
        if now >= self.since + self.window {
            (self.newest, self.since) = (self.newest ^ 1, now);
            let [first, others @ ..] = &mut self.generations[self.newest % 2].0;
            *first = Page::EMPTY;
            if self.pages > 1 {
                others.fill(Page::EMPTY);
            }
        }
        self.generations[self.newest % 2].insert(place);
    }

    #[inline]
    pub fn on_page(&self, page: usize) -> Page {
        self.generations[0].0[page] | self.generations[1].0[page]
    }
}
