//! Numbers for everything that can hold a value, shared by the two functions.

use super::program::{Reach, Span};
use crate::ir::{EntityRef, Function, Inst, Slot, VReg, VRegData};
use amdgpu_regs::{File, Reg, SubReg};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::ops::Range;

/// A dword (a half, in functions with 16-bit registers) of a register or a spill slot, or a value
/// that lives nowhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unit(u32);

const CONSTANT: u32 = 1 << 30;
const AT_ENTRY: u32 = 2 << 30;
const MARKER: u32 = 3 << 30;

impl Unit {
    /// Stands where a value plays no part.
    pub const ANY: Self = Self(MARKER);
    /// Some value other than the one that is needed.
    pub const LOST: Self = Self(MARKER + 1);
    /// A mask with no lane.
    pub const NO_LANES: Self = Self(MARKER + 2);
    /// A mask with every lane.
    pub const ALL_LANES: Self = Self(MARKER + 3);

    /// Whether instructions can write it.
    #[inline]
    pub fn is_storage(self) -> bool {
        self.0 < CONSTANT
    }

    /// Its index among the units of storage.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The unit `offset` places on.
    #[inline]
    pub fn plus(self, offset: u32) -> Self {
        Self(self.0 + offset)
    }

    /// The value that this unit has when the function is entered.
    pub fn at_entry(self) -> Self {
        Self(self.0 | AT_ENTRY)
    }

    /// The unit whose value at entry this is.
    pub fn entry_of(self) -> Option<Self> {
        (self.0 & MARKER == AT_ENTRY).then_some(Self(self.0 & !MARKER))
    }
}

/// What a number is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// Nothing: it is a plain number.
    Zero,
    /// The address at which the incoming stack pointer points.
    Stack,
    /// The start of a frame that the prologue has moved up.
    Raised,
}

/// A dword that is the same wherever it is computed: `base * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    /// What it is counted from.
    pub base: Base,
    /// 1 in a lane's address, and the wave size in a pointer that counts the bytes of all lanes.
    pub scale: u8,
    /// The rest.
    pub offset: i32,
}

impl Constant {
    /// A plain number.
    pub fn number(offset: i32) -> Self {
        Self { base: Base::Zero, scale: 1, offset }
    }

    /// The one spelling of this value.
    pub fn normal(self) -> Self {
        if self.base == Base::Zero { Self::number(self.offset) } else { self }
    }

    /// The sum, if one of the two is a plain number.
    pub fn plus(self, other: Self) -> Option<Self> {
        let (main, number) = if other.base == Base::Zero { (self, other) } else { (other, self) };
        (number.base == Base::Zero)
            .then_some(Self { offset: main.offset.wrapping_add(number.offset), ..main })
    }

    /// The lane's address that this pointer stands for, where pointers have this `scale`.
    pub fn per_lane(self, scale: u8) -> Option<Self> {
        let divides = if self.base == Base::Zero { self.offset >= 0 } else { self.scale == scale };
        let offset = self.offset / i32::from(scale);
        (divides && self.offset % i32::from(scale) == 0).then_some(Self { scale: 1, offset, ..self })
    }
}

/// Storage that is no register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    /// A byte offset in a spill slot that is addressed from this base.
    Slot(Slot, Base, u32),
    /// The copy of SCC that this instruction hides in a register.
    Scc(Inst),
}

/// The numbering: physical registers, then the input's virtual registers, then spill memory.
pub struct Units {
    /// How far a count of halves is shifted right to count units.
    shift: u32,
    /// The union of the bits of all counts of halves that were asked for.
    widths: Cell<u16>,
    /// The units of each virtual register.
    vregs: Vec<Span>,
    virtual_units: Range<u32>,
    count: u32,
    memory: FxHashMap<Memory, Unit>,
    constants: FxHashMap<Constant, Unit>,
    /// The constants that have units of their own, in the order of those.
    values: Vec<Constant>,
    /// The constant that a register holds on entry.
    identified: Option<Constant>,
}

/// Each file's first half, and the total.
const FILE_STARTS: [u32; File::ALL.len() + 1] = {
    let mut starts = [0; File::ALL.len() + 1];
    let mut file = 0;
    while file < File::ALL.len() {
        starts[file + 1] = starts[file] + 2 * File::ALL[file].capacity() as u32;
        file += 1;
    }
    starts
};

impl Units {
    /// Numbers the registers of `before` by dwords, or by halves if asked to or if one of them is a half.
    pub fn new(before: &Function, halves: bool) -> Self {
        let shift = u32::from(!halves);
        let start = FILE_STARTS[File::ALL.len()] >> shift;
        let (mut count, mut widths) = (start, 0);
        let number = |vreg: &VRegData| {
            let class = vreg.class.map(|class| before.target.class(class));
            let (width, is_vector) = class.map_or((0, false), |class| (class.halves(), !class.is_sgpr()));
            let (first, len) = (Unit(count), (u32::from(width) + shift) >> shift);
            (count, widths) = (count + len, widths | width);
            Span { first, len: len as u8, reach: if is_vector { Reach::Active } else { Reach::Scalar } }
        };
        let vregs = before.vregs.values().map(number).collect();
        if !halves && widths % 2 == 1 {
            return Self::new(before, true);
        }
        Self {
            shift,
            widths: Cell::new(widths),
            vregs,
            virtual_units: start..count,
            count,
            memory: FxHashMap::default(),
            constants: FxHashMap::default(),
            values: Vec::new(),
            identified: None,
        }
    }

    /// How many units of storage there are.
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// How many of them, from the first, are physical registers.
    pub fn physical_count(&self) -> usize {
        self.virtual_units.start as usize
    }

    /// The bytes in a unit.
    pub fn bytes(&self) -> u32 {
        2 << self.shift
    }

