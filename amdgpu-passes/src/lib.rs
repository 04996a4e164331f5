//! Register allocation and lowering for AMD GPU machine code.
//!
//! [`lower`] takes a [`Module`](ir::Module), read from LLVM's MIR with [`mir::read`] or made with the
//! [`builder`], allocates its registers, lays out its frames, and proves the result right.
//!
//! ```
//! use amdgpu_passes::{Options, ir::Module, lower, mir};
//!
//! let body = "
//!     liveins: $vgpr0, $sgpr0_sgpr1
//!     %0:vgpr_32 = V_LSHLREV_B32_e32 2, $vgpr0
//!     GLOBAL_STORE_DWORD_SADDR %0, $vgpr0, $sgpr0_sgpr1, 0, 0
//!     S_ENDPGM 0";
//! let mut module = Module::from(mir::read_function(body, "gfx942", "")?);
//! let report = lower(&mut module, &Options::default())?;
//!
//! assert_eq!(report.functions[0].registers.vgprs, 2);
//! assert!(mir::body_text(&module.functions[0]).contains("$vgpr1 = V_LSHLREV_B32_e32 2, $vgpr0"));
//! # Ok::<(), amdgpu_passes::Error>(())
//! ```

pub use amdgpu_opcodes as isa;
pub use amdgpu_regs as regs;

pub mod builder;
pub mod calls;
pub mod cfg;
pub mod check;
pub mod clean_up;
mod error;
pub mod explain;
pub mod frames;
pub mod generic;
pub mod ir;
mod known_copies;
pub mod leave_ssa;
pub mod legalize;
pub mod limits;
pub mod live_regs;
pub mod lower_copies;
pub mod lower_late_branches;
pub mod mir;
mod name_clobbers;
pub mod options;
pub mod parallel_copy;
pub mod pipeline;
pub mod query;
pub mod regalloc;
pub mod report;
mod spill_pseudo;
mod split_mask_moves;
pub mod verify;

pub use error::{Error, Result};
pub use options::{Exit, Options};
pub use pipeline::lower;
pub use report::Report;
