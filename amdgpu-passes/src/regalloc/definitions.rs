//! Which dwords of virtual registers are written just once, and where.
//!
//! Such a dword holds the same value wherever it is read, so it can stand in for a copy of itself, or be
//! an input to a recomputation.

use super::analysis::flow::BlockOrder;
use super::bank::Homes;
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

#[derive(Debug)]
pub struct Definitions {
    /// Where each register's dwords start in `dwords`; 0 for one that is never written.
    starts: Vec<u32>,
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
        let mut dwords = Vec::with_capacity(3 * function.inst_count() / 2);
        dwords.push(Writes::Never);
        let mut found = Self { starts: vec![0; function.vregs.len()], dwords };
        for &block in &order.blocks {
            for &inst in &function[block].insts {
                for (operand, vreg) in homes.results(function, inst) {
                    found.record(operand, vreg, width(function, vreg), inst, block);
                }
            }
        }
        found
    }

    #[inline]
    fn record(&mut self, operand: RegOperand, vreg: VReg, width: u16, inst: Inst, block: Block) {
        let once = Writes::Once(Definition { inst, block, first: operand.sub.channel() });
        let start = &mut self.starts[vreg.index()];
        let is_first = *start == 0;
        if is_first {
            *start = self.dwords.len() as u32;
            let writes = if operand.sub.is_whole() { once } else { Writes::Never };
            (0..width).for_each(|_| self.dwords.push(writes));
        }
        if is_first && operand.sub.is_whole() {
            return;
        }
        let dwords = &mut self.dwords[*start as usize..][..width.into()];
        if !is_first && operand.flags.contains(RegFlags::UNDEF) {
            dwords.fill(Writes::Often);
        }
        let own = if operand.sub.is_whole() { width } else { operand.sub.dwords() };
        for writes in dwords.iter_mut().skip(operand.sub.channel().into()).take(own.into()) {
            let is_new = matches!(writes, Writes::Never) && operand.sub.halves() != 1;
            *writes = if is_new { once } else { Writes::Often };
        }
    }

    /// The one instruction that writes dword `dword` of `vreg`.
    #[inline]
    pub fn only(&self, vreg: VReg, dword: u16) -> Option<Definition> {
        let start = *self.starts.get(vreg.index()).filter(|&&start| start != 0)?;
        if let Writes::Once(definition) = self.dwords.get(start as usize + usize::from(dword))? {
            Some(*definition)
        } else {
            None
        }
    }
}
