//! What a pass on generic MIR has to tell its caller.

use crate::ir::{Function, Inst, Properties};
use crate::{Error, Result};

/// How much a remark matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The result is right, but something was lost.
    Warning,
    /// The pass gave the function up.
    Failure,
}

/// One message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// How much it matters.
    pub severity: Severity,
    /// The pass that made it.
    pub pass: &'static str,
    /// The message and its place.
    pub detail: Error,
}

/// The remarks of a run.
#[derive(Clone, Debug, Default)]
pub struct Remarks {
    /// Whether the caller has another way to compile a function that a pass gives up. If not, a
    /// failure is an error.
    pub has_fallback: bool,
    /// The remarks so far.
    pub list: Vec<Remark>,
}

impl Remarks {
    /// Notes that `pass` gives `function` up, and marks it so that later passes skip it.
    ///
    /// # Errors
    ///
    /// The remark itself, unless there is a [fallback](Self::has_fallback).
    #[doc(alias = "reportGISelFailure")]
    pub fn fail(
        &mut self,
        function: &mut Function,
        pass: &'static str,
        inst: Option<Inst>,
        message: &str,
    ) -> Result<()> {
        function.properties |= Properties::FAILED_ISEL;
        let detail = locate(function, inst, message);
        self.list.push(Remark { severity: Severity::Failure, pass, detail: detail.clone() });
        if self.has_fallback { Ok(()) } else { Err(detail) }
    }

    /// Notes a warning.
    #[doc(alias = "reportGISelWarning")]
    pub fn warn(&mut self, function: &Function, pass: &'static str, inst: Option<Inst>, message: &str) {
        self.list.push(Remark { severity: Severity::Warning, pass, detail: locate(function, inst, message) });
    }
}

fn locate(function: &Function, inst: Option<Inst>, message: &str) -> Error {
    inst.map_or_else(|| function.error(message), |inst| function.error_at(inst, message))
}
