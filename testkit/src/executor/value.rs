//! Values that know which of their bits are undefined.
//!
//! An undefined bit is poison: it still holds noise, as it would in hardware, and is marked too.

/// The lanes of the widest wave. A narrower wave leaves the upper ones inactive.
pub const LANES: usize = 64;

/// Stirs `value` into the hash `state`. A change in either one changes the result.
#[inline]
pub fn mix(state: u32, value: u32) -> u32 {
    let product = (state.rotate_left(13) ^ value).wrapping_mul(0x9e37_79b1);
    product ^ (product >> 15)
}

/// The hash of a name.
pub fn mix_text(state: u32, text: &str) -> u32 {
    text.bytes().fold(state, |state, byte| mix(state, byte.into()))
}

/// The positions of the ones in `mask`, lowest first.
pub fn lanes_in(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// All ones if `condition` holds.
#[inline]
pub fn all_if(condition: bool) -> u64 {
    u64::from(condition).wrapping_neg()
}

/// Up to 64 bits that the whole wave shares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scalar {
    pub bits: u64,
    pub poison: u64,
}

impl Scalar {
    pub fn known(bits: u64) -> Self {
        Self { bits, poison: 0 }
    }

    /// `bits`, all of them undefined if `poisoned`.
    pub fn new(bits: u64, poisoned: bool) -> Self {
        Self { bits, poison: all_if(poisoned) }
    }

    pub fn is_poisoned(self) -> bool {
        self.poison != 0
    }

    /// The low `width` bits.
    pub fn truncate(self, width: u32) -> Self {
        self.and(Self::known(u64::MAX >> (64 - width)))
    }

    /// Applies an operation that only moves bits around.
    pub fn shuffle(self, operation: impl Fn(u64) -> u64) -> Self {
        Self { bits: operation(self.bits), poison: operation(self.poison) }
    }

    pub fn not(self) -> Self {
        Self { bits: !self.bits, ..self }
    }

    /// A known zero masks poison: lane masks are built on undefined values this way.
    pub fn and(self, other: Self) -> Self {
        let may_be_one = (self.bits | self.poison) & (other.bits | other.poison);
        Self { bits: self.bits & other.bits, poison: (self.poison | other.poison) & may_be_one }
    }

    pub fn or(self, other: Self) -> Self {
        self.not().and(other.not()).not()
    }

    pub fn xor(self, other: Self) -> Self {
        Self { bits: self.bits ^ other.bits, poison: self.poison | other.poison }
    }

    /// One bit: whether any bit is set.
    pub fn any(self) -> Self {
        let certain = self.bits & !self.poison != 0 || self.poison == 0;
        Self { bits: u64::from(self.bits != 0), poison: u64::from(!certain) }
    }
}

/// One dword in every lane.
#[derive(Clone, Copy, Debug)]
pub struct Lanes {
    pub bits: [u32; LANES],
    /// The lanes whose low half is undefined, and those whose high half is.
    pub poison: [u64; 2],
}

/// For each group of four mask bits, the four words that select those lanes.
const SELECTORS: [[u32; 4]; 16] = {
    let mut table = [[0; 4]; 16];
    let mut entry = 0;
    while entry < 64 {
        table[entry / 4][entry % 4] = ((entry as u32 / 4) >> (entry % 4) & 1).wrapping_neg();
        entry += 1;
    }
    table
};

impl Lanes {
    pub const UNDEFINED: Self = Self { bits: [0xdead_beef; LANES], poison: [u64::MAX; 2] };

    /// The low dword of `value` in every lane.
    pub fn splat(value: Scalar) -> Self {
        let poison = [value.poison & 0xffff, value.poison & 0xffff_0000].map(|half| all_if(half != 0));
        Self { bits: [value.bits as u32; LANES], poison }
    }

    /// A value for each lane, undefined in the lanes `poisoned`.
    #[inline]
    pub fn from_fn(poisoned: u64, value: impl FnMut(usize) -> u32) -> Self {
        Self { bits: std::array::from_fn(value), poison: [poisoned; 2] }
    }

