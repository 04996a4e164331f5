//! Sets of registers as arithmetic progressions, so that no operation visits their members.
//!
//! Positions and widths are in 16-bit halves.

/// The numbered files: SGPRs, VGPRs, AGPRs and trap registers.
pub(crate) const FILES: usize = 4;

/// The registers of one width that start at `first`, `first + step`, ... `last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Run {
    pub first: i32,
    pub last: i32,
    /// A power of two; 2 in a run of one register, so that equal sets compare equal.
    pub step: i32,
    pub halves: u16,
}

impl Run {
    /// The starts from `low` to `high` that are congruent to `phase`.
    pub(crate) fn new(low: i32, high: i32, step: i32, phase: i32, halves: u16) -> Option<Run> {
        let first = low + ((phase - low) & (step - 1));
        let last = high - ((high - phase) & (step - 1));
        (first <= last).then_some(Run { first, last, step: if first == last { 2 } else { step }, halves })
    }

    fn len(self) -> usize {
        ((self.last - self.first) / self.step + 1) as usize
    }

    fn starts(self) -> impl Iterator<Item = i32> {
        (self.first..=self.last).step_by(self.step as usize)
    }

    fn moved(self, offset: i32, halves: u16) -> Run {
        Run { first: self.first + offset, last: self.last + offset, halves, ..self }
    }

    pub(crate) fn intersection(self, other: Run) -> Option<Run> {
        let (fine, coarse) = if self.step <= other.step { (self, other) } else { (other, self) };
        if self.halves != other.halves || (coarse.first - fine.first) & (fine.step - 1) != 0 {
            return None;
        }
        Run::new(
            self.first.max(other.first),
            self.last.min(other.last),
            coarse.step,
            coarse.first,
            self.halves,
        )
    }

    /// `None` if the union is no run.
    fn union(self, other: Run) -> Option<Run> {
        let starts: std::collections::BTreeSet<i32> = self.starts().chain(other.starts()).collect();
        let first = *starts.first()?;
        let step = starts.iter().nth(1).map_or(2, |second| second - first);
        let run = Run { first, last: *starts.last()?, step, halves: self.halves };
        let is_regular = step.count_ones() == 1 && step <= 128 && run.starts().eq(starts);
        (is_regular && self.halves == other.halves).then_some(run)
    }
}

/// A part of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Index {
    pub offset: u16,
    pub halves: u16,
}

/// A run in each numbered file, and special registers of one width.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Members {
    pub runs: [Option<Run>; FILES],
    /// A bit for each half at which a member starts.
    pub specials: u128,
    /// 0 without special members.
    pub special_halves: u16,
}

impl Members {
    pub(crate) fn of_run(file: usize, run: Run) -> Members {
        let mut members = Members::default();
        members.runs[file] = Some(run);
        members
    }

    pub(crate) fn of_specials(specials: u128, halves: u16) -> Members {
        Members { runs: [None; FILES], specials, special_halves: if specials == 0 { 0 } else { halves } }
    }

    pub(crate) fn len(&self) -> usize {
        self.runs.iter().flatten().map(|run| run.len()).sum::<usize>() + self.specials.count_ones() as usize
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Members::default()
    }

    /// The width of each group of members.
    pub(crate) fn widths(&self) -> impl Iterator<Item = u16> {
        let special = (self.specials != 0).then_some(self.special_halves);
        self.runs.into_iter().flatten().map(|run| run.halves).chain(special)
    }

    pub(crate) fn intersection(&self, other: &Members) -> Members {
        let specials =
            if self.special_halves == other.special_halves { self.specials & other.specials } else { 0 };
        let mut common = Members::of_specials(specials, self.special_halves);
        for file in 0..FILES {
            if let (Some(ours), Some(theirs)) = (self.runs[file], other.runs[file]) {
                common.runs[file] = ours.intersection(theirs);
            }
        }
        common
    }

    /// `None` if a file's members would be uneven or of two widths.
    pub(crate) fn union(&self, other: &Members) -> Option<Members> {
        if self.specials != 0 && other.specials != 0 && self.special_halves != other.special_halves {
            return None;
        }
        let mut all = Members::of_specials(
            self.specials | other.specials,
            self.special_halves.max(other.special_halves),
        );
        for file in 0..FILES {
            all.runs[file] = match (self.runs[file], other.runs[file]) {
                (Some(ours), Some(theirs)) => Some(ours.union(theirs)?),
                (ours, theirs) => ours.or(theirs),
            };
        }
        Some(all)
    }

    /// The part `index` of each member.
    pub(crate) fn parts(&self, index: Index) -> Members {
        let runs = self.runs.map(|run| run.map(|run| run.moved(index.offset.into(), index.halves)));
        Members { runs, ..Members::of_specials(self.specials << index.offset, index.halves) }
    }

    /// The members that have a proper part `index`, and have it in `parts`.
    pub(crate) fn with_part_in(&self, index: Index, parts: &Members) -> Members {
        let fits =
            |whole: u16, part: u16| part == index.halves && part < whole && index.offset + part <= whole;
        let special_fits = fits(self.special_halves, parts.special_halves);
        let specials = if special_fits { self.specials & parts.specials >> index.offset } else { 0 };
        let mut found = Members::of_specials(specials, self.special_halves);
        for file in 0..FILES {
            if let (Some(whole), Some(part)) = (self.runs[file], parts.runs[file])
                && fits(whole.halves, part.halves)
            {
                found.runs[file] = whole.intersection(part.moved(-i32::from(index.offset), whole.halves));
            }
        }
        found
    }
}
