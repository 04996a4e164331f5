//! Turns a place in the frame into the operands of a memory access, or into a value in a register.

use super::access::Place;
use super::emitter::{Emitter, FarBase};
use super::pointers::pointer_scale;
use crate::Result;
use crate::ir::{Operand, RegFlags};
use crate::limits::has_dynamic_objects;
use crate::query::is_inline_constant;
use amdgpu_opcodes::{ValueType, op};
use amdgpu_regs::{Feature, File, Generation, Reg, Target};

/// A lane's address as a pointer plus a constant number of bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct FrameAddress {
    pub pointer: Option<Reg>,
    pub offset: i64,
}

/// The address operands of one access.
#[derive(Clone, Copy, Debug)]
pub(super) struct Addressing {
    pub scalar: Option<Reg>,
    pub vector: Option<Reg>,
    pub offset: i64,
}

/// The addressing modes that an access has besides an SGPR and an immediate.
#[derive(Clone, Copy)]
pub(super) struct Modes {
    /// Without the SGPR.
    pub no_scalar: bool,
    /// With a VGPR.
    pub vector: bool,
}

impl Modes {
    /// Those of an access that has no other address operand.
    pub fn plain(target: &Target) -> Self {
        let immediate_only = target.has(Feature::GFX10_3_INSTS) || target.has(Feature::GFX940_INSTS);
        Self { no_scalar: !target.uses_flat_scratch() || immediate_only, vector: true }
    }
}

/// The largest immediate offset of an access to the frame. It is one less than a power of two.
pub(super) fn max_offset(target: &Target) -> i64 {
    if target.uses_flat_scratch() {
        (*target.scratch_offsets().end()).into()
    } else {
        target.hardware().mubuf_max_offset.into()
    }
}

/// Whether an access to the frame can hold `offset` as its immediate.
pub(super) fn is_legal_offset(target: &Target, offset: i64) -> bool {
    if offset >= 0 || !target.uses_flat_scratch() {
        return (0..=max_offset(target)).contains(&offset);
    }
    let misaligned = offset % 4 != 0 && target.has(Feature::NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG);
    offset >= (*target.scratch_offsets().start()).into() && !misaligned
}

