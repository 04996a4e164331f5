//! Stretches of frame code that run under another EXEC than the input's.

use super::accesses::claimed_spill_slot;
use super::{Decoder, is_move};
use crate::check::program::{Kind, Span, Writes};
use crate::check::verdict::Checked;
use crate::ir::{Function, Inst, Operand};
use amdgpu_opcodes::{Encoding, Flags, op};
use amdgpu_regs::Reg;

/// The ways in which frame code changes EXEC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Change {
    /// It is copied to a register, then inverted or set to all ones.
    Save { keeper: Reg, inverts: bool },
    /// It is set to this many low lanes, or to all.
    Set(Writes),
    /// It is inverted.
    Invert,
    /// It is set to the inverse of a register.
    InverseOf(Reg),
    /// It is set to a register.
    Restore(Reg),
}

fn change(function: &Function, inst: Inst) -> Option<Change> {
    use Operand::Imm;
    let exec = Some(function.target.exec());
    let &[first, second, ref rest @ ..] = function.operands(inst) else { return None };
    Some(match (function.opcode(inst), second) {
        (op::S_OR_SAVEEXEC_B32 | op::S_OR_SAVEEXEC_B64, Imm(-1)) => {
            Change::Save { keeper: first.phys()?, inverts: false }
        }
        (op::S_XOR_SAVEEXEC_B32 | op::S_XOR_SAVEEXEC_B64, Imm(-1)) => {
            Change::Save { keeper: first.phys()?, inverts: true }
        }
        _ if first.phys() != exec => return None,
        (op::S_MOV_B32 | op::S_MOV_B64, Imm(-1)) => Change::Set(Writes::All),
        (op::S_MOV_B32 | op::S_MOV_B64, Imm(mask @ 1..=0x7fff_ffff)) if mask & (mask + 1) == 0 => {
            Change::Set(Writes::First(mask.count_ones() as u8))
        }
        (op::S_MOV_B32 | op::S_MOV_B64, _) => Change::Restore(second.phys()?),
        (op::S_NOT_B32 | op::S_NOT_B64, _) if second.phys() == exec => Change::Invert,
        (op::S_XOR_B32 | op::S_XOR_B64, _) if rest.first() == Some(&Imm(-1)) => {
            Change::InverseOf(second.phys()?)
        }
        _ => return None,
    })
}

/// Whether `insts` hold only spill code up to a change of EXEC that `ends` accepts. A wrong answer
/// can make the check fail, but never pass.
fn is_spill_code(function: &Function, insts: &[Inst], ends: impl Fn(Change) -> bool) -> bool {
    let mut spills = false;
    for &inst in insts {
        let opcode = function.opcode(inst);
        let is_lane = matches!(opcode, op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR);
        match change(function, inst) {
            Some(change) if ends(change) => return spills,
            Some(Change::Set(_)) => {}
            None if is_lane || claimed_spill_slot(function, inst).is_some() => spills = true,
            None if function.writes(inst, Reg::EXEC) || opcode.has(Flags::CALL | Flags::TERMINATOR) => {
                return false;
            }
            None if opcode.is(Encoding::SALU) || is_move(opcode) || opcode == op::CFI_INSTRUCTION => {}
            _ => return false,
        }
    }
    false
}

impl Decoder<'_, '_> {
    /// Decodes the first of `insts` if it is frame code that changes EXEC.
    #[inline]
    pub(super) fn temporary_mask(&mut self, insts: &[Inst]) -> Checked<bool> {
        let (function, rest) = (self.function, &insts[1..]);
        if !function.opcode(self.inst).is(Encoding::SALU) {
            return Ok(false);
        }
        let Some(change) = change(function, self.inst) else { return Ok(false) };
        let is_restored = || is_spill_code(function, rest, |end| matches!(end, Change::Restore(_)));
        // A whole-wave function has the caller's EXEC in its prologue and just before it returns.
        let returns = |insts: &[Inst]| {
            let next =
                insts.iter().map(|&inst| function.opcode(inst)).find(|&opcode| opcode != op::CFI_INSTRUCTION);
            function.info.is_whole_wave_function && next.is_some_and(|opcode| opcode.has(Flags::RETURN))
        };
        let exec = self.exec();
        let callers = Span { first: exec.first.at_entry(), ..exec };
        let writes = match (self.writes, change) {
            (Writes::Callers, Change::Save { inverts: true, .. }) => Writes::NotCallers,
            (Writes::Callers, Change::Save { .. })
            | (Writes::Callers | Writes::NotCallers, Change::Set(Writes::All)) => Writes::Active,
            (Writes::Active, Change::InverseOf(keeper))
                if function.info.is_whole_wave_function && is_restored() =>
            {
                self.emit(Kind::Require, &[], &[self.physical(keeper), callers]);
                Writes::NotCallers
            }
            (Writes::Active | Writes::NotCallers, Change::Restore(_)) if returns(rest) => Writes::Callers,
            (Writes::Active, Change::Save { inverts, .. }) if is_restored() => {
                if inverts {
                    Writes::Inactive
                } else {
                    Writes::All
                }
            }
            (Writes::Active, Change::Set(lanes)) if is_restored() => lanes,
            (Writes::Active, Change::Invert)
                if is_spill_code(function, rest, |end| end == Change::Invert) =>
            {
                Writes::Inactive
            }
            (Writes::Active | Writes::Callers | Writes::NotCallers, _) => return Ok(false),
            (_, Change::Set(lanes)) => lanes,
            (Writes::Inactive, Change::Invert) | (_, Change::Restore(_)) => Writes::Active,
            _ => return Ok(false),
        };

        // The value of EXEC is followed as well, so that it can be shown to come back.
        match change {
            Change::Save { keeper, .. } => {
                self.program.written.insert(keeper);
                self.copy(self.physical(keeper), exec);
            }
            Change::Restore(keeper) => _ = self.copy(exec, self.physical(keeper)),
            _ => {}
        }
        match (change, writes) {
            (Change::Restore(_), Writes::Active) => _ = self.emit(Kind::Require, &[], &[exec, exec]),
            (Change::Restore(_), _) => {}
            (Change::Invert, _) => self.invert_mask(writes),
            (_, Writes::Active) => _ = self.set_constant(exec, -1),
            _ => _ = self.emit(Kind::Undefine, &[exec], &[]),
        }
        if function.writes(self.inst, Reg::SCC) {
            self.emit(Kind::Undefine, &[self.physical(Reg::SCC)], &[]);
        }
        self.writes = writes;
        Ok(true)
    }

    /// Two inversions cancel: between them, the value of EXEC waits elsewhere.
    fn invert_mask(&mut self, writes: Writes) {
        let (exec, aside) = (self.exec(), self.physical(self.temporary()));
        if writes == Writes::Active {
            self.copy(exec, aside);
            self.emit(Kind::Require, &[], &[exec, exec]);
        } else {
            self.copy(aside, exec);
            self.emit(Kind::Undefine, &[exec], &[]);
        }
    }
}
