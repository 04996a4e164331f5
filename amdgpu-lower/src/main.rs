//! Allocates registers and lowers LLVM MIR for AMD GPUs.

fn main() {}
