//! Instruction selection sets M0 before each instruction that reads it. This keeps the settings
//! that change its value.

use crate::cfg::Cfg;
use crate::ir::{Block, Function, Inst, Operand};
use amdgpu_opcodes::{Flags, op};
use amdgpu_regs::Reg;
use cranelift_entity::SecondaryMap;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum M0 {
    #[default]
    Unreached,
    Constant(i64),
    Unknown,
}

impl M0 {
    fn meet(self, other: M0) -> M0 {
        match (self, other) {
            (M0::Unreached, value) | (value, M0::Unreached) => value,
            _ if self == other => self,
            _ => M0::Unknown,
        }
    }
}

/// What `inst` leaves in M0, if it changes it.
fn effect(function: &Function, inst: Inst) -> Option<M0> {
    match (function.opcode(inst), function.operands(inst)) {
        (op::SI_INIT_M0, &[Operand::Imm(value), ..]) => Some(M0::Constant(value)),
        (op::S_MOV_B32, &[result, Operand::Imm(value)]) if result.phys() == Some(Reg::M0) => {
            Some(M0::Constant(value))
        }
        (opcode, _) => (opcode.has(Flags::CALL) || function.writes(inst, Reg::M0)).then_some(M0::Unknown),
    }
}

pub(super) fn merge_initializations(function: &mut Function) {
    let is_setting = |&inst: &Inst| matches!(effect(function, inst), Some(M0::Constant(_)));
    let (Some(&entry), Some(setting)) =
        (function.layout.first(), function.all_insts().filter(is_setting).nth(1))
    else {
        return;
    };
    // One setting on entry serves a function that only ever wants one value.
    let wanted = effect(function, setting);
    let only_value =
        function.all_insts().filter_map(|inst| effect(function, inst)).all(|value| Some(value) == wanted);
    if only_value && !function[entry].live_ins.iter().any(|live_in| live_in.reg == Reg::M0) {
        let first = function.clone_inst(setting);
        function[entry].insts.insert(0, first);
    }

    let cfg = Cfg::new(function);
    let last_effect =
        |block: Block| function[block].insts.iter().rev().find_map(|&inst| effect(function, inst));
    let effects: Vec<Option<M0>> = cfg.order().iter().map(|&block| last_effect(block)).collect();
    let mut exits = SecondaryMap::<Block, M0>::new();
    let on_entry = |exits: &SecondaryMap<Block, M0>, block| {
        let start = if block == entry { M0::Unknown } else { M0::Unreached };
        cfg.preds(block).iter().fold(start, |value, &pred| value.meet(exits[pred]))
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (&block, effect) in cfg.order().iter().zip(&effects) {
            let value = effect.unwrap_or_else(|| on_entry(&exits, block));
            changed |= std::mem::replace(&mut exits[block], value) != value;
        }
    }

    for &block in cfg.order() {
        let mut value = on_entry(&exits, block);
        let mut insts = std::mem::take(&mut function[block].insts);
        insts.retain(|&inst| match effect(function, inst) {
            Some(new) => std::mem::replace(&mut value, new) != new || new == M0::Unknown,
            None => true,
        });
        function[block].insts = insts;
    }
}
