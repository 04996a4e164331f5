//! Liveness of physical registers.

use amdgpu_passes::live_regs::{LiveRegs, is_live_at, recompute_live_ins};
use amdgpu_passes::mir::{body_text, read_function};
use amdgpu_passes::regs::{Reg, RegSet};

fn recomputed(body: &str, cpu: &str) -> Vec<String> {
    let mut function = read_function(body, cpu, "").unwrap();
    recompute_live_ins(&mut function, &RegSet::of(&[Reg::sgpr(32)]));
    body_text(&function)
        .lines()
        .filter_map(|line| Some(line.trim().strip_prefix("liveins: ")?.to_owned()))
        .collect()
}

#[test]
fn live_ins_follow_loops_and_leave_out_reserved_registers() {
    let body = "
        bb.0:
          liveins: $vgpr9
          $sgpr0_sgpr1 = S_MOV_B64 0
          $vgpr0 = V_MOV_B32_e32 $sgpr32
        bb.1:
          liveins: $vgpr77
          $vgpr1 = V_ADD_U32_e32 $sgpr32, $vgpr0
        bb.2:
          S_CMP_EQ_U32 $sgpr4, 0
        bb.3:
          S_CBRANCH_SCC0 %bb.1
        bb.4:
          S_ENDPGM 0, implicit $sgpr0_sgpr1, implicit undef $vgpr5";
    let expected = [
        "$vgpr9, $sgpr4",
        "$sgpr0_sgpr1, $sgpr4, $vgpr0",
        "$sgpr0_sgpr1, $sgpr4, $vgpr0",
        "$sgpr0_sgpr1, $sgpr4, $vgpr0, $scc",
        "$sgpr0_sgpr1",
    ];
    assert_eq!(recomputed(body, "gfx900"), expected);
}

#[test]
fn writing_one_half_leaves_the_other_live() {
    let body = "
        bb.0:
          $vgpr0_hi16 = IMPLICIT_DEF
        bb.1:
          $vgpr0_lo16 = IMPLICIT_DEF
          S_ENDPGM 0, implicit $vgpr0";
    assert_eq!(recomputed(body, "gfx1100"), ["$vgpr0_hi16"]);
}

#[test]
fn lane_masks_and_calls_narrow_liveness() {
    let body = "
        bb.0:
          $sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, csr_amdgpu
        bb.1:
          liveins: $vgpr0, $vgpr40_vgpr41:0x000000000000000C
          S_ENDPGM 0";
    let function = read_function(body, "gfx900", "").unwrap();
    let entry = function.layout[0];
    let mut live = LiveRegs::live_out(&function, entry);
    assert_eq!(live.dwords(), RegSet::of(&[Reg::vgpr(0), Reg::vgpr(41)]));
    assert!(
        is_live_at(&function, entry, 1, Reg::vgpr(41)) && !is_live_at(&function, entry, 1, Reg::vgpr(40))
    );
    live.step_back(&function, function[entry].insts[0]);
    assert_eq!(live.dwords(), RegSet::of(&[Reg::sgpr(4), Reg::sgpr(5), Reg::vgpr(41)]));
}
