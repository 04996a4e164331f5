//! A bank: the virtual registers that are allocated together, and the places open to them.

use super::places::{PAGE, Place, Places, Starts};
use crate::ir::{AnyReg, EntityRef, Function, Inst, Operand, RegFlags, RegOperand, VReg, VRegData};
use amdgpu_regs::{ClassId, File, Reg, RegSet, SubReg, Target};

/// The bank of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Scalar,
    Vector,
    Accumulator,
    /// VGPRs whose inactive lanes matter.
    WholeWave,
    /// Where a spilled scalar waits.
    Lane,
    /// Where a spilled vector waits.
    Scratch,
    /// It has no class, or one that can't be allocated.
    None,
}

impl Home {
    /// What the instructions that name its registers have to do with.
    pub fn concerns(self) -> Concerns {
        match self {
            Self::Scalar => Concerns::SCALARS,
            Self::Lane => Concerns::STORAGE,
            _ => Concerns::VECTORS,
        }
    }

    /// The file whose rules apply to its classes.
    pub fn file(self) -> File {
        match self {
            Self::Scalar | Self::Lane => File::Sgpr,
            Self::Accumulator => File::Agpr,
            _ => File::Vgpr,
        }
    }
}

bitflags::bitflags! {
    /// What an instruction has to do with.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Concerns: u16 {
        const SCALARS = 1;
        const VECTORS = 1 << 1;
        /// It changes EXEC.
        const MASK = 1 << 2;
        /// It names a register of a storage bank.
        const STORAGE = 1 << 3;
        /// It names a physical register.
        const FIXED_SCALARS = 1 << 4;
        const FIXED_VECTORS = 1 << 5;
        /// It does more than compute results from inputs, lane by lane, or it may be moved or dropped.
        const UNUSUAL = 1 << 6;
        /// It may be the first of several that take no code between them.
        const GROUP = 1 << 7;
        /// It is unusual in more ways than being a copy or the move of a constant.
        const INTRICATE = 1 << 8;
    }
}

/// What one look at an instruction has shown.
#[derive(Clone, Copy, Debug)]
pub struct Digest {
    pub concerns: Concerns,
    /// A bit for each operand that is a virtual scalar, and for each that is a virtual vector.
    pub operands: [u16; 2],
}

impl Digest {
    pub const UNKNOWN: Self = Self { concerns: Concerns::all(), operands: [0; 2] };

    /// An instruction with more operands is unusual.
    pub const USUAL_OPERANDS: usize = u16::BITS as usize;
}

/// The virtual operands of one instruction, gathered with no branch.
#[derive(Clone, Copy, Default)]
pub struct Virtuals {
    /// A bit for each operand, in four fields: scalars, VGPRs, AGPRs and all others.
    by_home: u64,
    results: u32,
    flags: RegFlags,
}

impl Virtuals {
    /// Adds the operand `index`, a register of `home`.
    #[inline]
    pub fn add(&mut self, index: usize, operand: &RegOperand, home: Home) {
        let index = index % Digest::USUAL_OPERANDS;
        self.by_home |= 1 << (Digest::USUAL_OPERANDS * (home as usize).min(3) + index);
        self.results |= u32::from(operand.is_def()) << index;
        self.flags |= operand.flags;
    }

    fn of(self, home: Home) -> u16 {
        (self.by_home >> (Digest::USUAL_OPERANDS * (home as usize).min(3))) as u16
    }

    /// Whether all are SGPRs or VGPRs, or else AGPRs when `agprs_are_known`.
    #[inline]
    pub fn are_ordinary(self, agprs_are_known: bool) -> bool {
        self.of(Home::WholeWave) == 0 && (agprs_are_known || self.of(Home::Accumulator) == 0)
    }

    #[inline]
    pub fn digest(self) -> Digest {
        let vectors = self.of(Home::Vector) | self.of(Home::Accumulator) | self.of(Home::WholeWave);
        let mut concerns = Concerns::empty();
        concerns.set(Concerns::SCALARS, self.of(Home::Scalar) != 0);
        concerns.set(Concerns::VECTORS, vectors != 0);
        if self.results >> USUAL_RESULTS != 0 || self.flags.contains(RegFlags::EARLY_CLOBBER) {
            concerns |= Concerns::UNUSUAL | Concerns::INTRICATE;
        }
        Digest { concerns, operands: [self.of(Home::Scalar), vectors] }
    }
}

/// An instruction that writes a virtual register beyond its first so many operands is unusual.
const USUAL_RESULTS: usize = 2;

/// The operands among `operands`, of an instruction with these `concerns`, that write a virtual register.
#[inline(always)]
pub fn results(operands: &[Operand], concerns: Concerns, mut visit: impl FnMut(&RegOperand, VReg)) {
    let most = if concerns.contains(Concerns::UNUSUAL) { usize::MAX } else { USUAL_RESULTS };
    for operand in &operands[..most.min(operands.len())] {
        if let Operand::Reg(result @ RegOperand { reg: AnyReg::Virt(vreg), .. }) = operand
            && result.is_def()
        {
            visit(result, *vreg);
        }
    }
}

