//! One function on its way through the banks.

use super::analysis::Analysis;
use super::analysis::flow::{BlockOrder, Flow};
use super::analysis::program::OpId;
use super::assign::{self, Assignment, Stuck, assign};
use super::bank::{Bank, Home, Homes, Room};
use super::definitions::Definitions;
use super::edits::{Edits, undefine_dead};
use super::recompute::Kitchen;
use super::forward::forward_copies;
use super::notes::Notes;
use super::plan::{Order, plan};
use super::plan::webs::Webs;
use super::rewrite::rewrite;
use super::spill::{self, Output, Slots, TooWide};
use super::wishes::Wishes;
use crate::ir::Function;
use crate::options::Stress;
use crate::{Error, Result};
use amdgpu_regs::{File, RegSet};

/// How often to pack again when some webs fit nowhere.
pub const PACKING_TRIES: u32 = 3;

/// The most vector registers that a function which spills anyway leaves empty, to save moves.
const MOST_SPARE: u32 = 6;

/// Moves that add less than one part in so many to a function's work are not worth a search.
const NEGLIGIBLE: u64 = 400;

/// The further ways to plan, for a function whose first plan takes many moves: the longest life that is
/// left to the scan, the order, and the number of tries.
const SEARCH: [(u32, Order, u32); 3] = [(0, Order::Start, 1), (0, Order::Heat, 1), (u32::MAX, Order::WidthEnd, 1)];

/// A function and the tables that go with it.
pub struct Session<'a> {
    pub function: &'a mut Function,
    pub homes: Homes,
    pub order: BlockOrder,
    pub notes: Notes,
    pub callee_saved: RegSet,
    pub stress: Stress,
    pub wishes: Wishes,
    /// How many times instructions have been inserted. An analysis holds while this stays the same.
    pub version: u32,
}

