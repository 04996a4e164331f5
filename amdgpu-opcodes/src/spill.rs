//! The `SI_SPILL_*` pseudos that save a register to a stack slot or restore it.

use crate::{Encoding, Opcode, op};

/// The kind of register that a spill pseudo moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillFile {
    /// SGPRs.
    Sgpr,
    /// The active lanes of VGPRs.
    Vgpr,
    /// The active lanes of AGPRs.
    Agpr,
    /// The active lanes of either vector file.
    Av,
    /// All lanes of a VGPR.
    WwmVgpr,
    /// All lanes of a VGPR or an AGPR.
    WwmAv,
}

/// Which way a spill pseudo moves the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillDirection {
    /// From the register to the slot.
    Save,
    /// From the slot to the register.
    Restore,
}

/// What a spill pseudo does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spill {
    /// The kind of register.
    pub file: SpillFile,
    /// Its width.
    pub bits: u16,
    /// Whether it is saved or restored.
    pub direction: SpillDirection,
}

/// A width in bits, with the opcodes that save and restore it.
type Row = (u16, Opcode, Opcode);

impl SpillFile {
    const ALL: [Self; 6] = [Self::Sgpr, Self::Vgpr, Self::Agpr, Self::Av, Self::WwmVgpr, Self::WwmAv];

