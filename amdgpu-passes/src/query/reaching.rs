//! Finding the instruction that gave a register its value.

use crate::cfg::Cfg;
use crate::ir::{AnyReg, Block, Function, Inst, Operand, RegOperand};
use rustc_hash::FxHashSet;

/// The one instruction that last wrote all that `read` names, on every path to `position` in `block`.
/// `None` if paths disagree, if the last write is partial, or if the value comes from the caller.
/// The search visits only the blocks between the two.
#[doc(alias = "findReachingDef")]
pub fn find_reaching_def(
    function: &Function,
    cfg: &Cfg,
    block: Block,
    position: usize,
    read: RegOperand,
) -> Option<Inst> {
    let mut found = None;
    let mut seen = FxHashSet::default();
    let mut pending = vec![(block, position)];
    while let Some((block, end)) = pending.pop() {
        let earlier = function[block].insts.iter().take(end).rev();
        match { earlier }.find_map(|&inst| Some((inst, overwrites(function, inst, read)?))) {
            Some((inst, true)) if found.is_none_or(|other| other == inst) => found = Some(inst),
            Some(_) => return None,
            None if function.layout.first() == Some(&block) => return None,
            None => pending.extend(
                cfg.preds(block).iter().filter(|&&pred| seen.insert(pred)).map(|&pred| (pred, usize::MAX)),
            ),
        }
    }
    found
}

/// `None` if `inst` leaves `read` alone; otherwise whether it defines all of it.
fn overwrites(function: &Function, inst: Inst, read: RegOperand) -> Option<bool> {
    let span = |operand: RegOperand| match operand.sub {
        sub if sub.is_whole() => 0..u16::MAX,
        sub => sub.first_half()..sub.first_half() + sub.halves(),
    };
    let effects = function.operands(inst).iter().filter_map(|&operand| match (operand, read.reg) {
        (Operand::Reg(def), AnyReg::Phys(reg)) if def.is_def() => {
            def.phys().filter(|written| written.overlaps(reg)).map(|written| written.contains(reg))
        }
        (Operand::Reg(def), AnyReg::Virt(_)) if def.is_def() && def.reg == read.reg => {
            let (written, wanted) = (span(def), span(read));
            let overlaps = written.start < wanted.end && wanted.start < written.end;
            overlaps.then_some(written.start <= wanted.start && wanted.end <= written.end)
        }
        (_, AnyReg::Phys(reg)) => {
            function.preserved_by(operand).filter(|kept| !kept.contains(reg)).map(|_| false)
        }
        _ => None,
    });
    effects.max()
}
