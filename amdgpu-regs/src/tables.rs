//! The tables of a description, and the choice of a target from them.

use core::fmt;

use crate::generated::TABLES;
use crate::raw::{Convention, Names, Registers, When};
use crate::{Feature, FeatureSet, Hardware, RegSet, Target};

/// Everything that a description says: [`Tables::builtin`], or what `amdgpu_regs_macro::tables!` builds.
pub struct Tables {
    #[doc(hidden)]
    pub registers: &'static Registers,
    #[doc(hidden)]
    pub feature_names: Names,
    /// The features that imply others, in order, each with all that it implies.
    #[doc(hidden)]
    pub implications: &'static [(u16, FeatureSet)],
    #[doc(hidden)]
    pub default_features: FeatureSet,
    #[doc(hidden)]
    pub hsa_features: FeatureSet,
    #[doc(hidden)]
    pub processor_names: Names,
    /// For each name, the number of the processor's first name, and its features.
    #[doc(hidden)]
    pub processors: &'static [(u16, FeatureSet)],
    #[doc(hidden)]
    pub hardware: fn(&FeatureSet) -> Hardware,
    #[doc(hidden)]
    pub sgpr_occupancy: &'static [(When, &'static [(u16, u16)])],
    #[doc(hidden)]
    pub mask_names: Names,
    #[doc(hidden)]
    pub masks: &'static [RegSet],
    #[doc(hidden)]
    pub conventions: &'static [Convention],
}

/// The operating system of a target triple. HSA has a trap handler, which takes SGPRs from every wave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Os {
    /// `amdhsa`.
    #[default]
    Hsa,
    /// `amdpal`.
    Pal,
    /// `mesa3d`.
    Mesa,
    /// Any other, or none.
    Unknown,
}

impl Os {
    /// The operating system of a triple such as `amdgcn-amd-amdhsa`.
    pub fn from_triple(triple: &str) -> Os {
        let known = [("amdhsa", Os::Hsa), ("amdpal", Os::Pal), ("mesa3d", Os::Mesa)];
        let named = |part: &str| known.into_iter().find(|(name, _)| part.starts_with(name));
        triple.split('-').find_map(named).map_or(Os::Unknown, |(_, os)| os)
    }
}

/// Why there is no such target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TargetError<'a> {
    /// The description has no processor of this name.
    UnknownProcessor(&'a str),
    /// The description has no feature of this name.
    UnknownFeature(&'a str),
    /// Both `+wavefrontsize32` and `+wavefrontsize64` are on.
    TwoWaveSizes,
}

impl fmt::Display for TargetError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TargetError::UnknownProcessor(name) => write!(f, "unknown processor `{name}`"),
            TargetError::UnknownFeature(name) => write!(f, "unknown feature `{name}`"),
            TargetError::TwoWaveSizes => {
                f.write_str("wavefrontsize32 and wavefrontsize64 exclude each other")
            }
        }
    }
}

impl core::error::Error for TargetError<'_> {}

/// Splits `+a,-b` into names, each with whether it is turned on.
fn edits(attrs: &str) -> impl Iterator<Item = (&str, bool)> {
    attrs.split(',').map(str::trim_ascii).filter(|edit| !edit.is_empty()).map(|edit| {
        match edit.strip_prefix('-') {
            Some(name) => (name, false),
            None => (edit.strip_prefix('+').unwrap_or(edit), true),
        }
    })
}

const WAVE_SIZES: [Feature; 3] =
    [Feature::WAVEFRONTSIZE16, Feature::WAVEFRONTSIZE32, Feature::WAVEFRONTSIZE64];

