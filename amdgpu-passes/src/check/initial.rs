//! What registers hold on entry, where that is not simply what the hardware or the caller has put there.

use super::frame::{Layout, has_frame};
use super::program::Side;
use super::units::{Base, Constant, Unit, Units};
use crate::ir::{Function, SlotKind};
use amdgpu_regs::Reg;
use rustc_hash::FxHashMap;

/// For each [`Side`], the units that a prologue is taken to have set, with their values.
pub fn initial_values(
    before: &Function,
    after: &Function,
    layout: Option<&Layout>,
    units: &mut Units,
) -> [FxHashMap<Unit, Unit>; 2] {
    let mut values: [FxHashMap<Unit, Unit>; 2] = Default::default();
    let mut set = |side: Side, reg: Reg, first: Unit, units: &Units| {
        let value = |offset| if first == Unit::ANY { first } else { first.plus(offset) };
        values[side as usize].extend(units.all_of(reg).zip((0..).map(value)));
    };
    for (side, function) in [(Side::After, after), (Side::Before, before)] {
        if function.info.is_whole_wave_function && !has_frame(function) {
            let ones = units.of_constant(Constant::number(-1));
            function.target.exec().each_dword().for_each(|dword| set(side, dword, ones, units));
        }
    }
    if let Some(layout) = layout {
        units.identify(layout.pointer(Base::Stack, 0), Reg::STACK_POINTER);
        let (frame, info) = (&before.frame, &before.info);
        // Callees and dynamic objects go above the stack pointer. With neither, its value matters to nothing.
        let is_pushed = after.frame.has_calls
            || frame.objects.values().any(|object| object.kind == SlotKind::VariableSized);
        let top = if is_pushed { units.of_constant(layout.top(after)) } else { Unit::ANY };
        set(Side::Before, info.stack_ptr_offset_reg.unwrap_or(Reg::SP_REG), top, units);
        if let Some(pointer) = info.frame_offset_reg {
            set(Side::Before, pointer, units.of_constant(layout.pointer(layout.base, 0)), units);
        }
        if let Some(descriptor) = info.scratch_rsrc_reg.filter(|_| before.attributes.calling_conv.is_entry())
        {
            set(Side::Before, descriptor, units.of_reg(Reg::PRIVATE_RSRC_REG).at_entry(), units);
        }
    }
    values
}
