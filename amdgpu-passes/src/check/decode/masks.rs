//! Instructions that update EXEC and do something else besides.

use super::Decoder;
use super::opcodes::{comparison_of, saveexec_operation};
use crate::check::program::{Kind, Logic, Span, Switch};
use crate::check::verdict::Checked;
use crate::ir::Operand;
use amdgpu_opcodes::{Encoding, Opcode, op};
use amdgpu_regs::{File, Reg};

impl Decoder<'_, '_> {
    /// The units of EXEC.
    pub(super) fn exec(&self) -> Span {
        self.physical(self.function.target.exec())
    }

    /// A mask register that no processor has, for values inside one instruction.
    pub(super) fn temporary(&self) -> Reg {
        Reg::new(File::Special, File::Special.capacity() - 2, self.function.target.exec().dwords())
    }

    fn for_wave(&self, wave32: Opcode, wave64: Opcode) -> Opcode {
        if self.function.target.is_wave32() { wave32 } else { wave64 }
    }

    /// Lets the value of EXEC take effect.
    pub(super) fn sync(&mut self, switch: Switch) {
        let exec = self.exec();
        self.emit(Kind::Sync(switch), &[], &[exec]);
    }

    /// Decodes the instruction if it is such an update.
    pub(super) fn mask_update(&mut self, opcode: Opcode, operands: &[Operand]) -> Checked<bool> {
        let exec = self.function.target.exec();
        let or = self.for_wave(op::S_OR_B32, op::S_OR_B64);
        match (opcode, operands) {
            (op::ENTER_STRICT_WWM, &[saved, ..]) => {
                self.save_and_update(saved, or, &[Operand::read(exec), Operand::Imm(-1)])?;
                self.sync(Switch::EnterStrict);
            }
            (op::ENTER_STRICT_WQM, &[saved, ..]) => {
                self.save_and_update(
                    saved,
                    self.for_wave(op::S_WQM_B32, op::S_WQM_B64),
                    &[Operand::read(exec)],
                )?;
                self.sync(Switch::EnterStrict);
            }
            (op::EXIT_STRICT_WWM | op::EXIT_STRICT_WQM, &[Operand::Reg(def), Operand::Reg(saved), ..]) => {
                self.copy(self.span(def)?, self.source(saved)?);
                self.sync(Switch::ExitStrict);
            }
            // The start of an else arm, folded.
            (op::S_ANDN2_SAVEEXEC_B32 | op::S_ANDN2_SAVEEXEC_B64, &[saved, source, ..]) => {
                self.save_and_update(saved, or, &[Operand::read(exec), source])?;
                self.sync(Switch::Plain);
                let sources = [Operand::read(exec), Operand::read(self.temporary())];
                self.update(self.for_wave(op::S_XOR_B32, op::S_XOR_B64), &sources)?;
                self.sync(Switch::Plain);
            }
            _ => {
                if let (Some(operation), &[saved, source, ..]) = (saveexec_operation(opcode), operands) {
                    self.save_and_update(saved, operation, &[Operand::read(exec), source])?;
                } else if opcode.num_defs() == 0
                    && opcode.is(Encoding::VOP3)
                    && let Some(comparison) = comparison_of(opcode)
                {
                    self.compare_and_update(comparison, operands)?;
                } else {
                    return Ok(false);
                }
                self.sync(Switch::Plain);
            }
        }
        Ok(true)
    }

    fn update(&mut self, operation: Opcode, sources: &[Operand]) -> Checked {
        let mut operands = smallvec::SmallVec::<[Operand; 4]>::new();
        operands.push(Operand::def(self.function.target.exec()));
        operands.extend_from_slice(sources);
        operands.push(Operand::implicit_def(Reg::SCC));
        self.compute_only(operation, &operands).map(drop)
    }

    fn save_and_update(&mut self, saved: Operand, operation: Opcode, sources: &[Operand]) -> Checked {
        let temporary = self.physical(self.temporary());
        self.copy(temporary, self.exec());
        self.update(operation, sources)?;
        if let Some(saved) = saved.reg() {
            let saved = self.result(saved)?;
            self.emit(Kind::Copy, &[saved], &[temporary]).logic = Logic::Move;
        }
        Ok(())
    }

    fn compare_and_update(&mut self, comparison: Opcode, operands: &[Operand]) -> Checked {
        let (exec, temporary) = (self.function.target.exec(), self.temporary());
        let sources = operands.iter().filter(|operand| !operand.reg().is_some_and(|reg| reg.is_def()));
        let operands: Vec<Operand> = [Operand::def(temporary)].into_iter().chain(sources.copied()).collect();
        self.compute_only(comparison, &operands)?;
        let and = self.for_wave(op::S_AND_B32, op::S_AND_B64);
        self.compute_only(and, &[Operand::def(exec), Operand::read(exec), Operand::read(temporary)]).map(drop)
    }
}