/// The home of every virtual register, and which homes each instruction of the input names.
#[derive(Clone, Debug)]
pub struct Homes {
    homes: Vec<Home>,
    digests: Vec<Digest>,
    /// Whether some vector register of the input has 16 bits.
    pub has_half_class: bool,
    /// A bit for each home that has ever had a register.
    used: u8,
}

impl Homes {
    /// The homes that the classes imply. A class of both vector files starts in the VGPRs.
    pub fn by_class(function: &Function) -> Self {
        let (mut has_half_class, mut used) = (false, 0);
        // Most registers have one of a few classes.
        let mut known = [(None, Home::None); 32];
        let home = |data: &VRegData| {
            let known = &mut known[data.class.map_or(0, |class| usize::from(class.0) % 32)];
            if known.0 != data.class {
                let class = data.class.map(|class| function.target.class(class));
                has_half_class |= class.is_some_and(|class| class.halves() == 1 && !class.is_sgpr());
                let home = match class {
                    Some(class) if class.is_sgpr() => Home::Scalar,
                    Some(class) if class.has_vgprs() => Home::Vector,
                    Some(class) if class.has_agprs() => Home::Accumulator,
                    _ => Home::None,
                };
                *known = (data.class, home);
            }
            let home = if data.whole_wave && known.1 == Home::Vector { Home::WholeWave } else { known.1 };
            used |= 1 << home as u8;
            home
        };
        let homes = function.vregs.values().map(home).collect();
        Self { homes, digests: Vec::new(), has_half_class, used }
    }

    /// The home of each register.
    pub fn all(&self) -> &[Home] {
        &self.homes
    }

    #[inline]
    pub fn of(&self, vreg: VReg) -> Home {
        self.homes[vreg.index()]
    }

    /// What `inst` may have to do with. An instruction that has no entry may have to do with anything.
    #[inline]
    pub fn concerns(&self, inst: Inst) -> Concerns {
        self.digest(inst).concerns
    }

    #[inline]
    pub fn digest(&self, inst: Inst) -> &Digest {
        self.digests.get(inst.index()).unwrap_or(&Digest::UNKNOWN)
    }

    /// Whether `function` has instructions that have no digest.
    pub fn has_additions(&self, function: &Function) -> bool {
        function.inst_count() > self.digests.len()
    }

    pub fn set_digests(&mut self, digests: Vec<Digest>) {
        self.digests = digests;
    }

    /// Whether some register lives in `home`, or has lived there.
    pub fn any(&self, home: Home) -> bool {
        self.used >> home as u8 & 1 != 0
    }

    pub fn set(&mut self, vreg: VReg, home: Home) {
        self.homes[vreg.index()] = home;
        self.used |= 1 << home as u8;
    }

    /// Makes a virtual register that lives in `home`.
    pub fn new_vreg(&mut self, function: &mut Function, class: ClassId, home: Home) -> VReg {
        self.homes.push(home);
        self.used |= 1 << home as u8;
        function.new_vreg(class)
    }
}

/// How the registers of one bank map to places.
#[derive(Clone, Debug)]
pub struct Bank {
    pub home: Home,
    file: File,
    /// 2 if places are 16-bit halves, else 1.
    pub per_dword: u16,
    /// The registers that the bank may use; it ignores all others.
    pub usable: RegSet,
    /// One past the last numbered place.
    pub end: Place,
    /// The first place of VCC, which follows the numbered SGPRs.
    pub vcc: Option<Place>,
}

impl Bank {
    pub fn new(home: Home, usable: &RegSet, halves: bool) -> Self {
        let per_dword = 1 + u16::from(halves);
        let end = usable.end(home.file()) * per_dword;
        let vcc = (home == Home::Scalar && usable.contains(Reg::VCC_LO)).then_some(end.next_multiple_of(2));
        Self { home, file: home.file(), per_dword, usable: *usable, end, vcc }
    }

    /// A bank of storage, which has no named register and no end.
    pub fn storage(home: Home, halves: bool) -> Self {
        Self::new(home, &RegSet::new(), halves)
    }

    #[inline]
    pub fn file(&self) -> File {
        self.file
    }

    /// The number of places, VCC's too.
    pub fn size(&self) -> usize {
        self.vcc.map_or(self.end, |vcc| vcc + 2).into()
    }

    /// The places that hold `halves` 16-bit halves.
    #[inline]
    pub fn places_for(&self, halves: u16) -> u16 {
        (halves + self.half_shift()) >> self.half_shift()
    }

    /// The 16-bit halves in `places` places.
    #[inline]
    pub fn halves_in(&self, places: u16) -> u16 {
        places << self.half_shift()
    }

