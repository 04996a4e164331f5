//! What an opcode expects of one explicit operand.

use crate::OpName;

/// The facts of one explicit operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "MCOperandInfo")]
pub struct OperandFacts {
    /// Its name. Generic opcodes and some pseudos name none.
    pub name: Option<OpName>,
    /// What it may hold.
    pub kind: OperandKind,
    /// For a source, the index of the result that must be in the same register.
    pub tied_to: Option<u8>,
    /// Whether this result is written before all sources are read.
    pub early_clobber: bool,
    /// The row of its classes, which has one for each hardware mode; 0 for none.
    pub(crate) classes: u8,
}

impl OperandFacts {
    /// Whether the opcode confines the operand to a register class.
    #[inline]
    pub fn has_class(&self) -> bool {
        self.classes != 0
    }
}

/// What an operand may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// Not stated: a register if the operand has a class, otherwise anything.
    Unknown,
    /// A field of the instruction, such as an offset or a cache policy.
    Immediate,
    /// A register.
    Register,
    /// An address.
    Memory,
    /// A branch target.
    PcRelative,
    /// A generic register. Operands with the same number have the same type.
    Generic(u8),
    /// A register, an inline constant or a literal.
    Source(ValueType),
    /// A register or an inline constant.
    InlineSource(ValueType),
    /// An accumulator input: a vector register or an inline constant.
    AccumulatorSource(ValueType),
    /// A constant that is always encoded as a literal.
    Literal(ValueType),
    /// A barrier number, as an inline constant.
    SplitBarrier,
    /// A 64-bit constant whose halves are both inline constants.
    InlinePair,
    /// The negate, absolute-value and half-select bits of the next operand.
    Modifiers,
}

impl OperandKind {
    /// Whether the operand may hold a constant that needs a literal, if the format has room for one.
    #[inline]
    #[doc(alias = "opCanUseLiteralConstant")]
    pub fn accepts_literal(self) -> bool {
        matches!(self, Self::Source(_))
    }

    /// Whether the operand may hold an inline constant in place of a register.
    #[inline]
    #[doc(alias = "opCanUseInlineConstant")]
    pub fn accepts_inline_constant(self) -> bool {
        matches!(
            self,
            Self::Source(_) | Self::InlineSource(_) | Self::AccumulatorSource(_) | Self::SplitBarrier
        )
    }

    /// The type as which the instruction reads a constant here; `None` unless the operand is a value.
    #[inline]
    pub fn value_type(self) -> Option<ValueType> {
        match self {
            Self::Source(ty) | Self::InlineSource(ty) | Self::AccumulatorSource(ty) | Self::Literal(ty) => {
                Some(ty)
            }
            Self::SplitBarrier => Some(ValueType::I32),
            _ => None,
        }
    }
}

/// The type of a source, which decides what its inline constants are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A half-precision float.
    F16,
    /// A bfloat16.
    Bf16,
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
    /// Two 16-bit integers.
    V2I16,
    /// Two half-precision floats.
    V2F16,
    /// Two half-precision floats, where gfx11 and later repeat an inline constant in both.
    V2F16Splat,
    /// Two half-precision floats that take no inline constant.
    V2F16NoInline,
    /// Two bfloat16s.
    V2Bf16,
    /// Two 32-bit integers; a constant gives one.
    V2I32,
    /// Two single-precision floats; a constant gives one.
    V2F32,
}
