//! Folds the update of EXEC at the end of a block.
//!
//! Before allocation such an update is spelled out as a copy, an operation and a terminator, so that
//! spill code can go between them. Afterwards the three are one instruction.

use crate::ir::{Block, Function, Inst, Operand, RegFlags};
use crate::known_copies::keep_alive;
use crate::live_regs::is_live_at;
use crate::query::{keeps_exec, named_operand};
use amdgpu_opcodes::{Encoding, Flags, OpName, Opcode, op};
use amdgpu_regs::{Feature, Reg, RegSet};
use smallvec::SmallVec;

/// How far from a block's end an update of EXEC is looked for.
const UPDATE_WINDOW: usize = 12;
/// How far before an update the instructions that feed it are looked for.
const SOURCE_WINDOW: usize = 64;
/// How far a comparison is moved down to become a `v_cmpx`.
const COMPARE_WINDOW: usize = 20;

/// An operation on masks, with its form that saves EXEC. That form takes EXEC as the second source.
const SAVE_EXEC_FORMS: [(Opcode, Opcode); 10] = [
    (op::S_AND_B32, op::S_AND_SAVEEXEC_B32),
    (op::S_AND_B64, op::S_AND_SAVEEXEC_B64),
    (op::S_OR_B32, op::S_OR_SAVEEXEC_B32),
    (op::S_OR_B64, op::S_OR_SAVEEXEC_B64),
    (op::S_XOR_B32, op::S_XOR_SAVEEXEC_B32),
    (op::S_XOR_B64, op::S_XOR_SAVEEXEC_B64),
    (op::S_ANDN2_B32, op::S_ANDN2_SAVEEXEC_B32),
    (op::S_ANDN2_B64, op::S_ANDN2_SAVEEXEC_B64),
    (op::S_ORN2_B32, op::S_ORN2_SAVEEXEC_B32),
    (op::S_ORN2_B64, op::S_ORN2_SAVEEXEC_B64),
];

/// The plain form of an opcode that is a terminator only to keep spill code above it.
pub(crate) fn without_terminator_mark(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        op::S_MOV_B32_term => op::S_MOV_B32,
        op::S_MOV_B64_term => op::S_MOV_B64,
        op::S_AND_B32_term => op::S_AND_B32,
        op::S_AND_B64_term => op::S_AND_B64,
        op::S_OR_B32_term => op::S_OR_B32,
        op::S_OR_B64_term => op::S_OR_B64,
        op::S_XOR_B32_term => op::S_XOR_B32,
        op::S_XOR_B64_term => op::S_XOR_B64,
        op::S_ANDN2_B32_term => op::S_ANDN2_B32,
        op::S_ANDN2_B64_term => op::S_ANDN2_B64,
        op::S_AND_SAVEEXEC_B32_term => op::S_AND_SAVEEXEC_B32,
        op::S_AND_SAVEEXEC_B64_term => op::S_AND_SAVEEXEC_B64,
        _ => return None,
    })
}

pub(super) fn fold_exec_updates(function: &mut Function, block: Block) {
    let exec = function.target.exec();
    let mut tail = Tail { function, block, exec };
    tail.unmark_terminators();
    let find_update =
        |tail: &Tail| tail.find_back(tail.insts().len(), UPDATE_WINDOW, |inst| tail.changes_exec(inst));
    let mut update = tail.may_fold().then(|| find_update(&tail)).flatten();
    // Each fold may make the next one possible. One that doesn't apply returns `None`.
    for fold in [Tail::fold_save, Tail::fold_result, Tail::fold_else, Tail::fold_compare] {
        if update.and_then(|update| fold(&mut tail, update)).is_some() {
            update = find_update(&tail);
        }
    }
}

/// The end of one block.
struct Tail<'a> {
    function: &'a mut Function,
    block: Block,
    exec: Reg,
}

