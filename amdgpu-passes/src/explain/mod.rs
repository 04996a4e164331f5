//! Why a function uses the registers that it does, where it spills, and what would change that.
//!
//! ```
//! use amdgpu_passes::{Options, explain::explain, mir};
//!
//! let body = "
//!     bb.0:
//!       %0:vgpr_32 = V_MOV_B32_e32 7, implicit $exec
//!       S_ENDPGM 0, implicit %0";
//! let module = mir::read(body, &mir::ReadOptions::for_cpu("gfx942"))?;
//! let explanation = explain(&module, &Options::default())?;
//! assert_eq!(explanation.functions[0].peaks[0].groups[0].defined_by, "V_MOV_B32_e32");
//! # Ok::<(), amdgpu_passes::Error>(())
//! ```

mod advice;
mod data;
mod debug_info;
mod facts;
mod regions;
mod steps;
mod values;

pub use data::*;

use crate::ir::Module;
use crate::options::Deny;
use crate::{Options, Result};
use debug_info::DebugInfo;
use facts::Facts;
use rayon::prelude::*;

/// Allocates a copy of `module` and explains the outcome. To price the occupancy steps, it allocates
/// each kernel once more for each of them.
pub fn explain(module: &Module, options: &Options) -> Result<Explanation> {
    let options = Options { explain: true, deny: Deny::Nothing, ..options.clone() };
    let report = crate::lower(&mut module.clone(), &options)?;
    let debug_info = DebugInfo::new(module.functions.first().map_or("", |function| function.text.source()));
    let functions =
        module.functions.par_iter().zip(&report.functions).enumerate().map(|(index, (function, report))| {
            let trace =
                report.trace.as_deref().ok_or_else(|| function.error("the allocator kept no trace"))?;
            let facts = Facts::new(function, trace, &debug_info);
            let values = values::merge(&facts);
            let mut explanation = FunctionExplanation {
                report: report.clone(),
                processor: function.target.name(),
                budget_reason: steps::budget_reason(function, &options),
                overhead: trace.overhead,
                regions: regions::regions(&facts, &values),
                peaks: values::peaks(&facts, &values),
                steps: steps::price(module, index, report, &options),
                advice: Vec::new(),
                timeline: facts.timeline(values),
            };
            explanation.advice = advice::advise(&explanation, &facts);
            Ok(explanation)
        });
    Ok(Explanation { functions: functions.collect::<Vec<_>>().into_iter().collect::<Result<_>>()? })
}
