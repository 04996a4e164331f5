//! The prologue of a kernel or a shader: makes scratch memory reachable from what the runtime passes in.

use super::Options;
use super::emitter::Emitter;
use super::layout::has_objects;
use super::pointers::{Pointers, pointer_scale, reserves_room_for_vgprs};
use super::prologue::prepend;
use super::survey::{Survey, lowest};
use crate::Result;
use crate::ir::{AnyReg, Function, Inst, InstFlags, Operand, Os, RegOperand};
use crate::live_regs::LiveRegs;
use amdgpu_opcodes::op;
use amdgpu_regs::{CallingConv, Feature, File, Generation, Reg, RegSet};

/// The operand of `s_getreg` and `s_setreg` for `bits` bits of a hardware register, from bit `first`.
const fn hardware_field(id: u16, first: u16, bits: u16) -> Operand {
    Operand::Imm((id | first << 6 | (bits - 1) << 11) as i16 as i64)
}

const FLAT_SCRATCH_LOW: Operand = hardware_field(20, 0, 32);
const FLAT_SCRATCH_HIGH: Operand = hardware_field(21, 0, 32);
/// 0 on the graphics queue, and not on a compute queue.
const MICRO_ENGINE: Operand = hardware_field(24, 8, 2);
/// The MODE bit that lets several groups of accesses be replayed, as the waits for them assume.
const REPLAY_MODE: Operand = hardware_field(1, 25, 1);
/// The bit of a descriptor's last dword that tells a stride of 64 lanes from one of 32.
const WIDE_STRIDE_BIT: i64 = 21;

/// The descriptor that the hardware loads, if the runtime has it do so.
pub(super) fn preloaded_descriptor(function: &Function) -> Option<Reg> {
    let attributes = &function.attributes;
    let preloads =
        attributes.os == Os::Hsa || attributes.os == Os::Mesa && !attributes.calling_conv.is_shader();
    function.info.argument_reg("privateSegmentBuffer").filter(|_| preloads)
}

/// The SGPR with the low half of the address of PAL's global information table.
fn table_pointer(function: &Function) -> Option<Reg> {
    let merged = matches!(function.attributes.calling_conv, CallingConv::Hs | CallingConv::Gs)
        && function.target.generation() >= Generation::Gfx9;
    (function.attributes.os == Os::Pal).then_some(Reg::sgpr(if merged { 8 } else { 0 }))
}

/// The registers that the prologue may read.
pub(super) fn scratch_inputs(function: &Function) -> RegSet {
    let arguments = ["privateSegmentWaveByteOffset", "flatScratchInit", "implicitBufferPtr"];
    let arguments = arguments.into_iter().map(|name| function.info.argument_reg(name));
    arguments.chain([preloaded_descriptor(function), table_pointer(function)]).flatten().collect()
}

/// Whether `function` is an entry function that has nothing to do with the stack and no register to
/// move down. Most kernels are, and this costs far less to find out than a [`Survey`].
pub(super) fn is_frameless(function: &Function, suspects: Option<&[Inst]>) -> bool {
    let info = &function.info;
    let has_reserved = info.long_branch_reserved_reg.or(info.vgpr_for_agpr_copy).is_some()
        || !info.wwm_reserved_regs.is_empty();
    if !function.attributes.calling_conv.is_entry()
        || has_reserved
        || !function.frame.objects.is_empty()
        || function.frame.has_calls
    {
        return false;
    }
    let flat_scratch = can_set_flat_scratch(function).then_some(Reg::FLAT_SCR);
    let watched: RegSet =
        [info.scratch_rsrc_reg, info.frame_offset_reg, info.sgpr_for_exec_copy, flat_scratch]
            .into_iter()
            .flatten()
            .collect();
    let matters = |operand: &Operand| match operand {
        Operand::Reg(RegOperand { reg: AnyReg::Phys(reg), .. }) => !reg.is_vector() && watched.overlaps(*reg),
        Operand::Reg(operand) => operand.virt().is_some(),
        other => matches!(other, Operand::Slot(_) | Operand::Mask(_) | Operand::CustomMask(_)),
    };
    let is_pseudo =
        |inst| matches!(function.opcode(inst), op::WWM_COPY | op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN);
    let needs_frame = |inst| is_pseudo(inst) || function.operands(inst).iter().any(matters);
    match suspects {
        Some(suspects) => !suspects.iter().copied().any(needs_frame),
        None => !function.all_insts().any(needs_frame),
    }
}

