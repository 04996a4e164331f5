//! The output of `cargo xtask gen`.

#[rustfmt::skip]
mod constants;
#[rustfmt::skip]
mod tables;

pub use constants::Hardware;
pub use tables::{REGISTERS, TABLES};
