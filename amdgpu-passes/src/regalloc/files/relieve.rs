//! Shifts registers between the two vector files by their pressure.

use super::{AGPR, Capacity, Group, Load, VGPR, cost, is_vector};
use crate::Result;
use crate::ir::{EntityRef, Function};
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::flow::{BlockOrder, Flow};
use crate::regalloc::analysis::lists::Lists;
use crate::regalloc::bank::{Bank, Home, Homes};
use std::cmp::Reverse;
use std::ops::Range;

/// Moves groups out of a file while it overflows and the other has room, cheapest first.
pub(super) fn relieve(
    function: &Function,
    homes: &Homes,
    order: &BlockOrder,
    capacity: Capacity,
    group_of: &[u32],
    groups: &mut [Group],
    copies: &Lists<(u32, u64)>,
) -> Result<Load> {
    let mut as_one = homes.clone();
    function
        .vregs
        .keys()
        .filter(|&vreg| is_vector(homes, vreg))
        .for_each(|vreg| as_one.set(vreg, Home::Scratch));
    let analysis = Analysis::new(
        function,
        &as_one,
        &Bank::storage(Home::Scratch, false),
        Flow::of_wave(function, order),
    )?;
    let Analysis { flow, program, live, .. } = &*analysis;
    let mut lives = Vec::with_capacity(live.values.len());
    let mut changes = [vec![0i32; program.len() + 1], vec![0i32; program.len() + 1]];
    let mut widths = vec![0u16; groups.len()];
    for id in 0..live.values.len() as u32 {
        let Some((run, _)) = analysis.register(id) else { continue };
        let group = group_of[run.vreg.index()];
        widths[group as usize] = widths[group as usize].max(run.len);
        for during in live.life(id) {
            changes[groups[group as usize].file][during.start as usize] += 1;
            changes[groups[group as usize].file][during.end as usize] -= 1;
            lives.push((group, (during.start as usize, during.end as usize)));
        }
    }
    let lives = Lists::group(groups.len(), &lives);
    let excesses = [(VGPR, capacity.vgprs), (AGPR, capacity.agprs)].map(|(file, limit)| {
        let mut excess = -(limit as i32);
        let step = |change: &i32| {
            excess += change;
            excess.min(i32::from(i16::MAX / 2)) as i16
        };
        changes[file].iter().map(step).collect::<Vec<i16>>()
    });
    let weights: Vec<u32> =
        (0..).zip(&flow.nodes).flat_map(|(id, node)| program.ops_of(id).map(|_| node.weight)).collect();
    let pressure = Pressure { lives, widths, weights, copies };
    let mut best = Split { groups: groups.to_vec(), excesses };
    pressure.shift(&mut best, AGPR, VGPR, 1);
    let unmoved = best.clone();
    pressure.shift(&mut best, VGPR, AGPR, 1);
    let overflows = best.peak(VGPR) > 0;
    if best.stranded() > 0 {
        let mut dearer = unmoved.clone();
        dearer.excesses[AGPR].iter_mut().for_each(|excess| *excess += SLOT_AGPRS);
        pressure.shift(&mut dearer, VGPR, AGPR, 1);
        pressure.shift(&mut dearer, VGPR, AGPR, MEMORY_COST);
        dearer.excesses[AGPR].iter_mut().for_each(|excess| *excess -= SLOT_AGPRS);
        best = std::cmp::min_by_key(best, dearer, Split::stranded);
    }
    if i32::from(best.stranded()) > (capacity.vgprs / HOPELESS) as i32 {
        best = unmoved;
        pressure.shift(&mut best, VGPR, AGPR, 0);
    }
    groups.copy_from_slice(&best.groups);
    let peak = |file: usize, limit: u32| limit.saturating_add_signed(best.peak(file).into());
    Ok(Load {
        overflows,
        vgprs: peak(VGPR, capacity.vgprs),
        agprs: peak(AGPR, capacity.agprs),
        total: live.peak,
    })
}

/// How many copies a store to memory or a load is worth.
const MEMORY_COST: u64 = 4;

