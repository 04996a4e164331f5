//! The checker on allocations that are written out: values, operands and control flow.

use amdgpu_passes::check::{Options, Rule, Verdict, check, check_module};
use amdgpu_passes::ir::{Function, Properties};
use amdgpu_passes::mir::read_function;

/// A function from its body. Live-in lists count only if the body has one.
pub fn function(cpu: &str, body: &str) -> Function {
    let mut function = read_function(body, cpu, "").unwrap_or_else(|error| panic!("{error}\n{body}"));
    function.properties.set(Properties::TRACKS_REG_LIVENESS, body.contains("liveins"));
    function
}

pub fn verdict(cpu: &str, before: &str, after: &str) -> Verdict {
    check(&function(cpu, before), &function(cpu, after), &Options::default())
}

/// The verdict if instructions in the same positions are taken to belong together.
fn verdict_by_ids(cpu: &str, before: &str, after: &str) -> Verdict {
    check(&function(cpu, before), &function(cpu, after), &Options { same_ids: true })
}

#[track_caller]
pub fn rule_of(verdict: Verdict) -> Rule {
    match verdict {
        Verdict::Wrong(fault) => fault.rule,
        other => panic!("expected a fault, not {other:?}"),
    }
}

/// `after` is right, and each edit of it breaks the given rule.
#[track_caller]
pub fn assert_faults(cpu: &str, before: &str, after: &str, edits: &[(&str, &str, Rule)]) {
    assert_eq!(verdict(cpu, before, after), Verdict::Proved);
    for &(old, new, rule) in edits {
        assert!(after.contains(old), "no `{old}` to replace");
        let broken = after.replacen(old, new, 1);
        assert_ne!(verdict_by_ids(cpu, before, &broken), Verdict::Proved, "`{new}` for `{old}`, by ids");
        let found = verdict(cpu, before, &broken);
        assert!(
            matches!(&found, Verdict::Wrong(fault) if fault.rule == rule),
            "`{new}` for `{old}`: {found:?}"
        );
    }
}

const SUM: &str = "
    %a:vgpr_32 = COPY $vgpr0
    %b:vgpr_32 = COPY $vgpr1
    %sum:vgpr_32 = V_SUB_U32_e32 %a, %b
    DS_WRITE_B32_gfx9 %a, %sum, 0, 0
    S_ENDPGM 0";

#[test]
fn values_are_followed_through_copies_and_swaps() {
    let after = "
        $vgpr2 = COPY $vgpr0
        $vgpr1, $vgpr2 = V_SWAP_B32 $vgpr2, $vgpr1
        $vgpr1 = V_XOR_B32_e32 $vgpr1, $vgpr2
        $vgpr2 = V_XOR_B32_e32 $vgpr1, $vgpr2
        $vgpr1 = V_XOR_B32_e32 $vgpr1, $vgpr2
        $vgpr3 = V_SUB_U32_e32 $vgpr2, $vgpr1
        DS_WRITE_B32_gfx9 $vgpr0, $vgpr3, 0, 0
        S_ENDPGM 0";
    let edits = [
        ("V_SUB_U32_e32 $vgpr2, $vgpr1", "V_SUB_U32_e32 $vgpr1, $vgpr2", Rule::Value),
        ("$vgpr2 = COPY $vgpr0", "", Rule::Value),
        ("$vgpr2 = V_XOR_B32_e32 $vgpr1, $vgpr2", "", Rule::Value),
        ("$vgpr2 = COPY $vgpr0", "$vgpr2 = COPY killed $vgpr0", Rule::Liveness),
        ("$vgpr3 = V_SUB", "dead $vgpr3 = V_SUB", Rule::Liveness),
        ("$vgpr0, $vgpr3, 0", "$vgpr0, undef $vgpr3, 0", Rule::Liveness),
    ];
    assert_faults("gfx900", SUM, after, &edits);
}