    /// The base-2 logarithm of the halves in a place.
    #[inline]
    fn half_shift(&self) -> u16 {
        self.per_dword & 1
    }

    /// The sub-register index of `len` places from `offset` on, in a register of `whole` places.
    pub fn sub_reg(&self, offset: u16, len: u16, whole: u16) -> SubReg {
        if len == whole {
            SubReg::WHOLE
        } else {
            SubReg::from_halves(self.halves_in(offset), self.halves_in(len))
        }
    }

    /// The register that starts `skip` halves into `place`.
    #[inline]
    pub fn reg(&self, place: Place, skip: u16, halves: u16) -> Reg {
        match self.vcc {
            Some(vcc) if place >= vcc => {
                Reg::from_halves(File::Special, Reg::VCC.first_half() + 2 * (place - vcc) + skip, halves)
            }
            _ => Reg::from_halves(self.file(), self.halves_in(place) + skip, halves),
        }
    }

    /// The register of `len` places from `place` on.
    pub fn reg_at(&self, place: Place, len: u16) -> Reg {
        self.reg(place, 0, self.halves_in(len))
    }

    /// The first place of `reg`, if it is in this bank's file.
    #[inline]
    pub fn place_of(&self, reg: Reg) -> Option<Place> {
        if reg.file() == self.file() {
            let place = if self.per_dword == 2 { reg.first_half() } else { reg.index() };
            (place < self.end).then_some(place)
        } else {
            self.vcc.filter(|_| Reg::VCC.contains(reg)).map(|vcc| vcc + reg.index() - Reg::VCC.index())
        }
    }

    /// The usable places of the registers in `set`.
    pub fn places(&self, set: &RegSet) -> Places {
        let (words, usable) = (set.words(self.file()), self.usable.words(self.file()));
        let words = words.iter().zip(usable).map(|(word, usable)| word & usable);
        let mut places = Places::from_dwords(words, self.per_dword);
        let vcc = [Reg::VCC_LO, Reg::VCC_HI].into_iter().filter(|&half| set.contains(half));
        vcc.filter(|&half| self.usable.contains(half))
            .filter_map(|half| self.place_of(half))
            .for_each(|place| places.insert(place));
        places
    }

    /// Where a whole register of `class` may start.
    pub fn starts(&self, target: &Target, class: ClassId) -> Option<Starts> {
        if matches!(self.home, Home::Lane | Home::Scratch) {
            return Some(Starts::ANYWHERE);
        }
        let class = target.class(class);
        let vcc =
            self.vcc.is_some() && class.contains(if class.dwords() == 1 { Reg::VCC_LO } else { Reg::VCC });
        let starts = class.starts(self.file())?;
        let scale = self.per_dword as i16;
        let (first, last) = (starts.first as i16 * scale, starts.last as i16 * scale);
        let len = self.places_for(class.halves()) as i16;
        Some(match class.halves() {
            1 => Starts { first, last: (last + scale - 1).min(self.end as i16 - 1), step: 1, vcc },
            _ => Starts {
                first,
                last: last.min(self.end as i16 - len),
                step: starts.step as u8 * scale as u8,
                vcc,
            },
        })
    }

    /// Where `len` places from `offset` on may start when they are apart from the rest of their register,
    /// which has `whole` places and may start at `starts`.
    #[inline]
    pub fn starts_of_part(&self, starts: Starts, whole: u16, offset: u16, len: u16) -> Starts {
        let step = match self.halves_in(len) / 2 {
            0 => 1,
            1 => self.per_dword as u8,
            2 => starts.step.min(2 * self.per_dword as u8),
            _ => starts.step,
        };
        let (mut first, mut last) = (starts.first + offset as i16, starts.last + offset as i16);
        // A bound that only keeps the whole register inside the file says nothing of its parts.
        if starts.first < starts.step.into() {
            first &= i16::from(step) - 1;
        }
        if starts.last + whole as i16 + i16::from(starts.step) > self.end as i16 {
            last = last.max(self.end as i16 - len as i16);
        }
        Starts { first, last, step, vcc: false }
    }
}

/// The places that one attempt at allocation may use.
#[derive(Clone, Debug)]
pub struct Room {
    /// The numbered places within the budget.
    pub open: Places,
    /// Those of them that the function need not save before use.
    pub cheap: Places,
    /// How many places are open.
    pub capacity: u32,
    /// How many pages have an open place. VCC is on the first.
    pub pages: usize,
}

impl Room {
    /// The usable registers of `bank` below the index `budget`.
    pub fn new(bank: &Bank, budget: u16, callee_saved: &RegSet) -> Self {
        let open = bank.places(&RegSet::new().with_range(bank.file(), 0..budget));
        let pages = usize::from(bank.end.min(budget * bank.per_dword)).div_ceil(PAGE).max(1);
        Self { cheap: open.without(&bank.places(callee_saved)), capacity: open.count(), open, pages }
    }
}
