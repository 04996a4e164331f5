//! Legalisation, by the opcodes that come out. The verifier must accept them all.

use amdgpu_passes::ir::Function;
use amdgpu_passes::isa::op;
use amdgpu_passes::legalize::*;
use amdgpu_passes::mir::{body_text, read_function};
use amdgpu_passes::query::{is_scalar, is_vector};
use amdgpu_passes::regs::Target;
use amdgpu_passes::verify::verify;

/// Values for the tests to read: `%lane` varies by lane, and `%uniform` is in a VGPR but doesn't.
const INPUTS: &str = "bb.0:
    %lane:vgpr_32 = COPY $vgpr0
    %s:sreg_32 = COPY $sgpr4
    %t:sreg_32 = COPY $sgpr5
    %uniform:vgpr_32 = V_CVT_F32_U32_e32 %s
";

fn read(cpu: &str, body: &str) -> Function {
    read_function(format!("{INPUTS}{body}"), cpu, "").unwrap_or_else(|error| panic!("{body}: {error}"))
}

pub fn assert_legal(function: &Function) {
    let errors: Vec<_> =
        verify(function).iter().map(|violation| violation.to_error(function).message).collect();
    assert!(errors.is_empty(), "{errors:#?}\n{}", body_text(function));
    for inst in function
        .all_insts()
        .filter(|&inst| matches!(function.opcode(inst), op::COPY | op::PHI | op::REG_SEQUENCE))
    {
        let (result, inputs) = function.operands(inst).split_first().unwrap();
        let downhill = is_scalar(function, *result) && inputs.iter().any(|&input| is_vector(function, input));
        assert!(!downhill, "a vector value flows into a scalar register\n{}", body_text(function));
    }
}

/// Legalises `body`, and compares its opcodes, less copies and sequences, with `expected`.
#[track_caller]
fn check(cpu: &str, body: &str, expected: &str) -> Function {
    let mut function = read(cpu, body);
    legalize(&mut function).unwrap();
    assert_legal(&function);
    let opcodes = function.all_insts().skip(4).map(|inst| function.opcode(inst));
    let names: Vec<_> = opcodes
        .filter(|&opcode| !matches!(opcode, op::COPY | op::REG_SEQUENCE))
        .map(|opcode| opcode.name())
        .collect();
    assert_eq!(names, expected.split_whitespace().collect::<Vec<_>>(), "\n{}", body_text(&function));
    function
}

fn count(function: &Function, opcode: amdgpu_passes::isa::Opcode) -> usize {
    function.all_insts().filter(|&inst| function.opcode(inst) == opcode).count()
}

#[test]
fn commutes_before_it_moves() {
    let function = check("gfx900", "%r:vgpr_32 = V_SUB_U32_e32 %lane, %s", "V_SUBREV_U32_e32");
    assert_eq!(count(&function, op::COPY), 3);
    let function = check("gfx900", "%r:vgpr_32 = V_LSHLREV_B32_e32 %lane, %s", "V_LSHLREV_B32_e32");
    assert_eq!(count(&function, op::COPY), 4);
}

#[test]
fn moves_only_what_the_bus_cannot_carry() {
    let body = "%r:vgpr_32 = V_ADD3_U32_e64 %s, %t, 1000";
    assert_eq!(count(&check("gfx900", body, "V_MOV_B32_e32 V_ADD3_U32_e64"), op::COPY), 4);
    assert_eq!(count(&check("gfx1030", body, "V_MOV_B32_e32 V_ADD3_U32_e64"), op::COPY), 3);
    check("gfx900", "%r:sreg_32 = S_AND_B32 1000, 1001", "S_MOV_B32 S_AND_B32");
    let function = check("gfx900", "%r:vgpr_32 = V_WRITELANE_B32 %s, %t, %lane", "V_WRITELANE_B32");
    assert!(body_text(&function).contains("V_WRITELANE_B32 %1, $m0"));
}

#[test]
fn a_divergent_value_takes_its_scalar_users_along() {
    let body = "%a:sreg_32 = COPY %lane
                %b:sreg_32 = S_LSHL_B32 %a, 2
                %c:sreg_32 = S_ADD_I32 %b, %s
                %d:sreg_32 = S_MUL_I32 %s, %t
                S_CMP_LT_U32 %c, %d
                %e:sreg_32 = S_CSELECT_B32 %s, 0";
    check("gfx600", body, "V_LSHL_B32_e64 V_ADD_CO_U32_e64 S_MUL_I32 V_CMP_LT_U32_e64 V_CNDMASK_B32_e64");
    check("gfx1100", body, "V_LSHLREV_B32_e64 V_ADD_U32_e64 S_MUL_I32 V_CMP_LT_U32_e64 V_CNDMASK_B32_e64");
}

