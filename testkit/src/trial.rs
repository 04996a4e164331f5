//! Lowers a function, and compares what it computes before and after.

use crate::executor::{Fault, Settings, StackLayout, Stage, Trace, run};
use crate::generator::{Recipe, generate};
use amdgpu_passes::ir::{Function, Module};
use amdgpu_passes::report::FunctionReport;
use amdgpu_passes::{Exit, Options};
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Every point at which lowering can stop.
pub const EXITS: [Exit; 3] = [Exit::Regalloc, Exit::Full, Exit::Final];

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The input could not be made or run, so it says nothing about the passes.
    BadInput,
    /// A pass panicked.
    Panic,
    /// A pass refused the input.
    Refused,
    /// The checker rejected code that computes the right values.
    Unproved,
    /// The code computes wrong values, and the checker said so.
    WrongAndCaught,
    /// The code computes wrong values, and the checker passed it or was off.
    Wrong,
}

/// A trial that failed.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The kind.
    pub kind: Kind,
    /// The symptom.
    pub detail: String,
}

impl Failure {
    fn new(kind: Kind, detail: impl fmt::Display) -> Self {
        Self { kind, detail: detail.to_string() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.detail)
    }
}

impl std::error::Error for Failure {}

/// A trial that passed.
#[derive(Clone, Debug)]
pub struct Lowered {
    /// The result.
    pub function: Function,
    /// What the passes said of it.
    pub report: FunctionReport,
    /// What it and its input did when they ran.
    pub runs: Runs,
}

/// Two runs that agree.
#[derive(Clone, Debug)]
pub struct Runs {
    /// The input's, which says what is defined.
    pub before: Trace,
    /// The result's.
    pub after: Trace,
}

/// The stage of code that was lowered as far as `exit`.
pub fn stage_of(exit: Exit) -> Stage {
    if exit == Exit::Regalloc { Stage::Allocated } else { Stage::Lowered }
}

/// Runs both functions, and requires `after` to compute all that `before` does.
pub fn compare(
    before: &Function,
    after: &Function,
    stage: Stage,
    settings: Settings,
) -> Result<Runs, Failure> {
    let layout = StackLayout::of(if stage == Stage::Lowered { after } else { before }, stage);
    let expected = run(before, Stage::Virtual, &layout, settings)
        .map_err(|fault| Failure::new(Kind::BadInput, fault))?;
    // Spill code runs longer, but not without bound.
    let settings = Settings { max_steps: 1000 + 100 * expected.steps, ..settings };
    let checked =
        |actual: Trace| actual.refines(&expected, after).map(|()| Runs { before: expected, after: actual });
    run(after, stage, &layout, settings)
        .and_then(checked)
        .map_err(|fault: Fault| Failure::new(Kind::Wrong, fault))
}

/// Lowers a copy of `function` by itself.
pub fn lower(function: &Function, options: &Options) -> Result<(Function, FunctionReport), Failure> {
    let mut module = Module::from(function.clone());
    match catch_unwind(AssertUnwindSafe(|| amdgpu_passes::lower(&mut module, options))) {
        Ok(Ok(mut report)) => Ok((module.functions.swap_remove(0), report.functions.swap_remove(0))),
        Ok(Err(error)) => Err(Failure::new(Kind::Refused, error)),
        Err(panic) => {
            let text =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Failure::new(Kind::Panic, text.unwrap_or("")))
        }
    }
}

/// Lowers `function` and [compares](compare) the result with it. If the checker objects, the executor
/// judges which of the two is right.
pub fn trial(function: &Function, options: &Options, settings: Settings) -> Result<Lowered, Failure> {
    let attempt = |options: &Options| {
        let (after, report) = lower(function, options)?;
        let runs = compare(function, &after, stage_of(options.exit), settings)?;
        Ok(Lowered { function: after, report, runs })
    };
    let objection = match attempt(options) {
        Err(Failure { kind: Kind::Refused, detail }) if options.check => detail,
        result => return result,
    };
    Err(match attempt(&Options { check: false, ..options.clone() }) {
        Ok(_) => Failure::new(Kind::Unproved, objection),
        Err(Failure { kind: Kind::Wrong, detail }) => {
            Failure::new(Kind::WrongAndCaught, format!("{detail}; {objection}"))
        }
        Err(other) => other,
    })
}

impl Recipe {
    /// The options that the recipe's function is lowered with.
    pub fn options(&self, exit: Exit) -> Options {
        Options { exit, stress: self.stress, ..Options::default() }
    }

    /// The settings that it is run with.
    pub fn settings(&self) -> Settings {
        Settings { seed: self.seed as u32, max_steps: 1 << 22, ..Settings::default() }
    }

    /// The function.
    pub fn function(&self) -> Result<Function, Failure> {
        generate(self)
            .map(|generated| generated.function)
            .map_err(|error| Failure::new(Kind::BadInput, error))
    }

    /// Generates the function, lowers it as far as `exit`, and runs both.
    pub fn trial(&self, exit: Exit) -> Result<Lowered, Failure> {
        trial(&self.function()?, &self.options(exit), self.settings())
    }

    /// A recipe with as few statements as can be found for which `fails` still holds.
    pub fn shrink(mut self, fails: impl Fn(&Recipe) -> bool) -> Self {
        loop {
            let before = self.skipped.len();
            let statements = generate(&self).map_or(Vec::new(), |generated| generated.statements);
            for &statement in statements.iter().rev() {
                self.skipped.push(statement);
                if !fails(&self) {
                    self.skipped.pop();
                }
            }
            if self.skipped.len() == before {
                return self;
            }
        }
    }
}
