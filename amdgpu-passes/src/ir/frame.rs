//! A function's stack objects. Sizes and offsets are in bytes per lane.

use super::{Slot, Text};
use amdgpu_regs::Reg;
use cranelift_entity::PrimaryMap;

/// MIR's `frameInfo`, `fixedStack` and `stack`.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The objects, fixed ones too.
    pub objects: PrimaryMap<Slot, StackObject>,
    /// The size of the frame, once it is laid out.
    pub stack_size: u32,
    /// The largest alignment of an object; 0 and 1 both mean none.
    pub max_align: u32,
    /// Whether the function moves the stack pointer.
    pub adjusts_stack: bool,
    /// Whether it makes a call that returns.
    pub has_calls: bool,
    /// Whether it makes a tail call.
    pub has_tail_call: bool,
    /// Whether it asks for its frame's address.
    pub frame_address_taken: bool,
    /// The room for the stack arguments of its largest call, once known.
    pub max_call_frame_size: Option<u32>,
    /// The size of the block of objects that have a `local_offset`.
    pub local_frame_size: u32,
    /// Whether the objects list all saved registers.
    pub callee_saved_info_valid: bool,
    /// The lines of `frameInfo` that pass through.
    pub other_keys: Text,
}

/// What a stack object is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SlotKind {
    /// An alloca or a stack argument.
    #[default]
    Default,
    /// Spilled or saved registers.
    Spill,
    /// A dynamic alloca.
    VariableSized,
    /// No longer used: it takes no room and is not written out.
    Dead,
}

/// One stack object.
#[derive(Clone, Debug, Default)]
pub struct StackObject {
    /// What it is for.
    pub kind: SlotKind,
    /// Whether its offset is set by the calling convention.
    pub fixed: bool,
    /// The name of its alloca.
    pub name: Text,
    /// Its offset in the frame.
    pub offset: i64,
    /// Its size.
    pub size: u32,
    /// Its alignment.
    pub align: u32,
    /// Its offset in the block of local objects, if an earlier pass has set one.
    pub local_offset: Option<i64>,
    /// The callee-saved register that it holds.
    pub callee_saved: Option<Reg>,
    /// Its keys that pass through, each after a comma, such as `, stack-id: sgpr-spill`.
    pub other_keys: Text,
}

impl Frame {
    /// Adds a spill slot of `dwords` dwords.
    pub fn new_spill_slot(&mut self, dwords: u32) -> Slot {
        self.max_align = self.max_align.max(4);
        self.objects.push(StackObject {
            kind: SlotKind::Spill,
            size: 4 * dwords,
            align: 4,
            ..StackObject::default()
        })
    }
}
