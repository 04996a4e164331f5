//! The declared register classes.

use std::cmp::Reverse;

use crate::infer;
use crate::members::{Index, Members, Run};
use crate::registers::{MAX_DWORDS, Registers, check_alignment};
use crate::schema::{self, Description, Family, Kind};
use crate::source::{Checked, Namespace, dependency_order, fault, require};

#[derive(Clone)]
pub(crate) struct Class {
    pub name: String,
    pub bits: u16,
    pub members: Members,
    /// LLVM's `TSFlags`: the tuple alignment in the low two bits, and a bit for each [`Kind`].
    pub flags: u8,
    pub allocatable: bool,
    /// Holds nothing that an instruction can name, and so has no subclasses.
    pub artificial: bool,
    pub synthesised: bool,
    pub serves: Vec<Family>,
    pub base: Option<u8>,
}

impl Class {
    /// Sorting by this puts every class before its subclasses.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        // Of the two one-bit classes, LLVM ranks SCC's first, and it is the one with a member.
        (self.bits, Reverse(self.members.len()), self.name.clone())
    }

    pub(crate) fn includes(&self, other: &Class) -> bool {
        !self.artificial
            && self.bits <= other.bits
            && self.members.intersection(&other.members) == other.members
    }
}

pub(crate) struct Classes {
    /// By number. An extension's classes follow the built-in ones, whose numbers opcodes rely on.
    pub list: Vec<Class>,
}

impl Classes {
    pub(crate) fn check<'a>(
        base: &[Description<'a>],
        extensions: &[Description<'a>],
        registers: &Registers,
    ) -> Checked<'a, Classes> {
        let mut list: Vec<Class> = Vec::new();
        for layer in [base, extensions] {
            let entries: Vec<_> = layer.iter().flat_map(|file| &file.classes).collect();
            let Some(last_entry) = entries.last() else { continue };
            let first_new = list.len();
            let mut declared = declare(&entries, &list, registers)?;
            declared.sort_by_cached_key(|class| natural_order(&class.name));
            list.extend(declared);
            let is_finite = infer::add_inferred(&mut list, registers);
            require!(
                is_finite,
                last_entry.name,
                "these classes give rise to more than {}",
                infer::MAX_CLASSES
            );
            list[first_new..].sort_by_cached_key(Class::rank);
            infer::inherit_flags(&mut list, first_new);
        }
        Ok(Classes { list })
    }
}

/// Compares runs of digits by their value.
fn natural_order(name: &str) -> Vec<u8> {
    let pieces = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let padding =
        |piece: &[u8]| if piece[0].is_ascii_digit() { 8usize.saturating_sub(piece.len()) } else { 0 };
    pieces.flat_map(|piece| std::iter::repeat_n(b'0', padding(piece)).chain(piece.iter().copied())).collect()
}

/// A member as written, with `{bits}` filled in and `.l` or `.h` split off.
fn split_member(text: &str, bits: u16) -> (&str, String, Option<Index>) {
    let half = |suffix, offset| Some((text.strip_suffix(suffix)?, Some(Index { offset, halves: 1 })));
    let (stem, half) = half(".l", 0).or_else(|| half(".h", 1)).unwrap_or((text, None));
    (stem, stem.replace("{bits}", &bits.to_string()), half)
}

