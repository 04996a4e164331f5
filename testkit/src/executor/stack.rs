//! Scratch memory: spill pseudos, and buffer and flat scratch accesses at their real addresses.

use super::meaning::Access;
use super::value::{Lanes, Scalar, lanes_in};
use super::{Stage, Step, Wave};
use amdgpu_passes::ir::{EntityRef, Function, Operand, Slot, SlotKind};
use amdgpu_passes::isa::{Encoding, Flags, OpName, Opcode, Spill, SpillDirection, SpillFile};
use amdgpu_regs::Reg;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The stack pointer that a callable function receives, in bytes per lane. It has the alignment
/// that the calling convention promises and no more.
const INCOMING_STACK_POINTER: u32 = 0x1010;

const MAX_ARGUMENT_BYTES: u32 = 1 << 12;

/// The addresses of a function's stack objects.
///
/// A program can compute with such an address, so all stages of it run with the same layout.
#[derive(Clone, Debug)]
pub struct StackLayout {
    addresses: Vec<u32>,
    /// Where the function's own part of the stack starts.
    pub(super) bottom: u32,
    /// Where it ends.
    pub(super) top: u32,
}

impl StackLayout {
    /// The layout that a fully lowered function declares, or for an earlier `stage` a plain one.
    pub fn of(function: &Function, stage: Stage) -> Self {
        let frame = &function.frame;
        let starts_stack = function.info.is_entry_function || function.info.is_chain_function;
        let bottom = if starts_stack { 0 } else { INCOMING_STACK_POINTER };
        let base = bottom.next_multiple_of(frame.max_align.max(1));
        let mut top = base + 4;
        let addresses = frame.objects.values().map(|object| {
            if object.fixed {
                bottom.wrapping_add(object.offset as u32)
            } else if stage == Stage::Lowered {
                base.wrapping_add(object.offset as u32)
            } else if let Some(offset) = object.local_offset {
                // The block of local objects has been laid out, and base registers rely on it.
                top = top.max(base + frame.local_frame_size);
                base + offset as u32
            } else {
                top = top.max(base + frame.local_frame_size).next_multiple_of(object.align.max(1))
                    + object.size;
                top - object.size
            }
        });
        let addresses = addresses.collect();
        let top = if stage == Stage::Lowered { bottom + frame.stack_size } else { top.next_multiple_of(16) };
        Self { addresses, bottom, top }
    }

    pub(super) fn address(&self, slot: Slot) -> u32 {
        self.addresses.get(slot.index()).copied().unwrap_or(0)
    }
}

/// The private memory of a wave.
pub struct Stack<'a> {
    pub layout: &'a StackLayout,
    /// The dwords that have been written, by address.
    pub memory: BTreeMap<u32, Lanes>,
    /// The contents of spill slots, while spills are still pseudos.
    slots: FxHashMap<(Slot, usize), Lanes>,
}

impl<'a> Stack<'a> {
    pub fn new(function: &Function, layout: &'a StackLayout) -> Self {
        let mut memory = BTreeMap::new();
        for (slot, object) in function.frame.objects.iter() {
            if object.fixed && object.kind == SlotKind::Default {
                let start = layout.address(slot);
                let dwords = (start & !3..start.saturating_add(object.size)).step_by(4);
                memory.extend(dwords.map(|address| (address, Lanes::noise(address, 0))));
            }
        }
        Self { layout, memory, slots: FxHashMap::default() }
    }

    fn dword(&mut self, address: u32) -> &mut Lanes {
        self.memory.entry(address & !3).or_insert(Lanes::UNDEFINED)
    }

    fn load(&mut self, address: u32, bytes: u32, lane: usize) -> Scalar {
        (0..bytes).fold(Scalar::default(), |value, byte| {
            let at = address + byte;
            let part =
                self.dword(at).lane(lane).shuffle(|bits| (bits >> (8 * (at & 3)) & 0xff) << (8 * byte));
            value.or(part)
        })
    }

