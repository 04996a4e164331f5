//! Makes up for what llc 22 loses or rejects when it reads the MIR that it prints.
//!
//! Several of the losses are silent: llc then finishes a program that is launched wrongly.

use super::embedded::{Definition, EmbeddedIr, symbol, symbol_at};
use super::source::line_at;
use crate::ir::{
    AnyReg, Argument, ArgumentPlace, Function, Inst, MachineInfo, Module, Operand, Os, Properties, RegFlags,
    RegOperand, SlotKind,
};
use crate::limits::Limits;
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::{Feature, File, Reg, RegSet};
use memchr::memmem;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// llc prints an object's id under this key of `machineFunctionInfo`, but reads it as a position in
/// the list of objects, which differs once a slot is gone. Without the key, a long branch that finds no
/// SGPRs overwrites the start of the frame. So we write `%stack.POSITION.ID`: llc reads the first
/// number, and we read the last.
pub(super) const EMERGENCY_SLOT_KEY: &str = "scavengeFI";

/// Whether `reg` stands for a register that instruction selection has yet to choose.
pub(super) fn is_placeholder(reg: Reg) -> bool {
    matches!(reg, Reg::PRIVATE_RSRC_REG | Reg::SP_REG | Reg::FP_REG)
}

/// The scratch descriptor that llc is going to choose, for code that still names its placeholder,
/// which the verifier rejects.
fn scratch_descriptor(function: &Function) -> Option<Reg> {
    let (info, frame) = (&function.info, &function.frame);
    let needs_stack = frame.has_calls || frame.objects.values().any(|object| object.kind != SlotKind::Dead);
    let preloaded = info.argument_reg("privateSegmentBuffer").filter(|_| needs_stack);
    info.scratch_rsrc_reg.or(preloaded).or_else(|| Limits::of(function).budget.highest_sgprs(4))
}

/// The stack pointer that llc is going to choose, likewise.
fn stack_pointer(function: &Function) -> Option<Reg> {
    let is_free = |reg: &Reg| function.live_ins.iter().all(|(input, _)| input != reg);
    let mut choices = std::iter::once(Reg::STACK_POINTER).chain((0..File::Sgpr.capacity()).map(Reg::sgpr));
    function.info.stack_ptr_offset_reg.or_else(|| choices.find(is_free))
}

/// MIR links a stack object to its alloca by name, and llc crashes when it merges one that has none.
/// Without its lifetime markers the object keeps a place of its own.
pub(super) fn is_unreadable_lifetime(function: &Function, inst: Inst) -> bool {
    matches!(function.opcode(inst), op::LIFETIME_START | op::LIFETIME_END)
        && matches!(function.operands(inst), &[Operand::Slot(slot)] if function.frame.objects[slot].name.is_empty())
}

/// llc can't parse `mmra`. A fence without it is stronger, which is safe.
pub(super) fn readable_annotations(annotations: &str) -> impl Iterator<Item = &str> {
    annotations.split(", ").filter(|annotation| !annotation.starts_with("mmra "))
}

/// The changes to one function's register operands.
pub(super) struct OperandRepairs {
    /// Registers that llc reserves on reading the function. Its verifier forbids `renamable` on them.
    reserved: RegSet,
    reserves_vgprs: bool,
    scratch_descriptor: Option<Reg>,
    stack_pointer: Option<Reg>,
}

impl OperandRepairs {
    /// `info` is the result of [`machine_info`].
    pub fn of(info: &MachineInfo) -> Self {
        let mut reserved = RegSet::of(&info.wwm_reserved_regs);
        info.vgpr_for_agpr_copy.into_iter().for_each(|reg| reserved.insert(reg));
        Self {
            reserves_vgprs: !reserved.is_empty(),
            reserved,
            scratch_descriptor: info.scratch_rsrc_reg,
            stack_pointer: info.stack_ptr_offset_reg,
        }
    }

    #[inline]
    pub fn apply(&self, opcode: Opcode, operand: &mut RegOperand) {
        let AnyReg::Phys(reg) = operand.reg else { return };
        if self.reserves_vgprs && self.reserved.overlaps(reg) {
            operand.flags -= RegFlags::RENAMABLE;
        }
        if reg.file() != File::Special {
            return;
        }
        match reg {
            Reg::PRIVATE_RSRC_REG => operand.reg = self.scratch_descriptor.unwrap_or(reg).into(),
            Reg::SP_REG => operand.reg = self.stack_pointer.unwrap_or(reg).into(),
            _ => {}
        }
        // The parser wants an opcode's own operand to be `$vcc`, and narrows it again in wave32.
        if reg == Reg::VCC_LO && operand.is_implicit() {
            let own = if operand.is_def() { opcode.implicit_defs() } else { opcode.implicit_uses() };
            if own.contains(&Reg::VCC) {
                operand.reg = Reg::VCC.into();
            }
        }
    }
}

