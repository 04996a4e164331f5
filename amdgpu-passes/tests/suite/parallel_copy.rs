//! Sequenced parallel copies, judged by running them.

use crate::one_lane::{Lane, halves};
use amdgpu_passes::ir::Function;
use amdgpu_passes::mir::inst_text;
use amdgpu_passes::parallel_copy::sequence;
use amdgpu_passes::regs::{File, Reg, RegSet, Target};

fn function(cpu: &str, features: &str) -> Function {
    Function::new("f", Target::new(cpu, features).unwrap())
}

/// A shuffle of some of `pool`, often by pairs, with some sources used again.
fn random_copies(rng: &mut fastrand::Rng, pool: &[Reg], others: &[Reg]) -> Vec<(Reg, Reg)> {
    let mut groups: Vec<&[Reg]> = pool.chunks(rng.usize(1..=2)).collect();
    rng.shuffle(&mut groups);
    let mut sources = groups.concat();
    for _ in 0..rng.usize(..3) {
        sources.swap(rng.usize(..pool.len()), rng.usize(..pool.len()));
    }
    for _ in 0..rng.usize(..3) {
        sources[rng.usize(..pool.len())] = *rng.choice(&[pool, others].concat()).unwrap();
    }
    let skip = rng.u8(..3);
    pool.iter().copied().zip(sources).filter(|_| rng.u8(..12) >= skip).collect()
}

#[test]
fn random_copies_reach_their_destinations_and_touch_nothing_else() {
    let chips = [
        ("gfx803", ""),
        ("gfx900", ""),
        ("gfx908", ""),
        ("gfx90a", ""),
        ("gfx942", ""),
        ("gfx1100", "+real-true16"),
    ];
    for seed in 0..3000 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (cpu, features) = chips[seed as usize % chips.len()];
        let mut function = function(cpu, features);
        function.info.stack_ptr_offset_reg = Some(Reg::STACK_POINTER);
        function.info.vgpr_for_agpr_copy = (cpu == "gfx908").then_some(Reg::vgpr(40));
        let scalars: Vec<Reg> = (0..6).map(Reg::sgpr).chain(Reg::VCC.each_dword()).collect();
        let mut vectors: Vec<Reg> = (124..132).map(Reg::vgpr).collect();
        vectors.extend((0..function.target.addressable(File::Agpr).min(4)).map(Reg::agpr));
        let mut copies = random_copies(rng, &scalars, &[]);
        if function.target.uses_true16() {
            let halves: Vec<Reg> = vectors.iter().flat_map(|&reg| halves(reg)).collect();
            copies.extend(random_copies(rng, &halves, &[Reg::sgpr(1).lo16()]));
        } else {
            copies.extend(random_copies(rng, &vectors, &scalars));
        }
        let spares = [Reg::sgpr(8), Reg::sgpr(9), Reg::vgpr(20), Reg::vgpr(21)];
        let free: RegSet = spares.into_iter().filter(|_| rng.bool()).collect();
        let scc_live = rng.bool();

        let mut insts = Vec::new();
        sequence(&mut function, &copies, &free, scc_live, &mut insts).unwrap();
        let lane = Lane::after(&function, &insts);
        for &(dst, src) in &copies {
            assert_eq!(lane.read(dst), Lane::default().read(src), "seed {seed}: {dst} = {src}");
        }
        for half in lane.changed() {
            let scratch =
                free.overlaps(half) || half.overlaps(Reg::vgpr(40)) || !scc_live && half.overlaps(Reg::SCC);
            assert!(
                scratch || copies.iter().any(|(dst, _)| dst.contains(half)),
                "seed {seed}: {half} is lost"
            );
        }
    }
}

fn opcodes(cpu: &str, copies: &[(Reg, Reg)], free: &[Reg], scc_live: bool) -> Result<String, String> {
    let (mut function, mut insts) = (function(cpu, ""), Vec::new());
    sequence(&mut function, copies, &RegSet::of(free), scc_live, &mut insts)
        .map_err(|error| error.message)?;
    let opcode = |&inst| {
        inst_text(&function, inst)
            .split(' ')
            .find(|word| word.starts_with(char::is_uppercase))
            .unwrap()
            .to_owned()
    };
    Ok(insts.iter().map(opcode).collect::<Vec<_>>().join(" "))
}

#[test]
fn takes_the_cheapest_way() {
    let (s, v, a) = (Reg::sgpr, Reg::vgpr, Reg::agpr);
    let ring = |reg: fn(u16) -> Reg, length| {
        (0..length).map(|i| (reg(i), reg((i + 1) % length))).collect::<Vec<_>>()
    };
    let pair = [(v(0), v(2)), (v(1), v(3))];
    assert_eq!(opcodes("gfx90a", &pair, &[], false).unwrap(), "COPY");
    assert_eq!(opcodes("gfx900", &pair, &[], false).unwrap(), "COPY COPY");
    assert_eq!(opcodes("gfx900", &ring(v, 2), &[v(9)], false).unwrap(), "V_SWAP_B32");
    assert_eq!(opcodes("gfx900", &ring(v, 4), &[v(9)], false).unwrap(), ["COPY"; 5].join(" "));
    assert_eq!(opcodes("gfx803", &ring(v, 2), &[], false).unwrap(), ["V_XOR_B32_e32"; 3].join(" "));
    assert_eq!(opcodes("gfx900", &ring(s, 2), &[], false).unwrap(), ["S_XOR_B32"; 3].join(" "));
    assert_eq!(
        opcodes("gfx90a", &ring(a, 2), &[], false).unwrap(),
        "SI_SPILL_A32_SAVE COPY SI_SPILL_A32_RESTORE"
    );
    assert_eq!(
        opcodes("gfx900", &ring(s, 2), &[], true).unwrap(),
        "SI_SPILL_S32_SAVE COPY SI_SPILL_S32_RESTORE"
    );
    // Another destination stands in for a free register.
    let fanned_out = [(s(0), s(1)), (s(1), s(0)), (s(5), s(0))];
    assert_eq!(opcodes("gfx900", &fanned_out, &[], true).unwrap(), ["COPY"; 3].join(" "));
    let with_a_bystander = [(s(0), s(1)), (s(1), s(0)), (s(5), s(8))];
    assert_eq!(opcodes("gfx900", &with_a_bystander, &[], true).unwrap(), ["COPY"; 4].join(" "));
}

#[test]
fn refuses_what_cannot_be_done() {
    let (s, v) = (Reg::sgpr, Reg::vgpr);
    let error = |copies: &[(Reg, Reg)]| opcodes("gfx900", copies, &[], true).unwrap_err();
    assert_eq!(error(&[(s(0), v(1))]), "a parallel copy can't move v1 to s0");
    assert_eq!(error(&[(v(0), v(1)), (v(0), v(2))]), "a parallel copy writes v0 twice");
}
