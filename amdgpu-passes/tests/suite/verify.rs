//! Each rule of the verifier rejects one instruction, and accepts its nearest legal neighbour.

use amdgpu_passes::mir::read_function;
use amdgpu_passes::verify::{Rule, verify};

fn verdict(cpu: &str, inst: &str) -> Option<Rule> {
    let function = read_function(inst, cpu, "").unwrap_or_else(|error| panic!("{inst}: {error}"));
    verify(&function).first().map(|violation| violation.rule)
}

#[test]
fn rules_of_one_processor() {
    use Rule::*;
    for (rule, inst, strict, lenient) in [
        (ConstantBus, "$vgpr0 = V_AND_B32_e64 $sgpr0, $sgpr1", "gfx900", "gfx1010"),
        (ConstantBus, "$vgpr0 = V_CNDMASK_B32_e32 $sgpr0, $vgpr1", "gfx803", "gfx1100"),
        (ConstantBus, "$vgpr0 = V_WRITELANE_B32 $sgpr0, $sgpr1, $vgpr0", "gfx942", "gfx1201"),
        (LiteralInVop3, "$vgpr0 = V_AND_B32_e64 1000, $vgpr1", "gfx950", "gfx1030"),
        (RegisterClass, "$vgpr1_vgpr2 = DS_READ_B64_gfx9 $vgpr0, 0, 0", "gfx90a", "gfx908"),
        (RegisterClass, "$agpr0 = DS_READ_B32_gfx9 $vgpr0, 0, 0", "gfx908", "gfx90a"),
        (ScalarToAgpr, "$agpr0 = V_ACCVGPR_WRITE_B32_e64 $sgpr0", "gfx908", "gfx90a"),
        (NotOnTarget, "$vgpr0 = V_ADD_U32_e32 1, $vgpr1", "gfx803", "gfx900"),
        (SdwaOperand, "$vgpr0 = V_MOV_B32_sdwa 0, $sgpr0, 0, 6, 0, 6", "gfx803", "gfx900"),
        (SdwaField, "$vgpr0 = V_RCP_F32_sdwa 0, $vgpr1, 0, 1, 6, 0, 6", "gfx803", "gfx900"),
        (DppControl, "$vgpr0 = V_MOV_B32_dpp $vgpr0, $vgpr1, 322, 15, 15, 0", "gfx1030", "gfx900"),
        (DppControl, "$vgpr0 = V_MOV_B32_dpp $vgpr0, $vgpr1, 337, 15, 15, 0", "gfx900", "gfx90a"),
        (FlatOffset, "$vgpr0 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 4, 0", "gfx803", "gfx900"),
        (Gds, "$vgpr0 = DS_READ_B32_gfx9 $vgpr0, 0, 1", "gfx1201", "gfx1100"),
        (
            ScaledOffset,
            "$vgpr0 = GLOBAL_LOAD_DWORD_SADDR $sgpr0_sgpr1, $vgpr0, 0, 2048",
            "gfx1201",
            "gfx1250",
        ),
        (ScalarStoreOffset, "S_STORE_DWORD_SGPR $sgpr2, $sgpr0_sgpr1, $sgpr3, 0", "gfx803", "gfx900"),
        (
            Alignment,
            "$vgpr0 = IMAGE_GET_RESINFO_V1_V1 $vgpr1, $sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7, 1, 0, 0, 0, 0, 0, 0",
            "gfx90a",
            "gfx908",
        ),
        (AgprInMemory, "$agpr0 = DS_ADD_RTN_U32_agpr $vgpr0, $agpr1, 0, 0", "gfx908", "gfx90a"),
        (
            PackedScalar,
            "$vgpr0_vgpr1 = V_PK_ADD_F32 8, $sgpr0_sgpr1, 8, $vgpr2_vgpr3, 0, 0, 0, 0, 0",
            "gfx1250",
            "gfx942",
        ),
    ] {
        assert_eq!(verdict(strict, inst), Some(rule), "{inst} on {strict}");
        assert_eq!(verdict(lenient, inst), None, "{inst} on {lenient}");
    }
}

