use amdgpu_regs::{Bank, Class, ClassId, File, Reg, RegSet, Starts, SubReg, Target};

use crate::{reg, target};

#[test]
fn every_class_is_found_by_its_names() {
    let target = target("gfx942");
    assert_eq!(target.classes().len(), 896);
    for id in target.classes() {
        assert_eq!(target.class_by_mir_name(target.class_mir_name(id).as_bytes()), Some(id));
        assert_eq!(target.class_by_name(&target.class_name(id).to_string()), Some(id));
        let class = target.class(id);
        assert_eq!(
            class.members().filter(|&reg| class.contains(reg) && reg.is_named()).count(),
            class.member_count().into()
        );
    }
    assert_eq!(target.class_name(ClassId(87)).to_string(), "AV_96_with_sub0_sub1_in_VReg_64_Lo256_Align2");
    assert_eq!(target.class_by_mir_name(b"VGPR_32"), None);
    assert_eq!((target.class(ClassId(5000)).member_count(), target.class_mir_name(ClassId(5000))), (0, ""));
}

#[test]
fn a_class_gives_its_starts_and_special_members() {
    let target = target("gfx942");
    let odd = target.class(target.class_by_name("AReg_96_with_sub1_sub2_in_AReg_64_Align2").unwrap());
    assert_eq!(
        (odd.starts(File::Agpr), odd.starts(File::Vgpr)),
        (Some(Starts { first: 1, last: 253, step: 2 }), None)
    );
    assert_eq!(
        target.class(ClassId::VGPR_16).starts(File::Vgpr),
        Some(Starts { first: 0, last: 1023, step: 1 })
    );
    let has_m0 = |id| target.class(id).specials().any(|reg| reg == Reg::M0);
    assert!(has_m0(ClassId::SREG_32) && !has_m0(ClassId::SREG_32_XM0));
    let taken = RegSet::of(&[reg("s1"), reg("s28")]);
    let mut free = target.class(ClassId::CCR_SGPR_64).free_members(&taken);
    assert_eq!([free.next(), free.next_back()], [Some(reg("s[2:3]")), Some(reg("s[26:27]"))]);
}

#[test]
fn flags_tell_the_kinds_apart() {
    let target = target("gfx942");
    let classes =
        [ClassId::SREG_64, ClassId::VGPR_32, ClassId::AGPR_32, ClassId::AV_64_ALIGN2, ClassId::VS_32];
    let holders = |test: fn(&Class) -> bool| classes.map(|id| u8::from(test(target.class(id))));
    assert_eq!(
        [Class::is_sgpr, Class::is_vgpr, Class::is_agpr].map(holders),
        [[1, 0, 0, 0, 0], [0, 1, 0, 0, 0], [0, 0, 1, 0, 0]]
    );
    assert_eq!(
        [Class::is_av, Class::is_vs, Class::is_divergent].map(holders),
        [[0, 0, 0, 1, 0], [0, 0, 0, 0, 1], [0, 1, 1, 1, 1]]
    );
    assert_eq!(
        [Class::has_sgprs, Class::has_vgprs, Class::has_agprs].map(holders),
        [[1, 0, 0, 0, 1], [0, 1, 0, 1, 1], [0, 0, 1, 1, 0]]
    );
    assert_eq!(holders(Class::has_vector_regs), [0, 1, 1, 1, 1]);
    assert_eq!(holders(|class| class.is_aligned_to(64)), [0, 0, 0, 1, 0]);
    assert_eq!(classes.map(|id| target.class(id).alignment_bits()), [32, 32, 32, 64, 32]);
    let pair = SubReg::from_channel(0, 2);
    assert_eq!(
        classes.map(|id| target.class(id).sub_reg_alignment_bits(pair)),
        [Some(64), Some(32), Some(32), Some(32), None]
    );
}

#[test]
fn classes_by_width_follow_the_processor() {
    let finders = [
        Target::sgpr_class,
        Target::vgpr_class,
        Target::agpr_class,
        Target::av_class,
        Target::default_vector_class,
    ];
    let found = |cpu, bits| {
        finders.map(|find| find(&target(cpu), bits).map_or("", |id| target(cpu).class_mir_name(id)))
    };
    assert_eq!(found("gfx908", 64), ["sreg_64", "vreg_64", "areg_64", "av_64", "vreg_64"]);
    assert_eq!(
        found("gfx90a", 96),
        ["sgpr_96", "vreg_96_align2", "areg_96_align2", "av_96_align2", "av_96_align2"]
    );
    assert_eq!(found("gfx90a", 416), [""; 5]);
    assert_eq!(target("gfx1250").lo256_vgpr_class(416), Some(ClassId::VREG_512_LO256_ALIGN2));
    assert!(
        target("gfx908").is_properly_aligned(ClassId::VREG_64)
            && !target("gfx90a").is_properly_aligned(ClassId::VREG_64)
    );
}

