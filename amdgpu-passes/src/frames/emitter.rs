//! Builds instructions at one point of a function, and finds the registers that are free there.

use super::Options;
use super::pointers::Pointers;
use super::survey::lowest;
use crate::ir::{Block, Function, Inst, InstFlags, Operand, RegFlags, Slot};
use crate::live_regs::LiveRegs;
use crate::{Error, Result};
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::{File, Reg, RegSet, Target};

/// An SGPR that still holds a pointer plus a constant, so that the next far access can use it too.
#[derive(Clone, Copy)]
pub(super) struct FarBase {
    pub reg: Reg,
    pub from: Option<Reg>,
    pub offset: i64,
}

/// The rest of the block that is being rewritten. Liveness is worked out only if a temporary is wanted.
#[derive(Default)]
struct Cursor {
    block: Option<Block>,
    /// The instructions still to come, last first. The current one is on top.
    ahead: Vec<Inst>,
    /// For those of them that use the frame: their index, and what is live before them.
    live: Vec<(usize, RegSet)>,
}

pub(super) struct Emitter<'a> {
    pub function: &'a mut Function,
    pub target: Target,
    pub options: Options,
    pub pointers: Pointers,
    /// The instructions so far.
    pub out: Vec<Inst>,
    /// The instruction that lends new ones its place in the source.
    pub origin: Option<Inst>,
    pub flags: InstFlags,
    /// Whether lanes may be on that the program has switched off. A dead VGPR can hold their values.
    pub widened: bool,
    pub far_base: Option<FarBase>,
    /// How far open call sequences have moved the stack pointer.
    pub pushed: i64,
    /// The emergency slots that are not in use.
    pub emergency: Vec<Slot>,
    pub usable: RegSet,
    /// The SGPRs that the function needs anyway.
    pub sgpr_count: u16,
    cursor: Cursor,
    /// What is live at this point, once known.
    live: Option<RegSet>,
    taken: RegSet,
}

impl<'a> Emitter<'a> {
    pub fn new(
        function: &'a mut Function,
        pointers: &Pointers,
        usable: RegSet,
        emergency: Vec<Slot>,
        options: Options,
    ) -> Self {
        Self {
            target: function.target,
            function,
            options,
            pointers: *pointers,
            out: Vec::new(),
            origin: None,
            flags: InstFlags::empty(),
            widened: false,
            far_base: None,
            pushed: 0,
            emergency,
            usable,
            sgpr_count: 0,
            cursor: Cursor::default(),
            live: None,
            taken: RegSet::EMPTY,
        }
    }

    /// Takes the instructions out of `block`, to be handed out by [`Self::next_inst`].
    pub fn open_block(&mut self, block: Block) {
        self.open_at(RegSet::EMPTY, InstFlags::empty(), None);
        self.cursor.block = Some(block);
        self.cursor.ahead = std::mem::take(&mut self.function[block].insts);
        self.cursor.ahead.reverse();
        self.cursor.live.clear();
        self.out.reserve(self.cursor.ahead.len());
    }

    /// Moves the point to before the block's next instruction.
    pub fn next_inst(&mut self) -> Option<Inst> {
        if self.origin.is_some() {
            self.cursor.ahead.pop();
        }
        self.live = None;
        self.origin = self.cursor.ahead.last().copied();
        self.origin
    }

    /// The instruction that comes `distance` after the current one.
    pub fn peek(&self, distance: usize) -> Option<Inst> {
        self.cursor.ahead.iter().rev().nth(distance).copied()
    }

    /// Starts a sequence at a point where `live` are live.
    pub fn open_at(&mut self, live: RegSet, flags: InstFlags, origin: Option<Inst>) {
        (self.live, self.flags, self.origin) = (Some(live), flags, origin);
        (self.cursor.block, self.far_base, self.widened, self.taken) = (None, None, false, RegSet::EMPTY);
        self.pushed = 0;
    }

    /// The registers that are live at this point.
    pub fn live(&mut self) -> &mut RegSet {
        let Self { function, cursor, live, .. } = self;
        live.get_or_insert_with(|| {
            let current = cursor.ahead.len().saturating_sub(1);
            if let Some(block) = cursor.block.filter(|_| cursor.live.is_empty()) {
                let mut live = LiveRegs::live_out(function, block);
                for (index, &inst) in cursor.ahead.iter().enumerate() {
                    live.step_back(function, inst);
                    if index == current || uses_frame(function, inst) {
                        cursor.live.push((index, live.dwords()));
                    }
                }
            }
            while cursor.live.pop_if(|(index, _)| *index > current).is_some() {}
            cursor.live.last().map_or(!RegSet::EMPTY, |&(_, live)| live)
        })
    }

    pub fn scc_is_live(&mut self) -> bool {
        self.live().contains(Reg::SCC)
    }

    /// The registers that a temporary must not overlap: live, taken, or named by the current instruction.
    pub fn busy(&mut self) -> RegSet {
        let mut busy = *self.live() | self.named_here();

        self.pointers.idle_stack_pointer.inspect(|&reg| busy.remove(reg));
        busy | self.taken
    }

    pub fn named_here(&self) -> RegSet {
        let operands = self.origin.iter().flat_map(|&inst| self.function.reg_operands(inst));
        operands.filter_map(|operand| operand.phys()).collect()
    }

    /// The lowest register that is free at this point.
    pub fn find_free(&mut self, file: File, dwords: u16) -> Option<Reg> {
        let starved = self.options.no_free_registers && self.cursor.block.is_some();
        if file.is_vector() && (self.widened || starved) {
            return None;
        }
        let usable = if starved { RegSet::from_iter(self.pointers.idle_stack_pointer) } else { self.usable };
        lowest(&(usable - self.busy()), file, dwords)
    }