#[test]
fn rules_of_one_operand() {
    use Rule::*;
    let image = "$vgpr0_vgpr1 = IMAGE_LOAD_V2_V2_gfx10 $vgpr0_vgpr1, $sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7";
    let image = |fields| format!("{image}, {fields}");
    for (rule, cpu, inst, wrong, right) in [
        (TwoLiterals, "gfx1100", "$vgpr0 = V_AND_B32_e64 1000, ?", "1001", "1000"),
        (TwoLiterals, "gfx900", "$sgpr0 = S_AND_B32 1000, ?", "1001", "64"),
        (ConstantBus, "gfx1030", "$vgpr0_vgpr1 = V_LSHLREV_B64_e64 ?, $sgpr2_sgpr3", "$sgpr0", "$vgpr0"),
        (
            ConstantBus,
            "gfx900",
            "%1:vgpr_32 = V_AND_B32_e64 undef %0.sub0:sreg_64, undef %0.?",
            "sub1",
            "sub0",
        ),
        (ExpectedInlineConstant, "gfx90a", "$agpr0 = V_ACCVGPR_WRITE_B32_e64 ?", "65", "64"),
        (RegisterClass, "gfx900", "$vgpr0 = V_AND_B32_e32 $vgpr0, ?", "$sgpr0", "$vgpr1"),
        (Tie, "gfx1030", "$vgpr0 = V_FMAC_F32_e32 $vgpr1, $vgpr2, ?", "$vgpr3", "$vgpr0"),
        (
            VectorToScalarCopy,
            "gfx900",
            "%0:vgpr_32 = COPY $vgpr0\n%0 = COPY $vgpr1\n? = COPY %0",
            "$sgpr0",
            "$vgpr0",
        ),
        (ShortImmediate, "gfx900", "S_CMPK_EQ_I32 $sgpr0, ?", "32768", "-32768"),
        (ShortImmediate, "gfx900", "S_CMPK_EQ_U32 $sgpr0, ?", "-1", "65535"),
        (
            DivScale,
            "gfx900",
            "$vgpr0, $vcc = V_DIV_SCALE_F32_e64 0, ?, 0, $vgpr1, 0, $vgpr2, 0, 0",
            "$vgpr3",
            "$vgpr2",
        ),
        (SdwaPreserve, "gfx900", "$vgpr0 = V_MOV_B32_sdwa 0, $vgpr1, 0, 4, ?, 6", "2", "1"),
        (
            RelativeMove,
            "gfx803",
            "$vgpr0 = V_MOVRELS_B32_e32 $vgpr2, implicit $m0, implicit $exec, implicit ?",
            "$vgpr4_vgpr5",
            "$vgpr2_vgpr3",
        ),
        (ScratchBaseHigh, "gfx1250", "$sgpr0_sgpr1 = S_LSHL_B64 1, ?", "$src_flat_scratch_base_hi", "$sgpr2"),
        (ImageResult, "gfx1030", &image("?, 1, 0, 0, 0, 0, 0, 0, 0 :: (load (s64))"), "7", "3"),
        (ImageAddress, "gfx1030", &image("3, ?, 0, 0, 0, 0, 0, 0, 0 :: (load (s64))"), "2", "1"),
        (ImageMemory, "gfx1030", &image("3, 1, 0, 0, 0, 0, 0, 0, 0?"), "", " :: (load (s64))"),
    ] {
        assert_eq!(verdict(cpu, &inst.replace('?', wrong)), Some(rule), "{inst} with {wrong}");
        assert_eq!(verdict(cpu, &inst.replace('?', right)), None, "{inst} with {right}");
    }
}

/// The reader refuses or repairs these, so they arise only in code that is built in memory.
#[test]
fn rules_of_built_code() {
    use amdgpu_passes::ir::Operand;
    use amdgpu_passes::isa::op;
    use amdgpu_passes::regs::{Reg, SubReg};
    use amdgpu_passes::verify::verify_instruction;
    let mut function = read_function("S_ENDPGM 0", "gfx900", "").unwrap();
    let (result, source) = (Operand::def(Reg::vgpr(0)), Operand::read(Reg::vgpr(1)));
    let exec = Operand::implicit(Reg::EXEC);
    let narrow = Operand::read(function.new_vreg(amdgpu_passes::regs::ClassId::VGPR_32));
    for (rule, opcode, operands) in [
        (Rule::OperandCount, op::V_MOV_B32_e32, &[result, exec][..]),
        (Rule::Definition, op::V_MOV_B32_e32, &[source, source, exec]),
        (Rule::MissingExec, op::V_MOV_B32_e32, &[result, source]),
        (Rule::ExpectedRegister, op::V_AND_B32_e32, &[result, source, Operand::Imm(0), exec]),
        (Rule::ExpectedImmediate, op::S_NOP, &[source]),
        (Rule::SubRegister, op::COPY, &[result, narrow.part(SubReg::SUB1)]),
    ] {
        let inst = function.new_inst(opcode, operands);
        assert_eq!(verify_instruction(&function, inst).unwrap_err().rule, rule);
    }
}

#[test]
fn a_violation_names_the_operand_and_its_class() {
    let function = read_function("$vgpr0 = V_AND_B32_e32 $vgpr0, $sgpr0", "gfx900", "").unwrap();
    assert_eq!(
        verify(&function)[0].to_error(&function).message,
        "V_AND_B32_e32: src1: the register is not in the operand's class, VGPR_32 [RegisterClass]"
    );
}
