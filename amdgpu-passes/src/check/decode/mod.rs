//! Reduces instructions to operations.
//!
//! Everything that only moves a value, whatever its opcode, becomes a copy between units. An
//! instruction that does several things becomes several operations, so that a folded EXEC update
//! reads the same as the sequence that it replaces.

mod compute;
mod masks;
mod moves;
mod opcodes;

pub use opcodes::{is_indexed, is_move};

use super::program::{Kind, Logic, Op, Program, Reach, Shape, Side, Span, Writes};
use super::units::{Unit, Units};
use super::verdict::{Checked, unmatched};
use crate::ir::{AnyReg, EntityRef, Function, Inst, RegFlags, RegOperand};
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::{File, Reg, SubReg};
use opcodes::Meaning;
use rustc_hash::FxHashMap;

/// The numbers that the two functions must agree on.
pub struct Names<'a> {
    /// The units.
    pub units: Units,
    shapes: FxHashMap<Box<[u64]>, Shape>,
    texts: FxHashMap<&'a str, u64>,
    meanings: FxHashMap<Opcode, Meaning>,
}

impl Names<'_> {
    /// Starts with the numbering `units`.
    pub fn new(units: Units) -> Self {
        Self {
            units,
            shapes: FxHashMap::default(),
            texts: FxHashMap::default(),
            meanings: FxHashMap::default(),
        }
    }

    /// A number above that of every shape.
    pub fn shape_count(&self) -> u32 {
        self.shapes.len() as u32 + 1
    }
}

/// The operations of `function`, which is the `side` one.
pub fn decode<'a>(function: &'a Function, side: Side, names: &mut Names<'a>) -> Checked<Program> {
    let count = function.layout.iter().map(|&block| function[block].insts.len()).sum::<usize>();
    let program = Program {
        ops: Vec::with_capacity(count + count / 4),
        spans: Vec::with_capacity(4 * count),
        blocks: vec![0..0; function.blocks.len()],
        ..Program::default()
    };
    let mut decoder = Decoder {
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
        let mut rest = &function[block].insts[..];
        while let Some(&inst) = rest.first() {
            decoder.inst = inst;
            rest = &rest[decoder.instruction(rest)?..];
        }
        decoder.program.blocks[block.index()] = start..decoder.program.ops.len() as u32;
    }
    Ok(decoder.program)
}

struct Decoder<'a, 'n> {
    function: &'a Function,
    side: Side,
    names: &'n mut Names<'a>,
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
    /// Decodes the first of `insts`, and any that only make sense with it. Returns how many it took.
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
                    self.emit(Kind::Undefine, &[def], &[]);
                }
            }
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
            first_span: first_span as u32,
            defs: defs as u16,
            uses: (self.program.spans.len() - first_span - defs) as u16,
        });
        &mut self.program.ops[index]
    }

    /// The units of a physical register.
    fn physical(&self, reg: Reg) -> Span {
        let units = &self.names.units;
        let reach = if reg.is_vector() { Reach::Active } else { Reach::Scalar };
        Span { first: units.of_reg(reg), len: units.in_halves(reg.halves()), reach }
    }

    /// The units that `operand` names.
    #[inline]
    fn span(&self, operand: RegOperand) -> Checked<Span> {
        let refuse = |why| Err(unmatched(self.function, Some(self.inst), why));
        let span = match operand.reg {
            AnyReg::None => Span { first: Unit::ANY, len: 0, reach: Reach::Nothing },
            AnyReg::Phys(reg) if reg.end() > reg.file().capacity() => {
                return refuse("names no real register");
            }
            AnyReg::Phys(Reg::SRC_SCC) => self.physical(Reg::SCC),
            AnyReg::Phys(reg) => self.physical(reg),
            AnyReg::Virt(_) if self.side == Side::After => return refuse("still has a virtual register"),
            AnyReg::Virt(vreg) => {
                let class = self.function.vregs.get(vreg).and_then(|data| data.class);
                let (Some((first, len)), Some(class)) = (self.names.units.of_vreg(vreg, operand.sub), class)
                else {
                    return refuse("names a register with no class, or a part that it doesn't have");
                };
                let scalar = self.function.target.class(class).is_sgpr();
                Span { first, len, reach: if scalar { Reach::Scalar } else { Reach::Active } }
            }
        };
        Ok(span)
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
