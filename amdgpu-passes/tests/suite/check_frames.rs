//! The checker on finished frames: each test lowers a function, and then breaks one thing in the text.

use crate::check::rule_of;
use amdgpu_passes::check::{self, Rule, Verdict};
use amdgpu_passes::ir::{Module, Operand, SlotKind};
use amdgpu_passes::mir::{self, ReadOptions, WriteOptions};
use amdgpu_passes::options::Stress;
use amdgpu_passes::{Exit, Options, lower};
use amdgpu_regs::CallingConv;

/// A callee with a stack object, a call, and values that live across it.
const CALLER: &str = "
name: f
frameInfo: { hasCalls: true, adjustsStack: true, maxAlignment: ALIGN }
stack: [{ id: 0, size: 64, alignment: ALIGN }]
machineFunctionInfo: { scratchRSrcReg: '$sgpr0_sgpr1_sgpr2_sgpr3', stackPtrOffsetReg: '$sgpr32', frameOffsetReg: '$sgpr33' }
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0, $sgpr4_sgpr5, $sgpr6
    %v:vgpr_32 = COPY $vgpr0
    %s:sreg_32 = COPY $sgpr6
    %callee:sreg_64 = COPY $sgpr4_sgpr5
    BUFFER_STORE_DWORD_OFFEN %v, %stack.0, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 8, 0, 0
    ADJCALLSTACKUP 0, 0, implicit-def dead $scc, implicit-def $sgpr32, implicit $sgpr32
    $vgpr0 = V_MOV_B32_e32 %stack.0
    dead $sgpr30_sgpr31 = SI_CALL %callee, 0, csr_amdgpu, implicit $sgpr0_sgpr1_sgpr2_sgpr3, implicit $vgpr0
    ADJCALLSTACKDOWN 0, 0, implicit-def dead $scc, implicit-def $sgpr32, implicit $sgpr32
    $vgpr0 = V_SUB_U32_e32 %s, %v
    SI_RETURN implicit $vgpr0
";

fn read(text: &str) -> Module {
    mir::read(text, &ReadOptions::for_cpu("gfx900")).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The input, and what lowering makes of it.
fn lowered(align: u32, exit: Exit) -> (Module, Module) {
    let before = read(&CALLER.replace("ALIGN", &align.to_string()));
    let mut after = before.clone();
    lower(&mut after, &Options { exit, ..Options::default() }).unwrap();
    (before, after)
}

fn judge(before: &Module, after: &Module) -> Verdict {
    check::check_module(&before.functions, &after.functions, &check::Options::default())
}

#[test]
fn both_exits_are_proved_from_their_text() {
    for (align, exit) in [(4, Exit::Regalloc), (4, Exit::Full), (128, Exit::Full)] {
        let (before, after) = lowered(align, exit);
        let text = mir::write(&after, &WriteOptions::default()).unwrap();
        assert_eq!(judge(&before, &read(&text)), Verdict::Proved, "{text}");
    }
}

#[test]
fn no_instruction_of_a_frame_can_be_left_out() {
    for align in [4, 128] {
        let (before, after) = lowered(align, Exit::Full);
        let entry = after.functions[0].layout[0];
        for position in 0..after.functions[0][entry].insts.len() {
            let mut broken = after.clone();
            let inst = broken.functions[0][entry].insts.remove(position);
            let text = mir::inst_text(&after.functions[0], inst);
            // A second save of EXEC may go to the register that still holds the first.
            let is_spare = text.contains("IMPLICIT_DEF") || text.ends_with("S_MOV_B64 $exec");
            assert!(is_spare || judge(&before, &broken) != Verdict::Proved, "{text}");
        }
    }
}

#[test]
fn a_base_pointer_that_a_call_clobbers_waits_in_the_frame_pointer() {
    let mut after = read(&CALLER.replace("ALIGN", "128").replace("csr_amdgpu", "csr_amdgpu_si_gfx"));
    after.functions[0].attributes.calling_conv = CallingConv::Gfx;
    let before = after.clone();
    lower(
        &mut after,
        &Options { stress: Stress { no_temporaries: true, ..Stress::default() }, ..Options::default() },
    )
    .unwrap();
    let (function, entry) = (&after.functions[0], after.functions[0].layout[0]);
    let texts: Vec<_> = function[entry].insts.iter().map(|&inst| mir::inst_text(function, inst)).collect();
    let call = texts.iter().position(|text| text.contains("SI_CALL")).unwrap();
    assert_eq!(
        [&texts[call - 1], &texts[call + 1]],
        ["$sgpr33 = S_MOV_B32 $sgpr34", "$sgpr34 = S_MOV_B32 $sgpr33"]
    );
    for position in [call - 1, call + 1] {
        let mut broken = after.clone();
        broken.functions[0][entry].insts.remove(position);
        assert_ne!(judge(&before, &broken), Verdict::Proved, "{}", texts[position]);
    }
}

#[test]
fn no_offset_or_mask_of_a_frame_can_change() {
    for align in [4, 128] {
        let (before, after) = lowered(align, Exit::Full);
        let function = &after.functions[0];
        for inst in function.all_insts() {
            let offset = function.opcode(inst).operand_index(amdgpu_passes::isa::OpName::offset);
            let first_immediate = function.operands(inst).iter().position(|operand| operand.imm().is_some());
            let Some(position) = offset.or(first_immediate) else { continue };
            let mut broken = after.clone();
            let operand = &mut broken.functions[0].operands_mut(inst)[position];
            *operand = Operand::Imm(operand.imm().unwrap() - 4);
            assert_ne!(judge(&before, &broken), Verdict::Proved, "{}", mir::inst_text(function, inst));
        }
    }
}

#[test]
fn objects_are_disjoint_aligned_and_inside_the_frame() {
    let (before, after) = lowered(8, Exit::Full);
    let edits: [fn(&mut amdgpu_passes::ir::Frame); 3] = [
        |frame| frame.stack_size -= 16,
        |frame| frame.objects.values_mut().for_each(|object| object.offset = 0),
        |frame| {
            frame
                .objects
                .values_mut()
                .filter(|object| object.kind == SlotKind::Default)
                .for_each(|object| object.size = 4)
        },
    ];
    for edit in edits {
        let mut broken = after.clone();
        edit(&mut broken.functions[0].frame);
        assert_eq!(rule_of(judge(&before, &broken)), Rule::Frame);
    }
}
