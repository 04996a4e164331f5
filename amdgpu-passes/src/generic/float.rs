//! IEEE floats in software, so that folding gives the same bits on every host.

use super::Int;
use amdgpu_opcodes::{Opcode, op};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float as Ieee, FloatConvert, Round, Status};
use std::cmp::Ordering;
use std::fmt;

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum FloatFormat {
    Half,
    BFloat,
    Single,
    Double,
    Quad,
}

/// Evaluates `$body` with `$F` as the type of `$format`.
macro_rules! with_format {
    ($format:expr, $F:ident => $body:expr) => {
        with_format!($format, $F, $body, Half BFloat Single Double Quad)
    };
    ($format:expr, $F:ident, $body:expr, $($name:ident)*) => {
        match $format {
            $(FloatFormat::$name => {
                type $F = $name;
                $body
            })*
        }
    };
}

impl FloatFormat {
    /// The format that generic instructions mean by a scalar of `bits` bits.
    pub fn of_size(bits: u32) -> Option<Self> {
        [Self::Half, Self::Single, Self::Double, Self::Quad].into_iter().find(|format| format.bits() == bits)
    }

    /// The size in bits.
    pub fn bits(self) -> u32 {
        with_format!(self, F => F::BITS as u32)
    }
}

/// A floating-point value. Equality compares the bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "APFloat")]
pub struct Float {
    /// Its format.
    pub format: FloatFormat,
    /// Its encoding.
    pub bits: u128,
}

/// The fraction bits that a double has more than a single.
const EXTRA_FRACTION: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

impl Float {
    /// `value` rounded to the format of `bits` bits.
    #[doc(alias = "getAPFloatFromSize")]
    pub fn from_f64(value: f64, bits: u32) -> Option<Self> {
        Some(
            Self { format: FloatFormat::Double, bits: value.to_bits().into() }
                .converted(FloatFormat::of_size(bits)?),
        )
    }

    /// The float that has the bits of `int`.
    pub fn from_encoding(int: &Int) -> Option<Self> {
        Some(Self { format: FloatFormat::of_size(int.bits())?, bits: int.to_u128()? })
    }

    /// Its bits.
    pub fn encoding(self) -> Int {
        Int::new(self.format.bits(), self.bits)
    }

    /// The float nearest to `int`.
    pub fn from_int(int: &Int, signed: bool, format: FloatFormat) -> Self {
        let negative = signed && int.is_negative();
        let magnitude = if negative { Int::new(int.bits(), -int.signed()) } else { int.clone() };
        // Bits past the first 128 only break a tie, which one sticky bit does as well.
        let dropped = (magnitude.bits() - magnitude.leading_zeros()).saturating_sub(u128::BITS);
        let sticky = u128::from(dropped > 0 && magnitude.trailing_zeros() < dropped);
        let top = u128::try_from(magnitude.unsigned() >> dropped).unwrap_or(u128::MAX) | sticky;
        let bits = with_format!(format, F => {
            let value = F::from_u128(top).value.scalbn(dropped as i32);
            if negative { -value } else { value }.to_bits()
        });
        Self { format, bits }
    }

    /// The integer part, if it fits in `bits` bits.
    pub fn to_int(self, signed: bool, bits: u32) -> Option<Int> {
        let (whole, negative) = with_format!(self.format, F => {
            let value = F::from_bits(self.bits);
            (value.abs().to_u128_r(128, Round::TowardZero, &mut true), value.is_negative())
        });
        let exact: num_bigint::BigInt = num_bigint::BigInt::from(whole.value) * if negative { -1 } else { 1 };
        let int = Int::new(bits, exact.clone());
        let fits = exact == if signed { int.signed() } else { int.unsigned() };
        (fits && !whole.status.contains(Status::INVALID_OP)).then_some(int)
    }

    /// Reads a constant as MIR spells it, such as `float 1.500000e+00` or `half 0xH3C00`.
    pub fn parse(text: &str) -> Option<Self> {
        let (ty, digits) = text.split_once(' ')?;
        let hex = |prefix| u128::from_str_radix(digits.strip_prefix(prefix)?, 16).ok();
        let double =
            || hex("0x").map_or_else(|| digits.parse().ok(), |bits| Some(f64::from_bits(bits as u64)));
        let rounded = |format| Some(Self::from_f64(double()?, 64)?.converted(format).bits);
        let (format, bits) = match ty {
            "half" => (FloatFormat::Half, hex("0xH").or_else(|| rounded(FloatFormat::Half))?),
            "bfloat" => (FloatFormat::BFloat, hex("0xR").or_else(|| rounded(FloatFormat::BFloat))?),
            "float" if double()?.is_nan() => {
                // Converting would make a signalling NaN quiet.
                let bits = double()?.to_bits();
                (
                    FloatFormat::Single,
                    u128::from((bits >> 32) as u32 & 1 << 31 | (bits >> EXTRA_FRACTION) as u32 & !(1 << 31)),
                )
            }
            "float" => (FloatFormat::Single, rounded(FloatFormat::Single)?),
            "double" => (FloatFormat::Double, double()?.to_bits().into()),
            "fp128" => (FloatFormat::Quad, hex("0xL")?.rotate_left(64)),
            _ => return None,
        };
        Some(Self { format, bits })
    }

    /// The nearest value in another format.
    pub fn converted(self, format: FloatFormat) -> Self {
        if format == self.format {
            return self;
        }
        let exact: Quad = with_format!(self.format, F => F::from_bits(self.bits).convert(&mut false).value);
        Self {
            format,
            bits: with_format!(format, F => FloatConvert::<F>::convert(exact, &mut false).value.to_bits()),
        }
    }