    /// Takes a free register until [`Self::release`].
    pub fn take(&mut self, file: File, dwords: u16) -> Option<Reg> {
        self.find_free(file, dwords).inspect(|&reg| self.hold(reg))
    }

    pub fn hold(&mut self, reg: Reg) {
        self.taken.insert(reg);
    }

    pub fn is_held(&self, reg: Reg) -> bool {
        self.taken.overlaps(reg)
    }

    pub fn release(&mut self, reg: Reg) {
        self.taken.remove(reg);
    }

    /// Appends an instruction that exists already.
    pub fn push(&mut self, inst: Inst) {
        if let Some(FarBase { reg, from, .. }) = self.far_base {
            let spoils = |operand: &Operand| match *operand {
                Operand::Reg(operand) if operand.is_def() => operand
                    .phys()
                    .is_some_and(|def| def.overlaps(reg) || from.is_some_and(|from| def.overlaps(from))),
                other => matches!(other, Operand::Mask(_) | Operand::CustomMask(_)),
            };
            if self.function.operands(inst).iter().any(spoils) {
                self.far_base = None;
            }
        }
        self.out.push(inst);
    }

    /// Appends a new instruction, given its explicit operands. It is taken that nothing reads the SCC
    /// or VCC that it may write besides.
    pub fn emit(&mut self, opcode: Opcode, explicit: &[Operand]) -> Inst {
        let inst = self.emit_setting_scc(opcode, explicit);
        for operand in &mut self.function.operands_mut(inst)[explicit.len()..] {
            if operand.reg().is_some_and(|reg| reg.is_def())
                && matches!(operand.phys(), Some(Reg::SCC | Reg::VCC))
            {
                *operand = operand.with(RegFlags::DEAD);
            }
        }
        inst
    }

    /// Appends a new instruction whose SCC is read.
    pub fn emit_setting_scc(&mut self, opcode: Opcode, explicit: &[Operand]) -> Inst {
        let inst = match self.origin {
            Some(origin) => self.function.build_for(origin, opcode, explicit),
            None => self.function.build(opcode, explicit),
        };
        self.function[inst].flags = self.flags;
        self.push(inst);
        inst
    }

    /// Moves a constant, a symbol or a register into one or two SGPRs.
    pub fn move_scalar(&mut self, to: Reg, from: Operand) -> Inst {
        self.emit(if to.dwords() == 1 { op::S_MOV_B32 } else { op::S_MOV_B64 }, &[Operand::def(to), from])
    }

    /// The one of two opcodes that works on a lane mask of this target.
    pub fn for_wave(&self, wave32: Opcode, wave64: Opcode) -> Opcode {
        if self.target.is_wave32() { wave32 } else { wave64 }
    }

    /// Runs `body`, which may clobber SCC, so that a live SCC survives it.
    pub fn keeping_scc(&mut self, body: impl FnOnce(&mut Self)) -> Result<()> {
        if !self.scc_is_live() {
            body(self);
        } else if let Some(keeper) = self.take(File::Sgpr, 1) {
            self.emit(op::S_CSELECT_B32, &[Operand::def(keeper), Operand::Imm(1), Operand::Imm(0)]);
            body(self);
            self.emit_setting_scc(op::S_CMP_LG_U32, &[Operand::read(keeper), Operand::Imm(0)]);
            self.release(keeper);
        } else {
            // A pointer is even, and its lowest bit is no part of a lane's address.
            let Pointers { objects, frame, stack, .. } = self.pointers;
            let pointer = objects.or(frame).or(stack).ok_or_else(|| self.lacks_pointer())?;
            self.emit(op::S_ADDC_U32, &[Operand::def(pointer), Operand::read(pointer), Operand::Imm(0)]);
            body(self);
            self.take_scc_from(pointer, op::S_BITSET0_B32);
        }
        Ok(())
    }

    /// Sets `to` to the pointer `from` plus `delta`. A live SCC rides through the addition in the lowest bit.
    pub fn add_to_pointer(&mut self, to: Reg, from: Reg, delta: i64) {
        if delta == 0 {
            self.move_scalar(to, Operand::read(from));
        } else if self.scc_is_live() {
            self.emit(op::S_ADDC_U32, &[Operand::def(to), Operand::read(from), Operand::Imm(delta & !1)]);
            self.take_scc_from(to, if delta & 1 == 0 { op::S_BITSET0_B32 } else { op::S_BITSET1_B32 });
        } else {
            self.emit(op::S_ADD_I32, &[Operand::def(to), Operand::read(from), Operand::Imm(delta)]);
        }
    }

    fn take_scc_from(&mut self, reg: Reg, set_bit: Opcode) {
        self.emit_setting_scc(op::S_BITCMP1_B32, &[Operand::read(reg), Operand::Imm(0)]);
        self.emit(set_bit, &[Operand::def(reg), Operand::Imm(0), Operand::read(reg)]);
    }

    /// The error for code that was allocated with no register set aside for the pointer that it needs.
    pub fn lacks_pointer(&self) -> Error {
        let name = if self.pointers.stack.is_some() { "frameOffsetReg" } else { "stackPtrOffsetReg" };
        self.error(format_args!("no SGPR is free, so the frame needs a register for `{name}`"))
    }

    /// An error that points at the current instruction.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        match self.origin {
            Some(inst) => self.function.error_at(inst, message),
            None => self.function.error(message),
        }
    }
}

fn uses_frame(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN)
        || function.operands(inst).iter().any(|operand| matches!(operand, Operand::Slot(_)))
}
