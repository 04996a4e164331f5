//! Stack frames: spill code, frame indices, prologues and epilogues.
//!
//! [`lower_frame`] **needs** allocated code with complete live-in lists, in which the callee-saved
//! SGPRs and the return address are already saved. It **guarantees** that no frame index, spill pseudo
//! or call-sequence marker is left, and that the function keeps to its calling convention. It never
//! runs out of registers: each temporary has a fallback that needs none.
//!
//! [`share_slots`] goes before it, and [`allocate_frame_bases`] before register allocation.

mod access;
mod address;
mod base_registers;
mod cfi;
mod emitter;
mod entry;
mod frame_index;
mod hand_over;
mod lanes;
mod layout;
mod lifetimes;
mod pointers;
mod prologue;
mod reserved;
mod rewrite;
mod saves;
mod scalar_spill;
mod share_slots;
mod survey;
mod vector_spill;

pub use base_registers::{
    allocate_frame_bases, folded_offset, is_frame_offset_legal, materialize_frame_base, needs_frame_base,
    resolve_frame_index,
};
pub use hand_over::hand_over_slots;
pub use lanes::{SpillLane, spill_sgprs_to_lanes};
pub(crate) use layout::has_objects;
pub use pointers::frame_register;
pub use saves::first_use_cost;
pub use share_slots::share_slots;
pub(crate) use survey::Survey;

use crate::Result;
use crate::ir::{Function, Inst, SlotKind};
use crate::limits::Limits;
use amdgpu_regs::{File, RegSet};
use emitter::Emitter;
use pointers::Pointers;
use saves::Saves;

/// How frames are lowered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether to describe the frame and the saved registers to unwinders, with `CFI_INSTRUCTION`s.
    #[doc(alias = "isCFISavedRegsSpillEnabled")]
    pub cfi: bool,
    /// Whether to act as if no register were ever free in the function's body, which forces the fallbacks.
    pub no_free_registers: bool,
}

/// What [`lower_frame`] made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameSummary {
    /// The scratch bytes for each lane, with the padding of a realigned frame.
    pub bytes: u32,
    /// The vector registers that the prologue saves in memory.
    pub saved_vectors: u32,
}

/// Lays out the frame of `function`, and writes its spill code, its prologue and its epilogues.
#[doc(alias = "PrologEpilogInserter", alias = "eliminateFrameIndex")]
pub fn lower_frame(function: &mut Function, options: &Options) -> Result<FrameSummary> {
    lower_sifted_frame(function, options, None)
}

/// Likewise. If the function has no stack object, only the instructions in `suspects` can need a frame.
pub(crate) fn lower_sifted_frame(
    function: &mut Function,
    options: &Options,
    suspects: Option<&[Inst]>,
) -> Result<FrameSummary> {
    if function.frame.callee_saved_info_valid && function.frame.max_call_frame_size.is_some() {
        return Err(function.error("the frame is already lowered"));
    }
    if function.layout.is_empty() {
        return Ok(FrameSummary::default());
    }
    if entry::is_frameless(function, suspects) {
        entry::finish_frameless(function, options)?;
        return Ok(FrameSummary::default());
    }
    build_frame(function, options)
}

#[inline(never)]
fn build_frame(function: &mut Function, options: &Options) -> Result<FrameSummary> {
    pointers::state_frame_pointer(function);
    let mut survey = Survey::of(function);
    if let Some(inst) = survey.unallocated {
        return Err(function.error_at(
            inst,
            "frames are lowered after register allocation, but this has a virtual register",
        ));
    }
    for (object, &uses) in function.frame.objects.values_mut().zip(&survey.slot_uses) {
        if object.kind == SlotKind::Spill && uses == 0 {
            object.kind = SlotKind::Dead;
        }
    }
    function.frame.has_calls |= survey.has_calls;
    let used =
        function.frame.objects.values().filter(|object| object.kind != SlotKind::Dead && !object.fixed);
    function.frame.max_align = used.map(|object| object.align).fold(function.frame.max_align, u32::max);

    let limits = Limits::of(function);
    let mut allocatable = crate::calls::registers_of(function) - limits.reserved;
    reserved::lower_reserved_registers(function, &mut survey, &mut allocatable);
    let (saves, pointers) = Saves::plan(function, &survey, &mut allocatable, options)?;
    // Spill pseudos name the stack pointer whether or not it has a value.
    pointers.idle_stack_pointer.inspect(|&reg| survey.named.remove(reg));
    let emergency = layout::lay_out(function, &survey, &saves)?;

    let usable = temporaries(function, &survey, &saves, &pointers, &limits, allocatable);
    let mut emitter = Emitter::new(function, &pointers, usable, emergency, *options);
    emitter.sgpr_count = survey.named.end(File::Sgpr);
    rewrite::rewrite_body(&mut emitter, &survey.frame_blocks)?;
    if emitter.function.attributes.calling_conv.is_entry() {
        entry::emit_entry_prologue(&mut emitter, &survey)?;
    } else {
        prologue::emit_prologue_and_epilogues(&mut emitter, &saves, &survey)?;
    }
    function.frame.callee_saved_info_valid = true;
    Ok(FrameSummary { bytes: function.frame.stack_size, saved_vectors: saves.vectors_in_memory() })
}

/// The registers that may hold a temporary wherever they are dead: those that the caller won't miss
/// and that cost no wave. They are always physical, found from liveness where one is needed.
#[doc(alias = "requiresRegisterScavenging", alias = "requiresFrameIndexScavenging")]
#[doc(alias = "requiresFrameIndexReplacementScavenging")]
fn temporaries(
    function: &Function,
    survey: &Survey,
    saves: &Saves,
    pointers: &Pointers,
    limits: &Limits,
    allocatable: RegSet,
) -> RegSet {
    let [sgprs, vgprs, agprs] = [File::Sgpr, File::Vgpr, File::Agpr].map(|file| survey.named.end(file));
    let granule = function.target.hardware().vgpr_granule;
    let waves = |vgprs| limits.occupancy(sgprs, vgprs, agprs);
    let spare = (1..=granule).take_while(|more| waves(vgprs + more) == waves(vgprs)).count() as u16;

    let mut usable = allocatable - crate::calls::promised(function);
    if function.info.is_whole_wave_function {
        usable = usable.only(File::Sgpr);
    }
    usable |= saves.restored_vectors() & allocatable;
    usable.remove_range(File::Vgpr, vgprs + spare..File::Vgpr.capacity());
    usable.extend(pointers.idle_stack_pointer);
    usable
}
