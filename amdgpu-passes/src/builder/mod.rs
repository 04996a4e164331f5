//! Builds machine code in SSA form, with no MIR text.
//!
//! ```
//! use amdgpu_passes::builder::{Builder, Signature};
//! use amdgpu_passes::ir::Module;
//! use amdgpu_passes::isa::op;
//! use amdgpu_passes::regs::Target;
//!
//! let mut b = Builder::new("halve_odd_lanes", Target::new("gfx1100", "")?, Signature::kernel(8))?;
//! let arguments = b.kernel_arguments()?;
//! let output = b.inst(op::S_LOAD_DWORDX2_IMM, &[arguments])?;
//! let lane = b.workitem_id()?;
//! let low_bit = b.inst(op::V_AND_B32_e64, &[1.into(), lane])?;
//! let odd = b.inst(op::V_CMP_NE_U32_e64, &[0.into(), low_bit])?;
//! let [value] = b.if_else(odd, |b| Ok([b.inst(op::V_LSHRREV_B32_e64, &[1.into(), lane])?]), |_| Ok([lane]))?;
//! let offset = b.inst(op::V_LSHLREV_B32_e64, &[2.into(), lane])?;
//! b.effect(op::GLOBAL_STORE_DWORD_SADDR, &[offset, value, output], &[])?;
//! b.ret(&[])?;
//!
//! let mut module = Module::from(b.finish()?);
//! let report = amdgpu_passes::lower(&mut module, &Default::default())?;
//! assert!(report.functions[0].registers.vgprs <= 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assemble;
mod control;
mod indirect;
mod signature;

pub use assemble::assemble;
pub use control::Iteration;
pub use indirect::{array_class, element_address};
pub use signature::Signature;

use crate::ir::{Block, Function, Inst, Operand, Properties, RegOperand, Slot, VReg};
use crate::isa::{Encoding, OpName, Opcode, op};
use crate::{Error, Result};
use amdgpu_regs::{ClassId, File, Reg, SubReg, Target};
use cranelift_entity::EntitySet;

/// Something that an instruction can read: a virtual register, a part of one, or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value(Operand);

impl Value {
    /// The value as a source operand.
    pub fn operand(self) -> Operand {
        self.0
    }
}

macro_rules! value_from {
    ($($ty:ty => $make:expr,)*) => {$(
        impl From<$ty> for Value {
            fn from(value: $ty) -> Self {
                Self($make(value))
            }
        }
    )*};
}

value_from! {
    i32 => |value: i32| Operand::Imm(value.into()),
    i64 => Operand::Imm,
    f32 => |value: f32| Operand::Imm((value.to_bits() as i32).into()),
    VReg => Operand::read,
    Reg => Operand::read,
    Slot => Operand::Slot,
}

/// A phi whose inputs are still being added.
#[derive(Clone, Copy, Debug)]
pub struct Phi {
    /// What it yields.
    pub value: Value,
    inst: Inst,
}

/// Appends instructions to a function in SSA form.
#[derive(Debug)]
pub struct Builder {
    function: Function,
    signature: Signature,
    block: Block,
    /// The blocks after the entry that are in the layout.
    placed: EntitySet<Block>,
    /// The scalar results that depend on a vector value, and that legalisation will move to VGPRs.
    moving: EntitySet<VReg>,
    /// Whether SCC is such a result now.
    scc_is_moving: bool,
}

impl Builder {
    /// Starts a function, at its entry block.
    pub fn new(name: &str, target: Target, signature: Signature) -> Result<Self> {
        let mut function = signature.new_function(name, target)?;
        function.properties |= Properties::IS_SSA;
        let (placed, moving) = (EntitySet::new(), EntitySet::new());
        Ok(Self { block: function.layout[0], function, signature, placed, moving, scc_is_moving: false })
    }

    /// The function so far, for what the builder has no method for, such as stack objects.
    pub fn function_mut(&mut self) -> &mut Function {
        &mut self.function
    }

    /// The processor that the code is for.
    pub fn target(&self) -> Target {
        self.function.target
    }

    /// Checks that the code is complete and in SSA form, makes its operands legal, and returns it.
    pub fn finish(mut self) -> Result<Function> {
        control::check_structure(&self.function)?;
        crate::legalize::legalize(&mut self.function)?;
        Ok(self.function)
    }

    /// The address of a kernel's arguments.
    pub fn kernel_arguments(&mut self) -> Result<Value> {
        self.input("kernargSegmentPtr")
    }

