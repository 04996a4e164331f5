//! Tidies the allocated function: drops what was erased, and joins dword copies again where that pays.

use super::constants::constant_dword;
use super::edits::{is_erased, undefine};
use crate::ir::{AnyReg, Function, Inst, Operand, Properties, RegFlags};
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::{Feature, File, Reg};

pub fn finish(function: &mut Function) {
    let wide_vector_moves =
        function.target.has(Feature::GFX90A_INSTS) || function.target.has(Feature::GFX1250_INSTS);
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let mut insts = std::mem::take(&mut function[block].insts);
        let mut kept: usize = 0;
        for position in 0..insts.len() {
            let inst = insts[position];
            let previous = kept.checked_sub(1).map(|last| insts[last]);
            let is_gone = match function.opcode(inst) {
                op::KILL => is_erased(function, inst),
                op::COPY if has_undefined_source(function, inst) => {
                    undefine(function, inst);
                    false
                }
                op::COPY => {
                    previous.is_some_and(|first| join_copies(function, first, inst, wide_vector_moves))
                }
                op::S_MOV_B32 => {
                    previous.is_some_and(|first| join_constants(function, first, inst, op::S_MOV_B64))
                }
                op::V_MOV_B32_e32 if wide_vector_moves => {
                    previous.is_some_and(|first| join_constants(function, first, inst, op::V_MOV_B64_PSEUDO))
                }
                _ => false,
            };
            if is_gone {
                continue;
            }
            insts[kept] = inst;
            kept += 1;
        }
        insts.truncate(kept);
        function[block].insts = insts;
    }
    function.vregs.clear();
    function.live_ins.iter_mut().for_each(|(_, vreg)| *vreg = None);
    function.properties =
        (function.properties - Properties::IS_SSA) | Properties::NO_VREGS | Properties::NO_PHIS;
}

fn has_undefined_source(function: &Function, copy: Inst) -> bool {
    function.operands(copy).get(1).and_then(|from| from.reg()).is_some_and(|from| !from.reads())
}

/// The aligned pair that `a` and `b` are, in either order.
fn pair(a: Reg, b: Reg) -> Option<Reg> {
    (a.file() == b.file() && a.index() ^ 1 == b.index()).then(|| Reg::new(a.file(), a.index() & !1, 2))
}

/// Widens the move `first` to an `opcode` that does the work of `second` too, if they make one inline constant.
#[inline(never)]
fn join_constants(function: &mut Function, first: Inst, second: Inst, opcode: Opcode) -> bool {
    if function.opcode(first) != function.opcode(second) {
        return false;
    }
    let facts = |inst: Inst| function.operands(inst)[0].phys().zip(constant_dword(function, inst, 0)?.imm());
    let (Some(a), Some(b)) = (facts(first), facts(second)) else { return false };
    let (low, high) = if a.0.index() < b.0.index() { (a.1, b.1) } else { (b.1, a.1) };
    let both = pair(a.0, b.0)
        .filter(|both| both.file() != File::Special && (-16..=64).contains(&low) && high == low >> 32);
    both.inspect(|&both| function.rebuild(first, opcode, &[Operand::def(both), Operand::Imm(low)])).is_some()
}

fn dword_copy(function: &Function, inst: Inst) -> Option<(Reg, Reg)> {
    let [to, from, rest @ ..] = function.operands(inst) else { return None };
    let (to, from) = (to.phys()?, from.phys()?);
    let plain = function.opcode(inst) == op::COPY
        && rest.iter().all(|operand| operand.reg().is_some_and(|reg| !reg.is_def()));
    (plain && to.halves() == 2 && from.halves() == 2).then_some((to, from))
}

/// Widens the copy `first` to do the work of `second` too, if one 64-bit move can.
#[inline(never)]
fn join_copies(function: &mut Function, first: Inst, second: Inst, wide_vector_moves: bool) -> bool {
    let (Some(a), Some(b)) = (dword_copy(function, first), dword_copy(function, second)) else {
        return false;
    };
    let (Some(to), Some(from)) = (pair(a.0, b.0), pair(a.1, b.1)) else { return false };
    let exists = match (to.file(), from.file()) {
        (File::Sgpr, File::Sgpr) => true,
        (File::Vgpr, File::Sgpr | File::Vgpr) => wide_vector_moves,
        _ => false,
    };
    if !exists || a.0.index() % 2 != a.1.index() % 2 {
        return false;
    }
    for (operand, reg) in function.operands_mut(first).iter_mut().filter_map(Operand::reg_mut).zip([to, from])
    {
        (operand.reg, operand.flags) = (AnyReg::Phys(reg), operand.flags & RegFlags::DEF);
    }
    true
}
