//! Saves the callee-saved SGPRs and the return address that a function overwrites.

use super::bank::{Home, Homes};
use super::edits::{Edits, Turn};
use super::notes::{Note, Notes, What};
use crate::Result;
use crate::ir::{AnyReg, Function, Inst, Operand};
use crate::report::Cause;
use amdgpu_opcodes::{Flags, op};
use amdgpu_regs::{ClassId, File, Reg, RegSet};

/// Copies each of `preserved` that the function overwrites, itself or through a call that clobbers
/// `clobbered`, to the lane bank on entry, and back before each return. `spare` are the other usable SGPRs.
#[inline(never)]
pub fn save_scalars(
    function: &mut Function,
    homes: &mut Homes,
    notes: &mut Notes,
    preserved: &RegSet,
    clobbered: &RegSet,
    spare: &RegSet,
) -> Result<Edits> {
    let mut edits = Edits::default();
    let mut written = *clobbered;
    let mut exits = Vec::new();
    for &block in &function.layout {
        for (position, &inst) in (0u32..).zip(&function[block].insts) {
            written.extend(
                function
                    .reg_operands(inst)
                    .filter(|operand| operand.is_def())
                    .filter_map(|operand| operand.phys()),
            );
            if function.opcode(inst).has(Flags::RETURN) {
                exits.push((block, position.min(function.first_terminator(block) as u32), inst));
            }
        }
    }
    let mut saved = (written & *preserved).only(File::Sgpr);
    for &(_, _, exit) in &exits {
        // What a return names implicitly is its result or a tail call's argument.
        let passed = function
            .reg_operands(exit)
            .filter(|operand| operand.is_implicit())
            .filter_map(|operand| operand.phys());
        passed.filter(|&reg| !Reg::RETURN_ADDRESS.contains(reg)).for_each(|reg| saved.remove(reg));
    }
    if exits.is_empty() || saved.is_empty() {
        return Ok(edits);
    }
    for &(block, position, exit) in &exits {
        if let Some(copy) = move_operand_aside(function, exit, &saved, spare)? {
            edits.insert(block, position, Turn::Last, copy);
        }
    }
    let entry = function.layout[0];
    for reg in saved.iter() {
        let slot = homes.new_vreg(function, ClassId::SGPR_32, Home::Lane);
        let mut add = |function: &mut Function, what: What, to: AnyReg, from: AnyReg| {
            let inst = function.new_inst(op::COPY, &[Operand::def(to), Operand::read(from)]);
            notes.push(Note { inst, what, cause: Cause::CalleeSaved, trigger: None, part: None });
            inst
        };
        edits.insert(entry, 0, Turn::AfterPrevious, add(function, What::Store, slot.into(), reg.into()));
        for &(block, position, _) in &exits {
            edits.insert(block, position, Turn::Last, add(function, What::Load, reg.into(), slot.into()));
        }
        if !function[entry].live_ins.iter().any(|live_in| live_in.reg.contains(reg)) {
            function[entry].live_ins.push(reg.into());
        }
    }
    Ok(edits)
}

/// Gives the explicit operand of `exit` another register if restoring `saved` would overwrite it.
fn move_operand_aside(
    function: &mut Function,
    exit: Inst,
    saved: &RegSet,
    spare: &RegSet,
) -> Result<Option<Inst>> {
    let Some(reg) =
        function.operands(exit).first().and_then(|operand| operand.phys()).filter(|&reg| saved.overlaps(reg))
    else {
        return Ok(None);
    };
    let aside = spare
        .iter_file(File::Sgpr)
        .map(|first| Reg::new(File::Sgpr, first.index(), reg.dwords()))
        .find(|&aside| {
            aside.index().is_multiple_of(reg.dwords())
                && spare.contains(aside)
                && !function.reads(exit, aside)
        });
    let aside = aside.ok_or_else(|| function.error_at(exit, "no SGPR is left for its operand"))?;
    function.operands_mut(exit)[0] = Operand::read(aside);
    Ok(Some(function.build_for(exit, op::COPY, &[Operand::def(aside), Operand::read(reg)])))
}
