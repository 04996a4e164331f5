//! Writes a bank's assignment into the function.

use super::analysis::Analysis;
use super::analysis::program::{Cell, OpKind, ValueId};
use super::assign::{Assignment, Shuffle, Spot};
use super::bank::{Bank, Home, Room};
use super::edits::{EdgeCode, Edits, Turn, erase};
use super::notes::{Note, Notes, What};
use super::places::{NOWHERE, PAGE, Page, Place};
use crate::ir::{AnyReg, Function, Inst, LiveIn, Operand, RegFlags};
use crate::{Result, live_regs, parallel_copy};
use amdgpu_opcodes::op;
use amdgpu_regs::{Reg, RegSet, SubReg};

/// Replaces the bank's virtual registers, and returns the moves to add. Positions stay as they are.
pub fn rewrite(
    function: &mut Function,
    bank: &Bank,
    room: &Room,
    analysis: &Analysis,
    assignment: &Assignment,
    notes: &mut Notes,
) -> Result<Edits> {
    let mut edits = Edits::default();
    rewrite_operands(function, bank, analysis, assignment);
    set_live_ins(function, bank, room, analysis, assignment);
    for shuffle in &assignment.shuffles {
        add_shuffle(function, bank, room, analysis, shuffle, &mut edits, notes)?;
    }
    // Later passes expect every live-in register to be defined on every edge.
    for &(node, place) in &assignment.blanks {
        let node = &analysis.flow.nodes[node as usize];
        let inst = function.new_inst(op::IMPLICIT_DEF, &[Operand::def(bank.reg_at(place, 1))]);
        edits.insert(node.block, node.tail, Turn::Last, inst);
    }
    Ok(edits)
}

fn rewrite_operands(
    function: &mut Function,
    bank: &Bank,
    Analysis { program, .. }: &Analysis,
    assignment: &Assignment,
) {
    for site in &program.sites {
        let (access, base) =
            (&program.accesses[site.access as usize], assignment.accesses[site.access as usize]);
        let Some(operand) = function
            .operands_mut(site.inst)
            .get_mut(usize::from(site.operand))
            .and_then(Operand::reg_mut)
            .filter(|_| base != NOWHERE)
        else {
            continue;
        };
        let (any, has_hole) = if access.len == 1 {
            let cell = program.cells[access.first_cell as usize];
            (cell, cell.is_hole())
        } else {
            let first = usize::from(if bank.per_dword == 2 { site.skip } else { site.skip / 2 });
            let cells = &program.cells_of(access)[first..][..bank.places_for(site.halves.into()).into()];
            (Cell::any_of(cells), cells.contains(&Cell::HOLE))
        };
        let mut flags = operand.flags - RegFlags::KILLED - RegFlags::DEAD;
        if operand.is_def() {
            flags -= RegFlags::UNDEF;
            flags.set(RegFlags::DEAD, !access.early && !any.lives_on());
        } else if !(any.is_read() || any.is_written() && access.early) {
            flags |= RegFlags::UNDEF;
        }
        let reg = bank.reg(base, site.skip.into(), site.halves.into());
        // An undefined part of a tuple may lie over a reserved register.
        flags.set(RegFlags::RENAMABLE, !has_hole);
        (operand.reg, operand.sub, operand.flags) = (AnyReg::Phys(reg), SubReg::WHOLE, flags);
    }
    for (peek, &base) in program.peeks.iter().zip(&assignment.peeks) {
        if let Some(operand) = function.operands_mut(peek.inst)[usize::from(peek.operand)].reg_mut() {
            operand.reg = if base == NOWHERE {
                AnyReg::None
            } else {
                bank.reg(base, peek.skip.into(), peek.halves.into()).into()
            };
            (operand.sub, operand.flags) = (SubReg::WHOLE, operand.flags & RegFlags::DEBUG);
        }
    }
    for op in program.ops.iter().filter(|op| matches!(op.kind, OpKind::Dead | OpKind::Keep)) {
        erase(function, op.inst);
    }
    for (op, _) in program.live_copies() {
        let first = program.access_range(op).start;
        if assignment.accesses[first] == assignment.accesses[first + 1]
            && Cell::any_of(program.cells_of(&program.accesses[first + 1])).is_read()
        {
            erase(function, program.ops[op as usize].inst);
        }
    }
}

/// Whether `reg` is one that the bank hands out.
fn is_own(bank: &Bank, reg: Reg) -> bool {
    bank.place_of(reg).is_some() && bank.usable.overlaps(reg)
}

