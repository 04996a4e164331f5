//! Tidies a function after allocation.
//!
//! Needs physical registers and true live-in lists. Guarantees that no copy repeats one still in force
//! in its block, that every vector copy names EXEC, so that later passes don't move it across a change
//! of the mask, and that the updates of EXEC which end a block are plain instructions in their
//! shortest form. The blocks, their edges and their live-ins stay as they are.

mod fold_exec;

use crate::ir::{Block, Function, Inst, Operand};
use crate::known_copies::{KnownCopies, keep_alive};
use amdgpu_opcodes::op;
use amdgpu_regs::Reg;
use smallvec::SmallVec;

pub(crate) use fold_exec::without_terminator_mark;

/// How many copies are remembered: a bound on the time per instruction.
const REMEMBERED_COPIES: usize = 16;

/// Up to so many copies, comparing all pairs costs less than following the block's instructions.
const FEW_COPIES: usize = 32;

/// Runs the clean-up on `function`.
#[doc(alias = "SIFixVGPRCopies", alias = "SIOptimizeExecMasking")]
pub fn clean_up(function: &mut Function) {
    let mut known = KnownCopies::new(REMEMBERED_COPIES);
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        known.clear();
        tidy_copies(function, block, &mut known);
        fold_exec::fold_exec_updates(function, block);
    }
}

fn tidy_copies(function: &mut Function, block: Block, known: &mut KnownCopies) {
    let is_copy = |&inst: &Inst| function.opcode(inst) == op::COPY;
    let copies: SmallVec<[Inst; FEW_COPIES]> =
        function[block].insts.iter().copied().filter(is_copy).collect();
    copies.iter().for_each(|&copy| name_exec(function, copy));
    if may_repeat(function, &copies) {
        drop_repeats(function, block, known);
    }
}

/// Whether one of `copies` may do nothing, or two are between the same registers. In most blocks none is.
fn may_repeat(function: &Function, copies: &[Inst]) -> bool {
    if copies.len() > FEW_COPIES {
        return true;
    }
    let pairs: SmallVec<[_; FEW_COPIES]> =
        copies.iter().filter_map(|&copy| plain_copy(function, copy)).collect();
    let repeats = |(index, &(dst, src)): (usize, &(Reg, Reg))| {
        dst == src || pairs[..index].iter().any(|&earlier| earlier == (dst, src) || earlier == (src, dst))
    };
    pairs.iter().enumerate().any(repeats)
}

fn drop_repeats(function: &mut Function, block: Block, known: &mut KnownCopies) {
    let mut insts = std::mem::take(&mut function[block].insts);
    let mut kept = 0;
    for position in 0..insts.len() {
        let inst = insts[position];
        let copy = plain_copy(function, inst);
        if let Some((dst, src)) = copy {
            if dst == src {
                continue;
            }
            let repeats = |dst, src| known.held_by(dst).filter(|copy| copy.src.phys() == Some(src));
            if let Some(earlier) =
                repeats(dst, src).or_else(|| repeats(src, dst).filter(|_| dst.is_vector() == src.is_vector()))
            {
                keep_alive(function, &insts[earlier.position..kept], dst);
                continue;
            }
        }
        known.forget_written(function, inst);
        if let Some((dst, _)) = copy {
            known.record(dst, function.operands(inst)[1], kept);
        }
        insts[kept] = inst;
        kept += 1;
    }
    insts.truncate(kept);
    function[block].insts = insts;
}

/// The destination and source of a copy whose operands say nothing else about liveness.
fn plain_copy(function: &Function, inst: Inst) -> Option<(Reg, Reg)> {
    if function.opcode(inst) != op::COPY {
        return None;
    }
    let [dst, src, rest @ ..] = function.operands(inst) else { return None };
    let (dst, src) = (dst.phys()?, src.reg().filter(|src| src.reads())?.phys()?);
    let plain = rest.iter().all(|&operand| operand == Operand::implicit(Reg::EXEC));
    (plain && dst.halves() == src.halves() && dst != Reg::SCC && src != Reg::SCC).then_some((dst, src))
}

fn name_exec(function: &mut Function, copy: Inst) {
    let dst = function.operands(copy).first().and_then(|dst| dst.phys());
    if dst.is_some_and(Reg::is_vector) && !function.reads(copy, Reg::EXEC) {
        function.push_operand(copy, Operand::implicit(Reg::EXEC));
    }
}
