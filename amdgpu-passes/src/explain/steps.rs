//! What each occupancy would cost, found by allocating for it.

use super::Step;
use crate::ir::{Function, Module};
use crate::limits::Limits;
use crate::report::{FunctionReport, Spills};
use crate::{Exit, Options, Result};
use rayon::prelude::*;

const WAVES: &str = "amdgpu-waves-per-eu";
const GROUP_SIZE: &str = "amdgpu-flat-work-group-size";
const FIXED_COUNTS: [&str; 2] = ["amdgpu-num-vgpr", "amdgpu-num-sgpr"];

/// What keeps the function from having more registers.
pub(super) fn budget_reason(function: &Function, options: &Options) -> String {
    let limits = Limits::of(function);
    let waves = limits.waves.min;
    let attribute = |key: &str| Some(format!("\"{key}\"=\"{}\"", function.attributes.get(key)?));
    if let Some(asked) = options.occupancy.filter(|&asked| asked > waves.into()) {
        return format!("the {asked} waves per EU that were asked for");
    }
    let without = |key: &str| {
        let mut free = declaration(function);
        free.attributes.pairs.retain(|(name, _)| name != key);
        Limits::of(&free).max_vector > limits.max_vector
    };
    let by_attribute = [FIXED_COUNTS[0], WAVES].into_iter().find(|key| without(key)).and_then(attribute);
    by_attribute.unwrap_or_else(|| match limits.max_vector < function.target.max_vector_regs(1) {
        true => format!("work-groups of up to {} work-items", limits.work_group_size().1),
        false => "the hardware".into(),
    })
}

/// The function without its code: all that its limits depend on.
fn declaration(function: &Function) -> Function {
    let mut declaration = Function::new(function.name.clone(), function.target);
    declaration.attributes = function.attributes.clone();
    declaration.info = function.info.clone();
    declaration
}

/// Changes the attributes so that the function has the registers of `waves` waves, and says how.
fn set_waves(function: &mut Function, waves: u16) -> String {
    let target = function.target;
    let mut changes = Vec::new();
    for key in FIXED_COUNTS.into_iter().filter(|key| function.attributes.get(key).is_some()) {
        changes.push(format!("no \"{key}\""));
    }
    function.attributes.pairs.retain(|(key, _)| !FIXED_COUNTS.contains(&key.as_str()));
    let size = Limits::of(function).work_group_size().1;
    let mut set = |key, value: String| {
        changes.push(format!("\"{key}\"=\"{value}\""));
        function.attributes.set(key, value);
    };
    if target.waves_for_work_group(size) > waves {
        let size = u32::from(waves) * u32::from(target.hardware().eus_per_cu * target.wave_size());
        set(GROUP_SIZE, format!("1,{size}"));
    }
    set(WAVES, waves.to_string());
    changes.join(" and ")
}

pub(super) fn price(module: &Module, index: usize, report: &FunctionReport, options: &Options) -> Vec<Step> {
    let function = &module.functions[index];
    if !function.info.is_entry_function {
        return Vec::new();
    }
    let (target, limits) = (function.target, Limits::of(function).with_dynamic_lds(options.dynamic_lds));
    let (current, most) = (report.occupancy as u16, target.hardware().max_waves);
    let budgets = |waves| (target.max_vector_regs(waves), target.max_sgprs(waves));
    // Of the occupancies that allow the same registers, only the highest is of interest.
    let distinct = |&waves: &u16| waves == most || budgets(waves) != budgets(waves + 1);
    let spills = report.spills.scratch_stores + report.spills.agpr_moves > 0;
    let fewer = (1..current)
        .filter(distinct)
        .filter(|&waves| spills && budgets(waves).0 > limits.max_vector.min(budgets(current).0));
    let reachable = limits.lds_waves().max;
    let more =
        (current + 1..=most).filter(|waves| *waves == reachable || *waves < reachable && distinct(waves));
    let barred = (reachable.max(current) < most).then(|| reachable.max(current) + 1);
    let all: Vec<u16> = fewer.chain([current]).chain(more).chain(barred).collect();

    let step = |waves: u16| {
        let (spills, note) = if waves == current {
            (Some(report.spills), String::new())
        } else if Some(waves) == barred {
            let lds = u64::from(function.info.lds_size) + u64::from(options.dynamic_lds);
            let size = limits.work_group_size().1;
            (
                None,
                format!("work-groups of {size} work-items with {lds} bytes of LDS allow {reachable} waves"),
            )
        } else {
            try_step(module, index, waves, waves < current || waves > limits.max_occupancy(), options)
                .map_or_else(|error| (None, error.message), |(spills, how)| (Some(spills), how))
        };
        let (vector_budget, sgpr_budget) = budgets(waves);
        Step { waves: waves.into(), vector_budget, sgpr_budget, spills, note }
    };
    all.into_par_iter().map(step).collect()
}

/// Allocates for `waves` waves. Returns the added code, and how a user asks for the same.
fn try_step(
    module: &Module,
    index: usize,
    waves: u16,
    by_attributes: bool,
    options: &Options,
) -> Result<(Spills, String)> {
    let mut options = Options { explain: false, check: false, occupancy: None, ..options.clone() };
    // What a call overwrites depends on the callees.
    let (mut module, index) = if module.functions[index].frame.has_calls {
        (module.clone(), index)
    } else {
        options.exit = Exit::Regalloc;
        options
            .directives
            .retain(|wish| wish.function.as_ref().is_none_or(|name| *name == module.functions[index].name));
        (Module::from(module.functions[index].clone()), 0)
    };
    let how = if by_attributes {
        set_waves(&mut module.functions[index], waves)
    } else {
        options.occupancy = Some(waves.into());
        format!("--occupancy {waves}")
    };
    Ok((crate::lower(&mut module, &options)?.functions[index].spills, how))
}
