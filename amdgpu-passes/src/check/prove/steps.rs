//! What each kind of operation does to the claims that pass it, going backwards.

use super::Prover;
use super::claims::{Activity, Claim, Loss, Numbers, Outcome, Subject, Trail, Writer};
use super::detours::{Debt, Part};
use crate::check::lanes::LaneSet;
use crate::check::program::{Kind, Op, Program, Reach, Side, Span, Writes};
use crate::check::units::Unit;
use crate::check::verdict::{Checked, unmatched};
use crate::ir::Inst;

/// Each unit of `spans`, with its place among them.
pub(super) fn parts(spans: &[Span]) -> impl Iterator<Item = (Part, Span, Unit)> + '_ {
    spans.iter().zip(0..).flat_map(|(&span, index)| {
        (0..span.len).map(move |offset| (Part { span: index, offset }, span, span.first.plus(offset.into())))
    })
}

impl<'a, const W: usize> Prover<'a, W> {
    pub(super) fn program(&self, side: Side) -> &'a Program {
        if side == Side::After { self.problem.after.program } else { self.problem.before.program }
    }

    /// Passes an operation that only one function has.
    #[inline(never)]
    pub(super) fn alone(&mut self, side: Side, index: u32, first: bool) -> Checked {
        let op = &self.program(side).ops[index as usize];
        if let (Kind::Require, true) = (op.kind, first)
            && let &[held, wanted] = self.program(side).uses(op)
        {
            return self.read(op.inst, held, wanted, self.stretch.all);
        }
        self.undo(side, op, true)
    }

    /// Passes an operation that both functions have.
    #[inline(always)]
    pub(super) fn both(&mut self, new: &Op, old: &Op, first: bool) -> Checked {
        let (new_defs, new_uses) = self.program(Side::After).operands(new);
        let (old_defs, old_uses) = self.program(Side::Before).operands(old);
        let mut outcome = Outcome { is_needed: false, is_left: new.defs != old.defs };
        for (new_def, old_def) in new_defs.iter().zip(old_defs) {
            let written = self.written(old, *old_def);
            outcome.is_left |= new_def.len != old_def.len;
            for offset in 0..u32::from(new_def.len.min(old_def.len)) {
                self.claims.settle(
                    [new_def.first.plus(offset), old_def.first.plus(offset)],
                    written,
                    &mut outcome,
                );
            }
        }
        let is_tentative = !self.doubtful.is_empty() && self.is_doubtful(new);
        if outcome.is_left {
            self.undo(Side::After, new, is_tentative)?;
            self.undo(Side::Before, old, is_tentative)?;
        }
        if matches!(new.kind, Kind::Call | Kind::Return) {
            self.leave(new, old, first)?;
        }
        if !(if is_tentative { outcome.is_needed } else { first }) {
            return Ok(());
        }
        if new.uses < old.uses {
            return Err(unmatched(
                self.problem.after.function,
                Some(new.inst),
                "lacks an operand of the input",
            ));
        }
        self.read_all(new, new_uses, old_uses)
    }

    #[inline(never)]
    fn is_doubtful(&self, op: &Op) -> bool {
        self.doubtful.contains(&op.shape)
    }

    /// Claims that each source of `reader` has the input's value.
    #[inline(never)]
    fn read_all(&mut self, reader: &Op, new_uses: &[Span], old_uses: &[Span]) -> Checked {
        let returns = reader.kind == Kind::Return;
        for (new, old) in new_uses.iter().zip(old_uses) {
            let [lanes, spare] = self.stretch.read_by(old.reach);
            if returns || new.len != old.len || new.reach == Reach::Nothing || !old.first.is_storage() {
                // The lanes that a whole-wave function has borrowed get no result.
                let borrowed = if returns { self.stretch.borrowed } else { LaneSet::EMPTY };
                self.read(reader.inst, *new, *old, self.stretch.all - borrowed)?;
            } else if !(lanes | spare).is_empty() {
                for offset in 0..u32::from(old.len) {
                    let units = [new.first.plus(offset), old.first.plus(offset)];
                    self.claims.insert(new_claim(reader.inst, units, lanes, spare));
                }
            }
        }
        Ok(())
    }

    /// Claims that an operand of `reader` has the input's value, at most in the lanes `within`.
    #[inline(never)]
    fn read(&mut self, reader: Inst, new: Span, old: Span, within: LaneSet<W>) -> Checked {
        let [lanes, spare] = self.stretch.read_by(old.reach);
        for offset in 0..old.len {
            let unit = if offset < new.len { new.first.plus(offset.into()) } else { Unit::LOST };
            let mut claim = new_claim(reader, [unit, old.first.plus(offset.into())], lanes & within, spare);
            if new.reach == Reach::Nothing {
                claim = self.lose(claim, Writer { inst: reader, unit, loss: Some(Loss::Undefined) });
            }
            self.add(claim)?;
        }
        Ok(())
    }

    /// The lanes in which `op` writes `def`, whatever their numbers.
    #[inline]
    fn written(&self, op: &Op, def: Span) -> LaneSet<W> {
        match op.writes {
            Writes::Active if def.is_vector() => self.stretch.active,
            Writes::Inactive if def.is_vector() => self.stretch.all - self.stretch.active,
            Writes::Callers if def.is_vector() => self.stretch.all - self.stretch.borrowed,
            Writes::NotCallers if def.is_vector() => self.stretch.borrowed,
            _ => self.stretch.all,
        }
    }

    /// Moves to `met` what the claims say about the lanes of `unit` that `op` writes.
    pub(super) fn take(&mut self, side: Side, op: &Op, def: Span, unit: Unit) {
        let written =
            if matches!(op.kind, Kind::WriteLane(_)) { self.stretch.all } else { self.written(op, def) };
        let is_partial = def.is_vector()
            && !matches!(op.writes, Writes::All | Writes::First(_))
            && !matches!(op.kind, Kind::WriteLane(_));
        let (start, end) = match (op.kind, op.writes) {
            (Kind::WriteLane(lane), _) => (lane, lane + 1),
            (_, Writes::First(count)) if def.is_vector() => (0, count),
            _ => (Numbers::ALL.start, Numbers::ALL.end),
        };
        let met = &mut self.met;
        let mut others = Vec::new();
        self.claims.visit(side, unit, |claim| {
            let numbers = claim.subject.numbers;
            let Some(inside) = numbers.within(start, end) else { return };
            let numbered = |numbers| Claim { subject: Subject { numbers, ..claim.subject }, ..*claim };
            if let Some(activity) = numbers.foreign.filter(|_| side == Side::After && is_partial) {
                // The lane may be on or off, so the claim goes on for either case.
                let (hit, missed) = match op.writes {
                    Writes::Active => (Activity::On, Activity::Off),
                    Writes::Inactive => (Activity::Off, Activity::On),
                    _ => return met.push(*claim),
                };
                let when = |activity| numbered(Numbers { foreign: Some(activity), ..numbers });
                if activity != missed {
                    met.push(when(hit));
                    others.extend((activity == Activity::Either).then(|| when(missed)));
                    claim.release(claim.lanes | claim.spare);
                }
                return;
            }
            met.extend(Some(numbered(inside).only(written)).filter(|claim| !claim.is_empty()));
            if inside != numbers {
                others.extend(
                    [numbers.within(0, start), numbers.within(end, u8::MAX)]
                        .into_iter()
                        .flatten()
                        .map(numbered),
                );
            }
            claim.release(written);
            match side {
                Side::Before => claim.spare = LaneSet::EMPTY,
                Side::After if op.kind == Kind::Copy && claim.unit(Side::After) != Unit::LOST => {
                    claim.trail.writer =
                        claim.trail.writer.or(Some(Writer { inst: op.inst, unit, loss: None }));
                }
                Side::After => {}
            }
        });
        for claim in others {
            self.claims.insert(claim);
        }
    }

    /// Passes the writes of `op`. With `may_detour`, a claim may go on through its sources.
    #[inline(never)]
    fn undo(&mut self, side: Side, op: &Op, may_detour: bool) -> Checked {
        let program = self.program(side);
        let defs = program.defs(op);
        if defs.iter().any(|def| def.units().any(|unit| self.claims.mentions(side, unit))) {
            return self.undo_writes(side, op, may_detour);
        }
        Ok(())
    }

    #[inline(never)]
    fn undo_writes(&mut self, side: Side, op: &Op, may_detour: bool) -> Checked {
        let program = self.program(side);
        if let (Kind::Copy, (&[def], &[source])) = (op.kind, program.operands(op))
            && source.len >= def.len
            && source.reach != Reach::Nothing
        {
            return self.undo_plain_copy(side, op, def, source);
        }
        let mut sources =
            program.uses(op).iter().flat_map(|&span| span.units().map(move |unit| (span, unit)));
        for (part, def, unit) in parts(program.defs(op)) {
            let source = sources.next().filter(|(span, _)| span.reach != Reach::Nothing);
            let first = self.met.len();
            if self.claims.mentions(side, unit) {
                self.take(side, op, def, unit);
            }
            match (op.kind, source) {
                _ if first == self.met.len() => {}
                (Kind::Copy, Some((span, source))) => self.rename(side, source, first, span.is_vector()),
                (Kind::WriteLane(_), Some((_, source))) if side == Side::After => {
                    self.leave_lane(op, unit, source, first)
                }
                (Kind::ReadLane(lane), Some((_, source))) if side == Side::After => {
                    self.enter_lane(lane, source, first)
                }
                _ if op.equals != Unit::ANY && part.span == 0 => {
                    // No constant can repay a detour, but the operation may.
                    let owes = |claim: &Claim<W>| !op.equals.is_storage() && self.owes(side, claim).is_some();
                    let (owing, rest): (Vec<_>, Vec<_>) = self.met[first..].iter().copied().partition(owes);
                    self.met.splice(first.., rest);
                    self.rename(side, op.equals.plus(part.offset.into()), first, false);
                    for claim in owing {
                        self.computed(side, op, part, def, claim, may_detour)?;
                    }
                }
                (Kind::EarlyClobber, _) => self.spoil(side, op, unit, first, Loss::EarlyClobber),
                (Kind::Copy | Kind::Undefine | Kind::EndOfLife, _) | (Kind::WriteLane(_), None) => {
                    self.spoil(side, op, unit, first, Loss::Undefined)
                }
                _ => {
                    for claim in self.met.split_off(first) {
                        self.computed(side, op, part, def, claim, may_detour)?;
                    }
                }
            }
        }
        self.put_back()
    }

    fn undo_plain_copy(&mut self, side: Side, op: &Op, def: Span, source: Span) -> Checked {
        for (unit, from) in def.units().zip(source.units()) {
            if self.claims.mentions(side, unit) {
                let first = self.met.len();
                self.take(side, op, def, unit);
                self.rename(side, from, first, source.is_vector());
            }
        }
        self.put_back()
    }

    #[inline(never)]
    pub(super) fn put_back(&mut self) -> Checked {
        while let Some(claim) = self.met.pop() {
            self.add(claim)?;
        }
        Ok(())
    }

    fn rename(&mut self, side: Side, source: Unit, first: usize, is_vector: bool) {
        for claim in &mut self.met[first..] {
            *claim = claim.about(side, source);
            if side == Side::After && !is_vector {
                claim.subject.numbers = Numbers::ALL;
            }
        }
    }

    /// Makes the claims from `first` on, which are about a scalar, claims about one lane of `vector`.
    fn enter_lane(&mut self, lane: u8, vector: Unit, first: usize) {
        for claim in &mut self.met[first..] {
            // If the input's side is a scalar too, any lane can be followed: let it be this one.
            let foreign =
                claim.subject.debt != Debt::NONE || self.problem.units.is_vector(claim.unit(Side::Before));
            if !foreign {
                claim.lanes = self.stretch.all;
            }
            claim.subject.numbers =
                Numbers { start: lane, end: lane + 1, foreign: foreign.then_some(Activity::Either) };
            *claim = claim.about(Side::After, vector);
        }
    }

    fn leave_lane(&mut self, op: &Op, unit: Unit, scalar: Unit, first: usize) {
        for claim in &mut self.met[first..] {
            let writer = Writer { inst: op.inst, unit, loss: Some(Loss::Overwritten) };
            claim.trail.writer = Some(writer);
            claim.subject.numbers = Numbers::ALL;
            *claim = claim.about(Side::After, scalar);
        }
    }

    /// The claims from `first` on are about a unit that gets no useful value here.
    pub(super) fn spoil(&mut self, side: Side, op: &Op, unit: Unit, first: usize, loss: Loss) {
        if side == Side::Before {
            return self.met.truncate(first);
        }
        for index in first..self.met.len() {
            if op.kind != Kind::EndOfLife || !self.ignores_liveness(&self.met[index]) {
                self.met[index] =
                    self.lose(self.met[index], Writer { inst: op.inst, unit, loss: Some(loss) });
            }
        }
    }

    /// Whether later passes keep the value of `claim` whatever the liveness flags say.
    fn ignores_liveness(&self, claim: &Claim<W>) -> bool {
        let is_reserved = |reg| self.problem.reserved.contains(reg);
        claim.unit(Side::Before).entry_of().is_some()
            || self.problem.units.reg(claim.unit(Side::After)).is_some_and(is_reserved)
    }

    /// `claim`, now that its allocated side is known to hold something else. It can still be settled
    /// if the input's side is undefined.
    pub(super) fn lose(&self, mut claim: Claim<W>, writer: Writer) -> Claim<W> {
        if claim.trail.writer.is_none_or(|known| known.loss.is_some())
            || writer.loss != Some(Loss::Overwritten)
        {
            claim.trail.writer = Some(writer);
        }
        if self.owes(Side::After, &claim).is_some() {
            claim.subject.debt = Debt::NONE;
        }
        claim.subject.numbers = Numbers::ALL;
        claim.about(Side::After, Unit::LOST)
    }

    /// Opens `claim`, unless it can be decided at once.
    #[inline(always)]
    pub(super) fn add(&mut self, claim: Claim<W>) -> Checked {
        let [new, old] = claim.subject.units;
        if claim.is_empty() {
            return Ok(());
        }
        if !(new.is_storage() && old.is_storage()) {
            let is_stuck = |side: Side| !claim.unit(side).is_storage() && self.owes(side, &claim).is_some();
            if !new.is_storage() && !old.is_storage() || is_stuck(Side::Before) {
                let holds = new == old && claim.subject.debt == Debt::NONE;
                return if holds { Ok(()) } else { Err(self.blame(&claim)) };
            }
        }
        self.claims.insert(claim);
        Ok(())
    }
}

#[inline(always)]
pub(super) fn new_claim<const W: usize>(
    reader: Inst,
    units: [Unit; 2],
    lanes: LaneSet<W>,
    spare: LaneSet<W>,
) -> Claim<W> {
    let subject = Subject { units, debt: Debt::NONE, numbers: Numbers::ALL };
    Claim { subject, lanes, spare, trail: Trail { reader, reads: units, writer: None } }
}
