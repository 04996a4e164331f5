//! Many short lists in two flat arrays.

/// A list of `T` for each key from 0 up.
#[derive(Clone, Debug, Default)]
pub struct Lists<T> {
    bounds: Vec<(u32, u32)>,
    items: Vec<T>,
}

impl<T: Copy> Lists<T> {
    /// Groups the pairs by their key, which is below `keys`, and keeps their order.
    pub fn group(keys: usize, pairs: &[(u32, T)]) -> Self {
        Self::group_as(keys, pairs, |item| item)
    }

    /// [`group`](Self::group), with each item changed by `change`.
    pub fn group_as(keys: usize, pairs: &[(u32, T)], change: impl Fn(T) -> T) -> Self {
        let mut bounds = vec![(0u32, 0u32); keys];
        for &(key, _) in pairs {
            bounds[key as usize].1 += 1;
        }
        let mut total = 0;
        for (start, end) in &mut bounds {
            *start = total;
            total += std::mem::replace(end, total);
        }
        let mut items = pairs.first().map_or_else(Vec::new, |&(_, any)| vec![any; pairs.len()]);
        for &(key, item) in pairs {
            let end = &mut bounds[key as usize].1;
            items[*end as usize] = change(item);
            *end += 1;
        }
        Self { bounds, items }
    }

    /// Drops from the list of `key` the items that `keep` refuses.
    pub fn retain(&mut self, key: u32, mut keep: impl FnMut(T) -> bool) {
        let range = self.range(key);
        let Some(first) = self.items[range.clone()].iter().position(|&item| !keep(item)) else { return };
        let mut end = range.start + first;
        for index in end + 1..range.end {
            self.items[end] = self.items[index];
            end += usize::from(keep(self.items[index]));
        }
        self.bounds[key as usize].1 = end as u32;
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

    pub fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.leader(a), self.leader(b));
        self.0[a.max(b) as usize] = a.min(b);
    }
}