impl Tail<'_> {
    fn insts(&self) -> &[Inst] {
        &self.function[self.block].insts
    }

    fn unmark_terminators(&mut self) {
        for position in self.function.first_terminator(self.block)..self.insts().len() {
            let inst = self.insts()[position];
            let opcode = self.function.opcode(inst);
            let from_register = self.function.operands(inst).get(1).is_some_and(|src| src.reg().is_some());
            self.function[inst].opcode = match without_terminator_mark(opcode) {
                Some(op::S_MOV_B32 | op::S_MOV_B64) if from_register => op::COPY,
                Some(plain) => plain,
                None if opcode.is_debug() => opcode,
                None => return,
            };
        }
    }

    /// Whether the end of the block has an instruction that some fold starts from. Opcodes alone rule most out.
    fn may_fold(&self) -> bool {
        let starts_fold = |inst: Inst| match self.function.opcode(inst) {
            op::COPY | op::S_MOV_B32 | op::S_MOV_B64 | op::S_XOR_B32 | op::S_XOR_B64 => {
                self.function.operands(inst).first().and_then(|result| result.phys()) == Some(self.exec)
            }
            opcode => matches!(opcode, op::S_AND_SAVEEXEC_B32 | op::S_AND_SAVEEXEC_B64),
        };
        self.find_back(self.insts().len(), UPDATE_WINDOW, starts_fold).is_some()
    }

    /// The last position before `end`, among `window` real instructions, that passes `test`.
    fn find_back(&self, end: usize, window: usize, test: impl Fn(Inst) -> bool) -> Option<usize> {
        let real = self.insts()[..end]
            .iter()
            .enumerate()
            .rev()
            .filter(|&(_, &inst)| !self.function.opcode(inst).is_debug());
        real.take(window).find(|&(_, &inst)| test(inst)).map(|(position, _)| position)
    }

    /// The destination and source of a copy between registers.
    fn copy(&self, inst: Inst) -> Option<(Reg, Reg)> {
        match (self.function.opcode(inst), self.function.operands(inst)) {
            (op::COPY | op::S_MOV_B32 | op::S_MOV_B64, [dst, src, ..]) => {
                Some((dst.phys()?, src.reg().filter(|src| src.reads())?.phys()?))
            }
            _ => None,
        }
    }

    fn changes(&self, inst: Inst, reg: Reg) -> bool {
        self.function.writes(inst, reg) || self.function.opcode(inst).has(Flags::CALL)
    }

    /// A copy from EXEC claims to write it too, only so that it stays in place.
    fn changes_exec(&self, inst: Inst) -> bool {
        if keeps_exec(self.function, inst) {
            return false;
        }
        match self.copy(inst) {
            Some((dst, _)) => dst.overlaps(Reg::EXEC),
            None => self.changes(inst, Reg::EXEC),
        }
    }

    /// For `z = op a, b; ...; exec = z` with `z` dead afterwards: where the operation is, and `z`.
    fn mask_operation(&self, update: usize) -> Option<(usize, Reg)> {
        let (_, mask) = self.copy(self.insts()[update]).filter(|&(dst, _)| dst == self.exec)?;
        let position = self
            .find_back(update, SOURCE_WINDOW, |inst| self.changes(inst, mask) || self.changes_exec(inst))?;
        let inst = self.insts()[position];
        let logical = SAVE_EXEC_FORMS.iter().any(|form| form.0 == self.function.opcode(inst));
        let whole = logical
            && self.function.operands(inst).len() == 4
            && self.function.operands(inst)[0].phys() == Some(mask);
        // The three XORs that swap two registers stay as they are, so that the checker knows them.
        let is_xor = |&inst: &Inst| matches!(self.function.opcode(inst), op::S_XOR_B32 | op::S_XOR_B64);
        let mut triples = self.insts()[position.saturating_sub(2)..update.min(position + 3)].windows(3);
        let swaps = triples.any(|triple| triple.iter().all(is_xor));
        (whole
            && !swaps
            && !mask.overlaps(Reg::EXEC)
            && !is_live_at(self.function, self.block, update + 1, mask))
        .then_some((position, mask))
    }

    /// `x = exec; z = op x, y; exec = z` becomes `x = op_saveexec y`.
    fn fold_save(&mut self, update: usize) -> Option<()> {
        let (position, mask) = self.mask_operation(update)?;
        let operation = self.insts()[position];
        let opcode = self.function.opcode(operation);
        let &[_, a, b, scc] = self.function.operands(operation) else { return None };
        let orders = [(b, a), (a, b)].into_iter().take(if opcode.has(Flags::COMMUTABLE) { 2 } else { 1 });
        let (save, saved, other) = orders.into_iter().find_map(|(saved, other)| {
            let saved =
                saved.phys().filter(|&saved| !other.phys().is_some_and(|other| other.overlaps(saved)))?;
            let touches = |inst| {
                self.changes(inst, saved) || self.function.reads(inst, saved) || self.changes_exec(inst)
            };
            let save = self.find_back(position, SOURCE_WINDOW, touches)?;
            (self.copy(self.insts()[save]) == Some((saved, self.exec))).then_some((save, saved, other))
        })?;

        let form = SAVE_EXEC_FORMS.iter().find(|form| form.0 == opcode)?.1;
        let folded = self.function.build_for(operation, form, &[Operand::def(saved), other]);
        if let Some(scc) = scc.reg() {
            self.set_flags(folded, Reg::SCC, scc.flags);
        }
        self.write_exec_early(position, update, mask, folded)?;
        self.function[self.block].insts.remove(save);
        Some(())
    }

    /// `z = op a, b; exec = z` becomes `exec = op a, b`.
    fn fold_result(&mut self, update: usize) -> Option<()> {
        let (position, mask) = self.mask_operation(update)?;
        let folded = self.function.clone_inst(self.insts()[position]);
        self.function.operands_mut(folded)[0] = Operand::def(self.exec);
        self.write_exec_early(position, update, mask, folded)
    }

    /// Puts `folded`, which writes EXEC, in place of the operation at `position`, and drops the copy of
    /// `mask` to EXEC at `update`. What lies between and needs the old EXEC moves above it.
    fn write_exec_early(&mut self, position: usize, update: usize, mask: Reg, folded: Inst) -> Option<()> {
        let function = &*self.function;
        let between = &self.insts()[position + 1..update];
        let reorder = between.iter().any(|&inst| function.reads(inst, Reg::EXEC));
        let mut below_uses = Uses::default();
        below_uses.add(function, self.insts()[position]);
        below_uses.written.extend(function.operands(folded)[0].phys().filter(|&saved| saved != self.exec));
        let (mut above, mut below) = (SmallVec::<[Inst; 16]>::new(), SmallVec::<[Inst; 16]>::new());
        for &inst in between {
            let opcode = function.opcode(inst);
            if reorder && !opcode.is_debug() && !below_uses.conflicts_with(function, inst) {
                above.push(inst);
                continue;
            }
            let effects = Flags::MAY_LOAD | Flags::MAY_STORE | Flags::SIDE_EFFECTS;
            let scalar = opcode == op::COPY || opcode.is(Encoding::SOP1 | Encoding::SOP2 | Encoding::SOPC);
            let takes_exec = |operand: &Operand| match operand.phys() {
                Some(reg) if reg.overlaps(mask) => scalar && reg == mask,
                _ => true,
            };
            let stays = !(function.reads(inst, Reg::EXEC) || reorder && opcode.has(effects))
                && function.operands(inst).iter().all(takes_exec);
            if !stays && !opcode.is_debug() {
                return None;
            }
            below_uses.add(function, inst);
            below.push(inst);
        }

        for &inst in &below {
            let reads = self.function.operands_mut(inst).iter_mut().filter_map(Operand::reg_mut);
            for read in reads.filter(|read| read.phys() == Some(mask)) {
                read.reg = self.exec.into();
                read.flags -= RegFlags::KILLED | RegFlags::RENAMABLE;
            }
        }
        if !above.is_empty() {
            below_uses.read.iter().for_each(|reg| keep_alive(self.function, &above, reg));
        }
        let replacement = above.into_iter().chain([folded]).chain(below);
        self.function[self.block].insts.splice(position..=update, replacement);
        Some(())
    }

    /// `d = or_saveexec s; exec = xor exec, d` becomes `d = andn2_saveexec s`.
    fn fold_else(&mut self, update: usize) -> Option<()> {
        let position = self.find_back(update, 1, |_| true)?;
        let (save, xor) = (self.insts()[position], self.insts()[update]);
        let form = match (self.function.opcode(save), self.function.opcode(xor)) {
            (op::S_OR_SAVEEXEC_B32, op::S_XOR_B32) => op::S_ANDN2_SAVEEXEC_B32,
            (op::S_OR_SAVEEXEC_B64, op::S_XOR_B64) => op::S_ANDN2_SAVEEXEC_B64,
            _ => return None,
        };
        let (&[saved, source, ..], [dst, a, b, ..]) =
            (self.function.operands(save), self.function.operands(xor))
        else {
            return None;
        };
        let (exec, saved) = (Some(self.exec), saved.phys().filter(|&saved| saved != self.exec)?);
        let sources = [a.phys(), b.phys()];
        if dst.phys() != exec || !sources.contains(&exec) || !sources.contains(&Some(saved)) {
            return None;
        }
        let folded = self.function.build_for(save, form, &[Operand::def(saved), source]);
        let insts = &mut self.function[self.block].insts;
        insts[position] = folded;
        insts.remove(update);
        Some(())
    }

    /// `c = v_cmp a, b; x = and_saveexec c` becomes `x = exec; v_cmpx a, b`, where that avoids the
    /// scalar unit's wait for the comparison.
    fn fold_compare(&mut self, update: usize) -> Option<()> {
        let save = self.insts()[update];
        let mov = match self.function.opcode(save) {
            _ if !self.function.target.has(Feature::GFX10_3_INSTS) => return None,
            op::S_AND_SAVEEXEC_B32 => op::S_MOV_B32,
            op::S_AND_SAVEEXEC_B64 => op::S_MOV_B64,
            _ => return None,
        };
        let [saved, condition, ..] = self.function.operands(save) else { return None };
        let (saved, condition) = (saved.phys()?, condition.phys()?);
        let touches = |inst| {
            self.changes(inst, condition) || self.function.reads(inst, condition) || self.changes_exec(inst)
        };
        let position = self.find_back(update, COMPARE_WINDOW, touches)?;
        let compare = self.insts()[position];
        let opcode = self.function.opcode(compare);
        let named = |name| named_operand(self.function, compare, name);
        let cmpx =
            opcode.cmpx().filter(|_| named(OpName::sdst).and_then(Operand::phys) == Some(condition))?;
        let operands: SmallVec<[Operand; 8]> =
            cmpx.operands().iter().map(|facts| named(facts.name?)).collect::<Option<_>>()?;

        let between: SmallVec<[Inst; COMPARE_WINDOW]> = self.insts()[position + 1..update].into();
        let sources = || operands.iter().filter_map(|operand| operand.phys());
        let overwritten = |reg: Reg| between.iter().any(|&inst| self.changes(inst, reg));
        let needed = |reg: Reg| is_live_at(self.function, self.block, update + 1, reg);
        if sources().any(|reg| reg.overlaps(saved) || overwritten(reg))
            || overwritten(Reg::MODE)
            || needed(Reg::SCC)
            || condition != saved && needed(condition)
        {
            return None;
        }
        sources().for_each(|reg| keep_alive(self.function, &between, reg));
        let copy = self.function.build_for(save, mov, &[Operand::def(saved), Operand::read(self.exec)]);
        let folded = self.function.build_for(compare, cmpx, &operands);
        self.function[folded].flags = self.function[compare].flags;
        let insts = &mut self.function[self.block].insts;
        insts.splice(update..=update, [copy, folded]);
        insts.remove(position);
        Some(())
    }

    fn set_flags(&mut self, inst: Inst, written: Reg, flags: RegFlags) {
        let operands = self.function.operands_mut(inst).iter_mut().filter_map(Operand::reg_mut);
        operands.filter(|operand| operand.phys() == Some(written)).for_each(|operand| operand.flags = flags);
    }
}

/// The registers that some instructions read and write.
#[derive(Default)]
struct Uses {
    read: RegSet,
    written: RegSet,
}

impl Uses {
    fn add(&mut self, function: &Function, inst: Inst) {
        for operand in function.reg_operands(inst).filter(|operand| operand.is_def() || operand.reads()) {
            let set = if operand.is_def() { &mut self.written } else { &mut self.read };
            set.extend(operand.phys());
        }
    }

    /// Whether `inst` must stay after those instructions.
    fn conflicts_with(&self, function: &Function, inst: Inst) -> bool {
        function.reg_operands(inst).any(|operand| {
            operand
                .phys()
                .is_some_and(|reg| self.written.overlaps(reg) || operand.is_def() && self.read.overlaps(reg))
        })
    }
}
