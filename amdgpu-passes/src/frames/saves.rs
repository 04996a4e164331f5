//! Decides which registers a callable function saves for its caller, and where.

use super::Options;
use super::lanes::{SpillLane, free_lanes};
use super::layout::has_objects;
use super::pointers::{Pointers, is_bottom_of_stack};
use super::survey::{Survey, lowest};
use super::vector_spill::widest_access;
use crate::Result;
use crate::calls::{callee_saved, promised, registers_of};
use crate::ir::{Function, Slot};
use crate::limits::realigns_stack;
use amdgpu_regs::{Feature, File, Reg, RegSet};

/// What it costs `function` to write `reg` at all, in instructions of its entry block. For a
/// callee-saved register that is more than the save and the restore, since those wait for memory.
#[doc(alias = "getCSRFirstUseCost")]
pub fn first_use_cost(function: &Function, reg: Reg) -> u32 {
    const PER_DWORD: u32 = 27;
    let saved = callee_saved(function);
    reg.each_dword().filter(|&dword| saved.contains(dword)).count() as u32 * PER_DWORD
}

/// Where the active lanes of a callee-saved vector register wait.
#[derive(Clone, Copy, Debug)]
pub(super) enum VectorHome {
    Memory(Slot),
    /// An unused register of the other vector file.
    Register(Reg),
    /// Memory, by one block access that moves the registers of the tuple whose bit is set.
    Block(Slot, u32),
}

/// Where a scalar register waits.
#[derive(Clone, Copy, Debug)]
pub(super) enum ScalarHome {
    Register(Reg),
    Lane(SpillLane),
    Memory(Slot),
}

#[derive(Debug, Default)]
pub(super) struct Saves {
    /// The whole-wave registers whose active lanes the function may clobber.
    pub inactive_lanes: Vec<(Reg, Slot)>,
    /// The whole-wave registers that are callee-saved.
    pub all_lanes: Vec<(Reg, Slot)>,
    pub vectors: Vec<(Reg, VectorHome)>,
    /// The pointers and the other reserved SGPRs. The allocator has saved those that it gave out.
    pub scalars: Vec<(Reg, ScalarHome)>,
    /// The unreserved registers that the prologue fills for the length of the function.
    pub live_throughout: Vec<Reg>,
}

impl Saves {
    /// Makes the slots for the saves, and takes the registers for them out of `allocatable`.
    #[doc(alias = "determineCalleeSaves")]
    pub fn plan(
        function: &mut Function,
        survey: &Survey,
        allocatable: &mut RegSet,
        options: &Options,
    ) -> Result<(Self, Pointers)> {
        let mut saves = Self::default();
        let conv = function.attributes.calling_conv;
        let returns =
            !conv.is_entry() && !survey.exits.is_empty() && function.attributes.get("naked").is_none();
        let untouched = *allocatable - survey.named - survey.call_clobbered;
        let mut spare = untouched - promised(function);
        let mut scalars = Vec::new();
        if returns {
            saves.plan_vectors(function, survey, &mut spare);
            let reserved = [function.info.sgpr_for_exec_copy, function.info.long_branch_reserved_reg];
            let kept = callee_saved(function);
            scalars.extend(
                reserved.into_iter().flatten().flat_map(Reg::each_dword).filter(|&reg| kept.contains(reg)),
            );
        }

        let mut lanes = None;
        let mut save_scalar = |saves: &mut Self, function: &mut Function, spare: &mut RegSet, reg: Reg| {
            let home = if let Some(copy) = saves.claim(spare, File::Sgpr) {
                ScalarHome::Register(copy)
            } else if let Some(lane) = lanes.get_or_insert_with(|| free_lanes(function, survey)).pop() {
                ScalarHome::Lane(lane)
            } else {
                ScalarHome::Memory(function.frame.new_spill_slot(1))
            };
            saves.scalars.push((reg, home));
        };
        scalars.into_iter().for_each(|reg| save_scalar(&mut saves, function, &mut spare, reg));

        let mut pointers = Pointers::of(function, survey, has_objects(function))?;
        if realigns_stack(function) {
            // The graphics convention lets a callee clobber the usual base pointer.
            let is_lost = (survey.call_clobbered | survey.written).contains(Reg::BASE_POINTER);
            let is_taken = survey.written.contains(Reg::BASE_POINTER);
            let mut others = untouched - RegSet::from_iter(saves.live_throughout.iter().copied());
            others.remove(Reg::RETURN_ADDRESS);
            let wants_other = is_taken || is_lost && !options.no_free_registers;
            let other = wants_other.then(|| saves.claim(&mut others, File::Sgpr)).flatten();
            let base = other.or((!is_taken).then_some(Reg::BASE_POINTER));
            let base = base.ok_or_else(|| {
                function.error("it writes the base pointer, and leaves no other SGPR for it")
            })?;
            spare.remove(base);
            pointers.base = Some(base);
        }
        if returns && !is_bottom_of_stack(function) {
            for pointer in [pointers.frame, pointers.base].into_iter().flatten() {
                save_scalar(&mut saves, function, &mut spare, pointer);
            }
        }
        saves.live_throughout.iter().for_each(|&reg| allocatable.remove(reg));
        Ok((saves, pointers))
    }

