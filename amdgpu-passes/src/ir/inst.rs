//! Instructions: their storage, and the ways to make and change them.

use super::{AnyReg, Function, Inst, Operand, RegOperand, Text};
use crate::Error;
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::Reg;

bitflags::bitflags! {
    /// The words before an opcode in MIR, and bundle membership.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstFlags: u32 {
        const FRAME_SETUP = 1;
        const FRAME_DESTROY = 1 << 1;
        const NNAN = 1 << 2;
        const NINF = 1 << 3;
        const NSZ = 1 << 4;
        const ARCP = 1 << 5;
        const CONTRACT = 1 << 6;
        const AFN = 1 << 7;
        const REASSOC = 1 << 8;
        const NUW = 1 << 9;
        const NSW = 1 << 10;
        const EXACT = 1 << 11;
        const NOFPEXCEPT = 1 << 12;
        const NOMERGE = 1 << 13;
        const UNPREDICTABLE = 1 << 14;
        const NOCONVERGENT = 1 << 15;
        const NNEG = 1 << 16;
        const DISJOINT = 1 << 17;
        const NUSW = 1 << 18;
        const SAMESIGN = 1 << 19;
        const INBOUNDS = 1 << 20;
        /// In one bundle with the instruction before it. The first of a bundle doesn't have it.
        const BUNDLED = 1 << 31;
    }
}

/// An instruction, less its operands.
#[derive(Clone, Copy, Debug)]
pub struct InstData {
    /// What it does.
    pub opcode: Opcode,
    /// Its flags.
    pub flags: InstFlags,
    /// What stands between the operands and the debug location, such as `pcsections !3`.
    pub annotations: Text,
    /// The metadata after `debug-location`.
    pub debug_location: Text,
    /// The memory operands: all that follows `:: `.
    pub memory: Text,
    /// The byte offset of its line in the MIR text, or of the line it was made for; 0 if unknown.
    pub source_offset: u32,
    first_operand: u32,
    operand_count: u16,
}

impl InstData {
    fn operand_range(&self) -> std::ops::Range<usize> {
        self.first_operand as usize..self.first_operand as usize + usize::from(self.operand_count)
    }
}

impl Function {
    /// Makes an instruction with exactly these operands. It is in no block yet.
    pub fn new_inst(&mut self, opcode: Opcode, operands: &[Operand]) -> Inst {
        let first_operand = self.operands.len() as u32;
        self.operands.extend_from_slice(operands);
        self.insts.push(InstData {
            opcode,
            flags: InstFlags::empty(),
            annotations: Text::EMPTY,
            debug_location: Text::EMPTY,
            memory: Text::EMPTY,
            source_offset: 0,
            first_operand,
            operand_count: operands.len() as u16,
        })
    }

    /// Makes an instruction from its explicit operands, and adds the opcode's ties, early clobbers
    /// and implicit operands. It is in no block yet.
    pub fn build(&mut self, opcode: Opcode, explicit: &[Operand]) -> Inst {
        let inst = self.new_inst(opcode, explicit);
        self.complete(inst);
        inst
    }

    /// Makes `inst` what [`build`](Self::build) would make. It keeps its place and its debug location.
    pub fn rebuild(&mut self, inst: Inst, opcode: Opcode, explicit: &[Operand]) {
        self.insts[inst].opcode = opcode;
        self.set_operands(inst, explicit);
        self.complete(inst);
    }

    fn complete(&mut self, inst: Inst) {
        let opcode = self.opcode(inst);
        for (operand, facts) in self.operands_mut(inst).iter_mut().zip(opcode.operands()) {
            let Some(reg) = operand.reg_mut() else { continue };
            reg.tied_def = facts.tied_to;
            if facts.early_clobber {
                reg.flags |= super::RegFlags::EARLY_CLOBBER;
            }
        }
        let vcc = self.target.vcc();
        let for_wave = |reg: Reg| if reg == Reg::VCC { vcc } else { reg };
        for &reg in opcode.implicit_defs() {
            self.push_operand(inst, Operand::implicit_def(for_wave(reg)));
        }
        for &reg in opcode.implicit_uses() {
            self.push_operand(inst, Operand::implicit(for_wave(reg)));
        }
    }

