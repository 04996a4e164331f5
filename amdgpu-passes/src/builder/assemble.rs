//! Makes one instruction from its results and sources, by the opcode's facts.

use crate::Result;
use crate::ir::{AnyReg, Function, Inst, Operand, RegFlags, RegOperand};
use crate::isa::{Encoding, Flags, OpName, Opcode, OperandFacts, OperandKind};
use crate::query::named_operand;
use smallvec::SmallVec;

const PRIVATE: u8 = 5;
/// LLVM's number for the address space of each kind of access, the more special kinds first.
const ADDRESS_SPACES: [(Encoding, u8); 6] = [
    (Encoding::FLAT_GLOBAL, 1),
    (Encoding::FLAT_SCRATCH, PRIVATE),
    (Encoding::FLAT, 0),
    (Encoding::DS, 3),
    (Encoding::SMRD, 4),
    (Encoding::VMEM, 8),
];

/// Makes an instruction that is in no block yet, and checks its operands against the opcode's facts.
///
/// `sources` are the registers, constants and branch targets, in the opcode's order. Modifiers,
/// offsets and cache policies are `fields`, by name; those that are left out are 0. The class of a
/// virtual register is narrowed to what its operand takes. A register of the wrong file is let
/// through, since legalisation moves it.
pub fn assemble(
    function: &mut Function,
    opcode: Opcode,
    results: &[Operand],
    sources: &[Operand],
    fields: &[(OpName, i64)],
) -> Result<Inst> {
    let refuse =
        |function: &Function, what: std::fmt::Arguments| Err(function.error(format_args!("{opcode} {what}")));
    require_opcode(function, opcode)?;
    let (result_facts, input_facts) = opcode.operands().split_at(opcode.num_defs());
    let source_count = input_facts.iter().filter(|facts| !is_field(facts)).count();
    let too_many = sources.len() > source_count && !opcode.has(Flags::VARIADIC);
    if results.len() != result_facts.len() || sources.len() < source_count || too_many {
        let (defs, given) = (result_facts.len(), (results.len(), sources.len()));
        let what =
            format_args!("has {defs} results and {source_count} sources, not {} and {}", given.0, given.1);
        return refuse(function, what);
    }
    let has_field = |name| input_facts.iter().any(|facts| is_field(facts) && facts.name == Some(name));
    if let Some((name, _)) = fields.iter().find(|&&(name, _)| !has_field(name)) {
        return refuse(function, format_args!("has no field called {name:?}"));
    }

    let mut operands: SmallVec<[Operand; 16]> =
        results.iter().map(|result| result.with(RegFlags::DEF)).collect();
    let mut sources = sources.iter().copied();
    for facts in input_facts {
        let field = || {
            Operand::Imm(fields.iter().find(|field| Some(field.0) == facts.name).map_or(0, |field| field.1))
        };
        operands.extend(if is_field(facts) { Some(field()) } else { sources.next() });
    }
    operands.extend(sources);
    for (index, (facts, &operand)) in opcode.operands().iter().zip(&operands).enumerate() {
        if let Err(fault) = fit(function, facts, operand) {
            return match facts.name {
                Some(name) => refuse(function, format_args!("{fault} as {name:?}")),
                None => refuse(function, format_args!("{fault} as operand {index}")),
            };
        }
    }
    let inst = function.build(opcode, &operands);
    describe_memory(function, inst);
    Ok(inst)
}

/// Says that a load or store is an ordinary one. LLVM takes an access that says nothing for an atomic.
fn describe_memory(function: &mut Function, inst: Inst) {
    let opcode = function.opcode(inst);
    let access = match (opcode.has(Flags::MAY_LOAD), opcode.has(Flags::MAY_STORE)) {
        (true, false) => "load",
        (false, true) => "store",
        (true, true) if opcode.is(Encoding::IMAGE) => "volatile load store",
        _ => return,
    };
    let descriptor = named_operand(function, inst, OpName::srsrc).and_then(Operand::phys);
    let is_stack = descriptor.is_some() && descriptor == function.info.scratch_rsrc_reg;
    let found = ADDRESS_SPACES.iter().find(|(encoding, _)| opcode.is(*encoding));
    if let Some(space) = found.map(|&(_, space)| if is_stack { PRIVATE } else { space }) {
        function[inst].memory =
            function.text.add(format_args!("({access} unknown-size, align 4, addrspace {space})"));
    }
}

pub(super) fn require_opcode(function: &Function, opcode: Opcode) -> Result<()> {
    match opcode.exists_on(&function.target) {
        true => Ok(()),
        false => Err(function.error(format_args!("{opcode} does not exist on {}", function.target.name()))),
    }
}

fn is_field(facts: &OperandFacts) -> bool {
    let is_plain =
        matches!(facts.kind, OperandKind::Immediate | OperandKind::Modifiers | OperandKind::Unknown);
    is_plain && facts.name.is_some() && !facts.has_class()
}

/// Checks one operand, and narrows its class.
fn fit(function: &mut Function, facts: &OperandFacts, operand: Operand) -> Result<(), String> {
    let required = facts.class(&function.target);
    let Operand::Reg(reg) = operand else {
        return match (facts.kind, operand) {
            (OperandKind::PcRelative, Operand::Block(_)) => Ok(()),
            (OperandKind::PcRelative, _) => Err("needs a block".into()),
            (_, Operand::Block(_)) if required.is_some() => Err("takes no block".into()),
            (_, Operand::Imm(_)) if required.is_some() && facts.kind.value_type().is_none() => {
                Err("takes no constant".into())
            }
            _ => Ok(()),
        };
    };
    let Some(required) = required else {
        let is_constant =
            matches!(facts.kind, OperandKind::Immediate | OperandKind::Literal(_) | OperandKind::PcRelative);
        return if is_constant { Err("takes no register".into()) } else { Ok(()) };
    };
    let target = function.target;
    let (wanted, given) =
        (target.class(required).bits(), bits_of(function, reg).ok_or("is given an unknown register")?);
    if wanted != given {
        return Err(format!("needs {wanted} bits, not {given},"));
    }
    if let AnyReg::Virt(vreg) = reg.reg
        && let Some(class) = &mut function.vregs[vreg].class
    {
        let narrowed = match reg.sub.is_whole() {
            true => target.common_subclass(*class, required),
            false => target.matching_super_class(*class, required, reg.sub),
        };
        *class = narrowed.filter(|&class| target.class(class).is_allocatable()).unwrap_or(*class);
    }
    Ok(())
}

/// The width of a register operand; `None` if the function has no such register or part.
pub(super) fn bits_of(function: &Function, reg: RegOperand) -> Option<u16> {
    let whole = match reg.reg {
        AnyReg::Virt(vreg) => function.target.class(function.vregs.get(vreg)?.class?).bits(),
        AnyReg::Phys(reg) => reg.bits(),
        AnyReg::None => return None,
    };
    if reg.sub.is_whole() {
        return Some(whole);
    }
    (16 * (reg.sub.first_half() + reg.sub.halves()) <= whole).then(|| 16 * reg.sub.halves())
}
