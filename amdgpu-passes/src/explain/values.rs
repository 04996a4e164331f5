//! The values of a function, and those that are live at one place.

use super::facts::{FILES, Facts, file_name, of_file};
use super::{LiveGroup, Peak, Value};
use crate::ir::{Inst, VReg};
use amdgpu_opcodes::op;
use cranelift_entity::SecondaryMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Joins the traced dwords that live and die together.
pub(super) fn merge(facts: &Facts) -> Vec<Value> {
    let function = facts.function;
    // An accumulator starts as a zero or a copy; the instruction that works on it says more.
    let only_moves = |inst: Inst| {
        let opcode = function.opcode(inst);
        matches!(opcode, op::COPY | op::IMPLICIT_DEF | op::KILL | op::AV_MOV_B32_IMM_PSEUDO)
            || crate::query::is_move(opcode)
    };
    let mut computed_by: SecondaryMap<VReg, Option<Inst>> = SecondaryMap::new();
    for &(_, inst) in facts.trace.points.iter().rev().filter(|&&(_, inst)| !only_moves(inst)) {
        for reg in function.reg_operands(inst).filter(|operand| operand.is_def()).filter_map(|def| def.virt())
        {
            computed_by[reg] = Some(inst);
        }
    }

    let mut values: Vec<Value> = facts
        .trace
        .values
        .iter()
        .filter(|traced| !traced.live.is_empty())
        .map(|traced| {
            let known = traced.def.filter(|&def| facts.point_of[def].is_some());
            let def = known.filter(|&def| !only_moves(def)).or(computed_by[traced.vreg]).or(known);
            Value {
                reg: traced.vreg.as_u32(),
                file: file_name(traced.file),
                dwords: 1,
                def: def.and_then(|def| facts.point_of[def]),
                live: traced.live.iter().map(|range| (range.start, range.end)).collect(),
            }
        })
        .collect();
    values.sort_by(|a, b| (a.reg, a.def, &a.live).cmp(&(b.reg, b.def, &b.live)));
    values.dedup_by(|next, kept| {
        let same = (next.reg, next.def, &next.live) == (kept.reg, kept.def, &kept.live);
        kept.dwords += u16::from(same);
        same
    });
    values
}

pub(super) fn peaks(facts: &Facts, values: &[Value]) -> Vec<Peak> {
    let peak = |file: &'static str| {
        let live = (0..facts.trace.pressure.len() as u32)
            .map(|point| (*of_file(&mut facts.pressure(point), file), Reverse(point)));
        let (dwords, Reverse(point)) = live.max().filter(|&(dwords, _)| dwords > 0)?;
        Some(Peak {
            file,
            dwords,
            at: facts.place(point),
            groups: live_at(facts, values, point, |name| name == file),
        })
    };
    FILES.into_iter().filter_map(|(_, file)| peak(file)).collect()
}

/// What is live after `point` in the chosen files, the largest group first.
pub(super) fn live_at(
    facts: &Facts,
    values: &[Value],
    point: u32,
    chosen: impl Fn(&str) -> bool,
) -> Vec<LiveGroup> {
    let mut groups = BTreeMap::new();
    let is_live = |value: &&Value| value.live.iter().any(|&(start, end)| (start..end).contains(&point));
    for value in values.iter().filter(|value| chosen(value.file)).filter(is_live) {
        let defined_at = value.def.map(|def| facts.place(def));
        let defined_by = defined_at.as_ref().map_or("an argument", |place| place.opcode);
        let key = (defined_by, defined_at.as_ref().map(|place| place.source.clone().ok_or(place.block)));
        let group =
            groups.entry(key).or_insert(LiveGroup { dwords: 0, defined_by, defined_at, values: Vec::new() });
        group.dwords += u32::from(value.dwords);
        match group.values.last_mut() {
            Some((reg, dwords)) if *reg == value.reg => *dwords += value.dwords,
            _ => group.values.push((value.reg, value.dwords)),
        }
    }
    let mut groups: Vec<LiveGroup> = groups.into_values().collect();
    groups.iter_mut().for_each(|group| group.values.sort_by_key(|&(_, dwords)| Reverse(dwords)));
    groups.sort_by_key(|group| Reverse(group.dwords));
    groups
}
