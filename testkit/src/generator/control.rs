//! Statements with control flow, in the mask idioms that LLVM's AMDGPU back end writes.

use super::pool::{Kind, Variable};
use super::{Constructs, Generator};
use amdgpu_passes::Result;
use amdgpu_passes::ir::{Block, BlockData, Edge, Operand, RegFlags};
use amdgpu_passes::isa::{Opcode, op};

impl Generator<'_> {
    pub(super) fn new_block(&mut self) -> Block {
        self.function.blocks.push(BlockData::default())
    }

    fn add_edge(&mut self, to: Block) {
        self.function[self.block].succs.push(Edge { to, probability: None });
    }

    pub(super) fn branch(&mut self, opcode: Opcode, to: Block) {
        self.raw(opcode, &[Operand::Block(to)]);
        self.add_edge(to);
    }

    /// Goes on in `next`, by falling into it or by a jump.
    pub(super) fn go_to(&mut self, next: Block) {
        if self.rng.bool() {
            self.branch(op::S_BRANCH, next)
        } else {
            self.add_edge(next)
        }
        self.place(next);
    }

    fn go_to_new_block(&mut self) -> Block {
        let next = self.new_block();
        self.go_to(next);
        next
    }

    fn place(&mut self, block: Block) {
        self.function.layout.push(block);
        self.block = block;
    }

    pub(super) fn exec(&self) -> Operand {
        Operand::read(self.target.exec())
    }

    /// Narrows EXEC to `condition`, and skips to `skip` if no lane is left. Returns the mask that brings
    /// the other lanes back: just those if `exact`, and otherwise all that were active.
    pub(super) fn enter_if(&mut self, condition: Operand, exact: bool, skip: Block) -> Result<Operand> {
        let (before, taken, exec) = (self.new_mask(), self.new_mask(), self.exec());
        let copy = self.copy(before, exec);
        self.function.push_operand(copy, Operand::implicit_def(self.target.exec()));
        self.emit(self.by_wave(op::S_AND_B32, op::S_AND_B64), &[taken], &[before, condition])?;
        let mut saved = if exact { self.new_mask() } else { before };
        if exact {
            self.emit(self.by_wave(op::S_XOR_B32, op::S_XOR_B64), &[saved], &[taken, before])?;
        }
        let (mix, mov) =
            (self.has(Constructs::MIXED_MASK_CODE), self.by_wave(op::S_MOV_B32_term, op::S_MOV_B64_term));
        if mix && self.rng.bool() {
            self.update_vector()?;
        }
        if mix && self.one_in(3) {
            let source = std::mem::replace(&mut saved, self.new_mask());
            self.emit(mov, &[saved], &[source])?;
        }
        self.emit(mov, &[exec], &[taken])?;
        self.branch(op::S_CBRANCH_EXECZ, skip);
        self.go_to_new_block();
        Ok(saved)
    }

    pub(super) fn rejoin(&mut self, join: Block, saved: Operand) -> Result<()> {
        self.go_to(join);
        let (exec, mix) = (self.exec(), self.has(Constructs::MIXED_MASK_CODE));
        if mix && self.one_in(3) {
            self.update_scalar()?;
        }
        if !(mix && self.one_in(4)) {
            return self.emit(self.by_wave(op::S_OR_B32, op::S_OR_B64), &[exec], &[exec, saved]);
        }
        // A mask that comes through a phi is copied first, in a block of its own.
        let copy = self.new_mask();
        self.copy(copy, saved);
        self.emit(self.by_wave(op::S_OR_B32_term, op::S_OR_B64_term), &[exec], &[exec, copy])?;
        self.go_to_new_block();
        Ok(())
    }

    /// Writes an arm, which gives `result` a value.
    fn arm(&mut self, divergent: bool, result: Option<Variable>) -> Result<()> {
        self.scoped(|this| {
            this.context.all_lanes &= !divergent;
            this.some_statements(1..6)?;
            let Some(result) = result else { return Ok(()) };
            let source = this.vector_sources(result.dwords)?;
            this.copy(result.whole(), source);
            Ok(())
        })
    }

    fn undefine(&mut self, variable: Variable) {
        self.raw(op::IMPLICIT_DEF, &[variable.whole().with(RegFlags::DEF)]);
    }

    /// A variable that starts undefined, for the arms of a branch to define.
    fn result_of_arms(&mut self, in_every_arm: bool) -> Option<Variable> {
        if self.rng.bool() || !in_every_arm && !self.has(Constructs::UNDEFINED_PARTS) {
            return None;
        }
        let dwords = self.rng.u16(1..=2);
        let variable = Variable { patchy: !in_every_arm, ..self.declare(Kind::Vector, dwords) };
        self.undefine(variable);
        Some(variable)
    }

    pub(super) fn divergent_if(&mut self) -> Result<()> {
        let (condition, has_else, join) = (self.condition()?, self.rng.bool(), self.new_block());
        let result = self.result_of_arms(has_else);
        let (flow, exact) = (if has_else { self.new_block() } else { join }, has_else || self.one_in(4));
        let mut saved = self.enter_if(condition, exact, flow)?;
        self.arm(true, result)?;
        if has_else {
            // A value that only the other arm's lanes need is declared dead in this one.
            let dying = self.pick(|variable| variable.kind == Kind::Vector && !variable.frozen);
            let dying = dying
                .filter(|&index| self.pool[index].scope == self.context.scope && self.context.loops == 0);
            if let Some(index) = dying.filter(|_| self.has(Constructs::UNDEFINED_PARTS)) {
                self.undefine(self.pool[index]);
                self.pool[index].scope += 1;
            }
            self.go_to(flow);
            let (waiting, exec) = (std::mem::replace(&mut saved, self.new_mask()), self.exec());
            self.emit(self.by_wave(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64), &[saved], &[waiting])?;
            self.emit(self.by_wave(op::S_XOR_B32_term, op::S_XOR_B64_term), &[exec], &[exec, saved])?;
            self.branch(op::S_CBRANCH_EXECZ, join);
            self.go_to_new_block();
            self.arm(true, result)?;
        }
        self.pool.extend(result);
        self.rejoin(join, saved)
    }

    /// Starts a loop. Returns its header, and a scalar that counts its passes from 1.
    fn loop_body(&mut self) -> Result<(Block, Operand)> {
        let count = self.temporary(Kind::Scalar, 1);
        self.emit(op::S_MOV_B32, &[count], &[Operand::Imm(0)])?;
        let header = self.go_to_new_block();
        self.context.loops += 1;
        // The body has no scope of its own: every lane runs it, so what it defines lives on.
        self.some_statements(1..7)?;
        self.emit(op::S_ADD_I32, &[count], &[count, Operand::Imm(1)])?;
        Ok((header, count))
    }

    pub(super) fn divergent_loop(&mut self) -> Result<()> {
        let (passes, source, left) =
            (self.temporary(Kind::Vector, 1), self.vector_source()?, self.new_mask());
        let most = if self.context.loops == 0 { 3 } else { 2 };
        self.emit(op::V_AND_B32_e32, &[passes], &[Operand::Imm(most), source])?;
        self.emit(self.by_wave(op::S_MOV_B32, op::S_MOV_B64), &[left], &[Operand::Imm(0)])?;
        self.context.all_lanes = false;
        let (header, count) = self.loop_body()?;
        let (done, exec, exit) = (self.new_mask(), self.exec(), self.new_block());
        self.emit(op::V_CMP_GE_U32_e64, &[done], &[count, passes])?;
        self.emit(self.by_wave(op::S_OR_B32, op::S_OR_B64), &[left], &[done, left])?;
        self.emit(self.by_wave(op::S_ANDN2_B32_term, op::S_ANDN2_B64_term), &[exec], &[exec, left])?;
        self.branch(op::S_CBRANCH_EXECNZ, header);
        self.rejoin(exit, left)
    }

    /// A loop whose second half only the staying lanes run. A lane mask carries the decision to the latch.
    pub(super) fn loop_with_break(&mut self) -> Result<()> {
        let (left, done, exec) = (self.new_mask(), self.new_mask(), self.exec());
        let (and, or) =
            (self.by_wave(op::S_AND_B32, op::S_AND_B64), self.by_wave(op::S_OR_B32, op::S_OR_B64));
        self.emit(self.by_wave(op::S_MOV_B32, op::S_MOV_B64), &[left], &[Operand::Imm(0)])?;
        self.raw(op::IMPLICIT_DEF, &[done.with(RegFlags::DEF)]);
        self.context.all_lanes = false;
        let (header, count) = self.loop_body()?;
        let (stays, latch, exit) = (self.condition()?, self.new_block(), self.new_block());
        self.emit(or, &[done], &[done, exec])?;
        let saved = self.enter_if(stays, false, latch)?;
        self.arm(true, None)?;
        let (enough, leaving) = (self.new_mask(), self.new_mask());
        self.emit(op::V_CMP_GE_U32_e64, &[enough], &[count, Operand::Imm(3)])?;
        self.set_active_lanes(done, enough)?;
        self.rejoin(latch, saved)?;
        self.emit(and, &[leaving], &[exec, done])?;
        self.emit(or, &[left], &[leaving, left])?;
        self.emit(self.by_wave(op::S_ANDN2_B32_term, op::S_ANDN2_B64_term), &[exec], &[exec, left])?;
        self.branch(op::S_CBRANCH_EXECNZ, header);
        self.rejoin(exit, left)
    }

    /// Gives the active lanes of `mask` their bits of `value`.
    fn set_active_lanes(&mut self, mask: Operand, value: Operand) -> Result<()> {
        let (kept, new, exec) = (self.new_mask(), self.new_mask(), self.exec());
        self.emit(self.by_wave(op::S_ANDN2_B32, op::S_ANDN2_B64), &[kept], &[mask, exec])?;
        self.emit(self.by_wave(op::S_AND_B32, op::S_AND_B64), &[new], &[value, exec])?;
        self.emit(self.by_wave(op::S_OR_B32, op::S_OR_B64), &[mask], &[kept, new])
    }

    pub(super) fn merge_condition(&mut self) -> Result<()> {
        let Some(index) = self.pick(|variable| variable.kind == Kind::Mask) else { return Ok(()) };
        let (mask, value) = (self.pool[index].whole(), self.condition()?);
        self.set_active_lanes(mask, value)
    }

    /// A loop of the whole wave that can be entered at its top or in its middle.
    pub(super) fn irreducible_loop(&mut self) -> Result<()> {
        let (count, source, middle) =
            (self.temporary(Kind::Scalar, 1), self.scalar_source()?, self.new_block());
        self.emit(op::S_MOV_B32, &[count], &[Operand::Imm(0)])?;
        self.emit(op::S_BITCMP1_B32, &[], &[source, Operand::Imm(1)])?;
        self.branch(op::S_CBRANCH_SCC1, middle);
        let top = self.go_to_new_block();
        self.context.loops += 1;
        self.arm(false, None)?;
        self.go_to(middle);
        self.arm(false, None)?;
        self.emit(op::S_ADD_I32, &[count], &[count, Operand::Imm(1)])?;
        self.repeat_twice(count, top)
    }

    pub(super) fn uniform_loop(&mut self) -> Result<()> {
        let (header, count) = self.loop_body()?;
        self.repeat_twice(count, header)
    }

    fn repeat_twice(&mut self, count: Operand, header: Block) -> Result<()> {
        self.emit(op::S_CMP_LT_U32, &[], &[count, Operand::Imm(2)])?;
        self.branch(op::S_CBRANCH_SCC1, header);
        self.go_to_new_block();
        Ok(())
    }

    pub(super) fn uniform_if(&mut self) -> Result<()> {
        let (has_else, other, join) = (self.rng.bool(), self.new_block(), self.new_block());
        let result = self.result_of_arms(has_else);
        let opcode = if self.rng.bool() {
            let source = self.scalar_source()?;
            self.emit(op::S_BITCMP1_B32, &[], &[source, Operand::Imm(2)])?;
            op::S_CBRANCH_SCC1
        } else {
            let (condition, vcc) = (self.condition()?, Operand::read(self.target.vcc()));
            self.emit(self.by_wave(op::S_AND_B32, op::S_AND_B64), &[vcc], &[self.exec(), condition])?;
            if self.rng.bool() { op::S_CBRANCH_VCCZ } else { op::S_CBRANCH_VCCNZ }
        };
        self.branch(opcode, if has_else { other } else { join });
        self.go_to_new_block();
        self.arm(false, result)?;
        if has_else {
            self.branch(op::S_BRANCH, join);
            self.place(other);
            self.arm(false, result)?;
        }
        self.pool.extend(result);
        self.go_to(join);
        Ok(())
    }

    /// Loads through a divergent descriptor, once for each of its values.
    pub(super) fn waterfall(&mut self) -> Result<()> {
        let (key, source, all) = (self.temporary(Kind::Vector, 1), self.vector_source()?, self.new_mask());
        let (exec, restore) = (self.exec(), self.by_wave(op::S_MOV_B32, op::S_MOV_B64));
        self.emit(op::V_AND_B32_e32, &[key], &[Operand::Imm(3), source])?;
        self.emit(restore, &[all], &[exec])?;
        let (header, descriptor) = (self.go_to_new_block(), self.declare(Kind::Scalar, 4));
        for dword in 0..4 {
            let result = if dword == 0 { descriptor.first_part(0, 1) } else { descriptor.part(dword, 1) };
            self.emit(op::V_READFIRSTLANE_B32, &[result], &[key])?;
        }
        let (matching, waiting) = (self.new_mask(), self.new_mask());
        self.emit(op::V_CMP_EQ_U32_e64, &[matching], &[descriptor.part(0, 1), key])?;
        self.emit(self.by_wave(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64), &[waiting], &[matching])?;
        if !self.one_in(3) {
            self.go_to_new_block();
        }
        let dwords = self.rng.u16(1..=2);
        let result = self.declare(Kind::Vector, dwords);
        self.load(result.whole(), dwords, descriptor.whole())?;
        self.pool.push(result);
        self.emit(self.by_wave(op::S_XOR_B32_term, op::S_XOR_B64_term), &[exec], &[exec, waiting])?;
        self.branch(op::S_CBRANCH_EXECNZ, header);
        self.go_to_new_block();
        self.emit(restore, &[exec], &[all])
    }
}
