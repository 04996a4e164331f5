//! The rules that an instruction can break.

/// A rule of the instruction set. `Display` states it, and `Debug` gives its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum Rule {
    #[error("the opcode takes another number of operands")]
    OperandCount,
    #[error("results, and only results, must be definitions")]
    Definition,
    #[error("this result must be marked early-clobber")]
    EarlyClobber,
    #[error("a tied source must be in the register of its result")]
    Tie,
    #[error("this operand must be a register")]
    ExpectedRegister,
    #[error("this operand must be a constant")]
    ExpectedImmediate,
    #[error("this operand takes no literal, only an inline constant")]
    ExpectedInlineConstant,
    #[error("the register is not in the operand's class")]
    RegisterClass,
    #[error("the register's class has no such sub-register")]
    SubRegister,
    #[error("this processor needs vector tuples to start at an even register")]
    Alignment,
    #[error("more scalar registers and literals are read than the constant bus carries")]
    ConstantBus,
    #[error("an instruction has room for only one literal")]
    TwoLiterals,
    #[error("this processor's VOP3 format has no room for a literal")]
    LiteralInVop3,
    #[error("a copy can't move a vector register into a scalar one")]
    VectorToScalarCopy,
    #[error("this processor can't write an AGPR from a scalar register")]
    ScalarToAgpr,
    #[error("on this processor a packed operation reads only the low dword of a scalar register")]
    PackedScalar,
    #[error("this processor can't load or store AGPRs")]
    AgprInMemory,
    #[error("a vector instruction must read EXEC")]
    MissingExec,
    #[error("this processor has no encoding for the opcode")]
    NotOnTarget,
    #[error("an SDWA source must be a register; before gfx9, a VGPR")]
    SdwaOperand,
    #[error("this SDWA selection or modifier doesn't exist on this processor")]
    SdwaField,
    #[error("an SDWA result that keeps its other bits must be tied to an implicit source")]
    SdwaPreserve,
    #[error("this DPP pattern doesn't exist for the opcode on this processor")]
    DppControl,
    #[error("the first source of a division scale must repeat another, and none takes an absolute value")]
    DivScale,
    #[error("the constant doesn't fit in 16 bits")]
    ShortImmediate,
    #[error("a relative move must name its whole array in implicit operands")]
    RelativeMove,
    #[error("on this processor a scalar store takes its offset from M0")]
    ScalarStoreOffset,
    #[error("this processor's flat accesses have no offset")]
    FlatOffset,
    #[error("this processor has no GDS")]
    Gds,
    #[error("this access can't scale its offset")]
    ScaledOffset,
    #[error("an image access needs a memory operand")]
    ImageMemory,
    #[error("the image access returns more dwords than its result holds")]
    ImageResult,
    #[error("the address has the wrong size for the image's dimensions")]
    ImageAddress,
    #[error("a 64-bit scalar instruction can't read the high half of the flat scratch base")]
    ScratchBaseHigh,
}
