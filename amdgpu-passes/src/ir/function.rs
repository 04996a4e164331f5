//! Functions, their blocks and their virtual registers.

use super::{
    AnyReg, Attributes, Block, CustomMask, Frame, Inst, InstData, MachineInfo, Operand, Text, TextPool, VReg,
};
use crate::Error;
use amdgpu_opcodes::Flags;
use amdgpu_regs::{Bank, ClassId, Reg, RegSet, Target};
use cranelift_entity::PrimaryMap;

/// A machine function at any stage.
#[derive(Clone, Debug)]
pub struct Function {
    /// Its symbol, without the `@`.
    pub name: String,
    /// The processor and features it is compiled for.
    pub target: Target,
    /// What its LLVM IR declaration says.
    pub attributes: Attributes,
    /// Which stage it is at.
    pub properties: Properties,
    /// Its AMDGPU state: special registers, arguments, whole-wave registers.
    pub info: MachineInfo,
    /// Its stack objects.
    pub frame: Frame,
    /// Every block ever made. Only those in `layout` are part of the function.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The order of the blocks; the first is the entry. A block with no final jump falls into the next.
    pub layout: Vec<Block>,
    /// The virtual registers.
    pub vregs: PrimaryMap<VReg, VRegData>,
    /// The registers that hold arguments, each with the virtual register it is copied to.
    pub live_ins: Vec<(Reg, Option<VReg>)>,
    /// The preserved registers of calls whose mask has no name.
    pub custom_masks: PrimaryMap<CustomMask, RegSet>,
    /// The characters of every [`Text`] in the function.
    pub text: TextPool,
    /// The byte offset of the function in the MIR text; 0 if it was built in memory.
    pub source_offset: u32,
    /// The lines of its MIR header that pass through.
    pub other_keys: Text,
    pub(super) insts: PrimaryMap<Inst, InstData>,
    pub(super) operands: Vec<Operand>,
}

bitflags::bitflags! {
    /// What holds of a function at its stage. The names are MIR's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Properties: u8 {
        /// Each virtual register has one definition.
        const IS_SSA = 1;
        /// There is no phi.
        const NO_PHIS = 1 << 1;
        /// There is no virtual register.
        const NO_VREGS = 1 << 2;
        /// The blocks' live-in lists are complete.
        const TRACKS_REG_LIVENESS = 1 << 3;
        /// Generic instructions have legal types.
        const LEGALIZED = 1 << 4;
        /// Generic registers have banks.
        const REG_BANK_SELECTED = 1 << 5;
        /// There is no generic instruction.
        const SELECTED = 1 << 6;
        /// A pass on generic instructions gave it up.
        const FAILED_ISEL = 1 << 7;
    }
}

/// A basic block.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Its instructions in order; terminators come last.
    pub insts: Vec<Inst>,
    /// Where control can go next.
    pub succs: Vec<Edge>,
    /// The physical registers that are live on entry.
    pub live_ins: Vec<LiveIn>,
    /// What follows the number in its label, such as `.entry` or ` (%ir-block.3, align 64)`.
    pub label: Text,
}

/// An edge of the control-flow graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// Where it leads.
    pub to: Block,
    /// How likely it is, out of 2³¹.
    pub probability: Option<u32>,
}

/// A physical register that is live on entry to a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveIn {
    /// The register.
    pub reg: Reg,
    /// Which of its 16-bit halves are live, lowest first.
    pub lanes: u64,
}

impl From<Reg> for LiveIn {
    fn from(reg: Reg) -> Self {
        Self { reg, lanes: u64::MAX }
    }
}

/// What is known of a virtual register.
#[derive(Clone, Copy, Debug, Default)]
pub struct VRegData {
    /// Its class; `None` while it is generic.
    pub class: Option<ClassId>,
    /// Its bank, while it has no class.
    pub bank: Option<Bank>,
    /// Its low-level type as MIR spells it, such as `s32` or `<2 x s16>`.
    pub ty: Text,
    /// A register that it should share if it can.
    pub hint: Option<AnyReg>,
    /// Whether its inactive lanes matter too.
    #[doc(alias = "getVRegFlagValue", alias = "getVRegFlagsOfReg")]
    pub whole_wave: bool,
}

impl Function {
    /// A function with no block.
    pub fn new(name: impl Into<String>, target: Target) -> Self {
        Self {
            name: name.into(),
            target,
            attributes: Attributes::default(),
            properties: Properties::TRACKS_REG_LIVENESS,
            info: MachineInfo::default(),
            frame: Frame::default(),
            blocks: PrimaryMap::new(),
            layout: Vec::new(),
            vregs: PrimaryMap::new(),
            live_ins: Vec::new(),
            custom_masks: PrimaryMap::new(),
            text: TextPool::default(),
            source_offset: 0,
            other_keys: Text::EMPTY,
            insts: PrimaryMap::new(),
            operands: Vec::new(),
        }
    }

    /// Makes a virtual register of `class`.
    pub fn new_vreg(&mut self, class: ClassId) -> VReg {
        self.vregs.push(VRegData { class: Some(class), ..VRegData::default() })
    }

    /// Makes an empty block at the end of the layout.
    pub fn append_block(&mut self) -> Block {
        let block = self.blocks.push(BlockData::default());
        self.layout.push(block);
        block
    }

    /// Every instruction, in layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = Inst> + '_ {
        self.layout.iter().flat_map(|&block| self.blocks[block].insts.iter().copied())
    }

    /// The position in `block` of its first terminator, or its length if it has none.
    pub fn first_terminator(&self, block: Block) -> usize {
        let insts = &self.blocks[block].insts;
        let mut first = insts.len();
        for (position, &inst) in insts.iter().enumerate().rev() {
            let opcode = self.opcode(inst);
            if opcode.has(Flags::TERMINATOR) {
                first = position;
            } else if !self.is_debug(inst) {
                break;
            }
        }
        first
    }

    /// The registers that a call's mask operand preserves; `None` for any other operand.
    pub fn preserved_by(&self, operand: Operand) -> Option<RegSet> {
        match operand {
            Operand::Mask(mask) => Some(*self.target.mask(mask)),
            Operand::CustomMask(mask) => self.custom_masks.get(mask).copied(),
            _ => None,
        }
    }

    /// The registers that the mask of `inst` preserves, if it has one.
    pub(crate) fn preserved_across(&self, inst: Inst) -> Option<RegSet> {
        self.operands(inst).iter().find_map(|&operand| self.preserved_by(operand))
    }

    /// An error that points at the function.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error {
            message: message.to_string(),
            function: Some(self.name.clone()),
            offset: Some(self.source_offset as usize).filter(|&offset| offset != 0),
        }
    }
}

impl std::ops::Index<Block> for Function {
    type Output = BlockData;

    fn index(&self, block: Block) -> &BlockData {
        &self.blocks[block]
    }
}

impl std::ops::IndexMut<Block> for Function {
    fn index_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block]
    }
}
