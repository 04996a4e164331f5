//! Reduces instructions to operations.
//!
//! Everything that only moves a value, whatever its opcode, becomes a copy between units. An
//! instruction that does several things becomes several operations, so that a folded EXEC update
//! reads the same as the sequence that it replaces.

mod accesses;
mod compute;
mod masks;
mod moves;
mod opcodes;
mod windows;

pub use opcodes::{is_indexed, is_move};

use super::frame::{Evaluator, Layout};
use super::program::{Kind, Logic, Op, Program, Reach, Shape, Side, Span, Writes};
use super::units::{Unit, Units};
use super::verdict::{Checked, Failure, Rule, unmatched, wrong};
use crate::ir::{AnyReg, Block, EntityRef, Function, Inst, Operand, RegFlags, RegOperand};
use amdgpu_opcodes::{Encoding, Flags, Opcode, op};
use amdgpu_regs::{File, Reg, SubReg};
use opcodes::Meaning;
use rustc_hash::FxHashMap;

/// The numbers that the two functions must agree on.
pub struct Names<'a> {
    /// The units.
    pub units: Units,
    shapes: FxHashMap<Box<[u64]>, Shape>,
    texts: FxHashMap<&'a str, u64>,
    /// For each opcode, its position in `meanings`, counted from 1; 0 until it is met.
    meaning_ranks: Vec<u16>,
    meanings: Vec<Meaning>,
    /// The opcodes and positions at which frame lowering has replaced a frame index.
    address_sources: Vec<(Opcode, usize)>,
    /// Whether the input has its spill code already, which then counts as its own.
    is_input_framed: bool,
    /// Whether an instruction writes MODE. If none does, reading it needs no proof.
    mode_changes: bool,
    /// The lowest id that an instruction which a pass has added can have.
    pub first_added: usize,
}

impl Names<'_> {
    /// Starts with the numbering `units`. There is a `layout` if only the other function has a frame.
    pub fn new(units: Units, before: &Function, layout: Option<&Layout>, mode_changes: bool) -> Self {
        let mut address_sources = Vec::new();
        for inst in before.all_insts().take_while(|_| layout.is_some() && !before.frame.objects.is_empty()) {
            let slots = before
                .operands(inst)
                .iter()
                .enumerate()
                .filter(|(_, operand)| matches!(operand, Operand::Slot(_)));
            address_sources.extend(slots.map(|(position, _)| (before.opcode(inst), position)));
        }
        address_sources.sort_unstable();
        address_sources.dedup();
        let meaning_ranks = vec![0; Opcode::COUNT];
        let (shapes, texts, meanings) = Default::default();
        Self {
            units,
            shapes,
            texts,
            meaning_ranks,
            meanings,
            address_sources,
            mode_changes,
            first_added: 0,
            is_input_framed: super::frame::has_frame(before),
        }
    }

    #[inline]
    fn meaning(&mut self, opcode: Opcode) -> Meaning {
        if self.meaning_ranks[opcode.index()] == 0 {
            self.meanings.push(Meaning::of(opcode));
            self.meaning_ranks[opcode.index()] = self.meanings.len() as u16;
        }
        self.meanings[usize::from(self.meaning_ranks[opcode.index()]) - 1]
    }

    #[inline]
    fn has_address_source(&self, opcode: Opcode) -> bool {
        self.address_sources.binary_search_by_key(&opcode, |source| source.0).is_ok()
    }

    /// A number above that of every shape.
    pub fn shape_count(&self) -> u32 {
        self.shapes.len() as u32 + 1
    }
}

/// The operations of `function`, which is the `side` one.
pub fn decode<'a>(
    function: &'a Function,
    side: Side,
    layout: Option<&Layout>,
    names: &mut Names<'a>,
) -> Checked<Program> {
    let count = function.layout.iter().map(|&block| function[block].insts.len()).sum::<usize>();
    let program = Program {
        ops: Vec::with_capacity(count + count / 4),
        spans: Vec::with_capacity(4 * count),
        blocks: vec![0..0; function.blocks.len()],
        ..Program::default()
    };
    let is_framed = side == Side::After && layout.is_some();
    let uses_stack = function.frame.stack_size > 0
        || function.frame.has_calls
        || function.frame.frame_address_taken
        || !function.frame.objects.is_empty();
    let mut decoder = Decoder {
        layout,
        evaluator: layout.filter(|_| is_framed && uses_stack).map(|layout| Evaluator::new(function, layout)),
        is_setting_up: false,
        function,
        side,
        names,
        program,
        inst: Inst::new(0),
        writes: Writes::Active,
        slot_ranks: compute::slot_ranks(function),
        tokens: Vec::new(),
        sources: Vec::new(),
    };
    for &block in &function.layout {
        let start = decoder.program.ops.len() as u32;
        let is_entry = is_framed && block == function.layout[0];
        decoder.is_setting_up = is_entry && function.attributes.calling_conv.is_entry();
        decoder.writes =
            if is_entry && function.info.is_whole_wave_function { Writes::Callers } else { Writes::Active };
        decoder.block(block)?;
        decoder.program.blocks[block.index()] = start..decoder.program.ops.len() as u32;
    }
    Ok(decoder.program)
}

