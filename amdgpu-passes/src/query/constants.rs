//! Inline constants, which cost nothing, and literals, which take a dword after the instruction.

use crate::ir::Operand;
use amdgpu_opcodes::{Encoding, OpName, Opcode, OperandKind, ValueType, op};
use amdgpu_regs::{Feature, Generation, Target};

/// The inline floats of one format, as bits.
struct InlineFloats {
    sign: u64,
    /// 0.5, 1, 2 and 4, which may also be negative.
    magnitudes: [u64; 4],
    inverse_two_pi: u64,
}

const F16: InlineFloats =
    InlineFloats { sign: 1 << 15, magnitudes: [0x3800, 0x3c00, 0x4000, 0x4400], inverse_two_pi: 0x3118 };
const BF16: InlineFloats =
    InlineFloats { sign: 1 << 15, magnitudes: [0x3f00, 0x3f80, 0x4000, 0x4080], inverse_two_pi: 0x3e22 };
const F32: InlineFloats = InlineFloats {
    sign: 1 << 31,
    magnitudes: [0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000],
    inverse_two_pi: 0x3e22_f983,
};
const F64: InlineFloats = InlineFloats {
    sign: 1 << 63,
    magnitudes: [0.5f64.to_bits(), 1f64.to_bits(), 2f64.to_bits(), 4f64.to_bits()],
    inverse_two_pi: 0x3fc4_5f30_6dc9_c882,
};

/// Whether a source of type `ty` can hold `value` without a literal. Floats are given as their bits.
///
/// ```
/// use amdgpu_passes::{isa::ValueType, query::is_inline_constant, regs::Target};
///
/// let target = Target::new("gfx942", "").unwrap();
/// assert!(is_inline_constant(&target, 64, ValueType::I32));
/// assert!(is_inline_constant(&target, 0x3c00, ValueType::F16)); // 1.0
/// assert!(!is_inline_constant(&target, 0x3c00, ValueType::F32));
/// ```
#[doc(alias = "isInlineConstant")]
pub fn is_inline_constant(target: &Target, value: i64, ty: ValueType) -> bool {
    let integer = |value: i64| (-16..=64).contains(&value);
    let float = |format: &InlineFloats, bits: u64| {
        format.magnitudes.contains(&(bits & !format.sign))
            || bits == format.inverse_two_pi && target.has(Feature::INV_2PI_INLINE_IMM)
    };
    let dword = |format| integer((value as i32).into()) || float(format, (value as u32).into());
    let half = |format| {
        target.has(Feature::HAS_16_BIT_INSTS)
            && (-0x8000..=0xffff).contains(&value)
            && (integer((value as i16).into()) || float(format, (value as u16).into()))
    };
    match ty {
        ValueType::I32 | ValueType::F32 | ValueType::V2I16 | ValueType::V2I32 | ValueType::V2F32 => {
            dword(&F32)
        }
        ValueType::I64 | ValueType::F64 => integer(value) || float(&F64, value as u64),
        ValueType::I16 => integer(value),
        ValueType::F16 => half(&F16),
        ValueType::Bf16 => half(&BF16),
        ValueType::V2F16Splat if target.generation() >= Generation::Gfx11 => {
            let (low, high) = (value as u16, (value >> 16) as u16);
            integer((value as i32).into()) || low == high && float(&F16, low.into())
        }
        ValueType::V2F16 | ValueType::V2F16Splat => dword(&F16),
        ValueType::V2Bf16 => dword(&BF16),
        ValueType::V2F16NoInline => false,
    }
}

/// Whether `operand` takes a literal when it stands in an operand of this `kind`. A symbol does;
/// a frame index doesn't yet, since frame lowering makes it legal.
#[doc(alias = "isLiteralConstant")]
pub fn is_literal_constant(target: &Target, operand: Operand, kind: OperandKind) -> bool {
    match (operand, kind) {
        (Operand::Reg(_) | Operand::Slot(_), _) => false,
        (_, OperandKind::Literal(_)) => true,
        (Operand::Imm(value), _) => {
            kind.value_type().is_some_and(|ty| !is_inline_constant(target, value, ty))
        }
        _ => kind.value_type().is_some(),
    }
}

/// Whether operand `index` of `opcode` can encode `value`, whatever the other operands hold.
/// The range of a field such as an offset isn't checked.
#[doc(alias = "isImmOperandLegal")]
pub fn is_constant_legal(target: &Target, opcode: Opcode, index: usize, value: i64) -> bool {
    let Some(facts) = opcode.operands().get(index) else { return true };
    let ty = match facts.kind {
        OperandKind::Literal(_) => return true,
        OperandKind::InlinePair => {
            return [value, value >> 32].iter().all(|&half| is_inline_constant(target, half, ValueType::I32));
        }
        kind => match kind.value_type() {
            Some(ty) => ty,
            None => return !facts.has_class(),
        },
    };
    if is_inline_constant(target, value, ty) {
        return takes_inline_constants(target, opcode, facts.name);
    }
    let has_room = !opcode.is(Encoding::VOP3) || target.has(Feature::VOP3_LITERAL);
    facts.kind.accepts_literal() && has_room && fits_literal(target, opcode, value, ty)
}

/// False for the sources in which an inline constant meets a hardware fault or has no encoding.
fn takes_inline_constants(target: &Target, opcode: Opcode, name: Option<OpName>) -> bool {
    match opcode {
        op::V_S_EXP_F16_e64 | op::V_S_LOG_F16_e64 | op::V_S_RCP_F16_e64 | op::V_S_RSQ_F16_e64 => false,
        op::V_S_SQRT_F16_e64 => false,
        _ if opcode.is(Encoding::MAI) => {
            name != Some(OpName::src2) || !target.has(Feature::MFMA_INLINE_LITERAL_BUG)
        }
        _ => !opcode.is(Encoding::SDWA),
    }
}

/// A 32-bit literal gives the high half of a double, and the low half of a 64-bit integer.
fn fits_literal(target: &Target, opcode: Opcode, value: i64, ty: ValueType) -> bool {
    const FORMATS: Encoding = Encoding::SOP1
        .union(Encoding::SOP2)
        .union(Encoding::SOPC)
        .union(Encoding::VOP1)
        .union(Encoding::VOP2)
        .union(Encoding::VOPC)
        .union(Encoding::VOP3);
    let short = match ty {
        ValueType::F64 => value as u32 == 0,
        // Whether bit 31 is extended depends on the opcode, so it must be clear.
        ValueType::I64 | ValueType::V2I32 | ValueType::V2F32 => (0..=i32::MAX.into()).contains(&value),
        _ => true,
    };
    let zero_extends = opcode == op::S_MOV_B64 && u32::try_from(value).is_ok();
    let expanded_later = !opcode.is(FORMATS) || opcode == op::V_MOV_B64_PSEUDO;
    short || zero_extends || expanded_later || target.has(Feature::HAS_64_BIT_LITERALS) && opcode.size() == 4
}