#[test]
fn a_fault_names_the_value_the_instruction_and_the_rule() {
    let after = "
        $vgpr0 = V_SUB_U32_e32 $vgpr0, $vgpr1
        DS_WRITE_B32_gfx9 $vgpr0, $vgpr0, 0, 0
        S_ENDPGM 0";
    assert_eq!(
        verdict("gfx900", SUM, after).into_result().unwrap_err().message,
        "wrong allocation, rule `value`: DS_WRITE_B32_gfx9 (instruction 2 of bb.0) needs %0 in $vgpr0, \
         but V_SUB_U32_e32 (instruction 1 of bb.0) puts another value in $vgpr0"
    );
}

#[test]
fn another_program_is_not_matched() {
    let unmatched = |after| matches!(verdict("gfx900", SUM, after), Verdict::Unmatched(_));
    assert!(unmatched("S_ENDPGM 0"));
    assert!(unmatched(
        "$vgpr1 = V_SUB_U32_e32 $vgpr0, $vgpr1\n DS_WRITE_B32_gfx9 $vgpr0, $vgpr1, 4, 0\n S_ENDPGM 0"
    ));
    assert!(unmatched(SUM));
    let none = check_module(&[function("gfx900", SUM)], &[], &Options::default());
    assert!(matches!(none, Verdict::Unmatched(_)));
}

#[test]
fn chains_may_be_recomputed_sunk_and_shared() {
    let before = "
        %base:sreg_32 = COPY $sgpr0
        %four:sreg_32 = S_MOV_B32 4
        %step:sreg_32 = S_MUL_I32 %base, %four
        %at:vgpr_32 = V_ADD_U32_e32 %step, $vgpr0
        S_BARRIER
        %again:vgpr_32 = V_ADD_U32_e32 %step, $vgpr0
        DS_WRITE_B32_gfx9 %at, %again, 0, 0
        S_ENDPGM 0";
    let after = "
        S_BARRIER
        $sgpr1 = S_MOV_B32 4
        $sgpr1 = S_MUL_I32 $sgpr0, $sgpr1
        $vgpr1 = V_ADD_U32_e32 $sgpr1, $vgpr0
        DS_WRITE_B32_gfx9 $vgpr1, $vgpr1, 0, 0
        S_ENDPGM 0";
    let edits = [
        ("S_MOV_B32 4", "S_MOV_B32 5", Rule::Value),
        ("S_MUL_I32", "S_MUL_HI_U32", Rule::Value),
        ("S_BARRIER", "$sgpr0 = S_MOV_B32 0\n S_BARRIER", Rule::Value),
    ];
    assert_faults("gfx900", before, after, &edits);
}

#[test]
fn junk_in_an_undefined_part_costs_other_values_nothing() {
    let before = "
        %sum:sreg_32 = S_MUL_I32 $sgpr0, 3
        undef %pair.sub0:sreg_64 = S_MUL_I32 %sum, 5
        S_BARRIER
        S_ENDPGM 0, implicit %pair";
    // Following the junk to its sources multiplies the claims at each step.
    let junk = "$sgpr2 = S_MUL_I32 $sgpr3, $sgpr2\n$sgpr3 = S_MUL_I32 $sgpr2, $sgpr3\n".repeat(20);
    let after = format!(
        "S_BARRIER
        $sgpr4 = S_MUL_I32 $sgpr0, 3
        $sgpr4 = S_MUL_I32 $sgpr4, 5
        {junk}
        $sgpr2 = COPY $sgpr4
        S_ENDPGM 0, implicit $sgpr2_sgpr3"
    );
    assert_faults("gfx900", before, &after, &[("$sgpr0, 3", "$sgpr1, 3", Rule::Value)]);
}

#[test]
fn recomputation_must_not_destroy_a_live_scc() {
    let before = "
        %sum:sreg_32 = S_ADD_I32 $sgpr0, 1, implicit-def dead $scc
        S_CMP_EQ_U32 $sgpr0, 0
        %chosen:sreg_32 = S_CSELECT_B32 %sum, 0
        S_ENDPGM 0, implicit %chosen";
    let (add, compare) = ("$sgpr1 = S_ADD_I32 $sgpr0, 1\n", "S_CMP_EQ_U32 $sgpr0, 0\n");
    let end = "$sgpr1 = S_CSELECT_B32 $sgpr1, 0\nS_ENDPGM 0, implicit $sgpr1";
    assert_eq!(verdict("gfx900", before, &[add, compare, end].concat()), Verdict::Proved);
    assert_eq!(rule_of(verdict("gfx900", before, &[compare, add, end].concat())), Rule::Value);
}

