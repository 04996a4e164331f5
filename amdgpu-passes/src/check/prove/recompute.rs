//! Takes claims through computations that the other function has elsewhere, or not at all.

use super::Prover;
use super::claims::{Claim, Loss, Numbers, Writer};
use super::detours::{Debt, Detour, Part};
use super::steps::parts;
use crate::check::frame::stack_move;
use crate::check::lanes::LaneSet;
use crate::check::program::{Op, Reach, Side, Span, Writes};
use crate::check::units::{Base, Constant, Unit};
use crate::check::verdict::Checked;
use crate::ir::{Function, Inst, Operand};
use amdgpu_opcodes::op;

/// The longest chain of operations by which one function may be ahead of the other.
pub(super) const MAX_DETOURS: usize = 12;

impl<const W: usize> Prover<'_, W> {
    /// The detour that `side` must take next for `claim`, if it is behind.
    pub(super) fn owes(&self, side: Side, claim: &Claim<W>) -> Option<Detour> {
        self.debts.oldest(claim.subject.debt).filter(|detour| detour.side != side)
    }

    /// `claim` is about the `result` of the computation `op`, which the other function doesn't match here.
    pub(super) fn computed(
        &mut self,
        side: Side,
        op: &Op,
        result: Part,
        def: Span,
        claim: Claim<W>,
        may_detour: bool,
    ) -> Checked {
        let uses = self.program(side).uses(op);
        let mut loss = Loss::Overwritten;
        if let Some(detour) = self.owes(side, &claim) {
            if op.is_pure()
                && (detour.shape, detour.result) == (op.shape, result)
                && op.writes == Writes::Active
            {
                let Some(part) = detour.source else { return Ok(()) };
                let span = uses[usize::from(part.span)];
                let mut claim = claim.about(side, span.first.plus(part.offset.into()));
                claim.subject.debt = self.debts.repay(claim.subject.debt);
                self.source(side, op, span, claim);
                return Ok(());
            }
        } else if let Some(claim) = self.undo_address_arithmetic(side, op, result, claim) {
            self.met.push(claim);
            return Ok(());
        } else if may_detour
            && op.is_pure()
            && op.writes == Writes::Active
            && claim.unit(side.other()).is_storage()
        {
            if self.can_afford_detour(side, &claim) {
                self.detour(side, op, result, def, claim);
                return Ok(());
            }
            loss = Loss::TooDeep;
        }
        let writer = Writer { inst: op.inst, unit: claim.unit(side), loss: Some(loss) };
        match (side, loss) {
            (Side::After, _) => self.met.push(self.lose(claim, writer)),
            (Side::Before, Loss::TooDeep) => return Err(self.too_deep(&claim)),
            (Side::Before, _) => return Err(self.blame(&claim)),
        }
        Ok(())
    }

    /// Pays for one more detour of `claim` by `side`, if the proof stays linear in time.
    ///
    /// A claim whose input side is undefined follows whatever the register last held, without end.
    /// Giving it up does no harm, so long as it hasn't used up what the others need.
    fn can_afford_detour(&mut self, side: Side, claim: &Claim<W>) -> bool {
        let depth = self.debts.len(claim.subject.debt) as usize;
        let Some(fuel @ 1..) = self.fuel.get_mut(depth) else { return false };
        *fuel -= 1;
        depth == 0 || !self.claims.is_crowded(side.other(), claim.unit(side.other()))
    }

    /// Where the allocated side is known to be a frame address, the input's own arithmetic on one can
    /// be done backwards.
    fn undo_address_arithmetic(
        &self,
        side: Side,
        op: &Op,
        result: Part,
        claim: Claim<W>,
    ) -> Option<Claim<W>> {
        if side != Side::Before
            || result.span != 0
            || claim.unit(Side::After).is_storage()
            || claim.subject.debt != Debt::NONE
        {
            return None;
        }
        let function = self.problem.before.function;
        let (opcode, number) = match stack_move(function, op.inst) {
            Some(delta) => (op::S_ADD_I32, delta.into()),
            None => (function.opcode(op.inst), immediate_source(function, op.inst)?),
        };
        let scale = function.target.wave_size();
        let unit = self.problem.units.changed_address(claim.unit(Side::After), |address| match opcode {
            op::S_ADD_I32 | op::S_ADD_U32 | op::V_ADD_U32_e32 | op::V_ADD_CO_U32_e32 => {
                address.plus(Constant::number((number as i32).wrapping_neg()))
            }
            op::S_LSHR_B32 | op::V_LSHRREV_B32_e64
                if address.base != Base::Zero && address.scale == 1 && number == scale.ilog2().into() =>
            {
                Some(Constant {
                    scale: scale as u8,
                    offset: address.offset.checked_mul(scale.into())?,
                    ..address
                })
            }
            _ => None,
        })?;
        let source = self.program(side).uses(op).iter().find(|span| span.first.is_storage())?;
        Some(claim.about(Side::After, unit).about(side, source.first.plus(result.offset.into())))
    }

    /// Goes on with each source of `op`, and with the claim that the other function has the same operation.
    fn detour(&mut self, side: Side, op: &Op, result: Part, def: Span, mut claim: Claim<W>) {
        if side == Side::After {
            claim.subject.numbers = Numbers::ALL;
            let writer = Writer { inst: op.inst, unit: claim.unit(side), loss: Some(Loss::Overwritten) };
            claim.trail.writer = claim.trail.writer.or(Some(writer));
        }
        let debt = claim.subject.debt;
        let detour = |source| Detour { side, shape: op.shape, result, source };
        claim.subject.debt = self.debts.add(debt, detour(None));
        self.met.push(claim.about(side, Unit::ANY));
        for (part, span, unit) in parts(self.program(side).uses(op)) {
            // A vector result doesn't depend on which other lanes run. A scalar one depends on all that do.
            if span.reach == Reach::Mask && def.is_vector() {
                continue;
            }
            if op.logic.is_bitwise()
                && result.span == 0
                && span.len == def.len
                && part.offset != result.offset
            {
                continue;
            }
            let mut claim = claim.about(side, unit);
            if span.is_vector() && !def.is_vector() {
                (claim.lanes, claim.spare) = (self.stretch.active, LaneSet::EMPTY);
            }
            claim.subject.debt = self.debts.add(debt, detour(Some(part)));
            self.source(side, op, span, claim);
        }
    }

    /// Goes on with `claim`, which is now about a unit of the source `span`.
    fn source(&mut self, side: Side, op: &Op, span: Span, claim: Claim<W>) {
        match (span.reach, side) {
            (Reach::Nothing, Side::Before) => {}
            (Reach::Nothing, Side::After) => {
                let writer = Writer { inst: op.inst, unit: claim.unit(side), loss: Some(Loss::Undefined) };
                self.met.push(self.lose(claim, writer));
            }
            _ => self.met.push(claim),
        }
    }
}

/// The number that `inst` adds to a register, or by which it shifts one.
fn immediate_source(function: &Function, inst: Inst) -> Option<i64> {
    let opcode = function.opcode(inst);
    match *function.operands(inst).get(opcode.num_defs()..)? {
        [Operand::Imm(number), Operand::Reg(_), ..] if opcode != op::S_LSHR_B32 => Some(number),
        [Operand::Reg(_), Operand::Imm(number), ..] if opcode != op::V_LSHRREV_B32_e64 => Some(number),
        _ => None,
    }
}
