//! Moves SGPRs to and from memory, and borrows a register where none is free.
//!
//! Only vector instructions reach scratch memory, so an SGPR goes through a lane of a VGPR. Any VGPR
//! may hold values for lanes that are off, so the lanes that are used wait in an emergency slot.

use super::address::{Modes, max_offset};
use super::emitter::Emitter;
use super::lanes::SpillLane;
use super::vector_spill::Transfer;
use crate::Result;
use crate::ir::Slot;
use amdgpu_opcodes::SpillDirection::{self, Restore, Save};
use amdgpu_regs::{File, Reg, RegSet};

/// A register that is ours until it is repaid.
#[must_use]
pub(super) struct Loan {
    pub reg: Reg,
    debt: Debt,
}

enum Debt {
    /// It was free.
    None,
    /// The active lanes of the VGPR wait in this slot.
    Vector(Slot),
    /// The SGPR waits in the first lane of this VGPR, all of which waits in the slot.
    Scalar(Reg, Slot),
}

impl Emitter<'_> {
    /// Saves each of the SGPR tuples in its slot, or restores it. They share one carrier.
    #[doc(alias = "spillSGPR", alias = "restoreSGPR")]
    pub fn transfer_scalars(&mut self, direction: SpillDirection, tuples: &[(Reg, Slot)]) -> Result<()> {
        let (carrier, emergency) = self.pick_carrier()?;
        let mut undefined = !self.live().overlaps(carrier);
        let widened = std::mem::replace(&mut self.widened, true);
        tuples.iter().for_each(|&(reg, _)| self.hold(reg));
        let keeper = self.take_exec_keeper();
        if let Some(keeper) = keeper {
            let lanes = tuples.iter().map(|(reg, _)| reg.dwords()).max().unwrap_or(1);
            self.set_exec_saving(keeper, if lanes < 32 { (1 << lanes) - 1 } else { -1 });
        }

        // Accesses wait until a lane move needs them, since without a keeper each batch flips EXEC.
        let mut pending = vec![Transfer { partial: undefined, ..Transfer::new(Save, carrier, emergency) }];
        for &(reg, slot) in tuples {
            let own = Transfer::new(direction, carrier, slot);
            pending.extend((direction == Restore).then_some(own));
            self.transfer_each(&std::mem::take(&mut pending), keeper.is_none())?;
            for (lane, sgpr) in (0..).zip(reg.each_dword()) {
                let first = std::mem::take(&mut undefined);
                let inst =
                    SpillLane { vgpr: carrier, lane }.build(self.function, direction, sgpr, reg, first);
                self.push(inst);
            }
            pending.extend((direction == Save).then_some(own));
        }
        pending.push(Transfer::new(Restore, carrier, emergency));
        self.transfer_each(&pending, keeper.is_none())?;
        match keeper {
            Some(keeper) => self.restore_exec(keeper),
            None if tuples.len().is_multiple_of(2) => self.flip_exec()?,
            None => {}
        }
        tuples.iter().for_each(|&(reg, _)| self.release(reg));
        self.release(carrier);
        self.emergency.push(emergency);
        self.widened = widened;
        Ok(())
    }

    /// Emits `transfers`; with `flipping`, once more for the other lanes, which it leaves switched on.
    fn transfer_each(&mut self, transfers: &[Transfer], flipping: bool) -> Result<()> {
        transfers.iter().try_for_each(|&transfer| self.transfer(transfer))?;
        if flipping {
            self.flip_exec()?;
            for &transfer in transfers {
                self.transfer(Transfer {
                    partial: transfer.partial || transfer.direction == Restore,
                    ..transfer
                })?;
            }
        }
        Ok(())
    }

    /// Takes SGPRs to keep EXEC in, unless an address may need the last of them.
    pub fn take_exec_keeper(&mut self) -> Option<Reg> {
        let keeper = self.take(File::Sgpr, self.target.exec().dwords())?;
        let near = i64::from(self.function.frame.stack_size) <= max_offset(&self.target)
            && Modes::plain(&self.target).no_scalar;
        if near
            || self.pointers.objects.is_some()
            || self.find_free(File::Sgpr, 1).is_some()
            || self.constant_pointer().is_some()
        {
            return Some(keeper);
        }
        self.release(keeper);
        None
    }

    /// Takes a VGPR that the current instruction doesn't name, a dead one if it can, and an emergency slot.
    fn pick_carrier(&mut self) -> Result<(Reg, Slot)> {
        let carrier = self.find_free(File::Vgpr, 1).or_else(|| self.pick_victim(File::Vgpr, !RegSet::EMPTY));
        let found =
            carrier.zip(self.emergency.pop()).ok_or_else(|| self.error("no register is left to borrow"))?;
        self.hold(found.0);
        Ok(found)
    }

    fn pick_victim(&self, file: File, among: RegSet) -> Option<Reg> {
        (among - self.named_here()).iter_file(file).find(|&reg| !self.is_held(reg))
    }

    /// A VGPR for the active lanes: a free one, or one whose value is put aside.
    pub fn borrow_vgpr(&mut self) -> Result<Loan> {
        if let Some(reg) = self.take(File::Vgpr, 1) {
            return Ok(Loan { reg, debt: Debt::None });
        }
        let (reg, slot) = self.pick_carrier()?;
        let partial = !self.live().overlaps(reg);
        self.transfer(Transfer { partial, ..Transfer::new(Save, reg, slot) })?;
        Ok(Loan { reg, debt: Debt::Vector(slot) })
    }

    /// An SGPR: a free one, or one whose value is put aside. Unless this is the instruction's last loan,
    /// it is not the idle stack pointer, which the next loan may need to reach its emergency slot.
    #[doc(alias = "spillEmergencySGPR")]
    pub fn borrow_sgpr(&mut self, is_last: bool) -> Result<Loan> {
        let spared = self.pointers.idle_stack_pointer.filter(|_| !is_last);
        spared.inspect(|&reg| self.hold(reg));
        let (free, victim) = (self.take(File::Sgpr, 1), self.pick_victim(File::Sgpr, self.usable));
        spared.inspect(|&reg| self.release(reg));
        if let Some(reg) = free {
            return Ok(Loan { reg, debt: Debt::None });
        }
        let reg = victim.ok_or_else(|| self.error("no SGPR is left to borrow"))?;
        self.hold(reg);
        let (carrier, slot) = self.pick_carrier()?;
        let undefined = !self.live().overlaps(carrier);
        self.transfer_all_lanes(Transfer { partial: undefined, ..Transfer::new(Save, carrier, slot) })?;
        let inst = SpillLane { vgpr: carrier, lane: 0 }.build(self.function, Save, reg, reg, undefined);
        self.function.operands_mut(inst)[1] = self.read_for_saving(reg);
        self.push(inst);
        Ok(Loan { reg, debt: Debt::Scalar(carrier, slot) })
    }

    pub fn repay(&mut self, Loan { reg, debt }: Loan) -> Result<()> {
        match debt {
            Debt::None => {}
            Debt::Vector(slot) => {
                self.transfer(Transfer::new(Restore, reg, slot))?;
                self.emergency.push(slot);
            }
            Debt::Scalar(carrier, slot) => {
                let inst =
                    SpillLane { vgpr: carrier, lane: 0 }.build(self.function, Restore, reg, reg, false);
                self.push(inst);
                self.transfer_all_lanes(Transfer::new(Restore, carrier, slot))?;
                self.release(carrier);
                self.emergency.push(slot);
            }
        }
        self.release(reg);
        Ok(())
    }
}
