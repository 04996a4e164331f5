//! Tests that execute: a generator of functions, an executor that runs them lane by lane, and the
//! trials that put the two around the passes.

pub mod executor;
pub mod generator;
pub mod inject;
pub mod trial;
