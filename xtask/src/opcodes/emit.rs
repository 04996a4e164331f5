//! Turns the description into flat static arrays that hold indices and no pointers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Display, Write};

use anyhow::{Context, Result, ensure};

use super::flags::{Encoding, Families, Flags};
use super::hash::{SLOTS, first_slot};
use super::schema::{Description, expand, parse_flags};

const HEADER: &str = "// Generated from opcodes.ron by `cargo xtask gen`. Do not edit.\n";
const HARDWARE_MODES: usize = 4;

/// Maps that are also emitted the other way round, with the name of that inverse.
const INVERSES: [(&str, &str); 7] = [
    ("E32", "E64"),
    ("REVERSED", "UNREVERSED"),
    ("GLOBAL_VADDR", "GLOBAL_SADDR"),
    ("MFMA_AGPR", "MFMA_VGPR"),
    ("MFMA_EARLY_CLOBBER", "MFMA_TIED"),
    ("SCRATCH_SV_FROM_SS", "SCRATCH_SS_FROM_SV"),
    ("WMMA_THREE_ADDRESS", "WMMA_TWO_ADDRESS"),
];

struct Opcode {
    /// Image and dual-issue opcodes get no constant: they are many, and no pass names one.
    unnamed: bool,
    name: String,
    shape: usize,
    traits: u16,
}

/// The name and text of each generated file.
pub fn emit(description: &Description) -> Result<Vec<(&'static str, String)>> {
    let opcodes = list_opcodes(description)?;
    let mut tables = format!("{HEADER}\nuse crate::tables::*;\n\n");
    writeln!(tables, "pub const COUNT: usize = {};", opcodes.len())?;
    emit_names(&mut tables, &opcodes)?;
    array(&mut tables, "SHAPE_OF", "u16", opcodes.iter().map(|opcode| opcode.shape))?;
    array(&mut tables, "TRAITS_OF", "u16", opcodes.iter().map(|opcode| opcode.traits))?;
    emit_traits(&mut tables, description)?;
    emit_shapes(&mut tables, description)?;
    emit_maps(&mut tables, description, &opcodes)?;
    Ok(vec![
        ("names.txt", opcodes.iter().flat_map(|opcode| [&opcode.name, "\n"]).collect()),
        ("op.rs", constants(&opcodes)?),
        ("op_name.rs", operand_names(description)?),
        ("classes.rs", classes(description)?),
        ("tables.rs", tables),
    ])
}

fn list_opcodes(description: &Description) -> Result<Vec<Opcode>> {
    let mut opcodes = Vec::new();
    for (shape, groups) in description.shapes.iter().map(|shape| &shape.opcodes).enumerate() {
        for (&traits, names) in groups {
            let facts =
                description.traits.get(&traits).with_context(|| format!("{names}: no traits {traits}"))?;
            let unnamed =
                parse_flags::<Encoding>(&facts.encoding)?.intersects(Encoding::IMAGE | Encoding::VOPD);
            opcodes.extend(expand(names).into_iter().map(|name| Opcode { unnamed, name, shape, traits }));
        }
    }
    opcodes.sort_by(|a, b| (a.unnamed, &a.name).cmp(&(b.unnamed, &b.name)));
    let mut seen = BTreeSet::new();
    for opcode in &opcodes {
        ensure!(seen.insert(&opcode.name), "{} is listed twice", opcode.name);
    }
    ensure!(opcodes.len() < SLOTS, "the name table is too small for {} opcodes", opcodes.len());
    Ok(opcodes)
}

fn array<T: Display>(
    out: &mut String,
    name: &str,
    ty: &str,
    items: impl IntoIterator<Item = T>,
) -> Result<()> {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    writeln!(out, "pub static {name}: [{ty}; {}] = [", items.len())?;
    let widest = items.iter().map(String::len).max().unwrap_or(0);
    for line in items.chunks((160 / (widest + 1)).max(1)) {
        writeln!(out, "{},", line.join(","))?;
    }
    Ok(writeln!(out, "];")?)
}

fn emit_names(out: &mut String, opcodes: &[Opcode]) -> Result<()> {
    let ends = opcodes.iter().scan(0, |end, opcode| {
        *end += opcode.name.len() + 1;
        Some(*end)
    });
    array(out, "NAME_STARTS", "u32", [0].into_iter().chain(ends))?;
    // The common opcodes come first, so they get the short probe sequences.
    let mut slots = vec![0; SLOTS];
    for (index, opcode) in opcodes.iter().enumerate() {
        let mut slot = first_slot(opcode.name.as_bytes());
        while slots[slot] != 0 {
            slot = (slot + 1) % SLOTS;
        }
        slots[slot] = index + 1;
    }
    array(out, "NAME_SLOTS", "u16", slots)
}

