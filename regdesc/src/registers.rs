//! Register files, special registers and sub-register indices.

use std::ops::RangeInclusive;

use crate::features::{Choices, Condition, Features};
use crate::members::{FILES, Index, Members, Run};
use crate::schema::{self, Description, DwarfRange, Reserved};
use crate::source::{Checked, Namespace, fault, require};

/// The widest tuple, in dwords: a lane mask has 64 bits.
pub(crate) const MAX_DWORDS: u16 = 32;
/// Each numbered file's name in descriptions, its variant of `amdgpu_regs::File`, and its capacity there.
pub(crate) const FILE_KINDS: [(&str, &str, u16); FILES] =
    [("s", "Sgpr", 128), ("v", "Vgpr", 1024), ("a", "Agpr", 256), ("ttmp", "Ttmp", 64)];
pub(crate) const SPECIAL_DWORDS: u16 = 64;

pub(crate) struct File {
    pub count: u16,
    /// By width in dwords; 0 where there is no such tuple.
    pub alignment: [u16; MAX_DWORDS as usize + 1],
    pub encoding: u16,
    pub encodings: Choices<u16>,
    pub dwarf: Vec<DwarfRange>,
}

#[derive(Clone)]
pub(crate) struct Special {
    pub asm: String,
    pub doc: String,
    pub at: u16,
    pub dwords: u16,
    pub has_halves: bool,
    pub encoding: u16,
    pub encodings: Choices<u16>,
    pub dwarf: Option<(u16, u16)>,
    pub reserved: Option<Reserved>,
    pub constant: bool,
    pub artificial: bool,
    pub needs: Condition,
}

impl Special {
    pub(crate) fn members(&self) -> Members {
        Members::of_specials(1 << (self.at * 2), self.dwords * 2)
    }
}

pub(crate) struct Registers {
    pub files: Vec<File>,
    pub special_names: Namespace,
    pub specials: Vec<Special>,
    pub short_index_dwords: Vec<u16>,
    /// Every sub-register index, in LLVM's order.
    pub indices: Vec<Index>,
}

