//! Register arrays: tuples whose dwords are read and written by an index that is known only at run time.
//!
//! The hardware adds one scalar index to a register's number: M0 where there are `movrel` instructions,
//! and otherwise the index of the GPR index mode. A divergent index takes a loop over its distinct values.

use super::{Builder, Value};
use crate::Result;
use crate::ir::Operand;
use crate::isa::{Opcode, op};
use crate::leave_ssa::MaskOps;
use amdgpu_regs::{ClassId, Feature, Reg, SubReg, Target};

/// The longest array, in dwords.
const LONGEST: u16 = 32;

/// The class of the shortest register array with room for `length` dwords.
#[doc(alias = "getIndirectAddrRegClass")]
pub fn array_class(target: &Target, length: u16) -> Option<ClassId> {
    let can_index = |&dwords: &u16| indexing_opcode(target, "WRITE", dwords).is_some();
    (length.max(1)..=LONGEST).filter(can_index).find_map(|dwords| target.vgpr_class(32 * dwords))
}

/// Splits the constant part of an index into an array of `length` dwords: the dword that the
/// instruction names, and what is left to add to the index at run time.
///
/// An offset outside the array stays with the index, since no register outside it may be named.
#[doc(alias = "calculateIndirectAddress")]
pub fn element_address(length: u16, offset: i32) -> (SubReg, i32) {
    match u16::try_from(offset) {
        Ok(dword) if dword < length => (SubReg::from_channel(dword, 1), 0),
        _ => (SubReg::SUB0, offset),
    }
}

fn indexing_opcode(target: &Target, access: &str, dwords: u16) -> Option<Opcode> {
    let mode = if target.has(Feature::MOVREL) { "MOVREL" } else { "GPR_IDX" };
    Opcode::from_name(format!("V_INDIRECT_REG_{access}_{mode}_B32_V{dwords}"))
}

impl Builder {
    /// An array of at least `length` undefined dwords. The allocator keeps them in consecutive VGPRs
    /// wherever they are indexed. Any vector [`tuple`](Self::tuple) of an [`array_class`] is an array too.
    #[doc(alias = "reserveIndirectRegisters")]
    pub fn reserve_array(&mut self, length: u16) -> Result<Value> {
        let class = array_class(&self.target(), length);
        self.undefined(
            class.ok_or_else(|| self.error(format_args!("no register array has {length} dwords")))?,
        )
    }

    /// The dword of `array` at `index + offset`, which must be inside it.
    #[doc(alias = "buildIndirectRead")]
    pub fn read_indexed(&mut self, array: Value, index: Value, offset: i32) -> Result<Value> {
        if let Some(element) = self.constant_element(index, offset)? {
            return self.part(array, element, 1);
        }
        let (array, length) = self.as_array(array)?;
        let (first, offset) = element_address(length, offset);
        self.for_each_index(index, None, |b, index, _| {
            let index = b.select_element(index, offset)?;
            if let Some(index) = index {
                let opcode = indexing_opcode(&b.target(), "READ", length)
                    .ok_or_else(|| b.error("the array can't be indexed"))?;
                return b.define(
                    ClassId::VGPR_32,
                    opcode,
                    &[array.0, index.0, Operand::Imm(first.number().into())],
                );
            }
            let named = b.part(array, first.channel(), 1)?;
            let result = b.define(ClassId::VGPR_32, op::V_MOVRELS_B32_e32, &[named.0])?;
            if let Some(&read) = b.function[b.block].insts.last() {
                b.function.push_operand(read, array.0.with(crate::ir::RegFlags::IMPLICIT));
            }
            Ok(result)
        })
    }