    fn plan_vectors(&mut self, function: &mut Function, survey: &Survey, spare: &mut RegSet) {
        let changed = (survey.written | survey.call_clobbered) & registers_of(function);
        let changed = changed - changed.only(File::Sgpr);
        let kept = callee_saved(function) - survey.results;

        let mut whole_wave =
            RegSet::from_iter(function.info.wwm_reserved_regs.iter().copied()) & survey.written;
        if function.info.is_whole_wave_function {
            whole_wave |= changed.only(File::Vgpr) | (changed & survey.written);
        }
        if function.attributes.calling_conv.is_chain() {
            let matters = |reg: &Reg| !function.info.has_init_whole_wave && !reg.is_chain_scratch();
            whole_wave = whole_wave.iter().filter(matters).collect();
        }
        self.inactive_lanes = slots_for(function, whole_wave - kept);
        self.all_lanes = slots_for(function, whole_wave & kept);

        let mut rest = (changed & kept) - whole_wave;
        if function.target.has(Feature::MAI_INSTS) && !function.info.is_whole_wave_function {
            for reg in rest.clone().iter() {
                if let Some(home) = self.claim(spare, if reg.is_vgpr() { File::Agpr } else { File::Vgpr }) {
                    self.vectors.push((reg, VectorHome::Register(home)));
                    rest.remove(reg);
                }
            }
        }
        if function.target.has(Feature::BLOCK_VGPR_CSR) {
            let dwords = function.target.class(function.target.block_op_class()).dwords();
            while let Some(first) = lowest(&rest, File::Vgpr, 1) {
                let start = first.index().min(function.target.addressable(File::Vgpr) - dwords);
                let block = Reg::new(
                    File::Vgpr,
                    start - start % function.target.tuple_alignment(File::Vgpr, dwords),
                    dwords,
                );
                let mask = block
                    .each_dword()
                    .rev()
                    .fold(0u32, |mask, reg| mask << 1 | u32::from(rest.contains(reg)));
                let slot = function.frame.new_spill_slot(mask.ilog2() + 1);
                self.vectors.push((block, VectorHome::Block(slot, mask)));
                rest.remove(block);
            }
        }
        for (reg, slot) in slots_for(function, rest) {
            function.frame.objects[slot].callee_saved = Some(reg);
            self.vectors.push((reg, VectorHome::Memory(slot)));
        }
    }

    /// Takes the lowest register of `file` in `spare` for the length of the function.
    fn claim(&mut self, spare: &mut RegSet, file: File) -> Option<Reg> {
        let reg = lowest(spare, file, 1)?;
        spare.remove(reg);
        self.live_throughout.push(reg);
        Some(reg)
    }

    /// The slots of the saves, each with the vector registers that it holds.
    pub fn slots(&self) -> impl Iterator<Item = (Slot, u32)> + '_ {
        let whole_wave =
            self.inactive_lanes.iter().chain(&self.all_lanes).map(|&(reg, slot)| (slot, reg.dwords().into()));
        let vectors = self.vectors.iter().filter_map(|&(reg, home)| match home {
            VectorHome::Memory(slot) => Some((slot, reg.dwords().into())),
            VectorHome::Block(slot, mask) => Some((slot, mask.count_ones())),
            VectorHome::Register(_) => None,
        });
        let scalars = self.scalars.iter().filter_map(|&(_, home)| match home {
            ScalarHome::Memory(slot) => Some((slot, 0)),
            _ => None,
        });
        whole_wave.chain(vectors).chain(scalars)
    }

    pub fn vectors_in_memory(&self) -> u32 {
        self.slots().map(|(_, dwords)| dwords).sum()
    }

    /// The vector registers that the epilogue restores, in the lanes that matter.
    pub fn restored_vectors(&self) -> RegSet {
        let mut restored =
            RegSet::from_iter(self.inactive_lanes.iter().chain(&self.all_lanes).map(|&(reg, _)| reg));
        for &(reg, home) in &self.vectors {
            match home {
                VectorHome::Block(_, mask) => restored.extend(block_members(reg, mask)),
                _ => restored.insert(reg),
            }
        }
        restored
    }
}

/// The registers that a block access with `mask` moves.
pub(super) fn block_members(block: Reg, mask: u32) -> impl Iterator<Item = Reg> {
    block.each_dword().enumerate().filter(move |(bit, _)| mask >> bit & 1 == 1).map(|(_, reg)| reg)
}

/// Groups `regs` into tuples that one access moves, and makes a slot for each.
fn slots_for(function: &mut Function, regs: RegSet) -> Vec<(Reg, Slot)> {
    let mut tuples: Vec<Reg> = Vec::new();
    for reg in regs.iter() {
        match tuples.last_mut().filter(|last| last.file() == reg.file() && last.end() == reg.index()) {
            Some(last) if last.dwords() < widest_access(&function.target, *last) => {
                *last = Reg::new(last.file(), last.index(), last.dwords() + 1);
            }
            _ => tuples.push(reg),
        }
    }
    tuples.into_iter().map(|reg| (reg, function.frame.new_spill_slot(reg.dwords().into()))).collect()
}
