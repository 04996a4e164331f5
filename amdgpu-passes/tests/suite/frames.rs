//! The shape of frames and of their code. `testkit` runs such code; these tests read it.

use amdgpu_passes::frames::{self, Options};
use amdgpu_passes::ir::{EntityRef, Function, Os, Slot, SlotKind};
use amdgpu_passes::mir::{body_text, read_function};
use amdgpu_regs::{CallingConv, Reg};

const CALLABLE: &str =
    "scratchRSrcReg: '$sgpr0_sgpr1_sgpr2_sgpr3', stackPtrOffsetReg: '$sgpr32', frameOffsetReg: '$sgpr33'";
const KERNEL: &str = "isEntryFunction: true, stackPtrOffsetReg: '$sgpr32'";
const CALL: &str = "$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu";

/// `target` is a processor with any features after it; `stack` has the fields of one object in each entry.
fn function(target: &str, info: &str, stack: &[&str], body: &str) -> Function {
    let objects: Vec<String> =
        stack.iter().enumerate().map(|(id, fields)| format!("{{ id: {id}, {fields} }}")).collect();
    let body: String = body.lines().map(|line| format!("    {}\n", line.trim())).collect();
    let text = format!(
        "name: f\nstack: [{}]\nmachineFunctionInfo: {{ {info} }}\nbody: |\n{body}",
        objects.join(", ")
    );
    let (cpu, features) = target.split_once(' ').unwrap_or((target, ""));
    read_function(&text, cpu, features).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn slots(sizes: &[u32]) -> Vec<String> {
    sizes.iter().map(|size| format!("type: spill-slot, size: {size}, alignment: 4")).collect()
}

fn spilling(target: &str, info: &str, sizes: &[u32], body: &str) -> Function {
    function(target, info, &slots(sizes).iter().map(String::as_str).collect::<Vec<_>>(), body)
}

/// The instructions without flags, implicit operands and memory operands.
fn code(function: &Function) -> String {
    let text = body_text(function).replace("frame-setup ", "").replace("frame-destroy ", "");
    let lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.contains("liveins") && !line.starts_with("bb."));
    lines
        .map(|line| line.split(", implicit").next().unwrap().split(" :: ").next().unwrap().to_owned() + "\n")
        .collect()
}

fn lowered(mut function: Function) -> Function {
    frames::lower_frame(&mut function, &Options::default()).unwrap();
    function
}

#[track_caller]
fn assert_code(function: &Function, expected: &str) {
    let expected: String = expected.lines().map(|line| line.trim().to_owned() + "\n").collect();
    let actual = code(function);
    assert!(actual == expected, "the code is:\n{actual}");
}

fn shared_bytes(mut function: Function) -> u32 {
    frames::share_slots(&mut function);
    function
        .frame
        .objects
        .values()
        .filter(|object| object.kind == SlotKind::Spill)
        .map(|object| object.size)
        .sum()
}

fn save(slot: u32) -> String {
    format!("SI_SPILL_V32_SAVE undef $vgpr0, %stack.{slot}, $sgpr32, 0")
}

fn restore(slot: u32) -> String {
    format!("$vgpr0 = SI_SPILL_V32_RESTORE %stack.{slot}, $sgpr32, 0")
}

