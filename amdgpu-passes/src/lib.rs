//! Register allocation and lowering for AMD GPU machine code.

pub use amdgpu_opcodes as isa;
pub use amdgpu_regs as regs;

pub mod cfg;
mod error;
pub mod ir;

pub use error::{Error, Result};
