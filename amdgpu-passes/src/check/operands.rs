//! The rules that each instruction's registers must keep, whatever values they hold.

use super::align::{Alignment, Decoded, Step};
use super::decode::{Twins, is_indexed, is_move};
use super::frame::has_frame;
use super::program::{Kind, Program};
use super::verdict::{Checked, Rule, wrong};
use crate::ir::{AnyReg, EntityRef, Function, Inst, Operand, RegFlags, RegOperand};
use crate::limits::Limits;
use crate::query::constant_bus_limit;
use amdgpu_opcodes::{Encoding, Flags, OpName, Opcode, OperandFacts, op};
use amdgpu_regs::{File, Reason, Reg, RegSet, Target};
use smallvec::SmallVec;
use std::fmt::Display;

/// The opcodes whose operands stay in the physical registers that the input names.
const FIXED_OPERANDS: Flags = Flags::CALL.union(Flags::RETURN).union(Flags::VARIADIC);
/// The encodings in which one bit says whether the data is in accumulator registers.
const ONE_FILE: Encoding = Encoding::DS.union(Encoding::FLAT).union(Encoding::MAI);

/// Checks every instruction of `after`, which has these `limits`.
#[inline(never)]
pub fn check(
    before: Decoded<'_>,
    after: Decoded<'_>,
    alignment: &Alignment,
    twins: &Twins<'_>,
    limits: &Limits,
) -> Checked {
    let mut partners = vec![None; after.function.inst_count()];
    for &step in &alignment.steps {
        let Step::Both(new, old) = step else { continue };
        if !before.program.addresses.is_empty() && before.program.ops[old as usize].is_anchor() {
            check_address(before.program, old, after, new)?;
        }
        let (new, old) = (&after.program.ops[new as usize], &before.program.ops[old as usize]);
        if !matches!(new.kind, Kind::Sync(_)) {
            partners[new.inst.index()] = Some(old.inst);
        }
    }
    let function = after.function;
    check_budget(before.function, function, limits)?;
    let mut forbidden = limits.reserved - before.program.written - own_registers(function);
    if function.info.is_whole_wave_function {
        // It restores the caller's lanes of all that its callees may use.
        forbidden -= after.program.clobbered.only(File::Vgpr);
    }
    let trusts_twins = (forbidden & twins.written).is_empty();
    for &block in &function.layout {
        let mut is_ending = false;
        for &inst in &function[block].insts {
            if trusts_twins && !is_ending && twins.is_checked(inst) {
                continue;
            }
            let opcode = function.opcode(inst);
            if opcode.is_debug() {
                continue;
            }
            let this =
                Instruction { before: before.function, function, inst, partner: partners[inst.index()] };
            if is_ending && !opcode.is_terminator() {
                return this.fail(Rule::Terminator, "comes after a terminator");
            }
            is_ending = opcode.is_terminator();
            this.check(opcode, &forbidden)?;
        }
    }
    check_whole_wave_registers(after)
}

/// Whether `reg`, which is `operand` among `all`, is in the class of its `facts` and where its tie wants
/// it. Most are, and then it doesn't matter what the input has there.
#[inline(always)]
pub fn is_plainly_right(
    target: &Target,
    facts: Option<&OperandFacts>,
    operand: &RegOperand,
    reg: Reg,
    all: &[Operand],
) -> bool {
    let Some(facts) = facts else { return false };
    let is_tied_to = |def: u8| all.get(usize::from(def)).is_some_and(|def| def.phys() == Some(reg));
    facts.class(target).is_some_and(|class| target.class(class).contains(reg))
        && facts.tied_to.or(operand.tied_def).is_none_or(is_tied_to)
}

/// Whether an instruction that reads so many `scalars` has rules beyond those for each of its explicit operands.
#[inline]
pub fn has_further_rules(opcode: Opcode, scalars: usize, has_agpr: bool) -> bool {
    scalars > 1 && opcode.is(Encoding::VALU)
        || has_agpr && opcode.is(ONE_FILE)
        || opcode.num_defs() > 1
        || opcode.has(FIXED_OPERANDS | Flags::TERMINATOR)
}

