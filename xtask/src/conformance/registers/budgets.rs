//! Questions about each processor in each mode: budgets, occupancy, conventions and reserved registers.

use std::num::NonZeroU16;

use amdgpu_regs::{Budget, CallingConv, File, Reg, Request, Roles, Target};
use anyhow::Result;
use fastrand::Rng;

use super::{Mode, Quiz};

/// LLVM's number for each of [`CallingConv::ALL`].
const CONVENTION_NUMBERS: [u32; 16] = [0, 8, 9, 91, 76, 87, 88, 89, 90, 93, 96, 95, 100, 124, 104, 105];
const FUNCTIONS_PER_MODE: usize = 48;

pub(super) fn ask(quiz: &mut Quiz) -> Result<String> {
    let modes = Mode::all()?;
    let mut rng = Rng::with_seed(22);
    for mode in &modes {
        let target = &mode.target;
        quiz.select(mode);
        hardware(quiz, target);
        occupancy(quiz, target, &mut rng);
        for (conv, number) in CallingConv::ALL.into_iter().zip(CONVENTION_NUMBERS) {
            let mask = target
                .call_preserved_mask(conv)
                .map_or("-".into(), |mask| target.mask_name(mask).to_string());
            quiz.ask(format_args!("convention {number}")).one(mask).set(target.callee_saved(conv));
        }
        for _ in 0..FUNCTIONS_PER_MODE {
            let conv = if rng.bool() { CallingConv::Kernel } else { CallingConv::ALL[rng.usize(..16)] };
            function(quiz, target, conv, &attributes(target, &mut rng), &mut rng)?;
        }
    }
    let functions = modes.len() * FUNCTIONS_PER_MODE;
    Ok(format!("{} processor modes at every register count, {functions} functions", modes.len()))
}

fn hardware(quiz: &mut Quiz, target: &Target) {
    let numbers = target.hardware();
    quiz.ask("hardware")
        .all([target.wave_size(), numbers.max_waves, numbers.eus_per_cu])
        .one(target.lds_bytes())
        .all([numbers.addressable_sgprs, numbers.vgpr_encoding_granule, numbers.nsa_max_size])
        .all([numbers.nsa_max_size_with_sampler, numbers.max_user_sgprs, numbers.flat_offset_bits])
        .one(numbers.mubuf_max_offset);
    // LLVM has a second register for each encoding that differs between processors, up to these widths.
    let varies = |reg: &Reg| !reg.is_half() && target.has_reg(*reg) && matches!(reg.dwords(), 1 | 2);
    let ttmps = (0..16).flat_map(|first| [1, 2].map(|dwords| Reg::new(File::Ttmp, first, dwords)));
    let specials =
        [Reg::M0, Reg::SGPR_NULL, Reg::SGPR_NULL64, Reg::FLAT_SCR, Reg::FLAT_SCR_LO, Reg::FLAT_SCR_HI];
    for reg in ttmps.chain(specials).filter(varies) {
        quiz.ask(format_args!("encoding {}", reg.mir_name())).all(target.encoding(reg));
    }
}

fn occupancy(quiz: &mut Quiz, target: &Target, rng: &mut Rng) {
    let wave_counts = || 1..=target.hardware().max_waves;
    quiz.ask("sgprs")
        .all(wave_counts().flat_map(|waves| [target.min_sgprs(waves), target.max_sgprs(waves)]))
        .all((0..=128).map(|count| target.waves_with_sgprs(count)));
    for block in [0, 16, 32] {
        let target = NonZeroU16::new(block).map_or(*target, |block| target.with_dynamic_vgprs(block));
        quiz.ask(format_args!("vgprs {block}"))
            .one(target.addressable_vector_regs())
            .all(
                wave_counts()
                    .flat_map(|waves| [target.min_vector_regs(waves), target.max_vector_regs(waves)]),
            )
            .all((0..=1024).map(|count| target.waves_with_vector_regs(count)));
    }
    // Either side of each size at which one more work-group fits.
    let sizes: Vec<u32> = (1..=42)
        .flat_map(|groups| [0, 1].map(|over| target.lds_bytes() / groups + over))
        .chain([0])
        .collect();
    let listed: String = sizes.iter().map(|bytes| format!(" {bytes}")).collect();
    for _ in 0..24 {
        let (least, most) = work_group_size(rng);
        let waves = sizes.iter().map(|&bytes| target.waves_with_lds(bytes, (least, most)));
        quiz.ask(format_args!("lds {least} {most}{listed}"))
            .all(waves.flat_map(|waves| [waves.min, waves.max]));
    }
}

