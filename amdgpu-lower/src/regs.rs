//! Shows a processor's register files, limits and occupancy steps.

use crate::{output, table};
use amdgpu_regs::{Budget, CallingConv, File, Os, Request, Roles, Tables, Target};
use anyhow::{Result, anyhow};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    /// The processor; without it, list them all
    #[arg(long, value_name = "GFX")]
    mcpu: Option<String>,
    /// Features to turn on or off, such as +wavefrontsize64,-xnack
    #[arg(
        long,
        value_name = "FEATURES",
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true,
        requires = "mcpu"
    )]
    mattr: String,
    /// The target triple
    #[arg(long, value_name = "TRIPLE", default_value = "amdgcn-amd-amdhsa", requires = "mcpu")]
    mtriple: String,
    /// Print every sub-register index, register, class and call mask as JSON (about 50 MB)
    #[arg(long, requires = "mcpu")]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let tables = Tables::builtin();
    let Some(cpu) = &args.mcpu else {
        output::print(tables.processors().flat_map(|name| [name, "\n"]).collect::<String>())?;
        return Ok(ExitCode::SUCCESS);
    };
    tables.check_features(&args.mattr).map_err(|error| anyhow!("{error} in --mattr"))?;
    let target = tables
        .target(Os::from_triple(&args.mtriple), cpu, &args.mattr)
        .map_err(|error| anyhow!("{error}"))?;
    let text = if args.json { serde_json::to_string(&target.facts())? + "\n" } else { summary(&target) };
    output::print(text)?;
    Ok(ExitCode::SUCCESS)
}

fn summary(target: &Target) -> String {
    // Work-groups of one wave leave the registers as the only limit.
    let one_wave = u32::from(target.wave_size());
    let request =
        Request { work_group_size: Some((one_wave, one_wave)), ..Request::new(CallingConv::Kernel) };
    let budget = Budget::new(target, &request);
    let heading = format!(
        "{}: wave{}, up to {} waves per EU, {} KiB of LDS for {} EUs\n",
        target.name(),
        target.wave_size(),
        target.hardware().max_waves,
        target.lds_bytes() / 1024,
        target.hardware().eus_per_cu,
    );
    [heading, files(target, &budget), reserved(target, &budget), steps(target, &budget)].join("\n")
}

fn files(target: &Target, budget: &Budget) -> String {
    let mut rows = vec![
        ["file", "addressable", "for a kernel", "pairs at", "wider at", "callee-saved"]
            .map(String::from)
            .to_vec(),
    ];
    for (name, file) in
        [("SGPR", File::Sgpr), ("VGPR", File::Vgpr), ("AGPR", File::Agpr), ("TTMP", File::Ttmp)]
    {
        let multiple = |dwords| match target.tuple_alignment(file, dwords) {
            1 => "any".to_owned(),
            align => format!("{align}n"),
        };
        let saved =
            target.callee_saved(CallingConv::C).iter_file(file).filter(|&reg| target.has_reg(reg)).count();
        let (addressable, usable) = (target.addressable(file), budget.max(file));
        if addressable > 0 {
            rows.push(vec![
                name.into(),
                addressable.to_string(),
                usable.to_string(),
                multiple(2),
                multiple(4),
                saved.to_string(),
            ]);
        }
    }
    let note = if target.has_unified_vector_file() { "VGPRs and AGPRs are cut from one file.\n" } else { "" };
    table::render(&rows) + note
}

fn reserved(target: &Target, budget: &Budget) -> String {
    let mut groups: Vec<(String, String)> = Vec::new();
    let roles = Roles::default();
    let specials =
        target.regs().filter(|&reg| reg.file() == File::Special && !reg.is_half() && target.has_reg(reg));
    let mut widest: Vec<_> = specials.collect();
    widest.sort_by_key(|reg| (reg.index(), std::cmp::Reverse(reg.dwords())));
    widest.dedup_by(|part, whole| whole.contains(*part));
    for reg in widest {
        let Some(reason) = budget.why_reserved(&roles, reg).map(|reason| reason.to_string()) else {
            continue;
        };
        match groups.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, names)) => *names += &format!(" {reg}"),
            None => groups.push((reason, reg.to_string())),
        }
    }
    groups.into_iter().map(|(reason, names)| format!("Reserved ({reason}): {names}\n")).collect()
}

/// One row for each occupancy that some count of registers gives.
fn steps(target: &Target, budget: &Budget) -> String {
    let vector = if target.has_unified_vector_file() { "VGPRs + AGPRs" } else { "VGPRs" };
    let mut rows =
        vec![["waves", vector, "SGPRs", "LDS bytes per 256 work-items"].map(String::from).to_vec()];
    for waves in (1..=budget.max_occupancy()).rev() {
        let (sgprs, vector) = (budget.sgpr_budget(waves), budget.vector_budget(waves));
        if budget.occupancy(sgprs, vector, 0) == waves {
            let shares = (1..=u32::from(waves) * 4).map(|groups| target.lds_bytes() / groups);
            let mut shares = shares.map(|bytes| bytes.min(target.hardware().addressable_lds_bytes));
            let lds =
                shares.find(|&bytes| target.waves_with_lds(bytes, (256, 256)).max >= waves).unwrap_or(0);
            rows.push(vec![waves.to_string(), vector.to_string(), sgprs.to_string(), lds.to_string()]);
        }
    }
    table::render(&rows)
}
