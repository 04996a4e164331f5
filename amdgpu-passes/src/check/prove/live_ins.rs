//! Later passes take a register that is not live-in for free, so its value counts as lost.

use super::claims::{Loss, Writer};
use super::{Problem, Prover};
use crate::check::program::Side;
use crate::check::units::{Unit, Units};
use crate::check::verdict::Checked;
use crate::ir::{LiveIn, Properties};
use amdgpu_regs::{File, Reg};

/// The physical units that are live into one block.
pub struct LiveIns {
    /// For each unit, the last round in which it was listed. The last entry stands for all other units.
    rounds: Vec<u32>,
    round: u32,
}

/// The round of a unit that needs no listing.
const ALWAYS: u32 = u32::MAX;

impl LiveIns {
    pub fn new(units: &Units) -> Self {
        let mut rounds = vec![0; units.physical_count() + 1];
        rounds[units.physical_count()] = ALWAYS;
        Self { rounds, round: 0 }
    }

    /// Starts a round for a block with this `list`. A half stands for its dword.
    #[inline(never)]
    fn read(&mut self, list: &[LiveIn], units: &Units) {
        self.round += 1;
        for live_in in list {
            for unit in units.all_of(Reg::new(live_in.reg.file(), live_in.reg.index(), live_in.reg.dwords()))
            {
                let Some(round) = self.rounds.get_mut(unit.index()) else { break };
                *round = self.round.max(*round);
            }
        }
    }

    #[inline]
    fn lacks(&self, unit: Unit) -> bool {
        self.rounds[unit.index().min(self.rounds.len() - 1)] < self.round
    }
}

impl<const W: usize> Prover<'_, W> {
    /// Passes the list of live-in registers of the pair `index`.
    #[inline(never)]
    pub(super) fn check_live_ins(&mut self, index: usize) -> Checked {
        let Problem { after, units, pairs, reserved, .. } = self.problem;
        let block = &after.function[pairs[index].after];
        let is_listed = after.function.properties.contains(Properties::TRACKS_REG_LIVENESS);
        let Some(&inst) = block.insts.first().filter(|_| is_listed) else { return Ok(()) };
        self.live_ins.read(&block.live_ins, units);
        let mut open = 0;
        for claim in self.claims.all_mut() {
            let (unit, is_open) = (claim.unit(Side::After), !claim.is_empty());
            open += usize::from(is_open);
            if !(is_open & self.live_ins.lacks(unit)) {
                continue;
            }
            let needs_listing = |reg: &Reg| {
                !reserved.contains(*reg) && (reg.file() != File::Special || Reg::VCC.contains(*reg))
            };
            let Some(reg) = units.reg(unit).filter(needs_listing) else {
                self.live_ins.rounds[unit.index()] = ALWAYS;
                continue;
            };
            // Whoever takes a free VGPR writes only the lanes that run.
            let lanes = if reg.is_scalar() { self.stretch.all } else { self.stretch.natural };
            if claim.unit(Side::Before).entry_of().is_none() && !(claim.lanes & lanes).is_empty() {
                self.met.push(claim.only(lanes));
                claim.release(lanes);
            }
        }
        self.claims.tidy(open);
        while let Some(claim) = self.met.pop() {
            let writer = Writer { inst, unit: claim.unit(Side::After), loss: Some(Loss::NotLiveIn) };
            self.add(self.lose(claim, writer))?;
        }
        Ok(())
    }
}
