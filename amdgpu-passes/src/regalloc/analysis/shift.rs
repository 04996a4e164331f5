//! Keeps an analysis true while another bank adds its code.

use super::Analysis;
use crate::ir::{EntityRef, Function};

impl Analysis {
    /// Moves every position past the instructions that have been inserted since, none of which concerns
    /// this bank. A new block can't be made up for.
    pub fn shifted(mut self: Box<Self>, function: &Function) -> Option<Box<Self>> {
        let (known_insts, known_blocks) = self.extent;
        if known_blocks != function.blocks.len() {
            return None;
        }
        if known_insts == function.inst_count() {
            return Some(self);
        }
        // Where each old position of the current block is now.
        let mut moved = Vec::new();
        for (id, node) in (0..).zip(&mut self.flow.nodes) {
            let insts = &function[node.block].insts;
            if node.insts.start == 0 {
                moved.clear();
                let old = (0u32..).zip(insts).filter(|(_, inst)| inst.index() < known_insts);
                moved.extend(old.map(|(position, _)| position).chain([insts.len() as u32]));
            }
            if moved.len() > insts.len() {
                continue;
            }
            let before = |position: u32| moved[position as usize];
            let after = |end: u32| end.checked_sub(1).map_or(0, |last| before(last) + 1);
            node.insts = after(node.insts.start)..after(node.insts.end);
            (node.head, node.tail) = (after(node.head), before(node.tail));
            let ops = self.program.ops_of(id);
            let [entry, others @ ..] = &mut self.program.ops[ops.start as usize..ops.end as usize] else {
                continue;
            };
            entry.at = node.head..node.head;
            others.iter_mut().for_each(|op| op.at = before(op.at.start)..after(op.at.end));
        }
        self.extent.0 = function.inst_count();
        Some(self)
    }
}
