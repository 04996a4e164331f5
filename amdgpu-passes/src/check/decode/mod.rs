//! Reduces instructions to operations.
//!
//! Everything that only moves a value, whatever its opcode, becomes a copy between units. An
//! instruction that does several things becomes several operations, so that a folded EXEC update
//! reads the same as the sequence that it replaces.

mod accesses;
mod compute;
mod draft;
mod masks;
mod moves;
mod names;
mod opcodes;
mod shapes;
mod twins;
mod windows;

pub use names::{Detail, Names};
pub use opcodes::{is_indexed, is_move};
pub use twins::Twins;

use super::frame::{Evaluator, Layout};
use super::program::{Kind, Logic, Op, Program, Reach, Shape, Side, Span, Writes};
use super::units::Unit;
use super::verdict::{Checked, Failure, Rule, in_input, unmatched, wrong};
use crate::ir::{AnyReg, Block, EntityRef, Function, Inst, RegFlags, RegOperand};
use amdgpu_opcodes::{Encoding, Flags, op};
use amdgpu_regs::{File, Reg, SubReg};

/// The operations of both functions.
pub struct Programs<'a> {
    /// The input's.
    pub before: Program,
    /// The allocated function's.
    pub after: Program,
    /// The instructions that were decoded together.
    pub twins: Twins<'a>,
}

/// Decodes both functions. The outcome is of no use if `names` then [lacks detail](Names::missing_detail).
pub fn decode<'a>(
    before: &'a Function,
    after: &'a Function,
    layout: Option<&Layout>,
    names: &mut Names<'a>,
) -> Checked<Programs<'a>> {
    let mut twins = Twins::new(after, names.first_added);
    let old =
        Decoder::new(before, Side::Before, layout, names, &mut twins).run(Program::with_room_for(before));
    let old = old.map_err(|failure| in_input(*failure, after))?;
    let mut new = std::mem::take(&mut twins.program);
    new.written = twins.written;
    let new = Decoder { input_ops: &old.ops, ..Decoder::new(after, Side::After, layout, names, &mut twins) }
        .run(new)?;
    Ok(Programs { before: old, after: new, twins })
}

const ENDS_LIFE: RegFlags = RegFlags::KILLED.union(RegFlags::DEAD);

struct Decoder<'a, 'n> {
    function: &'a Function,
    side: Side,
    names: &'n mut Names<'a>,
    twins: &'n mut Twins<'a>,
    /// The input's operations, once they are made.
    input_ops: &'n [Op],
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
}

impl<'a, 'n> Decoder<'a, 'n> {
    fn new(
        function: &'a Function,
        side: Side,
        layout: Option<&'n Layout>,
        names: &'n mut Names<'a>,
        twins: &'n mut Twins<'a>,
    ) -> Self {
        let evaluated = layout.filter(|layout| side == Side::After && layout.is_used);
        Self {
            function,
            side,
            names,
            twins,
            input_ops: &[],
            layout,
            evaluator: evaluated.map(|layout| Evaluator::new(function, layout)),
            is_setting_up: false,
            program: Program::default(),
            inst: Inst::new(0),
            writes: Writes::Active,
            slot_ranks: draft::slot_ranks(function),
        }
    }

    /// Appends the function's operations to `program`.
    fn run(mut self, program: Program) -> Checked<Program> {
        let (function, is_framed) = (self.function, self.side == Side::After && self.layout.is_some());
        self.program = program;
        for &block in &function.layout {
            if self.names.missing_detail().is_some() {
                break;
            }
            let start = self.program.ops.len() as u32;
            let is_entry = is_framed && block == function.layout[0];
            self.is_setting_up = is_entry && function.attributes.calling_conv.is_entry();
            self.writes = if is_entry && function.info.is_whole_wave_function {
                Writes::Callers
            } else {
                Writes::Active
            };
            match self.side {
                Side::Before => self.input_block(block)?,
                Side::After => self.allocated_block(block)?,
            }
            self.program.blocks[block.index()] = start..self.program.ops.len() as u32;
        }
        Ok(self.program)
    }

    #[inline(never)]
    fn input_block(&mut self, block: Block) -> Checked {
        let mut rest = &self.function[block].insts[..];
        while let Some(&inst) = rest.first() {
            self.inst = inst;
            let opcode = self.function.opcode(inst);
            let meaning = self.names.meaning(opcode);
            let has_twin = meaning.is_ordinary && self.decode_with_twin(opcode, &meaning)?;
            rest = &rest[if has_twin { 1 } else { self.instruction(rest)? }..];
        }
        Ok(())
    }

