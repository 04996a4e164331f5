//! Adds a processor in RON, and allocates one kernel for it and for the processor that it derives from.
//!
//!     cargo run -p amdgpu-regs-macro --example invented_processor

use amdgpu_passes::mir::{self, ReadOptions};
use amdgpu_passes::report::FunctionReport;
use amdgpu_passes::{Options, Result};
use amdgpu_regs::Tables;

static TABLES: &Tables = amdgpu_regs_macro::tables!("examples/gfx999.ron");

/// Loads 80 dwords before it stores any, so all are live at once.
fn kernel() -> String {
    let address = "%address:vreg_64_align2 = V_MOV_B64_PSEUDO 4096\n".to_owned();
    let loads = (0..80).map(|n| format!("%value{n}:vgpr_32 = GLOBAL_LOAD_DWORD %address, {}, 0\n", 4 * n));
    let stores = (0..80).map(|n| format!("GLOBAL_STORE_DWORD %address, %value{n}, {}, 0\n", 1024 + 4 * n));
    [address].into_iter().chain(loads).chain(stores).collect::<String>() + "S_ENDPGM 0\n"
}

fn allocate(cpu: &str) -> Result<FunctionReport> {
    let text = kernel();
    let mut module = mir::read(&text, &ReadOptions { tables: Some(TABLES), ..ReadOptions::for_cpu(cpu) })?;
    let attributes = &mut module.functions[0].attributes;
    attributes.set("amdgpu-waves-per-eu", "8");
    attributes.set("amdgpu-agpr-alloc", "0");
    Ok(amdgpu_passes::lower(&mut module, &Options::default())?.functions.remove(0))
}

fn main() -> Result<()> {
    for cpu in ["gfx942", "gfx999"] {
        let FunctionReport { registers, spills, occupancy, .. } = allocate(cpu)?;
        println!(
            "{cpu}: {} VGPRs, {} dwords spilled, {occupancy} waves",
            registers.vgprs, spills.scratch_stores
        );
    }
    Ok(())
}

#[test]
fn only_the_invented_processor_holds_eight_waves_without_spilling() {
    let [old, new] = ["gfx942", "gfx999"].map(|cpu| allocate(cpu).unwrap());
    assert!(old.registers.vgprs <= 64 && old.spills.scratch_stores >= 18, "{old:?}");
    assert_eq!((new.registers.vgprs, new.spills.scratch_stores, new.occupancy), (82, 0, 8));
}
