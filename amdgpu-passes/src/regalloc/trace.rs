//! Records the facts that explain an allocation.

use super::analysis::Analysis;
use super::analysis::flow::{BlockOrder, Flow};
use super::bank::{Bank, Home, Homes};
use super::notes::Note;
use super::tally::added;
use crate::Result;
use crate::cfg::Cfg;
use crate::ir::{EntityRef, Function};
use crate::report::{Cause, Event, Overhead, PerFile, Trace, TracedValue};
use amdgpu_regs::{File, RegSet};

/// The points, pressure and values of a function that has not been changed yet.
#[inline(never)]
pub fn before(function: &Function, order: &BlockOrder, usable: &RegSet) -> Result<Trace> {
    let mut trace = Trace::default();
    let mut block_starts = Vec::with_capacity(order.blocks.len() + 1);
    for &block in &order.blocks {
        block_starts.push(trace.points.len() as u32);
        trace.points.extend(function[block].insts.iter().map(|&inst| (block, inst)));
    }
    block_starts.push(trace.points.len() as u32);
    trace.pressure = vec![PerFile::default(); trace.points.len()];
    let mut homes = Homes::by_class(function);
    function
        .vregs
        .iter()
        .filter(|(_, data)| data.whole_wave)
        .for_each(|(vreg, _)| homes.set(vreg, Home::Vector));
    let usable = usable.with_range(File::Agpr, 0..function.target.hardware().addressable_agprs);
    for home in [Home::Scalar, Home::Vector, Home::Accumulator] {
        let analysis = Analysis::new(
            function,
            &homes,
            &Bank::new(home, &usable, false),
            Flow::of_wave(function, order),
        )?;
        let Analysis { program, live, .. } = &*analysis;
        let point = |op: u32| block_starts[program.node_of(op) as usize] + program.ops[op as usize].at.start;
        let mut changes = vec![0i32; trace.points.len() + 1];
        for (id, value) in (0..).zip(&live.values).filter(|(_, value)| value.takes_room) {
            // An early clobber's life starts with the operation before its own.
            let born = |start: u32| if value.def == start + 1 && !value.global { value.def } else { start };
            let stretches: Vec<_> =
                live.life(id).map(|life| point(born(life.start))..point(life.end)).collect();
            for stretch in &stretches {
                changes[stretch.start as usize] += 1;
                changes[stretch.end as usize] -= 1;
            }
            if let Some((run, dword)) = analysis.register(id) {
                let def = program.ops.get(value.def as usize).map(|op| op.inst);
                trace.values.push(TracedValue {
                    vreg: run.vreg,
                    dword,
                    file: home.file(),
                    def,
                    live: stretches,
                });
            }
        }
        let mut live_now = 0;
        for (pressure, change) in trace.pressure.iter_mut().zip(changes) {
            live_now += change;
            *pressure.of_mut(home.file()) = live_now.min(u16::MAX.into()) as u16;
        }
    }
    Ok(trace)
}

/// Adds the instructions of `notes` that are in the allocated `function`. Its first `old_blocks` are the input's.
#[inline(never)]
pub fn add_events(
    trace: &mut Trace,
    function: &Function,
    order: &BlockOrder,
    old_blocks: usize,
    notes: &[Note],
) {
    let mut point_of = vec![None; function.inst_count()];
    let mut ends = vec![(u32::MAX, 0); old_blocks];
    for (point, &(block, inst)) in (0u32..).zip(&trace.points) {
        point_of[inst.index()] = Some(point);
        let (first, last) = &mut ends[block.index()];
        (*first, *last) = (point.min(*first), point);
    }
    let cfg = Cfg::new(function);
    let mut next_points = vec![0; function.inst_count()];
    for &block in &function.layout {
        let mut next = ends.get(block.index()).map(|&(_, last)| last);
        for &inst in function[block].insts.iter().rev() {
            next = point_of[inst.index()].or(next);
            next_points[inst.index()] = next.unwrap_or(0);
        }
    }
    for found in added(function, notes) {
        let (mut block, mut point) = (found.block, next_points[found.note.inst.index()]);
        if let (true, &[from], [to]) =
            (block.index() >= old_blocks, cfg.preds(block), &function[block].succs[..])
        {
            let end_of = |block: crate::ir::Block| ends.get(block.index()).copied().unwrap_or_default();
            (block, point) = if order.loops.depth(from) <= order.loops.depth(to.to) {
                (from, end_of(from).1)
            } else {
                (to.to, end_of(to.to).0.min(end_of(to.to).1))
            };
        }
        let blamed = found
            .note
            .trigger
            .map_or(point, |inst| point_of[inst.index()].unwrap_or(next_points[inst.index()]));
        let cause = match found.note.cause {
            Cause::Pressure(_) => Cause::Pressure(blamed),
            Cause::Call(_) => Cause::Call(blamed),
            other => other,
        };
        trace.events.push(Event {
            point,
            block,
            action: found.action,
            cause,
            vreg: found.note.part.map(|part| part.0),
            dwords: found.dwords,
        });
    }
}

/// Itemises `registers`. `named` are those that the input names itself.
#[inline(never)]
pub fn overhead(
    registers: PerFile,
    bound: PerFile,
    whole_wave: &RegSet,
    usable: &RegSet,
    named: &RegSet,
) -> Overhead {
    let mut overhead = Overhead::default();
    for file in [File::Sgpr, File::Vgpr, File::Agpr] {
        let used = registers.of(file);
        let reserved = (RegSet::new().with_range(file, 0..used) - *usable).count(file);
        let floor = bound.of(file) + whole_wave.count(file) + reserved;
        let fixed = reserved + (*named & *usable).end(file).saturating_sub(floor);
        let mut left = used;
        let mut take = |count: u16| {
            let taken = count.min(left);
            left -= taken;
            taken
        };
        *overhead.whole_wave.of_mut(file) = take(whole_wave.count(file));
        *overhead.bound.of_mut(file) = take(bound.of(file));
        *overhead.fixed.of_mut(file) = take(fixed);
        *overhead.alignment.of_mut(file) = take(u16::MAX);
    }
    overhead
}
