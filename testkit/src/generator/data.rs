//! Statements that compute, move and store values within a block.

use super::pool::{Kind, Variable, span};
use super::{Constructs, Generator};
use amdgpu_passes::Result;
use amdgpu_passes::ir::{Operand, RegFlags};
use amdgpu_passes::isa::{OpName, Opcode, op};
use amdgpu_regs::{Feature, Generation, Reg, SubReg};

const LOADS: [[Opcode; 2]; 4] = [
    [op::BUFFER_LOAD_DWORD_VBUFFER_OFFEN, op::BUFFER_LOAD_DWORD_OFFEN],
    [op::BUFFER_LOAD_DWORDX2_VBUFFER_OFFEN, op::BUFFER_LOAD_DWORDX2_OFFEN],
    [op::BUFFER_LOAD_DWORDX3_VBUFFER_OFFEN, op::BUFFER_LOAD_DWORDX3_OFFEN],
    [op::BUFFER_LOAD_DWORDX4_VBUFFER_OFFEN, op::BUFFER_LOAD_DWORDX4_OFFEN],
];
const STORES: [[Opcode; 2]; 4] = [
    [op::BUFFER_STORE_DWORD_VBUFFER_OFFSET, op::BUFFER_STORE_DWORD_OFFSET],
    [op::BUFFER_STORE_DWORDX2_VBUFFER_OFFSET, op::BUFFER_STORE_DWORDX2_OFFSET],
    [op::BUFFER_STORE_DWORDX3_VBUFFER_OFFSET, op::BUFFER_STORE_DWORDX3_OFFSET],
    [op::BUFFER_STORE_DWORDX4_VBUFFER_OFFSET, op::BUFFER_STORE_DWORDX4_OFFSET],
];

/// The kinds of operand group in inline assembly.
#[derive(Clone, Copy)]
enum Group {
    Use = 1,
    Def = 2,
    EarlyClobber = 3,
    Clobber = 4,
}

