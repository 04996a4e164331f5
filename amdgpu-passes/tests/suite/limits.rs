//! A function's budget and reserved registers, from its attributes and state.

use amdgpu_passes::ir::Function;
use amdgpu_passes::limits::{self, Limits};
use amdgpu_passes::mir;
use amdgpu_passes::regs::{Reason, Reg};

fn kernel(attributes: &[(&str, &str)]) -> Function {
    let mut function = mir::read_function("S_ENDPGM 0", "gfx942", "").unwrap();
    function.attributes.set("amdgpu-flat-work-group-size", "1,256");
    attributes.iter().for_each(|(key, value)| function.attributes.set(key, *value));
    function
}

fn callable() -> Function {
    mir::read_function("SI_RETURN", "gfx942", "").unwrap()
}

#[test]
fn a_recorded_split_is_the_one_read_back() {
    for vgprs in ["21", "64", "127", "200", "256"] {
        for allowed in ["4294967295", "0", "16", "8,70", "300"] {
            for agprs in [0, 1, 30, 64, 255, 999] {
                let mut function = kernel(&[("amdgpu-num-vgpr", vgprs), ("amdgpu-agpr-alloc", allowed)]);
                let chosen = Limits::of(&function).with_agprs(agprs);
                chosen.record_split(&mut function);
                assert_eq!(Limits::of(&function).reserved, chosen.reserved, "{vgprs} {allowed} {agprs}");
            }
        }
    }
}

#[test]
fn only_a_function_alone_in_its_wave_chooses_the_split() {
    let mut function = kernel(&[("amdgpu-waves-per-eu", "2")]);
    assert_eq!(Limits::of(&function).with_agprs(32).max_vgprs, 224);
    function.frame.has_calls = true;
    assert_eq!(
        (Limits::of(&function).agpr_range(), Limits::of(&function).with_agprs(32).max_vgprs),
        (128..=128, 128)
    );
    assert_eq!(Limits::of(&callable()).agpr_range(), 64..=64);
}

#[test]
fn static_and_dynamic_lds_add_up() {
    let mut function = kernel(&[]);
    function.info.lds_size = 16_384;
    assert_eq!(Limits::of(&function).max_occupancy(), 4);
    assert_eq!(Limits::of(&function).with_dynamic_lds(16_384).max_occupancy(), 2);
}

#[test]
fn a_realigned_frame_reserves_the_base_pointer() {
    for (mut function, reason) in [(callable(), Some(Reason::BasePointer)), (kernel(&[]), None)] {
        assert!(!limits::realigns_stack(&function));
        function.frame.max_align = 32;
        assert_eq!(Limits::of(&function).why_reserved(Reg::BASE_POINTER), reason);
    }
}

#[test]
fn a_function_with_known_callers_keeps_only_its_links() {
    let mut function = callable();
    assert!(Limits::of(&function).callee_saved.contains(Reg::vgpr(40)));
    function.info.skips_callee_saves = true;
    assert!(Limits::of(&function).callee_saved.iter().eq((30..=34).map(Reg::sgpr)));
}
