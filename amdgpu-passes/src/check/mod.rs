//! Proves that an allocated function does what its input does.
//!
//! It needs the function as it was before allocation, and as it is after any later pass. It shares no
//! logic with those passes and believes nothing that they say. [`Verdict::Proved`] guarantees that
//! both functions run the same instructions with effects, on the same values in every lane that
//! matters, and that the result keeps each [`Rule`].

mod align;
mod blocks;
mod contract;
mod decode;
mod frame;
mod initial;
mod lanes;
mod operands;
mod program;
mod prove;
mod units;
mod verdict;

pub use verdict::{Fault, Rule, Verdict};

use crate::ir::Function;
use crate::limits::Limits;
use align::Decoded;
use contract::{Callers, Contract};
use decode::{Detail, Names, Programs};
use lanes::{LaneFlow, LaneStates, MAX_STATES};
use program::{Reach, Span};
use prove::Problem;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use verdict::{Checked, unmatched};

/// What the checker may assume to save time. It verifies whatever it assumes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether the second function was made from a clone of the first, so that an instruction or a
    /// block has the same id in both.
    pub same_ids: bool,
}

/// Checks one function. Its calls must not rely on more than their masks in `before` preserve.
pub fn check(before: &Function, after: &Function, options: &Options) -> Verdict {
    let callers = Callers::unseen(before.info.skips_callee_saves);
    verdict(check_function(before, after, &callers, &|_| false, options))
}

/// Checks the functions of a module, which are matched by name, and that each preserves what the masks
/// of the calls to it say. A wrong function is reported before one that can't be matched.
pub fn check_module(before: &[Function], after: &[Function], options: &Options) -> Verdict {
    let by_name: FxHashMap<&str, &Function> =
        after.iter().map(|function| (function.name.as_str(), function)).collect();
    let mut partners = Vec::with_capacity(before.len());
    for function in before {
        match by_name.get(function.name.as_str()) {
            Some(&partner) => partners.push(partner),
            None => {
                return Verdict::Unmatched(crate::Error::new(format!(
                    "the function `{}` is missing",
                    function.name
                )));
            }
        }
    }
    if let Some(extra) =
        after.iter().find(|new| after.len() > before.len() && before.iter().all(|old| old.name != new.name))
    {
        return *unmatched(extra, None, "the input has no function of this name");
    }
    let callers = contract::find_callers(&partners);
    let is_proved = |name: &str| by_name.get(name).is_some_and(|callee| !callee.attributes.replaceable);
    let one = |index: usize| {
        verdict(check_function(&before[index], partners[index], &callers[index], &is_proved, options))
    };
    // Starting threads costs more than checking a small module.
    let size: usize = before.iter().map(Function::inst_count).sum();
    let verdicts: Vec<Verdict> = if before.len() > 1 && size > 20_000 {
        (0..before.len()).into_par_iter().map(one).collect()
    } else {
        (0..before.len()).map(one).collect()
    };
    let rank = |verdict: &Verdict| match verdict {
        Verdict::Wrong(fault) => u8::from(fault.rule == Rule::CalleeSaved),
        Verdict::Unmatched(_) => 2,
        Verdict::Proved => 3,
    };
    verdicts.into_iter().min_by_key(rank).unwrap_or(Verdict::Proved)
}

fn verdict(result: Checked) -> Verdict {
    result.map_or_else(|failure| *failure, |()| Verdict::Proved)
}

fn check_function(
    before: &Function,
    after: &Function,
    callers: &Callers,
    is_proved: &dyn Fn(&str) -> bool,
    options: &Options,
) -> Checked {
    let kind = |function: &Function| {
        (function.target.name(), function.target.wave_size(), function.attributes.calling_conv)
    };
    if kind(before) != kind(after) {
        return Err(unmatched(after, None, "they differ in processor, wave size or calling convention"));
    }
    let limits = Limits::of(after);
    let reserved = &limits.reserved;
    let in_input = |failure: verdict::Failure| verdict::in_input(*failure, after);
    let exits = blocks::Exits::of(before).map_err(in_input)?;
    let pairs = blocks::pair_blocks(before, &exits, after, options.same_ids)?;

    let gets_frame = frame::has_frame(after) && !frame::has_frame(before);
    let layout = gets_frame.then(|| frame::Layout::of(before, after)).transpose()?;
    let (layout, mut detail) = (layout.as_ref(), Detail::default());
    let (names, initial, Programs { before: old, after: new, twins }) = loop {
        let mut names = Names::new(before, layout, detail);
        names.first_added = if options.same_ids { before.inst_count() } else { 0 };
        let initial = initial::initial_values(before, after, layout, &mut names.units);
        let programs = decode::decode(before, after, layout, &mut names);
        match names.missing_detail() {
            Some(needed) => detail = needed,
            None => break (names, initial, programs?),
        }
    };
    let initial = &initial;
    let units = &names.units;
    let (before, after) =
        (Decoded { function: before, program: &old }, Decoded { function: after, program: &new });
    let alignment = align::align(before, after, &pairs, options.same_ids)?;
    operands::check(before, after, &alignment, &twins, &limits)?;
    contract::check_masks(before.function, after.function, is_proved)?;

    let exec = before.function.target.exec();
    let exec = Span { first: units.of_reg(exec), len: units.in_halves(exec.halves()), reach: Reach::Scalar };
    let states = LaneStates::of(before.function, &old, &exits, exec, units.count()).map_err(in_input)?;
    let contract = &Contract::of(before.function, after.function, callers, reserved);
    let problem =
        Problem { before, after, units, pairs: &pairs, alignment: &alignment, contract, reserved, initial };
    let prove = |problem| match states.most() {
        ..=64 => prove_either_way(problem, &LaneFlow::<1>::new(&states, &exits), options),
        _ => prove_either_way(problem, &LaneFlow::<{ MAX_STATES / 64 }>::new(&states, &exits), options),
    };
    // An unsaved register must not hide a wrong value, which is the rarer fault and the harder to find.
    let nothing_owed = Contract::default();
    prove(problem).or_else(|failure| match *failure {
        Verdict::Wrong(Fault { rule: Rule::CalleeSaved, .. }) => {
            prove(Problem { contract: &nothing_owed, ..problem }).and(Err(failure))
        }
        _ => Err(failure),
    })
}

/// Tries the quick way, and the thorough one if a guess in the alignment may be to blame.
fn prove_either_way<const W: usize>(
    problem: Problem<'_>,
    flow: &LaneFlow<'_, W>,
    options: &Options,
) -> Checked {
    let Err(quick) = prove::prove(problem, flow, &FxHashSet::default()) else { return Ok(()) };
    let doubtful = problem.alignment.left_over(problem.before.program, problem.after.program);
    if doubtful.is_empty() {
        return Err(quick);
    }
    // Where ids have guided the pairing, the first reason is the clearer one.
    prove::prove(problem, flow, &doubtful).map_err(|thorough| if options.same_ids { quick } else { thorough })
}
