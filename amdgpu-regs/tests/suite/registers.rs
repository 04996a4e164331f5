use amdgpu_regs::{File, LaneMask, Reg, SubReg};

use crate::{reg, target};

#[test]
fn every_register_is_found_by_its_names() {
    let mut count = 0;
    for reg in target("gfx942").regs() {
        assert_eq!(Reg::from_mir_name(reg.mir_name().to_string().as_bytes()), Some(reg));
        if reg.dword(0) != Reg::SGPR_NULL_HI {
            assert_eq!(Reg::from_asm_name(&reg.asm_name().to_string(), reg.dwords()), Some(reg));
        }
        count += 1;
    }
    assert_eq!(count, 21_104);
}

#[test]
fn names_are_spelt_as_in_llvm() {
    let spellings = [
        (Reg::new(File::Vgpr, 9, 2), "vgpr9_vgpr10", "v[9:10]"),
        (Reg::vgpr(1023).hi16(), "vgpr1023_hi16", "v1023.h"),
        (Reg::new(File::Ttmp, 4, 3), "ttmp4_ttmp5_ttmp6", "ttmp[4:6]"),
        (Reg::FLAT_SCR_HI, "flat_scr_hi", "flat_scratch_hi"),
        (Reg::VCC_LO.lo16(), "vcc_lo_lo16", "vcc_lo.l"),
        (Reg::SGPR_NULL, "sgpr_null", "null"),
    ];
    for (register, mir, asm) in spellings {
        assert_eq!((register.mir_name().to_string().as_str(), register.to_string().as_str()), (mir, asm));
        assert_eq!(reg(asm), register);
    }
    assert_eq!([reg("a[7]"), reg("a[7:7]")], [Reg::agpr(7); 2]);
}

#[test]
fn what_is_no_register_has_no_name() {
    for name in "|vgpr|vgpr01|vgpr1024|vgpr99999|sgpr1_sgpr2|vgpr0_vgpr2|vgpr0_agpr1|vgpr0_|vgpr0_vgpr1_lo16|scc_lo16|VCC".split('|') {
        assert_eq!(Reg::from_mir_name(name.as_bytes()), None, "{name}");
    }
    for name in "|v|v[|v[3:2]|v[0:12]|v[0:9999]|s[1:2]|s106|a256|v[0:1].l|vcc.l|.l|v1.x|é".split('|') {
        assert!(name.parse::<Reg>().is_err(), "{name}");
    }
}

#[test]
fn parts_and_overlap_are_arithmetic() {
    let quad = reg("v[4:7]");
    assert_eq!(quad.sub(SubReg::from_channel(1, 2)), Some(reg("v[5:6]")));
    assert_eq!(quad.sub(SubReg::from_channel(3, 2)), None);
    assert_eq!(quad.sub_index_of(reg("v6.h")), SubReg::from_mir_name(b"sub2_hi16"));
    assert!(quad.overlaps(reg("v[7:8]")) && !quad.overlaps(reg("v8")) && !quad.overlaps(reg("a[4:7]")));
    assert!(!reg("v4.l").overlaps(reg("v4.h")));
    assert_eq!(reg("v4.h").dword(0), reg("v4"));
    let hints =
        [("v4.l", 2), ("v4", 1), ("v4.h", 2), ("v4", 4)].map(|(name, halves)| reg(name).copy_hint(halves));
    assert_eq!(hints, [Some(reg("v4")), Some(reg("v4.l")), None, None]);
    assert!(Reg::EXEC.contains(Reg::EXEC_HI) && !Reg::EXEC.overlaps(Reg::VCC));
}

#[test]
fn registers_know_their_kind() {
    let kinds = |reg: Reg| [reg.is_scalar(), reg.is_vgpr(), reg.is_agpr(), reg.is_vector()];
    assert_eq!(
        ["vcc", "v0", "a0"].map(reg).map(kinds),
        [[true, false, false, false], [false, true, false, true], [false, false, true, true]]
    );
    let pressure = ["vcc", "m0", "v0.l", "v0.h", "a[0:1]"].map(reg).map(Reg::pressure_file);
    assert_eq!(pressure, [Some(File::Sgpr), None, Some(File::Vgpr), None, Some(File::Agpr)]);
    assert!(reg("v7").is_chain_scratch() && !reg("v8").is_chain_scratch());
    assert_eq!([Reg::RETURN_ADDRESS, Reg::BASE_POINTER], ["s[30:31]", "s34"].map(reg));
}

