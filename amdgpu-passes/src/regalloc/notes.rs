//! Why each added instruction is there.

use crate::ir::{Inst, VReg};
use crate::report::Cause;

/// What an added instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum What {
    Store,
    Load,
    Recompute,
    Move,
}

/// The reason for one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Note {
    pub inst: Inst,
    pub what: What,
    /// Its point, if it has one, is still to be filled in from `trigger`.
    pub cause: Cause,
    /// The instruction that had no room.
    pub trigger: Option<Inst>,
    /// The register that it serves, and the first dword of it that it moves.
    pub part: Option<(VReg, u16)>,
}

pub type Notes = Vec<Note>;
