//! Erasing dead instructions, and keeping the debug values that named their results.

use super::Ssa;
use crate::ir::{AnyReg, Inst, InstFlags, Operand, RegFlags, VReg};
use amdgpu_opcodes::{Flags, op};

/// The words of a memory operand that make a load an effect.
const ORDERED: [&str; 6] = ["volatile", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

impl Ssa<'_> {
    /// Whether `inst` does nothing but define virtual registers.
    pub fn is_pure(&self, inst: Inst) -> bool {
        let (data, opcode) = (&self.function[inst], self.function.opcode(inst));
        let memory = self.function.text.get(data.memory);
        let ordered = || memory.is_empty() || memory.split([' ', '(']).any(|word| ORDERED.contains(&word));
        let mut defs = self.function.reg_operands(inst).filter(|operand| operand.is_def());
        let has_effect = opcode.has(Flags::MAY_STORE | Flags::SIDE_EFFECTS | Flags::CALL | Flags::TERMINATOR)
            || matches!(opcode, op::INLINEASM | op::INLINEASM_BR | op::BUNDLE)
            || data.flags.contains(InstFlags::BUNDLED)
            || opcode.has(Flags::MAY_LOAD) && ordered()
            || crate::query::may_raise_exception(self.function, inst);
        !has_effect
            && defs.next().is_some_and(|first| first.virt().is_some())
            && defs.all(|def| def.virt().is_some() || def.flags.contains(RegFlags::DEAD))
    }

    /// Whether `inst` is [pure](Self::is_pure) and nothing reads its results.
    #[doc(alias = "isTriviallyDead")]
    pub fn is_dead(&self, inst: Inst) -> bool {
        self.results(inst).all(|reg| !self.is_used(reg)) && self.is_pure(inst)
    }

    pub(super) fn results(&self, inst: Inst) -> impl Iterator<Item = VReg> + '_ {
        self.function.reg_operands(inst).filter(|operand| operand.is_def()).filter_map(|def| def.virt())
    }

    pub(super) fn source_defs(&self, inst: Inst) -> impl Iterator<Item = Inst> + '_ {
        self.function
            .reg_operands(inst)
            .filter(|operand| !operand.is_def())
            .filter_map(|source| self.def(source.virt()?))
    }

    /// Erases `inst`, and adds to `suspects` the instructions that it read, which may now be dead.
    #[doc(alias = "saveUsesAndErase")]
    pub fn erase_and_note_sources(&mut self, inst: Inst, suspects: &mut Vec<Inst>) {
        if !self.is_erased(inst) {
            suspects.extend(self.source_defs(inst));
            self.salvage_debug_values(inst);
            self.remove(inst);
        }
    }

    /// Erases `insts`, and every instruction that is dead without them.
    #[doc(alias = "eraseInstrs")]
    pub fn erase_all(&mut self, insts: &[Inst]) {
        let mut suspects = Vec::new();
        insts.iter().for_each(|&inst| self.erase_and_note_sources(inst, &mut suspects));
        while let Some(inst) = suspects.pop() {
            if self.is_dead(inst) {
                self.erase_and_note_sources(inst, &mut suspects);
            }
        }
    }

    /// Erases `inst`, and every instruction that is dead without it.
    #[doc(alias = "eraseInstr")]
    pub fn erase(&mut self, inst: Inst) {
        self.erase_all(&[inst]);
    }

    /// Restates the debug values that name a result of `inst` in terms of its sources, or marks them as
    /// unavailable.
    #[doc(alias = "salvageDebugInfo")]
    pub fn salvage_debug_values(&mut self, inst: Inst) {
        if self.debug_users.is_empty() {
            return;
        }
        for reg in self.results(inst).collect::<Vec<_>>() {
            let restated = self.restate(inst, reg);
            for user in self.debug_users.remove(&reg).unwrap_or_default() {
                let kept =
                    restated.clone().filter(|(_, steps)| steps.is_empty() || self.prepend_steps(user, steps));
                let source = kept.map(|(source, _)| source);
                for index in 0..self.function.operands(user).len() {
                    let operand = self.function.operands(user)[index];
                    if operand.virt().is_some_and(|named| self.resolved(named) == reg) {
                        self.function.operands_mut(user)[index] =
                            source.unwrap_or(Operand::read(AnyReg::None));
                    }
                }
                match source.map(Operand::virt) {
                    Some(Some(source)) => self.debug_users.entry(source).or_default().push(user),
                    Some(None) => {}
                    None => self.lost_debug_values.push(user),
                }
            }
        }
    }

    /// An operand, and the steps of a DWARF expression that compute `result` from it.
    fn restate(&self, inst: Inst, result: VReg) -> Option<(Operand, String)> {
        let source = || Some(Operand::read(self.reg_at(inst, 1)?).with(RegFlags::DEBUG));
        let opcode = self.function.opcode(inst);
        if self.copied_reg(inst).is_some() {
            return Some((source()?, String::new()));
        }
        let bits = |reg| self.type_of(reg).filter(|ty| !ty.is_vector()).map(|ty| ty.bits());
        let steps = match opcode {
            op::G_CONSTANT | op::G_FCONSTANT => {
                return Some((*self.function.operands(inst).get(1)?, String::new()));
            }
            op::G_TRUNC | op::G_ZEXT | op::G_SEXT => {
                let sign = if opcode == op::G_SEXT { "DW_ATE_signed" } else { "DW_ATE_unsigned" };
                let (from, to) = (bits(self.reg_at(inst, 1)?)?, bits(result)?);
                format!("DW_OP_LLVM_convert, {from}, {sign}, DW_OP_LLVM_convert, {to}, {sign}")
            }
            op::G_ADD | op::G_PTR_ADD => match self
                .find_int_constant(self.reg_at(inst, 2)?, super::LookThrough::Conversions)?
                .value
                .to_i64()?
            {
                step @ 0.. => format!("DW_OP_plus_uconst, {step}"),
                step => format!("DW_OP_constu, {}, DW_OP_minus", step.unsigned_abs()),
            },
            _ => return None,
        };
        Some((source()?, steps))
    }

    /// Puts `steps` at the start of the expression of a direct `DBG_VALUE`, which then gives a computed value.
    fn prepend_steps(&mut self, user: Inst, steps: &str) -> bool {
        const EXPRESSION: usize = 3;
        let direct = self.function.opcode(user) == op::DBG_VALUE
            && self.function.operands(user).get(1).is_some_and(|offset| offset.reg().is_some());
        let old = self
            .text_at(user, EXPRESSION)
            .and_then(|text| text.strip_prefix("!DIExpression(")?.strip_suffix(')'));
        let Some(old) =
            old.filter(|old| direct && !old.contains("DW_OP_LLVM_arg") && !old.contains("entry_value"))
        else {
            return false;
        };
        let (old, fragment) = old.split_at(old.find("DW_OP_LLVM_fragment").unwrap_or(old.len()));
        let end = if old.contains("DW_OP_stack_value") { "" } else { "DW_OP_stack_value" };
        let parts: Vec<&str> = [steps, old.trim_end_matches([',', ' ']), end, fragment]
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect();
        let expression = format!("!DIExpression({})", parts.join(", "));
        self.function.operands_mut(user)[EXPRESSION] = Operand::Other(self.function.text.add(expression));
        true
    }
}