#[test]
fn every_index_is_found_by_its_name_and_number() {
    assert_eq!(SubReg::all().len(), 399);
    for (sub, number) in SubReg::all().zip(1..) {
        assert_eq!((sub.number(), SubReg::from_number(number)), (number, Some(sub)));
        assert_eq!(SubReg::from_mir_name(sub.to_string().as_bytes()), Some(sub));
    }
    let all_shapes = (0..80).flat_map(|first| (0..80).map(move |halves| SubReg::from_halves(first, halves)));
    assert_eq!(all_shapes.filter(|sub| sub.is_named()).count(), 399);
    for name in [
        "",
        "sub",
        "sub32",
        "sub0_lo16",
        "sub1_sub3",
        "lo16_hi16",
        "sub0_sub1_sub2_sub3_sub4_sub5_sub6",
        "sub1_",
    ] {
        assert_eq!(SubReg::from_mir_name(name.as_bytes()), None, "{name}");
    }
}

#[test]
fn indices_compose_and_split() {
    let upper = SubReg::from_channel(4, 4);
    assert_eq!(upper.compose(SubReg::SUB1), Some(SubReg::from_channel(5, 1)));
    assert_eq!(SubReg::SUB0.compose(SubReg::SUB1), None);
    assert_eq!((upper.channel(), upper.dwords(), upper.lane_mask()), (4, 4, LaneMask(0xff00)));
    assert_eq!([SubReg::HI16, SubReg::LO16].map(SubReg::lane_mask), [LaneMask(1), LaneMask(2)]);
    assert_eq!(LaneMask(0b10_00_11_01).covered_dwords(), 3);
    assert!(SubReg::split(10, 4).eq([SubReg::from_channel(0, 2), SubReg::from_channel(2, 2)]));
    assert!(SubReg::split(2, 2).eq([SubReg::WHOLE]));
}

#[test]
fn encodings_follow_the_processor() {
    let encodings = |cpu| ["m0", "ttmp4", "v5.h", "a3"].map(|name| target(cpu).encoding(reg(name)).unwrap());
    assert_eq!(encodings("gfx803"), [124, 116, 0x1405, 0x803]);
    assert_eq!(encodings("gfx1100"), [125, 112, 0x1405, 0x803]);
    assert_eq!(target("gfx1100").common_encoding(Reg::M0), Some(0));
    assert_eq!(target("gfx1250").hardware_index(reg("v[700:701]")), Some(700));
    assert_eq!(target("gfx900").encoding(Reg::new(File::Sgpr, 1, 2)), None);
}

#[test]
fn dwarf_numbers_follow_the_wave_size() {
    assert_eq!(
        ["gfx942", "gfx1100"].map(|cpu| target(cpu).dwarf_number(reg("v4"))),
        [Some(2564), Some(1540)]
    );
    for target in [target("gfx942"), target("gfx1250")] {
        for reg in target.regs().filter(|&reg| reg != Reg::EXEC) {
            assert!(
                target.dwarf_number(reg).is_none_or(|number| target.reg_by_dwarf_number(number) == Some(reg)),
                "{reg}"
            );
        }
    }
}

#[test]
fn no_register_or_index_makes_a_query_panic() {
    let target = target("gfx942");
    let odd = [0, 1, 2, 3, 63, 64, 65, 127, 128, 255, 2047, 2048, u16::MAX - 1, u16::MAX];
    for (file, first, halves) in File::ALL
        .into_iter()
        .flat_map(|file| odd.into_iter().flat_map(move |first| odd.map(|halves| (file, first, halves))))
    {
        let (reg, sub) = (Reg::from_halves(file, first, halves), SubReg::from_halves(first, halves));
        let name = format!(
            "{reg} {} {sub} {:?}",
            reg.mir_name(),
            (sub.lane_mask(), sub.number(), sub.compose(sub), reg.sub(sub))
        );
        assert_eq!(target.encoding(reg).is_some(), reg.is_named(), "{name}");
        assert!(
            reg.is_named()
                || !target.has_reg(reg)
                    && target.base_class(reg).is_none()
                    && target.dwarf_number(reg).is_none()
        );
        assert!(
            sub.is_whole()
                || sub.is_named()
                || target.sub_reg_class(amdgpu_regs::ClassId::VREG_1024, sub).is_none()
        );
    }
}
