//! Removes copies and constant moves whose value is in a register already, or could be.
//!
//! Instruction selection copies a scalar or a constant to a VGPR afresh for each use, to keep pressure low.
//! Where the occupancy step has registers to spare, one copy before the loop serves them all.

use super::analysis::Analysis;
use super::analysis::flow::BlockOrder;
use super::analysis::masks::mask_change;
use super::analysis::program::{OpId, OpKind, ValueId};
use super::bank::{Home, Homes};
use super::constants::{constant_dword, move_opcode};
use super::definitions::{Definitions, dwords_of};
use super::digest::{Concerns, results};
use super::edits::{Edits, Turn, erase};
use crate::ir::{EntityRef, Function, Inst, Operand, RegFlags, VReg};
use amdgpu_opcodes::op;
use amdgpu_regs::ClassId;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Turns each copy of a known constant into a move of that constant, which needs no source register.
pub fn copy_constants(function: &mut Function, homes: &Homes, order: &BlockOrder, definitions: &Definitions) {
    // The constants that the current block has put into registers that are written more than once.
    let mut local: Vec<(VReg, u16, i64)> = Vec::new();
    let mut is_known = vec![false; function.vregs.len()];
    for &block in &order.blocks {
        local.clear();
        let is_copy = |&inst: &Inst| {
            homes.concerns(inst).contains(Concerns::UNUSUAL) && function.opcode(inst) == op::COPY
        };
        for position in 0..function[block].insts.iter().rposition(is_copy).map_or(0, |last| last + 1) {
            let inst = function[block].insts[position];
            if local.is_empty() && !homes.concerns(inst).contains(Concerns::UNUSUAL) {
                continue;
            }
            if function.opcode(inst) == op::COPY {
                copy_constant(function, homes, inst, |function, vreg, dword| {
                    let known = local
                        .iter()
                        .rev()
                        .take(LOCAL_CONSTANTS)
                        .find(|known| (known.0, known.1) == (vreg, dword));
                    known.map(|known| known.2).or_else(|| {
                        let definition = definitions.only(vreg, dword)?;
                        constant_dword(function, definition.inst, dword - definition.first)?.imm()
                    })
                });
            }
            if !local.is_empty()
                && homes.concerns(inst).contains(Concerns::MASK)
                && mask_change(function, inst).is_some()
            {
                local.clear();
            }
            let operands = if local.is_empty() { &[] } else { function.operands(inst) };
            results(operands, homes.concerns(inst), |&written, vreg| {
                if is_known[vreg.index()] {
                    let is_reset = written.flags.contains(RegFlags::UNDEF);
                    let dwords = if is_reset { 0..u16::MAX } else { dwords_of(function, written, vreg) };
                    local.retain(|known| known.0 != vreg || !dwords.contains(&known.1));
                }
            });
            if !homes.concerns(inst).contains(Concerns::UNUSUAL) {
                continue;
            }
            if let Some((result, vreg)) = constant_dword(function, inst, 0)
                .and_then(|_| function.operands(inst)[0].reg())
                .and_then(|result| Some((result, result.virt()?)))
            {
                for (index, dword) in (0..)
                    .zip(dwords_of(function, result, vreg))
                    .filter(|&(_, dword)| definitions.only(vreg, dword).is_none())
                {
                    local.extend(
                        constant_dword(function, inst, index)
                            .and_then(Operand::imm)
                            .map(|constant| (vreg, dword, constant)),
                    );
                }
                is_known[vreg.index()] = true;
                local.drain(..local.len().saturating_sub(LOCAL_CONSTANTS));
            }
        }
    }
}

/// How many of a block's latest constants are remembered.
const LOCAL_CONSTANTS: usize = 48;

