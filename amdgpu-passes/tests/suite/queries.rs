//! The instruction queries, on known instructions.

use amdgpu_passes::cfg::Cfg;
use amdgpu_passes::ir::{EntityRef, Function, Inst, Operand, VReg};
use amdgpu_passes::isa::{OperandKind, ValueType::*, op};
use amdgpu_passes::mir::{inst_text, read_function};
use amdgpu_passes::query::*;
use amdgpu_passes::regs::{ClassId, File, Reg, Target};

fn target(cpu: &str) -> Target {
    Target::new(cpu, "").unwrap()
}

/// A function, and its last instruction.
fn read(cpu: &str, body: &str) -> (Function, Inst) {
    let function = read_function(body, cpu, "").unwrap();
    let last = function.all_insts().last().unwrap();
    (function, last)
}

#[test]
fn inline_constants_depend_on_the_type() {
    for (cpu, value, ty, inline) in [
        ("gfx900", -16, I32, true),
        ("gfx900", -17, I32, false),
        ("gfx900", 0xffff_fff0, I32, true),
        ("gfx900", 0xffff_fff0, I64, false),
        ("gfx900", 0xc080_0000, I32, true),
        ("gfx900", 0x8000_0000, F32, false),
        ("gfx900", 0x3e22_f983, F32, true),
        ("gfx700", 0x3e22_f983, F32, false),
        ("gfx900", 0x3fe0_0000_0000_0000, F64, true),
        ("gfx900", 0x3f00_0000, F64, false),
        ("gfx900", 0x3c00, I16, false),
        ("gfx950", 0x3f80, Bf16, true),
        ("gfx950", 0x3f80, F16, false),
        ("gfx900", 0x3c00, V2F16, true),
        ("gfx900", 0x3c00_3c00, V2F16, false),
        ("gfx1030", 0x3c00_3c00, V2F16Splat, false),
        ("gfx1100", 0x3c00_3c00, V2F16Splat, true),
        ("gfx1100", 0, V2F16NoInline, false),
    ] {
        assert_eq!(is_inline_constant(&target(cpu), value, ty), inline, "{value:#x} as {ty:?} on {cpu}");
        assert_eq!(is_literal_constant(&target(cpu), Operand::Imm(value), OperandKind::Source(ty)), !inline);
    }
    assert!(is_literal_constant(&target("gfx900"), Operand::Imm(0), OperandKind::Literal(I32)));
    assert!(!is_literal_constant(&target("gfx900"), Operand::Imm(4096), OperandKind::Immediate));
}

#[test]
fn literals_need_room() {
    for (cpu, opcode, index, value, legal) in [
        ("gfx900", op::V_ADD_U32_e32, 1, 1000, true),
        ("gfx900", op::V_ADD_U32_e32, 2, 1, false),
        ("gfx900", op::V_ADD_U32_e64, 1, 1000, false),
        ("gfx1010", op::V_ADD_U32_e64, 1, 1000, true),
        ("gfx1030", op::V_ADD_F64_e64, 2, 0x4059_0000_0000_0000, true),
        ("gfx1030", op::V_ADD_F64_e64, 2, 0x4059_0000_0000_0001, false),
        ("gfx1201", op::S_MOV_B64, 1, 1 << 40, false),
        ("gfx1250", op::S_MOV_B64, 1, 1 << 40, true),
        ("gfx908", op::V_MFMA_F32_4X4X1F32_e64, 3, 0, false),
        ("gfx90a", op::V_MFMA_F32_4X4X1F32_e64, 3, 0, true),
    ] {
        assert_eq!(
            is_constant_legal(&target(cpu), opcode, index, value),
            legal,
            "{opcode} {value:#x} on {cpu}"
        );
    }
}

