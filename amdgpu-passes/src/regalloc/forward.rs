//! Lets the readers of a copy read its source, where the source keeps its value for as long.
//!
//! Packing can remove a copy only if its source dies there. This removes those whose source lives on.

use super::analysis::Analysis;
use super::analysis::lists::Lists;
use super::analysis::program::{OpId, ValueId};
use super::bank::Bank;
use crate::ir::{Function, Operand, VReg};
use once_cell::unsync::Lazy;
use rustc_hash::FxHashMap;

/// Returns whether anything has changed. The copies are left dead. `is_named` tells the registers to leave alone.
pub fn forward_copies(
    function: &mut Function,
    bank: &Bank,
    analysis: &Analysis,
    is_named: impl Fn(VReg) -> bool,
) -> bool {
    let Analysis { flow, program, live, .. } = analysis;
    let in_tuple = Lazy::new(|| tuple_members(analysis));
    let mut copies = Vec::new();
    for (op, _) in program.live_copies() {
        let [to, from] = program.accesses_of(op) else { continue };
        let (result, source) = (program.cells_of(to)[0], program.cells_of(from)[0]);
        if to.is_fixed()
            || from.is_fixed()
            || to.len != 1
            || bank.per_dword != 1
            || !source.is_read()
            || !source.lives_on()
        {
            continue;
        }
        let (value, origin) = (&live.values[result.value() as usize], &live.values[source.value() as usize]);
        let fits_readers = to.starts.first <= from.starts.first
            && from.starts.last <= to.starts.last
            && (to.starts.vcc || !from.starts.vcc);
        if value.defs == 1
            && !value.anchored
            && fits_readers
            && !is_named(program.regs[to.reg as usize].vreg)
            && (program.regs[to.reg as usize].len == 1 || !in_tuple[result.value() as usize])
        {
            copies.push((result.value(), origin.unit, from.reg));
        }
    }
    if copies.is_empty() {
        return false;
    }
    let mut is_source = vec![false; program.regs.len()];
    copies.iter().for_each(|&(_, _, reg)| is_source[reg as usize] = true);
    let mut writes = Vec::new();
    for op in 0..program.len() as OpId {
        for access in program
            .accesses_of(op)
            .iter()
            .filter(|access| access.writes && is_source.get(access.reg as usize) == Some(&true))
        {
            let run = &program.regs[access.reg as usize];
            let (first, len) =
                if access.resets { (run.first, run.len) } else { (access.unit, access.len.into()) };
            // An early clobber would overwrite the source before the copy's last reader has it.
            writes.extend(
                (first..first + u32::from(len))
                    .map(|unit| (unit, op - u32::from(access.early || access.reads))),
            );
        }
    }
    let writes = Lists::group(program.units as usize, &writes);
    let mut sources: FxHashMap<ValueId, (u32, u32)> = FxHashMap::default();
    let mut forwarded = vec![false; program.units as usize];
    for (value, unit, reg) in copies {
        let written = writes.of(unit);
        let meets = |life: std::ops::Range<OpId>| {
            written.get(written.partition_point(|&op| op < life.start)).is_some_and(|&op| op < life.end)
        };
        // A source that is itself about to lose its readers keeps these.
        if !forwarded[unit as usize] && !live.life(value).any(meets) {
            forwarded[live.values[value as usize].unit as usize] = true;
            sources.insert(value, (unit, reg));
        }
    }
    let weight = |value: &ValueId| {
        u64::from(flow.nodes[program.node_of(live.values[*value as usize].def) as usize].weight)
    };
    if !analysis.is_worthwhile(function, sources.keys().map(weight).sum(), 0) {
        return false;
    }
    for site in &program.sites {
        let access = &program.accesses[site.access as usize];
        let cell = program.cells[access.first_cell as usize];
        let Some(&(unit, reg)) = sources.get(&cell.value()).filter(|_| !access.writes && site.halves == 2)
        else {
            continue;
        };
        if let Some(operand) =
            function.operands_mut(site.inst).get_mut(usize::from(site.operand)).and_then(Operand::reg_mut)
        {
            let run = &program.regs[reg as usize];
            (operand.reg, operand.sub) =
                (run.vreg.into(), bank.sub_reg((unit - run.first) as u16, 1, run.len));
        }
    }
    true
}

/// For each value, whether an access has it together with others.
fn tuple_members(Analysis { program, live, .. }: &Analysis) -> Vec<bool> {
    let mut in_tuple = vec![false; live.values.len()];
    for access in program.accesses.iter().filter(|access| access.len > 1) {
        let cells = program.cells_of(access).iter().filter(|cell| !cell.is_hole());
        cells.for_each(|cell| in_tuple[cell.value() as usize] = true);
    }
    in_tuple
}
