//! Folds constants and copies in generic MIR, and erases dead code.
//!
//! Needs SSA form, at any stage before selection. Guarantees that no instruction is left whose result
//! nothing needs, that [`Ssa::fold`] can compute, or that copies a register to one like it. The only
//! exceptions are results for which a legalised function has no constant. Banks and legality are kept.

use super::{Float, Int, Remarks, Scalar, Ssa, TRUE_VALUE, Type, bank_of_class, is_false, is_true};
use crate::Result;
use crate::cfg::Cfg;
use crate::ir::{Bank, EntityRef, Function, Inst, Operand, Properties, VReg};
use amdgpu_opcodes::{Flags, op};

const PASS: &str = "simplify";

/// Runs the pass on `function`.
pub fn simplify(function: &mut Function) -> Result<()> {
    simplify_with(function, &mut Remarks::default())
}

/// Runs the pass on `function`, with a warning for each debug value that is lost.
pub fn simplify_with(function: &mut Function, remarks: &mut Remarks) -> Result<()> {
    if function.properties.contains(Properties::FAILED_ISEL) {
        return Ok(());
    }
    // In this order every source but a phi's is folded before its readers.
    let cfg = Cfg::new(function);
    let unreachable = function.layout.iter().filter(|&&block| cfg.rank(block).is_none());
    let insts: Vec<Inst> =
        cfg.order().iter().chain(unreachable).flat_map(|&block| function[block].insts.clone()).collect();
    let mut ssa = Ssa::new(function);
    if let Some(&inst) = insts.iter().find(|&&inst| ssa.results(inst).any(|reg| ssa.def(reg).is_none())) {
        drop(ssa);
        return remarks.fail(
            function,
            PASS,
            Some(inst),
            "the function is not in SSA form: the result has another definition",
        );
    }
    insts.into_iter().for_each(|inst| ssa.simplify(inst));
    drop(ssa);

    let mut ssa = Ssa::new(function);
    ssa.erase_unneeded();
    for &inst in &ssa.lost_debug_values {
        remarks.warn(ssa.function, PASS, Some(inst), "the value is no longer computed");
    }
    Ok(())
}

