//! The library as a user sees it. `cargo xtask conformance` compares it with LLVM in full.

mod budgets;
mod classes;
mod registers;
mod sets;
mod size;
mod targets;

use amdgpu_regs::{Reg, Target};

fn target(cpu: &str) -> Target {
    Target::new(cpu, "").unwrap()
}

#[track_caller]
fn reg(name: &str) -> Reg {
    name.parse().unwrap()
}