impl Registers {
    pub(crate) fn check<'a>(files: &[Description<'a>], features: &Features) -> Checked<'a, Registers> {
        let mut slots: [Option<File>; FILES] = Default::default();
        for entry in files.iter().flat_map(|file| &file.files) {
            let kind = file_kind(entry.name)?;
            require!(slots[kind].is_none(), entry.name, "duplicate register file `{}`", entry.name);
            slots[kind] = Some(check_file(entry, FILE_KINDS[kind].2, features)?);
        }
        let described = slots.into_iter().zip(FILE_KINDS).map(|(file, (name, ..))| {
            file.ok_or_else(|| fault!("", "the register file `{name}` is not described"))
        });
        let short_index_dwords =
            files.iter().map(|file| &file.short_index_dwords).find(|list| !list.is_empty());
        let mut registers = Registers {
            files: described.collect::<Result<_, _>>()?,
            special_names: Namespace::new("special register"),
            specials: Vec::new(),
            short_index_dwords: short_index_dwords.cloned().unwrap_or_default(),
            indices: Vec::new(),
        };
        for entry in files.iter().flat_map(|file| &file.specials) {
            registers.add_special(entry, features)?;
        }
        registers.indices = registers.list_indices();
        Ok(registers)
    }

    fn add_special<'a>(&mut self, entry: &schema::Special<'a>, features: &Features) -> Checked<'a, ()> {
        let (name, at, dwords) = (entry.name, entry.at, entry.dwords.unwrap_or(1));
        self.special_names.add(name, name)?;
        let fits = (1..=MAX_DWORDS).contains(&dwords) && at <= SPECIAL_DWORDS - dwords;
        require!(fits, name, "`{name}` doesn't fit in the {SPECIAL_DWORDS} dwords of special registers");
        let align = dwords.next_power_of_two().min(4);
        require!(at % align == 0, name, "bad alignment: `{name}` must be at a multiple of {align}");
        if let Some(other) =
            self.specials.iter().position(|old| old.at < at + dwords && at < old.at + old.dwords)
        {
            return Err(fault!(name, "`{name}` overlaps `{}`", self.special_names.names[other]));
        }
        let most_parts = if dwords == 1 { 0 } else { dwords.into() };
        require!(entry.parts.len() <= most_parts, name, "`{name}` has too many parts for its width");
        require!(!entry.halves || dwords == 1, name, "only a 32-bit register has `halves`");
        let whole = Special {
            asm: entry.asm.to_owned(),
            doc: entry.doc.clone().unwrap_or_default(),
            at,
            dwords,
            has_halves: entry.halves,
            encoding: entry.encoding,
            encodings: features.choices(&entry.encodings)?,
            dwarf: entry.dwarf,
            reserved: entry.reserved,
            constant: entry.constant,
            artificial: entry.artificial,
            needs: features.condition(entry.needs)?,
        };
        self.specials.push(whole.clone());
        for (part, offset) in entry.parts.iter().zip(0..) {
            self.special_names.add(part.name, part.name)?;
            // A part without a name in assembly has no encoding of its own.
            let step = if part.asm.is_empty() { 0 } else { offset };
            let encodings =
                whole.encodings.iter().map(|(when, code)| (when.clone(), code.saturating_add(step)));
            self.specials.push(Special {
                asm: part.asm.to_owned(),
                doc: format!("Dword {offset} of [`Reg::{}`].", name.to_ascii_uppercase()),
                at: at + offset,
                dwords: 1,
                has_halves: true,
                encoding: if whole.encodings.is_empty() { whole.encoding.saturating_add(step) } else { 0 },
                encodings: encodings.collect(),
                dwarf: part.dwarf,
                ..whole.clone()
            });
        }
        Ok(())
    }

    /// Every register of a width.
    pub(crate) fn all(&self, halves: u16) -> Members {
        let starts = self.specials.iter().map(|special| match halves {
            1 if special.has_halves => 3 << (special.at * 2),
            _ if special.dwords * 2 == halves => 1 << (special.at * 2),
            _ => 0,
        });
        let mut members = Members::of_specials(starts.fold(0, |all, bits| all | bits), halves);
        for (run, file) in members.runs.iter_mut().zip(&self.files) {
            let step = if halves == 1 { 1 } else { file.alignment[usize::from(halves / 2)] * 2 };
            let last = i32::from(file.count) * 2 - i32::from(halves);
            *run = if step == 0 { None } else { Run::new(0, last, step.into(), 0, halves) };
        }
        members
    }

    /// Reads `v[4:7]` or `v[*]` as a file and its dwords. `None` if `text` isn't meant as a range.
    pub(crate) fn range<'a>(&self, text: &'a str) -> Checked<'a, Option<(usize, RangeInclusive<u16>)>> {
        let Some((name, bounds)) = text.split_once('[') else { return Ok(None) };
        let file = file_kind(name)?;
        let count = self.files[file].count;
        let parse = || {
            let (first, last) = bounds.strip_suffix(']')?.split_once(':')?;
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        let range = if bounds == "*]" { Some(0..=count - 1) } else { parse() };
        let range = range.ok_or_else(|| fault!(text, "expected a range such as `v[4:7]` or `v[*]`"))?;
        require!(!range.is_empty(), text, "`{text}` ends before it starts");
        require!(*range.end() < count, text, "`{text}` reaches past the file's {count} registers");
        Ok(Some((file, range)))
    }

    /// LLVM numbers the indices with short names in the order of those names, and the others as it meets
    /// them in ever wider tuples.
    fn list_indices(&self) -> Vec<Index> {
        let exists = |dwords: &u16| self.files.iter().any(|file| file.alignment[usize::from(*dwords)] != 0);
        let widths: Vec<u16> = (2..=MAX_DWORDS).filter(exists).collect();
        let widest = widths.last().copied().unwrap_or(1);
        let index = |first: u16, dwords: u16| Index { offset: first * 2, halves: dwords * 2 };
        let mut indices = Vec::new();
        for first in 0..widest {
            let (hi, lo) =
                (Index { offset: first * 2 + 1, halves: 1 }, Index { offset: first * 2, halves: 1 });
            indices.extend(if first == 0 { [hi, lo, index(0, 1)] } else { [index(first, 1), hi, lo] });
            let short = widths.iter().filter(|dwords| self.short_index_dwords.contains(dwords));
            indices
                .extend(short.filter(|&dwords| first + dwords <= widest).map(|&dwords| index(first, dwords)));
        }
        for &whole in &widths {
            for first in 0..whole {
                for &dwords in widths.iter().filter(|&&dwords| dwords < whole && first + dwords <= whole) {
                    if !indices.contains(&index(first, dwords)) {
                        indices.push(index(first, dwords));
                    }
                }
            }
        }
        indices
    }

    /// The index's name, as it appears in the names of synthesised classes.
    pub(crate) fn index_name(&self, index: Index) -> String {
        let half = |half: u16| {
            let side = if half.is_multiple_of(2) { "lo16" } else { "hi16" };
            if half < 2 { side.to_owned() } else { format!("sub{}_{side}", half / 2) }
        };
        let halves = index.offset..index.offset + index.halves;
        let pieces: Vec<String> =
            if index.halves == 2 || self.short_index_dwords.contains(&(index.halves / 2)) {
                halves.step_by(2).map(|half| format!("sub{}", half / 2)).collect()
            } else {
                halves.map(half).collect()
            };
        pieces.join("_")
    }
}

fn file_kind(name: &str) -> Checked<'_, usize> {
    let kind = FILE_KINDS.iter().position(|kind| kind.0 == name);
    kind.ok_or_else(|| fault!(name, "unknown register file `{name}`: expected `s`, `v`, `a` or `ttmp`"))
}

pub(crate) fn check_alignment(align: u16, at: &str) -> Checked<'_, ()> {
    require!(
        align.is_power_of_two() && align <= MAX_DWORDS,
        at,
        "bad alignment {align}: expected 1, 2, 4, 8, 16 or 32"
    );
    Ok(())
}

fn check_file<'a>(entry: &schema::File<'a>, capacity: u16, features: &Features) -> Checked<'a, File> {
    let (name, count) = (entry.name, entry.count);
    require!(
        (1..=capacity).contains(&count),
        name,
        "the file `{name}` can have from 1 to {capacity} registers"
    );
    let mut alignment = [0; MAX_DWORDS as usize + 1];
    alignment[1] = 1;
    for tuples in &entry.tuples {
        check_alignment(tuples.align, name)?;
        for &dwords in &tuples.dwords {
            let widest = MAX_DWORDS.min(count);
            require!(
                (2..=widest).contains(&dwords),
                name,
                "a tuple of `{name}` has from 2 to {widest} dwords"
            );
            let old = std::mem::replace(&mut alignment[usize::from(dwords)], tuples.align);
            require!(old == 0, name, "duplicate tuple width {dwords}");
        }
    }
    let in_order = entry.dwarf.is_sorted_by(|low, high| low.last < high.first);
    require!(in_order, name, "the DWARF ranges of `{name}` overlap or are out of order");
    let encodings = features.choices(&entry.encodings)?;
    Ok(File { count, alignment, encoding: entry.encoding, encodings, dwarf: entry.dwarf.clone() })
}
