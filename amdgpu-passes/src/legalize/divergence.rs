//! Finds the instructions whose results may differ between lanes. Whatever isn't found is uniform,
//! so reading one lane of it is right.

use super::plan::{Role, Survey};
use crate::cfg::LoopId;
use crate::ir::{Inst, Operand};
use crate::query::{is_vector, named_operand};
use amdgpu_opcodes::{Encoding, Flags, OpName, op};
use amdgpu_regs::{ClassId, Reg};
use rustc_hash::FxHashSet;

impl Survey<'_> {
    /// For each instruction, whether it is divergent. A divergent scalar one can't stay as it is.
    pub(super) fn divergence(&self, roots: &[Inst], late_reads: &FxHashSet<(Inst, Inst)>) -> Vec<bool> {
        let sources = self
            .function
            .all_insts()
            .filter(|&inst| self.roles[inst] == Role::Vector && self.is_source(inst));
        let late = late_reads.iter().map(|&(_, user)| user).filter(|&user| self.roles[user] != Role::Fixed);
        self.flood(sources.chain(late).chain(roots.iter().copied()).collect(), |_| true)
    }

    /// Each vector definition in a divergent loop, with each of its readers outside. Lanes leave such
    /// a loop in different rounds, and each keeps the value of its own last round.
    pub(super) fn late_reads(&self) -> FxHashSet<(Inst, Inst)> {
        let (function, divergent_loops) = (self.function, self.divergent_loops());
        let mut reads = FxHashSet::default();
        for &block in &function.layout {
            let Some(inner) = self.loops.around(block).find(|id| divergent_loops.contains(id)) else {
                continue;
            };
            let outside =
                |user: &Inst| self.uses.block(*user).is_some_and(|block| !self.loops.contains(inner, block));
            for &def in &function[block].insts {
                let results = function
                    .reg_operands(def)
                    .filter(|&reg| reg.is_def() && is_vector(function, Operand::Reg(reg)));
                let users = results.filter_map(|reg| reg.virt()).flat_map(|reg| self.uses.readers(reg));
                reads.extend(users.map(|(user, _)| user).filter(outside).map(|user| (def, user)));
            }
        }
        reads
    }

    fn divergent_loops(&self) -> FxHashSet<LoopId> {
        let function = self.function;
        let on_exec = |&inst: &Inst| {
            matches!(
                function.opcode(inst),
                op::SI_LOOP | op::SI_WATERFALL_LOOP | op::S_CBRANCH_EXECNZ | op::S_CBRANCH_EXECZ
            )
        };
        let blocks = function.layout.iter().copied();
        let latches = blocks
            .filter(|&block| function[block].insts[function.first_terminator(block)..].iter().any(on_exec));
        latches.filter_map(|block| self.loops.innermost(block)).collect()
    }

    /// Whether the results of a vector instruction can differ between lanes when its operands don't.
    fn is_source(&self, inst: Inst) -> bool {
        const CROSS_LANE: Encoding = Encoding::DPP
            .union(Encoding::MAI)
            .union(Encoding::WMMA)
            .union(Encoding::SWMMAC)
            .union(Encoding::VINTRP)
            .union(Encoding::VINTERP)
            .union(Encoding::LDSDIR)
            .union(Encoding::NEVER_UNIFORM);
        let (function, opcode) = (self.function, self.function.opcode(inst));
        let untracked = function.reg_operands(inst).filter(|operand| !operand.is_def()).any(|operand| {
            match operand.phys() {
                Some(reg) => reg.is_vector() || Reg::VCC.overlaps(reg),
                None => operand.virt().is_some_and(|reg| function.vregs[reg].class == Some(ClassId::VREG_1)),
            }
        });
        if untracked || opcode.is(CROSS_LANE) || opcode.has(Flags::CONVERGENT | Flags::MAY_STORE) {
            return true;
        }
        match opcode {
            op::COPY | op::REG_SEQUENCE | op::INSERT_SUBREG | op::IMPLICIT_DEF => false,
            // Each lane has its own scratch, and may have its own place in LDS.
            _ if opcode.has(Flags::MAY_LOAD) => {
                let memory = function.text.get(function[inst].memory);
                let shared = opcode.is(Encoding::FLAT_GLOBAL)
                    || opcode.is(Encoding::DS | Encoding::BUFFER)
                        && !memory.is_empty()
                        && !memory.contains("addrspace 5");
                !shared || opcode.name().contains("ADDTID")
            }
            _ if opcode.is(Encoding::VALU) => {
                self.mask_source(inst).is_some_and(|mask| !self.is_tracked_mask(mask))
            }
            _ => true,
        }
    }

    /// The operand from which a select or a carry takes one bit for each lane.
    pub(super) fn mask_source(&self, inst: Inst) -> Option<Operand> {
        let (function, opcode) = (self.function, self.function.opcode(inst));
        let class = opcode.operands()[opcode.operand_index(OpName::src2)?].class(&function.target)?;
        named_operand(function, inst, OpName::src2).filter(|_| function.target.class(class).is_sgpr())
    }

    /// Whether `mask` has the same bit in all active lanes unless its definition is divergent.
    fn is_tracked_mask(&self, mask: Operand) -> bool {
        let function = self.function;
        self.uses.def(mask).is_some_and(|def| match self.roles[def] {
            Role::SccToMask => true,
            Role::Vector => function.opcode(def).is(Encoding::VALU),
            _ => false,
        })
    }
}
