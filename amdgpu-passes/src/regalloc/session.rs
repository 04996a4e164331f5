//! One function on its way through the banks.

use super::analysis::Analysis;
use super::analysis::flow::{BlockOrder, Flow};
use super::analysis::program::OpId;
use super::assign::{self, Assignment, Stuck, assign};
use super::bank::{Bank, Home, Homes, Room};
use super::definitions::Definitions;
use super::edits::{Edits, remove_transfers, undefine_dead};
use super::forward::forward_copies;
use super::notes::Notes;
use super::plan::pairs::Pairs;
use super::plan::webs::Webs;
use super::plan::{Comfort, Order, plan};
use super::recompute::Kitchen;
use super::rewrite::rewrite;
use super::spill::{self, Nature, Output, Slots, TooWide};
use super::wishes::Wishes;
use crate::ir::Function;
use crate::options::Stress;
use crate::{Error, Result};
use amdgpu_regs::{Feature, File, RegSet};
use once_cell::unsync::Lazy;

/// The most vector registers that a function which spills anyway leaves empty, to save moves.
const MOST_SPARE: u32 = 6;

/// For how many operations of its bank a register that has come free is left alone, if others are free.
const SCALAR_REST: u32 = 8;
const VECTOR_REST: u32 = 4;

/// A file with less than one part in so many to spare has no register to leave alone.
const TIGHT: u32 = 32;

/// Moves that add less than one part in so many to a function's work are not worth a search.
const NEGLIGIBLE: u64 = 400;

/// Nor are moves that make up less than one part in so many of its copies.
const MINOR: u64 = 6;

/// Repeats that can relieve less than one part in so many of the excess add about as much code as they save.
const WORTH_REPEATING: usize = 4;

/// The further ways to plan, for a function whose first plan takes many moves: whether even the
/// brief values are planned, and the order.
const SEARCH: [(bool, Order); 2] = [(false, Order::WidthThenEnd), (true, Order::TuplesThenStart)];

/// The dwords that an allocated bank takes.
#[derive(Clone, Copy, Debug)]
pub struct Taken {
    /// The most that are live at once.
    pub peak: u16,
    /// One past the highest.
    pub end: u16,
}

/// What recomputation may do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Repeats {
    /// How many more SGPRs it may keep live.
    pub spare_scalars: u32,
    /// Whether it has to make all the room, with no spiller after it.
    pub alone: bool,
    /// Whether it may repeat floating-point instructions, because the function never changes their mode.
    pub floats: bool,
}

/// A function and the tables that go with it.
pub struct Session<'a> {
    pub function: &'a mut Function,
    pub homes: Homes,
    pub order: BlockOrder,
    pub notes: Notes,
    pub callee_saved: RegSet,
    pub stress: Stress,
    pub wishes: Wishes,
}

