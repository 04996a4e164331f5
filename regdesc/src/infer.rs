//! Adds the classes that close a set of classes under intersection and sub-register constraints.
//!
//! MIR names these classes (`A_and_B`, `A_with_sub0_in_B`), and a class is named after the first way in
//! which it is found. So the search visits classes and indices in the order that LLVM's TableGen does.

use std::collections::{HashMap, HashSet};

use crate::classes::Class;
use crate::members::{Index, Members};
use crate::registers::{MAX_DWORDS, Registers};

/// A bound on the work that a description can ask for. The built-in one has 896.
pub(crate) const MAX_CLASSES: usize = 8192;

const WIDTHS: usize = MAX_DWORDS as usize * 2 + 1;

struct Search<'a> {
    classes: &'a mut Vec<Class>,
    registers: &'a Registers,
    /// Every register, by width in halves.
    all: Vec<Members>,
    /// For each index, the indices of its own parts, in index order.
    inner: Vec<Vec<usize>>,
    /// Each index before those of its parts.
    outermost_first: Vec<usize>,
    known: HashSet<(Members, u16)>,
    /// The classes with a member of each width in halves.
    by_width: Vec<Vec<usize>>,
    /// For a class found as `_with_INDEX_in_CLASS`, that index and class.
    origin: HashMap<usize, (Index, usize)>,
}

/// Returns false if it stopped at [`MAX_CLASSES`].
pub(crate) fn add_inferred(classes: &mut Vec<Class>, registers: &Registers) -> bool {
    let inner = inner_indices(&registers.indices);
    let mut search = Search {
        classes,
        registers,
        all: (0..WIDTHS as u16).map(|halves| registers.all(halves)).collect(),
        outermost_first: reverse_postorder(&inner),
        inner,
        known: HashSet::new(),
        by_width: vec![Vec::new(); WIDTHS],
        origin: HashMap::new(),
    };
    (0..search.classes.len()).for_each(|class| search.note(class));

    let mut round_end = search.classes.len();
    let mut class = 0;
    while class < search.classes.len() {
        if search.classes.len() > MAX_CLASSES {
            return false;
        }
        if !search.classes[class].artificial {
            search.split_by_having_parts(class);
            search.intersect_with_others(class);
            search.split_by_class_of_parts(class, 0);
        }
        class += 1;
        // The classes of the rounds so far have yet to meet those that this round found.
        if class == round_end {
            round_end = search.classes.len();
            (0..class).for_each(|earlier| search.split_by_class_of_parts(earlier, class));
        }
    }
    true
}

/// Gives each synthesised class from `first_new` on the flags of its nearest superclass, an allocatable
/// one if there is any. Those classes must be in rank order.
pub(crate) fn inherit_flags(classes: &mut [Class], first_new: usize) {
    for class in first_new..classes.len() {
        let (earlier, [class, ..]) = classes.split_at_mut(class) else { continue };
        let supers = earlier.iter().filter(|other| class.synthesised && other.includes(class));
        let nearness =
            |other: &&Class| (other.allocatable, other.bits, std::cmp::Reverse(other.members.len()));
        if let Some(nearest) = supers.max_by_key(nearness) {
            (class.flags, class.allocatable) = (nearest.flags, nearest.allocatable);
        }
    }
}

fn compose(outer: Index, inner: Index) -> Option<Index> {
    let is_proper_part = inner.halves < outer.halves && inner.offset + inner.halves <= outer.halves;
    // A tuple inherits `lo16` and `hi16` from its first dword, so TableGen sees no composition there.
    let is_first_dword = outer == Index { offset: 0, halves: 2 };
    (is_proper_part && !is_first_dword)
        .then_some(Index { offset: outer.offset + inner.offset, halves: inner.halves })
}

fn inner_indices(indices: &[Index]) -> Vec<Vec<usize>> {
    let numbers: HashMap<Index, usize> = indices.iter().copied().zip(0..).collect();
    let parts =
        |&outer| indices.iter().filter_map(|&inner| numbers.get(&compose(outer, inner)?).copied()).collect();
    indices.iter().map(parts).collect()
}

