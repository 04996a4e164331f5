//! Computes values again where they are needed, in place of keeping them or spilling them.
//!
//! A value qualifies if a short chain of pure instructions makes it from inputs that are live anyway, or
//! that so many such values share that keeping the inputs is cheaper. The spiller then says where: these
//! values are as cheap for it to evict as constants are. Repeating a definition changes no value, so each
//! repeat can be made or left out by itself.

use super::analysis::Analysis;
use super::analysis::flow::BlockOrder;
use super::analysis::program::{OpId, ValueId};
use super::bank::{Bank, Home, Homes};
use super::definitions::{Definitions, dwords_of};
use super::edits::{Edits, Turn};
use super::notes::{Note, Notes, What};
use super::spill::{Nature, Transfer};
use crate::ir::{AnyReg, EntityRef, Function, Inst, Operand, RegFlags, RegOperand, VReg};
use crate::live_regs;
use crate::query::may_raise_exception;
use amdgpu_opcodes::{Encoding, Flags, op};
use amdgpu_regs::Reg;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;

/// The most instructions that stand in for one reload, which comes with a wait.
const LONGEST_CHAIN: usize = 3;

/// A value that lives for fewer operations is never the one to evict.
const SHORTEST_LIFE: usize = 24;

/// Whether `inst` computes its one live result from its operands alone, lane by lane. MODE may be one of them.
pub fn is_pure(function: &Function, inst: Inst) -> bool {
    let opcode = function.opcode(inst);
    let effects = Flags::MAY_LOAD
        | Flags::MAY_STORE
        | Flags::SIDE_EFFECTS
        | Flags::CONVERGENT
        | Flags::TERMINATOR
        | Flags::CALL;
    let unusual = Encoding::DPP
        | Encoding::SDWA
        | Encoding::MAI
        | Encoding::WMMA
        | Encoding::SWMMAC
        | Encoding::TRANS
        | Encoding::VINTRP
        | Encoding::VINTERP;
    let is_alu = opcode.is(Encoding::VALU | Encoding::SOP1 | Encoding::SOP2)
        && !opcode.is(unusual)
        && !opcode.has(effects);
    let [Operand::Reg(result), rest @ ..] = function.operands(inst) else { return false };
    let is_plain = |operand: &Operand| match *operand {
        Operand::Imm(_) => true,
        Operand::Reg(reg) if reg.is_def() => {
            reg.flags.contains(RegFlags::DEAD)
                && (reg.virt().is_some() || reg.phys().is_some_and(is_scratch_result))
        }
        Operand::Reg(RegOperand { reg: AnyReg::Phys(reg), flags, .. }) => {
            flags.contains(RegFlags::IMPLICIT)
                && (reg.overlaps(Reg::EXEC) || reg == Reg::MODE && !may_raise_exception(function, inst))
        }
        Operand::Reg(reg) => {
            reg.reads() && reg.tied_def.is_none() && reg.sub.halves() != 1 && !reg.is_implicit()
        }
        _ => false,
    };
    let is_scalar =
        |vreg: VReg| function.vregs[vreg].class.is_some_and(|class| function.target.class(class).is_sgpr());
    // A scalar result of vector work depends on which lanes are active.
    let is_lanewise = !opcode.is(Encoding::VALU) || result.virt().is_some_and(|vreg| !is_scalar(vreg));
    (is_alu && is_lanewise && opcode != op::S_GETPC_B64_pseudo || opcode == op::COPY)
        && result.is_def()
        && result.virt().is_some()
        && rest.iter().all(is_plain)
}

fn is_scratch_result(reg: Reg) -> bool {
    matches!(reg, Reg::SCC | Reg::SGPR_NULL | Reg::SGPR_NULL64)
}

/// A dword of a virtual register.
type Dword = (VReg, u16);

/// How to make one value again.
#[derive(Clone, Debug, Default)]
struct Recipe {
    /// The instructions, inputs first.
    chain: SmallVec<[Inst; LONGEST_CHAIN]>,
    inputs: SmallVec<[Dword; 4]>,
    /// The inputs that would have to live longer.
    extended: SmallVec<[Dword; 4]>,
}

/// The recipes of a bank's values.
#[derive(Debug, Default)]
pub struct Recipes(FxHashMap<ValueId, Recipe>);

/// What the search for recipes reads.
pub struct Kitchen<'a> {
    pub function: &'a Function,
    pub homes: &'a Homes,
    pub order: &'a BlockOrder,
    pub definitions: &'a Definitions,
    pub bank: &'a Bank,
    pub analysis: &'a Analysis,
    /// Whether instructions that read the floating-point mode may be repeated.
    pub floats: bool,
}

/// When the life of each of a bank's dwords ends, and how often it is read.
struct Inputs {
    /// The first unit of each register; out of range for one of another bank.
    starts: Vec<u32>,
    per_dword: u16,
    units: Vec<(OpId, u32)>,
}