#[test]
fn only_the_defined_parts_of_a_tuple_matter() {
    let before = "
        undef %pair.sub0:vreg_64 = COPY $vgpr1
        early-clobber %product:vreg_64, $sgpr_null = V_MAD_U64_U32_gfx11_e64 3, $vgpr0, %pair, 0
        S_ENDPGM 0, implicit %product";
    let after = "
        early-clobber $vgpr2_vgpr3, $sgpr_null = V_MAD_U64_U32_gfx11_e64 3, $vgpr0, $vgpr1_vgpr2, 0
        S_ENDPGM 0, implicit $vgpr2_vgpr3";
    assert_eq!(verdict("gfx1100", before, after), Verdict::Proved);
    assert_eq!(
        rule_of(verdict("gfx1100", before, &after.replace("$vgpr2_vgpr3", "$vgpr1_vgpr2"))),
        Rule::EarlyClobber
    );
}

#[test]
fn the_halves_of_a_register_are_apart() {
    let before = "
        %low:vgpr_16 = COPY $vgpr0_lo16
        %high:vgpr_16 = COPY $vgpr1_hi16
        S_ENDPGM 0, implicit %low, implicit %high";
    let after = "
        $vgpr0_hi16 = COPY $vgpr1_hi16
        S_ENDPGM 0, implicit $vgpr0_lo16, implicit $vgpr0_hi16";
    assert_faults(
        "gfx1100",
        before,
        after,
        &[("$vgpr0_hi16 = COPY $vgpr1_hi16", "$vgpr0 = COPY $vgpr1", Rule::Value)],
    );
}

#[test]
fn operands_keep_their_classes_and_ties() {
    let before = "
        %sum:vgpr_32 = COPY $vgpr0
        %sum:vgpr_32 = V_FMAC_F32_e32 $vgpr1, $vgpr1, %sum
        %pair:vreg_64_align2 = DS_READ_B64_gfx9 %sum, 0, 0
        S_ENDPGM 0, implicit %pair";
    let after = "
        $vgpr4 = COPY $vgpr0
        $vgpr4 = V_FMAC_F32_e32 $vgpr1, $vgpr1, $vgpr4
        $vgpr2_vgpr3 = DS_READ_B64_gfx9 $vgpr4, 0, 0
        S_ENDPGM 0, implicit $vgpr2_vgpr3";
    let edits = [
        ("$vgpr1, $vgpr1, $vgpr4", "$vgpr1, $vgpr1, $vgpr0", Rule::Tie),
        ("$vgpr2_vgpr3 =", "$vgpr1_vgpr2 =", Rule::Class),
        ("$vgpr4 = COPY", "$ttmp0 = S_MOV_B32 0\n$vgpr4 = COPY", Rule::Reserved),
        ("$vgpr4 = COPY", "$vgpr255 = COPY $vgpr0\n$vgpr4 = COPY", Rule::Budget),
    ];
    assert_faults("gfx90a", before, after, &edits);
}

