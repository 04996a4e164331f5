//! Calls, returns and stack objects.

use super::pool::Kind;
use super::{Constructs, Generator};
use amdgpu_passes::Result;
use amdgpu_passes::ir::{Operand, RegFlags, SlotKind, StackObject};
use amdgpu_passes::isa::{OpName, op};
use amdgpu_regs::{CallingConv, ClassId, File, Reg};

const CALLEE_DESCRIPTOR: Reg = Reg::new(File::Sgpr, 0, 4);
/// How many dwords of the array are used.
const ARRAY_DWORDS: i64 = 4;

/// The base of a stack access.
#[derive(Clone, Copy)]
enum Base {
    /// A frame index, or an address in a VGPR.
    Address(Operand),
    StackPointer,
}

impl Generator<'_> {
    fn add_object(&mut self, object: StackObject) -> Operand {
        let frame = &mut self.function.frame;
        frame.max_align = frame.max_align.max(if object.fixed { 0 } else { object.align });
        Operand::Slot(frame.objects.push(object))
    }

    pub(super) fn make_frame(&mut self) -> Result<()> {
        if self.has(Constructs::LARGE_FRAME) {
            let size = 4 * self.rng.u32(1000..3000);
            let padding = self.add_object(StackObject { size, align: 4, ..StackObject::default() });
            let value = self.vector_source()?;
            self.access(Base::Address(padding), 0, value, true)?;
        }
        if !self.has(Constructs::STACK) {
            return Ok(());
        }
        let align = [4, 4, 16, 64][self.rng.usize(..4)];
        let array =
            self.add_object(StackObject { size: 4 * ARRAY_DWORDS as u32, align, ..StackObject::default() });
        for dword in 0..ARRAY_DWORDS {
            let value = self.vector_source()?;
            self.access(Base::Address(array), 4 * dword, value, true)?;
        }
        self.array = Some(array);
        if !self.function.info.is_entry_function && self.rng.bool() {
            self.function.info.bytes_in_stack_arg_area = 8;
            let argument = self.add_object(StackObject {
                fixed: true,
                offset: 4,
                size: 4,
                align: 4,
                ..StackObject::default()
            });
            let result = self.vector_target(1)?;
            self.access(Base::Address(argument), 0, result, false)?;
        }
        if self.one_in(5) { self.allocate_dynamically() } else { Ok(()) }
    }

    /// Moves the stack pointer by an amount that is not known, and keeps a value in the room it gains.
    fn allocate_dynamically(&mut self) -> Result<()> {
        self.add_object(StackObject { kind: SlotKind::VariableSized, align: 1, ..StackObject::default() });
        self.function.frame.adjusts_stack = true;
        let shift = if self.target.uses_flat_scratch() { 0 } else { self.target.wave_size().ilog2().into() };
        let [size, start] = [(); 2].map(|()| self.temporary(Kind::Scalar, 1));
        let (source, pointer, address) =
            (self.scalar_source()?, Operand::read(Reg::STACK_POINTER), self.temporary(Kind::Vector, 1));
        self.emit(op::S_AND_B32, &[size], &[source, Operand::Imm(48 << shift)])?;
        self.emit(op::S_OR_B32, &[size], &[size, Operand::Imm(16 << shift)])?;
        self.emit(op::S_LSHR_B32, &[start], &[pointer, Operand::Imm(shift)])?;
        self.emit(op::S_ADD_I32, &[pointer], &[pointer, size])?;
        self.copy(address, start);
        let (value, result) = (self.vector_source()?, self.vector_target(1)?);
        self.access(Base::Address(address), 4, value, true)?;
        self.some_statements(0..3)?;
        self.access(Base::Address(address), 4, result, false)
    }

    fn access(&mut self, base: Base, offset: i64, data: Operand, is_store: bool) -> Result<()> {
        let pointer = Operand::read(Reg::STACK_POINTER);
        let (opcodes, address) = match (self.function.info.scratch_rsrc_reg.map(Operand::read), base) {
            (Some(descriptor), Base::Address(address)) => (
                [op::BUFFER_LOAD_DWORD_OFFEN, op::BUFFER_STORE_DWORD_OFFEN],
                vec![address, descriptor, Operand::Imm(0)],
            ),
            (Some(descriptor), Base::StackPointer) => {
                ([op::BUFFER_LOAD_DWORD_OFFSET, op::BUFFER_STORE_DWORD_OFFSET], vec![descriptor, pointer])
            }
            (None, Base::Address(address @ Operand::Reg(_))) => {
                ([op::SCRATCH_LOAD_DWORD, op::SCRATCH_STORE_DWORD], vec![address])
            }
            (None, Base::Address(slot)) => {
                ([op::SCRATCH_LOAD_DWORD_SADDR, op::SCRATCH_STORE_DWORD_SADDR], vec![slot])
            }
            (None, Base::StackPointer) => {
                ([op::SCRATCH_LOAD_DWORD_SADDR, op::SCRATCH_STORE_DWORD_SADDR], vec![pointer])
            }
        };
        let operands = [&[data], &address[..]].concat();
        let (results, sources) = operands.split_at(usize::from(!is_store));
        self.emit_with(opcodes[usize::from(is_store)], results, sources, &[(OpName::offset, offset)])
            .map(drop)
    }

    /// Loads or stores a dword of the array, by each kind of instruction that can take a frame index.
    pub(super) fn access_stack(&mut self) -> Result<()> {
        let Some(array) = self.array else { return Ok(()) };
        let (is_store, mut offset) = (self.rng.bool(), 4 * self.rng.i64(0..ARRAY_DWORDS));
        let mut address = self.temporary(Kind::Vector, 1);
        match self.rng.u8(..6) {
            0 => self.emit(op::V_MOV_B32_e32, &[address], &[array])?,
            1 | 2 => {
                let scalar = self.temporary(Kind::Scalar, 1);
                if self.context.scc_live || self.rng.bool() {
                    self.emit(op::S_MOV_B32, &[scalar], &[array])?;
                } else {
                    let add = self.emit_with(
                        op::S_ADD_I32,
                        &[scalar],
                        &[array, Operand::Imm(std::mem::take(&mut offset))],
                        &[],
                    )?;
                    self.function.operands_mut(add)[3] = self.function.operands(add)[3].with(RegFlags::DEAD);
                }
                self.copy(address, scalar);
            }
            3 => {
                let (index, source, carry) =
                    (self.temporary(Kind::Vector, 1), self.vector_source()?, self.new_mask());
                self.emit(op::V_AND_B32_e32, &[index], &[Operand::Imm(4 * (ARRAY_DWORDS - 1)), source])?;
                match self.first_of(&[op::V_ADD_U32_e32]) {
                    Some(add) => self.emit(add, &[address], &[array, index])?,
                    None => self.emit(
                        op::V_ADD_CO_U32_e64,
                        &[address, carry.with(RegFlags::DEAD)],
                        &[array, index],
                    )?,
                }
                offset = 0;
            }
            _ => address = array,
        }
        let data = if is_store { self.vector_source()? } else { self.vector_target(1)? };
        self.access(Base::Address(address), offset, data, is_store)
    }

    /// Puts a few arguments in their registers. Returns the operands that follow a call's target.
    fn pass_arguments(&mut self, convention: CallingConv) -> Result<Vec<Operand>> {
        let mut operands: Vec<_> =
            self.target.call_preserved_mask(convention).map(Operand::Mask).into_iter().collect();
        let mut values = Vec::new();
        for index in 0..self.rng.u16(..4) {
            values.push((Reg::vgpr(index), self.vector_source()?));
        }
        if self.rng.bool() {
            values.push((Reg::sgpr(4), self.scalar_source()?));
        }
        if let Some(descriptor) = self.function.info.scratch_rsrc_reg {
            values.extend(
                (descriptor != CALLEE_DESCRIPTOR).then_some((CALLEE_DESCRIPTOR, Operand::read(descriptor))),
            );
            operands.extend((descriptor == CALLEE_DESCRIPTOR).then_some(Operand::implicit(descriptor)));
        }
        // The graphics convention preserves s4, so a tail call could not pass anything in it.
        for (reg, value) in
            values.into_iter().filter(|(reg, _)| convention == CallingConv::C || *reg != Reg::sgpr(4))
        {
            self.copy(Operand::def(reg), value);
            operands.push(Operand::implicit(reg));
        }
        Ok(operands)
    }

    fn callee_convention(&self) -> CallingConv {
        if self.function.attributes.calling_conv.is_graphics() { CallingConv::Gfx } else { CallingConv::C }
    }

    fn adjust_stack(&mut self, opcode: amdgpu_passes::isa::Opcode, operands: [i64; 2]) {
        let inst = self.raw(opcode, &operands.map(Operand::Imm));
        self.function.push_operand(inst, Operand::implicit_def(Reg::STACK_POINTER));
        self.function.push_operand(inst, Operand::implicit(Reg::STACK_POINTER));
    }

    pub(super) fn call(&mut self) -> Result<()> {
        (self.function.frame.has_calls, self.function.frame.adjusts_stack) = (true, true);
        let (callee, on_stack) = (self.scalar_pair()?, self.has(Constructs::STACK) && self.rng.bool());
        self.adjust_stack(op::ADJCALLSTACKUP, [0, 0]);
        if on_stack {
            let value = self.vector_source()?;
            self.access(Base::StackPointer, 0, value, true)?;
        }
        let arguments = self.pass_arguments(self.callee_convention())?;
        let link = Operand::def(Reg::RETURN_ADDRESS).with(RegFlags::DEAD);
        let call = self.raw(op::SI_CALL, &[link, callee, Operand::Imm(0)]);
        let results = Reg::new(File::Vgpr, 0, self.rng.u16(1..=2));
        for operand in arguments.into_iter().chain(results.each_dword().map(Operand::implicit_def)) {
            self.function.push_operand(call, operand);
        }
        self.adjust_stack(op::ADJCALLSTACKDOWN, [0, 4 * i64::from(on_stack)]);
        let variable = self.declare(Kind::Vector, results.dwords());
        for (dword, reg) in (0..).zip(results.each_dword()) {
            self.copy(
                if dword == 0 { variable.first_part(0, 1) } else { variable.part(dword, 1) },
                Operand::read(reg),
            );
        }
        self.pool.push(variable);
        Ok(())
    }

    /// Returns `result`, or hands it to a tail call.
    pub(super) fn return_value(&mut self, result: Operand) -> Result<()> {
        let convention = self.function.attributes.calling_conv;
        self.function.info.returns_void = false;
        if convention == CallingConv::C && self.has(Constructs::CALLS) && self.one_in(4) {
            self.store(result, 1)?;
            self.function.frame.has_tail_call = true;
            let (address, callee) =
                (self.scalar_pair()?, Operand::read(self.function.new_vreg(ClassId::CCR_SGPR_64)));
            self.copy(callee, address);
            let arguments = self.pass_arguments(convention)?;
            self.raw(
                op::SI_TCRETURN,
                &[&[callee, Operand::Imm(0), Operand::Imm(0)], &arguments[..]].concat(),
            );
        } else {
            self.copy(Operand::def(Reg::vgpr(0)), result);
            self.raw(op::SI_RETURN, &[Operand::implicit(Reg::vgpr(0))]);
        }
        Ok(())
    }
}
