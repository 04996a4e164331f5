//! The moves for a copy between any two registers.

use super::Expander;
use crate::Result;
use crate::ir::{Operand, RegFlags};
use crate::parallel_copy::{SHORT_HALVES, has_mov_b64, moves_pair};
use amdgpu_opcodes::op;
use amdgpu_regs::{Feature, File, Generation, Reg};
use smallvec::SmallVec;

/// The source modifiers of a packed instruction that take the high dword for each of the two results.
const FIRST_FROM_HIGH: i64 = 1 << 2;
pub(super) const SECOND_FROM_HIGH: i64 = 1 << 3;

const SDWA_WORD_0: i64 = 4;
const SDWA_PRESERVE: i64 = 2;

impl Expander<'_> {
    pub(super) fn lower_copy(&mut self) -> Result<()> {
        let [dst_operand, src_operand] = self.operands()?;
        let (dst, src) = (self.phys(dst_operand)?, self.phys(src_operand)?);
        let extra: SmallVec<[Operand; 4]> = self.function.operands(self.origin)[2..].into();
        let flags = src_operand.reg().map_or(RegFlags::empty(), |src| src.flags);
        let unused = self
            .function
            .reg_operands(self.origin)
            .all(|def| !def.is_def() || def.flags.contains(RegFlags::DEAD));
        let first = self.out.len();
        if !unused && !flags.contains(RegFlags::UNDEF) {
            self.copy(dst, src, flags & RegFlags::KILLED)?;
        }
        if self.out.len() == first {
            // Nothing moves, but the operands may still say what is live.
            if dst != src || flags.contains(RegFlags::UNDEF) || !extra.is_empty() {
                self.keep_as(op::KILL);
            }
            return Ok(());
        }
        for mut operand in extra {
            if let Some(reg) = operand.reg_mut().filter(|reg| reg.phys().is_some_and(|reg| reg.overlaps(dst)))
            {
                reg.flags -= RegFlags::KILLED;
            }
            if !self.function.operands(self.out[self.out.len() - 1]).contains(&operand) {
                self.append(operand);
            }
        }
        Ok(())
    }

    /// Emits the moves for `dst = src`. `kill` is the flag for the last read of `src`, or empty.
    #[doc(alias = "copyPhysReg")]
    pub(super) fn copy(&mut self, dst: Reg, src: Reg, kill: RegFlags) -> Result<()> {
        let (read, zero) = (Operand::read(src).with(kill), Operand::Imm(0));
        let target = self.function.target;
        if dst == src {
        } else if src == Reg::SCC && dst.is_scalar() && dst.dwords() <= 2 {
            let select = if dst.dwords() == 2 { op::S_CSELECT_B64 } else { op::S_CSELECT_B32 };
            self.emit(
                select,
                &[Operand::def(Reg::new(dst.file(), dst.index(), dst.dwords())), Operand::Imm(1), zero],
            );
        } else if dst == Reg::SCC && src.is_scalar() && src.bits() == 32 {
            self.emit(op::S_CMP_LG_U32, &[read, zero]);
        } else if dst == Reg::SCC
            && src.is_scalar()
            && src.bits() == 64
            && target.generation() >= Generation::Gfx8
        {
            self.emit(op::S_CMP_LG_U64, &[read, zero]);
        } else if dst == Reg::SCC && src.is_scalar() && src.bits() == 64 {
            // No 64-bit comparison here, but this sets SCC and leaves the register as it is.
            self.emit(op::S_OR_B64, &[Operand::def(src), Operand::read(src), zero]);
        } else if dst == target.vcc() && src.is_vgpr() && src.bits() == 32 {
            self.emit(op::V_CMP_NE_U32_e32, &[zero, read]);
        } else if dst.is_scalar() && src.is_vector() || dst == Reg::SCC || src == Reg::SCC {
            return Err(self.illegal(dst, src));
        } else if dst.is_half() && src.dwords() == 1 || src.is_half() && dst.dwords() == 1 {
            let half = |reg: Reg| if reg.is_half() { reg } else { reg.lo16() };
            self.copy_half(half(dst), half(src), kill)?;
        } else if dst.halves() == src.halves() {
            self.copy_dwords(dst, src, kill)?;
        } else {
            return Err(self.illegal(dst, src));
        }
        Ok(())
    }

    fn illegal(&self, dst: Reg, src: Reg) -> crate::Error {
        self.error(format_args!("no instruction copies {src} to {dst}"))
    }

    /// Copies a tuple in the direction that reads each part before it is overwritten.
    fn copy_dwords(&mut self, dst: Reg, src: Reg, kill: RegFlags) -> Result<()> {
        let mut parts = SmallVec::<[(Reg, Reg); 32]>::new();
        let mut offset = 0;
        while offset < dst.dwords() {
            let pair = offset + 1 < dst.dwords()
                && moves_pair(&self.function.target, dst.dword(offset), src.dword(offset));
            let part = |reg: Reg| Reg::new(reg.file(), reg.index() + offset, 1 + u16::from(pair));
            parts.push((part(dst), part(src)));
            offset += 1 + u16::from(pair);
        }
        if parts.len() == 1 {
            return self.move_part(dst, Operand::read(src).with(kill), None);
        }
        if dst.index() > src.index() {
            parts.reverse();
        }
        // Naming the whole tuples keeps liveness right when some parts of the source are undefined.
        let kill = if dst.overlaps(src) { RegFlags::empty() } else { kill };
        for (index, &(dst_part, src_part)) in parts.iter().enumerate() {
            let kill = if index + 1 == parts.len() { kill } else { RegFlags::empty() };
            self.move_part(dst_part, Operand::read(src_part), Some(Operand::implicit(src).with(kill)))?;
            if index == 0 {
                self.append(Operand::implicit_def(dst));
            }
        }
        Ok(())
    }

    /// Moves a dword or an aligned pair. `whole` is added to the instruction that reads it.
    fn move_part(&mut self, dst: Reg, read: Operand, whole: Option<Operand>) -> Result<()> {
        let (src, target) = (self.phys(read)?, self.function.target);
        let opcode = match (dst.file(), src.file(), dst.dwords()) {
            (File::Agpr, ..) if super::relay::is_needed(&target, dst, src) => {
                return self.relay(dst, read, whole);
            }
            (File::Agpr, File::Agpr, _) => op::V_ACCVGPR_MOV_B32,
            (File::Agpr, ..) => op::V_ACCVGPR_WRITE_B32_e64,
            (File::Vgpr, File::Agpr, _) => op::V_ACCVGPR_READ_B32_e64,
            (File::Vgpr, _, 1) => op::V_MOV_B32_e32,
            (File::Vgpr, ..) if has_mov_b64(&target) => op::V_MOV_B64_e32,
            (File::Vgpr, ..) => {
                self.packed_move(dst, Operand::read(src), FIRST_FROM_HIGH | SECOND_FROM_HIGH);
                self.append(whole.unwrap_or(read.with(RegFlags::IMPLICIT)));
                return Ok(());
            }
            (_, _, 1) => op::S_MOV_B32,
            _ => op::S_MOV_B64,
        };
        self.emit(opcode, &[Operand::def(dst), read]);
        whole.into_iter().for_each(|whole| self.append(whole));
        Ok(())
    }

    /// Fills a pair from the low dword of `src`, and from the dword of it that `second` selects.
    pub(super) fn packed_move(&mut self, dst: Reg, src: Operand, second: i64) {
        let [first, second, zero] = [SECOND_FROM_HIGH, second, 0].map(Operand::Imm);
        self.emit(
            op::V_PK_MOV_B32,
            &[Operand::def(dst), first, src, second, src, zero, zero, zero, zero, zero],
        );
    }

    fn copy_half(&mut self, dst: Reg, src: Reg, kill: RegFlags) -> Result<()> {
        let (target, zero) = (self.function.target, Operand::Imm(0));
        let has_sdwa = target.has(if src.is_scalar() { Feature::SDWA_SCALAR } else { Feature::SDWA });
        let by_half = dst.is_vgpr() && !src.is_agpr();
        if dst == src {
        } else if by_half && target.uses_true16() && (src.is_vgpr() || !src.is_hi16()) {
            let short = |reg: Reg| reg.is_scalar() || reg.first_half() < SHORT_HALVES;
            let read = Operand::read(if src.is_scalar() { src.dword(0) } else { src });
            match short(dst) && short(src) {
                true => self.emit(op::V_MOV_B16_t16_e32, &[Operand::def(dst), read]),
                false => self.emit(op::V_MOV_B16_t16_e64, &[Operand::def(dst), zero, read, zero]),
            };
        } else if by_half && has_sdwa {
            let word = |reg: Reg| Operand::Imm(SDWA_WORD_0 + i64::from(reg.is_hi16()));
            let (def, read) = (Operand::def(dst.dword(0)), Operand::read(src.dword(0)));
            self.emit(
                op::V_MOV_B32_sdwa,
                &[def, zero, read, zero, word(dst), Operand::Imm(SDWA_PRESERVE), word(src)],
            );
            self.append_tied(Operand::implicit(dst.dword(0)).with(RegFlags::UNDEF), 0);
        } else if dst.is_hi16() || src.is_hi16() {
            return Err(self.illegal(dst, src));
        } else {
            // Here a dword holds one 16-bit value.
            self.copy_dwords(dst.dword(0), src.dword(0), kill)?;
        }
        Ok(())
    }

    /// Adds to the latest instruction a read that shares its register with the operand at `def`.
    pub(super) fn append_tied(&mut self, mut read: Operand, def: usize) {
        if let Some(read) = read.reg_mut() {
            read.tied_def = Some(def as u8);
        }
        self.append(read);
    }
}
