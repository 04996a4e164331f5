//! Writes an `amdgpu_regs::raw::Registers`.

use std::collections::BTreeSet;

use super::{array, choices, condition, names, record, rows};
use crate::classes::{Class, Classes};
use crate::members::Run;
use crate::registers::{File, MAX_DWORDS, Registers, SPECIAL_DWORDS, Special};

pub(super) fn tables(registers: &Registers, classes: &Classes) -> String {
    let classes = &classes.list;
    let mut ranked: Vec<usize> = (0..classes.len()).collect();
    ranked.sort_by_cached_key(|&class| classes[class].rank());
    // Slot 0 stands for 16 bits, and slot n for n dwords.
    let slots = || 0..=MAX_DWORDS;
    let with_width = |slot: u16| -> Vec<usize> {
        let has_width = |class: &usize| classes[*class].members.widths().any(|halves| halves / 2 == slot);
        ranked.iter().copied().filter(has_width).collect()
    };
    let base_classes = slots().map(|slot| {
        let mut bases = with_width(slot);
        bases.retain(|&class| classes[class].base.is_some());
        bases.sort_by_key(|&class| classes[class].base);
        format!("&{bases:?}")
    });
    let families: BTreeSet<_> = classes.iter().flat_map(|class| &class.serves).collect();
    let families = families.into_iter().map(|family| {
        let serves = |class: &Class| class.serves.contains(family);
        let at = |slot| classes.iter().position(|class| class.bits / 32 == slot && serves(class));
        let members = slots().map(|slot| at(slot).map_or("NONE".to_owned(), |class| class.to_string()));
        format!("(Family::{family:?}, {})", array(members))
    });
    let special_at = (0..SPECIAL_DWORDS).map(|dword| {
        let find = |is_wide| {
            let found =
                registers.specials.iter().position(|reg| reg.at == dword && (reg.dwords > 1) == is_wide);
            found.map_or(0, |special| special + 1)
        };
        array([find(false), find(true)])
    });
    let indices = registers.indices.iter().map(|index| format!("({}, {})", index.offset, index.halves));
    let index_numbers = slots().map(|slot| {
        let mut row: Vec<_> =
            registers.indices.iter().zip(1..).filter(|(index, _)| index.halves / 2 == slot).collect();
        row.sort_by_key(|(index, _)| index.offset);
        format!("&{}", array(row.into_iter().map(|(_, number): (_, u16)| number)))
    });
    let short_widths = registers.short_index_dwords.iter().filter(|&&dwords| dwords <= MAX_DWORDS);
    let class_names: Vec<&str> = classes.iter().map(|class| class.name.as_str()).collect();
    record(
        "Registers",
        &[
            ("files", rows(registers.files.iter().map(file), 1)),
            ("special_names", names::table(&registers.special_names.names)),
            ("specials", format!("&{}", rows(registers.specials.iter().map(special), 1))),
            ("special_at", rows(special_at, 12)),
            ("indices", format!("&{}", rows(indices, 10))),
            ("index_numbers", rows(index_numbers, 1)),
            (
                "short_index_dwords",
                format!("{:#b}", short_widths.fold(2u64, |all, dwords| all | 1 << dwords)),
            ),
            ("class_names", names::table(&class_names)),
            ("classes", format!("&{}", rows(classes.iter().map(class), 1))),
            ("ranked_classes", format!("&{}", rows(&ranked, 20))),
            ("classes_by_width", rows(slots().map(|slot| format!("&{:?}", with_width(slot))), 1)),
            ("base_classes", rows(base_classes, 4)),
            ("families", format!("families(&{})", rows(families, 1))),
        ],
    )
}

fn file(file: &File) -> String {
    let dwarf = file
        .dwarf
        .iter()
        .map(|range| format!("{:?}", (range.first, range.last, [range.wave64, range.wave32])));
    format!(
        "FileFacts {{ count: {}, alignment: {:?}, encoding: {}, encodings: {}, dwarf: &{} }}",
        file.count,
        file.alignment,
        file.encoding,
        choices(&file.encodings, u16::to_string),
        array(dwarf),
    )
}

fn special(special: &Special) -> String {
    format!(
        "Special {{ reg: Reg::new(File::Special, {}, {}), asm: {:?}, has_halves: {}, constant: {}, encoding: {}, \
         encodings: {}, dwarf: {:?}, reserved: {}, needs: {} }}",
        special.at,
        special.dwords,
        special.asm,
        special.has_halves,
        special.constant,
        special.encoding,
        choices(&special.encodings, u16::to_string),
        special.dwarf.map(<[u16; 2]>::from),
        special.reserved.map_or("None".to_owned(), |reason| format!("Some(Reason::{reason:?})")),
        condition(&special.needs),
    )
}

fn class(class: &Class) -> String {
    let members = &class.members;
    let run = |run: Option<Run>| {
        run.map_or("NO".to_owned(), |run| {
            format!("run({}, {}, {}, {})", run.first, run.last, run.step, run.halves)
        })
    };
    let special_dwords = (0..SPECIAL_DWORDS).filter(|dword| members.specials >> (dword * 2) & 1 == 1);
    let traits = [class.allocatable, class.artificial, class.synthesised].into_iter().zip(5..);
    format!(
        "class({}, {}, {:#04x}, {}, {:#x}, {})",
        class.bits,
        members.len(),
        traits.fold(class.flags, |flags, (is_set, bit)| flags | u8::from(is_set) << bit),
        array(members.runs.map(run)),
        special_dwords.fold(0u64, |all, dword| all | 1 << dword),
        members.special_halves,
    )
}