/// Adds the registers that `places` are. Vectors go in aligned tuples, which keeps the lists short, and what
/// may be a 64-lane mask as a pair, which is how llc looks masks up.
fn add_live_ins(function: &Function, bank: &Bank, places: &[Page], live_ins: &mut Vec<LiveIn>) {
    const WIDEST: u32 = 16;
    let longest = match bank.home {
        Home::Scalar if function.target.is_wave32() => 1,
        Home::Scalar => 2,
        _ => WIDEST * u32::from(bank.per_dword),
    };
    for (page, places) in places.iter().enumerate() {
        for (word, mut left) in places.words() {
            while left != 0 {
                let first = left.trailing_zeros();
                let len =
                    1 << (left >> first).trailing_ones().ilog2().min((first | longest).trailing_zeros());
                left &= !(((1 << len) - 1) << first);
                live_ins.push(bank.reg_at((page * PAGE + 64 * word) as Place + first as Place, len).into());
            }
        }
    }
}

fn set_live_ins(
    function: &mut Function,
    bank: &Bank,
    room: &Room,
    analysis: &Analysis,
    assignment: &Assignment,
) {
    let (mut previous, mut own) = (&[][..], Vec::new());
    let entry = analysis.flow.nodes[0].block;
    let nodes = analysis.flow.nodes.iter().zip(assignment.entered_with.chunks(room.pages));
    for (node, places) in nodes.filter(|(node, _)| node.insts.start == 0 && node.block != entry) {
        if places != previous {
            own.clear();
            add_live_ins(function, bank, places, &mut own);
            previous = places;
        }
        let list = &mut function[node.block].live_ins;
        list.retain(|live_in| !is_own(bank, live_in.reg));
        list.extend_from_slice(&own);
    }
}

#[inline(never)]
fn add_shuffle(
    function: &mut Function,
    bank: &Bank,
    room: &Room,
    analysis @ Analysis { flow, program, .. }: &Analysis,
    shuffle: &Shuffle,
    edits: &mut Edits,
    notes: &mut Notes,
) -> Result<()> {
    let node = &flow.nodes[shuffle.node as usize];
    let (block, position) = match shuffle.at {
        Spot::Before(op) => (node.block, program.ops[op as usize].at.start),
        Spot::Tail => (node.block, node.tail),
        Spot::Edge(to) => (flow.nodes[to as usize].block, 0),
    };
    let mut busy = shuffle.taken.clone();
    shuffle.moves.iter().for_each(|step| busy.insert(step.to));
    // A temporary is not worth a higher register count.
    let end = busy.iter().take_while(|&place| place < bank.end).last().unwrap_or(0);
    let is_free = |&place: &Place| {
        place % bank.per_dword == 0 && !busy.has(place) && !busy.has(place + bank.per_dword - 1)
    };
    let free: RegSet = room
        .cheap
        .iter()
        .take_while(|&place| place < end)
        .filter(is_free)
        .take(2)
        .map(|place| bank.reg_at(place, bank.per_dword))
        .collect();
    let has_cycle = || shuffle.moves.iter().any(|a| shuffle.moves.iter().any(|b| a.to == b.from));
    let scc_live = bank.home == Home::Scalar
        && has_cycle()
        && live_regs::is_live_at(function, block, position as usize, Reg::SCC);

    let mut moves = shuffle.moves.clone();
    moves.sort_unstable_by_key(|step| step.to);
    let mut copies: Vec<(Reg, Reg)> = Vec::with_capacity(moves.len());
    let mut rest = &moves[..];
    while let [step, following @ ..] = rest {
        let starts_dword = bank.per_dword == 2 && step.to % 2 == 0 && step.from % 2 == 0;
        let len = 1 + u16::from(
            starts_dword
                && following.first().is_some_and(|next| (next.to, next.from) == (step.to + 1, step.from + 1)),
        );
        copies.push((bank.reg_at(step.to, len), bank.reg_at(step.from, len)));
        rest = &rest[usize::from(len)..];
    }
    let mut insts: Vec<Inst> = Vec::new();
    parallel_copy::sequence(function, &copies, &free, scc_live, &mut insts)?;
    let part = |value: ValueId| analysis.register(value).map(|(run, unit)| (run.vreg, unit / bank.per_dword));
    for &inst in &insts {
        let to = function.operands(inst).first().and_then(|operand| bank.place_of(operand.phys()?));
        let part = moves.iter().find(|step| Some(step.to) == to).and_then(|step| part(step.value));
        notes.push(Note { inst, what: What::Move, cause: shuffle.cause, trigger: None, part });
    }
    if let Spot::Edge(_) = shuffle.at {
        let others = function[block].live_ins.iter().copied().filter(|live_in| !is_own(bank, live_in.reg));
        let mut live_ins = others.collect();
        add_live_ins(function, bank, &shuffle.taken.0, &mut live_ins);
        edits.on_edge(EdgeCode { from: node.block, to: block, insts, live_ins });
    } else {
        insts.into_iter().for_each(|inst| edits.insert(block, position, Turn::Load, inst));
    }
    Ok(())
}
