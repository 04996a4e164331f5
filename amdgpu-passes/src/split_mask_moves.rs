//! Splits the 64-bit moves that LLVM would take for the move of a 32-lane mask.
//!
//! Where a branch on VCC tests a mask that has just been set to 0 or -1, LLVM 22 folds the constant into the
//! branch and deletes its move, without a look at what else the move sets. Needs allocated code. Guarantees
//! that no such constant shares its move with another register.

use crate::ir::{Block, Function, Inst, Operand};
use crate::isa::op;
use amdgpu_regs::{Reg, RegSet};

pub(crate) fn split_mask_moves(function: &mut Function) {
    let branches_on_vcc = |&block: &Block| {
        let terminators = &function[block].insts[function.first_terminator(block)..];
        terminators
            .iter()
            .any(|&inst| matches!(function.opcode(inst), op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ))
    };
    if !function.target.is_wave32() || !function.layout.iter().any(branches_on_vcc) {
        return;
    }
    let (mut flows, mut moves) = (Vec::new(), Vec::new());
    for &block in &function.layout {
        for (position, &inst) in function[block].insts.iter().enumerate() {
            flows.extend(flow(function, inst));
            moves.extend(wide_mask_move(function, inst).map(|(pair, mask)| (block, position, pair, mask)));
        }
    }
    // LLVM merges blocks and forwards copies first, so neither the order nor the place of the flows matters.
    let (mut tested, mut known) = (RegSet::of(&[Reg::VCC]), RegSet::EMPTY);
    while !moves.is_empty() && tested != std::mem::replace(&mut known, tested) {
        tested.extend(flows.iter().filter(|&&(to, _)| known.overlaps(to)).map(|&(_, from)| from));
    }
    for &(block, position, pair, mask) in moves.iter().rev().filter(|found| tested.overlaps(found.2)) {
        let (inst, half) = (function[block].insts[position], |dword| [Operand::def(pair.dword(dword)), mask]);
        let high = function.build_for(inst, op::S_MOV_B32, &half(1));
        function.rebuild(inst, op::S_MOV_B32, &half(0));
        function[block].insts.insert(position + 1, high);
    }
}

/// The result and the source of a scalar copy, or of a mask's combination with EXEC.
fn flow(function: &Function, inst: Inst) -> Option<(Reg, Reg)> {
    let is_exec = |operand: &Operand| operand.phys() == Some(Reg::EXEC_LO);
    let (to, from) = match (function.opcode(inst), function.operands(inst)) {
        (op::COPY, [to, from, ..]) => (to, from),
        (op::S_AND_B32 | op::S_ANDN2_B32, [to, a, b, ..]) if is_exec(a) => (to, b),
        (op::S_AND_B32, [to, a, b, ..]) if is_exec(b) => (to, a),
        _ => return None,
    };
    to.phys().zip(from.phys()).filter(|(to, _)| to.is_scalar())
}

/// The result and the constant of a move that clears or sets two SGPRs.
fn wide_mask_move(function: &Function, inst: Inst) -> Option<(Reg, Operand)> {
    match (function.opcode(inst), function.operands(inst)) {
        (op::S_MOV_B64 | op::S_MOV_B64_IMM_PSEUDO, &[to, mask @ Operand::Imm(-1 | 0)]) => {
            Some((to.phys().filter(|&pair| pair != Reg::EXEC)?, mask))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::mir;

    #[test]
    fn a_mask_that_a_branch_tests_has_a_move_of_its_own() {
        let body = "
          bb.0:
            $sgpr8_sgpr9 = S_MOV_B64 -1
            $sgpr10_sgpr11 = S_MOV_B64 0
          bb.1:
            liveins: $sgpr8, $sgpr9, $sgpr10, $sgpr11
            $sgpr4 = COPY $sgpr9
            $vcc_lo = S_AND_B32 $exec_lo, $sgpr4, implicit-def dead $scc
            S_CBRANCH_VCCNZ %bb.1, implicit $vcc
          bb.2:
            liveins: $sgpr8, $sgpr10, $sgpr11
            S_ENDPGM 0, implicit $sgpr8, implicit $sgpr10_sgpr11";
        let mut function = mir::read_function(body, "gfx1100", "").unwrap();
        super::split_mask_moves(&mut function);
        let text = mir::body_text(&function);
        let moves: Vec<_> = text.lines().map(str::trim).filter(|line| line.contains("S_MOV")).collect();
        assert_eq!(moves, ["$sgpr8 = S_MOV_B32 -1", "$sgpr9 = S_MOV_B32 -1", "$sgpr10_sgpr11 = S_MOV_B64 0"]);
    }
}
