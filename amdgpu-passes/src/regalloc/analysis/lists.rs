//! Collections of small numbers, in flat arrays.

/// A list of `T` for each key from 0 up.
#[derive(Clone, Debug, Default)]
pub struct Lists<T> {
    bounds: Vec<(u32, u32)>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Empty lists with room for `counts` items each; `filler` stands in the room until it is used.
    pub fn with_room(counts: &[u32], filler: T) -> Self {
        let mut total = 0;
        let reserve = |&count: &u32| {
            total += count;
            (total - count, total - count)
        };
        let bounds = counts.iter().map(reserve).collect();
        Self { bounds, items: vec![filler; total as usize] }
    }

    /// No lists yet, and memory for so many keys and items.
    pub fn with_capacity(keys: usize, items: usize) -> Self {
        Self { bounds: Vec::with_capacity(keys), items: Vec::with_capacity(items) }
    }

    /// Adds the list of the next key: what `fill` pushes.
    #[inline]
    pub fn append(&mut self, fill: impl FnOnce(&mut Vec<T>)) {
        let start = self.items.len() as u32;
        fill(&mut self.items);
        self.bounds.push((start, self.items.len() as u32));
    }

    /// Adds to the list of `key`, which has room.
    #[inline]
    pub fn push(&mut self, key: u32, item: T) {
        let end = &mut self.bounds[key as usize].1;
        self.items[*end as usize] = item;
        *end += 1;
    }

    /// Groups the pairs by their key, which is below `keys`, and keeps their order.
    pub fn group(keys: usize, pairs: &[(u32, T)]) -> Self {
        let Some(&(_, any)) = pairs.first() else {
            return Self { bounds: vec![(0, 0); keys], items: Vec::new() };
        };
        let mut counts = vec![0; keys];
        pairs.iter().for_each(|&(key, _)| counts[key as usize] += 1);
        let mut lists = Self::with_room(&counts, any);
        pairs.iter().for_each(|&(key, item)| lists.push(key, item));
        lists
    }

    pub fn of_mut(&mut self, key: u32) -> &mut [T] {
        let range = self.range(key);
        &mut self.items[range]
    }

    #[inline]
    pub fn of(&self, key: u32) -> &[T] {
        &self.items[self.range(key)]
    }

    /// Where the list of `key` lies in [`items`](Self::items).
    #[inline]
    pub fn range(&self, key: u32) -> std::ops::Range<usize> {
        let (start, end) = self.bounds[key as usize];
        start as usize..end as usize
    }

    /// The storage of all lists.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}

/// Sets of numbers that can be joined.
#[derive(Clone, Debug)]
pub struct Groups(Vec<u32>);

impl Groups {
    pub fn new(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    /// The least member of the set that has `member`.
    #[inline]
    pub fn leader(&mut self, mut member: u32) -> u32 {
        loop {
            let parent = self.0[member as usize];
            if parent == member {
                return member;
            }
            self.0[member as usize] = self.0[parent as usize];
            member = parent;
        }
    }

    /// The leader of each member.
    pub fn into_leaders(mut self) -> Vec<u32> {
        // A parent is never above its child, so it has its leader already.
        for member in 0..self.0.len() {
            self.0[member] = self.0[self.0[member] as usize];
        }
        self.0
    }

    #[inline]
    pub fn join(&mut self, a: u32, b: u32) {
        self.join_all([a, b].into_iter());
    }

    /// Returns the leader of the joint set, if there are any `members`.
    #[inline]
    pub fn join_all(&mut self, mut members: impl Iterator<Item = u32>) -> Option<u32> {
        let mut leader = self.leader(members.next()?);
        for member in members {
            if self.0[member as usize] != leader {
                let other = self.leader(member);
                self.0[other.max(leader) as usize] = other.min(leader);
                leader = other.min(leader);
            }
        }
        Some(leader)
    }
}

/// A set of numbers that gives up its highest first. It is quick while they are close together.
pub struct Worklist {
    words: Vec<u64>,
    /// No word above this one has a bit.
    top: usize,
    count: u32,
}

impl Worklist {
    pub fn new(end: usize) -> Self {
        Self { words: vec![0; end.div_ceil(64)], top: 0, count: 0 }
    }

    #[inline]
    pub fn push(&mut self, number: u32) {
        let (index, bit) = (number as usize / 64, 1 << (number % 64));
        self.top = if self.count == 0 { index } else { self.top.max(index) };
        self.count += u32::from(self.words[index] & bit == 0);
        self.words[index] |= bit;
    }

    #[inline]
    pub fn pop(&mut self) -> Option<u32> {
        self.count = self.count.checked_sub(1)?;
        self.top = self.words[..=self.top].iter().rposition(|&word| word != 0)?;
        let bit = self.words[self.top].ilog2();
        self.words[self.top] ^= 1 << bit;
        Some(64 * self.top as u32 + bit)
    }
}
