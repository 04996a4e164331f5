//! The passes in their order, and by name.

use crate::ir::{Function, Module};
use crate::report::{FunctionReport, Report};
use crate::{Options, Result};
use std::time::Instant;

/// A pass that can run alone.
pub type Pass = fn(&mut Function) -> Result<()>;

/// The passes that can run alone, by the name that `--run-pass` takes.
pub const PASSES: &[(&str, Pass)] = &[("legalize", crate::legalize::legalize)];

/// Allocates and lowers every function of `module`.
///
/// After an error the module is in no usable state.
pub fn lower(module: &mut Module, options: &Options) -> Result<Report> {
    let mut report = Report::default();
    for function in &mut module.functions {
        let start = Instant::now();
        report.functions.push(lower_function(function, options)?);
        report.seconds.lower += start.elapsed().as_secs_f64();
    }
    Ok(report)
}

fn lower_function(function: &mut Function, options: &Options) -> Result<FunctionReport> {
    crate::regalloc::allocate(function, options)
}