impl Inputs {
    fn new(function: &Function, Analysis { program, live, .. }: &Analysis) -> Self {
        let mut starts = vec![program.units; function.vregs.len()];
        program.regs.iter().for_each(|run| starts[run.vreg.index()] = run.first);
        let mut units = vec![(0, 0); program.units as usize];
        for (id, value) in (0..).zip(&live.values) {
            let end = &mut units[value.unit as usize].0;
            *end = live.life(id).last().map_or(0, |life| life.end).max(*end);
        }
        for cell in program.cells.iter().filter(|cell| cell.is_read()) {
            units[live.values[cell.value() as usize].unit as usize].1 += 1;
        }
        Self { starts, per_dword: program.per_dword.into(), units }
    }

    fn of(&self, (vreg, dword): Dword) -> (OpId, u32) {
        let unit = self.starts[vreg.index()] as usize + usize::from(dword * self.per_dword);
        self.units.get(unit).copied().unwrap_or_default()
    }
}

impl Kitchen<'_> {
    /// Finds recipes for values that are live where over `capacity` are, and marks them in `natures`.
    /// They may keep `spare_scalars` more SGPRs live.
    ///
    /// A value can't both be made again and be kept as an input; `inputs_first` says which it is to be.
    pub fn recipes(
        &self,
        natures: &mut [Nature],
        capacity: u32,
        mut spare_scalars: u32,
        inputs_first: bool,
    ) -> Recipes {
        let (live, per_dword) = (&self.analysis.live, self.bank.per_dword);
        let end_of = |value: ValueId| live.life(value).last().map_or(0, |life| life.end);
        let inputs = Inputs::new(self.function, self.analysis);
        let mut found = Vec::new();
        let mut sharers: FxHashMap<Dword, u32> = FxHashMap::default();
        for (value, dword, inst) in self.candidates(natures, capacity) {
            let mut recipe = Recipe::default();
            if self.expand(inst, end_of(value), &inputs, &mut recipe).is_some() {
                recipe.extended.iter().for_each(|&input| *sharers.entry(input).or_default() += 1);
                found.push((value, dword, recipe));
            }
        }
        if inputs_first {
            let made: FxHashSet<Dword> = found
                .iter()
                .filter(|(_, _, recipe)| recipe.extended.is_empty())
                .map(|&(_, dword, _)| dword)
                .collect();
            found.retain(|(_, _, recipe)| !recipe.inputs.iter().any(|input| made.contains(input)));
        }
        let is_own = |input: &&Dword| self.homes.of(input.0) == self.bank.home;
        let mut kept: FxHashSet<Dword> = FxHashSet::default();
        found.retain(|(_, _, recipe)| {
            let share: f32 = recipe
                .extended
                .iter()
                .filter(is_own)
                .map(|input| f32::from(per_dword) / sharers[input] as f32)
                .sum();
            let scalars =
                recipe.extended.iter().filter(|input| !is_own(input) && !kept.contains(input)).count() as u32;
            let pays = share <= 0.5 && scalars <= spare_scalars;
            if pays {
                spare_scalars -= scalars;
                kept.extend(recipe.inputs.iter().copied());
            }
            pays
        });
        found.retain(|(_, dword, _)| !kept.contains(dword));
        found.iter().for_each(|(value, _, recipe)| {
            natures[*value as usize] = Nature::Recomputed(recipe.chain.len() as u8)
        });
        Recipes(found.into_iter().map(|(value, _, recipe)| (value, recipe)).collect())
    }

    /// The values that are worth a recipe, each with its dword and its one definition.
    fn candidates(&self, natures: &[Nature], capacity: u32) -> Vec<(ValueId, Dword, Inst)> {
        let Analysis { program, live, .. } = self.analysis;
        let crowded: Vec<OpId> =
            (0..).zip(&live.need).filter(|&(_, &need)| need > capacity).map(|(op, _)| op).collect();
        let meets = |life: Range<OpId>| {
            crowded.get(crowded.partition_point(|&op| op <= life.start)).is_some_and(|&op| op < life.end)
        };
        let is_in_the_way = |&value: &ValueId| {
            natures[value as usize] == Nature::Ordinary
                && live.life(value).map(|life| life.len()).sum::<usize>() >= SHORTEST_LIFE
                && (!live.across_calls.is_empty() || live.life(value).any(meets))
        };
        let candidate = |value: ValueId| {
            let (run, unit) = self.analysis.register(value)?;
            let (vreg, dword) = (run.vreg, unit / self.bank.per_dword);
            let inst = self.definitions.only(vreg, dword)?.inst;
            let result =
                self.function.operands(inst)[0].reg().filter(|result| result.virt() == Some(vreg))?;
            // Repeating the instruction writes all of its result.
            let is_sole_writer = dwords_of(self.function, result, vreg)
                .all(|part| self.definitions.only(vreg, part).is_some());
            let stands_alone = program.ops[live.values[value as usize].def as usize].at.len() == 1;
            (is_sole_writer && stands_alone).then_some((value, (vreg, dword), inst))
        };
        (0..live.values.len() as ValueId).filter(is_in_the_way).filter_map(candidate).collect()
    }

    pub fn can_repeat(&self, inst: Inst) -> bool {
        is_pure(self.function, inst) && (self.floats || !self.function.reads(inst, Reg::MODE))
    }

    fn read_dwords(&self, inst: Inst) -> impl Iterator<Item = Dword> + '_ {
        let reads = self
            .function
            .reg_operands(inst)
            .filter(|operand| operand.reads())
            .filter_map(|operand| Some((operand, operand.virt()?)));
        reads.flat_map(|(operand, vreg)| {
            dwords_of(self.function, operand, vreg).map(move |dword| (vreg, dword))
        })
    }

    /// Adds `inst` to `recipe`, after those of its inputs that are better made again than kept until `end`.
    fn expand(&self, inst: Inst, end: OpId, inputs: &Inputs, recipe: &mut Recipe) -> Option<()> {
        let Analysis { flow, program, .. } = self.analysis;
        if !self.can_repeat(inst) || recipe.chain.len() >= LONGEST_CHAIN {
            return None;
        }
        // Its place in the chain is taken now, so that its inputs can't use up the chain.
        recipe.chain.insert(0, inst);
        for input in self.read_dwords(inst) {
            let (home, definition) = (self.homes.of(input.0), self.definitions.only(input.0, input.1)?);
            let (live_until, readers) = inputs.of(input);
            if home == Home::Scalar && self.bank.home != Home::Scalar {
                // A lane that has left a loop saw the scalar's value of its own last turn.
                let last_block = flow.nodes[program.node_of(end - 1) as usize].block;
                self.order
                    .loops
                    .innermost(definition.block)
                    .is_none_or(|id| self.order.loops.contains(id, last_block))
                    .then_some(())?;
            } else if home != self.bank.home {
                return None;
            } else if live_until >= end {
                recipe.inputs.push(input);
                continue;
            } else if readers < 3 && !recipe.chain.contains(&definition.inst) {
                let mut longer = recipe.clone();
                let is_whole = self.function.operands(definition.inst)[0]
                    .reg()
                    .is_some_and(|result| result.sub.is_whole());
                if is_whole
                    && self.expand(definition.inst, end, inputs, &mut longer).is_some()
                    && longer.extended.len() <= recipe.extended.len() + 1
                {
                    *recipe = longer;
                    continue;
                }
            }
            recipe.inputs.push(input);
            if !recipe.extended.contains(&input) {
                recipe.extended.push(input);
            }
        }
        Some(())
    }
}

