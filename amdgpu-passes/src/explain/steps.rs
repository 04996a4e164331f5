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

/// How a step is reached.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Present,
    Attributes,
    OccupancyOption,
    Barred,
}

pub(super) fn price(module: &Module, index: usize, report: &FunctionReport, options: &Options) -> Vec<Step> {
    let function = &module.functions[index];
    if !function.info.is_entry_function {
        return Vec::new();
    }
    let (target, limits) = (function.target, Limits::of(function).with_dynamic_lds(options.dynamic_lds));
    let (current, most, by_lds) =
        (report.occupancy as u16, target.hardware().max_waves, limits.lds_waves().max);
    let budgets = |waves| (target.max_vector_regs(waves), target.max_sgprs(waves));
    let present = (budgets(current).0.min(limits.max_vector), budgets(current).1.min(limits.max_sgprs));
    // Of the occupancies that allow the same registers, only the highest is of interest.
    let distinct = |waves: u16| waves == by_lds || waves == current || budgets(waves) != budgets(waves + 1);
    let spills = report.spills.scratch_stores + report.spills.agpr_moves > 0;
    let way = |waves| match waves {
        _ if waves <= current => {
            let allowed = options.occupancy.is_some() && budgets(waves).0 <= limits.max_vector;
            let way = if allowed { Way::OccupancyOption } else { Way::Attributes };
            (spills && distinct(waves) && budgets(waves).0 > present.0).then_some(way)
        }
        _ if waves > by_lds => (waves == by_lds.max(current) + 1).then_some(Way::Barred),
        _ if waves > limits.max_occupancy() => distinct(waves).then_some(Way::Attributes),
        _ => distinct(waves).then_some(Way::OccupancyOption),
    };
    let mut all: Vec<(u16, Way)> = (1..=most).filter_map(|waves| Some((waves, way(waves)?))).collect();
    all.insert(all.partition_point(|&(waves, _)| waves <= current), (current, Way::Present));

    let step = |(waves, way): (u16, Way)| {
        let (spills, note) = match way {
            Way::Present => (Some(report.spills), String::new()),
            Way::Barred => {
                let lds = u64::from(function.info.lds_size) + u64::from(options.dynamic_lds);
                let size = limits.work_group_size().1;
                (
                    None,
                    format!("work-groups of {size} work-items with {lds} bytes of LDS allow {by_lds} waves"),
                )
            }
            _ => match try_step(module, index, waves, way, options) {
                Ok((spills, how)) => (Some(spills), how),
                Err(error) => (None, error.message),
            },
        };
        let (vector_budget, sgpr_budget) = if way == Way::Present { present } else { budgets(waves) };
        Step { waves: waves.into(), vector_budget, sgpr_budget, spills, note }
    };
    all.into_par_iter().map(step).collect()
}

/// Allocates for `waves` waves. Returns the added code, and how a user asks for the same.
fn try_step(
    module: &Module,
    index: usize,
    waves: u16,
    way: Way,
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
    let how = if way == Way::Attributes {
        set_waves(&mut module.functions[index], waves)
    } else {
        options.occupancy = Some(waves.into());
        format!("--occupancy {waves}")
    };
    Ok((crate::lower(&mut module, &options)?.functions[index].spills, how))
}
