//! Writes the keys before a function's body, less those that say nothing.

use super::body::{class_or_bank, phys_reg};
use super::{Mention, Usage};
use crate::ir::{AnyReg, ArgumentPlace, Function, MachineInfo, Properties, Slot, SlotKind, StackObject};
use crate::mir::keys::{self, Field, word_for};
use crate::mir::repair::EMERGENCY_SLOT_KEY;
use crate::mir::yaml::write_scalar;
use amdgpu_regs::Reg;
use std::fmt::Write;

pub(super) fn write(function: &Function, usage: &Usage, info: MachineInfo, out: &mut String) {
    out.push_str("---\nname: ");
    write_scalar(&function.name, out);
    out.push('\n');
    let mut properties = function.properties;
    properties.set(Properties::NO_VREGS, usage.vregs.is_empty());
    // llc may still add phis to SSA code, as when it expands a pseudo into a loop.
    properties.set(Properties::NO_PHIS, !usage.has_phis && !properties.contains(Properties::IS_SSA));
    for (key, property) in keys::PROPERTIES {
        out.extend([key, if properties.contains(property) { ": true\n" } else { ": false\n" }]);
    }
    out.push_str(function.text.get(function.other_keys));
    registers(function, usage, out);
    live_ins(function, usage, out);

    out.push_str("frameInfo:\n");
    fields(&keys::frame_fields(&mut function.frame.clone()), out);
    out.push_str(function.text.get(function.frame.other_keys));
    stack(function, out);
    machine_info(function, info, out);
    out.push_str("body: |\n");
}

fn quoted_reg(reg: Reg, out: &mut String) {
    out.push('\'');
    phys_reg(reg, out);
    out.push('\'');
}

fn registers(function: &Function, usage: &Usage, out: &mut String) {
    if usage.vregs.is_empty() {
        return;
    }
    out.push_str("registers:\n");
    for (vreg, data) in function.vregs.iter().filter(|&(vreg, _)| usage.of_vreg(vreg) != Mention::None) {
        out.extend(["  - { id: ", itoa::Buffer::new().format(vreg.as_u32())]);
        out.extend([", class: ", class_or_bank(function, vreg)]);
        match data.hint.filter(|_| data.class.is_some()) {
            Some(AnyReg::Phys(reg)) => _ = write!(out, ", preferred-register: '${}'", reg.mir_name()),
            Some(AnyReg::Virt(other)) if usage.of_vreg(other) != Mention::None => {
                _ = write!(out, ", preferred-register: '{other}'");
            }
            _ => {}
        }
        out.push_str(if data.whole_wave { ", flags: [ WWM_REG ] }\n" } else { " }\n" });
    }
}

fn live_ins(function: &Function, usage: &Usage, out: &mut String) {
    for (index, &(reg, vreg)) in function.live_ins.iter().enumerate() {
        out.extend([if index == 0 { "liveins:\n" } else { "" }, "  - { reg: "]);
        quoted_reg(reg, out);
        if let Some(vreg) = vreg.filter(|&vreg| usage.of_vreg(vreg) != Mention::None) {
            _ = write!(out, ", virtual-reg: '{vreg}'");
        }
        out.push_str(" }\n");
    }
}

fn fields(fields: &[(&str, Field)], out: &mut String) {
    for (key, field) in fields {
        let before = out.len();
        out.extend(["  ", key, ": "]);
        match field {
            Field::Flag(flag) => out.push_str(if **flag { "true" } else { "false" }),
            Field::Number(number) if **number != 0 => _ = write!(out, "{number}"),
            Field::OptionalNumber(Some(number)) => _ = write!(out, "{number}"),
            Field::Reg(Some(reg)) => quoted_reg(*reg, out),
            Field::Regs(regs) if !regs.is_empty() => {
                for (index, &reg) in regs.iter().enumerate() {
                    out.push_str(if index == 0 { "[ " } else { ", " });
                    quoted_reg(reg, out);
                }
                out.push_str(" ]");
            }
            _ => {
                out.truncate(before);
                continue;
            }
        }
        out.push('\n');
    }
}

fn stack(function: &Function, out: &mut String) {
    let objects = &function.frame.objects;
    let fixed = objects.values().filter(|object| object.fixed).enumerate();
    stack_objects("fixedStack:\n", fixed, function, out);
    let others = objects.values().enumerate().filter(|(_, object)| !object.fixed);
    stack_objects("stack:\n", others, function, out);
}

fn stack_objects<'a>(
    mut heading: &str,
    objects: impl Iterator<Item = (usize, &'a StackObject)>,
    function: &Function,
    out: &mut String,
) {
    for (id, object) in objects {
        let Some(kind) = word_for(&keys::SLOT_KINDS, object.kind) else { continue };
        out.push_str(std::mem::take(&mut heading));
        _ = write!(
            out,
            "  - {{ id: {id}, type: {kind}, offset: {}, alignment: {}",
            object.offset,
            object.align.max(1)
        );
        if object.kind != SlotKind::VariableSized {
            _ = write!(out, ", size: {}", object.size);
        }
        if !object.name.is_empty() {
            out.push_str(", name: ");
            write_scalar(function.text.get(object.name), out);
        }
        if let Some(offset) = object.local_offset {
            _ = write!(out, ", local-offset: {offset}");
        }
        if let Some(reg) = object.callee_saved {
            out.push_str(", callee-saved-register: ");
            quoted_reg(reg, out);
        }
        out.extend([function.text.get(object.other_keys), " }\n"]);
    }
}

fn machine_info(function: &Function, mut info: MachineInfo, out: &mut String) {
    out.push_str("machineFunctionInfo:\n");
    fields(&keys::info_fields(&mut info), out);
    let is_kept = |&slot: &Slot| function.frame.objects[slot].kind != SlotKind::Dead;
    if let Some(slot) = info.emergency_slot.filter(is_kept) {
        let earlier = function.frame.objects.values().take(slot.as_u32() as usize);
        let position = earlier.filter(|object| !object.fixed && object.kind != SlotKind::Dead).count();
        _ = writeln!(out, "  {EMERGENCY_SLOT_KEY}: '%stack.{position}.{}'", slot.as_u32());
    }
    for (index, argument) in info.arguments.iter().enumerate() {
        out.push_str(if index == 0 { "  argumentInfo:\n    " } else { "    " });
        write_scalar(&argument.name, out);
        _ = match argument.place {
            ArgumentPlace::Reg(reg) => write!(out, ": {{ reg: '${}'", reg.mir_name()),
            ArgumentPlace::Stack(offset) => write!(out, ": {{ offset: {offset}"),
        };
        if let Some(mask) = argument.mask {
            _ = write!(out, ", mask: {mask}");
        }
        out.push_str(" }\n");
    }
    // MIR's default mode is that of compute code, whatever the calling convention.
    if info.other_keys.is_empty() && function.attributes.calling_conv.is_shader() {
        out.push_str("  mode: { ieee: false }\n");
    }
    out.push_str(function.text.get(info.other_keys));
}
