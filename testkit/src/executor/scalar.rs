//! Scalar instructions that are run exactly: those that make masks, conditions and addresses.

use super::Wave;
use super::meaning::{Comparison, Logic, ScalarOp};
use super::value::{Scalar, all_if, mix};
use amdgpu_passes::ir::Operand;
use amdgpu_passes::isa::{Encoding, Opcode};
use amdgpu_regs::Reg;
use std::cmp::Ordering;

/// The hardware register numbers of the two halves of the flat scratch base.
const FLAT_SCRATCH_IDS: [(u64, Reg); 2] = [(20, Reg::FLAT_SCR_LO), (21, Reg::FLAT_SCR_HI)];

impl Logic {
    fn apply(self, a: Scalar, b: Scalar) -> Scalar {
        match self {
            Self::And => a.and(b),
            Self::Or => a.or(b),
            Self::Xor => a.xor(b),
            Self::AndNot1 => a.not().and(b),
            Self::AndNot2 => a.and(b.not()),
            Self::OrNot1 => a.not().or(b),
            Self::OrNot2 => a.or(b.not()),
            Self::Nand => a.and(b).not(),
            Self::Nor => a.or(b).not(),
            Self::Xnor => a.xor(b).not(),
        }
    }
}

/// Every lane of each quad that has a lane in `mask`.
fn whole_quads(mask: u64) -> u64 {
    ((mask | mask >> 1 | mask >> 2 | mask >> 3) & 0x1111_1111_1111_1111) * 15
}

