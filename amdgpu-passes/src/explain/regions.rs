//! The added code of each loop.

use super::data::is_scratch;
use super::facts::{Facts, of_file};
use super::{Added, Region, SourceLine, Value};
use crate::cfg::LoopId;
use crate::ir::{EntityRef, VReg};
use crate::report::{Cause, Event, PerFile};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::mem::discriminant;

/// The code outside loops is region 0.
fn index(id: Option<LoopId>) -> usize {
    id.map_or(0, |id| id.index() + 1)
}

pub(super) fn regions(facts: &Facts, values: &[Value]) -> Vec<Region> {
    let loops = &facts.loops;
    let empty = |header, depth, points| Region {
        header,
        depth,
        points,
        source: None,
        last_line: None,
        pressure: PerFile::default(),
        passing_through: PerFile::default(),
        added: Vec::new(),
    };
    let mut regions = vec![empty(None, 0, 0..facts.trace.points.len() as u32)];
    regions.extend(loops.loops.values().map(|data| empty(Some(data.header.as_u32()), data.depth, 0..0)));
    for (point, &(block, _)) in (0..).zip(&facts.trace.points) {
        let (most, live) = (&mut regions[index(loops.innermost(block))].pressure, facts.pressure(point));
        *most = PerFile {
            sgprs: most.sgprs.max(live.sgprs),
            vgprs: most.vgprs.max(live.vgprs),
            agprs: most.agprs.max(live.agprs),
        };
        for id in loops.around(block) {
            let points = &mut regions[index(Some(id))].points;
            *points = if points.end == 0 { point } else { points.start }..point + 1;
        }
    }
    regions[1..].iter_mut().for_each(|region| find_lines(facts, region));
    gather_events(facts, &mut regions);
    regions[1..].sort_by_key(|region| (region.points.start, region.depth));
    count_passing_through(facts, values, &mut regions[1..]);
    regions
}

/// The lines of the file that the loop begins in.
fn find_lines(facts: &Facts, region: &mut Region) {
    let lines = region.points.clone().filter_map(|point| facts.source(point)).map(SourceLine::outermost);
    let Some(first) = lines.clone().next() else { return };
    let lines = lines.filter(|line| line.file == first.file);
    region.source = lines.clone().min_by_key(|line| line.line).cloned();
    region.last_line = lines.map(|line| line.line).max();
}

fn gather_events(facts: &Facts, regions: &mut [Region]) {
    let mut groups = FxHashMap::default();
    for event in &facts.trace.events {
        let region = index(facts.loops.innermost(event.block));
        let at = facts.place(event.point);
        let key = (
            region,
            event.action.to_string(),
            discriminant(&event.cause),
            facts.lines.get(at.point as usize).copied().flatten().ok_or(at.block),
        );
        let added = &mut regions[region].added;
        let position = *groups.entry(key).or_insert_with(|| {
            let reason = reason(facts, event);
            added.push(Added {
                action: event.action,
                dwords: 0,
                at,
                cause: event.cause,
                reason,
                values: Vec::new(),
            });
            added.len() - 1
        });
        added[position].dwords += u32::from(event.dwords);
        added[position].values.extend(event.vreg.map(VReg::as_u32));
    }
    for region in regions {
        region.added.sort_by_key(|added| Reverse((is_scratch(added.action), added.dwords)));
        for added in &mut region.added {
            added.values.sort_unstable();
            added.values.dedup();
        }
    }
}

fn reason(facts: &Facts, event: &Event) -> String {
    match event.cause {
        Cause::Pressure(point) => {
            let (live, place) = (facts.pressure(point), facts.place(point));
            match facts.file_of(event) == "SGPR" {
                true => format!("{} SGPRs are live at {place}", live.sgprs),
                false if live.agprs > 0 => {
                    format!("{} VGPRs and {} AGPRs are live at {place}", live.vgprs, live.agprs)
                }
                false => format!("{} VGPRs are live at {place}", live.vgprs),
            }
        }
        Cause::Call(point) => format!("the call at {} overwrites registers", facts.place(point)),
        Cause::CalleeSaved => "the caller expects the register back".into(),
        Cause::Tuple => "a tuple needs adjacent, aligned registers".into(),
        Cause::FixedRegister => "an instruction needs one particular register".into(),
        Cause::Join => "the paths into a block have the value in different places".into(),
    }
}

/// `loops` are in program order.
fn count_passing_through(facts: &Facts, values: &[Value], loops: &mut [Region]) {
    let mut named_at: SecondaryMap<VReg, Vec<u32>> = SecondaryMap::new();
    for (point, &(_, inst)) in (0..).zip(&facts.trace.points).filter(|_| !loops.is_empty()) {
        facts
            .function
            .reg_operands(inst)
            .filter_map(|operand| operand.virt())
            .for_each(|reg| named_at[reg].push(point));
    }
    for value in values {
        let named_at = &named_at[VReg::from_u32(value.reg)];
        for &(start, end) in &value.live {
            let first = loops.partition_point(|region| region.points.start < start);
            for region in loops[first..].iter_mut().take_while(|region| region.points.start < end) {
                let next_named = named_at.get(named_at.partition_point(|&point| point < region.points.start));
                if region.points.end <= end && next_named.is_none_or(|&point| point >= region.points.end) {
                    let count = of_file(&mut region.passing_through, value.file);
                    *count = count.saturating_add(value.dwords);
                }
            }
        }
    }
}