    /// Another value in each lane, and for each `seed`.
    pub fn noise(seed: u32, poisoned: u64) -> Self {
        let state = mix(0x51ed, seed);
        Self::from_fn(poisoned, |lane| mix(state, lane as u32))
    }

    /// Each lane's bit of `mask`, as 0 or 1.
    pub fn from_mask(mask: Scalar) -> Self {
        Self::from_fn(mask.poison, |lane| (mask.bits >> lane) as u32 & 1)
    }

    /// The lanes in which any bit is undefined.
    pub fn poisoned(&self) -> u64 {
        self.poison[0] | self.poison[1]
    }

    pub fn lane(&self, lane: usize) -> Scalar {
        let [low, high] = self.poison.map(|half| all_if(half >> lane & 1 != 0));
        Scalar { bits: self.bits[lane].into(), poison: low & 0xffff | high & 0xffff_0000 }
    }

    pub fn set_lane(&mut self, lane: usize, value: Scalar) {
        self.bits[lane] = value.bits as u32;
        for (poison, half) in self.poison.iter_mut().zip([0xffff, 0xffff_0000]) {
            *poison = *poison & !(1 << lane) | u64::from(value.poison & half != 0) << lane;
        }
    }

    /// Takes the lanes `mask` from `other`.
    #[inline]
    pub fn blend(&mut self, other: &Self, mask: u64) {
        let groups = self.bits.chunks_exact_mut(4).zip(other.bits.chunks_exact(4));
        for (group, (old, new)) in groups.enumerate() {
            let selector = &SELECTORS[(mask >> (4 * group)) as usize & 15];
            for lane in 0..4 {
                old[lane] ^= (old[lane] ^ new[lane]) & selector[lane];
            }
        }
        for (old, new) in self.poison.iter_mut().zip(other.poison) {
            *old ^= (*old ^ new) & mask;
        }
    }

    /// Half 0 or 1, extended with zeros.
    pub fn half(&self, half: usize) -> Self {
        Self {
            poison: [self.poison[half], 0],
            ..Self::from_fn(0, |lane| self.bits[lane] >> (16 * half) & 0xffff)
        }
    }

    /// This value with half 0 or 1 replaced by the low half of `other`.
    pub fn with_half(&self, half: usize, other: &Self) -> Self {
        let shift = 16 * half;
        let merge = |lane: usize| self.bits[lane] & !(0xffff << shift) | (other.bits[lane] & 0xffff) << shift;
        let mut result = Self { poison: self.poison, ..Self::from_fn(0, merge) };
        result.poison[half] = other.poison[0];
        result
    }

    /// Combines two values lane by lane. A lane is undefined if either input is.
    #[inline]
    pub fn zip(&self, other: &Self, operation: impl Fn(u32, u32) -> u32) -> Self {
        Self::from_fn(self.poisoned() | other.poisoned(), |lane| operation(self.bits[lane], other.bits[lane]))
    }

    /// The lane mask of the lanes that satisfy `test`, undefined where this value is.
    #[inline]
    pub fn mask_where(&self, test: impl Fn(usize) -> bool) -> Scalar {
        let bits = (0..LANES).fold(0, |mask, lane| mask | u64::from(test(lane)) << lane);
        Scalar { bits, poison: self.poisoned() }
    }

    /// The first of `lanes` in which `actual` lacks a bit that this value defines.
    pub fn first_difference(&self, actual: &Self, lanes: u64) -> Option<usize> {
        if self.bits == actual.bits {
            return None;
        }
        let mut merged = *self;
        merged.blend(actual, lanes & !(self.poison[0] & self.poison[1]));
        if merged.bits == self.bits {
            return None;
        }
        lanes_in(lanes)
            .find(|&lane| u64::from(self.bits[lane] ^ actual.bits[lane]) & !self.lane(lane).poison != 0)
    }
}