impl Session<'_> {
    /// A session like this one, on a copy of its function.
    pub fn on_copy<'a>(&self, function: &'a mut Function) -> Session<'a> {
        let (homes, order, wishes) = (self.homes.clone(), self.order.clone(), self.wishes.clone());
        Session {
            function,
            homes,
            order,
            wishes,
            notes: Notes::new(),
            callee_saved: self.callee_saved,
            stress: self.stress,
        }
    }

    /// Takes over what `trial`, a session [on a copy](Self::on_copy), has made of the function.
    pub fn adopt(&mut self, trial: Session<'_>) {
        std::mem::swap(self.function, trial.function);
        (self.homes, self.order) = (trial.homes, trial.order);
        self.notes.extend(trial.notes);
    }

    pub fn flow(&self, bank: &Bank) -> Flow {
        match bank.home {
            Home::Vector | Home::Accumulator => Flow::of_lanes(self.function, &self.order, &self.homes),
            _ => Flow::of_wave(self.function, &self.order),
        }
    }

    pub fn analyse(&self, bank: &Bank) -> Result<Box<Analysis>> {
        Analysis::new(self.function, &self.homes, bank, self.flow(bank))
    }

    pub fn definitions(&self) -> Definitions {
        Definitions::new(self.function, &self.homes, &self.order)
    }

    pub fn apply(&mut self, edits: Edits) {
        if edits.apply(self.function) {
            self.order = BlockOrder::new(self.function);
        }
    }

    /// Forwards the copies that `analysis` shows. Returns it, unless it no longer holds.
    pub fn forward_copies(&mut self, bank: &Bank, analysis: Box<Analysis>) -> Option<Box<Analysis>> {
        (!forward_copies(self.function, bank, &analysis, |vreg| self.wishes.names(vreg))).then_some(analysis)
    }

    /// `known`, or else a new analysis.
    pub fn refresh(&self, bank: &Bank, known: Option<Box<Analysis>>) -> Result<Box<Analysis>> {
        known.map_or_else(|| self.analyse(bank), Ok)
    }

    pub fn room(&self, bank: &Bank, budget: u16) -> Room {
        Room::new(bank, budget, &self.callee_saved)
    }

    /// Allocates `bank` within the first of `budgets` that needs no spill, or else within the last.
    /// Returns what the result takes. If the bank doesn't fit, the function is left with no spill of it.
    pub fn allocate(&mut self, bank: &Bank, analysis: Box<Analysis>, budgets: &[u16]) -> Result<Taken> {
        for &budget in budgets {
            let room = self.room(bank, budget);
            if analysis.fits(&room)
                && let Ok(assignment) = self.place(bank, &room, &analysis)
            {
                return self.commit(bank, &room, &analysis, &assignment);
            }
        }
        self.spill_and_allocate(bank, analysis, budgets.last().copied().unwrap_or(0))
    }

    #[inline(never)]
    fn spill_and_allocate(&mut self, bank: &Bank, mut analysis: Box<Analysis>, budget: u16) -> Result<Taken> {
        let room = self.room(bank, budget);
        let (old_insts, old_notes) = (self.function.inst_count(), self.notes.len());
        let mut slack = 0;
        loop {
            self.spill(bank, &room, &analysis, slack)?;
            // A retry is rare, and two analyses at once would be the peak of memory.
            drop(analysis);
            let spilled = self.analyse(bank)?;
            let error = match self.place(bank, &room, &spilled) {
                Ok(assignment) => return self.commit(bank, &room, &spilled, &assignment),
                Err(Stuck(op)) => self.error_at(
                    &spilled,
                    op,
                    format_args!("its operands don't fit side by side in {}", describe(bank, &room)),
                ),
            };
            remove_transfers(self.function, old_insts);
            self.notes.truncate(old_notes);
            if slack >= room.capacity {
                return Err(error);
            }
            drop(spilled);
            analysis = self.analyse(bank)?;
            slack = (2 * slack).max(bank.per_dword.into());
        }
    }

    /// Adds the stores and loads that make `bank` fit `room`, with `slack` places empty round awkward operands.
    pub fn spill(&mut self, bank: &Bank, room: &Room, analysis: &Analysis, slack: u32) -> Result<()> {
        let excess = analysis.live.peak.saturating_sub(room.capacity);
        let most_spare = if bank.home == Home::Scalar { 0 } else { MOST_SPARE * u32::from(bank.per_dword) };
        let spare = most_spare.min(excess / 8).min(room.capacity / 32);
        let natures = spill::natures(self.function, bank, analysis, &self.wishes, !self.stress.no_recompute);
        let spills = spill::spill(spill::Problem { analysis, room, natures: &natures, slack, spare })
            .map_err(|TooWide { op, needs }| self.too_wide(bank, room, analysis, op, needs))?;
        let mut out = Output {
            function: self.function,
            homes: &mut self.homes,
            slots: &mut Slots::default(),
            notes: &mut self.notes,
        };
        let edits = spill::emit(&mut out, bank, analysis, &natures, spills);
        self.apply(edits);
        Ok(())
    }

    #[inline(never)]
    fn place(&self, bank: &Bank, room: &Room, analysis: &Analysis) -> Result<Assignment, Stuck> {
        let wishes = self.wishes.for_bank(self.function, bank, analysis);
        let some_webs = Webs::new(analysis, &wishes, false);
        let all_webs = Lazy::new(|| Webs::new(analysis, &wishes, true));
        let attempt = |plans_all: bool, order: Order, comfort: &Comfort, ceiling: u64| {
            let webs = if plans_all { &*all_webs } else { &some_webs };
            let problem = assign::Problem {
                analysis,
                webs,
                bank,
                room,
                wants_vcc: &wishes.vcc,
                comfort,
                ceiling,
                rough: self.stress.no_easy_placement,
            };
            assign(problem, plan(&problem, Some(order).filter(|_| !self.stress.no_plan)))
        };
        // A callee's spare registers are its callers'.
        let info = &self.function.info;
        let rest = match bank.home {
            _ if !info.is_entry_function || info.dynamic_vgpr_block_size != 0 => 0,
            Home::Scalar => SCALAR_REST,
            _ => VECTOR_REST,
        };
        let pairs = Pairs::new(self.function, bank, analysis);
        let has_spare = analysis.live.peak + room.capacity / TIGHT < room.capacity;
        let rests_vcc = self.function.target.has(Feature::GFX940_INSTS);
        let comfort =
            Comfort { plans_rest: rest > 0 && has_spare && pairs.is_empty(), pairs, rest, rests_vcc };
        let mut best = attempt(false, Order::Area, &comfort, u64::MAX);
        for (plans_all, order) in SEARCH {
            let is_good = |best: &Assignment| {
                best.cost <= analysis.work() / NEGLIGIBLE || best.cost <= best.total_cost(analysis) / MINOR
            };
            if self.stress.no_plan || best.as_ref().is_ok_and(is_good) {
                break;
            }
            let ceiling = best.as_ref().map_or(u64::MAX, |best| best.cost);
            let Ok(found) =
                attempt(plans_all, order, &Comfort { rest, rests_vcc, ..Comfort::default() }, ceiling)
            else {
                continue;
            };
            if !best.as_ref().is_ok_and(|known| known.total_cost(analysis) <= found.total_cost(analysis)) {
                best = Ok(found);
            }
        }
        best
    }

    /// Repeats cheap definitions where that lowers the pressure of `bank` towards `room`.
    /// Returns the new analysis.
    #[inline(never)]
    pub fn recompute(
        &mut self,
        bank: &Bank,
        room: &Room,
        analysis: Box<Analysis>,
        repeats: Repeats,
    ) -> Result<Box<Analysis>> {
        if self.stress.no_recompute {
            return Ok(analysis);
        }
        let analysis = self.recompute_once(bank, room, analysis, repeats, false)?;
        let is_close = (1..=room.capacity / 32).contains(&analysis.live.peak.saturating_sub(room.capacity));
        if is_close {
            self.recompute_once(bank, room, analysis, Repeats { spare_scalars: 0, ..repeats }, true)
        } else {
            Ok(analysis)
        }
    }

    fn recompute_once(
        &mut self,
        bank: &Bank,
        room: &Room,
        analysis: Box<Analysis>,
        repeats: Repeats,
        inputs_first: bool,
    ) -> Result<Box<Analysis>> {
        let definitions = self.definitions();
        let mut natures = spill::natures(self.function, bank, &analysis, &self.wishes, !repeats.alone);
        let kitchen = Kitchen {
            function: self.function,
            homes: &self.homes,
            order: &self.order,
            definitions: &definitions,
            bank,
            analysis: &analysis,
            floats: repeats.floats,
        };
        let recipes = kitchen.recipes(&mut natures, room.capacity, repeats.spare_scalars, inputs_first);
        if repeats.alone {
            natures
                .iter_mut()
                .filter(|nature| **nature == Nature::Ordinary)
                .for_each(|nature| *nature = Nature::Pinned);
        }
        let problem = spill::Problem { analysis: &analysis, room, natures: &natures, slack: 0, spare: 0 };
        let excess = analysis.live.peak.saturating_sub(room.capacity) as usize;
        let pays = !recipes.is_empty() && recipes.relief(&self.homes, bank) * WORTH_REPEATING >= excess;
        let Some(loads) = Some(problem).filter(|_| pays).and_then(|problem| spill::sketch(problem).ok())
        else {
            return Ok(analysis);
        };
        let edits = recipes.emit(self.function, &mut self.homes, &mut self.notes, &analysis, &loads);
        if edits.is_empty() {
            return Ok(analysis);
        }
        self.apply(edits);
        drop(analysis);
        let analysis = self.analyse(bank)?;
        undefine_dead(self.function, &analysis.program);
        Ok(analysis)
    }

    #[inline(never)]
    fn commit(
        &mut self,
        bank: &Bank,
        room: &Room,
        analysis: &Analysis,
        assignment: &Assignment,
    ) -> Result<Taken> {
        self.wishes.check_pins(self.function, bank, analysis, assignment)?;
        let edits = rewrite(self.function, bank, room, analysis, assignment, &mut self.notes)?;
        self.apply(edits);
        let accesses = analysis
            .program
            .accesses
            .iter()
            .zip(&assignment.accesses)
            .map(|(access, &base)| base.saturating_add(access.len.into()));
        let moved = assignment.shuffles.iter().flat_map(|shuffle| &shuffle.moves).map(|step| step.to + 1);
        let end = accesses.chain(moved).fold(0, |most, end| most.max(if end <= bank.end { end } else { 0 }));
        Ok(Taken {
            peak: analysis.live.peak.div_ceil(bank.per_dword.into()) as u16,
            end: end.div_ceil(bank.per_dword),
        })
    }

    fn too_wide(&self, bank: &Bank, room: &Room, analysis: &Analysis, op: OpId, needs: u32) -> Error {
        let needs = needs.div_ceil(bank.per_dword.into());
        self.error_at(
            analysis,
            op,
            format_args!("it needs {needs} registers at once, and the budget is {}", describe(bank, room)),
        )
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
