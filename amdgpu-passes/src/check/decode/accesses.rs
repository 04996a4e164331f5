//! Scratch accesses and frame indices, for when the input has no frame yet and the result has one.

use super::Decoder;
use super::moves::single;
use crate::check::frame::{Fact, stack_move};
use crate::check::program::{Address, Field, Kind, Reach, Side, Span};
use crate::check::units::{Base, Constant, Memory, Unit};
use crate::check::verdict::{Checked, Rule, unmatched, wrong};
use crate::ir::{EntityRef, Function, Inst, Operand, RegFlags, Slot, SlotKind};
use crate::query::named_operand;
use amdgpu_opcodes::{BufferAddressing, Encoding, Flags, OpName, Opcode, ScratchAddressing, op};
use amdgpu_regs::Reg;
use smallvec::SmallVec;

/// Whether the operand at `position` of a scratch access says where it goes.
pub fn is_address_field(opcode: Opcode, position: usize) -> bool {
    let name = opcode.operands().get(position).and_then(|facts| facts.name);
    matches!(name, Some(OpName::vaddr | OpName::saddr | OpName::soffset | OpName::offset))
}

/// If `inst` reaches scratch memory by a plain address: one opcode for all its ways of addressing.
#[inline]
pub fn scratch_access(function: &Function, inst: Inst) -> Option<Opcode> {
    let opcode = function.opcode(inst);
    if opcode.is(Encoding::FLAT_SCRATCH) {
        return Some(opcode.scratch_form(ScratchAddressing::Vector).unwrap_or(opcode));
    }
    let is_scratch = opcode.is(Encoding::MUBUF)
        && !function.target.uses_flat_scratch()
        && named_operand(function, inst, OpName::srsrc)?
            .phys()
            .is_some_and(|reg| Some(reg) == function.info.scratch_rsrc_reg)
        && matches!(opcode.buffer_addressing()?, BufferAddressing::Offen | BufferAddressing::Offset);
    is_scratch.then(|| opcode.buffer_form(BufferAddressing::Offen).unwrap_or(opcode))
}

/// The spill slot that the memory operand of a scratch access names. The address is still to be checked.
pub fn claimed_spill_slot(function: &Function, inst: Inst) -> Option<Slot> {
    if !function.opcode(inst).is(Encoding::FLAT_SCRATCH | Encoding::MUBUF) {
        return None;
    }
    let memory = function.text.get(function[inst].memory);
    let rest =
        memchr::memchr_iter(b'%', memory.as_bytes()).find_map(|at| memory[at..].strip_prefix("%stack."))?;
    let number: u32 = rest.split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()?;
    let slot = Slot::new(number.min(u32::MAX - 1) as usize);
    (function.frame.objects.get(slot)?.kind == SlotKind::Spill).then_some(slot)
}

impl Decoder<'_, '_> {
    /// The parts of the address of the scratch access at hand.
    pub(super) fn address(&self) -> Address {
        let (function, layout) = (self.function, self.layout);
        let field = |name| {
            let (operand, scale) = (named_operand(function, self.inst, name)?, layout?.scale);
            let value = match (operand, &self.evaluator) {
                (Operand::Slot(slot), _) => layout?.address(slot),
                (Operand::Imm(number), _) => Some(Constant::number(number as i32)),
                (_, evaluator) => evaluator.as_ref().and_then(|evaluator| evaluator.constant(operand)),
            };
            // A buffer's scalar offset counts the bytes of the whole wave.
            let value = value
                .and_then(|value| if name == OpName::soffset { value.per_lane(scale) } else { Some(value) });
            Some(Field { is_register: operand.reg().is_some(), value })
        };
        let fields = [
            field(OpName::vaddr),
            field(OpName::saddr).or_else(|| field(OpName::soffset)),
            field(OpName::offset),
        ];
        Address(
            fields
                .map(|field| field.unwrap_or(Field { is_register: false, value: Some(Constant::number(0)) })),
        )
    }

    /// The vector and the scalar register in the address of the scratch access at hand.
    pub(super) fn address_registers(&self) -> Checked<[Span; 2]> {
        let span = |operand: Option<Operand>| match operand.and_then(Operand::reg) {
            Some(operand) => self.source(operand),
            None => Ok(Span { first: Unit::ANY, len: 0, reach: Reach::Nothing }),
        };
        let field = |name| named_operand(self.function, self.inst, name);
        Ok([span(field(OpName::vaddr))?, span(field(OpName::saddr).or(field(OpName::soffset)))?])
    }

