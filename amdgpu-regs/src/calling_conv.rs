//! Calling conventions.

/// A calling convention that an AMD GPU function can have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum CallingConv {
    /// `ccc`, the default for a callable function.
    #[default]
    C,
    /// `fastcc`.
    Fast,
    /// `coldcc`.
    Cold,
    /// `amdgpu_kernel`.
    Kernel,
    /// `spir_kernel`.
    SpirKernel,
    /// `amdgpu_vs`, a vertex shader.
    Vs,
    /// `amdgpu_gs`, a geometry shader.
    Gs,
    /// `amdgpu_ps`, a pixel shader.
    Ps,
    /// `amdgpu_cs`, a compute shader.
    Cs,
    /// `amdgpu_hs`, a hull shader.
    Hs,
    /// `amdgpu_es`, the stage before a geometry shader.
    Es,
    /// `amdgpu_ls`, the stage before a hull shader.
    Ls,
    /// `amdgpu_gfx`, a function that shaders call.
    Gfx,
    /// `amdgpu_gfx_whole_wave`, which runs with all lanes on.
    GfxWholeWave,
    /// `amdgpu_cs_chain`, which is jumped to and never returns.
    CsChain,
    /// `amdgpu_cs_chain_preserve`, a chain function that keeps the VGPRs from v8 up.
    CsChainPreserve,
}

use CallingConv::*;

impl CallingConv {
    /// Every convention, in the order of their discriminants.
    pub const ALL: [CallingConv; 16] = [
        C,
        Fast,
        Cold,
        Kernel,
        SpirKernel,
        Vs,
        Gs,
        Ps,
        Cs,
        Hs,
        Es,
        Ls,
        Gfx,
        GfxWholeWave,
        CsChain,
        CsChainPreserve,
    ];

    /// The keyword in LLVM IR.
    pub const fn name(self) -> &'static str {
        match self {
            C => "ccc",
            Fast => "fastcc",
            Cold => "coldcc",
            Kernel => "amdgpu_kernel",
            SpirKernel => "spir_kernel",
            Vs => "amdgpu_vs",
            Gs => "amdgpu_gs",
            Ps => "amdgpu_ps",
            Cs => "amdgpu_cs",
            Hs => "amdgpu_hs",
            Es => "amdgpu_es",
            Ls => "amdgpu_ls",
            Gfx => "amdgpu_gfx",
            GfxWholeWave => "amdgpu_gfx_whole_wave",
            CsChain => "amdgpu_cs_chain",
            CsChainPreserve => "amdgpu_cs_chain_preserve",
        }
    }

    /// The convention with this keyword in LLVM IR.
    pub fn from_name(name: &str) -> Option<CallingConv> {
        CallingConv::ALL.into_iter().find(|conv| conv.name() == name)
    }

    /// Whether the host launches the function as a compute kernel.
    #[doc(alias = "isKernel")]
    pub const fn is_kernel(self) -> bool {
        matches!(self, Kernel | SpirKernel)
    }

    /// Whether the hardware starts a wave at the function.
    #[doc(alias = "isEntryFunctionCC")]
    pub const fn is_entry(self) -> bool {
        matches!(self, Kernel | SpirKernel | Vs | Gs | Ps | Cs | Hs | Es | Ls)
    }

    /// Whether the function is reached by a chain call.
    #[doc(alias = "isChainCC")]
    pub const fn is_chain(self) -> bool {
        matches!(self, CsChain | CsChainPreserve)
    }

    /// Whether the function is a shader stage or a chain function.
    #[doc(alias = "isShader")]
    pub const fn is_shader(self) -> bool {
        matches!(self, Vs | Gs | Ps | Cs | Hs | Es | Ls) || self.is_chain()
    }

    /// Whether the function is a shader or one that shaders call.
    #[doc(alias = "isGraphics")]
    pub const fn is_graphics(self) -> bool {
        self.is_shader() || matches!(self, Gfx | GfxWholeWave)
    }
}
