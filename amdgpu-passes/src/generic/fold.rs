//! Computing an instruction's result from constant sources.

use super::{Float, FloatFormat, Int, Ssa, TRUE_VALUE, Type};
use crate::ir::{Inst, VReg};
use amdgpu_opcodes::{Opcode, op};

impl Ssa<'_> {
    /// The result of an integer opcode on two constant scalars; see [`Int::binary`].
    #[doc(alias = "ConstantFoldBinOp")]
    pub fn fold_binary(&self, opcode: Opcode, a: VReg, b: VReg) -> Option<Int> {
        let [result] = self.fold_vector_binary(opcode, a, b)?.try_into().ok()?;
        Some(result)
    }

    /// The results of an integer opcode on the elements of two constant vectors.
    #[doc(alias = "ConstantFoldVectorBinop")]
    pub fn fold_vector_binary(&self, opcode: Opcode, a: VReg, b: VReg) -> Option<Vec<Int>> {
        self.map_elements([a, b], |[a, b]| a.binary(opcode, b))
    }

    /// The result of a floating-point opcode on two constant scalars; see [`Float::evaluate`]. There is
    /// none if it involves a denormal that the function may flush.
    #[doc(alias = "ConstantFoldFPBinOp")]
    pub fn fold_float_binary(&self, opcode: Opcode, a: VReg, b: VReg) -> Option<Float> {
        let [result] =
            self.map_elements([a, b], |sources| self.evaluate_floats(opcode, &sources))?.try_into().ok()?;
        Float::from_encoding(&result)
    }

    /// The result of `G_SEXT_INREG` on a constant scalar, or of `G_ASSERT_SEXT` or `G_ASSERT_ZEXT`.
    #[doc(alias = "ConstantFoldExtOp")]
    pub fn fold_extension(&self, opcode: Opcode, source: VReg, from_bits: u32) -> Option<Int> {
        let [value] = self.constant_elements(source)?.try_into().ok()?;
        extend_in_place(opcode, &value, from_bits)
    }

    /// The result of `G_SITOFP` or `G_UITOFP` on a constant scalar.
    #[doc(alias = "ConstantFoldIntToFloat")]
    pub fn fold_int_to_float(&self, opcode: Opcode, ty: Type, source: VReg) -> Option<Float> {
        let [value] = self.constant_elements(source)?.try_into().ok()?;
        int_to_float(opcode, &value, ty.bits())
    }

    /// The leading zeros of a constant scalar, or of each element of a constant vector.
    #[doc(alias = "ConstantFoldCTLZ")]
    pub fn fold_leading_zeros(&self, source: VReg) -> Option<Vec<u32>> {
        Some(self.constant_elements(source)?.iter().map(Int::leading_zeros).collect())
    }

    /// The bits of each result of `inst`, if its sources are constants that determine them.
    pub fn fold(&self, inst: Inst) -> Option<Vec<Int>> {
        let opcode = self.function.opcode(inst);
        let result = self.reg_at(inst, 0)?;
        let ty = self.type_of(result)?;
        let (reg, bits) = (|index| self.reg_at(inst, index), ty.element.bits());
        let count = self.function.operands(inst).len();
        let truth = |holds: Option<bool>, bits| Some(Int::new(bits, if holds? { TRUE_VALUE } else { 0 }));
        let predicate = || self.text_at(inst, 1)?.split_once('(')?.1.strip_suffix(')');
        let elements = match (opcode, count) {
            (op::G_BITCAST | op::G_MERGE_VALUES, _) => return Some(vec![self.constant_bits(result)?]),
            (op::G_UNMERGE_VALUES, _) => {
                let pieces: Vec<Int> = self.constant_bits(reg(count - 1)?)?.split(ty.bits()).collect();
                return (pieces.len() == count - 1).then_some(pieces);
            }
            (op::G_ICMP, 4) => {
                self.map_elements([reg(2)?, reg(3)?], |[a, b]| truth(a.compare(predicate()?, b), bits))?
            }
            (op::G_FCMP, 4) => self.map_elements([reg(2)?, reg(3)?], |[a, b]| {
                truth(self.exact_float(a)?.compare(predicate()?, self.exact_float(b)?), bits)
            })?,
            (op::G_SEXT_INREG | op::G_ASSERT_SEXT | op::G_ASSERT_ZEXT, 3) => {
                let from_bits = self.function.operands(inst)[2].imm()?.try_into().ok()?;
                self.map_elements([reg(1)?], |[value]| extend_in_place(opcode, value, from_bits))?
            }
            (op::G_SELECT, 4) => self.map_elements([reg(1)?, reg(2)?, reg(3)?], |[condition, yes, no]| {
                Some(if condition.trailing_zeros() == 0 { yes } else { no }.clone())
            })?,
            (_, 4 | 5) if opcode.num_defs() == 2 && !ty.is_vector() => {
                let carry =
                    if count == 5 { self.constant_bits(reg(4)?)?.trailing_zeros() == 0 } else { false };
                let (value, overflow) = self.constant_bits(reg(2)?)?.with_overflow(
                    opcode,
                    &self.constant_bits(reg(3)?)?,
                    carry,
                )?;
                return Some(vec![value, truth(Some(overflow), self.type_of(reg(1)?)?.bits())?]);
            }
            (_, 2) => self.map_elements([reg(1)?], |[value]| {
                value.unary(opcode, bits).or_else(|| self.convert(opcode, value, bits))
            })?,
            (_, 3) => self.map_elements([reg(1)?, reg(2)?], |[a, b]| {
                a.binary(opcode, b).or_else(|| self.evaluate_floats(opcode, &[a, b]))
            })?,
            (_, 4) => self.map_elements([reg(1)?, reg(2)?, reg(3)?], |[a, b, c]| {
                a.ternary(opcode, b, c).or_else(|| self.evaluate_floats(opcode, &[a, b, c]))
            })?,
            _ => return None,
        };
        Some(vec![Int::concat(elements)]).filter(|results| results[0].bits() == ty.bits())
    }

    /// Applies `operation` to the first elements of `sources`, then to the second, and so on.
    fn map_elements<const N: usize>(
        &self,
        sources: [VReg; N],
        operation: impl Fn([&Int; N]) -> Option<Int>,
    ) -> Option<Vec<Int>> {
        let sources =
            sources.iter().map(|&source| self.constant_elements(source)).collect::<Option<Vec<_>>>()?;
        let lanes = sources.first()?.len();
        let same_length = sources.iter().all(|source| source.len() == lanes);
        (0..lanes)
            .map(|lane| same_length.then(|| operation(std::array::from_fn(|index| &sources[index][lane])))?)
            .collect()
    }

    fn convert(&self, opcode: Opcode, value: &Int, bits: u32) -> Option<Int> {
        match opcode {
            op::G_SITOFP | op::G_UITOFP => Some(int_to_float(opcode, value, bits)?.encoding()),
            op::G_FPTOSI | op::G_FPTOUI => Float::from_encoding(value)?.to_int(opcode == op::G_FPTOSI, bits),
            op::G_FPEXT | op::G_FPTRUNC => {
                let converted = self.exact_float(value)?.converted(FloatFormat::of_size(bits)?).encoding();
                self.exact_float(&converted).map(Float::encoding)
            }
            _ => self.evaluate_floats(opcode, &[value]),
        }
    }

    fn evaluate_floats(&self, opcode: Opcode, sources: &[&Int]) -> Option<Int> {
        // These change only the sign bit, in any mode.
        let bitwise = matches!(opcode, op::G_FNEG | op::G_FABS | op::G_FCOPYSIGN);
        let read = |bits: &Int| if bitwise { Float::from_encoding(bits) } else { self.exact_float(bits) };
        let sources = sources.iter().map(|bits| read(bits)).collect::<Option<Vec<_>>>()?;
        read(&Float::evaluate(opcode, &sources)?.encoding()).map(Float::encoding)
    }

    /// The float with these bits, unless it is a denormal that the function may take for zero.
    fn exact_float(&self, bits: &Int) -> Option<Float> {
        let value = Float::from_encoding(bits)?;
        let attributes = &self.function.attributes;
        let for_single =
            attributes.get("denormal-fp-math-f32").filter(|_| value.format == FloatFormat::Single);
        let mode = for_single.or_else(|| attributes.get("denormal-fp-math")).unwrap_or("ieee");
        (!value.is_denormal() || mode.split(',').all(|mode| mode == "ieee")).then_some(value)
    }
}

fn extend_in_place(opcode: Opcode, value: &Int, from_bits: u32) -> Option<Int> {
    let low = (1..=value.bits()).contains(&from_bits).then(|| value.zero_extended(from_bits))?;
    match opcode {
        op::G_SEXT_INREG | op::G_ASSERT_SEXT => Some(low.sign_extended(value.bits())),
        op::G_ASSERT_ZEXT => Some(low.zero_extended(value.bits())),
        _ => None,
    }
}

fn int_to_float(opcode: Opcode, value: &Int, bits: u32) -> Option<Float> {
    let format = FloatFormat::of_size(bits).filter(|_| matches!(opcode, op::G_SITOFP | op::G_UITOFP))?;
    Some(Float::from_int(value, opcode == op::G_SITOFP, format))
}
