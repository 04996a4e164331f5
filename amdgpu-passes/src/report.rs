//! What a run found and did.

use crate::ir::{Block, Inst, VReg};
use serde::Serialize;

/// The outcome of [`lower`](crate::lower).
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// Where the time went.
    pub seconds: Seconds,
    /// One entry for each function, in the module's order.
    pub functions: Vec<FunctionReport>,
}

/// Time spent. The library fills `lower` and `check`, summed over the functions.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Seconds {
    /// Reading MIR.
    pub read: f64,
    /// Allocation and lowering.
    pub lower: f64,
    /// Proving the result.
    pub check: f64,
    /// Writing MIR.
    pub write: f64,
}

/// A number for each register file, in dwords.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct PerFile {
    /// Scalar registers.
    pub sgprs: u16,
    /// Vector registers.
    pub vgprs: u16,
    /// Accumulator registers.
    pub agprs: u16,
}

impl PerFile {
    /// The number for `file`. Every scalar file counts as the SGPRs.
    pub fn of(mut self, file: amdgpu_regs::File) -> u16 {
        *self.of_mut(file)
    }

    /// The number for `file`, for changing.
    pub fn of_mut(&mut self, file: amdgpu_regs::File) -> &mut u16 {
        match file {
            amdgpu_regs::File::Vgpr => &mut self.vgprs,
            amdgpu_regs::File::Agpr => &mut self.agprs,
            _ => &mut self.sgprs,
        }
    }
}

/// The outcome for one function.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FunctionReport {
    /// Its symbol.
    pub name: String,
    /// The highest register that it names in each file, plus one. Those that it sets aside for scratch memory,
    /// long branches and copies into AGPRs count once its frame is lowered.
    pub registers: PerFile,
    /// The most that it may use.
    pub budget: PerFile,
    /// The most dwords live at once in the input, by the file of their class.
    pub peak_pressure: PerFile,
    /// The code that allocation added.
    pub spills: Spills,
    /// The waves per EU that its registers and LDS allow.
    pub occupancy: u32,
    /// The reasons, if [`Options::explain`](crate::Options::explain) asked for them.
    #[serde(skip)]
    pub trace: Option<Box<Trace>>,
}

/// Static counts, in dwords, of the code that allocation added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Spills {
    /// Stores to scratch memory.
    pub scratch_stores: u32,
    /// Loads from scratch memory.
    pub scratch_loads: u32,
    /// Those of the stores and loads that are inside a loop.
    pub scratch_in_loops: u32,
    /// SGPRs written to VGPR lanes.
    pub lane_stores: u32,
    /// SGPRs read back from VGPR lanes.
    pub lane_loads: u32,
    /// Copies into and out of AGPRs that stand in for scratch memory.
    pub agpr_moves: u32,
    /// Values computed again.
    pub recomputed: u32,
    /// Copies that make room or bring a value back.
    pub moves: u32,
    /// The SGPRs that have a lane or a slot.
    pub spilled_sgprs: u32,
    /// The vector registers that have a slot.
    pub spilled_vgprs: u32,
}

/// The raw facts behind a function's allocation. Ids refer to the function as it was before.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The input's instructions in the allocator's order, in which each loop is contiguous. An index
    /// into this list is a *point*.
    pub points: Vec<(Block, Inst)>,
    /// The dwords live after each point, before any spilling.
    pub pressure: Vec<PerFile>,
    /// The values, one for each dword with a life of its own.
    pub values: Vec<TracedValue>,
    /// Every instruction that allocation added.
    pub events: Vec<Event>,
    /// Why more registers are used than the most that are live at once, in the result.
    pub overhead: Overhead,
}

/// The life of one dword.
#[derive(Clone, Debug)]
pub struct TracedValue {
    /// Its virtual register.
    pub vreg: VReg,
    /// Which dword of it.
    pub dword: u16,
    /// The file of its class.
    pub file: amdgpu_regs::File,
    /// Its first definition.
    pub def: Option<Inst>,
    /// The points after which it is live.
    pub live: Vec<std::ops::Range<u32>>,
}

/// An instruction that allocation added.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// The point before which it stands.
    pub point: u32,
    /// The block in which it runs; for code on an edge, the end of the edge that is in fewer loops.
    pub block: Block,
    /// What it does.
    pub action: Action,
    /// Why it is there.
    pub cause: Cause,
    /// The value that it serves.
    pub vreg: Option<VReg>,
    /// How many dwords it moves.
    pub dwords: u16,
}

/// What an added instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Action {
    /// Puts a value aside.
    Spill(Storage),
    /// Brings it back.
    Reload(Storage),
    /// Computes it again.
    Recompute,
    /// Moves it to another register.
    Copy,
}

/// Where a spilled value waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Storage {
    /// In a lane of a VGPR.
    Lane,
    /// In an AGPR.
    Agpr,
    /// In scratch memory.
    Scratch,
}

/// Why an instruction was added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Cause {
    /// More values were live than there are registers, at this point.
    Pressure(u32),
    /// The call at this point clobbers more registers than were free.
    Call(u32),
    /// The calling convention wants the register preserved.
    CalleeSaved,
    /// A tuple needed adjacent, aligned registers.
    Tuple,
    /// An instruction needed one particular register.
    FixedRegister,
    /// The paths into a block had the value in different places.
    Join,
}

/// The registers used, itemised. The fields add up to [`FunctionReport::registers`].
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Overhead {
    /// The most that are live at once after spilling: no assignment can use fewer.
    pub bound: PerFile,
    /// Whole-wave values and the lanes of spilled SGPRs.
    pub whole_wave: PerFile,
    /// Reserved registers below the highest one used, and those up to a register that the input names.
    pub fixed: PerFile,
    /// Gaps left by alignment, and spare registers of the occupancy step spent on fewer moves and stalls.
    pub alignment: PerFile,
}
