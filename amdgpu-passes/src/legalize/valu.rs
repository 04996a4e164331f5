//! What each scalar opcode becomes on the vector unit.

use amdgpu_opcodes::{Encoding, Opcode, op};
use amdgpu_regs::{Feature, Generation, Target};

/// How a scalar instruction is rewritten.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Recipe {
    /// This opcode, with the same sources.
    Same(Opcode),
    /// This opcode, with its two sources swapped.
    Swapped(Opcode),
    /// This comparison, which gives a lane mask in place of SCC.
    Compare(Opcode),
    /// This addition or subtraction, whose carries are lane masks.
    Carry(Opcode),
    /// This 32-bit scalar opcode's recipe, on each half.
    Halves(Opcode),
    /// A sequence of its own.
    Sequence,
}

/// The one vector opcode that does the work of the scalar `opcode` on `target`. The sources of a
/// `REV` shift are the other way round. `None` if it takes several, or can't be done.
#[doc(alias = "getVALUOp")]
pub fn valu_opcode(target: &Target, opcode: Opcode) -> Option<Opcode> {
    match recipe(target, opcode)? {
        Recipe::Same(vector) | Recipe::Swapped(vector) | Recipe::Compare(vector) | Recipe::Carry(vector) => {
            Some(vector)
        }
        Recipe::Halves(_) | Recipe::Sequence => None,
    }
}

/// Whether one or more vector instructions can do the work of the scalar `opcode`.
#[doc(alias = "isSALUOpSupportedOnVALU")]
pub fn can_move_to_valu(target: &Target, opcode: Opcode) -> bool {
    recipe(target, opcode).is_some()
}

