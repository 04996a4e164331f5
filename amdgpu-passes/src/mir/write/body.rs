//! Writes blocks and instructions.

use super::reg_names::RegNames;
use super::{Mention, Output, Usage};
use crate::ir::{
    AnyReg, Block, CustomMask, EntityRef, Function, Inst, InstFlags, MachineInfo, Operand, RegFlags,
    RegOperand, Slot, VReg,
};
use crate::mir::keys::{BANKS, INST_FLAGS, word_for};
use crate::mir::read::implied_successors;
use crate::mir::repair::{OperandRepairs, is_unreadable_lifetime, readable_annotations};
use amdgpu_opcodes::{Flags, Opcode, OperandKind};
use amdgpu_regs::{Reg, RegSet};
use cranelift_entity::SecondaryMap;
use std::fmt::Write;

pub(super) struct BodyWriter<'a> {
    function: &'a Function,
    usage: &'a Usage,
    indent: &'static str,
    repairs: Option<OperandRepairs>,
    /// The fixed stack objects, whose numbers in the text are their positions here.
    fixed: Vec<Slot>,
    /// The text of each custom mask, which is long and which many calls share.
    masks: SecondaryMap<CustomMask, Option<String>>,
    names: RegNames,
    /// The flags last written before an opcode, and their words.
    last_flags: (InstFlags, String),
}

#[inline]
fn number(value: impl itoa::Integer, out: &mut String) {
    out.push_str(itoa::Buffer::new().format(value));
}

#[inline]
pub(super) fn phys_reg(reg: Reg, out: &mut String) {
    out.push('$');
    _ = reg.write_mir_name(out);
}

/// The words before a register.
pub(super) fn flag_words(flags: RegFlags, out: &mut String) {
    match (flags.contains(RegFlags::IMPLICIT), flags.contains(RegFlags::DEF)) {
        (true, true) => out.push_str("implicit-def "),
        (true, false) => out.push_str("implicit "),
        (false, true) => out.push_str("def "),
        (false, false) => {}
    }
    let mut word = |flag: RegFlags, word: &str| {
        if flags.contains(flag) {
            out.push_str(word);
        }
    };
    word(RegFlags::INTERNAL, "internal ");
    word(RegFlags::DEAD, "dead ");
    word(RegFlags::KILLED, "killed ");
    word(RegFlags::UNDEF, "undef ");
    word(RegFlags::EARLY_CLOBBER, "early-clobber ");
    word(RegFlags::RENAMABLE, "renamable ");
}

/// What follows the colon after a virtual register.
pub(super) fn class_or_bank(function: &Function, vreg: VReg) -> &'static str {
    let data = function.vregs.get(vreg).copied().unwrap_or_default();
    let class = data.class.map(|class| function.target.class_mir_name(class));
    class.or_else(|| word_for(&BANKS, data.bank?)).unwrap_or("_")
}

impl<'a> BodyWriter<'a> {
    pub fn plain(function: &'a Function, usage: &'a Usage) -> Self {
        let fixed = function.frame.objects.iter().filter(|(_, object)| object.fixed).map(|(slot, _)| slot);
        Self {
            function,
            usage,
            indent: "",
            repairs: None,
            fixed: fixed.collect(),
            masks: SecondaryMap::new(),
            names: RegNames::default(),
            last_flags: Default::default(),
        }
    }

    pub fn for_llc(function: &'a Function, usage: &'a Usage, info: &MachineInfo) -> Self {
        Self { indent: "  ", repairs: Some(OperandRepairs::of(info)), ..Self::plain(function, usage) }
    }

    pub fn write(&mut self, out: &mut Output) {
        let function = self.function;
        let is_bundled = |inst: &Inst| function[*inst].flags.contains(InstFlags::BUNDLED);
        for (position, &block) in function.layout.iter().enumerate() {
            self.block_head(position, block, &mut out.text);
            let (insts, mut in_bundle) = (&function[block].insts, false);
            for (index, &inst) in insts.iter().enumerate() {
                if self.repairs.is_some() && is_unreadable_lifetime(function, inst) {
                    continue;
                }
                let text = &mut out.text;
                let indented = text.len() + self.indent.len() + if in_bundle { 4 } else { 2 };
                text.push_str("        ");
                text.truncate(indented);
                self.inst(inst, text);
                let continues = insts.get(index + 1).is_some_and(is_bundled);
                match (std::mem::replace(&mut in_bundle, continues), continues) {
                    (false, true) => text.push_str(" {\n"),
                    (true, false) => text.extend(["\n", self.indent, "  }\n"]),
                    _ => text.push('\n'),
                }
                out.flush_if_full();
            }
        }
    }

