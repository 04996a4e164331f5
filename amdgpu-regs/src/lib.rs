//! The register model of AMD GPUs as static tables.
#![no_std]

mod calling_conv;
mod calls;
mod class;
mod class_queries;
mod feature;
mod generated;
mod names;
#[doc(hidden)]
pub mod raw;
mod reg;
mod reserved;
mod set;
mod spelling;
mod subreg;
mod tables;
mod target;

pub use calling_conv::CallingConv;
pub use calls::MaskId;
pub use class::{Class, ClassId, Starts};
pub use class_queries::Bank;
pub use feature::{Feature, FeatureSet};
pub use generated::Hardware;
pub use reg::{File, Reg};
pub use reserved::Reason;
pub use set::RegSet;
pub use spelling::ParseRegError;
pub use subreg::{LaneMask, SubReg};
pub use tables::{Os, Tables, TargetError};
pub use target::{Generation, Target};