fn copy_constant(
    function: &mut Function,
    homes: &Homes,
    inst: Inst,
    known: impl Fn(&Function, VReg, u16) -> Option<i64>,
) -> Option<()> {
    let &[Operand::Reg(to), Operand::Reg(from), ref rest @ ..] = function.operands(inst) else { return None };
    let source = from
        .virt()
        .filter(|&source| from.reads() && from.sub.halves() != 1 && homes.of(source) != Home::WholeWave)?;
    let dwords = dwords_of(function, from, source);
    let constant = known(function, source, dwords.start)?;
    let (home, halves) = match (to.virt(), to.phys()) {
        (Some(vreg), _) if to.sub.is_whole() => {
            (homes.of(vreg), function.target.class(function.vregs[vreg].class?).halves())
        }
        (Some(vreg), _) => (homes.of(vreg), to.sub.halves()),
        (_, Some(reg)) if reg.is_vgpr() => (Home::Vector, reg.halves()),
        (_, Some(reg)) if reg.file() == amdgpu_regs::File::Sgpr => (Home::Scalar, reg.halves()),
        _ => return None,
    };
    if usize::from(halves) != 2 * dwords.len()
        || rest.iter().any(|operand| operand.reg().is_none_or(|reg| reg.is_def() || reg.virt().is_some()))
    {
        return None;
    }
    let opcode = match dwords.len() {
        1 => move_opcode(home, Operand::Imm(constant))?,
        2 if home == Home::Scalar
            && (-16..=64).contains(&constant)
            && known(function, source, dwords.start + 1)? == constant >> 32 =>
        {
            op::S_MOV_B64
        }
        _ => return None,
    };
    function.rebuild(inst, opcode, &[Operand::Reg(to), Operand::Imm(constant)]);
    Some(())
}

/// What a lone VGPR is set to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Source {
    Constant(i64),
    Scalar(VReg, u16),
}

/// A lone VGPR that is set to a [`Source`] and nothing else.
#[derive(Clone, Copy)]
struct Holder {
    value: ValueId,
    vreg: VReg,
    source: Source,
    /// The first node of the function in which the source is ready.
    ready_from: u32,
}

/// Registers to rename, and definitions to move or drop.
pub struct Reuse<'a> {
    pub function: &'a mut Function,
    pub analysis: &'a Analysis,
    pub definitions: &'a Definitions,
    pub order: &'a BlockOrder,
    /// The most values that may be live at once afterwards.
    pub limit: u32,
}

