//! The checker and the execution mask. Each test has one allocation with numbered places in it, and
//! puts a piece of code in each place in turn.

use crate::check::{assert_faults, verdict};
use amdgpu_passes::check::{Rule, Verdict};

/// The numbers `<N>` of the places in `after` at which `code` gives a right allocation.
fn safe_places(before: &str, after: &str, code: &str) -> Vec<usize> {
    let count = after.matches('<').count();
    let is_safe = |&place: &usize| {
        let fill =
            |text: String, other| text.replace(&format!("<{other}>"), if other == place { code } else { "" });
        match verdict("gfx900", before, &(0..count).fold(after.to_owned(), fill)) {
            Verdict::Unmatched(error) => panic!("place {place}: {error}"),
            verdict => verdict == Verdict::Proved,
        }
    };
    (0..count).filter(is_safe).collect()
}

/// The same function with physical registers for the masks, and with the places taken out.
fn input(after: &str, read: &str, value: &str) -> String {
    (0..10).fold(after.replace(read, value), |text, place| text.replace(&format!("<{place}>"), ""))
}

const IF_ELSE: &str = "
    bb.0:
      <0>
      $sgpr0_sgpr1 = COPY $exec, implicit-def $exec
      $sgpr2_sgpr3 = S_AND_B64 $sgpr0_sgpr1, $vcc
      $sgpr0_sgpr1 = S_XOR_B64 $sgpr2_sgpr3, $sgpr0_sgpr1
      <1>
      $exec = S_MOV_B64_term $sgpr2_sgpr3
      S_CBRANCH_EXECZ %bb.2
    bb.1:
      <2>
      S_NOP 0
    bb.2:
      <3>
      $sgpr0_sgpr1 = S_OR_SAVEEXEC_B64 $sgpr0_sgpr1
      <4>
      $exec = S_XOR_B64_term $exec, $sgpr0_sgpr1
      S_CBRANCH_EXECZ %bb.4
    bb.3:
      <5>
      S_NOP 1
    bb.4:
      <6>
      $exec = S_OR_B64 $exec, $sgpr0_sgpr1
      <7>
      S_ENDPGM 0, implicit $vgpr9";

#[test]
fn a_copy_serves_only_the_active_lanes() {
    let before = input(IF_ELSE, "$vgpr9", "%v").replacen("bb.0:", "bb.0:\n%v:vgpr_32 = COPY $vgpr0", 1);
    assert_eq!(safe_places(&before, IF_ELSE, "$vgpr9 = COPY $vgpr0"), [0, 1, 4, 7]);
    // One copy in each arm covers all lanes.
    assert_eq!(
        safe_places(
            &before,
            &IF_ELSE.replace("S_NOP 0", "$vgpr9 = COPY $vgpr0\nS_NOP 0"),
            "$vgpr9 = COPY $vgpr0"
        ),
        [0, 1, 4, 5, 6, 7]
    );
    let misplaced =
        verdict("gfx900", &before, &input(&IF_ELSE.replace("<6>", "$vgpr9 = COPY $vgpr0"), "?", ""));
    assert_eq!(crate::check::rule_of(misplaced), Rule::Lanes);
}

#[test]
fn recomputation_serves_only_the_active_lanes() {
    let before =
        input(IF_ELSE, "$vgpr9", "%v").replacen("bb.0:", "bb.0:\n%v:vgpr_32 = V_NOT_B32_e32 $vgpr0", 1);
    assert_eq!(safe_places(&before, IF_ELSE, "$vgpr9 = V_NOT_B32_e32 $vgpr0"), [0, 1, 4, 7]);
}