    /// The lane's number in its workgroup, in a kernel.
    pub fn workitem_id(&mut self) -> Result<Value> {
        let id = self.input("workItemIDX")?;
        // Where the three ids share a register, the other two may be set.
        self.inst(op::V_AND_B32_e32, &[1023.into(), id])
    }

    /// The workgroup's number, in a kernel.
    pub fn workgroup_id(&mut self) -> Result<Value> {
        if self.target().has(amdgpu_regs::Feature::ARCHITECTED_SGPRS)
            && self.function.attributes.calling_conv.is_kernel()
        {
            return self.live_in(Reg::ttmp(9));
        }
        self.input("workGroupIDX")
    }

    /// Dword `index` of the arguments that a shader or a callable function gets in `file`.
    pub fn argument(&mut self, file: File, index: u16) -> Result<Value> {
        let reg = self.signature.argument(&self.function.target, file, index);
        self.live_in(reg.ok_or_else(|| self.error(format_args!("there is no {file:?} argument {index}")))?)
    }

    fn input(&mut self, name: &str) -> Result<Value> {
        let reg = self.function.info.argument_reg(name);
        self.live_in(reg.ok_or_else(|| self.error(format_args!("the function has no {name} input")))?)
    }

    fn live_in(&mut self, reg: Reg) -> Result<Value> {
        if let Some(&(_, Some(known))) = self.function.live_ins.iter().find(|(other, _)| *other == reg) {
            return Ok(known.into());
        }
        let vreg = self.function.new_vreg(self.class_for(reg.is_vector(), reg.bits())?);
        let copy = self.function.build(op::COPY, &[Operand::def(vreg), Operand::read(reg)]);
        let entry = self.function.layout[0];
        self.function[entry].insts.insert(0, copy);
        self.function[entry].live_ins.push(reg.into());
        self.function.live_ins.push((reg, Some(vreg)));
        Ok(vreg.into())
    }

    /// Appends an instruction with one result, and all fields 0.
    pub fn inst(&mut self, opcode: Opcode, sources: &[Value]) -> Result<Value> {
        self.inst_with(opcode, sources, &[]).map(|[result]| result)
    }

    /// Appends an instruction with no result.
    pub fn effect(&mut self, opcode: Opcode, sources: &[Value], fields: &[(OpName, i64)]) -> Result<()> {
        self.inst_with(opcode, sources, fields).map(|[]| ())
    }

    /// Appends an instruction with `N` results, each a new register of the class that the opcode
    /// gives it. See [`assemble`] for `sources` and `fields`.
    pub fn inst_with<const N: usize>(
        &mut self,
        opcode: Opcode,
        sources: &[Value],
        fields: &[(OpName, i64)],
    ) -> Result<[Value; N]> {
        assemble::require_opcode(&self.function, opcode)?;
        if N != opcode.num_defs() {
            return Err(self.error(format_args!("{opcode} has {} results, not {N}", opcode.num_defs())));
        }
        let mut results = [Value::from(0); N];
        for (result, facts) in results.iter_mut().zip(opcode.operands()) {
            let class = facts.class(&self.function.target).map(|class| self.function.target.class(class));
            let class =
                class.ok_or_else(|| self.error(format_args!("{opcode} gives its result no class")))?;
            let class = match class.is_agpr() {
                true => {
                    self.target().agpr_class(class.bits()).ok_or_else(|| self.error("there are no AGPRs"))?
                }
                false => self.class_for(class.has_vgprs() && !opcode.is(Encoding::SALU), class.bits())?,
            };
            *result = self.function.new_vreg(class).into();
        }
        let sources: Vec<Operand> = sources.iter().map(|source| source.0).collect();
        let inst = assemble(&mut self.function, opcode, &results.map(Value::operand), &sources, fields)?;
        self.append(inst).map(|()| results)
    }

    /// A register of `class` with no particular value.
    pub fn undefined(&mut self, class: ClassId) -> Result<Value> {
        self.define(class, op::IMPLICIT_DEF, &[])
    }