impl Ssa<'_> {
    fn simplify(&mut self, inst: Inst) {
        let opcode = self.function.opcode(inst);
        if !opcode.has(Flags::GENERIC) && opcode != op::COPY {
            return;
        }
        let results: Vec<VReg> = self.results(inst).collect();
        if let Some(values) = self.fold(inst).or_else(|| Some(vec![self.fold_from_knowledge(inst)?])) {
            // A vector that is cast from a constant is how a legalised function states it.
            let is_stated = opcode == op::G_BITCAST
                && self.is_legalized()
                && results.iter().any(|&reg| self.is_vector(reg));
            if !is_stated && values.len() == results.len() && results.iter().all(|&reg| self.can_state(reg)) {
                self.remove(inst);
                results.iter().zip(&values).for_each(|(&reg, value)| self.state(inst, reg, value));
                return;
            }
        }
        let Some(sources) = self.forwarded(inst).filter(|sources| sources.len() == results.len()) else {
            return;
        };
        let pairs = || results.iter().copied().zip(sources.iter().copied());
        let passable = |(result, source)| {
            self.can_replace(result, source) || opcode != op::COPY && self.can_copy(result, source)
        };
        if pairs().all(|(result, source)| result != source && passable((result, source))) {
            self.remove(inst);
            for (result, source) in pairs() {
                if self.can_replace(result, source) {
                    self.replace(result, source);
                } else {
                    self.insert_before(inst, op::COPY, &[Operand::def(result), Operand::read(source)]);
                }
            }
        }
    }

    fn is_legalized(&self) -> bool {
        self.function.properties.contains(Properties::LEGALIZED)
    }

    fn is_vector(&self, reg: VReg) -> bool {
        self.type_of(reg).is_some_and(Type::is_vector)
    }

    fn bank(&self, reg: VReg) -> Option<Bank> {
        let data = &self.function.vregs[reg];
        data.class.map(|class| bank_of_class(&self.function.target, class, self.type_of(reg))).or(data.bank)
    }

    /// Whether `result` can be a copy of `source`: a value can spread over the lanes, but not go back.
    fn can_copy(&self, result: VReg, source: VReg) -> bool {
        let (to, from) = (self.bank(result), self.bank(source));
        self.type_of(result) == self.type_of(source)
            && (to == from || (to, from) == (Some(Bank::Vgpr), Some(Bank::Sgpr)))
    }

    /// The result of `inst` where it is known although a source is not.
    fn fold_from_knowledge(&self, inst: Inst) -> Option<Int> {
        let ty = self.type_of(self.reg_at(inst, 0)?).filter(|ty| ty.bits() <= u32::from(u16::MAX))?;
        let any_source = |test: &dyn Fn(VReg) -> bool| self.sources(inst).flatten().any(test);
        let element = match self.function.opcode(inst) {
            op::G_AND | op::G_MUL if any_source(&|source| self.is_zero(source, false)) => 0,
            op::G_OR if any_source(&|source| self.is_all_ones(source, false)) => -1,
            op::G_CTPOP if self.is_power_of_two(self.reg_at(inst, 1)?) => 1,
            op::G_FCMP => {
                let ordered = ["floatpred(uno)", "floatpred(ord)"]
                    .iter()
                    .position(|&name| self.text_at(inst, 1) == Some(name))?;
                let numbers =
                    self.is_never_nan(self.reg_at(inst, 2)?) && self.is_never_nan(self.reg_at(inst, 3)?);
                numbers.then_some([0, TRUE_VALUE][ordered])?
            }
            op::G_EXTRACT_VECTOR_ELT => {
                let index = self.constant_bits(self.reg_at(inst, 2)?)?.below(u32::MAX)?;
                let element = self.constant_elements(self.reg_at(inst, 1)?)?.into_iter().nth(index as usize);
                return element.filter(|element| element.bits() == ty.bits());
            }
            _ => return None,
        };
        Some(Int::concat((0..ty.lanes).map(|_| Int::new(ty.element.bits(), element))))
    }

    /// For each result of `inst`, a register that already holds it.
    fn forwarded(&self, inst: Inst) -> Option<Vec<VReg>> {
        let reg = |index| self.reg_at(inst, index);
        let is_zero = |reg| self.is_zero(reg, false);
        let is_one = |reg| {
            self.all_constants(reg, false, |value| value.is_some_and(|value| value.below(2) == Some(1)))
        };
        let right_neutral = |neutral: &dyn Fn(VReg) -> bool| reg(1).filter(|_| reg(2).is_some_and(neutral));
        let either_neutral = |neutral: &dyn Fn(VReg) -> bool| {
            right_neutral(neutral).or_else(|| reg(2).filter(|_| reg(1).is_some_and(neutral)))
        };
        let source = match self.function.opcode(inst) {
            op::COPY => self.copied_reg(inst)?,
            op::G_ADD | op::G_OR | op::G_XOR => either_neutral(&is_zero)?,
            op::G_AND => either_neutral(&|reg| self.is_all_ones(reg, false))?,
            op::G_MUL => either_neutral(&is_one)?,
            op::G_SUB | op::G_PTR_ADD | op::G_SHL | op::G_LSHR | op::G_ASHR => right_neutral(&is_zero)?,
            op::G_UDIV | op::G_SDIV => right_neutral(&is_one)?,
            op::G_PTRMASK => {
                let mask = self.int_or_splat(reg(2)?)?;
                let aligned = self.pointer_info(reg(1)?).alignment(self.function).trailing_zeros();
                let clears_only_low = mask.count_ones() + mask.trailing_zeros() == mask.bits();
                reg(1).filter(|_| clears_only_low && mask.trailing_zeros() <= aligned)?
            }
            op::G_SELECT if reg(2) == reg(3) => reg(2)?,
            op::G_SELECT => match self.int_or_splat(reg(1)?)?.below(2).map(i64::from)? {
                value if is_true(value) => reg(2)?,
                value => reg(3).filter(|_| is_false(value))?,
            },
            op::G_EXTRACT_VECTOR_ELT => {
                let index = self.constant_bits(reg(2)?)?.below(u32::MAX)?;
                self.sources(self.origin_if(op::G_BUILD_VECTOR, reg(1)?)?).nth(index as usize)??
            }
            op::G_UNMERGE_VALUES => {
                let whole = self.origin_inst(self.sources(inst).next_back()??)?;
                let merges = matches!(
                    self.function.opcode(whole),
                    op::G_MERGE_VALUES | op::G_BUILD_VECTOR | op::G_CONCAT_VECTORS
                );
                return merges.then(|| self.sources(whole).collect())?;
            }
            _ => return None,
        };
        Some(vec![source])
    }

    /// Whether `reg` can be defined as a constant at the function's stage.
    fn can_state(&self, reg: VReg) -> bool {
        let Some(ty) = self.type_of(reg) else { return false };
        let bits = ty.element.bits();
        match (self.is_legalized(), ty.is_vector()) {
            (false, _) => matches!(ty.element, Scalar::Bits(_)) || bits <= 64,
            (true, false) => matches!(bits, 1 | 16 | 32 | 64),
            (true, true) => matches!(bits, 32 | 64) || matches!(ty.bits(), 32 | 64),
        }
    }

    /// Defines `reg` as `value`, in place of `inst`.
    fn state(&mut self, inst: Inst, reg: VReg, value: &Int) {
        let Some(ty) = self.type_of(reg) else { return };
        let opcode = self.function.opcode(inst);
        if !ty.is_vector() {
            let name = opcode.name();
            let not_float = matches!(
                opcode,
                op::G_FCMP | op::G_FPTOSI | op::G_FPTOUI | op::G_FREEZE | op::G_FSHL | op::G_FSHR
            );
            let is_float =
                (name.starts_with("G_F") || name.starts_with("G_INTRINSIC_") || name.ends_with("TOFP"))
                    && !not_float;
            let float =
                Float::from_encoding(value).filter(|_| is_float && ty.element == Scalar::Bits(value.bits()));
            let (opcode, text) = match float {
                Some(float) => (op::G_FCONSTANT, self.function.text.add(float)),
                None => (op::G_CONSTANT, self.function.text.add(value)),
            };
            self.insert_before(inst, opcode, &[Operand::def(reg), Operand::Other(text)]);
            return;
        }
        let (opcode, piece) = match self.is_legalized() && ty.element.bits() < 32 {
            true => (op::G_BITCAST, Type::scalar(ty.bits())),
            false => (op::G_BUILD_VECTOR, ty.element.into()),
        };
        let mut operands = vec![Operand::def(reg)];
        let mut previous: Option<(Int, VReg)> = None;
        for bits in value.split(piece.bits()) {
            let source =
                previous.filter(|(same, _)| *same == bits).map(|(_, source)| source).unwrap_or_else(|| {
                    let source = self.new_reg(piece, self.bank(reg));
                    self.state(inst, source, &bits);
                    source
                });
            operands.push(Operand::read(source));
            previous = Some((bits, source));
        }
        self.insert_before(inst, opcode, &operands);
    }

    /// Erases what no instruction with an effect depends on, phis that only feed each other included.
    fn erase_unneeded(&mut self) {
        let insts: Vec<Inst> =
            self.function.all_insts().filter(|&inst| !self.function.opcode(inst).is_debug()).collect();
        let mut needed = vec![false; self.function.inst_count()];
        let mut pending: Vec<Inst> = insts.iter().copied().filter(|&inst| !self.is_pure(inst)).collect();
        while let Some(inst) = pending.pop() {
            if !std::mem::replace(&mut needed[inst.index()], true) {
                pending.extend(self.source_defs(inst));
            }
        }
        // Readers go before their sources, so that a debug value is passed along the whole chain.
        let (dead, in_rings): (Vec<Inst>, Vec<Inst>) = insts
            .into_iter()
            .rev()
            .filter(|inst| !needed[inst.index()])
            .partition(|&inst| self.is_dead(inst));
        self.erase_all(&dead);
        self.erase_all(&in_rings);
    }
}
