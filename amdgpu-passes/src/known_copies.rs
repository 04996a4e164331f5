//! Which registers still hold what was copied into them, along one block.

use crate::ir::{Function, Inst, Operand, RegFlags};
use amdgpu_regs::{Reg, RegSet};

/// A register that equals another register or a constant.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KnownCopy {
    pub dst: Reg,
    pub src: Operand,
    /// Where in the block the copy stands.
    pub position: usize,
}

impl KnownCopy {
    /// Whether the two are known equal only in the lanes that were active.
    fn is_vector(&self) -> bool {
        self.dst.is_vector() || self.src.phys().is_some_and(Reg::is_vector)
    }
}

/// The latest copies whose two sides haven't changed since. For a vector register that includes EXEC.
#[derive(Debug)]
pub(crate) struct KnownCopies {
    copies: Vec<KnownCopy>,
    capacity: usize,
    /// At least the registers that the copies depend on, so that most writes cost one test.
    watched: RegSet,
}

impl KnownCopies {
    pub fn new(capacity: usize) -> Self {
        Self { copies: Vec::new(), capacity, watched: RegSet::EMPTY }
    }

    pub fn clear(&mut self) {
        if !self.copies.is_empty() {
            self.copies.clear();
            self.watched = RegSet::EMPTY;
        }
    }

    /// Notes that `dst` now equals `src`. Call it after [`forget_written`](Self::forget_written).
    pub fn record(&mut self, dst: Reg, src: Operand, position: usize) {
        let src = match src {
            Operand::Imm(_) => src,
            Operand::Reg(read) if read.reads() => match read.phys() {
                Some(reg) if !reg.overlaps(dst) && is_steady(reg) => Operand::read(reg),
                _ => return,
            },
            _ => return,
        };
        if self.copies.len() == self.capacity {
            self.copies.remove(0);
        }
        let copy = KnownCopy { dst, src, position };
        self.watched
            .extend([Some(dst), src.phys(), copy.is_vector().then_some(Reg::EXEC)].into_iter().flatten());
        self.copies.push(copy);
    }

    /// The copy that `dst` still holds.
    pub fn held_by(&self, dst: Reg) -> Option<KnownCopy> {
        self.watched.overlaps(dst).then(|| self.copies.iter().rev().find(|copy| copy.dst == dst).copied())?
    }

    /// Drops the copies that `inst` makes untrue.
    #[inline]
    pub fn forget_written(&mut self, function: &Function, inst: Inst) {
        if self.copies.is_empty() {
            return;
        }
        for operand in function.operands(inst) {
            match operand {
                Operand::Reg(operand) if operand.is_def() => {
                    if let Some(reg) = operand.phys().filter(|&reg| self.watched.overlaps(reg)) {
                        self.forget(reg);
                    }
                }
                Operand::Mask(_) | Operand::CustomMask(_) => self.clear(),
                _ => {}
            }
        }
    }

    /// Drops the copies that a write of `reg` makes untrue.
    pub fn forget(&mut self, reg: Reg) {
        let exec = reg.overlaps(Reg::EXEC);
        self.copies.retain(|copy| {
            let source = copy.src.phys().is_some_and(|src| src.overlaps(reg));
            !(source || copy.dst.overlaps(reg) || exec && copy.is_vector())
        });
        if !reg.is_half() {
            self.watched.remove(reg);
        }
    }
}

/// Whether `reg` changes only when an operand says so, unlike the hardware's status registers.
fn is_steady(reg: Reg) -> bool {
    reg.file() != amdgpu_regs::File::Special
        || [Reg::VCC, Reg::EXEC, Reg::M0].iter().any(|steady| steady.contains(reg))
}

/// Takes the marks that end the life of `reg` off `insts`, so that it can be read after them.
pub(crate) fn keep_alive(function: &mut Function, insts: &[Inst], reg: Reg) {
    for &inst in insts {
        for operand in function.operands_mut(inst).iter_mut().filter_map(Operand::reg_mut) {
            if operand.phys().is_some_and(|named| named.overlaps(reg)) {
                operand.flags -= RegFlags::KILLED | RegFlags::DEAD;
            }
        }
    }
}