pub(super) fn recipe(target: &Target, opcode: Opcode) -> Option<Recipe> {
    use Recipe::*;
    let shift =
        |plain: Opcode, reversed| if plain.exists_on(target) { Same(plain) } else { Swapped(reversed) };
    let add =
        |plain, carrying| if target.has(Feature::ADD_NO_CARRY_INSTS) { Same(plain) } else { Carry(carrying) };
    Some(match opcode {
        op::S_MOV_B32 => Same(op::V_MOV_B32_e32),
        op::S_MOV_B64 | op::S_MOV_B64_IMM_PSEUDO => Same(op::V_MOV_B64_PSEUDO),
        op::S_ADD_I32 => add(op::V_ADD_U32_e64, op::V_ADD_CO_U32_e64),
        op::S_SUB_I32 => add(op::V_SUB_U32_e64, op::V_SUB_CO_U32_e64),
        op::S_ADD_U32 | op::S_UADDO_PSEUDO => Carry(op::V_ADD_CO_U32_e64),
        op::S_SUB_U32 | op::S_USUBO_PSEUDO => Carry(op::V_SUB_CO_U32_e64),
        op::S_ADDC_U32 | op::S_ADD_CO_PSEUDO => Carry(op::V_ADDC_U32_e64),
        op::S_SUBB_U32 | op::S_SUB_CO_PSEUDO => Carry(op::V_SUBB_U32_e64),
        op::S_ADD_U64_PSEUDO | op::S_ADD_U64 if target.has(Feature::ADD_SUB_U64_INSTS) => {
            Same(op::V_ADD_U64_e64)
        }
        op::S_SUB_U64_PSEUDO | op::S_SUB_U64 if target.has(Feature::ADD_SUB_U64_INSTS) => {
            Same(op::V_SUB_U64_e64)
        }
        op::S_MUL_U64 if op::V_MUL_U64_e64.exists_on(target) => Same(op::V_MUL_U64_e64),
        op::S_MUL_I32 => Same(op::V_MUL_LO_U32_e64),
        op::S_MUL_HI_U32 => Same(op::V_MUL_HI_U32_e64),
        op::S_MUL_HI_I32 => Same(op::V_MUL_HI_I32_e64),
        op::S_MIN_I32 => Same(op::V_MIN_I32_e64),
        op::S_MIN_U32 => Same(op::V_MIN_U32_e64),
        op::S_MAX_I32 => Same(op::V_MAX_I32_e64),
        op::S_MAX_U32 => Same(op::V_MAX_U32_e64),

        op::S_AND_B32 => Same(op::V_AND_B32_e64),
        op::S_OR_B32 => Same(op::V_OR_B32_e64),
        op::S_XOR_B32 => Same(op::V_XOR_B32_e64),
        op::S_NOT_B32 => Same(op::V_NOT_B32_e32),
        op::S_XNOR_B32 if target.has(Feature::DL_INSTS) => Same(op::V_XNOR_B32_e64),
        op::S_AND_B64 => Halves(op::S_AND_B32),
        op::S_OR_B64 => Halves(op::S_OR_B32),
        op::S_XOR_B64 => Halves(op::S_XOR_B32),
        op::S_NOT_B64 => Halves(op::S_NOT_B32),
        op::S_NAND_B64 => Halves(op::S_NAND_B32),
        op::S_NOR_B64 => Halves(op::S_NOR_B32),
        op::S_XNOR_B64 => Halves(op::S_XNOR_B32),
        op::S_ANDN2_B64 => Halves(op::S_ANDN2_B32),
        op::S_ORN2_B64 => Halves(op::S_ORN2_B32),
        op::S_CSELECT_B64 => Halves(op::S_CSELECT_B32),

        op::S_LSHL_B32 => shift(op::V_LSHL_B32_e64, op::V_LSHLREV_B32_e64),
        op::S_LSHR_B32 => shift(op::V_LSHR_B32_e64, op::V_LSHRREV_B32_e64),
        op::S_ASHR_I32 => shift(op::V_ASHR_I32_e64, op::V_ASHRREV_I32_e64),
        op::S_LSHL_B64 if target.generation() >= Generation::Gfx12 => Swapped(op::V_LSHLREV_B64_pseudo_e64),
        op::S_LSHL_B64 => shift(op::V_LSHL_B64_e64, op::V_LSHLREV_B64_e64),
        op::S_LSHR_B64 => shift(op::V_LSHR_B64_e64, op::V_LSHRREV_B64_e64),
        op::S_ASHR_I64 => shift(op::V_ASHR_I64_e64, op::V_ASHRREV_I64_e64),

        op::S_BFM_B32 => Same(op::V_BFM_B32_e64),
        op::S_BREV_B32 => Same(op::V_BFREV_B32_e32),
        // The second source, which is added to the count, is left at 0.
        op::S_BCNT1_I32_B32 => Same(op::V_BCNT_U32_B32_e64),
        op::S_FF1_I32_B32 => Same(op::V_FFBL_B32_e32),
        op::S_FLBIT_I32_B32 => Same(op::V_FFBH_U32_e32),
        op::S_FLBIT_I32 => Same(op::V_FFBH_I32_e64),

        op::S_CMP_EQ_I32 | op::S_CMP_EQ_U32 => Compare(op::V_CMP_EQ_U32_e64),
        op::S_CMP_LG_I32 | op::S_CMP_LG_U32 => Compare(op::V_CMP_NE_U32_e64),
        op::S_CMP_GT_I32 => Compare(op::V_CMP_GT_I32_e64),
        op::S_CMP_GE_I32 => Compare(op::V_CMP_GE_I32_e64),
        op::S_CMP_LT_I32 => Compare(op::V_CMP_LT_I32_e64),
        op::S_CMP_LE_I32 => Compare(op::V_CMP_LE_I32_e64),
        op::S_CMP_GT_U32 => Compare(op::V_CMP_GT_U32_e64),
        op::S_CMP_GE_U32 => Compare(op::V_CMP_GE_U32_e64),
        op::S_CMP_LT_U32 => Compare(op::V_CMP_LT_U32_e64),
        op::S_CMP_LE_U32 => Compare(op::V_CMP_LE_U32_e64),
        op::S_CMP_EQ_U64 => Compare(op::V_CMP_EQ_U64_e64),
        op::S_CMP_LG_U64 => Compare(op::V_CMP_NE_U64_e64),

        op::S_FMAAK_F32 => Same(op::V_FMAAK_F32),
        op::S_FMAMK_F32 => Same(op::V_FMAMK_F32),
        op::S_CVT_PK_RTZ_F16_F32 => Same(op::V_CVT_PKRTZ_F16_F32_e64),

        op::S_ADD_U64_PSEUDO | op::S_SUB_U64_PSEUDO | op::S_ADD_U64 | op::S_SUB_U64 => Sequence,
        op::S_MUL_U64 | op::S_MUL_U64_U32_PSEUDO | op::S_MUL_I64_I32_PSEUDO => Sequence,
        op::S_LSHL1_ADD_U32 | op::S_LSHL2_ADD_U32 | op::S_LSHL3_ADD_U32 | op::S_LSHL4_ADD_U32 => Sequence,
        op::S_ABS_I32 | op::S_ABSDIFF_I32 | op::S_CSELECT_B32 | op::S_CVT_HI_F32_F16 => Sequence,
        op::S_NAND_B32 | op::S_NOR_B32 | op::S_XNOR_B32 | op::S_ANDN2_B32 | op::S_ORN2_B32 => Sequence,
        op::S_SEXT_I32_I8 | op::S_SEXT_I32_I16 | op::S_BFE_U32 | op::S_BFE_I32 | op::S_BFE_I64 => Sequence,
        op::S_BREV_B64 | op::S_BCNT1_I32_B64 | op::S_FF1_I32_B64 | op::S_FLBIT_I32_B64 => Sequence,
        op::S_PACK_LL_B32_B16 | op::S_PACK_LH_B32_B16 | op::S_PACK_HL_B32_B16 | op::S_PACK_HH_B32_B16 => {
            Sequence
        }
        op::S_BITCMP0_B32 | op::S_BITCMP1_B32 => Sequence,

        _ if opcode.is(Encoding::SOPC) => Compare(float_twin(target, opcode)?),
        _ if opcode.is(Encoding::SOP1 | Encoding::SOP2 | Encoding::TRANS) => {
            Same(float_twin(target, opcode)?)
        }
        _ => return None,
    })
}