#[test]
fn a_register_that_looks_dead_may_hold_the_other_arms_result() {
    let arms = |text: &str, reg: &str| {
        text.replace("S_NOP 0", &format!("{reg} = V_MOV_B32_e32 1"))
            .replace("S_NOP 1", &format!("{reg} = V_MOV_B32_e32 2"))
    };
    let (before, after) = (arms(&input(IF_ELSE, "$vgpr9", "%v"), "%v:vgpr_32"), arms(IF_ELSE, "$vgpr9"));
    assert_eq!(safe_places(&before, &after, "$vgpr9 = COPY $vgpr0"), [0, 1, 2, 5]);
    assert_eq!(safe_places(&before, &after, "$vgpr9 = SI_SPILL_S32_TO_VGPR $sgpr9, 3, $vgpr9"), [0, 1, 2]);
}

const LOOP: &str = "
    bb.0:
      $sgpr0_sgpr1 = S_MOV_B64 0
    bb.1:
      $sgpr4 = S_ADD_I32 $sgpr4, 1
      $vgpr1 = V_ADD_U32_e32 $sgpr4, $vgpr0
      <0>
      $vgpr2, $sgpr2_sgpr3 = V_SUB_CO_U32_e64 $vgpr1, 9, 0
      $sgpr0_sgpr1 = S_OR_B64 $sgpr2_sgpr3, $sgpr0_sgpr1
      $exec = S_ANDN2_B64_term $exec, $sgpr0_sgpr1
      S_CBRANCH_EXECNZ %bb.1
    bb.2:
      <1>
      $exec = S_OR_B64 $exec, $sgpr0_sgpr1
      <2>
      S_ENDPGM 0, implicit $vgpr9";

#[test]
fn a_value_is_where_it_was_when_its_lane_left_the_loop() {
    let before =
        input(LOOP, "$vgpr9", "%v").replacen("$vgpr1 =", "%v:vgpr_32 =", 1).replace("$vgpr1,", "%v,");
    assert_eq!(safe_places(&before, LOOP, "$vgpr9 = COPY $vgpr1"), [0, 2]);
    // The scalar has gone on counting since the lane left.
    assert_eq!(safe_places(&before, LOOP, "$vgpr9 = V_ADD_U32_e32 $sgpr4, $vgpr0"), [0]);
}

#[test]
fn cross_lane_reads_need_the_lanes_that_are_off() {
    for (reader, places) in [
        ("$sgpr9 = V_READLANE_B32 $vgpr9, 3", &[0, 1][..]),
        ("$sgpr9 = V_READFIRSTLANE_B32 $vgpr9", &[0, 1, 2]),
        ("$vgpr5 = V_MOV_B32_dpp undef $vgpr5, $vgpr9, 273, 15, 15, 1", &[0, 1, 2]),
    ] {
        let after = IF_ELSE.replace(", implicit $vgpr9", "").replace("S_NOP 0", reader);
        let before = input(&after, "$vgpr9", "%v").replacen("bb.0:", "bb.0:\n%v:vgpr_32 = COPY $vgpr0", 1);
        assert_eq!(safe_places(&before, &after, "$vgpr9 = COPY $vgpr0"), places, "{reader}");
    }
}

#[test]
fn a_sample_needs_the_helper_lanes() {
    let after = "
        $sgpr20_sgpr21 = COPY $exec
        <0>
        $exec = S_WQM_B64 $exec
        $vgpr1 = V_NOT_B32_e32 $vgpr0
        <1>
        $exec = S_AND_B64 $exec, $sgpr20_sgpr21
        <2>
        $vgpr2 = IMAGE_SAMPLE_V1_V1 $vgpr9, $sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7, $sgpr8_sgpr9_sgpr10_sgpr11, 1, 0, 0, 0, 0, 0, 0, 0
        S_ENDPGM 0, implicit $vgpr2";
    let before = input(after, "$vgpr9", "%v").replace("$vgpr1 =", "%v:vgpr_32 =");
    assert_eq!(safe_places(&before, after, "$vgpr9 = COPY $vgpr1"), [1]);
    assert_eq!(safe_places(&before, after, "$vgpr9 = V_NOT_B32_e32 $vgpr0"), [1]);
}

