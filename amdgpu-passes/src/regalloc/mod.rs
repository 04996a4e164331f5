//! Register allocation.
//!
//! Needs a function out of SSA whose virtual registers all have classes. Guarantees a function with no
//! virtual register, within its budget, in which every lane reads the values that it read before. It
//! succeeds whenever the operands of each single instruction fit. Spills to memory are left as
//! `SI_SPILL_*` pseudo instructions, and the callee-saved SGPRs are saved.
//!
//! The banks are allocated one after the other, each by the same steps: [`analysis`], [`spill`] if the
//! pressure is too high, [`plan`], [`assign`] and [`rewrite`]. `docs/allocator.md` has the design.

mod analysis;
mod assign;
mod bank;
mod budget;
mod constants;
mod debug_values;
mod definitions;
mod detour;
mod digest;
mod edits;
mod files;
mod finish;
mod forward;
mod next_wave;
mod notes;
mod places;
mod plan;
mod prepare;
mod promote;
mod recompute;
mod reuse;
mod rewrite;
mod saves;
mod session;
mod spill;
mod standby;
mod storage;
mod tally;
mod trace;
mod vector_pressure;
mod whole_wave;
mod wishes;

use crate::ir::{Function, Inst};
use crate::report::{FunctionReport, PerFile, Trace};
use crate::{Options, Result};
use amdgpu_regs::{File, Reg, RegSet};
use analysis::Analysis;
use analysis::flow::BlockOrder;
use bank::{Bank, Home, Homes};
use budget::Budget;
use debug_values::Bindings;
use definitions::Definitions;
use prepare::Survey;
use session::{Repeats, Session};
pub(crate) use standby::Standby;
use wishes::Wishes;

/// The VGPRs to reckon with for spilled SGPRs, before it is known how many they take.
const LANE_REGISTERS: u16 = 2;

/// Allocates the registers of `function`. After an error it is in no usable state.
pub fn allocate(function: &mut Function, options: &Options) -> Result<FunctionReport> {
    Ok(allocate_and_sift(function, options)?.0)
}

/// Also lists the input's instructions that have more to them than an ordinary opcode, virtual registers
/// and numbers. No other can concern the frame of a function that has no stack object.
pub(crate) fn allocate_and_sift(
    function: &mut Function,
    options: &Options,
) -> Result<(FunctionReport, Vec<Inst>)> {
    if function.layout.is_empty() {
        return Err(function.error("the function has no block"));
    }
    let (mut allocation, definitions) = Allocation::new(function, options)?;
    let whole_wave = allocation.run(definitions)?;
    allocation.conclude(&whole_wave, options)
}

/// One function's allocation.
///
/// Its steps are kept out of line, and their state is boxed. Inlined, their frames add up to pages of stack
/// whose first touch is a tenth of the time for a small function.
struct Allocation<'a> {
    session: Session<'a>,
    budget: Budget,
    survey: Survey,
    report: FunctionReport,
    /// The most dwords that are live at once in each file of the result.
    bound: PerFile,
    bindings: Bindings,
    /// The trace of the input, and how many blocks the input had.
    traced: Option<(Box<Trace>, usize)>,
}

impl<'a> Allocation<'a> {
    #[inline(never)]
    fn new(function: &'a mut Function, options: &Options) -> Result<(Box<Self>, Definitions)> {
        // Spill instructions name a stack pointer, even in a kernel that has no use for one.
        function.info.stack_ptr_offset_reg.get_or_insert(Reg::STACK_POINTER);
        let budget = Budget::new(function, options)?;
        let trace = || trace::before(function, &BlockOrder::new(function), &budget.usable);
        let traced =
            options.explain.then(trace).transpose()?.map(|trace| (Box::new(trace), function.blocks.len()));
        let order = prepare::order_blocks(function);
        let mut homes = Homes::by_class(function);
        let (mut survey, definitions) = prepare::prepare(function, &mut homes, &order)?;
        let bindings = if survey.has_debug_values { Bindings::of(function) } else { Bindings::default() };
        let wishes = Wishes::new(function, &mut homes, &options.directives)?;
        survey.has_accumulators |= wishes.pinned().any(|vreg| homes.of(vreg) == Home::Accumulator);
        let report = FunctionReport { name: function.name.clone(), ..FunctionReport::default() };
        let (callee_saved, stress) = (budget.callee_saved, options.stress);
        let session = Session { function, homes, order, notes: Vec::new(), callee_saved, stress, wishes };
        let bound = PerFile::default();
        Ok((Box::new(Self { session, budget, survey, report, bound, bindings, traced }), definitions))
    }

