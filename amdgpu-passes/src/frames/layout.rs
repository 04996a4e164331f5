//! Gives each stack object its offset. The stack grows upwards:
//! stack arguments, the prologue's saves, the emergency slots, then all other objects.

use super::address::max_offset;
use super::pointers::pointer_scale;
use super::saves::{Saves, ScalarHome};
use super::survey::Survey;
use crate::Result;
use crate::ir::{EntityRef, Function, Slot, SlotKind, StackObject};
use crate::limits::{STACK_ALIGNMENT, has_dynamic_objects, realigns_stack};

/// Objects that keep their distances from each other.
struct Group {
    members: Vec<(Slot, i64)>,
    size: u64,
    align: u32,
    uses: u64,
}

pub(crate) fn has_objects(function: &Function) -> bool {
    function.frame.objects.values().any(|object| object.kind != SlotKind::Dead)
}

/// Sets the offsets and the frame's size. Returns the emergency slots.
pub(super) fn lay_out(function: &mut Function, survey: &Survey, saves: &Saves) -> Result<Vec<Slot>> {
    let mut groups = groups_of(function, survey);
    let saves_scalars = saves.scalars.iter().any(|(_, home)| matches!(home, ScalarHome::Memory(_)));
    // LLVM's long branch borrows a register too, if it finds no SGPRs.
    let branch_borrows =
        survey.may_branch_far && function.info.long_branch_reserved_reg.is_none() && has_objects(function);
    let frame = &mut function.frame;
    let loans = survey.loans.max((saves_scalars || branch_borrows).into());
    let emergency: Vec<Slot> = (0..loans).map(|_| frame.new_spill_slot(1)).collect();
    function.info.emergency_slot = emergency.first().copied();

    let arguments = frame.objects.values().filter(|object| object.fixed && object.kind != SlotKind::Dead);
    let arguments_end = arguments.map(|object| object.offset + i64::from(object.size)).max().unwrap_or(0);
    let mut end = u64::try_from(arguments_end).unwrap_or(0);
    let mut place = |function: &mut Function, group: &Group| {
        let start = end.next_multiple_of(group.align.max(1).into());
        for &(slot, offset) in &group.members {
            function.frame.objects[slot].offset = start as i64 + offset;
        }

        end = start + group.size;
    };

    let single = |function: &Function, slot: Slot| Group::of(slot, &function.frame.objects[slot], 0);
    for (slot, _) in saves.slots() {
        place(function, &single(function, slot));
    }
    let emergency_groups = emergency.iter().map(|&slot| single(function, slot));
    let used = function.frame.objects.values().filter(|object| object.kind != SlotKind::Dead);
    let bound: u64 =
        used.map(|object| u64::from(object.size) + u64::from(object.align.saturating_sub(4))).sum();
    if bound > max_offset(&function.target) as u64 {
        // Not everything is within reach of an immediate offset: the most used bytes go first.
        groups.sort_by(|a, b| {
            (u128::from(b.uses) * u128::from(a.size)).cmp(&(u128::from(a.uses) * u128::from(b.size)))
        });
        groups.splice(0..0, emergency_groups);
    } else {
        groups.extend(emergency_groups);
    }
    groups.iter().for_each(|group| place(function, group));

    let frame = &function.frame;
    let moves_stack =
        frame.adjusts_stack || frame.has_calls || has_dynamic_objects(function) || realigns_stack(function);
    let align = u64::from(frame.max_align.max(if moves_stack { STACK_ALIGNMENT } else { 1 }));
    let padding = if realigns_stack(function) { align } else { 0 };
    let size = end.next_multiple_of(align) + padding;
    if size > (i64::from(i32::MAX) / pointer_scale(&function.target)) as u64 {
        return Err(
            function.error(format_args!("a frame of {size} bytes is beyond the reach of the stack pointer"))
        );
    }
    function.frame.stack_size = size as u32;
    function.frame.max_call_frame_size = Some(survey.max_call_frame);
    Ok(emergency)
}

impl Group {
    fn of(slot: Slot, object: &StackObject, uses: u64) -> Self {
        Self { members: vec![(slot, 0)], size: object.size.max(1).into(), align: object.align, uses }
    }
}

/// The objects that the function's body uses. Those with a local offset come first, as one group,
/// since one may be addressed from another.
fn groups_of(function: &Function, survey: &Survey) -> Vec<Group> {
    let mut locals = Group { members: Vec::new(), size: 0, align: 1, uses: 0 };
    let mut groups = Vec::new();
    for (slot, object) in function.frame.objects.iter().take(survey.slot_uses.len()) {
        if object.fixed || matches!(object.kind, SlotKind::Dead | SlotKind::VariableSized) {
            continue;
        }
        let uses = survey.slot_uses[slot.index()].into();
        match object.local_offset.and_then(|offset| u32::try_from(offset).ok()) {
            Some(offset) => {
                locals.members.push((slot, offset.into()));
                locals.size = locals.size.max(u64::from(offset) + u64::from(object.size.max(1)));
                locals.align = locals.align.max(object.align);
                locals.uses += uses;
            }
            None => groups.push(Group::of(slot, object, uses)),
        }
    }
    groups.splice(0..0, (!locals.members.is_empty()).then_some(locals));
    groups
}
