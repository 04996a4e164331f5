//! The variables that statements read and write.

use super::Generator;
use amdgpu_passes::Result;
use amdgpu_passes::ir::{Operand, RegFlags, VReg};
use amdgpu_passes::isa::op;
use amdgpu_regs::{ClassId, File, SubReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Vector,
    /// In AGPRs.
    Accumulator,
    /// In either vector file.
    Either,
    /// A 16-bit vector register.
    Half,
    /// One bit for each lane.
    Mask,
}

impl Kind {
    pub fn is_tuple_of_vectors(self) -> bool {
        matches!(self, Self::Vector | Self::Accumulator | Self::Either)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub reg: VReg,
    pub kind: Kind,
    pub dwords: u16,
    /// A bit for each dword that has a value.
    pub defined: u32,
    pub scope: u32,
    /// Defined once, with every lane active, and never written again.
    pub frozen: bool,
    /// Undefined in some lanes, so it is only ever stored.
    pub patchy: bool,
}

/// A bit for each of `dwords` dwords from `first`.
pub fn span(first: u16, dwords: u16) -> u32 {
    (u32::MAX >> (32 - dwords)) << first
}

impl Variable {
    pub fn whole(self) -> Operand {
        Operand::read(self.reg)
    }

    pub fn part(self, first: u16, dwords: u16) -> Operand {
        if dwords == self.dwords {
            self.whole()
        } else {
            self.whole().part(SubReg::from_channel(first, dwords))
        }
    }

    /// A part as the result of the variable's first definition.
    pub fn first_part(self, first: u16, dwords: u16) -> Operand {
        self.part(first, dwords).with(if dwords == self.dwords { RegFlags::empty() } else { RegFlags::UNDEF })
    }
}

impl Generator<'_> {
    /// A variable that is not in the pool yet.
    pub(super) fn declare(&mut self, kind: Kind, dwords: u16) -> Variable {
        let (target, bits) = (self.target, 32 * dwords);
        let class = match kind {
            Kind::Scalar if dwords == 1 => Some(ClassId::SREG_32),
            Kind::Scalar => target.sgpr_class(bits),
            Kind::Vector => target.vgpr_class(bits),
            Kind::Accumulator => target.agpr_class(bits),
            Kind::Either => target.av_class(bits),
            Kind::Half => Some(ClassId::VGPR_16),
            Kind::Mask => Some(target.wave_mask_class()),
        };
        let reg =
            self.function.new_vreg(class.expect("the generator asks only for widths that have a class"));
        Variable {
            reg,
            kind,
            dwords,
            defined: span(0, dwords),
            scope: self.context.scope,
            frozen: false,
            patchy: false,
        }
    }

    pub(super) fn temporary(&mut self, kind: Kind, dwords: u16) -> Operand {
        self.declare(kind, dwords).whole()
    }

    pub(super) fn new_mask(&mut self) -> Operand {
        self.temporary(Kind::Mask, self.target.exec().dwords())
    }

    /// The dwords in the pool: scalar, then vector.
    pub(super) fn pressure(&self) -> [u32; 2] {
        let mut dwords = [0, 0];
        for variable in &self.pool {
            dwords[usize::from(!matches!(variable.kind, Kind::Scalar | Kind::Mask))] +=
                variable.defined.count_ones();
        }
        dwords
    }

    pub(super) fn fill_pool(&mut self) -> Result<()> {
        for (file, statement) in [Self::new_scalar, Self::new_vector].into_iter().enumerate() {
            let mut tries = self.recipe.pressure[file] / 4;
            while tries > 0 && self.pressure()[file] < self.recipe.pressure[file] {
                self.statement_of(statement)?;
                tries -= 1;
            }
        }
        Ok(())
    }

    /// The position of a random variable that passes `test`.
    pub(super) fn pick(&mut self, test: impl Fn(&Variable) -> bool) -> Option<usize> {
        let (start, count) = (self.rng.usize(..1 << 16), self.pool.len());
        (0..count).map(|step| (start + step) % count).find(|&index| test(&self.pool[index]))
    }

    /// Whether an instruction can name these dwords of a variable as one operand.
    pub(super) fn can_name(&self, variable: &Variable, first: u16, dwords: u16) -> bool {
        let file = if variable.kind == Kind::Scalar { File::Sgpr } else { File::Vgpr };
        first + dwords <= variable.dwords
            && first.is_multiple_of(self.target.tuple_alignment(file, dwords))
            && (dwords == variable.dwords || SubReg::from_channel(first, dwords).is_named())
    }

