//! The special registers.

use crate::{File, Reg};

impl Reg {
    /// `$vcc`.
    pub const VCC: Reg = Reg::new(File::Special, 0, 2);
    /// `$vcc_lo`.
    pub const VCC_LO: Reg = Reg::new(File::Special, 0, 1);
    /// `$vcc_hi`.
    pub const VCC_HI: Reg = Reg::new(File::Special, 1, 1);
    /// `$exec`.
    pub const EXEC: Reg = Reg::new(File::Special, 2, 2);
    /// `$exec_lo`.
    pub const EXEC_LO: Reg = Reg::new(File::Special, 2, 1);
    /// `$exec_hi`.
    pub const EXEC_HI: Reg = Reg::new(File::Special, 3, 1);
    /// `$flat_scr`.
    pub const FLAT_SCR: Reg = Reg::new(File::Special, 4, 2);
    /// `$flat_scr_lo`.
    pub const FLAT_SCR_LO: Reg = Reg::new(File::Special, 4, 1);
    /// `$flat_scr_hi`.
    pub const FLAT_SCR_HI: Reg = Reg::new(File::Special, 5, 1);
    /// `$xnack_mask`.
    pub const XNACK_MASK: Reg = Reg::new(File::Special, 6, 2);
    /// `$xnack_mask_lo`.
    pub const XNACK_MASK_LO: Reg = Reg::new(File::Special, 6, 1);
    /// `$xnack_mask_hi`.
    pub const XNACK_MASK_HI: Reg = Reg::new(File::Special, 7, 1);
    /// `$tba`.
    pub const TBA: Reg = Reg::new(File::Special, 8, 2);
    /// `$tma`.
    pub const TMA: Reg = Reg::new(File::Special, 10, 2);
    /// `$sgpr_null64`.
    pub const SGPR_NULL64: Reg = Reg::new(File::Special, 12, 2);
    /// `$sgpr_null`.
    pub const SGPR_NULL: Reg = Reg::new(File::Special, 12, 1);
    /// `$sgpr_null_hi`.
    pub const SGPR_NULL_HI: Reg = Reg::new(File::Special, 13, 1);
    /// `$src_flat_scratch_base`.
    pub const SRC_FLAT_SCRATCH_BASE: Reg = Reg::new(File::Special, 14, 2);
    /// `$src_flat_scratch_base_lo`.
    pub const SRC_FLAT_SCRATCH_BASE_LO: Reg = Reg::new(File::Special, 14, 1);
    /// `$src_flat_scratch_base_hi`.
    pub const SRC_FLAT_SCRATCH_BASE_HI: Reg = Reg::new(File::Special, 15, 1);
    /// `$src_shared_base`.
    pub const SRC_SHARED_BASE: Reg = Reg::new(File::Special, 16, 2);
    /// `$src_shared_limit`.
    pub const SRC_SHARED_LIMIT: Reg = Reg::new(File::Special, 18, 2);
    /// `$src_private_base`.
    pub const SRC_PRIVATE_BASE: Reg = Reg::new(File::Special, 20, 2);
    /// `$src_private_limit`.
    pub const SRC_PRIVATE_LIMIT: Reg = Reg::new(File::Special, 22, 2);
    /// `$m0`.
    pub const M0: Reg = Reg::new(File::Special, 24, 1);
    /// `$scc`.
    pub const SCC: Reg = Reg::new(File::Special, 25, 1);
    /// `$mode`.
    pub const MODE: Reg = Reg::new(File::Special, 26, 1);
    /// `$sp_reg`.
    pub const SP_REG: Reg = Reg::new(File::Special, 27, 1);
    /// `$fp_reg`.
    pub const FP_REG: Reg = Reg::new(File::Special, 28, 1);
    /// `$src_vccz`.
    pub const SRC_VCCZ: Reg = Reg::new(File::Special, 29, 1);
    /// `$src_execz`.
    pub const SRC_EXECZ: Reg = Reg::new(File::Special, 30, 1);
    /// `$src_scc`.
    pub const SRC_SCC: Reg = Reg::new(File::Special, 31, 1);
    /// `$src_pops_exiting_wave_id`.
    pub const SRC_POPS_EXITING_WAVE_ID: Reg = Reg::new(File::Special, 32, 1);
    /// `$lds_direct`.
    pub const LDS_DIRECT: Reg = Reg::new(File::Special, 33, 1);
    /// `$asynccnt`.
    pub const ASYNCCNT: Reg = Reg::new(File::Special, 34, 1);
    /// `$tensorcnt`.
    pub const TENSORCNT: Reg = Reg::new(File::Special, 35, 1);
    /// `$pc_reg`.
    pub const PC_REG: Reg = Reg::new(File::Special, 36, 2);
    /// `$private_rsrc_reg`.
    pub const PRIVATE_RSRC_REG: Reg = Reg::new(File::Special, 40, 4);
    /// `$sgpr_null128`.
    pub const SGPR_NULL128: Reg = Reg::new(File::Special, 44, 4);
    /// `$sgpr_null256`.
    pub const SGPR_NULL256: Reg = Reg::new(File::Special, 48, 8);
}

impl core::fmt::Debug for crate::Reg {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{:?}[{}+{}]", self.file(), self.first_half(), self.halves())
    }
}

impl core::fmt::Debug for crate::SubReg {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "sub[{}+{}]", self.first_half(), self.halves())
    }
}
