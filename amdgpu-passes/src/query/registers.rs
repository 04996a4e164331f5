//! The classes of operands, and whether a register suits one.

use crate::ir::{AnyReg, Bank, Function, Inst, Operand, RegOperand};
use amdgpu_opcodes::op;
use amdgpu_regs::{ClassId, Reg, Target};

/// The class of a virtual register, or the base class of a physical one.
#[doc(alias = "getRegClassForReg")]
pub fn reg_class(function: &Function, reg: AnyReg) -> Option<ClassId> {
    match reg {
        AnyReg::Virt(reg) => function.vregs[reg].class,
        AnyReg::Phys(reg) => function.target.base_class(reg),
        AnyReg::None => None,
    }
}

/// The class of the part of its register that `operand` names.
#[doc(alias = "getRegClassForOperandReg")]
pub fn operand_reg_class(function: &Function, operand: RegOperand) -> Option<ClassId> {
    let class = reg_class(function, operand.reg)?;
    if operand.sub.is_whole() { Some(class) } else { function.target.sub_reg_class(class, operand.sub) }
}

/// The width in bits of the part of its register that `operand` names.
pub fn operand_bits(function: &Function, operand: Operand) -> Option<u16> {
    let operand = operand.reg()?;
    match operand.reg {
        AnyReg::Phys(reg) => Some(reg.bits()),
        _ if !operand.sub.is_whole() => Some(operand.sub.halves() * 16),
        reg => Some(function.target.class(reg_class(function, reg)?).bits()),
    }
}

/// The class that the opcode asks of operand `index`, or failing that, the class of the register there.
#[doc(alias = "getOpRegClass")]
pub fn operand_class(function: &Function, inst: Inst, index: usize) -> Option<ClassId> {
    let required =
        function.opcode(inst).operands().get(index).and_then(|facts| facts.class(&function.target));
    required.or_else(|| reg_class(function, function.operands(inst).get(index)?.reg()?.reg))
}

/// Whether operand `index` can be a VGPR. A copy, a phi or a sequence can read one if it writes one.
#[doc(alias = "canReadVGPR")]
pub fn can_read_vgpr(function: &Function, inst: Inst, index: usize) -> bool {
    let follows_result =
        matches!(function.opcode(inst), op::COPY | op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG);
    let class = operand_class(function, inst, if follows_result { 0 } else { index });
    class.is_some_and(|class| function.target.class(class).has_vgprs())
}

/// Whether `reg` holds the same value in all lanes by its class or bank. A lane mask in the VCC bank doesn't.
#[doc(alias = "isUniformReg")]
pub fn is_uniform_reg(function: &Function, reg: AnyReg) -> bool {
    match reg {
        AnyReg::Virt(reg) => match function.vregs[reg].class {
            Some(class) => function.target.class(class).is_sgpr(),
            None => function.vregs[reg].bank == Some(Bank::Sgpr),
        },
        AnyReg::Phys(reg) => reg.is_scalar(),
        AnyReg::None => false,
    }
}

/// Whether `operand` is a scalar register.
#[inline]
pub fn is_scalar(function: &Function, operand: Operand) -> bool {
    operand.reg().is_some_and(|operand| is_uniform_reg(function, operand.reg))
}

/// Whether `operand` is a VGPR or an AGPR. A `VReg_1` isn't: it becomes a lane mask.
#[inline]
pub fn is_vector(function: &Function, operand: Operand) -> bool {
    match operand.reg().map(|operand| operand.reg) {
        Some(AnyReg::Virt(reg)) => function.vregs[reg].class.is_some_and(|id| {
            let class = function.target.class(id);
            id != ClassId::VREG_1 && (class.has_vgprs() || class.has_agprs())
        }),
        Some(AnyReg::Phys(reg)) => reg.is_vector(),
        _ => false,
    }
}

/// Whether an instruction that defines a register of `class` may be moved for all its class says.
/// It may not if the register can only be EXEC or SCC, which other instructions read unnamed.
#[doc(alias = "isSafeToMoveRegClassDefs")]
pub fn is_safe_to_move_defs(target: &Target, class: ClassId) -> bool {
    target.class(class).members().any(|reg| !reg.overlaps(Reg::EXEC) && reg != Reg::SCC)
}

/// How a register operand suits a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// As it is.
    Yes,
    /// Once its virtual register is narrowed to this class.
    Narrowed(ClassId),
    /// Only through a copy.
    No,
}

/// How `operand` suits the class `required`.
#[doc(alias = "isLegalRegOperand")]
pub fn class_fit(function: &Function, operand: RegOperand, required: ClassId) -> Fit {
    let target = &function.target;
    let class = match operand.reg {
        AnyReg::None => return Fit::Yes,
        AnyReg::Phys(reg) => return if target.class(required).contains(reg) { Fit::Yes } else { Fit::No },
        AnyReg::Virt(reg) => function.vregs[reg].class,
    };
    let Some(class) = class else { return Fit::No };
    if target.has_parts_in(class, required, operand.sub) {
        return Fit::Yes;
    }
    match target.matching_super_class(class, required, operand.sub) {
        Some(narrowed) if target.class(narrowed).is_allocatable() => Fit::Narrowed(narrowed),
        _ => Fit::No,
    }
}
