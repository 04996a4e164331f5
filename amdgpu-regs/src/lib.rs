//! The register model of AMD GPUs, from gfx6 to gfx12: registers, classes, calling conventions, budgets and
//! occupancy, with the same answers as LLVM 22.
//!
//! The crate is `no_std`, has no dependency and no start-up work, and never allocates. A register is a file,
//! a start and a width, so most queries are a little arithmetic. Search these pages for an LLVM name, such
//! as `getSubRegFromChannel`, to find its counterpart.
//!
//! ```
//! use amdgpu_regs::{Budget, CallingConv, ClassId, Reg, Request, SubReg, Target};
//!
//! let target = Target::new("gfx942", "")?;
//! let quad: Reg = "v[4:7]".parse()?;
//! assert_eq!(quad.sub(SubReg::from_channel(2, 2)).unwrap().mir_name().to_string(), "vgpr6_vgpr7");
//! assert_eq!(target.vgpr_class(128), Some(ClassId::VREG_128_ALIGN2));
//! assert!(!target.has_reg("v[5:8]".parse()?), "tuples start at even registers here");
//! assert!(target.callee_saved(CallingConv::C).contains(Reg::vgpr(40)));
//!
//! let budget = Budget::new(&target, &Request::new(CallingConv::Kernel));
//! assert_eq!(budget.occupancy(32, 96, 0), 5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To work with | Start at |
//! |---|---|
//! | Registers, their parts and their names | [`Reg`], [`SubReg`], [`RegSet`] |
//! | A processor: features, encodings, classes, call masks | [`Target`], [`Class`] |
//! | A function: its budget, reserved registers and occupancy | [`Request`], [`Budget`] |
//! | A processor of your own | [`Tables`], and the crate `amdgpu-regs-macro` |
//!
//! The `serde` feature makes the plain value types serialisable, and adds `Target::facts`.
#![no_std]

mod budget;
mod calling_conv;
mod calls;
mod class;
mod class_queries;
#[cfg(feature = "serde")]
mod facts;
mod feature;
mod generated;
mod names;
mod occupancy;
#[doc(hidden)]
pub mod raw;
mod reg;
mod request;
mod reserved;
mod set;
mod spelling;
mod subreg;
mod tables;
mod target;

pub use budget::{Budget, Usage};
pub use calling_conv::CallingConv;
pub use calls::MaskId;
pub use class::{Class, ClassId, Starts};
pub use class_queries::Bank;
pub use feature::{Feature, FeatureSet};
pub use generated::Hardware;
pub use occupancy::Waves;
pub use reg::{File, Reg};
pub use request::{AttributeError, Request};
pub use reserved::{Reason, Reservation, Roles};
pub use set::RegSet;
pub use spelling::ParseRegError;
pub use subreg::{LaneMask, SubReg};
pub use tables::{Os, Tables, TargetError};
pub use target::{Generation, Target};