impl Emitter<'_> {
    pub fn address_of(&self, place: Place) -> FrameAddress {
        let object = &self.function.frame.objects[place.slot];
        let pointer = self.pointers.base.filter(|_| object.fixed).or(self.pointers.objects);
        FrameAddress { pointer, offset: object.offset + place.offset }
    }

    /// Calls `access` with operands that reach `address`, between the instructions that they need.
    pub fn reach(
        &mut self,
        address: FrameAddress,
        modes: Modes,
        access: impl FnOnce(&mut Self, Addressing) -> Result<()>,
    ) -> Result<()> {
        let FrameAddress { pointer, offset } = address;
        if is_legal_offset(&self.target, offset) && (pointer.is_some() || modes.no_scalar) {
            return access(self, Addressing { scalar: pointer, vector: None, offset });
        }
        // Whole windows go into a register, so that neighbouring accesses can share it.
        let near = offset & max_offset(&self.target);
        let (far, scale) = (offset - near, pointer_scale(&self.target));
        let through = |reg| Addressing { scalar: Some(reg), vector: None, offset: near };

        let known = self.far_base.filter(|base| base.from == pointer && base.offset == far);
        if let Some(base) = known {
            return access(self, through(base.reg));
        }
        // Nothing overwrites an idle stack pointer, so a base lasts longest there.
        let lasting = self
            .pointers
            .idle_stack_pointer
            .filter(|&reg| reg.index() < self.sgpr_count && !self.is_held(reg));
        if let Some(reg) = lasting.or_else(|| self.find_free(File::Sgpr, 1)) {
            match pointer {
                Some(pointer) => self.add_to_pointer(reg, pointer, far * scale),
                None => _ = self.move_scalar(reg, Operand::Imm(far * scale)),
            }
            self.far_base = Some(FarBase { reg, from: pointer, offset: far });
            return access(self, through(reg));
        }
        if let Some(reg) = self.find_free(File::Vgpr, 1).filter(|_| modes.vector) {
            // A buffer access adds an SGPR and a VGPR; a scratch access takes one of them.
            let scalar = pointer.filter(|_| !self.target.uses_flat_scratch());
            self.vector_address(
                reg,
                FrameAddress { pointer: pointer.filter(|_| scalar.is_none()), offset: far },
            );
            return access(self, Addressing { scalar, vector: Some(reg), offset: near });
        }
        if let Some(pointer) = pointer {
            self.add_to_pointer(pointer, pointer, far * scale);
            access(self, through(pointer))?;
            self.add_to_pointer(pointer, pointer, -far * scale);
            return Ok(());
        }
        let (reg, value) = self.constant_pointer().ok_or_else(|| self.lacks_pointer())?;
        self.move_scalar(reg, Operand::Imm(far * scale));
        access(self, through(reg))?;
        self.move_scalar(reg, Operand::Imm(value));
        Ok(())
    }

    /// In a frame that starts at address 0: a pointer whose value is known, and so can be put back.
    pub fn constant_pointer(&self) -> Option<(Reg, i64)> {
        let top = i64::from(self.function.frame.stack_size) * pointer_scale(&self.target);
        let stack = self.pointers.stack.filter(|_| !has_dynamic_objects(self.function));
        self.pointers.frame.map(|frame| (frame, 0)).or(stack.map(|stack| (stack, top + self.pushed)))
    }

    /// Puts a lane's address into an SGPR or a VGPR.
    pub fn form_address(&mut self, to: Reg, address: FrameAddress) -> Result<()> {
        if !to.is_vgpr() {
            return self.scalar_address(to, address);
        }
        self.vector_address(to, address);
        Ok(())
    }

    /// Puts a lane's address into an SGPR, with scalar instructions alone: EXEC may be zero.
    fn scalar_address(&mut self, to: Reg, FrameAddress { pointer, offset }: FrameAddress) -> Result<()> {
        match pointer {
            None => _ = self.move_scalar(to, Operand::Imm(offset)),
            Some(pointer) if self.target.uses_flat_scratch() => self.add_to_pointer(to, pointer, offset),
            Some(pointer) => self.keeping_scc(|emitter| {
                emitter
                    .emit(op::S_LSHR_B32, &[Operand::def(to), Operand::read(pointer), emitter.wave_shift()]);
                if offset != 0 {
                    emitter.emit(op::S_ADD_I32, &[Operand::def(to), Operand::read(to), Operand::Imm(offset)]);
                }
            })?,
        }
        Ok(())
    }

    /// Puts a lane's address into a VGPR, and needs no other register for it.
    fn vector_address(&mut self, to: Reg, FrameAddress { pointer, offset }: FrameAddress) {
        let (result, partial, constant) = (Operand::def(to), Operand::read(to), Operand::Imm(offset));
        let Some(pointer) = pointer.map(Operand::read) else {
            self.emit(op::V_MOV_B32_e32, &[result, constant]);
            return;
        };
        let no_clamp = Operand::Imm(0);
        let fits_vop3 = self.target.has(Feature::VOP3_LITERAL)
            || is_inline_constant(&self.target, offset, ValueType::I32);
        if self.target.uses_flat_scratch() {
            if offset == 0 {
                self.emit(op::V_MOV_B32_e32, &[result, pointer]);
            } else if fits_vop3 {
                self.emit(op::V_ADD_U32_e64, &[result, pointer, constant, no_clamp]);
            } else {
                self.emit(op::V_MOV_B32_e32, &[result, constant]);
                self.emit(op::V_ADD_U32_e32, &[result, pointer, partial]);
            }
            return;
        }
        let adds_without_carry = self.target.generation() >= Generation::Gfx9;
        if offset == 0
            || adds_without_carry
            || !self.busy().overlaps(Reg::VCC) && !self.options.no_free_registers
        {
            self.emit(op::V_LSHRREV_B32_e64, &[result, self.wave_shift(), pointer]);
            if offset != 0 {
                let add = if adds_without_carry { op::V_ADD_U32_e32 } else { op::V_ADD_CO_U32_e32 };
                self.emit(add, &[result, constant, partial]);
            }
            return;
        }
        // The one addition that leaves VCC alone here is a multiply-add, in the pointer's units.
        if !fits_vop3 {
            self.emit(op::V_MOV_B32_e32, &[result, constant]);
        }
        let multiply_add = if offset < 0 { op::V_MAD_I32_I24_e64 } else { op::V_MAD_U32_U24_e64 };
        let lanes = Operand::Imm(self.target.wave_size().into());
        self.emit(
            multiply_add,
            &[result, if fits_vop3 { constant } else { partial }, lanes, pointer, no_clamp],
        );
        self.emit(op::V_LSHRREV_B32_e64, &[result, self.wave_shift(), partial]);
    }

    fn wave_shift(&self) -> Operand {
        Operand::Imm(self.target.wave_size().ilog2().into())
    }

    /// A read of `reg` for its own save, which is allowed to find no value there.
    pub fn read_for_saving(&mut self, reg: Reg) -> Operand {
        Operand::read(reg).with(if self.live().overlaps(reg) { RegFlags::empty() } else { RegFlags::UNDEF })
    }
}