fn work_group_size(rng: &mut Rng) -> (u32, u32) {
    let most = if rng.bool() { 32 << rng.u32(..6) } else { rng.u32(1..=1024) };
    ([1, most, rng.u32(1..=most)][rng.usize(..3)], most)
}

/// Random attributes, some of them impossible to meet.
pub(super) fn attributes(target: &Target, rng: &mut Rng) -> Vec<(&'static str, String)> {
    let one_or_two = |rng: &mut Rng, most: u32| {
        let (first, second) = (rng.u32(..=most), rng.u32(..=most));
        [format!("{first}"), format!("{first},{second}"), format!("{first},{first}")][rng.usize(..3)].clone()
    };
    let (least, most) = work_group_size(rng);
    let all = [
        ("amdgpu-flat-work-group-size", format!("{least},{}", most + u32::from(rng.u8(..16) == 0) * 1024)),
        ("amdgpu-waves-per-eu", one_or_two(rng, u32::from(target.hardware().max_waves) + 1)),
        (
            "amdgpu-lds-size",
            (rng.u32(..=target.hardware().addressable_lds_bytes) >> rng.u32(..6)).to_string(),
        ),
        ("amdgpu-num-sgpr", if rng.u8(..8) == 0 { rng.u32(..3) } else { rng.u32(12..120) }.to_string()),
        ("amdgpu-num-vgpr", (rng.u32(16..600) >> rng.u32(..3)).to_string()),
        ("amdgpu-agpr-alloc", one_or_two(rng, 280)),
        ("amdgpu-dynamic-vgpr-block-size", (8 << rng.u32(..3)).to_string()),
        ("amdgpu-no-flat-scratch-init", String::new()),
    ];
    let is_possible =
        |key: &str| !key.contains("dynamic") || target.generation() >= amdgpu_regs::Generation::Gfx12;
    all.into_iter().filter(|(key, _)| rng.u8(..5) < 2 && is_possible(key)).collect()
}

pub(super) fn budget(target: &Target, conv: CallingConv, attributes: &[(&str, String)]) -> Result<Budget> {
    let mut request = Request::new(conv);
    for (key, value) in attributes {
        request.set_attribute(key, value)?;
    }
    Ok(Budget::new(target, &request))
}

fn function(
    quiz: &mut Quiz,
    target: &Target,
    conv: CallingConv,
    attributes: &[(&str, String)],
    rng: &mut Rng,
) -> Result<()> {
    let budget = budget(target, conv, attributes)?;
    let listed: String = attributes.iter().map(|(key, value)| format!(" {key}={value}")).collect();
    quiz.ask(format_args!("budget {}{listed}", CONVENTION_NUMBERS[conv as usize]))
        .all([
            budget.waves.min,
            budget.waves.max,
            budget.max_sgprs,
            budget.max_vector,
            budget.max_vgprs,
            budget.max_agprs,
        ])
        .all(budget.highest_sgprs(4).map(|reg| reg.mir_name().to_string().to_uppercase()))
        .all([File::Vgpr, File::Sgpr].map(|file| budget.pressure_limit(file)));
    let waves = rng.u16(1..=target.hardware().max_waves);
    quiz.ask(format_args!("lds-for {waves}")).one(target.max_lds_bytes(waves, budget.work_group_size().1));
    quiz.ask("reserved").set(&budget.reserved(&Roles::initial(target, conv)));
    Ok(())
}