#[test]
fn slots_are_shared_unless_their_lives_meet() {
    let bytes = |body: String| shared_bytes(spilling("gfx900", KERNEL, &[4, 4], &(body + "\nS_ENDPGM 0")));
    let (s0, r0, s1, r1) = (save(0), restore(0), save(1), restore(1));
    let repeat = "S_CBRANCH_EXECNZ %bb.1\nbb.2:";
    assert_eq!(bytes(format!("{s0}\n{r0}\n{s1}\n{r1}")), 4);
    assert_eq!(bytes(format!("{s0}\n{s1}\n{r0}\n{r1}")), 8);
    assert_eq!(bytes(format!("{s0}\n{s1}\n{r0}")), 4, "nothing reads the second");
    assert_eq!(
        bytes(format!("bb.0:\nbb.1:\n{s0}\n{r0}\n{s1}\n{r1}\n{repeat}")),
        4,
        "both start afresh in each round"
    );
    assert_eq!(
        bytes(format!("bb.0:\n{s0}\nbb.1:\n{r0}\n{s1}\n{r1}\n{repeat}")),
        8,
        "the next round reads the first"
    );
    assert_eq!(
        bytes(format!("bb.0:\nbb.1:\n{s1}\n{r1}\n{s0}\n{repeat}\n{r0}")),
        8,
        "lanes that left keep the first"
    );
    let whole_wave = format!("{s1}\n{r1}").replace("SPILL_", "SPILL_WWM_");
    assert_eq!(bytes(format!("{s0}\n{r0}\n{whole_wave}")), 8);
}

#[test]
fn a_dword_is_free_once_it_is_read_and_its_last_load_is_marked() {
    let body = format!(
        "SI_SPILL_V64_SAVE undef $vgpr0_vgpr1, %stack.0, $sgpr32, 0
         $vgpr0 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 4
         {}\n{}\n{}\n{}\nS_ENDPGM 0",
        save(1),
        restore(1),
        restore(0),
        restore(1)
    );
    let mut function = spilling("gfx1200", KERNEL, &[8, 4], &body.replace("undef ", ""));
    frames::share_slots(&mut function);
    assert_code(
        &lowered(function),
        "SCRATCH_STORE_DWORDX2_ST $vgpr0_vgpr1, 0, 0
         $vgpr0 = SCRATCH_LOAD_DWORD_ST 4, 3
         SCRATCH_STORE_DWORD_ST $vgpr0, 4, 0
         $vgpr0 = SCRATCH_LOAD_DWORD_ST 4, 0
         $vgpr0 = SCRATCH_LOAD_DWORD_ST 0, 3
         $vgpr0 = SCRATCH_LOAD_DWORD_ST 4, 3
         S_ENDPGM 0",
    );
}

#[test]
fn llvm_gets_no_offset_that_it_could_ignore() {
    let body = "SI_SPILL_V64_SAVE $vgpr0_vgpr1, %stack.0, $sgpr32, 0
                $vgpr2 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 4
                SI_RETURN";
    let mut function = spilling("gfx90a", &format!("{CALLABLE}, hasSpilledVGPRs: true"), &[8], body);
    frames::hand_over_slots(&mut function);
    assert!(!function.info.has_spilled_vgprs);
    assert_code(
        &function,
        "SI_SPILL_V32_SAVE $vgpr0, %stack.1, $sgpr32, 0
         SI_SPILL_V32_SAVE $vgpr1, %stack.2, $sgpr32, 0
         $vgpr2 = SI_SPILL_V32_RESTORE %stack.2, $sgpr32, 0
         SI_RETURN",
    );
}

#[test]
fn a_misaligned_tuple_is_split_where_tuples_must_be_aligned() {
    let body = "SI_SPILL_V128_SAVE $vgpr1_vgpr2_vgpr3_vgpr4, %stack.0, $sgpr32, 0\nS_ENDPGM 0";
    assert_code(
        &lowered(spilling("gfx942", KERNEL, &[16], body)),
        "SCRATCH_STORE_DWORD_ST $vgpr1, 0, 0\nSCRATCH_STORE_DWORDX3_ST $vgpr2_vgpr3_vgpr4, 4, 0\nS_ENDPGM 0",
    );
}

