//! Orders a set of simultaneous register copies.
//!
//! Needs physical registers, each written at most once. Guarantees that every destination ends up
//! with the old value of its source, and that nothing else changes but free registers and a dead SCC.
//! Vector copies move the active lanes only.

use crate::Result;
use crate::ir::{Function, Inst, Operand, RegFlags};
use crate::live_regs::LiveRegs;
use crate::spill_pseudo::build_spill;
use amdgpu_opcodes::{Opcode, SpillDirection, op};
use amdgpu_regs::{Feature, File, Reg, RegSet, Target};
use smallvec::SmallVec;

/// A copy of a half, a dword or an aligned pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Move {
    dst: Reg,
    src: Reg,
}

type Moves = SmallVec<[Move; 16]>;

/// The 16-bit registers that a short encoding can name.
pub(crate) const SHORT_HALVES: u16 = 256;

/// Appends to `out` instructions that do all `copies`, given as (destination, source), at once.
///
/// A copy may have any width, and a source may feed several destinations. The registers in `free`
/// may be overwritten; those that the copies name are ignored. A cycle is broken by a swap, through a
/// free register, or by three XORs. With no free register, a cycle through an AGPR goes through a new
/// spill slot, and so does a scalar one while SCC is live.
///
/// # Errors
///
/// If a vector register is copied to a scalar one, or if a register is written twice or is EXEC.
pub fn sequence(
    function: &mut Function,
    copies: &[(Reg, Reg)],
    free: &RegSet,
    scc_live: bool,
    out: &mut Vec<Inst>,
) -> Result<()> {
    let mut pending = normalize(function, copies)?;
    let mut written = LiveRegs::default();
    pending.iter().for_each(|copy| written.insert(copy.dst));
    // A copy whose source stays put can wait until the end, and till then its destination is free.
    let mut last = Moves::new();
    pending.retain(|copy| {
        let urgent = written.overlaps(copy.src);
        last.extend((!urgent).then_some(*copy));
        urgent
    });

    let mut emitter = Emitter { function, out, scc_live, done: Moves::new() };
    while emitter.copy_unblocked(&mut pending) {
        if split_one_of_mixed_width(&mut pending) {
            continue;
        }
        let mut free = *free;
        for &(dst, src) in copies {
            free.remove(dst);
            free.remove(src);
        }
        let still_read: RegSet = pending.iter().map(|copy| copy.src).collect();
        free.extend(
            last.iter().map(|copy| copy.dst).filter(|&dst| !dst.is_half() && !still_read.overlaps(dst)),
        );
        emitter.break_cycle(&mut pending, &free)?;
    }
    last.into_iter().for_each(|Move { dst, src }| emitter.copy(dst, src));
    Ok(())
}

/// Whether one instruction copies the two dwords that start at `src` to those that start at `dst`.
pub(crate) fn moves_pair(target: &Target, dst: Reg, src: Reg) -> bool {
    let starts_pair =
        |reg: Reg| reg.first_half().is_multiple_of(4) && !reg.is_agpr() && !reg.overlaps(Reg::M0);
    let has_move = dst.is_scalar() || has_mov_b64(target) || target.has(Feature::GFX90A_INSTS);
    has_move && starts_pair(dst) && starts_pair(src)
}

/// Whether the processor has `V_MOV_B64`.
pub(crate) fn has_mov_b64(target: &Target) -> bool {
    target.has(Feature::GFX940_INSTS) || target.has(Feature::GFX1250_INSTS)
}

/// Cuts the copies into dwords and halves, drops those that do nothing, and joins neighbours.
fn normalize(function: &Function, copies: &[(Reg, Reg)]) -> Result<Moves> {
    let mut moves = Moves::new();
    for &(dst, src) in copies {
        // Only a VGPR holds two 16-bit values; elsewhere a half stands for its dword.
        let by_half = dst.is_half() && dst.is_vgpr() && !src.is_agpr();
        let illegal = dst.halves() != src.halves()
            || dst.is_scalar() && src.is_vector()
            || !by_half && (dst.is_hi16() || src.is_hi16())
            || dst.overlaps(Reg::EXEC)
            || dst == Reg::SCC
            || src == Reg::SCC;
        if illegal {
            return Err(function.error(format_args!("a parallel copy can't move {src} to {dst}")));
        } else if by_half {
            moves.push(Move { dst, src });
        } else {
            moves.extend(dst.each_dword().zip(src.each_dword()).map(|(dst, src)| Move { dst, src }));
        }
    }
    moves.sort_unstable();
    moves.dedup();
    if let Some(pair) = moves.windows(2).find(|pair| pair[0].dst.overlaps(pair[1].dst)) {
        return Err(function.error(format_args!("a parallel copy writes {} twice", pair[1].dst)));
    }
    moves.retain(|copy| copy.dst != copy.src);
    for halves in [1, 2] {
        moves.dedup_by(|second, first| {
            let joined =
                Move { dst: resized(first.dst, 0, 2 * halves), src: resized(first.src, 0, 2 * halves) };
            let legal = match halves {
                1 => !first.dst.is_hi16() && !first.src.is_hi16(),
                _ => moves_pair(&function.target, first.dst, first.src),
            };
            let join = legal && joined.halved() == [*first, *second];
            if join {
                *first = joined;
            }
            join
        });
    }
    Ok(moves)
}

