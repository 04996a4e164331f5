//! `cargo xtask import-opcodes`: reads the installed LLVM's opcode facts into RON.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::llvm;

use super::flags::{Encoding, Families, Flags};
use super::schema::{Description, Operand, Shape, Traits, abbreviate, flag_names};

/// LLVM 22 numbers operand names in this order and keeps no text for them.
/// Its `val` is our `value`, since a variant called `val` trips a lint wherever `?` yields an `OpName`.
const OPERAND_NAMES: &str = "\
    vdst src0 vdata vaddr srsrc soffset offset cpol vdata_in swz saddr addr data0 gds addr_in data1 \
    waitvdst waitvsrc attr attrchan offset0 offset1 vdst_in tgt src1 src2 src3 vm compr en \
    src0_modifiers clamp omod op_sel round dst callee mask fpdiff exec numvgprs fbexec fbcallee src idx \
    value data orig_exec sdst simm16 sdata sbase sdst_in imm format vaddr0 vaddr1 vaddr2 vaddr3 r128 old \
    dpp_ctrl row_mask bank_mask bound_ctrl src1_modifiers dst_sel dst_unused src0_sel src1_sel \
    src2_modifiers bitop3 byte_sel scale_sel op_sel_hi neg_lo neg_hi waitexp high cbsz blgp abid \
    scale_src0 scale_src1 src0_out fi vdst1 srcTiedDef index_key_16bit matrix_a_reuse matrix_b_reuse \
    index_key_8bit index_key_32bit matrix_a_fmt matrix_b_fmt matrix_a_scale matrix_b_scale \
    matrix_a_scale_fmt matrix_b_scale_fmt rsrc dmask dim a16 tfe unorm lwe da vaddr4 vaddr5 vaddr6 \
    vaddr7 vaddr8 vaddr9 vaddr10 vaddr11 ray_origin_out ray_dir_out ssamp d16 samp dpp8 vdstX vdstY \
    src0X_modifiers src0X vsrc1X_modifiers vsrc1X src0Y_modifiers src0Y vsrc1Y_modifiers vsrc1Y vsrc2Y \
    src2Y vsrc2Y_modifiers vsrc2X src2X immX vsrc2X_modifiers";

/// Operands whose names are known, to notice an LLVM that numbers them otherwise.
const KNOWN_NAMES: [(&str, usize, &str); 4] = [
    ("V_MOV_B32_e32", 1, "src0"),
    ("S_LOAD_DWORD_IMM", 1, "sbase"),
    ("IMAGE_SAMPLE_V4_V2", 3, "ssamp"),
    ("V_DUAL_FMAAK_F32_X_FMAAK_F32_gfx1250", 4, "immX"),
];

/// Our `OperandKind` for each of LLVM 22's operand types.
const OPERAND_KINDS: &str = "\
    Unknown Immediate Register Memory PcRelative Unknown Generic(0) Generic(1) Generic(2) Generic(3) \
    Generic(4) Generic(5) Immediate Source(I32) Source(I64) Source(I16) Source(F32) Source(F64) Source(Bf16) \
    Source(F16) Source(V2Bf16) Source(V2F16) Source(V2F16Splat) Source(V2I16) Source(V2F16NoInline) \
    Source(V2I32) Source(V2F32) InlineSource(I16) InlineSource(I32) InlineSource(I64) InlineSource(Bf16) \
    InlineSource(F16) InlineSource(F32) InlineSource(F64) InlineSource(V2I16) InlineSource(V2Bf16) \
    InlineSource(V2F16) SplitBarrier Literal(I32) Literal(I16) Literal(I64) AccumulatorSource(I32) \
    AccumulatorSource(F32) AccumulatorSource(F64) InlinePair Modifiers Register";

