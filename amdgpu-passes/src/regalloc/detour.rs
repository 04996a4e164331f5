//! The last resort for values whose inactive lanes are read, when they can't all keep a register.
//!
//! Such a value is stored after each of its definitions, so its slot has what every lane computed last.
//! The instruction that reads across lanes then reads a whole-wave register that is loaded from there.

use super::analysis::Analysis;
use super::analysis::program::{Access, OpId, OpKind, Site};
use super::bank::{Bank, Home};
use super::edits::{Edits, Turn};
use super::notes::{Note, What};
use super::prepare::dword_of;
use super::session::Session;
use crate::ir::{Inst, Operand, RegFlags, RegOperand, Slot, VReg};
use crate::report::Cause;
use amdgpu_opcodes::{Opcode, op};
use amdgpu_regs::{Reg, SubReg};
use rustc_hash::FxHashMap;

/// Sends every anchored input of `analysis` through memory. Returns whether there was one.
#[inline(never)]
pub fn detour_anchors(session: &mut Session<'_>, bank: &Bank, analysis: &Analysis) -> bool {
    let Analysis { program, live, .. } = analysis;
    let is_anchored = |access: &Access| {
        access.cross_lane
            && u16::from(access.len).is_multiple_of(bank.per_dword)
            && program
                .cells_of(access)
                .iter()
                .any(|cell| cell.is_read() && live.values[cell.value() as usize].anchored)
    };
    let op_of = |site: &Site| program.ops.partition_point(|op| op.first_access <= site.access) as OpId - 1;
    let mut detour = Detour { session, analysis, slots: FxHashMap::default(), edits: Edits::default() };
    let sites = |wanted: &dyn Fn(&Access) -> bool| -> Vec<(Site, RegOperand, VReg)> {
        let operands = program.sites.iter().filter(|site| wanted(&program.accesses[site.access as usize]));
        let operand =
            |site: &Site| detour.session.function.operands(site.inst).get(usize::from(site.operand))?.reg();
        operands
            .filter_map(|site| operand(site).and_then(|operand| Some((*site, operand, operand.virt()?))))
            .collect()
    };
    let (anchored, results) = (sites(&is_anchored), sites(&|access| access.writes));
    for group in anchored.chunk_by(|a, b| a.0.access == b.0.access) {
        let access = &program.accesses[group[0].0.access as usize];
        let first = (access.unit - program.regs[access.reg as usize].first) as u16 / bank.per_dword;
        detour.stand_in(op_of(&group[0].0), group, first, u16::from(access.len).div_ceil(bank.per_dword));
    }
    for (site, result, vreg) in results.into_iter().filter(|(_, operand, _)| operand.is_def()) {
        let is_live = program.ops[op_of(&site) as usize].kind != OpKind::Dead;
        let Some(&slot) = detour.slots.get(&vreg).filter(|_| is_live) else { continue };
        for dword in result.sub.channel()..result.sub.channel() + u16::from(site.halves).div_ceil(2) {
            let data = detour.dword(vreg, dword, RegFlags::empty());
            detour.transfer(op_of(&site), op::SI_SPILL_V32_SAVE, data, slot, dword);
        }
    }
    let Detour { session, edits, .. } = detour;
    session.apply(edits);
    !anchored.is_empty()
}

struct Detour<'a, 'b> {
    session: &'a mut Session<'b>,
    analysis: &'a Analysis,
    slots: FxHashMap<VReg, Slot>,
    edits: Edits,
}

impl Detour<'_, '_> {
    /// Gives the operands `group`, which cover `dwords` dwords of one register from `first` on, a whole-wave register.
    fn stand_in(&mut self, op: OpId, group: &[(Site, RegOperand, VReg)], first: u16, dwords: u16) {
        let (function, vreg) = (&mut *self.session.function, group[0].2);
        let (Some(class), Some(whole)) =
            (function.target.vgpr_class(32 * dwords), function.vregs[vreg].class)
        else {
            return;
        };
        let width = function.target.class(whole).dwords();
        let slot = *self.slots.entry(vreg).or_insert_with(|| function.frame.new_spill_slot(width.into()));
        let stand_in = self.session.homes.new_vreg(function, class, Home::WholeWave);
        for &(site, operand, _) in group {
            let sub = if u16::from(site.halves) == 2 * dwords {
                SubReg::WHOLE
            } else {
                SubReg::from_halves(site.skip.into(), site.halves.into())
            };
            let flags = if operand.is_def() { operand.flags - RegFlags::UNDEF } else { operand.flags };
            function.operands_mut(site.inst)[usize::from(site.operand)] =
                Operand::Reg(RegOperand { reg: stand_in.into(), sub, flags, ..operand });
        }
        for dword in 0..dwords {
            let data = self.dword(stand_in, dword, RegFlags::DEF);
            self.transfer(op, op::SI_SPILL_WWM_V32_RESTORE, data, slot, first + dword);
            if group.iter().any(|(_, operand, _)| operand.is_def()) {
                let operands = [
                    self.dword(vreg, first + dword, RegFlags::DEF),
                    self.dword(stand_in, dword, RegFlags::empty()),
                ];
                let copy = self.session.function.new_inst(op::COPY, &operands);
                self.insert(op, copy, What::Move);
            }
        }
    }

    fn dword(&self, vreg: VReg, dword: u16, flags: RegFlags) -> Operand {
        let function = &*self.session.function;
        let is_wide =
            function.vregs[vreg].class.is_some_and(|class| function.target.class(class).dwords() > 1);
        let whole = RegOperand::new(vreg, flags);
        Operand::Reg(if is_wide { dword_of(whole, dword) } else { whole })
    }

    fn transfer(&mut self, op: OpId, opcode: Opcode, data: Operand, slot: Slot, dword: u16) {
        let function = &mut *self.session.function;
        let stack = Operand::read(function.info.stack_ptr_offset_reg.unwrap_or(Reg::SP_REG));
        let origin = self.analysis.program.ops[op as usize].inst;
        let inst = function.build_for(
            origin,
            opcode,
            &[data, Operand::Slot(slot), stack, Operand::Imm(4 * i64::from(dword))],
        );
        function.info.has_spilled_vgprs = true;
        self.insert(op, inst, if opcode == op::SI_SPILL_V32_SAVE { What::Store } else { What::Load });
    }

    /// Adds a load before `op`, and anything else after it.
    fn insert(&mut self, op: OpId, inst: Inst, what: What) {
        let Analysis { flow, program, .. } = self.analysis;
        let (block, op) = (flow.nodes[program.node_of(op) as usize].block, &program.ops[op as usize]);
        let (position, turn) =
            if what == What::Load { (op.at.start, Turn::Load) } else { (op.at.end, Turn::AfterPrevious) };
        self.edits.insert(block, position, turn, inst);
        self.session.notes.push(Note {
            inst,
            what,
            cause: Cause::Pressure(0),
            trigger: Some(op.inst),
            part: None,
        });
    }
}
