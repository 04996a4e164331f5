//! The facts that depend on the target.

use amdgpu_regs::{ClassId, Feature, Generation, Target};

use crate::classes::CLASSES;
use crate::{Encoding, Families, Opcode, OperandFacts};

impl OperandFacts {
    /// The class of a register here. It depends on the wave size, on whether vector tuples must be
    /// aligned, and on whether memory accesses can use AGPRs.
    #[inline]
    pub fn class(&self, target: &Target) -> Option<ClassId> {
        let mode = match target.has(Feature::VGPR_ALIGN2) {
            false => usize::from(target.is_wave32()),
            true if target.has(Feature::MAI_INSTS) => 2,
            true => 3,
        };
        CLASSES[usize::from(self.classes)][mode]
    }
}

impl Families {
    /// The families in which `target` looks for an opcode with these traits.
    fn of(target: &Target, encoding: Encoding) -> Families {
        if encoding.contains(Encoding::D16_BUF) && target.has(Feature::UNPACKED_D16_VMEM) {
            return Families::UNPACKED_D16;
        }
        let (main, sdwa) = match target.generation() {
            Generation::Gfx6 | Generation::Gfx7 => (Families::GFX6, Families::empty()),
            Generation::Gfx8 => (Families::GFX8, Families::SDWA8),
            Generation::Gfx9 => (Families::GFX8 | Families::GFX9, Families::SDWA9),
            Generation::Gfx10 => (Families::GFX10, Families::SDWA10),
            Generation::Gfx11 => (Families::GFX11, Families::empty()),
            Generation::Gfx12 => (Families::GFX12, Families::empty()),
        };
        let mut families = if encoding.contains(Encoding::SDWA) { sdwa } else { main };
        families.set(Families::GFX90A, target.has(Feature::GFX90A_INSTS));
        families.set(Families::GFX940, target.has(Feature::GFX940_INSTS));
        families.set(Families::GFX1250, target.has(Feature::GFX1250_INSTS));
        families
    }
}

impl Opcode {
    /// Whether `target`'s generation has an encoding for it. Optional features within a generation
    /// aren't considered, and an opcode that is expanded before emission exists everywhere.
    #[doc(alias = "pseudoToMCOpcode")]
    pub fn exists_on(self, target: &Target) -> bool {
        let encoded =
            self.is(Encoding::MAI).then(|| self.mfma_early_clobber_form()).flatten().unwrap_or(self);
        encoded.traits().families.intersects(Families::of(target, self.encoding()))
    }

    /// Whether it can be the first (X) operation of a dual-issue instruction.
    #[inline]
    #[doc(alias = "getCanBeVOPD")]
    pub fn can_be_vopd_x(self, target: &Target) -> bool {
        self.dual_issues(self.traits().dual_x, target)
    }

    /// Whether it can be the second (Y) operation of a dual-issue instruction.
    #[inline]
    pub fn can_be_vopd_y(self, target: &Target) -> bool {
        self.dual_issues(self.traits().dual_y, target)
    }

    #[inline]
    fn dual_issues(self, families: Families, target: &Target) -> bool {
        if families.is_empty() || !target.has(Feature::VOPD) || !target.is_wave32() {
            return false;
        }
        let own = Families::of(target, Encoding::empty());
        families.intersects(if own.contains(Families::GFX1250) { Families::GFX1250 } else { own })
    }
}