fn declare<'a>(
    entries: &[&schema::Class<'a>],
    old: &[Class],
    registers: &Registers,
) -> Checked<'a, Vec<Class>> {
    let mut names = Namespace::new("class");
    for class in old {
        names.add(&class.name, "")?;
    }
    let mut instances = Vec::new();
    let mut served: Vec<_> =
        old.iter().flat_map(|class| class.serves.iter().map(|&family| (family as u8, class.bits))).collect();
    for &entry in entries {
        for &bits in &entry.bits {
            let is_width =
                matches!(bits, 1 | 16) || bits % 32 == 0 && (1..=MAX_DWORDS).contains(&(bits / 32));
            require!(
                is_width,
                entry.name,
                "a class has 1 bit, 16, or a multiple of 32 up to 1024, not {bits}"
            );
            names.add(&entry.name.replace("{bits}", &bits.to_string()), entry.name)?;
            for &family in &entry.serves {
                let is_new = bits > 1 && !served.contains(&(family as u8, bits));
                require!(
                    is_new,
                    entry.name,
                    "duplicate or one-bit class that serves {family:?} at {bits} bits"
                );
                served.push((family as u8, bits));
            }
            instances.push((entry, bits));
        }
    }
    let mut edges = vec![Vec::new(); old.len()];
    edges.extend(instances.iter().map(|&(entry, bits)| {
        entry
            .members
            .iter()
            .filter_map(|&text| Some((names.get(&split_member(text, bits).1)?, text)))
            .collect()
    }));
    let mut sets: Vec<Members> = old.iter().map(|class| class.members).collect();
    sets.resize(edges.len(), Members::default());
    for class in dependency_order(&names.names, &edges)?.into_iter().filter(|&class| class >= old.len()) {
        let (entry, bits) = instances[class - old.len()];
        sets[class] = resolve_members(entry, bits, registers, |name| Some(sets[names.get(name)?]))?;
    }
    let named = names.names.into_iter().zip(sets).skip(old.len());
    Ok(named
        .zip(instances)
        .map(|((name, members), (entry, bits))| describe(entry, name, bits, members))
        .collect())
}

fn resolve_members<'a>(
    entry: &schema::Class<'a>,
    bits: u16,
    registers: &Registers,
    class: impl Fn(&str) -> Option<Members>,
) -> Checked<'a, Members> {
    let align = entry.align.unwrap_or(1);
    check_alignment(align, entry.name)?;
    let mut all = Members::default();
    for &text in &entry.members {
        let (stem, name, half) = split_member(text, bits);
        let mut members = if let Some((file, range)) = registers.range(stem)? {
            let halves = (bits / 16).max(2);
            let (first, end) = (i32::from(*range.start()) * 2, i32::from(*range.end()) * 2 + 2);
            let existing = registers.all(halves).runs[file];
            let existing = existing.ok_or_else(|| fault!(text, "that file has no {bits}-bit tuples"))?;
            let step = existing.step.max(i32::from(align) * 2);
            require!(
                first % step == 0,
                text,
                "bad alignment: `{text}` must start at a multiple of {}",
                step / 2
            );
            let run = Run::new(first, end - i32::from(halves), step, 0, halves);
            Members::of_run(file, run.ok_or_else(|| fault!(text, "`{text}` is narrower than {bits} bits"))?)
        } else {
            let special =
                registers.special_names.get(&name).map(|special| registers.specials[special].members());
            special
                .or_else(|| class(&name))
                .ok_or_else(|| fault!(text, "unknown class or register `{name}`"))?
        };
        if let Some(half) = half {
            let has_half = members.with_part_in(half, &registers.all(1)) == members;
            require!(
                has_half && (half.offset == 0 || members.specials == 0),
                text,
                "`{name}` has no such half"
            );
            members = members.parts(half);
        }
        // A class of 1 or 16 bits can use the low bits of a dword.
        let fits = members.widths().all(|halves| halves * 16 == bits || bits < 32 && halves == 2);
        require!(fits, text, "`{text}` doesn't have the class's width of {bits} bits");
        let is_fresh = all.intersection(&members).is_empty();
        require!(is_fresh, text, "`{text}` overlaps an earlier member");
        all = all
            .union(&members)
            .ok_or_else(|| fault!(text, "a class's members in a file must be evenly spaced"))?;
    }
    Ok(all)
}

fn describe(entry: &schema::Class<'_>, name: String, bits: u16, members: Members) -> Class {
    let [sgprs, vgprs, agprs, ttmps] = members.runs.map(|run| run.is_some());
    let found =
        [(sgprs || ttmps || members.specials != 0, Kind::Sgpr), (vgprs, Kind::Vgpr), (agprs, Kind::Agpr)];
    let found = found.into_iter().filter_map(|(has, kind)| has.then_some(kind)).collect();
    let kinds = entry.holds.clone().unwrap_or(found);
    let alignment = if entry.align.unwrap_or(1) > 1 { 2 } else { 1 };
    Class {
        name,
        bits,
        members,
        flags: kinds.into_iter().fold(alignment, |flags, kind| flags | kind as u8),
        allocatable: entry.allocatable.unwrap_or(true),
        artificial: entry.artificial || members.is_empty(),
        synthesised: false,
        serves: entry.serves.clone(),
        base: entry.base,
    }
}