#[test]
fn whole_wave_values_move_with_all_lanes_on() {
    let after = "
        $sgpr0_sgpr1 = ENTER_STRICT_WWM -1, implicit-def $exec, implicit-def $scc, implicit $exec
        $vgpr1 = V_SET_INACTIVE_B32 0, $vgpr0, 0, 0, undef $sgpr0_sgpr1
        <0>
        $exec = EXIT_STRICT_WWM $sgpr0_sgpr1
        <1>
        $sgpr0_sgpr1 = ENTER_STRICT_WWM -1, implicit-def $exec, implicit-def $scc, implicit $exec
        <2>
        $vgpr2 = V_MOV_B32_dpp undef $vgpr2, $vgpr9, 273, 15, 15, 1
        $exec = EXIT_STRICT_WWM $sgpr0_sgpr1
        S_ENDPGM 0, implicit $vgpr2";
    let before = input(after, "$vgpr9", "%v").replace("$vgpr1 =", "%v:vgpr_32 =");
    assert_eq!(safe_places(&before, after, "$vgpr9 = COPY $vgpr1"), [0, 2]);
    assert_eq!(safe_places(&before, after, "$vgpr9 = WWM_COPY $vgpr1"), [0, 1, 2]);
    let right = input(&after.replace("<0>", "$vgpr9 = COPY $vgpr1"), "?", "");
    assert_faults("gfx900", &before, &right, &[("undef $sgpr0_sgpr1", "undef $sgpr2_sgpr3", Rule::Value)]);
}

#[test]
fn folded_mask_updates_are_proved() {
    let before = "
        bb.0:
          %c:sreg_32 = V_CMP_LT_U32_e64 4, $vgpr0
          %saved:sreg_32 = COPY $exec_lo, implicit-def $exec_lo
          %then:sreg_32 = S_AND_B32 %saved, %c
          %else:sreg_32 = S_XOR_B32 %then, %saved
          $exec_lo = S_MOV_B32_term %then
        bb.1:
          %end:sreg_32 = S_OR_SAVEEXEC_B32 %else
          $exec_lo = S_XOR_B32_term $exec_lo, %end
        bb.2:
          $exec_lo = S_OR_B32 $exec_lo, %end
          S_ENDPGM 0";
    let after = "
        bb.0:
          $sgpr0 = S_MOV_B32 $exec_lo
          V_CMPX_LT_U32_nosdst_e64 4, $vgpr0
          $sgpr0 = S_XOR_B32 $exec_lo, $sgpr0
        bb.1:
          $sgpr0 = S_ANDN2_SAVEEXEC_B32 $sgpr0
        bb.2:
          $exec_lo = S_OR_B32 $exec_lo, $sgpr0
          S_ENDPGM 0";
    let edits = [
        ("V_CMPX_LT", "V_CMPX_GT", Rule::Value),
        ("4, $vgpr0", "4, $vgpr1", Rule::Value),
        ("$sgpr0 = S_XOR_B32 $exec_lo, $sgpr0", "", Rule::Value),
    ];
    assert_faults("gfx1100", before, after, &edits);
}

#[test]
fn nesting_may_be_deeper_than_a_word_has_bits() {
    let function = |value: &str, copy_at: usize| {
        let masks = |level: usize| format!("$sgpr{level}");
        let mut lines =
            vec![format!("{} = COPY $vgpr0", if value == "%v" { "%v:vgpr_32" } else { "$vgpr1" })];
        lines.extend((0..80).map(|level| format!("{} = S_AND_SAVEEXEC_B32 $vcc_lo", masks(level))));
        for level in (0..80).rev() {
            lines.push(format!("$exec_lo = S_OR_B32 $exec_lo, {}", masks(level)));
            lines.extend((level == copy_at).then(|| "$vgpr9 = COPY $vgpr1".to_owned()));
        }
        lines.join("\n") + &format!("\nS_ENDPGM 0, implicit {value}")
    };
    let before = function("%v", usize::MAX);
    assert_eq!(verdict("gfx1100", &before, &function("$vgpr9", 0)), Verdict::Proved);
    assert_eq!(crate::check::rule_of(verdict("gfx1100", &before, &function("$vgpr9", 1))), Rule::Lanes);
}
