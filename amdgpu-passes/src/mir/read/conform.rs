//! Holds what was read to the shapes that passes rely on, so that they can index operands freely.

use super::MAX_OPERANDS;
use super::names::Named;
use crate::Result;
use crate::ir::{AnyReg, EntityRef, Function, Operand, Properties, RegFlags};
use amdgpu_opcodes::{Flags, Opcode, OperandKind, op};
use amdgpu_regs::{Reg, SubReg};

fn is_implicit(operand: &Operand) -> bool {
    operand.reg().is_some_and(|reg| reg.is_implicit())
}

/// Checks the operands of one instruction, and adds the ties, early clobbers and implicit operands
/// that its opcode implies. A message continues a sentence that begins with the opcode.
#[inline]
pub(super) fn complete_operands(opcode: Opcode, operands: &mut Vec<Operand>, vcc: Reg) -> Named<()> {
    if operands.len() > MAX_OPERANDS {
        return Err(format!("has more than the limit of {MAX_OPERANDS} operands"));
    }
    if matches!(opcode, op::INLINEASM | op::INLINEASM_BR) {
        tie_inline_asm(operands)?;
    } else {
        complete_explicit(opcode, operands)?;
        complete_implicit(opcode, operands, vcc);
    }
    let is_def = |index: u8| {
        operands.get(usize::from(index)).and_then(|def| def.reg()).is_some_and(|def| def.is_def())
    };
    let mut regs = operands.iter().filter_map(|operand| operand.reg());
    if regs.any(|reg| reg.tied_def.is_some_and(|index| reg.is_def() || !is_def(index))) {
        return Err("has a `tied-def` that doesn't tie a use to a definition".into());
    }
    Ok(())
}

#[inline]
fn complete_explicit(opcode: Opcode, operands: &mut [Operand]) -> Named<()> {
    let (listed, results) = (opcode.operands(), opcode.num_defs());
    let is_variadic = opcode.has(Flags::VARIADIC);
    let wrong_count = |operands: &[Operand]| {
        let is_counted = |operand: &&Operand| !is_implicit(operand) && !is_mask(operand);
        let (least, found) =
            (if is_variadic { "at least " } else { "" }, operands.iter().filter(is_counted).count());
        format!(
            "has {least}{} explicit operands in LLVM 22, counting results, but {found} here",
            listed.len()
        )
    };
    let Some(extra) = operands.get(listed.len()..) else { return Err(wrong_count(operands)) };
    if !is_variadic && !extra.iter().all(|operand| is_implicit(operand) || is_mask(operand)) {
        return Err(wrong_count(operands));
    }
    for (index, facts) in listed.iter().enumerate() {
        let wanted = match &mut operands[index] {
            Operand::Reg(reg) if reg.is_implicit() => return Err(wrong_count(operands)),
            Operand::Reg(reg) if index < results => {
                if facts.early_clobber {
                    reg.flags |= RegFlags::EARLY_CLOBBER;
                }
                if reg.is_def() { continue } else { "a result" }
            }
            _ if index < results => "a result",
            Operand::Reg(reg) if reg.is_def() && !is_variadic => "a source",
            Operand::Reg(_) if matches!(facts.kind, OperandKind::Immediate | OperandKind::Modifiers) => {
                "a constant"
            }
            Operand::Reg(_) if facts.kind == OperandKind::PcRelative => "a block",
            Operand::Reg(reg) => {
                reg.tied_def = facts.tied_to.or(reg.tied_def);
                continue;
            }
            Operand::Slot(_) => continue,
            _ if facts.kind == OperandKind::Register => "a register",
            Operand::Imm(_) | Operand::Global(_) | Operand::Other(_) => continue,
            _ if facts.has_class() => "a register or a constant",
            _ => continue,
        };
        return Err(format!("needs {wanted} as operand {index}"));
    }
    if opcode.is_debug() {
        operands.iter_mut().for_each(|operand| *operand = operand.with(RegFlags::DEBUG));
    }
    complete_untyped(opcode, operands)
}

