//! The choice for scalar code that only uniform vector values reach: move it to the vector unit, or
//! read the values into SGPRs. It is made for each connected group of such instructions.

use super::plan::{Role, Survey, first_result, is_forwarding, sets_lane_mode};
use super::valu::{Recipe, recipe};
use crate::ir::{EntityRef, Inst, Operand};
use crate::query::{is_scalar, is_vector, operand_bits};
use amdgpu_opcodes::{Encoding, op};

/// The instructions that each choice adds to a group, weighted by how often they run.
#[derive(Clone, Copy, Default)]
struct Costs {
    if_scalar: u64,
    if_vector: u64,
    /// The work that the vector unit is spared if the group stays.
    scalar_work: u64,
}

impl Costs {
    /// Scalar work runs beside other waves' vector work and holds no VGPR, so enough of it pays
    /// for one more instruction.
    fn favour_scalar(self) -> bool {
        const SCALAR_WORK_PER_INSTRUCTION: u64 = 4;
        self.if_scalar <= self.if_vector + self.scalar_work / SCALAR_WORK_PER_INSTRUCTION
    }
}

impl Survey<'_> {
    /// The vector registers that `inst` reads, but for constants, which a scalar move can make again.
    fn vector_inputs(&self, inst: Inst) -> impl Iterator<Item = Operand> + '_ {
        let reads = self.function.reg_operands(inst).filter(|operand| !operand.is_def()).map(Operand::Reg);
        reads.filter(|&input| {
            is_vector(self.function, input) && self.uses.constant(self.function, input).is_none()
        })
    }

    /// For each instruction, whether it moves.
    pub(super) fn choose_moves(&self, divergent: &[bool]) -> Vec<bool> {
        let function = self.function;
        let free = |inst: Inst| {
            !divergent[inst.index()]
                && matches!(self.roles[inst], Role::Forward | Role::Alu | Role::SccToMask)
        };
        let entries: Vec<Inst> = function
            .all_insts()
            .filter(|&inst| free(inst) && self.vector_inputs(inst).next().is_some())
            .collect();
        let reached = self.flood(entries.clone(), free);
        let mut stays = self.useful_as_scalar(&reached);
        for group in self.groups(&stays) {
            let costs = group.iter().fold(Costs::default(), |costs, &inst| self.add_costs(costs, inst));
            // A lane read inside whole-wave or whole-quad code could pick a lane that holds nothing.
            if !costs.favour_scalar() || group.iter().any(|&inst| sets_lane_mode(function.opcode(inst))) {
                group.iter().for_each(|inst| stays[inst.index()] = false);
            }
        }
        let mut pending = entries;
        pending.extend(function.all_insts().filter(|&inst| free(inst) && self.is_built_for_vector_use(inst)));
        let chosen = self.flood(pending, |inst| free(inst) && !stays[inst.index()]);
        chosen.iter().zip(divergent).map(|(chosen, divergent)| chosen | divergent).collect()
    }

    /// Whether `user` can only take operand `index` as a scalar, and won't move.
    fn demands_scalar(&self, user: Inst, index: usize) -> bool {
        let (function, opcode) = (self.function, self.function.opcode(user));
        match (self.roles[user], opcode.operands().get(index).and_then(|facts| facts.class(&function.target)))
        {
            (Role::Forward | Role::Alu, _) => false,
            (_, Some(class)) => function.target.class(class).is_sgpr(),
            (_, None) => !is_forwarding(opcode) || is_scalar(function, function.operands(user)[0]),
        }
    }

    fn readers(&self, inst: Inst) -> impl Iterator<Item = (Inst, usize)> + '_ {
        first_result(self.function, inst).into_iter().flat_map(|result| self.uses.readers(result))
    }

    /// Those of `reached` that compute, or that lead to something scalar. The rest are mere copies.
    fn useful_as_scalar(&self, reached: &[bool]) -> Vec<bool> {
        let function = self.function;
        let useful = |inst| {
            self.roles[inst] != Role::Forward
                || self.readers(inst).any(|(user, at)| self.demands_scalar(user, at))
        };
        let mut pending: Vec<Inst> =
            function.all_insts().filter(|&inst| reached[inst.index()] && useful(inst)).collect();
        let mut marked = vec![false; reached.len()];
        while let Some(inst) = pending.pop() {
            if reached[inst.index()] && !std::mem::replace(&mut marked[inst.index()], true) {
                pending.extend(self.producers(inst));
            }
        }
        marked
    }

    fn producers(&self, inst: Inst) -> impl Iterator<Item = Inst> + '_ {
        let defs = self.function.operands(inst).iter().filter_map(|&operand| self.uses.def(operand));
        defs.chain(self.uses.scc_def(inst))
    }

    /// The connected parts of `members`.
    fn groups(&self, members: &[bool]) -> Vec<Vec<Inst>> {
        let mut left = members.to_vec();
        let mut groups = Vec::new();
        for first in self.function.all_insts().filter(|inst| members[inst.index()]) {
            let (mut group, mut pending) = (Vec::new(), vec![first]);
            while let Some(inst) = pending.pop() {
                if std::mem::replace(&mut left[inst.index()], false) {
                    group.push(inst);
                    pending.extend(self.producers(inst));
                    self.for_each_follower(inst, |user| pending.push(user));
                }
            }
            groups.extend(Some(group).filter(|group| !group.is_empty()));
        }
        groups
    }

    fn add_costs(&self, mut costs: Costs, inst: Inst) -> Costs {
        let function = self.function;
        let weight = |inst| self.uses.block(inst).map_or(1, |block| u64::from(self.loops.weight(block)));
        let dwords =
            |operand: Operand| operand_bits(function, operand).map_or(1, |bits| u64::from(bits.div_ceil(32)));
        let own = weight(inst);
        costs.if_scalar += own * self.vector_inputs(inst).map(dwords).sum::<u64>();
        if self.roles[inst] == Role::Alu {
            let splits = matches!(recipe(&function.target, function.opcode(inst)), Some(Recipe::Halves(_)));
            costs.if_vector += own * u64::from(splits);
            costs.scalar_work += own;
        }
        if let Some(result) = first_result(function, inst).filter(|_| self.roles[inst] != Role::SccToMask) {
            let hottest = |test: &dyn Fn(Inst, usize) -> bool| {
                let users = self.uses.readers(result).filter(|&(user, index)| test(user, index));
                users.map(|(user, _)| weight(user)).max().unwrap_or(0) * dwords(Operand::read(result))
            };
            costs.if_vector += hottest(&|user, index| self.demands_scalar(user, index));
            costs.if_scalar += hottest(&|user, _| self.needs_vector_copy(user));
        }
        costs
    }

    /// Whether `user` puts its source in a vector register for an operand that couldn't be scalar.
    fn needs_vector_copy(&self, user: Inst) -> bool {
        let function = self.function;
        let on_valu = |(reader, _)| {
            function.opcode(reader).is(Encoding::VALU) && !function.opcode(reader).is(Encoding::MAI)
        };
        self.roles[user] == Role::Vector
            && is_forwarding(function.opcode(user))
            && !(function.opcode(user) == op::COPY && self.readers(user).all(on_valu))
    }

    /// Whether `inst` is a scalar sequence whose only use is a copy to a vector register. Built
    /// there from the start, it needs no scalar tuple, and its constants no scalar moves.
    fn is_built_for_vector_use(&self, inst: Inst) -> bool {
        let function = self.function;
        let copies_all = |(user, index): (Inst, usize)| {
            function.opcode(user) == op::COPY
                && first_result(function, user).is_some()
                && function.operands(user)[index].reg().is_some_and(|source| source.sub.is_whole())
                && self.needs_vector_copy(user)
        };
        function.opcode(inst) == op::REG_SEQUENCE
            && self.readers(inst).count() == 1
            && self.readers(inst).all(copies_all)
    }
}