impl Wave<'_> {
    /// Whether `comparison` holds. See [`Settings::foreign`](super::Settings::foreign) for the coin.
    #[inline]
    pub(super) fn holds(&self, comparison: Comparison, a: u64, b: u64) -> bool {
        let unused = 64 - comparison.bits;
        let (a, b) = (a << unused, b << unused);
        let exact = if comparison.signed { (a as i64).cmp(&(b as i64)) } else { a.cmp(&b) };
        if !self.settings.foreign || (a.wrapping_sub(b) as i64 >> unused).unsigned_abs() <= 32 {
            return comparison.accepts(exact);
        }
        let coin =
            [a.min(b), a.max(b)].iter().fold(0, |state, &x| mix(mix(state, x as u32), (x >> 32) as u32));
        comparison.accepts([Ordering::Equal, exact, exact.reverse()][coin as usize % 3])
    }

    pub(super) fn compare_scalars(&self, comparison: Comparison, a: Scalar, b: Scalar) -> Scalar {
        let poisoned = a.xor(b).truncate(comparison.bits).is_poisoned();
        Scalar::new(self.holds(comparison, a.bits, b.bits).into(), poisoned).truncate(1)
    }

    pub(super) fn run_scalar(&mut self, opcode: Opcode, op: ScalarOp, width: u32, operands: &[Operand]) {
        let sources = &operands[opcode.num_defs()..opcode.operands().len()];
        let source =
            |index: usize| sources.get(index).map_or_else(Scalar::default, |&source| self.scalar(source));
        let (a, mut b) = (source(0).truncate(width), source(1));
        if opcode.is(Encoding::SOPK) {
            let unsigned = matches!(op, ScalarOp::Compare(Comparison { signed: false, .. }));
            b = Scalar::known(if unsigned { b.bits & 0xffff } else { b.bits as i16 as u64 });
        }
        let b = b.truncate(width);
        let poisoned = a.is_poisoned() || b.is_poisoned();
        let amount = |value: Scalar| value.bits as u32 % width;
        let and_any = |result: Scalar| (result, Some(result.truncate(width).any()));
        let shifted = |result: Scalar| and_any(result.xor(Scalar::new(0, b.is_poisoned())));
        let sum = |signed: bool, carry: bool, sign: i64| {
            let carry = if carry { self.scc() } else { Scalar::default() };
            let extend =
                |value: Scalar| if signed { i64::from(value.bits as i32) } else { value.bits as i64 };
            let total = extend(a) + sign * (extend(b) + carry.bits as i64);
            let fits = if signed { i32::try_from(total).is_ok() } else { u32::try_from(total).is_ok() };
            let poisoned = poisoned || carry.is_poisoned();
            (Scalar::new(total as u64, poisoned), Some(Scalar::new(u64::from(!fits), poisoned)))
        };
        let (result, scc) = match op {
            ScalarOp::Logic(logic) => and_any(logic.apply(a, b)),
            ScalarOp::Not => and_any(a.not()),
            ScalarOp::WholeQuad => and_any(a.shuffle(whole_quads)),
            ScalarOp::Reverse => (a.shuffle(|bits| bits.reverse_bits() >> 32), None),
            ScalarOp::ExtendSign => (a.shuffle(|bits| bits as i16 as u64), None),
            ScalarOp::AddWide => {
                let low_is_poisoned = a.xor(b).truncate(32).is_poisoned();
                let poison = all_if(low_is_poisoned) | all_if(poisoned) << 32;
                (Scalar { bits: a.bits.wrapping_add(b.bits), poison }, None)
            }
            ScalarOp::Select => {
                let chosen = if self.scc().bits != 0 { a } else { b };
                (chosen.xor(Scalar::new(0, self.scc().is_poisoned())), None)
            }
            ScalarOp::Compare(comparison) => (a, Some(self.compare_scalars(comparison, a, b))),
            ScalarOp::TestBit(one) => {
                let bit = a.shuffle(|bits| bits >> amount(b));
                (a, Some(bit.xor(Scalar::new(u64::from(!one), b.is_poisoned()))))
            }
            ScalarOp::SetBit(one) => {
                let bit = Scalar::new(1 << amount(a), a.is_poisoned());
                (if one { b.or(bit) } else { b.and(bit.not()) }, None)
            }
            ScalarOp::FindFirstOne => {
                let first = if a.bits == 0 { u32::MAX } else { a.bits.trailing_zeros() };
                (Scalar::new(first.into(), poisoned), None)
            }
            ScalarOp::Add { signed, carry } => sum(signed, carry, 1),
            ScalarOp::Subtract { signed, carry } => sum(signed, carry, -1),
            ScalarOp::Multiply => (Scalar::new(a.bits * b.bits, poisoned), None),
            ScalarOp::ShiftLeft => shifted(a.shuffle(|bits| bits << amount(b))),
            ScalarOp::ShiftRight => shifted(a.shuffle(|bits| bits >> amount(b))),
            ScalarOp::ShiftLeftAdd(shift) => {
                let total = (a.bits << shift) + b.bits;
                (Scalar::new(total, poisoned), Some(Scalar::new(u64::from(total >> 32 != 0), poisoned)))
            }
        };
        if opcode.num_defs() > 0 {
            self.write_scalar(operands[0], result);
        }
        if let Some(scc) = scc {
            self.registers.set(Reg::SCC, scc.truncate(1));
        }
    }

    /// Saves EXEC in the first operand and gives it a new value, which SCC then describes.
    pub(super) fn replace_exec(&mut self, saved: Operand, new: impl FnOnce(Scalar) -> Scalar) {
        let exec = self.function.target.exec();
        let old = self.registers.get(exec);
        self.write_scalar(saved, old);
        self.registers.set(exec, new(old));
        self.registers.set(Reg::SCC, self.registers.get(exec).any());
    }

    pub(super) fn save_exec(&mut self, logic: Logic, operands: &[Operand]) {
        let source = self.scalar(operands[1]);
        self.replace_exec(operands[0], |old| logic.apply(source, old));
    }

    pub(super) fn enter_whole_quad(&mut self, operands: &[Operand]) {
        self.replace_exec(operands[0], |old| old.shuffle(whole_quads));
    }

    pub(super) fn code_address(&mut self, opcode: Opcode, operands: &[Operand]) {
        let halves = operands[1..opcode.operands().len()].iter().zip([0, 32]);
        let address = halves.fold(0, |address, (&half, shift)| address | self.scalar(half).bits << shift);
        self.write_scalar(operands[0], Scalar::known(address));
    }

    /// `S_SETREG_B32`, which matters here only where it sets the flat scratch base.
    pub(super) fn set_hardware_register(&mut self, operands: &[Operand]) {
        let id = self.scalar(operands[1]).bits & 63;
        if let Some(&(_, reg)) = FLAT_SCRATCH_IDS.iter().find(|(known, _)| *known == id) {
            self.registers.set(reg, self.scalar(operands[0]));
        }
    }
}
