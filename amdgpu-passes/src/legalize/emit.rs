//! The output of the rewrite, and the small sequences that its parts share.

use super::plan::Plan;
use super::uses::Uses;
use super::waterfall::Repeat;
use crate::ir::{AnyReg, EntityRef, Function, Inst, Operand, RegFlags, RegOperand, VReg};
use crate::query::{Fit, build_move, class_fit, is_vector, operand_bits, with_default_fields};
use crate::{Error, Result};
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::{ClassId, Reg, SubReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) struct Emitter<'a> {
    pub function: &'a mut Function,
    /// What is known of the whole function; `None` when one instruction is legalised alone.
    pub known: Option<(&'a Uses, &'a Plan)>,
    /// The instruction being rewritten, from which new ones take their debug location.
    pub origin: Inst,
    /// For an instruction that set SCC, the lane mask that stands for it.
    pub conditions: FxHashMap<Inst, Operand>,
    /// The instructions that need a waterfall loop.
    pub repeats: Vec<Repeat>,
    output: Vec<Inst>,
}

impl<'a> Emitter<'a> {
    pub fn new(function: &'a mut Function, known: Option<(&'a Uses, &'a Plan)>) -> Self {
        let (conditions, repeats, output) = Default::default();
        Self { function, known, origin: Inst::new(0), conditions, repeats, output }
    }

    pub fn take(&mut self) -> Vec<Inst> {
        std::mem::take(&mut self.output)
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        self.function.error_at(self.origin, message)
    }

    pub fn push(&mut self, inst: Inst) {
        self.output.push(inst);
    }

    pub fn follows_terminator(&self) -> bool {
        self.output.last().is_some_and(|&inst| self.function.opcode(inst).is_terminator())
    }

    /// Emits an instruction whose operands are known to be legal.
    pub fn emit(&mut self, opcode: Opcode, explicit: &[Operand]) -> Inst {
        let inst = self.function.build_for(self.origin, opcode, explicit);
        self.push(inst);
        inst
    }

    /// Emits an instruction from its results and sources, and makes those legal.
    pub fn alu(&mut self, opcode: Opcode, values: &[Operand]) -> Result<Inst> {
        let inst = self.function.build_for(self.origin, opcode, &with_default_fields(opcode, values));
        self.push_legal(inst)?;
        Ok(inst)
    }

    /// Like `alu`, into a new VGPR.
    pub fn compute(&mut self, opcode: Opcode, sources: &[Operand]) -> Result<Operand> {
        let result = self.function.new_vreg(ClassId::VGPR_32);
        let values: SmallVec<[Operand; 4]> = [Operand::def(result)].iter().chain(sources).copied().collect();
        self.alu(opcode, &values)?;
        Ok(Operand::read(result))
    }

    pub fn new_mask(&mut self) -> VReg {
        self.function.new_vreg(self.function.target.wave_mask_class())
    }

    /// The one of two opcodes that works on a lane mask.
    pub fn for_wave(&self, wave32: Opcode, wave64: Opcode) -> Opcode {
        if self.function.target.is_wave32() { wave32 } else { wave64 }
    }

    pub fn constant(&self, operand: Operand) -> Option<i64> {
        self.known.map_or(operand.imm(), |(uses, _)| uses.constant(self.function, operand))
    }

    pub fn bits(&self, operand: Operand) -> Option<u16> {
        operand_bits(self.function, operand)
    }

    /// The part `sub` of a register or of a 64-bit constant, as a source.
    pub fn part(&self, operand: Operand, sub: SubReg) -> Result<Operand> {
        let part = match operand {
            Operand::Imm(value) => Some(Operand::Imm(((value >> (32 * (sub.channel() % 2))) as i32).into())),
            Operand::Reg(whole) => {
                let source = RegOperand::new(whole.reg, whole.flags & RegFlags::UNDEF);
                match whole.reg {
                    AnyReg::Phys(reg) => reg.sub(sub).map(|reg| RegOperand { reg: reg.into(), ..source }),
                    _ => whole.sub.compose(sub).map(|sub| RegOperand { sub, ..source }),
                }
                .map(Operand::Reg)
            }
            _ => None,
        };
        part.ok_or_else(|| self.error("an operand can't be split"))
    }

    /// Emits a `REG_SEQUENCE` of whole dwords.
    pub fn join(&mut self, result: Operand, dwords: &[Operand]) {
        let places = (0..).map(|channel| Operand::SubReg(SubReg::from_channel(channel, 1)));
        let parts = dwords.iter().zip(places).flat_map(|(&dword, place)| [dword, place]);
        self.emit(op::REG_SEQUENCE, &[result].into_iter().chain(parts).collect::<SmallVec<[_; 9]>>());
    }

    /// Makes `result` a dword whose low half is `half`.
    pub fn widen(&mut self, result: Operand, half: Operand) {
        let unused = self.function.new_vreg(ClassId::VGPR_16);
        self.emit(op::IMPLICIT_DEF, &[Operand::def(unused)]);
        let [low, high] = [SubReg::LO16, SubReg::HI16].map(Operand::SubReg);
        self.emit(op::REG_SEQUENCE, &[result, half, low, Operand::read(unused), high]);
    }

    /// Scalar code keeps a 16-bit value in a dword, and vector code may keep it in a half. Gives a
    /// vector `source` the width that its reader wants.
    pub fn resized(&mut self, source: Operand, bits: u16) -> Result<Operand> {
        match (self.bits(source), bits) {
            (Some(32), 16) if is_vector(self.function, source) => self.part(source, SubReg::LO16),
            (Some(16), 32) if is_vector(self.function, source) => {
                let wide = self.function.new_vreg(ClassId::VGPR_32);
                self.widen(Operand::def(wide), as_source(source));
                Ok(Operand::read(wide))
            }
            _ => Ok(source),
        }
    }

