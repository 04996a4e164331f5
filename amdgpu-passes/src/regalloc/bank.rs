//! A bank: the virtual registers that are allocated together, and the places open to them.

use super::digest::{Concerns, Digest};
use super::places::{PAGE, Place, Places, Starts};
use crate::ir::{EntityRef, Function, Inst, VReg, VRegData};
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
        let mut home = |data: &VRegData| {
            let class = data.class.map(|class| function.target.class(class));
            has_half_class |= class.is_some_and(|class| class.halves() == 1 && !class.is_sgpr());
            let home = match class {
                Some(class) if class.is_sgpr() => Home::Scalar,
                Some(class) if class.has_vgprs() && data.whole_wave => Home::WholeWave,
                Some(class) if class.has_vgprs() => Home::Vector,
                Some(class) if class.has_agprs() => Home::Accumulator,
                _ => Home::None,
            };
            used |= 1 << home as u8;
            home
        };
        // A function has few classes, and their order is too irregular for the branches above.
        let mut known = [(None, Home::None); 256];
        let remembered = |data: &VRegData| {
            let key = Some((data.class, data.whole_wave));
            let entry = &mut known[data.class.map_or(0, |class| usize::from(class.0 as u8))];
            if entry.0 != key {
                *entry = (key, home(data));
            }
            entry.1
        };
        let homes = function.vregs.values().map(remembered).collect();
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
