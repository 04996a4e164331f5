//! Shifts registers between the two vector files by their pressure.

use super::{AGPR, Capacity, Group, VGPR, cost, is_vector};
use crate::Result;
use crate::ir::{EntityRef, Function};
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::flow::{BlockOrder, Flow};
use crate::regalloc::analysis::lists::Lists;
use crate::regalloc::bank::{Bank, Home, Homes};
use std::cmp::Reverse;

/// Moves groups out of a file while it overflows and the other has room, cheapest first.
pub(super) fn relieve(
    function: &Function,
    homes: &Homes,
    order: &BlockOrder,
    capacity: Capacity,
    group_of: &[u32],
    groups: &mut [Group],
    copies: &Lists<(u32, u64)>,
) -> Result<()> {
    let mut as_one = homes.clone();
    function
        .vregs
        .keys()
        .filter(|&vreg| is_vector(homes, vreg))
        .for_each(|vreg| as_one.set(vreg, Home::Scratch));
    let Analysis { flow, program, live, .. } = Analysis::new(
        function,
        &as_one,
        &Bank::storage(Home::Scratch, false),
        Flow::of_wave(function, order),
    )?;
    let mut lives = Vec::new();
    let mut changes = [vec![0i32; program.len() + 1], vec![0i32; program.len() + 1]];
    let mut widths = vec![0u16; groups.len()];
    for (id, value) in (0..).zip(&live.values).filter(|(_, value)| !value.is_fixed()) {
        let run = &program.regs[value.reg as usize];
        let group = group_of[run.vreg.index()];
        widths[group as usize] = widths[group as usize].max(run.len);
        for during in live.life(id) {
            changes[groups[group as usize].file][during.start as usize] += 1;
            changes[groups[group as usize].file][during.end as usize] -= 1;
            lives.push((group, (during.start as usize, during.end as usize)));
        }
    }
    let lives = Lists::group(groups.len(), &lives);
    // How far each file is above its capacity at each moment.
    let mut excesses = [(VGPR, capacity.vgprs), (AGPR, capacity.agprs)].map(|(file, limit)| {
        let mut excess = -(limit as i32);
        let step = |change: &i32| {
            excess += change;
            excess.min(i32::from(i16::MAX / 2)) as i16
        };
        changes[file].iter().map(step).collect::<Vec<i16>>()
    });
    let weights: Vec<u32> =
        (0..).zip(&flow.nodes).flat_map(|(id, node)| program.ops_of(id).map(|_| node.weight)).collect();
    for (from, to) in [(AGPR, VGPR), (VGPR, AGPR)] {
        let Ok([full, other]) = excesses.get_disjoint_mut([from, to]) else { continue };
        let mut candidates = Vec::new();
        for id in (0..groups.len()).filter(|&id| groups[id].file == from && !groups[id].settled) {
            let overflows = |&(start, end): &(usize, usize)| {
                full[start..end].iter().filter(|&&excess| excess > 0).count() as u64
            };
            let relief: u64 = lives.of(id as u32).iter().map(overflows).sum();
            let price = cost(groups, copies, id, to).saturating_sub(cost(groups, copies, id, from));
            candidates.extend(
                (price << 16)
                    .checked_div(relief)
                    .map(|rate| (rate, Reverse(widths[id]), Reverse(relief), id)),
            );
        }
        candidates.sort_unstable();
        for (.., id) in candidates {
            let lives = lives.of(id as u32);
            let hottest = |&(start, end): &(usize, usize)| {
                let moments = full[start..end].iter().zip(&weights[start..end]);
                moments.map(|(&excess, &weight)| if excess > 0 { weight } else { 0 }).max()
            };
            // The alternative is to spill it where the file overflows: a copy out and a copy back.
            let spill =
                2 * u64::from(widths[id]) * u64::from(lives.iter().filter_map(hottest).max().unwrap_or(0));
            if cost(groups, copies, id, to) >= cost(groups, copies, id, from) + spill || spill == 0 {
                continue;
            }
            let add = |profile: &mut [i16], step: i16| {
                lives
                    .iter()
                    .for_each(|&(start, end)| profile[start..end].iter_mut().for_each(|sum| *sum += step))
            };
            add(other, 1);
            if lives.iter().any(|&(start, end)| other[start..end].iter().any(|&excess| excess > 0)) {
                add(other, -1);
            } else {
                add(full, -1);
                groups[id].file = to;
            }
        }
    }
    Ok(())
}
