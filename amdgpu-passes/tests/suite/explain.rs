//! The explanation of a kernel whose loop needs more registers than its attributes allow.

use amdgpu_passes::Options;
use amdgpu_passes::explain::{FunctionExplanation, explain};
use amdgpu_passes::ir::Module;
use amdgpu_passes::mir::{self, ReadOptions};

const SUMS: u32 = 70;
const IDLE: u32 = 4;

/// The loop updates `SUMS` values on line 12, which is inlined at line 40, while `IDLE` others wait.
fn kernel(waves: u32) -> Module {
    let each = |range: std::ops::Range<u32>, line: &dyn Fn(u32) -> String| {
        range.map(line).collect::<Vec<_>>().join("\n    ")
    };
    let load = |reg| format!("%{reg}:vgpr_32 = DS_READ_B32_gfx9 undef $vgpr0, {reg}, 0, debug-location !4");
    let update = |reg| format!("%{reg}:vgpr_32 = V_MUL_U32_U24_e32 3, %{reg}, debug-location !5");
    let store = |reg| format!("DS_WRITE_B32_gfx9 undef $vgpr0, %{reg}, 0, 0");
    let text = format!(
        r#"--- |
  target triple = "amdgcn-amd-amdhsa"
  define amdgpu_kernel void @sums() #0 {{
    ret void
  }}
  attributes #0 = {{ "amdgpu-flat-work-group-size"="1,256" "amdgpu-waves-per-eu"="{waves}" }}
  !0 = !DIFile(filename: "a, \22b\22).py", directory: ".")
  !1 = distinct !DISubprogram(name: "sums", scope: !0, file: !0, line: 30)
  !2 = !DIFile(filename: "lib.py", directory: ".")
  !3 = !DILexicalBlockFile(scope: !1, file: !2, discriminator: 0)
  !4 = !DILocation(line: 31, column: 2, scope: !1)
  !5 = !DILocation(line: 12, scope: !3, inlinedAt: !DILocation(line: 40, scope: !1))
...
---
name: sums
tracksRegLiveness: true
machineFunctionInfo:
  isEntryFunction: true
  scratchRSrcReg: '$sgpr96_sgpr97_sgpr98_sgpr99'
  stackPtrOffsetReg: '$sgpr32'
  argumentInfo:
    privateSegmentBuffer: {{ reg: '$sgpr0_sgpr1_sgpr2_sgpr3' }}
    privateSegmentWaveByteOffset: {{ reg: '$sgpr4' }}
body: |
  bb.0:
    {}
  bb.1:
    {}
    S_CBRANCH_SCC0 %bb.1, implicit undef $scc
  bb.2:
    {}
    S_ENDPGM 0
...
"#,
        each(0..SUMS + IDLE, &load),
        each(0..SUMS, &update),
        each(0..SUMS + IDLE, &store)
    );
    mir::read(text, &ReadOptions::for_cpu("gfx900")).unwrap()
}

fn explained(waves: u32, options: &Options) -> FunctionExplanation {
    explain(&kernel(waves), options).unwrap().functions.remove(0)
}

#[test]
fn names_the_loop_that_spills_and_the_reason() {
    let function = explained(4, &Options::default());
    let [outside, inside] = &function.regions[..] else { panic!("{:?}", function.regions) };
    assert_eq!(inside.to_string(), r#"loop bb.1 (a, "b").py:40)"#);
    assert_eq!(
        (u32::from(inside.pressure.vgprs), u32::from(inside.passing_through.vgprs)),
        (SUMS + IDLE, IDLE)
    );
    let spills = function.report.spills;
    assert!(spills.scratch_in_loops > 0);
    assert_eq!(inside.scratch_dwords(), spills.scratch_in_loops);
    assert_eq!(
        inside.scratch_dwords() + outside.scratch_dwords(),
        spills.scratch_stores + spills.scratch_loads
    );
    assert_eq!(inside.added[0].at.to_string(), r#"a, "b").py:40 > lib.py:12"#);

    let advice = function.advice.join("\n");
    for expected in [
        "74 vector registers are live",
        r#"the budget is 64, set by "amdgpu-waves-per-eu"="4""#,
        "keep 10 fewer",
    ] {
        assert!(advice.contains(expected), "{advice}");
    }
}

#[test]
fn the_live_values_and_the_items_add_up() {
    let function = explained(4, &Options::default());
    let peak = &function.peaks[0];
    assert_eq!((peak.file, u32::from(peak.dwords)), ("VGPR", SUMS + IDLE));
    assert_eq!(peak.groups.iter().map(|group| group.dwords).sum::<u32>(), SUMS + IDLE);
    assert_eq!(peak.groups[0].defined_at.as_ref().unwrap().source.as_ref().unwrap().line, 31);
    let items = [
        function.overhead.bound,
        function.overhead.whole_wave,
        function.overhead.fixed,
        function.overhead.alignment,
    ];
    assert_eq!(items.iter().map(|item| item.vgprs).sum::<u16>(), function.report.registers.vgprs);
}

#[test]
fn following_a_step_costs_what_it_said() {
    let function = explained(4, &Options::default());
    assert!(
        function.advice.last().unwrap().contains(r#""amdgpu-waves-per-eu"="3""#),
        "{:?}",
        function.advice
    );
    let step = |waves| function.steps.iter().find(|step| step.waves == waves).unwrap().spills.unwrap();
    assert_eq!(step(3).scratch_stores, 0);
    assert_eq!(explained(3, &Options::default()).report.spills, step(3));
    assert_eq!(explained(4, &Options { occupancy: Some(8), ..Options::default() }).report.spills, step(8));
    assert!(step(8).scratch_loads > step(4).scratch_loads);
}

#[test]
fn lds_is_named_when_it_bars_the_next_step() {
    let function = explained(1, &Options { dynamic_lds: 32768, ..Options::default() });
    assert_eq!(function.advice[0], "Nothing spills to scratch memory.");
    assert!(function.advice[1].contains("32768 bytes of LDS allow 2 waves"), "{:?}", function.advice);
}

#[test]
fn steps_past_the_most_waves_of_the_attribute_are_priced_too() {
    let mut module = kernel(2);
    module.functions[0].attributes.set("amdgpu-waves-per-eu", "2,2");
    let function = explain(&module, &Options::default()).unwrap().functions.remove(0);
    assert!(
        function.advice[1].starts_with(r#"With "amdgpu-waves-per-eu"="3" it reaches 3"#),
        "{:?}",
        function.advice
    );
}

#[test]
fn a_fixed_register_count_is_named_and_can_go_without_losing_a_wave() {
    let mut module = kernel(1);
    module.functions[0].attributes.set("amdgpu-num-vgpr", "70");
    let advice = explain(&module, &Options::default()).unwrap().functions.remove(0).advice.join("\n");
    assert!(advice.contains(r#"set by "amdgpu-num-vgpr"="70""#), "{advice}");
    assert!(advice.contains(r#"Or raise the budget: with no "amdgpu-num-vgpr""#), "{advice}");
}
