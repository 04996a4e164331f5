//! The registers that a function may use, as LLVM 22 sees them.
//!
//! The arithmetic is that of [`Budget`]; this module feeds it a function's attributes and state.

use std::ops::{Deref, RangeInclusive};

use amdgpu_regs::{Budget, File, Reason, Reg, RegSet, Request, Reservation, Roles};

use crate::ir::{ArgumentPlace, Function, SlotKind};

/// The alignment in bytes that the stack pointer always has.
pub(crate) const STACK_ALIGNMENT: u32 = 16;

/// A function's budget, and its reserved and callee-saved registers.
///
/// It dereferences to its [`Budget`], which has `max_sgprs`, `max_vgprs`, `max_agprs`, `max_vector`, `waves`,
/// [`occupancy`](Budget::occupancy), [`sgpr_budget`](Budget::sgpr_budget) and
/// [`vector_budget`](Budget::vector_budget).
#[derive(Clone, Debug)]
pub struct Limits {
    /// The budget.
    pub budget: Budget,
    /// The registers that have a job.
    pub roles: Roles,
    /// All that allocation must leave alone: the roles, the special registers, and what is beyond the budget.
    pub reserved: RegSet,
    /// The registers that the function must restore before it returns.
    pub callee_saved: RegSet,
    static_lds: u32,
    /// Whether no other function runs in the same wave.
    is_alone: bool,
}

impl Deref for Limits {
    type Target = Budget;

    fn deref(&self) -> &Budget {
        &self.budget
    }
}

impl Limits {
    /// The limits of `function` as it is now. A malformed attribute counts as absent.
    pub fn of(function: &Function) -> Limits {
        let (info, frame) = (&function.info, &function.frame);
        let conv = function.attributes.calling_conv;
        let budget = Budget::new(&function.target, &request(function)).with_lds(info.lds_size);
        let roles = Roles {
            scratch_descriptor: info.scratch_rsrc_reg.or(Some(Reg::PRIVATE_RSRC_REG)),
            stack_pointer: info.stack_ptr_offset_reg.or(Some(Reg::SP_REG)),
            frame_pointer: frame_pointer(function).or(Some(Reg::FP_REG)),
            base_pointer: realigns_stack(function).then_some(Reg::BASE_POINTER),
            long_branch: info.long_branch_reserved_reg,
            exec_copy: info.sgpr_for_exec_copy,
            agpr_copy: info.vgpr_for_agpr_copy,
            whole_wave: RegSet::of(&info.wwm_reserved_regs),
        };
        let mut callee_saved = *function.target.callee_saved(conv);
        if info.skips_callee_saves {
            callee_saved &=
                RegSet::of(&[Reg::RETURN_ADDRESS, Reg::STACK_POINTER, Reg::FRAME_POINTER, Reg::BASE_POINTER]);
        }
        let is_alone = conv.is_entry() && !frame.has_calls && !frame.has_tail_call;
        Limits {
            reserved: budget.reserved(&roles),
            budget,
            roles,
            callee_saved,
            static_lds: info.lds_size,
            is_alone,
        }
    }

    /// The limits with occupancy judged for work-groups that get so many more bytes of LDS at launch.
    #[must_use]
    pub fn with_dynamic_lds(self, bytes: u32) -> Limits {
        Limits { budget: self.budget.with_lds(self.static_lds.saturating_add(bytes)), ..self }
    }

    /// The counts of AGPRs that a split of the vector registers may set aside.
    ///
    /// All functions in a wave share one split, so only an entry function without calls has a choice.
    pub fn agpr_range(&self) -> RangeInclusive<u16> {
        if self.is_alone { self.budget.agpr_range() } else { self.max_agprs..=self.max_agprs }
    }

    /// The limits with a unified file split anew: at least `agprs` AGPRs, as far as
    /// [`agpr_range`](Limits::agpr_range) allows, and VGPRs for the rest.
    #[must_use]
    pub fn with_agprs(self, agprs: u16) -> Limits {
        let budget = if self.is_alone { self.budget.with_agprs(agprs) } else { self.budget };
        Limits { reserved: budget.reserved(&self.roles), budget, ..self }
    }

    /// Makes the split of these limits that of `function`, by its `amdgpu-agpr-alloc` attribute.
    ///
    /// llc works out the reserved registers again when it resumes. With another split than the allocator's
    /// it would reject `renamable` on registers in use, and take spare ones from beyond the allocator's.
    pub fn record_split(&self, function: &mut Function) {
        let old = Budget::new(&function.target, &request(function));
        if (old.max_vgprs, old.max_agprs) != (self.max_vgprs, self.max_agprs) {
            let least = self.max_agprs - self.max_agprs % function.target.hardware().agpr_offset_granule;
            let least = if self.max_vgprs == 0 { self.max_agprs } else { least };
            function.attributes.set(Request::AGPR_ATTRIBUTE, format!("{least},{}", self.max_agprs));
        }
    }

    /// Why `reg` is reserved, if it is.
    pub fn why_reserved(&self, reg: Reg) -> Option<Reason> {
        self.budget.why_reserved(&self.roles, reg)
    }

    /// Everything that is reserved, with the reasons.
    pub fn reservations(&self) -> impl Iterator<Item = Reservation> {
        self.budget.reservations(&self.roles)
    }
}

/// Whether the prologue must align the stack further, and so keeps the old pointer in [`Reg::BASE_POINTER`].
/// An entry or chain function starts at the bottom of the stack, which has any alignment.
#[doc(alias = "shouldRealignStack", alias = "hasBasePointer")]
pub fn realigns_stack(function: &Function) -> bool {
    let attributes = &function.attributes;
    if attributes.calling_conv.is_entry() || attributes.calling_conv.is_chain() {
        return false;
    }
    let forces = |(key, _): &(String, String)| key == "stackrealign" || key.starts_with("alignstack");
    function.frame.max_align > STACK_ALIGNMENT
        || attributes.pairs.iter().any(forces) && attributes.get("no-realign-stack").is_none()
}

/// Whether the stack pointer moves by amounts that are known only at run time.
pub(crate) fn has_dynamic_objects(function: &Function) -> bool {
    function.frame.objects.values().any(|object| object.kind == SlotKind::VariableSized)
}

/// The register that is set aside for the frame pointer. Dynamic objects need one, stated or not.
pub(crate) fn frame_pointer(function: &Function) -> Option<Reg> {
    function.info.frame_offset_reg.or_else(|| has_dynamic_objects(function).then_some(Reg::FRAME_POINTER))
}

fn request(function: &Function) -> Request {
    let mut request = Request::new(function.attributes.calling_conv);
    for (key, value) in &function.attributes.pairs {
        // llc refuses a malformed value long before it writes MIR.
        let _ = request.set_attribute(key, value);
    }
    if request.sgprs.is_some() {
        request.preloaded_sgprs = preloaded_sgprs(function);
    }
    request
}

fn preloaded_sgprs(function: &Function) -> u16 {
    let sgprs = function.info.arguments.iter().filter_map(|argument| match argument.place {
        ArgumentPlace::Reg(reg) if reg.file() == File::Sgpr => Some(reg),
        _ => None,
    });
    match function.attributes.calling_conv {
        // A kernel's are packed from s0, with any padding and preloaded arguments among them.
        conv if conv.is_kernel() => sgprs.map(Reg::end).max().unwrap_or(0),
        conv if conv.is_entry() => sgprs.map(Reg::dwords).sum(),
        _ => 0,
    }
}