    /// [`build`](Self::build), with the debug location and source place of `origin`.
    pub fn build_for(&mut self, origin: Inst, opcode: Opcode, explicit: &[Operand]) -> Inst {
        let inst = self.build(opcode, explicit);
        let InstData { debug_location, source_offset, .. } = self.insts[origin];
        self.insts[inst].debug_location = debug_location;
        self.insts[inst].source_offset = source_offset;
        inst
    }

    /// A copy of `inst` with operands of its own. It is in no block yet.
    pub fn clone_inst(&mut self, inst: Inst) -> Inst {
        let data = self.insts[inst];
        let first_operand = self.operands.len() as u32;
        self.operands.extend_from_within(data.operand_range());
        self.insts.push(InstData { first_operand, ..data })
    }

    /// The number of instruction ids given out, for sizing side tables.
    pub fn inst_count(&self) -> usize {
        self.insts.len()
    }

    /// Makes room for this many more instructions and operands.
    pub fn reserve(&mut self, insts: usize, operands: usize) {
        self.insts.reserve(insts);
        self.operands.reserve(operands);
    }

    /// What `inst` does.
    pub fn opcode(&self, inst: Inst) -> Opcode {
        self.insts[inst].opcode
    }

    /// Whether `inst` only carries debug information.
    pub fn is_debug(&self, inst: Inst) -> bool {
        matches!(
            self.opcode(inst),
            op::DBG_VALUE | op::DBG_VALUE_LIST | op::DBG_LABEL | op::DBG_INSTR_REF | op::DBG_PHI
        )
    }

    /// The operands of `inst`: explicit definitions, other explicit operands, then implicit ones.
    pub fn operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.insts[inst].operand_range()]
    }

    /// The operands of `inst`, for changing.
    pub fn operands_mut(&mut self, inst: Inst) -> &mut [Operand] {
        &mut self.operands[self.insts[inst].operand_range()]
    }

    /// The register operands of `inst`.
    pub fn reg_operands(&self, inst: Inst) -> impl Iterator<Item = RegOperand> + '_ {
        self.operands(inst).iter().filter_map(|operand| operand.reg())
    }

    /// Whether `inst` reads a part of the physical register `reg`.
    pub fn reads(&self, inst: Inst, reg: Reg) -> bool {
        self.names(inst, reg, RegOperand::reads)
    }

    /// Whether an operand of `inst` writes a part of the physical register `reg`. Call masks don't count.
    pub fn writes(&self, inst: Inst, reg: Reg) -> bool {
        self.names(inst, reg, RegOperand::is_def)
    }

    #[inline]
    fn names(&self, inst: Inst, reg: Reg, how: impl Fn(RegOperand) -> bool) -> bool {
        self.operands(inst).iter().any(|operand| {
            matches!(operand, Operand::Reg(found @ RegOperand { reg: AnyReg::Phys(named), .. })
                if how(*found) && named.overlaps(reg))
        })
    }

    /// Replaces all operands of `inst`.
    pub fn set_operands(&mut self, inst: Inst, operands: &[Operand]) {
        let data = &mut self.insts[inst];
        if operands.len() > usize::from(data.operand_count) {
            data.first_operand = self.operands.len() as u32;
            self.operands.extend_from_slice(operands);
        } else {
            self.operands[data.first_operand as usize..][..operands.len()].copy_from_slice(operands);
        }
        data.operand_count = operands.len() as u16;
    }

    /// Appends an operand to `inst`.
    pub fn push_operand(&mut self, inst: Inst, operand: Operand) {
        let data = &mut self.insts[inst];
        let range = data.operand_range();
        if range.end != self.operands.len() {
            data.first_operand = self.operands.len() as u32;
            self.operands.extend_from_within(range);
        }
        self.operands.push(operand);
        data.operand_count += 1;
    }

    /// An error that points at `inst`.
    pub fn error_at(&self, inst: Inst, message: impl std::fmt::Display) -> Error {
        let data = &self.insts[inst];
        let offset = Some(data.source_offset as usize).filter(|&offset| offset != 0);
        Error { offset, ..self.error(format_args!("{}: {message}", data.opcode.name())) }
    }
}

impl std::ops::Index<Inst> for Function {
    type Output = InstData;

    fn index(&self, inst: Inst) -> &InstData {
        &self.insts[inst]
    }
}

impl std::ops::IndexMut<Inst> for Function {
    fn index_mut(&mut self, inst: Inst) -> &mut InstData {
        &mut self.insts[inst]
    }
}
