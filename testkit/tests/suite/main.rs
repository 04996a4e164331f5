//! Tests that execute.

mod builder;
mod executor;
mod frames;
mod generated;
mod known_faults;

use amdgpu_passes::ir::Function;
use amdgpu_passes::mir;

/// The function with this MIR body: a kernel, unless it returns.
fn function(processor: &str, body: &str) -> Function {
    mir::read_function(body, processor, "").unwrap_or_else(|error| panic!("{error}\n{body}"))
}
