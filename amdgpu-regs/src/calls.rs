//! What calls preserve, and the registers that the calling conventions fix.

use core::fmt;

use crate::raw::Convention;
use crate::{CallingConv, File, Reg, RegSet, Target};

/// The number of a named set of registers that a call preserves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[doc(alias = "getAllVGPRRegMask", alias = "getAllAGPRRegMask", alias = "getAllVectorRegMask")]
pub struct MaskId(pub u16);

impl MaskId {
    /// The mask of a call that preserves nothing.
    #[doc(alias = "getNoPreservedMask")]
    pub const NOTHING_PRESERVED: MaskId = MaskId::CSR_AMDGPU_NOREGS;
}

impl Reg {
    /// Where a callable function finds its return address.
    #[doc(alias = "getReturnAddressReg")]
    pub const RETURN_ADDRESS: Reg = Reg::new(File::Sgpr, 30, 2);
    /// The stack pointer of a callable function.
    pub const STACK_POINTER: Reg = Reg::sgpr(32);
    /// The frame pointer of a callable function.
    pub const FRAME_POINTER: Reg = Reg::sgpr(33);
    /// Where a function that realigns its stack keeps the incoming stack pointer.
    #[doc(alias = "getBaseRegister")]
    pub const BASE_POINTER: Reg = Reg::sgpr(34);

    /// Whether a chain function may overwrite all lanes of this register, the inactive ones too.
    #[doc(alias = "isChainScratchRegister")]
    pub const fn is_chain_scratch(self) -> bool {
        Reg::new(File::Vgpr, 0, 8).contains(self)
    }
}

impl Target {
    /// Every mask.
    #[doc(alias = "getRegMasks")]
    pub fn masks(&self) -> impl ExactSizeIterator<Item = MaskId> + Clone + use<> {
        (0..self.tables.masks.len() as u16).map(MaskId)
    }

    /// The dwords that a call with this mask preserves, the [constant](Target::is_constant) registers among
    /// them. An unknown number preserves nothing.
    #[inline]
    pub fn mask(&self, id: MaskId) -> &'static RegSet {
        self.tables.masks.get(usize::from(id.0)).unwrap_or(&RegSet::EMPTY)
    }

    /// Whether LLVM's form of the mask, which has a bit for each register, lists `reg`. It differs from
    /// [`RegSet::contains`] only in leaving out VCC where it lists both VCC_LO and VCC_HI.
    pub fn mask_lists(&self, id: MaskId, reg: Reg) -> bool {
        let is_special_tuple = reg.file() == File::Special && reg.dwords() > 1;
        self.mask(id).contains(reg) && (!is_special_tuple || self.is_constant(reg))
    }

    /// The mask that MIR spells so, in lower case: `csr_amdgpu`.
    pub fn mask_by_mir_name(&self, name: &[u8]) -> Option<MaskId> {
        self.tables.mask_names.find(name).map(MaskId)
    }

    /// The name in MIR.
    pub fn mask_mir_name(&self, id: MaskId) -> &'static str {
        self.tables.mask_names.lower(id.0.into())
    }

    /// The name with LLVM's capitals.
    pub fn mask_name(&self, id: MaskId) -> impl fmt::Display + Copy + use<> {
        self.tables.mask_names.cased(id.0.into())
    }

    fn convention(&self, conv: CallingConv) -> Option<&'static Convention> {
        self.tables
            .conventions
            .iter()
            .rfind(|entry| entry.names.contains(&conv) && entry.when.holds(&self.features))
    }

    /// The registers that a function must restore before it returns. All are saved by spilling, none by
    /// a copy to a virtual register.
    #[doc(alias = "getCalleeSavedRegs", alias = "getCalleeSavedRegsViaCopy")]
    pub fn callee_saved(&self, conv: CallingConv) -> &'static RegSet {
        self.convention(conv).map_or(&RegSet::EMPTY, |entry| &entry.saves)
    }

    /// The mask of a call to a function of this convention, or `None` if it can't be called.
    #[doc(alias = "getCallPreservedMask")]
    pub fn call_preserved_mask(&self, conv: CallingConv) -> Option<MaskId> {
        self.convention(conv).map(|entry| entry.call)
    }
}
