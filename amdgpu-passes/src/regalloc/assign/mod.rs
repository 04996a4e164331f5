//! Gives every operand its place, in one scan of the nodes.
//!
//! Needs a bank whose pressure fits. The scan keeps track of where each value is. It follows the plan
//! where it can, and otherwise moves what is in the way; then it makes the edges agree. It never goes
//! back, and it changes nothing: the result is a list of places and moves.

mod arrange;
mod choose;
mod edges;
mod recent;
mod registers;

use super::analysis::Analysis;
use super::analysis::flow::NodeId;
use super::analysis::program::{Access, Cell, NO_VALUE, Op, OpId, OpKind, ValueId};
use super::bank::{Bank, Room};
use super::places::{NOWHERE, Page, Place, Places};
use super::plan::webs::Webs;
use super::plan::{Comfort, Plan};
use crate::report::Cause;
use recent::Recent;
use registers::Registers;

/// The place of everything.
#[derive(Debug, Default)]
pub struct Assignment {
    /// The first place of each access.
    pub accesses: Vec<Place>,
    /// The first place of each debug operand; [`NOWHERE`] if its value is not there as a whole.
    pub peeks: Vec<Place>,
    /// The places that hold a value on entry to each node, as [`Room::pages`] pages for each.
    pub entered_with: Vec<Page>,
    pub shuffles: Vec<Shuffle>,
    /// Places that the node passes on to a successor that expects a value there, with none in them.
    pub blanks: Vec<(NodeId, Place)>,
    /// The moves, each counted as often as it runs.
    pub cost: u64,
}

impl Assignment {
    /// The moves, and the input's own copies that remain, each counted as often as it runs.
    pub fn total_cost(&self, Analysis { program, .. }: &Analysis) -> u64 {
        let remains = |&(op, _): &(OpId, u32)| {
            let first = program.access_range(op).start;
            self.accesses[first] != self.accesses[first + 1]
        };
        self.cost + program.live_copies().filter(remains).map(|(_, weight)| u64::from(weight)).sum::<u64>()
    }
}

/// Moves that happen at once.
#[derive(Clone, Debug)]
pub struct Shuffle {
    pub node: NodeId,
    pub at: Spot,
    pub moves: Vec<Move>,
    /// The places that hold a value just before.
    pub taken: Places,
    pub cause: Cause,
}

/// Where in or after a node a shuffle stands.
#[derive(Clone, Copy, Debug)]
pub enum Spot {
    Before(OpId),
    Tail,
    /// On the edge to this node.
    Edge(NodeId),
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub value: ValueId,
    pub from: Place,
    pub to: Place,
}

/// The scan found no arrangement for this operation.
#[derive(Clone, Copy, Debug)]
pub struct Stuck(pub OpId);

/// The inputs of the scan.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub analysis: &'a Analysis,
    pub webs: &'a Webs,
    pub bank: &'a Bank,
    pub room: &'a Room,
    /// For each virtual register of the program, whether it would like VCC.
    pub wants_vcc: &'a [bool],
    pub comfort: &'a Comfort,
    /// Whether to skip the gentle ways to make room.
    pub rough: bool,
    /// The cost beyond which the scan gives up, since a cheaper assignment is known.
    pub ceiling: u64,
}

impl<'a> Problem<'a> {
    /// A problem with no wish for VCC and no stress.
    pub fn plain(
        analysis: &'a Analysis,
        webs: &'a Webs,
        bank: &'a Bank,
        room: &'a Room,
        comfort: &'a Comfort,
    ) -> Self {
        Self { analysis, webs, bank, room, wants_vcc: &[], comfort, rough: false, ceiling: u64::MAX }
    }
}

pub fn assign(problem: Problem<'_>, plan: Plan) -> Result<Assignment, Stuck> {
    let Analysis { flow, program, live, .. } = problem.analysis;
    let out = Assignment {
        accesses: vec![NOWHERE; program.accesses.len()],
        entered_with: Vec::with_capacity(flow.nodes.len() * problem.room.pages),
        ..Assignment::default()
    };
    let mut scan = Scan {
        problem,
        plan,
        registers: Registers::new(live.values.len(), problem.bank.size()),
        out,
        node: 0,
        rooted: Places::default(),
        places: vec![NOWHERE; live.values.len()],
        recent: Recent::new(problem.comfort.rest, problem.room.pages),
        now: 0,
        entries: vec![NOWHERE; live.live_in.items().len()],
        carried: None,
        entered: vec![false; flow.nodes.len()],
        absent: Vec::new(),
        value_of_unit: vec![NO_VALUE; if program.peeks.is_empty() { 0 } else { program.units as usize }],
    };
    if let Some(adrift) = problem.analysis.anchors.iter().find(|anchor| scan.planned(anchor.value).is_none())
    {
        return Err(Stuck(adrift.during.end.min(program.len() as OpId - 1)));
    }
    for (id, _) in (0..).zip(&problem.webs.webs).filter(|(_, web)| web.fixed || web.anchored) {
        for &value in problem.webs.members.of(id) {
            scan.only_place(value).inspect(|&place| scan.rooted.insert(place));
        }
    }
    for node in 0..flow.nodes.len() as NodeId {
        scan.scan_node(node)?;
    }
    scan.find_blanks();
    Ok(scan.out)
}

