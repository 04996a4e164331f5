//! Moves vector registers to and from the frame.

use super::access::Place;
use super::address::{Addressing, Modes};
use super::emitter::Emitter;
use crate::Result;
use crate::ir::{Inst, Operand, RegFlags, Slot};
use amdgpu_opcodes::SpillDirection::{self, Restore, Save};
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::{Feature, Reg, Target};
use smallvec::SmallVec;

/// The cache policy of a load after which the data may be dropped.
const LAST_USE_POLICY: i64 = 3;

/// The forms of one scratch access: with an SGPR, with a VGPR, and with neither.
type Forms = [Opcode; 3];

const STORES: [Forms; 4] = [
    [op::SCRATCH_STORE_DWORD_SADDR, op::SCRATCH_STORE_DWORD, op::SCRATCH_STORE_DWORD_ST],
    [op::SCRATCH_STORE_DWORDX2_SADDR, op::SCRATCH_STORE_DWORDX2, op::SCRATCH_STORE_DWORDX2_ST],
    [op::SCRATCH_STORE_DWORDX3_SADDR, op::SCRATCH_STORE_DWORDX3, op::SCRATCH_STORE_DWORDX3_ST],
    [op::SCRATCH_STORE_DWORDX4_SADDR, op::SCRATCH_STORE_DWORDX4, op::SCRATCH_STORE_DWORDX4_ST],
];
const LOADS: [Forms; 4] = [
    [op::SCRATCH_LOAD_DWORD_SADDR, op::SCRATCH_LOAD_DWORD, op::SCRATCH_LOAD_DWORD_ST],
    [op::SCRATCH_LOAD_DWORDX2_SADDR, op::SCRATCH_LOAD_DWORDX2, op::SCRATCH_LOAD_DWORDX2_ST],
    [op::SCRATCH_LOAD_DWORDX3_SADDR, op::SCRATCH_LOAD_DWORDX3, op::SCRATCH_LOAD_DWORDX3_ST],
    [op::SCRATCH_LOAD_DWORDX4_SADDR, op::SCRATCH_LOAD_DWORDX4, op::SCRATCH_LOAD_DWORDX4_ST],
];
const STORE_HALF: Forms =
    [op::SCRATCH_STORE_SHORT_SADDR_t16, op::SCRATCH_STORE_SHORT_t16, op::SCRATCH_STORE_SHORT_ST_t16];
const LOAD_HALF: Forms =
    [op::SCRATCH_LOAD_SHORT_D16_SADDR_t16, op::SCRATCH_LOAD_SHORT_D16_t16, op::SCRATCH_LOAD_SHORT_D16_ST_t16];
const LOAD_WIDENED_HALF: Forms =
    [op::SCRATCH_LOAD_USHORT_SADDR, op::SCRATCH_LOAD_USHORT, op::SCRATCH_LOAD_USHORT_ST];
const STORE_BLOCK: Forms =
    [op::SCRATCH_STORE_BLOCK_SADDR, op::SCRATCH_STORE_BLOCK, op::SCRATCH_STORE_BLOCK_ST];
const LOAD_BLOCK: Forms = [op::SCRATCH_LOAD_BLOCK_SADDR, op::SCRATCH_LOAD_BLOCK, op::SCRATCH_LOAD_BLOCK_ST];

/// A move between a vector register and the frame, under the current EXEC.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub direction: SpillDirection,
    pub reg: Reg,
    pub place: Place,
    pub last_use: bool,
    /// For a save: the register may hold no value. For a restore: it keeps one in the other lanes.
    pub partial: bool,
}

impl Transfer {
    pub fn new(direction: SpillDirection, reg: Reg, place: impl Into<Place>) -> Self {
        Self { direction, reg, place: place.into(), last_use: false, partial: false }
    }
}

/// The most dwords that one access moves, if the first of them is the first of `reg`.
pub(super) fn widest_access(target: &Target, reg: Reg) -> u16 {
    let widest = STORES.len() as u16;
    let aligned = reg.index().is_multiple_of(target.tuple_alignment(reg.file(), widest));
    // A buffer interleaves the lanes dword by dword.
    if target.uses_flat_scratch() && aligned && !passes_through_vgpr(target, reg) { widest } else { 1 }
}

fn passes_through_vgpr(target: &Target, reg: Reg) -> bool {
    reg.is_agpr() && !target.has(Feature::GFX90A_INSTS)
}

