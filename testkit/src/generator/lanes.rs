//! Statements that look across lanes, or that switch between whole-wave, whole-quad and exact mode.

use super::pool::{Kind, Variable, span};
use super::{Constructs, Generator};
use amdgpu_passes::Result;
use amdgpu_passes::ir::{Operand, RegFlags};
use amdgpu_passes::isa::{OpName, Opcode, op};
use amdgpu_regs::{Feature, Generation};

/// A shift by one lane within each row, with all rows and banks on.
const ROW_SHIFT: [(OpName, i64); 4] =
    [(OpName::dpp_ctrl, 273), (OpName::row_mask, 15), (OpName::bank_mask, 15), (OpName::bound_ctrl, 1)];

impl Generator<'_> {
    fn add_to_pool(&mut self, kind: Kind, dwords: u16) -> Operand {
        let variable = self.declare(kind, dwords);
        self.pool.push(variable);
        variable.whole()
    }

    /// Combines each lane of `source` with a neighbour, where the target can.
    fn scan_step(&mut self, source: Operand) -> Result<Operand> {
        let result = self.temporary(Kind::Vector, 1);
        if self.target.has(Feature::DPP) {
            self.emit_with(
                op::V_XOR_B32_dpp,
                &[result],
                &[result.with(RegFlags::UNDEF), source, source],
                &ROW_SHIFT,
            )?;
        } else {
            self.emit(op::V_MUL_HI_U32_e64, &[result], &[source, source])?;
        }
        Ok(result)
    }

    fn in_strict_mode<T>(
        &mut self,
        quads: bool,
        body: impl FnOnce(&mut Self, Operand) -> Result<T>,
    ) -> Result<T> {
        let saved = self.new_mask();
        let (enter, exit) = match quads {
            true => (op::ENTER_STRICT_WQM, op::EXIT_STRICT_WQM),
            false => (op::ENTER_STRICT_WWM, op::EXIT_STRICT_WWM),
        };
        self.raw(enter, &[saved.with(RegFlags::DEF), Operand::Imm(-1)]);
        let result = body(self, saved)?;
        self.raw(exit, &[Operand::def(self.target.exec()), saved]);
        Ok(result)
    }

    /// A scan with all lanes on. Its value may stay live across ordinary statements.
    pub(super) fn whole_wave(&mut self) -> Result<()> {
        let quads = self.one_in(4);
        let source = if quads { self.scalar_source()? } else { self.vector_source()? };
        let mut value = self.in_strict_mode(quads, |this, saved| {
            let filled = this.temporary(Kind::Vector, 1);
            if quads {
                this.emit(op::V_MBCNT_LO_U32_B32_e64, &[filled], &[source, Operand::Imm(0)])?;
            } else {
                this.emit(
                    op::V_SET_INACTIVE_B32,
                    &[filled],
                    &[source, Operand::Imm(0), saved.with(RegFlags::UNDEF)],
                )?;
            }
            this.scan_step(filled)
        })?;
        if self.rng.bool() {
            self.context.whole_wave_value_live = true;
            self.some_statements(1..4)?;
            value = self.in_strict_mode(quads, |this, _| this.scan_step(value))?;
        }
        if !quads && self.rng.bool() {
            let (total, last) = (self.add_to_pool(Kind::Scalar, 1), i64::from(self.target.wave_size()) - 1);
            self.in_strict_mode(false, |this, _| {
                this.emit(op::V_READLANE_B32, &[total], &[value, Operand::Imm(last)])
            })?;
        }
        let result = self.add_to_pool(Kind::Vector, 1);
        self.emit(op::V_MOV_B32_e32, &[result.with(RegFlags::EARLY_CLOBBER)], &[value])
    }

    /// Dwords in VGPRs that hold a value in every lane, active or not.
    fn defined_in_all_lanes(&mut self, dwords: u16) -> Result<Option<Operand>> {
        if self.context.all_lanes {
            return self.vector_sources(dwords).map(Some);
        }
        let part = self.pick_part(dwords, |variable| variable.kind == Kind::Vector && variable.frozen);
        Ok(part.filter(|_| self.has(Constructs::INACTIVE_READS)))
    }

    pub(super) fn cross_lane(&mut self) -> Result<()> {
        let lane = Operand::Imm(self.rng.i64(0..self.target.wave_size().into()));
        match (self.rng.u8(..4), self.defined_in_all_lanes(1)?) {
            (0, Some(source)) => {
                let result = self.add_to_pool(Kind::Scalar, 1);
                self.emit(op::V_READLANE_B32, &[result], &[source, lane])
            }
            (1, _) if self.context.all_lanes => {
                let (old, value) = (self.vector_target(1)?, self.scalar_source()?);
                self.emit(op::V_WRITELANE_B32, &[old], &[value, lane, old])
            }
            (2, Some(source)) if op::V_PERMLANEX16_B32_e64.exists_on(&self.target) => {
                let (selector, result) = (self.scalar_source()?, self.add_to_pool(Kind::Vector, 1));
                self.emit(
                    op::V_PERMLANEX16_B32_e64,
                    &[result],
                    &[source, selector, selector, result.with(RegFlags::UNDEF)],
                )
            }
            _ if self.target.has(Feature::DPP) => {
                let (old, source) = (self.vector_target(1)?, self.vector_source()?);
                self.emit_with(op::V_MOV_B32_dpp, &[old], &[old, source], &ROW_SHIFT[..3]).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Multiplies into an accumulator, in place or into a new one.
    pub(super) fn matrix(&mut self) -> Result<()> {
        if !self.context.all_lanes {
            return Ok(());
        }
        let has_mfma = self.target.has(Feature::MAI_INSTS);
        let in_vgprs = !has_mfma || self.target.has(Feature::GFX90A_INSTS) && self.one_in(3);
        let (opcode, dwords, inputs) = match (has_mfma, self.widest >= 16 && self.rng.bool(), in_vgprs) {
            (true, false, false) => (op::V_MFMA_F32_4X4X1F32_e64, 4, 1),
            (true, false, true) => (op::V_MFMA_F32_4X4X1F32_vgprcd_e64, 4, 1),
            (true, true, false) => (op::V_MFMA_F32_16X16X1F32_mac_e64, 16, 1),
            (true, true, true) => (op::V_MFMA_F32_16X16X1F32_mac_vgprcd_e64, 16, 1),
            (false, ..) if self.target.is_wave32() => (op::V_WMMA_F32_16X16X16_F16_twoaddr_w32, 8, 8),
            (false, ..) => (op::V_WMMA_F32_16X16X16_F16_twoaddr_w64, 4, 8),
        };
        if !opcode.exists_on(&self.target) || self.widest < dwords.max(2 * inputs) {
            return Ok(());
        }
        let kind = if in_vgprs { Kind::Vector } else { Kind::Accumulator };
        let mut sources = [self.vector_sources(inputs)?, self.vector_sources(inputs)?, Operand::Imm(0)];
        let fits = |v: &Variable| {
            v.kind == kind && !v.frozen && !v.patchy && v.dwords == dwords && v.defined == span(0, dwords)
        };
        let is_input = |variable: &Variable| sources.iter().any(|source| source.virt() == Some(variable.reg));
        sources[2] = match self.pick(|variable| fits(variable) && !is_input(variable)) {
            Some(index) => self.pool[index].whole(),
            None => {
                let (start, sum) = (self.vector_sources(dwords)?, self.add_to_pool(kind, dwords));
                self.copy(sum, start);
                sum
            }
        };
        let in_place = opcode.operands().iter().any(|facts| facts.tied_to.is_some()) || self.rng.bool();
        let result = if in_place { sources[2] } else { self.add_to_pool(kind, dwords) };
        self.emit(opcode, &[result], &sources)
    }

    pub(super) fn sample(&mut self) -> Result<()> {
        let opcode = Opcode::from_name(match self.target.generation() {
            Generation::Gfx12 => "IMAGE_SAMPLE_V2_V2_gfx12",
            Generation::Gfx11 => "IMAGE_SAMPLE_V2_V2_nsa_gfx11",
            Generation::Gfx10 => "IMAGE_SAMPLE_V2_V2_nsa_gfx10",
            _ => "IMAGE_SAMPLE_V2_V2",
        });
        let Some(opcode) = opcode.filter(|_| self.target.has(Feature::EXTENDED_IMAGE_INSTS)) else {
            return Ok(());
        };
        let (image, address) = (self.temporary(Kind::Scalar, 8), self.scalar_pair()?);
        self.emit(op::S_LOAD_DWORDX8_IMM, &[image], &[address])?;
        let mut sources = match opcode.has_operand(OpName::vaddr1) {
            true => vec![self.vector_source()?, self.vector_source()?],
            false => vec![self.vector_sources(2)?],
        };
        sources.extend([image, Operand::read(self.descriptor)]);
        let fields = [(OpName::dmask, 3), (OpName::dim, 1)];
        let (result, fields) =
            (self.add_to_pool(Kind::Vector, 2), &fields[..1 + usize::from(opcode.has_operand(OpName::dim))]);
        self.emit_with(opcode, &[result], &sources, fields).map(drop)
    }

    /// Turns the helper lanes off for some stores, and on again.
    pub(super) fn exact_region(&mut self) -> Result<()> {
        let Some(live) = self.live_lanes else { return Ok(()) };
        let saved = self.new_mask();
        self.emit(
            self.by_wave(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64),
            &[saved],
            &[Operand::read(live)],
        )?;
        (0..self.rng.u32(1..5)).try_for_each(|_| self.observe_one())?;
        self.copy(self.exec(), saved);
        Ok(())
    }

    /// Makes some lanes helpers, and drops the quads that have nothing else left.
    pub(super) fn demote(&mut self) -> Result<()> {
        let Some(live) = self.live_lanes.map(Operand::read) else { return Ok(()) };
        let (condition, join, quads, exec) =
            (self.condition()?, self.new_block(), self.new_mask(), self.exec());
        let saved = self.enter_if(condition, true, join)?;
        self.emit(self.by_wave(op::S_ANDN2_B32, op::S_ANDN2_B64), &[live], &[live, exec])?;
        self.raw(op::SI_EARLY_TERMINATE_SCC0, &[]);
        self.emit(self.by_wave(op::S_WQM_B32, op::S_WQM_B64), &[quads], &[live])?;
        self.emit(self.by_wave(op::S_AND_B32_term, op::S_AND_B64_term), &[exec], &[exec, quads])?;
        self.rejoin(join, saved)
    }
}