    /// Some `dwords` defined dwords of a variable that passes `test`.
    pub(super) fn pick_part(&mut self, dwords: u16, test: impl Fn(&Variable) -> bool) -> Option<Operand> {
        let index = self.pick(|variable| !variable.patchy && variable.dwords >= dwords && test(variable))?;
        let (variable, start) = (self.pool[index], self.rng.u16(..32));
        let has = |&first: &u16| {
            self.can_name(&variable, first, dwords) && !variable.defined & span(first, dwords) == 0
        };
        (0..variable.dwords)
            .map(|step| (start + step) % variable.dwords)
            .find(has)
            .map(|first| variable.part(first, dwords))
    }

    /// A defined dword in a VGPR.
    pub(super) fn vector_source(&mut self) -> Result<Operand> {
        self.vector_sources(1)
    }

    /// Consecutive defined dwords in VGPRs.
    pub(super) fn vector_sources(&mut self, dwords: u16) -> Result<Operand> {
        let direct = !self.one_in(5);
        if let Some(part) =
            self.pick_part(dwords, |variable| variable.kind == Kind::Vector).filter(|_| direct)
        {
            return Ok(part);
        }
        let temporary = self.declare(Kind::Vector, dwords);
        if let Some(part) = self.pick_part(dwords, |variable| variable.kind.is_tuple_of_vectors()) {
            self.copy(temporary.whole(), part);
            return Ok(temporary.whole());
        }
        for dword in 0..dwords {
            let result = if dword == 0 { temporary.first_part(0, 1) } else { temporary.part(dword, 1) };
            match self.pick_part(1, |variable| variable.kind.is_tuple_of_vectors()) {
                Some(part) => _ = self.copy(result, part),
                None => {
                    self.emit(op::V_MBCNT_LO_U32_B32_e64, &[result], &[Operand::Imm(-1), Operand::Imm(0)])?
                }
            }
        }
        Ok(temporary.whole())
    }

    /// A defined dword in an SGPR.
    pub(super) fn scalar_source(&mut self) -> Result<Operand> {
        if let Some(part) = self.pick_part(1, |variable| variable.kind == Kind::Scalar) {
            return Ok(part);
        }
        let (result, constant) = (self.temporary(Kind::Scalar, 1), self.constant());
        self.emit(op::S_MOV_B32, &[result], &[constant]).map(|()| result)
    }

    pub(super) fn scalar_pair(&mut self) -> Result<Operand> {
        if let Some(part) = self.pick_part(2, |variable| variable.kind == Kind::Scalar) {
            return Ok(part);
        }
        let (pair, low, high) = (self.declare(Kind::Scalar, 2), self.scalar_source()?, self.scalar_source()?);
        self.copy(pair.first_part(0, 1), low);
        self.copy(pair.part(1, 1), high);
        Ok(pair.whole())
    }

    /// A source for the one operand of a vector instruction that may be scalar.
    pub(super) fn any_source(&mut self) -> Result<Operand> {
        match self.rng.u8(..8) {
            0 | 1 => self.scalar_source(),
            2 => Ok(Operand::Imm(self.rng.i64(1..64))),
            _ => self.vector_source(),
        }
    }

    pub(super) fn constant(&mut self) -> Operand {
        Operand::Imm(if self.rng.bool() { self.rng.i64(-16..64) } else { self.rng.i32(..).into() })
    }

    /// Defined dwords of a vector variable that a statement may overwrite, or else new ones.
    pub(super) fn vector_target(&mut self, dwords: u16) -> Result<Operand> {
        if let Some(part) =
            self.pick_part(dwords, |variable| variable.kind == Kind::Vector && !variable.frozen)
        {
            return Ok(part);
        }
        let (source, variable) = (self.vector_sources(dwords)?, self.declare(Kind::Vector, dwords));
        self.copy(variable.whole(), source);
        self.pool.push(variable);
        Ok(variable.whole())
    }

    /// Runs `body` in a scope of its own.
    pub(super) fn scoped(&mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer = self.context;
        self.context.scope += 1;
        body(self)?;
        self.end_scope(self.context.scope)?;
        self.context = outer;
        Ok(())
    }

    /// Stores and drops the variables of `scope`.
    pub(super) fn end_scope(&mut self, scope: u32) -> Result<()> {
        while let Some(index) = self.pick(|variable| variable.scope >= scope) {
            let variable = self.pool.swap_remove(index);
            self.observe(variable)?;
        }
        Ok(())
    }

    /// Stores a variable for the last time.
    pub(super) fn retire(&mut self) -> Result<()> {
        let scalars_crowded = self.pressure()[0] > self.recipe.pressure[0];
        let index =
            self.pick(|variable| matches!(variable.kind, Kind::Scalar | Kind::Mask) == scalars_crowded);
        let Some(index) = index.filter(|_| self.pool.len() > 4) else { return Ok(()) };
        let variable = self.pool.swap_remove(index);
        self.observe(variable)
    }

    pub(super) fn observe_one(&mut self) -> Result<()> {
        self.pick(|_| true).map_or(Ok(()), |index| self.observe(self.pool[index]))
    }
}
