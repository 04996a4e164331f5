//! What the outside world sees of a run.

use super::value::Lanes;
use super::{Fault, Wave};
use amdgpu_passes::ir::{Block, Function, Inst};

/// One store, export, call or return, with all that it read.
#[derive(Clone, Debug)]
pub struct Event {
    /// The instruction.
    pub inst: Inst,
    /// The lanes that were active; for a scalar instruction, lane 0.
    pub lanes: u64,
    block: Block,
    tag: u32,
    first_value: usize,
}

/// The events of one run, in order.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The events.
    pub events: Vec<Event>,
    /// How many instructions ran.
    pub steps: u64,
    /// The dwords that the events read, each under a key that says which operand it was.
    values: Vec<(u32, Lanes)>,
}

impl Trace {
    fn values_of(&self, event: usize) -> &[(u32, Lanes)] {
        let end = self.events.get(event + 1).map_or(self.values.len(), |next| next.first_value);
        &self.values[self.events[event].first_value..end]
    }

    /// What the explicit register operand at `operand` held in one lane when `event` happened;
    /// `None` if it was undefined or the lane inactive.
    pub fn operand_value(&self, event: usize, operand: usize, dword: usize, lane: usize) -> Option<u32> {
        let key = operand_key(operand, dword);
        let value = self.values_of(event).iter().find(|(known, _)| *known == key)?.1.lane(lane);
        (!value.is_poisoned() && self.events[event].lanes >> lane & 1 != 0).then_some(value.bits as u32)
    }

    /// The share of the values that events read in active lanes that were defined.
    pub fn defined_share(&self) -> f64 {
        let (mut defined, mut all) = (0, 0);
        for (index, event) in self.events.iter().enumerate() {
            for (_, value) in self.values_of(index) {
                defined += (event.lanes & !value.poisoned()).count_ones();
                all += event.lanes.count_ones();
            }
        }
        f64::from(defined) / f64::from(all.max(1))
    }

    /// Requires this run of `function` to have the events of `expected`, and every value that is
    /// defined there.
    pub fn refines(&self, expected: &Trace, function: &Function) -> Result<(), Fault> {
        for (index, (event, wanted)) in self.events.iter().zip(&expected.events).enumerate() {
            let fault =
                |what: String| Fault::at(function, event.block, event.inst, format!("event {index} {what}"));
            if event.tag != wanted.tag {
                return Err(fault("comes from another instruction".into()));
            }
            if event.lanes != wanted.lanes {
                return Err(fault(format!("has the lanes {:#x}, not {:#x}", event.lanes, wanted.lanes)));
            }
            for (position, (key, value)) in expected.values_of(index).iter().enumerate() {
                let actual = self.values_of(index).iter().find(|(known, _)| known == key);
                let actual = actual.map_or(&Lanes::UNDEFINED, |(_, actual)| actual);
                if let Some(lane) = value.first_difference(actual, event.lanes) {
                    let (found, right) = (actual.bits[lane], value.bits[lane]);
                    return Err(fault(format!(
                        "reads {found:#x}, not {right:#x}, in lane {lane} of input dword {position}"
                    )));
                }
            }
        }
        if self.events.len() != expected.events.len() {
            return Err(Fault::Wrong(format!(
                "there are {} events, not {}",
                self.events.len(),
                expected.events.len()
            )));
        }
        Ok(())
    }
}

/// The key of one dword of an explicit operand.
pub fn operand_key(operand: usize, dword: usize) -> u32 {
    (32 * operand + dword) as u32
}

impl Wave<'_> {
    /// Records that the current instruction is seen from outside.
    pub(super) fn begin_event(&mut self, tag: u32, per_lane: bool) {
        let lanes = if per_lane && self.exec() != 0 { self.exec() } else { 1 };
        let first_value = self.trace.values.len();
        self.trace.events.push(Event { inst: self.inst, lanes, block: self.block, tag, first_value });
    }

    /// Adds a value to the latest event.
    pub(super) fn observe(&mut self, key: u32, value: Lanes) {
        self.trace.values.push((key, value));
    }
}
