//! Which value is in which place.

use crate::regalloc::analysis::program::{NO_VALUE, ValueId};
use crate::regalloc::places::{NOWHERE, Place, Places};

/// The register file at one moment of the scan.
#[derive(Clone, Debug)]
pub struct Registers {
    places: Vec<Place>,
    holders: Vec<ValueId>,
    /// The places that hold a value.
    pub taken: Places,
}

impl Registers {
    pub fn new(values: usize, size: usize) -> Self {
        Self { places: vec![NOWHERE; values], holders: vec![NO_VALUE; size], taken: Places::default() }
    }

    /// Where `value` is, or [`NOWHERE`].
    #[inline]
    pub fn place(&self, value: ValueId) -> Place {
        self.places[value as usize]
    }

    #[inline]
    pub fn holder(&self, place: Place) -> Option<ValueId> {
        self.holders.get(usize::from(place)).copied().filter(|&value| value != NO_VALUE)
    }

    /// Puts `value`, which has no place, into the free `place`.
    #[inline]
    pub fn put(&mut self, value: ValueId, place: Place) {
        debug_assert!(self.holder(place).is_none() && self.place(value) == NOWHERE);
        self.places[value as usize] = place;
        self.holders[usize::from(place)] = value;
        self.taken.insert(place);
    }

    /// Frees the place of `value`, if it has one, and returns it.
    #[inline]
    pub fn lift(&mut self, value: ValueId) -> Place {
        let place = std::mem::replace(&mut self.places[value as usize], NOWHERE);
        if place != NOWHERE {
            self.holders[usize::from(place)] = NO_VALUE;
            self.taken.remove(place);
        }
        place
    }

    /// Frees `place`.
    #[inline]
    pub fn vacate(&mut self, place: Place) {
        if let Some(value) = self.holder(place) {
            self.lift(value);
        }
    }
}
