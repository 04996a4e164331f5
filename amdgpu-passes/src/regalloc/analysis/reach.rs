//! Gives the cells their values.
//!
//! A unit holds a value only where some path has defined it and some path will read it. A definition
//! that stays in its node is a value of its own; the others share one, unless they are split into pieces.

use super::flow::{Flow, NodeId};
use super::lists::Groups;
use super::pieces::{self, END, Piece, Record, list};
use super::program::{Cell, NO_VALUE, OpId, OpKind, Program, ValueId};
use super::spans::{BATCH, Crossings, Spans};

/// Up to so many nodes, the order of the pieces matters too little to sort them.
const MANY_NODES: usize = 256;

/// The values, which are also written into the program's cells.
pub struct Reach {
    /// The unit of each value.
    pub units: Vec<u32>,
    pub crossings: Crossings,
}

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

    #[inline]
    fn operation(&mut self, program: &mut Program, op: OpId) {
        let (found, cells) = (&program.ops[op as usize], program.cell_range(op));
        let results = cells.start..found.results_end as usize;
        for cell in program.cells[cells].iter_mut().filter(|cell| cell.is_read()) {
            match self.read(cell.value()) {
                NO_VALUE => cell.unread(),
                value => cell.set_value(value),
            }
        }
        if found.resets || matches!(found.kind, OpKind::Copy | OpKind::Undefine) {
            self.undefine(program, op);
        }
        for cell in program.cells[results].iter_mut().filter(|cell| cell.is_written()) {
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

/// `splits` is for a function with reloads. In any other, nearly every unit is in one piece.
#[inline(never)]
pub fn reach(program: &mut Program, flow: &Flow, splits: bool) -> Reach {
    let fresh = UnitState { value: NO_VALUE, node: END, exposed: END, exit: END, written: false };
    let mut sweep = Sweep {
        states: vec![fresh; program.units as usize],
        records: Vec::with_capacity(if flow.nodes.len() > 2 { program.units as usize } else { 0 }),
        units: Vec::with_capacity(program.units as usize * 3 / 2),
        global: Vec::new(),
        node: 0,
    };
    for node in 0..flow.nodes.len() as NodeId {
        sweep.node = node;
        program.ops_of(node).skip(1).for_each(|op| sweep.operation(program, op));
    }

    let global = std::mem::take(&mut sweep.global);
    let piece = |unit: u32| {
        sweep.flush(unit);
        let UnitState { exposed, exit, .. } = sweep.states[unit as usize];
        Piece { reads: exposed, exits: exit, is_argument: unit < program.fixed_units }
    };
    let mut pieces: Vec<Piece> = global.into_iter().map(piece).collect();
    let mut groups = Groups::new(sweep.units.len());
    if splits {
        pieces::split(&mut pieces, &mut sweep.records, flow, &mut groups);
    }
    if flow.nodes.len() > MANY_NODES {
        // A batch costs as much as the nodes that any of its pieces is live in, so alike ones go together.
        pieces.sort_by_cached_key(|piece| {
            let nodes = list(&sweep.records, piece.reads).chain(list(&sweep.records, piece.exits));
            let (first, last) = nodes.fold((NodeId::MAX, 0), |(first, last), record| {
                (first.min(record.node), last.max(record.node))
            });
            (last.saturating_sub(first).max(1).ilog2() / 3, first)
        });
    }
    let (mut spans, mut undefined) = (Spans::new(flow.nodes.len()), Vec::new());
    let connect = |batch| connect(batch, &sweep.records, flow, &mut spans, &mut groups, &mut undefined);
    let mut batches: Vec<_> = pieces.chunks(BATCH).map(connect).collect();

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
    for value in batches.as_flattened_mut() {
        *value = names.get(*value as usize).copied().unwrap_or(NO_VALUE);
    }
    Reach { units, crossings: spans.into_crossings(batches) }
}

/// Finds where the pieces of `batch` are live, and returns the value of each. It joins in `groups` the
/// definitions and reads that meet, and adds to `undefined` the reads that no definition reaches.
fn connect(
    batch: &[Piece],
    records: &[Record],
    flow: &Flow,
    spans: &mut Spans,
    groups: &mut Groups,
    undefined: &mut Vec<ValueId>,
) -> [ValueId; BATCH] {
    let mut arguments = 0;
    for (index, piece) in batch.iter().enumerate() {
        list(records, piece.exits)
            .for_each(|exit| spans.write(exit.node, 1 << index, exit.value != NO_VALUE));
        list(records, piece.reads).for_each(|read| spans.want(read.node, 1 << index));
        arguments |= u64::from(piece.is_argument) << index;
    }
    spans.walk(flow, arguments);
    let mut values = [NO_VALUE; BATCH];
    for (index, (value, piece)) in values.iter_mut().zip(batch).enumerate() {
        let mut join = |other: ValueId| match *value {
            NO_VALUE => *value = other,
            first => groups.join(first, other),
        };
        for exit in list(records, piece.exits).filter(|exit| spans.leaving(exit.node) >> index & 1 != 0) {
            join(exit.value);
        }
        for read in list(records, piece.reads) {
            match spans.entering(read.node) >> index & 1 {
                0 => undefined.push(read.value),
                _ => join(read.value),
            }
        }
    }
    spans.end_batch();
    values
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
