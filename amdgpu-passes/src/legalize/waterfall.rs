//! Waterfall loops: an instruction that needs a scalar operand, and is given one that differs between
//! lanes, runs once for each value, with only the lanes that hold that value active.

use super::emit::{Emitter, as_source};
use super::uses::is_live_out;
use crate::Result;
use crate::ir::{Block, BlockData, Edge, Function, Inst, Operand};
use crate::query::is_vector;
use amdgpu_opcodes::{Encoding, OpName, Opcode, op};
use amdgpu_regs::{ClassId, Reg, SubReg};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;

/// An instruction that still has vector registers in scalar operands.
#[derive(Clone, Copy)]
pub(super) struct Repeat {
    pub user: Inst,
    /// The last instruction that must be in the loop with it.
    pub last: Inst,
}

/// Whether a loop gives operand `index` its meaning for each lane: descriptors, addresses and callees.
pub(super) fn is_repeatable_for(opcode: Opcode, index: usize) -> bool {
    use OpName::*;
    let is_address =
        matches!(opcode.operands()[index].name, Some(srsrc | rsrc | ssamp | samp | soffset | saddr));
    is_address && opcode.is(Encoding::VMEM) || matches!(opcode, op::SI_CALL_ISEL | op::SI_CALL)
}

pub(super) fn build_loops(function: &mut Function, repeats: &[Repeat]) -> Result<()> {
    if repeats.is_empty() {
        return Ok(());
    }
    let lasts: FxHashMap<Inst, Inst> = repeats.iter().map(|repeat| (repeat.user, repeat.last)).collect();
    let mut exits = FxHashMap::default();
    let mut emitter = Emitter::new(function, None);
    for first in std::mem::take(&mut emitter.function.layout) {
        let insts = std::mem::take(&mut emitter.function[first].insts);
        let scc_live = scc_liveness(emitter.function, first, &insts);
        let (mut block, mut done) = (first, 0);
        emitter.function.layout.push(first);
        for (position, &user) in insts.iter().enumerate() {
            let Some(&last) = lasts.get(&user) else { continue };
            emitter.origin = user;
            let body = extent(emitter.function, &insts, position, last).filter(|body| body.start >= done);
            let body =
                body.ok_or_else(|| emitter.error("a call with a divergent callee needs its own call frame"))?;
            insts[done..body.start].iter().for_each(|&inst| emitter.push(inst));
            done = body.end;
            block = emitter.waterfall(block, &insts[body], scc_live[done])?;
        }
        insts[done..].iter().for_each(|&inst| emitter.push(inst));
        emitter.function[block].insts = emitter.take();
        if block != first {
            exits.insert(first, block);
        }
    }
    let phis: Vec<Inst> = function.all_insts().filter(|&inst| function.opcode(inst) == op::PHI).collect();
    for phi in phis {
        for operand in function.operands_mut(phi) {
            if let Some(&exit) = operand.block().and_then(|from| exits.get(&from)) {
                *operand = Operand::Block(exit);
            }
        }
    }
    Ok(())
}

/// Whether SCC is live before each position, and at the end.
fn scc_liveness(function: &Function, block: Block, insts: &[Inst]) -> Vec<bool> {
    let mut live = vec![is_live_out(function, block, Reg::SCC); insts.len() + 1];
    for (position, &inst) in insts.iter().enumerate().rev() {
        live[position] =
            function.reads(inst, Reg::SCC) || live[position + 1] && !function.writes(inst, Reg::SCC);
    }
    live
}

/// The positions that go into the loop. A call takes along its frame, its arguments and its results.
fn extent(function: &Function, insts: &[Inst], position: usize, last: Inst) -> Option<Range<usize>> {
    let user = insts[position];
    let after = |found: &dyn Fn(Inst) -> bool| {
        insts[position..].iter().position(|&inst| found(inst)).map(|at| position + at + 1)
    };
    if !matches!(function.opcode(user), op::SI_CALL_ISEL | op::SI_CALL) {
        return Some(position..after(&|inst| inst == last)?);
    }
    let start = insts[..position].iter().rposition(|&inst| function.opcode(inst) == op::ADJCALLSTACKUP)?;
    let end = after(&|inst| function.opcode(inst) == op::ADJCALLSTACKDOWN)?;
    let takes_result = |&&inst: &&Inst| {
        let source = function.operands(inst).get(1).and_then(|source| source.phys());
        function.opcode(inst) == op::COPY && source.is_some_and(|reg| function.writes(user, reg))
    };
    Some(start..end + insts[end..].iter().take_while(takes_result).count())
}