#[test]
fn a_uniform_value_is_read_into_an_sgpr_where_that_pays() {
    let chain = "%a:sreg_32 = COPY %uniform
                 %b:sreg_32 = S_LSHL_B32 %a, 2\n";
    check("gfx900", chain, "V_LSHLREV_B32_e64");
    let addressing = format!("{chain}%c:sreg_32_xm0_xexec = S_LOAD_DWORD_SGPR $sgpr0_sgpr1, %b, 0");
    check("gfx900", &addressing, "V_READFIRSTLANE_B32 S_LSHL_B32 S_LOAD_DWORD_SGPR");
    check("gfx900", "%k:vgpr_32 = V_MOV_B32_e32 7\n%a:sreg_32 = COPY %k", "V_MOV_B32_e32 S_MOV_B32");
}

#[test]
fn operands_that_are_uniform_by_definition_take_the_first_lane() {
    check("gfx900", "$m0 = COPY %lane", "V_READFIRSTLANE_B32");
    check("gfx900", "%r:sreg_32 = V_READLANE_B32 %uniform, %lane", "V_READFIRSTLANE_B32 V_READLANE_B32");
    check("gfx900", "%a:sreg_32 = COPY %lane\nS_NOP 0, implicit %a", "V_READFIRSTLANE_B32 S_NOP");
}

const DESCRIPTOR: &str =
    "%d:sgpr_128 = REG_SEQUENCE ?, %subreg.sub0, %s, %subreg.sub1, %s, %subreg.sub2, %t, %subreg.sub3\n";
const LOAD: &str = "%r:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET %d, 0, 0, 0, 0\n";
const PICK_PAIR: &str = "V_READFIRSTLANE_B32 V_READFIRSTLANE_B32 V_CMP_EQ_U64_e64";

#[test]
fn only_a_divergent_descriptor_gets_a_loop() {
    let body = |source| DESCRIPTOR.replace('?', source) + LOAD;
    check("gfx900", &body("%uniform"), "V_READFIRSTLANE_B32 BUFFER_LOAD_DWORD_OFFSET");
    let expected = format!(
        "S_MOV_B32 {PICK_PAIR} {PICK_PAIR} S_AND_B32 S_AND_SAVEEXEC_B32
         BUFFER_LOAD_DWORD_OFFSET S_XOR_B32_term SI_WATERFALL_LOOP S_MOV_B32"
    );
    assert_eq!(check("gfx1030", &body("%lane"), &expected).layout.len(), 4);
}

#[test]
fn a_loop_keeps_scc_and_the_phis_after_it() {
    let body = DESCRIPTOR.replace('?', "%lane")
        + "S_CMP_EQ_U32 %s, %t\n"
        + LOAD
        + "%c:sreg_32 = S_CSELECT_B32 1, 2
           bb.1:
           %p:sreg_32 = PHI %c, %bb.0";
    let expected = format!(
        "S_CMP_EQ_U32 S_CSELECT_B32 S_MOV_B64 {PICK_PAIR} {PICK_PAIR} S_AND_B64 S_AND_SAVEEXEC_B64
         BUFFER_LOAD_DWORD_OFFSET S_XOR_B64_term SI_WATERFALL_LOOP S_MOV_B64 S_CMP_LG_U32 S_CSELECT_B32 PHI"
    );
    let function = check("gfx900", &body, &expected);
    let phi = function.all_insts().last().unwrap();
    assert_eq!(function.operands(phi)[2].block(), Some(function.layout[3]));
}

#[test]
fn a_scalar_load_from_a_divergent_address_runs_for_each_address() {
    let body = "%v:sreg_32_xm0_xexec = S_LOAD_DWORD_SGPR $sgpr0_sgpr1, %lane, 0
                %r:sreg_32 = S_NOT_B32 %v";
    let expected = "S_MOV_B64 V_READFIRSTLANE_B32 V_CMP_EQ_U32_e64 S_AND_SAVEEXEC_B64 S_LOAD_DWORD_SGPR
                    S_XOR_B64_term SI_WATERFALL_LOOP S_MOV_B64 V_NOT_B32_e32";
    check("gfx900", body, expected);
}

#[test]
fn a_vector_base_needs_no_loop_in_a_global_access() {
    let body = "%p:sreg_64_xexec_xnull = REG_SEQUENCE %lane, %subreg.sub0, %s, %subreg.sub1
                %zero:vgpr_32 = V_MOV_B32_e32 0
                %r:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %p, %zero, 8, 0";
    check("gfx942", body, "V_MOV_B32_e32 GLOBAL_LOAD_DWORD");
}

#[test]
fn a_value_that_leaves_a_divergent_loop_is_divergent() {
    let body = |latch| {
        format!(
            "bb.1:
               successors: %bb.1, %bb.2
               %i:sreg_32 = PHI %s, %bb.0, %next, %bb.1
               %next:sreg_32 = S_ADD_I32 %i, 1
               %kept:vgpr_32 = COPY %next
               {latch}
             bb.2:
               %r:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, %kept, 0, 0, 0"
        )
    };
    for (latch, loops) in [("S_CBRANCH_SCC1 %bb.1", 0), ("S_CBRANCH_EXECNZ %bb.1", 1)] {
        let mut function = read("gfx900", &body(latch));
        legalize(&mut function).unwrap();
        assert_legal(&function);
        assert_eq!(count(&function, op::SI_WATERFALL_LOOP), loops);
    }
}