    /// A copy of `value` in a new register of `class`.
    pub fn copy(&mut self, class: ClassId, value: Value) -> Result<Value> {
        let wanted = self.function.target.class(class);
        if value.0.reg().is_none() {
            let opcode = match (wanted.is_sgpr(), wanted.bits()) {
                (true, 32) => op::S_MOV_B32,
                (true, 64) => op::S_MOV_B64_IMM_PSEUDO,
                (false, 32) => op::V_MOV_B32_e32,
                (false, 64) => op::V_MOV_B64_PSEUDO,
                (_, bits) => return Err(self.error(format_args!("a constant can't fill {bits} bits"))),
            };
            let constant = self.inst(opcode, &[value])?;
            return if wanted.is_agpr() { self.copy(class, constant) } else { Ok(constant) };
        }
        if self.bits(value)? != wanted.bits() {
            return Err(self.error(format_args!(
                "a copy can't turn {} bits into {}",
                self.bits(value)?,
                wanted.bits()
            )));
        }
        self.define(class, op::COPY, &[value.0])
    }

    /// Writes a special register, such as M0 or VCC, for an instruction that reads it implicitly.
    pub fn set_special(&mut self, reg: Reg, value: Value) -> Result<()> {
        if reg.file() != File::Special || self.is_vector(value) {
            return Err(self.error(format_args!("{reg} must be a special register, and its value scalar")));
        }
        let value = self.copy(self.class_for(false, reg.bits())?, value)?;
        self.raw(op::COPY, &[Operand::def(reg), value.0])
    }

    /// The `dwords` dwords of `tuple` that start at `first`. It costs no instruction.
    pub fn part(&self, tuple: Value, first: u16, dwords: u16) -> Result<Value> {
        let total = self.bits(tuple)? / 32;
        let outside = || self.error(format_args!("{total} dwords have no part of {dwords} at {first}"));
        let reg = tuple.0.reg().filter(|reg| reg.virt().is_some()).ok_or_else(outside)?;
        if dwords == 0 || first.checked_add(dwords).is_none_or(|end| end > total) {
            return Err(outside());
        }
        if dwords == total {
            return Ok(tuple);
        }
        let sub = SubReg::from_channel(reg.sub.channel() + first, dwords);
        if sub.is_named() { Ok(Value(tuple.0.part(sub))) } else { Err(outside()) }
    }

    /// The tuple of `parts`, lowest first. It is scalar if all of them are. A constant is one dword.
    pub fn tuple(&mut self, parts: &[Value]) -> Result<Value> {
        let vector = parts.iter().any(|&part| self.is_vector(part));
        let (mut operands, mut halves) = (Vec::new(), 0u16);
        for &part in parts {
            let part = self.in_register(part, vector)?;
            let sub = SubReg::from_halves(halves, self.bits(part)? / 16);
            if !sub.is_named() {
                return Err(self.error(format_args!(
                    "no tuple has a part of {} bits at bit {}",
                    16 * sub.halves(),
                    16 * halves
                )));
            }
            halves += sub.halves();
            operands.extend([part.0, Operand::SubReg(sub)]);
        }
        match operands[..] {
            [only, _] => Ok(Value(only)),
            _ => self.define(self.class_for(vector, 16 * halves)?, op::REG_SEQUENCE, &operands),
        }
    }

    /// `tuple`, with the dwords from `first` on replaced by `part`.
    pub fn insert(&mut self, tuple: Value, first: u16, part: Value) -> Result<Value> {
        let vector = self.is_vector(tuple) || self.is_vector(part);
        let (tuple, part) = (self.in_register(tuple, vector)?, self.in_register(part, vector)?);
        let dwords = self.bits(part)? / 32;
        if self.part(tuple, first, dwords)? == tuple {
            return Ok(part);
        }
        let sub = Operand::SubReg(SubReg::from_channel(first, dwords));
        self.define(self.class_for(vector, self.bits(tuple)?)?, op::INSERT_SUBREG, &[tuple.0, part.0, sub])
    }

    /// Starts a phi of `class` at the top of the current block.
    pub fn phi(&mut self, class: ClassId) -> Phi {
        let vreg = self.function.new_vreg(class);
        let inst = self.function.new_inst(op::PHI, &[Operand::def(vreg)]);
        let phis =
            self.function[self.block].insts.partition_point(|&inst| self.function.opcode(inst) == op::PHI);
        self.function[self.block].insts.insert(phis, inst);
        Phi { value: vreg.into(), inst }
    }

    /// Gives `phi` its value for the edge from `from`. It must be a register.
    pub fn add_incoming(&mut self, phi: Phi, from: Block, value: Value) -> Result<()> {
        if value.0.virt().is_none() || self.bits(value)? != self.bits(phi.value)? {
            return Err(self.error(format_args!("a phi needs a register of {} bits", self.bits(phi.value)?)));
        }
        if self.is_vector(value) && !self.is_vector(phi.value) {
            return Err(self.error("a scalar phi can't take a vector value"));
        }
        self.function.push_operand(phi.inst, value.0);
        self.function.push_operand(phi.inst, Operand::Block(from));
        Ok(())
    }

