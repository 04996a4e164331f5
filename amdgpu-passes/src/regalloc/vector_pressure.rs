//! Shapes the vector pressure before any bank is allocated: by the choice of files, and by repeating or sharing values.

use super::analysis::Analysis;
use super::bank::{Bank, Home};
use super::definitions::Definitions;
use super::files::{Capacity, Choice, Load};
use super::session::{Repeats, Session};
use super::{Allocation, LANE_REGISTERS, Standby, dwords, forward, promote, reuse};
use crate::Result;
use crate::report::PerFile;
use amdgpu_regs::{File, RegSet};

impl Allocation<'_> {
    /// Settles which vector registers are AGPRs, and returns the analysis of the VGPRs.
    #[inline(never)]
    pub(super) fn choose_files(&mut self) -> Result<Box<Analysis>> {
        let vectors = self.bank(Home::Vector);
        let analysis = self.session.analyse(&vectors)?;
        self.report.peak_pressure.vgprs = dwords(&vectors, &analysis);
        let capacity = self.budget.capacity();
        let all_agprs = RegSet::new()
            .with_range(File::Agpr, 0..self.session.function.target.hardware().addressable_agprs);
        let accumulators = Bank::new(Home::Accumulator, &all_agprs, false);
        if self.survey.has_accumulators {
            let in_agprs = self.session.analyse(&accumulators)?;
            self.report.peak_pressure.agprs = dwords(&accumulators, &in_agprs);
        } else if analysis.live.peak <= capacity.vgprs || capacity.agprs == 0 {
            return Ok(analysis);
        }
        self.budget.expect(Standby::of(self.session.function, false), File::Vgpr);
        let mut capacity = self.budget.capacity();
        if !capacity.unified {
            // The fuller file sets the occupancy, so neither may grow past the step that the input is in.
            let step = |file: File| self.budget.steps(file, self.report.peak_pressure)[0].into();
            (capacity.vgprs, capacity.agprs) =
                (capacity.vgprs.min(step(File::Vgpr)), capacity.agprs.min(step(File::Agpr)));
        }
        let mut choice = self.choice(capacity)?;
        if choice.load.overflows {
            // The AGPRs are then too scarce for values that can be made again.
            let old_insts = self.session.function.inst_count();
            self.recompute_vectors(&vectors, analysis)?;
            if self.session.function.inst_count() > old_insts {
                choice = self.choice(capacity)?;
            }
        }
        let choice = self.leave_room_for_slots(choice, capacity, [&vectors, &accumulators])?;
        let edits = choice.apply(self.session.function, &mut self.session.homes, &mut self.session.notes);
        self.session.apply(edits);
        self.survey.has_accumulators = true;

        let (in_agprs, analysis) = (self.session.analyse(&accumulators)?, self.session.analyse(&vectors)?);
        self.bound.agprs = dwords(&accumulators, &in_agprs);
        let floor = self.at_least_named(PerFile { vgprs: dwords(&vectors, &analysis), ..self.bound });
        let widest = (0..in_agprs.program.len() as u32)
            .map(|op| in_agprs.program.cells_of_op(op).len())
            .max()
            .unwrap_or(0);
        let named = self.survey.named.end(File::Agpr);
        self.budget.make_room_for_agprs(
            PerFile { agprs: floor.agprs.max(named), ..floor },
            named.max(widest as u16),
        );
        if self.budget.usable == vectors.usable {
            Ok(analysis)
        } else {
            self.session.analyse(&self.bank(Home::Vector))
        }
    }

    fn choice(&self, capacity: Capacity) -> Result<Choice> {
        let Session { function, homes, order, wishes, .. } = &self.session;
        Choice::new(function, homes, order, capacity, wishes.pinned())
    }

    /// `first`, or a choice with fewer AGPRs if that keeps spilled VGPRs out of memory.
    ///
    /// A spilled value has its AGPR even while it is back in a VGPR, so only a trial tells how many it takes.
    fn leave_room_for_slots(
        &self,
        first: Choice,
        mut capacity: Capacity,
        banks: [&Bank; 2],
    ) -> Result<Choice> {
        const TRIALS: usize = 3;
        let (room, Load { vgprs, agprs, total, .. }) = (self.budget.capacity(), first.load);
        let is_tight =
            vgprs + u32::from(LANE_REGISTERS) > room.vgprs && vgprs + agprs > room.vgprs + room.agprs / 2;
        if !is_tight || total > room.vgprs + room.agprs {
            return Ok(first);
        }
        let mut other = None;
        for trials_left in (0..TRIALS).rev() {
            let choice = other.as_ref().unwrap_or(&first);
            match self.agprs_with_slots(choice, banks).map(|agprs| agprs.saturating_sub(room.agprs)) {
                Some(0) => return Ok(other.unwrap_or(first)),
                Some(excess) if trials_left > 0 => {
                    capacity.agprs = choice.load.agprs.min(capacity.agprs).saturating_sub(2 * excess)
                }
                _ => break,
            }
            other = Some(self.choice(capacity)?);
        }
        Ok(first)
    }

    /// The most AGPRs that would be live with `choice`, if they had all slots of the VGPRs too.
    fn agprs_with_slots(&self, choice: &Choice, [vectors, accumulators]: [&Bank; 2]) -> Option<u32> {
        let mut function = self.session.function.clone();
        let mut trial = self.session.on_copy(&mut function);
        let edits = choice.apply(trial.function, &mut trial.homes, &mut trial.notes);
        trial.apply(edits);
        let room = trial.room(vectors, self.budget.most().vgprs.saturating_sub(LANE_REGISTERS));
        trial.spill(vectors, &room, &*trial.analyse(vectors).ok()?, 0).ok()?;
        let flow = trial.flow(accumulators);
        Some(promote::with_slots(trial.function, &trial.homes, accumulators, flow).ok()?.live.peak)
    }

    /// Recomputes values if the VGPRs overflow. Otherwise spends the occupancy step's spare ones on fewer copies.
    /// Returns the analysis, if it still holds.
    #[inline(never)]
    pub(super) fn adjust_vector_pressure(
        &mut self,
        vectors: &Bank,
        analysis: Box<Analysis>,
        mut definitions: Definitions,
    ) -> Result<Option<Box<Analysis>>> {
        /// Registers left for what is not known yet: gaps, lanes and whole-wave values.
        const MARGIN: u16 = 3;
        if !analysis.fits(&self.session.room(vectors, self.budget.most().vgprs)) {
            let analysis = self.recompute_vectors(vectors, analysis)?;
            self.bound.vgprs = dwords(vectors, &analysis);
            return Ok(self.session.forward_copies(vectors, analysis));
        }
        if self.session.homes.has_additions(self.session.function) {
            definitions = self.session.definitions();
        }
        let analysis = self.gain_wave(vectors, analysis, &mut definitions)?;
        let peak = dwords(vectors, &analysis);
        self.bound.vgprs = peak;
        let margin = if self.survey.has_whole_wave { 3 * MARGIN } else { MARGIN };
        let limit = match self.session.function.info.is_entry_function {
            true => {
                self.budget.steps(File::Vgpr, PerFile { vgprs: peak, ..self.bound })[0].saturating_sub(margin)
            }
            false => peak.saturating_sub(1),
        };
        let Session { function, homes, order, wishes, .. } = &mut self.session;
        let limit = u32::from(limit * vectors.per_dword).saturating_sub(u32::from(vectors.per_dword) - 1);
        let has_forwarded = forward::forward_copies(function, vectors, &analysis, |vreg| wishes.names(vreg));
        let reuse = reuse::Reuse { function, analysis: &analysis, definitions: &definitions, order, limit };
        let Some(edits) = reuse.run(homes, |vreg| wishes.names(vreg), has_forwarded) else {
            return Ok((!has_forwarded).then_some(analysis));
        };
        self.session.apply(edits);
        Ok(None)
    }

    /// How many of the first `sgprs` SGPRs are free at the scalar peak; none if the scalars don't fit.
    pub(super) fn spare_scalars(&self, sgprs: u16) -> Result<Option<u32>> {
        let scalars = self.bank(Home::Scalar);
        let peak = self.session.analyse(&scalars)?.live.peak;
        Ok(self.session.room(&scalars, sgprs).capacity.checked_sub(peak))
    }

    /// Repeats cheap definitions where the VGPRs overflow, and returns the new analysis.
    fn recompute_vectors(&mut self, vectors: &Bank, analysis: Box<Analysis>) -> Result<Box<Analysis>> {
        let most = self.budget.most();
        let spare_scalars = self.spare_scalars(most.sgprs)?.unwrap_or(0);
        self.session.recompute(
            vectors,
            &self.session.room(vectors, most.vgprs),
            analysis,
            Repeats { spare_scalars, alone: false, floats: !self.survey.may_change_mode },
        )
    }
}
