//! What a claim remembers of pure operations that only one function has passed.
//!
//! When a claim meets the operation that computes one of its two units, and the other unit is not
//! computed at the same step, it goes on with each source of the operation in turn. It then says:
//! this source equals that source of whatever computes the other unit, which must be the same
//! operation. That proves recomputed, sunk, hoisted and shared instructions alike.

use crate::check::program::{Shape, Side};
use rustc_hash::FxHashMap;

/// One unit of an operation's results or sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// Which result or source.
    pub span: u16,
    /// Which of its units.
    pub offset: u8,
}

/// The way from a result of an operation to one of its sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Detour {
    /// The function that has passed the operation.
    pub side: Side,
    /// The operation.
    pub shape: Shape,
    /// The result.
    pub result: Part,
    /// The source; `None` in the claim that only asks for the same operation.
    pub source: Option<Part>,
}

/// The detours that one function has taken and the other still owes, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Debt(u32);

impl Debt {
    /// No detour.
    pub const NONE: Self = Self(u32::MAX);
}

struct Node {
    earlier: Debt,
    newest: Detour,
    oldest: Detour,
    len: u32,
}

/// Every debt, stored once.
#[derive(Default)]
pub struct Debts {
    nodes: Vec<Node>,
    known: FxHashMap<(Debt, Detour), Debt>,
}

impl Debts {
    /// How many detours `debt` has.
    pub fn len(&self, debt: Debt) -> u32 {
        self.nodes.get(debt.0 as usize).map_or(0, |node| node.len)
    }

    /// The detour that is to be repaid first.
    pub fn oldest(&self, debt: Debt) -> Option<Detour> {
        self.nodes.get(debt.0 as usize).map(|node| node.oldest)
    }

    /// `debt` with one more detour.
    pub fn add(&mut self, debt: Debt, newest: Detour) -> Debt {
        let node = Node {
            earlier: debt,
            newest,
            oldest: self.oldest(debt).unwrap_or(newest),
            len: self.len(debt) + 1,
        };
        *self.known.entry((debt, newest)).or_insert_with(|| {
            self.nodes.push(node);
            Debt(self.nodes.len() as u32 - 1)
        })
    }

    /// `debt` without its oldest detour.
    pub fn repay(&mut self, debt: Debt) -> Debt {
        match self.nodes.get(debt.0 as usize) {
            Some(&Node { earlier, newest, len: 2.., .. }) => {
                let rest = self.repay(earlier);
                self.add(rest, newest)
            }
            _ => Debt::NONE,
        }
    }
}
