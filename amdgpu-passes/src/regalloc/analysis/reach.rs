//! Finds which definitions reach which uses, and gives each connected set of them one value.
//!
//! A unit holds a value only where some path has defined it and some path will read it. The work is one
//! sweep over the operations, and one step for each node that each value is live in.

use super::flow::{Flow, NodeId};
use super::lists::{Groups, Lists};
use super::program::{Cell, NO_VALUE, OpId, OpKind, Program, ValueId};
use super::spans::{BATCH, Spans};

/// The values, which are also written into the program's cells.
pub struct Reach {
    /// The unit of each value.
    pub units: Vec<u32>,
    pub live_in: Lists<ValueId>,
    pub live_out: Lists<ValueId>,
}

/// A unit's value on entry to a node or on exit from it, in a list for the unit.
#[derive(Clone, Copy)]
struct Record {
    node: NodeId,
    value: ValueId,
    next: u32,
}

const END: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct UnitState {
    /// The value that it has now, if `node` is the current node.
    value: ValueId,
    node: NodeId,
    /// Its newest record of a read before any write.
    exposed: u32,
    /// Its newest record of a node's last write.
    exit: u32,
    /// Whether `node` has written it, and that is not recorded yet.
    written: bool,
}

struct Sweep {
    states: Vec<UnitState>,
    records: Vec<Record>,
    units: Vec<u32>,
    /// The units that some node reads before it writes them.
    global: Vec<u32>,
    node: NodeId,
}

impl Sweep {
    fn new_value(&mut self, unit: u32) -> ValueId {
        self.units.push(unit);
        self.units.len() as ValueId - 1
    }

    /// Records the last write of `unit`, which is in a node that has ended. Most units never get this far.
    #[inline]
    fn flush(&mut self, unit: u32) {
        let state = &mut self.states[unit as usize];
        if std::mem::take(&mut state.written) {
            let next = std::mem::replace(&mut state.exit, self.records.len() as u32);
            self.records.push(Record { node: state.node, value: state.value, next });
        }
    }

    #[inline]
    fn read(&mut self, unit: u32) -> ValueId {
        let state = &self.states[unit as usize];
        if state.node == self.node { state.value } else { self.read_on_entry(unit) }
    }

    fn read_on_entry(&mut self, unit: u32) -> ValueId {
        self.flush(unit);
        let (state, value) = (self.states[unit as usize], self.new_value(unit));
        if state.exposed == END {
            self.global.push(unit);
        }
        self.states[unit as usize] =
            UnitState { value, node: self.node, exposed: self.records.len() as u32, ..state };
        self.records.push(Record { node: self.node, value, next: state.exposed });
        value
    }

    #[inline]
    fn write(&mut self, unit: u32, value: ValueId) {
        if self.states[unit as usize].node != self.node {
            self.flush(unit);
        }
        let state = &mut self.states[unit as usize];
        (state.value, state.node, state.written) = (value, self.node, true);
    }

    fn list(&self, first: u32) -> impl Iterator<Item = &Record> {
        std::iter::successors(self.records.get(first as usize), |record| {
            self.records.get(record.next as usize)
        })
    }

    #[inline]
    fn operation(&mut self, program: &mut Program, op: OpId) {
        let (found, end) = (&program.ops[op as usize], program.ops[op as usize + 1].first_cell);
        let (first, results) = (found.first_cell as usize, (found.results_end - found.first_cell) as usize);
        for cell in program.cells[first..end as usize].iter_mut().filter(|cell| cell.is_read()) {
            match self.read(cell.value()) {
                NO_VALUE => cell.unread(),
                value => cell.set_value(value),
            }
        }
        if found.resets || matches!(found.kind, OpKind::Copy | OpKind::Undefine) {
            self.undefine(program, op);
        }
        for cell in program.cells[first..][..results].iter_mut().filter(|cell| cell.is_written()) {
            let unit = if cell.is_read() { self.units[cell.value() as usize] } else { cell.value() };
            if !cell.is_read() {
                cell.set_value(self.new_value(unit));
            }
            self.write(unit, cell.value());
        }
    }

    /// Takes the values from the units that `op` leaves undefined. If that is all it does, it is dead.
    fn undefine(&mut self, program: &mut Program, op: OpId) {
        let accesses = program.accesses_of(op);
        for access in accesses.iter().filter(|access| access.resets) {
            let run = program.regs[access.reg as usize];
            let own = access.unit..access.unit + u32::from(access.len);
            (run.first..own.start)
                .chain(own.end..run.first + u32::from(run.len))
                .for_each(|unit| self.write(unit, NO_VALUE));
        }
        let is_void = match program.ops[op as usize].kind {
            OpKind::Copy => {
                !accesses[0].is_fixed() && program.cells_of(&accesses[1]).iter().all(|cell| !cell.is_read())
            }
            kind => kind == OpKind::Undefine,
        };
        if is_void {
            let result = accesses[0].cells();
            for cell in &mut program.cells[result] {
                self.write(std::mem::replace(cell, Cell::HOLE).value(), NO_VALUE);
            }
            program.ops[op as usize].kind = OpKind::Dead;
        }
    }
}

/// What the walk for one unit knows of a node. A stamp is the unit, so that nothing needs clearing.
#[derive(Clone, Copy)]
struct Visit {
    writes: u32,
    wanted: u32,
    reached: u32,
    value: ValueId,
}