#[test]
fn an_instruction_that_keeps_its_id_is_still_compared_and_checked() {
    let before = "
        %a:vgpr_32 = COPY $vgpr0
        %s:sreg_32 = COPY $sgpr0
        %t:sreg_32 = S_ADD_U32 %s, 7, implicit-def $scc
        %u:sreg_32 = S_ADDC_U32 %s, %t, implicit-def dead $scc, implicit $scc
        %b:vgpr_32 = V_ADD3_U32_e64 %u, %u, %a
        %a:vgpr_32 = V_FMAC_F32_e32 %b, %b, %a
        %pair:vreg_64_align2 = DS_READ_B64_gfx9 %a, 8, 0 :: (volatile load (s64), addrspace 3)
        %n:vgpr_32 = V_MOV_B32_e32 9
        DS_WRITE_B64_gfx9 %n, %pair, 0, 0
        S_ENDPGM 0";
    let after = "
        $vgpr4 = COPY $vgpr0
        $sgpr2 = COPY $sgpr0
        $sgpr3 = S_ADD_U32 $sgpr2, 7, implicit-def $scc
        $sgpr4 = S_ADDC_U32 $sgpr2, $sgpr3, implicit-def dead $scc, implicit $scc
        $vgpr5 = V_ADD3_U32_e64 $sgpr4, $sgpr4, $vgpr4
        $vgpr4 = V_FMAC_F32_e32 $vgpr5, $vgpr5, $vgpr4
        $vgpr2_vgpr3 = DS_READ_B64_gfx9 $vgpr4, 8, 0 :: (volatile load (s64), addrspace 3)
        $vgpr1 = V_MOV_B32_e32 9
        DS_WRITE_B64_gfx9 $vgpr1, $vgpr2_vgpr3, 0, 0
        S_ENDPGM 0";
    assert_eq!(verdict_by_ids("gfx90a", before, after), Verdict::Proved);
    for (old, new, rule) in [
        ("$sgpr2, 7", "$sgpr2, 8", Some(Rule::Value)),
        ("e32 9", "e32 10", Some(Rule::Value)),
        ("S_ADD_U32", "S_SUB_U32", Some(Rule::Value)),
        ("$sgpr2, $sgpr3", "$sgpr3, $sgpr2", Some(Rule::Value)),
        ("7, implicit-def $scc", "7, implicit-def dead $scc", Some(Rule::Liveness)),
        ("$sgpr2, 7", "killed $sgpr2, 7", Some(Rule::Liveness)),
        ("$vgpr5, $vgpr5", "$vgpr5, undef $vgpr5", Some(Rule::Liveness)),
        ("$sgpr4, $sgpr4", "$sgpr4, $sgpr3", Some(Rule::Class)),
        ("$vgpr2_vgpr3", "$vgpr7_vgpr8", Some(Rule::Class)),
        ("$vgpr5, $vgpr4", "$vgpr5, $vgpr0", Some(Rule::Tie)),
        ("$vgpr5", "$vgpr255", Some(Rule::Budget)),
        ("$vgpr4, 8", "$vgpr4, 16", None),
        ("volatile ", "", None),
    ] {
        let found = match verdict_by_ids("gfx90a", before, &after.replace(old, new)) {
            Verdict::Proved => panic!("`{new}` for `{old}` is proved"),
            Verdict::Wrong(fault) => Some(fault.rule),
            Verdict::Unmatched(_) => None,
        };
        assert_eq!(found, rule, "`{new}` for `{old}`");
    }
}

#[test]
fn a_change_of_mode_is_found_wherever_it_comes() {
    let (add, set) = ("$vgpr1 = V_ADD_F32_e32 $vgpr0, $vgpr0\n", "S_SETREG_IMM32_B32 3, 2305\n");
    let end = "S_ENDPGM 0, implicit $vgpr1";
    let before = [add, set, end].concat();
    assert_eq!(verdict("gfx900", &before, &before), Verdict::Proved);
    assert_eq!(rule_of(verdict("gfx900", &before, &[set, add, end].concat())), Rule::Value);
}

#[test]
fn a_function_cannot_grant_itself_more_registers() {
    let before = function("gfx900", "S_ENDPGM 0");
    let mut after = before.clone();
    after.attributes.set("amdgpu-flat-work-group-size", "64,64");
    assert_eq!(rule_of(check(&before, &after, &Options::default())), Rule::Budget);
}

