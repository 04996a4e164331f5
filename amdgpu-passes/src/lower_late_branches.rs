//! Lowers the control flow that depends on the final order of the blocks.
//!
//! Needs physical registers, true live-in lists and a layout that will not change. Guarantees that no
//! branch leads to the next block, and that no early termination, chain call or return to an epilog
//! is left but a return that ends the function. Edges and live-ins stay true, so any analysis of the
//! graph can be made afresh.

use crate::Result;
use crate::ir::{Block, BlockData, Edge, Function, Inst, Operand, RegFlags};
use crate::limits::Limits;
use crate::live_regs::LiveRegs;
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::{CallingConv, Feature, Generation, Reg, RegSet};

const EXPORT_COLOR: i64 = 0;
const EXPORT_DEPTH: i64 = 8;
const EXPORT_NULL: i64 = 9;

/// Runs the pass on `function`.
#[doc(alias = "SILateBranchLowering")]
pub fn lower_late_branches(function: &mut Function) -> Result<()> {
    let mut terminates_early = false;
    for index in 0..function.layout.len() {
        let block = function.layout[index];
        let next = function.layout.get(index + 1).copied();
        if let Some(position) =
            function[block].insts.iter().rposition(|&inst| !function.opcode(inst).is_debug())
        {
            let last = function[block].insts[position];
            match function.opcode(last) {
                op::S_BRANCH
                    if next.is_some()
                        && function.operands(last).first().and_then(|to| to.block()) == next =>
                {
                    function[block].insts.remove(position);
                }
                op::SI_CS_CHAIN_TC_W32
                | op::SI_CS_CHAIN_TC_W64
                | op::SI_CS_CHAIN_TC_W32_DVGPR
                | op::SI_CS_CHAIN_TC_W64_DVGPR => expand_chain_call(function, block, position)?,
                _ => {}
            }
        }
        terminates_early |= function[block].insts.iter().any(|&inst| is_early_termination(function, inst));
    }
    if terminates_early {
        lower_early_terminations(function);
    }
    lower_returns_to_epilog(function);
    Ok(())
}

fn is_early_termination(function: &Function, inst: Inst) -> bool {
    function.opcode(inst) == op::SI_EARLY_TERMINATE_SCC0
}

fn for_wave(function: &Function, wave32: Opcode, wave64: Opcode) -> Opcode {
    if function.target.is_wave32() { wave32 } else { wave64 }
}

/// Sets EXEC and jumps. With dynamic VGPRs, a failed allocation picks the fallback callee and mask.
#[doc(alias = "expandChainCall")]
fn expand_chain_call(function: &mut Function, block: Block, position: usize) -> Result<()> {
    /// The address, the callee's symbol and the stack adjustment.
    const CALL_OPERANDS: usize = 3;
    let call = function[block].insts[position];
    let mut operands = function.operands(call).to_vec();
    let explicit = function.opcode(call).operands().len();
    // A register may now be read twice, so no read can be its last.
    let unmarked = |operand: &Operand| operand.phys().map_or(*operand, Operand::read);
    let arguments: Vec<Operand> = operands.iter().take(explicit).map(unmarked).collect();
    let exec = Operand::def(function.target.exec());
    let setup = match (&arguments[..], arguments.first().and_then(|address| address.phys())) {
        (&[_, _, _, mask], _) => {
            vec![function.build_for(call, for_wave(function, op::S_MOV_B32, op::S_MOV_B64), &[exec, mask])]
        }
        (&[callee, _, _, mask, vgprs, fallback_mask, fallback], Some(address)) => {
            let select_mask = for_wave(function, op::S_CSELECT_B32, op::S_CSELECT_B64);
            let mut setup = vec![
                function.build_for(call, op::S_ALLOC_VGPR, &[vgprs]),
                function.build_for(call, op::S_CSELECT_B64, &[Operand::def(address), callee, fallback]),
                function.build_for(call, select_mask, &[exec, mask, fallback_mask]),
            ];
            if [mask, fallback_mask].iter().any(|mask| mask.phys().is_some_and(|reg| reg.overlaps(address))) {
                setup.swap(1, 2);
            }
            setup
        }
        _ => return Err(function.error_at(call, "these are not the operands of an allocated chain call")),
    };
    operands.drain(CALL_OPERANDS..arguments.len());
    function.set_operands(call, &operands);
    function[call].opcode = op::SI_TCRETURN_CHAIN;
    function[block].insts.splice(position..position, setup);
    Ok(())
}