struct Decoder<'a, 'n> {
    function: &'a Function,
    side: Side,
    names: &'n mut Names<'a>,
    /// The frame of the allocated function, if the input has none yet.
    layout: Option<&'n Layout>,
    evaluator: Option<Evaluator<'n>>,
    /// Whether this may still be the prologue of a kernel or a shader.
    is_setting_up: bool,
    program: Program,
    /// The instruction at hand.
    inst: Inst,
    /// The lanes in which vector instructions run here.
    writes: Writes,
    slot_ranks: Vec<u64>,
    tokens: Vec<u64>,
    sources: Vec<Span>,
}

impl Decoder<'_, '_> {
    fn block(&mut self, block: Block) -> Checked {
        if let Some(evaluator) = &mut self.evaluator {
            evaluator.enter(block);
        }
        let mut rest = &self.function[block].insts[..];
        while let Some(&inst) = rest.first() {
            self.inst = inst;
            let first = self.program.ops.len();
            let (taken, after) = rest.split_at(self.instruction(rest)?);
            if let Some(fact) = self
                .evaluator
                .as_mut()
                .and_then(|evaluator| taken.iter().fold(None, |_, &inst| evaluator.step(inst)))
            {
                self.note(fact, first);
            }
            if self.side == Side::After && taken.len() == 1 {
                self.ends_of_lives(block)
            }
            rest = after;
        }
        let returns = self.program.ops.last().is_some_and(|op| op.kind == Kind::Return);
        if self.writes != Writes::Active && !(self.writes == Writes::Callers && returns) {
            return Err(wrong(
                self.function,
                Some(self.inst),
                Rule::Lanes,
                "ends its block with EXEC still changed",
            ));
        }
        Ok(())
    }

    /// Later passes reuse a register that is marked as killed or dead, so its value counts as lost.
    #[inline]
    fn ends_of_lives(&mut self, block: Block) {
        let (function, inst) = (self.function, self.inst);
        for operand in function
            .reg_operands(inst)
            .filter(|operand| operand.flags.intersects(RegFlags::KILLED | RegFlags::DEAD))
        {
            let is_allocatable =
                |reg: &Reg| reg.file() != File::Special || Reg::VCC.contains(*reg) || *reg == Reg::SCC;
            let Some(reg) = operand.phys().filter(is_allocatable) else { continue };
            if reg.is_vector() && !operand.is_def() && self.starts_waterfall(block) {
                continue;
            }
            let defines = |part: Reg| {
                let mut defs = function
                    .reg_operands(inst)
                    .filter(|def| def.is_def() && !def.flags.contains(RegFlags::DEAD));
                defs.any(|def| def.phys().is_some_and(|def| def.overlaps(part)))
            };
            if reg.end() <= reg.file().capacity() && !function.opcode(inst).has(Flags::RETURN) {
                let parts = reg.each_dword().map(|dword| if reg.is_half() { reg } else { dword });
                let ended: moves::Parts =
                    parts.filter(|&part| !defines(part)).map(|part| self.physical(part)).collect();
                self.emit(Kind::EndOfLife, &ended, &[]);
            }
        }
    }

    /// In such a block LLVM marks the operand as killed although the lanes that wait will read it again.
    fn starts_waterfall(&self, block: Block) -> bool {
        let opcodes = self.function[block].insts.iter().map(|&inst| self.function.opcode(inst));
        opcodes.clone().rev().take(8).any(|opcode| opcodes::saveexec_operation(opcode).is_some())
            && opcodes.take(64).any(|opcode| opcode == op::V_READFIRSTLANE_B32)
    }

