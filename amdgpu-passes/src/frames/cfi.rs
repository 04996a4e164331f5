//! Call-frame information, in the DWARF extensions for heterogeneous debugging.
//!
//! The canonical frame address (CFA) is the incoming stack pointer, in the address space that counts
//! the whole wave's bytes. The rules hold from the prologue until an epilogue starts.

use super::emitter::Emitter;
use super::lanes::SpillLane;
use super::pointers::is_bottom_of_stack;
use super::saves::{Saves, ScalarHome, VectorHome, block_members};
use crate::calls::callee_saved;
use crate::ir::{Block, InstFlags, Operand, Slot};
use amdgpu_opcodes::op;
use amdgpu_regs::Reg;

const DW_CFA_DEF_CFA_EXPRESSION: u8 = 0x0f;
const DW_CFA_EXPRESSION: u8 = 0x10;
const DW_OP_SWAP: u8 = 0x16;
const DW_OP_SHL: u8 = 0x24;
const DW_OP_LIT0: u8 = 0x30;
const DW_OP_REGX: u8 = 0x90;
const DW_OP_PIECE: u8 = 0x93;
const DW_OP_DEREF_SIZE: u8 = 0x94;
const DW_OP_LLVM_USER: u8 = 0xe9;
const FORM_ASPACE_ADDRESS: u8 = 0x02;
const OFFSET_UCONST: u8 = 0x05;
const CALL_FRAME_ENTRY_REG: u8 = 0x07;
const SELECT_BIT_PIECE: u8 = 0x0c;
const PRIVATE_WAVE_SPACE: u8 = 6;

/// DWARF bytes under construction.
#[derive(Clone, Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn ops(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// Appends an unsigned LEB128 number.
    fn number(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.ops(&[value as u8])
    }

    fn block(self, inner: &Self) -> Self {
        self.number(inner.0.len() as u64).ops(&inner.0)
    }

    fn offset(self, bytes: u64) -> Self {
        self.ops(&[DW_OP_LLVM_USER, OFFSET_UCONST]).number(bytes)
    }
}

