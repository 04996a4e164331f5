//! The tests of the command line, in one binary.

mod command_line;
mod regs;