#[test]
fn phis_and_branches_follow_their_inputs() {
    let body = "%zero:sreg_32 = S_MOV_B32 0
                bb.1:
                  successors: %bb.1, %bb.2
                  %sum:sreg_32 = PHI %zero, %bb.0, %next, %bb.1
                  %next:sreg_32 = S_ADD_I32 %sum, %lane
                  S_CMP_LT_U32 %next, %s
                  S_CBRANCH_SCC1 %bb.1
                bb.2:
                  S_ENDPGM 0";
    check(
        "gfx900",
        body,
        "S_MOV_B32 V_MOV_B32_e32 PHI V_ADD_U32_e64 V_CMP_LT_U32_e64 S_AND_B64 S_CBRANCH_VCCNZ S_ENDPGM",
    );
}

#[test]
fn copies_of_scc_become_instructions() {
    let body = "S_CMP_EQ_U32 %s, %t\n%mask:sreg_64 = COPY $scc\n$scc = COPY %mask";
    check("gfx900", body, "S_CMP_EQ_U32 S_CSELECT_B64 S_AND_B64");
}

#[test]
fn sixteen_bit_values_move_between_dwords_and_halves() {
    let body = "%h:sreg_32 = S_CVT_F16_F32 %lane
                %sum:sreg_32 = S_FMAC_F16 %h, %s, %h
                %r:sreg_32 = S_PACK_LL_B32_B16 %sum, %t
                %f:sreg_32 = S_CVT_HI_F32_F16 %r
                S_CMP_LT_F16 %sum, %s
                %m:sreg_32 = COPY $scc
                %e:sreg_32 = V_S_EXP_F16_e64 1, %h, 0, 0";
    for (features, form) in
        [("+real-true16", "V_FMAC_F16_t16_e64"), ("-real-true16", "V_FMAC_F16_fake16_e64")]
    {
        let mut function = read_function(format!("{INPUTS}{body}"), "gfx1201", features).unwrap();
        legalize(&mut function).unwrap();
        assert_legal(&function);
        let text = body_text(&function);
        assert!(text.contains(form) && text.contains("16_e64 1, ") && !text.contains(" S_"), "{text}");
    }
}

#[test]
fn m0_is_set_only_when_it_changes() {
    let read = "SI_INIT_M0 -1\nDS_WRITE_B32 %lane, %lane, 0, 0\n";
    let mut function = self::read("gfx803", &format!("{read}{read}SI_INIT_M0 4\n{read}bb.1:\n{read}"));
    legalize(&mut function).unwrap();
    assert_eq!(count(&function, op::SI_INIT_M0), 3);
}

#[test]
fn refuses_what_it_cannot_make_right() {
    for (body, message) in [
        (
            "%a:sreg_32 = S_ADD_I32 %lane, 1\n%b:sreg_32 = S_CSELECT_B32 1, 0",
            "its sources vary by lane, but its SCC can't",
        ),
        ("%s = S_MOV_B32 0", "is not in SSA form"),
    ] {
        let error = legalize(&mut read("gfx900", body)).unwrap_err();
        assert!(error.message.ends_with(message), "{error}");
    }
}

#[test]
fn single_instructions_and_chosen_roots() {
    let mut function = read("gfx900", "%r:vgpr_32 = V_AND_B32_e64 %s, %t\n%x:sreg_32 = S_NOT_B32 %lane");
    let [and, not] = function.all_insts().skip(4).collect::<Vec<_>>()[..] else { panic!() };
    let replacement = legalize_operands(&mut function, and).unwrap();
    assert_eq!(
        replacement.iter().map(|&inst| function.opcode(inst)).collect::<Vec<_>>(),
        [op::COPY, op::V_AND_B32_e64]
    );
    assert_eq!(legalize_with_move(&mut function, and, 1).unwrap().len(), 1);
    assert!(function.operands(and)[1..3].iter().all(|&source| is_vector(&function, source)));
    assert!(legalize_operands(&mut function, not).is_err());

    let mut function = read("gfx900", "%a:sreg_32 = S_NOT_B32 %s\n%b:sreg_32 = S_MUL_I32 %a, %t");
    let root = function.all_insts().nth(4).unwrap();
    move_to_valu(&mut function, &[root]).unwrap();
    assert_eq!((count(&function, op::V_NOT_B32_e32), count(&function, op::V_MUL_LO_U32_e64)), (1, 1));

    let target = Target::new("gfx1201", "").unwrap();
    assert_eq!(valu_opcode(&target, op::S_CMP_NLT_F32), Some(op::V_CMP_NLT_F32_e64));
    assert_eq!(valu_opcode(&target, op::S_AND_B64), None);
    assert!(can_move_to_valu(&target, op::S_AND_B64) && !can_move_to_valu(&target, op::S_GETREG_B32));
}
