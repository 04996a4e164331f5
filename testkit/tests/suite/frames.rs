//! Runs allocated code before and after its frame is lowered, with every fallback forced in turn.

use amdgpu_passes::check::{self, Verdict};
use amdgpu_passes::frames::{self, Options};
use amdgpu_passes::ir::{Function, SlotKind};
use amdgpu_passes::mir::{body_text, read_function};
use amdgpu_passes::verify::verify;
use amdgpu_regs::{File, Generation, Reg, Target};
use std::fmt::Write;
use testkit::executor::{Settings, Stage};
use testkit::trial::compare;

const TARGETS: [(&str, &str); 9] = [
    ("gfx803", ""),
    ("gfx900", ""),
    ("gfx900", "+enable-flat-scratch"),
    ("gfx908", ""),
    ("gfx942", ""),
    ("gfx1010", "+enable-flat-scratch"),
    ("gfx1030", ""),
    ("gfx1100", "+wavefrontsize64"),
    ("gfx1200", ""),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Kernel,
    KernelWithCall,
    /// The whole body lies in a call sequence that has moved the stack pointer.
    KernelInCall,
    /// It allocates dynamically, and states no frame pointer.
    DynamicKernel,
    Leaf,
    Caller,
    Realigned,
}

impl Kind {
    const ALL: [Self; 7] = {
        use Kind::*;
        [Kernel, KernelWithCall, KernelInCall, DynamicKernel, Leaf, Caller, Realigned]
    };
}

/// A function whose `%stack.1` (an array) and `%stack.2` to `%stack.4` (spill slots) lie `distance`
/// bytes into the frame. v0-v7 and s8-s11 hold values throughout `body`.
fn function((cpu, features): (&str, &str), kind: Kind, distance: u32, body: &str) -> Function {
    let is_kernel = !matches!(kind, Kind::Leaf | Kind::Caller | Kind::Realigned);
    let calls = matches!(kind, Kind::KernelWithCall | Kind::KernelInCall | Kind::Caller);
    let align = if kind == Kind::Realigned { 64 } else { 4 };
    let objects =
        [("default", distance, 0), ("default", 15, distance + 1), ("spill-slot", 32, distance + 16)];
    let objects =
        objects.into_iter().chain([("spill-slot", 16, distance + 48), ("spill-slot", 4, distance + 64)]);
    let mut text = String::from("name: f\nstack:\n");
    for (id, (kind, size, offset)) in objects.enumerate() {
        let align = [align, 1, 4][id.min(2)];
        writeln!(
            text,
            "  - {{ id: {id}, type: {kind}, size: {size}, alignment: {align}, local-offset: {offset} }}"
        )
        .unwrap();
    }
    if kind == Kind::DynamicKernel {
        text += "  - { id: 5, type: variable-sized, alignment: 1 }\n";
    }
    write!(
        text,
        "frameInfo: {{ maxAlignment: {align} }}
machineFunctionInfo:
  isEntryFunction: {is_kernel}
  scratchRSrcReg: '$sgpr0_sgpr1_sgpr2_sgpr3'
  stackPtrOffsetReg: '$sgpr32'
  vgprForAGPRCopy: '{}'
",
        if cpu == "gfx908" { "$vgpr31" } else { "" }
    )
    .unwrap();
    text += match is_kernel {
        true => {
            "  argumentInfo:
    privateSegmentBuffer: { reg: '$sgpr0_sgpr1_sgpr2_sgpr3' }
    flatScratchInit: { reg: '$sgpr4_sgpr5' }
    privateSegmentWaveByteOffset: { reg: '$sgpr6' }
"
        }
        false => "  frameOffsetReg: '$sgpr33'\n",
    };
    text += "body: |\n  bb.0:\n    liveins: $vgpr0, $vgpr1, $vgpr2, $vgpr3, $vgpr4, $vgpr5, $vgpr6, $vgpr7, $sgpr8, $sgpr9, $sgpr10, $sgpr11\n";
    let mut lines: Vec<String> = body.lines().map(|line| line.trim().to_owned()).collect();
    lines.extend((0..8).map(|vgpr| show(&format!("$vgpr{vgpr}"))));
    lines.extend((8..12).map(|sgpr| show_scalar(&format!("$sgpr{sgpr}"))));
    if calls {
        let mask = if cpu == "gfx942" { "csr_amdgpu_gfx90ainsts" } else { "csr_amdgpu" };
        lines.push(format!("$sgpr12_sgpr13 = SI_CALL $sgpr8_sgpr9, 0, {mask}"));
    }
    if kind == Kind::KernelInCall {
        lines.insert(0, "ADJCALLSTACKUP 32, 0, implicit-def $scc".into());
        lines.push("ADJCALLSTACKDOWN 32, 0, implicit-def $scc".into());
    } else if kind == Kind::DynamicKernel {
        lines.insert(0, "$sgpr12 = S_AND_B32 $sgpr8, 3072\n$sgpr32 = S_ADD_I32 $sgpr32, $sgpr12".into());
    }
    lines.push(if is_kernel { "S_ENDPGM 0" } else { "SI_RETURN" }.into());
    lines
        .iter()
        .flat_map(|line| line.lines())
        .for_each(|line| writeln!(text, "    {}", line.trim()).unwrap());
    let mut function = read_function(&text, cpu, features).unwrap_or_else(|error| panic!("{error}\n{text}"));
    function.frame.has_calls = calls;
    function
}

