//! Writes random functions in the form that the allocator reads: scheduled, out of SSA, with mask code,
//! registers that have several definitions, and tuples that are defined part by part.
//!
//! A function is a tree of statements over a pool of variables. Each variable is stored before it
//! dies, so that a wrong value shows.

mod control;
mod data;
mod lanes;
mod pool;
mod recipe;
mod stack;

pub use recipe::{CHIPS, Constructs, Recipe, Shape};

use amdgpu_passes::builder::{Signature, assemble};
use amdgpu_passes::ir::{Block, Function, Inst, Operand, Properties, VReg};
use amdgpu_passes::isa::{OpName, Opcode, op};
use amdgpu_passes::{Error, Result};
use amdgpu_regs::{CallingConv, Feature, File, Target};
use fastrand::Rng;
use pool::{Kind, Variable};

/// A generated function.
#[derive(Clone, Debug)]
pub struct Generated {
    /// The function.
    pub function: Function,
    /// Its statements, outer ones first, as [`Recipe::skipped`] names them.
    pub statements: Vec<u64>,
}

/// Writes the function that `recipe` describes.
pub fn generate(recipe: &Recipe) -> Result<Generated> {
    let target = Target::new(recipe.chip.0, recipe.chip.1).map_err(|error| Error::new(error.to_string()))?;
    let mut generator = Generator::new(recipe, target)?;
    generator.fill_pool()?;
    let enough = generator.function.inst_count() + recipe.instructions;
    // Counts skipped statements too, so that shrinking brings in no new ones.
    let mut statements = recipe.instructions / 4;
    while generator.function.inst_count() < enough && statements > 0 {
        generator.statement()?;
        statements -= usize::from(recipe.instructions < 1000);
    }
    generator.finish()?;
    Ok(Generated { function: generator.function, statements: generator.statements })
}

type Statement<'a> = fn(&mut Generator<'a>) -> Result<()>;

struct Generator<'a> {
    recipe: &'a Recipe,
    rng: Rng,
    target: Target,
    function: Function,
    block: Block,
    pool: Vec<Variable>,
    statements: Vec<u64>,
    context: Context,
    /// The widest vector tuple of which an instruction can have two.
    widest: u16,
    /// The buffer that loads and stores use.
    descriptor: VReg,
    /// In a pixel shader, the lanes that are no helpers.
    live_lanes: Option<VReg>,
    /// A stack object whose first dwords are defined.
    array: Option<Operand>,
}

/// What encloses the current statement.
#[derive(Clone, Copy, Debug, Default)]
struct Context {
    /// How many scopes of variables.
    scope: u32,
    /// How many statements.
    depth: u32,
    loops: u32,
    /// Whether every lane of the wave is active.
    all_lanes: bool,
    scc_live: bool,
    vcc_live: bool,
    whole_wave_value_live: bool,
}

impl<'a> Generator<'a> {
    fn new(recipe: &'a Recipe, target: Target) -> Result<Self> {
        let lacks_graphics = target.has(Feature::GFX90A_INSTS) || target.has(Feature::GFX1250_INSTS);
        let mut signature = match recipe.convention {
            CallingConv::Ps | CallingConv::Gfx if lacks_graphics => Signature::kernel(8),
            CallingConv::Kernel => Signature::kernel(8),
            convention => Signature::with_registers(convention, 2, 3),
        };
        signature.attributes.set("target-features", recipe.chip.1);
        signature.attributes.set("amdgpu-flat-work-group-size", "1,256");
        if let Some(vgprs) = recipe.stress.vgprs.filter(|_| recipe.declares_budget) {
            signature.attributes.set("amdgpu-num-vgpr", vgprs.max(24).to_string());
        }
        let mut function = signature.new_function(&format!("seed{}", recipe.seed), target)?;
        function.properties |= Properties::NO_PHIS;
        let vector_budget = recipe.stress.vgprs.into_iter().chain(recipe.stress.agprs).min().unwrap_or(256);
        let widest = if recipe.constructs.contains(Constructs::WIDE_TUPLES) { 32 } else { 4 };
        let mut generator = Self {
            recipe,
            rng: Rng::with_seed(recipe.seed),
            target,
            block: function.layout[0],
            descriptor: function.new_vreg(amdgpu_regs::ClassId::SGPR_128),
            context: Context {
                all_lanes: function.attributes.calling_conv.is_kernel(),
                ..Context::default()
            },
            function,
            pool: Vec::new(),
            statements: Vec::new(),
            widest: (vector_budget.saturating_sub(6) / 2).clamp(2, widest),
            live_lanes: None,
            array: None,
        };
        generator.start(&signature)?;
        Ok(generator)
    }