    /// Decodes the instruction if it is spill code.
    #[inline]
    pub(super) fn spill_access(&mut self, opcode: Opcode) -> Checked<bool> {
        let (function, inst) = (self.function, self.inst);
        let (Some(slot), Some(layout)) = (claimed_spill_slot(function, inst), self.layout) else {
            return Ok(false);
        };
        let fail = |why: &str| wrong(function, Some(inst), Rule::Frame, format_args!("{why} {slot}"));
        let data = function.operands(inst).first().and_then(|data| data.phys()).filter(|reg| reg.is_vector());
        let (Some(data), Some(_)) = (data, scratch_access(function, inst)) else {
            return Err(fail("is no plain access to"));
        };
        let address = self.address().sum([true; 3]).ok_or_else(|| fail("has no known address in"))?;
        let object = &function.frame.objects[slot];
        let stores = opcode.has(Flags::MAY_STORE);
        if let Some(descriptor) = named_operand(function, inst, OpName::srsrc).and_then(Operand::phys) {
            let wanted = self.names.units.of_reg(Reg::PRIVATE_RSRC_REG).at_entry();
            let held = self.physical(descriptor);
            if function.attributes.calling_conv.is_entry() {
                self.emit(Kind::Require, &[], &[held, Span { first: wanted, ..held }]);
            }
        }

        let (mut regs, mut memory) = (SmallVec::<[Span; 8]>::new(), SmallVec::<[Span; 8]>::new());
        for (reg, offset) in self.pieces(opcode, data).ok_or_else(|| fail("is no plain access to"))? {
            let start = i64::from(address.offset) + i64::from(offset) - object.offset;
            let (bytes, step) = (2 * i64::from(reg.halves()), self.names.units.bytes());
            let is_inside =
                (0..=i64::from(object.size) - bytes).contains(&start) && start % i64::from(step) == 0;
            if !is_inside || address.scale != 1 || ![layout.base, layout.bottom].contains(&address.base) {
                return Err(fail("goes outside"));
            }
            let span = self.physical(reg);
            let unit = |index| {
                self.names.units.of_memory(Memory::Slot(slot, address.base, start as u32 + index * step))
            };
            memory.extend((0..span.len.into()).map(unit).map(|unit| single(unit, Reach::Active)));
            regs.push(span);
            if !stores {
                self.program.written.insert(reg);
            }
        }
        if stores {
            self.emit(Kind::Copy, &memory, &regs);
            return Ok(true);
        }
        self.emit(Kind::Copy, &regs, &memory);
        if opcode.name().contains("USHORT") {
            self.emit(Kind::Undefine, &[self.physical(data.hi16())], &[]);
        }
        Ok(true)
    }

    /// The registers that an access with the operand `data` moves, each with its distance from the address.
    fn pieces(&self, opcode: Opcode, data: Reg) -> Option<SmallVec<[(Reg, u16); 1]>> {
        let name = opcode.name();
        if name.contains("_DWORD") || name.contains("SHORT") && data.is_half() {
            Some([(data, 0)].into())
        } else if name.contains("_LOAD_USHORT") {
            Some([(data.lo16(), 0)].into())
        } else if name.contains("_BLOCK") {
            let mask = self
                .evaluator
                .as_ref()?
                .constant(Operand::read(Reg::M0))
                .filter(|mask| mask.base == Base::Zero)?;
            let chosen = (0..data.dwords().min(32)).filter(|index| mask.offset >> index & 1 == 1);
            Some(chosen.map(|index| (data.dword(index), 4 * index)).collect())
        } else {
            None
        }
    }

    /// Decodes the input's instruction if its result is just an address, or its other source.
    pub(super) fn address_arithmetic(&mut self, opcode: Opcode, operands: &[Operand]) -> Checked<bool> {
        let Some(position) = operands.iter().position(|operand| matches!(operand, Operand::Slot(_))) else {
            return Ok(false);
        };
        let (Some(def), first) = (operands[0].reg().filter(|def| def.is_def()), opcode.num_defs()) else {
            return Ok(false);
        };
        let adds = matches!(
            opcode,
            op::S_ADD_I32
                | op::S_ADD_U32
                | op::V_ADD_U32_e32
                | op::V_ADD_U32_e64
                | op::V_ADD_CO_U32_e32
                | op::V_ADD_CO_U32_e64
        );
        let ors = matches!(opcode, op::S_OR_B32 | op::V_OR_B32_e32 | op::V_OR_B32_e64);
        let is_read = |operand: &Operand| {
            operand.reg().is_some_and(|reg| reg.is_def() && !reg.flags.contains(RegFlags::DEAD))
        };
        let clamps = named_operand(self.function, self.inst, OpName::clamp)
            .is_some_and(|clamp| clamp != Operand::Imm(0));
        if clamps || operands[1..].iter().any(is_read) {
            return Ok(false);
        }
        let address = self.slot_address(operands[position])?;
        let source = match operands.get(if position == first { first + 1 } else { first }) {
            _ if super::is_move(opcode) => self.constant_span(address),
            Some(&Operand::Imm(number)) if adds => {
                self.constant_span(Constant { offset: address.offset.wrapping_add(number as i32), ..address })
            }
            Some(&Operand::Reg(other)) if (adds || ors) && address == Constant::number(0) => {
                self.source(other)?
            }
            _ => return Ok(false),
        };
        let result = self.result(def)?;
        self.copy(result, source);
        self.undefine_other_parts(def)?;
        Ok(true)
    }

    fn slot_address(&self, operand: Operand) -> Checked<Constant> {
        let address = if let Operand::Slot(slot) = operand {
            self.layout.and_then(|layout| layout.address(slot))
        } else {
            None
        };
        address.ok_or_else(|| {
            unmatched(self.function, Some(self.inst), "names a stack object that has no place")
        })
    }