impl Emitter<'_> {
    /// The rules at the first instruction.
    pub fn describe_entry(&mut self) {
        if !self.options.cfi {
            return;
        }
        match self.function.info.stack_ptr_offset_reg.filter(|_| !is_bottom_of_stack(self.function)) {
            Some(stack) => {
                self.describe_frame_address(stack);
                let halves = Reg::RETURN_ADDRESS.each_dword();
                let pair = halves.fold(Bytes::default(), |pair, half| {
                    pair.ops(&self.location(half).0).ops(&[DW_OP_PIECE, 4])
                });
                self.rule(Reg::PC_REG, pair);
            }
            None => {
                self.define_cfa(Bytes::default().ops(&[DW_OP_LIT0]));
                self.directive(format_args!("undefined ${}", Reg::PC_REG.mir_name()));
            }
        }
    }

    /// From here on, `pointer` holds the incoming stack pointer.
    pub fn describe_frame_address(&mut self, pointer: Reg) {
        if self.options.cfi && self.target.uses_flat_scratch() {
            let shift = DW_OP_LIT0 + self.target.wave_size().ilog2() as u8;
            self.define_cfa(self.location(pointer).ops(&[DW_OP_DEREF_SIZE, 4, shift, DW_OP_SHL]));
        } else if self.options.cfi {
            self.directive(format_args!(
                "llvm_def_aspace_cfa ${}, 0, {PRIVATE_WAVE_SPACE}",
                pointer.mir_name()
            ));
        }
    }

    /// The rules for the whole-wave registers, which are saved first.
    pub fn describe_whole_wave_saves(&mut self, saves: &Saves) {
        if !self.options.cfi {
            return;
        }
        for (list, lanes) in [(&saves.inactive_lanes, Lanes::Inactive), (&saves.all_lanes, Lanes::All)] {
            list.iter()
                .for_each(|&(tuple, slot)| self.describe_in_memory(tuple, tuple.each_dword(), slot, lanes));
        }
    }

    /// The rules for all else that the prologue has saved.
    #[doc(alias = "buildCFIForBlockCSRStore")]
    pub fn describe_saves(&mut self, saves: &Saves) {
        if !self.options.cfi {
            return;
        }
        for &(tuple, home) in &saves.vectors {
            match home {
                VectorHome::Memory(slot) => {
                    self.describe_in_memory(tuple, tuple.each_dword(), slot, Lanes::Active)
                }
                VectorHome::Block(slot, mask) => {
                    self.describe_in_memory(tuple, block_members(tuple, mask), slot, Lanes::Active)
                }
                VectorHome::Register(home) => {
                    let choices = self.location(tuple).ops(&self.location(home).0);
                    self.rule(tuple, self.by_entry_exec(choices));
                }
            }
        }
        for &(reg, home) in &saves.scalars {
            let location = match home {
                ScalarHome::Register(home) => self.location(home),
                ScalarHome::Lane(lane) => self.lane_location(lane),
                ScalarHome::Memory(slot) => Bytes::default().offset(self.wave_offset(slot, 0)),
            };
            self.rule(reg, location);
        }
    }

    /// Adds a rule after each save of a callee-saved SGPR to a lane that the allocator put into `entry`.
    pub fn describe_allocator_saves(&mut self, entry: Block) {
        if !self.options.cfi {
            return;
        }
        let prologue = std::mem::take(&mut self.out);
        let mut unchanged = callee_saved(self.function);
        let mut return_address = [None; 2];
        for inst in std::mem::take(&mut self.function[entry].insts) {
            self.out.push(inst);
            if let &[vgpr, sgpr, Operand::Imm(lane), ..] = self.function.operands(inst)
                && self.function.opcode(inst) == op::SI_SPILL_S32_TO_VGPR
                && let (Some(vgpr), Some(sgpr)) =
                    (vgpr.phys(), sgpr.phys().filter(|&sgpr| unchanged.contains(sgpr)))
            {
                let lane = SpillLane { vgpr, lane: lane as u8 };
                unchanged.remove(sgpr);
                self.rule(sgpr, self.lane_location(lane));
                if Reg::RETURN_ADDRESS.contains(sgpr) {
                    return_address[usize::from(sgpr.index() - Reg::RETURN_ADDRESS.index())] = Some(lane);
                    if let [Some(low), Some(high)] = return_address {
                        let piece = |lane| self.lane_location(lane).ops(&[DW_OP_PIECE, 4]);
                        self.rule(Reg::PC_REG, piece(low).ops(&piece(high).0));
                    }
                }
            }
            let written = self.function.reg_operands(inst).filter(|operand| operand.is_def());
            written.filter_map(|operand| operand.phys()).for_each(|reg| unchanged.remove(reg));
        }
        self.function[entry].insts = std::mem::replace(&mut self.out, prologue);
    }

    /// The rule's expression starts with the CFA on the stack.
    fn describe_in_memory(
        &mut self,
        tuple: Reg,
        members: impl Iterator<Item = Reg>,
        slot: Slot,
        lanes: Lanes,
    ) {
        for reg in members {
            let offset = self.wave_offset(slot, reg.index() - tuple.index());
            let location = match lanes {
                Lanes::All => Bytes::default().offset(offset),
                Lanes::Active => self.by_entry_exec(self.location(reg).ops(&[DW_OP_SWAP]).offset(offset)),
                Lanes::Inactive => {
                    self.by_entry_exec(Bytes::default().offset(offset).ops(&self.location(reg).0))
                }
            };
            self.rule(reg, location);
        }
    }

    fn wave_offset(&self, slot: Slot, dword: u16) -> u64 {
        (self.function.frame.objects[slot].offset as u64 + 4 * u64::from(dword))
            * u64::from(self.target.wave_size())
    }

    /// Of the two locations that `choices` pushes, takes the second in the lanes that were on at entry.
    fn by_entry_exec(&self, choices: Bytes) -> Bytes {
        let lanes = self.target.wave_size() as u8;
        let exec =
            choices.ops(&[DW_OP_LLVM_USER, CALL_FRAME_ENTRY_REG]).number(self.number(self.target.exec()));
        exec.ops(&[DW_OP_DEREF_SIZE, lanes / 8, DW_OP_LLVM_USER, SELECT_BIT_PIECE, 32, lanes])
    }

    fn number(&self, reg: Reg) -> u64 {
        self.target.dwarf_number(reg).unwrap_or_default().into()
    }

    fn location(&self, reg: Reg) -> Bytes {
        Bytes::default().ops(&[DW_OP_REGX]).number(self.number(reg))
    }

    fn lane_location(&self, lane: SpillLane) -> Bytes {
        self.location(lane.vgpr).offset(4 * u64::from(lane.lane))
    }

    fn define_cfa(&mut self, address: Bytes) {
        let location = address.ops(&[DW_OP_LIT0 + PRIVATE_WAVE_SPACE, DW_OP_LLVM_USER, FORM_ASPACE_ADDRESS]);
        self.escape(Bytes::default().ops(&[DW_CFA_DEF_CFA_EXPRESSION]).block(&location));
    }

    fn rule(&mut self, reg: Reg, location: Bytes) {
        self.escape(Bytes::default().ops(&[DW_CFA_EXPRESSION]).number(self.number(reg)).block(&location));
    }

    fn escape(&mut self, bytes: Bytes) {
        let bytes: Vec<String> = bytes.0.iter().map(|byte| format!("{byte:#04x}")).collect();
        self.directive(format_args!("escape {}", bytes.join(", ")));
    }

    fn directive(&mut self, text: std::fmt::Arguments) {
        let operand = Operand::Other(self.function.text.add(text));
        let inst = self.emit(op::CFI_INSTRUCTION, &[operand]);
        self.function[inst].flags = InstFlags::FRAME_SETUP;
    }
}

/// The lanes of a register that are saved, by their state at entry.
#[derive(Clone, Copy)]
enum Lanes {
    Active,
    Inactive,
    All,
}