/// One line of the dump.
#[derive(Deserialize)]
struct LlvmOpcode {
    name: String,
    num_defs: u8,
    size: u8,
    flags: u64,
    encoding: u64,
    true16: bool,
    dual: bool,
    operands: Vec<LlvmOperand>,
    uses: Vec<String>,
    defs: Vec<String>,
    families: Vec<u8>,
    dual_x: Vec<u8>,
    dual_y: Vec<u8>,
    maps: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct LlvmOperand {
    name: usize,
    kind: usize,
    classes: Vec<String>,
    tied_to: i8,
    early_clobber: bool,
}

/// The RON text for the installed LLVM.
pub fn import() -> Result<String> {
    let dump = llvm::output(&mut llvm::build("dump-opcodes", include_str!("dump_opcodes.cpp"))?)?;
    let opcodes = dump.lines().map(serde_json::from_str).collect::<Result<Vec<LlvmOpcode>, _>>()?;
    describe(&opcodes)?.to_ron()
}

fn describe(opcodes: &[LlvmOpcode]) -> Result<Description> {
    let names: Vec<&str> = OPERAND_NAMES.split(' ').collect();
    let kinds: Vec<&str> = OPERAND_KINDS.split(' ').collect();
    for (opcode, index, name) in KNOWN_NAMES {
        let found = opcodes.iter().find(|o| o.name == opcode).and_then(|o| o.operands.get(index));
        ensure!(
            found.and_then(|operand| names.get(operand.name)) == Some(&name),
            "this LLVM numbers operand names differently: operand {index} of {opcode} isn't {name}"
        );
    }

    let (mut all_operands, mut all_traits) = (Numbering::new(), Numbering::new());
    let mut shapes = BTreeMap::<_, BTreeMap<u16, Vec<&str>>>::new();
    let mut maps = BTreeMap::<String, BTreeMap<String, String>>::new();
    for opcode in opcodes {
        let mut operands = Vec::new();
        for operand in &opcode.operands {
            operands.push(all_operands.number(describe_operand(operand, &names, &kinds)?));
        }
        let traits = all_traits.number(describe_traits(opcode));
        shapes.entry((operands, opcode.num_defs)).or_default().entry(traits).or_default().push(&opcode.name);
        for (map, to) in &opcode.maps {
            maps.entry(map.clone()).or_default().insert(opcode.name.clone(), to.clone());
        }
    }
    let shapes = shapes.into_iter().map(|((operands, defs), groups)| Shape {
        defs,
        operands,
        opcodes: groups.into_iter().map(|(traits, names)| (traits, abbreviate(&names))).collect(),
    });
    Ok(Description {
        operands: all_operands.into_table(),
        traits: all_traits.into_table(),
        shapes: shapes.collect(),
        maps,
    })
}

fn describe_operand(operand: &LlvmOperand, names: &[&str], kinds: &[&str]) -> Result<Operand> {
    let mut classes = operand.classes.clone();
    if classes.iter().all(|class| *class == classes[0]) {
        classes.truncate(usize::from(!classes[0].is_empty()));
    }
    Ok(Operand {
        name: names.get(operand.name).map(|name| name.to_string()),
        kind: kinds.get(operand.kind).context("unknown operand type")?.to_string(),
        classes,
        tied_to: u8::try_from(operand.tied_to).ok(),
        early_clobber: operand.early_clobber,
    })
}

fn describe_traits(opcode: &LlvmOpcode) -> Traits {
    let mut encoding = Encoding::from_bits_truncate(opcode.encoding);
    encoding.set(Encoding::TRUE16, opcode.true16);
    encoding.set(Encoding::VOPD, opcode.dual);
    encoding.set(Encoding::NSA, opcode.name.contains("_nsa_"));
    let families = |bits: &[u8]| Families::from_bits_truncate(bits.iter().map(|bit| 1 << bit).sum());
    let flags = Flags::from_bits_truncate(opcode.flags);
    let encoded_in =
        if flags.contains(Flags::PSEUDO) { families(&opcode.families) } else { named_family(&opcode.name) };
    Traits {
        flags: flag_names(flags),
        encoding: flag_names(encoding),
        size: opcode.size,
        uses: opcode.uses.clone(),
        defs: opcode.defs.clone(),
        only_in: Some(encoded_in).filter(|set| !set.is_all()).map(flag_names),
        dual_x: flag_names(families(&opcode.dual_x)),
        dual_y: flag_names(families(&opcode.dual_y)),
    }
}

/// An opcode that is itself an encoding ends in the name of its family.
fn named_family(name: &str) -> Families {
    match name.rsplit('_').next().unwrap_or_default() {
        "ILLEGAL" => Families::all(),
        "si" | "ci" => Families::GFX6,
        "vi" => Families::GFX8,
        suffix => Families::from_name(&suffix.to_uppercase()).unwrap_or(Families::GFX6 | Families::GFX8),
    }
}

/// Numbers distinct values in the order in which they come.
struct Numbering<T>(BTreeMap<T, u16>);

impl<T: Ord> Numbering<T> {
    fn new() -> Self {
        Self(BTreeMap::new())
    }

    fn number(&mut self, value: T) -> u16 {
        let next = self.0.len() as u16;
        *self.0.entry(value).or_insert(next)
    }

    fn into_table(self) -> BTreeMap<u16, T> {
        self.0.into_iter().map(|(value, number)| (number, value)).collect()
    }
}
