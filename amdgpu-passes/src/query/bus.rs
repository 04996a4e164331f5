//! The limits on an instruction's sources taken together: the constant bus, which brings scalar
//! registers and literals to the vector unit, and the one literal that an encoding has room for.

use super::{is_literal_constant, is_scalar};
use crate::ir::{AnyReg, Function, Operand};
use crate::verify::Rule;
use amdgpu_opcodes::{Encoding, OpName, Opcode, OperandKind, op};
use amdgpu_regs::{Feature, Reg, SubReg, Target};
use smallvec::SmallVec;

/// How many different scalar registers and literals the vector instruction `opcode` can read.
#[doc(alias = "getConstantBusLimit")]
pub fn constant_bus_limit(target: &Target, opcode: Opcode) -> usize {
    match opcode {
        op::V_LSHLREV_B64_e64 | op::V_LSHRREV_B64_e64 | op::V_ASHRREV_I64_e64 => 1,
        _ => target.hardware().constant_bus_limit.into(),
    }
}

/// Whether a vector instruction reads `operand` over the constant bus, as a source of this `kind`.
#[doc(alias = "usesConstantBus")]
pub fn uses_constant_bus(function: &Function, operand: Operand, kind: OperandKind) -> bool {
    match operand.phys() {
        Some(reg) => reg.is_scalar() && !reg.overlaps(Reg::SGPR_NULL64) && reg != Reg::LDS_DIRECT,
        None => is_scalar(function, operand) || is_literal_constant(&function.target, operand, kind),
    }
}

/// The positions of the operands that an ALU instruction computes with.
pub(crate) fn source_indices(opcode: Opcode) -> impl Iterator<Item = usize> + Clone {
    use OpName::*;
    opcode.operands().iter().enumerate().filter_map(|(index, facts)| {
        let source = matches!(facts.name?, src0 | src1 | src2 | imm | src0X | vsrc1X | src0Y | vsrc1Y | immX);
        source.then_some(index)
    })
}

/// The rule that the sources break together, if any.
pub(crate) fn sources_fault(function: &Function, opcode: Opcode, operands: &[Operand]) -> Option<Rule> {
    let vector = opcode.is(Encoding::VALU);
    if !vector && !opcode.is(Encoding::SOP2 | Encoding::SOPC) {
        return None;
    }
    let mut literal = None;
    let mut scalars = SmallVec::<[(AnyReg, SubReg); 4]>::new();
    for index in source_indices(opcode) {
        let operand = *operands.get(index)?;
        if !uses_constant_bus(function, operand, opcode.operands()[index].kind) {
            continue;
        }
        match operand.reg() {
            // A lane select in M0 has its own path.
            Some(reg) if opcode == op::V_WRITELANE_B32 && reg.phys() == Some(Reg::M0) => {}
            Some(reg) if scalars.contains(&(reg.reg, reg.sub)) => {}
            Some(reg) => scalars.push((reg.reg, reg.sub)),
            None if literal.is_some_and(|first| !same_constant(function, first, operand)) => {
                return Some(Rule::TwoLiterals);
            }
            None => literal = Some(operand),
        }
    }
    if !vector {
        return None;
    }
    if literal.is_some() && opcode.is(Encoding::VOP3) && !function.target.has(Feature::VOP3_LITERAL) {
        return Some(Rule::LiteralInVop3);
    }
    let named = |reg: Reg| {
        scalars.iter().any(|scalar| matches!(scalar.0, AnyReg::Phys(other) if other.overlaps(reg)))
    };
    let unnamed = implicit_scalar(opcode, operands).is_some_and(|reg| !named(reg));
    let reads = scalars.len() + usize::from(literal.is_some()) + usize::from(unnamed);
    (reads > constant_bus_limit(&function.target, opcode)).then_some(Rule::ConstantBus)
}

fn same_constant(function: &Function, a: Operand, b: Operand) -> bool {
    match (a, b) {
        (Operand::Global(a), Operand::Global(b)) | (Operand::Other(a), Operand::Other(b)) => {
            function.text.get(a) == function.text.get(b)
        }
        _ => a == b,
    }
}

/// The scalar register that the instruction reads over the bus without naming it, such as a carry in VCC.
fn implicit_scalar(opcode: Opcode, operands: &[Operand]) -> Option<Reg> {
    let implicit = operands.get(opcode.operands().len()..).filter(|_| opcode != op::V_WRITELANE_B32)?;
    let reads = implicit.iter().filter_map(|operand| operand.reg().filter(|reg| !reg.is_def())?.phys());
    { reads }.find(|&reg| Reg::VCC.contains(reg) || reg == Reg::M0 || reg == Reg::FLAT_SCR)
}
