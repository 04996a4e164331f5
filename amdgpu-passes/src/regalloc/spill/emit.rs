//! Writes the spiller's transfers into the function, as copies to and from registers of a storage bank.

use super::{Moment, Nature, Spills, Transfer};
use crate::ir::{Function, Operand, VReg};
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::liveness::Value;
use crate::regalloc::analysis::program::{OpKind, ValueId};
use crate::regalloc::bank::{Bank, Home, Homes};
use crate::regalloc::constants::{constant_dword, move_opcode};
use crate::regalloc::edits::{Edits, Turn, erase, undefine_dead};
use crate::regalloc::notes::{Note, Notes, What};
use crate::regalloc::wishes::Wishes;
use amdgpu_opcodes::op;
use rustc_hash::FxHashMap;

/// The register in storage that mirrors each spilled one.
#[derive(Clone, Debug, Default)]
pub struct Slots(FxHashMap<VReg, VReg>);

/// The nature of each value. Unless `recompute`, none is a constant.
pub fn natures(
    function: &Function,
    bank: &Bank,
    analysis: &Analysis,
    wishes: &Wishes,
    recompute: bool,
) -> Vec<Nature> {
    let is_pinned = |id: ValueId| {
        wishes.pinned().any(|vreg| analysis.register(id).is_some_and(|(run, _)| run.vreg == vreg))
    };
    let nature = |(id, value): (ValueId, &Value)| match value.fixed || is_pinned(id) {
        true => Nature::Pinned,
        false if recompute && constant_of(function, bank, analysis, id).is_some() => Nature::Constant,
        false => Nature::Ordinary,
    };
    let mut natures: Vec<_> = (0..).zip(&analysis.live.values).map(nature).collect();
    // A store can follow a terminator only on its edges, and vector code can't go on every edge.
    for cell in (0..analysis.flow.nodes.len() as u32)
        .flat_map(|node| analysis.tail_cells(node))
        .filter(|cell| cell.is_written() && bank.home != Home::Scalar)
    {
        natures[cell.value() as usize] = Nature::Pinned;
    }
    natures
}

/// The constant that `value` is, if its one definition is a move that this bank can repeat.
fn constant_of(function: &Function, bank: &Bank, analysis: &Analysis, value: ValueId) -> Option<Operand> {
    let value = &analysis.live.values[value as usize];
    let def = analysis.program.ops.get(value.def as usize).filter(|def| def.kind == OpKind::Pure)?;
    let dword = value.unit - analysis.program.accesses[def.first_access as usize].unit;
    let constant = constant_dword(function, def.inst, dword as u16)
        .filter(|_| value.defs == 1 && bank.per_dword == 1)?;
    move_opcode(bank.home, constant).map(|_| constant)
}

/// What [`emit`] writes into.
pub struct Output<'a> {
    pub function: &'a mut Function,
    pub homes: &'a mut Homes,
    pub slots: &'a mut Slots,
    pub notes: &'a mut Notes,
}

/// Returns the edits that add `spills`.
pub fn emit(
    out: &mut Output<'_>,
    bank: &Bank,
    analysis: &Analysis,
    natures: &[Nature],
    mut spills: Spills,
) -> Edits {
    let Analysis { flow, program, live, .. } = analysis;
    let mut edits = Edits::default();
    // Under pressure, an overlap that costs a wait is better than a spill.
    program.ops.iter().filter(|op| op.kind == OpKind::Keep).for_each(|keep| erase(out.function, keep.inst));
    // The walk has kept no room for the inputs of what is dead.
    undefine_dead(out.function, program);
    for store in spills.stores.iter_mut().filter(|store| store.at == Moment::Tail) {
        if analysis.tail_cells(store.node).iter().any(|cell| cell.is_written() && cell.value() == store.value)
        {
            store.at = analysis.tail_op(store.node).map_or(store.at, Moment::After);
        }
    }
    let position = |transfer: &Transfer| transfer.place(analysis).1;
    let value = |transfer: &Transfer| &live.values[transfer.value as usize];
    for (transfers, is_load) in [(&mut spills.stores, false), (&mut spills.loads, true)] {
        transfers.sort_by_key(|transfer| (transfer.node, position(transfer), value(transfer).unit));
        transfers.dedup_by_key(|transfer| (transfer.node, position(transfer), transfer.value));
        let mut rest = &transfers[..];
        while let [transfer, following @ ..] = rest {
            // Fixed values are pinned, so only one that nothing defines has no register.
            let Some((run, offset)) = analysis.register(transfer.value) else {
                rest = following;
                continue;
            };
            let constant = (natures[transfer.value as usize] == Nature::Constant)
                .then(|| constant_of(out.function, bank, analysis, transfer.value))
                .flatten();
            let def = &program.ops[value(transfer).def as usize];
            // Two halves go as a dword, and the two dwords of one constant as one move.
            let paired = following.first().is_some_and(|next| {
                let follows = (next.node, position(next), value(next).unit)
                    == (transfer.node, position(transfer), value(transfer).unit + 1);
                let one_constant = constant.is_some()
                    && natures[next.value as usize] == Nature::Constant
                    && value(next).def == value(transfer).def;
                follows
                    && offset + 1 < run.len
                    && (one_constant || bank.per_dword == 2 && offset.is_multiple_of(2))
            });
            let len = 1 + u16::from(paired);
            rest = &rest[usize::from(len)..];
            let sub = bank.sub_reg(offset, len, run.len);
            let (what, inst) = match constant {
                Some(constant) => {
                    let opcode = if paired {
                        Some(out.function.opcode(def.inst))
                    } else {
                        move_opcode(bank.home, constant)
                    };
                    let source = if paired { out.function.operands(def.inst)[1] } else { constant };
                    (
                        What::Recompute,
                        out.function.build_for(
                            def.inst,
                            opcode.unwrap_or(op::COPY),
                            &[Operand::def(run.vreg).part(sub), source],
                        ),
                    )
                }
                None => {
                    let slot = out.slot_of(bank, run.vreg);
                    let (to, from, what) =
                        if is_load { (run.vreg, slot, What::Load) } else { (slot, run.vreg, What::Store) };
                    (
                        what,
                        out.function
                            .new_inst(op::COPY, &[Operand::def(to).part(sub), Operand::read(from).part(sub)]),
                    )
                }
            };
            let turn = match transfer.at {
                Moment::After(_) => Turn::AfterPrevious,
                _ if is_load => Turn::Load,
                _ => Turn::Store,
            };
            let block = flow.nodes[transfer.node as usize].block;
            let near = out.function[block].insts.get(position(transfer) as usize).copied();
            out.function[inst].source_offset = near.map_or(0, |near| out.function[near].source_offset);
            edits.insert(block, position(transfer), turn, inst);
            out.notes.push(Note {
                part: Some((run.vreg, offset / bank.per_dword)),
                ..transfer.note(analysis, inst, what)
            });
        }
    }
    edits
}

impl Output<'_> {
    fn slot_of(&mut self, bank: &Bank, vreg: VReg) -> VReg {
        *self.slots.0.entry(vreg).or_insert_with(|| {
            let home = if bank.home == Home::Scalar { Home::Lane } else { Home::Scratch };
            self.homes.new_vreg(
                self.function,
                self.function.vregs[vreg].class.unwrap_or(amdgpu_regs::ClassId::VGPR_32),
                home,
            )
        })
    }
}
