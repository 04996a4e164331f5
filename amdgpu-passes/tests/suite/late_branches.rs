//! Early terminations, chain calls and returns to an epilog.

use crate::rewrites::{assert_rewrites, lines, read};
use amdgpu_passes::cfg::{Cfg, Dominators};
use amdgpu_passes::ir::Function;
use amdgpu_passes::lower_late_branches::lower_late_branches;
use amdgpu_passes::mir::body_text;
use amdgpu_passes::regs::{CallingConv, Reg};

const KILLS: &str = "
    bb.0:
      liveins: $vgpr0, $vgpr1
      S_CMP_EQ_U32 0, 0
      SI_EARLY_TERMINATE_SCC0
      $vgpr2 = V_MOV_B32_e32 $vgpr0
      S_CMP_EQ_U32 0, 0
      SI_EARLY_TERMINATE_SCC0
      $vgpr3 = V_MOV_B32_e32 $vgpr2
      S_BRANCH %bb.1
    bb.1:
      liveins: $vgpr1
      S_ENDPGM 0";

fn shader(chip: &str, convention: CallingConv, attributes: &[(&str, &str)]) -> Function {
    let mut function = read(chip, KILLS);
    function.attributes.calling_conv = convention;
    attributes.iter().for_each(|&(key, value)| function.attributes.set(key, value));
    lower_late_branches(&mut function).unwrap();
    function
}

#[test]
fn splits_keep_live_ins_and_dominators_right() {
    let function = shader("gfx900", CallingConv::Ps, &[]);
    let [entry, first, second, last, exit] = function.layout[..] else { panic!("{}", body_text(&function)) };
    let live_ins =
        |block| function.blocks[block].live_ins.iter().map(|live_in| live_in.reg).collect::<Vec<_>>();
    assert_eq!([live_ins(first), live_ins(second)], [[0, 1], [1, 2]].map(|regs| regs.map(Reg::vgpr)));
    let dominators = Dominators::new(&Cfg::new(&function));
    assert_eq!(
        [first, second, last, exit].map(|block| dominators.parent(block)),
        [entry, first, second, entry].map(Some)
    );
    let text = body_text(&function);
    assert_eq!(
        (text.matches(&format!("S_CBRANCH_SCC0 {exit}")).count(), text.matches("S_BRANCH").count()),
        (2, 0)
    );
}

#[test]
fn the_null_export_suits_the_generation_and_the_shader() {
    let (no_color, depth) = (("amdgpu-color-export", "0"), ("amdgpu-depth-export", "1"));
    let cases: [(_, _, &[_], _); 7] = [
        ("gfx900", CallingConv::Ps, &[no_color], Some("9")),
        ("gfx1030", CallingConv::Ps, &[], Some("9")),
        ("gfx1030", CallingConv::Ps, &[no_color], None),
        ("gfx1100", CallingConv::Ps, &[depth], Some("0")),
        ("gfx1100", CallingConv::Ps, &[no_color, depth], Some("8")),
        ("gfx1200", CallingConv::Ps, &[no_color], None),
        ("gfx900", CallingConv::Cs, &[], None),
    ];
    for (chip, convention, attributes, expected) in cases {
        let text = lines(&body_text(&shader(chip, convention, attributes)));
        assert_eq!(text.split_once("EXP_DONE ").map(|(_, rest)| &rest[..1]), expected, "{text}");
        assert!(text.ends_with("S_ENDPGM 0"));
    }
}

#[test]
fn a_geometry_shader_runs_on() {
    let text = body_text(&shader("gfx900", CallingConv::Gs, &[]));
    assert!(!text.contains("S_CBRANCH") && !text.contains("SI_EARLY"), "{text}");
}

#[test]
fn a_chain_call_sets_the_mask_and_may_fall_back() {
    let call = "SI_TCRETURN_CHAIN $sgpr4_sgpr5, 0, 0, amdgpu_allvgprs, implicit $vgpr8";
    assert_rewrites(
        lower_late_branches,
        "gfx1100",
        "SI_CS_CHAIN_TC_W32 $sgpr4_sgpr5, 0, 0, killed $sgpr6, amdgpu_allvgprs, implicit $vgpr8",
        &format!("$exec_lo = S_MOV_B32 $sgpr6\n{call}"),
    );
    assert_rewrites(
        lower_late_branches,
        "gfx1200",
        "SI_CS_CHAIN_TC_W32_DVGPR $sgpr4_sgpr5, 0, 0, $sgpr6, 32, -1, $sgpr8_sgpr9, amdgpu_allvgprs, implicit $vgpr8",
        &format!(
            "S_ALLOC_VGPR 32\n$sgpr4_sgpr5 = S_CSELECT_B64 $sgpr4_sgpr5, $sgpr8_sgpr9\n$exec_lo = S_CSELECT_B32 $sgpr6, -1\n{call}"
        ),
    );
}

#[test]
fn returns_to_an_epilog_meet_at_the_end() {
    let one = "SI_RETURN_TO_EPILOG $vgpr0";
    assert_rewrites(lower_late_branches, "gfx900", one, one);
    let two = |end: &str| format!("bb.0:\nS_CBRANCH_SCC0 %bb.2\nbb.1:\n{end}\nbb.2:\n{end}\n");
    assert_rewrites(lower_late_branches, "gfx900", &two(one), &(two("S_BRANCH %bb.3") + "bb.3:"));
}
