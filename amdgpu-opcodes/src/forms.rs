//! The other forms of an opcode. Each query gives `None` for an opcode that has no such form.

use crate::{Encoding, Flags, OpName, Opcode, generated as maps};

/// The registers from which a scratch access takes its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScratchAddressing {
    /// Only the immediate offset (`_ST`).
    Immediate,
    /// An SGPR (`_SADDR`).
    Scalar,
    /// A VGPR (no suffix).
    Vector,
    /// A VGPR and an SGPR (`_SVS`).
    Both,
}

/// What the `vaddr` operand of a buffer access holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferAddressing {
    /// There is none (`_OFFSET`).
    Offset,
    /// An offset (`_OFFEN`).
    Offen,
    /// An index (`_IDXEN`).
    Idxen,
    /// An index and an offset (`_BOTHEN`).
    Bothen,
    /// A 64-bit address (`_ADDR64`), before gfx8.
    Addr64,
}

impl BufferAddressing {
    const ALL: [Self; 5] = [Self::Offset, Self::Offen, Self::Idxen, Self::Bothen, Self::Addr64];

    fn suffix(self) -> &'static str {
        ["_OFFSET", "_OFFEN", "_IDXEN", "_BOTHEN", "_ADDR64"][self as usize]
    }
}

impl Opcode {
    #[inline]
    fn mapped(self, map: &[[u16; 2]]) -> Option<Opcode> {
        map.binary_search_by_key(&self.0, |pair| pair[0]).ok().map(|found| Opcode(map[found][1]))
    }

    /// The opcode that computes the same with its first two sources swapped: itself if the order is
    /// immaterial. It may not exist on a given target.
    #[doc(alias = "commuteOpcode")]
    pub fn commuted(self) -> Option<Opcode> {
        let reversed = || self.mapped(&maps::REVERSED).or_else(|| self.mapped(&maps::UNREVERSED));
        self.has(Flags::COMMUTABLE).then(|| reversed().unwrap_or(self))
    }

    /// The short form of a VOP3 opcode. It may not exist on a given target.
    #[doc(alias = "getVOPe32")]
    pub fn e32(self) -> Option<Opcode> {
        self.mapped(&maps::E32)
    }

    /// The VOP3 form of a VOP1, VOP2 or VOPC opcode.
    #[doc(alias = "getVOPe64")]
    pub fn e64(self) -> Option<Opcode> {
        self.mapped(&maps::E64)
    }

    /// The plain form of an SDWA opcode.
    #[doc(alias = "getBasicFromSDWAOp")]
    pub fn without_sdwa(self) -> Option<Opcode> {
        self.mapped(&maps::WITHOUT_SDWA)
    }

    /// The form of a scalar comparison that holds a 16-bit constant.
    #[doc(alias = "getSOPKOp")]
    pub fn sopk(self) -> Option<Opcode> {
        self.mapped(&maps::SOPK)
    }

    /// The form of a vector comparison that writes only EXEC, from gfx10.
    #[doc(alias = "getVCMPXOpFromVCMP")]
    pub fn cmpx(self) -> Option<Opcode> {
        self.mapped(&maps::CMPX)
    }

    /// The form of a `V_CMPX` that writes only EXEC.
    #[doc(alias = "getVCMPXNoSDstOp")]
    pub fn cmpx_without_sdst(self) -> Option<Opcode> {
        self.mapped(&maps::CMPX_WITHOUT_SDST)
    }

    /// The form of a global or flat access with a scalar base and a 32-bit vector offset.
    #[doc(alias = "getGlobalSaddrOp")]
    pub fn global_saddr(self) -> Option<Opcode> {
        self.mapped(&maps::GLOBAL_SADDR)
    }

    /// The form of a `_SADDR` access with a 64-bit vector address.
    #[doc(alias = "getGlobalVaddrOp")]
    pub fn global_vaddr(self) -> Option<Opcode> {
        self.mapped(&maps::GLOBAL_VADDR)
    }

    /// The form of a `_vgprcd` MFMA that accumulates in AGPRs.
    #[doc(alias = "getMFMASrcCVDstAGPROp")]
    pub fn mfma_agpr_form(self) -> Option<Opcode> {
        self.mapped(&maps::MFMA_AGPR)
    }

    /// The `_vgprcd` form of an MFMA that accumulates in AGPRs.
    pub fn mfma_vgpr_form(self) -> Option<Opcode> {
        self.mapped(&maps::MFMA_VGPR)
    }