#[test]
fn a_half_is_reloaded_without_harm_to_the_other() {
    let body = "$vgpr1_hi16 = SI_SPILL_V16_RESTORE %stack.0, $sgpr32, 0\nS_ENDPGM 0, implicit $vgpr1";
    let code = |target| code(&lowered(spilling(target, KERNEL, &[2], body)));
    assert!(code("gfx1100 +real-true16").starts_with("$vgpr1_hi16 = SCRATCH_LOAD_SHORT_D16_ST_t16 0, 0\n"));
    let corrected = code("gfx1250 +real-true16");
    assert!(
        corrected.contains(
            "$vgpr0 = SCRATCH_LOAD_USHORT_ST 0, 0\n$vgpr1_hi16 = V_MOV_B16_t16_e64 0, $vgpr0_lo16, 0"
        ),
        "{corrected}"
    );
}

#[test]
fn far_accesses_share_one_base() {
    let body = "SI_SPILL_V64_SAVE $vgpr0_vgpr1, %stack.0, $sgpr32, 4100
                $vgpr0 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 4104
                SI_RETURN";
    assert_code(
        &lowered(spilling("gfx900", CALLABLE, &[8000], body)),
        "$sgpr4 = S_ADD_I32 $sgpr32, 262144
         BUFFER_STORE_DWORD_OFFSET $vgpr0, $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr4, 4, 0, 0
         BUFFER_STORE_DWORD_OFFSET $vgpr1, $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr4, 8, 0, 0
         $vgpr0 = BUFFER_LOAD_DWORD_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr4, 8, 0, 0
         SI_RETURN",
    );
}

#[test]
fn in_a_large_frame_the_busy_objects_come_first() {
    let body = format!("$vgpr1 = V_MOV_B32_e32 %stack.0\n{}\nS_ENDPGM 0", restore(1));
    let function =
        lowered(function("gfx1100", KERNEL, &["size: 20000, alignment: 4", &slots(&[4])[0]], &body));
    let offset = |slot| function.frame.objects[Slot::new(slot)].offset;
    assert!(offset(1) < offset(0));
    assert_eq!(frames::frame_register(&function), None);
}

#[test]
fn a_realigned_frame_counts_its_padding_and_restores_the_stack_pointer_by_a_copy() {
    let body = "$vgpr0 = V_MOV_B32_e32 %stack.0\nSI_RETURN implicit $vgpr0";
    let function = lowered(function("gfx1100", CALLABLE, &["size: 4, alignment: 128"], body));
    assert_eq!(
        (function.frame.stack_size, frames::frame_register(&function)),
        (256, Some(Reg::FRAME_POINTER))
    );
    assert_code(
        &function,
        "$sgpr4 = S_MOV_B32 $sgpr33
         $sgpr5 = S_MOV_B32 $sgpr34
         $sgpr34 = S_MOV_B32 $sgpr32
         $sgpr33 = S_ADD_I32 $sgpr32, 127
         $sgpr33 = S_AND_B32 $sgpr33, -128
         $sgpr32 = S_ADD_I32 $sgpr32, 256
         $vgpr0 = V_MOV_B32_e32 $sgpr33
         $sgpr32 = S_MOV_B32 $sgpr34
         $sgpr33 = S_MOV_B32 $sgpr4
         $sgpr34 = S_MOV_B32 $sgpr5
         SI_RETURN implicit $vgpr0",
    );
}

#[test]
fn the_base_pointer_survives_a_call_in_the_graphics_convention() {
    let body = format!(
        "$vgpr0 = V_MOV_B32_e32 %stack.0\n{}\nSI_RETURN",
        CALL.replace("csr_amdgpu", "csr_amdgpu_si_gfx")
    );
    let mut function = function("gfx1100", CALLABLE, &["size: 4, alignment: 64"], &body);
    function.attributes.calling_conv = CallingConv::Gfx;
    let code = code(&lowered(function));
    assert!(
        code.contains("$sgpr6 = S_MOV_B32 $sgpr32") && code.contains("$sgpr32 = S_MOV_B32 $sgpr6"),
        "{code}"
    );
}