    /// Copies the arguments into the pool, and sets up the descriptor and the stack.
    fn start(&mut self, signature: &Signature) -> Result<()> {
        let (target, exec) = (self.target, Operand::read(self.target.exec()));
        if self.function.attributes.calling_conv == CallingConv::Ps {
            let live = self.new_mask();
            self.copy(live, exec);
            self.emit(self.by_wave(op::S_WQM_B32, op::S_WQM_B64), &[exec], &[exec])?;
            self.live_lanes = live.virt();
        }
        let mut arguments: Vec<_> = ["kernargSegmentPtr", "workItemIDX"]
            .iter()
            .filter_map(|name| self.function.info.argument_reg(name))
            .collect();
        for file in [File::Sgpr, File::Vgpr] {
            arguments.extend((0..).map_while(|index| signature.argument(&target, file, index)));
        }
        for reg in arguments {
            let variable =
                self.declare(if reg.is_vector() { Kind::Vector } else { Kind::Scalar }, reg.dwords());
            self.copy(variable.whole(), Operand::read(reg));
            self.function[self.block].live_ins.push(reg.into());
            self.function.live_ins.push((reg, Some(variable.reg)));
            self.pool.push(variable);
        }
        let address = self.scalar_pair()?;
        self.emit(op::S_LOAD_DWORDX4_IMM, &[Operand::def(self.descriptor)], &[address])?;
        self.new_vector()?;
        self.make_frame()
    }

    fn has(&self, constructs: Constructs) -> bool {
        self.recipe.constructs.contains(constructs)
    }

    fn statement(&mut self) -> Result<()> {
        self.statement_of(|this| this.choose_statement()(this))
    }

    /// Writes one statement. It has random numbers of its own, so that leaving it out changes the
    /// others little.
    fn statement_of(&mut self, statement: Statement<'a>) -> Result<()> {
        let id = self.rng.u64(..);
        if self.recipe.skipped.contains(&id) {
            return Ok(());
        }
        self.statements.push(id);
        let outer = (std::mem::replace(&mut self.rng, Rng::with_seed(id)), self.context);
        self.context.depth += 1;
        let result = statement(self);
        (self.rng, self.context) = outer;
        result
    }