    fn rows(self) -> &'static [Row] {
        match self {
            Self::Sgpr => &[
                (32, op::SI_SPILL_S32_SAVE, op::SI_SPILL_S32_RESTORE),
                (64, op::SI_SPILL_S64_SAVE, op::SI_SPILL_S64_RESTORE),
                (96, op::SI_SPILL_S96_SAVE, op::SI_SPILL_S96_RESTORE),
                (128, op::SI_SPILL_S128_SAVE, op::SI_SPILL_S128_RESTORE),
                (160, op::SI_SPILL_S160_SAVE, op::SI_SPILL_S160_RESTORE),
                (192, op::SI_SPILL_S192_SAVE, op::SI_SPILL_S192_RESTORE),
                (224, op::SI_SPILL_S224_SAVE, op::SI_SPILL_S224_RESTORE),
                (256, op::SI_SPILL_S256_SAVE, op::SI_SPILL_S256_RESTORE),
                (288, op::SI_SPILL_S288_SAVE, op::SI_SPILL_S288_RESTORE),
                (320, op::SI_SPILL_S320_SAVE, op::SI_SPILL_S320_RESTORE),
                (352, op::SI_SPILL_S352_SAVE, op::SI_SPILL_S352_RESTORE),
                (384, op::SI_SPILL_S384_SAVE, op::SI_SPILL_S384_RESTORE),
                (512, op::SI_SPILL_S512_SAVE, op::SI_SPILL_S512_RESTORE),
                (1024, op::SI_SPILL_S1024_SAVE, op::SI_SPILL_S1024_RESTORE),
            ],
            Self::Vgpr => &[
                (16, op::SI_SPILL_V16_SAVE, op::SI_SPILL_V16_RESTORE),
                (32, op::SI_SPILL_V32_SAVE, op::SI_SPILL_V32_RESTORE),
                (64, op::SI_SPILL_V64_SAVE, op::SI_SPILL_V64_RESTORE),
                (96, op::SI_SPILL_V96_SAVE, op::SI_SPILL_V96_RESTORE),
                (128, op::SI_SPILL_V128_SAVE, op::SI_SPILL_V128_RESTORE),
                (160, op::SI_SPILL_V160_SAVE, op::SI_SPILL_V160_RESTORE),
                (192, op::SI_SPILL_V192_SAVE, op::SI_SPILL_V192_RESTORE),
                (224, op::SI_SPILL_V224_SAVE, op::SI_SPILL_V224_RESTORE),
                (256, op::SI_SPILL_V256_SAVE, op::SI_SPILL_V256_RESTORE),
                (288, op::SI_SPILL_V288_SAVE, op::SI_SPILL_V288_RESTORE),
                (320, op::SI_SPILL_V320_SAVE, op::SI_SPILL_V320_RESTORE),
                (352, op::SI_SPILL_V352_SAVE, op::SI_SPILL_V352_RESTORE),
                (384, op::SI_SPILL_V384_SAVE, op::SI_SPILL_V384_RESTORE),
                (512, op::SI_SPILL_V512_SAVE, op::SI_SPILL_V512_RESTORE),
                (1024, op::SI_SPILL_V1024_SAVE, op::SI_SPILL_V1024_RESTORE),
            ],
            Self::Agpr => &[
                (32, op::SI_SPILL_A32_SAVE, op::SI_SPILL_A32_RESTORE),
                (64, op::SI_SPILL_A64_SAVE, op::SI_SPILL_A64_RESTORE),
                (96, op::SI_SPILL_A96_SAVE, op::SI_SPILL_A96_RESTORE),
                (128, op::SI_SPILL_A128_SAVE, op::SI_SPILL_A128_RESTORE),
                (160, op::SI_SPILL_A160_SAVE, op::SI_SPILL_A160_RESTORE),
                (192, op::SI_SPILL_A192_SAVE, op::SI_SPILL_A192_RESTORE),
                (224, op::SI_SPILL_A224_SAVE, op::SI_SPILL_A224_RESTORE),
                (256, op::SI_SPILL_A256_SAVE, op::SI_SPILL_A256_RESTORE),
                (288, op::SI_SPILL_A288_SAVE, op::SI_SPILL_A288_RESTORE),
                (320, op::SI_SPILL_A320_SAVE, op::SI_SPILL_A320_RESTORE),
                (352, op::SI_SPILL_A352_SAVE, op::SI_SPILL_A352_RESTORE),
                (384, op::SI_SPILL_A384_SAVE, op::SI_SPILL_A384_RESTORE),
                (512, op::SI_SPILL_A512_SAVE, op::SI_SPILL_A512_RESTORE),
                (1024, op::SI_SPILL_A1024_SAVE, op::SI_SPILL_A1024_RESTORE),
            ],
            Self::Av => &[
                (32, op::SI_SPILL_AV32_SAVE, op::SI_SPILL_AV32_RESTORE),
                (64, op::SI_SPILL_AV64_SAVE, op::SI_SPILL_AV64_RESTORE),
                (96, op::SI_SPILL_AV96_SAVE, op::SI_SPILL_AV96_RESTORE),
                (128, op::SI_SPILL_AV128_SAVE, op::SI_SPILL_AV128_RESTORE),
                (160, op::SI_SPILL_AV160_SAVE, op::SI_SPILL_AV160_RESTORE),
                (192, op::SI_SPILL_AV192_SAVE, op::SI_SPILL_AV192_RESTORE),
                (224, op::SI_SPILL_AV224_SAVE, op::SI_SPILL_AV224_RESTORE),
                (256, op::SI_SPILL_AV256_SAVE, op::SI_SPILL_AV256_RESTORE),
                (288, op::SI_SPILL_AV288_SAVE, op::SI_SPILL_AV288_RESTORE),
                (320, op::SI_SPILL_AV320_SAVE, op::SI_SPILL_AV320_RESTORE),
                (352, op::SI_SPILL_AV352_SAVE, op::SI_SPILL_AV352_RESTORE),
                (384, op::SI_SPILL_AV384_SAVE, op::SI_SPILL_AV384_RESTORE),
                (512, op::SI_SPILL_AV512_SAVE, op::SI_SPILL_AV512_RESTORE),
                (1024, op::SI_SPILL_AV1024_SAVE, op::SI_SPILL_AV1024_RESTORE),
            ],
            Self::WwmVgpr => &[(32, op::SI_SPILL_WWM_V32_SAVE, op::SI_SPILL_WWM_V32_RESTORE)],
            Self::WwmAv => &[(32, op::SI_SPILL_WWM_AV32_SAVE, op::SI_SPILL_WWM_AV32_RESTORE)],
        }
    }
}

impl Opcode {
    /// The pseudo that saves a register of `bits` bits.
    pub fn spill_save(file: SpillFile, bits: u16) -> Option<Opcode> {
        file.rows().iter().find(|row| row.0 == bits).map(|row| row.1)
    }

    /// The pseudo that restores a register of `bits` bits.
    pub fn spill_restore(file: SpillFile, bits: u16) -> Option<Opcode> {
        file.rows().iter().find(|row| row.0 == bits).map(|row| row.2)
    }

    /// What this opcode saves or restores. `None` for all others, the lane and block spills included.
    #[inline]
    pub fn spill(self) -> Option<Spill> {
        if !self.is(Encoding::SPILL) {
            return None;
        }
        SpillFile::ALL.into_iter().find_map(|file| {
            let &(bits, save, _) = file.rows().iter().find(|row| row.1 == self || row.2 == self)?;
            let direction = if self == save { SpillDirection::Save } else { SpillDirection::Restore };
            Some(Spill { file, bits, direction })
        })
    }
}
