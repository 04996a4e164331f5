//! Which dwords of virtual registers are written just once, and where.
//!
//! Such a dword holds the same value wherever it is read, so it can stand in for a copy of itself, or be
//! an input to a recomputation.

use super::analysis::flow::BlockOrder;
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
    pub fn new(function: &Function, order: &BlockOrder) -> Self {
        let mut found = Self { starts: vec![0; function.vregs.len()], dwords: vec![Writes::Never] };
        for &block in &order.blocks {
            for &inst in &function[block].insts {
                for operand in function.reg_operands(inst).filter(|operand| operand.is_def()) {
                    found.record(function, operand, inst, block);
                }
            }
        }
        found
    }

    #[inline]
    fn record(&mut self, function: &Function, operand: RegOperand, inst: Inst, block: Block) {
        let Some(vreg) = operand.virt() else { return };
        let (width, own) = (width(function, vreg), dwords_of(function, operand, vreg));
        let is_first = self.starts[vreg.index()] == 0;
        if is_first {
            self.starts[vreg.index()] = self.dwords.len() as u32;
            self.dwords.extend(std::iter::repeat_n(Writes::Never, width.into()));
        }
        let dwords = &mut self.dwords[self.starts[vreg.index()] as usize..][..width.into()];
        if !is_first && operand.flags.contains(RegFlags::UNDEF) {
            dwords.fill(Writes::Often);
        }
        for writes in dwords.iter_mut().take(own.end.into()).skip(own.start.into()) {
            let is_whole_dword = operand.sub.halves() != 1;
            *writes = match writes {
                Writes::Never if is_whole_dword => Writes::Once(Definition { inst, block, first: own.start }),
                _ => Writes::Often,
            };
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
