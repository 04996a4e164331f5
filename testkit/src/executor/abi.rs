//! The calling conventions: what a function starts with, what a callee may do, and what must be
//! left as it was found.

use super::meaning::Decoded;
use super::value::{Lanes, Scalar, mix};
use super::{Stage, Step, Wave};
use amdgpu_passes::ir::{ArgumentPlace, Operand, Os};
use amdgpu_passes::isa::{Opcode, op};
use amdgpu_regs::{CallingConv, Feature, File, Reg, RegSet};

const CALLEE_DESCRIPTOR: Reg = Reg::new(File::Sgpr, 0, 4);
/// The tag of every way to return.
const RETURN: u32 = 0;
const CHAIN: u32 = 2;

/// A number for one dword of a register.
fn key(reg: Reg) -> u32 {
    (reg.file() as u32) << 16 | u32::from(reg.index())
}

impl Wave<'_> {
    /// How many units of the stack pointer make one byte per lane.
    fn stack_scale(&self) -> u32 {
        if self.function.target.uses_flat_scratch() { 1 } else { self.function.target.wave_size().into() }
    }

    /// The stack pointer in bytes per lane, if it is defined.
    pub(super) fn stack_pointer(&self) -> Option<u32> {
        let pointer = self.registers.get(self.function.info.stack_ptr_offset_reg?);
        (!pointer.is_poisoned()).then(|| pointer.bits as u32 / self.stack_scale())
    }

    pub(super) fn scratch_descriptor(&self) -> Option<Reg> {
        self.function.info.scratch_rsrc_reg.filter(|_| !self.function.target.uses_flat_scratch())
    }

    fn all_lanes(&self) -> u64 {
        u64::MAX >> (64 - self.function.target.wave_size())
    }

    /// The lanes that are active on entry: all in a kernel, and most in a callee or a shader.
    fn entry_lanes(&self) -> u64 {
        let random =
            |salt| u64::from(mix(self.settings.seed, salt)) << 32 | u64::from(mix(self.settings.seed, !salt));
        let all = self.function.attributes.calling_conv.is_kernel() || self.settings.all_lanes;
        self.all_lanes() & if all { u64::MAX } else { random(1) | random(2) | 2 }
    }

    /// What one dword holds on entry, if it holds anything.
    fn incoming(&self, reg: Reg) -> Lanes {
        let seed = mix(self.settings.seed, key(reg));
        match reg {
            Reg::STACK_POINTER if !self.function.info.is_entry_function => {
                Lanes::splat(Scalar::known((self.stack.layout.bottom * self.stack_scale()).into()))
            }
            _ if reg == Reg::vgpr(0) && self.function.attributes.calling_conv.is_kernel() => {
                Lanes::from_fn(0, |lane| lane as u32)
            }
            _ if reg.is_vector() => Lanes::noise(seed, 0),
            _ => Lanes::splat(Scalar::known(seed.into())),
        }
    }

    fn incoming_scalar(&self, reg: Reg) -> u32 {
        self.incoming(reg).bits[0]
    }

    /// Sets up the registers as the hardware or a caller would.
    pub(super) fn enter(&mut self) {
        let function = self.function;
        let mut defined: RegSet = function.live_ins.iter().map(|&(reg, _)| reg).collect();
        defined.extend(
            function.layout.iter().take(1).flat_map(|&entry| &function[entry].live_ins).map(|live| live.reg),
        );
        for argument in &function.info.arguments {
            if let ArgumentPlace::Reg(reg) = argument.place {
                defined.insert(reg);
            }
        }
        let is_callee = !function.info.is_entry_function;
        if is_callee {
            defined |= function.target.callee_saved(function.attributes.calling_conv);
            defined.extend([Reg::RETURN_ADDRESS, Reg::STACK_POINTER, Reg::FRAME_POINTER, Reg::BASE_POINTER]);
            defined.extend(self.scratch_descriptor());
        }
        let active = self.entry_lanes();
        for file in [File::Sgpr, File::Vgpr, File::Agpr, File::Ttmp] {
            for reg in self.registers.dwords_of(file) {
                // A caller's inactive lanes hold its values in every register.
                let lanes = if defined.contains(reg) { u64::MAX } else { !active };
                if defined.contains(reg) || is_callee && file.is_vector() {
                    self.registers.set_lanes(self.registers.physical(reg), 0, &self.incoming(reg), lanes);
                }
            }
        }
        let sets_up_scratch = !is_callee && !function.target.has(Feature::ARCHITECTED_FLAT_SCRATCH);
        let computed = RegSet::of(&[Reg::VCC, Reg::M0, Reg::SCC]);
        for reg in self.registers.dwords_of(File::Special).filter(|&reg| !computed.contains(reg)) {
            if !(sets_up_scratch && self.stage == Stage::Lowered && Reg::FLAT_SCR.contains(reg)) {
                self.registers.set(reg, Scalar::known(self.incoming_scalar(reg).into()));
            }
        }
        self.registers.set(Reg::EXEC, Scalar::known(active));
        if self.stage != Stage::Lowered && (function.frame.has_calls || !function.frame.objects.is_empty()) {
            // Stands in for the prologue.
            let top = Scalar::known((self.stack.layout.top * self.stack_scale()).into());
            function
                .info
                .stack_ptr_offset_reg
                .into_iter()
                .for_each(|pointer| self.registers.set(pointer, top));
        }
    }

    /// Requires the buffer descriptor in `descriptor`, or else the flat scratch base, to have been set up.
    pub(super) fn check_scratch_base(&self, descriptor: Option<Reg>) -> Step {
        if self.stage != Stage::Lowered {
            return Ok(());
        }
        let (info, base) = (&self.function.info, descriptor.unwrap_or(Reg::FLAT_SCR));
        let (source, wave_offset) = match descriptor {
            _ if !info.is_entry_function => (descriptor.and(info.scratch_rsrc_reg).or(Some(base)), None),
            _ if self.function.attributes.os != Os::Hsa => (None, None),
            Some(_) => {
                (info.argument_reg("privateSegmentBuffer"), info.argument_reg("privateSegmentWaveByteOffset"))
            }
            None if self.function.target.has(Feature::ARCHITECTED_FLAT_SCRATCH) => (Some(base), None),
            None => (info.argument_reg("flatScratchInit"), info.argument_reg("privateSegmentWaveByteOffset")),
        };
        let mut carry = wave_offset.map_or(0, |reg| u64::from(self.incoming_scalar(reg)));
        for (index, reg) in base.each_dword().enumerate() {
            let value = self.registers.get(reg);
            let expected =
                source.map(|source| u64::from(self.incoming_scalar(source.dword(index as u16))) + carry);
            if expected.map_or(value.is_poisoned(), |expected| expected as u32 != value.bits as u32) {
                return Err(self.fault(format_args!("{base:?} doesn't hold the wave's scratch base")));
            }
            carry = expected.filter(|_| index == 0).map_or(0, |sum| sum >> 32);
        }
        Ok(())
    }

    /// Records the registers that a call or a return hands over, and returns them.
    fn observe_arguments(&mut self, opcode: Opcode, operands: &[Operand]) -> RegSet {
        let mut passed = RegSet::new();
        for (index, &operand) in operands.iter().enumerate() {
            let Some(reg) = operand.reg().filter(|reg| reg.reads()) else { continue };
            let place = self.registers.place(reg);
            if !reg.is_implicit() && index < opcode.operands().len() {
                for dword in 0..place.dwords() {
                    self.observe(u32::MAX - (32 * index + dword) as u32, self.registers.lanes(place, dword));
                }
            } else if let Some(reg) = reg.phys().filter(|reg| reg.file() != File::Special) {
                passed.insert(reg);
                // Only a prologue gives these their values, so they are checked and not compared.
                if reg != Reg::STACK_POINTER
                    && !(reg == CALLEE_DESCRIPTOR && self.scratch_descriptor().is_some())
                {
                    reg.each_dword()
                        .for_each(|reg| self.observe(key(reg), self.lanes(Operand::read(reg), 0)));
                }
            }
        }
        passed
    }

    /// Runs a callee that reads all its arguments, and changes all that its mask allows.
    pub(super) fn call(&mut self, opcode: Opcode, decoded: &Decoded, operands: &[Operand]) -> Step {
        let exec = self.exec();
        self.begin_event(decoded.tag, true);
        let passed = self.observe_arguments(opcode, operands);
        // LLVM lets a scalar argument overwrite the descriptor, so real code may not pass one.
        if !self.settings.foreign && self.scratch_descriptor().is_some() && passed.contains(CALLEE_DESCRIPTOR)
        {
            self.check_scratch_base(Some(CALLEE_DESCRIPTOR))?;
        }
        let pointer =
            self.stack_pointer().ok_or_else(|| self.fault("the stack pointer is not set at a call"))?;

        for (address, value) in self.stack.memory.split_off(&pointer) {
            self.observe(1 << 31 | (address - pointer), value);
        }
        let mut kept =
            operands.iter().find_map(|&operand| self.function.preserved_by(operand)).unwrap_or(RegSet::EMPTY);
        kept.extend([Reg::STACK_POINTER, Reg::FRAME_POINTER]);
        kept.extend(self.scratch_descriptor().map(|_| CALLEE_DESCRIPTOR));
        let general = [File::Sgpr, File::Vgpr, File::Agpr].map(|file| self.registers.dwords_of(file));
        for reg in general.into_iter().flatten().chain([Reg::VCC_LO, Reg::VCC_HI, Reg::M0, Reg::SCC]) {
            if !kept.contains(reg) {
                self.trash(reg, exec);
            }
        }
        let seed = self.trace.events.len() as u32;
        let results = operands.iter().filter_map(|operand| operand.reg()).filter(|reg| reg.is_def());
        for (result, reg) in results.filter_map(|result| Some((result, result.phys()?))) {
            for reg in reg.each_dword() {
                if result.is_implicit() && reg.file() != File::Special {
                    let value = Lanes::noise(mix(seed, key(reg)), 0);
                    self.registers.set_lanes(self.registers.physical(reg), 0, &value, exec);
                } else if !result.is_implicit() {
                    self.trash(reg, exec);
                }
            }
        }
        Ok(())
    }

    /// Ends a shader whose next part follows it directly, and may read any register.
    pub(super) fn fall_into_epilog(&mut self) {
        self.begin_event(RETURN, true);
        for reg in [File::Sgpr, File::Vgpr].map(|file| self.registers.dwords_of(file)).into_iter().flatten() {
            self.observe(key(reg), self.lanes(Operand::read(reg), 0));
        }
    }

    /// Records a chain call. It sets EXEC, which the pseudo has as its operand after the stack adjustment.
    pub(super) fn chain(&mut self, opcode: Opcode, operands: &[Operand]) {
        let exec = self.function.target.exec();
        let next = if opcode == op::SI_TCRETURN_CHAIN { Operand::read(exec) } else { operands[3] };
        let next = self.scalar(next).and(Scalar::known(self.all_lanes()));
        self.registers.set(exec, Scalar::known(self.entry_lanes()));
        self.begin_event(CHAIN, true);
        for dword in 0..2 {
            self.observe(dword as u32 | 1 << 30, self.lanes(operands[0], dword));
            self.observe(dword as u32 | 1 << 29, Lanes::splat(next.shuffle(|bits| bits >> (32 * dword))));
        }
        self.observe_arguments(op::SI_RETURN, &operands[opcode.operands().len()..]);
    }

    /// Records what a return or a tail call passes on, and checks what the caller expects to find.
    pub(super) fn leave(&mut self, opcode: Opcode, is_tail_call: bool, operands: &[Operand]) -> Step {
        let mut operands = operands;
        if matches!(opcode, op::SI_WHOLE_WAVE_FUNC_RETURN | op::SI_TCRETURN_GFX_WholeWave) {
            if self.stage != Stage::Lowered {
                self.registers.set(self.function.target.exec(), self.scalar(operands[0]));
            }
            operands = &operands[opcode.operands().len()..];
        }
        let function = self.function;
        let convention = function.attributes.calling_conv;
        self.begin_event(RETURN + u32::from(is_tail_call), true);
        let explicit =
            if is_tail_call { 0 } else { operands.iter().take_while(|o| o.reg().is_none()).count() };
        let passed = self.observe_arguments(opcode, &operands[explicit..]);
        if self.stage == Stage::Virtual || function.info.is_entry_function {
            return Ok(());
        }
        let active = self.entry_lanes();
        if self.exec() != active {
            return Err(self.fault("EXEC is not what it was on entry"));
        }
        let mut kept = RegSet::of(&[Reg::RETURN_ADDRESS]);
        if !function.info.skips_callee_saves {
            kept |= function.target.callee_saved(convention);
        }
        let mut saved_later = RegSet::new();
        if self.stage == Stage::Lowered {
            kept.extend([Reg::STACK_POINTER, Reg::FRAME_POINTER]);
            kept.extend(self.scratch_descriptor());
        } else {
            // The prologue is still to come. It saves vector registers, and those set aside for it.
            kept = kept.only(File::Sgpr);
            kept.remove(Reg::STACK_POINTER);
            saved_later.extend(
                function.info.wwm_reserved_regs.iter().copied().chain(function.info.sgpr_for_exec_copy),
            );
        }
        for file in [File::Sgpr, File::Vgpr, File::Agpr] {
            for reg in self.registers.dwords_of(file).filter(|&reg| !saved_later.contains(reg)) {
                let saves_inactive = self.stage == Stage::Lowered || convention != CallingConv::GfxWholeWave;
                let lanes = match kept.contains(reg)
                    && !(file.is_vector() && passed.contains(reg) && !is_tail_call)
                {
                    true => self.all_lanes(),
                    false if file.is_vector() && saves_inactive => self.all_lanes() & !active,
                    false => continue,
                };
                if let Some(lane) =
                    self.incoming(reg).first_difference(&self.lanes(Operand::read(reg), 0), lanes)
                {
                    return Err(
                        self.fault(format_args!("the caller's value in lane {lane} of {reg:?} is lost"))
                    );
                }
            }
        }
        Ok(())
    }
}
