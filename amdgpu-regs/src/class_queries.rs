//! Finding classes: by name, by width, and from other classes.

use core::fmt;

use crate::raw::{Family, NONE};
use crate::{Class, ClassId, Feature, Reg, SubReg, Target};

/// A register bank of generic MIR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[doc(alias = "RegisterBank")]
pub enum Bank {
    /// One value for the wave.
    Sgpr,
    /// One value for each lane, in VGPRs.
    Vgpr,
    /// One value for each lane, in AGPRs.
    Agpr,
    /// One bit for each lane, in SGPRs.
    Vcc,
}

impl Bank {
    /// The name in MIR.
    pub const fn name(self) -> &'static str {
        ["sgpr", "vgpr", "agpr", "vcc"][self as usize]
    }

    /// The bank with this name in MIR.
    pub fn from_name(name: &[u8]) -> Option<Bank> {
        [Bank::Sgpr, Bank::Vgpr, Bank::Agpr, Bank::Vcc]
            .into_iter()
            .find(|bank| bank.name().as_bytes() == name)
    }

    /// Whether a value in this bank is the same in all lanes.
    #[doc(alias = "isUniformReg")]
    pub const fn is_uniform(self) -> bool {
        matches!(self, Bank::Sgpr)
    }
}

impl Target {
    /// The class with this number. An unknown number gives a class without members.
    #[inline]
    #[doc(alias = "getRegClass")]
    pub fn class(&self, id: ClassId) -> &'static Class {
        self.registers().classes.get(usize::from(id.0)).unwrap_or(&Class::EMPTY)
    }

    /// Every class.
    #[doc(alias = "regclasses")]
    pub fn classes(&self) -> impl ExactSizeIterator<Item = ClassId> + Clone + use<> {
        (0..self.registers().classes.len() as u16).map(ClassId)
    }

    /// The class that MIR spells so, in lower case: `vreg_64_align2`.
    #[inline]
    pub fn class_by_mir_name(&self, name: &[u8]) -> Option<ClassId> {
        self.registers().class_names.find(name).map(ClassId)
    }

    /// The class with this name in any case: `VReg_64_Align2`.
    pub fn class_by_name(&self, name: &str) -> Option<ClassId> {
        self.registers().class_names.find_any_case(name.as_bytes()).map(ClassId)
    }

    /// The name in MIR.
    #[inline]
    pub fn class_mir_name(&self, id: ClassId) -> &'static str {
        self.registers().class_names.lower(id.0.into())
    }

    /// The name with LLVM's capitals.
    #[doc(alias = "getRegClassName")]
    pub fn class_name(&self, id: ClassId) -> impl fmt::Display + Copy + use<> {
        self.registers().class_names.cased(id.0.into())
    }

    #[inline]
    fn class_in(&self, family: Family, bits: u16) -> Option<ClassId> {
        let is_width = bits == 16 || bits > 0 && bits.is_multiple_of(32);
        let id = *self.registers().families[family as usize].get(usize::from(bits / 32))?;
        (is_width && id != NONE).then_some(ClassId(id))
    }

    #[inline]
    fn vector_class(&self, any: Family, aligned: Family, bits: u16) -> Option<ClassId> {
        self.class_in(if self.hardware.vector_tuple_alignment > 1 { aligned } else { any }, bits)
    }

    /// The scalar class of this width. A 16-bit value takes a whole SGPR.
    #[inline]
    #[doc(alias = "getSGPRClassForBitWidth")]
    pub fn sgpr_class(&self, bits: u16) -> Option<ClassId> {
        self.class_in(Family::Sgpr, if bits == 16 { 32 } else { bits })
    }

    /// The VGPR class of this width, aligned as the processor needs.
    #[inline]
    #[doc(alias = "getVGPRClassForBitWidth", alias = "getVGPR64Class")]
    pub fn vgpr_class(&self, bits: u16) -> Option<ClassId> {
        if bits == 1 {
            Some(ClassId::VREG_1)
        } else {
            self.vector_class(Family::Vgpr, Family::AlignedVgpr, bits)
        }
    }

    /// The AGPR class of this width, aligned as the processor needs.
    #[inline]
    #[doc(alias = "getAGPRClassForBitWidth")]
    pub fn agpr_class(&self, bits: u16) -> Option<ClassId> {
        self.vector_class(Family::Agpr, Family::AlignedAgpr, bits)
    }

    /// The class of this width that holds both VGPRs and AGPRs, aligned as the processor needs.
    #[inline]
    #[doc(alias = "getVectorSuperClassForBitWidth")]
    pub fn av_class(&self, bits: u16) -> Option<ClassId> {
        self.vector_class(Family::Av, Family::AlignedAv, bits)
    }

    /// The class for a new vector value: either file where they are unified, and else VGPRs.
    #[doc(alias = "getDefaultVectorSuperClassForBitWidth")]
    pub fn default_vector_class(&self, bits: u16) -> Option<ClassId> {
        if self.has_unified_vector_file() { self.av_class(bits) } else { self.vgpr_class(bits) }
    }

    /// The narrowest aligned class of at least this width within the first 256 VGPRs.
    #[doc(alias = "getAlignedLo256VGPRClassForBitWidth")]
    pub fn lo256_vgpr_class(&self, bits: u16) -> Option<ClassId> {
        (bits.div_ceil(32)..=32).find_map(|dwords| self.class_in(Family::Lo256Vgpr, dwords * 32))
    }

    /// The class for a value of this width in `bank`.
    #[doc(alias = "getRegClassForSizeOnBank", alias = "getRegClassForTypeOnBank")]
    pub fn class_on_bank(&self, bits: u16, bank: Bank) -> Option<ClassId> {
        match bank {
            Bank::Sgpr => self.sgpr_class(bits.max(32)),
            Bank::Vgpr => self.vgpr_class(bits.max(if self.uses_true16() { 16 } else { 32 })),
            Bank::Agpr => self.agpr_class(bits.max(32)),
            Bank::Vcc => (bits == 1).then(|| self.wave_mask_class()),
        }
    }

    /// The class of a lane mask, EXEC included.
    #[inline]
    #[doc(alias = "getBoolRC")]
    pub const fn bool_class(&self) -> ClassId {
        if self.is_wave32() { ClassId::SREG_32 } else { ClassId::SREG_64 }
    }

    /// The class of a lane mask that is not EXEC itself.
    #[inline]
    #[doc(alias = "getWaveMaskRegClass")]
    pub const fn wave_mask_class(&self) -> ClassId {
        if self.is_wave32() { ClassId::SREG_32_XM0_XEXEC } else { ClassId::SREG_64_XEXEC }
    }

    /// The class of the 32 VGPRs that a block load or store moves.
    #[doc(alias = "getRegClassForBlockOp")]
    pub const fn block_op_class(&self) -> ClassId {
        ClassId::VREG_1024
    }

    /// The class through which a value of class `id` is copied: itself, but an SGPR for SCC.
    #[doc(alias = "getCrossCopyRegClass")]
    pub fn cross_copy_class(&self, id: ClassId) -> ClassId {
        if id == ClassId::SCC_CLASS { ClassId::SREG_32 } else { id }
    }

    /// The allocatable VGPR class as wide as `id`.
    #[doc(alias = "getEquivalentVGPRClass")]
    pub fn equivalent_vgpr_class(&self, id: ClassId) -> Option<ClassId> {
        let bits = self.class(id).bits();
        let is_low = matches!(id, ClassId::VS_32_LO256 | ClassId::VS_64_LO256);
        if is_low { self.lo256_vgpr_class(bits) } else { self.vgpr_class(bits) }
    }

    /// The AGPR class as wide as `id`.
    #[doc(alias = "getEquivalentAGPRClass")]
    pub fn equivalent_agpr_class(&self, id: ClassId) -> Option<ClassId> {
        self.agpr_class(self.class(id).bits())
    }

    /// The class of VGPRs and AGPRs as wide as `id`.
    #[doc(alias = "getEquivalentAVClass")]
    pub fn equivalent_av_class(&self, id: ClassId) -> Option<ClassId> {
        self.av_class(self.class(id).bits())
    }

    /// The scalar class as wide as `id`. For 32 bits it holds no special register.
    #[doc(alias = "getEquivalentSGPRClass")]
    pub fn equivalent_sgpr_class(&self, id: ClassId) -> Option<ClassId> {
        match self.class(id).bits() {
            32 => Some(ClassId::SGPR_32),
            bits => self.sgpr_class(bits),
        }
    }

    /// The class that a value of class `id` may widen to when no instruction constrains it: both vector
    /// files for a whole VGPR or AGPR class, where the processor has AGPRs.
    #[doc(alias = "getLargestLegalSuperClass")]
    pub fn largest_legal_superclass(&self, id: ClassId) -> ClassId {
        let bits = self.class(id).bits();
        let widenings = [
            ([Family::Vgpr, Family::Agpr], Family::Av),
            ([Family::AlignedVgpr, Family::AlignedAgpr], Family::AlignedAv),
        ];
        let is_whole = |family| self.has(Feature::MAI_INSTS) && self.class_in(family, bits) == Some(id);
        let found = widenings.into_iter().find(|(narrow, _)| narrow.iter().copied().any(is_whole));
        found.and_then(|(_, wide)| self.class_in(wide, bits)).unwrap_or(id)
    }

    /// Whether every vector tuple of the class is aligned as the processor needs.
    #[doc(alias = "isProperlyAlignedRC")]
    pub fn is_properly_aligned(&self, id: ClassId) -> bool {
        let is_aligned =
            |reg: Reg| reg.index().is_multiple_of(self.tuple_alignment(reg.file(), reg.dwords()));
        self.class(id).samples().all(is_aligned)
    }

    /// How much more than others a value of this class deserves its register: twice for the classes that
    /// are confined to the first 256 VGPRs.
    #[doc(alias = "getSpillWeightScaleFactor")]
    pub const fn spill_weight_factor(&self, id: ClassId) -> u16 {
        if matches!(id, ClassId::VGPR_32_LO256 | ClassId::VREG_64_LO256_ALIGN2) { 2 } else { 1 }
    }

    /// The class that stands for a physical register, if it is in any.
    #[inline]
    #[doc(alias = "getPhysRegBaseClass", alias = "getRegClassForReg")]
    pub fn base_class(&self, reg: Reg) -> Option<ClassId> {
        let candidates = self.registers().base_classes.get(usize::from(reg.halves() / 2))?;
        candidates.iter().map(|&id| ClassId(id)).find(|&id| self.class(id).contains(reg))
    }

    /// Whether `id` is `of` or one of its subclasses.
    #[inline]
    #[doc(alias = "hasSubClassEq", alias = "hasSuperClassEq")]
    pub fn is_subclass(&self, id: ClassId, of: ClassId) -> bool {
        id == of || self.class(of).includes(self.class(id))
    }

    /// The class and its subclasses, largest first.
    #[doc(alias = "getSubClassMask")]
    pub fn subclasses(&self, id: ClassId) -> impl Iterator<Item = ClassId> + Clone {
        let registers = self.registers();
        // A narrow class can hold whole dwords, and so have wider subclasses.
        let candidates = match self.class(id).bits() / 32 {
            0 => registers.ranked_classes,
            dwords => registers.classes_by_width[usize::from(dwords)],
        };
        candidates.iter().map(|&other| ClassId(other)).filter(move |&other| self.is_subclass(other, id))
    }

    /// The class and its superclasses.
    pub fn superclasses(&self, id: ClassId) -> impl Iterator<Item = ClassId> + Clone {
        self.classes().filter(move |&other| self.is_subclass(id, other))
    }

    /// The largest class that is a subclass of both.
    #[inline]
    #[doc(alias = "getCommonSubClass")]
    pub fn common_subclass(&self, a: ClassId, b: ClassId) -> Option<ClassId> {
        match (self.is_subclass(a, b), self.is_subclass(b, a)) {
            (true, true) => Some(a.min(b)),
            (true, false) => Some(a),
            (false, true) => Some(b),
            (false, false) if !self.class(a).may_meet(self.class(b)) => None,
            (false, false) => self.subclasses(a).find(|&id| self.is_subclass(id, b)),
        }
    }

    /// The largest allocatable subclass, which may be `id` itself.
    #[inline]
    #[doc(alias = "getAllocatableClass")]
    pub fn allocatable_class(&self, id: ClassId) -> Option<ClassId> {
        let is_allocatable = |id: &ClassId| self.class(*id).is_allocatable();
        Some(id).filter(is_allocatable).or_else(|| self.subclasses(id).find(is_allocatable))
    }

    /// Whether every member of the class has the part `sub`, with a name of its own.
    pub fn class_has_sub_reg(&self, id: ClassId, sub: SubReg) -> bool {
        let has_part =
            |reg: Reg| reg.sub(sub).is_some_and(|part| part != reg && self.registers().exists(part));
        let class = self.class(id);
        sub.is_whole() || class.member_count() > 0 && class.samples().all(has_part)
    }

    /// The largest subclass whose members all have the part `sub`.
    #[doc(alias = "getSubClassWithSubReg")]
    pub fn subclass_with_sub_reg(&self, id: ClassId, sub: SubReg) -> Option<ClassId> {
        let has_part = |id: &ClassId| self.class_has_sub_reg(*id, sub);
        Some(id).filter(has_part).or_else(|| self.subclasses(id).find(has_part))
    }

    /// The largest subclass of `id` whose members all have their part `sub` in `part_class`.
    #[doc(alias = "getMatchingSuperRegClass")]
    pub fn matching_super_class(&self, id: ClassId, part_class: ClassId, sub: SubReg) -> Option<ClassId> {
        if sub.is_whole() {
            return self.common_subclass(id, part_class);
        }
        self.subclasses(id).find(|&whole| self.has_parts_in(whole, part_class, sub))
    }

    /// Whether every member of `id` has its part `sub` in `part_class`, so that nothing needs constraining.
    #[inline]
    #[doc(alias = "getCompatibleSubRegClass")]
    pub fn has_parts_in(&self, id: ClassId, part_class: ClassId, sub: SubReg) -> bool {
        if sub.is_whole() {
            return self.is_subclass(id, part_class);
        }
        self.class(id).parts(sub).is_some_and(|parts| self.class(part_class).holds_parts(&parts))
    }

    /// The tightest class that holds the part `sub` of every member of `id` that has one.
    #[doc(alias = "getSubRegisterClass", alias = "getRegClassForOperandReg")]
    pub fn sub_reg_class(&self, id: ClassId, sub: SubReg) -> Option<ClassId> {
        if sub.is_whole() {
            return Some(id);
        }
        let candidates = self.registers().classes_by_width.get(usize::from(sub.halves() / 2))?;
        let holder = |whole: ClassId| {
            let parts = self.class(whole).parts(sub)?;
            let holders =
                candidates.iter().map(|&id| ClassId(id)).filter(|&id| self.class(id).holds_parts(&parts));
            // Among equals, prefer a class whose values are as wide as the part.
            holders.min_by_key(|&id| (self.class(id).member_count(), self.class(id).bits() != parts.bits()))
        };
        holder(id).or_else(|| self.subclasses(self.subclass_with_sub_reg(id, sub)?).find_map(holder))
    }

    /// The member of `class` whose part `sub` is `part`.
    #[doc(alias = "getMatchingSuperReg")]
    pub fn matching_super_reg(&self, part: Reg, sub: SubReg, class: ClassId) -> Option<Reg> {
        let class = self.class(class);
        let whole =
            Reg::from_halves(part.file(), part.first_half().checked_sub(sub.first_half())?, class.halves());
        (class.contains(whole) && whole.sub(sub) == Some(part)).then_some(whole)
    }
}
