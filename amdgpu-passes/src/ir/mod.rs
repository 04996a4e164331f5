//! The machine IR that every stage shares: generic, selected, in SSA or not, virtual or allocated.
//!
//! Instructions and operands live in flat arrays, so cloning a function is a few `memcpy`s. A block
//! is a vector of instruction ids; a pass that inserts or deletes builds a new vector in one sweep.
//! An id is never reused, so it names the same instruction before and after a pass.

mod frame;
mod function;
mod info;
#[allow(missing_docs, reason = "the flags have MIR's names")]
mod inst;
mod module;
mod operand;
mod text;

pub use amdgpu_regs::Bank;
pub use frame::{Frame, SlotKind, StackObject};
pub use function::{BlockData, Edge, Function, LiveIn, Properties, VRegData};
pub use info::{Argument, ArgumentPlace, Attributes, MachineInfo, Os};
pub use inst::{InstData, InstFlags};
pub use module::Module;
pub use operand::{AnyReg, Operand, RegFlags, RegOperand};
pub use text::{Text, TextPool};

macro_rules! entity {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    };
}

entity!(
    /// A basic block.
    Block, "%bb."
);
entity!(
    /// An instruction.
    Inst, "inst"
);
entity!(
    /// A virtual register.
    VReg, "%"
);
entity!(
    /// A stack object: an alloca, a stack argument or a spill slot.
    Slot, "%stack."
);
entity!(
    /// A call mask that the function holds itself, in [`Function::custom_masks`].
    CustomMask, "mask"
);

pub use cranelift_entity::EntityRef;