/// Where something is spilled anyway, so many AGPRs stay free. Each can serve many brief spills in turn.
const SLOT_AGPRS: i16 = 2;

/// If over one part in so many of the VGPRs goes to memory whatever is paid, only the free moves are made.
/// The AGPRs then do more good as the slots of the busiest spills.
const HOPELESS: u32 = 8;

/// What the groups need, whichever file they are in.
struct Pressure<'a> {
    /// The stretches in which each of a group's dwords is live.
    lives: Lists<(usize, usize)>,
    widths: Vec<u16>,
    /// How often each moment comes.
    weights: Vec<u32>,
    copies: &'a Lists<(u32, u64)>,
}

/// A file for each group.
#[derive(Clone)]
struct Split {
    groups: Vec<Group>,
    /// How far each file is above its capacity at each moment.
    excesses: [Vec<i16>; 2],
}

impl Split {
    fn peak(&self, file: usize) -> i16 {
        self.excesses[file].iter().copied().max().unwrap_or(0)
    }

    /// How many dwords overflow the VGPRs and find no AGPR that is always free. They would go to memory.
    fn stranded(&self) -> i16 {
        self.peak(VGPR).min(self.peak(VGPR) + self.peak(AGPR))
    }
}

impl Pressure<'_> {
    /// Moves groups out of the file `from` while it overflows and `to` has room. A group stays if
    /// it is cheaper to spill, at `spill_cost` copies for each store and load.
    fn shift(&self, Split { groups, excesses }: &mut Split, from: usize, to: usize, spill_cost: u64) {
        let Self { lives, widths, weights, copies } = self;
        let Ok([full, other]) = excesses.get_disjoint_mut([from, to]) else { return };
        let mut overflows_before = vec![0; full.len() + 1];
        for (moment, &excess) in full.iter().enumerate() {
            overflows_before[moment + 1] = overflows_before[moment] + u64::from(excess > 0);
        }
        let mut candidates = Vec::new();
        for id in (0..groups.len()).filter(|&id| groups[id].file == from && !groups[id].settled) {
            let overflows = |&(start, end): &(usize, usize)| overflows_before[end] - overflows_before[start];
            let relief: u64 = lives.of(id as u32).iter().map(overflows).sum();
            let price = || cost(groups, copies, id, to).saturating_sub(cost(groups, copies, id, from));
            candidates.extend(
                (relief > 0).then(|| ((price() << 16) / relief, Reverse(widths[id]), Reverse(relief), id)),
            );
        }
        candidates.sort_unstable();
        let crowded_weights =
            full.iter().zip(weights).map(|(&excess, &weight)| if excess > 0 { weight } else { 0 });
        let hottest = crowded_weights.max().unwrap_or(0);
        for (.., id) in candidates {
            let lives = lives.of(id as u32);
            // The dwords of a tuple mostly live and die together.
            let stretches =
                || lives.chunk_by(|a, b| a == b).map(|same| (same[0].0..same[0].1, same.len() as i16));
            let price = cost(groups, copies, id, to).saturating_sub(cost(groups, copies, id, from));
            // The alternative is to spill it where the file overflows: a copy out and a copy back.
            let spill = |weight: u32| 2 * spill_cost * u64::from(widths[id]) * u64::from(weight);
            let pays = |(during, _): (Range<usize>, i16)| {
                let mut moments = full[during.clone()].iter().zip(&weights[during]);
                moments.any(|(&excess, &weight)| excess > 0 && (price == 0 || price < spill(weight)))
            };
            if price > 0 && price >= spill(hottest) || !stretches().any(pays) {
                continue;
            }
            let add = |profile: &mut [i16], sign: i16| {
                stretches().for_each(|(during, dwords)| {
                    profile[during].iter_mut().for_each(|sum| *sum += sign * dwords)
                })
            };
            add(other, 1);
            if stretches().any(|(during, _)| other[during].iter().any(|&excess| excess > 0)) {
                add(other, -1);
            } else {
                add(full, -1);
                groups[id].file = to;
                if full.iter().all(|&excess| excess <= 0) {
                    break;
                }
            }
        }
    }
}
