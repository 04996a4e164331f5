//! Reads and writes LLVM 22's MIR text, at any stage from generic to final.
//!
//! What no pass interprets passes through. The writer also makes up for what llc loses when it reads
//! its own format.
//!
//! ```
//! use amdgpu_passes::mir;
//!
//! let body = "
//!     bb.0:
//!       %0:vgpr_32 = V_MOV_B32_e32 7, implicit $exec
//!       S_ENDPGM 0, implicit %0";
//! let module = mir::read(body, &mir::ReadOptions::for_cpu("gfx942"))?;
//! assert_eq!(module.functions[0].all_insts().count(), 2);
//! assert!(mir::write(&module, &mir::WriteOptions::default())?.contains("define amdgpu_kernel void @f()"));
//! # Ok::<(), amdgpu_passes::Error>(())
//! ```

mod embedded;
mod keys;
mod read;
mod repair;
mod source;
mod stage;
mod write;
mod yaml;

pub use embedded::EmbeddedIr;
pub(crate) use embedded::unquote;
pub use read::{MAX_OPERANDS, ReadOptions, read, read_function};
pub use repair::named_barrier_counts;
pub use source::{MAX_BYTES, Source};
pub use stage::expect_allocator_input;
pub use write::{WriteOptions, body_text, inst_text, write, write_pieces};
