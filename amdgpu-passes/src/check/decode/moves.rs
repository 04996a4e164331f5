//! Instructions that only move values: copies, constants, swaps, spills and reloads.

use super::Decoder;
use super::opcodes::is_move;
use crate::check::program::{Kind, Logic, Op, Reach, Side, Span, Switch, Writes};
use crate::check::units::{Base, Constant, Memory, Unit};
use crate::check::verdict::{Checked, Rule, wrong};
use crate::ir::{EntityRef, Inst, Operand, RegOperand, Slot, SlotKind};
use amdgpu_opcodes::{OpName, Opcode, Spill, SpillDirection, SpillFile, op};
use amdgpu_regs::Reg;
use smallvec::SmallVec;

/// One span for each unit of an operand.
type Parts = SmallVec<[Span; 8]>;

impl Decoder<'_, '_> {
    /// Decodes the instruction if it only moves values.
    #[inline]
    pub(super) fn moves(&mut self, opcode: Opcode, operands: &[Operand]) -> Checked<bool> {
        use Operand::{Imm, Reg as R};
        match (opcode, operands) {
            (_, &[R(def), source, ..]) if is_move(opcode) => return self.plain_move(opcode, def, source),
            (op::V_SWAP_B32 | op::V_SWAP_B16, &[R(first), R(second), R(to_first), R(to_second), ..]) => {
                let defs = [self.result(first)?, self.result(second)?];
                let uses = [self.source(to_first)?, self.source(to_second)?];
                self.emit(Kind::Copy, &defs, &uses);
            }
            (op::V_MOV_B16_t16_e64, &[R(def), Imm(0), source @ R(_), Imm(0), ..]) => {
                return self.plain_move(opcode, def, source);
            }
            (op::V_MOV_B16_t16_e32, &[R(def), source @ R(_), ..]) => {
                return self.plain_move(opcode, def, source);
            }
            (
                op::V_PK_MOV_B32,
                &[R(def), Imm(8), R(low), Imm(12), R(high), Imm(0), Imm(0), Imm(0), Imm(0), Imm(0), ..],
            ) => {
                let (to, low, high) = (self.result(def)?, self.source(low)?, self.source(high)?);
                let len = to.len / 2;
                self.emit(
                    Kind::Copy,
                    &[to],
                    &[Span { len, ..low }, Span { first: high.first.plus(len.into()), len, ..high }],
                );
                self.undefine_other_parts(def)?;
            }
            (
                op::V_MOV_B32_sdwa,
                &[R(def), Imm(0), R(source), Imm(0), Imm(to @ 4..=5), Imm(2), Imm(from @ 4..=5), .., R(kept)],
            ) if self.names.units.bytes() == 2 && kept.tied_def.is_some() => {
                self.half_move(def, source, kept, [to, from].map(|word| word as u32 - 4))?;
            }
            _ if self.names.is_input_framed => return Ok(false),
            (op::SI_SPILL_S32_TO_VGPR, &[R(vector), R(scalar), Imm(lane), ..]) => {
                let (vector, scalar) = (self.result(vector)?, self.span(scalar)?);
                self.emit(Kind::WriteLane(self.lane(lane)?), &[vector], &[scalar]);
            }
            (op::SI_RESTORE_S32_FROM_VGPR, &[R(scalar), R(vector), Imm(lane), ..]) => {
                let defs = [self.result(scalar)?];
                self.emit(Kind::ReadLane(self.lane(lane)?), &defs, &[self.span(vector)?]);
                self.sync_if_exec(scalar);
            }
            (_, &[R(data), Operand::Slot(slot), ..]) => {
                let Some(spill) = opcode.spill() else { return Ok(false) };
                let offset =
                    opcode.operand_index(OpName::offset).and_then(|index| operands.get(index)?.imm());
                self.spill(spill, data, slot, offset.unwrap_or(0))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A move of one half of a dword into one half of another, whose other half comes from `kept`.
    fn half_move(
        &mut self,
        def: RegOperand,
        source: RegOperand,
        kept: RegOperand,
        [to, from]: [u32; 2],
    ) -> Checked {
        let half = |span: Span, index| Span { first: span.first.plus(index), len: 1, ..span };
        let kept = if self.side == Side::After { self.span(kept)? } else { self.source(kept)? };
        let (result, source) = (self.result(def)?, self.source(source)?);
        self.emit(
            Kind::Copy,
            &[half(result, to), half(result, 1 - to)],
            &[half(source, from), half(kept, 1 - to)],
        );
        self.undefine_other_parts(def)
    }

    /// A copy to or from SCC converts between a bit and a register. It is decoded as it will be expanded.
    fn scc_copy(&mut self, def: RegOperand, source: RegOperand) -> Checked {
        let (result, read, zero) = (Operand::Reg(def), Operand::Reg(source), Operand::Imm(0));
        let other = if def.phys() == Some(Reg::SCC) { source } else { def };
        let is_pair = self.span(other)?.len > self.names.units.in_halves(2);
        if source.phys() == Some(Reg::SCC) {
            let select = if is_pair { op::S_CSELECT_B64 } else { op::S_CSELECT_B32 };
            return self.compute(select, &[result, Operand::Imm(1), zero, Operand::implicit(Reg::SCC)]);
        }
        self.compute(
            if is_pair { op::S_CMP_LG_U64 } else { op::S_CMP_LG_U32 },
            &[read, zero, Operand::implicit_def(Reg::SCC)],
        )
    }

    fn lane(&self, lane: i64) -> Checked<u8> {
        if (0..self.function.target.wave_size().into()).contains(&lane) {
            return Ok(lane as u8);
        }
        Err(wrong(
            self.function,
            Some(self.inst),
            Rule::Lanes,
            format_args!("names lane {lane}, which no wave has"),
        ))
    }

    fn sync_if_exec(&mut self, def: RegOperand) {
        if def.phys().is_some_and(|reg| reg.overlaps(Reg::EXEC)) {
            self.sync(Switch::Plain);
        }
    }

    fn plain_move(&mut self, opcode: Opcode, def: RegOperand, source: Operand) -> Checked<bool> {
        if let Some(source) =
            source.reg().filter(|source| [def.phys(), source.phys()].contains(&Some(Reg::SCC)))
        {
            return self.scc_copy(def, source).map(|()| true);
        }
        let to = self.result(def)?;
        match source {
            Operand::Reg(source) => {
                let from = self.source(source)?;
                if from.is_vector() && !to.is_vector() {
                    return Ok(false);
                }
                let copy = self.copy(to, from);
                if opcode == op::WWM_COPY {
                    self.program.ops[copy].writes = Writes::All;
                }
            }
            Operand::Imm(value) => {
                self.set_constant(to, value).logic = match value {
                    0 => Logic::Zero,
                    -1 => Logic::Ones,
                    _ => Logic::Unknown,
                };
            }
            _ => return Ok(false),
        }
        self.undefine_other_parts(def)?;
        self.sync_if_exec(def);
        Ok(true)
    }

    /// Copies as many units as both have, and returns the operation's index.
    pub(super) fn copy(&mut self, to: Span, from: Span) -> usize {
        let index = self.program.ops.len();
        if from.reach == Reach::Nothing {
            self.emit(Kind::Undefine, &[to], &[]);
            return index;
        }
        let len = to.len.min(from.len);
        self.emit(Kind::Copy, &[Span { len, ..to }], &[Span { len, ..from }]).logic = Logic::Move;
        if len < to.len {
            self.emit(
                Kind::Undefine,
                &[Span { first: to.first.plus(len.into()), len: to.len - len, ..to }],
                &[],
            );
        }
        index
    }

    /// Sets `to` to `value`.
    pub(super) fn set_constant(&mut self, to: Span, value: i64) -> &mut Op {
        let first_span = self.program.spans.len();
        self.program.spans.push(to);
        let dwords = (u32::from(to.len) * self.names.units.bytes()).div_ceil(4);
        for index in 0..dwords {
            let span = self.constant_span(Constant::number((value >> (32 * index).min(63)) as i32));
            self.program.spans.push(span);
        }
        self.finish(Kind::Copy, first_span, 1, dwords as usize)
    }

    fn spill(&mut self, spill: Spill, data: RegOperand, slot: Slot, offset: i64) -> Checked {
        let saves = spill.direction == SpillDirection::Save;
        let reg = if saves { self.source(data)? } else { self.result(data)? };
        let (step, bytes) = (self.names.units.bytes(), i64::from(spill.bits / 8));
        let object = self.function.frame.objects.get(slot).filter(|object| object.kind == SlotKind::Spill);
        let inside = object.is_some_and(|object| (0..=i64::from(object.size) - bytes).contains(&offset));
        if !inside || offset % i64::from(step) != 0 || i64::from(u32::from(reg.len) * step) != bytes {
            let why = format_args!(
                "moves {bytes} bytes at offset {offset}, which doesn't fit {slot} or its register"
            );
            return Err(wrong(self.function, Some(self.inst), Rule::Frame, why));
        }
        let reach = if spill.file == SpillFile::Sgpr { Reach::Scalar } else { Reach::Active };
        let memory: Parts = (0..u32::from(reg.len))
            .map(|index| {
                single(
                    self.names.units.of_memory(Memory::Slot(slot, Base::Zero, offset as u32 + index * step)),
                    reach,
                )
            })
            .collect();
        let op = match (saves, reg.reach) {
            (true, Reach::Nothing) => self.emit(Kind::Undefine, &memory, &[]),
            (true, _) => self.emit(Kind::Copy, &memory, &[reg]),
            (false, _) => self.emit(Kind::Copy, &[reg], &memory),
        };
        if matches!(spill.file, SpillFile::WwmVgpr | SpillFile::WwmAv) {
            op.writes = Writes::All;
        }
        if !saves {
            self.sync_if_exec(data);
        }
        Ok(())
    }

    /// Decodes the first three of `insts` if they swap two physical registers by exclusive or.
    #[inline]
    pub(super) fn xor_swap(&mut self, insts: &[Inst]) -> Checked<bool> {
        let function = self.function;
        let opcode = function.opcode(self.inst);
        if !matches!(opcode, op::S_XOR_B32 | op::S_XOR_B64 | op::V_XOR_B32_e32 | op::V_XOR_B16_t16_e64) {
            return Ok(false);
        }
        // The result, and the register that is xored into it.
        let step = |index: usize| {
            let inst = *insts
                .get(index)
                .filter(|&&inst| function.opcode(inst) == opcode && inst.index() >= self.names.first_added)?;
            let operands = function.operands(inst);
            let source = |name| operands.get(opcode.operand_index(name)?)?.phys();
            let (def, first, second) =
                (operands.first()?.phys()?, source(OpName::src0)?, source(OpName::src1)?);
            let plain = operands.iter().all(|operand| operand.imm().is_none_or(|modifiers| modifiers == 0));
            (plain && !first.overlaps(second) && (def == first || def == second))
                .then_some((def, if def == first { second } else { first }))
        };
        let Some((a, b)) = step(0).filter(|&(a, b)| step(1) == Some((b, a)) && step(2) == Some((a, b)))
        else {
            return Ok(false);
        };
        if [a, b].iter().any(|reg| reg.overlaps(Reg::EXEC)) {
            return Ok(false);
        }
        self.program.written.extend([a, b]);
        let (a, b) = (self.physical(a), self.physical(b));
        self.emit(Kind::Copy, &[a, b], &[b, a]);
        if !a.is_vector() {
            self.emit(Kind::Undefine, &[self.physical(Reg::SCC)], &[]);
        }
        Ok(true)
    }
}

/// The span of one unit.
pub fn single(first: Unit, reach: Reach) -> Span {
    Span { first, len: 1, reach }
}