#[test]
fn the_frame_pointer_takes_a_spare_lane() {
    let info = format!("{CALLABLE}, wwmReservedRegs: ['$vgpr40'], spillPhysVGPRs: ['$vgpr40']");
    let body = format!("$vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr30, 0, $vgpr40\n{CALL}\nSI_RETURN");
    let code = code(&lowered(function("gfx1100", &info, &[], &body)));
    assert!(code.contains("$vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr33, 1, $vgpr40"), "{code}");
    assert!(code.contains("$sgpr33 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 1"), "{code}");
}

#[test]
fn callee_saved_vgprs_take_the_cheapest_home() {
    let body = "$vgpr40_vgpr41 = IMPLICIT_DEF\n$vgpr56 = IMPLICIT_DEF\nSI_RETURN";
    let code = |target| code(&lowered(function(target, CALLABLE, &[], body)));
    assert!(code("gfx90a").starts_with("$agpr0 = V_ACCVGPR_WRITE_B32_e64 $vgpr40\n"));
    assert!(code("gfx1200").starts_with("SCRATCH_STORE_DWORDX2_SADDR $vgpr40_vgpr41, $sgpr32, 0, 0\n"));
    let blocks = lowered(function("gfx1200 +block-vgpr-csr", CALLABLE, &[], body));
    let text = body_text(&blocks);
    assert!(text.contains("$m0 = frame-setup S_MOV_B32 65539") && blocks.frame.stack_size == 68, "{text}");
    let load = text.lines().find(|line| line.contains("SCRATCH_LOAD_BLOCK")).unwrap();
    assert!(
        load.contains("implicit $vgpr42")
            && !load.contains("implicit $vgpr41")
            && !load.contains("implicit $vgpr48")
    );
}

#[test]
fn a_whole_wave_function_keeps_the_inactive_lanes() {
    let body = "$sgpr35 = SI_WHOLE_WAVE_FUNC_SETUP
                $vgpr0 = V_MOV_B32_e32 1
                SI_WHOLE_WAVE_FUNC_RETURN $sgpr35, implicit $vgpr0";
    let mut function = function("gfx1100", &format!("{CALLABLE}, isWholeWaveFunction: true"), &[], body);
    function.attributes.calling_conv = CallingConv::GfxWholeWave;
    assert_code(
        &lowered(function),
        "$sgpr35 = S_XOR_SAVEEXEC_B32 -1
         SCRATCH_STORE_DWORD_SADDR $vgpr0, $sgpr32, 0, 0
         $exec_lo = S_MOV_B32 -1
         $vgpr0 = V_MOV_B32_e32 1
         $exec_lo = S_XOR_B32 $sgpr35, -1
         $vgpr0 = SCRATCH_LOAD_DWORD_SADDR $sgpr32, 0, 0
         $exec_lo = S_MOV_B32 $sgpr35
         SI_RETURN implicit $vgpr0",
    );
}

#[test]
fn a_prologue_with_no_free_sgpr_flips_exec() {
    let arguments: Vec<String> = (4..30)
        .chain(40..48)
        .chain(56..64)
        .chain(72..80)
        .chain(88..96)
        .map(|n| format!("$sgpr{n}"))
        .collect();
    let body = format!("bb.0:\nliveins: {}\n$vgpr0 = IMPLICIT_DEF\nSI_RETURN", arguments.join(", "));
    let code =
        code(&lowered(function("gfx900", &format!("{CALLABLE}, wwmReservedRegs: ['$vgpr0']"), &[], &body)));
    assert!(code.starts_with("$exec = S_NOT_B64 $exec\nBUFFER_STORE_DWORD_OFFSET $vgpr0"), "{code}");
}

#[test]
fn registers_for_long_branches_move_down_but_never_onto_the_return_address() {
    let taken: String = (4..30).map(|n| format!("$sgpr{n} = IMPLICIT_DEF\n")).collect();
    let info = format!("{CALLABLE}, longBranchReservedReg: '$sgpr94_sgpr95'");
    let function = lowered(function("gfx900", &info, &[], &(taken + "SI_RETURN")));
    assert_eq!(function.info.long_branch_reserved_reg, Some("s[40:41]".parse().unwrap()));
}