#[inline(never)]
pub fn reach(program: &mut Program, flow: &Flow) -> Reach {
    let fresh = UnitState { value: NO_VALUE, node: END, exposed: END, exit: END, written: false };
    let mut sweep = Sweep {
        states: vec![fresh; program.units as usize],
        records: Vec::new(),
        units: Vec::with_capacity(program.units as usize * 3 / 2),
        global: Vec::new(),
        node: 0,
    };
    for node in 0..flow.nodes.len() as NodeId {
        sweep.node = node;
        program.ops_of(node).skip(1).for_each(|op| sweep.operation(program, op));
    }

    for index in 0..sweep.global.len() {
        sweep.flush(sweep.global[index]);
    }

    let mut groups = Groups::new(sweep.units.len());
    let mut undefined = Vec::new();
    let mut visits =
        vec![Visit { writes: END, wanted: END, reached: END, value: NO_VALUE }; flow.nodes.len()];
    // Most units have one definition that reaches every read; then the walk back to it finds all.
    let only_exit = |unit: u32| {
        let mut exits = sweep.list(sweep.states[unit as usize].exit);
        exits.next().filter(|exit| exit.value != NO_VALUE && exits.next().is_none())
    };
    let reads = |unit: u32| sweep.list(sweep.states[unit as usize].exposed);
    let (simple, mut others): (Vec<u32>, Vec<u32>) =
        sweep.global.iter().partition(|&&unit| only_exit(unit).is_some());
    let mut spans = Spans::new(flow.nodes.len());
    for batch in simple.chunks(BATCH) {
        let exits = || batch.iter().filter_map(|&unit| Some((unit, only_exit(unit)?)));
        exits().for_each(|(unit, exit)| spans.add(exit.value, exit.node, reads(unit).map(|read| read.node)));
        let failed = spans.walk(flow);
        for (index, (unit, exit)) in exits().enumerate() {
            match failed >> index & 1 {
                0 => reads(unit).for_each(|read| groups.join(exit.value, read.value)),
                _ => others.push(unit),
            }
        }
    }

    let ([live_in, live_out], mut pending) = (&mut spans.singles, Vec::new());
    for unit in others {
        let state = sweep.states[unit as usize];
        for record in sweep.list(state.exit) {
            visits[record.node as usize].writes = unit;
        }
        let mut any_read = NO_VALUE;
        for record in sweep.list(state.exposed) {
            visits[record.node as usize].wanted = unit;
            pending.push((record.node, NO_VALUE));
            any_read = record.value;
        }
        while let Some((node, _)) = pending.pop() {
            for link in flow.preds.of(node) {
                let visit = &mut visits[link.node as usize];
                if visit.writes != unit && std::mem::replace(&mut visit.wanted, unit) != unit {
                    pending.push((link.node, NO_VALUE));
                }
            }
        }
        pending.extend(
            sweep.list(state.exit).filter(|exit| exit.value != NO_VALUE).map(|exit| (exit.node, exit.value)),
        );
        if unit < program.fixed_units && visits[0].wanted == unit {
            // An argument. The first read in the order is the one that it surely reaches.
            (visits[0].reached, visits[0].value) = (unit, any_read);
            live_in.push((0, any_read));
            pending.extend((visits[0].writes != unit).then_some((0, any_read)));
        }
        while let Some((node, value)) = pending.pop() {
            let mut leaves = false;
            for link in flow.succs.of(node) {
                let visit = &mut visits[link.node as usize];
                if visit.wanted != unit {
                    continue;
                }
                leaves = true;
                if std::mem::replace(&mut visit.reached, unit) != unit {
                    visit.value = value;
                    live_in.push((link.node, value));
                    if visit.writes != unit {
                        pending.push((link.node, value));
                    }
                } else if visit.value != value {
                    groups.join(visit.value, value);
                }
            }
            if leaves {
                live_out.push((node, value));
            }
        }
        for record in sweep.list(state.exposed) {
            match visits[record.node as usize] {
                Visit { reached, value, .. } if reached == unit => groups.join(value, record.value),
                _ => undefined.push(record.value),
            }
        }
    }

    unread_undefined(program, &undefined, sweep.units.len());
    let (mut names, mut units, mut count) = (groups.into_leaders(), sweep.units, 0);
    for value in 0..names.len() {
        let (leader, leads) = (names[value] as usize, names[value] as usize == value);
        (names[value], units[count]) = (count as ValueId, units[value]);
        names[value] = names[leader];
        count += usize::from(leads);
    }
    units.truncate(count);
    for cell in &mut program.cells {
        if let Some(&name) = names.get(cell.value() as usize) {
            cell.set_value(name);
        }
    }
    let [live_in, live_out] = spans.into_lists(&names);
    Reach { units, live_in, live_out }
}

/// Drops the reads of the values in `undefined`, up to the first operation that writes each.
fn unread_undefined(program: &mut Program, undefined: &[ValueId], values: usize) {
    if undefined.is_empty() {
        return;
    }
    let mut is_undefined = vec![false; values];
    undefined.iter().for_each(|&value| is_undefined[value as usize] = true);
    for cell in &mut program.cells {
        if let Some(is_undefined @ true) = is_undefined.get_mut(cell.value() as usize) {
            *is_undefined = !cell.is_written();
            cell.unread();
        }
    }
}
