//! Builds a kernel with a divergent loop and an indexed register array, lowers it, and prints its MIR.
//!
//! ```sh
//! cargo run -p amdgpu-passes --example collatz -- gfx942 > collatz.mir
//! llc-22 -mtriple=amdgcn-amd-amdhsa -start-before=machine-latecleanup -filetype=obj collatz.mir
//! ```

use amdgpu_passes::builder::{Builder, Iteration, Signature};
use amdgpu_passes::ir::{Function, Module};
use amdgpu_passes::isa::{OpName, op};
use amdgpu_passes::regs::{ClassId, Target};
use amdgpu_passes::{Options, Result, mir};

/// Each lane walks the Collatz sequence from its id plus one down to 1, and counts the numbers on the way
/// by their remainder modulo 8. It writes its eight counts to the buffer that is the kernel's argument.
pub fn collatz(target: Target) -> Result<Function> {
    let mut b = Builder::new("collatz", target, Signature::kernel(8))?;
    let arguments = b.kernel_arguments()?;
    let output = b.inst(op::S_LOAD_DWORDX2_IMM, &[arguments])?;
    let id = b.workitem_id()?;
    let start = b.inst(op::V_ADD_U32_e64, &[id, 1.into()])?;
    let zero = b.copy(ClassId::VGPR_32, 0.into())?;
    let counts = b.tuple(&[zero; 8])?;

    let [_, counts] = b.repeat([start, counts], |b, [number, counts]| {
        let remainder = b.inst(op::V_AND_B32_e64, &[number, 7.into()])?;
        let count = b.read_indexed(counts, remainder, 0)?;
        let count = b.inst(op::V_ADD_U32_e64, &[count, 1.into()])?;
        let counts = b.write_indexed(counts, remainder, 0, count)?;

        let low_bit = b.inst(op::V_AND_B32_e64, &[number, 1.into()])?;
        let is_odd = b.inst(op::V_CMP_NE_U32_e64, &[low_bit, 0.into()])?;
        let [next] = b.if_else(
            is_odd,
            |b| Ok([b.inst(op::V_MAD_U32_U24_e64, &[number, 3.into(), 1.into()])?]),
            |b| Ok([b.inst(op::V_LSHRREV_B32_e64, &[1.into(), number])?]),
        )?;
        let done = b.inst(op::V_CMP_EQ_U32_e64, &[number, 1.into()])?;
        Ok(Iteration { values: [next, counts], done })
    })?;

    let offset = b.inst(op::V_LSHLREV_B32_e64, &[5.into(), id])?;
    for first in [0, 4] {
        let four = b.part(counts, first, 4)?;
        b.effect(
            op::GLOBAL_STORE_DWORDX4_SADDR,
            &[offset, four, output],
            &[(OpName::offset, 4 * i64::from(first))],
        )?;
    }
    b.ret(&[])?;
    b.finish()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let processor = std::env::args().nth(1).unwrap_or("gfx1100".into());
    let target = Target::new(&processor, "").map_err(|error| error.to_string())?;
    let mut module = Module::from(collatz(target)?);
    let report = amdgpu_passes::lower(&mut module, &Options::default())?;
    let registers = report.functions[0].registers;
    eprintln!("{} VGPRs, {} SGPRs", registers.vgprs, registers.sgprs);
    print!("{}", mir::write(&module, &mir::WriteOptions::default())?);
    Ok(())
}
