//! The rows of the generated tables, and all that the generated text names.

pub use amdgpu_regs::Reg;

use crate::{Encoding, Families, Flags, OperandKind};
pub use crate::{OpName, OperandFacts, OperandKind::*, ValueType::*};

/// A run of `OPERANDS`.
pub struct Shape {
    pub first: u16,
    pub count: u8,
    pub defs: u8,
}

/// All about an opcode but its explicit operands.
pub struct Traits {
    pub flags: Flags,
    pub encoding: Encoding,
    pub size: u8,
    /// Where its run of `IMPLICIT` starts: definitions, then uses.
    pub first_implicit: u8,
    pub implicit_defs: u8,
    pub implicit_uses: u8,
    pub families: Families,
    pub dual_x: Families,
    pub dual_y: Families,
}

pub const fn s(first: u16, count: u8, defs: u8) -> Shape {
    Shape { first, count, defs }
}

pub const fn t(flags: u64, encoding: u64, size: u8, implicit: [u8; 3], families: [u16; 3]) -> Traits {
    Traits {
        flags: Flags::from_bits_retain(flags),
        encoding: Encoding::from_bits_retain(encoding),
        size,
        first_implicit: implicit[0],
        implicit_defs: implicit[1],
        implicit_uses: implicit[2],
        families: Families::from_bits_retain(families[0]),
        dual_x: Families::from_bits_retain(families[1]),
        dual_y: Families::from_bits_retain(families[2]),
    }
}

pub const fn o(
    name: Option<OpName>,
    kind: OperandKind,
    classes: u8,
    tied_to: Option<u8>,
    early_clobber: bool,
) -> OperandFacts {
    OperandFacts { name, kind, classes, tied_to, early_clobber }
}
