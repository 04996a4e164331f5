//! The rules of the scalar and vector ALU formats.

use super::{Rule, Subject, Verdict};
use crate::ir::{Operand, RegOperand};
use crate::query::{operand_class, source_indices, sources_fault};
use amdgpu_opcodes::{Encoding, Flags, OpName, op};
use amdgpu_regs::{Feature, Generation, Reg};

const NEGATE: i64 = 1;
const ABSOLUTE: i64 = 1 << 1;
const SIGN_EXTEND: i64 = 1 << 4;

pub(super) fn check(subject: &Subject) -> Verdict {
    let opcode = subject.opcode;
    if let Some(rule) = sources_fault(subject.function, opcode, subject.operands) {
        subject.require(false, rule)?;
    }
    if opcode.is(Encoding::SDWA) {
        check_sdwa(subject)?;
    }
    if opcode.has_operand(OpName::dpp_ctrl) {
        subject.require(is_dpp_control_legal(subject), Rule::DppControl)?;
    }
    if opcode.is(Encoding::SOPK) && !opcode.has(Flags::BRANCH) {
        let unsigned = opcode.name().starts_with("S_GETREG")
            || opcode.has(Flags::COMPARE) && opcode.name().ends_with("U32");
        let range = if unsigned { 0..=0xffff } else { -0x8000..=0x7fff };
        subject.require(range.contains(&subject.field(OpName::simm16)), Rule::ShortImmediate)?;
    }
    if opcode.is(Encoding::SALU) && subject.function.reads(subject.inst, Reg::SRC_FLAT_SCRATCH_BASE_HI) {
        let reads_half =
            subject.operands.iter().any(|operand| operand.phys() == Some(Reg::SRC_FLAT_SCRATCH_BASE_HI));
        let wide = opcode.operand_index(OpName::sdst).is_some_and(|index| subject.dwords_at(index) == 2)
            || matches!(opcode, op::S_BITCMP0_B64 | op::S_BITCMP1_B64);
        subject.require(!(reads_half && wide), Rule::ScratchBaseHigh)?;
    }
    match opcode {
        op::V_DIV_SCALE_F32_e64 | op::V_DIV_SCALE_F64_e64 => check_div_scale(subject),
        op::V_MOVRELS_B32_e32 | op::V_MOVRELS_B32_e64 => check_relative_move(subject, OpName::src0),
        op::V_MOVRELD_B32_e32 | op::V_MOVRELD_B32_e64 => check_relative_move(subject, OpName::vdst),
        _ => Ok(()),
    }
}

fn check_div_scale(subject: &Subject) -> Verdict {
    let sources =
        [OpName::src0, OpName::src1, OpName::src2].map(|name| Some(subject.named(name)?.reg()?.reg));
    let repeats = sources.contains(&None) || sources[1..].contains(&sources[0]);
    let modifiers = [OpName::src0_modifiers, OpName::src1_modifiers, OpName::src2_modifiers];
    subject
        .require(repeats && modifiers.iter().all(|&name| subject.field(name) & ABSOLUTE == 0), Rule::DivScale)
}

/// The array must be an implicit source, and also an implicit result if `element` is written.
fn check_relative_move(subject: &Subject, element: OpName) -> Verdict {
    let element_reg = subject.named(element).and_then(Operand::reg);
    let holds_element = |array: RegOperand| {
        element_reg.is_some_and(|element| match array.phys().zip(element.phys()) {
            Some((array, element)) => array != element && array.contains(element),
            None => array.reg == element.reg && !element.sub.is_whole(),
        })
    };
    let arrays = subject.function.reg_operands(subject.inst).filter(|reg| reg.is_implicit() && !reg.is_def());
    let named =
        { arrays }.any(|array| holds_element(array) && (element == OpName::src0 || array.tied_def.is_some()));
    subject.require(named, Rule::RelativeMove)
}

fn check_sdwa(subject: &Subject) -> Verdict {
    const WHOLE_DWORD: i64 = 6;
    const PRESERVE_UNUSED: i64 = 2;
    let opcode = subject.opcode;
    let selects = [OpName::src0_sel, OpName::src1_sel, OpName::dst_sel];
    let is_compare = opcode.without_sdwa().is_some_and(|plain| plain.is(Encoding::VOPC));
    let from_fp8 = matches!(
        opcode,
        op::V_CVT_F32_FP8_sdwa
            | op::V_CVT_F32_BF8_sdwa
            | op::V_CVT_PK_F32_FP8_sdwa
            | op::V_CVT_PK_F32_BF8_sdwa
    );
    let legal = selects.iter().all(|&name| (0..=WHOLE_DWORD).contains(&subject.field(name)))
        && (subject.field(OpName::omod) == 0 || subject.has(Feature::SDWA_OMOD))
        && (subject.field(OpName::clamp) == 0 || !is_compare || subject.has(Feature::SDWA_OUT_MODS_VOPC))
        && (subject.field(OpName::src0_modifiers) & (NEGATE | ABSOLUTE | SIGN_EXTEND) == 0 || !from_fp8);
    subject.require(legal, Rule::SdwaField)?;
    for index in source_indices(opcode) {
        subject.require_at(index, subject.operands[index].reg().is_some(), Rule::SdwaOperand)?;
    }
    let kept =
        subject.function.reg_operands(subject.inst).find(|reg| reg.is_implicit() && reg.tied_def == Some(0));
    let same_register =
        |kept: RegOperand| kept.phys().is_none_or(|reg| subject.operands[0].phys() == Some(reg));
    subject.require(
        subject.field(OpName::dst_unused) != PRESERVE_UNUSED || kept.is_some_and(same_register),
        Rule::SdwaPreserve,
    )
}

fn is_dpp_control_legal(subject: &Subject) -> bool {
    let Subject { function, inst, opcode, .. } = *subject;
    let has_row_share = function.target.generation() >= Generation::Gfx10;
    let is_wide = |index| {
        operand_class(function, inst, index).is_some_and(|id| {
            let class = function.target.class(id);
            class.is_vgpr() && class.dwords() == 2
        })
    };
    let wide_multiply = matches!(
        opcode,
        op::V_MUL_LO_U32_e64_dpp
            | op::V_MUL_HI_U32_e64_dpp
            | op::V_MUL_HI_I32_e64_dpp
            | op::V_MAD_U32_e64_dpp
    );
    // The 64-bit unit has only the patterns that share one lane with its row.
    let on_wide_unit = subject.has(Feature::DPP_64BIT)
        && opcode != op::V_MOV_B64_DPP_PSEUDO
        && (opcode.operand_index(OpName::vdst).into_iter().chain(source_indices(opcode)).any(is_wide)
            || wide_multiply && subject.has(Feature::GFX1250_INSTS));
    match subject.field(OpName::dpp_ctrl) {
        // row_share and row_newbcast
        0x150..=0x15f => has_row_share || subject.has(Feature::GFX90A_INSTS),
        _ if on_wide_unit => false,
        // quad_perm, row_shl, row_shr, row_ror, row_mirror and row_half_mirror
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
        // wave shifts and rotates, and row_bcast
        0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => !has_row_share,
        // row_xmask
        0x160..=0x16f => has_row_share,
        _ => false,
    }
}