/// The reserved registers that spill and frame code are meant to write.
fn own_registers(function: &Function) -> RegSet {
    let info = &function.info;
    let mut own = RegSet::of(&[Reg::EXEC, Reg::SGPR_NULL64, Reg::SCC, Reg::VCC, Reg::M0, Reg::MODE]);
    own.extend(info.wwm_reserved_regs.iter().chain(&info.spill_phys_vgprs).copied());
    own.extend(info.sgpr_for_exec_copy.into_iter().chain(info.vgpr_for_agpr_copy));
    if has_frame(function) {
        own.extend([Reg::STACK_POINTER, Reg::FRAME_POINTER, Reg::BASE_POINTER, Reg::FLAT_SCR]);
        let named = [info.scratch_rsrc_reg, info.stack_ptr_offset_reg];
        own.extend(named.into_iter().flatten());
    }
    own
}

struct Instruction<'a> {
    before: &'a Function,
    function: &'a Function,
    inst: Inst,
    partner: Option<Inst>,
}

impl Instruction<'_> {
    fn fail(&self, rule: Rule, why: impl Display) -> Checked {
        Err(wrong(self.function, Some(self.inst), rule, why))
    }

    /// The operands of the input's instruction, if they line up with these.
    fn old_operands(&self) -> &[Operand] {
        let new = self.function.opcode(self.inst);
        let has_forms = new.is(Encoding::MAI | Encoding::WMMA | Encoding::VMEM);
        let lines_up = |old: Opcode| old == new || has_forms && old.operands().len() == new.operands().len();
        let partner = self.partner.filter(|&partner| lines_up(self.before.opcode(partner)));
        partner.map_or(&[], |partner| self.before.operands(partner))
    }

    #[inline(never)]
    fn check(&self, opcode: Opcode, forbidden: &RegSet) -> Checked {
        let (operands, facts) = (self.function.operands(self.inst), opcode.operands());
        let target = &self.function.target;
        let is_fixed = opcode.has(FIXED_OPERANDS);
        let (mut scalars, mut has_agpr) = (0, false);
        for (position, operand) in operands.iter().enumerate() {
            let Operand::Reg(operand) = operand else { continue };
            let AnyReg::Phys(reg) = operand.reg else { continue };
            if operand.is_def() {
                if forbidden.overlaps(reg) {
                    return self.fail_for_writing(reg);
                }
            } else if operand.is_implicit() && matches!(reg, Reg::EXEC | Reg::EXEC_LO | Reg::MODE) {
                continue;
            } else {
                scalars += usize::from(reg.is_scalar());
            }
            has_agpr |= reg.is_agpr();
            if !is_plainly_right(target, facts.get(position), operand, reg, operands) {
                self.check_operand(position, *operand, reg, is_fixed)?;
            }
        }
        if scalars > 1 && opcode.is(Encoding::VALU) {
            self.check_constant_bus(self.old_operands())?;
        }
        if opcode.num_defs() > 1 || is_fixed {
            self.check_results_apart()?;
        }
        if has_agpr && opcode.is(ONE_FILE) {
            self.check_files()?;
        }
        if operands.len() > facts.len() + opcode.implicit_uses().len() + opcode.implicit_defs().len()
            && is_indexed(opcode)
        {
            self.check_indexed_base(self.old_operands())?;
        }
        Ok(())
    }

    #[cold]
    fn fail_for_writing(&self, reg: Reg) -> Checked {
        let name = reg.mir_name();
        match Limits::of(self.function).why_reserved(reg) {
            Some(Reason::OverBudget) => {
                self.fail(Rule::Budget, format_args!("writes ${name}, which is beyond the budget"))
            }
            _ => self.fail(Rule::Reserved, format_args!("writes ${name}, which is reserved")),
        }
    }

    /// Checks the class and the tie of one operand. With `is_fixed`, it must stay in the input's physical register.
    #[inline(never)]
    fn check_operand(&self, position: usize, operand: RegOperand, reg: Reg, is_fixed: bool) -> Checked {
        let (opcode, target) = (self.function.opcode(self.inst), &self.function.target);
        let facts = opcode.operands().get(position);
        let old = self.old_operands().get(position).and_then(|old| old.reg());
        let name = reg.mir_name();
        match (facts.and_then(|facts| facts.class(target)), old.and_then(RegOperand::phys)) {
            (_, Some(known)) if known == reg => {}
            (None, Some(known)) if is_fixed || operand.is_implicit() && !known.overlaps(reg) => {
                return self.fail(
                    Rule::FixedRegister,
                    format_args!("has ${name} in place of ${}", known.mir_name()),
                );
            }
            (Some(class), _) if !target.class(class).contains(reg) => {
                let class = target.class_name(class);
                return self.fail(
                    Rule::Class,
                    format_args!("has ${name} as operand {position}, which is not in {class}"),
                );
            }
            (Some(_), _) => {}
            (None, _) => self.check_unconstrained(reg, old)?,
        }
        let tie = facts
            .and_then(|facts| facts.tied_to)
            .or(operand.tied_def)
            .or(old.and_then(|old| old.tied_def).filter(|_| facts.is_none()));
        let result = tie.and_then(|def| self.function.operands(self.inst).get(usize::from(def))?.phys());
        if let Some(def) = result.filter(|&def| def != reg) {
            return self.fail(
                Rule::Tie,
                format_args!("reads ${name} where it must read its result ${}", def.mir_name()),
            );
        }
        let is_early = |operand: RegOperand| operand.flags.contains(RegFlags::EARLY_CLOBBER);
        if opcode == op::INLINEASM && old.is_some_and(is_early) && !is_early(operand) {
            return self
                .fail(Rule::EarlyClobber, format_args!("no longer says that it writes ${name} early"));
        }
        Ok(())
    }

    /// A register for which the opcode has no class: inline assembly takes the input's, and the rest any that exists.
    fn check_unconstrained(&self, reg: Reg, old: Option<RegOperand>) -> Checked {
        let (opcode, target) = (self.function.opcode(self.inst), &self.function.target);
        let class = old.filter(|_| opcode.has(Flags::VARIADIC)).and_then(|old| {
            let class = self.before.vregs.get(old.virt()?)?.class?;
            if old.sub.is_whole() { Some(class) } else { target.sub_reg_class(class, old.sub) }
        });
        let is_assembly = opcode == op::INLINEASM;
        match class.filter(|&class| is_assembly && !target.class(class).contains(reg)) {
            Some(class) => self.fail(
                Rule::Class,
                format_args!("has ${}, which is not in {}", reg.mir_name(), target.class_name(class)),
            ),
            None if is_move(opcode) && !reg.is_named() => {
                self.fail(Rule::Class, format_args!("has {reg}, which is no register"))
            }
            None => Ok(()),
        }
    }

    #[inline(never)]
    fn check_results_apart(&self) -> Checked {
        let defs = self
            .function
            .reg_operands(self.inst)
            .filter(|operand| operand.is_def() && !operand.is_implicit());
        let defs: SmallVec<[Reg; 4]> =
            defs.filter_map(RegOperand::phys).filter(|reg| !Reg::SGPR_NULL64.contains(*reg)).collect();
        match defs
            .iter()
            .enumerate()
            .find(|&(index, def)| defs[..index].iter().any(|other| other.overlaps(*def)))
        {
            Some((_, def)) => self.fail(Rule::EarlyClobber, format_args!("writes ${} twice", def.mir_name())),
            None => Ok(()),
        }
    }

    /// A vector instruction can read few scalars, so one value must not come in two registers.
    #[inline(never)]
    fn check_constant_bus(&self, old: &[Operand]) -> Checked {
        let operands = self.function.operands(self.inst);
        let source = |operand: &Operand| {
            operand.reg().filter(|operand| operand.reads()).map(|operand| (operand.reg, operand.sub))
        };
        let is_scalar = |index: &usize| {
            operands[*index].phys().is_some_and(Reg::is_scalar) && source(&operands[*index]).is_some()
        };
        let scalars: SmallVec<[usize; 6]> = (0..operands.len().min(old.len())).filter(is_scalar).collect();
        let distinct = |list: &[Operand]| {
            let is_first = |&(rank, &index): &(usize, &usize)| {
                list[index].phys().is_none_or(|reg| {
                    reg != Reg::MODE
                        && !(Reg::EXEC.contains(reg)
                            && list[index].reg().is_some_and(RegOperand::is_implicit))
                }) && scalars[..rank].iter().all(|&other| source(&list[other]) != source(&list[index]))
            };
            scalars.iter().enumerate().filter(is_first).count()
        };
        // The input doesn't say in which file a stack address comes.
        if scalars.iter().any(|&index| matches!(old[index], Operand::Slot(_))) {
            if distinct(operands) > constant_bus_limit(&self.function.target, self.function.opcode(self.inst))
            {
                return self.fail(Rule::Class, "reads more scalar registers than the processor can");
            }
        } else if scalars.len() > 1 && distinct(operands) > distinct(old) {
            return self.fail(Rule::Class, "reads more scalar registers than in the input");
        }
        Ok(())
    }

    /// One bit of the encoding says whether all of these operands are accumulator registers.
    #[inline(never)]
    fn check_files(&self) -> Checked {
        let (opcode, operands) = (self.function.opcode(self.inst), self.function.operands(self.inst));
        let names: &[OpName] = match opcode.is(Encoding::MAI) {
            true => &[OpName::vdst, OpName::src2],
            false => &[OpName::vdst, OpName::vdata, OpName::data0, OpName::data1],
        };
        let mut regs = names
            .iter()
            .filter_map(|&name| operands.get(opcode.operand_index(name)?)?.phys())
            .filter(|reg| reg.is_vector());
        match regs.next() {
            Some(first) if regs.any(|reg| reg.file() != first.file()) => {
                self.fail(Rule::Class, "has data in both vector and accumulator registers")
            }
            _ => Ok(()),
        }
    }

    /// An indexed move finds its element from the register number of its base, so that must lie in the tuple.
    #[inline(never)]
    fn check_indexed_base(&self, old: &[Operand]) -> Checked {
        let operands = self.function.operands(self.inst);
        let pairs = || old.iter().zip(operands).filter_map(|(old, new)| Some((old.reg()?, new.phys()?)));
        for (tuple, whole) in pairs().filter(|(old, _)| old.is_implicit() && old.virt().is_some()) {
            for (base, reg) in
                pairs().filter(|(old, _)| !old.is_implicit() && !old.is_def() && old.reg == tuple.reg)
            {
                if reg.file() != whole.file()
                    || reg.first_half() + tuple.sub.first_half() != whole.first_half() + base.sub.first_half()
                {
                    let why = format_args!(
                        "indexes from ${}, but its tuple is ${}",
                        reg.mir_name(),
                        whole.mir_name()
                    );
                    return self.fail(Rule::Tie, why);
                }
            }
        }
        Ok(())
    }
}