impl Reuse<'_> {
    /// Returns the edits, if anything has changed. `is_named` tells the registers that must keep their name.
    /// Unless the function `has_changed` already, a small gain isn't worth analysing it again.
    pub fn run(self, homes: &Homes, is_named: impl Fn(VReg) -> bool, has_changed: bool) -> Option<Edits> {
        let Analysis { flow, program, live, .. } = self.analysis;
        let moves = program.ops.iter().filter(|op| op.kind == OpKind::Pure);
        let holders: Vec<Holder> = moves
            .filter_map(|op| self.holder(homes, program.cells[op.first_cell as usize].value()))
            .filter(|holder| !is_named(holder.vreg))
            .collect();
        let dominators = (!holders.is_empty()).then(|| flow.dominators())?;
        let mut need = live.need.clone();
        let (mut dropped, mut hoisted, mut gains) = (Vec::new(), Vec::new(), [0, 0]);
        let mut renamed: FxHashMap<VReg, VReg> = FxHashMap::default();
        // For each source, the registers that hold it: each with the node of its definition and the end of its life.
        let mut leaders: FxHashMap<Source, Vec<(VReg, u32, OpId)>> = FxHashMap::default();
        for holder in &holders {
            let def = live.values[holder.value as usize].def;
            let (node, inst) = (program.node_of(def), program.ops[def as usize].inst);
            let life = def..live.life(holder.value).last().map_or(def + 1, |life| life.end);
            // A value from outside a loop stays live all round it.
            let end_from = |from: u32| {
                let entered = flow
                    .loops_around(node)
                    .map(|id| &flow.loops[id as usize].nodes)
                    .take_while(|nodes| nodes.start > from);
                entered.last().map_or(life.end, |nodes| life.end.max(program.node_starts[nodes.end as usize]))
            };
            let mut extend = |during: Range<OpId>| {
                let parts =
                    [during.start..during.end.min(life.start), during.start.max(life.end)..during.end];
                let parts = parts.map(|part| part.start as usize..part.end.max(part.start) as usize);
                let has_call = live.across_calls.iter().any(|call| during.contains(&call.op));
                let fits = !has_call
                    && parts.iter().all(|part| need[part.clone()].iter().all(|&need| need < self.limit));
                parts.into_iter().filter(|_| fits).for_each(|part| {
                    need[part].iter_mut().for_each(|need| *need += u32::from(program.per_dword))
                });
                fits
            };
            let gain = &mut gains[usize::from(matches!(holder.source, Source::Constant(_)))];
            let worth = u64::from(flow.nodes[node as usize].weight);
            let known = leaders.entry(holder.source).or_default();
            let leader = known.iter_mut().rev().take(4).find(|leader| {
                dominators.dominates(leader.1, node) && self.stays_in_loops(leader.1, node, holder)
            });
            if let Some((leader, from, end)) = leader.filter(|leader| extend(leader.2..end_from(leader.1))) {
                *end = end_from(*from).max(*end);
                renamed.insert(holder.vreg, *leader);
                dropped.push(inst);
                *gain += worth;
                continue;
            }
            let preheaders = flow
                .loops_around(node)
                .map_while(|id| flow.preheader(id).filter(|&before| before >= holder.ready_from));
            let preheaders: Vec<u32> = preheaders.collect();
            match preheaders
                .into_iter()
                .rev()
                .find(|&before| extend(program.ops_of(before).end - 1..end_from(before)))
            {
                Some(before) => {
                    hoisted.push((inst, &flow.nodes[before as usize]));
                    dropped.push(inst);
                    *gain += worth;
                    known.push((holder.vreg, before, end_from(before)));
                }
                None => known.push((holder.vreg, node, life.end)),
            }
        }
        if !has_changed && !self.analysis.is_worthwhile(self.function, gains[0], gains[1]) {
            return None;
        }
        let mut edits = Edits::default();
        for (inst, node) in hoisted {
            edits.insert(node.block, node.tail, Turn::Load, self.function.clone_inst(inst));
        }
        dropped.into_iter().for_each(|inst| erase(self.function, inst));
        for site in program
            .sites
            .iter()
            .map(|site| (site.inst, site.operand))
            .chain(program.peeks.iter().map(|peek| (peek.inst, peek.operand)))
            .filter(|_| !renamed.is_empty())
        {
            if let Some(operand) =
                self.function.operands_mut(site.0).get_mut(usize::from(site.1)).and_then(Operand::reg_mut)
                && let Some(&leader) = operand.virt().and_then(|vreg| renamed.get(&vreg))
            {
                operand.reg = leader.into();
            }
        }
        Some(edits)
    }

    /// Whether the copy in `from` still equals its source in `to`. Lanes that have left a loop keep an old one.
    fn stays_in_loops(&self, from: u32, to: u32, holder: &Holder) -> bool {
        let flow = &self.analysis.flow;
        let source_loop = flow.loops_around(holder.ready_from).next();
        from >= holder.ready_from && source_loop.is_none_or(|id| flow.loops[id as usize].nodes.contains(&to))
    }

    fn holder(&self, homes: &Homes, value: ValueId) -> Option<Holder> {
        let (function, Analysis { program, live, flow, .. }) = (&*self.function, self.analysis);
        let found = &live.values[value as usize];
        let def = program
            .ops
            .get(found.def as usize)
            .filter(|def| def.kind == OpKind::Pure && found.defs == 1 && !found.anchored)?;
        let (run, _) = self.analysis.register(value).filter(|&(_, unit)| unit == 0)?;
        self.definitions
            .only(run.vreg, 0)
            .filter(|_| function.vregs[run.vreg].class == Some(ClassId::VGPR_32))?;
        let (source, ready_from) = match function.operands(def.inst)[1] {
            Operand::Imm(constant) => (Source::Constant(constant), 0),
            Operand::Reg(from) if from.reads() && from.sub.halves() != 1 => {
                let scalar = from.virt().filter(|&scalar| homes.of(scalar) == Home::Scalar)?;
                let block = self.definitions.only(scalar, from.sub.channel())?.block;
                let rank = |block: crate::ir::Block| self.order.ranks[block.index()];
                let last_node = flow.nodes.partition_point(|node| rank(node.block) <= rank(block)) as u32 - 1;
                (Source::Scalar(scalar, from.sub.channel()), last_node.min(program.node_of(found.def)))
            }
            _ => return None,
        };
        Some(Holder { value, vreg: run.vreg, source, ready_from })
    }
}
