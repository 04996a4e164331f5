//! Finds the registers that can turn a lane on, and the operations on them.

use crate::cfg::Cfg;
use crate::check::program::{Kind, Logic, Op, Program, Reach, Span, Switch};
use crate::check::units::Unit;
use crate::ir::{Block, EntityRef, Function};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use std::ops::Range;

/// One bit of a lane's state: its bit in a mask register, or one of the first four.
pub type Bit = u32;

/// The lane's bit of EXEC.
pub const ACTIVE: Bit = 0;
/// In strict whole-wave or whole-quad mode, whether the lane was active before.
pub const WAS_ACTIVE: Bit = 1;
/// Set while the lane is off only because the shader has left whole-quad mode.
pub const HELPER: Bit = 2;
/// In a whole-wave function, set if the lane was off in the caller.
pub const BORROWED: Bit = 3;
const FIRST_REGISTER: Bit = 4;
const UNTRACKED: Bit = Bit::MAX;

/// A source of a mask operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// A bit that is followed.
    Bit(Bit),
    /// A known value.
    Known(bool),
    /// Either value.
    Unknown,
}

/// Something that happens to a lane's state.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A bit is computed.
    Set(Bit, Logic, [Input; 2]),
    /// A bit is read no more.
    Forget(Bit),
    /// EXEC takes effect. The flag says that this leaves whole-quad mode.
    Sync(Switch, bool),
}

/// The events of a function.
#[derive(Default)]
pub struct Events {
    events: Vec<Event>,
    ranges: Vec<Range<usize>>,
    live_in: Vec<SmallVec<[Bit; 4]>>,
}

impl Events {
    /// The events of `function`, whose mask is `exec` and which has `unit_count` units.
    #[inline(never)]
    pub fn of(function: &Function, program: &Program, exec: Span, unit_count: usize) -> Self {
        let blocks = function.blocks.len();
        let mut all =
            Self { events: Vec::new(), ranges: vec![0..0; blocks], live_in: vec![SmallVec::new(); blocks] };
        if program.ops.iter().any(|op| matches!(op.kind, Kind::Sync(_))) {
            let tracker = Tracker::new(function, program, exec, unit_count);
            for &block in &function.layout {
                let start = all.events.len();
                tracker.events(block, &mut all.events);
                all.ranges[block.index()] = start..all.events.len();
            }
            all.find_live_bits(function);
            all.forget_dead_bits(function);
        }
        all
    }

    /// The events of `block`, in order.
    pub fn in_block(&self, block: Block) -> &[Event] {
        &self.events[self.ranges[block.index()].clone()]
    }

    /// Whether `bit` matters on entry to `block`.
    pub fn is_live(&self, bit: Bit, block: Block) -> bool {
        bit < FIRST_REGISTER || self.live_in[block.index()].binary_search(&bit).is_ok()
    }

    fn find_live_bits(&mut self, function: &Function) {
        let cfg = Cfg::new(function);
        let (mut defined, mut exposed) = (FxHashSet::default(), Vec::new());
        for &block in cfg.order() {
            for event in self.in_block(block) {
                let Event::Set(bit, _, inputs) = *event else { continue };
                exposed.extend(
                    registers(inputs).map(|input| (input, block)).filter(|key| !defined.contains(key)),
                );
                defined.insert((bit, block));
            }
        }
        exposed.sort_unstable();
        let mut pending = Vec::new();
        for (bit, block) in exposed {
            pending.push(block);
            while let Some(block) = pending.pop() {
                let live = &mut self.live_in[block.index()];
                if live.last() != Some(&bit) {
                    live.push(bit);
                    pending.extend(cfg.preds(block).iter().filter(|&&pred| !defined.contains(&(bit, pred))));
                }
            }
        }
    }

    /// Without this, states that differ only in a dead bit would multiply.
    fn forget_dead_bits(&mut self, function: &Function) {
        let mut events = Vec::with_capacity(2 * self.events.len());
        let mut live = FxHashSet::default();
        for &block in &function.layout {
            live.clear();
            live.extend(
                function[block].succs.iter().flat_map(|edge| self.live_in[edge.to.index()].iter().copied()),
            );
            let start = events.len();
            for &event in self.in_block(block).iter().rev() {
                if let Event::Set(bit, _, inputs) = event {
                    if bit != ACTIVE && !live.remove(&bit) {
                        events.push(Event::Forget(bit));
                    }
                    events.extend(
                        registers(inputs)
                            .filter(|&input| live.insert(input) && input != bit)
                            .map(Event::Forget),
                    );
                }
                events.push(event);
            }
            events[start..].reverse();
            self.ranges[block.index()] = start..events.len();
        }
        self.events = events;
    }
}

fn registers(inputs: [Input; 2]) -> impl Iterator<Item = Bit> {
    inputs
        .into_iter()
        .filter_map(|input| if let Input::Bit(bit @ FIRST_REGISTER..) = input { Some(bit) } else { None })
}

/// Chooses the registers to follow. Any choice is sound, since the others may hold anything.
struct Tracker<'a> {
    program: &'a Program,
    exec: Span,
    /// The bit of the followed register that each unit is a part of.
    bits: Vec<Bit>,
    /// The first unit of each bit's register.
    firsts: Vec<Unit>,
    /// The register that remembers which lanes are not helpers.
    live_mask: Option<Unit>,
}

