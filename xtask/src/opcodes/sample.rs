//! Seeded random instructions as MIR text, for comparing verifiers. Most operands suit their place.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use fastrand::Rng;

use super::flags::{Encoding, Flags};
use super::schema::{Description, Operand, expand, parse_flags};

/// A hardware mode, in the order of an operand's classes.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Wave64,
    Wave32,
    AlignedWithAgprs,
    Aligned,
}

struct Opcode {
    name: String,
    shape: usize,
    traits: u16,
}

pub struct Sampler {
    description: Description,
    /// The opcodes by format, so that the rare formats are drawn as often as the common ones.
    formats: Vec<Vec<Opcode>>,
}

/// Inline constants of each type, their neighbours, and literals.
const CONSTANTS: [i64; 16] = [
    0,
    64,
    65,
    -16,
    -17,
    0x3c00,
    0x3f80,
    0x3118,
    0xfff0,
    0x3c00_3c00,
    0x3f80_0000,
    0x3e22_f983,
    0xffff_fff0,
    0x1234_5678,
    0x3ff0_0000_0000_0000,
    0x4059_0000_0000_0000,
];

impl Sampler {
    pub fn new(root: &Path) -> Result<Self> {
        const FORMAT_BITS: Encoding =
            Encoding::from_bits_truncate(u32::MAX as u64).union(Encoding::MAI).union(Encoding::WMMA);
        let description = super::read_description(root)?;
        let mut formats = BTreeMap::<u64, Vec<Opcode>>::new();
        for (shape, groups) in description.shapes.iter().map(|shape| &shape.opcodes).enumerate() {
            for (&traits, names) in groups {
                let facts = &description.traits[&traits];
                let (flags, encoding): (Flags, Encoding) =
                    (parse_flags(&facts.flags)?, parse_flags(&facts.encoding)?);
                // llc doesn't count the first of two constants against the one literal.
                let has_two_constants = description.shapes[shape]
                    .operands
                    .iter()
                    .any(|key| description.operands[key].name.as_deref() == Some("immX"));
                if facts.only_in.is_some()
                    && !has_two_constants
                    && !flags.intersects(Flags::TERMINATOR | Flags::CALL | Flags::VARIADIC)
                {
                    let opcodes = expand(names).into_iter().map(|name| Opcode { name, shape, traits });
                    formats.entry((encoding & FORMAT_BITS).bits()).or_default().extend(opcodes);
                }
            }
        }
        Ok(Self { description, formats: formats.into_values().collect() })
    }

    pub fn instructions(&self, mode: Mode, count: usize) -> Vec<String> {
        let mut draw =
            Draw { rng: Rng::with_seed(mode as u64), mode, next_vreg: 0, virtual_registers: false };
        (0..count).filter_map(|_| self.instruction(&mut draw)).collect()
    }

    fn instruction(&self, draw: &mut Draw) -> Option<String> {
        let format = draw.rng.choice(&self.formats)?;
        let opcode = draw.rng.choice(format)?;
        let (shape, traits) =
            (&self.description.shapes[opcode.shape], &self.description.traits[&opcode.traits]);
        let defs = usize::from(shape.defs);
        // Half of the instructions get one operand that is drawn with no regard for its place.
        let wild = draw.rng.usize(..=2 * shape.operands.len());
        draw.virtual_registers = draw.rng.bool();
        let (mut values, mut texts) = (Vec::<String>::new(), Vec::new());
        for (index, operand) in shape.operands.iter().map(|key| &self.description.operands[key]).enumerate() {
            let value = match operand.tied_to {
                Some(def) if !draw.virtual_registers && index != wild => values[usize::from(def)].clone(),
                _ => draw.operand(operand, index < defs, index == wild)?,
            };
            texts.push(match value.starts_with(['$', '%']) {
                true if index >= defs => format!("undef {value}"),
                _ if operand.early_clobber => format!("early-clobber {value}"),
                _ => value.clone(),
            });
            values.push(value);
        }
        let implicit_defs = traits.defs.iter().map(|reg| format!("implicit-def ${reg}"));
        texts.extend(implicit_defs.chain(traits.uses.iter().map(|reg| format!("implicit ${reg}"))));
        let results = if defs == 0 { String::new() } else { texts[..defs].join(", ") + " = " };
        let accesses = [("MAY_LOAD", "load "), ("MAY_STORE", "store ")]
            .map(|(flag, word)| if traits.flags.contains(flag) { word } else { "" });
        let memory = if accesses == ["", ""] || draw.rng.u8(..30) == 0 {
            String::new()
        } else {
            format!(" :: ({}(s32))", accesses.concat())
        };
        Some(format!("{results}{} {}{memory}", opcode.name, texts[defs..].join(", ")))
    }
}

