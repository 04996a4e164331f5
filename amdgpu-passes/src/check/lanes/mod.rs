//! Follows one lane through the input's mask arithmetic.
//!
//! Seen from one lane, a mask register is a single bit. The values that these bits can have together
//! at a point are the lane's *states* there: active, waiting for this else arm, gone from that loop.
//! The analysis lists the states of every *stretch* of code between two changes of EXEC, and which
//! state can follow which. It knows no idiom of control flow, only the bit operations.

mod events;
mod sets;

pub use sets::{LaneFlow, LaneSet, Stretch};

use super::blocks::Exits;
use super::program::{Logic, Program, Span, Switch};
use super::verdict::{Checked, unmatched};
use crate::ir::{Block, EntityRef, Function};
use events::{ACTIVE, BORROWED, Bit, Event, Events, HELPER, Input, WAS_ACTIVE};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The most states of one stretch. Divergent control flow needs one or two for each level of nesting.
pub const MAX_STATES: usize = 1024;

/// The bits that are known, in order, each doubled with its value in bit 0.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct State(SmallVec<[u32; 10]>);

impl Clone for State {
    /// A copy of the words at once, where the derived one goes through an iterator.
    fn clone(&self) -> Self {
        Self(SmallVec::from_slice(&self.0))
    }
}

impl State {
    fn find(&self, bit: Bit) -> Result<usize, usize> {
        self.0.binary_search_by_key(&bit, |known| known >> 1)
    }

    fn get(&self, bit: Bit) -> Option<bool> {
        self.find(bit).ok().map(|index| self.0[index] & 1 == 1)
    }

    fn is_set(&self, bit: Bit) -> bool {
        self.get(bit) == Some(true)
    }

    fn set(&mut self, bit: Bit, value: Option<bool>) {
        match (self.find(bit), value.map(|value| bit << 1 | u32::from(value))) {
            (Ok(index), Some(known)) => self.0[index] = known,
            (Ok(index), None) => drop(self.0.remove(index)),
            (Err(index), Some(known)) => self.0.insert(index, known),
            (Err(_), None) => {}
        }
    }

    fn with(&self, bit: Bit, value: bool) -> Self {
        let mut state = self.clone();
        state.set(bit, Some(value));
        state
    }

    fn value(&self, input: Input) -> Option<bool> {
        match input {
            Input::Bit(bit) => self.get(bit),
            Input::Known(value) => Some(value),
            Input::Unknown => None,
        }
    }

    /// Adds the states that follow an operation to `out`.
    fn apply(mut self, bit: Bit, logic: Logic, inputs: [Input; 2], out: &mut Vec<Self>) {
        let result = evaluate(logic, inputs.map(|input| self.value(input)));
        // Trying both values of a source keeps the result's relation to it.
        let open =
            inputs.into_iter().find(|&input| matches!(input, Input::Bit(_)) && self.value(input).is_none());
        if let (None, Some(Input::Bit(open))) = (result, open) {
            return [false, true]
                .into_iter()
                .for_each(|value| self.with(open, value).apply(bit, logic, inputs, out));
        }
        self.set(bit, result);
        out.push(self);
    }
}

fn evaluate(logic: Logic, [a, b]: [Option<bool>; 2]) -> Option<bool> {
    let not = |value: Option<bool>| value.map(|value| !value);
    let and = |a: Option<bool>, b: Option<bool>| {
        if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
    };
    match logic {
        Logic::Unknown => None,
        Logic::Move => a,
        Logic::Zero => Some(false),
        Logic::Ones => Some(true),
        Logic::Not => not(a),
        Logic::And => and(a, b),
        Logic::AndNot => and(a, not(b)),
        Logic::Or => not(and(not(a), not(b))),
        Logic::OrNot => not(and(not(a), b)),
        Logic::Xor => Some(a? != b?),
        Logic::WholeQuads => a.filter(|&set| set),
        Logic::Compare => a.filter(|&active| !active),
    }
}

/// What a state says about the lane.
#[derive(Clone, Copy, Debug)]
struct Role {
    active: bool,
    natural: bool,
    helper: bool,
    borrowed: bool,
}

/// A state that can follow another, across a change of EXEC or an edge.
#[derive(Clone, Copy, Debug)]
struct Link {
    /// The stretch that the change starts, or the number of stretches plus that of the exit.
    crossing: u32,
    from: u16,
    to: u16,
}

/// The states of a function.
pub struct LaneStates {
    /// The first stretch of each block, and the total.
    first_stretch: Vec<u32>,
    /// The states of each stretch.
    roles: Vec<SmallVec<[Role; 4]>>,
    links: Vec<Link>,
}