    /// `array`, with `value` in its dword at `index + offset`, which must be inside it.
    #[doc(alias = "buildIndirectWrite")]
    pub fn write_indexed(&mut self, array: Value, index: Value, offset: i32, value: Value) -> Result<Value> {
        if self.bits(value)? != 32 {
            return Err(self.error("an element of a register array has 32 bits"));
        }
        if let Some(element) = self.constant_element(index, offset)? {
            return self.insert(array, element, value);
        }
        let (array, length) = self.as_array(array)?;
        let value = self.in_register(value, true)?;
        let (first, offset) = element_address(length, offset);
        let class = self.class_for(true, 32 * length)?;
        let opcode = indexing_opcode(&self.target(), "WRITE", length)
            .ok_or_else(|| self.error("the array can't be indexed"))?;
        self.for_each_index(index, Some(array), |b, index, carried| {
            let mut operands = vec![carried.unwrap_or(array).0, value.0];
            operands.extend(b.select_element(index, offset)?.map(Value::operand));
            operands.push(Operand::Imm(first.number().into()));
            b.define(class, opcode, &operands)
        })
    }

    fn constant_element(&self, index: Value, offset: i32) -> Result<Option<u16>> {
        let Some(index) = index.0.imm() else { return Ok(None) };
        let element = u16::try_from(index.saturating_add(offset.into()));
        element.map(Some).map_err(|_| self.error("a constant index is outside the array"))
    }

    /// `array` as a whole VGPR tuple, and its length.
    fn as_array(&mut self, array: Value) -> Result<(Value, u16)> {
        let length = self.bits(array)? / 32;
        let class = array_class(&self.target(), length)
            .filter(|&class| self.target().class(class).dwords() == length);
        let class =
            class.ok_or_else(|| self.error(format_args!("no register array has exactly {length} dwords")))?;
        let whole = array.0.virt().filter(|&vreg| array == vreg.into());
        let fits = whole.is_some_and(|vreg| self.function.vregs[vreg].class == Some(class));
        Ok((if fits { array } else { self.copy(class, array)? }, length))
    }

    /// Puts `index + offset` where the hardware wants it: in M0, or in the SGPR that is returned.
    fn select_element(&mut self, index: Value, offset: i32) -> Result<Option<Value>> {
        let index = if offset == 0 { index } else { self.inst(op::S_ADD_I32, &[index, offset.into()])? };
        if !self.target().has(Feature::MOVREL) {
            return Ok(Some(index));
        }
        self.raw(op::COPY, &[Operand::def(Reg::M0), index.0]).map(|()| None)
    }

    /// Runs `access` with a scalar index: once if `index` is uniform, and otherwise once for each of its
    /// values, in the lanes that have that value. `carried` is handed on from each run's result to the next.
    fn for_each_index(
        &mut self,
        index: Value,
        carried: Option<Value>,
        access: impl FnOnce(&mut Self, Value, Option<Value>) -> Result<Value>,
    ) -> Result<Value> {
        if self.bits(index)? != 32 {
            return Err(self.error("an index has 32 bits"));
        }
        if !self.is_vector(index) {
            return access(self, index, carried);
        }
        let target = self.target();
        let (ops, exec, mask_class) = (MaskOps::of(&target), target.exec(), target.wave_mask_class());
        let all = self.define(mask_class, ops.mov, &[Operand::read(exec)])?;
        let (before, body, exit) = (self.block, self.new_block(), self.new_block());
        self.jump(body)?;
        self.switch_to(body)?;
        let phi = carried
            .map(|value| self.phi_from(self.class_for(true, self.bits(value)?)?, before, value))
            .transpose()?;
        let chosen = self.inst(op::V_READFIRSTLANE_B32, &[index])?;
        let matching = self.inst(op::V_CMP_EQ_U32_e64, &[chosen, index])?;
        let waiting = self.define(mask_class, ops.and_save_exec, &[matching.0])?;
        let result = access(self, chosen, phi.map(|phi| phi.value))?;
        if let Some(phi) = phi {
            self.add_incoming(phi, body, result)?;
        }
        self.raw(ops.xor_terminator, &[Operand::def(exec), Operand::read(exec), waiting.0])?;
        self.leave_by(op::SI_WATERFALL_LOOP, &[], body)?;
        self.jump(exit)?;
        self.switch_to(exit)?;
        self.raw(ops.mov, &[Operand::def(exec), all.0]).map(|()| result)
    }
}