/// Turns each early termination into a branch to one new block that ends the wave.
fn lower_early_terminations(function: &mut Function) {
    let exit = function.blocks.push(BlockData::default());
    function[exit].insts = end_program(function);
    let reserved = Limits::of(function).reserved;
    for block in std::mem::take(&mut function.layout) {
        function.layout.push(block);
        if function.attributes.calling_conv == CallingConv::Gs {
            // A geometry shader must go on to send its messages.
            let mut insts = std::mem::take(&mut function[block].insts);
            insts.retain(|&inst| !is_early_termination(function, inst));
            function[block].insts = insts;
        } else if function[block].insts.iter().any(|&inst| is_early_termination(function, inst)) {
            branch_to_exit(function, block, exit, &reserved);
        }
    }
    function.layout.push(exit);
}

/// Lowers the early terminations of `block`, and appends the blocks split off it to the layout.
#[doc(alias = "earlyTerm")]
fn branch_to_exit(function: &mut Function, block: Block, exit: Block, reserved: &RegSet) {
    let first_split = function.layout.len();
    let mut live = LiveRegs::live_out(function, block);
    for position in (0..function[block].insts.len()).rev() {
        let inst = function[block].insts[position];
        if is_early_termination(function, inst) {
            function[block].insts[position] =
                function.build_for(inst, op::S_CBRANCH_SCC0, &[Operand::Block(exit)]);
            if function[block]
                .insts
                .get(position + 1)
                .is_some_and(|&next| !function.opcode(next).is_terminator())
            {
                let rest = BlockData {
                    insts: function[block].insts.split_off(position + 1),
                    succs: std::mem::take(&mut function[block].succs),
                    live_ins: live.to_live_ins(function, reserved),
                    label: name_only(function, block),
                };
                let rest = function.blocks.push(rest);
                function.layout.push(rest);
                add_edge(function, block, rest);
            }
            add_edge(function, block, exit);
        }
        live.step_back(function, inst);
    }
    function.layout[first_split..].reverse();
}

/// The label of `block` without its attributes, such as an alignment.
fn name_only(function: &mut Function, block: Block) -> crate::ir::Text {
    let label = function.text.get(function[block].label);
    let name =
        label.strip_suffix(')').and_then(|label| label.rsplit_once(" (")).map_or(label, |(name, _)| name);
    let name = name.to_owned();
    function.text.add(name)
}

/// Adds an edge that takes nothing from the probabilities of the others.
fn add_edge(function: &mut Function, from: Block, to: Block) {
    let succs = &mut function[from].succs;
    if succs.iter().all(|edge| edge.to != to) {
        succs.push(Edge { to, probability: succs.first().and_then(|edge| edge.probability).map(|_| 0) });
    }
}

/// Turns all lanes off, makes the export that the hardware waits for, if any, and ends the wave.
#[doc(alias = "generateEndPgm")]
fn end_program(function: &mut Function) -> Vec<Inst> {
    let target = function.target;
    let mov = for_wave(function, op::S_MOV_B32, op::S_MOV_B64);
    let mut insts = vec![function.build(mov, &[Operand::def(target.exec()), Operand::Imm(0)])];
    let exports = |key, default| function.attributes.get(key).map_or(default, |value| value.trim() != "0");
    let (color, depth) = (exports("amdgpu-color-export", true), exports("amdgpu-depth-export", false));
    let always_exports = target.generation() < Generation::Gfx10;
    if function.attributes.calling_conv == CallingConv::Ps && (color || depth || always_exports) {
        let to = match (target.has(Feature::GFX11_INSTS), color) {
            (false, _) => EXPORT_NULL,
            (true, true) => EXPORT_COLOR,
            (true, false) => EXPORT_DEPTH,
        };
        let nothing = Operand::read(Reg::vgpr(0)).with(RegFlags::UNDEF);
        let [to, valid_mask, compressed, channels] = [to, 1, 0, 0].map(Operand::Imm);
        let operands = [to, nothing, nothing, nothing, nothing, valid_mask, compressed, channels];
        insts.push(function.build(op::EXP_DONE, &operands));
    }
    insts.push(function.build(op::S_ENDPGM, &[Operand::Imm(0)]));
    insts
}

/// The epilog is appended to the function's code, so a return that isn't at its very end jumps there.
fn lower_returns_to_epilog(function: &mut Function) {
    let returns = function.layout.iter().filter_map(|&block| {
        let position = function[block].insts.iter().rposition(|&inst| !function.opcode(inst).is_debug())?;
        (function.opcode(function[block].insts[position]) == op::SI_RETURN_TO_EPILOG)
            .then_some((block, position))
    });
    let returns: Vec<(Block, usize)> = returns.collect();
    if returns.iter().all(|(block, _)| function.layout.last() == Some(block)) {
        return;
    }
    let end = function.append_block();
    for (block, position) in returns {
        let inst = function[block].insts[position];
        function[block].insts[position] = function.build_for(inst, op::S_BRANCH, &[Operand::Block(end)]);
        add_edge(function, block, end);
    }
}
