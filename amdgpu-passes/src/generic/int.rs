//! Integers of any fixed width, and the generic operations on them.

use amdgpu_opcodes::{Opcode, op};
use num_bigint::{BigInt, BigUint};
use std::fmt;

/// A pattern of bits. Each operation says whether it reads them as signed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "APInt")]
pub struct Int {
    bits: u32,
    value: BigUint,
}

impl Int {
    /// The low `bits` bits, at least one, of `value` in two's complement.
    pub fn new(bits: u32, value: impl Into<BigInt>) -> Self {
        let bits = bits.max(1);
        let mask = (BigInt::from(1) << bits) - 1;
        Self { bits, value: (value.into() & mask as BigInt).into_parts().1 }
    }

    /// Reads a constant as MIR spells it, such as `i32 -1` or `i1 true`.
    pub fn parse(text: &str) -> Option<Self> {
        let (ty, digits) = text.strip_prefix('i')?.split_once(' ')?;
        let value = match digits.trim() {
            "true" => 1.into(),
            "false" => 0.into(),
            digits => digits.parse::<BigInt>().ok()?,
        };
        Some(Self::new(ty.parse::<u16>().ok()?.into(), value))
    }

    /// The width.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The value without a sign.
    pub fn unsigned(&self) -> BigInt {
        self.value.clone().into()
    }

    /// The value in two's complement.
    pub fn signed(&self) -> BigInt {
        if self.is_negative() { self.unsigned() - (BigInt::from(1) << self.bits) } else { self.unsigned() }
    }

    /// The signed value, if it fits.
    pub fn to_i64(&self) -> Option<i64> {
        self.signed().try_into().ok()
    }

    /// The unsigned value, if it fits.
    pub fn to_u128(&self) -> Option<u128> {
        (&self.value).try_into().ok()
    }

    /// The unsigned value, if it is below `limit`.
    pub fn below(&self, limit: u32) -> Option<u32> {
        u32::try_from(&self.value).ok().filter(|&value| value < limit)
    }

    /// Whether the highest bit is set.
    pub fn is_negative(&self) -> bool {
        self.value.bit(u64::from(self.bits) - 1)
    }

    /// How many bits are set.
    pub fn count_ones(&self) -> u32 {
        self.value.count_ones() as u32
    }

    /// How many zeros lie above the highest set bit.
    pub fn leading_zeros(&self) -> u32 {
        self.bits - self.value.bits() as u32
    }

    /// How many zeros lie below the lowest set bit.
    pub fn trailing_zeros(&self) -> u32 {
        self.value.trailing_zeros().map_or(self.bits, |zeros| zeros as u32)
    }

    /// Cut or padded with zeros to `bits` bits.
    pub fn zero_extended(&self, bits: u32) -> Int {
        Int::new(bits, self.unsigned())
    }

    /// Cut or padded with its sign to `bits` bits.
    pub fn sign_extended(&self, bits: u32) -> Int {
        Int::new(bits, self.signed())
    }

