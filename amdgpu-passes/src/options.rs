//! What a caller can ask of the pipeline.

use crate::ir::VReg;
use amdgpu_regs::{File, Reg};

/// How far [`lower`](crate::lower) goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// Registers are allocated; spills are still pseudo instructions and there is no frame.
    Regalloc,
    /// The frame and the spill code are real. Copies and late branches are left for the caller,
    /// who may still move code.
    #[default]
    Full,
    /// Copies and late branches are lowered too: for a caller whose block order is final.
    Final,
}

/// The settings of a run.
#[derive(Clone, Debug)]
pub struct Options {
    /// How far to go.
    pub exit: Exit,
    /// Whether to prove the result. On by default.
    pub check: bool,
    /// The waves per EU to reach, spilling if need be.
    pub occupancy: Option<u32>,
    /// The bytes of LDS that each workgroup is given at launch, beyond what the IR declares.
    pub dynamic_lds: u32,
    /// The spills that are an error.
    pub deny: Deny,
    /// Wishes about where single values go.
    pub directives: Vec<Directive>,
    /// Whether to record the [`Trace`](crate::report::Trace) of each function.
    pub explain: bool,
    /// Whether to describe each frame to unwinders, with call-frame information.
    pub cfi: bool,
    /// Ways to force the allocator's fallbacks.
    pub stress: Stress,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            exit: Exit::default(),
            check: true,
            occupancy: None,
            dynamic_lds: 0,
            deny: Deny::default(),
            directives: Vec::new(),
            explain: false,
            cfi: false,
            stress: Stress::default(),
        }
    }
}

/// Which spills to scratch memory are an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Deny {
    /// None.
    #[default]
    Nothing,
    /// Those inside a loop.
    LoopSpills,
    /// All.
    Spills,
}

/// A wish about one virtual register.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Directive {
    /// The function that has the register; `None` for every function.
    pub function: Option<String>,
    /// The register.
    pub value: VReg,
    /// The wish.
    pub wish: Wish,
}

/// Where a value should be, or should not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    /// In this register for all its life; an error if that can't be.
    Pin(Reg),
    /// In this file for all its life, and never spilled; an error if that can't be.
    PinFile(File),
    /// In this register, if that costs nothing.
    Hint(Reg),
    /// In no register that this other value has, if that costs nothing.
    AntiHint(VReg),
}

/// Settings that make ordinary functions take the allocator's rare paths. They are for tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stress {
    /// Allocate no SGPR at or above this index.
    pub sgprs: Option<u16>,
    /// Allocate no VGPR at or above this index.
    pub vgprs: Option<u16>,
    /// Allocate no AGPR at or above this index.
    pub agprs: Option<u16>,
    /// Plan no register ahead, so that every tuple is placed by moving what is in its way.
    pub no_plan: bool,
    /// Lay out the whole file again for each tuple that is not in place.
    pub no_easy_placement: bool,
    /// Spill SGPRs to memory, as if no VGPR were free for lanes.
    pub no_lanes: bool,
    /// Spill in place of recomputing.
    pub no_recompute: bool,
    /// Lower frames as if no register were ever free for a temporary.
    pub no_temporaries: bool,
}
