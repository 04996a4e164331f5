//! Works out which registers hold constants and frame addresses, going forwards.

use super::Layout;
use crate::cfg::Cfg;
use crate::check::decode::is_move;
use crate::check::units::{Base, Constant};
use crate::ir::{Block, EntityRef, Function, Inst, Operand};
use amdgpu_opcodes::op;
use amdgpu_regs::{File, Reg};
use smallvec::SmallVec;

/// What an instruction is found to do, besides what its opcode says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fact {
    /// Its first result is this.
    Is(Constant),
    /// Its first result is this even number, plus SCC.
    KeepsScc(Constant),
    /// It sets SCC to what it was before this other instruction.
    RestoresScc(Inst),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Value {
    constant: Constant,
    /// The instruction that has added SCC to it.
    with_scc: Option<Inst>,
}

type Pointers = SmallVec<[(Reg, Constant); 4]>;

/// The known values at one point. A VGPR's holds in the lanes that are active there.
pub struct Evaluator<'a> {
    function: &'a Function,
    layout: &'a Layout,
    values: Vec<Option<Value>>,
    /// The places in `values` that may be set: scalar ones, then vector ones.
    filled: [Vec<u16>; 2],
    /// The pointers that are known on entry to each block; `None` if nothing reaches it.
    entries: Vec<Option<Pointers>>,
}

const M0_PLACE: u16 = File::Sgpr.capacity();
const PLACES: u16 = M0_PLACE + 1 + File::Vgpr.capacity();

fn place(reg: Reg) -> Option<u16> {
    match reg.file() {
        File::Sgpr if reg.index() < M0_PLACE => Some(reg.index()),
        File::Vgpr => Some(M0_PLACE + 1 + reg.index()).filter(|&place| place < PLACES),
        _ => (reg == Reg::M0).then_some(M0_PLACE),
    }
}

impl<'a> Evaluator<'a> {
    /// Finds the pointers at the start of each block of `function`.
    pub fn new(function: &'a Function, layout: &'a Layout) -> Self {
        let (values, entries) = (vec![None; PLACES.into()], vec![None; function.blocks.len()]);
        let mut this = Self { function, layout, values, filled: Default::default(), entries };
        let cfg = Cfg::new(function);
        let incoming = (Reg::STACK_POINTER, layout.pointer(Base::Stack, 0));
        this.entries[function.layout[0].index()] =
            Some((layout.bottom == Base::Stack).then_some(incoming).into_iter().collect());
        let mut stale = vec![true; function.blocks.len()];
        let mut is_stable = false;
        while !std::mem::replace(&mut is_stable, true) {
            for &block in cfg.order() {
                if !std::mem::take(&mut stale[block.index()]) || function[block].succs.is_empty() {
                    continue;
                }
                let pointers = this.pointers_after(block);
                for edge in &function[block].succs {
                    let known = this.entries[edge.to.index()].get_or_insert_with(|| pointers.clone());
                    let count = known.len();
                    known.retain(|pointer| pointers.contains(pointer));
                    if known.len() < count {
                        (stale[edge.to.index()], is_stable) = (true, false);
                    }
                }
            }
        }
        this
    }

    fn pointers_after(&mut self, block: Block) -> Pointers {
        self.enter(block);
        if self.filled[0].is_empty() && block != self.function.layout[0] {
            return Pointers::new();
        }
        self.function[block].insts.iter().for_each(|&inst| _ = self.step(inst));
        self.filled[0].sort_unstable();
        self.filled[0].dedup();
        let regs = self.filled[0].iter().filter(|&&place| place < M0_PLACE).map(|&place| Reg::sgpr(place));
        let known = regs.filter_map(|reg| Some((reg, self.constant(Operand::read(reg))?)));
        known.filter(|&(reg, constant)| self.is_pointer(reg, constant)).collect()
    }

    /// Whether `constant` in `reg` has to do with the frame.
    pub fn is_pointer(&self, reg: Reg, constant: Constant) -> bool {
        let info = &self.function.info;
        constant.base != Base::Zero || [info.stack_ptr_offset_reg, info.frame_offset_reg].contains(&Some(reg))
    }

    /// Moves to the start of `block`.
    pub fn enter(&mut self, block: Block) {
        self.filled
            .iter_mut()
            .flat_map(|list| list.drain(..))
            .for_each(|place| self.values[usize::from(place)] = None);
        for (reg, constant) in self.entries[block.index()].clone().unwrap_or_default() {
            self.set(reg, Value { constant, with_scc: None });
        }
    }

    fn set(&mut self, reg: Reg, value: Value) {
        if let Some(place) = place(reg).filter(|_| reg.halves() == 2) {
            self.values[usize::from(place)] = Some(value);
            self.filled[usize::from(reg.is_vector())].push(place);
        }
    }

    fn value(&self, operand: Operand) -> Option<Value> {
        match operand {
            Operand::Imm(number) => Some(Value { constant: Constant::number(number as i32), with_scc: None }),
            _ => self.values[usize::from(place(operand.phys().filter(|reg| reg.halves() == 2)?)?)],
        }
    }

    /// The value of a 32-bit operand here.
    pub fn constant(&self, operand: Operand) -> Option<Constant> {
        self.value(operand).filter(|value| value.with_scc.is_none()).map(|value| value.constant)
    }

