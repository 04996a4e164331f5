//! What one sweep over an allocated function tells of its registers, calls and stack objects.

use super::access::SpillAccess;
use crate::ir::{Block, EntityRef, Function, Inst, Operand};
use amdgpu_opcodes::{Flags, Opcode, SpillFile, op};
use amdgpu_regs::{File, Reg, RegSet};

/// A branch reaches 128 KiB. With waits and hazard padding, this many instructions stay well within that.
const SHORT_BRANCH_INSTS: usize = 4096;

#[derive(Default)]
pub(crate) struct Survey {
    /// The registers that an operand names, or that arrive with a value.
    pub named: RegSet,
    /// The registers that an operand defines.
    pub written: RegSet,
    /// The registers that a call that returns may change.
    pub call_clobbered: RegSet,
    /// The registers that a tail call may change.
    pub tail_clobbered: RegSet,
    /// The registers that carry results, or the arguments of a chain call.
    pub results: RegSet,
    /// The blocks that leave for the caller or the next function.
    pub exits: Vec<Block>,
    /// The blocks with a frame index, a call or a call sequence.
    pub frame_blocks: Vec<Block>,
    /// How many instructions name each stack object.
    pub slot_uses: Vec<u32>,
    /// The most registers that one instruction may have to borrow.
    pub loans: u32,
    pub max_call_frame: u32,
    pub has_calls: bool,
    /// Whether a spill or a copy is still to be given all lanes.
    pub has_whole_wave_spills: bool,
    /// Whether a copy into an AGPR is still to be expanded.
    pub has_agpr_copies: bool,
    /// Whether a later pass may have to turn a branch into an indirect jump.
    pub may_branch_far: bool,
    /// The first instruction with a virtual register.
    pub unallocated: Option<Inst>,
    /// The instructions, with each line of inline assembly as one.
    length: usize,
}

impl Survey {
    pub fn of(function: &Function) -> Self {
        let mut survey = Self { slot_uses: vec![0; function.frame.objects.len()], ..Self::default() };

        for &block in &function.layout {
            survey.length += function[block].insts.len();
            let mut uses_frame = false;
            for &inst in &function[block].insts {
                uses_frame |= survey.visit(function, block, inst);
            }
            if uses_frame {
                survey.frame_blocks.push(block);
            }
        }
        if let Some(&entry) = function.layout.first() {
            survey.named.extend(function[entry].live_ins.iter().map(|live_in| live_in.reg));
        }
        survey.may_branch_far = function.layout.len() > 1 && survey.length > SHORT_BRANCH_INSTS;
        survey
    }

    /// Returns whether frame lowering has to rewrite `inst`.
    fn visit(&mut self, function: &Function, block: Block, inst: Inst) -> bool {
        let (opcode, operands) = (function.opcode(inst), function.operands(inst));
        if opcode.is_debug() {
            return operands.iter().any(|operand| matches!(operand, Operand::Slot(_)));
        }
        let mut slots = 0;
        for &operand in operands {
            match operand {
                Operand::Reg(operand) => {
                    if let Some(reg) = operand.phys() {
                        self.named.insert(reg);
                        if operand.is_def() {
                            self.written.insert(reg);
                        }
                    } else if operand.virt().is_some() {
                        self.unallocated.get_or_insert(inst);
                    }
                }
                Operand::Slot(slot) => {
                    self.slot_uses[slot.index()] += 1;
                    slots += 1;
                }
                Operand::Mask(_) | Operand::CustomMask(_) => {
                    let clobbered = !function.preserved_by(operand).unwrap_or_default();
                    if opcode.is_terminator() {
                        self.tail_clobbered |= clobbered;
                    } else {
                        self.call_clobbered |= clobbered;
                        self.has_calls = true;
                    }
                }
                _ => {}
            }
        }
        if slots > 0 {
            let spill = SpillAccess::of(function, inst);
            let borrows =
                spill.is_none_or(|spill| spill.kind.file == SpillFile::Sgpr || spill.kind.bits < 32);
            self.loans = self.loans.max(if borrows { slots } else { 0 });
            self.has_whole_wave_spills |= spill.is_some_and(|spill| spill.ignores_exec() && !borrows);
        }
        match opcode {
            op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN => {
                let bytes = operands.first().and_then(|amount| u32::try_from(amount.imm()?).ok());
                self.max_call_frame = self.max_call_frame.max(bytes.unwrap_or(0));
                return true;
            }
            op::INLINEASM | op::INLINEASM_BR => {
                let text = operands.iter().find_map(|&operand| match operand {
                    Operand::Other(text) | Operand::Global(text) => Some(function.text.get(text)),
                    _ => None,
                });
                let text = text.unwrap_or_default();
                self.length +=
                    if text.contains(".space") { SHORT_BRANCH_INSTS } else { text.matches("\\0A").count() };
            }
            op::COPY | op::WWM_COPY | op::AV_MOV_B32_IMM_PSEUDO | op::AV_MOV_B64_IMM_PSEUDO => {
                self.has_whole_wave_spills |= opcode == op::WWM_COPY;
                self.has_agpr_copies |= operands.first().and_then(|to| to.phys()).is_some_and(Reg::is_agpr);
            }
            _ if opcode.has(Flags::RETURN) && !opcode.name().starts_with("S_ENDPGM") => {
                self.exits.push(block);
                if !opcode.has(Flags::CALL) || function.attributes.calling_conv.is_chain() {
                    self.results.extend(operands.iter().filter_map(|operand| operand.phys()));
                }
            }
            _ => {}
        }
        slots > 0 || is_returning_call(opcode)
    }
}

pub(super) fn is_returning_call(opcode: Opcode) -> bool {
    opcode.has(Flags::CALL) && !opcode.is_terminator()
}

/// Whether `opcode` switches lanes on that the program has switched off, or off again.
pub(super) fn switches_strict_mode(opcode: Opcode) -> Option<bool> {
    match opcode {
        op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM => Some(true),
        op::EXIT_STRICT_WWM | op::EXIT_STRICT_WQM => Some(false),
        _ => None,
    }
}

/// The lowest tuple of `dwords` members of `file` that is aligned to its size.
pub(super) fn lowest(set: &RegSet, file: File, dwords: u16) -> Option<Reg> {
    let starts = set.iter_file(file).filter(|first| first.index() % dwords == 0);
    starts.map(|first| Reg::new(file, first.index(), dwords)).find(|&tuple| set.contains(tuple))
}
