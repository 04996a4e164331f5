//! Finding the constant behind a register.

use super::ssa::MAX_DEPTH;
use super::{Float, Int, Ssa};
use crate::ir::{Inst, VReg};
use amdgpu_opcodes::op;

/// A constant, and the register of the instruction that states it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[doc(alias = "ValueAndVReg", alias = "FPValueAndVReg")]
pub struct Constant<T> {
    /// The value, after any conversions on the way.
    pub value: T,
    /// The result of the `G_CONSTANT` or `G_FCONSTANT`.
    pub reg: VReg,
}

/// The instructions through which a constant is sought.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LookThrough {
    /// None.
    Nothing,
    /// Copies, truncations, sign and zero extensions, and conversions to pointers.
    Conversions,
    /// Those, and extensions whose new bits are undefined.
    AnyExtensions,
}

/// The widest pattern that [`Ssa::constant_bits`] puts together.
const MAX_PATTERN_BITS: u32 = 1 << 16;

impl Ssa<'_> {
    /// The value of `reg`, if a `G_CONSTANT` defines it.
    #[doc(alias = "getIConstantVRegVal")]
    pub fn int_constant(&self, reg: VReg) -> Option<Int> {
        self.find_int_constant(reg, LookThrough::Nothing).map(|constant| constant.value)
    }

    /// The signed value of `reg`, if a `G_CONSTANT` defines it and it fits.
    #[doc(alias = "getIConstantVRegSExtVal")]
    pub fn i64_constant(&self, reg: VReg) -> Option<i64> {
        self.int_constant(reg)?.to_i64()
    }

    /// The value of `reg`, if a `G_FCONSTANT` defines it.
    #[doc(alias = "getConstantFPVRegVal")]
    pub fn float_constant(&self, reg: VReg) -> Option<Float> {
        let inst = self.def(reg).filter(|&inst| self.function.opcode(inst) == op::G_FCONSTANT)?;
        Float::parse(self.text_at(inst, 1)?)
    }

    /// The value of `reg`, if it comes from a `G_CONSTANT`.
    #[doc(alias = "getIConstantVRegValWithLookThrough")]
    pub fn find_int_constant(&self, reg: VReg, through: LookThrough) -> Option<Constant<Int>> {
        self.find_constant(reg, through).filter(|constant| self.float_constant(constant.reg).is_none())
    }

    /// The value of `reg`, if it is a `G_FCONSTANT` or a copy of one.
    #[doc(alias = "getFConstantVRegValWithLookThrough")]
    pub fn find_float_constant(&self, reg: VReg, through: LookThrough) -> Option<Constant<Float>> {
        let reg = if through == LookThrough::Nothing { self.resolved(reg) } else { self.origin_reg(reg)? };
        Some(Constant { value: self.float_constant(reg)?, reg })
    }

    /// The bits of `reg`, if it comes from a `G_CONSTANT` or a `G_FCONSTANT`.
    #[doc(alias = "getAnyConstantVRegValWithLookThrough")]
    pub fn find_constant(&self, reg: VReg, through: LookThrough) -> Option<Constant<Int>> {
        self.find_constant_within(reg, through, MAX_DEPTH)
    }

    fn find_constant_within(&self, reg: VReg, through: LookThrough, depth: usize) -> Option<Constant<Int>> {
        let (inst, reg) = match through {
            LookThrough::Nothing => (self.def(reg)?, self.resolved(reg)),
            _ => self.origin(reg)?,
        };
        let opcode = self.function.opcode(inst);
        let needs = match opcode {
            op::G_CONSTANT | op::G_FCONSTANT => {
                return Some(Constant { value: self.stated_bits(inst)?, reg });
            }
            op::G_TRUNC | op::G_SEXT | op::G_ZEXT | op::G_INTTOPTR => LookThrough::Conversions,
            op::G_ANYEXT => LookThrough::AnyExtensions,
            _ => return None,
        };
        let source = self.reg_at(inst, 1).filter(|_| through >= needs)?;
        let found = self.find_constant_within(source, through, depth.checked_sub(1)?)?;
        Some(Constant { value: found.value.unary(opcode, self.type_of(reg)?.element.bits())?, ..found })
    }

    /// The operand of a constant instruction, if it has the size of the result.
    fn stated_bits(&self, inst: Inst) -> Option<Int> {
        let text = self.text_at(inst, 1)?;
        let bits = Int::parse(text).or_else(|| Some(Float::parse(text)?.encoding()))?;
        (self.type_of(self.reg_at(inst, 0)?)?.bits() == bits.bits()).then_some(bits)
    }

    /// All bits of a scalar or a vector that is put together from constants; the first element lowest.
    pub fn constant_bits(&self, reg: VReg) -> Option<Int> {
        // Each level may have many sources, so the depth is small.
        self.constant_bits_within(reg, 4)
    }

    fn constant_bits_within(&self, reg: VReg, depth: usize) -> Option<Int> {
        let (inst, ty) =
            (self.origin_inst(reg)?, self.type_of(reg).filter(|ty| ty.bits() <= MAX_PATTERN_BITS)?);
        let piece = |source: Option<VReg>| self.constant_bits_within(source?, depth.checked_sub(1)?);
        let bits = match self.function.opcode(inst) {
            op::G_BITCAST | op::G_MERGE_VALUES | op::G_BUILD_VECTOR | op::G_CONCAT_VECTORS => {
                Int::concat(self.sources(inst).map(piece).collect::<Option<Vec<_>>>()?)
            }
            op::G_BUILD_VECTOR_TRUNC => {
                let elements =
                    self.sources(inst).map(|source| Some(piece(source)?.zero_extended(ty.element.bits())));
                Int::concat(elements.collect::<Option<Vec<_>>>()?)
            }
            _ => self.find_constant(reg, LookThrough::AnyExtensions)?.value,
        };
        (bits.bits() == ty.bits()).then_some(bits)
    }

    /// The elements of a constant vector, or a constant scalar alone.
    pub fn constant_elements(&self, reg: VReg) -> Option<Vec<Int>> {
        Some(self.constant_bits(reg)?.split(self.type_of(reg)?.element.bits()).collect())
    }
}