    /// Finishes the function and its report. Also returns the instructions that the survey has examined.
    #[inline(never)]
    fn conclude(
        self: Box<Self>,
        whole_wave: &RegSet,
        options: &Options,
    ) -> Result<(FunctionReport, Vec<Inst>)> {
        let Self { session, budget, survey, mut report, bound, bindings, traced } = *self;
        let Session { function, homes, notes, order, .. } = session;
        if homes.any(Home::Scratch) || homes.any(Home::Lane) {
            storage::lower_to_memory(function, &homes)?;
        }
        finish::finish(function);
        let named = (survey.named - budget.set_aside()) | *whole_wave;
        bindings.follow(function, &order, &notes);
        for file in [File::Sgpr, File::Vgpr, File::Agpr] {
            *report.registers.of_mut(file) = report.registers.of(file).max(named.end(file));
        }
        report.occupancy = budget.occupancy(report.registers);
        report.spills = tally::count(function, &order, &notes);
        budget.check_occupancy(function, report.registers)?;
        tally::enforce(function, &order, &notes, options.deny)?;
        report.trace = traced.map(|(mut traced, old_blocks)| {
            trace::add_events(&mut traced, function, &order, old_blocks, &notes);
            traced.overhead =
                trace::overhead(report.registers, bound, whole_wave, &budget.usable, &survey.named);
            traced
        });
        Ok((report, survey.examined))
    }

    /// Allocates all banks, and returns the whole-wave registers.
    fn run(&mut self, definitions: Definitions) -> Result<RegSet> {
        // The vector pressure comes first: it tells how many SGPRs the function can have for nothing.
        let Session { function, homes, order, .. } = &mut self.session;
        reuse::copy_constants(function, homes, order, &definitions);
        let analysis = self.choose_files()?;
        let mut vectors = self.bank(Home::Vector);
        let analysis = self.adjust_vector_pressure(&vectors, analysis, definitions)?;
        self.budget.record_split(self.session.function);
        self.report.budget = self.budget.most();

        self.allocate_scalars()?;
        let mut whole_wave = self.allocate_whole_wave()?;
        vectors.usable -= whole_wave;
        let analysis = analysis.and_then(|analysis| analysis.shifted(self.session.function));
        let analysis = self.session.refresh(&vectors, analysis)?;
        self.bound.vgprs = dwords(&vectors, &analysis);
        let floor = PerFile {
            vgprs: (self.bound.vgprs + whole_wave.count(File::Vgpr)).max(whole_wave.end(File::Vgpr)),
            ..self.bound
        };
        let budgets = self.budget.steps(File::Vgpr, self.at_least_named(floor));
        let has_anchors =
            !analysis.anchors.is_empty() && self.session.function.info.sgpr_for_exec_copy.is_some();
        if let Err(error) = self.allocate_bank(&vectors, analysis, &budgets) {
            let analysis = has_anchors.then(|| self.session.analyse(&vectors)).transpose()?;
            if !analysis
                .is_some_and(|analysis| detour::detour_anchors(&mut self.session, &vectors, &analysis))
            {
                return Err(error);
            }
            whole_wave |= whole_wave::allocate_values(&mut self.session, &self.survey, &vectors.usable)
                .map_err(|_| error)?;
            vectors.usable -= whole_wave;
            self.allocate_bank(&vectors, self.session.analyse(&vectors)?, &budgets)?;
        }
        let info = &mut self.session.function.info;
        let known: RegSet = info.wwm_reserved_regs.iter().copied().collect();
        info.wwm_reserved_regs.extend((whole_wave - known).iter());
        self.allocate_accumulators(self.report.registers.vgprs.max(whole_wave.end(File::Vgpr)))?;
        Ok(whole_wave)
    }

    fn allocate_bank(&mut self, bank: &Bank, analysis: Box<Analysis>, budgets: &[u16]) -> Result<()> {
        let taken = self.session.allocate(bank, analysis, budgets)?;
        (*self.bound.of_mut(bank.file()), *self.report.registers.of_mut(bank.file())) =
            (taken.peak, taken.end);
        Ok(())
    }

    fn bank(&self, home: Home) -> Bank {
        Bank::new(home, &self.budget.usable, home == Home::Vector && self.survey.halves)
    }

    /// `floor`, raised to cover the registers that the code names.
    #[inline(never)]
    fn at_least_named(&self, floor: PerFile) -> PerFile {
        let named = (self.survey.named | self.session.wishes.pins().map(|(_, reg)| reg).collect::<RegSet>())
            & self.budget.usable;
        let at_least = |count: u16, file: File| count.max(named.end(file));
        PerFile {
            sgprs: at_least(floor.sgprs, File::Sgpr),
            vgprs: at_least(floor.vgprs, File::Vgpr),
            agprs: at_least(floor.agprs, File::Agpr),
        }
    }

