//! Gains an occupancy step by computing values again, where few repeats are enough.

use super::analysis::Analysis;
use super::analysis::program::{OpId, ValueId};
use super::bank::Bank;
use super::definitions::Definitions;
use super::recompute::Kitchen;
use super::session::Repeats;
use super::spill::Nature;
use super::{Allocation, dwords};
use crate::Result;
use crate::report::PerFile;

/// So many percent more waves are worth one percent more instructions.
const WAVES_FOR_WORK: u64 = 16;

/// A step that takes away over one part in so many of the pressure is not tried, to save compile time.
const REACH: u32 = 16;

impl Allocation<'_> {
    /// Returns the analysis of `vectors`. Unless the step is gained, nothing has changed.
    #[inline(never)]
    pub(super) fn gain_wave(
        &mut self,
        vectors: &Bank,
        analysis: Box<Analysis>,
        definitions: &mut Definitions,
    ) -> Result<Box<Analysis>> {
        let floor = self.at_least_named(PerFile { vgprs: dwords(vectors, &analysis), ..self.bound });
        let Some(mut step) = self.budget.next_step(floor) else { return Ok(analysis) };
        if self.at_least_named(step).vgprs > step.vgprs
            || !self.may_reach(step.vgprs, vectors, &analysis, definitions)
        {
            return Ok(analysis);
        }
        let spare_scalars = self.spare_scalars(step.sgprs)?;
        if spare_scalars.is_none() {
            if step.sgprs < self.budget.most().sgprs {
                return Ok(analysis);
            }
            // Spilled SGPRs will take a VGPR.
            step.vgprs -= 1;
        }

        let mut function = self.session.function.clone();
        let mut trial = self.session.on_copy(&mut function);
        let room = trial.room(vectors, step.vgprs);
        let repeats = Repeats { spare_scalars: spare_scalars.unwrap_or(0), alone: true, floats: false };
        let work = analysis.work();
        let after = trial.recompute(vectors, &room, analysis, repeats)?;
        let [old_waves, new_waves] = [floor, PerFile { vgprs: step.vgprs, ..floor }]
            .map(|counts| u64::from(self.budget.occupancy(counts)));
        let added = after.work().saturating_sub(work);
        if !after.fits(&room) || added * WAVES_FOR_WORK * old_waves > work * (new_waves - old_waves) {
            return self.session.analyse(vectors);
        }
        self.session.adopt(trial);
        *definitions = self.session.definitions();
        Ok(after)
    }

    /// Whether enough values that can be made again are live at the peak to bring it down to `vgprs`.
    fn may_reach(&self, vgprs: u16, vectors: &Bank, analysis: &Analysis, definitions: &Definitions) -> bool {
        let (session, Analysis { program, live, .. }) = (&self.session, analysis);
        let excess = live.peak.saturating_sub((vgprs * vectors.per_dword).into());
        if session.stress.no_recompute || !live.across_calls.is_empty() || excess > live.peak / REACH {
            return false;
        }
        let kitchen = Kitchen {
            function: session.function,
            homes: &session.homes,
            order: &session.order,
            definitions,
            bank: vectors,
            analysis,
            floats: false,
        };
        let peak = live.need.iter().position(|&need| need == live.peak).unwrap_or(0) as OpId;
        let is_candidate = |&value: &ValueId| {
            let found = &live.values[value as usize];
            live.life(value).any(|life| life.start < peak && peak < life.end)
                && found.defs == 1
                && kitchen.can_repeat(program.ops[found.def as usize].inst)
        };
        let candidates: Vec<ValueId> = (0..live.values.len() as ValueId).filter(is_candidate).collect();
        if candidates.len() < excess as usize {
            return false;
        }
        let mut natures = vec![Nature::Pinned; live.values.len()];
        candidates.iter().for_each(|&value| natures[value as usize] = Nature::Ordinary);
        kitchen.recipes(&mut natures, live.peak - excess, u32::MAX, false).relief(&session.homes, vectors)
            >= excess as usize
    }
}
