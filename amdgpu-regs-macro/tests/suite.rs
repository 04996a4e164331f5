//! Tables built from a user's description, used as a user would.

use amdgpu_regs::{Budget, CallingConv, ClassId, Feature, File, Reason, Reg, Request, Roles, Tables, Target};
use amdgpu_regs_macro::{class, reg, regs, subreg, tables};

static VERSION_1: &Tables = tables!("tests/version1.ron");

fn target(cpu: &str, attrs: &str) -> Target {
    Target::with_tables(VERSION_1, cpu, attrs).unwrap()
}

#[test]
fn a_new_processor_has_its_features_and_numbers() {
    let new = target("kestrel", "");
    assert_eq!(new.name(), "gfx1300");
    assert!(new.has(VERSION_1.feature("loop-counter").unwrap()) && new.has(Feature::GFX12_INSTS));
    assert!(!new.has(Feature::VOPD));
    assert_eq!(Budget::new(&new, &Request::new(CallingConv::Kernel)).max_vgprs, 64);
    assert_eq!(target("gfx1300", "+wavefrontsize64").addressable(File::Vgpr), 32);
    assert_eq!(target("gfx1300", "-small-file").addressable(File::Vgpr), 256);
    assert_eq!([32, 33].map(|sgprs| new.waves_with_sgprs(sgprs)), [16, 4]);
}

#[test]
fn a_change_touches_one_processor() {
    assert_eq!(target("gfx900", "").addressable(File::Agpr), 256);
    assert_eq!(target("gfx902", "").addressable(File::Agpr), 0);
    assert_eq!(Target::new("gfx900", "").unwrap().addressable(File::Agpr), 0);
}

#[test]
fn a_new_special_register_has_names_and_encodings() {
    let new = target("gfx1300", "");
    let high = new.reg_by_mir_name(b"loop_hi").unwrap();
    assert!(new.reg_by_asm_name("loop").unwrap().contains(high));
    assert_eq!(new.reg_asm_name(high).to_string(), "loop_hi");
    assert_eq!((new.encoding(high), new.dwarf_number(high)), (Some(210), Some(22)));
    assert_eq!(new.encoding(new.reg_by_asm_name("step").unwrap()), Some(212));
    assert!(new.has_reg(high) && !target("gfx1201", "").has_reg(high));
    assert_eq!(new.base_class(high), new.class_by_name("SReg_32_Loop"));
    let budget = Budget::new(&new, &Request::default());
    assert_eq!(budget.why_reserved(&Roles::default(), high), Some(Reason::HardwareState));
}

#[test]
fn new_classes_follow_the_built_in_ones() {
    let (new, old) = (target("gfx1300", ""), Target::new("gfx1201", "").unwrap());
    assert!(old.classes().all(|id| old.class_mir_name(id) == new.class_mir_name(id)));
    let aligned = new.class_by_name("AReg_1024_Align4").unwrap();
    assert_eq!(new.class(aligned).members().count(), 9);
    assert_eq!(new.common_subclass(aligned, ClassId::AV_1024), Some(aligned));
    let with_loop = new.class_by_name("SReg_32_Loop").unwrap();
    assert_eq!(new.common_subclass(with_loop, ClassId::SREG_32), Some(ClassId::SGPR_32));
}

#[test]
fn a_convention_can_be_replaced() {
    let new = target("gfx1300", "");
    assert!(new.callee_saved(CallingConv::C).contains(reg!("v[32:63]")));
    assert_eq!(new.call_preserved_mask(CallingConv::C), new.mask_by_mir_name(b"csr_small"));
    assert!(!new.callee_saved(CallingConv::Fast).contains(reg!("v32")));
}

#[test]
fn literals_are_the_registers_that_they_name() {
    assert_eq!(
        [reg!("v3.h"), reg!("$exec_lo"), reg!("a[2:3]")],
        [Reg::vgpr(3).hi16(), Reg::EXEC_LO, Reg::new(File::Agpr, 2, 2)]
    );
    assert_eq!(regs!("s[4:5]", "m0").iter().collect::<Vec<_>>(), [Reg::sgpr(4), Reg::sgpr(5), Reg::M0]);
    assert_eq!(reg!("v[4:7]").sub(subreg!("sub1_hi16")), Some(reg!("v5.h")));
    assert_eq!(class!("sgpr_128"), ClassId::SGPR_128);
}
