//! Blocks, uniform branches, and divergent regions.
//!
//! Divergent regions are built in the structured form that `SI_IF`, `SI_ELSE` and `SI_LOOP` describe;
//! [`leave_ssa`](crate::leave_ssa) turns those into mask code.

use super::{Builder, Phi, Value};
use crate::Result;
use crate::cfg::{Cfg, Dominators};
use crate::ir::{Block, BlockData, Edge, Function, Operand, VReg};
use crate::isa::{Flags, Opcode, op};
use amdgpu_regs::ClassId;
use cranelift_entity::SecondaryMap;

/// What one pass through the body of a [divergent loop](Builder::repeat) yields.
#[derive(Clone, Copy, Debug)]
pub struct Iteration<const N: usize> {
    /// The values for the next pass, or for the code after the loop.
    pub values: [Value; N],
    /// The lane mask of the lanes that leave now.
    pub done: Value,
}

impl Builder {
    /// The block that instructions are appended to.
    pub fn current_block(&self) -> Block {
        self.block
    }

    /// Makes a block. It takes its place in the layout when it is first [switched to](Self::switch_to).
    pub fn new_block(&mut self) -> Block {
        self.function.blocks.push(BlockData::default())
    }

    /// Appends to `block` from now on.
    pub fn switch_to(&mut self, block: Block) -> Result<()> {
        if !self.function.blocks.is_valid(block) {
            return Err(self.error(format_args!("there is no {block}")));
        }
        if block != self.function.layout[0] && self.placed.insert(block) {
            self.function.layout.push(block);
        }
        self.block = block;
        Ok(())
    }

    /// Ends the current block with a jump.
    pub fn jump(&mut self, to: Block) -> Result<()> {
        self.leave_by(op::S_BRANCH, &[], to)
    }

    /// Ends the current block with a branch of the whole wave, on a scalar comparison such as
    /// `S_CMP_LT_U32`.
    pub fn branch(
        &mut self,
        comparison: Opcode,
        sources: [Value; 2],
        taken: Block,
        otherwise: Block,
    ) -> Result<()> {
        if !comparison.is(crate::isa::Encoding::SOPC) || sources.iter().any(|&source| self.is_vector(source))
        {
            return Err(self.error("a branch of the whole wave needs a scalar comparison of scalar values"));
        }
        self.effect(comparison, &sources, &[])?;
        self.leave_by(op::S_CBRANCH_SCC1, &[], taken)?;
        self.jump(otherwise)
    }

    /// Runs `then` in the lanes of the mask `condition`. The result is what it yields in those lanes,
    /// and `otherwise` in the rest.
    pub fn if_then<const N: usize>(
        &mut self,
        condition: Value,
        otherwise: [Value; N],
        then: impl FnOnce(&mut Self) -> Result<[Value; N]>,
    ) -> Result<[Value; N]> {
        let skipped = (self.per_lane(otherwise)?, self.block);
        let (saved, taken) = self.masked_region(op::SI_IF, condition, then)?;
        let results = self.merge(taken, Some(skipped.0), skipped.1)?;
        self.raw(op::SI_END_CF, &[saved.0]).map(|()| results)
    }

    /// Runs `then` in the lanes of the mask `condition` and `otherwise` in the rest. Each lane's result
    /// is what its arm yields.
    pub fn if_else<const N: usize>(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Result<[Value; N]>,
        otherwise: impl FnOnce(&mut Self) -> Result<[Value; N]>,
    ) -> Result<[Value; N]> {
        let head = self.block;
        let (saved, taken) = self.masked_region(op::SI_IF, condition, then)?;
        let (flow, so_far) = (self.block, self.merge(taken, None, head)?);
        let (saved, taken) = self.masked_region(op::SI_ELSE, saved, otherwise)?;
        let results = self.merge(taken, Some(so_far), flow)?;
        self.raw(op::SI_END_CF, &[saved.0]).map(|()| results)
    }