    /// Decodes the first of `insts`, and any that only make sense with it. Returns how many it took.
    fn instruction(&mut self, insts: &[Inst]) -> Checked<usize> {
        let function = self.function;
        let (opcode, operands) = (function.opcode(self.inst), function.operands(self.inst));
        let meaning = self.names.meaning(opcode);
        self.is_setting_up &= opcode.is(Encoding::SALU | Encoding::SMRD) || opcode == op::CFI_INSTRUCTION;
        match opcode {
            op::KILL | op::BUNDLE | op::CFI_INSTRUCTION | op::S_BRANCH => {}
            _ if opcode.is_debug() => {}
            op::IMPLICIT_DEF => {
                if let Some(def) = operands.first().and_then(|operand| operand.reg()) {
                    self.undefine_other_parts(def)?;
                    let def = self.result(def)?;
                    self.emit(
                        if self.side == Side::After { Kind::EndOfLife } else { Kind::Undefine },
                        &[def],
                        &[],
                    );
                }
            }
            op::SI_WHOLE_WAVE_FUNC_SETUP => {
                if let Some(def) = operands.first().and_then(|operand| operand.reg()) {
                    let (def, exec) = (self.result(def)?, self.exec());
                    self.copy(def, Span { first: exec.first.at_entry(), ..exec });
                }
            }
            _ if meaning.is_ordinary && !self.names.has_address_source(opcode) => {
                self.compute(opcode, operands)?
            }
            _ if self.layout.is_some() && self.frame_code(insts)? => {}
            _ if self.xor_swap(insts)? => return Ok(3),
            _ if self.moves(opcode, operands)? || self.mask_update(opcode, operands)? => {}
            _ => self.compute(opcode, operands)?,
        }
        Ok(1)
    }

    fn emit(&mut self, kind: Kind, defs: &[Span], uses: &[Span]) -> &mut Op {
        let first_span = self.program.spans.len();
        self.program.spans.extend_from_slice(defs);
        self.program.spans.extend_from_slice(uses);
        self.finish(kind, first_span, defs.len())
    }

    /// Makes an operation of the spans from `first_span` on.
    fn finish(&mut self, kind: Kind, first_span: usize, defs: usize) -> &mut Op {
        let index = self.program.ops.len();
        self.program.ops.push(Op {
            kind,
            writes: self.writes,
            logic: Logic::Unknown,
            inst: self.inst,
            shape: Shape::default(),
            equals: Unit::ANY,
            first_span: first_span as u32,
            defs: defs as u16,
            uses: (self.program.spans.len() - first_span - defs) as u16,
        });
        &mut self.program.ops[index]
    }

    /// The units of a physical register.
    #[inline]
    fn physical(&self, reg: Reg) -> Span {
        let units = &self.names.units;
        let reach = if reg.is_vector() { Reach::Active } else { Reach::Scalar };
        Span { first: units.of_reg(reg), len: units.in_halves(reg.halves()), reach }
    }

    /// The units that `operand` names.
    #[inline(always)]
    fn span(&self, operand: RegOperand) -> Checked<Span> {
        match operand.reg {
            AnyReg::Phys(Reg::SRC_SCC) => Ok(self.physical(Reg::SCC)),
            AnyReg::Phys(reg) if reg.end() <= reg.file().capacity() => Ok(self.physical(reg)),
            AnyReg::Virt(vreg) if self.side == Side::Before => {
                match self.names.units.of_vreg(vreg, operand.sub) {
                    Some((first, len, true)) => Ok(Span { first, len, reach: Reach::Active }),
                    Some((first, len, false)) => Ok(Span { first, len, reach: Reach::Scalar }),
                    None => {
                        Err(self.refuse("names a register with no class, or a part that it doesn't have"))
                    }
                }
            }
            AnyReg::None => Ok(Span { first: Unit::ANY, len: 0, reach: Reach::Nothing }),
            AnyReg::Phys(_) => Err(self.refuse("names no real register")),
            AnyReg::Virt(_) => Err(self.refuse("still has a virtual register")),
        }
    }

    #[cold]
    fn refuse(&self, why: &str) -> Failure {
        unmatched(self.function, Some(self.inst), why)
    }

    /// The units that `operand` writes.
    #[inline]
    fn result(&mut self, operand: RegOperand) -> Checked<Span> {
        let span = self.span(operand)?;
        match operand.phys() {
            Some(reg) if reg.file() == File::Special && Reg::SGPR_NULL64.contains(reg) => {
                Ok(Span { len: 0, ..span })
            }
            Some(reg) => {
                self.program.written.insert(reg);
                Ok(span)
            }
            None => Ok(span),
        }
    }

    /// The units that `operand` reads.
    #[inline]
    fn source(&self, operand: RegOperand) -> Checked<Span> {
        let span = self.span(operand)?;
        Ok(if operand.reads() { span } else { Span { reach: Reach::Nothing, ..span } })
    }

    /// Does what `undef` on a partial definition says.
    #[inline]
    fn undefine_other_parts(&mut self, def: RegOperand) -> Checked {
        if def.flags.contains(RegFlags::UNDEF) && !def.sub.is_whole() {
            let (part, whole) = (self.span(def)?, self.span(RegOperand { sub: SubReg::WHOLE, ..def })?);
            let below = (part.first.index() - whole.first.index()) as u8;
            let above =
                Span { first: part.first.plus(part.len.into()), len: whole.len - below - part.len, ..whole };
            self.emit(Kind::Undefine, &[Span { len: below, ..whole }, above], &[]);
        }
        Ok(())
    }
}