/// Lowers the frame of a function that [`is_frameless`].
pub(super) fn finish_frameless(function: &mut Function, options: &Options) -> Result<()> {
    let survey = Survey::default();
    let pointers = Pointers::of(function, &survey, false)?;
    function.info.sgpr_for_exec_copy = None;
    (function.frame.max_call_frame_size, function.frame.callee_saved_info_valid) = (Some(0), true);
    emit_entry_prologue(&mut Emitter::new(function, &pointers, RegSet::EMPTY, Vec::new(), *options), &survey)
}

fn can_set_flat_scratch(function: &Function) -> bool {
    !function.target.has(Feature::ARCHITECTED_FLAT_SCRATCH)
        && (function.target.uses_flat_scratch() || function.info.argument_reg("flatScratchInit").is_some())
}

pub(super) fn emit_entry_prologue(emitter: &mut Emitter, survey: &Survey) -> Result<()> {
    let (function, target) = (&*emitter.function, emitter.target);
    let has_objects = has_objects(function);
    let descriptor = function
        .info
        .scratch_rsrc_reg
        .filter(|&reg| !target.uses_flat_scratch() && survey.named.overlaps(reg));
    let can_set_flat_scratch = can_set_flat_scratch(function);
    let uses_flat_scratch = survey.named.overlaps(Reg::FLAT_SCR)
        || function.frame.has_calls
        || has_objects && target.uses_flat_scratch();

    let arguments = LiveRegs::live_in(function, function.layout[0]).dwords();
    emitter.open_at(arguments | scratch_inputs(function), InstFlags::empty(), None);
    emitter.describe_entry();
    if can_set_flat_scratch && uses_flat_scratch {
        emitter.set_up_flat_scratch()?;
    }
    if let Some(descriptor) = descriptor {
        emitter.set_up_descriptor(descriptor)?;
    }
    emitter.set_up_bottom_pointers();
    if target.has(Feature::WAIT_XCNT) {
        emitter.emit(op::S_SETREG_IMM32_B32, &[Operand::Imm(1), REPLAY_MODE]);
    }
    prepend(emitter.function, std::mem::take(&mut emitter.out));
    Ok(())
}