    /// Narrows the class of a virtual register to suit `required`, if that is enough.
    pub fn narrow(&mut self, operand: Operand, required: ClassId) -> bool {
        let Some(reg) = operand.reg() else { return false };
        match (class_fit(self.function, reg, required), reg.virt()) {
            (Fit::Narrowed(class), Some(reg)) => self.function.vregs[reg].class = Some(class),
            (fit, _) => return fit == Fit::Yes,
        }
        true
    }

    /// A new register of `class` that holds a register or a constant.
    pub fn copied(&mut self, source: Operand, class: ClassId) -> Result<Operand> {
        let copy = self.function.new_vreg(class);
        let source = as_source(source);
        if source.reg().is_some()
            && self.function.target.class(class).is_sgpr()
            && is_vector(self.function, source)
        {
            self.read_first_lane(Operand::def(copy), source)?;
        } else if let Some(inst) = build_move(self.function, copy, source) {
            self.function[inst].debug_location = self.function[self.origin].debug_location;
            self.push(inst);
        } else {
            let target = self.function.target;
            let staging = target
                .vgpr_class(target.class(class).bits())
                .filter(|&staging| !target.is_subclass(class, staging));
            let staged =
                self.copied(source, staging.ok_or_else(|| self.error("no move holds this constant"))?)?;
            self.emit(op::COPY, &[Operand::def(copy), staged]);
        }
        Ok(Operand::read(copy))
    }

    /// A copy in a vector register that is made for the lanes active here, and so must stay here.
    pub fn copied_for_lanes(&mut self, source: Operand, class: ClassId) -> Result<Operand> {
        let target = self.function.target;
        let fits_move = target.class(class).is_vgpr() && matches!(target.class(class).bits(), 32 | 64);
        if let Some(value) = self.constant(source).filter(|_| fits_move) {
            return self.copied(Operand::Imm(value), class);
        }
        let copy = self.function.new_vreg(class);
        let inst = self.emit(op::COPY, &[Operand::def(copy), as_source(source)]);
        if !self.is_undefined(source) {
            self.function.push_operand(inst, Operand::implicit(Reg::EXEC));
        }
        Ok(Operand::read(copy))
    }

    fn is_undefined(&self, mut operand: Operand) -> bool {
        while let Some(def) = self.known.and_then(|(uses, _)| uses.def(operand)) {
            match (self.function.opcode(def), self.function.operands(def)) {
                // Only towards lower numbers, so that a cycle of copies in dead code ends.
                (op::COPY, &[_, source, ..])
                    if self.known.and_then(|(uses, _)| uses.def(source)) < Some(def) =>
                {
                    operand = source
                }
                (opcode, _) => return opcode == op::IMPLICIT_DEF,
            }
        }
        false
    }

    /// Gives the scalar `result` what the first active lane holds in the vector `source`.
    pub fn read_first_lane(&mut self, result: Operand, source: Operand) -> Result<()> {
        if self.known.is_none() {
            return Err(self.error("a vector register stands where only a scalar one can"));
        }
        let constant = self.constant(source).map(Operand::Imm).zip(result.reg());
        if let Some(inst) = constant.and_then(|(value, result)| build_move(self.function, result.reg, value))
        {
            self.push(inst);
            return Ok(());
        }
        let source = self.resized(as_source(source), 32)?;
        let dwords = self.bits(source).ok_or_else(|| self.error("a register has no class"))? / 32;
        if dwords == 1 && result.virt().is_some() && self.narrow(result, ClassId::SREG_32_XM0) {
            return self.alu(op::V_READFIRSTLANE_B32, &[result, source]).map(drop);
        }
        let mut lanes = SmallVec::<[Operand; 8]>::new();
        for channel in 0..dwords {
            let dword =
                if dwords == 1 { source } else { self.part(source, SubReg::from_channel(channel, 1))? };
            let lane = self.function.new_vreg(ClassId::SREG_32_XM0);
            self.alu(op::V_READFIRSTLANE_B32, &[Operand::def(lane), dword])?;
            lanes.push(Operand::read(lane));
        }
        match (&lanes[..], result.phys()) {
            (&[lane], _) => _ = self.emit(op::COPY, &[result, lane]),
            (_, None) => self.join(result, &lanes),
            (_, Some(_)) => {
                let class = self
                    .function
                    .target
                    .sgpr_class(dwords * 32)
                    .ok_or_else(|| self.error("no scalar class is so wide"))?;
                let tuple = self.function.new_vreg(class);
                self.join(Operand::def(tuple), &lanes);
                self.emit(op::COPY, &[result, Operand::read(tuple)]);
            }
        }
        Ok(())
    }

    /// Puts the register of `value` in place of a source, which keeps its tie and stays implicit if it was.
    pub fn replace_source(&mut self, inst: Inst, index: usize, value: Operand) {
        let tied_def = self.function.opcode(inst).operands().get(index).and_then(|facts| facts.tied_to);
        let place = &mut self.function.operands_mut(inst)[index];
        *place = match (*place, value) {
            (Operand::Reg(old), Operand::Reg(new)) => Operand::Reg(RegOperand {
                flags: new.flags | old.flags & RegFlags::IMPLICIT,
                tied_def: old.tied_def,
                ..new
            }),
            (_, Operand::Reg(new)) => Operand::Reg(RegOperand { tied_def, ..new }),
            _ => value,
        };
    }
}

/// `operand` as a plain explicit source.
pub(super) fn as_source(operand: Operand) -> Operand {
    let plain = |reg: RegOperand| RegOperand { flags: reg.flags & RegFlags::UNDEF, tied_def: None, ..reg };
    operand.reg().map_or(operand, |reg| Operand::Reg(plain(reg)))
}