#[test]
fn each_runtime_has_its_own_scratch_set_up() {
    let prologue = |os, conv, arguments: &str| {
        let info = format!(
            "{KERNEL}, scratchRSrcReg: '$sgpr96_sgpr97_sgpr98_sgpr99', \
             argumentInfo: {{ {arguments} privateSegmentWaveByteOffset: {{ reg: '$sgpr4' }} }}"
        );
        let mut function = spilling("gfx900", &info, &[4], &format!("{}\nS_ENDPGM 0", restore(0)));
        (function.attributes.os, function.attributes.calling_conv) = (os, conv);
        code(&lowered(function)).split("$vgpr0 =").next().unwrap().replace('\n', "; ")
    };
    assert_eq!(
        prologue(Os::Hsa, CallingConv::Kernel, "privateSegmentBuffer: { reg: '$sgpr0_sgpr1_sgpr2_sgpr3' },"),
        "$sgpr0 = S_ADD_U32 $sgpr0, $sgpr4; $sgpr1 = S_ADDC_U32 $sgpr1, 0; "
    );
    assert_eq!(
        prologue(Os::Pal, CallingConv::Cs, ""),
        "$sgpr8_sgpr9 = S_GETPC_B64_pseudo; $sgpr8 = S_MOV_B32 $sgpr0; \
         $sgpr8_sgpr9_sgpr10_sgpr11 = S_LOAD_DWORDX4_IMM $sgpr8_sgpr9, 16, 0; \
         $sgpr8 = S_ADD_U32 $sgpr8, $sgpr4; $sgpr9 = S_ADDC_U32 $sgpr9, 0; "
    );
    assert_eq!(
        prologue(Os::Mesa, CallingConv::Ps, ""),
        "$sgpr0 = S_MOV_B32 &SCRATCH_RSRC_DWORD0; $sgpr1 = S_MOV_B32 &SCRATCH_RSRC_DWORD1; \
         $sgpr2 = S_MOV_B32 -1; $sgpr3 = S_MOV_B32 14680064; \
         $sgpr0 = S_ADD_U32 $sgpr0, $sgpr4; $sgpr1 = S_ADDC_U32 $sgpr1, 0; "
    );
}

