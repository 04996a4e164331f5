//! The pass that folds generic MIR.

use crate::rewrites::{assert_rewrites, lines, read};
use amdgpu_passes::generic::{Remarks, Severity, simplify, simplify_with};
use amdgpu_passes::ir::{Function, Properties};
use amdgpu_passes::mir::body_text;

/// Also checks that the expected text is left as it is.
#[track_caller]
fn check_with(prepare: fn(&mut Function), input: &str, expected: &str) {
    for input in [input, expected] {
        let pass = |function: &mut Function| {
            prepare(function);
            simplify(function)
        };
        assert_rewrites(pass, "gfx900", input, expected);
    }
}

#[track_caller]
fn check(input: &str, expected: &str) {
    check_with(|_| {}, input, expected);
}

#[test]
fn a_chain_of_constants_folds_to_its_end() {
    check(
        "%0:_(s32) = G_CONSTANT i32 -1
         %1:_(s32), %2:_(s1) = G_UADDO %0, %0
         %3:_(s32) = G_ZEXT %2
         %4:_(s64) = G_MERGE_VALUES %1, %3
         %5:_(s64) = G_UITOFP %4
         %6:_(s32), %7:_(s32) = G_UNMERGE_VALUES %4
         S_ENDPGM 0, implicit %5, implicit %7",
        "%5:_(s64) = G_FCONSTANT double 0x41FFFFFFFFE00000
         %7:_(s32) = G_CONSTANT i32 1
         S_ENDPGM 0, implicit %5, implicit %7",
    );
}

#[test]
fn copies_and_identities_go_but_changes_of_bank_stay() {
    check(
        "%0:sgpr(s32) = COPY $sgpr0
         %1:sgpr(s32) = COPY %0
         %2:sgpr(s32) = G_CONSTANT i32 0
         %3:vgpr(s32) = G_ADD %2, %1
         %4:vgpr(s32) = COPY %3, implicit $exec
         %5:vcc(s1) = G_ICMP intpred(eq), %2, %2
         %6:vgpr(s32) = G_SELECT %5, %4, %3
         S_ENDPGM 0, implicit %6",
        "%0:sgpr(s32) = COPY $sgpr0
         %3:vgpr(s32) = COPY %0
         %4:vgpr(s32) = COPY %3, implicit $exec
         S_ENDPGM 0, implicit %4",
    );
}

#[test]
fn undefined_results_and_flushed_denormals_are_left_to_the_hardware() {
    let body = "
        %0:_(s32) = G_CONSTANT i32 0
        %1:_(s32) = G_UDIV %0, %0
        %2:_(s32) = G_FCONSTANT float 0x3810000000000000
        %3:_(s32) = G_FCONSTANT float 5.000000e-01
        %4:_(s32) = G_FMUL %2, %3
        S_ENDPGM 0, implicit %1, implicit %4";
    check_with(
        |function| function.attributes.set("denormal-fp-math-f32", "preserve-sign,preserve-sign"),
        body,
        body,
    );
}

#[test]
fn a_legalised_function_gets_only_legal_constants() {
    let start = "%0:sgpr(s32) = G_CONSTANT i32 65538\n%1:sgpr(s96) = G_MERGE_VALUES %0, %0, %0";
    let end = "S_ENDPGM 0, implicit %1, implicit %3";
    check_with(
        |function| function.properties |= Properties::LEGALIZED,
        &format!("{start}\n%2:sgpr(<2 x s16>) = G_BITCAST %0\n%3:vgpr(<2 x s16>) = G_ADD %2, %2\n{end}"),
        &format!("{start}\n%4:vgpr(s32) = G_CONSTANT i32 131076\n%3:vgpr(<2 x s16>) = G_BITCAST %4\n{end}"),
    );
}

#[test]
fn a_loop_variable_that_only_feeds_itself_is_dead() {
    let body = |first: &str, counter: &str| {
        format!("bb.0:\n{first}\nbb.1:\n{counter}\nS_CBRANCH_SCC0 %bb.1\nbb.2:\nS_ENDPGM 0")
    };
    check(
        &body("%0:_(s32) = COPY $sgpr0", "%1:_(s32) = G_PHI %0, %bb.0, %2, %bb.1\n%2:_(s32) = G_ADD %1, %0"),
        &body("", ""),
    );
}

#[test]
fn debug_values_outlive_their_instructions_or_are_reported() {
    let body = "
        %0:_(s32) = COPY $vgpr0
        %1:_(s32) = G_CONSTANT i32 4
        %2:_(s32) = G_ADD %0, %1
        %3:_(s16) = G_TRUNC %2
        %4:_(s32) = G_MUL %0, %0
        DBG_VALUE %1, $noreg, !1, !DIExpression()
        DBG_VALUE %3, $noreg, !2, !DIExpression(DW_OP_LLVM_fragment, 0, 16)
        DBG_VALUE %4, $noreg, !3, !DIExpression()
        S_ENDPGM 0, implicit %0";
    let (mut function, mut remarks) = (read("gfx900", body), Remarks::default());
    simplify_with(&mut function, &mut remarks).unwrap();
    let expected = "
        bb.0:
        %0:_(s32) = COPY $vgpr0
        DBG_VALUE i32 4, $noreg, !1, !DIExpression()
        DBG_VALUE %0(s32), $noreg, !2, !DIExpression(DW_OP_plus_uconst, 4, DW_OP_LLVM_convert, 32, DW_ATE_unsigned, \
            DW_OP_LLVM_convert, 16, DW_ATE_unsigned, DW_OP_stack_value, DW_OP_LLVM_fragment, 0, 16)
        DBG_VALUE $noreg, $noreg, !3, !DIExpression()
        S_ENDPGM 0, implicit %0(s32)";
    assert_eq!(lines(&body_text(&function)), lines(expected));
    assert_eq!(remarks.list.iter().map(|remark| remark.severity).collect::<Vec<_>>(), [Severity::Warning]);
}

#[test]
fn a_function_out_of_ssa_is_an_error_or_is_left_for_a_fallback() {
    let function = read("gfx900", "%0:vgpr_32 = COPY $vgpr0\n%0:vgpr_32 = COPY $vgpr1");
    assert!(simplify(&mut function.clone()).unwrap_err().message.contains("not in SSA form"));
    let (mut function, mut remarks) = (function, Remarks { has_fallback: true, ..Remarks::default() });
    simplify_with(&mut function, &mut remarks).unwrap();
    assert!(
        function.properties.contains(Properties::FAILED_ISEL)
            && remarks.list[0].severity == Severity::Failure
    );
    simplify(&mut function).unwrap();
    assert_eq!(function.all_insts().count(), 2);
}