    fn block_head(&mut self, position: usize, block: Block, out: &mut String) {
        let data = &self.function[block];
        out.extend([if position == 0 { "" } else { "\n" }, self.indent, "bb."]);
        number(block.index(), out);
        out.extend([self.function.text.get(data.label), ":\n"]);
        if !data.succs.is_empty() || implied_successors(self.function, position).next().is_some() {
            out.extend([self.indent, "  successors:"]);
            let known = data.succs.iter().filter_map(|edge| edge.probability);
            let unknown = (data.succs.len() - known.clone().count()) as u32;
            // llc takes all probabilities or none.
            let share = known
                .reduce(u32::saturating_add)
                .map(|sum| (1u32 << 31).saturating_sub(sum) / unknown.max(1));
            for (index, edge) in data.succs.iter().enumerate() {
                out.push_str(if index == 0 { " %bb." } else { ", %bb." });
                number(edge.to.index(), out);
                if let Some(probability) = edge.probability.or(share) {
                    _ = write!(out, "({probability:#010x})");
                }
            }
            out.push('\n');
        }
        if !data.live_ins.is_empty() {
            out.extend([self.indent, "  liveins:"]);
            for (index, live_in) in data.live_ins.iter().enumerate() {
                if index == 0 {
                    out.push(' ')
                } else {
                    out.push_str(", ")
                }
                self.names.write(RegFlags::empty(), live_in.reg, out);
                if live_in.lanes != u64::MAX {
                    _ = write!(out, ":0x{:016X}", live_in.lanes);
                }
            }
            out.push('\n');
        }
    }

    pub fn inst(&mut self, inst: Inst, out: &mut String) {
        let (function, data) = (self.function, &self.function[inst]);
        let operands = function.operands(inst);
        let mut typed = 0;
        let mut results = 0;
        while let Some(&Operand::Reg(reg)) = operands.get(results)
            && reg.flags & (RegFlags::DEF | RegFlags::IMPLICIT) == RegFlags::DEF
        {
            if results > 0 {
                out.push_str(", ");
            }
            self.register(data.opcode, results, reg, RegFlags::DEF, &mut typed, out);
            results += 1;
        }
        if results > 0 {
            out.push_str(" = ");
        }
        if !(data.flags - InstFlags::BUNDLED).is_empty() {
            self.inst_flags(data.flags, out);
        }
        out.push_str(data.opcode.name());

        let mut is_first = true;
        let mut separate = |out: &mut String| {
            if std::mem::take(&mut is_first) { out.push(' ') } else { out.push_str(", ") }
        };
        for (index, &operand) in operands.iter().enumerate().skip(results) {
            separate(out);
            match operand {
                Operand::Reg(reg) => {
                    self.register(data.opcode, index, reg, RegFlags::empty(), &mut typed, out)
                }
                Operand::Imm(digit @ 0..=9) => out.push(char::from(b'0' + digit as u8)),
                Operand::Imm(value) => number(value, out),
                _ => self.rare_operand(operand, out),
            }
        }
        if !data.annotations.is_empty() {
            for annotation in readable_annotations(function.text.get(data.annotations)) {
                separate(out);
                out.push_str(annotation);
            }
        }
        if !data.debug_location.is_empty() {
            separate(out);
            out.push_str("debug-location ");
            out.push_str(function.text.get(data.debug_location));
        }
        if !data.memory.is_empty() {
            out.push_str(" :: ");
            out.push_str(function.text.get(data.memory));
        }
    }

    fn inst_flags(&mut self, flags: InstFlags, out: &mut String) {
        let (last, words) = &mut self.last_flags;
        if std::mem::replace(last, flags) != flags {
            words.clear();
            for (word, _) in INST_FLAGS.iter().filter(|(_, flag)| flags.contains(*flag)) {
                words.extend([word, " "]);
            }
        }
        out.push_str(words);
    }

