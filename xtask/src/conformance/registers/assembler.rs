//! Assembles a read of each scalar register, and compares which ones a processor has, and their encodings.

use std::path::Path;
use std::process::Command;

use amdgpu_regs::{File, Reg, Tables};
use anyhow::Result;

use super::{HSA, Mode, report};
use crate::llvm;

pub fn run(_root: &Path) -> Result<String> {
    let assembler = llvm::tools()?.join("llvm-mc");
    let (mut differences, mut count) = (Vec::new(), 0);
    for cpu in Tables::builtin().processors().filter(|cpu| cpu.starts_with("gfx")) {
        let target = Mode::new(HSA, cpu, "")?.target;
        // The rest are the compiler's own, and are never operands.
        let is_operand =
            |reg: Reg| target.encoding(reg) != Some(0) || reg == Reg::sgpr(0) || reg.overlaps(Reg::FLAT_SCR);
        let regs = target.regs().filter(|&reg| reg.is_scalar() && reg.halves() == 2 && is_operand(reg));
        let mut regs: Vec<Reg> = regs.filter(|&reg| reg != Reg::SGPR_NULL_HI).collect();
        // The assembler accepts the SGPRs that a wave with a fixed count can't use.
        let fixed = target.hardware().fixed_sgprs;
        regs.retain(|reg| reg.file() != File::Sgpr || fixed == 0 || reg.index() < fixed);
        let text: String =
            regs.iter().zip(0..).map(|(reg, place)| format!("v_mov_b32_e32 v{place}, {reg}\n")).collect();
        let mut command = Command::new(&assembler);
        command.args(["-show-encoding", "-triple", HSA, "-mcpu", cpu]);
        let listing = String::from_utf8(llvm::attempt(llvm::feed(&mut command, &text)?)?.stdout)?;
        for (place, &reg) in regs.iter().enumerate() {
            // The source operand is the instruction's first byte.
            let line = listing.lines().find(|line| line.contains(&format!(" v{place}, ")));
            let theirs =
                line.and_then(|line| u16::from_str_radix(line.split_once("[0x")?.1.get(..2)?, 16).ok());
            let ours = target.encoding(reg).filter(|_| target.has_reg(reg));
            if ours != theirs {
                differences.push(format!("[{cpu}] {reg}: ours {ours:?}, the assembler's {theirs:?}"));
            }
        }
        count += regs.len();
    }
    report(differences)?;
    Ok(format!("{count} scalar operands"))
}