#[test]
fn the_constant_bus_widens_with_gfx10() {
    for (cpu, limit) in [("gfx900", 1), ("gfx1030", 2)] {
        let (function, inst) = read(cpu, "$vgpr0 = V_ADD3_U32_e64 undef $sgpr0, undef $vgpr1, 1");
        assert_eq!(constant_bus_limit(&function.target, op::V_ADD3_U32_e64), limit);
        assert_eq!(constant_bus_limit(&function.target, op::V_LSHLREV_B64_e64), 1);
        assert!(is_operand_legal(&function, inst, 2, Operand::read(Reg::sgpr(0))));
        assert_eq!(is_operand_legal(&function, inst, 2, Operand::read(Reg::sgpr(1))), limit == 2);
        assert_eq!(is_operand_legal(&function, inst, 2, Operand::Imm(1000)), limit == 2);
        assert!(!is_operand_legal(&function, inst, 2, Operand::read(Reg::agpr(0))));
        assert!(!uses_constant_bus(&function, Operand::read(Reg::SGPR_NULL), OperandKind::Source(I32)));
    }
}

#[test]
fn commuting_reverses_the_opcode_and_takes_modifiers_along() {
    for (cpu, before, after) in [
        (
            "gfx900",
            "V_SUB_F32_e64 1, $vgpr1, 2, $sgpr0, 0, 0",
            Some("V_SUBREV_F32_e64 2, $sgpr0, 1, $vgpr1, 0, 0"),
        ),
        ("gfx900", "V_AND_B32_e32 $vgpr1, $vgpr2", Some("V_AND_B32_e32 $vgpr2, $vgpr1")),
        ("gfx900", "V_AND_B32_e32 $sgpr0, $vgpr2", None),
        ("gfx600", "V_LSHLREV_B32_e32 $vgpr1, $vgpr2", Some("V_LSHL_B32_e32 $vgpr2, $vgpr1")),
        ("gfx900", "V_LSHLREV_B32_e32 $vgpr1, $vgpr2", None),
        ("gfx900", "V_BFE_U32_e64 $vgpr1, $vgpr2, 1", None),
    ] {
        let (mut function, inst) = read(cpu, &format!("$vgpr0 = {before}"));
        assert_eq!(commute(&mut function, inst), after.is_some(), "{before} on {cpu}");
        let text = inst_text(&function, inst);
        assert!(text.starts_with(&format!("$vgpr0 = {},", after.unwrap_or(before))), "{text}");
    }
}

#[test]
fn moves_suit_their_destination() {
    let (mut function, _) = read("gfx90a", "S_ENDPGM 0");
    for (destination, source, opcode) in [
        (Reg::sgpr(0), Operand::Imm(1000), Some(op::S_MOV_B32)),
        (Reg::new(File::Sgpr, 0, 2), Operand::Imm(-1), Some(op::S_MOV_B64)),
        (Reg::new(File::Sgpr, 0, 2), Operand::Imm(1 << 40), Some(op::S_MOV_B64_IMM_PSEUDO)),
        (Reg::vgpr(0), Operand::Imm(1000), Some(op::V_MOV_B32_e32)),
        (Reg::new(File::Vgpr, 0, 2), Operand::Imm(1 << 40), Some(op::V_MOV_B64_PSEUDO)),
        (Reg::agpr(0), Operand::Imm(1), Some(op::V_ACCVGPR_WRITE_B32_e64)),
        (Reg::agpr(0), Operand::Imm(1000), None),
        (Reg::agpr(0), Operand::read(Reg::vgpr(0)), Some(op::COPY)),
    ] {
        let built = build_move(&mut function, destination, source).map(|inst| function.opcode(inst));
        assert_eq!(built, opcode, "{destination} from {source:?}");
        assert!(built.is_none_or(|opcode| is_move(opcode) != (opcode == op::COPY)));
    }
}

#[test]
fn operand_classes_follow_the_hardware_mode() {
    let load = op::GLOBAL_LOAD_DWORDX2.operands()[0];
    let mask = op::V_CMP_EQ_U32_e64.operands()[0];
    for (cpu, data, bits) in [
        ("gfx908", ClassId::VREG_64, 64),
        ("gfx942", ClassId::AV_64_ALIGN2, 64),
        ("gfx1100", ClassId::VREG_64, 32),
        ("gfx1250", ClassId::VREG_64_ALIGN2, 32),
    ] {
        let target = target(cpu);
        assert_eq!(load.class(&target), Some(data));
        assert_eq!(target.class(mask.class(&target).unwrap()).bits(), bits);
    }
}

