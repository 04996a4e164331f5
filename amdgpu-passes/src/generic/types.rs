//! Low-level types, and the types through which one is split or merged into another.

use crate::Error;
use num_integer::{gcd, lcm};
use std::fmt;
use std::str::FromStr;

/// The widest scalar and the longest vector that MIR can spell.
const MAX_COUNT: u32 = u16::MAX as u32;

/// A type that is not a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// An integer or a float of this many bits.
    Bits(u32),
    /// A pointer into this address space.
    Pointer(u32),
}

impl Scalar {
    /// The size in bits.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bits(bits) => bits,
            // GDS, LDS, scratch and 32-bit constant memory.
            Self::Pointer(2 | 3 | 5 | 6) => 32,
            // A buffer descriptor, with an offset, alone, and with an index too.
            Self::Pointer(7) => 160,
            Self::Pointer(8) => 128,
            Self::Pointer(9) => 192,
            Self::Pointer(_) => 64,
        }
    }
}

/// The type of a generic register, spelled `s32`, `p1` or `<2 x s16>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "LLT")]
pub struct Type {
    /// The type of each element, or of the whole if it isn't a vector.
    pub element: Scalar,
    /// The number of elements; 1 if it isn't a vector.
    pub lanes: u32,
}

impl From<Scalar> for Type {
    fn from(element: Scalar) -> Self {
        Self { element, lanes: 1 }
    }
}

impl Type {
    /// An integer or a float of `bits` bits.
    pub fn scalar(bits: u32) -> Self {
        Scalar::Bits(bits).into()
    }

    /// Whether it has several elements.
    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// The size in bits.
    pub fn bits(self) -> u32 {
        self.element.bits().saturating_mul(self.lanes)
    }

    /// The same elements, in the number that fills `bits`.
    fn filling(self, bits: u64) -> Self {
        Self { lanes: (bits / u64::from(self.element.bits().max(1))).try_into().unwrap_or(u32::MAX), ..self }
    }

    /// The smallest type that can be merged from values of this type and split into ones of `target`.
    #[doc(alias = "getLCMType")]
    pub fn lcm(self, target: Type) -> Type {
        let bits = lcm(u64::from(self.bits()), u64::from(target.bits()));
        if bits == u64::from(self.bits()) || self.is_vector() || target.is_vector() {
            self.filling(bits)
        } else if bits == u64::from(target.bits()) {
            target
        } else {
            Type::scalar(bits.try_into().unwrap_or(u32::MAX))
        }
    }

    /// The smallest type that holds this one and is a multiple of `target`.
    #[doc(alias = "getCoverTy")]
    pub fn cover(self, target: Type) -> Type {
        if self.is_vector() && target.is_vector() && self.element.bits() == target.element.bits() {
            Self { lanes: self.lanes.checked_next_multiple_of(target.lanes).unwrap_or(u32::MAX), ..self }
        } else {
            self.lcm(target)
        }
    }

    /// The largest type into which this one can be split and from which `target` can be merged. It
    /// keeps this type's elements where it can.
    #[doc(alias = "getGCDType")]
    pub fn gcd(self, target: Type) -> Type {
        let element = self.element.bits();
        let bits = match self.is_vector() && target.is_vector() {
            _ if self.bits() == target.bits() => return self,
            true => gcd(self.bits(), target.bits()),
            false => gcd(element, target.element.bits()),
        };
        let keeps_elements = match (self.is_vector(), target.is_vector()) {
            (true, true) => bits.is_multiple_of(element),
            (false, false) => false,
            _ => element == target.element.bits(),
        };
        if keeps_elements { self.filling(bits.into()) } else { Type::scalar(bits) }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.element {
            element if self.is_vector() => write!(f, "<{} x {}>", self.lanes, Type::from(element)),
            Scalar::Bits(bits) => write!(f, "s{bits}"),
            Scalar::Pointer(space) => write!(f, "p{space}"),
        }
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let count = |digits: &str| digits.trim().parse().ok().filter(|count| (1..=MAX_COUNT).contains(count));
        let scalar = |text: &str| match text.trim().split_at_checked(1)? {
            ("s", bits) => count(bits).map(Scalar::Bits),
            ("p", space) => space.parse().ok().map(Scalar::Pointer),
            _ => None,
        };
        let parsed = match text.strip_prefix('<').and_then(|text| text.strip_suffix('>')?.split_once('x')) {
            Some((lanes, element)) => {
                scalar(element).zip(count(lanes)).map(|(element, lanes)| Type { element, lanes })
            }
            None => scalar(text).map(Type::from),
        };
        parsed.ok_or_else(|| Error::new(format!("`{text}` is not a low-level type")))
    }
}