impl Emitter<'_> {
    /// Makes `reg` an input of the function.
    fn input(&mut self, reg: Option<Reg>, what: &str) -> Result<Reg> {
        let reg = reg.ok_or_else(|| {
            self.error(format_args!("scratch memory can't be set up without the input `{what}`"))
        })?;
        let entry = self.function.layout[0];
        if self.function.live_ins.iter().all(|&(known, _)| known != reg) {
            self.function.live_ins.push((reg, None));
        }
        if self.function[entry].live_ins.iter().all(|known| known.reg != reg) {
            self.function[entry].live_ins.push(reg.into());
        }
        Ok(reg)
    }

    fn argument(&mut self, name: &str) -> Result<Reg> {
        self.input(self.function.info.argument_reg(name), name)
    }

    /// Sets the pair `to` to the pair `from` plus this wave's offset into scratch memory.
    fn add_wave_offset(&mut self, to: Reg, from: Reg) -> Result<()> {
        let offset = Operand::read(self.argument("privateSegmentWaveByteOffset")?);
        self.emit_setting_scc(
            op::S_ADD_U32,
            &[Operand::def(to.dword(0)), Operand::read(from.dword(0)), offset],
        );
        self.emit(
            op::S_ADDC_U32,
            &[Operand::def(to.dword(1)), Operand::read(from.dword(1)), Operand::Imm(0)],
        );
        Ok(())
    }

    /// Loads two or four dwords from `offset` bytes past `address`.
    fn load_constant(&mut self, to: Reg, address: Reg, offset: i64) {
        let opcode = if to.dwords() == 2 { op::S_LOAD_DWORDX2_IMM } else { op::S_LOAD_DWORDX4_IMM };
        let offset = if self.target.generation() < Generation::Gfx8 { offset / 4 } else { offset };
        let inst = self
            .emit(opcode, &[Operand::def(to), Operand::read(address), Operand::Imm(offset), Operand::Imm(0)]);
        let memory = format_args!("(dereferenceable invariant load (s{}), align 4, addrspace 4)", to.bits());
        self.function[inst].memory = self.function.text.add(memory);
    }

    /// Loads the start of the scratch descriptor from PAL's global information table.
    fn load_from_table(&mut self, to: Reg) -> Result<()> {
        let low = self.input(table_pointer(self.function), "GIT pointer")?;
        let address = Reg::new(to.file(), to.index(), 2);
        let high = self.function.attributes.get("amdgpu-git-ptr-high").and_then(|text| {
            match text.strip_prefix("0x") {
                Some(digits) => u32::from_str_radix(digits, 16).ok(),
                None => text.parse().ok(),
            }
        });
        match high.filter(|&high| high != u32::MAX) {
            Some(high) => self.move_scalar(address.dword(1), Operand::Imm((high as i32).into())),
            None => self.emit(op::S_GETPC_B64_pseudo, &[Operand::def(address)]),
        };
        self.move_scalar(address.dword(0), Operand::read(low));
        self.load_constant(
            to,
            address,
            if self.function.attributes.calling_conv == CallingConv::Cs { 16 } else { 0 },
        );
        Ok(())
    }

    fn set_up_flat_scratch(&mut self) -> Result<()> {
        let base = if self.function.attributes.os == Os::Pal {
            let pair = lowest(&(self.usable - self.busy()), File::Sgpr, 2);
            let pair = pair.ok_or_else(|| self.error("no SGPRs are free to set up flat scratch in"))?;
            self.load_from_table(pair)?;
            // The address is the descriptor's low 48 bits.
            self.emit(
                op::S_AND_B32,
                &[Operand::def(pair.dword(1)), Operand::read(pair.dword(1)), Operand::Imm(0xffff)],
            );
            pair
        } else {
            self.argument("flatScratchInit")?
        };
        let (low, high) = (base.dword(0), base.dword(1));
        if self.target.generation() >= Generation::Gfx10 {
            self.add_wave_offset(base, base)?;
            self.emit(op::S_SETREG_B32, &[Operand::read(low), FLAT_SCRATCH_LOW]);
            self.emit(op::S_SETREG_B32, &[Operand::read(high), FLAT_SCRATCH_HIGH]);
        } else if self.target.generation() == Generation::Gfx9 {
            self.add_wave_offset(Reg::FLAT_SCR, base)?;
        } else {
            // Here the register holds a size, and an offset in units of 256 bytes.
            let offset = Operand::read(self.argument("privateSegmentWaveByteOffset")?);
            self.move_scalar(Reg::FLAT_SCR_LO, Operand::read(high));
            self.emit(op::S_ADD_I32, &[Operand::def(low), Operand::read(low), offset]);
            self.emit(op::S_LSHR_B32, &[Operand::def(Reg::FLAT_SCR_HI), Operand::read(low), Operand::Imm(8)]);
        }
        Ok(())
    }

    fn set_up_descriptor(&mut self, descriptor: Reg) -> Result<()> {
        let pair = |reg: Reg, first| Reg::new(reg.file(), reg.index() + first, 2);
        let address = pair(descriptor, 0);
        let mut source = address;
        if self
            .function
            .info
            .argument_reg("privateSegmentWaveByteOffset")
            .is_some_and(|offset| offset.overlaps(descriptor))
        {
            return Err(self.error("the scratch descriptor overlaps the wave's scratch offset"));
        }
        if self.function.attributes.os == Os::Pal {
            self.load_from_table(descriptor)?;
            // The driver always describes a wave of 64 lanes.
            if self.target.is_wave32() {
                let last = descriptor.dword(3);
                self.emit(
                    op::S_BITSET0_B32,
                    &[Operand::def(last), Operand::Imm(WIDE_STRIDE_BIT), Operand::read(last)],
                );
            }
        } else if let Some(preloaded) = preloaded_descriptor(self.function) {
            source = pair(self.input(Some(preloaded), "privateSegmentBuffer")?, 0);
            if preloaded != descriptor {
                self.move_scalar(pair(descriptor, 2), Operand::read(pair(preloaded, 2)));
            }
        } else {
            if self.function.info.argument_reg("implicitBufferPtr").is_some() {
                let pointer = self.argument("implicitBufferPtr")?;
                let conv = self.function.attributes.calling_conv;
                if conv == CallingConv::Cs || !conv.is_graphics() {
                    source = pointer;
                } else {
                    self.load_constant(address, pointer, 0);
                }
            } else {
                for (dword, reg) in address.each_dword().enumerate() {
                    let symbol = self.function.text.add(format_args!("&SCRATCH_RSRC_DWORD{dword}"));
                    self.move_scalar(reg, Operand::Other(symbol));
                }
            }
            self.move_scalar(descriptor.dword(2), Operand::Imm(-1));
            self.move_scalar(descriptor.dword(3), Operand::Imm(descriptor_format(self.function).into()));
        }
        self.add_wave_offset(address, source)
    }

    /// Sets the pointers of a frame that has no other below it.
    pub fn set_up_bottom_pointers(&mut self) {
        let top = i64::from(self.function.frame.stack_size) * pointer_scale(&self.target);
        let Some(frame) = self.pointers.frame.filter(|_| reserves_room_for_vgprs(self.function)) else {
            for (pointer, value) in [(self.pointers.frame, 0), (self.pointers.stack, top)] {
                pointer.map(|pointer| self.move_scalar(pointer, Operand::Imm(value)));
            }
            return;
        };
        // On a compute queue, a context switch saves all VGPR blocks but the first at the bottom of the stack.
        let more_blocks = u32::from(self.target.hardware().dynamic_vgpr_blocks).saturating_sub(1);
        let vgpr_bytes = 4 * more_blocks * self.function.info.dynamic_vgpr_block_size;
        let room = vgpr_bytes.next_multiple_of(self.function.frame.max_align.max(1));
        self.function.info.scratch_reserved_for_dynamic_vgprs = room;
        self.emit(op::S_GETREG_B32, &[Operand::def(frame), MICRO_ENGINE]);
        self.emit_setting_scc(op::S_CMP_LG_U32, &[Operand::Imm(0), Operand::read(frame)]);
        self.emit(op::S_CSELECT_B32, &[Operand::def(frame), Operand::Imm(room.into()), Operand::Imm(0)]);
        if let Some(stack) = self.pointers.stack {
            self.add_to_pointer(stack, frame, top);
        }
    }
}