    /// The pieces of `bits` bits, lowest first.
    pub fn split(&self, bits: u32) -> impl DoubleEndedIterator<Item = Int> + '_ {
        (0..self.bits / bits.max(1)).map(move |index| Int::new(bits, &self.value >> (index * bits)))
    }

    /// The pieces side by side, the first lowest.
    pub fn concat(pieces: impl IntoIterator<Item = Int>) -> Int {
        let (bits, value) = pieces.into_iter().fold((0u32, BigUint::ZERO), |(bits, value), piece| {
            (bits.saturating_add(piece.bits), value | piece.value << bits)
        });
        Int::new(bits, value)
    }

    /// The result, of `bits` bits, of an opcode with one source; `None` for other opcodes.
    pub fn unary(&self, opcode: Opcode, bits: u32) -> Option<Int> {
        let reversed = |width| Int::concat(self.split(width).rev()).unsigned();
        let value = match opcode {
            op::G_TRUNC | op::G_ZEXT | op::G_INTTOPTR | op::G_PTRTOINT | op::G_FREEZE => self.unsigned(),
            // The high bits are free: take those that keep booleans and small numbers small.
            op::G_ANYEXT if self.bits == 1 => self.unsigned(),
            op::G_SEXT | op::G_ANYEXT => self.signed(),
            op::G_ABS => self.signed().into_parts().1.into(),
            op::G_CTLZ | op::G_CTLZ_ZERO_UNDEF => self.leading_zeros().into(),
            op::G_CTTZ | op::G_CTTZ_ZERO_UNDEF => self.trailing_zeros().into(),
            op::G_CTPOP => self.count_ones().into(),
            op::G_BSWAP if self.bits.is_multiple_of(16) => reversed(8),
            op::G_BITREVERSE => reversed(1),
            _ => return None,
        };
        Some(Int::new(bits, value))
    }

    /// The result of an opcode with two sources; `None` for other opcodes, and where the result is
    /// undefined, as for a division by zero or a shift by the width.
    pub fn binary(&self, opcode: Opcode, other: &Int) -> Option<Int> {
        let bits = self.bits;
        let (a, b, signed_a, signed_b) = (self.unsigned(), other.unsigned(), self.signed(), other.signed());
        let half_range = || BigInt::from(1) << (bits - 1);
        let clamp_signed = |value: BigInt| value.clamp(-half_range(), half_range() - 1);
        let clamp_unsigned = |value: BigInt| value.clamp(BigInt::ZERO, (half_range() << 1) - 1);
        let divides = other.count_ones() != 0;
        let divides_signed = || divides && (signed_b != BigInt::from(-1) || signed_a != -half_range());
        let value = match opcode {
            op::G_ADD => a + b,
            op::G_PTR_ADD => a + signed_b,
            op::G_SUB => a - b,
            op::G_MUL => a * b,
            op::G_UMULH => (a * b) >> bits,
            op::G_SMULH => (signed_a * signed_b) >> bits,
            op::G_UDIV if divides => a / b,
            op::G_UREM if divides => a % b,
            op::G_SDIV if divides_signed() => signed_a / signed_b,
            op::G_SREM if divides => signed_a % signed_b,
            op::G_AND => a & b,
            op::G_OR => a | b,
            op::G_XOR => a ^ b,
            op::G_SHL => a << other.below(bits)?,
            op::G_LSHR => a >> other.below(bits)?,
            op::G_ASHR => signed_a >> other.below(bits)?,
            op::G_ROTL => return self.ternary(op::G_FSHL, self, other),
            op::G_ROTR => return self.ternary(op::G_FSHR, self, other),
            op::G_UMIN => a.min(b),
            op::G_UMAX => a.max(b),
            op::G_SMIN => signed_a.min(signed_b),
            op::G_SMAX => signed_a.max(signed_b),
            op::G_ABDU => (a - b).into_parts().1.into(),
            op::G_ABDS => (signed_a - signed_b).into_parts().1.into(),
            op::G_UADDSAT => clamp_unsigned(a + b),
            op::G_USUBSAT => clamp_unsigned(a - b),
            op::G_USHLSAT => clamp_unsigned(a << other.below(bits)?),
            op::G_SADDSAT => clamp_signed(signed_a + signed_b),
            op::G_SSUBSAT => clamp_signed(signed_a - signed_b),
            op::G_SSHLSAT => clamp_signed(signed_a << other.below(bits)?),
            _ => return None,
        };
        Some(Int::new(bits, value))
    }

    /// The result of a funnel shift or a bit-field extraction; `None` for other opcodes.
    pub fn ternary(&self, opcode: Opcode, second: &Int, third: &Int) -> Option<Int> {
        let bits = self.bits;
        let joined = || self.unsigned() << bits | second.unsigned();
        let turn = || u32::try_from(third.unsigned() % bits).ok();
        let field = || {
            let offset = second.below(bits)?;
            let width = third.below(bits - offset + 1).filter(|&width| width > 0)?;
            Some(Int::new(width, self.unsigned() >> offset))
        };
        match opcode {
            op::G_FSHL => Some(Int::new(bits, joined() >> (bits - turn()?))),
            op::G_FSHR => Some(Int::new(bits, joined() >> turn()?)),
            op::G_UBFX => Some(field()?.zero_extended(bits)),
            op::G_SBFX => Some(field()?.sign_extended(bits)),
            _ => None,
        }
    }

    /// The result and the overflow bit of an opcode that has both; `None` for other opcodes.
    pub fn with_overflow(&self, opcode: Opcode, other: &Int, carry: bool) -> Option<(Int, bool)> {
        let signed = matches!(opcode, op::G_SADDO | op::G_SADDE | op::G_SSUBO | op::G_SSUBE | op::G_SMULO);
        let read = |int: &Int| if signed { int.signed() } else { int.unsigned() };
        let exact = match opcode {
            op::G_UADDO | op::G_UADDE | op::G_SADDO | op::G_SADDE => {
                read(self) + read(other) + u8::from(carry)
            }
            op::G_USUBO | op::G_USUBE | op::G_SSUBO | op::G_SSUBE => {
                read(self) - read(other) - u8::from(carry)
            }
            op::G_UMULO | op::G_SMULO => read(self) * read(other),
            _ => return None,
        };
        let result = Int::new(self.bits, exact.clone());
        let overflow = read(&result) != exact;
        Some((result, overflow))
    }

    /// The outcome of the comparison that MIR calls `predicate`, such as `ult`.
    pub fn compare(&self, predicate: &str, other: &Int) -> Option<bool> {
        let (order, relation) = match predicate.split_at_checked(1)? {
            ("s", relation) => (self.signed().cmp(&other.signed()), relation),
            ("u", relation) => (self.value.cmp(&other.value), relation),
            _ => (self.value.cmp(&other.value), predicate),
        };
        holds(relation, order)
    }
}

/// Whether `order` satisfies a relation such as `le`.
pub(super) fn holds(relation: &str, order: std::cmp::Ordering) -> Option<bool> {
    Some(match relation {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        "ge" => order.is_ge(),
        _ => return None,
    })
}

/// As MIR spells it.
impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.bits {
            1 => write!(f, "i1 {}", self.is_negative()),
            bits => write!(f, "i{bits} {}", self.signed()),
        }
    }
}
