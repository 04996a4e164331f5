//! Tells MIR that llc printed at another point from the allocator's input.

use crate::Result;
use crate::ir::{Function, Inst, Module, Properties, RegFlags};
use amdgpu_opcodes::Flags;

/// Fails if llc printed `module` clearly before or after `-stop-before=greedy,0`.
///
/// Lowering earlier MIR would skip passes of llc that the code needs. Hand-written MIR always passes.
pub fn expect_allocator_input(module: &Module) -> Result<()> {
    if module.llvm_ir.as_ref().is_some_and(|ir| ir.is_from_llc()) {
        module.functions.iter().try_for_each(expect_stage)?;
    }
    Ok(())
}

fn expect_stage(function: &Function) -> Result<()> {
    let wrong =
        |stage: &str| format!("this MIR is {stage}; lowering takes that of `llc -stop-before=greedy,0`");
    if function.properties.contains(Properties::IS_SSA) {
        let generic = function.all_insts().find(|&inst| function.opcode(inst).has(Flags::GENERIC));
        return Err(match generic {
            Some(inst) => function.error_at(inst, wrong("from before instruction selection")),
            None => function.error(wrong("still in SSA form")),
        });
    }
    // Only an allocator marks a register so.
    let is_allocated =
        |&inst: &Inst| function.reg_operands(inst).any(|reg| reg.flags.contains(RegFlags::RENAMABLE));
    function
        .all_insts()
        .find(is_allocated)
        .map_or(Ok(()), |inst| Err(function.error_at(inst, wrong("already allocated"))))
}
