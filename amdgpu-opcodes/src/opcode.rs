//! The opcode type, its name and its facts.

use std::fmt;

use amdgpu_regs::Reg;

use crate::generated::{
    COUNT, IMPLICIT, NAME_SLOTS, NAME_STARTS, OPERANDS, SHAPE_OF, SHAPES, TRAITS, TRAITS_OF,
};
use crate::hash::{SLOTS, first_slot};
use crate::tables::{Shape, Traits};
use crate::{Encoding, Flags, OpName, OperandFacts, op};

static NAMES: &str = include_str!("generated/names.txt");

/// An opcode that can appear in MIR. The constants in [`op`](crate::op) can be used as patterns.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "MCInstrDesc")]
pub struct Opcode(pub(crate) u16);

impl Opcode {
    /// How many opcodes there are.
    pub const COUNT: usize = COUNT;

    /// Every opcode, in the order of [`index`](Self::index).
    pub fn all() -> impl DoubleEndedIterator<Item = Opcode> + ExactSizeIterator {
        (0..COUNT as u16).map(Opcode)
    }

    /// The opcode that MIR spells `name`, given as text or as bytes.
    #[inline]
    pub fn from_name(name: impl AsRef<[u8]>) -> Option<Opcode> {
        let name = name.as_ref();
        let mut slot = first_slot(name);
        loop {
            let opcode = Opcode(NAME_SLOTS[slot].checked_sub(1)?);
            if &NAMES.as_bytes()[opcode.name_range()] == name {
                return Some(opcode);
            }
            slot = (slot + 1) % SLOTS;
        }
    }

    /// Its spelling in MIR.
    #[inline]
    pub fn name(self) -> &'static str {
        &NAMES[self.name_range()]
    }

    #[inline]
    fn name_range(self) -> std::ops::Range<usize> {
        NAME_STARTS[self.index()] as usize..NAME_STARTS[self.index() + 1] as usize - 1
    }

    /// A dense number below [`COUNT`](Self::COUNT). It isn't LLVM's number.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    fn shape(self) -> &'static Shape {
        &SHAPES[usize::from(SHAPE_OF[self.index()])]
    }

    #[inline]
    pub(crate) fn traits(self) -> &'static Traits {
        &TRAITS[usize::from(TRAITS_OF[self.index()])]
    }

    /// How many of the explicit operands, from the first, are results.
    #[inline]
    pub fn num_defs(self) -> usize {
        self.shape().defs.into()
    }

    /// The explicit operands, results first. A [`Flags::VARIADIC`] opcode can have more.
    #[inline]
    pub fn operands(self) -> &'static [OperandFacts] {
        let shape = self.shape();
        &OPERANDS[shape.first.into()..][..shape.count.into()]
    }

    /// The position of the operand called `name`, counting results.
    #[inline]
    #[doc(alias = "getNamedOperandIdx")]
    pub fn operand_index(self, name: OpName) -> Option<usize> {
        self.operands().iter().position(|operand| operand.name == Some(name))
    }

    /// Whether it has an operand called `name`.
    #[inline]
    pub fn has_operand(self, name: OpName) -> bool {
        self.operand_index(name).is_some()
    }

    /// The registers that it always writes. These say `VCC` where wave32 code has `VCC_LO`.
    #[inline]
    pub fn implicit_defs(self) -> &'static [Reg] {
        let traits = self.traits();
        &IMPLICIT[traits.first_implicit.into()..][..traits.implicit_defs.into()]
    }

    /// The registers that it always reads. These say `VCC` where wave32 code has `VCC_LO`.
    #[inline]
    pub fn implicit_uses(self) -> &'static [Reg] {
        let traits = self.traits();
        &IMPLICIT[usize::from(traits.first_implicit + traits.implicit_defs)..][..traits.implicit_uses.into()]
    }

    /// Its effects and its role in the code.
    #[inline]
    pub fn flags(self) -> Flags {
        self.traits().flags
    }

    /// Its unit, format and hardware traits.
    #[inline]
    pub fn encoding(self) -> Encoding {
        self.traits().encoding
    }

    /// Whether it has any of `flags`.
    #[inline]
    pub fn has(self, flags: Flags) -> bool {
        self.flags().intersects(flags)
    }

    /// Whether it has any of the traits in `encoding`.
    ///
    /// ```
    /// use amdgpu_opcodes::{Encoding, op};
    ///
    /// assert!(op::S_LOAD_DWORD_IMM.is(Encoding::SMRD));
    /// assert!(op::V_CMP_EQ_U32_e32.is(Encoding::VOP2 | Encoding::VOPC));
    /// ```
    #[inline]
    #[doc(alias = "isMIMG", alias = "isSMRD", alias = "isSALUInstr")]
    #[doc(alias = "isVOP1", alias = "isVOP2", alias = "isVOP3", alias = "isVOPC")]
    pub fn is(self, encoding: Encoding) -> bool {
        self.encoding().intersects(encoding)
    }

    /// Whether it belongs to the instructions that end a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        self.has(Flags::TERMINATOR)
    }

    /// Whether it only carries debug information.
    #[inline]
    pub fn is_debug(self) -> bool {
        matches!(self, op::DBG_VALUE | op::DBG_VALUE_LIST | op::DBG_INSTR_REF | op::DBG_PHI | op::DBG_LABEL)
    }

    /// Its size in bytes without a literal; 0 where that depends on the operands or the processor.
    #[inline]
    pub fn size(self) -> usize {
        self.traits().size.into()
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
