//! Which physical registers are live, to the 16-bit half.
//!
//! Liveness is the wave's: a vector write ends the old value although inactive lanes keep it. A
//! register that is not live here may take ordinary writes, but not whole-wave ones.

use crate::cfg::Cfg;
use crate::ir::{Block, EntityRef, Function, Inst, LiveIn, Operand};
use amdgpu_regs::{File, Reg, RegSet};

/// The registers that are live at one point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "LivePhysRegs", alias = "LiveRegUnits")]
pub struct LiveRegs {
    low: RegSet,
    high: RegSet,
}

impl LiveRegs {
    /// The registers that `block` lists as live on entry.
    pub fn live_in(function: &Function, block: Block) -> Self {
        let mut live = Self::default();
        live.insert_listed(&function[block].live_ins);
        live
    }

    /// The registers that the successors of `block` list. A return has none: its operands name the
    /// results, and callee-saved registers are left to the caller of this function.
    pub fn live_out(function: &Function, block: Block) -> Self {
        let mut live = Self::default();
        for edge in &function[block].succs {
            live.insert_listed(&function[edge.to].live_ins);
        }
        live
    }

    fn insert_listed(&mut self, live_ins: &[LiveIn]) {
        live_ins.iter().flat_map(|&live_in| live_parts(live_in)).for_each(|part| self.insert(part));
    }

    /// Makes `reg` live.
    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        if !reg.is_hi16() {
            self.low.insert(reg);
        }
        if reg.is_hi16() || !reg.is_half() {
            self.high.insert(reg);
        }
    }

    /// Makes `reg` dead. The other half of a dword stays as it is.
    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        if !reg.is_hi16() {
            self.low.remove(reg);
        }
        if reg.is_hi16() || !reg.is_half() {
            self.high.remove(reg);
        }
    }

    /// Whether any part of `reg` is live.
    #[inline]
    pub fn overlaps(&self, reg: Reg) -> bool {
        match (reg.is_half(), reg.is_hi16()) {
            (true, true) => self.high.overlaps(reg),
            (true, false) => self.low.overlaps(reg),
            (false, _) => self.low.overlaps(reg) || self.high.overlaps(reg),
        }
    }

    /// The dwords of which either half is live.
    pub fn dwords(&self) -> RegSet {
        self.low | self.high
    }

    /// Moves the point from after `inst` to before it.
    #[inline]
    #[doc(alias = "stepBackward")]
    pub fn step_back(&mut self, function: &Function, inst: Inst) {
        self.remove_written(function, inst);
        self.insert_read(function, inst);
    }

    /// Makes dead what `inst` writes, and what it clobbers if it is a call.
    #[inline]
    pub fn remove_written(&mut self, function: &Function, inst: Inst) {
        for &operand in function.operands(inst) {
            match operand {
                Operand::Reg(operand) if operand.is_def() => {
                    if let Some(reg) = operand.phys() {
                        self.remove(reg);
                    }
                }
                Operand::Mask(_) | Operand::CustomMask(_) => {
                    let preserved = function.preserved_by(operand).unwrap_or_default();
                    self.low &= preserved;
                    self.high &= preserved;
                }
                _ => {}
            }
        }
    }

    /// Makes live what `inst` reads.
    #[inline]
    pub fn insert_read(&mut self, function: &Function, inst: Inst) {
        if !function.opcode(inst).is_debug() {
            let read = function.reg_operands(inst).filter(|operand| operand.reads());
            read.filter_map(|operand| operand.phys()).for_each(|reg| self.insert(reg));
        }
    }

    /// The live registers that are not `reserved`, as a block lists them.
    ///
    /// In wave64, scalar registers are listed in aligned pairs where both are live: LLVM's passes
    /// look a lane mask up by its exact name.
    pub fn to_live_ins(&self, function: &Function, reserved: &RegSet) -> Vec<LiveIn> {
        let tracked = !RegSet::EMPTY.with_range(File::Special, 0..File::Special.capacity())
            | RegSet::of(&[Reg::VCC, Reg::M0]);
        let listed = self.dwords() & ((tracked - *reserved) | RegSet::of(&[Reg::SCC]));
        let whole = listed & self.low & self.high;
        let in_pairs = !function.target.is_wave32();
        let mut live_ins =
            Vec::with_capacity(File::ALL.iter().map(|&file| usize::from(listed.count(file))).sum());
        for reg in listed.iter() {
            let pair = Reg::new(reg.file(), reg.index() & !1, 2);
            if in_pairs && (reg.file() == File::Sgpr || pair == Reg::VCC) && whole.contains(pair) {
                live_ins.extend((reg.index() == pair.index()).then(|| LiveIn::from(pair)));
            } else if whole.contains(reg) || !reg.is_vgpr() {
                live_ins.push(reg.into());
            } else {
                live_ins.push(if self.low.contains(reg) { reg.lo16() } else { reg.hi16() }.into());
            }
        }
        live_ins
    }
}

