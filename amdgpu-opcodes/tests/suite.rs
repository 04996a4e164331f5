//! The opcode facts, checked against known instructions and against each other.

use amdgpu_opcodes::*;
use amdgpu_regs::Reg;

fn named(name: &str) -> Opcode {
    Opcode::from_name(name).unwrap()
}

#[test]
fn every_name_finds_its_opcode() {
    assert!(Opcode::all().all(|opcode| Opcode::from_name(opcode.name()) == Some(opcode)));
    for unknown in ["", "copy", "COPY ", "V_MOV_B32_e32_vi", "V_MOV_B32_e3"] {
        assert_eq!(Opcode::from_name(unknown), None);
    }
    assert_eq!(op::G_ADD.name(), "G_ADD");
}

#[test]
fn operands_have_names_ties_and_types() {
    let fmac = op::V_FMAC_F32_e32;
    assert_eq!(fmac.num_defs(), 1);
    assert_eq!(fmac.operand_index(OpName::src2), Some(3));
    assert_eq!(fmac.operands()[3].tied_to, Some(0));
    assert_eq!(fmac.operands()[1].kind, OperandKind::Source(ValueType::F32));
    assert!(fmac.operands()[1].kind.accepts_literal() && !fmac.operands()[2].kind.accepts_inline_constant());
    assert_eq!(fmac.implicit_uses(), [Reg::MODE, Reg::EXEC]);
    assert!(op::V_MFMA_F32_32X32X8F16_e64.operands()[0].early_clobber);
    assert_eq!(op::S_ADDC_U32.implicit_defs(), [Reg::SCC]);
    assert_eq!(op::S_ADDC_U32.implicit_uses(), [Reg::SCC]);
    assert_eq!(op::G_ZEXT.operands()[1].kind, OperandKind::Generic(1));
}

#[test]
fn flags_and_encodings() {
    assert!(op::S_BRANCH.flags().contains(Flags::BRANCH | Flags::TERMINATOR | Flags::BARRIER));
    assert!(op::KILL.has(Flags::META) && op::PHI.has(Flags::VARIADIC) && op::G_ADD.has(Flags::GENERIC));
    assert!(op::V_MOV_B32_e32.has(Flags::REMATERIALIZABLE) && op::V_READLANE_B32.has(Flags::CONVERGENT));
    assert!(op::DS_READ_B32.has(Flags::MAY_LOAD) && !op::DS_READ_B32.has(Flags::MAY_STORE));
    assert!(op::S_MOV_B32.encoding().contains(Encoding::SALU | Encoding::SOP1));
    assert!(op::V_MOV_B32_e32.is(Encoding::VOP1) && op::V_MOV_B32_e64.is(Encoding::VOP3));
    assert!(named("IMAGE_SAMPLE_V4_V2").encoding().contains(Encoding::MIMG | Encoding::WQM));
    assert!(named("V_DUAL_SUB_F32_e32_X_MAX_F32_e32_gfx12").is(Encoding::VOPD));
}

#[test]
fn forms_lead_back() {
    type Form = fn(Opcode) -> Option<Opcode>;
    let pairs: [(Form, Form); 6] = [
        (Opcode::e32, Opcode::e64),
        (Opcode::global_vaddr, Opcode::global_saddr),
        (Opcode::mfma_agpr_form, Opcode::mfma_vgpr_form),
        (Opcode::mfma_early_clobber_form, Opcode::mfma_tied_form),
        (Opcode::wmma_three_address_form, Opcode::wmma_two_address_form),
        (Opcode::contiguous_address_form, Opcode::separate_address_form),
    ];
    for (there, back) in pairs {
        let mapped: Vec<_> = Opcode::all().filter_map(|opcode| Some((opcode, there(opcode)?))).collect();
        assert!(mapped.len() > 50);
        for (from, to) in mapped {
            assert_eq!(back(to), Some(from));
        }
    }
}

#[test]
fn known_forms() {
    assert_eq!(op::V_CMP_LT_F32_e64.commuted(), Some(op::V_CMP_GT_F32_e64));
    assert_eq!(op::V_ADD_F32_e32.commuted(), Some(op::V_ADD_F32_e32));
    assert_eq!(op::V_MOV_B32_e32.commuted(), None);
    assert_eq!(op::V_CMP_LT_F32_e64.cmpx(), Some(op::V_CMPX_LT_F32_nosdst_e64));
    assert_eq!(op::V_CMPX_LT_F32_e64.cmpx_without_sdst(), Some(op::V_CMPX_LT_F32_nosdst_e64));
    assert_eq!(op::V_MFMA_F32_32X32X8F16_e64.mfma_vgpr_form(), Some(op::V_MFMA_F32_32X32X8F16_vgprcd_e64));
    assert_eq!(op::V_MFMA_F32_32X32X8F16_e64.mfma_tied_form(), Some(op::V_MFMA_F32_32X32X8F16_mac_e64));
    let offset = op::BUFFER_LOAD_DWORD_OFFEN.buffer_form(BufferAddressing::Offset);
    assert_eq!(offset, Some(op::BUFFER_LOAD_DWORD_OFFSET));
    let scratch = [
        (ScratchAddressing::Immediate, op::SCRATCH_STORE_DWORDX2_ST),
        (ScratchAddressing::Scalar, op::SCRATCH_STORE_DWORDX2_SADDR),
        (ScratchAddressing::Vector, op::SCRATCH_STORE_DWORDX2),
        (ScratchAddressing::Both, op::SCRATCH_STORE_DWORDX2_SVS),
    ];
    for (_, from) in scratch {
        for (addressing, to) in scratch {
            assert_eq!(from.scratch_form(addressing), Some(to));
        }
    }
}

#[test]
fn spill_pseudos_match_their_names() {
    let spills: Vec<_> = Opcode::all().filter_map(|opcode| Some((opcode, opcode.spill()?))).collect();
    let by_name =
        |opcode: &Opcode| opcode.name().starts_with("SI_SPILL_") && *opcode != op::SI_SPILL_S32_TO_VGPR;
    assert_eq!(spills.len(), Opcode::all().filter(by_name).count());
    for (opcode, Spill { file, bits, direction }) in spills {
        let (lookup, suffix) = match direction {
            SpillDirection::Save => (Opcode::spill_save(file, bits), "SAVE"),
            SpillDirection::Restore => (Opcode::spill_restore(file, bits), "RESTORE"),
        };
        assert_eq!(lookup, Some(opcode));
        assert!(opcode.name().ends_with(&format!("{bits}_{suffix}")));
    }
}