/// The `machineFunctionInfo` from which llc counts the user SGPRs that the function really has.
pub(super) fn machine_info(function: &Function, names_placeholders: bool) -> MachineInfo {
    const PRELOAD: &str = "firstKernArgPreloadReg";
    const USER_INPUTS: [&str; 7] = [
        "privateSegmentBuffer",
        "dispatchPtr",
        "queuePtr",
        "kernargSegmentPtr",
        "dispatchID",
        "flatScratchInit",
        "implicitBufferPtr",
    ];
    let mut info = function.info.clone();
    let attributes = &function.attributes;
    if names_placeholders {
        info.scratch_rsrc_reg =
            (!function.target.uses_flat_scratch()).then(|| scratch_descriptor(function)).flatten();
        info.stack_ptr_offset_reg = stack_pointer(function);
    }
    // llc would count a callable function's scratch descriptor as user SGPRs, which PAL's metadata shows.
    if attributes.os == Os::Pal && !info.is_entry_function {
        info.arguments.clear();
    }
    // The padding before the workgroup IDs has no key. Preloaded arguments count as user SGPRs too,
    // and mean nothing else on the processors that pad.
    if attributes.calling_conv.is_kernel()
        && function.target.has(Feature::USER_SGPR_INIT16_BUG)
        && info.argument_reg(PRELOAD).is_none()
        && let Some(first_system) = info.argument_reg("workGroupIDX").filter(|reg| reg.file() == File::Sgpr)
    {
        let counted: u16 =
            USER_INPUTS.iter().filter_map(|name| info.argument_reg(name)).map(Reg::dwords).sum();
        if first_system.index() > counted {
            info.num_kernarg_preload_sgprs = u32::from(first_system.index() - counted);
            let place = ArgumentPlace::Reg(Reg::sgpr(counted));
            info.arguments.push(Argument { name: PRELOAD.into(), place, mask: None });
        }
    }
    info
}

/// The definition, if any, to put in each place where the IR has one.
///
/// llc prints machine functions callees first, but resumes in the order of the IR, and leaves a
/// caller's register counts as expressions if its callee comes later. It would also emit an empty
/// function for one that it passed over.
pub(super) fn definition_order<'a>(
    ir: &'a EmbeddedIr,
    module: &'a Module,
) -> impl Iterator<Item = (Range<usize>, Option<(&'a Definition, &'a Function)>)> {
    let mut placed = FxHashSet::default();
    let defined =
        module.functions.iter().filter_map(|function| Some((ir.definition(&function.name)?, function)));
    let defined: Vec<_> = defined.filter(|(definition, _)| placed.insert(definition.range.start)).collect();
    let places = ir
        .definitions
        .iter()
        .filter(move |found| found.is_unreachable || placed.contains(&found.range.start));
    let mut defined = defined.into_iter();
    places.map(move |place| (place.range.clone(), defined.next()))
}

/// The global variables whose line has `marker`: each one's name with its `@`, and the rest of the line.
fn globals_with<'a>(ir: &'a EmbeddedIr, marker: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let lines = ir.globals.iter().map(|&start| line_at(ir.text(), start));
    lines
        .map(|line| line.split_at(1 + symbol_at(&line[1..]).len()))
        .filter(move |(_, rest)| rest.contains(marker))
}

fn mentions(ir: &EmbeddedIr, function: &Function, global: &str) -> bool {
    let code = ir.definition(&function.name).map_or("", |definition| &ir.text()[definition.range.clone()]);
    memmem::find_iter(code.as_bytes(), global).any(|at| symbol_at(&code[at + 1..]) == &global[1..])
}

/// Declarations that keep `hidden_dynamic_lds_size` among the arguments of kernels that use dynamic LDS.
pub(super) fn dynamic_lds_markers<'a>(
    ir: &EmbeddedIr,
    functions: impl Iterator<Item = &'a Function>,
) -> Vec<String> {
    let arrays: Vec<_> = globals_with(ir, "addrspace(3) global [0 x ").map(|(name, _)| name).collect();
    let needs_one = |function: &&Function| {
        function.attributes.os == Os::Hsa
            && function.attributes.calling_conv.is_kernel()
            // GlobalISel doesn't ask for the argument.
            && !function.properties.contains(Properties::LEGALIZED)
            && arrays.iter().any(|array| mentions(ir, function, array))
    };
    let names = functions.filter(needs_one).map(|kernel| format!("llvm.amdgcn.{}.dynlds", kernel.name));
    let markers =
        names.map(|name| format!("@{}", symbol(&name))).filter(|marker| !arrays.contains(&&**marker));
    markers.map(|marker| format!("{marker} = external addrspace(3) global [0 x i8]")).collect()
}

/// The functions that use named barriers, each with the highest barrier number that it uses.
///
/// MIR has no key for this, so llc resumes with 0.
pub fn named_barrier_counts(module: &Module) -> Vec<(&Function, u32)> {
    let Some(ir) = module.llvm_ir.as_deref() else { return Vec::new() };
    let barriers = globals_with(ir, "target(\"amdgcn.named.barrier\"");
    let barriers: Vec<_> =
        barriers.filter_map(|(name, rest)| Some((name, last_barrier(ir, rest)?))).collect();
    let highest = |function| {
        barriers.iter().filter(|(name, _)| mentions(ir, function, name)).map(|&(_, last)| last).max()
    };
    module.functions.iter().filter_map(|function| Some((function, highest(function)?))).collect()
}

/// The number of the last barrier in a global that is one barrier or an array of them.
fn last_barrier(ir: &EmbeddedIr, declaration: &str) -> Option<u32> {
    let leading_number =
        |text: &str| text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<u32>().ok();
    let node = leading_number(declaration.split_once("!absolute_symbol !")?.1)?;
    let address = leading_number(ir.text().split_once(&format!(" !{node} = !{{i32 "))?.1)?;
    let (ty, _) = declaration.split_once("target(")?;
    let count = ty.split('[').skip(1).filter_map(leading_number).fold(1, u32::saturating_mul);
    // Bits 4 to 8 of its address are the number of the first.
    (address >> 4 & 0x1f).checked_add(count)?.checked_sub(1)
}