    /// The form of a `_mac` MFMA whose result overlaps no source.
    #[doc(alias = "getMFMAEarlyClobberOp")]
    pub fn mfma_early_clobber_form(self) -> Option<Opcode> {
        self.mapped(&maps::MFMA_EARLY_CLOBBER)
    }

    /// The `_mac` form of an early-clobber MFMA: its result is tied to the accumulator.
    pub fn mfma_tied_form(self) -> Option<Opcode> {
        self.mapped(&maps::MFMA_TIED)
    }

    /// The form of a `_twoaddr` WMMA whose result isn't tied to the accumulator.
    #[doc(alias = "mapWMMA2AddrTo3AddrOpcode")]
    pub fn wmma_three_address_form(self) -> Option<Opcode> {
        self.mapped(&maps::WMMA_THREE_ADDRESS)
    }

    /// The form of a `_threeaddr` WMMA whose result is tied to the accumulator.
    #[doc(alias = "mapWMMA3AddrTo2AddrOpcode")]
    pub fn wmma_two_address_form(self) -> Option<Opcode> {
        self.mapped(&maps::WMMA_TWO_ADDRESS)
    }

    /// How a `SCRATCH_*` opcode is addressed.
    pub fn scratch_addressing(self) -> Option<ScratchAddressing> {
        self.is(Encoding::FLAT_SCRATCH).then(|| {
            match (self.has_operand(OpName::vaddr), self.has_operand(OpName::saddr)) {
                (false, false) => ScratchAddressing::Immediate,
                (false, true) => ScratchAddressing::Scalar,
                (true, false) => ScratchAddressing::Vector,
                (true, true) => ScratchAddressing::Both,
            }
        })
    }

    /// The same scratch access with the given addressing.
    #[doc(alias = "getFlatScratchInstSTfromSS", alias = "getFlatScratchInstSSfromSV")]
    #[doc(alias = "getFlatScratchInstSVfromSS", alias = "getFlatScratchInstSVfromSVS")]
    pub fn scratch_form(self, addressing: ScratchAddressing) -> Option<Opcode> {
        let source_of = |to: Opcode, map: &[[u16; 2]]| {
            map.iter().find(|pair| pair[1] == to.0).map(|pair| Opcode(pair[0]))
        };
        let vector = match self.scratch_addressing()? {
            same if same == addressing => return Some(self),
            ScratchAddressing::Immediate => {
                source_of(self, &maps::SCRATCH_ST_FROM_SS)?.mapped(&maps::SCRATCH_SV_FROM_SS)?
            }
            ScratchAddressing::Scalar => self.mapped(&maps::SCRATCH_SV_FROM_SS)?,
            ScratchAddressing::Vector => self,
            ScratchAddressing::Both => self.mapped(&maps::SCRATCH_SV_FROM_SVS)?,
        };
        match addressing {
            ScratchAddressing::Immediate => {
                vector.mapped(&maps::SCRATCH_SS_FROM_SV)?.mapped(&maps::SCRATCH_ST_FROM_SS)
            }
            ScratchAddressing::Scalar => vector.mapped(&maps::SCRATCH_SS_FROM_SV),
            ScratchAddressing::Vector => Some(vector),
            ScratchAddressing::Both => source_of(vector, &maps::SCRATCH_SV_FROM_SVS),
        }
    }

    /// How a buffer opcode is addressed.
    pub fn buffer_addressing(self) -> Option<BufferAddressing> {
        let name = self.is(Encoding::BUFFER).then(|| self.name())?;
        BufferAddressing::ALL.into_iter().find(|addressing| name.contains(addressing.suffix()))
    }

    /// The same buffer access with the given addressing.
    #[doc(alias = "getAddr64Inst", alias = "getOffenMUBUFLoad", alias = "getOffsetMUBUFLoad")]
    pub fn buffer_form(self, addressing: BufferAddressing) -> Option<Opcode> {
        Opcode::from_name(self.name().replacen(self.buffer_addressing()?.suffix(), addressing.suffix(), 1))
    }

    /// The form of an [`Encoding::NSA`] image access that takes its address as one tuple of as many dwords.
    pub fn contiguous_address_form(self) -> Option<Opcode> {
        self.is(Encoding::NSA).then(|| Opcode::from_name(self.name().replacen("_nsa_", "_", 1)))?
    }

    /// The [`Encoding::NSA`] form of an image access that takes its address as one tuple.
    pub fn separate_address_form(self) -> Option<Opcode> {
        let (stem, generation) = self.is(Encoding::MIMG).then(|| self.name().rsplit_once('_'))??;
        Opcode::from_name(format!("{stem}_nsa_{generation}"))
    }
}
