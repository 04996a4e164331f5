//! Gives the two sides of a copy one virtual register wherever they don't interfere.
//!
//! Two registers interfere if one is written while the other is live, other than by a copy of that
//! other (Chaitin's rule). Liveness follows the wave's edges, so a value that some lanes keep through a
//! divergent region is live on the edge that skips it. The smaller web is always tested against the larger.

use crate::cfg::{Cfg, Dominators, Loops};
use crate::ir::{AnyReg, Block, EntityRef, Function, Inst, RegFlags, VReg};
use crate::isa::op;
use cranelift_entity::SecondaryMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// Instruction `n` reads at point `2n` and writes at `2n + 1`.
type Point = u32;

/// Registers that have been merged.
#[derive(Clone, Default)]
struct Web {
    /// Where it is live: disjoint ranges, by their start.
    live: BTreeMap<Point, Point>,
    /// Where it is written, with the source if that is by a copy.
    writes: BTreeMap<Point, Option<VReg>>,
}

impl Web {
    fn is_live_at(&self, point: Point) -> bool {
        self.live.range(..=point).next_back().is_some_and(|(_, &end)| point < end)
    }

    fn add_range(&mut self, Range { mut start, mut end }: Range<Point>) {
        while let Some((&first, &last)) =
            self.live.range(..=end).next_back().filter(|&(_, &last)| last >= start)
        {
            self.live.remove(&first);
            (start, end) = (start.min(first), end.max(last));
        }
        self.live.insert(start, end);
    }

    fn size(&self) -> usize {
        self.live.len() + self.writes.len()
    }
}

/// One operand that names a register.
#[derive(Clone, Copy)]
struct Mention {
    block: Block,
    point: Point,
    /// Whether no earlier value is needed here.
    overwrites: bool,
}

pub(super) fn coalesce(function: &mut Function) {
    // A whole-wave value is told from a per-lane one by its register, so those must stay apart.
    if function
        .all_insts()
        .any(|inst| matches!(function.opcode(inst), op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM))
    {
        return;
    }
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let mut copies = Vec::new();
    for &block in cfg.order() {
        copies.extend(
            function[block]
                .insts
                .iter()
                .filter_map(|&inst| Some((loops.depth(block), sides(function, inst)?))),
        );
    }
    copies.sort_by_key(|&(depth, _)| std::cmp::Reverse(depth));
    let mut webs = find_webs(function, &cfg, copies.iter().flat_map(|&(_, sides)| sides));
    let mut leaders: Vec<VReg> = function.vregs.keys().collect();
    for (_, sides) in copies {
        let mut pair = sides.map(|side| leader(&leaders, side));
        pair.sort_by_key(|&side| webs[side].size());
        let [small, large] = pair;
        let classes = function.vregs[small].class.zip(function.vregs[large].class);
        let class = classes.and_then(|(a, b)| function.target.common_subclass(a, b));
        let class = class.filter(|&class| function.target.class(class).is_allocatable());
        if small == large || class.is_none() || interfere(&webs, &leaders, small, large) {
            continue;
        }
        let Web { live, writes } = std::mem::take(&mut webs[small]);
        live.into_iter().for_each(|(start, end)| webs[large].add_range(start..end));
        webs[large].writes.extend(writes);
        leaders[small.index()] = large;
        function.vregs[large].class = class;
    }
    rename(function, &leaders);
}

/// The result and the source of a plain copy of one whole virtual register to another.
fn sides(function: &Function, inst: Inst) -> Option<[VReg; 2]> {
    let &[result, source] = function.operands(inst) else { return None };
    let (result, source) = (result.reg()?, source.reg()?);
    let is_plain =
        function.opcode(inst) == op::COPY && result.sub.is_whole() && source.sub.is_whole() && source.reads();
    Some([result.virt()?, source.virt()?]).filter(|_| is_plain)
}

/// Merging by size keeps these chains short.
fn leader(leaders: &[VReg], mut reg: VReg) -> VReg {
    while leaders[reg.index()] != reg {
        reg = leaders[reg.index()];
    }
    reg
}