#[test]
fn call_frame_information_is_written_on_request() {
    let body = "$vgpr40 = IMPLICIT_DEF\n$vgpr42 = IMPLICIT_DEF\nSI_RETURN";
    let described = |target| {
        let mut function = function(target, CALLABLE, &[], body);
        assert!(!body_text(&lowered(function.clone())).contains("CFI"));
        frames::lower_frame(&mut function, &Options { cfi: true, ..Options::default() }).unwrap();
        code(&function)
            .lines()
            .filter_map(|line| line.strip_prefix("CFI_INSTRUCTION "))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let rules = described("gfx900");
    assert_eq!(rules[0], "llvm_def_aspace_cfa $sgpr32, 0, 6");
    // The program counter is in DWARF registers 62 and 63.
    assert_eq!(rules[1], "escape 0x10, 0x10, 0x08, 0x90, 0x3e, 0x93, 0x04, 0x90, 0x3f, 0x93, 0x04");
    // A block has a rule for each register that it moves. v42 is register 1578, two dwords of 32 lanes in.
    let rules = described("gfx1200 +block-vgpr-csr");
    assert_eq!(rules.len(), 4);
    assert!(
        rules[3]
            .starts_with("escape 0x10, 0xaa, 0x0c, 0x11, 0x90, 0xaa, 0x0c, 0x16, 0xe9, 0x05, 0x80, 0x02,"),
        "{rules:?}"
    );
}

#[test]
fn far_accesses_get_a_virtual_base_register() {
    let body = "%0:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR %stack.0, 8, 0
                %1:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR %stack.1, 8, 0
                %2:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR %stack.2, 4, 0
                S_ENDPGM 0";
    let stack = ["size: 8000, alignment: 4", "size: 16, alignment: 4", "size: 16, alignment: 4"];
    let mut function = function("gfx1100", KERNEL, &stack, body);
    let near = function.all_insts().next().unwrap();
    assert_eq!(frames::folded_offset(&function, near), Some(8));
    assert!(
        frames::is_frame_offset_legal(&function, near, 4087)
            && frames::needs_frame_base(&function, near, 4088)
    );
    frames::allocate_frame_bases(&mut function);
    assert_code(
        &function,
        "%4:sreg_32 = S_MOV_B32 %stack.1
         %3:sreg_32_xexec_hi = S_ADD_I32 8, %4
         %0:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR %stack.0, 8, 0
         %1:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR %3, 0, 0
         %2:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR %3, 12, 0
         S_ENDPGM 0",
    );
}

#[test]
fn what_cannot_be_lowered_is_refused() {
    let error =
        |mut function: Function| frames::lower_frame(&mut function, &Options::default()).unwrap_err().message;
    let outside = "$vgpr0 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 4\nSI_RETURN";
    assert!(error(spilling("gfx900", CALLABLE, &[4], outside)).contains("outside its slot"));
    assert!(
        error(function("gfx900", CALLABLE, &[], "%0:vgpr_32 = IMPLICIT_DEF\nSI_RETURN"))
            .contains("virtual register")
    );
    assert!(
        error(function("gfx900", CALLABLE, &["size: 100000000"], "SI_RETURN")).contains("beyond the reach")
    );
    assert!(error(lowered(function("gfx900", CALLABLE, &[], "SI_RETURN"))).contains("already lowered"));
}

#[test]
fn only_a_register_that_must_be_saved_has_a_first_use_cost() {
    let mut function = function("gfx900", CALLABLE, &[], "SI_RETURN");
    let cost = |function: &Function, reg: &str| frames::first_use_cost(function, reg.parse().unwrap());
    assert_eq!(["v39", "v[39:40]", "v[40:41]"].map(|reg| cost(&function, reg)), [0, 27, 54]);
    function.info.skips_callee_saves = true;
    assert_eq!(cost(&function, "v40"), 0);
}

#[test]
fn an_address_of_zero_folds_away() {
    let body = "$sgpr4 = S_ADD_I32 $sgpr5, %stack.0, implicit-def dead $scc
                $vgpr0 = V_OR_B32_e32 %stack.0, $vgpr0
                $sgpr6 = S_ADD_I32 %stack.0, 8, implicit-def dead $scc
                S_ENDPGM 0";
    let function = lowered(function("gfx1100", KERNEL, &["size: 64, alignment: 64"], body));
    assert_code(&function, "$sgpr4 = COPY $sgpr5\n$sgpr6 = S_MOV_B32 8\nS_ENDPGM 0");
}

#[test]
fn a_long_branch_is_left_an_emergency_slot() {
    let body = format!(
        "bb.0:\nS_CBRANCH_EXECZ %bb.2\nbb.1:\nINLINEASM &\".space 140000\", 1\nbb.2:\n{}\nS_ENDPGM 0",
        restore(0)
    );
    let function = lowered(spilling("gfx1100", KERNEL, &[4], &body));
    assert_eq!(function.frame.objects[function.info.emergency_slot.unwrap()].offset, 4);
}

#[test]
fn a_kernel_with_no_frame_sets_up_only_what_it_names() {
    let info = format!(
        "{KERNEL}, argumentInfo: {{ flatScratchInit: {{ reg: '$sgpr4_sgpr5' }}, privateSegmentWaveByteOffset: {{ reg: '$sgpr6' }} }}"
    );
    let code = |body| code(&lowered(function("gfx900", &info, &[], body)));
    assert_eq!(code("S_ENDPGM 0"), "S_ENDPGM 0\n");
    assert!(
        code("FLAT_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0\nS_ENDPGM 0")
            .starts_with("$flat_scr_lo = S_ADD_U32")
    );
}
