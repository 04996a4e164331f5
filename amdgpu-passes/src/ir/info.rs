//! What a function's declaration and its AMDGPU state say.

use super::Text;
use amdgpu_regs::{CallingConv, Reg};

pub use amdgpu_regs::Os;

/// The declaration of a function in LLVM IR.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    /// The runtime.
    pub os: Os,
    /// The calling convention.
    pub calling_conv: CallingConv,
    /// Whether its linkage is `internal` or `private`.
    pub local: bool,
    /// Whether the linker may take another definition in its place, as with `weak` or `linkonce_odr`.
    pub replaceable: bool,
    /// Whether the module uses it other than as the callee of a call.
    pub address_taken: bool,
    /// Its attributes as keys and values, such as `amdgpu-waves-per-eu` and `2,4`, or `norecurse` and nothing.
    pub pairs: Vec<(String, String)>,
}

impl Attributes {
    /// The value of the attribute `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// Adds or replaces the attribute `key`.
    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        match self.pairs.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = value.into(),
            None => self.pairs.push((key.into(), value.into())),
        }
    }
}

/// Where an input from the hardware or the caller arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentPlace {
    /// In a register.
    Reg(Reg),
    /// On the stack, at this offset.
    Stack(u32),
}

/// One entry of MIR's `argumentInfo`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// MIR's name for it, such as `privateSegmentBuffer`.
    pub name: String,
    /// Where it arrives.
    pub place: ArgumentPlace,
    /// The bits it takes, if it shares its place.
    pub mask: Option<u32>,
}

/// MIR's `machineFunctionInfo`. The fields have its names.
#[derive(Clone, Debug, Default)]
pub struct MachineInfo {
    /// The size of a kernel's declared arguments in bytes.
    pub explicit_kern_arg_size: u32,
    /// Their largest alignment; 0 if unknown.
    pub max_kern_arg_align: u32,
    /// The static LDS size in bytes.
    pub lds_size: u32,
    /// Whether the hardware starts the function: a kernel or a shader.
    pub is_entry_function: bool,
    /// Whether it is entered by a chain call.
    pub is_chain_function: bool,
    /// Whether it runs with all lanes on.
    pub is_whole_wave_function: bool,
    /// Whether it starts with `llvm.amdgcn.init.whole.wave`.
    pub has_init_whole_wave: bool,
    /// Whether every caller knows what it clobbers, so that it keeps only the return address and the
    /// stack, frame and base pointers. Not part of MIR.
    pub skips_callee_saves: bool,
    /// Whether it returns nothing.
    pub returns_void: bool,
    /// Whether it has spilled a scalar register.
    pub has_spilled_sgprs: bool,
    /// Whether it has spilled a vector register.
    pub has_spilled_vgprs: bool,
    /// The SGPRs that the hardware fills at launch.
    pub num_wave_dispatch_sgprs: u32,
    /// The VGPRs that the hardware fills at launch.
    pub num_wave_dispatch_vgprs: u32,
    /// The scratch buffer descriptor; `None` for MIR's placeholder.
    pub scratch_rsrc_reg: Option<Reg>,
    /// The frame pointer; `None` for MIR's placeholder.
    pub frame_offset_reg: Option<Reg>,
    /// The stack pointer; `None` for MIR's placeholder.
    pub stack_ptr_offset_reg: Option<Reg>,
    /// The size of its own stack arguments.
    pub bytes_in_stack_arg_area: u32,
    /// The inputs from the hardware or the caller.
    pub arguments: Vec<Argument>,
    /// The waves per EU that the scheduler aimed for; 0 if unknown.
    pub occupancy: u32,
    /// The VGPRs whose lanes hold callee-saved SGPRs.
    pub spill_phys_vgprs: Vec<Reg>,
    /// The VGPRs whose inactive lanes the function writes.
    pub wwm_reserved_regs: Vec<Reg>,
    /// The stack object in which a later pass may put a register aside: MIR's `scavengeFI`.
    pub emergency_slot: Option<super::Slot>,
    /// The VGPR kept free for copies between AGPRs.
    pub vgpr_for_agpr_copy: Option<Reg>,
    /// The SGPRs kept free for saving EXEC.
    pub sgpr_for_exec_copy: Option<Reg>,
    /// The SGPRs kept free for long branches.
    pub long_branch_reserved_reg: Option<Reg>,
    /// The VGPRs in a dynamically allocated block; 0 if VGPRs are static.
    pub dynamic_vgpr_block_size: u32,
    /// The scratch bytes kept for saving dynamic VGPRs.
    pub scratch_reserved_for_dynamic_vgprs: u32,
    /// The SGPRs that hold preloaded kernel arguments.
    pub num_kernarg_preload_sgprs: u32,
    /// The lines that pass through, such as `mode`.
    pub other_keys: Text,
}

impl MachineInfo {
    /// The register in which the input called `name` arrives.
    pub fn argument_reg(&self, name: &str) -> Option<Reg> {
        match self.arguments.iter().find(|argument| argument.name == name)?.place {
            ArgumentPlace::Reg(reg) => Some(reg),
            ArgumentPlace::Stack(_) => None,
        }
    }
}
