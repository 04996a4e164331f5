//! Subtarget features.

/// A subtarget feature. Each of LLVM's is a constant: `+gfx90a-insts` is [`Feature::GFX90A_INSTS`].
///
/// A feature that a user's description adds is found with [`Tables::feature`](crate::Tables::feature).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "SubtargetFeature")]
pub struct Feature(pub(crate) u16);

const WORDS: usize = 5;

/// A set of features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(alias = "FeatureBitset")]
pub struct FeatureSet([u64; WORDS]);

#[doc(hidden)]
pub const fn features(words: [u64; WORDS]) -> FeatureSet {
    FeatureSet(words)
}

impl FeatureSet {
    /// Whether `feature` is a member.
    #[inline]
    pub const fn contains(&self, feature: Feature) -> bool {
        self.0[feature.0 as usize / 64] >> (feature.0 % 64) & 1 == 1
    }

    /// The members, in the order of the description.
    pub fn iter(&self) -> impl Iterator<Item = Feature> + Clone + use<> {
        let set = *self;
        (0..WORDS as u16 * 64).map(Feature).filter(move |&feature| set.contains(feature))
    }

    pub(crate) fn insert(&mut self, feature: Feature) {
        self.0[usize::from(feature.0) / 64] |= 1 << (feature.0 % 64);
    }

    pub(crate) fn remove(&mut self, feature: Feature) {
        self.0[usize::from(feature.0) / 64] &= !(1 << (feature.0 % 64));
    }

    pub(crate) fn insert_all(&mut self, other: &FeatureSet) {
        self.0.iter_mut().zip(other.0).for_each(|(word, added)| *word |= added);
    }
}