fn interfere(webs: &SecondaryMap<VReg, Web>, leaders: &[VReg], small: VReg, large: VReg) -> bool {
    let differs = |source: &Option<VReg>| {
        source.is_none_or(|source| ![small, large].contains(&leader(leaders, source)))
    };
    let (small, large) = (&webs[small], &webs[large]);
    small.writes.iter().any(|(&point, source)| differs(source) && large.is_live_at(point))
        || small
            .live
            .iter()
            .any(|(&start, &end)| large.writes.range(start..end).any(|(_, source)| differs(source)))
}

/// A web for each of the `wanted` registers.
fn find_webs(function: &Function, cfg: &Cfg, wanted: impl Iterator<Item = VReg>) -> SecondaryMap<VReg, Web> {
    let mut mentions: SecondaryMap<VReg, Option<Vec<Mention>>> = SecondaryMap::new();
    wanted.for_each(|reg| mentions[reg] = Some(Vec::new()));
    let mut webs: SecondaryMap<VReg, Web> = SecondaryMap::new();
    let mut spans: SecondaryMap<Block, (Point, Point)> = SecondaryMap::new();
    let mut point = 0;
    for &block in cfg.order() {
        spans[block].0 = point;
        for &inst in &function[block].insts {
            let reads = function.reg_operands(inst).filter(|reg| reg.reads());
            for operand in reads.chain(function.reg_operands(inst).filter(|reg| reg.is_def())) {
                let Some((reg, list)) = operand.virt().and_then(|reg| Some((reg, mentions[reg].as_mut()?)))
                else {
                    continue;
                };
                let overwrites =
                    operand.is_def() && (operand.sub.is_whole() || operand.flags.contains(RegFlags::UNDEF));
                list.push(Mention { block, point: point + Point::from(operand.is_def()), overwrites });
                if operand.is_def() {
                    let written = point + Point::from(!operand.flags.contains(RegFlags::EARLY_CLOBBER));
                    webs[reg].writes.insert(written, sides(function, inst).map(|[_, source]| source));
                    webs[reg].add_range(written..point + 2);
                }
            }
            point += 2;
        }
        spans[block].1 = point;
    }
    // An entry counts only for the register that it names, so neither table is ever cleared.
    let mut overwritten: SecondaryMap<Block, Option<(VReg, Point)>> = SecondaryMap::new();
    let mut live_out: SecondaryMap<Block, Option<VReg>> = SecondaryMap::new();
    let mut pending = Vec::new();
    for (reg, list) in mentions.iter().filter_map(|(reg, list)| Some((reg, list.as_ref()?))) {
        let mut reach_back =
            |overwritten: Option<(VReg, Point)>, block: Block, end: Point, pending: &mut Vec<Block>| {
                let start = overwritten.filter(|&(other, _)| other == reg).map(|(_, point)| point);
                webs[reg].add_range(start.unwrap_or(spans[block].0)..end);
                for &pred in cfg.preds(block).iter().filter(|_| start.is_none()) {
                    pending.extend((live_out[pred].replace(reg) != Some(reg)).then_some(pred));
                }
            };
        for mention in list {
            match mention.overwrites {
                true => overwritten[mention.block] = Some((reg, mention.point)),
                false => {
                    reach_back(overwritten[mention.block], mention.block, mention.point + 1, &mut pending)
                }
            }
        }
        while let Some(block) = pending.pop() {
            reach_back(overwritten[block], block, spans[block].1, &mut pending);
        }
    }
    webs
}

/// Names each register by its leader, and drops the copies that then do nothing.
fn rename(function: &mut Function, leaders: &[VReg]) {
    for block in function.layout.clone() {
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&inst| {
            for operand in function.operands_mut(inst).iter_mut().filter_map(|operand| operand.reg_mut()) {
                if let AnyReg::Virt(reg) = &mut operand.reg {
                    *reg = leader(leaders, *reg);
                    // A dead result may share its register with a live one now.
                    operand.flags.set(RegFlags::DEAD, false);
                }
            }
            sides(function, inst).is_none_or(|[result, source]| result != source)
        });
        function[block].insts = insts;
    }
    function
        .live_ins
        .iter_mut()
        .filter_map(|(_, reg)| reg.as_mut())
        .for_each(|reg| *reg = leader(leaders, *reg));
    for data in function.vregs.values_mut() {
        if let Some(AnyReg::Virt(hint)) = &mut data.hint {
            *hint = leader(leaders, *hint);
        }
    }
}