    #[inline(never)]
    fn allocated_block(&mut self, block: Block) -> Checked {
        if let Some(evaluator) = &mut self.evaluator {
            evaluator.enter(block);
        }
        let function = self.function;
        let mut rest = &function[block].insts[..];
        while let Some(&inst) = rest.first() {
            self.inst = inst;
            let first = self.program.ops.len();
            if self.is_setting_up {
                let opcode = function.opcode(inst);
                self.is_setting_up =
                    opcode.is(Encoding::SALU | Encoding::SMRD) || opcode == op::CFI_INSTRUCTION;
            }
            let twin = self.take_twin();
            let (taken, after) = rest.split_at(if twin.is_some() { 1 } else { self.instruction(rest)? });
            if let Some(evaluator) = &mut self.evaluator
                && let Some(fact) = taken.iter().fold(None, |_, &inst| evaluator.step(inst))
            {
                self.note(fact, first);
            }
            if twin.unwrap_or(taken.len() == 1) {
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
    #[inline(never)]
    fn ends_of_lives(&mut self, block: Block) {
        let (function, inst) = (self.function, self.inst);
        for operand in function.reg_operands(inst).filter(|operand| operand.flags.intersects(ENDS_LIFE)) {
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
                let first_span = self.program.spans.len();
                for part in reg.each_dword().map(|dword| if reg.is_half() { reg } else { dword }) {
                    if !defines(part) {
                        self.program.spans.push(self.physical(part));
                    }
                }
                self.finish(Kind::EndOfLife, first_span, self.program.spans.len() - first_span, 0);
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
    #[inline(never)]
    fn instruction(&mut self, insts: &[Inst]) -> Checked<usize> {
        let function = self.function;
        let (opcode, operands) = (function.opcode(self.inst), function.operands(self.inst));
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
            _ if self.layout.is_some() && self.frame_code(insts)? => {}
            _ if self.xor_swap(insts)? => return Ok(3),
            _ if self.moves(opcode, operands)? || self.mask_update(opcode, operands)? => {}
            _ => self.compute(opcode, operands)?,
        }
        Ok(1)
    }

    #[inline]
    fn emit(&mut self, kind: Kind, defs: &[Span], uses: &[Span]) -> &mut Op {
        let first_span = self.program.spans.len();
        defs.iter().for_each(|&span| self.program.spans.push(span));
        uses.iter().for_each(|&span| self.program.spans.push(span));
        self.finish(kind, first_span, defs.len(), uses.len())
    }

    /// Makes an operation of the spans from `first_span` on.
    #[inline(always)]
    fn finish(&mut self, kind: Kind, first_span: usize, defs: usize, uses: usize) -> &mut Op {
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
            uses: uses as u16,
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
            AnyReg::Virt(vreg) if self.side == Side::Before => {
                match self.names.units.of_vreg(vreg, operand.sub) {
                    Some((first, len, true)) => Ok(Span { first, len, reach: Reach::Active }),
                    Some((first, len, false)) => Ok(Span { first, len, reach: Reach::Scalar }),
                    None => {
                        Err(self.refuse("names a register with no class, or a part that it doesn't have"))
                    }
                }
            }
            AnyReg::Phys(Reg::SRC_SCC) => Ok(self.physical(Reg::SCC)),
            AnyReg::Phys(reg) if reg.end() <= reg.file().capacity() => Ok(self.physical(reg)),
            AnyReg::Phys(_) => Err(self.refuse("names no real register")),
            AnyReg::None => Ok(Span { first: Unit::ANY, len: 0, reach: Reach::Nothing }),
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
        Ok(self.written(operand, self.span(operand)?))
    }

    /// Notes that `operand`, which names `span`, is written. Returns the units that change.
    #[inline(always)]
    fn written(&mut self, operand: RegOperand, span: Span) -> Span {
        let Some(reg) = operand.phys() else { return span };
        if reg.file() == File::Special {
            self.names.seen_mode_change |= reg == Reg::MODE;
            if Reg::SGPR_NULL64.contains(reg) {
                return Span { len: 0, ..span };
            }
        }
        self.program.written.insert(reg);
        span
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