fn show(vgpr: &str) -> String {
    format!("FLAT_STORE_DWORD $vgpr0_vgpr1, {vgpr}, 0, 0\n")
}

fn show_scalar(sgpr: &str) -> String {
    format!("$vgpr8 = V_MOV_B32_e32 {sgpr}\n{}", show("$vgpr8"))
}

/// Lowers the body that `write` makes for each processor in every setting, and runs it.
fn holds_everywhere(write: impl Fn(&Target) -> Vec<String>) {
    for target in TARGETS {
        let statements = write(&Target::new(target.0, target.1).unwrap());
        // SCC is live across a statement once when it is set, and once when it is clear.
        let around_scc = |statement: &String| {
            let keep = |compare| {
                format!(
                    "{compare} $sgpr8, $sgpr8\n{statement}\n$sgpr13 = S_CSELECT_B32 5, 6\n{}",
                    show_scalar("$sgpr13")
                )
            };
            format!("{statement}\n{}{}", keep("S_CMP_EQ_U32"), keep("S_CMP_LG_U32"))
        };
        let body: String = statements.iter().map(around_scc).collect();
        for kind in Kind::ALL {
            for (distance, no_free_registers) in [(4, false), (4, true), (9000, false), (9000, true)] {
                let mut after = function(target, kind, distance, &body);
                // Only the run before has registers set aside for EXEC.
                let mut before = after.clone();
                before.info.sgpr_for_exec_copy =
                    Some(Reg::new(File::Sgpr, 92, before.target.exec().dwords()));
                let case = format!("{target:?} {kind:?} at {distance}, starved: {no_free_registers}");
                frames::lower_frame(&mut after, &Options { no_free_registers, cfi: false })
                    .unwrap_or_else(|error| panic!("{case}: {error}"));
                let faults =
                    verify(&after).into_iter().map(|violation| violation.to_error(&after).to_string());
                let outcome = compare(&before, &after, Stage::Lowered, Settings::default());
                let faults: Vec<String> =
                    faults.chain(outcome.err().map(|failure| failure.to_string())).collect();
                assert!(faults.is_empty(), "{case}: {faults:?}\n{}", body_text(&after));
                // The checker takes no input that has spill code of its own.
                if !body.contains("SI_SPILL") {
                    let verdict = check::check(&before, &after, &check::Options { same_ids: true });
                    assert_eq!(verdict, Verdict::Proved, "{case}\n{}", body_text(&after));
                }
            }
        }
    }
}

#[test]
fn frame_indices_reach_every_kind_of_user() {
    holds_everywhere(|target| {
        let mut statements = vec![
            format!("$vgpr9 = V_MOV_B32_e32 %stack.1\n{}", show("$vgpr9")),
            format!("$sgpr12 = S_MOV_B32 %stack.1\n{}", show_scalar("$sgpr12")),
            format!("$sgpr12 = S_MOV_B32 %stack.0\n{}", show_scalar("$sgpr12")),
            "$vgpr2 = V_XOR_B32_e32 %stack.1, $vgpr2".into(),
            "$vgpr3 = V_OR_B32_e32 %stack.0, $vgpr4".into(),
            "$sgpr10 = S_MUL_I32 %stack.1, $sgpr10".into(),
            "$sgpr11 = S_ADD_I32 %stack.1, 12, implicit-def $scc".into(),
            "$sgpr11 = S_ADD_I32 $sgpr11, %stack.1, implicit-def $scc".into(),
        ];
        if target.generation() >= Generation::Gfx9 {
            statements.push("$vgpr5 = V_ADD_U32_e32 %stack.1, $vgpr5".into());
            statements.push("$vgpr6 = V_ADD_U32_e64 %stack.1, -3, 0".into());
            statements.push("$vgpr7 = V_ADD3_U32_e64 %stack.1, %stack.1, $vgpr7".into());
            statements.push("$vgpr7 = V_LSHL_ADD_U32_e64 $vgpr7, 2, %stack.1".into());
        }
        statements
    });
}

