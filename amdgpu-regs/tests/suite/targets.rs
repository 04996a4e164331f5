use amdgpu_regs::{
    CallingConv, Feature, File, Generation, MaskId, Os, Reg, RegSet, Tables, Target, TargetError,
};

use crate::{reg, target};

#[test]
fn every_processor_and_feature_is_found_by_its_name() {
    let tables = Tables::builtin();
    assert_eq!(tables.processors().filter(|cpu| Target::new(cpu, "").is_ok()).count(), 73);
    assert!(tables.features().all(|feature| tables.feature(tables.feature_name(feature)) == Some(feature)));
    assert_eq!(target("tahiti"), target("gfx600"));
    assert_eq!(
        ["gfx600", "gfx90a", "gfx1250"].map(|cpu| target(cpu).generation()),
        [Generation::Gfx6, Generation::Gfx9, Generation::Gfx12]
    );
}

#[test]
fn wrong_targets_are_refused() {
    assert_eq!(Target::new("gfx943", ""), Err(TargetError::UnknownProcessor("gfx943")));
    assert_eq!(Target::new("gfx942", "+xnack,-warp"), Err(TargetError::UnknownFeature("warp")));
    assert_eq!(Target::new("gfx1100", "+wavefrontsize32,+wavefrontsize64"), Err(TargetError::TwoWaveSizes));
    assert_eq!(Tables::builtin().target(Os::Hsa, "gfx942", "+warp"), Ok(target("gfx942")));
}

#[test]
fn attributes_choose_the_mode() {
    let masks = |target: Target| (target.wave_size(), target.exec(), target.vcc());
    assert_eq!(masks(target("gfx1030")), (32, Reg::EXEC_LO, Reg::VCC_LO));
    assert_eq!(masks(Target::new("gfx1030", "+wavefrontsize64").unwrap()), (64, Reg::EXEC, Reg::VCC));
    assert_eq!(
        ["", "+cumode"].map(|attrs| Target::new("gfx1030", attrs).unwrap().lds_bytes()),
        [131_072, 65_536]
    );
    assert_eq!(
        ["", "-xnack", "-xnack,+xnack"].map(|attrs| Target::new("gfx90a", attrs).unwrap().may_use_xnack()),
        [true, false, true]
    );
    assert!(!Target::new("gfx950", "-permlane16-swap").unwrap().has(Feature::GFX950_INSTS));
    assert_eq!(
        ["amdgcn-amd-amdhsa", "amdgcn--amdpal", "amdgcn"].map(Os::from_triple),
        [Os::Hsa, Os::Pal, Os::Unknown]
    );
}

#[test]
fn processors_differ_in_their_registers() {
    let has = |cpu| ["v[1:2]", "a0", "v256", "null", "s104"].map(|name| target(cpu).has_reg(reg(name)));
    assert_eq!(has("gfx908"), [true, true, false, false, false]);
    assert_eq!(has("gfx1250"), [false, false, true, true, true]);
    assert_eq!(
        [1, 2, 3, 13].map(|dwords| target("gfx900").tuple_alignment(File::Sgpr, dwords)),
        [1, 2, 4, 4]
    );
    assert_eq!(
        ["gfx803", "gfx900", "gfx1030", "gfx1100"].map(|cpu| target(cpu).scratch_offsets()),
        [0..=0, 0..=4095, -2048..=2047, -4096..=4095]
    );
}

#[test]
fn conventions_have_their_masks() {
    let (old, new) = (target("gfx908"), target("gfx90a"));
    assert!(
        !old.callee_saved(CallingConv::C).contains(reg("a32"))
            && new.callee_saved(CallingConv::C).contains(reg("a32"))
    );
    assert_eq!(new.call_preserved_mask(CallingConv::Fast), new.mask_by_mir_name(b"csr_amdgpu_gfx90ainsts"));
    assert_eq!(new.call_preserved_mask(CallingConv::CsChain), Some(MaskId::AMDGPU_ALLVGPRS));
    assert_eq!(
        (new.call_preserved_mask(CallingConv::Kernel), new.callee_saved(CallingConv::Kernel)),
        (None, &RegSet::EMPTY)
    );
    assert!(new.mask(MaskId::NOTHING_PRESERVED).iter().all(|reg| new.is_constant(reg) || !reg.is_named()));
    let vectors = *new.mask(MaskId::AMDGPU_ALLVGPRS) | *new.mask(MaskId::AMDGPU_ALLAGPRS);
    assert_eq!((vectors, vectors.count(File::Agpr)), (*new.mask(MaskId::AMDGPU_ALLVECTORREGS), 256));
    assert!(CallingConv::ALL.into_iter().all(|conv| CallingConv::from_name(conv.name()) == Some(conv)));
}