/// Each scalar float operation has a vector one of the same name.
fn float_twin(target: &Target, opcode: Opcode) -> Option<Opcode> {
    let name = opcode.name();
    let stem = name.strip_prefix("S_").or_else(|| name.strip_prefix("V_S_")?.strip_suffix("_e64"))?;
    let form = match (stem.contains("_F16"), target.uses_true16()) {
        (true, true) => "_t16",
        (true, false) => "_fake16",
        (false, _) => stem.contains("_F32").then_some("")?,
    };
    Opcode::from_name(format!("V_{stem}{form}_e64"))
}

/// Whether `opcode` sets SCC exactly when its result isn't 0.
pub(super) fn scc_tests_result(opcode: Opcode) -> bool {
    const OPERATIONS: [&str; 15] = [
        "AND", "OR", "XOR", "NOT", "NAND", "NOR", "XNOR", "ANDN2", "ORN2", "LSHL", "LSHR", "ASHR", "BFE",
        "BCNT1", "ABS",
    ];
    opcode == op::S_ABSDIFF_I32
        || opcode.name().split('_').nth(1).is_some_and(|word| OPERATIONS.contains(&word))
}

/// Whether the vector form of `opcode` can give its SCC as a lane mask.
pub(super) fn can_give_scc(opcode: Opcode) -> bool {
    opcode.is(Encoding::SOPC)
        || matches!(opcode, op::S_ADD_U32 | op::S_SUB_U32 | op::S_ADDC_U32 | op::S_SUBB_U32)
        || scc_tests_result(opcode)
}