#[test]
fn accesses_reach_far_objects() {
    holds_everywhere(|target| {
        let statement = if target.uses_flat_scratch() {
            "SCRATCH_STORE_DWORD_SADDR $vgpr2, %stack.1, 3, 0
             $vgpr3 = SCRATCH_LOAD_DWORD_SADDR %stack.1, 3, 0"
        } else {
            "BUFFER_STORE_DWORD_OFFEN $vgpr2, %stack.1, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 3, 0, 0
             $vgpr3 = BUFFER_LOAD_DWORD_OFFEN %stack.1, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 3, 0, 0"
        };
        vec![format!("{statement}\n{}$vgpr2 = V_NOT_B32_e32 $vgpr4", show("$vgpr3"))]
    });
}

#[test]
fn spills_come_back() {
    holds_everywhere(|target| {
        let mut statements = vec![
            "SI_SPILL_V192_SAVE $vgpr2_vgpr3_vgpr4_vgpr5_vgpr6_vgpr7, %stack.2, $sgpr32, 4
             $vgpr2_vgpr3 = SI_SPILL_V64_RESTORE %stack.2, $sgpr32, 16
             $vgpr7 = SI_SPILL_V32_RESTORE %stack.2, $sgpr32, 8",
            "SI_SPILL_S64_SAVE $sgpr10_sgpr11, %stack.3
             SI_SPILL_S32_SAVE $sgpr9, %stack.4
             $sgpr10 = S_MOV_B32 7
             $sgpr14_sgpr15 = SI_SPILL_S64_RESTORE %stack.3
             $sgpr11 = S_MOV_B32 $sgpr14
             $sgpr10 = SI_SPILL_S32_RESTORE %stack.4
             $sgpr9 = S_MOV_B32 $sgpr15",
            "SI_SPILL_WWM_V32_SAVE $vgpr4, %stack.4, $sgpr32, 0
             $vgpr4 = V_MOV_B32_e32 1
             $vgpr4 = SI_SPILL_WWM_V32_RESTORE %stack.4, $sgpr32, 0",
        ];
        if target.addressable(File::Agpr) > 0 {
            statements.push(
                "SI_SPILL_AV64_SAVE $vgpr4_vgpr5, %stack.2, $sgpr32, 0
                 $agpr0_agpr1 = SI_SPILL_AV64_RESTORE %stack.2, $sgpr32, 0
                 SI_SPILL_A64_SAVE $agpr0_agpr1, %stack.2, $sgpr32, 8
                 $vgpr6 = SI_SPILL_V32_RESTORE %stack.2, $sgpr32, 12",
            );
        }
        statements.into_iter().map(String::from).collect()
    });
}

#[test]
fn scalar_slots_move_to_lanes() {
    let body = "SI_SPILL_S64_SAVE $sgpr10_sgpr11, %stack.3\nSI_SPILL_S32_SAVE $sgpr9, %stack.4
                $sgpr8_sgpr9 = SI_SPILL_S64_RESTORE %stack.3\n$sgpr10 = SI_SPILL_S32_RESTORE %stack.4";
    let before = function(("gfx900", ""), Kind::Leaf, 4, body);
    let mut after = before.clone();
    frames::spill_sgprs_to_lanes(&mut after);
    assert!(after.frame.objects.values().all(|object| object.kind != SlotKind::Spill || object.size == 32));
    assert_eq!(body_text(&after).matches("SI_SPILL_S32_TO_VGPR").count(), 3);
    frames::lower_frame(&mut after, &Options::default()).unwrap();
    compare(&before, &after, Stage::Lowered, Settings::default()).unwrap();
}
