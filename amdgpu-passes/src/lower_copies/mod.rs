//! Turns copies, and the other pseudo instructions that outlive allocation, into real instructions.
//!
//! Needs physical registers and true live-in lists. Guarantees that no `COPY` is left, that no write
//! of M0 repeats what it holds, and that nothing changes but the destinations and, for copies into
//! AGPRs that must pass through a VGPR, VGPRs that are dead.

mod copy;
mod pseudos;
mod relay;

use crate::ir::{Block, Function, Inst, InstFlags, Operand, RegFlags};
use crate::known_copies::KnownCopies;
use crate::{Error, Result};
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::Reg;
use relay::Relay;
pub(crate) use relay::needs_relay;
use smallvec::SmallVec;

/// Runs the pass on `function`.
///
/// # Errors
///
/// If no instruction can do a copy, such as one from a VGPR to an SGPR, or if a register is virtual.
#[doc(alias = "ExpandPostRAPseudos", alias = "expandPostRAPseudo")]
pub fn lower_copies(function: &mut Function) -> Result<()> {
    expand(function, false)
}

/// The part of [`lower_copies`] that the checker can prove: it leaves all pseudos but `COPY` alone.
pub fn lower_only_copies(function: &mut Function) -> Result<()> {
    expand(function, true)
}

fn expand(function: &mut Function, only_copies: bool) -> Result<()> {
    let Some(origin) = function.all_insts().next() else { return Ok(()) };
    let relay = Relay::if_needed(function);
    let mut expander =
        Expander { function, origin, out: Vec::new(), m0: KnownCopies::new(1), relay, only_copies };
    (0..expander.function.layout.len())
        .try_for_each(|index| expander.lower_block(expander.function.layout[index]))
}

/// Builds the new instruction list of one block at a time.
struct Expander<'a> {
    function: &'a mut Function,
    /// The instruction being replaced.
    origin: Inst,
    out: Vec<Inst>,
    m0: KnownCopies,
    relay: Option<Relay>,
    only_copies: bool,
}

impl Expander<'_> {
    fn lower_block(&mut self, block: Block) -> Result<()> {
        self.m0.clear();
        if let Some(relay) = &mut self.relay {
            relay.enter(self.function, block);
        }
        self.out.clear();
        for position in 0..self.function[block].insts.len() {
            self.origin = self.function[block].insts[position];
            if self.rewrites_m0() {
                continue;
            }
            let first = self.out.len();
            if self.function.opcode(self.origin) == op::COPY {
                self.lower_copy()?
            } else if self.only_copies {
                self.keep_pseudo()
            } else {
                self.lower_pseudo()?
            }
            for position in first..self.out.len() {
                self.observe(position);
            }
        }
        std::mem::swap(&mut self.function[block].insts, &mut self.out);
        Ok(())
    }

    fn keep_pseudo(&mut self) {
        self.out.push(self.origin);
        match (self.function.opcode(self.origin), &mut self.relay) {
            (op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM, Some(relay)) => relay.set_whole_wave(true),
            (op::EXIT_STRICT_WWM | op::EXIT_STRICT_WQM, Some(relay)) => relay.set_whole_wave(false),
            _ => {}
        }
    }

    /// The source of a move to M0 that does nothing else.
    fn source_of_m0(&self, inst: Inst) -> Option<Operand> {
        match (self.function.opcode(inst), self.function.operands(inst)) {
            (op::COPY | op::S_MOV_B32, &[dst, src]) if dst.phys() == Some(Reg::M0) => Some(src),
            _ => None,
        }
    }

    fn rewrites_m0(&self) -> bool {
        let Some((src, held)) =
            self.source_of_m0(self.origin).and_then(|src| Some((src, self.m0.held_by(Reg::M0)?)))
        else {
            return false;
        };
        held.src == src.phys().map_or(src, Operand::read)
    }

    fn observe(&mut self, position: usize) {
        let inst = self.out[position];
        self.m0.forget_written(self.function, inst);
        if let Some(src) = self.source_of_m0(inst) {
            self.m0.record(Reg::M0, src, position);
        }
        if let Some(relay) = &mut self.relay {
            relay.observe(self.function, inst, position);
        }
    }

    fn emit(&mut self, opcode: Opcode, explicit: &[Operand]) -> Inst {
        let inst = self.function.build_for(self.origin, opcode, explicit);
        self.function[inst].flags = self.function[self.origin].flags & InstFlags::BUNDLED;
        self.out.push(inst);
        inst
    }

    /// Keeps the instruction being replaced, with another opcode.
    fn keep_as(&mut self, opcode: Opcode) {
        self.function[self.origin].opcode = opcode;
        self.out.push(self.origin);
    }

    /// Adds an operand to the latest instruction.
    fn append(&mut self, operand: Operand) {
        if let Some(&last) = self.out.last() {
            self.function.push_operand(last, operand);
        }
    }

    fn error(&self, message: impl std::fmt::Display) -> Error {
        self.function.error_at(self.origin, message)
    }

    /// The first `N` operands of the instruction being replaced.
    fn operands<const N: usize>(&self) -> Result<[Operand; N]> {
        self.function
            .operands(self.origin)
            .first_chunk()
            .copied()
            .ok_or_else(|| self.error("an operand is missing"))
    }

    fn phys(&self, operand: Operand) -> Result<Reg> {
        operand.phys().ok_or_else(|| self.error("expected a physical register"))
    }

    /// Ties the instructions from `first` on into a bundle, so that nothing is scheduled among them.
    fn bundle(&mut self, first: usize) {
        let (mut written, mut read) = (SmallVec::<[Reg; 8]>::new(), SmallVec::<[Operand; 8]>::new());
        for &inst in &self.out[first..] {
            self.function[inst].flags |= InstFlags::BUNDLED;
            for operand in self.function.operands_mut(inst).iter_mut().filter_map(Operand::reg_mut) {
                let Some(reg) = operand.phys().filter(|_| !operand.is_def()) else { continue };
                if written.iter().any(|written| written.contains(reg)) {
                    operand.flags |= RegFlags::INTERNAL;
                } else if read.iter().all(|read| read.phys() != Some(reg)) {
                    read.push(
                        Operand::implicit(reg).with(operand.flags & (RegFlags::UNDEF | RegFlags::KILLED)),
                    );
                }
            }
            for reg in self
                .function
                .reg_operands(inst)
                .filter(|operand| operand.is_def())
                .filter_map(|def| def.phys())
            {
                written.extend((!written.contains(&reg)).then_some(reg));
            }
        }
        read.insert_many(0, written.into_iter().map(Operand::implicit_def));
        let header = self.function.build_for(self.origin, op::BUNDLE, &read);
        self.out.insert(first, header);
    }
}
