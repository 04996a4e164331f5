//! The clean-up after allocation.

use crate::rewrites::assert_rewrites;
use amdgpu_passes::clean_up::clean_up;

#[track_caller]
fn check(chip: &str, input: &str, expected: &str) {
    let pass = |function: &mut _| {
        clean_up(function);
        Ok(())
    };
    assert_rewrites(pass, chip, input, expected);
}

/// Checks a block that ends a divergent `if`, with `live` live in both successors.
#[track_caller]
fn check_if(chip: &str, live: &str, input: &str, expected: &str) {
    let whole = |body| {
        format!(
            "bb.0:\n{body}\nS_CBRANCH_EXECZ %bb.2\nbb.1:\nliveins: {live}\nbb.2:\nliveins: {live}\nS_ENDPGM 0"
        )
    };
    check(chip, &whole(input), &whole(expected));
}

#[test]
fn a_copy_still_in_force_is_not_repeated() {
    check(
        "gfx900",
        "$sgpr0 = COPY $sgpr0
         $vgpr1 = COPY killed $vgpr0
         $vgpr0 = COPY $vgpr1
         $sgpr2 = COPY $sgpr3
         $sgpr2 = COPY $sgpr3
         $sgpr3 = S_MOV_B32 1
         $sgpr2 = COPY $sgpr3",
        "$vgpr1 = COPY $vgpr0, implicit $exec
         $sgpr2 = COPY $sgpr3
         $sgpr3 = S_MOV_B32 1
         $sgpr2 = COPY $sgpr3",
    );
}

#[test]
fn other_lanes_and_calls_need_the_copy_again() {
    for between in [
        "$exec = S_MOV_B64 -1",
        "$sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, csr_amdgpu",
        "$vgpr1_hi16 = IMPLICIT_DEF",
    ] {
        let body =
            format!("$vgpr1 = COPY $vgpr0, implicit $exec\n{between}\n$vgpr1 = COPY $vgpr0, implicit $exec");
        check("gfx900", &body, &body);
    }
}

const SAVE: &str = "$sgpr0_sgpr1 = COPY $exec, implicit-def $exec
    $sgpr2_sgpr3 = S_AND_B64 $sgpr0_sgpr1, $vcc, implicit-def dead $scc
    $sgpr0_sgpr1 = S_XOR_B64 $sgpr2_sgpr3, $sgpr0_sgpr1, implicit-def dead $scc";
const SAVED: &str =
    "$sgpr0_sgpr1 = S_AND_SAVEEXEC_B64 $vcc, implicit-def $exec, implicit-def dead $scc, implicit $exec
    $sgpr0_sgpr1 = S_XOR_B64 $exec, $sgpr0_sgpr1, implicit-def dead $scc";

#[test]
fn an_if_becomes_one_instruction() {
    check_if("gfx900", "$sgpr0_sgpr1", &format!("{SAVE}\n$exec = S_MOV_B64_term $sgpr2_sgpr3"), SAVED);
}

#[test]
fn vector_code_stays_under_the_old_mask() {
    let copy = "$vgpr0 = COPY $vgpr1, implicit $exec";
    check_if(
        "gfx900",
        "$sgpr0_sgpr1",
        &format!("{SAVE}\n{copy}\n$exec = S_MOV_B64_term $sgpr2_sgpr3"),
        &format!("{copy}\n{SAVED}"),
    );
}

#[test]
fn nothing_is_folded_that_is_still_needed() {
    let cases = [
        ("$sgpr3", ""),
        ("$sgpr0_sgpr1", "$vgpr0 = V_MOV_B32_e32 $sgpr0"),
        ("$sgpr0_sgpr1", "$sgpr9 = S_MOV_B32 $sgpr2"),
        ("$sgpr0_sgpr1", "$vcc = V_CMP_EQ_U32_e64 0, $vgpr0"),
    ];
    for (live, between) in cases {
        let with = |update| format!("{SAVE}\n{between}\n$exec = {update} $sgpr2_sgpr3");
        check_if("gfx900", live, &with("S_MOV_B64_term"), &with("COPY"));
    }
}

#[test]
fn the_order_of_the_sources_decides_the_form() {
    let input = |sources| {
        format!(
            "$sgpr0_sgpr1 = COPY $exec\n$sgpr2_sgpr3 = S_ANDN2_B64 {sources}\n$exec = S_MOV_B64_term $sgpr2_sgpr3"
        )
    };
    check_if(
        "gfx900",
        "$sgpr0_sgpr1",
        &input("$vcc, $sgpr0_sgpr1"),
        "$sgpr0_sgpr1 = S_ANDN2_SAVEEXEC_B64 $vcc",
    );
    check_if(
        "gfx900",
        "$sgpr0_sgpr1",
        &input("$sgpr0_sgpr1, $vcc"),
        "$sgpr0_sgpr1 = COPY $exec\n$exec = S_ANDN2_B64 $sgpr0_sgpr1, $vcc",
    );
}

#[test]
fn a_swap_stays_whole() {
    let swap =
        ["$sgpr0", "$sgpr1", "$sgpr0"].map(|dst| format!("{dst} = S_XOR_B32 $sgpr0, $sgpr1\n")).concat();
    let with = |update| format!("{swap}$exec_lo = {update} $sgpr1");
    check_if("gfx1100", "$sgpr0", &with("S_MOV_B32_term"), &with("COPY"));
}

#[test]
fn an_else_becomes_one_instruction() {
    let input = "$sgpr0_sgpr1 = S_OR_SAVEEXEC_B64 $sgpr4_sgpr5\n$exec = S_XOR_B64_term $exec, $sgpr0_sgpr1";
    check_if("gfx900", "$sgpr0_sgpr1", input, "$sgpr0_sgpr1 = S_ANDN2_SAVEEXEC_B64 $sgpr4_sgpr5");
}

#[test]
fn a_comparison_writes_the_mask_itself_where_that_is_faster() {
    let compare = "$sgpr4 = V_CMP_LT_U32_e64 5, $vgpr0";
    let input = |between| {
        format!(
            "{compare}\n{between}\n$sgpr0 = COPY $exec_lo\n$sgpr1 = S_AND_B32 $sgpr0, $sgpr4\n$exec_lo = S_MOV_B32_term $sgpr1"
        )
    };
    let unfolded = |between| format!("{compare}\n{between}\n$sgpr0 = S_AND_SAVEEXEC_B32 $sgpr4");
    check_if(
        "gfx1100",
        "$sgpr0",
        &input(""),
        "$sgpr0 = S_MOV_B32 $exec_lo\nV_CMPX_LT_U32_nosdst_e64 5, $vgpr0",
    );
    check_if("gfx1010", "$sgpr0", &input(""), &unfolded(""));
    check_if("gfx1100", "$sgpr4", &input(""), &unfolded(""));
    check_if("gfx1100", "$scc", &input(""), &unfolded(""));
    for between in ["$vgpr0 = V_MOV_B32_e32 0", "$sgpr9 = S_MOV_B32 $sgpr4"] {
        check_if("gfx1100", "$sgpr0", &input(between), &unfolded(between));
    }
}