    fn choose_statement(&mut self) -> Statement<'a> {
        use Constructs as C;
        let Context { depth, loops, scc_live, vcc_live, whole_wave_value_live, .. } = self.context;
        let flags_free = !scc_live && !vcc_live;
        let nests = depth <= 4 && flags_free;
        let is_pixel = self.live_lanes.is_some();
        let [scalars, vectors] = self.pressure();
        let wants = |live: u32, wanted: u32| if live < wanted { 10 } else { 1 };
        let crowded = scalars > self.recipe.pressure[0] || vectors > self.recipe.pressure[1];
        let choices: [(u32, bool, Statement<'a>); 30] = [
            (wants(vectors, self.recipe.pressure[1]), true, Self::new_vector),
            (wants(scalars, self.recipe.pressure[0]), true, Self::new_scalar),
            (if crowded { 12 } else { 3 }, true, Self::retire),
            (24, true, Self::update_vector),
            (6, !scc_live, Self::update_scalar),
            (5, true, Self::shuffle),
            (3, true, Self::observe_one),
            (2, true, Self::new_condition),
            (6, nests && self.has(C::DIVERGENT_IFS), Self::divergent_if),
            (3, nests && loops < 3 && self.has(C::DIVERGENT_LOOPS), Self::divergent_loop),
            (2, nests && self.has(C::UNIFORM_FLOW), Self::uniform_if),
            (2, nests && loops < 3 && self.has(C::UNIFORM_FLOW), Self::uniform_loop),
            (2, nests && loops < 2 && self.has(C::IRREGULAR_LOOPS), Self::loop_with_break),
            (1, nests && loops < 2 && self.has(C::IRREGULAR_LOOPS), Self::irreducible_loop),
            (2, flags_free && self.has(C::WATERFALLS), Self::waterfall),
            (2, !scc_live, Self::merge_condition),
            (2, self.has(C::UNDEFINED_PARTS), Self::multiply_low),
            (3, flags_free && !whole_wave_value_live && self.has(C::WHOLE_WAVE), Self::whole_wave),
            (5, self.has(C::CROSS_LANE), Self::cross_lane),
            (4, self.has(C::MATRIX), Self::matrix),
            (3, flags_free && self.has(C::CALLS) && !is_pixel, Self::call),
            (5, self.array.is_some(), Self::access_stack),
            (3, depth <= 5 && !scc_live && self.has(C::LIVE_FLAGS), Self::keep_scc),
            (2, depth <= 5 && !vcc_live && self.has(C::LIVE_FLAGS), Self::keep_vcc),
            (2, !scc_live && self.has(C::INDEXING), Self::index),
            (6, self.has(C::HALVES) && self.target.uses_true16(), Self::halves),
            (3, self.has(C::ASSEMBLY), Self::assembly),
            (3, self.has(C::IMAGES), Self::sample),
            (3, flags_free && is_pixel && self.has(C::IMAGES), Self::exact_region),
            (1, depth == 1 && is_pixel && self.has(C::IMAGES), Self::demote),
        ];
        let open = || choices.iter().filter(|choice| choice.1);
        let mut ticket = self.rng.u32(..open().map(|choice| choice.0).sum::<u32>());
        let chosen = open().find(|choice| ticket.checked_sub(choice.0).map(|rest| ticket = rest).is_none());
        chosen.map_or(choices[0].2, |choice| choice.2)
    }

    fn some_statements(&mut self, count: std::ops::Range<u32>) -> Result<()> {
        (0..self.rng.u32(count)).try_for_each(|_| self.statement())
    }

    /// Stores what is left in the pool, and ends the function.
    fn finish(&mut self) -> Result<()> {
        if let Some(live) = self.live_lanes {
            let exec = Operand::read(self.target.exec());
            self.emit(self.by_wave(op::S_AND_B32, op::S_AND_B64), &[exec], &[exec, Operand::read(live)])?;
        }
        let result = self.vector_source()?;
        self.end_scope(0)?;
        if self.function.info.is_entry_function {
            self.raw(op::S_ENDPGM, &[Operand::Imm(0)]);
            return Ok(());
        }
        self.return_value(result)
    }

    fn by_wave(&self, narrow: Opcode, wide: Opcode) -> Opcode {
        if self.target.is_wave32() { narrow } else { wide }
    }

    /// The first of these opcodes that the target has.
    fn first_of(&self, opcodes: &[Opcode]) -> Option<Opcode> {
        opcodes.iter().copied().find(|opcode| opcode.exists_on(&self.target))
    }

    fn emit(&mut self, opcode: Opcode, results: &[Operand], sources: &[Operand]) -> Result<()> {
        self.emit_with(opcode, results, sources, &[]).map(drop)
    }

    fn emit_with(
        &mut self,
        opcode: Opcode,
        results: &[Operand],
        sources: &[Operand],
        fields: &[(OpName, i64)],
    ) -> Result<Inst> {
        let inst = assemble(&mut self.function, opcode, results, sources, fields)?;
        self.function[self.block].insts.push(inst);
        Ok(inst)
    }

    /// Appends an instruction whose operands the opcode's facts don't describe.
    fn raw(&mut self, opcode: Opcode, explicit: &[Operand]) -> Inst {
        let inst = self.function.build(opcode, explicit);
        self.function[self.block].insts.push(inst);
        inst
    }

    fn copy(&mut self, result: Operand, source: Operand) -> Inst {
        self.raw(op::COPY, &[result.with(amdgpu_passes::ir::RegFlags::DEF), source])
    }

    fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }
}