    /// Whether it is a NaN.
    pub fn is_nan(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.bits).is_nan())
    }

    /// Whether it is a signalling NaN.
    pub fn is_signaling(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.bits).is_signaling())
    }

    /// Whether it is too small to be normal, and not zero.
    pub fn is_denormal(self) -> bool {
        with_format!(self.format, F => F::from_bits(self.bits).is_denormal())
    }

    /// The result of an arithmetic opcode on `sources`, rounded to nearest; `None` for other opcodes.
    pub fn evaluate(opcode: Opcode, sources: &[Float]) -> Option<Float> {
        let format = sources.first()?.format;
        if sources.iter().any(|source| source.format != format) {
            return None;
        }
        if opcode == op::G_FSQRT && format != FloatFormat::Quad {
            // A double's root is exact enough that rounding it again changes nothing.
            let root = f64::from_bits(sources[0].converted(FloatFormat::Double).bits as u64).sqrt();
            return Self::from_f64(root, 64).filter(|root| !root.is_nan()).map(|root| root.converted(format));
        }
        let bits = with_format!(format, F => {
            let sources: Vec<F> = sources.iter().map(|source| F::from_bits(source.bits)).collect();
            evaluate(opcode, &sources)?.to_bits()
        });
        Some(Self { format, bits })
    }

    /// The outcome of the comparison that MIR calls `predicate`, such as `olt`.
    pub fn compare(self, predicate: &str, other: Float) -> Option<bool> {
        let [a, b] = [self, other].map(|value| Quad::from_bits(value.converted(FloatFormat::Quad).bits));
        match (predicate, a.partial_cmp(&b)) {
            ("true" | "false", _) => Some(predicate == "true"),
            ("ord" | "uno", order) => Some(order.is_some() == (predicate == "ord")),
            (_, Some(order)) => super::int::holds(predicate.get(1..)?, order),
            (_, None) => Some(predicate.starts_with('u')),
        }
    }
}

fn evaluate<F: Ieee>(opcode: Opcode, sources: &[F]) -> Option<F> {
    let rounded = |value: F, mode| value.round_to_integral(mode).value;
    let quiet = |nan: F| F::from_bits(nan.to_bits() | 1 << (F::PRECISION - 2));
    // `wins` says which NaNs beat a number.
    let extreme = |a: F, b: F, wanted: Ordering, wins: fn(F) -> bool| match a.partial_cmp(&b) {
        None if wins(a) => quiet(a),
        None if wins(b) || a.is_nan() && b.is_nan() => quiet(b),
        None => {
            if a.is_nan() {
                b
            } else {
                a
            }
        }
        Some(order) => {
            if order.then(b.is_negative().cmp(&a.is_negative())) == wanted {
                a
            } else {
                b
            }
        }
    };
    Some(match (opcode, sources) {
        (op::G_FNEG, &[a]) => -a,
        (op::G_FABS, &[a]) => a.abs(),
        (op::G_FFLOOR, &[a]) => rounded(a, Round::TowardNegative),
        (op::G_FCEIL, &[a]) => rounded(a, Round::TowardPositive),
        (op::G_INTRINSIC_TRUNC, &[a]) => rounded(a, Round::TowardZero),
        (op::G_INTRINSIC_ROUND, &[a]) => rounded(a, Round::NearestTiesToAway),
        (op::G_INTRINSIC_ROUNDEVEN | op::G_FRINT | op::G_FNEARBYINT, &[a]) => {
            rounded(a, Round::NearestTiesToEven)
        }
        (op::G_FCANONICALIZE, &[a]) if !a.is_nan() => a,
        (op::G_FADD, &[a, b]) => (a + b).value,
        (op::G_FSUB, &[a, b]) => (a - b).value,
        (op::G_FMUL, &[a, b]) => (a * b).value,
        (op::G_FDIV, &[a, b]) => (a / b).value,
        (op::G_FREM, &[a, b]) => a.c_fmod(b).value,
        (op::G_FCOPYSIGN, &[a, b]) => a.copy_sign(b),
        (op::G_FMINNUM | op::G_FMINNUM_IEEE, &[a, b]) => extreme(a, b, Ordering::Less, F::is_signaling),
        (op::G_FMAXNUM | op::G_FMAXNUM_IEEE, &[a, b]) => extreme(a, b, Ordering::Greater, F::is_signaling),
        (op::G_FMINIMUM, &[a, b]) => extreme(a, b, Ordering::Less, F::is_nan),
        (op::G_FMAXIMUM, &[a, b]) => extreme(a, b, Ordering::Greater, F::is_nan),
        (op::G_FMINIMUMNUM, &[a, b]) => extreme(a, b, Ordering::Less, |_| false),
        (op::G_FMAXIMUMNUM, &[a, b]) => extreme(a, b, Ordering::Greater, |_| false),
        (op::G_FMA, &[a, b, c]) => a.mul_add(b, c).value,
        _ => return None,
    })
}

/// As MIR spells it.
impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = self.bits;
        match self.format {
            FloatFormat::Half => write!(f, "half 0xH{bits:04X}"),
            FloatFormat::BFloat => write!(f, "bfloat 0xR{bits:04X}"),
            FloatFormat::Single if self.is_nan() => {
                write!(
                    f,
                    "float 0x{:016X}",
                    (bits >> 31 << 63) | 0x7ff << 52 | (bits & !(1 << 31)) << EXTRA_FRACTION
                )
            }
            FloatFormat::Single => write!(f, "float 0x{:016X}", self.converted(FloatFormat::Double).bits),
            FloatFormat::Double => write!(f, "double 0x{bits:016X}"),
            FloatFormat::Quad => write!(f, "fp128 0xL{:032X}", bits.rotate_left(64)),
        }
    }
}