    /// Moves past `inst`.
    #[inline]
    pub fn step(&mut self, inst: Inst) -> Option<Fact> {
        let function = self.function;
        let (fact, operands) = (self.evaluate(inst), function.operands(inst));
        for &operand in operands {
            match operand {
                Operand::Reg(operand) if operand.is_def() => {
                    operand.phys().into_iter().for_each(|reg| self.forget(reg))
                }
                Operand::Mask(_) | Operand::CustomMask(_) => {
                    let kept = function.preserved_by(operand).unwrap_or_default();
                    let is_kept =
                        |reg| kept.contains(reg) || [Reg::STACK_POINTER, Reg::FRAME_POINTER].contains(&reg);
                    (0..M0_PLACE)
                        .map(Reg::sgpr)
                        .filter(|&reg| !is_kept(reg))
                        .for_each(|reg| self.forget(reg));
                    [Reg::M0, Reg::EXEC].into_iter().for_each(|reg| self.forget(reg));
                }
                _ => {}
            }
        }
        match (fact?, operands[0].phys()) {
            (Fact::Is(constant), Some(reg)) => self.set(reg, Value { constant, with_scc: None }),
            (Fact::KeepsScc(constant), Some(reg)) => self.set(reg, Value { constant, with_scc: Some(inst) }),
            _ => {}
        }
        fact
    }

    #[inline]
    fn forget(&mut self, reg: Reg) {
        if reg.overlaps(Reg::EXEC) {
            self.filled[1].drain(..).for_each(|place| self.values[usize::from(place)] = None);
        }
        if !self.filled[usize::from(reg.is_vector())].is_empty() {
            reg.each_dword().filter_map(place).for_each(|place| self.values[usize::from(place)] = None);
        }
    }

    #[inline]
    fn evaluate(&self, inst: Inst) -> Option<Fact> {
        let (opcode, operands) = (self.function.opcode(inst), self.function.operands(inst));
        let source = |index: usize| operands.get(opcode.num_defs() + index).copied();
        let constant = |index| self.constant(source(index)?);
        let number = |index| {
            constant(index).filter(|constant| constant.base == Base::Zero).map(|constant| constant.offset)
        };
        let is_zero = |index| source(index) == Some(Operand::Imm(0));
        let scale = i32::from(self.layout.scale);
        let result = match opcode {
            op::S_ADD_I32 | op::S_ADD_U32 | op::V_ADD_U32_e32 | op::V_ADD_CO_U32_e32 => {
                constant(0)?.plus(constant(1)?)?
            }
            op::V_ADD_U32_e64 | op::V_ADD_CO_U32_e64 if is_zero(2) => constant(0)?.plus(constant(1)?)?,
            // The shift drops an SCC that is kept in the lowest bit.
            op::S_LSHR_B32 if scale > 1 && number(1)? == scale.ilog2() as i32 => {
                self.value(source(0)?)?.constant.per_lane(self.layout.scale)?
            }
            op::V_LSHRREV_B32_e64 if number(0)? == scale.ilog2() as i32 => {
                constant(1)?.per_lane(self.layout.scale)?
            }
            op::V_MAD_U32_U24_e64 | op::V_MAD_I32_I24_e64 if is_zero(3) => {
                let range = if opcode == op::V_MAD_U32_U24_e64 { 0..1 << 24 } else { -(1 << 23)..1 << 23 };
                let factor = |index| number(index).filter(|factor| range.contains(factor));
                constant(2)?.plus(Constant::number(factor(0)?.wrapping_mul(factor(1)?)))?
            }
            op::S_AND_B32 if self.layout.base == Base::Raised => {
                let rounds_up = constant(0)? == self.layout.pointer(Base::Stack, self.layout.align - 1);
                let mask = (self.layout.align as i32).wrapping_mul(-scale);
                (rounds_up && number(1)? == mask).then(|| self.layout.pointer(Base::Raised, 0))?
            }
            op::S_ADDC_U32 => {
                let sum = constant(0)?.plus(constant(1)?)?;
                return (sum.offset % 2 == 0).then_some(Fact::KeepsScc(sum));
            }
            op::S_CSELECT_B32 if is_zero(1) && number(0)? == 1 => {
                return Some(Fact::KeepsScc(Constant::number(0)));
            }
            // The room that a compute queue needs below the frame, to save dynamic VGPRs in.
            op::S_CSELECT_B32
                if is_zero(1) && self.layout.base == Base::Raised && self.layout.bottom == Base::Zero =>
            {
                let info = &self.function.info;
                let is_room = number(0)? as u32 == info.scratch_reserved_for_dynamic_vgprs;
                (is_room && operands[0].phys() == info.frame_offset_reg)
                    .then(|| self.layout.pointer(Base::Raised, 0))?
            }
            op::S_BITCMP1_B32 | op::S_CMP_LG_U32 if is_zero(1) => {
                let value = self.value(source(0)?)?;
                let is_only_scc = opcode == op::S_BITCMP1_B32 || value.constant == Constant::number(0);
                return value.with_scc.filter(|_| is_only_scc).map(Fact::RestoresScc);
            }
            op::S_BITSET0_B32 | op::S_BITSET1_B32 if is_zero(0) => {
                let Value { constant, .. } = self.value(source(1)?)?;
                Constant { offset: constant.offset & !1 | i32::from(opcode == op::S_BITSET1_B32), ..constant }
            }
            _ if is_move(opcode) && operands.first()?.phys()?.halves() == 2 => constant(0)?,
            _ => return None,
        };
        Some(Fact::Is(result))
    }
}
