//! Copies into an AGPR on processors where only a VGPR can be their source.

use super::Expander;
use crate::Result;
use crate::ir::{Block, Function, Inst, Operand, RegFlags};
use crate::known_copies::{KnownCopies, keep_alive};
use crate::limits::Limits;
use crate::live_regs::LiveRegs;
use amdgpu_opcodes::op;
use amdgpu_regs::{Feature, File, Reg, RegSet, Target};

/// A write to an AGPR waits two cycles for its VGPR, so three VGPRs in turn keep a long copy moving.
const RELAYS: usize = 3;

pub(super) fn is_needed(target: &Target, dst: Reg, src: Reg) -> bool {
    dst.is_agpr() && !src.is_vgpr() && !target.has(Feature::GFX90A_INSTS)
}

pub(crate) fn needs_relay(function: &Function, inst: Inst) -> bool {
    let mut regs = function.operands(inst).iter().filter_map(|operand| operand.phys());
    matches!(function.opcode(inst), op::COPY | op::SUBREG_TO_REG)
        && regs.next().zip(regs.next()).is_some_and(|(dst, src)| is_needed(&function.target, dst, src))
}

pub(super) struct Relay {
    /// The VGPRs that the function may overwrite where they are dead, at no cost in registers.
    usable: RegSet,
    /// For the block's copies, last first: VGPRs that are dead across each.
    dead: Vec<(Inst, [Option<Reg>; RELAYS])>,
    /// The AGPRs and SGPRs whose value is also in a VGPR, or is a constant.
    origins: KnownCopies,
    whole_wave: bool,
}

impl Relay {
    pub fn if_needed(function: &Function) -> Option<Self> {
        let relayed = function.target.has(Feature::MAI_INSTS) && !function.target.has(Feature::GFX90A_INSTS);
        if !relayed || !function.all_insts().any(|inst| needs_relay(function, inst)) {
            return None;
        }
        let named: RegSet = function
            .all_insts()
            .flat_map(|inst| function.reg_operands(inst))
            .filter_map(|operand| operand.phys())
            .collect();
        let limits = Limits::of(function);
        // The two files are allocated in equal sizes.
        let end = named.end(File::Vgpr).max(named.end(File::Agpr));
        let mut usable = RegSet::EMPTY.with_range(File::Vgpr, 0..end) - limits.reserved - limits.callee_saved;
        let info = &function.info;
        info.wwm_reserved_regs.iter().chain(&info.vgpr_for_agpr_copy).for_each(|&reg| usable.remove(reg));
        let origins = KnownCopies::new(File::Agpr.capacity().into());
        Some(Self { usable, dead: Vec::new(), origins, whole_wave: false })
    }

    pub fn enter(&mut self, function: &Function, block: Block) {
        self.origins.clear();
        self.dead.clear();
        let insts = &function[block].insts;
        let Some(first) = insts.iter().position(|&inst| needs_relay(function, inst)) else { return };
        let mut live = LiveRegs::live_out(function, block);
        for &inst in insts[first..].iter().rev() {
            if needs_relay(function, inst) {
                let dead = self.usable - live.dwords();
                let mut dead = dead.iter_file(File::Vgpr);
                self.dead.push((inst, std::array::from_fn(|_| dead.next())));
            }
            live.step_back(function, inst);
        }
    }

    pub fn observe(&mut self, function: &Function, inst: Inst, position: usize) {
        self.origins.forget_written(function, inst);
        let (held, origin) = match (function.opcode(inst), function.operands(inst)) {
            (op::V_ACCVGPR_WRITE_B32_e64, &[dst, src, ..]) => (dst.phys(), Some(src)),
            (op::V_ACCVGPR_READ_B32_e64 | op::V_MOV_B32_e32, &[dst, Operand::Reg(src), ..])
                if src.reads() =>
            {
                (
                    src.phys().filter(|src| src.is_agpr() || src.file() == File::Sgpr),
                    dst.phys().map(Operand::read),
                )
            }
            _ => return,
        };
        if let Some((held, origin)) = held.zip(origin) {
            self.origins.record(held, origin, position);
        }
    }

    /// In whole-wave mode a dead VGPR is no use: other lanes may need it.
    pub fn set_whole_wave(&mut self, whole_wave: bool) {
        self.whole_wave = whole_wave;
    }

    /// The VGPR through which the copy `inst` fills `dst`. Neighbours get different ones.
    fn pick(&mut self, inst: Inst, dst: Reg, kept: Option<Reg>) -> Option<Reg> {
        if let Some(index) = self.dead.iter().rposition(|&(copy, _)| copy == inst) {
            self.dead.truncate(index + 1);
        }
        let dead = self.dead.last().filter(|&&(copy, _)| copy == inst && !self.whole_wave);
        let choices =
            kept.into_iter().chain(dead.into_iter().flat_map(|&(_, dead)| dead).flatten()).take(RELAYS);
        choices.clone().nth(usize::from(dst.index()) % choices.count().max(1))
    }
}

impl Expander<'_> {
    /// Copies an SGPR or an AGPR to the AGPR `dst`.
    #[doc(alias = "indirectCopyToAGPR")]
    pub(super) fn relay(&mut self, dst: Reg, read: Operand, whole: Option<Operand>) -> Result<()> {
        let src = self.phys(read)?;
        let Some(relay) = &mut self.relay else { return Err(self.error("the processor has no AGPRs")) };
        if let Some(origin) = relay.origins.held_by(src) {
            if let Some(vgpr) = origin.src.phys() {
                keep_alive(self.function, &self.out[origin.position..], vgpr);
            }
            self.emit(op::V_ACCVGPR_WRITE_B32_e64, &[Operand::def(dst), origin.src]);
            whole.into_iter().for_each(|whole| self.append(whole));
            return Ok(());
        }
        let Some(vgpr) = relay.pick(self.origin, dst, self.function.info.vgpr_for_agpr_copy) else {
            return Err(self.error("no VGPR is free to copy through, and vgprForAGPRCopy names none"));
        };
        // The next part of this copy must not take its value from the VGPR that is about to change.
        relay.origins.forget(vgpr);
        let opcode = if src.is_agpr() { op::V_ACCVGPR_READ_B32_e64 } else { op::V_MOV_B32_e32 };
        self.emit(opcode, &[Operand::def(vgpr), read]);
        whole.into_iter().for_each(|whole| self.append(whole));
        self.emit(
            op::V_ACCVGPR_WRITE_B32_e64,
            &[Operand::def(dst), Operand::read(vgpr).with(RegFlags::KILLED)],
        );
        Ok(())
    }
}
