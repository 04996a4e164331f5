//! A processor in one of its modes.

use core::fmt;
use core::ops::RangeInclusive;

use crate::raw::{Registers, choose};
use crate::{Feature, FeatureSet, File, Hardware, Os, Reg, Tables, TargetError};

/// The major version of the instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Generation {
    /// Southern Islands.
    Gfx6 = 6,
    /// Sea Islands.
    Gfx7,
    /// Volcanic Islands.
    Gfx8,
    /// Vega and CDNA.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3.
    Gfx11,
    /// RDNA 4 and gfx125x.
    Gfx12,
}

/// A processor with its features: the start of every query that depends on the chip.
///
/// ```
/// use amdgpu_regs::{Feature, Reg, Target};
///
/// let target = Target::new("gfx1100", "+wavefrontsize64")?;
/// assert_eq!((target.wave_size(), target.exec()), (64, Reg::EXEC));
/// assert!(target.has(Feature::VOPD));
/// # Ok::<(), amdgpu_regs::TargetError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
#[doc(alias = "GCNSubtarget", alias = "SIRegisterInfo")]
pub struct Target {
    pub(crate) tables: &'static Tables,
    pub(crate) features: FeatureSet,
    pub(crate) hardware: Hardware,
    pub(crate) processor: u16,
    pub(crate) os: Os,
    pub(crate) may_use_xnack: bool,
}

/// The bit of an encoding that marks the high half of a register.
const HI16_BIT: u16 = 1 << 12;
/// The bits of an encoding that hold the index.
const INDEX_BITS: u16 = (1 << 10) - 1;

impl Target {
    /// The built-in processor `cpu` under HSA, with the features that `attrs` (`+a,-b`) turns on and off.
    ///
    /// [`Tables::target`] takes another operating system.
    pub fn new<'a>(cpu: &'a str, attrs: &'a str) -> Result<Target, TargetError<'a>> {
        Target::with_tables(Tables::builtin(), cpu, attrs)
    }