    /// How many units make `halves` halves.
    #[inline]
    pub fn in_halves(&self, halves: u16) -> u8 {
        self.widths.set(self.widths.get() | halves);
        ((u32::from(halves) + self.shift) >> self.shift) as u8
    }

    /// Whether a 16-bit register has been met. If a unit is a dword, it was taken for a whole one.
    pub fn has_counted_a_half(&self) -> bool {
        self.widths.get() % 2 == 1
    }

    /// The first unit of `reg`.
    #[inline]
    pub fn of_reg(&self, reg: Reg) -> Unit {
        Unit((FILE_STARTS[reg.file() as usize] + u32::from(reg.first_half())) >> self.shift)
    }

    /// Every unit of `reg`.
    pub fn all_of(&self, reg: Reg) -> impl Iterator<Item = Unit> + use<> {
        let first = self.of_reg(reg);
        (0..u32::from(self.in_halves(reg.halves()))).map(move |offset| first.plus(offset))
    }

    /// The first unit of a part of `vreg`, the number of units, and whether they have a value for each
    /// lane; `None` if it has no such part.
    #[inline(always)]
    pub fn of_vreg(&self, vreg: VReg, sub: SubReg) -> Option<(Unit, u8, bool)> {
        let whole = self.vregs.get(vreg.index())?;
        let (mut first, mut len) = (whole.first, whole.len);
        if !sub.is_whole() {
            let skipped = u32::from(sub.first_half()) >> self.shift;
            (first, len) = (first.plus(skipped), self.in_halves(sub.halves()));
            if skipped + u32::from(len) > whole.len.into() {
                return None;
            }
        }
        if len == 0 { None } else { Some((first, len, whole.reach == Reach::Active)) }
    }

    /// The index of the virtual register that `unit` is a part of.
    fn vreg_of(&self, unit: Unit) -> Option<usize> {
        self.virtual_units
            .contains(&unit.0)
            .then(|| self.vregs.partition_point(|vreg| vreg.first.0 <= unit.0) - 1)
    }

    /// The unit of `memory`. For SCC it is the first of a dword's.
    pub fn of_memory(&mut self, memory: Memory) -> Unit {
        let len = if matches!(memory, Memory::Scc(_)) { 2 } else { 1 };
        *self.memory.entry(memory).or_insert_with(|| {
            self.count += len;
            Unit(self.count - len)
        })
    }

    /// The first unit of `constant`.
    pub fn of_constant(&mut self, constant: Constant) -> Unit {
        let next = Unit(CONSTANT + 2 * self.values.len() as u32);
        *self.constants.entry(constant).or_insert_with(|| {
            self.values.push(constant);
            next
        })
    }

    /// If `unit` is a part of a constant, which in a frame at 0 may be an address: that part of what `change` makes of it, if
    /// either function has such a value.
    pub fn changed_address(
        &self,
        unit: Unit,
        change: impl FnOnce(Constant) -> Option<Constant>,
    ) -> Option<Unit> {
        let part = unit.0 & (1 - self.shift);
        let changed = change(self.constant(Unit(unit.0 - part))?)?;
        Some(self.constants.get(&changed)?.plus(part))
    }

    /// The constant whose first unit is `unit`.
    fn constant(&self, unit: Unit) -> Option<Constant> {
        let known = self.values.get(unit.0.checked_sub(CONSTANT)? as usize / 2).copied();
        known.or(self.identified.filter(|constant| self.constants.get(constant) == Some(&unit)))
    }

    /// Says that `constant` is what `reg` holds on entry.
    pub fn identify(&mut self, constant: Constant, reg: Reg) {
        self.constants.insert(constant, self.of_reg(reg).at_entry());
        self.identified = Some(constant);
    }

    /// Whether `unit`, which is the input's, has a value for each lane.
    pub fn is_vector(&self, unit: Unit) -> bool {
        if let Some(index) = self.vreg_of(unit) {
            return self.vregs[index].is_vector();
        }
        self.reg(unit.entry_of().unwrap_or(unit)).is_some_and(Reg::is_vector)
    }

    /// The physical register that `unit` is.
    #[inline]
    pub fn reg(&self, unit: Unit) -> Option<Reg> {
        if unit.0 >= self.virtual_units.start {
            return None;
        }
        let half = unit.0 << self.shift;
        let file = File::ALL.into_iter().rfind(|&file| FILE_STARTS[file as usize] <= half)?;
        Some(Reg::from_halves(file, (half - FILE_STARTS[file as usize]) as u16, 1 << self.shift))
    }

    /// `unit` as MIR would spell it.
    pub fn name(&self, unit: Unit) -> String {
        if let Some(reg) = self.reg(unit) {
            return format!("${}", reg.mir_name());
        }
        if let Some(unit) = unit.entry_of() {
            return format!("the caller's {}", self.name(unit));
        }
        if let Some(index) = self.vreg_of(unit) {
            let whole = self.vregs[index];
            let part = SubReg::from_halves(((unit.0 - whole.first.0) << self.shift) as u16, 1 << self.shift);
            return if whole.len == 1 { format!("%{index}") } else { format!("%{index}.{part}") };
        }
        if let Some((Memory::Slot(slot, _, offset), _)) =
            self.memory.iter().find(|&(_, &known)| known == unit)
        {
            return format!("{slot}+{offset}");
        }
        match self.constants.iter().find(|&(_, known)| known.0 == unit.0 & !1) {
            Some((Constant { base: Base::Zero, offset, .. }, _)) => format!("the constant {offset}"),
            Some((Constant { offset, scale, .. }, _)) => {
                format!("the address of frame byte {}", offset / i32::from(*scale))
            }
            None => "another value".into(),
        }
    }
}