struct Draw {
    rng: Rng,
    mode: Mode,
    next_vreg: u32,
    virtual_registers: bool,
}

impl Draw {
    fn operand(&mut self, operand: &Operand, is_def: bool, wild: bool) -> Option<String> {
        let Some(class) = operand.classes.get(self.mode as usize).or(operand.classes.first()) else {
            return Some(self.field(operand).to_string());
        };
        let bits = class.split('_').find_map(|word| word.parse::<u16>().ok())?;
        let takes_constants = operand.kind.contains("Source");
        if !is_def && operand.tied_to.is_none() && takes_constants && self.rng.u8(..4) == 0 {
            return self.rng.choice(CONSTANTS).map(|value| value.to_string());
        }
        let files = match &class[..2] {
            _ if wild => "sva",
            "VS" => "sv",
            "AV" => "va",
            "AR" | "AG" => "a",
            "VR" | "VG" => "v",
            _ => "s",
        };
        let file = char::from(*self.rng.choice(files.as_bytes())?);
        let bits = if wild && self.rng.u8(..4) == 0 { self.rng.choice([32, 64, 128])? } else { bits };
        let bits = if file == 'v' { bits } else { bits.max(32) };
        Some(if self.virtual_registers {
            self.vreg(file, bits, is_def, wild)
        } else {
            self.physical(file, bits, wild)
        })
    }

    fn field(&mut self, operand: &Operand) -> i64 {
        let values: &[i64] = match operand.name.as_deref().unwrap_or_default() {
            "dpp_ctrl" => return self.rng.i64(0xf0..0x178),
            "dim" => return self.rng.i64(0..8),
            "dmask" => &[1, 1, 3, 7, 15],
            "simm16" => &[1, -1, 0x7fff, 0x8000, 0x1_0000],
            "imm" | "immX" => &CONSTANTS,
            "src0_sel" | "src1_sel" | "dst_sel" => &[0, 4, 5, 6, 6, 6, 6, 6, 6, 7],
            "dst_unused" => &[0, 0, 0, 0, 1, 2],
            "cpol" => &[0, 0, 0, 0, 1, 1 << 11],
            "offset" | "gds" | "omod" | "clamp" | "tfe" | "d16" | "a16" | "r128" => &[0, 0, 0, 0, 1],
            _ if operand.kind == "Modifiers" => &[0, 0, 0, 1, 2, 8],
            _ => &[0],
        };
        values[self.rng.usize(..values.len())]
    }

    fn physical(&mut self, file: char, bits: u16, wild: bool) -> String {
        match (file, bits) {
            (_, 16) => format!("$vgpr{}_hi16", self.rng.u16(120..130)),
            ('s', 32) if self.rng.u8(..4) == 0 => {
                ["$m0", "$vcc_lo", "$exec_lo", "$sgpr_null"][self.rng.usize(..4)].into()
            }
            ('s', 64) if self.rng.u8(..4) == 0 => ["$vcc", "$exec"][self.rng.usize(..2)].into(),
            _ => {
                let first = 4 * self.rng.u16(..3) + u16::from(wild && file != 's' && self.rng.bool());
                let names: Vec<_> =
                    (first..first + bits / 32).map(|index| format!("{file}gpr{index}")).collect();
                format!("${}", names.join("_"))
            }
        }
    }

    fn vreg(&mut self, file: char, bits: u16, is_def: bool, wild: bool) -> String {
        let aligned =
            if wild { self.rng.bool() } else { matches!(self.mode, Mode::Aligned | Mode::AlignedWithAgprs) };
        let is_part = !is_def && matches!(bits, 32 | 64) && self.rng.u8(..4) == 0;
        let part = match (is_part, bits) {
            (false, _) => "",
            (true, 32) => ".sub1",
            (true, _) if wild && file != 's' => ".sub1_sub2",
            (true, _) => ".sub2_sub3",
        };
        let class = match (file, if is_part { 128 } else { bits }) {
            ('s', bits @ (32 | 64)) if wild => format!("sreg_{bits}"),
            ('s', bits) => format!("sgpr_{bits}"),
            (_, bits @ (16 | 32)) => format!("{file}gpr_{bits}"),
            (_, bits) => format!("{file}reg_{bits}{}", if aligned { "_align2" } else { "" }),
        };
        self.next_vreg += 1;
        format!("%{}{part}:{class}", self.next_vreg)
    }
}
