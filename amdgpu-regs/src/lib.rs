//! The register model of AMD GPUs as static tables.
#![no_std]

mod calling_conv;
mod reg;
mod set;
mod special;
mod subreg;

pub use calling_conv::CallingConv;
pub use reg::{File, Reg};
pub use set::RegSet;
pub use subreg::{LaneMask, SubReg};

/// A register class. The built-in classes have LLVM's numbers, which inline assembly operands hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClassId(pub u16);

/// A named set of registers that a call preserves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MaskId(pub u16);
