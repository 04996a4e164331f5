//! What callers may assume of their callees.

use amdgpu_passes::calls::{CallGraph, callee_saved};
use amdgpu_passes::ir::{Function, Module};
use amdgpu_passes::mir::{body_text, read_function};
use amdgpu_passes::{Exit, frames};
use amdgpu_regs::{Reg, RegSet};

fn function(name: &str, body: &str) -> Function {
    let mut function = read_function(body, "gfx900", "").unwrap();
    function.name = name.into();
    function
}

fn caller(name: &str, callee: &str) -> Function {
    function(name, &format!("$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, @{callee}, csr_amdgpu\nSI_RETURN"))
}

/// A callee that writes one caller-saved and one callee-saved VGPR.
fn leaf(internal: bool) -> Function {
    let mut leaf = function("leaf", "$vgpr1 = V_MOV_B32_e32 0\n$vgpr40 = V_MOV_B32_e32 0\nSI_RETURN");
    leaf.attributes.local = internal;
    leaf.attributes.set("norecurse", "");
    leaf
}

/// Takes functions that are already allocated as far as `exit`.
fn lower(functions: Vec<Function>, exit: Exit) -> Vec<Function> {
    let mut module = Module::from(functions);
    let mut graph = CallGraph::new(&module, exit);
    for index in graph.levels().into_iter().flatten() {
        let function = &mut module.functions[index];
        graph.prepare(index, function);
        if exit != Exit::Regalloc {
            frames::lower_frame(function, &frames::Options::default()).unwrap();
        }
        graph.record(index, function);
    }
    module.functions
}

fn mask(function: &Function) -> RegSet {
    let mut operands = function.all_insts().flat_map(|inst| function.operands(inst));
    operands.find_map(|&operand| function.preserved_by(operand)).unwrap()
}

/// Whether the first function's call preserves v1, v2, v40 and v41.
fn preserved(functions: Vec<Function>, exit: Exit) -> [bool; 4] {
    let mask = mask(&lower(functions, exit)[0]);
    [1, 2, 40, 41].map(|index| mask.contains(Reg::vgpr(index)))
}

#[test]
fn callees_come_first_and_a_cycle_is_cut_once() {
    let functions = vec![caller("a", "b"), caller("b", "c"), caller("c", "b"), caller("d", "elsewhere")];
    assert_eq!(CallGraph::new(&Module::from(functions), Exit::Full).levels(), [vec![2, 3], vec![1], vec![0]]);
}

#[test]
fn a_caller_gets_what_a_lowered_callee_leaves_alone() {
    assert_eq!(preserved(vec![caller("f", "leaf"), leaf(false)], Exit::Full), [false, true, true, true]);
    assert_eq!(
        preserved(vec![caller("f", "g"), caller("g", "leaf"), leaf(false)], Exit::Full),
        [false, true, true, true]
    );
}

#[test]
fn the_convention_holds_where_the_callee_may_still_change() {
    const CONVENTION: [bool; 4] = [false, false, true, true];
    assert_eq!(preserved(vec![caller("f", "leaf"), leaf(false)], Exit::Regalloc), CONVENTION);
    let mut weak = leaf(false);
    weak.attributes.replaceable = true;
    assert_eq!(preserved(vec![caller("f", "leaf"), weak], Exit::Full), CONVENTION);
    assert_eq!(preserved(vec![caller("f", "f")], Exit::Full), CONVENTION);
}

#[test]
fn an_internal_callee_saves_nothing_and_its_caller_knows() {
    assert_eq!(preserved(vec![caller("f", "leaf"), leaf(true)], Exit::Regalloc), [false, false, false, true]);
    let lowered = lower(vec![caller("f", "leaf"), leaf(true)], Exit::Full);
    assert!(!mask(&lowered[0]).contains(Reg::vgpr(40)));
    assert!(
        body_text(&lowered[0]).contains("BUFFER_STORE_DWORD_OFFSET $vgpr40"),
        "the caller owes it to its own"
    );
    assert!(!body_text(&lowered[1]).contains("BUFFER_STORE"));
}

#[test]
fn a_callee_that_is_reached_in_another_way_keeps_the_convention() {
    let mut pointed_at = leaf(true);
    pointed_at.attributes.address_taken = true;
    let tail_caller = function("f", "SI_TCRETURN undef $sgpr4_sgpr5, @leaf, 0, csr_amdgpu");
    for functions in [vec![caller("f", "leaf"), pointed_at], vec![tail_caller, leaf(true)]] {
        assert!(callee_saved(&lower(functions, Exit::Full)[1]).contains(Reg::vgpr(40)));
    }
}

#[test]
fn a_callee_that_may_need_a_long_branch_clobbers_the_free_sgprs() {
    let body = |assembly| {
        format!("bb.0:\nS_CBRANCH_EXECZ %bb.2\nbb.1:\nINLINEASM &\"{assembly}\", 1\nbb.2:\nSI_RETURN")
    };
    let keeps_s8 = |assembly| {
        mask(&lower(vec![caller("f", "g"), function("g", &body(assembly))], Exit::Full)[0])
            .contains(Reg::sgpr(8))
    };
    assert!(keeps_s8("s_nop 0") && !keeps_s8(".space 140000"));
}