    /// Like [`Target::new`], for a processor of a user's description.
    pub fn with_tables<'a>(
        tables: &'static Tables,
        cpu: &'a str,
        attrs: &'a str,
    ) -> Result<Target, TargetError<'a>> {
        tables.check_features(attrs)?;
        tables.target(Os::Hsa, cpu, attrs)
    }

    /// The tables that the target came from.
    #[inline]
    pub const fn tables(&self) -> &'static Tables {
        self.tables
    }

    #[inline]
    pub(crate) const fn registers(&self) -> &'static Registers {
        self.tables.registers
    }

    /// The processor's name: `gfx600` also for its alias `tahiti`.
    pub fn name(&self) -> &'static str {
        self.tables.processor_names.lower(self.processor.into())
    }

    /// The operating system.
    #[inline]
    pub const fn os(&self) -> Os {
        self.os
    }

    /// Whether `feature` is on.
    #[inline]
    #[doc(alias = "hasFeature")]
    pub const fn has(&self, feature: Feature) -> bool {
        self.features.contains(feature)
    }

    /// The features that are on.
    #[inline]
    pub const fn features(&self) -> &FeatureSet {
        &self.features
    }

    /// The feature with this name, whether it is on or not.
    pub fn feature_by_name(&self, name: &str) -> Option<Feature> {
        self.tables.feature(name)
    }

    /// The numbers of this processor in this mode.
    #[inline]
    pub const fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    /// The major version of the instruction set.
    #[inline]
    #[doc(alias = "getGeneration")]
    pub const fn generation(&self) -> Generation {
        match self.hardware.generation {
            ..=6 => Generation::Gfx6,
            7 => Generation::Gfx7,
            8 => Generation::Gfx8,
            9 => Generation::Gfx9,
            10 => Generation::Gfx10,
            11 => Generation::Gfx11,
            12.. => Generation::Gfx12,
        }
    }

    /// Whether a wave has 32 lanes.
    #[inline]
    pub const fn is_wave32(&self) -> bool {
        self.has(Feature::WAVEFRONTSIZE32)
    }

    /// The lanes of a wave.
    #[inline]
    #[doc(alias = "getWavefrontSize")]
    pub const fn wave_size(&self) -> u16 {
        if self.is_wave32() { 32 } else { 64 }
    }

    /// The execution mask, as wide as the wave.
    #[inline]
    #[doc(alias = "getExec")]
    pub const fn exec(&self) -> Reg {
        if self.is_wave32() { Reg::EXEC_LO } else { Reg::EXEC }
    }

    /// The vector condition code, as wide as the wave.
    #[inline]
    #[doc(alias = "getVCC")]
    pub const fn vcc(&self) -> Reg {
        if self.is_wave32() { Reg::VCC_LO } else { Reg::VCC }
    }

    /// Whether the code must allow for XNACK replay: the processor has it, and `-xnack` wasn't given.
    #[inline]
    #[doc(alias = "isXNACKEnabled")]
    pub const fn may_use_xnack(&self) -> bool {
        self.may_use_xnack
    }

    /// Whether 16-bit values live in halves of VGPRs.
    #[inline]
    #[doc(alias = "useRealTrue16Insts")]
    pub const fn uses_true16(&self) -> bool {
        self.has(Feature::TRUE16) && self.has(Feature::REAL_TRUE16)
    }

    /// Whether the stack is reached by scratch instructions, and not through a buffer descriptor.
    #[inline]
    #[doc(alias = "enableFlatScratch")]
    pub const fn uses_flat_scratch(&self) -> bool {
        self.has(Feature::ARCHITECTED_FLAT_SCRATCH)
            || self.has(Feature::ENABLE_FLAT_SCRATCH) && self.has(Feature::FLAT_SCRATCH_INSTS)
    }

    /// Whether VGPRs and AGPRs are cut from one file.
    #[inline]
    pub const fn has_unified_vector_file(&self) -> bool {
        self.hardware.unified_vector_file != 0
    }

    /// The immediate offsets that a scratch instruction with an SGPR base or none can hold.
    ///
    /// With a VGPR address, see also [`Feature::NEGATIVE_UNALIGNED_SCRATCH_OFFSET_BUG`].
    pub const fn scratch_offsets(&self) -> RangeInclusive<i32> {
        let max = if self.has(Feature::FLAT_INST_OFFSETS) {
            i32::MAX >> (32 - self.hardware.flat_offset_bits)
        } else {
            0
        };
        let min = if max == 0 || self.has(Feature::NEGATIVE_SCRATCH_OFFSET_BUG) { 0 } else { -max - 1 };
        min..=max
    }

    /// How many registers of `file` an instruction can name on this processor.
    pub fn addressable(&self, file: File) -> u16 {
        match file {
            File::Sgpr => self.hardware.addressable_sgprs,
            File::Vgpr => self.hardware.addressable_vgprs,
            File::Agpr => self.hardware.addressable_agprs,
            File::Ttmp => self.hardware.addressable_ttmps,
            File::Special => File::Special.capacity(),
        }
    }

    /// The multiple at which a tuple of `dwords` must start in `file` on this processor.
    #[inline]
    pub fn tuple_alignment(&self, file: File, dwords: u16) -> u16 {
        let registers = self.registers();
        let named = (dwords..=32).find_map(|dwords| registers.alignment(file, dwords)).unwrap_or(1);
        if file.is_vector() && dwords > 1 { named.max(self.hardware.vector_tuple_alignment) } else { named }
    }

    /// The widths in dwords that registers of `file` come in, narrowest first.
    pub fn tuple_widths(&self, file: File) -> impl DoubleEndedIterator<Item = u16> + Clone + use<> {
        let registers = self.registers();
        (1..=32).filter(move |&dwords| registers.alignment(file, dwords).is_some())
    }

    /// Every register that MIR can name, narrowest first. The list is the same for all processors.
    pub fn regs(&self) -> impl Iterator<Item = Reg> + Clone + use<> {
        let registers = self.registers();
        [1].into_iter().chain((2..=64).step_by(2)).flat_map(|halves| registers.of_width(halves))
    }

    /// Whether this processor has `reg`: it is named, addressable, and aligned as a tuple must be here.
    pub fn has_reg(&self, reg: Reg) -> bool {
        match self.registers().special(reg) {
            Some(special) => special.needs.holds(&self.features),
            None => {
                self.registers().exists(reg)
                    && reg.end() <= self.addressable(reg.file())
                    && reg.index().is_multiple_of(self.tuple_alignment(reg.file(), reg.dwords()))
            }
        }
    }

    /// Whether `reg` always reads the same value, so that nothing clobbers it.
    #[doc(alias = "isConstantPhysReg")]
    pub fn is_constant(&self, reg: Reg) -> bool {
        self.registers().special(reg).is_some_and(|special| special.constant)
    }

    /// The encoding on this processor: the index in bits 0 to 9, and a bit each for a VGPR (10), an AGPR (11)
    /// and a high half (12). Registers that are never operands, such as SCC, have index 0.
    #[inline]
    #[doc(alias = "getMCReg")]
    pub fn encoding(&self, reg: Reg) -> Option<u16> {
        self.encode(reg, true)
    }

    /// Like [`Target::encoding`], but with index 0 where processors differ (M0, `null`, FLAT_SCRATCH and the
    /// trap registers), as LLVM's code generator has it.
    #[doc(alias = "getEncodingValue")]
    pub fn common_encoding(&self, reg: Reg) -> Option<u16> {
        self.encode(reg, false)
    }

    #[inline]
    fn encode(&self, reg: Reg, is_placed: bool) -> Option<u16> {
        let registers = self.registers();
        let (common, choices, offset) = match registers.files.get(reg.file() as usize) {
            Some(file) => registers.exists(reg).then_some((file.encoding, file.encodings, reg.index()))?,
            None => registers.special(reg).map(|special| (special.encoding, special.encodings, 0))?,
        };
        let first = if choices.is_empty() {
            Some(common)
        } else {
            choose(choices, &self.features).filter(|_| is_placed)
        };
        Some(first.map_or(0, |first| first + offset) | if reg.is_hi16() { HI16_BIT } else { 0 })
    }

    /// The index bits of the [encoding](Target::encoding).
    #[inline]
    #[doc(alias = "getHWRegIndex")]
    pub fn hardware_index(&self, reg: Reg) -> Option<u16> {
        self.encoding(reg).map(|encoding| encoding & INDEX_BITS)
    }

    /// The register's number in debug information. Those of vector registers depend on the wave size.
    #[doc(alias = "getDwarfRegNum")]
    pub fn dwarf_number(&self, reg: Reg) -> Option<u16> {
        let flavour = usize::from(self.is_wave32());
        let Some(file) = self.registers().files.get(reg.file() as usize) else {
            return Some(self.registers().special(reg).filter(|special| special.reg == reg)?.dwarf?[flavour]);
        };
        let (first, _, numbers) =
            file.dwarf.iter().find(|range| (range.0..=range.1).contains(&reg.index()))?;
        (reg == reg.dword(0)).then_some(numbers[flavour]? + (reg.index() - first))
    }

    /// The register with this number in debug information.
    #[doc(alias = "getLLVMRegNum")]
    pub fn reg_by_dwarf_number(&self, number: u16) -> Option<Reg> {
        let registers = self.registers();
        let numbered = registers.files.iter().zip(File::ALL).flat_map(|(facts, file)| {
            facts.dwarf.iter().filter_map(move |&(first, last, numbers)| {
                let offset = number.checked_sub(numbers[usize::from(self.is_wave32())]?)?;
                (offset <= last - first).then(|| Reg::new(file, first + offset, 1))
            })
        });
        let specials = registers.specials.iter().map(|special| special.reg);
        numbered
            .chain(specials.filter(|&reg| self.dwarf_number(reg) == Some(number)))
            .min_by_key(|reg| reg.halves())
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (wave{}, {:?})", self.name(), self.wave_size(), self.os)
    }
}
