//! What is known of values that are not constants, and of the target's conventions.

use super::{Float, Ssa};
use crate::ir::{Function, InstFlags, Slot, VReg};
use amdgpu_opcodes::op;

/// How deep the questions that branch at each instruction go.
const DEPTH: usize = 6;

/// The result of a comparison that holds, for scalars and vectors, integers and floats alike.
#[doc(alias = "getICmpTrueVal")]
pub const TRUE_VALUE: i64 = 1;

/// Whether a boolean with this value is true.
#[doc(alias = "isConstTrueVal")]
pub fn is_true(value: i64) -> bool {
    value == TRUE_VALUE
}

/// Whether a boolean with this value is false. Values other than 0 and 1 are neither.
#[doc(alias = "isConstFalseVal")]
pub fn is_false(value: i64) -> bool {
    value == 0
}

/// Whether the function asks for small code rather than fast code.
#[doc(alias = "shouldOptForSize")]
pub fn optimizes_for_size(function: &Function) -> bool {
    ["optsize", "minsize"].iter().any(|key| function.attributes.get(key).is_some())
}

/// Where a pointer points, as far as that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "MachinePointerInfo")]
pub enum PointerInfo {
    /// This many bytes into a stack object.
    Slot(Slot, i64),
    /// This many bytes after an address with the given alignment.
    Aligned(u64, i64),
}

impl PointerInfo {
    /// The largest power of two that is known to divide the address.
    #[doc(alias = "inferAlignFromPtrInfo")]
    pub fn alignment(self, function: &Function) -> u64 {
        let (base, offset) = match self {
            Self::Slot(slot, offset) => {
                (function.frame.objects.get(slot).map_or(1, |object| object.align.into()), offset)
            }
            Self::Aligned(base, offset) => (base, offset),
        };
        1 << (base.max(1) | offset as u64).trailing_zeros()
    }
}

impl Ssa<'_> {
    /// Whether exactly one bit is set in `reg`, or in each element of it.
    #[doc(alias = "isKnownToBeAPowerOfTwo")]
    pub fn is_power_of_two(&self, reg: VReg) -> bool {
        self.is_power_of_two_within(Some(reg), DEPTH)
    }

    fn is_power_of_two_within(&self, reg: Option<VReg>, depth: usize) -> bool {
        let Some((reg, inst)) = reg.filter(|_| depth > 0).and_then(|reg| Some((reg, self.origin_inst(reg)?)))
        else {
            return false;
        };
        if let Some(elements) = self.constant_elements(reg) {
            return elements.iter().all(|element| element.count_ones() == 1);
        }
        let recurse = |source| self.is_power_of_two_within(source, depth - 1);
        let shifted = || self.int_or_splat(self.reg_at(inst, 1)?).filter(|value| value.count_ones() == 1);
        match self.function.opcode(inst) {
            // Shifting the bit out would take an amount that makes the result undefined.
            op::G_SHL => shifted().is_some_and(|value| value.trailing_zeros() == 0),
            op::G_LSHR => shifted().is_some_and(|value| value.is_negative()),
            op::G_ZEXT | op::G_BSWAP | op::G_BITREVERSE | op::G_ROTL | op::G_ROTR => {
                recurse(self.reg_at(inst, 1))
            }
            op::G_BUILD_VECTOR | op::G_UMIN | op::G_UMAX | op::G_SMIN | op::G_SMAX => {
                self.sources(inst).all(recurse)
            }
            op::G_SELECT => self.sources(inst).skip(1).all(recurse),
            _ => false,
        }
    }

    /// Whether neither `reg` nor an element of it can be a NaN.
    #[doc(alias = "isKnownNeverNaN")]
    pub fn is_never_nan(&self, reg: VReg) -> bool {
        self.excludes_nan(Some(reg), false, DEPTH)
    }

    /// Whether neither `reg` nor an element of it can be a signalling NaN.
    #[doc(alias = "isKnownNeverSNaN")]
    pub fn is_never_signaling_nan(&self, reg: VReg) -> bool {
        self.excludes_nan(Some(reg), true, DEPTH)
    }

    fn excludes_nan(&self, reg: Option<VReg>, only_signaling: bool, depth: usize) -> bool {
        let Some((inst, reg)) = reg.filter(|_| depth > 0).and_then(|reg| self.origin(reg)) else {
            return false;
        };
        let harmless = |value: Float| !if only_signaling { value.is_signaling() } else { value.is_nan() };
        if let Some(value) = self.float_constant(reg) {
            return harmless(value);
        }
        let source =
            |index, only_signaling| self.excludes_nan(self.reg_at(inst, index), only_signaling, depth - 1);
        let all_from =
            |first| (first..self.function.operands(inst).len()).all(|index| source(index, only_signaling));
        match self.function.opcode(inst) {
            _ if self.function[inst].flags.contains(InstFlags::NNAN) => true,
            op::G_SITOFP | op::G_UITOFP => true,
            op::G_FNEG | op::G_FABS | op::G_FCOPYSIGN => source(1, only_signaling),
            op::G_BUILD_VECTOR => all_from(1),
            op::G_SELECT => all_from(2),
            op::G_FPEXT | op::G_FPTRUNC | op::G_FCANONICALIZE | op::G_FMINIMUM | op::G_FMAXIMUM => {
                only_signaling || all_from(1)
            }
            op::G_FMINNUM | op::G_FMAXNUM if only_signaling => all_from(1),
            // A quiet NaN loses against a number; a signalling one wins and is made quiet.
            op::G_FMINNUM | op::G_FMAXNUM | op::G_FMINNUM_IEEE | op::G_FMAXNUM_IEEE => {
                only_signaling || source(1, false) && source(2, true) || source(1, true) && source(2, false)
            }
            op::G_FADD | op::G_FSUB | op::G_FMUL | op::G_FDIV | op::G_FREM | op::G_FMA | op::G_FMAD => {
                only_signaling
            }
            op::G_FSIN | op::G_FCOS | op::G_FTAN | op::G_FSQRT => only_signaling,
            _ => false,
        }
    }

    /// Where the pointer `reg` points.
    pub fn pointer_info(&self, mut reg: VReg) -> PointerInfo {
        let mut offset = 0i64;
        for _ in 0..super::ssa::MAX_DEPTH {
            let Some(inst) = self.def(reg) else { break };
            let operand = |index| self.function.operands(inst).get(index).copied();
            let constant = || self.int_or_splat(self.reg_at(inst, 2)?);
            let base = match (
                self.function.opcode(inst),
                operand(1),
                operand(2).and_then(|operand| operand.imm()),
            ) {
                (op::G_FRAME_INDEX, Some(crate::ir::Operand::Slot(slot)), _) => {
                    return PointerInfo::Slot(slot, offset);
                }
                (op::G_ASSERT_ALIGN, _, Some(align)) => return PointerInfo::Aligned(align as u64, offset),
                (op::G_PTRMASK, ..) => {
                    let zeros = constant().map_or(0, |mask| mask.trailing_zeros());
                    return PointerInfo::Aligned(1 << zeros.min(u64::BITS - 1), offset);
                }
                (op::G_PTR_ADD, ..) => constant().and_then(|step| step.to_i64()).and_then(|step| {
                    offset = offset.wrapping_add(step);
                    self.reg_at(inst, 1)
                }),
                _ => self.copied_reg(inst),
            };
            let Some(base) = base else { break };
            reg = base;
        }
        PointerInfo::Aligned(1, 0)
    }
}
