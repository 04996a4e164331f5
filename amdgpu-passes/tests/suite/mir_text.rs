//! Reading and writing MIR.

use amdgpu_passes::ir::{EntityRef, Function, Module, Operand, Os, Properties, RegFlags, Slot, SlotKind};
use amdgpu_passes::isa::op;
use amdgpu_passes::mir::{self, ReadOptions, Source, WriteOptions};
use amdgpu_passes::regs::{CallingConv, ClassId, Reg, RegSet, Target};

/// A file in llc's layout: a kernel that comes before its callee in the IR, and after it in the MIR.
const MODULE: &str = include_str!("../mir/module.mir");

fn read(text: &str) -> Module {
    mir::read(text, &ReadOptions::for_cpu("gfx942")).unwrap()
}

fn written(module: &Module) -> String {
    mir::write(module, &WriteOptions::default()).unwrap()
}

/// The line and the message of the error in `text`.
fn fault(text: &str) -> String {
    let source = Source::from(text);
    let error = mir::read(&source, &ReadOptions::for_cpu("gfx942")).unwrap_err();
    format!("{}: {error}", source.line_number(error.offset.unwrap()))
}

#[test]
fn bodies_print_as_they_were_read() {
    let bodies = [include_str!("../mir/selected.mir"), include_str!("../mir/generic.mir")];
    for body in bodies {
        let module = read(body);
        assert_eq!(mir::body_text(&module.functions[0]), body);
        assert_eq!(mir::body_text(&read(&written(&module)).functions[0]), body);
    }
}

#[test]
fn an_instruction_has_its_own_flags_whatever_the_last_one_had() {
    let words = ["nsw ", "nsw ", "nsw exact ", "nsw ", "", "nuw nsw ", "nuw ", "nuw nsw "];
    let line = |words| format!("  $vgpr0 = {words}V_MOV_B32_e32 1, implicit $exec\n");
    let body = format!("bb.0:\n{}", words.map(line).concat());
    assert_eq!(mir::body_text(&read(&body).functions[0]), body);
}

#[test]
fn what_a_body_leaves_out_is_worked_out() {
    let body = "
        %x:vgpr_32 = V_MOV_B32_e32 1 ; a comment
        V_CMP_EQ_U32_e32 0, %x /* another */, implicit-def $vcc
        S_CBRANCH_VCCZ %bb.2
      bb.1:
        %0:vgpr_32 = V_FMAC_F32_e32 %x, %x, %x
      bb.2:
        S_ENDPGM 0";
    let function = mir::read_function(body, "gfx1100", "").unwrap();
    let expected = "bb.0:
  successors: %bb.2, %bb.1
  %1:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
  V_CMP_EQ_U32_e32 0, %1, implicit-def $vcc_lo, implicit $exec
  S_CBRANCH_VCCZ %bb.2, implicit $vcc_lo

bb.1:
  successors: %bb.2
  %0:vgpr_32 = V_FMAC_F32_e32 %1, %1, %1, implicit $mode, implicit $exec

bb.2:
  S_ENDPGM 0
";
    assert_eq!(mir::body_text(&function), expected);
    assert_eq!(function.attributes.calling_conv, CallingConv::Kernel);
    assert!(function.properties.contains(Properties::IS_SSA | Properties::NO_PHIS));
    assert!(!function.properties.contains(Properties::NO_VREGS));
}

#[test]
fn every_kind_of_tie_is_filled_in() {
    let body = r#"
        %0:vgpr_32 = IMPLICIT_DEF
        %0 = V_FMAC_F32_e32 %0, %0, %0
        %0 = V_MOV_B32_e32 0, implicit $exec, implicit %0(tied-def 0)
        INLINEASM &"", 1, 1245194, def %0, 2147483657, %0"#;
    let function = &read(body).functions[0];
    let ties =
        |inst| function.operands(inst).iter().enumerate().find_map(|(at, o)| Some((at, o.reg()?.tied_def?)));
    let found: Vec<_> = function.all_insts().map(ties).collect();
    assert_eq!(found, [None, Some((3, 0)), Some((3, 0)), Some((5, 3))]);
}

#[test]
fn the_header_and_the_ir_are_understood() {
    let Module { functions, .. } = read(MODULE);
    let [callee, kernel] = &functions[..] else { panic!("expected two functions") };
    assert_eq!((callee.target.wave_size(), kernel.target.wave_size()), (64, 32));
    assert_eq!((callee.attributes.calling_conv, callee.attributes.os), (CallingConv::Fast, Os::Hsa));
    assert!(callee.attributes.local && callee.attributes.address_taken && !kernel.attributes.local);
    assert_eq!(kernel.attributes.get("memory"), Some("argmem: write"));
    assert_eq!(kernel.attributes.get("odd\"key"), Some(""));
    assert_eq!(kernel.info.argument_reg("workGroupIDX"), Some(Reg::sgpr(15)));

    let kinds: Vec<_> = callee.frame.objects.values().map(|object| (object.kind, object.fixed)).collect();
    let (dead, spill) = (SlotKind::Dead, SlotKind::Spill);
    assert_eq!(
        kinds,
        [(dead, false), (dead, false), (spill, false), (dead, true), (SlotKind::Default, true)]
    );
    assert_eq!(callee.operands(callee.all_insts().next().unwrap())[1], Operand::Slot(Slot::new(4)));
}

