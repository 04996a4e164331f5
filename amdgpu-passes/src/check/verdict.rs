//! What the checker answers.

use crate::Error;
use crate::ir::{EntityRef, Function, Inst};
use std::fmt;

/// The outcome of a check.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// The second function does what the first does.
    Proved,
    /// It breaks a rule.
    Wrong(Fault),
    /// The two can't be matched, so nothing is known.
    Unmatched(Error),
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Which rule.
    pub rule: Rule,
    /// The instruction of the allocated function at which it shows.
    pub inst: Option<Inst>,
    /// The value, the instruction and the cause, in words.
    pub error: Error,
}

/// What must hold of an allocated function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// Each operand reads the value that it reads in the input.
    Value,
    /// A copy, spill, reload or recomputation runs in every lane that needs it.
    Lanes,
    /// The caller gets back the registers that it relies on.
    CalleeSaved,
    /// A register with a value that is still needed is listed as live, and is not marked undefined.
    Liveness,
    /// Each register is in its operand's class, which also fixes its alignment.
    Class,
    /// Tied operands share a register.
    Tie,
    /// An early-clobber result overlaps no source.
    EarlyClobber,
    /// A register that the input names stays where the hardware or the calling convention needs it.
    FixedRegister,
    /// No reserved register is written.
    Reserved,
    /// The function stays within its register budget.
    Budget,
    /// Each VGPR whose inactive lanes are written is declared as a whole-wave register.
    WholeWave,
    /// Stack objects are disjoint, aligned and inside the frame, and accesses stay inside them.
    Frame,
    /// Terminators come last in their block.
    Terminator,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Value => "value",
            Self::Lanes => "lanes",
            Self::CalleeSaved => "callee-saved",
            Self::Liveness => "liveness",
            Self::Class => "class",
            Self::Tie => "tie",
            Self::EarlyClobber => "early-clobber",
            Self::FixedRegister => "fixed-register",
            Self::Reserved => "reserved",
            Self::Budget => "budget",
            Self::WholeWave => "whole-wave",
            Self::Frame => "frame",
            Self::Terminator => "terminator",
        })
    }
}

impl Verdict {
    /// `Ok` only if the function is proved.
    pub fn into_result(self) -> crate::Result<()> {
        match self {
            Self::Proved => Ok(()),
            Self::Wrong(Fault { error, .. }) | Self::Unmatched(error) => Err(error),
        }
    }
}

/// Any verdict but [`Verdict::Proved`], boxed to keep results small.
pub(super) type Failure = Box<Verdict>;

/// The result of one part of the check.
pub(super) type Checked<T = ()> = Result<T, Failure>;

/// `inst` by its opcode, block and position, which also finds one that a pass has made.
pub(super) fn place(function: &Function, inst: Inst) -> String {
    let found = function.layout.iter().find_map(|&block| {
        Some((block.index(), function[block].insts.iter().position(|&other| other == inst)?))
    });
    let (block, position) = found.unwrap_or_default();
    format!("{} (instruction {} of bb.{block})", function.opcode(inst), position + 1)
}

fn error(function: &Function, inst: Option<Inst>, message: fmt::Arguments<'_>) -> Error {
    let own = function.error(message);
    Error { offset: inst.and_then(|inst| function.error_at(inst, "").offset).or(own.offset), ..own }
}

/// `function` breaks `rule`, at `inst` if one is to blame.
#[cold]
pub(super) fn wrong(function: &Function, inst: Option<Inst>, rule: Rule, why: impl fmt::Display) -> Failure {
    let at = inst.map_or(String::new(), |inst| place(function, inst) + " ");
    let error = error(function, inst, format_args!("wrong allocation, rule `{rule}`: {at}{why}"));
    Box::new(Verdict::Wrong(Fault { rule, inst, error }))
}

/// The check can't go on.
#[cold]
pub(super) fn unmatched(function: &Function, inst: Option<Inst>, why: impl fmt::Display) -> Failure {
    let at = inst.map_or(String::new(), |inst| place(function, inst) + " ");
    Box::new(Verdict::Unmatched(error(
        function,
        inst,
        format_args!("can't match the two functions: {at}{why}"),
    )))
}

/// `failure`, which is about the input, as a reason why `after` can't be checked.
#[cold]
pub(super) fn in_input(failure: Verdict, after: &Function) -> Failure {
    let message = failure.into_result().err().map(|error| error.message).unwrap_or_default();
    let why = message.split_once(": ").map_or(&*message, |(_, why)| why);
    unmatched(after, None, format_args!("in the input, {why}"))
}