    #[inline(never)]
    fn allocate_scalars(&mut self) -> Result<()> {
        let mut scalars = self.bank(Home::Scalar);
        let mut analysis = self.session.analyse(&scalars)?;
        let most = self.budget.most();
        let takes_lanes =
            self.survey.has_whole_wave || !analysis.fits(&self.session.room(&scalars, most.sgprs));
        let may_spill = self.bound.vgprs + u16::from(takes_lanes) * LANE_REGISTERS > most.vgprs;
        self.budget.expect(Standby::of(self.session.function, may_spill), File::Sgpr);
        if self.budget.usable != scalars.usable {
            scalars = self.bank(Home::Scalar);
            analysis = self.session.analyse(&scalars)?;
        }
        self.report.peak_pressure.sgprs = dwords(&scalars, &analysis);
        let room = self.session.room(&scalars, self.budget.most().sgprs);
        if !analysis.fits(&room) {
            analysis = self.session.recompute(&scalars, &room, analysis, Repeats::default())?;
        }
        let known = self.session.forward_copies(&scalars, analysis);
        let analysis = self.session.refresh(&scalars, known)?;
        let floor = PerFile { sgprs: dwords(&scalars, &analysis), ..self.bound };
        let budgets = self.budget.steps(File::Sgpr, self.at_least_named(floor));
        self.allocate_bank(&scalars, analysis, &budgets)?;
        let Session { function, homes, notes, callee_saved, .. } = &mut self.session;
        if !function.info.is_entry_function {
            let mut preserved = *callee_saved & self.budget.usable;
            preserved.extend((!function.info.is_chain_function).then_some(Reg::RETURN_ADDRESS));
            let edits = saves::save_scalars(
                function,
                homes,
                notes,
                &preserved,
                &self.survey.clobbered,
                &(self.budget.usable - preserved),
            )?;
            self.session.apply(edits);
        }
        Ok(())
    }

    /// Allocates the whole-wave values and the lanes of spilled SGPRs, and returns their VGPRs.
    #[inline(never)]
    fn allocate_whole_wave(&mut self) -> Result<RegSet> {
        let mut taken = RegSet::new();
        if self.survey.has_whole_wave {
            taken = whole_wave::allocate_values(&mut self.session, &self.survey, &self.budget.usable)?;
        }
        let Session { function, homes, order, stress, .. } = &mut self.session;
        if homes.any(Home::Lane) {
            let lanes = storage::Lanes::assign(function, homes, order)?;
            let wanted =
                if stress.no_lanes { 0 } else { lanes.count.div_ceil(function.target.wave_size().into()) };
            // The other values must keep at least half of the file.
            let wanted = wanted.min(u32::from(self.budget.most().vgprs / 2));
            let usable = self.budget.usable - taken;
            let vgprs = whole_wave::lane_registers(&mut self.session, wanted as usize, &self.survey, &usable);
            let Session { function, homes, .. } = &mut self.session;
            lanes.lower(function, homes, &vgprs);
            function.info.has_spilled_sgprs = true;
            taken.extend(vgprs);
        }
        Ok(taken)
    }

    #[inline(never)]
    fn allocate_accumulators(&mut self, vgprs: u16) -> Result<()> {
        let has_slots = self.session.homes.any(Home::Scratch) && self.budget.capacity().agprs > 0;
        if !self.survey.has_accumulators && !has_slots {
            return Ok(());
        }
        let accumulators = self.bank(Home::Accumulator);
        if has_slots {
            let (room, flow) = (
                self.session.room(&accumulators, self.budget.most().agprs),
                self.session.flow(&accumulators),
            );
            promote::promote_slots(
                self.session.function,
                &mut self.session.homes,
                &accumulators,
                &room,
                flow,
            )?;
        }
        let analysis = self.session.analyse(&accumulators)?;
        let known = self.session.forward_copies(&accumulators, analysis);
        let analysis = self.session.refresh(&accumulators, known)?;
        let floor = PerFile { vgprs, agprs: dwords(&accumulators, &analysis), ..self.bound };
        let budgets = self.budget.steps(File::Agpr, self.at_least_named(floor));
        self.allocate_bank(&accumulators, analysis, &budgets)
    }
}

/// The peak pressure of a bank, in dwords.
fn dwords(bank: &Bank, analysis: &Analysis) -> u16 {
    analysis.live.peak.div_ceil(bank.per_dword.into()).min(u16::MAX.into()) as u16
}
