//! Moves a walk's stores to where they run least often.

use super::distance::{Uses, loop_ops};
use super::resident::Held;
use super::{Moment, Nature, Problem, Spills, Transfer};
use crate::regalloc::analysis::Analysis;

/// Replaces the stores of each value by the cheaper of two sets: one after each of its definitions, or
/// the walk's own, lifted out of the loops that don't write it. Then sets the cost.
pub fn place(problem: Problem<'_>, uses: &Uses, exits: &[Vec<Held>], spills: &mut Spills) {
    let analysis = problem.analysis;
    let Analysis { flow, program, live, .. } = analysis;
    let weight = |transfers: &[Transfer]| {
        transfers.iter().map(|transfer| u64::from(flow.nodes[transfer.node as usize].weight)).sum::<u64>()
    };
    let mut is_loaded = vec![false; live.values.len()];
    let mut cost = 0;
    for load in &spills.loads {
        let is_constant = problem.natures[load.value as usize] == Nature::Constant;
        is_loaded[load.value as usize] = !is_constant;
        cost += weight(&[*load]) * if is_constant { 1 } else { SLOT_COST };
    }
    let mut stores = std::mem::take(&mut spills.stores);
    stores.retain(|store| is_loaded[store.value as usize]);
    stores.sort_by_key(|store| store.value);

    let (mut lifted, mut at_defs, mut left) = (Vec::new(), Vec::new(), Vec::new());
    for own in stores.chunk_by(|a, b| a.value == b.value) {
        let Transfer { value, trigger, .. } = own[0];
        lifted.clear();
        left.clear();
        for store in own {
            let unwritten = |&id: &u32| !uses.is_written_in(value, &loop_ops(analysis, id));
            let Some(id) = flow.loops_around(store.node).take_while(unwritten).last() else {
                lifted.push(*store);
                continue;
            };
            if left.contains(&id) {
                continue;
            }
            left.push(id);
            let header = flow.loops[id as usize].nodes.start;
            for link in flow
                .preds
                .of(header)
                .iter()
                .filter(|link| link.node < header && !flow.nodes[link.node as usize].idle)
            {
                if exits[link.node as usize].iter().any(|held| held.value == value && held.dirty) {
                    lifted.push(Transfer { node: link.node, at: Moment::Tail, ..*store });
                }
            }
        }
        at_defs.clear();
        at_defs.extend(uses.writes.of(value).iter().map(|&op| Transfer {
            value,
            node: program.node_of(op),
            at: Moment::After(op),
            trigger,
        }));
        let best = if weight(&at_defs) < weight(&lifted) { &at_defs } else { &lifted };
        cost += weight(best) * SLOT_COST;
        spills.stores.extend_from_slice(best);
    }
    spills.cost = cost;
}

/// Moves the stores of a tuple's dwords up to the first of them in their node. They then merge into
/// wide accesses, and leave a row of registers free.
pub fn gather(analysis: &Analysis, uses: &Uses, stores: &mut [Transfer]) {
    let tuple = |store: &Transfer| (store.node, analysis.register(store.value).map(|(run, _)| run.first));
    let next_op = |store: &Transfer| match store.at {
        Moment::Before(op) => op,
        Moment::After(op) => op + 1,
        Moment::Tail => analysis.program.ops_of(store.node).end,
    };
    stores.sort_by_cached_key(|store| (tuple(store), next_op(store)));
    for index in 1..stores.len() {
        let (earlier, store) = (stores[index - 1], &mut stores[index]);
        let between = next_op(&earlier)..next_op(store);
        if !between.is_empty()
            && tuple(&earlier) == tuple(store)
            && !uses.is_written_in(store.value, &between)
        {
            store.at = earlier.at;
        }
    }
}

/// What a store or a load costs beside the move of a constant.
const SLOT_COST: u64 = 8;
