//! Each integer scalar operation, once moved to the vector unit, computes what it did before.
//!
//! The scalar meanings are stated here from the instruction set manuals; a small interpreter runs
//! one lane of the vector code.

use super::legalize::assert_legal;
use amdgpu_passes::ir::{Function, Operand, VReg};
use amdgpu_passes::isa::{Encoding, op};
use amdgpu_passes::legalize::legalize;
use amdgpu_passes::mir::{body_text, read_function};
use amdgpu_passes::regs::Reg;
use std::collections::HashMap;

/// The result, and SCC if the vector code can give it.
type Meaning = fn(u64, u64) -> (u64, Option<bool>);

fn tested(result: u64) -> (u64, Option<bool>) {
    (result, Some(result != 0))
}

fn tested32(result: u64) -> (u64, Option<bool>) {
    tested(result & 0xffff_ffff)
}

fn signed(dword: u64) -> i64 {
    (dword as i32).into()
}

fn first_or_none(position: u32, bits: u32) -> u64 {
    if position == bits { u32::MAX.into() } else { position.into() }
}

/// `%a`, `%b` and `%r` are dwords, and `%A`, `%B` and `%R` pairs.
const OPERATIONS: &[(&str, Meaning)] = &[
    ("%r = S_ADD_I32 %a, %b", |a, b| (a + b, None)),
    ("%r = S_SUB_I32 %a, %b", |a, b| (a.wrapping_sub(b), None)),
    ("%r = S_ADD_U32 %a, %b", |a, b| (a + b, Some((a + b) >> 32 != 0))),
    ("%x:sreg_32 = S_SUB_U32 %b, %a\n%r = S_SUBB_U32 %a, %b", |a, b| {
        (a.wrapping_sub(b + u64::from(b < a)), Some(a < b + u64::from(b < a)))
    }),
    ("S_CMP_EQ_U32 0, 0\n%r = S_ADDC_U32 %a, %b", |a, b| (a + b + 1, Some((a + b + 1) >> 32 != 0))),
    ("%R = S_ADD_U64_PSEUDO %A, %B", |a, b| (a.wrapping_add(b), None)),
    ("%R = S_SUB_U64_PSEUDO %A, %B", |a, b| (a.wrapping_sub(b), None)),
    ("%R = S_MUL_U64 %A, %B", |a, b| (a.wrapping_mul(b), None)),
    ("%R = S_MUL_U64_U32_PSEUDO %A, %B", |a, b| ((a & 0xffff_ffff) * (b & 0xffff_ffff), None)),
    ("%R = S_MUL_I64_I32_PSEUDO %A, %B", |a, b| ((signed(a) * signed(b)) as u64, None)),
    ("%r = S_LSHL3_ADD_U32 %a, %b", |a, b| (a * 8 + b, None)),
    ("%r = S_ABS_I32 %a", |a, _| tested32(signed(a).unsigned_abs())),
    ("%r = S_ABSDIFF_I32 %a, %b", |a, b| tested32(signed(a.wrapping_sub(b)).unsigned_abs())),
    ("%R = S_AND_B64 %A, %B", |a, b| tested(a & b)),
    ("%R = S_OR_B64 %A, -2", |a, _| tested(a | !1)),
    ("%R = S_NAND_B64 %A, %B", |a, b| tested(!(a & b))),
    ("%R = S_NOR_B64 %A, %B", |a, b| tested(!(a | b))),
    ("%R = S_XNOR_B64 %A, %B", |a, b| tested(!(a ^ b))),
    ("%R = S_ANDN2_B64 %A, %B", |a, b| tested(a & !b)),
    ("%R = S_ORN2_B64 %A, %B", |a, b| tested(a | !b)),
    ("%R = S_NOT_B64 %A", |a, _| tested(!a)),
    ("%r = S_LSHL_B32 %a, %b", |a, b| tested32(a << (b % 32))),
    ("%r = S_LSHR_B32 %a, %b", |a, b| tested32(a >> (b % 32))),
    ("%r = S_ASHR_I32 %a, %b", |a, b| tested32((signed(a) >> (b % 32)) as u64)),
    ("%R = S_LSHL_B64 %A, %B.sub0", |a, b| tested(a << (b % 64))),
    ("%R = S_LSHR_B64 %A, %B.sub0", |a, b| tested(a >> (b % 64))),
    ("%R = S_ASHR_I64 %A, %B.sub0", |a, b| tested((a as i64 >> (b % 64)) as u64)),
    ("%r = S_SEXT_I32_I8 %a", |a, _| (a as i8 as u64, None)),
    ("%r = S_SEXT_I32_I16 %a", |a, _| (a as i16 as u64, None)),
    ("%r = S_BFE_U32 %a, 327683", |a, _| tested(a >> 3 & 31)),
    ("%r = S_BFE_I32 %a, 524292", |a, _| tested32((a >> 4) as i8 as u64)),
    ("%r = S_BFE_U32 %a, 2097156", |a, _| tested(a >> 4)),
    ("%R = S_BFE_I64 %A, 1048576", |a, _| tested(a as i16 as u64)),
    ("%R = S_BFE_I64 %A, 2097152", |a, _| tested(signed(a) as u64)),
    ("%R = S_BREV_B64 %A", |a, _| (a.reverse_bits(), None)),
    ("%r = S_BCNT1_I32_B64 %A", |a, _| tested(a.count_ones().into())),
    ("%r = S_FF1_I32_B64 %A", |a, _| (first_or_none(a.trailing_zeros(), 64), None)),
    ("%r = S_FLBIT_I32_B64 %A", |a, _| (first_or_none(a.leading_zeros(), 64), None)),
    ("%r = S_PACK_LL_B32_B16 %a, %b", |a, b| (a & 0xffff | b << 16, None)),
    ("%r = S_PACK_LH_B32_B16 %a, %b", |a, b| (a & 0xffff | b & !0xffff, None)),
    ("%r = S_PACK_HL_B32_B16 %a, %b", |a, b| (a >> 16 | b << 16, None)),
    ("%r = S_PACK_HH_B32_B16 %a, %b", |a, b| (a >> 16 | b & !0xffff, None)),
    ("S_CMP_LT_I32 %a, %b\n%r = S_CSELECT_B32 %a, 1000", |a, b| {
        (if signed(a) < signed(b) { a } else { 1000 }, Some(signed(a) < signed(b)))
    }),
    ("S_CMP_LG_U64 %A, %B\n%R = S_CSELECT_B64 %B, -3", |a, b| (if a != b { b } else { !2 }, Some(a != b))),
    ("S_BITCMP0_B32 %a, %b\n%r = S_MOV_B32 %a", |a, b| (a, Some(a >> (b % 32) & 1 == 0))),
];

