//! Register allocation and lowering for AMD GPU machine code.

pub use amdgpu_opcodes as isa;
pub use amdgpu_regs as regs;

pub mod calls;
pub mod builder;
pub mod cfg;
pub mod clean_up;
pub mod check;
mod error;
pub mod frames;
pub mod explain;
pub mod generic;
pub mod ir;
mod known_copies;
pub mod limits;
pub mod live_regs;
pub mod lower_copies;
pub mod lower_late_branches;
pub mod legalize;
pub mod leave_ssa;
pub mod mir;
pub mod options;
pub mod parallel_copy;
pub mod pipeline;
pub mod query;
pub mod regalloc;
pub mod report;
mod spill_pseudo;
pub mod verify;

pub use error::{Error, Result};
pub use options::{Exit, Options};
pub use pipeline::lower;
pub use report::Report;