impl Generator<'_> {
    /// A buffer access of `dwords`, and its scalar offset of zero.
    fn buffer_access(&self, opcodes: &[[Opcode; 2]; 4], dwords: u16) -> (Opcode, Operand) {
        let [newer, older] = opcodes[usize::from(dwords) - 1];
        if self.target.generation() >= Generation::Gfx12 {
            (newer, Operand::read(Reg::SGPR_NULL))
        } else {
            (older, Operand::Imm(0))
        }
    }

    pub(super) fn load(&mut self, result: Operand, dwords: u16, descriptor: Operand) -> Result<()> {
        let ((opcode, zero), address) = (self.buffer_access(&LOADS, dwords), self.vector_source()?);
        let offset = 4 * self.rng.i64(0..1000);
        self.emit_with(opcode, &[result], &[address, descriptor, zero], &[(OpName::offset, offset)]).map(drop)
    }

    pub(super) fn store(&mut self, value: Operand, dwords: u16) -> Result<()> {
        let (opcode, zero) = self.buffer_access(&STORES, dwords);
        self.emit(opcode, &[], &[value, Operand::read(self.descriptor), zero])
    }

    /// The most dwords from `first` that one memory instruction can move.
    fn piece(&mut self, variable: &Variable, first: u16) -> u16 {
        let most = self.rng.u16(1..8).min(4).min(self.widest);
        let exists = |dwords| dwords != 3 || self.target.generation() > Generation::Gfx6;
        (2..=most).rev().find(|&dwords| exists(dwords) && self.can_name(variable, first, dwords)).unwrap_or(1)
    }

    /// Makes every defined part of a variable visible.
    pub(super) fn observe(&mut self, variable: Variable) -> Result<()> {
        let temporary = self.temporary(Kind::Vector, 1);
        match variable.kind {
            Kind::Mask => {
                self.emit(
                    op::V_CNDMASK_B32_e64,
                    &[temporary],
                    &[Operand::Imm(0), Operand::Imm(1), variable.whole()],
                )?;
                return self.store(temporary, 1);
            }
            Kind::Half => {
                self.copy(temporary.part(SubReg::HI16).with(RegFlags::UNDEF), variable.whole());
                return self.store(temporary, 1);
            }
            // A scalar is seen whole through an instruction that stores nothing, to save a copy for each dword.
            _ if variable.kind == Kind::Scalar || self.has(Constructs::ASSEMBLY) && self.one_in(4) => {
                self.inline_assembly(&[(Group::Use, variable.whole())]);
                return Ok(());
            }
            _ => {}
        }
        let mut first = 0;
        while first < variable.dwords {
            let dwords = self.piece(&variable, first);
            if variable.defined & span(first, dwords) != 0 {
                let mut value = variable.part(first, dwords);
                if variable.kind != Kind::Vector && !self.target.has(Feature::GFX90A_INSTS) {
                    let source = std::mem::replace(&mut value, self.temporary(Kind::Vector, dwords));
                    self.copy(value, source);
                }
                self.store(value, dwords)?;
            }
            first += dwords;
        }
        Ok(())
    }

    pub(super) fn new_vector(&mut self) -> Result<()> {
        let widths = [1, 1, 1, 1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 9, 12, 16, 32];
        let dwords =
            Some(widths[self.rng.usize(..widths.len())]).filter(|&dwords| dwords <= self.widest).unwrap_or(1);
        let mut variable = self.declare(Kind::Vector, dwords);
        variable.defined = 0;
        let mut first = 0;
        while first < dwords {
            let count = self.piece(&variable, first);
            let is_last_chance = variable.defined == 0 && first + count == dwords;
            if is_last_chance || !(self.has(Constructs::UNDEFINED_PARTS) && self.one_in(4)) {
                let result = if variable.defined == 0 {
                    variable.first_part(first, count)
                } else {
                    variable.part(first, count)
                };
                self.define_vector(result, count)?;
                variable.defined |= span(first, count);
            }
            first += count;
        }
        if self.has(Constructs::MATRIX) && self.target.has(Feature::MAI_INSTS) && self.rng.bool() {
            let kind = if self.rng.bool() { Kind::Accumulator } else { Kind::Either };
            variable = self.copy_of(variable, kind);
        }
        variable.frozen = self.context.all_lanes && self.one_in(4);
        self.pool.push(variable);
        Ok(())
    }

    /// A copy of the whole of `source`, undefined parts included.
    fn copy_of(&mut self, source: Variable, kind: Kind) -> Variable {
        let copy =
            Variable { defined: source.defined, patchy: source.patchy, ..self.declare(kind, source.dwords) };
        self.copy(copy.whole(), source.whole());
        copy
    }

    fn define_vector(&mut self, result: Operand, dwords: u16) -> Result<()> {
        match (dwords, self.rng.u8(..6)) {
            (1, 0) => {
                let constant = self.constant();
                self.emit(op::V_MOV_B32_e32, &[result], &[constant])
            }
            (2, 0) => {
                let constant = Operand::Imm(self.rng.i64(..));
                self.emit(op::V_MOV_B64_PSEUDO, &[result], &[constant])
            }
            (1, 1) => self.scalar_source().map(|source| _ = self.copy(result, source)),
            (_, 2) => self.vector_sources(dwords).map(|source| _ = self.copy(result, source)),
            (1, 3 | 4) => {
                let sources = [self.any_source()?, self.vector_source()?];
                let opcode = if self.rng.bool() { op::V_XOR_B32_e32 } else { op::V_MUL_HI_U32_e64 };
                self.emit(opcode, &[result], &sources)
            }
            _ => self.load(result, dwords, Operand::read(self.descriptor)),
        }
    }

    pub(super) fn new_scalar(&mut self) -> Result<()> {
        let widest = if self.recipe.stress.sgprs.is_some_and(|budget| budget < 44) { 8 } else { 16 };
        let widest = if self.has(Constructs::WIDE_TUPLES) { widest } else { 4 };
        let dwords = [1, 1, 1, 2, 2, 4, 4, 8, 16][self.rng.usize(..9)].min(widest);
        let mut variable = self.declare(Kind::Scalar, dwords);
        if self.rng.bool() {
            let loads = [
                op::S_LOAD_DWORD_IMM,
                op::S_LOAD_DWORDX2_IMM,
                op::S_LOAD_DWORDX4_IMM,
                op::S_LOAD_DWORDX8_IMM,
            ];
            let opcode = loads.get(dwords.ilog2() as usize).copied().unwrap_or(op::S_LOAD_DWORDX16_IMM);
            let (address, offset) = (self.scalar_pair()?, 4 * self.rng.i64(0..60));
            self.emit_with(opcode, &[variable.whole()], &[address], &[(OpName::offset, offset)])?;
        } else {
            let some = self.rng.u32(..) | 1 << self.rng.u16(..dwords);
            variable.defined &= if self.has(Constructs::UNDEFINED_PARTS) { some } else { u32::MAX };
            for (count, dword) in (0..dwords).filter(|dword| variable.defined >> dword & 1 != 0).enumerate() {
                let result = if count == 0 { variable.first_part(dword, 1) } else { variable.part(dword, 1) };
                let (opcode, source) = match self.rng.u8(..4) {
                    0 => (op::V_READFIRSTLANE_B32, self.vector_source()?),
                    1 => (op::COPY, self.scalar_source()?),
                    _ => (op::S_MOV_B32, self.constant()),
                };
                self.emit(opcode, &[result], &[source])?;
            }
        }
        self.pool.push(variable);
        Ok(())
    }

    /// A lane mask: one from the pool, or a new one that holds for some lanes, for all or for none.
    pub(super) fn condition(&mut self) -> Result<Operand> {
        if let Some(index) = self.pick(|variable| variable.kind == Kind::Mask).filter(|_| self.rng.bool()) {
            return Ok(self.pool[index].whole());
        }
        let mask = self.new_mask();
        self.compare_into(mask).map(|()| mask)
    }

    fn compare_into(&mut self, mask: Operand) -> Result<()> {
        let (opcode, sources) = match self.rng.u8(..6) {
            0 => (op::V_CMP_LT_I32_e64, [self.scalar_source()?, Operand::Imm(0)]),
            1 => (op::V_CMP_LT_F32_e64, [self.any_source()?, self.vector_source()?]),
            2 => (op::V_CMP_GT_I32_e64, [self.vector_source()?, Operand::Imm(0)]),
            _ => (op::V_CMP_LE_U32_e64, [self.vector_source()?, self.vector_source()?]),
        };
        self.emit(opcode, &[mask], &sources)
    }

    pub(super) fn new_condition(&mut self) -> Result<()> {
        let variable = self.declare(Kind::Mask, self.target.exec().dwords());
        self.compare_into(variable.whole())?;
        self.pool.push(variable);
        Ok(())
    }

    /// Gives part of a variable a value that depends on its old one.
    pub(super) fn update_vector(&mut self) -> Result<()> {
        let choice = self.rng.u8(..12);
        if choice == 0 && self.widest >= 6 && op::V_MQSAD_U32_U8_e64.exists_on(&self.target) {
            let sources = [self.vector_sources(2)?, self.vector_source()?, self.vector_sources(4)?];
            let variable = self.declare(Kind::Vector, 4);
            self.pool.push(variable);
            return self.emit(op::V_MQSAD_U32_U8_e64, &[variable.whole()], &sources);
        }
        if choice <= 2 {
            let (pair, other) = (self.vector_target(2)?, self.vector_sources(2)?);
            return self.emit(op::V_FMA_F64_e64, &[pair], &[other, pair, other]);
        }
        let (old, other) = (self.vector_target(1)?, self.vector_source()?);
        match choice {
            3 => {
                let tied = if self.target.has(Feature::MAD_MAC_F32_INSTS) {
                    op::V_MAC_F32_e64
                } else {
                    op::V_FMAC_F32_e64
                };
                let first = self.any_source()?;
                self.emit(tied, &[old], &[first, other, old])
            }
            4 => {
                let (high, carry, unused) = (self.vector_target(1)?, self.new_mask(), self.new_mask());
                self.emit(op::V_ADD_CO_U32_e64, &[old, carry], &[old, other])?;
                self.emit(
                    op::V_ADDC_U32_e64,
                    &[high, unused.with(RegFlags::DEAD)],
                    &[Operand::Imm(5), high, carry],
                )
            }
            5 => {
                let mask = self.condition()?;
                self.emit(op::V_CNDMASK_B32_e64, &[old], &[old, other, mask])
            }
            6 => self.define_vector(old, 1),
            _ => {
                let first = self.any_source()?;
                self.emit(op::V_BFI_B32_e64, &[old], &[first, other, old])
            }
        }
    }

    /// A 32-bit multiply-add done by the 64-bit instruction, with the high halves left undefined and unused.
    pub(super) fn multiply_low(&mut self) -> Result<()> {
        let opcode = match self.target.generation() {
            Generation::Gfx6 => return Ok(()),
            Generation::Gfx11 => op::V_MAD_U64_U32_gfx11_e64,
            _ => op::V_MAD_U64_U32_e64,
        };
        let (addend, low) = (self.declare(Kind::Vector, 2), self.vector_source()?);
        self.copy(addend.first_part(0, 1), low);
        let sources = [self.vector_source()?, self.vector_source()?, addend.whole()];
        let (result, carry) = (Variable { defined: 1, ..self.declare(Kind::Vector, 2) }, self.new_mask());
        self.pool.push(result);
        self.emit(opcode, &[result.whole(), carry.with(RegFlags::DEAD)], &sources)
    }

    pub(super) fn update_scalar(&mut self) -> Result<()> {
        let Some(old) = self.pick_part(1, |variable| variable.kind == Kind::Scalar) else { return Ok(()) };
        let other = if self.one_in(3) { self.constant() } else { self.scalar_source()? };
        let opcode = [op::S_ADD_I32, op::S_ADD_U32, op::S_ABSDIFF_I32, op::S_MAX_U32][self.rng.usize(..4)];
        self.emit(opcode, &[old], &[old, other])
    }

    /// Copies that phis and tuple insertions leave behind: whole, partial, and in a cycle.
    pub(super) fn shuffle(&mut self) -> Result<()> {
        let kind = if self.one_in(3) { Kind::Scalar } else { Kind::Vector };
        let same_side = |variable: &Variable| {
            variable.kind == kind || kind == Kind::Vector && variable.kind.is_tuple_of_vectors()
        };
        if self.one_in(3) {
            let Some(index) =
                self.pick(|variable| same_side(variable) && (kind != Kind::Scalar || variable.dwords <= 4))
            else {
                return Ok(());
            };
            let copy = self.copy_of(self.pool[index], self.pool[index].kind);
            self.pool.push(copy);
            return Ok(());
        }
        let dwords = [1, 1, 2, 4][self.rng.usize(..4)].min(self.widest);
        let mut writable = || self.pick_part(dwords, |variable| same_side(variable) && !variable.frozen);
        let (Some(first), Some(second)) = (writable(), writable()) else { return Ok(()) };
        let saved = self.temporary(kind, dwords);
        self.copy(saved, first);
        if first.virt() != second.virt() {
            self.copy(first, second);
        }
        self.copy(second, saved);
        Ok(())
    }

    pub(super) fn keep_scc(&mut self) -> Result<()> {
        let sources = [self.scalar_source()?, self.scalar_source()?];
        self.emit(op::S_CMP_LT_U32, &[], &sources)?;
        self.context.scc_live = true;
        self.some_statements(2..7)?;
        let variable = self.declare(Kind::Scalar, 1);
        self.pool.push(variable);
        self.emit(op::S_CSELECT_B32, &[variable.whole()], &[Operand::Imm(17), Operand::Imm(42)])
    }

    pub(super) fn keep_vcc(&mut self) -> Result<()> {
        let sources = [self.vector_source()?, self.vector_source()?];
        self.emit(op::V_CMP_LT_U32_e32, &[], &sources)?;
        self.context.vcc_live = true;
        self.some_statements(1..5)?;
        let (old, other) = (self.vector_target(1)?, self.vector_source()?);
        self.emit(op::V_CNDMASK_B32_e32, &[old], &[old, other])
    }

    /// Reads or writes a dword of a tuple by a scalar index.
    pub(super) fn index(&mut self) -> Result<()> {
        let is_array =
            |v: &Variable| v.kind == Kind::Vector && !v.frozen && !v.patchy && v.defined == span(0, v.dwords);
        let Some(at) = self.pick(|variable| is_array(variable) && variable.dwords >= 4) else {
            return Ok(());
        };
        let (array, has_movrel) = (self.pool[at], self.target.has(Feature::MOVREL));
        let (write, mode) = (self.rng.bool(), if has_movrel { "MOVREL" } else { "GPR_IDX" });
        let name =
            format!("V_INDIRECT_REG_{}_{mode}_B32_V{}", if write { "WRITE" } else { "READ" }, array.dwords);
        let opcode = if has_movrel && !write { Some(op::V_MOVRELS_B32_e32) } else { Opcode::from_name(name) };
        let Some(opcode) = opcode else { return Ok(()) };
        let (value, source) = (self.vector_target(1)?, self.scalar_source()?);
        let index = if has_movrel { Operand::read(Reg::M0) } else { self.temporary(Kind::Scalar, 1) };
        self.emit(op::S_AND_B32, &[index], &[source, Operand::Imm(3)])?;
        if opcode == op::V_MOVRELS_B32_e32 {
            let read = self.emit_with(opcode, &[value], &[array.part(0, 1)], &[])?;
            self.function.push_operand(read, array.whole().with(RegFlags::IMPLICIT));
            return Ok(());
        }
        let mut sources = vec![array.whole()];
        sources.extend(write.then_some(value).into_iter().chain((!has_movrel).then_some(index)));
        sources.push(Operand::Imm(SubReg::SUB0.number().into()));
        self.emit(opcode, &[if write { array.whole() } else { value }], &sources)
    }

    /// Computes with 16-bit registers, and with the halves of dwords.
    pub(super) fn halves(&mut self) -> Result<()> {
        let half = |this: &mut Self, writes: bool| {
            if let Some(index) = this.pick(|variable| variable.kind == Kind::Half).filter(|_| this.rng.bool())
            {
                return Ok(this.pool[index].whole());
            }
            let dword = if writes { this.vector_target(1)? } else { this.vector_source()? };
            let first = dword.reg().map_or(0, |reg| reg.sub.first_half());
            Ok(dword.part(SubReg::from_halves(first + this.rng.u16(..2), 1)))
        };
        let sources = [half(self, false)?, half(self, false)?];
        let mut result = half(self, true)?;
        if self.rng.bool() {
            let variable = self.declare(Kind::Half, 1);
            self.pool.push(variable);
            result = variable.whole();
        }
        if self.one_in(3) {
            self.copy(result, sources[0]);
            return Ok(());
        }
        self.emit(op::V_ADD_F16_t16_e64, &[result], &sources)
    }

    pub(super) fn assembly(&mut self) -> Result<()> {
        let dwords = self.rng.u16(1..=self.widest.min(6));
        let (source, result) = (self.vector_sources(dwords)?, self.declare(Kind::Vector, dwords));
        let fixed = Reg::vgpr(self.rng.u16(..4));
        match self.rng.u8(..4) {
            0 => self.inline_assembly(&[(Group::EarlyClobber, result.whole()), (Group::Use, source)]),
            1 => {
                self.copy(result.whole(), source);
                self.inline_assembly(&[(Group::Def, result.whole()), (Group::Use, result.whole())]);
            }
            2 => {
                let value = self.vector_source()?;
                self.copy(Operand::def(fixed), value);
                self.inline_assembly(&[(Group::Def, result.whole()), (Group::Use, Operand::read(fixed))]);
            }
            _ => {
                let scalar = Operand::read(Reg::sgpr(self.rng.u16(8..16)));
                let clobbers = [(Group::Clobber, Operand::read(fixed)), (Group::Clobber, scalar)];
                self.inline_assembly(&[(Group::Def, result.whole()), clobbers[0], clobbers[1]]);
            }
        }
        self.pool.push(result);
        Ok(())
    }

    /// Appends assembly with side effects. A use of the first group's register is tied to it.
    fn inline_assembly(&mut self, groups: &[(Group, Operand)]) {
        let mut operands = vec![Operand::Other(self.function.text.add("&\"\"")), Operand::Imm(1)];
        for (position, &(group, operand)) in groups.iter().enumerate() {
            let Some(mut reg) = operand.reg() else { continue };
            let class = reg.virt().and_then(|vreg| self.function.vregs[vreg].class);
            let class = if reg.sub.is_whole() {
                class
            } else {
                class.and_then(|class| self.target.sub_reg_class(class, reg.sub))
            };
            let mut constraint = class.map_or(0, |class| i64::from(class.0) + 1);
            if position > 0 && operand == groups[0].1 {
                (constraint, reg.tied_def) = (1 << 15, Some(3));
            }
            reg.flags |= match group {
                Group::Use => RegFlags::empty(),
                Group::Def => RegFlags::DEF,
                Group::EarlyClobber => RegFlags::DEF | RegFlags::EARLY_CLOBBER,
                Group::Clobber => {
                    RegFlags::DEF | RegFlags::EARLY_CLOBBER | RegFlags::IMPLICIT | RegFlags::DEAD
                }
            };
            operands.extend([Operand::Imm(constraint << 16 | 1 << 3 | group as i64), Operand::Reg(reg)]);
        }
        let inst = self.function.new_inst(op::INLINEASM, &operands);
        self.function[self.block].insts.push(inst);
    }
}
