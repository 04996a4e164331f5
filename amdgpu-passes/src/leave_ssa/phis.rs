//! Replaces phis with copies.
//!
//! Each phi gets a register of its own that every predecessor writes and that the phi's block copies
//! out. That needs no split edge, which a divergent edge can't have, and no order among the copies.
//! A predecessor writes before its terminators narrow EXEC, and the block reads after it has brought
//! its lanes back, so each lane carries the value of the edge that it took.

use crate::Result;
use crate::ir::{Block, Function, Inst, Operand, RegFlags};
use crate::isa::op;
use cranelift_entity::SecondaryMap;

/// `restores` says how many instructions after each block's phis bring lanes back.
pub(super) fn eliminate(function: &mut Function, restores: &SecondaryMap<Block, usize>) -> Result<()> {
    let mut outgoing: SecondaryMap<Block, Vec<Inst>> = SecondaryMap::new();
    for block in function.layout.clone() {
        let insts = std::mem::take(&mut function[block].insts);
        let (phis, rest) =
            insts.split_at(insts.iter().take_while(|&&inst| function.opcode(inst) == op::PHI).count());
        let (restoring, body) = rest.split_at(restores[block].max(leading_exec_writes(function, rest)));
        let (mut masks, mut others) = (Vec::new(), Vec::new());
        for &phi in phis {
            let operands = function.operands(phi).to_vec();
            let class = operands.first().and_then(|result| function.vregs[result.virt()?].class);
            let class = class.ok_or_else(|| function.error_at(phi, "the result has no register class"))?;
            let carrier = function.new_vreg(class);
            for input in operands[1..].chunks(2) {
                let &[value @ Operand::Reg(reg), Operand::Block(from)] = input else {
                    return Err(function.error_at(phi, "each input must be a register and a block"));
                };
                let copy = match reg.flags.contains(RegFlags::UNDEF) {
                    true => function.build_for(phi, op::IMPLICIT_DEF, &[Operand::def(carrier)]),
                    false => function.build_for(phi, op::COPY, &[Operand::def(carrier), value]),
                };
                outgoing[from].push(copy);
            }
            let copy = function.build_for(phi, op::COPY, &[operands[0], Operand::read(carrier)]);
            let reads_result =
                |&inst: &Inst| function.reg_operands(inst).any(|reg| reg.virt() == operands[0].virt());
            if restoring.iter().any(reads_result) { masks.push(copy) } else { others.push(copy) }
        }
        if let Some(&stray) = body.iter().find(|&&inst| function.opcode(inst) == op::PHI) {
            return Err(function.error_at(stray, "a phi must be at the top of its block"));
        }
        function[block].insts = [&masks, restoring, &others, body].concat();
    }
    for block in function.layout.clone() {
        let end = function.first_terminator(block);
        let is_source = |vreg| {
            outgoing[block]
                .iter()
                .any(|&copy| function.operands(copy).get(1).and_then(|o| o.virt()) == Some(vreg))
        };
        let defines_source =
            |inst| function.reg_operands(inst).any(|reg| reg.is_def() && reg.virt().is_some_and(is_source));
        if let Some(&inst) = function[block].insts[end..].iter().find(|&&inst| defines_source(inst)) {
            return Err(function.error_at(inst, "the result of this terminator can't feed a phi"));
        }
        function[block].insts.splice(end..end, std::mem::take(&mut outgoing[block]));
    }
    Ok(())
}

/// Mask code that the input already had at the top of a block, such as the end of a waterfall loop.
fn leading_exec_writes(function: &Function, insts: &[Inst]) -> usize {
    let restores = |&&inst: &&Inst| {
        let opcode = function.opcode(inst);
        let sets_exec = function
            .operands(inst)
            .first()
            .is_some_and(|result| result.phys() == Some(function.target.exec()));
        sets_exec && matches!(opcode, op::S_MOV_B32 | op::S_MOV_B64 | op::S_OR_B32 | op::S_OR_B64)
    };
    insts.iter().take_while(restores).count()
}