impl LaneStates {
    /// Finds the states of `function`, whose mask is `exec`.
    pub fn of(
        function: &Function,
        program: &Program,
        exits: &Exits,
        exec: Span,
        unit_count: usize,
    ) -> Checked<Self> {
        let events = Events::of(function, program, exec, unit_count);
        let mut first_stretch = vec![0];
        for block in function.blocks.keys() {
            let changes =
                events.in_block(block).iter().filter(|event| matches!(event, Event::Sync(..))).count();
            first_stretch.push(first_stretch[block.index()] + 1 + changes as u32);
        }
        let roles = vec![SmallVec::new(); first_stretch[function.blocks.len()] as usize];
        let expected = 3 * roles.len();
        let states = Self { first_stretch, roles, links: Vec::with_capacity(2 * expected) };
        let numbers = FxHashMap::with_capacity_and_hasher(expected, Default::default());
        let mut search = Search { events: &events, exits, states, numbers, pending: Vec::new() };
        if let Some(&entry) = function.layout.first() {
            let start =
                Position { block: entry, stretch: search.states.first_stretch[entry.index()], event: 0 };
            search.reach(start, State::default().with(ACTIVE, true));
            let is_whole_wave = function.info.is_whole_wave_function;
            let mut off = State::default().with(ACTIVE, is_whole_wave);
            off.set(BORROWED, is_whole_wave.then_some(true));
            search.reach(start, off);
        }
        let (mut now, mut next) = (Vec::new(), Vec::new());
        while let Some((position, number, state)) = search.pending.pop() {
            if usize::from(number) >= MAX_STATES || !search.run(position, number, state, &mut now, &mut next)
            {
                let why = format_args!("a lane can be in more than {MAX_STATES} states at one point");
                return Err(unmatched(function, None, why));
            }
        }
        Ok(search.states)
    }

    /// The number of states in the stretch that has the most.
    pub fn most(&self) -> usize {
        self.roles.iter().map(SmallVec::len).max().unwrap_or(0)
    }
}

/// The start of a stretch.
#[derive(Clone, Copy)]
struct Position {
    block: Block,
    stretch: u32,
    event: usize,
}

struct Search<'a> {
    events: &'a Events,
    exits: &'a Exits,
    states: LaneStates,
    numbers: FxHashMap<(u32, State), u16>,
    pending: Vec<(Position, u16, State)>,
}

impl Search<'_> {
    /// The number of `state` in its stretch.
    fn reach(&mut self, position: Position, state: State) -> u16 {
        *self.numbers.entry((position.stretch, state)).or_insert_with_key(|(_, state)| {
            let roles = &mut self.states.roles[position.stretch as usize];
            let (active, number) = (state.is_set(ACTIVE), roles.len() as u16);
            let natural = active && state.get(WAS_ACTIVE) != Some(false);
            roles.push(Role {
                active,
                natural,
                helper: state.is_set(HELPER),
                borrowed: state.is_set(BORROWED),
            });
            self.pending.push((position, number, state.clone()));
            number
        })
    }

    /// Takes one state to the end of its stretch. Returns false if it splits into too many.
    #[inline(never)]
    fn run(
        &mut self,
        start: Position,
        from: u16,
        state: State,
        now: &mut Vec<State>,
        next: &mut Vec<State>,
    ) -> bool {
        let was_active = state.is_set(ACTIVE);
        now.clear();
        now.push(state);
        for (index, &event) in (start.event..).zip(&self.events.in_block(start.block)[start.event..]) {
            match event {
                Event::Set(bit, logic, inputs) => {
                    if let [state] = &mut now[..]
                        && let known @ Some(_) = evaluate(logic, inputs.map(|input| state.value(input)))
                    {
                        state.set(bit, known);
                        continue;
                    }
                    now.drain(..).for_each(|state| state.apply(bit, logic, inputs, next));
                    std::mem::swap(now, next);
                }
                Event::Forget(bit) => {
                    now.iter_mut().for_each(|state| state.set(bit, None));
                    if now.len() > 1 {
                        now.sort_unstable();
                        now.dedup();
                    }
                }
                Event::Sync(switch, leaves_quads) => {
                    let position = Position { stretch: start.stretch + 1, event: index + 1, ..start };
                    for state in now.drain(..) {
                        for active in
                            [true, false].into_iter().filter(|&active| state.get(ACTIVE) != Some(!active))
                        {
                            let state =
                                switched(state.with(ACTIVE, active), was_active, switch, leaves_quads);
                            let to = self.reach(position, state);
                            self.states.links.push(Link { crossing: position.stretch, from, to });
                        }
                    }
                    return true;
                }
            }
            if now.len() > MAX_STATES {
                return false;
            }
        }
        for (number, exit) in self.exits.from(start.block).filter(|(_, exit)| !(exit.idle && was_active)) {
            let position =
                Position { block: exit.to, stretch: self.states.first_stretch[exit.to.index()], event: 0 };
            for state in now.iter() {
                let live = state.0.iter().copied().filter(|known| self.events.is_live(known >> 1, exit.to));
                let to = self.reach(position, State(live.collect()));
                self.states.links.push(Link {
                    crossing: (self.states.roles.len() + number) as u32,
                    from,
                    to,
                });
            }
        }
        true
    }
}

/// Notes in `state` why the lane has gone on or off.
fn switched(mut state: State, was_active: bool, switch: Switch, leaves_quads: bool) -> State {
    match switch {
        Switch::EnterStrict => state.set(WAS_ACTIVE, state.get(WAS_ACTIVE).or(Some(was_active))),
        Switch::ExitStrict => state.set(WAS_ACTIVE, None),
        Switch::Plain if state.is_set(ACTIVE) => state.set(HELPER, None),
        Switch::Plain if was_active && leaves_quads => state.set(HELPER, Some(true)),
        Switch::Plain => {}
    }
    state
}
