//! Generic MIR: the `G_*` instructions on typed registers that come before instruction selection.
//!
//! [`Ssa`] answers questions about a function and edits it; [`simplify`] is the pass built on it.
//!
//! ```
//! use amdgpu_passes::{generic, mir};
//!
//! let body = "
//!     bb.0:
//!       %0:_(s32) = G_CONSTANT i32 6
//!       %1:_(s32) = G_MUL %0, %0
//!       S_ENDPGM 0, implicit %1";
//! let mut module = mir::read(body, &mir::ReadOptions::for_cpu("gfx942"))?;
//! generic::simplify(&mut module.functions[0])?;
//! assert!(mir::body_text(&module.functions[0]).contains("%1:_(s32) = G_CONSTANT i32 36"));
//! # Ok::<(), amdgpu_passes::Error>(())
//! ```

mod banks;
mod constants;
mod erase;
mod float;
mod fold;
mod int;
mod known;
mod remarks;
mod simplify;
mod splats;
mod ssa;
mod types;

pub use banks::bank_of_class;
pub use constants::{Constant, LookThrough};
pub use float::{Float, FloatFormat};
pub use int::Int;
pub use known::{PointerInfo, TRUE_VALUE, is_false, is_true, optimizes_for_size};
pub use remarks::{Remark, Remarks, Severity};
pub use simplify::{simplify, simplify_with};
pub use splats::SplatElement;
pub use ssa::Ssa;
pub use types::{Scalar, Type};
