//! One test for each kind of fault that users of other allocators have met.

use crate::function;
use crate::generated::passes;
use amdgpu_passes::ir::{Function, Inst};
use amdgpu_passes::isa::{Encoding, op};
use amdgpu_passes::options::Stress;
use amdgpu_passes::verify::verify;
use amdgpu_passes::{Exit, Options};
use amdgpu_regs::{CallingConv, Reg};
use testkit::executor::Settings;
use testkit::generator::{Constructs, Recipe, Shape};
use testkit::trial::{Lowered, trial};

/// Starts a body with `%base`, an address, and `%id`, a value for each lane.
const START: &str = "
    liveins: $vgpr0, $sgpr4_sgpr5
    %id:vgpr_32 = COPY $vgpr0
    %base:sgpr_64 = COPY $sgpr4_sgpr5";

fn lines(count: u32, line: impl Fn(u32) -> String) -> String {
    (0..count).map(|index| format!("\n    {}", line(index))).collect()
}

fn store(value: &str) -> String {
    format!("GLOBAL_STORE_DWORD_SADDR %id, {value}, %base, 0, 0")
}

/// Code that has `count` vector values live at once.
fn vector_crowd(count: u32) -> String {
    let loads = lines(count, |n| format!("%v{n}:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %base, %id, {}, 0", 4 * n));
    loads + &lines(count, |n| store(&format!("%v{n}")))
}

/// Code that has `count` scalar values live around `inside`, and leaves SCC alone.
fn scalar_crowd(count: u32, inside: &str) -> String {
    let loads = lines(count, |n| format!("%s{n}:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM %base, {}, 0", 4 * n));
    loads
        + inside
        + &lines(count, |n| format!("%c{n}:vgpr_32 = COPY %s{n}\n    {}", store(&format!("%c{n}"))))
}

/// Lowers and runs a function with several sets of arguments and active lanes.
#[track_caller]
fn survives(function: &Function, exit: Exit, stress: Stress) -> Lowered {
    let options = Options { exit, stress, ..Options::default() };
    let [.., lowered] =
        [0, 1, 2, 3].map(|seed| trial(function, &options, Settings { seed, ..Settings::default() }).unwrap());
    assert_eq!(
        verify(&lowered.function).into_iter().next().map(|fault| fault.to_error(&lowered.function)),
        None
    );
    lowered
}

fn vgprs(count: u16) -> Stress {
    Stress { vgprs: Some(count), agprs: Some(0), ..Stress::default() }
}

fn moves_active_lanes(function: &Function, inst: Inst) -> bool {
    let opcode = function.opcode(inst);
    let is_lane_access = matches!(opcode, op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR);
    let is_vector =
        function.operands(inst).first().and_then(|operand| operand.phys()).is_some_and(Reg::is_vector);
    (opcode == op::COPY || opcode.is(Encoding::SPILL)) && is_vector && !is_lane_access
}

#[test]
fn no_copy_or_spill_lands_above_the_exec_restore() {
    let mut next_to_a_restore = 0;
    for seed in 0..40 {
        let constructs = Constructs::DIVERGENT_IFS | Constructs::DIVERGENT_LOOPS | Constructs::WIDE_TUPLES;
        let recipe = Recipe { constructs, pressure: [8, 24], stress: vgprs(14), ..Recipe::new(seed) };
        let code = passes(&recipe, Exit::Regalloc).function;
        for insts in code.layout.iter().map(|&block| &code[block].insts) {
            let widens =
                |&inst: &Inst| code.opcode(inst).name().starts_with("S_OR_") && code.writes(inst, Reg::EXEC);
            let Some(restore) = insts.iter().position(widens) else { continue };
            assert!(!insts[..restore].iter().any(|&inst| moves_active_lanes(&code, inst)), "seed {seed}");
            next_to_a_restore +=
                usize::from(insts.get(restore + 1).is_some_and(|&inst| moves_active_lanes(&code, inst)));
        }
    }
    assert!(next_to_a_restore > 0);
}

#[test]
fn a_partly_defined_scalar_tuple_is_not_stored_whole() {
    let tuples =
        lines(6, |n| format!("undef %t{n}.sub5:sgpr_256 = S_LOAD_DWORD_IMM %base, {}, 0", 400 + 4 * n));
    let uses = lines(6, |n| format!("INLINEASM &\"\", 1, 9, %t{n}"));
    let body = format!("{START}{tuples}{}{uses}\n    SI_RETURN", scalar_crowd(24, ""));
    let stress = Stress { sgprs: Some(20), ..Stress::default() };
    let spills = survives(&function("gfx1100", &body), Exit::Full, stress).report.spills;
    assert!((1..=30).contains(&spills.lane_stores), "{spills:?}");
}