    fn store(&mut self, address: u32, bytes: u32, lane: usize, value: Scalar) {
        for byte in 0..bytes {
            let (cell, shift) = (self.dword(address + byte), 8 * ((address + byte) & 3));
            let mut old = cell.lane(lane).and(Scalar::known(!(0xff << shift)));
            if bytes > 1 {
                // Poison is kept by halves, so a wide store must not leave it to a half's first byte.
                old.poison &= !(0xff00 << shift & 0xff00_ff00);
            }
            cell.set_lane(lane, old.or(value.shuffle(|bits| (bits >> (8 * byte) & 0xff) << shift)));
        }
    }
}

impl Wave<'_> {
    pub(super) fn run_spill(&mut self, opcode: Opcode, spill: Spill, operands: &[Operand]) -> Step {
        let Operand::Slot(slot) = operands[1] else { return Err(self.fault("a spill has no slot")) };
        let offset =
            opcode.operand_index(OpName::offset).map_or(0, |index| self.scalar(operands[index]).bits);
        let object = &self.function.frame.objects[slot];
        if offset + u64::from(spill.bits / 8) > object.size.into() || object.kind == SlotKind::Dead {
            return Err(self.fault(format_args!("the access is outside {slot}")));
        }
        let whole_wave = matches!(spill.file, SpillFile::WwmVgpr | SpillFile::WwmAv);
        let mask = if whole_wave || spill.file == SpillFile::Sgpr { u64::MAX } else { self.exec() };
        let place = self.place(operands[0]);
        for dword in 0..place.dwords() {
            let cell =
                self.stack.slots.entry((slot, offset as usize / 4 + dword)).or_insert(Lanes::UNDEFINED);
            let half = place.is_half().then_some(offset as usize / 2 % 2);
            match spill.direction {
                SpillDirection::Save => {
                    let value = self.registers.lanes(place, dword);
                    cell.blend(&half.map_or(value, |half| cell.with_half(half, &value)), mask);
                }
                SpillDirection::Restore => {
                    self.registers.set_lanes(place, dword, &half.map_or(*cell, |half| cell.half(half)), mask);
                }
            }
        }
        if whole_wave {
            let saved = self.function.info.sgpr_for_exec_copy;
            let saved = saved.ok_or_else(|| self.fault("no register is kept for saving EXEC"))?;
            saved.each_dword().for_each(|reg| self.trash(reg, u64::MAX));
        }
        Ok(())
    }

    /// Whether a load or store goes to the stack, and not to some other buffer.
    pub(super) fn addresses_stack(&self, opcode: Opcode, operands: &[Operand]) -> bool {
        let descriptor = opcode.operand_index(OpName::srsrc).and_then(|index| operands[index].phys());
        opcode.is(Encoding::FLAT_SCRATCH) || descriptor.is_some() && descriptor == self.scratch_descriptor()
    }

    pub(super) fn access_stack(&mut self, opcode: Opcode, access: Access, operands: &[Operand]) -> Step {
        let named = |name| opcode.operand_index(name).map(|index| operands[index]);
        self.check_scratch_base(named(OpName::srsrc).and_then(Operand::phys))?;
        let exec = self.exec();
        let mut base = named(OpName::offset).map_or(0, |offset| self.scalar(offset).bits as u32);
        if let Some(address) = named(OpName::saddr) {
            base =
                base.wrapping_add(self.defined(self.scalar(address).truncate(32), "a stack address")? as u32);
        }
        if let Some(offset) = named(OpName::soffset) {
            // A buffer's scalar offset counts the bytes of all lanes.
            let offset = self.defined(self.scalar(offset).truncate(32), "a stack offset")? as u32;
            let wave_size = u32::from(self.function.target.wave_size());
            if !offset.is_multiple_of(wave_size) {
                return Err(
                    self.fault(format_args!("the scalar offset {offset} is not scaled by the wave size"))
                );
            }
            base = base.wrapping_add(offset / wave_size);
        }
        let mut offsets = Lanes::splat(Scalar::default());
        if let Some(address) = named(OpName::vaddr) {
            offsets = self.lanes(address, 0);
            self.defined(Scalar { bits: 0, poison: offsets.poisoned() & exec }, "a stack address")?;
        }
        let data =
            named(OpName::vdata).or(named(OpName::vdst)).ok_or_else(|| self.fault("there is no data"))?;
        let is_store = opcode.has(Flags::MAY_STORE);
        let place = if is_store { self.place(data) } else { self.result_place(data) };
        let dwords = match access {
            Access::Block => self.defined(self.registers.get(Reg::M0), "a block mask")?,
            _ => (1 << place.dwords()) - 1,
        };
        let mut remaining = exec;
        while let Some(first) = lanes_in(remaining).next() {
            let offset = offsets.bits[first];
            let group = match named(OpName::vaddr) {
                Some(_) => offsets.mask_where(|lane| offsets.bits[lane] == offset).bits & remaining,
                None => remaining,
            };
            remaining &= !group;
            for dword in lanes_in(dwords) {
                let address = base.wrapping_add(offset).wrapping_add(4 * dword as u32);
                let (bytes, signed, half) = match access {
                    Access::Part { bytes, signed, half } => {
                        (bytes, signed, half.filter(|_| !place.is_half()))
                    }
                    _ => (4, false, None),
                };
                self.check_bounds(address, bytes)?;
                let aligned = bytes == 4 && address.is_multiple_of(4);
                let mut value = self.registers.lanes(place, dword);
                if is_store && aligned {
                    self.stack.dword(address).blend(&value, group);
                } else if is_store {
                    let value = half.map_or(value, |half| value.half(half));
                    lanes_in(group).for_each(|lane| self.stack.store(address, bytes, lane, value.lane(lane)));
                } else if aligned {
                    self.registers.set_lanes(place, dword, self.stack.dword(address), group);
                } else {
                    let old = value;
                    let unused = 64 - 8 * bytes;
                    let extend =
                        |bits: u64| if signed { ((bits << unused) as i64 >> unused) as u64 } else { bits };
                    for lane in lanes_in(group) {
                        value.set_lane(lane, self.stack.load(address, bytes, lane).shuffle(extend));
                    }
                    self.registers.set_lanes(
                        place,
                        dword,
                        &half.map_or(value, |half| old.with_half(half, &value)),
                        group,
                    );
                }
            }
        }
        Ok(())
    }

    /// Requires an access to lie in the declared frame, in a stack argument, or in a dynamic allocation.
    fn check_bounds(&self, address: u32, bytes: u32) -> Step {
        let (layout, frame) = (self.stack.layout, &self.function.frame);
        let within = |start: u32, end: u32| {
            start <= address && address.checked_add(bytes).is_some_and(|last| last <= end)
        };
        let in_object = |(slot, object): (Slot, &amdgpu_passes::ir::StackObject)| {
            let start = layout.address(slot);
            (object.fixed || self.stage != Stage::Lowered) && within(start, start.saturating_add(object.size))
        };
        if self.stage == Stage::Lowered && within(layout.bottom, layout.top)
            || frame.objects.iter().any(in_object)
        {
            return Ok(());
        }
        let is_dynamic = frame.objects.values().any(|object| object.kind == SlotKind::VariableSized);
        if let Some(pointer) = self.stack_pointer() {
            // Outgoing arguments lie in the callee's frame.
            let arguments = if frame.has_calls { MAX_ARGUMENT_BYTES } else { 0 };
            if within(if is_dynamic { layout.bottom } else { pointer }, pointer.saturating_add(arguments)) {
                return Ok(());
            }
        }
        let (bottom, top) = (layout.bottom, layout.top);
        Err(self
            .fault(format_args!("the address {address} is outside the frame, which spans {bottom}..{top}")))
    }
}
