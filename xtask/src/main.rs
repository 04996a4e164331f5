//! Project tasks: table generation, conformance and benchmarks.

fn main() {}
