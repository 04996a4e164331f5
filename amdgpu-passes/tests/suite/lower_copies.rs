//! The expansion of copies and of the other pseudo instructions that outlive allocation.

use crate::one_lane::Lane;
use crate::rewrites::{assert_rewrites, lines, read};
use amdgpu_passes::ir::{Function, Operand};
use amdgpu_passes::isa::op;
use amdgpu_passes::lower_copies::lower_copies;
use amdgpu_passes::mir::body_text;
use amdgpu_passes::regs::{File, Reg, Target};

const KEPT: Reg = Reg::vgpr(63);

#[track_caller]
fn check(chip: &str, input: &str, expected: &str) {
    assert_rewrites(lower_copies, chip, input, expected);
}

/// Lowers one copy, runs the result, and returns its length.
fn run_copy(target: Target, dst: Reg, src: Reg) -> usize {
    let mut function = Function::new("f", target);
    function.info.vgpr_for_agpr_copy = Some(KEPT);
    let block = function.append_block();
    function[block].insts = vec![function.build(op::COPY, &[Operand::def(dst), Operand::read(src)])];
    lower_copies(&mut function).unwrap();
    let insts = &function[block].insts;
    assert!(insts.iter().all(|&inst| function.opcode(inst) != op::COPY));
    let lane = Lane::after(&function, insts);
    assert_eq!(lane.read(dst), Lane::default().read(src), "{dst} = {src}\n{}", body_text(&function));
    let relays = dst.is_agpr() && !src.is_vgpr() && !target.has_unified_vector_file();
    assert!(lane.changed().all(|half| dst.contains(half) || relays && half.is_vgpr()), "{dst} = {src}");
    insts.len()
}

#[test]
fn every_pair_of_files_at_every_width_and_overlap() {
    for cpu in ["gfx600", "gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1250"] {
        let target = Target::new(cpu, "").unwrap();
        let files =
            || [File::Sgpr, File::Vgpr, File::Agpr].into_iter().filter(|&file| target.addressable(file) > 0);
        for (to, from) in files().flat_map(|to| files().map(move |from| (to, from))) {
            for dwords in target.tuple_widths(to).filter(|_| to.is_vector() || !from.is_vector()) {
                let starts = |file| {
                    (0..9)
                        .step_by(target.tuple_alignment(file, dwords).into())
                        .map(move |at| Reg::new(file, at, dwords))
                };
                for (dst, src) in starts(to).flat_map(|dst| starts(from).map(move |src| (dst, src))) {
                    run_copy(target, dst, src);
                }
            }
        }
    }
}

#[test]
fn pairs_move_at_once_where_the_processor_can() {
    for (cpu, file, length) in [
        ("gfx900", File::Sgpr, 3),
        ("gfx900", File::Vgpr, 5),
        ("gfx90a", File::Vgpr, 3),
        ("gfx942", File::Vgpr, 3),
    ] {
        assert_eq!(
            run_copy(Target::new(cpu, "").unwrap(), Reg::new(file, 0, 5), Reg::new(file, 8, 5)),
            length
        );
    }
}

#[test]
fn a_half_leaves_its_neighbour_alone() {
    for (cpu, features) in [("gfx900", ""), ("gfx1030", ""), ("gfx1100", "+real-true16")] {
        let halves = [0, 1, 3, 400, 401].map(|half| Reg::from_halves(File::Vgpr, half, 1));
        for (dst, src) in halves
            .into_iter()
            .flat_map(|dst| halves.into_iter().chain([Reg::sgpr(2).lo16()]).map(move |src| (dst, src)))
        {
            assert_eq!(run_copy(Target::new(cpu, features).unwrap(), dst, src), usize::from(dst != src));
        }
    }
}

#[test]
fn conditions_are_copied_by_selects_and_comparisons() {
    check(
        "gfx900",
        "$sgpr0 = COPY $scc\n$vcc = COPY $scc\n$scc = COPY $sgpr0\n$scc = COPY $vcc\n$vcc = COPY $vgpr0",
        "$sgpr0 = S_CSELECT_B32 1, 0\n$vcc = S_CSELECT_B64 1, 0\nS_CMP_LG_U32 $sgpr0, 0\nS_CMP_LG_U64 $vcc, 0\nV_CMP_NE_U32_e32 0, $vgpr0",
    );
    check("gfx700", "$scc = COPY $vcc", "$vcc = S_OR_B64 $vcc, 0");
}