    /// A source that is a frame index somewhere in the input, and so may be an immediate or a register of any file.
    pub(super) fn address_source(&mut self, opcode: Opcode, operand: Operand) -> Checked<Option<Span>> {
        let constant = match operand {
            Operand::Reg(reg) => return self.source(reg).map(Some),
            Operand::Imm(number) => Constant::number(number as i32),
            Operand::Slot(_) => self.slot_address(operand)?,
            _ => return Ok(None),
        };
        let reach = if opcode.is(Encoding::SALU | Encoding::SMRD) { Reach::Scalar } else { Reach::Active };
        Ok(Some(Span { reach, ..self.constant_span(constant) }))
    }

    /// Adds what the evaluator has found to the operations that the instruction has just made, from `first` on.
    pub(super) fn note(&mut self, fact: Fact, first: usize) {
        let Some(index) = (first..self.program.ops.len()).find(|&index| self.program.ops[index].is_pure())
        else {
            return;
        };
        let result = self.function.operands(self.inst)[0].phys();
        match fact {
            // Frame code adds no two scalar registers, so this is the input's own sum.
            Fact::Is(_)
                if matches!(self.function.opcode(self.inst), op::S_ADD_I32 | op::S_ADD_U32)
                    && self.function.operands(self.inst).iter().all(|operand| operand.imm().is_none()) => {}
            Fact::Is(constant) => {
                if result
                    .zip(self.evaluator.as_ref())
                    .is_some_and(|(reg, evaluator)| evaluator.is_pointer(reg, constant))
                {
                    self.program.ops[index].equals = self.constant_span(constant).first;
                }
            }
            Fact::KeepsScc(_) => {
                let scc = self.physical(Reg::SCC);
                let kept = Span { first: self.names.units.of_memory(Memory::Scc(self.inst)), ..scc };
                self.emit(Kind::Copy, &[kept], &[scc]);
                self.program.ops[index..].rotate_right(1);
            }
            Fact::RestoresScc(keeper) => {
                self.program.ops[index].equals = self.names.units.of_memory(Memory::Scc(keeper))
            }
        }
    }

    /// Decodes the instruction if it is a part of a kernel's prologue that no operand shows the use of.
    pub(super) fn scratch_set_up(&mut self, opcode: Opcode, operands: &[Operand]) -> Checked<bool> {
        const FLAT_SCRATCH: [i64; 2] = [20, 21];
        const MICRO_ENGINE: i64 = 24;
        const REPLAY_MODE: i64 = 1 | 25 << 6;
        let info = &self.function.info;
        let (result, field) = (
            operands.first().and_then(|result| result.phys()),
            operands.get(1).and_then(|field| field.imm()),
        );
        match (opcode, field) {
            (op::S_SETREG_B32, Some(field)) if FLAT_SCRATCH.contains(&(field & 63)) => {}
            (op::S_SETREG_IMM32_B32, Some(REPLAY_MODE)) => {}
            (op::S_GETREG_B32, Some(field))
                if field & 63 == MICRO_ENGINE && result == info.frame_offset_reg => {}
            // The wave's offset is added last.
            (op::S_ADDC_U32, _) => {
                let Some(descriptor) = info.scratch_rsrc_reg.filter(|reg| Some(reg.dword(1)) == result)
                else {
                    return Ok(false);
                };
                self.compute(opcode, operands)?;
                let held = self.physical(descriptor);
                let value = Span { first: self.names.units.of_reg(Reg::PRIVATE_RSRC_REG).at_entry(), ..held };
                self.copy(held, value);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The units of a 32-bit constant.
    pub(super) fn constant_span(&mut self, constant: Constant) -> Span {
        let units = &mut self.names.units;
        Span { first: units.of_constant(constant), len: units.in_halves(2), reach: Reach::Scalar }
    }

    /// Decodes the instruction if frame lowering has made or changed it. Returns whether it did.
    #[inline]
    pub(super) fn frame_code(&mut self, insts: &[Inst]) -> Checked<bool> {
        let (opcode, operands) = (self.function.opcode(self.inst), self.function.operands(self.inst));
        Ok(match self.side {
            Side::Before if matches!(opcode, op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN) => {
                self.call_sequence()?
            }
            Side::Before => self.address_arithmetic(opcode, operands)?,
            Side::After => {
                self.is_setting_up && self.scratch_set_up(opcode, operands)?
                    || self.temporary_mask(insts)?
                    || self.spill_access(opcode)?
            }
        })
    }

    fn call_sequence(&mut self) -> Checked<bool> {
        if let Some((delta, stack)) =
            stack_move(self.function, self.inst).zip(self.function.info.stack_ptr_offset_reg)
        {
            let (delta, scc) = (Operand::Imm(delta.into()), Operand::implicit_def(Reg::SCC));
            self.compute(op::S_ADD_I32, &[Operand::def(stack), Operand::read(stack), delta, scc])?;
        }
        Ok(true)
    }
}