fn emit_traits(out: &mut String, description: &Description) -> Result<()> {
    let mut registers: Vec<&String> = Vec::new();
    let mut rows = Vec::new();
    for (position, (&key, traits)) in description.traits.iter().enumerate() {
        ensure!(usize::from(key) == position, "traits {position} are missing");
        // Each run of implicit registers is stored once.
        let run: Vec<&String> = traits.defs.iter().chain(&traits.uses).collect();
        let known = (0..registers.len()).find(|&start| registers[start..].starts_with(&run));
        let start = known.unwrap_or_else(|| {
            registers.extend(&run);
            registers.len() - run.len()
        });
        let only_in = traits.only_in.as_deref().map_or(Ok(Families::all()), parse_flags)?;
        rows.push(format!(
            "t({:#x},{:#x},{},[{start},{},{}],[{:#x},{:#x},{:#x}])",
            parse_flags::<Flags>(&traits.flags)?,
            parse_flags::<Encoding>(&traits.encoding)?,
            traits.size,
            traits.defs.len(),
            traits.uses.len(),
            only_in,
            parse_flags::<Families>(&traits.dual_x)?,
            parse_flags::<Families>(&traits.dual_y)?,
        ));
    }
    array(out, "IMPLICIT", "Reg", registers.iter().map(|name| format!("Reg::{}", name.to_uppercase())))?;
    array(out, "TRAITS", "Traits", rows)
}

/// The distinct lists of classes; the empty one comes first.
fn class_lists(description: &Description) -> Vec<&[String]> {
    let lists = description.operands.values().map(|operand| &operand.classes[..]);
    lists.chain([&[][..]]).collect::<BTreeSet<_>>().into_iter().collect()
}

fn emit_shapes(out: &mut String, description: &Description) -> Result<()> {
    let class_lists = class_lists(description);
    for (key, operand) in &description.operands {
        writeln!(
            out,
            "const O{key}: OperandFacts = o({}, {}, {}, {:?}, {});",
            operand.name.as_ref().map_or("None".into(), |name| format!("Some(OpName::{name})")),
            operand.kind,
            class_lists.partition_point(|list| *list < &operand.classes[..]),
            operand.tied_to,
            operand.early_clobber,
        )?;
    }
    let (mut operands, mut rows) = (Vec::new(), Vec::new());
    for shape in &description.shapes {
        let count = shape.operands.len();
        ensure!(usize::from(shape.defs) <= count, "{:?}: more results than operands", shape.opcodes);
        rows.push(format!("s({},{count},{})", operands.len(), shape.defs));
        for key in &shape.operands {
            let operand = description.operands.get(key).with_context(|| format!("no operand {key}"))?;
            ensure!(
                operand.tied_to.is_none_or(|def| usize::from(def) < count),
                "operand {key}: tied to nothing"
            );
            operands.push(format!("O{key}"));
        }
    }
    array(out, "OPERANDS", "OperandFacts", operands)?;
    array(out, "SHAPES", "Shape", rows)
}

fn emit_maps(out: &mut String, description: &Description, opcodes: &[Opcode]) -> Result<()> {
    let numbers: BTreeMap<&String, usize> = opcodes.iter().map(|opcode| &opcode.name).zip(0..).collect();
    for (name, map) in &description.maps {
        let number =
            |opcode| numbers.get(opcode).copied().with_context(|| format!("{name}: no opcode {opcode}"));
        let pairs =
            map.iter().map(|(from, to)| Ok((number(from)?, number(to)?))).collect::<Result<Vec<_>>>()?;
        let mut emit = |name, pairs: BTreeMap<usize, usize>| {
            array(out, name, "[u16; 2]", pairs.iter().map(|(from, to)| format!("[{from},{to}]")))
        };
        emit(name, pairs.iter().copied().collect())?;
        if let Some((_, inverse)) = INVERSES.iter().find(|(forward, _)| forward == name) {
            emit(inverse, pairs.iter().map(|&(from, to)| (to, from)).collect())?;
        }
    }
    Ok(())
}

fn constants(opcodes: &[Opcode]) -> Result<String> {
    let mut out = format!("{HEADER}\nuse crate::Opcode;\n\n");
    for (index, opcode) in opcodes.iter().enumerate().filter(|(_, opcode)| !opcode.unnamed) {
        writeln!(out, "pub const {}: Opcode = Opcode({index});", opcode.name)?;
    }
    Ok(out)
}

fn operand_names(description: &Description) -> Result<String> {
    let names: BTreeSet<&String> = description.operands.values().flat_map(|operand| &operand.name).collect();
    let mut out = format!("{HEADER}\n/// The name of an operand. `Debug` prints it.\n");
    out += "#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]\npub enum OpName {\n";
    for name in names {
        writeln!(out, "    {name},")?;
    }
    Ok(out + "}\n")
}

fn classes(description: &Description) -> Result<String> {
    let mut rows = Vec::new();
    for list in class_lists(description) {
        ensure!(matches!(list.len(), 0 | 1 | HARDWARE_MODES), "{list:?}: not one class for each mode");
        let class = |mode: usize| match list.get(mode).or(list.first()).filter(|name| !name.is_empty()) {
            Some(name) => format!("Some(ClassId::{})", name.to_uppercase()),
            None => "None".into(),
        };
        rows.push(format!("[{}]", (0..HARDWARE_MODES).map(class).collect::<Vec<_>>().join(", ")));
    }
    let mut out = format!("{HEADER}\nuse amdgpu_regs::ClassId;\n\n");
    array(&mut out, "CLASSES", &format!("[Option<ClassId>; {HARDWARE_MODES}]"), rows)?;
    Ok(out)
}
