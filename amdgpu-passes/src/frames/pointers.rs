//! The stack, frame and base pointers: which of them a function has, and what its objects are addressed from.

use super::survey::Survey;
use crate::Result;
use crate::ir::Function;
use crate::limits::{frame_pointer, has_dynamic_objects, realigns_stack};
use amdgpu_regs::{CallingConv, Reg, RegSet, Target};

/// The pointers of one function.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pointers {
    /// The stack pointer, if it has a value.
    pub stack: Option<Reg>,
    /// The frame pointer, if it is set up.
    pub frame: Option<Reg>,
    /// The incoming stack pointer, in a realigned frame.
    pub base: Option<Reg>,
    /// What objects are addressed from; `None` where the frame starts at address 0.
    pub objects: Option<Reg>,
    /// The register that is reserved as the stack pointer, if nothing needs it.
    pub idle_stack_pointer: Option<Reg>,
}

impl Pointers {
    /// The pointers of `function`, but for the base pointer. `has_frame` tells whether it has a stack object.
    pub fn of(function: &Function, survey: &Survey, has_frame: bool) -> Result<Self> {
        let info = &function.info;
        let required = |reg: Option<Reg>, name: &str| {
            reg.map(Some)
                .ok_or_else(|| function.error(format_args!("the frame needs a register for `{name}`")))
        };
        let named = |reg: &Reg| survey.named.overlaps(*reg);
        let mut pointers = Self::default();
        if !is_bottom_of_stack(function) {
            if has_frame || function.frame.has_calls {
                pointers.stack = required(info.stack_ptr_offset_reg, "stackPtrOffsetReg")?;
            }
            if has_frame_pointer(function, has_frame) {
                pointers.stack = required(info.stack_ptr_offset_reg, "stackPtrOffsetReg")?;
                pointers.frame = required(info.frame_offset_reg, "frameOffsetReg")?;
            }
            pointers.objects = pointers.frame.or(pointers.stack);
            return Ok(pointers);
        }
        if function.frame.has_calls || has_dynamic_objects(function) {
            pointers.stack = required(info.stack_ptr_offset_reg, "stackPtrOffsetReg")?;
        } else {
            pointers.idle_stack_pointer = info.stack_ptr_offset_reg;
        }
        if reserves_room_for_vgprs(function) {
            pointers.frame = required(info.frame_offset_reg, "frameOffsetReg")?;
            pointers.objects = pointers.frame;
        } else {
            pointers.frame =
                info.frame_offset_reg.filter(|reg| named(reg) || has_frame_pointer(function, has_frame));
        }
        Ok(pointers)
    }
}

/// What the stack objects of a function whose frame is lowered are addressed from. `None` stands for
/// address 0, where the frames of kernels, shaders and chain functions start.
#[doc(alias = "getFrameRegister")]
pub fn frame_register(function: &Function) -> Option<Reg> {
    if is_bottom_of_stack(function) {
        function.info.frame_offset_reg.filter(|_| reserves_room_for_vgprs(function))
    } else if has_frame_pointer(function, function.frame.stack_size != 0) {
        function.info.frame_offset_reg
    } else {
        function.info.stack_ptr_offset_reg
    }
}

fn has_frame_pointer(function: &Function, has_frame: bool) -> bool {
    let makes_calls = function.frame.has_calls;
    let asked = match function.attributes.get("frame-pointer") {
        Some("all") => true,
        Some(policy) => policy.starts_with("non-leaf") && makes_calls,
        None => false,
    };
    let moves_stack_pointer =
        has_dynamic_objects(function) || (makes_calls && has_frame && !is_bottom_of_stack(function));
    asked || moves_stack_pointer || function.frame.frame_address_taken || realigns_stack(function)
}

/// Whether no other frame lies below the function's.
pub(super) fn is_bottom_of_stack(function: &Function) -> bool {
    function.attributes.calling_conv.is_entry() || function.attributes.calling_conv.is_chain()
}

/// Gives a function with dynamic objects the frame pointer that allocation has left free, if it states none.
/// Its stack pointer has no known value, so this is the one register that frame code can always use and put back.
pub(super) fn state_frame_pointer(function: &mut Function) {
    let info = &function.info;
    let Some(pointer) = frame_pointer(function).filter(|_| info.frame_offset_reg.is_none()) else { return };
    let roles = [
        info.stack_ptr_offset_reg,
        info.scratch_rsrc_reg,
        info.sgpr_for_exec_copy,
        info.long_branch_reserved_reg,
    ];
    if !(Survey::of(function).named | roles.into_iter().flatten().collect::<RegSet>()).overlaps(pointer) {
        function.info.frame_offset_reg = Some(pointer);
    }
}

/// Whether a context switch may save the function's dynamic VGPRs below its frame.
pub(super) fn reserves_room_for_vgprs(function: &Function) -> bool {
    let conv = function.attributes.calling_conv;
    function.info.dynamic_vgpr_block_size != 0 && (conv.is_kernel() || conv == CallingConv::Cs)
}

/// How far a pointer moves for one byte of each lane. With buffer scratch, pointers count the whole wave's bytes.
pub(super) fn pointer_scale(target: &Target) -> i64 {
    if target.uses_flat_scratch() { 1 } else { target.wave_size().into() }
}