#[test]
fn the_output_keeps_what_passes_through_and_has_the_repairs() {
    let text = written(&read(MODULE));
    let kept = [
        "alignment: 256\n",
        "  mode: { ieee: false }\n",
        "{ id: 0, class: sreg_32, preferred-register: '$vcc_lo' }",
        "{ id: 1, class: vgpr_32, flags: [ WWM_REG ] }",
        "{ id: 1, type: default, offset: 4, alignment: 4, size: 4, isImmutable: true }",
        "name: 'a b', stack-id: sgpr-spill, debug-info-variable: '!8' }",
        "renamable $vgpr0 = V_MOV_B32_e32 %fixed-stack.1,",
    ];
    let repaired = [
        "    $vgpr1 = V_MOV_B32_e32 %stack.2,",
        "scavengeFI: '%stack.0.2'",
        "ATOMIC_FENCE 5, 2, debug-location !2\n",
        "implicit undef $vcc\n",
        "numKernargPreloadSGPRs: 13\n",
        "firstKernArgPreloadReg: { reg: '$sgpr2' }",
        "@\"llvm.amdgcn.the kernel.dynlds\" = external addrspace(3) global [0 x i8]",
    ];
    for piece in kept.into_iter().chain(repaired) {
        assert!(text.contains(piece), "no `{piece}` in:\n{text}");
    }
    for piece in ["@uncalled", "id: 2, class"] {
        assert!(!text.contains(piece), "`{piece}` in:\n{text}");
    }
    assert!(text.find("define internal fastcc") < text.find("define amdgpu_kernel"));
    assert_eq!(written(&read(&text)), text);
}

#[test]
fn changed_attributes_reach_only_their_function() {
    let mut module = read(MODULE);
    module.functions[1].attributes.set("amdgpu-agpr-alloc", "8,8");
    let text = written(&module);
    assert!(text.contains("local_unnamed_addr #2 !dbg !1 {"), "{text}");
    let group = r#"#2 = { nounwind memory(argmem: write) "odd\22key" "target-cpu"="gfx1100" "amdgpu-agpr-alloc"="8,8" }"#;
    assert!(text.contains(group), "{text}");
    assert_eq!(read(&text).functions[0].attributes.get("amdgpu-agpr-alloc"), None);
}

#[test]
fn a_function_built_in_memory_gets_a_stub() {
    let mut function = Function::new("built", Target::new("gfx1030", "+wavefrontsize64").unwrap());
    function.attributes.calling_conv = CallingConv::Kernel;
    let (block, address) = (function.append_block(), function.new_vreg(ClassId::SREG_64));
    let preserved = RegSet::of(&[Reg::vgpr(3), Reg::vgpr(4), Reg::sgpr(40)]);
    let (callee, mask) = (function.text.add("@helper"), function.custom_masks.push(preserved));
    let target = Operand::read(address).with(RegFlags::UNDEF);
    let operands =
        [Operand::def(Reg::RETURN_ADDRESS), target, Operand::Global(callee), Operand::CustomMask(mask)];
    function[block].insts = vec![function.build(op::SI_CALL, &operands)];

    let text = written(&function.into());
    assert!(
        text.contains("declare void @helper()") && text.contains(",$vgpr3_hi16,$vgpr3,$vgpr4_lo16,"),
        "{text}"
    );
    let again = &mir::read(&text, &ReadOptions::default()).unwrap().functions[0];
    assert_eq!((again.target.name(), again.target.wave_size()), ("gfx1030", 64));
    assert_eq!(again.attributes.calling_conv, CallingConv::Kernel);
    assert_eq!(again.custom_masks.values().collect::<Vec<_>>(), [&preserved]);
}

#[test]
fn named_barriers_are_counted_and_refused_as_mir() {
    let barriers =
        "@lds = addrspace(3) global [3 x target(\"amdgcn.named.barrier\", 0)] poison, !absolute_symbol !0
  !0 = !{i32 8396832, i32 8396833}";
    let module = read(&MODULE.replace("@lds = external addrspace(3) global [0 x i8]", barriers));
    let counts: Vec<_> =
        mir::named_barrier_counts(&module).iter().map(|&(f, count)| (&*f.name, count)).collect();
    assert_eq!(counts, [("the kernel", 4)]);
    assert!(mir::write(&module, &WriteOptions::default()).unwrap_err().message.contains("named barriers"));
    assert!(mir::write(&module, &WriteOptions { restores_named_barriers: true }).is_ok());
}