impl<'a> Tracker<'a> {
    fn new(function: &Function, program: &'a Program, exec: Span, unit_count: usize) -> Self {
        let firsts = vec![exec.first, Unit::ANY, Unit::ANY, Unit::ANY];
        let mut tracker = Self { program, exec, bits: vec![UNTRACKED; unit_count], firsts, live_mask: None };
        exec.units().for_each(|unit| tracker.bits[unit.index()] = ACTIVE);

        // Each pair is a mask register and another whose set bits can reach it.
        let mut flows: Vec<(usize, Span)> = Vec::new();
        let mut copies_of_exec = FxHashSet::default();
        for &block in &function.layout {
            copies_of_exec.clear();
            let mut last_saved = None;
            for op in &program.ops[program.range(block)] {
                let Some(def) = tracker.mask_result(op) else { continue };
                let is_exec = |span: &Span| span.first == exec.first || copies_of_exec.contains(&span.first);
                let sources = if op.logic == Logic::Compare { &[] } else { program.uses(op) };
                // What narrows EXEC is a condition: it never turns a lane on.
                let narrows = matches!(op.logic, Logic::And | Logic::AndNot) && sources.iter().any(is_exec);
                let needed = |&(position, span): &(usize, &Span)| {
                    tracker.is_mask(*span)
                        && (!narrows || is_exec(span) || op.logic == Logic::AndNot && position == 0)
                };
                flows.extend(
                    sources.iter().enumerate().filter(needed).map(|(_, &span)| (def.first.index(), span)),
                );
                if op.logic == Logic::Move && sources.iter().any(is_exec) {
                    copies_of_exec.insert(def.first);
                    last_saved = Some(def.first);
                } else {
                    copies_of_exec.remove(&def.first);
                }
                if op.logic == Logic::WholeQuads
                    && def.first == exec.first
                    && function.layout.first() == Some(&block)
                {
                    tracker.live_mask = tracker.live_mask.or(last_saved);
                }
            }
        }
        flows.sort_unstable_by_key(|flow| (flow.0, flow.1.first.index()));
        let mut next = 0;
        while let Some(&first) = tracker.firsts.get(next) {
            next += 1;
            let start = flows.partition_point(|flow| flow.0 < first.index());
            for &(_, source) in flows[start..].iter().take_while(|flow| flow.0 == first.index()) {
                if source.units().all(|unit| tracker.bits[unit.index()] == UNTRACKED) {
                    source.units().for_each(|unit| tracker.bits[unit.index()] = tracker.firsts.len() as Bit);
                    tracker.firsts.push(source.first);
                }
            }
        }
        tracker
    }

    fn is_mask(&self, span: Span) -> bool {
        span.reach == Reach::Scalar && span.len == self.exec.len && span.first.is_storage()
    }

    /// The mask that `op` computes in a known way.
    fn mask_result(&self, op: &Op) -> Option<Span> {
        if op.logic == Logic::Unknown {
            return None;
        }
        self.program.defs(op).iter().copied().find(|def| !def.is_vector()).filter(|&def| self.is_mask(def))
    }

    fn bit(&self, span: Span) -> Option<Bit> {
        let bit = *self.bits.get(span.first.index()).filter(|&&bit| bit != UNTRACKED)?;
        (self.is_mask(span) && self.firsts[bit as usize] == span.first).then_some(bit)
    }

    fn input(&self, span: Option<&Span>) -> Input {
        match span {
            Some(Span { first: Unit::NO_LANES, .. }) => Input::Known(false),
            Some(Span { first: Unit::ALL_LANES, .. }) => Input::Known(true),
            _ => span.and_then(|&span| self.bit(span)).map_or(Input::Unknown, Input::Bit),
        }
    }

    fn events(&self, block: Block, events: &mut Vec<Event>) {
        let mut leaves_quads = false;
        for op in &self.program.ops[self.program.range(block)] {
            if let Kind::Sync(switch) = op.kind {
                events.push(Event::Sync(switch, std::mem::take(&mut leaves_quads)));
            }
            let (results, sources) = self.program.operands(op);
            if results.iter().all(|def| def.is_vector()) {
                continue;
            }
            let computed = self.mask_result(op).and_then(|def| self.bit(def));
            if let Some(bit) = computed {
                let inputs = match op.logic {
                    Logic::Compare => [Input::Bit(ACTIVE), Input::Unknown],
                    _ => [self.input(sources.first()), self.input(sources.get(1))],
                };
                events.push(Event::Set(bit, op.logic, inputs));
                leaves_quads |=
                    bit == ACTIVE && sources.iter().any(|span| Some(span.first) == self.live_mask);
            }
            for def in results.iter().filter(|def| !def.is_vector()).skip(usize::from(computed.is_some())) {
                for &bit in def.units().map(|unit| &self.bits[unit.index()]).filter(|&&bit| bit != UNTRACKED)
                {
                    events.push(Event::Set(bit, Logic::Unknown, [Input::Unknown; 2]));
                }
            }
        }
    }
}