impl Tables {
    /// The tables of every processor that LLVM 22 knows.
    pub const fn builtin() -> &'static Tables {
        &TABLES
    }

    /// Every processor's name, aliases such as `tahiti` included.
    pub fn processors(&self) -> impl ExactSizeIterator<Item = &'static str> + Clone {
        (0..self.processors.len()).map(|number| self.processor_names.lower(number))
    }

    /// Every feature.
    pub fn features(&self) -> impl ExactSizeIterator<Item = Feature> + Clone + use<> {
        (0..self.feature_names.len()).map(Feature)
    }

    /// The feature with this name, which has no sign.
    pub fn feature(&self, name: &str) -> Option<Feature> {
        let names = &self.feature_names;
        names.find(name.as_bytes()).or_else(|| names.find_any_case(name.as_bytes())).map(Feature)
    }

    /// The name of a feature.
    pub fn feature_name(&self, feature: Feature) -> &'static str {
        self.feature_names.lower(feature.0.into())
    }

    /// Fails on the first name in `attrs` that is no feature.
    pub fn check_features<'a>(&self, attrs: &'a str) -> Result<(), TargetError<'a>> {
        let unknown = edits(attrs).find(|(name, _)| self.feature(name).is_none());
        unknown.map_or(Ok(()), |(name, _)| Err(TargetError::UnknownFeature(name)))
    }

    /// The processor `cpu` under `os`, with the features that `attrs` (`+a,-b`) turns on and off.
    ///
    /// Like llc, this passes over unknown features, which another compiler's IR can hold.
    /// [`Tables::check_features`] finds them.
    pub fn target<'a>(&'static self, os: Os, cpu: &'a str, attrs: &str) -> Result<Target, TargetError<'a>> {
        let name =
            self.processor_names.find_any_case(cpu.as_bytes()).ok_or(TargetError::UnknownProcessor(cpu))?;
        let (processor, mut set) = self.processors[usize::from(name)];
        set.insert_all(&self.default_features);
        if os == Os::Hsa {
            set.insert_all(&self.hsa_features);
        }
        let (mut named_sizes, mut picks_size, mut xnack_off) = (FeatureSet::default(), false, false);
        let mut names_flat_for_global = false;
        for (feature, is_on) in edits(attrs).filter_map(|(name, is_on)| Some((self.feature(name)?, is_on))) {
            self.edit(&mut set, feature, is_on);
            match feature {
                Feature::XNACK => xnack_off = !is_on,
                Feature::FLAT_FOR_GLOBAL => names_flat_for_global = true,
                _ if WAVE_SIZES.contains(&feature) => {
                    named_sizes.insert(feature);
                    picks_size |= is_on;
                }
                _ => {}
            }
        }
        // Asking for one wave size withdraws the processor's own.
        for size in WAVE_SIZES.into_iter().filter(|&size| picks_size && !named_sizes.contains(size)) {
            set.remove(size);
        }
        match (set.contains(Feature::WAVEFRONTSIZE32), set.contains(Feature::WAVEFRONTSIZE64)) {
            (true, true) => return Err(TargetError::TwoWaveSizes),
            (false, false) if set.contains(Feature::GFX10_INSTS) => set.insert(Feature::WAVEFRONTSIZE32),
            _ => {}
        }
        // Global memory is reached by flat instructions, which gfx7 brought, or by buffer ones, which gfx8
        // can no longer do.
        let hardware = (self.hardware)(&set);
        match hardware.generation {
            ..=6 if !names_flat_for_global => set.remove(Feature::FLAT_FOR_GLOBAL),
            8.. if !names_flat_for_global => set.insert(Feature::FLAT_FOR_GLOBAL),
            _ => {}
        }
        let may_use_xnack = set.contains(Feature::XNACK_SUPPORT) && !xnack_off;
        Ok(Target { tables: self, features: set, hardware, processor, os, may_use_xnack })
    }

    fn edit(&self, set: &mut FeatureSet, feature: Feature, is_on: bool) {
        if is_on {
            set.insert(feature);
            if let Ok(found) = self.implications.binary_search_by_key(&feature.0, |entry| entry.0) {
                set.insert_all(&self.implications[found].1);
            }
        } else {
            set.remove(feature);
            let implying = self.implications.iter().filter(|(_, implied)| implied.contains(feature));
            implying.for_each(|&(other, _)| set.remove(Feature(other)));
        }
    }
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tables").field("processors", &self.processors.len()).finish_non_exhaustive()
    }
}

/// Tables are equal when they are the same static.
impl PartialEq for Tables {
    fn eq(&self, other: &Tables) -> bool {
        core::ptr::eq(self, other)
    }
}

impl Eq for Tables {}