impl Emitter<'_> {
    /// Ends `block` and puts `body` in a loop after it. Returns the block that follows, left open.
    fn waterfall(&mut self, block: Block, body: &[Inst], keeps_scc: bool) -> Result<Block> {
        let exec = self.function.target.exec();
        let move_mask = self.for_wave(op::S_MOV_B32, op::S_MOV_B64);
        let [header, latch, exit] = [(); 3].map(|()| self.function.blocks.push(BlockData::default()));
        self.function.layout.extend([header, latch, exit]);
        let edge = |to, share: u32| Edge { to, probability: Some((1 << 31) / share) };
        self.function[exit].succs = std::mem::replace(&mut self.function[block].succs, vec![edge(header, 1)]);
        self.function[header].succs = vec![edge(latch, 1)];
        self.function[latch].succs = vec![edge(header, 2), edge(exit, 2)];

        // The operands are read before the body, so what computes them can't be inside it.
        let (before, body) = self.split_off_operands(body);
        before.into_iter().for_each(|inst| self.push(inst));
        let saved_scc = keeps_scc.then(|| self.function.new_vreg(ClassId::SREG_32));
        if let Some(saved) = saved_scc {
            self.emit(op::S_CSELECT_B32, &[Operand::def(saved), Operand::Imm(1), Operand::Imm(0)]);
        }
        let (all_lanes, lanes_left) = (self.new_mask(), self.new_mask());
        self.emit(move_mask, &[Operand::def(all_lanes), Operand::read(exec)]);
        self.function[block].insts = self.take();

        let matching = self.pick_values()?;
        self.function.vregs[lanes_left].hint = matching.reg().map(|mask| mask.reg);
        self.emit(
            self.for_wave(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64),
            &[Operand::def(lanes_left), matching],
        );
        self.function[header].insts = self.take();

        body.into_iter().for_each(|inst| self.push(inst));
        let retire = self.for_wave(op::S_XOR_B32_term, op::S_XOR_B64_term);
        self.emit(retire, &[Operand::def(exec), Operand::read(exec), Operand::read(lanes_left)]);
        self.emit(op::SI_WATERFALL_LOOP, &[Operand::Block(header)]);
        self.function[latch].insts = self.take();

        self.emit(move_mask, &[Operand::def(exec), Operand::read(all_lanes)]);
        if let Some(saved) = saved_scc {
            self.emit(op::S_CMP_LG_U32, &[Operand::read(saved), Operand::Imm(0)]);
        }
        Ok(exit)
    }

    /// The positions of the vector registers that stand in scalar operands, with the class wanted.
    fn divergent_operands(&self) -> SmallVec<[(usize, ClassId); 2]> {
        let (function, opcode) = (&*self.function, self.function.opcode(self.origin));
        let operands =
            opcode.operands().iter().zip(function.operands(self.origin)).enumerate().skip(opcode.num_defs());
        let found = operands.filter_map(|(index, (facts, &operand))| {
            let class =
                facts.class(&function.target).filter(|&class| function.target.class(class).is_sgpr())?;
            is_vector(function, operand).then_some((index, class))
        });
        found.collect()
    }

    /// Parts `body` into the instructions that the divergent operands depend on, and the rest.
    fn split_off_operands(&self, body: &[Inst]) -> (Vec<Inst>, Vec<Inst>) {
        let function = &*self.function;
        let operands =
            self.divergent_operands().into_iter().map(|(index, _)| function.operands(self.origin)[index]);
        let mut needed: FxHashSet<_> = operands.filter_map(Operand::virt).collect();
        let (mut before, mut rest): (Vec<Inst>, Vec<Inst>) = body.iter().rev().partition(|&&inst| {
            let feeds = function
                .reg_operands(inst)
                .any(|reg| reg.is_def() && reg.virt().is_some_and(|reg| needed.contains(&reg)));
            needed.extend(function.reg_operands(inst).filter(|_| feeds).filter_map(|reg| reg.virt()));
            feeds
        });
        before.reverse();
        rest.reverse();
        (before, rest)
    }

    /// Reads the first active lane's operands into SGPRs. Returns the mask of the lanes that share them.
    fn pick_values(&mut self) -> Result<Operand> {
        let mut matching: Option<Operand> = None;
        for (index, required) in self.divergent_operands() {
            let vector = self.resized(as_source(self.function.operands(self.origin)[index]), 32)?;
            let dwords = self.bits(vector).unwrap_or(32) / 32;
            let mut lanes = SmallVec::<[Operand; 8]>::new();
            for first in (0..dwords).step_by(2) {
                let same = self.pick_dwords(vector, first..dwords.min(first + 2), &mut lanes)?;
                matching = Some(matching.map_or(same, |earlier| {
                    let both = self.new_mask();
                    self.emit(
                        self.for_wave(op::S_AND_B32, op::S_AND_B64),
                        &[Operand::def(both), earlier, same],
                    );
                    Operand::read(both)
                }));
            }
            let scalar = self.function.new_vreg(self.class_for(required)?);
            match lanes[..] {
                [lane] => _ = self.emit(op::COPY, &[Operand::def(scalar), lane]),
                _ => self.join(Operand::def(scalar), &lanes),
            }
            self.replace_source(self.origin, index, Operand::read(scalar));
        }
        Ok(matching.unwrap_or(Operand::read(self.function.target.exec())))
    }

    /// Reads one or two dwords of `vector` into `lanes`, and compares all lanes with them.
    fn pick_dwords(
        &mut self,
        vector: Operand,
        channels: Range<u16>,
        lanes: &mut SmallVec<[Operand; 8]>,
    ) -> Result<Operand> {
        let whole = self.bits(vector).unwrap_or(32) / 32;
        let part = |emitter: &Self, first, dwords| match dwords == whole {
            true => Ok(vector),
            false => emitter.part(vector, SubReg::from_channel(first, dwords)),
        };
        for channel in channels.clone() {
            let lane = self.function.new_vreg(ClassId::SREG_32_XM0);
            self.alu(op::V_READFIRSTLANE_B32, &[Operand::def(lane), part(self, channel, 1)?])?;
            lanes.push(Operand::read(lane));
        }
        let (compare, picked) = match lanes[channels.start.into()..] {
            [lane] => (op::V_CMP_EQ_U32_e64, lane),
            ref two => {
                let pair = self.function.new_vreg(ClassId::SGPR_64);
                self.join(Operand::def(pair), two);
                (op::V_CMP_EQ_U64_e64, Operand::read(pair))
            }
        };
        let same = self.new_mask();
        self.alu(
            compare,
            &[Operand::def(same), picked, part(self, channels.start, channels.end - channels.start)?],
        )?;
        Ok(Operand::read(same))
    }
}
