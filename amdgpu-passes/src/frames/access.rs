//! The spill pseudos, taken apart, and the memory operands that mark an access as a spill.

use crate::ir::{AnyReg, EntityRef, Function, Inst, Operand, RegOperand, Slot, SlotKind, Text};
use amdgpu_opcodes::{Spill, SpillDirection, SpillFile};

const REGISTER: usize = 0;
const SLOT: usize = 1;
const OFFSET: usize = 3;
const LAST_USE: &str = "\"amdgpu-last-use\" ";

/// One `SI_SPILL_*_SAVE` or `SI_SPILL_*_RESTORE`.
#[derive(Clone, Copy)]
pub(super) struct SpillAccess {
    pub kind: Spill,
    pub register: RegOperand,
    pub slot: Slot,
    /// In bytes from the start of the slot. A scalar spill has none.
    pub offset: i64,
}

impl SpillAccess {
    pub fn of(function: &Function, inst: Inst) -> Option<Self> {
        let kind = function.opcode(inst).spill()?;
        let operands = function.operands(inst);
        let &Operand::Slot(slot) = operands.get(SLOT)? else { return None };
        let offset = if kind.file == SpillFile::Sgpr { 0 } else { operands.get(OFFSET)?.imm()? };
        Some(Self { kind, register: operands[REGISTER].reg()?, slot, offset })
    }

    pub fn is_store(self) -> bool {
        self.kind.direction == SpillDirection::Save
    }

    /// Whether it moves lanes that are switched off too.
    pub fn ignores_exec(self) -> bool {
        matches!(self.kind.file, SpillFile::Sgpr | SpillFile::WwmVgpr | SpillFile::WwmAv)
    }

    /// Makes `inst` this access.
    pub fn write_to(self, function: &mut Function, inst: Inst, last_use: bool) {
        let operands = function.operands_mut(inst);
        operands[REGISTER] = Operand::Reg(self.register);
        operands[SLOT] = Operand::Slot(self.slot);
        if self.kind.file != SpillFile::Sgpr {
            operands[OFFSET] = Operand::Imm(self.offset);
        }
        let place = Place { slot: self.slot, offset: self.offset };
        function[inst].memory = place.memory_operand(function, self.kind.direction, self.kind.bits, last_use);
    }
}

/// Whether nothing reads the memory that `inst` loads again.
pub(super) fn is_last_use(function: &Function, inst: Inst) -> bool {
    function.text.get(function[inst].memory).contains(LAST_USE)
}

/// Makes a debug value that lay in a slot that is gone unknown.
pub(super) fn forget_dead_slots(function: &mut Function, inst: Inst) {
    for index in 0..function.operands(inst).len() {
        if let Operand::Slot(slot) = function.operands(inst)[index]
            && function.frame.objects[slot].kind == SlotKind::Dead
        {
            function.operands_mut(inst)[index] = Operand::read(AnyReg::None);
        }
    }
}

/// A byte of a stack object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub slot: Slot,
    pub offset: i64,
}

impl From<Slot> for Place {
    fn from(slot: Slot) -> Self {
        Self { slot, offset: 0 }
    }
}

impl Place {
    pub fn plus(self, bytes: i64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    /// The memory operand of an access here. Later passes order memory accesses by it.
    pub fn memory_operand(
        self,
        function: &mut Function,
        direction: SpillDirection,
        bits: u16,
        last_use: bool,
    ) -> Text {
        let mark = if last_use { LAST_USE } else { "" };
        let (verb, preposition) = match direction {
            SpillDirection::Save => ("store", "into"),
            SpillDirection::Restore => ("load", "from"),
        };
        let (slot, offset) = (self.slot.index(), self.offset);
        let align = if bits > 32 { ", align 4" } else { "" };
        let plus = std::fmt::from_fn(|out| if offset == 0 { Ok(()) } else { write!(out, " + {offset}") });
        function.text.add(format_args!(
            "({mark}{verb} (s{bits}) {preposition} %stack.{slot}{plus}{align}, addrspace 5)"
        ))
    }
}