impl Emitter<'_> {
    /// Emits `transfer` as the fewest accesses.
    #[doc(alias = "buildSpillLoadStore", alias = "buildVGPRSpillLoadStore")]
    pub fn transfer(&mut self, transfer: Transfer) -> Result<()> {
        let whole = transfer.reg;
        if whole.is_half() {
            return self.transfer_half(transfer);
        }
        let mut done = 0;
        while done < whole.dwords() {
            let dwords = widest_access(&self.target, whole.dword(done)).min(whole.dwords() - done);
            let reg = Reg::new(whole.file(), whole.index() + done, dwords);
            let piece = Transfer { reg, place: transfer.place.plus(4 * i64::from(done)), ..transfer };
            let reader = if passes_through_vgpr(&self.target, reg) {
                self.transfer_through_vgpr(piece)?
            } else {
                let forms = if transfer.direction == Save { &STORES } else { &LOADS };
                self.access(forms[usize::from(dwords) - 1], piece, reg.bits())?
            };
            // Parts of a tuple may be undefined. Reading the whole says that this is no mistake.
            if transfer.direction == Save && reg != whole && !transfer.partial {
                self.function.push_operand(reader, Operand::implicit(whole));
            }
            done += dwords;
        }
        Ok(())
    }

    /// Returns the instruction that names the AGPR.
    fn transfer_through_vgpr(&mut self, transfer: Transfer) -> Result<Inst> {
        let vgpr = self.function.info.vgpr_for_agpr_copy;
        let vgpr = vgpr.ok_or_else(|| self.error("an AGPR spill needs a register for `vgprForAGPRCopy`"))?;
        let staged = Transfer { reg: vgpr, partial: false, ..transfer };
        if transfer.direction == Save {
            let read = self.copy_across_files(vgpr, transfer.reg);
            self.transfer(staged)?;
            Ok(read)
        } else {
            self.transfer(staged)?;
            Ok(self.copy_across_files(transfer.reg, vgpr))
        }
    }

    /// Copies a VGPR to an AGPR, or the reverse.
    pub fn copy_across_files(&mut self, to: Reg, from: Reg) -> Inst {
        let opcode = if to.is_agpr() { op::V_ACCVGPR_WRITE_B32_e64 } else { op::V_ACCVGPR_READ_B32_e64 };
        self.emit(opcode, &[Operand::def(to), Operand::read(from)])
    }

    fn transfer_half(&mut self, transfer: Transfer) -> Result<()> {
        if !self.target.uses_flat_scratch() {
            return Err(self.error("a 16-bit register can be spilled only with flat scratch"));
        }
        if transfer.direction == Save {
            return self.access(STORE_HALF, transfer, 16).map(drop);
        }
        if !self.target.has(Feature::SRAMECC_SUPPORT) {
            return self.access(LOAD_HALF, transfer, 16).map(drop);
        }
        // With error correction, a 16-bit load clears the other half of its register.
        let loan = self.borrow_vgpr()?;
        self.access(LOAD_WIDENED_HALF, Transfer { reg: loan.reg, ..transfer }, 16)?;
        let (to, from, zero) = (Operand::def(transfer.reg), Operand::read(loan.reg.lo16()), Operand::Imm(0));
        self.emit(op::V_MOV_B16_t16_e64, &[to, zero, from, zero]);
        self.repay(loan)
    }

    /// Moves those registers of `block` whose bit is set in `mask`.
    #[doc(alias = "addImplicitUsesForBlockCSRLoad")]
    pub fn transfer_block(
        &mut self,
        direction: SpillDirection,
        block: Reg,
        slot: Slot,
        mask: u32,
    ) -> Result<()> {
        self.move_scalar(Reg::M0, Operand::Imm((mask as i32).into()));
        let bits = 8 * self.function.frame.objects[slot].size as u16;
        let forms = if direction == Save { STORE_BLOCK } else { LOAD_BLOCK };
        let inst = self.access(forms, Transfer::new(direction, block, slot), bits)?;
        if direction == Restore {
            // Liveness knows nothing of the mask, and would take the registers that are left alone for dead.
            let kept = crate::calls::promised(self.function) | *self.live();
            for reg in super::saves::block_members(block, !mask).filter(|&reg| kept.contains(reg)) {
                self.function.push_operand(inst, Operand::implicit(reg));
            }
        }
        Ok(())
    }

    /// Emits one load or store. `forms` apply to flat scratch; a buffer access moves one dword.
    fn access(&mut self, forms: Forms, transfer: Transfer, bits: u16) -> Result<Inst> {
        let Transfer { direction, reg, place, last_use, partial } = transfer;
        let data = match direction {
            Save => Operand::read(reg).with(if partial { RegFlags::UNDEF } else { RegFlags::empty() }),
            Restore => Operand::def(reg),
        };
        let mut modes = Modes::plain(&self.target);
        modes.no_scalar &= reg.dwords() <= STORES.len() as u16;
        let policy = Operand::Imm(if last_use { LAST_USE_POLICY } else { 0 });
        let held = self.is_held(reg);
        self.hold(reg);
        let mut emitted = None;
        self.reach(self.address_of(place), modes, |emitter, Addressing { scalar, vector, offset }| {
            let mut operands = SmallVec::<[Operand; 8]>::from_slice(&[data]);
            operands.extend(vector.map(Operand::read));
            let opcode = if emitter.target.uses_flat_scratch() {
                operands.extend(scalar.map(Operand::read).into_iter().chain([Operand::Imm(offset), policy]));
                forms[if scalar.is_some() {
                    0
                } else if vector.is_some() {
                    1
                } else {
                    2
                }]
            } else {
                let descriptor = emitter.function.info.scratch_rsrc_reg;
                let descriptor = descriptor
                    .ok_or_else(|| emitter.error("a spill needs registers for `scratchRSrcReg`"))?;
                let (scalar, no_swizzle) = (scalar.map_or(Operand::Imm(0), Operand::read), Operand::Imm(0));
                operands.extend([
                    Operand::read(descriptor),
                    scalar,
                    Operand::Imm(offset),
                    policy,
                    no_swizzle,
                ]);
                match (direction, vector) {
                    (Save, None) => op::BUFFER_STORE_DWORD_OFFSET,
                    (Save, Some(_)) => op::BUFFER_STORE_DWORD_OFFEN,
                    (Restore, None) => op::BUFFER_LOAD_DWORD_OFFSET,
                    (Restore, Some(_)) => op::BUFFER_LOAD_DWORD_OFFEN,
                }
            };
            let inst = emitter.emit(opcode, &operands);
            emitter.function[inst].memory = place.memory_operand(emitter.function, direction, bits, last_use);
            if direction == Restore && partial {
                emitter.function.push_operand(inst, Operand::implicit(reg));
            }
            emitted = Some(inst);
            Ok(())
        })?;
        if !held {
            self.release(reg);
        }
        emitted.ok_or_else(|| self.error("the access has no address"))
    }

    /// Emits `transfer` for every lane, whatever EXEC is.
    pub fn transfer_all_lanes(&mut self, transfer: Transfer) -> Result<()> {
        let keeper = self.function.info.sgpr_for_exec_copy.or_else(|| self.take_exec_keeper());
        let widened = std::mem::replace(&mut self.widened, true);
        if let Some(keeper) = keeper {
            self.set_exec_saving(keeper, -1);
            self.transfer(transfer)?;
            self.restore_exec(keeper);
        } else {
            self.transfer(transfer)?;
            self.flip_exec()?;
            self.transfer(Transfer {
                partial: transfer.partial || transfer.direction == Restore,
                ..transfer
            })?;
            self.flip_exec()?;
        }
        self.widened = widened;
        Ok(())
    }

    /// Copies EXEC to `keeper` and sets it to `lanes`.
    pub fn set_exec_saving(&mut self, keeper: Reg, lanes: i64) {
        if lanes == -1 && !self.scc_is_live() {
            self.emit(
                self.for_wave(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64),
                &[Operand::def(keeper), Operand::Imm(-1)],
            );
        } else {
            self.move_scalar(keeper, Operand::read(self.target.exec()));
            self.move_scalar(self.target.exec(), Operand::Imm(lanes));
        }
    }

    pub fn restore_exec(&mut self, keeper: Reg) {
        self.move_scalar(self.target.exec(), Operand::read(keeper));
        self.release(keeper);
    }

    /// Swaps the active and the inactive lanes, which needs no register.
    pub fn flip_exec(&mut self) -> Result<()> {
        let (not, exec) = (self.for_wave(op::S_NOT_B32, op::S_NOT_B64), self.target.exec());
        self.keeping_scc(|emitter| _ = emitter.emit(not, &[Operand::def(exec), Operand::read(exec)]))
    }
}