struct Scan<'a> {
    problem: Problem<'a>,
    plan: Plan,
    registers: Registers,
    out: Assignment,
    node: NodeId,
    /// The operation or the entry that places are being chosen for.
    now: OpId,
    /// The place of each value on entry to each node, beside `Liveness::live_in`.
    entries: Vec<Place>,
    /// The next node, if all its values are where it expects them.
    carried: Option<NodeId>,
    /// Whether an edge has set the node's entry places.
    entered: Vec<bool>,
    /// Edges that carry nothing for some of their target's values.
    absent: Vec<edges::Absent>,
    /// The latest value of each unit; kept only for debug operands.
    value_of_unit: Vec<ValueId>,
    recent: Recent,
    /// The places of the values that can't move.
    rooted: Places,
    /// Where each value was last defined.
    places: Vec<Place>,
}

impl Scan<'_> {
    fn scan_node(&mut self, node: NodeId) -> Result<(), Stuck> {
        let Analysis { program, live, .. } = self.problem.analysis;
        (self.node, self.now) = (node, program.node_starts[node as usize]);
        self.enter()?;
        let ops = program.ops_of(node);
        let last = ops.end - 1;
        let has_tail_op = self.problem.analysis.tail_op(node).is_some();
        let debugging = !self.value_of_unit.is_empty();
        if debugging {
            self.answer_peeks(ops.start, live.live_in.of(node).iter().copied());
        }
        for op in ops.start + 1..ops.end {
            if op == last && has_tail_op {
                self.conform(op - 1);
            }
            self.operation(op)?;
            if debugging {
                self.answer_peeks(
                    op,
                    program.cells_of_op(op).iter().filter(|cell| cell.is_written()).map(|cell| cell.value()),
                );
            }
        }
        if !has_tail_op {
            self.conform(last);
        }
        self.leave(last)
    }

    #[inline]
    fn operation(&mut self, op: OpId) -> Result<(), Stuck> {
        let program = &self.problem.analysis.program;
        let Op { kind, early, has_unused, .. } = program.ops[op as usize];
        self.now = op;
        if kind == OpKind::Dead {
            return Ok(());
        }
        if kind == OpKind::Keep {
            self.release_inputs(op);
            return Ok(());
        }
        if matches!(kind, OpKind::Call(_)) || !self.try_in_place(op, early) {
            self.arrange(op)?;
            if self.out.cost > self.problem.ceiling {
                return Err(Stuck(op));
            }
            self.release_inputs(op);
            for index in program.access_range(op) {
                self.put_results(program.cells_of(&program.accesses[index]), self.out.accesses[index]);
            }
        }
        if has_unused {
            for cell in program.result_cells(op).iter().filter(|cell| cell.is_unused()) {
                self.recent.note(self.registers.lift(cell.value()), op);
            }
        }
        Ok(())
    }

    /// Frees the places of the values that `op` reads for the last time.
    fn release_inputs(&mut self, op: OpId) {
        self.problem.analysis.program.cells_of_op(op).iter().for_each(|&cell| self.release(cell));
    }

    #[inline(always)]
    fn release(&mut self, cell: Cell) {
        if cell.dies() {
            self.recent.note(self.registers.lift(cell.value()), self.now);
        }
    }

    #[inline(always)]
    fn put_results(&mut self, cells: &[Cell], base: Place) {
        for (place, cell) in (base..).zip(cells) {
            if cell.is_fresh() {
                self.registers.put(cell.value(), place);
                self.places[cell.value() as usize] = place;
            }
        }
    }

    /// The base of `access`, if the values that it reads are in a row at a legal place.
    #[inline]
    fn current_base(&self, access: &Access) -> Option<Place> {
        let cells = self.problem.analysis.program.cells_of(access);
        let first = cells.iter().position(|cell| cell.is_read())?;
        let base = Some(self.registers.place(cells[first].value()))
            .filter(|&place| place != NOWHERE)?
            .checked_sub(first as Place)?;
        let in_row = (base..)
            .zip(cells)
            .all(|(place, cell)| !cell.is_read() || self.registers.place(cell.value()) == place);
        (in_row && self.is_legal(access, base)).then_some(base)
    }

    #[inline(always)]
    fn is_legal(&self, access: &Access, base: Place) -> bool {
        let Problem { bank, room, .. } = self.problem;
        if access.is_fixed() {
            return u32::from(base) == access.unit;
        }
        let ends_inside =
            || access.len == 1 || room.open.has(base) && room.open.has(base + Place::from(access.len) - 1);
        access.starts.has(base) && ends_inside() || access.starts.vcc && Some(base) == bank.vcc
    }

    /// Steps over `op` if that takes no move; otherwise leaves all as it was. The inputs of an operation
    /// that writes `early` keep their places until its results have theirs.
    #[inline]
    fn try_in_place(&mut self, op: OpId, early: bool) -> bool {
        let program = &self.problem.analysis.program;
        let range = program.access_range(op);
        let mut results = range.start..range.start;
        for (index, access) in range.clone().zip(&program.accesses[range.clone()]) {
            let first = program.cells[access.first_cell as usize];
            let is_read = || program.cells_of(access).iter().any(|cell| cell.is_read());
            self.out.accesses[index] = if access.len == 1 && first.is_read() {
                let place = self.registers.place(first.value());
                if !access.starts.has(place) && !self.is_legal(access, place) {
                    self.undo(0..0, range.start..index);
                    return false;
                }
                if !early {
                    self.release(first);
                }
                place
            } else if access.reads && is_read() {
                let cells = program.cells_of(access);
                let is_mixed = access.writes && cells.iter().any(|cell| cell.is_fresh());
                let Some(base) = self.current_base(access).filter(|_| !is_mixed) else {
                    self.undo(0..0, range.start..index);
                    return false;
                };
                if !early {
                    cells.iter().for_each(|&cell| self.release(cell));
                }
                base
            } else if access.writes {
                results.end = index + 1;
                NOWHERE
            } else {
                self.any_base(access)
            };
        }
        for index in results {
            if self.out.accesses[index] != NOWHERE {
                continue;
            }
            let access = &program.accesses[index];
            // With a slice of known length, the commonest result takes no loop.
            let base = match program.cells_of(access) {
                [cell] => self.place_result(op, access, std::slice::from_ref(cell)),
                cells => self.place_wide_result(op, access, cells),
            };
            let Some(base) = base else {
                self.undo(range.start..index, range);
                return false;
            };
            self.out.accesses[index] = base;
        }
        if early {
            self.release_inputs(op);
        }
        true
    }

    #[inline(always)]
    fn place_result(&mut self, op: OpId, access: &Access, cells: &[Cell]) -> Option<Place> {
        let base = self.free_base(op, access, cells)?;
        self.put_results(cells, base);
        Some(base)
    }

    #[inline(never)]
    fn place_wide_result(&mut self, op: OpId, access: &Access, cells: &[Cell]) -> Option<Place> {
        self.place_result(op, access, cells)
    }

    /// Takes back the results of the accesses `placed`, and puts back the inputs of the accesses `read`.
    #[cold]
    fn undo(&mut self, placed: std::ops::Range<usize>, read: std::ops::Range<usize>) {
        let program = &self.problem.analysis.program;
        for cell in program.accesses[placed]
            .iter()
            .flat_map(|access| program.cells_of(access))
            .filter(|cell| cell.is_fresh())
        {
            self.registers.lift(cell.value());
        }
        for index in read {
            for (offset, cell) in (0..).zip(program.cells_of(&program.accesses[index])) {
                if cell.dies() && self.registers.place(cell.value()) == NOWHERE {
                    self.registers.put(cell.value(), self.out.accesses[index] + offset);
                }
            }
        }
    }

    /// Finds the places of the debug operands that follow `op`, which has defined `defined`.
    fn answer_peeks(&mut self, op: OpId, defined: impl Iterator<Item = ValueId>) {
        let Analysis { program, live, .. } = self.problem.analysis;
        for value in defined {
            self.value_of_unit[live.values[value as usize].unit as usize] = value;
        }
        for peek in program.peeks[self.out.peeks.len()..].iter().take_while(|peek| peek.after == op) {
            let place =
                |&value: &ValueId| if value == NO_VALUE { NOWHERE } else { self.registers.place(value) };
            let values = &self.value_of_unit[peek.unit as usize..][..peek.len.into()];
            let base = place(&values[0]);
            let whole =
                base != NOWHERE && (base..).zip(values).all(|(expected, value)| place(value) == expected);
            self.out.peeks.push(if whole { base } else { NOWHERE });
        }
    }

    fn shuffle(&mut self, at: Spot, moves: Vec<Move>, taken: Places, cause: Cause) {
        if moves.is_empty() {
            return;
        }
        let nodes = &self.problem.analysis.flow.nodes;
        let mut weight = nodes[self.node as usize].weight;
        if let Spot::Edge(to) = at {
            weight = weight.min(nodes[to as usize].weight);
        }
        self.out.cost += u64::from(weight) * moves.len() as u64;
        self.out.shuffles.push(Shuffle { node: self.node, at, moves, taken, cause });
    }
}