impl Recipes {
    /// How many places they can free at best: those of their values, less those of the inputs that live longer.
    pub fn relief(&self, homes: &Homes, bank: &Bank) -> usize {
        let extended = self.0.values().flat_map(|recipe| &recipe.extended);
        let own: FxHashSet<_> = extended.filter(|input| homes.of(input.0) == bank.home).collect();
        self.0.len().saturating_sub(own.len() * usize::from(bank.per_dword))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Repeats the definition of each value with a recipe where `loads` would bring it back.
    pub fn emit(
        &self,
        function: &mut Function,
        homes: &mut Homes,
        notes: &mut Notes,
        analysis: &Analysis,
        loads: &[Transfer],
    ) -> Edits {
        let mut edits = Edits::default();
        let mut done = FxHashSet::default();
        for (load, recipe) in loads.iter().filter_map(|load| Some((load, self.0.get(&load.value)?))) {
            let (block, position) = load.place(analysis);
            let clobbers_scc = recipe.chain.iter().any(|&inst| function.writes(inst, Reg::SCC));
            if !done.insert((block, position, recipe.chain.last().copied()))
                || clobbers_scc && live_regs::is_live_at(function, block, position as usize, Reg::SCC)
            {
                continue;
            }
            let mut fresh: SmallVec<[(VReg, VReg); 4]> = SmallVec::new();
            for (step, &original) in recipe.chain.iter().enumerate() {
                let inst = function.clone_inst(original);
                for index in (0..function.operands(inst).len()).rev() {
                    let Some((mut operand, vreg)) =
                        function.operands(inst)[index].reg().and_then(|reg| Some((reg, reg.virt()?)))
                    else {
                        continue;
                    };
                    let is_the_value = index == 0 && step + 1 == recipe.chain.len();
                    if is_the_value {
                        operand.flags -= RegFlags::UNDEF;
                    } else if let (true, Some(class)) = (operand.is_def(), function.vregs[vreg].class) {
                        let new = homes.new_vreg(function, class, homes.of(vreg));
                        fresh.push((vreg, new));
                        operand.reg = new.into();
                    } else if let Some(&(_, new)) = fresh.iter().find(|(old, _)| *old == vreg) {
                        operand.reg = new.into();
                    }
                    function.operands_mut(inst)[index] = Operand::Reg(operand);
                }
                edits.insert(block, position, Turn::Load, inst);
                let result = function.operands(inst)[0].reg();
                let part = result.and_then(|result| Some((result.virt()?, result.sub.channel())));
                notes.push(Note { part, ..load.note(analysis, inst, What::Recompute) });
            }
        }
        edits
    }
}