/// The last dword of a descriptor for swizzled scratch memory.
fn descriptor_format(function: &Function) -> i32 {
    const ADD_LANE_ID: u32 = 1 << 23;
    const FLOAT_32: u32 = 22 << 12;
    const RESOURCE_LEVEL: u32 = 1 << 24;
    const RAW_BOUNDS: u32 = 3 << 28;
    const DATA_FORMAT: u32 = 0xf << 12;
    const TRANSLATE: u32 = 1 << 24;
    const UNCACHED: u32 = 2 << 27;
    let (target, is_hsa) = (&function.target, function.attributes.os == Os::Hsa);
    let sizes = [(Feature::MAX_PRIVATE_ELEMENT_SIZE_16, 3), (Feature::MAX_PRIVATE_ELEMENT_SIZE_8, 2)];
    let element_size =
        sizes.into_iter().find(|&(feature, _)| target.has(feature)).map_or(1, |(_, code)| code) << 19;
    let format = match target.generation() {
        Generation::Gfx6 | Generation::Gfx7 => {
            DATA_FORMAT | element_size | if is_hsa { TRANSLATE } else { 0 }
        }
        Generation::Gfx8 => element_size | if is_hsa { TRANSLATE | UNCACHED } else { 0 },
        Generation::Gfx9 => 0,
        _ => FLOAT_32 | RESOURCE_LEVEL | RAW_BOUNDS,
    };
    let stride = (target.wave_size().ilog2() - 3) << WIDE_STRIDE_BIT;
    (format | stride | ADD_LANE_ID) as i32
}