#[test]
fn copies_may_go_into_a_block_on_an_edge() {
    let before = "
        bb.0:
          liveins: $sgpr0, $sgpr1
          %a:sreg_32 = COPY $sgpr0
          %b:sreg_32 = COPY $sgpr1
        bb.1:
          %old:sreg_32 = COPY %a
          %a:sreg_32 = COPY %b
          %b:sreg_32 = COPY %old
          S_CMP_LT_U32 %a, %b
          S_CBRANCH_SCC1 %bb.1
        bb.2:
          S_ENDPGM 0, implicit %a";
    let after = "
        bb.0:
          liveins: $sgpr0, $sgpr1
        bb.1:
          liveins: $sgpr0, $sgpr1
          S_CMP_LT_U32 $sgpr1, $sgpr0
          S_CBRANCH_SCC1 %bb.3
        bb.2:
          liveins: $sgpr1
          S_ENDPGM 0, implicit $sgpr1
        bb.3:
          liveins: $sgpr0, $sgpr1
          $sgpr2 = COPY $sgpr0
          $sgpr0 = COPY $sgpr1
          $sgpr1 = COPY $sgpr2
          S_BRANCH %bb.1";
    let edits = [
        ("$sgpr1 = COPY $sgpr2", "$sgpr1 = COPY $sgpr0", Rule::Value),
        ("liveins: $sgpr1", "liveins: $sgpr0", Rule::Liveness),
    ];
    assert_faults("gfx900", before, after, &edits);
}

#[test]
fn the_register_for_saving_exec_does_not_outlive_a_call() {
    let call = "$sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, csr_amdgpu\n";
    let before = format!("%kept:sreg_32 = COPY $sgpr6\n{call}S_ENDPGM 0, implicit %kept");
    let judge = |index: u16| {
        let mut after = function(
            "gfx900",
            &format!("$sgpr{index} = COPY $sgpr6\n{call}S_ENDPGM 0, implicit $sgpr{index}"),
        );
        after.info.sgpr_for_exec_copy = Some(amdgpu_regs::Reg::new(amdgpu_regs::File::Sgpr, index, 2));
        check(&function("gfx900", &before), &after, &Options::default())
    };
    assert_eq!(judge(36), Verdict::Proved);
    assert_eq!(rule_of(judge(28)), Rule::Value);
}

#[test]
fn calls_clobber_and_callees_restore() {
    let before = "
        %kept:sreg_32 = COPY $sgpr6
        $sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, csr_amdgpu
        $vgpr0 = COPY %kept
        SI_RETURN implicit $vgpr0";
    let after = "
        $vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr30, 0, $vgpr40
        $vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr31, 1, $vgpr40
        $vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr6, 2, $vgpr40
        $sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, csr_amdgpu
        $sgpr6 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 2
        $vgpr0 = COPY $sgpr6
        $sgpr30 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 0
        $sgpr31 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 1
        SI_RETURN implicit $vgpr0";
    let judge = |after: &str, lanes: u16| {
        let mut after = function("gfx900", &after.replace("$vgpr40", &format!("$vgpr{lanes}")));
        after.info.wwm_reserved_regs = [40, 2].map(amdgpu_regs::Reg::vgpr).into();
        check(&function("gfx900", before), &after, &Options::default())
    };
    assert_eq!(judge(after, 40), Verdict::Proved);
    assert_eq!(rule_of(judge(after, 2)), Rule::Value);
    assert_eq!(rule_of(judge(after, 41)), Rule::WholeWave);
    for (old, new, rule) in [
        ("$sgpr6 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 2", "", Rule::Value),
        ("FROM_VGPR $vgpr40, 2", "FROM_VGPR $vgpr40, 3", Rule::Value),
        ("$sgpr31 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 1", "", Rule::CalleeSaved),
        ("$vgpr0 = COPY $sgpr6", "$sgpr35 = COPY $sgpr6\n$vgpr0 = COPY $sgpr35", Rule::CalleeSaved),
        ("0, csr_amdgpu", "0, amdgpu_allvgprs", Rule::CalleeSaved),
        ("SI_RETURN implicit $vgpr0", "$vgpr1 = COPY $vgpr0\nSI_RETURN implicit $vgpr1", Rule::FixedRegister),
    ] {
        assert_eq!(rule_of(judge(&after.replace(old, new), 40)), rule, "`{new}` for `{old}`");
    }
}
