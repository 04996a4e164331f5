//! The executor accepts a right allocation of each construct, and notices a wrong one.

use crate::function;
use testkit::executor::{Fault, Settings, StackLayout, Stage, run};
use testkit::trial::{Kind, compare};

/// Requires `after` to pass, and to fail with each symptom once the text before it replaces the text before that.
#[track_caller]
fn judges(processor: &str, stage: Stage, before: &str, after: &str, faults: &[(&str, &str, &str)]) {
    let judge = |after: &str| {
        compare(&function(processor, before), &function(processor, after), stage, Settings::default())
    };
    judge(after).unwrap();
    for (right, wrong, symptom) in faults {
        assert!(after.contains(right), "no `{right}`");
        let failure = judge(&after.replacen(right, wrong, 1)).expect_err(wrong);
        assert!(
            failure.kind == Kind::Wrong && failure.detail.contains(symptom),
            "`{wrong}` gives: {failure}"
        );
    }
}

#[test]
fn a_copy_moves_only_the_active_lanes() {
    let text = |[id, mask, saved, value]: [&str; 4], join: &str| {
        format!(
            "bb.0:
               successors: %bb.1, %bb.2
               liveins: $vgpr0
               {id} = V_NOT_B32_e32 $vgpr0
               {mask} = V_CMP_LT_U32_e64 9, $vgpr0
               {saved} = S_AND_SAVEEXEC_B64 {mask}
               S_CBRANCH_EXECZ %bb.2
             bb.1:
               successors: %bb.2
               {id} = V_MUL_HI_U32_e64 {id}, {id}
             bb.2:
               {join}
               DS_WRITE_B32_gfx9 {value}, {value}, 0, 0
               S_ENDPGM 0"
        )
    };
    let before = text(["%0:vgpr_32", "%1:sreg_64", "%2:sreg_64", "%0"], "$exec = S_OR_B64 $exec, %2");
    let (restore, copy) = ("$exec = S_OR_B64 $exec, $sgpr2_sgpr3", "$vgpr2 = COPY $vgpr1");
    let (right, wrong) = (format!("{restore}\n{copy}"), format!("{copy}\n{restore}"));
    let after = text(["$vgpr1", "$sgpr0_sgpr1", "$sgpr2_sgpr3", "$vgpr2"], &right).replace('\n', "\n  ");
    let faults = [
        (&*right.replace('\n', "\n  "), &*wrong.replace('\n', "\n  "), "lane 0"),
        (restore, "", "has the lanes"),
    ];
    judges("gfx900", Stage::Allocated, &before, &after, &faults);
}

#[test]
fn undefined_parts_may_hold_anything() {
    let before = "
        liveins: $vgpr0
        undef %0.sub1:vreg_64 = COPY $vgpr0
        DS_WRITE_B64_gfx9 %0.sub1, %0, 0, 0
        S_ENDPGM 0";
    let after = "
        liveins: $vgpr0
        $vgpr3 = COPY $vgpr0
        DS_WRITE_B64_gfx9 $vgpr3, $vgpr2_vgpr3, 0, 0
        S_ENDPGM 0";
    judges("gfx900", Stage::Allocated, before, after, &[("$vgpr2_vgpr3", "$vgpr3_vgpr4", "input dword 2")]);
}

#[test]
fn lanes_hold_scalars_and_inactive_lanes_belong_to_the_caller() {
    let header = "name: f\nmachineFunctionInfo:\n  wwmReservedRegs: [ '$vgpr2' ]\nbody: |\n  bb.0:";
    let before = "
        liveins: $sgpr4
        %0:sreg_32 = COPY $sgpr4
        $vgpr0 = COPY %0
        SI_RETURN implicit $vgpr0";
    let after = format!(
        "{header}
        liveins: $sgpr4
        $vgpr2 = SI_SPILL_S32_TO_VGPR $sgpr4, 7, undef $vgpr2
        $vgpr2 = SI_SPILL_S32_TO_VGPR $sgpr5, 8, $vgpr2
        $sgpr6 = S_OR_SAVEEXEC_B32 -1
        $vgpr2 = COPY $vgpr2
        $exec_lo = S_MOV_B32 $sgpr6
        $sgpr7 = SI_RESTORE_S32_FROM_VGPR $vgpr2, 7
        $vgpr0 = COPY $sgpr7
        SI_RETURN implicit $vgpr0"
    );
    let faults = [
        ("$vgpr2, 7\n", "$vgpr2, 8\n", "input dword 0"),
        ("$vgpr2 = COPY", "$vgpr1 = COPY", "of v1 is lost"),
        ("$exec_lo = S_MOV_B32 $sgpr6", "", "EXEC is not"),
        ("$sgpr7 =", "$sgpr30 = S_MOV_B32 0\n        $sgpr7 =", "of s30 is lost"),
    ];
    judges("gfx1030", Stage::Allocated, before, &after, &faults);
}