fn reverse_postorder(children: &[Vec<usize>]) -> Vec<usize> {
    fn visit(node: usize, children: &[Vec<usize>], seen: &mut [bool], order: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[node], true) {
            children[node].iter().rev().for_each(|&child| visit(child, children, seen, order));
            order.push(node);
        }
    }
    let (mut seen, mut order) = (vec![false; children.len()], Vec::new());
    (0..children.len()).rev().for_each(|node| visit(node, children, &mut seen, &mut order));
    order.reverse();
    order
}

impl Search<'_> {
    fn note(&mut self, number: usize) {
        let class = &self.classes[number];
        if class.artificial {
            return;
        }
        self.known.insert((class.members, class.bits));
        for halves in class.members.widths() {
            let list = &mut self.by_width[usize::from(halves)];
            if list.last() != Some(&number) {
                list.push(number);
            }
        }
    }

    /// Adds a subclass of `parent` unless it is empty or known, and returns whether it did.
    fn add(&mut self, parent: usize, members: Members, name: impl FnOnce(&Self) -> String) -> bool {
        let bits = self.classes[parent].bits;
        if members.is_empty() || self.known.contains(&(members, bits)) {
            return false;
        }
        let is_artificial = |special: &&crate::registers::Special| special.artificial;
        let artificial =
            self.registers.specials.iter().filter(is_artificial).any(|reg| reg.members() == members);
        let (name, parent) = (name(self), &self.classes[parent]);
        let class =
            Class { name, members, artificial, synthesised: true, serves: Vec::new(), base: None, ..*parent };
        self.classes.push(class);
        self.known.insert((members, bits));
        self.note(self.classes.len() - 1);
        true
    }

    fn having_part(&self, class: usize, index: Index) -> Members {
        self.classes[class].members.with_part_in(index, &self.all[usize::from(index.halves)])
    }

    fn split_by_having_parts(&mut self, class: usize) {
        for &index in &self.registers.indices {
            self.add(class, self.having_part(class, index), |search| {
                format!("{}_with_{}", search.classes[class].name, search.registers.index_name(index))
            });
        }
    }

    fn intersect_with_others(&mut self, class: usize) {
        for other in 0..self.classes.len() {
            let common = self.classes[class].members.intersection(&self.classes[other].members);
            let other_is_wider = self.classes[other].bits > self.classes[class].bits;
            let (first, second) = if other_is_wider { (other, class) } else { (class, other) };
            self.add(first, common, |search| {
                format!("{}_and_{}", search.classes[first].name, search.classes[second].name)
            });
        }
    }

    /// Splits `class` by whether each part of its members is in another class, from `first_other` on.
    fn split_by_class_of_parts(&mut self, class: usize, first_other: usize) {
        let members = self.classes[class].members;
        let mut implied = vec![false; self.inner.len()];
        for position in 0..self.outermost_first.len() {
            let number = self.outermost_first[position];
            let index = self.registers.indices[number];
            if implied[number] || self.having_part(class, index) != members {
                continue;
            }
            let candidates = &self.by_width[usize::from(index.halves)];
            for candidate in candidates.partition_point(|&other| other < first_other)..candidates.len() {
                let other = self.by_width[usize::from(index.halves)][candidate];
                let found = members.with_part_in(index, &self.classes[other].members);
                if found == members {
                    // That class's own subclasses will tell the smaller parts apart.
                    self.inner[number].iter().for_each(|&inner| implied[inner] = true);
                    continue;
                }
                let through =
                    self.origin.get(&other).and_then(|&(inner, of)| Some((compose(index, inner)?, of)));
                let (index, other) = through.unwrap_or((index, other));
                let name = |search: &Self| {
                    let (whole, part) = (&search.classes[class].name, &search.classes[other].name);
                    format!("{whole}_with_{}_in_{part}", search.registers.index_name(index))
                };
                if self.add(class, found, name) {
                    self.origin.insert(self.classes.len() - 1, (index, other));
                }
            }
        }
    }
}