/// Runs one lane, with the sources in `v[0:1]` and `s[4:5]`. Returns `v[0:1]` and `v2`.
fn run(function: &Function, a: u64, b: u64) -> (u64, u64) {
    let (mut values, mut results) = (HashMap::<VReg, u64>::new(), Vec::new());
    for inst in function.all_insts() {
        let (opcode, operands) = (function.opcode(inst), function.operands(inst));
        let value = |operand: &Operand| match *operand {
            Operand::Reg(reg) => match (reg.virt(), reg.sub) {
                (Some(reg), sub) if sub.is_whole() => values[&reg],
                (Some(reg), sub) => {
                    values[&reg] >> (16 * sub.first_half()) & ((1 << (16 * sub.halves())) - 1)
                }
                _ if reg.phys().is_some_and(Reg::is_vector) => a,
                _ => b,
            },
            _ => operand.imm().unwrap() as u64,
        };
        let (result, carry) = match opcode {
            op::COPY => (value(&operands[1]), 0),
            op::S_CMP_EQ_U32 => continue,
            op::REG_SEQUENCE => {
                let parts = operands[1..].chunks(2).map(|part| match part[1] {
                    Operand::SubReg(sub) => value(&part[0]) << (16 * sub.first_half()),
                    _ => unreachable!(),
                });
                (parts.sum(), 0)
            }
            _ => {
                let places = operands.iter().zip(opcode.operands()).skip(opcode.num_defs());
                let sources = places.filter_map(|(operand, facts)| {
                    let bits = function.target.class(facts.class(&function.target)?).bits();
                    Some(value(operand) & (u64::MAX >> (64 - bits)))
                });
                let name = opcode
                    .name()
                    .trim_end_matches("_e32")
                    .trim_end_matches("_e64")
                    .trim_end_matches("_pseudo");
                operate(name, &sources.chain([0; 2]).collect::<Vec<_>>())
            }
        };
        let Some(reg) = operands[0].virt() else {
            results.push(result);
            continue;
        };
        let bits = function.target.class(function.vregs[reg].class.unwrap()).bits();
        values.insert(reg, result & (u64::MAX >> (64 - bits)));
        if opcode.num_defs() == 2 {
            values.insert(operands[1].virt().unwrap(), carry);
        }
    }
    (results[0], results[1])
}

