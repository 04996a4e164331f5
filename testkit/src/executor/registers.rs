//! The registers of a wave, virtual and physical, and operand access.

use super::Wave;
use super::value::{Lanes, Scalar, mix, mix_text};
use amdgpu_passes::ir::{AnyReg, EntityRef, Function, Operand, RegFlags, RegOperand};
use amdgpu_regs::{File, Reg};

/// Where a register operand is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub vector: bool,
    first_half: u32,
    /// Zero for `$noreg` and the null register, which read as zero and ignore writes.
    halves: u32,
}

impl Place {
    pub fn dwords(self) -> usize {
        self.halves.div_ceil(2) as usize
    }

    pub fn is_half(self) -> bool {
        self.halves == 1
    }

    /// Whether the half at `half` places after the first of this place is in `other`.
    fn half_is_in(self, half: u32, other: Self) -> bool {
        (other.first_half..other.first_half + other.halves).contains(&(self.first_half + half))
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.vector == other.vector && (self.half_is_in(0, other) || other.half_is_in(0, self))
    }

    /// How many dwords `self` starts after `outer`.
    pub fn offset_in(self, outer: Self) -> usize {
        (self.first_half - outer.first_half) as usize / 2
    }

    fn cell(self, dword: usize) -> usize {
        self.first_half as usize / 2 + dword
    }
}

/// Storage for every register that one function names.
pub struct Registers {
    scalars: Vec<Scalar>,
    vectors: Vec<Lanes>,
    /// For each file, its first cell and how many dwords of it exist.
    files: [(u32, u16); File::ALL.len()],
    virtuals: Vec<Place>,
}

impl Registers {
    /// Registers that are all undefined.
    pub fn new(function: &Function) -> Self {
        let mut sizes = File::ALL.map(|file| if file.is_vector() { 0 } else { file.capacity() });
        let mut named = vec![false; function.vregs.len()];
        for operand in function.all_insts().flat_map(|inst| function.reg_operands(inst)) {
            match operand.reg {
                AnyReg::Phys(reg) => sizes[reg.file() as usize] = sizes[reg.file() as usize].max(reg.end()),
                AnyReg::Virt(reg) => named[reg.index()] = true,
                AnyReg::None => {}
            }
        }
        let mut cells = [0, 0];
        let mut take = |vector: bool, dwords: u16| {
            cells[usize::from(vector)] += u32::from(dwords);
            cells[usize::from(vector)] - u32::from(dwords)
        };
        let files =
            File::ALL.map(|file| (take(file.is_vector(), sizes[file as usize]), sizes[file as usize]));
        let place = |(data, named): (&amdgpu_passes::ir::VRegData, bool)| {
            let Some(class) = data.class.filter(|_| named) else { return Place::default() };
            let class = function.target.class(class);
            let vector = !class.is_sgpr();
            Place { vector, first_half: 2 * take(vector, class.dwords()), halves: class.halves().into() }
        };
        let virtuals = function.vregs.values().zip(named).map(place).collect();
        let undefined = |cell| Scalar::new(mix(7, cell).into(), true).truncate(32);
        let scalars = (0..cells[0]).map(undefined).collect();
        Self { scalars, vectors: vec![Lanes::UNDEFINED; cells[1] as usize], files, virtuals }
    }

    /// Each dword of `file` that exists.
    pub fn dwords_of(&self, file: File) -> impl Iterator<Item = Reg> + use<> {
        (0..self.files[file as usize].1).map(move |index| Reg::new(file, index, 1))
    }

    pub fn physical(&self, reg: Reg) -> Place {
        let (first, size) = self.files[reg.file() as usize];
        let exists = reg.end() <= size && !Reg::SGPR_NULL64.contains(reg);
        Place {
            vector: reg.is_vector(),
            first_half: 2 * first + u32::from(reg.first_half()),
            halves: if exists { reg.halves().into() } else { 0 },
        }
    }

    pub fn place(&self, operand: RegOperand) -> Place {
        match operand.reg {
            AnyReg::None => Place::default(),
            AnyReg::Phys(reg) => self.physical(reg),
            AnyReg::Virt(reg) if operand.sub.is_whole() => self.virtuals[reg.index()],
            AnyReg::Virt(reg) => {
                let whole = self.virtuals[reg.index()];
                let first_half = whole.first_half + u32::from(operand.sub.first_half());
                Place { first_half, halves: operand.sub.halves().into(), ..whole }
            }
        }
    }

    /// One dword of a scalar place; a half comes extended with zeros.
    pub fn scalar_dword(&self, place: Place, dword: usize) -> Scalar {
        if dword >= place.dwords() {
            return Scalar::default();
        }
        let value = self.scalars[place.cell(dword)];
        if place.is_half() {
            value.shuffle(|bits| bits >> (16 * (place.first_half & 1))).truncate(16)
        } else {
            value
        }
    }

    pub fn set_scalar_dword(&mut self, place: Place, dword: usize, value: Scalar) {
        if dword >= place.dwords() {
            return;
        }
        let cell = &mut self.scalars[place.cell(dword)];
        *cell = if place.is_half() {
            let shift = 16 * (place.first_half & 1);
            cell.and(Scalar::known(!(0xffff << shift))).or(value.truncate(16).shuffle(|bits| bits << shift))
        } else {
            value.truncate(32)
        };
    }

