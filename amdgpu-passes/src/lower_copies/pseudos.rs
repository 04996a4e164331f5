//! The pseudo instructions, other than `COPY`, that stand for real ones once registers are known.

use super::Expander;
use super::copy::SECOND_FROM_HIGH;
use crate::Result;
use crate::clean_up::without_terminator_mark;
use crate::ir::{Operand, RegFlags};
use crate::parallel_copy::has_mov_b64;
use amdgpu_opcodes::{Flags, OpName, Opcode, ValueType, op};
use amdgpu_regs::{Feature, Reg, SubReg};
use smallvec::SmallVec;

/// The DPP controls that broadcast within a row: the only ones that a 64-bit move takes.
const DPP_ROW_BROADCASTS: std::ops::RangeInclusive<i64> = 0x150..=0x15f;
/// Which operand `S_SET_GPR_IDX_ON` makes relative.
const INDEX_SOURCE: i64 = 1;
const INDEX_DESTINATION: i64 = 1 << 3;

impl Expander<'_> {
    /// Emits the instruction being replaced, or what it stands for.
    pub(super) fn lower_pseudo(&mut self) -> Result<()> {
        let opcode = self.function.opcode(self.origin);
        match opcode {
            op::SUBREG_TO_REG => self.insert_into_undefined()?,
            op::SI_SPILL_S32_TO_VGPR => self.keep_as(op::V_WRITELANE_B32),
            op::SI_RESTORE_S32_FROM_VGPR => self.keep_as(op::V_READLANE_B32),
            op::S_MUL_U64_U32_PSEUDO | op::S_MUL_I64_I32_PSEUDO => self.keep_as(op::S_MUL_U64),
            op::AV_MOV_B32_IMM_PSEUDO => {
                let [dst] = self.operands()?;
                self.keep_as(dword_move(self.phys(dst)?));
            }
            op::AV_MOV_B64_IMM_PSEUDO | op::V_MOV_B64_PSEUDO | op::S_MOV_B64_IMM_PSEUDO => {
                self.move_pair()?
            }
            op::V_MOV_B64_DPP_PSEUDO => self.move_pair_across_lanes()?,
            op::V_SET_INACTIVE_B32 => {
                let [dst, active_modifiers, active, modifiers, inactive, mask] = self.operands()?;
                self.emit(op::V_CNDMASK_B32_e64, &[dst, modifiers, inactive, active_modifiers, active, mask]);
            }
            op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM | op::EXIT_STRICT_WWM | op::EXIT_STRICT_WQM => {
                self.switch_mode(opcode)?;
            }
            op::SI_PC_ADD_REL_OFFSET | op::SI_PC_ADD_REL_OFFSET64 => self.add_to_program_counter(opcode)?,
            op::S_GETPC_B64_pseudo => {
                let [dst] = self.operands()?;
                self.read_program_counter(self.phys(dst)?);
            }
            op::SI_RETURN => {
                // The epilogue has restored the address, whatever the liveness flags say.
                let address = Operand::read(Reg::RETURN_ADDRESS).with(RegFlags::UNDEF);
                let mut operands: SmallVec<[Operand; 8]> = self.function.operands(self.origin).into();
                operands.insert(0, address);
                self.emit(op::S_SETPC_B64_return, &operands);
            }
            op::V_MAX_BF16_PSEUDO_e64 => self.pack_maximum()?,
            _ if opcode.has(Flags::TERMINATOR) => {
                self.keep_as(without_terminator_mark(opcode).unwrap_or(opcode))
            }
            _ if opcode.name().get(1..).is_some_and(|name| name.starts_with("_INDIRECT_REG_")) => {
                self.index_tuple(opcode)?
            }
            _ => self.out.push(self.origin),
        }
        Ok(())
    }

    fn part(&self, tuple: Reg, index: Operand) -> Result<Reg> {
        let sub = match index {
            Operand::SubReg(sub) => Some(sub),
            _ => index.imm().and_then(|number| SubReg::from_number(number.try_into().ok()?)),
        };
        sub.and_then(|sub| tuple.sub(sub)).ok_or_else(|| self.error(format_args!("{tuple} has no such part")))
    }

    fn insert_into_undefined(&mut self) -> Result<()> {
        let [def, _, read, index] = self.operands()?;
        let (dst, src) = (self.phys(def)?, self.phys(read)?);
        let first = self.out.len();
        self.copy(self.part(dst, index)?, src, RegFlags::empty())?;
        if self.out.len() == first {
            self.emit(op::KILL, &[def, read]);
        } else {
            self.append(Operand::implicit_def(dst));
        }
        Ok(())
    }

    fn move_pair(&mut self) -> Result<()> {
        let [def, src] = self.operands()?;
        let (dst, target) = (self.phys(def)?, self.function.target);
        let Operand::Imm(value) = src else {
            return match src.reg() {
                Some(read) if read.reads() => self.copy(dst, self.phys(src)?, read.flags & RegFlags::KILLED),
                Some(_) => {
                    self.keep_as(op::KILL);
                    Ok(())
                }
                None => Err(self.error("expected a register or an integer")),
            };
        };
        let inline = |value, ty| crate::query::is_inline_constant(&target, value, ty);
        let encodable = u32::try_from(value).is_ok()
            || inline(value, ValueType::I64)
            || target.has(Feature::HAS_64_BIT_LITERALS);
        let [low, high] = [value as i32, (value >> 32) as i32].map(i64::from);
        if encodable && dst.is_scalar() {
            self.keep_as(op::S_MOV_B64);
        } else if encodable && dst.is_vgpr() && has_mov_b64(&target) {
            self.keep_as(op::V_MOV_B64_e32);
        } else if dst.is_vgpr()
            && target.has(Feature::GFX90A_INSTS)
            && low == high
            && inline(low, ValueType::I32)
        {
            self.packed_move(dst, Operand::Imm(low), SECOND_FROM_HIGH);
        } else {
            for (dword, value) in dst.each_dword().zip([low, high]) {
                self.emit(dword_move(dst), &[Operand::def(dword), Operand::Imm(value)]);
                self.append(Operand::implicit_def(dst));
            }
        }
        Ok(())
    }

    fn move_pair_across_lanes(&mut self) -> Result<()> {
        let operands @ [def, _, src, control, ..] = self.operands::<7>()?;
        let target = self.function.target;
        let broadcasts = control.imm().is_some_and(|control| DPP_ROW_BROADCASTS.contains(&control));
        if has_mov_b64(&target) && target.has(Feature::DPP_64BIT) && broadcasts {
            self.keep_as(op::V_MOV_B64_dpp);
            return Ok(());
        }
        let dst = self.phys(def)?;
        let backwards = src.phys().is_some_and(|src| src.dword(1) == dst.dword(0));
        for index in if backwards { [1, 0] } else { [0, 1] } {
            let mut half = operands;
            for operand in &mut half[..3] {
                match operand {
                    Operand::Imm(value) => *value = i64::from((*value >> (32 * index)) as u32),
                    Operand::Reg(reg) => reg.reg = self.phys(Operand::Reg(*reg))?.dword(index).into(),
                    _ => {}
                }
            }
            self.emit(op::V_MOV_B32_dpp, &half);
        }
        Ok(())
    }

    fn switch_mode(&mut self, opcode: Opcode) -> Result<()> {
        let exec = self.function.target.exec();
        let [mov, enable_all, enable_quads] = match self.function.target.is_wave32() {
            true => [op::S_MOV_B32, op::S_OR_SAVEEXEC_B32, op::S_WQM_B32],
            false => [op::S_MOV_B64, op::S_OR_SAVEEXEC_B64, op::S_WQM_B64],
        };
        match opcode {
            op::ENTER_STRICT_WWM => self.keep_as(enable_all),
            op::ENTER_STRICT_WQM => {
                let [saved] = self.operands()?;
                self.emit(mov, &[saved, Operand::read(exec)]);
                self.emit(enable_quads, &[Operand::def(exec), Operand::read(exec)]);
            }
            _ => self.keep_as(mov),
        }
        if let Some(relay) = &mut self.relay {
            relay.set_whole_wave(matches!(opcode, op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM));
        }
        Ok(())
    }

    /// Returns the bytes emitted after the address that was read.
    fn read_program_counter(&mut self, dst: Reg) -> i64 {
        self.emit(op::S_GETPC_B64, &[Operand::def(dst)]);
        let target = self.function.target;
        if !target.has(Feature::GFX12_INSTS) || target.has(Feature::GFX1250_INSTS) {
            return 0;
        }
        // This hardware doesn't extend the sign of the 48-bit address.
        self.emit(op::S_SEXT_I32_I16, &[Operand::def(dst.dword(1)), Operand::read(dst.dword(1))]);
        op::S_SEXT_I32_I16.size() as i64
    }

    /// A relocation counts from its own place, so each symbol gains its literal's distance from the
    /// address that was read.
    fn add_to_program_counter(&mut self, opcode: Opcode) -> Result<()> {
        const WORD: i64 = 4;
        let [def, low] = self.operands()?;
        let (dst, first) = (self.phys(def)?, self.out.len());
        let mut distance = self.read_program_counter(dst);
        let additions: &[_] = match opcode {
            op::SI_PC_ADD_REL_OFFSET64 => &[(op::S_ADD_U64, dst, low)],
            _ => &[
                (op::S_ADD_U32, dst.dword(0), low),
                (op::S_ADDC_U32, dst.dword(1), self.operands::<3>()?[2]),
            ],
        };
        for &(add, reg, symbol) in additions {
            let symbol = self.displaced(symbol, distance + WORD);
            self.emit(add, &[Operand::def(reg), Operand::read(reg), symbol]);
            distance += 2 * WORD;
        }
        self.bundle(first);
        Ok(())
    }

    fn displaced(&mut self, operand: Operand, bytes: i64) -> Operand {
        let Operand::Global(text) = operand else { return operand };
        let text = self.function.text.get(text);
        let with_offset = |(sign, factor): (&str, i64)| {
            let (symbol, digits) = text.rsplit_once(sign)?;
            Some((symbol, digits.parse::<i64>().ok()?.wrapping_mul(factor)))
        };
        let (symbol, offset) =
            [(" + ", 1), (" - ", -1)].into_iter().find_map(with_offset).unwrap_or((text, 0));
        let offset = offset.wrapping_add(bytes);
        let text = format!("{symbol} {} {}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs());
        Operand::Global(self.function.text.add(text))
    }

    /// The maximum of two bfloat16s exists only in packed form.
    fn pack_maximum(&mut self) -> Result<()> {
        let from = self.function.opcode(self.origin);
        let mut operands = SmallVec::<[Operand; 10]>::new();
        for facts in op::V_PK_MAX_NUM_BF16.operands() {
            let index = facts.name.and_then(|name| from.operand_index(name));
            let operand = index.and_then(|index| self.function.operands(self.origin).get(index).copied());
            operands.push(match (facts.name, operand) {
                (Some(OpName::src0_modifiers | OpName::src1_modifiers), Some(Operand::Imm(modifiers))) => {
                    Operand::Imm(modifiers | SECOND_FROM_HIGH)
                }
                (_, operand) => operand.unwrap_or(Operand::Imm(0)),
            });
        }
        let inst = self.emit(op::V_PK_MAX_NUM_BF16, &operands);
        self.function[inst].flags = self.function[self.origin].flags;
        Ok(())
    }

    /// Reads or writes the element of a tuple that M0 or an SGPR selects.
    fn index_tuple(&mut self, opcode: Opcode) -> Result<()> {
        let [dst, tuple_operand, value, last] = self.operands()?;
        let tuple = self.phys(tuple_operand)?;
        let undefined = tuple_operand.reg().map_or(RegFlags::empty(), |tuple| tuple.flags & RegFlags::UNDEF);
        let whole = Operand::implicit(tuple).with(undefined);
        let element =
            |expander: &Self, index| Ok(Operand::read(expander.part(tuple, index)?).with(RegFlags::UNDEF));
        let (name, first) = (opcode.name(), self.out.len());
        let index_mode = name.contains("_GPR_IDX_");
        if name.contains("_READ_") {
            self.emit(op::S_SET_GPR_IDX_ON, &[value, Operand::Imm(INDEX_SOURCE)]);
            self.emit(op::V_MOV_B32_indirect_read, &[dst, element(self, last)?]);
            self.append(whole);
        } else {
            let (write, base) = match (index_mode, tuple.is_vector()) {
                (true, _) => {
                    self.emit(op::S_SET_GPR_IDX_ON, &[last, Operand::Imm(INDEX_DESTINATION)]);
                    (op::V_MOV_B32_indirect_write, self.operands::<5>()?[4])
                }
                (false, true) => (op::V_MOVRELD_B32_e32, last),
                (false, false) => {
                    (if name.contains("_B64_") { op::S_MOVRELD_B64 } else { op::S_MOVRELD_B32 }, last)
                }
            };
            let inst = self.emit(write, &[element(self, base)?, value]);
            let def = self.function.operands(inst).len();
            self.append(Operand::implicit_def(tuple));
            self.append_tied(whole, def);
        }
        if index_mode {
            self.emit(op::S_SET_GPR_IDX_OFF, &[]);
            self.bundle(first);
        }
        Ok(())
    }
}

/// The instruction that puts a constant into a dword of the file of `dst`.
fn dword_move(dst: Reg) -> Opcode {
    match dst {
        _ if dst.is_agpr() => op::V_ACCVGPR_WRITE_B32_e64,
        _ if dst.is_vgpr() => op::V_MOV_B32_e32,
        _ => op::S_MOV_B32,
    }
}