fn resized(reg: Reg, skip: u16, halves: u16) -> Reg {
    Reg::from_halves(reg.file(), reg.first_half() + skip, halves)
}

impl Move {
    fn halved(self) -> [Move; 2] {
        let halves = self.dst.halves() / 2;
        [0, halves]
            .map(|skip| Move { dst: resized(self.dst, skip, halves), src: resized(self.src, skip, halves) })
    }
}

/// Halves a copy of which a narrower one touches a part. When there is none and every copy is
/// blocked, the copies are disjoint cycles, each of one width.
fn split_one_of_mixed_width(pending: &mut Moves) -> bool {
    let narrowest = pending.iter().map(|copy| copy.dst.halves()).min().unwrap_or(0);
    let touches = |wide: &Move, narrow: &Move| {
        narrow.dst.halves() < wide.dst.halves()
            && (wide.dst.overlaps(narrow.src) || wide.src.overlaps(narrow.dst))
    };
    let divisible = |wide: &Move| wide.dst.dwords() == 2 || wide.dst.is_vgpr() && wide.src.is_vgpr();
    let mixed = |wide: &Move| {
        wide.dst.halves() > narrowest && divisible(wide) && pending.iter().any(|narrow| touches(wide, narrow))
    };
    let Some(index) = pending.iter().position(mixed) else { return false };
    let halves = pending.swap_remove(index).halved();
    pending.extend(halves);
    true
}

struct Emitter<'a> {
    function: &'a mut Function,
    out: &'a mut Vec<Inst>,
    scc_live: bool,
    /// The copies that were never blocked by a cycle. Each is a spare of its source's old value.
    done: Moves,
}