/// The result and the carry of one instruction. A lane mask is its lane's bit.
fn operate(name: &str, sources: &[u64]) -> (u64, u64) {
    let (a, b, c) = (sources[0], sources[1], sources[2]);
    let field = |value: i64| if c % 32 == 0 { 0 } else { (value >> (b % 32)) << (64 - c % 32) };
    let result = match name {
        "V_ADD_CO_U32" | "V_ADDC_U32" => return (a + b + c % 2, (a + b + c % 2) >> 32),
        "V_SUB_CO_U32" | "V_SUBB_U32" => return (a.wrapping_sub(b + c % 2), (a < b + c % 2).into()),
        // SCC is set in the one test that reads a scalar comparison.
        "V_MOV_B32" | "S_CSELECT_B32" | "S_CSELECT_B64" => a,
        "V_ADD_U32" | "V_ADD_U64" => a.wrapping_add(b),
        "V_SUB_U32" | "V_SUB_U64" => a.wrapping_sub(b),
        "V_MUL_LO_U32" | "V_MUL_U64" => a.wrapping_mul(b),
        "V_MUL_HI_U32" => (a * b) >> 32,
        "V_MUL_HI_I32" => ((signed(a) * signed(b)) >> 32) as u64,
        "V_LSHL_ADD_U32" | "V_LSHL_ADD_U64" => (a << b).wrapping_add(c),
        "V_LSHL_OR_B32" => a << b | c,
        "V_MAX_I32" => signed(a).max(signed(b)) as u64,
        "V_MIN_U32" => a.min(b),
        "V_AND_B32" => a & b,
        "V_OR_B32" => a | b,
        "V_XOR_B32" => a ^ b,
        "V_XNOR_B32" => !(a ^ b),
        "V_NOT_B32" => !a,
        "V_BFI_B32" => a & b | !a & c,
        "V_LSHL_B32" => a << (b % 32),
        "V_LSHR_B32" => a >> (b % 32),
        "V_ASHR_I32" => (signed(a) >> (b % 32)) as u64,
        "V_LSHL_B64" => a << (b % 64),
        "V_LSHR_B64" => a >> (b % 64),
        "V_ASHR_I64" => (a as i64 >> (b % 64)) as u64,
        "V_BFE_U32" => field(a as i64) as u64 >> ((64 - c % 32) % 64),
        "V_BFE_I32" => (field(signed(a)) >> ((64 - c % 32) % 64)) as u64,
        "V_BFREV_B32" => (a as u32).reverse_bits().into(),
        "V_BCNT_U32_B32" => u64::from(a.count_ones()) + b,
        "V_FFBL_B32" => first_or_none((a as u32).trailing_zeros(), 32),
        "V_FFBH_U32" => first_or_none((a as u32).leading_zeros(), 32),
        "V_CNDMASK_B32" => [a, b][c as usize % 2],
        "V_CMP_EQ_U32" => (a == b).into(),
        "V_CMP_NE_U32" | "V_CMP_NE_U64" => (a != b).into(),
        "V_CMP_LT_I32" => (signed(a) < signed(b)).into(),
        _ if name.contains("REV_") => return operate(&name.replace("REV_", "_"), &[b, a, c]),
        _ => panic!("no meaning for {name}"),
    };
    (result, 0)
}

#[test]
fn vector_code_computes_the_scalar_result() {
    let mut rng = fastrand::Rng::with_seed(1);
    let edges = [0, 1, 31, 32, 0x8000_0000, 0xffff_ffff, 1 << 32, 1 << 63, u64::MAX];
    let values: Vec<u64> = edges.into_iter().chain((0..5).map(|_| rng.u64(..))).collect();
    let targets = [
        ("gfx600", ""),
        ("gfx803", ""),
        ("gfx942", ""),
        ("gfx1030", ""),
        ("gfx1201", "+real-true16"),
        ("gfx1250", ""),
    ];
    let mut tried = [false; OPERATIONS.len()];
    for (cpu, features) in targets {
        for (&(code, meaning), tried) in OPERATIONS.iter().zip(&mut tried) {
            let (result, class, sink) = if code.contains("%R") {
                ("%R", "sreg_64", "$vgpr0_vgpr1")
            } else {
                ("%r", "sreg_32", "$vgpr0")
            };
            let scc = if meaning(0, 0).1.is_some() { "S_CSELECT_B32 1, 0" } else { "COPY %a" };
            let body = format!(
                "%A:sreg_64 = COPY $vgpr0_vgpr1\n%B:sreg_64 = COPY $sgpr4_sgpr5
                 %a:sreg_32 = COPY %A.sub0\n%b:sreg_32 = COPY %B.sub0
                 {}\n%scc:sreg_32 = {scc}\n{sink} = COPY {result}\n$vgpr2 = COPY %scc",
                code.replace(&format!("{result} ="), &format!("{result}:{class} ="))
            );
            let mut function = read_function(&body, cpu, features).unwrap();
            // Some exist on paper in a family before the processors that have them.
            let needs_gfx9 = code.contains("S_PACK") || code.contains("S_LSHL3");
            let exists = function.all_insts().all(|inst| function.opcode(inst).exists_on(&function.target));
            if !exists || (needs_gfx9 || code.contains("S_CMP_LG_U64")) && ["gfx600", "gfx803"].contains(&cpu)
            {
                continue;
            }
            *tried = true;
            legalize(&mut function).unwrap();
            assert_legal(&function);
            let text = body_text(&function);
            assert!(
                function.all_insts().any(|inst| function.opcode(inst).is(Encoding::VALU))
                    || code.contains("S_PACK"),
                "{text}"
            );
            let narrow = |value: u64, wide: bool| if wide { value } else { value & 0xffff_ffff };
            for (&a, &b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
                let (expected, condition) =
                    meaning(narrow(a, code.contains("%A")), narrow(b, code.contains("%B")));
                let (value, flag) = run(&function, a, b);
                assert_eq!(
                    value,
                    narrow(expected, result == "%R"),
                    "{code} of {a:#x}, {b:#x} on {cpu}\n{text}"
                );
                assert!(
                    condition.is_none_or(|set| flag == u64::from(set)),
                    "SCC of {code} of {a:#x}, {b:#x} on {cpu}\n{text}"
                );
            }
        }
    }
    assert_eq!(tried, [true; OPERATIONS.len()]);
}
