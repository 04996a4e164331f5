//! The values that are in registers at one moment, and which of them to give up first.

use crate::regalloc::analysis::program::{OpId, ValueId};

const ABSENT: u32 = u32::MAX;

/// A value in a register, and whether its slot is out of date.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub value: ValueId,
    pub dirty: bool,
}

/// When a value is next read, and how gladly it is evicted for each step until then.
#[derive(Clone, Copy, Debug)]
pub struct Rating {
    pub next_read: f32,
    /// 0 for a value that must stay.
    pub eagerness: f32,
}

impl Rating {
    const STAYS: Self = Self { next_read: 0.0, eagerness: 0.0 };

    #[inline(always)]
    fn score(&self, now: u32) -> f32 {
        (self.next_read - (now as f32 - 1.0)) * self.eagerness
    }
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    held: Held,
    /// The moment for which it is still to be rated, or `ABSENT`.
    unrated: OpId,
}

/// Most values die before anything has to be evicted, so they are rated only when that time comes.
#[derive(Debug)]
pub struct Resident {
    entries: Vec<Entry>,
    /// Beside `entries`, so that the search for a victim is one tight loop.
    ratings: Vec<Rating>,
    /// At least the values that are still to be rated.
    unrated: Vec<ValueId>,
    index: Vec<u32>,
}

impl Resident {
    pub fn new(values: usize) -> Self {
        Self { entries: Vec::new(), ratings: Vec::new(), unrated: Vec::new(), index: vec![ABSENT; values] }
    }

    pub fn len(&self) -> u32 {
        self.entries.len() as u32
    }

    pub fn held(&self) -> impl Iterator<Item = Held> + '_ {
        self.entries.iter().map(|entry| entry.held)
    }

    #[inline]
    pub fn has(&self, value: ValueId) -> bool {
        self.index[value as usize] != ABSENT
    }

    #[inline]
    pub fn get(&self, value: ValueId) -> Option<Held> {
        self.entries.get(self.index[value as usize] as usize).map(|entry| entry.held)
    }

    /// Adds a value or updates it. It is to be rated as of just after `now`.
    #[inline]
    pub fn set(&mut self, held: Held, now: OpId) {
        let (index, new) = (&mut self.index[held.value as usize], Entry { held, unrated: now });
        let was_rated = match self.entries.get_mut(*index as usize) {
            Some(entry) => std::mem::replace(entry, new).unrated == ABSENT,
            None => {
                *index = self.entries.len() as u32;
                self.entries.push(new);
                self.ratings.push(Rating::STAYS);
                true
            }
        };
        if was_rated {
            self.unrated.push(held.value);
        }
    }

    /// Keeps `value`, if it is here, until it is [`set`](Self::set) again; returns whether it is.
    #[inline]
    pub fn hold(&mut self, value: ValueId) -> bool {
        let index = self.index[value as usize] as usize;
        let Some(entry) = self.entries.get_mut(index) else { return false };
        (entry.unrated, self.ratings[index]) = (ABSENT, Rating::STAYS);
        true
    }

    #[inline]
    pub fn remove(&mut self, value: ValueId) -> Option<Held> {
        let index = std::mem::replace(&mut self.index[value as usize], ABSENT) as usize;
        let held = self.entries.get(index)?.held;
        self.entries.swap_remove(index);
        self.ratings.swap_remove(index);
        if let Some(moved) = self.entries.get(index) {
            self.index[moved.held.value as usize] = index as u32;
        }
        Some(held)
    }

    /// Replaces all values by `held`, which are to be rated as of just after `now`.
    pub fn reset(&mut self, held: impl Iterator<Item = Held>, now: OpId) {
        let Self { entries, ratings, unrated, index } = self;
        entries.iter().for_each(|entry| index[entry.held.value as usize] = ABSENT);
        entries.clear();
        entries.extend(held.map(|held| Entry { held, unrated: now }));
        ratings.resize(entries.len(), Rating::STAYS);
        unrated.clear();
        unrated.extend(entries.iter().map(|entry| entry.held.value));
        (0..).zip(&*unrated).for_each(|(position, &value)| index[value as usize] = position);
    }

    /// Rates the values that have been [`set`](Self::set) since the last time.
    pub fn rate(&mut self, rating: impl Fn(Held, OpId) -> Rating) {
        for value in self.unrated.drain(..) {
            let index = self.index[value as usize] as usize;
            if let Some(entry) = self.entries.get_mut(index).filter(|entry| entry.unrated != ABSENT) {
                self.ratings[index] = rating(entry.held, std::mem::replace(&mut entry.unrated, ABSENT));
            }
        }
    }

    /// The rated value that it is best to evict at the time `now`. Of equals it is the highest, so that neighbours
    /// go together.
    pub fn victim(&self, now: u32) -> Option<ValueId> {
        // The bits of a positive float order as the float does, and integers vectorise.
        let scores = self.ratings.iter().map(|rating| rating.score(now).to_bits() as i32);
        let best = scores.clone().max().filter(|&best| best > 0)?;
        let values = scores.zip(self.held()).map(|(score, held)| if score == best { held.value } else { 0 });
        values.max()
    }

    /// Whether `value` is at least half as good to evict at the time `now` as `victim` is. Both are here, and rated.
    pub fn may_follow(&self, value: ValueId, victim: ValueId, now: u32) -> bool {
        let score = |value: ValueId| self.ratings[self.index[value as usize] as usize].score(now);
        2.0 * score(value) >= score(victim)
    }
}