/// The register itself, or those of its halves that the lane mask names.
fn live_parts(LiveIn { reg, lanes }: LiveIn) -> impl Iterator<Item = Reg> {
    let whole = reg.is_half() || u32::from(reg.halves()) <= lanes.trailing_ones();
    let halves = (0..if whole { 0 } else { reg.halves().min(64) }).filter(move |half| lanes >> half & 1 == 1);
    let halves = halves.map(move |half| Reg::from_halves(reg.file(), reg.first_half() + half, 1));
    whole.then_some(reg).into_iter().chain(halves)
}

/// Whether a part of `reg` may be read at or after `position` in `block` before it is written.
/// It looks forwards, so it is cheap near the end of a block.
pub fn is_live_at(function: &Function, block: Block, position: usize, reg: Reg) -> bool {
    for &inst in function[block].insts.iter().skip(position) {
        if function.reads(inst, reg) && !function.opcode(inst).is_debug() {
            return true;
        }
        let mut written = function.reg_operands(inst).filter(|operand| operand.is_def());
        if written.any(|operand| operand.phys().is_some_and(|written| written.contains(reg))) {
            return false;
        }
    }
    let listed = function[block].succs.iter().flat_map(|edge| &function[edge.to].live_ins);
    listed
        .filter(|live_in| live_in.reg.overlaps(reg))
        .flat_map(|&live_in| live_parts(live_in))
        .any(|part| part.overlaps(reg))
}

/// Replaces each block's live-in list by the registers that are really live there, less `reserved`.
/// The entry block also keeps what it lists, since arguments arrive whether or not they are read.
#[doc(alias = "fullyRecomputeLiveIns")]
pub fn recompute_live_ins(function: &mut Function, reserved: &RegSet) {
    let everything = LiveRegs { low: !RegSet::EMPTY, high: !RegSet::EMPTY };
    let mut live_in = vec![LiveRegs::default(); function.blocks.len()];
    let mut unwritten = vec![everything; function.blocks.len()];
    for &block in &function.layout {
        let (read, kept) = (&mut live_in[block.index()], &mut unwritten[block.index()]);
        let has_successors = !function[block].succs.is_empty();
        for &inst in function[block].insts.iter().rev() {
            read.step_back(function, inst);
            if has_successors {
                kept.remove_written(function, inst);
            }
        }
    }

    let cfg = Cfg::new(function);
    let unreachable = function.layout.iter().filter(|&&block| cfg.rank(block).is_none());
    let order: Vec<Block> = cfg.order().iter().rev().chain(unreachable).copied().collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &order {
            let (mut live, kept) = (live_in[block.index()], &unwritten[block.index()]);
            for edge in &function[block].succs {
                live.low |= live_in[edge.to.index()].low & kept.low;
                live.high |= live_in[edge.to.index()].high & kept.high;
            }
            if live != live_in[block.index()] {
                live_in[block.index()] = live;
                changed = true;
            }
        }
    }

    for block in order {
        let live = &mut live_in[block.index()];
        if function.layout.first() == Some(&block) {
            let arguments = function[block].live_ins.iter().flat_map(|&argument| live_parts(argument));
            arguments.for_each(|part| live.remove(part));
            let others = live.to_live_ins(function, reserved);
            function[block].live_ins.extend(others);
        } else {
            function[block].live_ins = live.to_live_ins(function, reserved);
        }
    }
}
