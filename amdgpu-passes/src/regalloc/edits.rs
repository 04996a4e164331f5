//! Instructions to add to a function, collected while positions are still in use and applied at once.

use super::analysis::program::{OpKind, Program};
use crate::ir::{Block, BlockData, Edge, EntityRef, Function, Inst, LiveIn, Operand};
use amdgpu_opcodes::{Flags, op};

/// The order of what is added at one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    /// Belongs to the instruction before the position.
    AfterPrevious,
    /// Frees a register.
    Store,
    /// Fills or moves a register.
    Load,
    /// Must see all the rest.
    Last,
}

/// Code for an edge that needs a block of its own.
#[derive(Clone, Debug)]
pub struct EdgeCode {
    pub from: Block,
    pub to: Block,
    pub insts: Vec<Inst>,
    pub live_ins: Vec<LiveIn>,
}

#[derive(Clone, Debug, Default)]
pub struct Edits {
    inserts: Vec<(Block, u32, Turn, Inst)>,
    edges: Vec<EdgeCode>,
}

impl Edits {
    /// Adds `inst` before the instruction at `position`, and after what has the same turn there already.
    pub fn insert(&mut self, block: Block, position: u32, turn: Turn, inst: Inst) {
        self.inserts.push((block, position, turn, inst));
    }

    pub fn on_edge(&mut self, code: EdgeCode) {
        self.edges.push(code);
    }

    pub fn is_empty(&self) -> bool {
        self.inserts.is_empty() && self.edges.is_empty()
    }

    /// Applies the edits; returns whether they have added a block.
    pub fn apply(mut self, function: &mut Function) -> bool {
        self.inserts.sort_by_key(|&(block, position, turn, _)| (block, position, turn));
        for group in self.inserts.chunk_by(|a, b| a.0 == b.0) {
            let block = group[0].0;
            let terminators = function.first_terminator(block) as u32;
            let old = std::mem::take(&mut function[block].insts);
            // What must follow a terminator goes on each way out.
            let (inside, after) = group.split_at(group.partition_point(|insert| insert.1 <= terminators));
            let mut insts = Vec::with_capacity(old.len() + group.len());
            let mut copied = 0;
            for &(_, position, _, inst) in inside {
                insts.extend_from_slice(&old[copied..position as usize]);
                insts.push(inst);
                copied = position as usize;
            }
            insts.extend_from_slice(&old[copied..]);
            function[block].insts = insts;
            for index in (0..function[block].succs.len()).filter(|_| !after.is_empty()) {
                let to = function[block].succs[index].to;
                let insts = after
                    .iter()
                    .map(|insert| if index == 0 { insert.3 } else { function.clone_inst(insert.3) })
                    .collect();
                self.edges.push(EdgeCode { from: block, to, insts, live_ins: function[to].live_ins.clone() });
            }
        }
        if self.edges.is_empty() {
            return false;
        }
        self.edges.sort_by_key(|code| code.from);
        let old = std::mem::take(&mut function.layout);
        for (index, &block) in old.iter().enumerate() {
            function.layout.push(block);
            let own = &self.edges[self.edges.partition_point(|code| code.from < block)..];
            for code in own.iter().take_while(|code| code.from == block) {
                split_edge(function, code, old.get(index + 1).copied());
            }
        }
        true
    }
}

/// Appends a block for `code` to the layout, just after its source, whose successor there was `next`.
fn split_edge(function: &mut Function, code: &EdgeCode, next: Option<Block>) {
    let last = function[code.from].insts.iter().rfind(|&&inst| !function.is_debug(inst));
    let falls_through = last.is_none_or(|&inst| !function.opcode(inst).has(Flags::BARRIER));
    if let Some(next) =
        next.filter(|&next| falls_through && function[code.from].succs.iter().any(|edge| edge.to == next))
    {
        let jump = function.build(op::S_BRANCH, &[Operand::Block(next)]);
        function[code.from].insts.push(jump);
    }
    let mut insts = code.insts.clone();
    insts.push(function.build(op::S_BRANCH, &[Operand::Block(code.to)]));
    let succs = vec![Edge { to: code.to, probability: Some(1 << 31) }];
    let middle = function.blocks.push(BlockData {
        insts,
        succs,
        live_ins: code.live_ins.clone(),
        ..BlockData::default()
    });
    function.layout.push(middle);
    for position in function.first_terminator(code.from)..function[code.from].insts.len() {
        let inst = function[code.from].insts[position];
        let targets =
            function.operands_mut(inst).iter_mut().filter(|operand| **operand == Operand::Block(code.to));
        targets.for_each(|operand| *operand = Operand::Block(middle));
    }
    function[code.from].succs.iter_mut().filter(|edge| edge.to == code.to).for_each(|edge| edge.to = middle);
}

/// Removes what has been added since the function had made `old_insts` instructions, but for the jumps
/// of the edges that were split for it.
pub fn remove_transfers(function: &mut Function, old_insts: usize) {
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&inst| inst.index() < old_insts || function.opcode(inst) == op::S_BRANCH);
        function[block].insts = insts;
    }
}

/// Turns `inst` into a placeholder that keeps its position until the end.
pub fn erase(function: &mut Function, inst: Inst) {
    function[inst].opcode = op::KILL;
    function.set_operands(inst, &[]);
}

/// Turns `inst` into an `IMPLICIT_DEF` of its first operand.
pub fn undefine(function: &mut Function, inst: Inst) {
    let result = function.operands(inst)[0];
    function[inst].opcode = op::IMPLICIT_DEF;
    function.set_operands(inst, &[result]);
}

/// Leaves of each dead operation only that its result is undefined.
pub fn undefine_dead(function: &mut Function, program: &Program) {
    for op in program.ops.iter().filter(|op| op.kind == OpKind::Dead) {
        undefine(function, op.inst);
    }
}

pub fn is_erased(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == op::KILL && function.operands(inst).is_empty()
}