/// The result's own limits say what is reserved. They may split the vector file anew, but give no more.
fn check_budget(before: &Function, after: &Function, limits: &Limits) -> Checked {
    let allowed = Limits::of(before);
    // The functions of one wave share a split.
    let is_alone = before.attributes.calling_conv.is_entry() && !before.frame.has_calls;
    let may_split =
        is_alone || (limits.max_vgprs, limits.max_agprs) == (allowed.max_vgprs, allowed.max_agprs);
    if limits.max_sgprs > allowed.max_sgprs || limits.max_vector > allowed.max_vector || !may_split {
        let counts = |limits: &Limits| {
            format!("{} SGPRs, {} VGPRs and {} AGPRs", limits.max_sgprs, limits.max_vgprs, limits.max_agprs)
        };
        let why = format_args!(
            "its attributes allow {}, but the input's allow {}",
            counts(limits),
            counts(&allowed)
        );
        return Err(wrong(after, None, Rule::Budget, why));
    }
    Ok(())
}

/// Until there is a frame, only the list of whole-wave registers gets the caller's inactive lanes saved.
fn check_whole_wave_registers(Decoded { function, program }: Decoded<'_>) -> Checked {
    let info = &function.info;
    if has_frame(function)
        || function.attributes.calling_conv.is_entry()
        || info.is_whole_wave_function
        || info.has_init_whole_wave
    {
        return Ok(());
    }
    let listed: RegSet = info.wwm_reserved_regs.iter().chain(&info.spill_phys_vgprs).copied().collect();
    let Some((inst, reg)) = program.wide_writes(function).find(|&(_, reg)| !listed.contains(reg)) else {
        return Ok(());
    };
    let why = format_args!("writes inactive lanes of ${}, which is not in wwmReservedRegs", reg.mir_name());
    Err(wrong(function, Some(inst), Rule::WholeWave, why))
}

/// Checks the part of a scratch access's address that the input doesn't have in a register.
fn check_address(before: &Program, old: u32, after: Decoded<'_>, new: u32) -> Checked {
    let find = |program: &Program, op| {
        Some(program.addresses[program.addresses.binary_search_by_key(&op, |entry| entry.0).ok()?].1)
    };
    let (Some(wanted), Some(found)) = (find(before, old), find(after.program, new)) else { return Ok(()) };
    let constant = wanted.0.map(|field| !field.is_register);
    let is_same = |index: usize| wanted.0[index].value == found.0[index].value && !found.0[index].is_register;
    if (0..3).all(|index| !constant[index] || is_same(index))
        || wanted.sum(constant).is_some_and(|sum| found.sum(constant) == Some(sum))
    {
        return Ok(());
    }
    let inst = after.program.ops[new as usize].inst;
    Err(wrong(
        after.function,
        Some(inst),
        Rule::Frame,
        "doesn't reach the place in the frame that it does in the input",
    ))
}