#[test]
fn a_call_changes_what_its_mask_allows() {
    let text = |value: &str| {
        format!(
            "name: f\nmachineFunctionInfo:\n  stackPtrOffsetReg: '$sgpr32'\nframeInfo:\n  hasCalls: true\nbody: |\n  bb.0:
            liveins: $vgpr0, $sgpr4_sgpr5
            {value} = COPY $vgpr0
            $sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, csr_amdgpu, implicit-def $vgpr0
            DS_WRITE_B32_gfx9 $vgpr0, {value}, 0, 0
            S_ENDPGM 0"
        )
    };
    let (before, after) = (text("%0:vgpr_32"), text("$vgpr40"));
    judges("gfx1100", Stage::Allocated, &before, &after, &[(&after, &text("$vgpr39"), "input dword 1")]);
}

#[test]
fn stack_accesses_stay_in_the_declared_frame() {
    let before = "
        liveins: $vgpr0
        SI_RETURN implicit $vgpr0";
    let after = |save: &str, restore: &str| {
        format!(
            "name: f\nframeInfo:\n  stackSize: 8\nbody: |\n  bb.0:
            liveins: $vgpr0, $vgpr40
            {save}
            $vgpr40 = V_MOV_B32_e32 1
            {restore}
            S_SETPC_B64_return $sgpr30_sgpr31, implicit $vgpr0"
        )
    };
    let flat = after(
        "SCRATCH_STORE_DWORD_SADDR $vgpr40, $sgpr32, 4, 0",
        "$vgpr40 = SCRATCH_LOAD_DWORD_SADDR $sgpr32, 4, 0",
    );
    let faults = [("4, 0", "8, 0", "outside the frame"), ("4, 0", "0, 0", "of v40 is lost")];
    judges("gfx1100", Stage::Lowered, before, &flat, &faults);

    let address = "$sgpr0_sgpr1_sgpr2_sgpr3, $sgpr4, 0, 0, 0";
    let save =
        format!("$sgpr4 = S_ADD_I32 $sgpr32, 256\n            BUFFER_STORE_DWORD_OFFSET $vgpr40, {address}");
    let buffer = after(&save, &format!("$vgpr40 = BUFFER_LOAD_DWORD_OFFSET {address}"));
    let faults = [
        ("256", "4", "not scaled"),
        ("256", "512", "outside the frame"),
        ("$sgpr4 =", "$sgpr1 =", "scratch base"),
    ];
    judges("gfx900", Stage::Lowered, before, &buffer, &faults);
}

#[test]
fn a_run_needs_defined_branches_and_an_end() {
    let outcome = |body: &str| {
        let function = function("gfx1030", body);
        run(&function, Stage::Virtual, &StackLayout::of(&function, Stage::Virtual), Settings::default())
            .map(drop)
    };
    let looping = |condition: &str| {
        format!(
            "bb.0:
               successors: %bb.0, %bb.1
               %0:sreg_32 = IMPLICIT_DEF
               %1:sreg_32 = {condition}
               S_CBRANCH_SCC1 %bb.0
             bb.1:
               S_ENDPGM 0"
        )
    };
    assert_eq!(outcome(&looping("S_AND_B32 %0, 0")), Ok(()));
    assert_eq!(outcome(&looping("S_OR_B32 %0, 1")), Err(Fault::Endless));
    assert!(
        matches!(outcome(&looping("S_AND_B32 %0, 1")), Err(Fault::Wrong(what)) if what.contains("undefined"))
    );
}