#[test]
fn opcodes_exist_by_generation() {
    let cpus = ["gfx600", "gfx803", "gfx900", "gfx942", "gfx1030", "gfx1201"].map(target);
    for (opcode, expected) in [
        (op::COPY, [true; 6]),
        (op::V_ADD_U32_e32, [false, false, true, true, true, true]),
        (op::V_MOV_B32_sdwa, [false, true, true, true, true, false]),
        (op::V_LSHL_B32_e32, [true, false, false, false, false, false]),
        (op::S_MUL_U64, [false, false, false, false, false, true]),
    ] {
        assert_eq!(cpus.map(|target| opcode.exists_on(&target)), expected, "{opcode}");
    }
    let dual = |opcode: amdgpu_passes::isa::Opcode, cpu| {
        (opcode.can_be_vopd_x(&target(cpu)), opcode.can_be_vopd_y(&target(cpu)))
    };
    assert_eq!(dual(op::V_MUL_F32_e32, "gfx1100"), (true, true));
    assert_eq!(dual(op::V_ADD_U32_e32, "gfx1100"), (false, true));
    assert_eq!(dual(op::V_MUL_F32_e32, "gfx1030"), (false, false));
}

#[test]
fn classes_of_registers_and_operands() {
    let (function, inst) = read("gfx90a", "%0:av_128_align2 = IMPLICIT_DEF\n%1:sreg_32 = COPY %0.sub1");
    let source = function.operands(inst)[1].reg().unwrap();
    assert_eq!(reg_class(&function, source.reg), Some(ClassId::AV_128_ALIGN2));
    assert_eq!(operand_reg_class(&function, source), Some(ClassId::AV_32));
    assert_eq!(operand_class(&function, inst, 0), Some(ClassId::SREG_32));
    assert_eq!(class_fit(&function, source, ClassId::AV_32), Fit::Yes);
    assert_eq!(class_fit(&function, source, ClassId::VGPR_32), Fit::Narrowed(ClassId::VREG_128_ALIGN2));
    assert_eq!(class_fit(&function, source, ClassId::SREG_32), Fit::No);
    assert!(!can_read_vgpr(&function, inst, 1));
    assert!(is_uniform_reg(&function, VReg::new(1).into()) && !is_uniform_reg(&function, source.reg));

    let (function, inst) = read("gfx900", "$vgpr0 = V_WRITELANE_B32 $sgpr0, 1, $vgpr0");
    assert!(!can_read_vgpr(&function, inst, 1) && can_read_vgpr(&function, inst, 3));
    assert!(is_safe_to_move_defs(&function.target, ClassId::SREG_64));
    assert!(!is_safe_to_move_defs(&function.target, ClassId::SCC_CLASS));
}

#[test]
fn a_reaching_definition_is_the_same_on_all_paths() {
    let (function, _) = read(
        "gfx900",
        "bb.0:
           successors: %bb.1, %bb.2
           undef %0.sub0:sreg_64 = S_MOV_B32 0
           %0.sub1:sreg_64 = S_MOV_B32 1
           S_CBRANCH_SCC1 %bb.2, implicit undef $scc
         bb.1:
           successors: %bb.2
           %0.sub1:sreg_64 = S_MOV_B32 2
         bb.2:
           S_NOP 0, implicit %0.sub0, implicit %0.sub1, implicit %0, implicit $sgpr0",
    );
    let (cfg, block) = (Cfg::new(&function), function.layout[2]);
    let reads = function.reg_operands(function[block].insts[0]);
    let found: Vec<_> = reads.map(|read| find_reaching_def(&function, &cfg, block, 0, read)).collect();
    assert_eq!(found, [function.all_insts().next(), None, None, None]);
}