#[test]
fn line_ends_marks_comments_and_blank_lines_change_nothing() {
    let (ir, functions) = MODULE.split_at(MODULE.find("...\n").unwrap());
    let variants = [
        MODULE.replace('\n', "\r\n"),
        format!("\u{feff}{MODULE}"),
        format!("# a comment\n\n{MODULE}\n# another\n"),
        MODULE.trim_end().to_owned(),
        MODULE.lines().map(|line| format!("    {line}\n")).collect(),
        format!("{ir}{}", functions.replace('\n', "\n\n")),
        format!("{ir}{}", functions.replace('\n', "  \n# a comment\n")),
    ];
    let clean = written(&read(MODULE));
    for variant in variants {
        assert_eq!(written(&read(&variant)), clean, "from:\n{variant}");
    }
}

#[test]
fn a_file_cut_short_anywhere_is_refused() {
    for end in 0..MODULE.trim_end().len() {
        let error = mir::read(&MODULE[..end], &ReadOptions::default()).err();
        assert!(error.is_some_and(|error| error.offset.is_some_and(|at| at <= end)), "{}", &MODULE[..end]);
    }
}

#[test]
fn faults_in_a_body_have_their_line_and_cause() {
    let cases = [
        ("V_FROB 0", "unknown opcode `V_FROB`"),
        ("%1:vreg_65 = IMPLICIT_DEF", "unknown register class `vreg_65`"),
        ("%0:sreg_32 = IMPLICIT_DEF", "`%0` already has another class"),
        ("$vgpr1_vgpr3 = IMPLICIT_DEF", "unknown register `vgpr1_vgpr3`"),
        ("%1 = COPY %0", "COPY: `%1` has no class and no type"),
        ("$vgpr0 = COPY %0.sub1", "COPY: `%0` has no part `sub1`"),
        ("$vgpr0 = COPY %lost:vgpr_32", "COPY: `%lost` is used but never defined"),
        ("$vgpr0 = COPY 1", "COPY needs a register to copy"),
        (
            "$vgpr0 = V_MOV_B32_e32 1, 2",
            "V_MOV_B32_e32 has 2 explicit operands in LLVM 22, counting results, but 3 here",
        ),
        ("V_MOV_B32_e32 %0, 1", "V_MOV_B32_e32 needs a result as operand 0"),
        ("S_NOP %0", "S_NOP needs a constant as operand 0"),
        ("S_NOP 0, implicit %0(tied-def 7)", "S_NOP has a `tied-def` that doesn't tie a use to a definition"),
        ("%0 = PHI %0", "PHI needs pairs of a register and a block"),
        ("INLINEASM &\"\", 1, 1245194", "INLINEASM has operands that don't match their descriptors"),
        ("S_BRANCH %bb.4", "`%bb.4` isn't defined"),
        ("%0 = V_MOV_B32_e32 %stack.0", "`%stack.0` isn't declared"),
        ("%4000000000:vgpr_32 = IMPLICIT_DEF", "the number 4000000000 is too large for a file of this size"),
        ("S_NOP 99999999999999999999", "expected a number of at most 64 bits"),
        ("S_NOP 0 :: (load (s32", "a bracket or a string isn't closed"),
        ("S_NOP\u{a0}0", "expected an operand, found the character U+00A0"),
        ("bb.0:", "`%bb.0` is defined twice"),
    ];
    for (line, message) in cases {
        assert_eq!(
            fault(&format!("%0:vgpr_32 = IMPLICIT_DEF\n{line}\nS_ENDPGM 0\n")),
            format!("2: {message}")
        );
    }
    let many = format!("S_NOP 0{}", ", implicit $m0".repeat(mir::MAX_OPERANDS));
    assert_eq!(fault(&many), "1: S_NOP has more than the limit of 16384 operands");
}

#[test]
fn faults_in_a_header_have_their_line_and_cause() {
    let cases = [
        (
            "alignment:       256",
            "hasEHCatchret: false",
            "45: unknown key `hasEHCatchret`; this reads the MIR of LLVM 22 only",
        ),
        (
            "triple = \"amdgcn-amd-amdhsa",
            "datalayout = \"e-p:64:64-p1:64:64",
            "3: an older llc printed this file; this reads the MIR of LLVM 22 only",
        ),
        ("isEntryFunction: true", "isEntryFunction: 7", "52: `isEntryFunction` must be `true` or `false`"),
        ("id: 2, class: vgpr_32", "id: 2, class: gr32", "50: unknown register class `gr32`"),
        ("amdgcn-amd-amdhsa", "x86_64-linux", "3: the target is `x86_64-linux`, not `amdgcn`"),
        ("name:            callee", "name: other", "24: the LLVM IR doesn't define `other`"),
        ("size: 8, alignment: 4", "size: 8, alignment: 3", "31: `alignment` must be a power of two"),
    ];
    for (old, new, expected) in cases {
        assert_eq!(fault(&MODULE.replace(old, new)), expected);
    }
    let unknown = fault(&MODULE.replace("gfx1100", "gfx9999"));
    assert!(unknown.contains("gfx9999") && unknown.starts_with("21: "), "{unknown}");
}