impl Session<'_> {
    pub fn flow(&self, bank: &Bank) -> Flow {
        match bank.home {
            Home::Vector | Home::Accumulator => Flow::of_lanes(self.function, &self.order),
            _ => Flow::of_wave(self.function, &self.order),
        }
    }

    pub fn analyse(&self, bank: &Bank) -> Result<Analysis> {
        Analysis::new(self.function, &self.homes, bank, self.flow(bank))
    }

    pub fn apply(&mut self, edits: Edits) {
        if !edits.is_empty() {
            self.version += 1;
            if edits.apply(self.function) {
                self.order = BlockOrder::new(self.function);
            }
        }
    }

    pub fn room(&self, bank: &Bank, budget: u16) -> Room {
        Room::new(bank, budget, &self.callee_saved)
    }

    /// Allocates `bank` within the first of `budgets` that needs no spill, or else within the last.
    /// Returns the most dwords that are live at once in the result.
    pub fn allocate(&mut self, bank: &Bank, mut analysis: Analysis, budgets: &[u16]) -> Result<u16> {
        if forward_copies(self.function, bank, &analysis, |vreg| self.wishes.names(vreg)) {
            analysis = self.analyse(bank)?;
        }
        let bound = |analysis: &Analysis| analysis.live.peak.div_ceil(bank.per_dword.into()) as u16;
        for &budget in budgets {
            let room = self.room(bank, budget);
            if analysis.fits(&room)
                && let Ok(assignment) = self.place(bank, &room, &analysis)
            {
                return self.commit(bank, &room, &analysis, &assignment).map(|()| bound(&analysis));
            }
        }
        let room = self.room(bank, budgets.last().copied().unwrap_or(0));
        let natures = spill::natures(self.function, bank, &analysis, &self.wishes, !self.stress.no_recompute);
        let start = (self.function.clone(), self.homes.clone(), self.order.clone(), self.notes.len());
        let mut slack = 0;
        let excess = analysis.live.peak.saturating_sub(room.capacity);
        let most_spare = if bank.home == Home::Scalar { 0 } else { MOST_SPARE * u32::from(bank.per_dword) };
        let spare = most_spare.min(excess / 3).min(room.capacity / 32);
        loop {
            let spills = spill::spill(spill::Problem { analysis: &analysis, room: &room, natures: &natures, slack, spare })
                .map_err(|TooWide { op, needs }| self.too_wide(bank, &room, &analysis, op, needs))?;
            let mut out = Output { function: self.function, homes: &mut self.homes, slots: &mut Slots::default(), notes: &mut self.notes };
            let edits = spill::emit(&mut out, bank, &analysis, &natures, spills);
            self.apply(edits);
            let spilled = self.analyse(bank)?;
            match self.place(bank, &room, &spilled) {
                Ok(assignment) => return self.commit(bank, &room, &spilled, &assignment).map(|()| bound(&spilled)),
                Err(Stuck(op)) if slack >= room.capacity => {
                    return Err(self.error_at(&spilled, op, format_args!("its operands don't fit side by side in {}", describe(bank, &room))));
                }
                Err(_) => slack = (2 * slack).max(bank.per_dword.into()),
            }
            self.function.clone_from(&start.0);
            self.homes.clone_from(&start.1);
            self.order.clone_from(&start.2);
            self.notes.truncate(start.3);
        }
    }

    fn place(&self, bank: &Bank, room: &Room, analysis: &Analysis) -> Result<Assignment, Stuck> {
        let wishes = self.wishes.for_bank(self.function, bank, analysis);
        let attempt = |brief: u32, order: Order, tries: u32| {
            let webs = &Webs::new(analysis, &wishes, brief);
            let plan = plan(analysis, webs, bank, room, order, tries);
            assign(assign::Problem { analysis, webs, bank, room, wants_vcc: &wishes.vcc, rough: self.stress.no_easy_placement }, plan)
        };
        let mut best = attempt(u32::MAX, Order::Area, u32::from(!self.stress.no_plan));
        let negligible = (0..).zip(&analysis.flow.nodes).map(|(id, node)| analysis.program.ops_of(id).len() as u64 * u64::from(node.weight)).sum::<u64>() / NEGLIGIBLE;
        for (brief, order, tries) in SEARCH.into_iter().filter(|_| !self.stress.no_plan) {
            if best.as_ref().is_ok_and(|best| best.cost <= negligible) {
                break;
            }
            match (attempt(brief, order, tries), &best) {
                (Ok(found), Ok(known)) if found.total_cost(analysis) >= known.total_cost(analysis) => {}
                (found @ Ok(_), _) => best = found,
                (Err(_), _) => {}
            }
        }
        best
    }

    /// Repeats cheap definitions where that lowers the pressure of `bank` towards `room`.
    /// Returns the new analysis. The repeats may keep `spare_scalars` more SGPRs live.
    pub fn recompute(&mut self, bank: &Bank, room: &Room, analysis: Analysis, spare_scalars: u32) -> Result<Analysis> {
        if self.stress.no_recompute {
            return Ok(analysis);
        }
        let definitions = Definitions::new(self.function, &self.order);
        let mut natures = spill::natures(self.function, bank, &analysis, &self.wishes, true);
        let kitchen = Kitchen { function: self.function, homes: &self.homes, order: &self.order, definitions: &definitions, bank, analysis: &analysis };
        let recipes = kitchen.recipes(&mut natures, spare_scalars);
        let problem = spill::Problem { analysis: &analysis, room, natures: &natures, slack: 0, spare: 0 };
        let Some(loads) = Some(problem).filter(|_| !recipes.is_empty()).and_then(|problem| spill::sketch(problem).ok()) else {
            return Ok(analysis);
        };
        let edits = recipes.emit(self.function, &mut self.homes, &mut self.notes, &analysis, &loads);
        if edits.is_empty() {
            return Ok(analysis);
        }
        self.apply(edits);
        let analysis = self.analyse(bank)?;
        undefine_dead(self.function, &analysis.program);
        Ok(analysis)
    }

    fn commit(&mut self, bank: &Bank, room: &Room, analysis: &Analysis, assignment: &Assignment) -> Result<()> {
        self.wishes.check_pins(self.function, bank, analysis, assignment)?;
        let edits = rewrite(self.function, bank, room, analysis, assignment, &mut self.notes)?;
        self.apply(edits);
        Ok(())
    }

    fn too_wide(&self, bank: &Bank, room: &Room, analysis: &Analysis, op: OpId, needs: u32) -> Error {
        let needs = needs.div_ceil(bank.per_dword.into());
        self.error_at(analysis, op, format_args!("it needs {needs} registers at once, and the budget is {}", describe(bank, room)))
    }

    fn error_at(&self, analysis: &Analysis, op: OpId, message: std::fmt::Arguments<'_>) -> Error {
        match analysis.program.ops[op as usize..].iter().find(|op| !op.at.is_empty()) {
            Some(op) => self.function.error_at(op.inst, message),
            None => self.function.error(message),
        }
    }
}

fn describe(bank: &Bank, room: &Room) -> String {
    let file = match bank.file() {
        File::Vgpr => "VGPRs",
        File::Agpr => "AGPRs",
        _ => "SGPRs",
    };
    format!("{} {file}", room.capacity / u32::from(bank.per_dword))
}