    #[inline(never)]
    fn rare_operand(&mut self, operand: Operand, out: &mut String) {
        let function = self.function;
        match operand {
            Operand::Block(block) => _ = write!(out, "{block}"),
            Operand::Slot(slot) => match self.fixed.binary_search(&slot) {
                Ok(position) => _ = write!(out, "%fixed-stack.{position}"),
                Err(_) => _ = write!(out, "{slot}"),
            },
            Operand::Mask(mask) => out.push_str(function.target.mask_mir_name(mask)),
            Operand::CustomMask(mask) => {
                let spell = || custom_mask(&function.preserved_by(operand).unwrap_or_default());
                out.push_str(self.masks[mask].get_or_insert_with(spell));
            }
            Operand::SubReg(sub) if sub.is_whole() => out.push('0'),
            Operand::SubReg(sub) => _ = write!(out, "%subreg.{sub}"),
            Operand::Global(text) | Operand::Other(text) => out.push_str(function.text.get(text)),
            Operand::Reg(_) | Operand::Imm(_) => {}
        }
    }

    /// The `implied` flags go without saying. `typed` has a bit for each of the opcode's generic types
    /// that has been printed.
    #[inline(always)]
    fn register(
        &mut self,
        opcode: Opcode,
        index: usize,
        mut reg: RegOperand,
        implied: RegFlags,
        typed: &mut u64,
        out: &mut String,
    ) {
        if let Some(repairs) = &self.repairs {
            repairs.apply(opcode, &mut reg);
        }
        if let AnyReg::Phys(phys) = reg.reg {
            self.names.write(reg.flags - implied, phys, out);
        } else {
            flag_words(reg.flags - implied - RegFlags::RENAMABLE, out);
            self.unallocated(opcode, index, reg, typed, out);
        }
        if let Some(def) = reg.tied_def
            && opcode.operands().get(index).is_none_or(|facts| facts.tied_to != Some(def))
        {
            _ = write!(out, "(tied-def {def})");
        }
    }

    /// A virtual register, or none.
    #[inline(never)]
    fn unallocated(&self, opcode: Opcode, index: usize, reg: RegOperand, typed: &mut u64, out: &mut String) {
        let Some(vreg) = reg.virt() else { return out.push_str("$noreg") };
        out.push('%');
        number(vreg.index(), out);
        if !reg.sub.is_whole() {
            out.push('.');
            _ = reg.sub.write_mir_name(out);
        }
        let declares = reg.is_def() || self.usage.of_vreg(vreg) == Mention::Used;
        if declares {
            out.push(':');
            out.push_str(class_or_bank(self.function, vreg));
        }
        let ty = self.function.vregs.get(vreg).map(|data| data.ty).unwrap_or_default();
        if !ty.is_empty() && (is_first_of_its_type(opcode, index, typed) || declares) {
            out.extend(["(", self.function.text.get(ty), ")"]);
        }
    }
}

fn is_first_of_its_type(opcode: Opcode, index: usize, typed: &mut u64) -> bool {
    match opcode.operands().get(index).map(|facts| facts.kind) {
        Some(OperandKind::Generic(ty)) if !opcode.has(Flags::VARIADIC) => {
            let before = *typed;
            *typed |= 1 << (ty % 64);
            *typed != before
        }
        _ => true,
    }
}

/// llc takes a register as preserved only if it is listed itself. Its liveness goes by halves and dwords,
/// and its scavenger also asks for scalar pairs and quads. An unlisted tuple only makes it more careful.
fn custom_mask(preserved: &RegSet) -> String {
    let mut out = String::from("CustomRegMask(");
    let start = out.len();
    for dword in preserved.iter() {
        let widths: &[u16] = if dword.is_vector() { &[1] } else { &[1, 2, 4] };
        let tuples = widths.iter().map(|&dwords| Reg::new(dword.file(), dword.index(), dwords));
        let tuples = tuples.take_while(|&tuple| preserved.contains(tuple));
        for reg in [dword.lo16(), dword.hi16()].into_iter().chain(tuples).filter(|reg| reg.is_named()) {
            out.push_str(if out.len() == start { "" } else { "," });
            phys_reg(reg, &mut out);
        }
    }
    out + ")"
}