#[test]
fn scalar_spills_to_memory_keep_a_live_scc() {
    let select = format!("%x:sreg_32 = S_CSELECT_B32 1, 2\n    %y:vgpr_32 = COPY %x\n    {}", store("%y"));
    let body = format!(
        "{START}\n    S_BITCMP1_B32 %base.sub0, 0{}\n    {select}\n    SI_RETURN",
        scalar_crowd(30, "")
    );
    for processor in ["gfx900", "gfx1030", "gfx1100"] {
        let stress = Stress { sgprs: Some(16), no_lanes: true, ..Stress::default() };
        assert!(survives(&function(processor, &body), Exit::Final, stress).report.spills.scratch_stores > 0);
    }
}

#[test]
fn a_large_frame_needs_no_free_sgpr() {
    let frame = "stack:\n  - { id: 0, size: 20000, alignment: 4 }\n  - { id: 1, size: 20000, alignment: 4 }";
    let addresses =
        lines(2, |n| format!("%a{n}:vgpr_32 = V_MOV_B32_e32 %stack.{n}\n    {}", store(&format!("%a{n}"))));
    let crowds = scalar_crowd(110, &(vector_crowd(16) + &addresses));
    let text = format!("name: f\n{frame}\nbody: |\n  bb.0:{START}{crowds}\n    SI_RETURN");
    for processor in ["gfx900", "gfx942", "gfx1030", "gfx1100"] {
        assert!(
            survives(&function(processor, &text), Exit::Final, vgprs(12)).report.spills.scratch_stores > 0
        );
    }
}

#[test]
fn a_prologue_saves_exec_with_every_argument_register_in_use() {
    let arguments = (6..30).map(|n| format!("$sgpr{n}")).collect::<Vec<_>>();
    let copies = lines(24, |n| format!("%a{n}:sreg_32 = COPY {}", arguments[n as usize]));
    let uses = lines(24, |n| format!("INLINEASM &\"\", 1, 9, %a{n}"));
    let start = START.replacen("$vgpr0", &format!("$vgpr0, {}", arguments.join(", ")), 1);
    let body = format!("{start}{copies}{}{uses}\n    SI_RETURN", scalar_crowd(100, ""));
    assert!(
        survives(&function("gfx900", &body), Exit::Full, Stress::default()).report.spills.lane_stores > 0
    );
}

#[test]
fn the_long_branch_registers_are_not_the_return_address() {
    let info = "machineFunctionInfo:\n  longBranchReservedReg: '$sgpr98_sgpr99'";
    let text = format!("name: f\n{info}\nbody: |\n  bb.0:{START}{}\n    SI_RETURN", scalar_crowd(24, ""));
    let code = survives(&function("gfx900", &text), Exit::Full, Stress::default()).function;
    let kept = code.info.long_branch_reserved_reg.unwrap();
    assert!(
        !kept.overlaps(Reg::RETURN_ADDRESS) && !code.target.callee_saved(CallingConv::C).overlaps(kept),
        "{kept}"
    );
    assert!(code.all_insts().all(|inst| !code.writes(inst, kept)));
}

/// The executor requires the stack, frame and base pointers to be back at the return.
#[test]
fn the_stack_pointer_comes_back_after_a_dynamic_allocation() {
    for (processor, scale) in [("gfx900", 64), ("gfx1100", 1)] {
        for align in [4, 128] {
            let text = format!(
                "name: f\nstack:\n  - {{ id: 0, size: 8, alignment: {align} }}\n  - {{ id: 1, type: variable-sized, alignment: 1 }}\n\
                 frameInfo:\n  maxAlignment: {align}\n  adjustsStack: true\nbody: |\n  bb.0:{START}
    %size:sreg_32 = S_OR_B32 %base.sub0, {bits}
    %size:sreg_32 = S_AND_B32 %size, {bits}
    $sgpr32 = S_ADD_I32 $sgpr32, %size
    %local:vgpr_32 = V_MOV_B32_e32 %stack.0{}
    {}
    SI_RETURN",
                vector_crowd(16),
                store("%local"),
                bits = 48 * scale,
            );
            assert!(
                survives(&function(processor, &text), Exit::Full, vgprs(10)).report.spills.scratch_stores > 0
            );
        }
    }
}