#[test]
fn banks_and_lane_masks_follow_the_mode() {
    let (wave64, true16) = (target("gfx942"), Target::new("gfx1100", "+real-true16").unwrap());
    assert_eq!(
        [wave64, true16].map(|target| target.class_on_bank(16, Bank::Vgpr)),
        [Some(ClassId::VGPR_32), Some(ClassId::VGPR_16)]
    );
    assert_eq!([wave64, true16].map(|target| target.bool_class()), [ClassId::SREG_64, ClassId::SREG_32]);
    assert_eq!(true16.class_on_bank(1, Bank::Vcc), Some(true16.wave_mask_class()));
    assert_eq!(wave64.wave_mask_class(), ClassId::SREG_64_XEXEC);
    assert!(Bank::Sgpr.is_uniform() && !Bank::Vcc.is_uniform());
}

#[test]
fn classes_have_counterparts_in_other_files() {
    let target = target("gfx90a");
    assert_eq!(target.equivalent_vgpr_class(ClassId::SREG_64), Some(ClassId::VREG_64_ALIGN2));
    assert_eq!(target.equivalent_vgpr_class(ClassId::VS_32_LO256), Some(ClassId::VGPR_32_LO256));
    assert_eq!(target.equivalent_agpr_class(ClassId::VGPR_32), Some(ClassId::AGPR_32));
    assert_eq!(target.equivalent_av_class(ClassId::SGPR_128), Some(ClassId::AV_128_ALIGN2));
    assert_eq!(target.equivalent_sgpr_class(ClassId::VGPR_32), Some(ClassId::SGPR_32));
    assert_eq!(target.largest_legal_superclass(ClassId::AREG_224_ALIGN2), ClassId::AV_224_ALIGN2);
    assert_eq!(crate::target("gfx900").largest_legal_superclass(ClassId::VREG_64), ClassId::VREG_64);
    assert_eq!(target.cross_copy_class(ClassId::SCC_CLASS), ClassId::SREG_32);
    assert_eq!(target.class(target.block_op_class()).dwords(), 32);
    assert_eq!([ClassId::VGPR_32_LO256, ClassId::VGPR_32].map(|id| target.spill_weight_factor(id)), [2, 1]);
    assert_eq!(
        ["v[3:4]", "v[4:5]", "vcc"].map(|name| target.base_class(reg(name)).unwrap()),
        [ClassId::VREG_64, ClassId::VREG_64_ALIGN2, ClassId::SREG_64]
    );
}

#[test]
fn a_common_subclass_holds_exactly_the_shared_members() {
    let target = target("gfx942");
    let mut rng = fastrand::Rng::with_seed(1);
    for a in target.classes().skip(14) {
        let b = ClassId((a.0 + rng.u16(..40)).min(895));
        let shared: Vec<Reg> =
            target.class(a).members().filter(|&reg| target.class(b).contains(reg)).collect();
        let common = target.common_subclass(a, b).into_iter().flat_map(|id| target.class(id).members());
        assert!(common.eq(shared), "{} and {}", target.class_name(a), target.class_name(b));
    }
}

#[test]
fn parts_constrain_classes() {
    let target = target("gfx942");
    let middle = SubReg::from_channel(1, 2);
    assert_eq!(target.sub_reg_class(ClassId::VREG_128_ALIGN2, middle), Some(ClassId::VREG_64));
    assert_eq!(target.sub_reg_class(ClassId::SGPR_128, middle), None);
    assert_eq!(target.subclass_with_sub_reg(ClassId::SREG_128, SubReg::SUB1), Some(ClassId::SREG_128_XNULL));
    let odd = target.matching_super_class(ClassId::AV_96, ClassId::AV_64_ALIGN2, middle);
    assert_eq!(odd, target.class_by_name("AV_96_with_sub1_sub2_in_AV_64_Align2"));
    assert!(target.has_parts_in(
        ClassId::VREG_128_ALIGN2,
        ClassId::VREG_64_ALIGN2,
        SubReg::from_channel(2, 2)
    ));
    assert!(!target.has_parts_in(ClassId::VREG_128_ALIGN2, ClassId::VREG_64_ALIGN2, middle));
    let around = |name| target.matching_super_reg(reg(name), SubReg::SUB1, ClassId::SGPR_64);
    assert_eq!([around("s5"), around("s4")], [Some(reg("s[4:5]")), None]);
}