    /// Runs `body` at least once, and again in each lane until that lane is done. The result is what
    /// each lane's last pass yields.
    ///
    /// A scalar register that the body defines has one value for the wave: that of the last pass of
    /// all. To keep each lane's own, yield it.
    pub fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> Result<Iteration<N>>,
    ) -> Result<[Value; N]> {
        let mask_class = self.target().wave_mask_class();
        let initial = self.per_lane(initial)?;
        let none_left =
            self.define(mask_class, crate::leave_ssa::MaskOps::of(&self.target()).mov, &[Operand::Imm(0)])?;
        let (before, header, exit) = (self.block, self.new_block(), self.new_block());
        self.jump(header)?;
        self.switch_to(header)?;
        let left = self.phi_from(mask_class, before, none_left)?;
        let mut phis = [left; N];
        for (phi, value) in phis.iter_mut().zip(initial) {
            *phi = self.phi_from(self.class_for(true, self.bits(value)?)?, before, value)?;
        }
        let Iteration { values, done } = body(self, phis.map(|phi| phi.value))?;
        let values = self.per_lane(values)?;
        let done = self.lane_mask(done)?;
        let now_left = self.define(mask_class, op::SI_IF_BREAK, &[done.0, left.value.0])?;
        for (phi, value) in phis.into_iter().zip(values).chain([(left, now_left)]) {
            self.add_incoming(phi, self.block, value)?;
        }
        self.leave_by(op::SI_LOOP, &[now_left.0], header)?;
        self.jump(exit)?;
        self.switch_to(exit)?;
        self.raw(op::SI_END_CF, &[now_left.0]).map(|()| values)
    }

    pub(super) fn phi_from(&mut self, class: ClassId, from: Block, value: Value) -> Result<Phi> {
        let phi = self.phi(class);
        self.add_incoming(phi, from, value).map(|()| phi)
    }

    /// Appends a branch whose last operand is `to`.
    pub(super) fn leave_by(&mut self, opcode: Opcode, operands: &[Operand], to: Block) -> Result<()> {
        self.raw(opcode, &[operands, &[Operand::Block(to)]].concat())?;
        let edges = &mut self.function[self.block].succs;
        if edges.iter().all(|edge| edge.to != to) {
            edges.push(Edge { to, probability: None });
        }
        Ok(())
    }

    /// Builds an arm, and the block after it. Returns the saved mask, and the arm's values and last block.
    fn masked_region<const N: usize>(
        &mut self,
        opcode: Opcode,
        mask: Value,
        arm: impl FnOnce(&mut Self) -> Result<[Value; N]>,
    ) -> Result<(Value, ([Value; N], Block))> {
        let mask = self.lane_mask(mask)?;
        let saved = self.function.new_vreg(self.target().wave_mask_class());
        let (first, after) = (self.new_block(), self.new_block());
        self.leave_by(opcode, &[Operand::def(saved), mask.0], after)?;
        self.jump(first)?;
        self.switch_to(first)?;
        let values = arm(self)?;
        let taken = (self.per_lane(values)?, self.block);
        self.jump(after)?;
        self.switch_to(after)?;
        Ok((saved.into(), taken))
    }

    /// Joins the values of an arm with those of the lanes that skipped it, which may have none.
    fn merge<const N: usize>(
        &mut self,
        (mut values, last): ([Value; N], Block),
        skipped: Option<[Value; N]>,
        head: Block,
    ) -> Result<[Value; N]> {
        for (index, value) in values.iter_mut().enumerate() {
            let class = self.class_for(true, self.bits(*value)?)?;
            let other = match skipped {
                Some(skipped) => skipped[index],
                None => Value(Operand::read(self.function.new_vreg(class)).with(crate::ir::RegFlags::UNDEF)),
            };
            let phi = self.phi_from(class, last, *value)?;
            self.add_incoming(phi, head, other)?;
            *value = phi.value;
        }
        Ok(values)
    }

    /// The same values in vector registers, where each lane can keep its own.
    fn per_lane<const N: usize>(&mut self, mut values: [Value; N]) -> Result<[Value; N]> {
        for value in &mut values {
            *value = self.in_register(*value, true)?;
        }
        Ok(values)
    }

    fn lane_mask(&self, value: Value) -> Result<Value> {
        let is_mask = value.0.virt().is_some()
            && !self.is_vector(value)
            && self.bits(value)? == self.target().wave_size();
        if is_mask {
            Ok(value)
        } else {
            Err(self.error("a condition must be a lane mask, as a vector comparison yields"))
        }
    }
}

/// Requires every block to end, every phi to have a value for each edge, and every definition to
/// dominate its uses.
pub(super) fn check_structure(function: &Function) -> Result<()> {
    let ends = |block: Block| {
        let last = function.blocks.get(block).and_then(|data| data.insts.last());
        last.is_some_and(|&last| function.opcode(last).has(Flags::BARRIER | Flags::RETURN))
    };
    for &block in &function.layout {
        if let Some(open) =
            function[block].succs.iter().map(|edge| edge.to).chain([block]).find(|&block| !ends(block))
        {
            return Err(function.error(format_args!("{open} has no jump, branch or return at its end")));
        }
    }
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut homes: SecondaryMap<VReg, Option<(Block, usize)>> = SecondaryMap::new();
    for &block in cfg.order() {
        for (position, &inst) in function[block].insts.iter().enumerate() {
            for vreg in function.reg_operands(inst).filter(|reg| reg.is_def()).filter_map(|reg| reg.virt()) {
                homes[vreg] = Some((block, position));
            }
        }
    }
    for &block in cfg.order() {
        for (position, &inst) in function[block].insts.iter().enumerate() {
            let operands = function.operands(inst);
            let is_phi = function.opcode(inst) == op::PHI;
            let has_edge = |pred: &&Block| {
                operands.iter().filter(|operand| operand.block() == Some(**pred)).count() == 1
            };
            if is_phi && let Some(pred) = cfg.preds(block).iter().find(|pred| !has_edge(pred)) {
                return Err(
                    function.error_at(inst, format_args!("{block} needs one value for the edge from {pred}"))
                );
            }
            for (index, reg) in
                operands.iter().enumerate().filter_map(|(index, operand)| Some((index, operand.reg()?)))
            {
                let Some(vreg) = reg.virt().filter(|_| reg.reads()) else { continue };
                let edge = operands.get(index + 1).and_then(|operand| operand.block()).filter(|_| is_phi);
                if edge.is_some_and(|from| !cfg.preds(block).contains(&from)) {
                    return Err(function.error_at(
                        inst,
                        format_args!("a value comes from a block that doesn't lead to {block}"),
                    ));
                }
                let (at, position) = edge.map_or((block, position), |from| (from, usize::MAX));
                let reaches = |(home, defined)| {
                    if home == at { defined < position } else { dominators.dominates(home, at) }
                };
                if !homes[vreg].is_some_and(reaches) {
                    return Err(
                        function.error_at(inst, format_args!("{vreg} is not defined on every path to {at}"))
                    );
                }
            }
        }
    }
    Ok(())
}