/// Only dwords 1 to 3 of each tuple are live, and no instruction may name those three together.
#[test]
fn a_misaligned_part_is_spilled_with_legal_instructions() {
    let loads = lines(4, |n| {
        format!("%t{n}:vreg_128_align2 = GLOBAL_LOAD_DWORDX4_SADDR %base, %id, {}, 0", 400 + 16 * n)
    });
    let uses = lines(12, |n| store(&format!("%t{}.sub{}", n / 3, n % 3 + 1)));
    let body = format!("{START}{loads}{}{uses}\n    SI_RETURN", vector_crowd(9));
    for processor in ["gfx90a", "gfx942", "gfx1250"] {
        assert!(
            survives(&function(processor, &body), Exit::Final, vgprs(10)).report.spills.scratch_stores >= 9
        );
    }
}

#[test]
fn undefined_and_unused_parts_cost_nothing() {
    let body = format!(
        "{START}
    undef %sparse.sub3:vreg_256 = GLOBAL_LOAD_DWORD_SADDR %base, %id, 400, 0
    %unused:vreg_128 = GLOBAL_LOAD_DWORDX4_SADDR %base, %id, 500, 0{}
    %copy:vreg_256 = COPY %sparse
    INLINEASM &\"\", 1, 9, %copy
    {}
    SI_RETURN",
        vector_crowd(11),
        store("%unused.sub2"),
    );
    let spills = survives(&function("gfx1100", &body), Exit::Regalloc, vgprs(12)).report.spills;
    assert!(spills.scratch_stores == 2 && spills.scratch_loads == 2 && spills.moves <= 2, "{spills:?}");
}

#[test]
fn accumulators_and_spills_stay_out_of_the_matrix_loop() {
    for (processor, class) in
        [("gfx908", "areg_512"), ("gfx90a", "areg_512_align2"), ("gfx942", "areg_512_align2")]
    {
        let zeros =
            lines(16, |n| format!("{}%sum.sub{n}:{class} = COPY %id", if n == 0 { "undef " } else { "" }));
        let results =
            lines(16, |n| format!("%r{n}:vgpr_32 = COPY %sum.sub{n}\n    {}", store(&format!("%r{n}"))));
        let body = format!(
            "  bb.0:
    successors: %bb.1{START}{zeros}{}
    %count:sreg_32 = S_MOV_B32 0
  bb.1:
    successors: %bb.1, %bb.2
    %sum:{class} = V_MFMA_F32_16X16X1F32_mac_e64 %id, %id, %sum, 0, 0, 0
    %count:sreg_32 = S_ADD_I32 %count, 1
    S_CMP_LT_U32 %count, 3
    S_CBRANCH_SCC1 %bb.1
  bb.2:{results}
    SI_RETURN",
            vector_crowd(30),
        );
        let stress = Stress { vgprs: Some(16), agprs: Some(16), ..Stress::default() };
        let options = Options { exit: Exit::Regalloc, stress, ..Options::default() };
        let lowered =
            trial(&function(processor, &body), &options, Settings { all_lanes: true, ..Settings::default() })
                .unwrap();
        let (code, spills) = (&lowered.function, &lowered.report.spills);
        let mut blocks = code.layout.iter().map(|&block| &code[block].insts);
        let hot =
            blocks.find(|insts| insts.iter().any(|&inst| code.opcode(inst) == op::S_CMP_LT_U32)).unwrap();
        assert!(spills.scratch_stores > 0 && spills.scratch_in_loops == 0, "{spills:?}");
        assert_eq!(hot.len(), 4, "{processor}");
    }
}

/// Time is left to `testkit scale`. Here the code must stay right, and grow no faster than its input.
#[test]
fn a_large_kernel_grows_linearly() {
    for shape in [Shape::Block, Shape::Loops] {
        let [small, large] =
            [1_000, 4_000].map(|size| passes(&Recipe::large(size, shape), Exit::Full).function);
        assert_eq!(large.layout.len() > 100, shape == Shape::Loops);
        assert!(
            large.inst_count() < 6 * small.inst_count(),
            "{} and {}",
            small.inst_count(),
            large.inst_count()
        );
    }
}