#[test]
fn m0_is_written_only_when_it_changes() {
    let body = |copy: &str, again: &str| {
        format!(
            "$m0 = {copy} $sgpr0\n{again}\n$sgpr0 = S_MOV_B32 1\n$m0 = {copy} $sgpr0\n$m0 = S_ADD_U32 $m0, 1\n$m0 = {copy} $sgpr0"
        )
    };
    check("gfx803", &body("COPY", "$m0 = COPY killed $sgpr0"), &body("S_MOV_B32", ""));
}

#[test]
fn a_copy_that_moves_nothing_keeps_only_its_liveness() {
    check(
        "gfx900",
        "$vgpr0 = COPY $vgpr0\n$vgpr1 = COPY undef $vgpr2\ndead $vgpr3 = COPY $vgpr0",
        "$vgpr1 = KILL undef $vgpr2\ndead $vgpr3 = KILL $vgpr0",
    );
}

#[test]
fn an_agpr_is_filled_from_its_origin_or_through_a_dead_vgpr() {
    let write = "$agpr0 = V_ACCVGPR_WRITE_B32_e64";
    let rest = "S_ENDPGM 0, implicit $vgpr0, implicit $agpr2";
    check(
        "gfx908",
        &format!(
            "{write} killed $vgpr1\n$agpr1 = COPY $agpr0\n$vgpr1 = V_MOV_B32_e32 0\n$agpr2 = COPY $agpr0\n{rest}"
        ),
        &format!(
            "{write} $vgpr1\n$agpr1 = V_ACCVGPR_WRITE_B32_e64 $vgpr1\n$vgpr1 = V_MOV_B32_e32 0
             $vgpr1 = V_ACCVGPR_READ_B32_e64 $agpr0\n$agpr2 = V_ACCVGPR_WRITE_B32_e64 killed $vgpr1\n{rest}"
        ),
    );
}

#[test]
fn a_value_that_fills_many_agprs_is_relayed_once_for_each_mask() {
    let (relay, write) = ("$vgpr0 = V_MOV_B32_e32 $sgpr0", "V_ACCVGPR_WRITE_B32_e64");
    check(
        "gfx908",
        "$agpr0 = COPY $sgpr0\n$agpr1 = COPY $sgpr0\n$exec = S_MOV_B64 -1\n$agpr3 = COPY $sgpr0",
        &format!(
            "{relay}\n$agpr0 = {write} $vgpr0\n$agpr1 = {write} $vgpr0\n$exec = S_MOV_B64 -1\n{relay}\n$agpr3 = {write} killed $vgpr0"
        ),
    );
}

#[test]
fn wide_constants_take_the_fewest_moves() {
    let input = "$vgpr0_vgpr1 = V_MOV_B64_PSEUDO 0, implicit $exec";
    check("gfx942", input, "$vgpr0_vgpr1 = V_MOV_B64_e32 0");
    check("gfx90a", input, "$vgpr0_vgpr1 = V_PK_MOV_B32 8, 0, 8, 0, 0, 0, 0, 0, 0");
    check(
        "gfx900",
        "$sgpr0_sgpr1 = S_MOV_B64_IMM_PSEUDO 12884901887",
        "$sgpr0 = S_MOV_B32 -1, implicit-def $sgpr0_sgpr1\n$sgpr1 = S_MOV_B32 2, implicit-def $sgpr0_sgpr1",
    );
}

#[test]
fn a_symbol_is_displaced_by_the_distance_of_its_literal() {
    for (chip, low, high) in [("gfx900", "@g - 4", "@g + 12"), ("gfx1200", "@g + 0", "@g + 16")] {
        let mut function = read(chip, "$sgpr0_sgpr1 = SI_PC_ADD_REL_OFFSET @g - 8, @g");
        lower_copies(&mut function).unwrap();
        let text = lines(&body_text(&function));
        assert!(
            text.contains("BUNDLE") && text.contains(&format!("S_ADD_U32 internal $sgpr0, {low},")),
            "{text}"
        );
        assert!(text.contains(&format!("S_ADDC_U32 internal $sgpr1, {high},")), "{text}");
    }
}

#[test]
fn an_impossible_copy_is_refused() {
    let error = |body| lower_copies(&mut read("gfx900", body)).unwrap_err().message;
    assert_eq!(error("$sgpr0 = COPY $vgpr0"), "COPY: no instruction copies v0 to s0");
    assert_eq!(error("$vgpr0_vgpr1 = COPY $vgpr4"), "COPY: no instruction copies v4 to v[0:1]");
    assert_eq!(error("%0:vgpr_32 = COPY $vgpr0"), "COPY: expected a physical register");
}
