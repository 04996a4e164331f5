//! What a function receives, and the registers that its calling convention sets aside.

use crate::Result;
use crate::ir::{Argument, ArgumentPlace, Attributes, Function, Os};
use crate::limits::Limits;
use amdgpu_regs::{CallingConv, Feature, File, Reg, Target};

/// How a function is entered.
#[derive(Clone, Debug, Default)]
pub struct Signature {
    /// The runtime, the calling convention, and limits such as `amdgpu-num-vgpr`.
    pub attributes: Attributes,
    /// For a kernel, the size of its argument segment.
    pub kernel_argument_bytes: u32,
    /// For a shader or a callable function, how many dwords arrive in SGPRs.
    pub scalar_arguments: u16,
    /// For a shader or a callable function, how many dwords arrive in VGPRs.
    pub vector_arguments: u16,
}

impl Signature {
    /// An HSA kernel whose arguments take `argument_bytes`.
    pub fn kernel(argument_bytes: u32) -> Self {
        Self { kernel_argument_bytes: argument_bytes, ..Self::with_registers(CallingConv::Kernel, 0, 0) }
    }

    /// A shader or a callable function, with this many dwords of arguments in each file.
    pub fn with_registers(calling_conv: CallingConv, scalar_arguments: u16, vector_arguments: u16) -> Self {
        let os = if calling_conv.is_graphics() { Os::Pal } else { Os::Hsa };
        let attributes = Attributes { os, calling_conv, ..Attributes::default() };
        Self { attributes, kernel_argument_bytes: 0, scalar_arguments, vector_arguments }
    }

    /// The register of argument dword `index` in the SGPRs or the VGPRs.
    pub fn argument(&self, target: &Target, file: File, index: u16) -> Option<Reg> {
        let convention = self.attributes.calling_conv;
        let (first, count) = match file {
            File::Sgpr if convention.is_entry() => (0, self.scalar_arguments),
            File::Sgpr if convention.is_graphics() || !target.uses_flat_scratch() => {
                (4, self.scalar_arguments)
            }
            File::Sgpr => (0, self.scalar_arguments),
            File::Vgpr => (0, self.vector_arguments),
            _ => return None,
        };
        (index < count).then(|| Reg::new(file, first + index, 1))
    }

    /// A function with this signature and one empty block.
    pub fn new_function(&self, name: &str, target: Target) -> Result<Function> {
        let mut function = Function::new(name, target);
        function.append_block();
        function.attributes = self.attributes.clone();
        let convention = self.attributes.calling_conv;
        if convention.is_chain() || convention == CallingConv::GfxWholeWave {
            return Err(function.error(format_args!("{} functions can't be built", convention.name())));
        }
        let in_registers = self.scalar_arguments + self.vector_arguments;
        if self.scalar_arguments > 16
            || self.vector_arguments > 31
            || convention.is_kernel() && in_registers > 0
        {
            return Err(function.error("these arguments don't fit in the convention's registers"));
        }
        function.info.is_entry_function = convention.is_entry();
        function.info.returns_void = true;
        function.info.stack_ptr_offset_reg = Some(Reg::STACK_POINTER);
        function.info.frame_offset_reg = (!convention.is_entry()).then_some(Reg::FRAME_POINTER);
        self.place_inputs(&mut function);
        reserve_helpers(&mut function)?;
        Ok(function)
    }

    /// Lists the registers that the hardware or the caller fills, in the order that it fills them.
    fn place_inputs(&self, function: &mut Function) {
        let (target, convention) = (function.target, self.attributes.calling_conv);
        let architected = target.has(Feature::ARCHITECTED_FLAT_SCRATCH);
        let mut inputs = Vec::new();
        let mut next = if convention.is_shader() { self.scalar_arguments } else { 0 };
        let mut take = |inputs: &mut Vec<_>, name: &'static str, dwords: u16| {
            inputs.push((name, Reg::new(File::Sgpr, next, dwords)));
            next += dwords;
        };
        if !convention.is_shader() && !target.uses_flat_scratch() {
            take(&mut inputs, "privateSegmentBuffer", 4);
            function.info.scratch_rsrc_reg = Some(inputs[0].1);
        }
        if convention.is_kernel() {
            function.info.explicit_kern_arg_size = self.kernel_argument_bytes;
            if self.kernel_argument_bytes > 0 {
                take(&mut inputs, "kernargSegmentPtr", 2);
            }
            if target.has(Feature::FLAT_ADDRESS_SPACE) && !architected {
                take(&mut inputs, "flatScratchInit", 2);
            }
            if !target.has(Feature::ARCHITECTED_SGPRS) {
                take(&mut inputs, "workGroupIDX", 1);
            }
            inputs.push(("workItemIDX", Reg::vgpr(0)));
        }
        if convention.is_entry() && !architected {
            take(&mut inputs, "privateSegmentWaveByteOffset", 1);
        }
        let argument = |(name, reg): (&str, Reg)| Argument {
            name: name.into(),
            place: ArgumentPlace::Reg(reg),
            mask: None,
        };
        function.info.arguments = inputs.into_iter().map(argument).collect();
    }
}

/// Sets aside, at the top of the budget, the registers that spills and copies may need.
fn reserve_helpers(function: &mut Function) -> Result<()> {
    let target = function.target;
    let highest_free = |function: &Function, file: File, dwords: u16| {
        let limits = Limits::of(function);
        let end = target.addressable(file);
        let mut tuples = (0..end / dwords).rev().map(|index| Reg::new(file, index * dwords, dwords));
        tuples
            .find(|&reg| !limits.reserved.overlaps(reg))
            .ok_or_else(|| function.error("the register budget is too small"))
    };
    if function.info.scratch_rsrc_reg.is_none() && !target.uses_flat_scratch() {
        function.info.scratch_rsrc_reg = Some(highest_free(function, File::Sgpr, 4)?);
    }
    function.info.sgpr_for_exec_copy = Some(highest_free(function, File::Sgpr, target.exec().dwords())?);
    if target.has(Feature::MAI_INSTS) && !target.has(Feature::GFX90A_INSTS) {
        function.info.vgpr_for_agpr_copy = Some(highest_free(function, File::Vgpr, 1)?);
    }
    Ok(())
}