impl Emitter<'_> {
    fn emit(&mut self, opcode: Opcode, operands: &[Operand]) -> Inst {
        let inst = self.function.build(opcode, operands);
        self.out.push(inst);
        inst
    }

    fn copy(&mut self, dst: Reg, src: Reg) {
        self.emit(op::COPY, &[Operand::def(dst), Operand::read(src)]);
    }

    /// Does every copy whose destination is no longer needed. Returns whether any copy is left.
    fn copy_unblocked(&mut self, pending: &mut Moves) -> bool {
        while !pending.is_empty() {
            let mut read = LiveRegs::default();
            pending.iter().for_each(|copy| read.insert(copy.src));
            let before = pending.len();
            pending.retain(|copy| {
                let blocked = read.overlaps(copy.dst);
                if !blocked {
                    self.copy(copy.dst, copy.src);
                    self.done.push(*copy);
                }
                blocked
            });
            if pending.len() == before {
                return true;
            }
        }
        false
    }

    /// Does the copies of one cycle, or puts them back in a narrower form.
    fn break_cycle(&mut self, pending: &mut Moves, free: &RegSet) -> Result<()> {
        // Each register of the cycle takes the value of the next, and the last that of the first.
        let mut cycle = SmallVec::<[Reg; 8]>::new();
        let mut next = pending[0].dst;
        while let Some(index) = pending.iter().position(|copy| copy.dst == next) {
            cycle.push(next);
            next = pending.swap_remove(index).src;
        }
        let first = cycle[0];
        if next != first {
            return Err(self.function.error(format_args!("a cycle through {first} mixes halves and AGPRs")));
        }
        let swaps = (cycle.len() - 1) * usize::from(first.dwords());
        let can_swap = cycle.iter().all(|&reg| self.has_swap(reg));

        if let Some((index, spare)) =
            cycle.iter().enumerate().find_map(|(index, &reg)| Some((index, self.spare(reg)?)))
        {
            cycle.rotate_left(index);
            self.rotate(&cycle, spare);
        } else if let Some(temporary) = self.temporary(&cycle, free).filter(|_| !can_swap || swaps > 2) {
            // A swap takes as long as two moves, so a long cycle is cheaper this way.
            self.copy(temporary, first);
            self.rotate(&cycle, temporary);
        } else if first.dwords() == 2 && (first.is_vector() || self.scc_live) {
            let sources = cycle.iter().cycle().skip(1);
            pending.extend(cycle.iter().zip(sources).flat_map(|(&dst, &src)| Move { dst, src }.halved()));
        } else if cycle.iter().any(|reg| reg.is_agpr() || reg.is_scalar() && self.scc_live) {
            self.rotate_through_memory(&cycle)?;
        } else {
            cycle.windows(2).try_for_each(|pair| self.swap(pair[0], pair[1]))?;
        }
        Ok(())
    }

    /// A finished destination that holds the value of `reg` and can be copied back to its file.
    fn spare(&self, reg: Reg) -> Option<Reg> {
        let mut spares = self.done.iter().filter(|copy| copy.dst.is_vector() == reg.is_vector());
        spares.find_map(|copy| {
            copy.dst.sub(copy.src.sub_index_of(reg)?).filter(|spare| !spare.is_half() || spare.is_vgpr())
        })
    }

    /// A register that can hold the first value of `cycle` while the others move.
    fn temporary(&self, cycle: &[Reg], free: &RegSet) -> Option<Reg> {
        let (first, info) = (cycle[0], &self.function.info);
        let mut free = *free;
        if first.is_scalar() {
            // These are kept for sequences that nothing is inserted into.
            let in_cycle = |kept: &Reg| cycle.iter().any(|reg| reg.overlaps(*kept));
            let kept = [info.sgpr_for_exec_copy, info.long_branch_reserved_reg].into_iter().flatten();
            free.extend(kept.filter(|kept| self.scc_live && !in_cycle(kept)));
        } else if let Some(kept) = info.vgpr_for_agpr_copy {
            // Copies between AGPRs need it themselves.
            let next = cycle.iter().cycle().skip(1);
            let needed = cycle.iter().zip(next).any(|(dst, src)| dst.is_agpr() && src.is_agpr());
            if needed { free.remove(kept) } else { free.insert(kept) }
        }
        let files: &[File] = match first.file() {
            File::Vgpr if first.halves() != 2 => &[File::Vgpr],
            File::Vgpr | File::Agpr => &[File::Vgpr, File::Agpr],
            _ => &[File::Sgpr, File::Special],
        };
        let starts = files.iter().flat_map(|&file| free.iter_file(file));
        let mut fitting = starts
            .filter(|reg| reg.index().is_multiple_of(first.dwords()))
            .map(|reg| resized(reg, 0, first.halves()));
        fitting.find(|&reg| {
            free.contains(reg) && (reg.file() != File::Special || Reg::VCC.contains(reg) || reg == Reg::M0)
        })
    }

    /// Moves each value of `cycle` one place down; the first one is taken from `saved`.
    fn rotate(&mut self, cycle: &[Reg], saved: Reg) {
        let sources = cycle[1..].iter().chain([&saved]);
        cycle.iter().zip(sources).for_each(|(&dst, &src)| self.copy(dst, src));
    }

    /// No instruction combines an AGPR with another value, nor two SGPRs reversibly without writing SCC.
    /// With no register free, that leaves only memory.
    fn rotate_through_memory(&mut self, cycle: &[Reg]) -> Result<()> {
        let slot = self.function.frame.new_spill_slot(1);
        self.out.push(build_spill(self.function, SpillDirection::Save, cycle[0], slot, 0)?);
        cycle.windows(2).for_each(|pair| self.copy(pair[0], pair[1]));
        self.out.push(build_spill(self.function, SpillDirection::Restore, cycle[cycle.len() - 1], slot, 0)?);
        Ok(())
    }

    fn has_swap(&self, reg: Reg) -> bool {
        let target = &self.function.target;
        match reg.is_half() {
            true => target.uses_true16() && reg.first_half() < SHORT_HALVES,
            false => reg.is_vgpr() && target.has(Feature::GFX9_INSTS),
        }
    }

    fn swap(&mut self, a: Reg, b: Reg) -> Result<()> {
        let (read_a, read_b, none) = (Operand::read(a), Operand::read(b), Operand::Imm(0));
        if self.has_swap(a) && self.has_swap(b) {
            let opcode = if a.is_half() { op::V_SWAP_B16 } else { op::V_SWAP_B32 };
            self.emit(opcode, &[Operand::def(a), Operand::def(b), read_b, read_a]);
            return Ok(());
        }
        if a.is_half() && !self.function.target.uses_true16() {
            return Err(self.function.error(format_args!("can't swap {a} and {b}: no VGPR is free")));
        }
        for dst in [a, b, a].map(Operand::def) {
            if a.is_half() {
                self.emit(op::V_XOR_B16_t16_e64, &[dst, none, read_a, none, read_b, none]);
            } else if a.is_vector() {
                self.emit(op::V_XOR_B32_e32, &[dst, read_a, read_b]);
            } else {
                let opcode = if a.dwords() == 2 { op::S_XOR_B64 } else { op::S_XOR_B32 };
                let inst = self.emit(opcode, &[dst, read_a, read_b]);
                let scc = &mut self.function.operands_mut(inst)[3];
                *scc = scc.with(RegFlags::DEAD);
            }
        }
        Ok(())
    }
}