    /// The first 64 bits of a scalar place.
    pub fn scalar(&self, place: Place) -> Scalar {
        self.scalar_dword(place, 0).or(self.scalar_dword(place, 1).shuffle(|bits| bits << 32))
    }

    pub fn set_scalar(&mut self, place: Place, value: Scalar) {
        self.set_scalar_dword(place, 0, value);
        self.set_scalar_dword(place, 1, value.shuffle(|bits| bits >> 32));
    }

    pub fn get(&self, reg: Reg) -> Scalar {
        self.scalar(self.physical(reg))
    }

    pub fn set(&mut self, reg: Reg, value: Scalar) {
        self.set_scalar(self.physical(reg), value);
    }

    /// One dword of any place, as each lane sees it.
    #[inline]
    pub fn lanes(&self, place: Place, dword: usize) -> Lanes {
        if !place.vector || dword >= place.dwords() {
            return Lanes::splat(self.scalar_dword(place, dword));
        }
        let value = &self.vectors[place.cell(dword)];
        if place.is_half() { value.half(place.first_half as usize & 1) } else { *value }
    }

    /// Writes the lanes `mask` of one dword. A scalar place takes the first of those lanes.
    #[inline]
    pub fn set_lanes(&mut self, place: Place, dword: usize, value: &Lanes, mask: u64) {
        if !place.vector {
            return self.set_scalar_dword(place, dword, value.lane(mask.trailing_zeros() as usize % 64));
        }
        if dword < place.dwords() {
            let cell = &mut self.vectors[place.cell(dword)];
            if place.is_half() {
                cell.blend(&cell.with_half(place.first_half as usize & 1, value), mask);
            } else {
                cell.blend(value, mask);
            }
        }
    }

    /// Marks `whole`, less the part `kept`, as undefined: in the lanes `mask`, if it is a vector.
    pub fn undefine(&mut self, whole: Place, kept: Place, mask: u64) {
        for half in (0..whole.halves).filter(|&half| !whole.half_is_in(half, kept)) {
            let (cell, half) =
                ((whole.first_half + half) as usize / 2, (whole.first_half + half) as usize & 1);
            if whole.vector {
                self.vectors[cell].poison[half] |= mask;
            } else {
                self.scalars[cell].poison |= 0xffff << (16 * half);
            }
        }
    }
}

impl Wave<'_> {
    /// The active lanes.
    pub(super) fn exec(&self) -> u64 {
        self.registers.get(self.function.target.exec()).bits
    }

    pub(super) fn scc(&self) -> Scalar {
        self.registers.get(Reg::SCC).truncate(1)
    }

    /// Where an operand is stored; nowhere if it is not a register.
    pub(super) fn place(&self, operand: Operand) -> Place {
        operand.reg().map_or_else(Place::default, |reg| self.registers.place(reg))
    }

    /// Where a result goes. A partial definition marked `undef` first undefines the other parts.
    pub(super) fn result_place(&mut self, operand: Operand) -> Place {
        let place = self.place(operand);
        if operand.reg().is_some_and(|reg| reg.flags.contains(RegFlags::UNDEF))
            && let Some(reg) = operand.virt()
        {
            self.registers.undefine(self.place(Operand::read(reg)), place, self.exec());
        }
        place
    }

    /// The value of a constant, an address or a scalar register.
    pub(super) fn scalar(&self, operand: Operand) -> Scalar {
        match operand {
            Operand::Reg(reg) => self.registers.scalar(self.registers.place(reg)),
            Operand::Imm(value) => Scalar::known(value as u64),
            Operand::Slot(slot) => Scalar::known(self.stack.layout.address(slot).into()),
            Operand::SubReg(sub) => Scalar::known(sub.number().into()),
            Operand::Global(text) | Operand::Other(text) => {
                // An offset only makes up for where the instruction is.
                let symbol = self.function.text.get(text).split(" + ").next().unwrap_or("");
                Scalar::known(mix_text(3, symbol).into())
            }
            Operand::Block(_) | Operand::Mask(_) | Operand::CustomMask(_) => Scalar::default(),
        }
    }

    /// One dword of any operand, as each lane sees it.
    #[inline]
    pub(super) fn lanes(&self, operand: Operand, dword: usize) -> Lanes {
        match operand {
            Operand::Reg(reg) => self.registers.lanes(self.registers.place(reg), dword),
            _ => Lanes::splat(self.scalar(operand).shuffle(|bits| bits >> (32 * (dword & 1)))),
        }
    }

    pub(super) fn write_scalar(&mut self, operand: Operand, value: Scalar) {
        let place = self.result_place(operand);
        self.registers.set_scalar(place, value);
    }

    /// Writes the active lanes of a result of one dword.
    pub(super) fn write_lanes(&mut self, operand: Operand, value: &Lanes) {
        let place = self.result_place(operand);
        self.registers.set_lanes(place, 0, value, self.exec());
    }

    /// Fills one dword with noise, as code that we don't see may: the lanes `mask`, if it is a vector.
    pub(super) fn trash(&mut self, reg: Reg, mask: u64) {
        self.noise += 1;
        let place = self.registers.physical(reg);
        if place.vector {
            self.registers.set_lanes(place, 0, &Lanes::noise(self.noise, u64::MAX), mask);
        } else {
            self.registers.set_scalar(place, Scalar::new(mix(self.noise, 5).into(), true));
        }
    }
}
