//! The values that are in registers at one moment, and which of them to give up first.

use crate::regalloc::analysis::program::ValueId;

const ABSENT: u32 = u32::MAX;

/// A value in a register, and whether its slot is out of date.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub value: ValueId,
    pub dirty: bool,
}

/// Parallel arrays, so that the search for a victim is one tight loop.
#[derive(Debug)]
pub struct Resident {
    held: Vec<Held>,
    next_reads: Vec<f32>,
    /// How gladly each is evicted, for each step to its next read; 0 for one that must stay.
    eagerness: Vec<f32>,
    index: Vec<u32>,
}

impl Resident {
    pub fn new(values: usize) -> Self {
        Self { held: Vec::new(), next_reads: Vec::new(), eagerness: Vec::new(), index: vec![ABSENT; values] }
    }

    pub fn len(&self) -> u32 {
        self.held.len() as u32
    }

    pub fn held(&self) -> &[Held] {
        &self.held
    }

    #[inline]
    pub fn get(&self, value: ValueId) -> Option<Held> {
        self.held.get(self.index[value as usize] as usize).copied()
    }

    /// Adds a value or updates it.
    #[inline]
    pub fn set(&mut self, held: Held, next_read: u64, eagerness: f32) {
        let index = &mut self.index[held.value as usize];
        if *index == ABSENT {
            *index = self.held.len() as u32;
            self.held.push(held);
            self.next_reads.push(next_read as f32);
            self.eagerness.push(eagerness);
        } else {
            let index = *index as usize;
            (self.held[index], self.next_reads[index], self.eagerness[index]) =
                (held, next_read as f32, eagerness);
        }
    }

    /// Keeps `value`, if it is here, until it is [`set`](Self::set) again; returns whether it is.
    #[inline]
    pub fn hold(&mut self, value: ValueId) -> bool {
        self.eagerness
            .get_mut(self.index[value as usize] as usize)
            .map(|eagerness| *eagerness = 0.0)
            .is_some()
    }

    #[inline]
    pub fn remove(&mut self, value: ValueId) -> Option<Held> {
        let index = std::mem::replace(&mut self.index[value as usize], ABSENT) as usize;
        let held = *self.held.get(index)?;
        self.held.swap_remove(index);
        self.next_reads.swap_remove(index);
        self.eagerness.swap_remove(index);
        if let Some(moved) = self.held.get(index) {
            self.index[moved.value as usize] = index as u32;
        }
        Some(held)
    }

    pub fn clear(&mut self) {
        self.held.drain(..).for_each(|held| self.index[held.value as usize] = ABSENT);
        self.next_reads.clear();
        self.eagerness.clear();
    }

    /// The value that it is best to evict at `now`. Of equals it is the highest, so that neighbours go together.
    pub fn victim(&self, now: u32) -> Option<ValueId> {
        let now = now as f32 - 1.0;
        // The bits of a positive float order as the float does, and integers vectorise.
        let scores = self
            .next_reads
            .iter()
            .zip(&self.eagerness)
            .map(|(next, eagerness)| ((next - now) * eagerness).to_bits() as i32);
        let best = scores.clone().max().filter(|&best| best > 0)?;
        scores.zip(&self.held).filter(|&(score, _)| score == best).map(|(_, held)| held.value).max()
    }

    /// Whether two values that are here are next read at the same moment, and may both go.
    pub fn are_alike(&self, a: ValueId, b: ValueId) -> bool {
        let facts = |value: ValueId| {
            let index = self.index[value as usize] as usize;
            (self.next_reads[index].to_bits(), self.eagerness[index].to_bits())
        };
        facts(a) == facts(b)
    }
}
