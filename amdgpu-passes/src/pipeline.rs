//! The passes in their order, and by name.

use crate::calls::CallGraph;
use crate::ir::{Function, Module};
use crate::report::{FunctionReport, Report};
use crate::{Exit, Options, Result, check, frames};
use rayon::prelude::*;
use std::time::Instant;

/// A pass that can run alone.
pub type Pass = fn(&mut Function) -> Result<()>;

/// The passes that can run alone, by the name that `--run-pass` takes.
pub const PASSES: &[(&str, Pass)] = &[
    ("simplify", crate::generic::simplify),
    ("legalize", crate::legalize::legalize),
    ("leave-ssa", crate::leave_ssa::leave_ssa),
    ("clean-up", |function| infallible(crate::clean_up::clean_up, function)),
    ("allocate-frame-bases", |function| infallible(frames::allocate_frame_bases, function)),
    ("share-slots", |function| infallible(frames::share_slots, function)),
    ("spill-sgprs-to-lanes", |function| infallible(frames::spill_sgprs_to_lanes, function)),
    ("lower-frames", |function| lower_frames(function, false, false)),
    ("lower-frames-with-cfi", |function| lower_frames(function, true, false)),
    ("lower-frames-starved", |function| lower_frames(function, false, true)),
    ("lower-copies", crate::lower_copies::lower_copies),
    ("late-branch-lowering", crate::lower_late_branches::lower_late_branches),
];

fn infallible(pass: fn(&mut Function), function: &mut Function) -> Result<()> {
    pass(function);
    Ok(())
}

fn lower_frames(function: &mut Function, cfi: bool, no_free_registers: bool) -> Result<()> {
    frames::lower_frame(function, &frames::Options { cfi, no_free_registers }).map(drop)
}

/// Allocates and lowers every function of `module`.
///
/// After an error the module is in no usable state.
pub fn lower(module: &mut Module, options: &Options) -> Result<Report> {
    let mut report = Report::default();
    let start = Instant::now();
    let mut calls = CallGraph::new(module, options.exit);
    report.functions.resize_with(module.functions.len(), FunctionReport::default);
    let mut inputs = Vec::new();
    for mut level in calls.levels() {
        for &index in &level {
            let function = &mut module.functions[index];
            calls.prepare(index, function);
            crate::leave_ssa::leave_ssa(function)?;
            let start = Instant::now();
            inputs.extend(options.check.then(|| function.clone()));
            report.seconds.check += start.elapsed().as_secs_f64();
        }
        level.sort_unstable();
        let functions =
            module.functions.iter_mut().enumerate().filter(|(index, _)| level.binary_search(index).is_ok());
        let lowered = lower_functions(functions.map(|(_, function)| function).collect(), options);
        for (index, lowered) in level.into_iter().zip(lowered) {
            report.functions[index] = lowered?;
            calls.record(index, &module.functions[index]);
        }
    }
    report.seconds.lower = start.elapsed().as_secs_f64() - report.seconds.check;
    if !inputs.is_empty() {
        check::check_module(&inputs, &module.functions, &check::Options { same_ids: true }).into_result()?;
        report.seconds.check = start.elapsed().as_secs_f64() - report.seconds.lower;
    }
    if options.exit != Exit::Final {
        module.functions.iter_mut().for_each(crate::name_clobbers::name_clobbers);
    }
    for function in module.functions.iter_mut().filter(|_| options.exit == Exit::Final) {
        crate::lower_copies::lower_copies(function)?;
        crate::lower_late_branches::lower_late_branches(function)?;
        report.seconds.lower = start.elapsed().as_secs_f64() - report.seconds.check;
    }
    Ok(report)
}

/// Lowers functions of which none calls another, on several threads if that pays for starting them.
fn lower_functions(functions: Vec<&mut Function>, options: &Options) -> Vec<Result<FunctionReport>> {
    const WORTH_A_THREAD: usize = 1000;
    let sizes = || functions.iter().map(|function| function.inst_count());
    if sizes().sum::<usize>() - sizes().max().unwrap_or(0) < WORTH_A_THREAD {
        functions.into_iter().map(|function| lower_function(function, options)).collect()
    } else {
        functions.into_par_iter().map(|function| lower_function(function, options)).collect()
    }
}

fn lower_function(function: &mut Function, options: &Options) -> Result<FunctionReport> {
    let (mut report, suspects) = crate::regalloc::allocate_and_sift(function, options)?;
    if options.exit != Exit::Final {
        crate::split_mask_moves::split_mask_moves(function);
    }
    frames::share_slots(function);
    if options.exit == Exit::Regalloc {
        frames::hand_over_slots(function);
        return Ok(report);
    }
    crate::clean_up::clean_up(function);
    let frame = frames::Options { cfi: options.cfi, no_free_registers: options.stress.no_temporaries };
    let standby = crate::regalloc::Standby::needed(function, report.registers);
    frames::lower_sifted_frame(function, &frame, Some(&suspects))?;
    standby.count(function, options, &mut report)?;
    if options.exit == Exit::Final {
        crate::lower_copies::lower_only_copies(function)?;
    }
    Ok(report)
}
