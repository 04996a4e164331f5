//! Operands.

use super::{Block, CustomMask, Slot, Text, VReg};
use amdgpu_regs::{MaskId, Reg, SubReg};

/// One operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register that is read or written.
    Reg(RegOperand),
    /// An integer; selected code also holds floats this way, as their bits.
    Imm(i64),
    /// A branch target or a phi's predecessor.
    Block(Block),
    /// A frame index.
    Slot(Slot),
    /// The registers that a call preserves, by a calling convention's name.
    Mask(MaskId),
    /// The registers that a call preserves, listed one by one.
    CustomMask(CustomMask),
    /// A sub-register index, as in `REG_SEQUENCE`.
    SubReg(SubReg),
    /// A function or a global (`@name`), with its target flags and offset, as MIR spells it.
    Global(Text),
    /// Anything else, as MIR spells it: symbols, metadata, typed constants, predicates, CFI.
    Other(Text),
}

/// A virtual or a physical register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AnyReg {
    /// `$noreg`.
    None,
    /// A register that is still to be allocated.
    Virt(VReg),
    /// A hardware register.
    Phys(Reg),
}

impl From<VReg> for AnyReg {
    fn from(reg: VReg) -> Self {
        Self::Virt(reg)
    }
}

impl From<Reg> for AnyReg {
    fn from(reg: Reg) -> Self {
        Self::Phys(reg)
    }
}

bitflags::bitflags! {
    /// How an operand treats its register. The names are MIR's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        /// Written; otherwise read.
        const DEF = 1;
        /// Not part of the encoding.
        const IMPLICIT = 1 << 1;
        /// Written and never read.
        const DEAD = 1 << 2;
        /// Read for the last time.
        const KILLED = 1 << 3;
        /// On a use: the value doesn't matter. On a partial definition: the other parts are undefined.
        const UNDEF = 1 << 4;
        /// Written before the inputs are read, so it overlaps none of them.
        const EARLY_CLOBBER = 1 << 5;
        /// Later passes may substitute another register.
        const RENAMABLE = 1 << 6;
        /// Reads a value made in the same bundle.
        const INTERNAL = 1 << 7;
        /// Read only by debug information.
        const DEBUG = 1 << 8;
    }
}

/// A register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    /// The register.
    pub reg: AnyReg,
    /// The part of a virtual register that is meant; always whole for a physical one.
    pub sub: SubReg,
    /// How it is treated.
    pub flags: RegFlags,
    /// On a use: the index of the definition that must get the same register. Set for every tie,
    /// whether the opcode implies it or the text states it.
    pub tied_def: Option<u8>,
}

impl RegOperand {
    /// The whole of `reg`, tied to nothing.
    pub fn new(reg: impl Into<AnyReg>, flags: RegFlags) -> Self {
        Self { reg: reg.into(), sub: SubReg::WHOLE, flags, tied_def: None }
    }

    /// Whether the operand writes its register.
    pub fn is_def(self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    /// Whether the operand needs the value in its register.
    pub fn reads(self) -> bool {
        !self.flags.intersects(RegFlags::DEF.union(RegFlags::UNDEF).union(RegFlags::DEBUG))
    }

    /// Whether the operand is outside the encoding.
    pub fn is_implicit(self) -> bool {
        self.flags.contains(RegFlags::IMPLICIT)
    }

    /// The register, if it is virtual.
    pub fn virt(self) -> Option<VReg> {
        if let AnyReg::Virt(reg) = self.reg { Some(reg) } else { None }
    }

    /// The register, if it is physical.
    pub fn phys(self) -> Option<Reg> {
        if let AnyReg::Phys(reg) = self.reg { Some(reg) } else { None }
    }
}

impl Operand {
    /// An explicit read.
    pub fn read(reg: impl Into<AnyReg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::empty()))
    }

    /// An explicit definition.
    pub fn def(reg: impl Into<AnyReg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::DEF))
    }

    /// An implicit read.
    pub fn implicit(reg: impl Into<AnyReg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::IMPLICIT))
    }

    /// An implicit definition.
    pub fn implicit_def(reg: impl Into<AnyReg>) -> Self {
        Self::Reg(RegOperand::new(reg, RegFlags::IMPLICIT | RegFlags::DEF))
    }

    /// The same operand with more flags, if it is a register.
    pub fn with(mut self, flags: RegFlags) -> Self {
        if let Self::Reg(reg) = &mut self {
            reg.flags |= flags;
        }
        self
    }

    /// The same operand narrowed to a sub-register, if it is a register.
    pub fn part(mut self, sub: SubReg) -> Self {
        if let Self::Reg(reg) = &mut self {
            reg.sub = sub;
        }
        self
    }

    /// The register operand, if it is one.
    pub fn reg(self) -> Option<RegOperand> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }

    /// The register operand for changing, if it is one.
    pub fn reg_mut(&mut self) -> Option<&mut RegOperand> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }

    /// The virtual register, if the operand names one.
    pub fn virt(self) -> Option<VReg> {
        self.reg()?.virt()
    }

    /// The physical register, if the operand names one.
    pub fn phys(self) -> Option<Reg> {
        self.reg()?.phys()
    }

    /// The integer, if the operand is one.
    pub fn imm(self) -> Option<i64> {
        if let Self::Imm(value) = self { Some(value) } else { None }
    }

    /// The block, if the operand is one.
    pub fn block(self) -> Option<Block> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }
}

const _: () = assert!(size_of::<Operand>() == 16);
