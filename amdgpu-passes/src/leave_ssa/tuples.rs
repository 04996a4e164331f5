//! Replaces the pseudos that make tuples with partial definitions, and gives each tied source its
//! result's register.

use super::masks::read;
use crate::Result;
use crate::ir::{Function, Inst, Operand, RegFlags};
use crate::isa::op;
use amdgpu_regs::SubReg;

pub(super) fn expand(function: &mut Function) -> Result<()> {
    for block in function.layout.clone() {
        let old = std::mem::take(&mut function[block].insts);
        let mut insts = Vec::with_capacity(old.len());
        for inst in old {
            match function.opcode(inst) {
                op::REG_SEQUENCE | op::INSERT_SUBREG | op::SUBREG_TO_REG | op::EXTRACT_SUBREG => {
                    let copies = parts_of(function, inst)
                        .ok_or_else(|| function.error_at(inst, "the operands are malformed"))?;
                    copy_parts(function, inst, &copies, &mut insts);
                }
                _ => {
                    untie(function, inst, &mut insts);
                    insts.push(inst);
                }
            }
        }
        function[block].insts = insts;
    }
    Ok(())
}

fn sub_reg(operand: Operand) -> Option<SubReg> {
    match operand {
        Operand::SubReg(sub) => Some(sub),
        _ => SubReg::from_number(operand.imm()?.try_into().ok()?),
    }
}

/// The parts of the result that a tuple pseudo writes, in order, with their sources.
fn parts_of(function: &Function, inst: Inst) -> Option<Vec<(SubReg, Operand)>> {
    let operands = function.operands(inst);
    operands.first()?.virt()?;
    let explicit =
        operands.iter().take_while(|operand| operand.reg().is_none_or(|reg| !reg.is_implicit())).count();
    let parts = match (function.opcode(inst), operands.get(1..explicit)?) {
        (op::REG_SEQUENCE, pairs) => {
            pairs.chunks(2).map(|pair| Some((sub_reg(*pair.get(1)?)?, pair[0]))).collect::<Option<_>>()?
        }
        (op::INSERT_SUBREG, &[whole, part, sub]) => vec![(SubReg::WHOLE, whole), (sub_reg(sub)?, part)],
        (op::SUBREG_TO_REG, &[_, part, sub]) => vec![(sub_reg(sub)?, part)],
        (op::EXTRACT_SUBREG, &[whole, sub]) => {
            vec![(SubReg::WHOLE, whole.part(whole.reg()?.sub.compose(sub_reg(sub)?)?))]
        }
        _ => return None,
    };
    parts.iter().all(|(_, source)| source.reg().is_some()).then_some(parts)
}

fn copy_parts(function: &mut Function, origin: Inst, parts: &[(SubReg, Operand)], insts: &mut Vec<Inst>) {
    let result = read(function.operands(origin)[0]).with(RegFlags::DEF);
    let before = insts.len();
    for &(sub, source) in parts.iter().filter(|(_, source)| source.reg().is_some_and(|reg| reg.reads())) {
        let is_first_part = insts.len() == before && !sub.is_whole();
        let flags = if is_first_part { RegFlags::UNDEF } else { RegFlags::empty() };
        insts.push(function.build_for(origin, op::COPY, &[result.part(sub).with(flags), source]));
    }
    if insts.len() == before {
        insts.push(function.build_for(origin, op::IMPLICIT_DEF, &[result]));
    }
}

fn untie(function: &mut Function, inst: Inst, insts: &mut Vec<Inst>) {
    for index in 0..function.operands(inst).len() {
        let Some(source) = function.operands(inst)[index].reg() else { continue };
        let result = source.tied_def.and_then(|def| function.operands(inst).get(usize::from(def))?.reg());
        let Some(result) = result.filter(|result| (result.reg, result.sub) != (source.reg, source.sub))
        else {
            continue;
        };
        if source.reads() {
            let operands =
                [Operand::def(result.reg).part(result.sub), Operand::read(source.reg).part(source.sub)];
            insts.push(function.build_for(inst, op::COPY, &operands));
        }
        function.operands_mut(inst)[index] =
            Operand::Reg(crate::ir::RegOperand { reg: result.reg, sub: result.sub, ..source });
    }
}