fn is_mask(operand: &Operand) -> bool {
    matches!(operand, Operand::Mask(_) | Operand::CustomMask(_))
}

/// The opcodes common to all targets, whose facts don't say what their operands are.
#[inline]
fn complete_untyped(opcode: Opcode, operands: &mut [Operand]) -> Named<()> {
    let is_reg = |operand: &Operand| operand.reg().is_some();
    let is_index = |operand: &mut Operand| {
        if let Some(sub) = operand.imm().and_then(|number| SubReg::from_number(number.try_into().ok()?)) {
            *operand = Operand::SubReg(sub);
        }
        matches!(operand, Operand::SubReg(_))
    };
    let pairs = |operands: &mut [Operand], is_second: &dyn Fn(&mut Operand) -> bool| {
        let explicit = operands.iter().position(is_implicit).unwrap_or(operands.len());
        let mut pairs = operands[1..explicit].chunks_mut(2);
        pairs.all(|pair| if let [first, second] = pair { is_reg(first) && is_second(second) } else { false })
    };
    let (fits, wanted) = match opcode {
        op::COPY => (is_reg(&operands[1]), "a register to copy"),
        op::PHI | op::G_PHI => {
            (pairs(operands, &|second| second.block().is_some()), "pairs of a register and a block")
        }
        op::REG_SEQUENCE => (pairs(operands, &is_index), "pairs of a register and a sub-register index"),
        op::INSERT_SUBREG | op::SUBREG_TO_REG => {
            (is_reg(&operands[2]) && is_index(&mut operands[3]), "a register and a sub-register index last")
        }
        op::EXTRACT_SUBREG => {
            (is_reg(&operands[1]) && is_index(&mut operands[2]), "a register and a sub-register index")
        }
        _ => return Ok(()),
    };
    if fits { Ok(()) } else { Err(format!("needs {wanted}")) }
}

/// In wave32, the text's implicit `$vcc` means `$vcc_lo`.
#[inline]
fn complete_implicit(opcode: Opcode, operands: &mut Vec<Operand>, vcc: Reg) {
    let for_wave = |reg: Reg| if reg == Reg::VCC { vcc } else { reg };
    let first = opcode.operands().len();
    let (defs, uses) = (opcode.implicit_defs(), opcode.implicit_uses());
    // Nearly always the text has just these, in order.
    let is_listed = |regs: &[Reg], found: &[Operand], flags: RegFlags| {
        regs.iter().zip(found).all(|(&reg, found)| {
            matches!(found, Operand::Reg(found) if found.reg == AnyReg::Phys(for_wave(reg)) && found.flags & RegFlags::DEF == flags)
        })
    };
    if let Some((found_defs, found_uses)) = operands[first..].split_at_checked(defs.len())
        && found_uses.len() == uses.len()
        && is_listed(defs, found_defs, RegFlags::DEF)
        && is_listed(uses, found_uses, RegFlags::empty())
    {
        return;
    }
    for reg in operands[first..].iter_mut().filter_map(Operand::reg_mut) {
        if reg.reg == AnyReg::Phys(Reg::VCC) && reg.is_implicit() {
            reg.reg = vcc.into();
        }
    }
    if opcode.has(Flags::CALL) {
        return;
    }
    for (regs, flags) in [(defs, RegFlags::DEF), (uses, RegFlags::empty())] {
        for reg in regs.iter().copied().map(for_wave) {
            let mut present = operands[first..].iter().filter_map(|operand| operand.reg());
            if !present.any(|found| found.phys() == Some(reg) && found.flags & RegFlags::DEF == flags) {
                operands.push(Operand::implicit(reg).with(flags));
            }
        }
    }
}

