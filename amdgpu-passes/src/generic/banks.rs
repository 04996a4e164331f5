//! From banks to classes: constraining registers as instructions are selected.

use super::{Ssa, Type};
use crate::Result;
use crate::ir::{Bank, Inst, Operand, VReg, VRegData};
use amdgpu_opcodes::{Flags, op};
use amdgpu_regs::{ClassId, Reg, Target};

/// The bank of a register of `class`. A boolean in a scalar class is a lane mask.
#[doc(alias = "getRegBankFromRegClass")]
pub fn bank_of_class(target: &Target, class: ClassId, ty: Option<Type>) -> Bank {
    let facts = target.class(class);
    match class {
        _ if facts.is_sgpr() && ty == Some(Type::scalar(1)) => Bank::Vcc,
        _ if facts.is_sgpr() => Bank::Sgpr,
        _ if facts.is_agpr() => Bank::Agpr,
        _ => Bank::Vgpr,
    }
}

impl Ssa<'_> {
    /// The class of `reg`, or else the one that its bank and type call for.
    #[doc(alias = "getConstrainedRegClassForReg", alias = "getConstrainedRegClassForOperand")]
    pub fn constrained_class(&self, reg: VReg) -> Option<ClassId> {
        let data = self.function.vregs.get(reg)?;
        let target = &self.function.target;
        match data.class {
            Some(class) => target.allocatable_class(class),
            None => target.class_on_bank(self.type_of(reg)?.bits().try_into().ok()?, data.bank?),
        }
    }

    /// Whether the readers of `old` can read `new`: it has the same type, and is at least as constrained.
    #[doc(alias = "canReplaceReg")]
    pub fn can_replace(&self, old: VReg, new: VReg) -> bool {
        let (ty, target) = (self.type_of(old), &self.function.target);
        let (Some(wanted), Some(offered)) = (self.function.vregs.get(old), self.function.vregs.get(new))
        else {
            return false;
        };
        let offered_bank = offered.class.map(|class| bank_of_class(target, class, ty)).or(offered.bank);
        let placed = match wanted.class {
            Some(class) => offered.class == Some(class),
            None => wanted.bank.is_none() || wanted.bank == offered_bank,
        };
        placed && ty == self.type_of(new) && wanted.whole_wave == offered.whole_wave
    }

    /// Narrows `reg` to `class` and returns it; or, if it can't be in that class, returns a new register that is.
    #[doc(alias = "constrainRegToClass")]
    pub fn constrain(&mut self, reg: VReg, class: ClassId) -> VReg {
        let (target, data) = (self.function.target, self.function.vregs[reg]);
        let facts = target.class(class);
        let narrowed = match (data.class, data.bank) {
            (Some(current), _) => target.common_subclass(current, class),
            (None, Some(Bank::Sgpr | Bank::Vcc)) => facts.is_sgpr().then_some(class),
            (None, Some(Bank::Vgpr)) => facts.is_vgpr().then_some(class),
            (None, Some(Bank::Agpr)) => facts.is_agpr().then_some(class),
            (None, None) => Some(class),
        };
        if narrowed.is_none() {
            return self.function.new_vreg(class);
        }
        self.function.vregs[reg] = VRegData { class: narrowed, bank: None, ..data };
        reg
    }

    /// Puts the register of operand `index` into `class`, through a copy if it can't be there itself.
    /// Returns the register that the operand then names.
    #[doc(alias = "constrainOperandRegClass")]
    pub fn constrain_operand(&mut self, inst: Inst, index: usize, class: ClassId) -> Result<VReg> {
        let Some(reg) = self.reg_at(inst, index) else {
            return Err(self
                .function
                .error_at(inst, format_args!("operand {index} is not a whole virtual register")));
        };
        let constrained = self.constrain(reg, class);
        if constrained != reg {
            self.set_reg(inst, index, constrained);
            if self.function.operands(inst)[index].reg().is_some_and(|operand| operand.is_def()) {
                self.insert_after(inst, op::COPY, &[Operand::def(reg), Operand::read(constrained)]);
            } else {
                self.insert_before(inst, op::COPY, &[Operand::def(constrained), Operand::read(reg)]);
            }
        }
        Ok(constrained)
    }

    /// Gives every register of a newly selected instruction the class that its opcode asks for, and
    /// ties the operands that the opcode ties.
    #[doc(alias = "constrainSelectedInstRegOperands")]
    pub fn constrain_selected(&mut self, inst: Inst) -> Result<()> {
        let (opcode, target) = (self.function.opcode(inst), self.function.target);
        if opcode.has(Flags::GENERIC) {
            return Err(self.function.error_at(inst, "a generic instruction has no classes"));
        }
        for (index, facts) in opcode.operands().iter().enumerate() {
            if let Some(operand) = self.function.operands_mut(inst).get_mut(index).and_then(Operand::reg_mut)
            {
                operand.tied_def = operand.tied_def.or(facts.tied_to);
            }
            let Some((reg, required)) = self.reg_at(inst, index).zip(facts.class(&target)) else { continue };
            // Where the operand takes several files, the bank says which.
            let in_bank = self.constrained_class(reg).and_then(|own| target.common_subclass(own, required));
            let allocatable = |class: &ClassId| target.class(*class).is_allocatable();
            let in_vgprs =
                || target.common_subclass(target.vgpr_class(target.class(required).bits())?, required);
            let in_sgprs =
                || target.common_subclass(target.sgpr_class(target.class(required).bits())?, required);
            let class = in_bank.or(Some(required)).filter(allocatable).or_else(in_vgprs).or_else(in_sgprs);
            let class = class.ok_or_else(|| {
                self.function.error_at(inst, format_args!("no register can be operand {index}"))
            })?;
            self.constrain_operand(inst, index, class)?;
        }
        Ok(())
    }

    /// The virtual register that holds the argument arriving in `reg`. If there is none, or its copy
    /// has been erased, makes them.
    #[doc(alias = "getFunctionLiveInPhysReg")]
    pub fn live_in(&mut self, reg: Reg, class: ClassId, ty: Option<Type>) -> VReg {
        let known = self.function.live_ins.iter().find_map(|&(phys, virt)| virt.filter(|_| phys == reg));
        let virt = known.map(|virt| self.resolved(virt)).unwrap_or_else(|| {
            let virt = self.function.new_vreg(class);
            self.function.vregs[virt].ty = ty.map(|ty| self.function.text.add(ty)).unwrap_or_default();
            self.function.live_ins.retain(|&(phys, _)| phys != reg);
            self.function.live_ins.push((reg, Some(virt)));
            virt
        });
        if self.def(virt).is_none() {
            self.insert_at_entry(op::COPY, &[Operand::def(virt), Operand::read(reg)]);
        }
        if let Some(&entry) = self.function.layout.first()
            && !self.function[entry].live_ins.iter().any(|live_in| live_in.reg == reg)
        {
            self.function[entry].live_ins.push(reg.into());
        }
        virt
    }
}
