//! Register allocation and lowering for AMD GPU machine code.
