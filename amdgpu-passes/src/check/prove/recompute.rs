//! Takes claims through computations that the other function has elsewhere, or not at all.

use super::Prover;
use super::claims::{Claim, Loss, Numbers, Writer};
use super::detours::{Debt, Detour, Part};
use super::steps::parts;
use crate::check::lanes::LaneSet;
use crate::check::program::{Op, Reach, Side, Span, Writes};
use crate::check::units::{Constant, Unit};
use crate::check::verdict::Checked;
use crate::ir::Operand;
use amdgpu_opcodes::op;

/// The longest chain of operations by which one function may be ahead of the other.
const MAX_DETOURS: u32 = 12;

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
            if self.debts.len(claim.subject.debt) < MAX_DETOURS && self.fuel > 0 && !self.claims.is_crowded()
            {
                self.fuel -= 1;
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
        let opcode = function.opcode(op.inst);
        let (Operand::Imm(number), Operand::Reg(_)) =
            (match *function.operands(op.inst).get(opcode.num_defs()..)? {
                [first @ Operand::Imm(_), second, ..] if opcode != op::S_LSHR_B32 => (first, second),
                [first, second, ..] if opcode != op::V_LSHRREV_B32_e64 => (second, first),
                _ => return None,
            })
        else {
            return None;
        };
        let scale = function.target.wave_size();
        let unit = self.problem.units.changed_address(claim.unit(Side::After), |address| match opcode {
            op::S_ADD_I32 | op::S_ADD_U32 | op::V_ADD_U32_e32 | op::V_ADD_CO_U32_e32 => {
                address.plus(Constant::number((number as i32).wrapping_neg()))
            }
            op::S_LSHR_B32 | op::V_LSHRREV_B32_e64
                if address.scale == 1 && number == scale.ilog2().into() =>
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
