//! Vectors of constants, and vectors whose elements are all the same.

use super::ssa::MAX_DEPTH;
use super::{Constant, Float, Int, LookThrough, Ssa};
use crate::ir::{Inst, VReg};
use amdgpu_opcodes::op;

/// The element of a splat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "RegOrConstant")]
pub enum SplatElement {
    /// The value of a register.
    Reg(VReg),
    /// An integer, with its sign.
    Constant(i64),
}

impl Ssa<'_> {
    /// The element that every defined position of a `G_SHUFFLE_VECTOR` takes; 0 if none is defined.
    #[doc(alias = "getSplatIndex")]
    pub fn splat_index(&self, shuffle: Inst) -> Option<u32> {
        let mask = self.text_at(shuffle, 3)?.strip_prefix("shufflemask(")?.strip_suffix(')')?;
        let mut defined = mask.split(',').map(str::trim).filter(|&index| index != "undef");
        let first = defined.next().unwrap_or("0");
        defined.all(|index| index == first).then(|| first.parse().ok())?
    }

    /// Appends the registers from which the vector `reg` is built, with `None` for an undefined one.
    fn collect_elements(&self, reg: VReg, depth: usize, elements: &mut Vec<Option<VReg>>) -> Option<()> {
        let inst = self.origin_inst(reg)?;
        let defined = |&source: &VReg| self.origin_if(op::G_IMPLICIT_DEF, source).is_none();
        match self.function.opcode(inst) {
            op::G_BUILD_VECTOR | op::G_BUILD_VECTOR_TRUNC | op::G_SPLAT_VECTOR => self
                .sources(inst)
                .try_for_each(|source| source.map(|source| elements.push(Some(source).filter(defined)))),
            op::G_CONCAT_VECTORS => self
                .sources(inst)
                .try_for_each(|source| self.collect_elements(source?, depth.checked_sub(1)?, elements)),
            op::G_IMPLICIT_DEF if depth < MAX_DEPTH => {
                elements.push(None);
                Some(())
            }
            _ => None,
        }
    }

    fn elements(&self, reg: VReg) -> Option<Vec<Option<VReg>>> {
        let mut elements = Vec::new();
        self.collect_elements(reg, MAX_DEPTH, &mut elements).map(|()| elements)
    }

    /// The constant in every element of the vector `reg`. With `allow_undef`, some may be undefined.
    pub fn constant_splat(&self, reg: VReg, allow_undef: bool) -> Option<Constant<Int>> {
        let bits = self.type_of(reg)?.element.bits();
        let mut constants =
            self.elements(reg)?.into_iter().filter(|element| element.is_some() || !allow_undef).map(
                |element| {
                    let found = self.find_constant(element?, LookThrough::AnyExtensions)?;
                    Some(Constant { value: found.value.zero_extended(bits), ..found })
                },
            );
        let first = constants.next()??;
        constants.all(|other| other.is_some_and(|other| other.value == first.value)).then_some(first)
    }

    /// The integer in every element of the vector `reg`.
    #[doc(alias = "getIConstantSplatVal")]
    pub fn int_splat(&self, reg: VReg) -> Option<Int> {
        self.constant_splat(reg, false)
            .filter(|splat| self.float_constant(splat.reg).is_none())
            .map(|splat| splat.value)
    }

    /// The signed integer in every element of the vector `reg`, if it fits.
    #[doc(alias = "getIConstantSplatSExtVal")]
    pub fn i64_splat(&self, reg: VReg) -> Option<i64> {
        self.int_splat(reg)?.to_i64()
    }

    /// The float in every element of the vector `reg`. With `allow_undef`, some may be undefined.
    #[doc(alias = "getFConstantSplat")]
    pub fn float_splat(&self, reg: VReg, allow_undef: bool) -> Option<Constant<Float>> {
        let splat = self.constant_splat(reg, allow_undef)?;
        self.find_float_constant(splat.reg, LookThrough::Nothing)
            .filter(|float| float.value.encoding() == splat.value)
    }

    /// Whether `reg` is a vector with the signed `value` in every element.
    #[doc(alias = "isBuildVectorConstantSplat")]
    pub fn is_splat_of(&self, reg: VReg, value: i64, allow_undef: bool) -> bool {
        self.constant_splat(reg, allow_undef).is_some_and(|splat| splat.value.to_i64() == Some(value))
    }

    /// Whether `reg` is a vector with no bit set.
    #[doc(alias = "isBuildVectorAllZeros")]
    pub fn is_zero_vector(&self, reg: VReg, allow_undef: bool) -> bool {
        self.is_splat_of(reg, 0, allow_undef)
    }

    /// Whether `reg` is a vector with every bit set.
    #[doc(alias = "isBuildVectorAllOnes")]
    pub fn is_all_ones_vector(&self, reg: VReg, allow_undef: bool) -> bool {
        self.is_splat_of(reg, -1, allow_undef)
    }

    /// Whether `reg` is a scalar or a vector with no bit set. With `allow_undef`, it may be undefined.
    #[doc(alias = "isNullOrNullSplat")]
    pub fn is_zero(&self, reg: VReg, allow_undef: bool) -> bool {
        self.is_scalar_of(reg, 0, allow_undef) || self.is_zero_vector(reg, allow_undef)
    }

    /// Whether `reg` is a scalar or a vector with every bit set. With `allow_undef`, it may be undefined.
    #[doc(alias = "isAllOnesOrAllOnesSplat")]
    pub fn is_all_ones(&self, reg: VReg, allow_undef: bool) -> bool {
        self.is_scalar_of(reg, -1, allow_undef) || self.is_all_ones_vector(reg, allow_undef)
    }

    fn is_scalar_of(&self, reg: VReg, value: i64, allow_undef: bool) -> bool {
        let constant = self.find_constant(reg, LookThrough::Conversions);
        constant.is_some_and(|constant| constant.value.to_i64() == Some(value))
            || allow_undef && self.origin_if(op::G_IMPLICIT_DEF, reg).is_some()
    }

    /// What is in every element of the vector `reg`.
    #[doc(alias = "getVectorSplat")]
    pub fn splat(&self, reg: VReg) -> Option<SplatElement> {
        if let Some(value) = self.i64_splat(reg) {
            return Some(SplatElement::Constant(value));
        }
        let elements = self.elements(reg)?;
        let first = (*elements.first()?)?;
        elements.iter().all(|&element| element == Some(first)).then_some(SplatElement::Reg(first))
    }

    /// The integer that `reg` is, or that is in every element of it.
    #[doc(alias = "isConstantOrConstantSplatVector")]
    pub fn int_or_splat(&self, reg: VReg) -> Option<Int> {
        self.find_int_constant(reg, LookThrough::Conversions)
            .map(|constant| constant.value)
            .or_else(|| self.int_splat(reg))
    }

    /// Whether `reg`, or each element of it, is an integer constant or undefined. Floats count with
    /// `allow_float`, and addresses that the linker or the frame fixes with `allow_opaque`.
    #[doc(alias = "isConstantOrConstantVector")]
    pub fn is_constant(&self, reg: VReg, allow_float: bool, allow_opaque: bool) -> bool {
        let is_constant = |reg| match self.origin_inst(reg).map(|inst| self.function.opcode(inst)) {
            Some(op::G_CONSTANT | op::G_IMPLICIT_DEF) => true,
            Some(op::G_FCONSTANT) => allow_float,
            Some(op::G_GLOBAL_VALUE | op::G_FRAME_INDEX | op::G_BLOCK_ADDR | op::G_JUMP_TABLE) => {
                allow_opaque
            }
            _ => false,
        };
        is_constant(reg)
            || self.elements(reg).is_some_and(|elements| elements.into_iter().flatten().all(is_constant))
    }

    /// Whether `reg`, or each element of it, is an integer constant that passes `test`. With
    /// `allow_undef`, an undefined one is put to the test as `None`.
    #[doc(alias = "matchUnaryPredicate")]
    pub fn all_constants(
        &self,
        reg: VReg,
        allow_undef: bool,
        mut test: impl FnMut(Option<&Int>) -> bool,
    ) -> bool {
        let Some(bits) = self.type_of(reg).map(|ty| ty.element.bits()) else { return false };
        let whole = || vec![Some(reg).filter(|&reg| self.origin_if(op::G_IMPLICIT_DEF, reg).is_none())];
        self.elements(reg).unwrap_or_else(whole).into_iter().all(|element| match element {
            Some(element) => {
                let constant = self.find_int_constant(element, LookThrough::Conversions);
                constant.is_some_and(|constant| test(Some(&constant.value.zero_extended(bits))))
            }
            None => allow_undef && test(None),
        })
    }
}
