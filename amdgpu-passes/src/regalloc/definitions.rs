//! Which dwords of virtual registers are written just once, and where.
//!
//! Such a dword holds the same value wherever it is read, so it can stand in for a copy of itself, or be
//! an input to a recomputation.

use super::analysis::flow::BlockOrder;
use super::bank::Homes;
use super::digest::{Concerns, results};
use crate::ir::{Block, EntityRef, Function, Inst, RegFlags, RegOperand, VReg};
use std::ops::Range;

/// An instruction and its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Definition {
    pub inst: Inst,
    pub block: Block,
    /// The first dword that it writes.
    pub first: u16,
}

#[derive(Clone, Copy, Debug)]
enum Writes {
    Never,
    Once(Definition),
    Often,
}

/// How a register is written.
#[derive(Clone, Copy, Debug)]
enum Register {
    Never,
    /// Once, and as a whole.
    Whole(Inst, Block),
    /// Otherwise. Its dwords start here in `Definitions::dwords`.
    Parts(u32),
}

#[derive(Debug)]
pub struct Definitions {
    registers: Vec<Register>,
    dwords: Vec<Writes>,
}

/// The dwords that `operand` names.
pub fn dwords_of(function: &Function, operand: RegOperand, vreg: VReg) -> Range<u16> {
    if operand.sub.is_whole() {
        0..width(function, vreg)
    } else {
        operand.sub.channel()..operand.sub.channel() + operand.sub.dwords()
    }
}

fn width(function: &Function, vreg: VReg) -> u16 {
    function.vregs[vreg].class.map_or(1, |class| function.target.class(class).dwords())
}

impl Definitions {
    pub fn new(function: &Function, homes: &Homes, order: &BlockOrder) -> Self {
        let mut found = Self::none(function);
        for &block in &order.blocks {
            function[block]
                .insts
                .iter()
                .for_each(|&inst| found.add(function, block, inst, homes.concerns(inst)));
        }
        found
    }

    /// No definitions yet. They are to be added with each block after its dominators.
    pub fn none(function: &Function) -> Self {
        Self { registers: vec![Register::Never; function.vregs.len()], dwords: Vec::new() }
    }

    #[inline(always)]
    pub fn add(&mut self, function: &Function, block: Block, inst: Inst, concerns: Concerns) {
        results(function.operands(inst), concerns, |operand, vreg| match &mut self.registers[vreg.index()] {
            register @ Register::Never if operand.sub.is_whole() => *register = Register::Whole(inst, block),
            _ => self.add_parts(
                function,
                *operand,
                vreg,
                Definition { inst, block, first: operand.sub.channel() },
            ),
        });
    }

    fn add_parts(&mut self, function: &Function, operand: RegOperand, vreg: VReg, definition: Definition) {
        let (before, width) = (self.registers[vreg.index()], usize::from(width(function, vreg)));
        let mut start = self.dwords.len();
        match before {
            Register::Never => self.dwords.resize(start + width, Writes::Never),
            Register::Whole(inst, block) => {
                self.dwords.resize(start + width, Writes::Once(Definition { inst, block, first: 0 }))
            }
            Register::Parts(known) => start = known as usize,
        }
        self.registers[vreg.index()] = Register::Parts(start as u32);
        let dwords = &mut self.dwords[start..][..width];
        if !matches!(before, Register::Never) && operand.flags.contains(RegFlags::UNDEF) {
            dwords.fill(Writes::Often);
        }
        let own = dwords_of(function, operand, vreg);
        for writes in dwords.iter_mut().take(own.end.into()).skip(own.start.into()) {
            let is_new = matches!(writes, Writes::Never) && operand.sub.halves() != 1;
            *writes = if is_new { Writes::Once(definition) } else { Writes::Often };
        }
    }

    /// The one instruction that writes dword `dword` of `vreg`.
    #[inline]
    pub fn only(&self, vreg: VReg, dword: u16) -> Option<Definition> {
        match *self.registers.get(vreg.index())? {
            Register::Never => None,
            Register::Whole(inst, block) => Some(Definition { inst, block, first: 0 }),
            Register::Parts(start) => match self.dwords.get(start as usize + usize::from(dword))? {
                Writes::Once(definition) => Some(*definition),
                _ => None,
            },
        }
    }
}
