//! The finished frame: where its objects are, and which registers point into it.

mod values;

pub use values::{Evaluator, Fact};

use super::units::{Base, Constant};
use super::verdict::{Checked, Rule, unmatched, wrong};
use crate::ir::{EntityRef, Function, Inst, Slot, SlotKind, StackObject};
use crate::limits::realigns_stack;
use amdgpu_opcodes::op;

/// The alignment that a caller gives the stack pointer.
const STACK_ALIGNMENT: u32 = 16;

/// Whether `function` has its frame, so that nobody else will save a register for it.
pub fn has_frame(function: &Function) -> bool {
    // LLVM sets the flag early, when it has saved the scalar registers.
    function.frame.callee_saved_info_valid && function.frame.max_call_frame_size.is_some()
}

/// The objects that the input's code can name, which keep their order when spill slots come and go.
pub fn named_objects(function: &Function, fixed: bool) -> impl Iterator<Item = (Slot, &StackObject)> {
    let is_named = move |object: &StackObject| {
        object.fixed == fixed && !matches!(object.kind, SlotKind::Spill | SlotKind::Dead)
    };
    function.frame.objects.iter().filter(move |(_, object)| is_named(object))
}

/// How far a pointer of `function` moves for one byte of each lane.
fn pointer_scale(function: &Function) -> u8 {
    if function.target.uses_flat_scratch() { 1 } else { function.target.wave_size() as u8 }
}

/// What `inst` adds to the stack pointer. The markers around a call move it only if they ask for room.
pub fn stack_move(function: &Function, inst: Inst) -> Option<i32> {
    let sign = match function.opcode(inst) {
        op::ADJCALLSTACKUP => 1,
        op::ADJCALLSTACKDOWN => -1,
        _ => return None,
    };
    let bytes = u32::try_from(function.operands(inst).first()?.imm()?).ok().filter(|&bytes| bytes > 0)?;
    let room = u64::from(bytes).next_multiple_of(STACK_ALIGNMENT.into()) as i32;
    Some(room.wrapping_mul(sign * i32::from(pointer_scale(function))))
}

/// The layout of a frame, checked.
pub struct Layout {
    /// How far a pointer moves for one byte of each lane.
    pub scale: u8,
    /// Where the incoming stack pointer points, and so where fixed objects are counted from.
    pub bottom: Base,
    /// Where the other objects are counted from.
    pub base: Base,
    /// The alignment of `base`, if the prologue has to make it.
    pub align: u32,
    /// Whether the function has anything to do with the stack.
    pub is_used: bool,
    /// The address of each of the input's objects.
    addresses: Vec<Option<Constant>>,
}

impl Layout {
    /// The layout of `after`, in which the objects of `before` must have room.
    pub fn of(before: &Function, after: &Function) -> Checked<Self> {
        let conv = after.attributes.calling_conv;
        let bottom = if conv.is_entry() || conv.is_chain() { Base::Zero } else { Base::Stack };
        let is_raised = realigns_stack(after) || after.info.scratch_reserved_for_dynamic_vgprs > 0;
        let mut layout = Self {
            scale: pointer_scale(after),
            bottom,
            base: if is_raised { Base::Raised } else { bottom },
            align: after.frame.max_align.max(STACK_ALIGNMENT),
            is_used: after.frame.stack_size > 0
                || after.frame.has_calls
                || after.frame.frame_address_taken
                || after.frame.objects.values().any(|object| object.kind != SlotKind::Dead),
            addresses: vec![None; before.frame.objects.len()],
        };
        layout.check_objects(after)?;
        for fixed in [false, true] {
            let mut placed = named_objects(after, fixed);
            for (slot, old) in named_objects(before, fixed) {
                let (_, new) =
                    placed.next().ok_or_else(|| unmatched(after, None, "a stack object is missing"))?;
                if new.size < old.size || new.align < old.align && !fixed || fixed && new.offset != old.offset
                {
                    let why =
                        format_args!("the input's {slot} has lost its size, its alignment or its place");
                    return Err(wrong(after, None, Rule::Frame, why));
                }
                let base = if fixed { bottom } else { layout.base };
                layout.addresses[slot.index()] = Some(Constant { base, scale: 1, offset: new.offset as i32 });
            }
        }
        let mut distances = named_objects(before, false).filter_map(|(slot, object)| {
            Some(
                i64::from(layout.address(slot)?.offset)
                    - object.local_offset.filter(|_| object.kind != SlotKind::VariableSized)?,
            )
        });
        if distances.next().is_some_and(|first| distances.any(|distance| distance != first)) {
            return Err(wrong(
                after,
                None,
                Rule::Frame,
                "objects that are addressed from each other have moved apart",
            ));
        }
        drop(distances);
        Ok(layout)
    }

    fn check_objects(&self, after: &Function) -> Checked {
        let fail = |slot: Slot, why: &str| Err(wrong(after, None, Rule::Frame, format_args!("{slot} {why}")));
        let padding = if self.base == Base::Raised && self.bottom == Base::Stack { self.align } else { 0 };
        let takes_room =
            |object: &StackObject| !matches!(object.kind, SlotKind::Dead | SlotKind::VariableSized);
        let mut objects: Vec<_> =
            after.frame.objects.iter().filter(|(_, object)| takes_room(object)).collect();
        objects.sort_by_key(|(_, object)| object.offset);
        // Fixed objects may overlap each other: a tail call's arguments replace the function's own.
        let (mut end, mut own_end) = (0, 0);
        for (slot, object) in objects {
            let object_end = object.offset.saturating_add(object.size.into());
            if object.offset < if object.fixed { own_end } else { end }
                && object.size > 0
                && !(object.fixed && own_end == 0)
            {
                return fail(slot, "overlaps another stack object");
            }
            end = end.max(object_end);
            if object.fixed {
                continue;
            }
            own_end = own_end.max(object_end);
            let most = if self.base == Base::Stack { STACK_ALIGNMENT } else { self.align };
            if object.offset % i64::from(object.align.max(1)) != 0 || object.align > most {
                return fail(slot, "is not aligned");
            }
            if object_end > i64::from(after.frame.stack_size) - i64::from(padding) {
                return fail(slot, "reaches beyond the frame");
            }
        }
        Ok(())
    }

    /// A lane's address of the input's object `slot`.
    pub fn address(&self, slot: Slot) -> Option<Constant> {
        self.addresses.get(slot.index()).copied().flatten()
    }

    /// The value of a pointer to `bytes` past `base`.
    pub fn pointer(&self, base: Base, bytes: u32) -> Constant {
        Constant { base, scale: self.scale, offset: (bytes as i32).wrapping_mul(self.scale.into()) }.normal()
    }

    /// The stack pointer of `after` once its frame is pushed.
    pub fn top(&self, after: &Function) -> Constant {
        self.pointer(if self.bottom == Base::Zero { self.base } else { self.bottom }, after.frame.stack_size)
    }
}