/// After its text and its flags, inline assembly has groups: a descriptor word and the operands it counts.
fn tie_inline_asm(operands: &mut [Operand]) -> Named<()> {
    const IS_TIED: i64 = 1 << 31;
    let malformed = || "has operands that don't match their descriptors".to_owned();
    let [Operand::Other(_), Operand::Imm(_), ..] = operands else { return Err(malformed()) };
    let (mut groups, mut at) = (Vec::<std::ops::Range<usize>>::new(), 2);
    while let Some(&Operand::Imm(descriptor)) = operands.get(at) {
        let group = at + 1..at + 1 + (descriptor >> 3 & 0x1fff) as usize;
        let members = operands.get_mut(group.clone()).ok_or_else(malformed)?;
        if descriptor & IS_TIED != 0 {
            let defs = groups.get((descriptor >> 16 & 0x7fff) as usize).ok_or_else(malformed)?;
            for (member, def) in members.iter_mut().zip(defs.clone()) {
                let Some(reg) = member.reg_mut() else { continue };
                reg.tied_def = Some(def.try_into().map_err(|_| "can tie only its first 256 operands")?);
            }
        }
        at = group.end;
        groups.push(group);
    }
    Ok(())
}

/// What a look at all of a function's code shows.
pub(super) struct Found {
    /// Those of `IS_SSA`, `NO_PHIS` and `NO_VREGS` that hold.
    pub properties: Properties,
    pub ends_program: bool,
}

/// Checks that each virtual register has a class or a type and a definition, and each branch an edge.
pub(super) fn check_function(
    function: &Function,
    spelling: impl Fn(crate::ir::VReg) -> String,
) -> Result<Found> {
    const DEFINED: u8 = 1;
    const READ: u8 = 2;
    let properties = Properties::IS_SSA | Properties::NO_PHIS | Properties::NO_VREGS;
    let mut found = Found { properties, ends_program: false };
    let mut seen = vec![0; function.vregs.len()];
    let mut edge_from = vec![None; function.blocks.len()];
    for &block in &function.layout {
        function[block].succs.iter().for_each(|edge| edge_from[edge.to.index()] = Some(block));
        for &inst in &function[block].insts {
            let opcode = function.opcode(inst);
            match opcode {
                op::PHI | op::G_PHI => found.properties -= Properties::NO_PHIS,
                op::S_ENDPGM => found.ends_program = true,
                _ => {}
            }
            for operand in function.operands(inst) {
                let (reg, vreg) = match *operand {
                    Operand::Reg(reg @ crate::ir::RegOperand { reg: AnyReg::Virt(vreg), .. }) => (reg, vreg),
                    Operand::Block(to)
                        if opcode.has(Flags::BRANCH) && edge_from[to.index()] != Some(block) =>
                    {
                        return Err(function
                            .error_at(inst, format_args!("`{to}` isn't among the block's successors")));
                    }
                    _ => continue,
                };
                let fault = |what: &str| function.error_at(inst, format_args!("`{}` {what}", spelling(vreg)));
                let data = &function.vregs[vreg];
                match data.class {
                    None if data.ty.is_empty() => return Err(fault("has no class and no type")),
                    Some(class)
                        if !reg.sub.is_whole()
                            && reg.sub.first_half() + reg.sub.halves()
                                > function.target.class(class).halves() =>
                    {
                        return Err(fault(&format!("has no part `{}`", reg.sub)));
                    }
                    _ => {}
                }
                let seen = &mut seen[vreg.index()];
                if reg.is_def() && (*seen & DEFINED != 0 || !reg.sub.is_whole()) {
                    found.properties -= Properties::IS_SSA;
                }
                *seen |= (DEFINED * u8::from(reg.is_def())) | (READ * u8::from(reg.reads()));
                found.properties -= Properties::NO_VREGS;
            }
        }
    }
    if seen.contains(&READ) {
        for inst in function.all_insts() {
            let mut read = function.reg_operands(inst).filter(|reg| reg.reads()).filter_map(|reg| reg.virt());
            if let Some(vreg) = read.find(|vreg| seen[vreg.index()] == READ) {
                return Err(
                    function.error_at(inst, format_args!("`{}` is used but never defined", spelling(vreg)))
                );
            }
        }
    }
    Ok(found)
}