    /// Ends the program, or returns `results` in VGPRs from a callable function.
    pub fn ret(&mut self, results: &[Value]) -> Result<()> {
        if self.function.info.is_entry_function {
            if !results.is_empty() {
                return Err(self.error("a kernel or a shader returns nothing"));
            }
            return self.raw(op::S_ENDPGM, &[Operand::Imm(0)]);
        }
        let mut returned = Vec::new();
        for &result in results {
            let result = self.in_register(result, true)?;
            for dword in 0..(self.bits(result)? / 32).max(1) {
                returned.push((Reg::vgpr(returned.len() as u16), self.part(result, dword, 1)?));
            }
        }
        if returned.len() > 32 {
            return Err(self.error("more than 32 dwords can't be returned in registers"));
        }
        let inst = self.function.build(op::SI_RETURN, &[]);
        for (reg, value) in returned {
            self.raw(op::COPY, &[Operand::def(reg), value.0])?;
            self.function.push_operand(inst, Operand::implicit(reg));
        }
        self.function.info.returns_void &= results.is_empty();
        self.append(inst)
    }

    /// The width of a value; 32 for a constant.
    pub fn bits(&self, value: Value) -> Result<u16> {
        let Some(reg) = value.0.reg() else { return Ok(32) };
        assemble::bits_of(&self.function, reg)
            .ok_or_else(|| self.error("a value belongs to another function"))
    }

    /// Whether a value is in vector registers, or will be once the code is legal.
    pub fn is_vector(&self, value: Value) -> bool {
        if value.0.virt().is_some_and(|vreg| self.moving.contains(vreg)) {
            return true;
        }
        let class = value.0.virt().and_then(|vreg| self.function.vregs.get(vreg)?.class);
        class.is_some_and(|class| !self.function.target.class(class).is_sgpr())
            || value.0.phys().is_some_and(Reg::is_vector)
    }

    fn class_for(&self, vector: bool, bits: u16) -> Result<ClassId> {
        let class = if vector { self.target().vgpr_class(bits) } else { self.target().sgpr_class(bits) };
        class.ok_or_else(|| self.error(format_args!("no register has {bits} bits")))
    }

    /// `value` in a virtual register, which is a vector one if `vector` asks for that.
    fn in_register(&mut self, value: Value, vector: bool) -> Result<Value> {
        if value.0.virt().is_some() && (self.is_vector(value) || !vector) {
            return Ok(value);
        }
        self.copy(self.class_for(vector, self.bits(value)?)?, value)
    }

    /// Appends an instruction that the builder itself has chosen, with one new result.
    fn define(&mut self, class: ClassId, opcode: Opcode, sources: &[Operand]) -> Result<Value> {
        let vreg = self.function.new_vreg(class);
        self.raw(opcode, &[&[Operand::def(vreg)], sources].concat())?;
        Ok(vreg.into())
    }

    fn raw(&mut self, opcode: Opcode, explicit: &[Operand]) -> Result<()> {
        let inst = self.function.build(opcode, explicit);
        self.append(inst)
    }

    fn append(&mut self, inst: Inst) -> Result<()> {
        let opcode = self.function.opcode(inst);
        let last = self.function[self.block].insts.last().map(|&last| self.function.opcode(last));
        if last.is_some_and(|last| {
            last.has(crate::isa::Flags::BARRIER) || last.is_terminator() && !opcode.is_terminator()
        }) {
            return Err(self.error(format_args!("{opcode} comes after the end of {}", self.block)));
        }
        if !opcode.is(Encoding::VALU) {
            let is_vector = |reg: RegOperand| {
                self.is_vector(Value(Operand::Reg(reg))) || self.scc_is_moving && reg.phys() == Some(Reg::SCC)
            };
            let moves = self.function.reg_operands(inst).any(|reg| reg.reads() && is_vector(reg));
            for result in self.function.reg_operands(inst).filter(|reg| reg.is_def()) {
                match result.virt() {
                    Some(vreg) if moves => _ = self.moving.insert(vreg),
                    None if result.phys() == Some(Reg::SCC) => self.scc_is_moving = moves,
                    _ => {}
                }
            }
        }
        self.function[self.block].insts.push(inst);
        Ok(())
    }

    fn error(&self, message: impl std::fmt::Display) -> Error {
        self.function.error(message)
    }
}
