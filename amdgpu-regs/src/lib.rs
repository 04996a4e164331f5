//! The register model of AMD GPUs as static tables.
#![no_std]

mod budget;
mod calling_conv;
mod calls;
mod class;
mod class_queries;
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
