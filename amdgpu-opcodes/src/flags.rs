//! What an opcode does and how it is encoded, as bit sets. The bits are LLVM's where it has one.

use bitflags::bitflags;

bitflags! {
    /// An opcode's effects and its role in the code.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Flags: u64 {
        /// A `G_*` opcode, from before instruction selection.
        const GENERIC = 1 << 0;
        /// Takes operands beyond those listed.
        const VARIADIC = 1 << 1;
        /// Stands for one encoding per family, or is expanded before emission.
        const PSEUDO = 1 << 3;
        /// Emits no code.
        const META = 1 << 4;
        /// Leaves the function.
        const RETURN = 1 << 5;
        /// Calls a function.
        const CALL = 1 << 7;
        /// Control never falls through it.
        const BARRIER = 1 << 8;
        /// Belongs to the instructions that end a block.
        const TERMINATOR = 1 << 9;
        /// May jump to a block.
        const BRANCH = 1 << 10;
        /// Jumps to an address in a register.
        const INDIRECT_BRANCH = 1 << 11;
        /// Compares its sources.
        const COMPARE = 1 << 12;
        /// Can move a constant into a register.
        const MOVE_IMMEDIATE = 1 << 13;
        /// Can move one register into another.
        const MOVE_REGISTER = 1 << 14;
        /// Chooses one of two sources.
        const SELECT = 1 << 16;
        /// May read memory.
        const MAY_LOAD = 1 << 19;
        /// May write memory.
        const MAY_STORE = 1 << 20;
        /// May raise a floating-point exception.
        const MAY_RAISE_FP_EXCEPTION = 1 << 21;
        /// Must not be copied.
        const NOT_DUPLICABLE = 1 << 23;
        /// Has effects that no operand or other flag shows.
        const SIDE_EFFECTS = 1 << 24;
        /// Its first two sources can be swapped, perhaps with another opcode.
        const COMMUTABLE = 1 << 25;
        /// Has a form whose result isn't tied to a source.
        const CONVERTIBLE_TO_THREE_ADDRESS = 1 << 26;
        /// Is expanded right after instruction selection.
        const CUSTOM_INSERTER = 1 << 27;
        /// Can be run again in place of a reload, if its sources are at hand.
        const REMATERIALIZABLE = 1 << 29;
        /// Costs no more than a move.
        const CHEAP_AS_A_MOVE = 1 << 30;
        /// Its sources can't be renamed by their classes alone.
        const EXTRA_SOURCE_CONSTRAINTS = 1 << 31;
        /// Its results can't be renamed by their classes alone.
        const EXTRA_DEF_CONSTRAINTS = 1 << 32;
        /// Depends on which lanes run it together.
        const CONVERGENT = 1 << 36;
        /// An integer addition.
        const ADD = 1 << 37;
        /// A trap.
        const TRAP = 1 << 38;
        /// The operands beyond those listed are results.
        const VARIADIC_DEFS = 1 << 39;
    }
}

bitflags! {
    /// An opcode's unit, format and hardware traits.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Encoding: u64 {
        /// Runs on the scalar unit.
        const SALU = 1 << 0;
        /// Runs on the vector unit.
        const VALU = 1 << 1;
        /// Scalar format with one source.
        const SOP1 = 1 << 2;
        /// Scalar format with two sources.
        const SOP2 = 1 << 3;
        /// Scalar comparison.
        const SOPC = 1 << 4;
        /// Scalar format with a 16-bit constant.
        const SOPK = 1 << 5;
        /// Scalar program control.
        const SOPP = 1 << 6;
        /// Short vector format with one source.
        const VOP1 = 1 << 7;
        /// Short vector format with two sources.
        const VOP2 = 1 << 8;
        /// Short vector comparison.
        const VOPC = 1 << 9;
        /// Long vector format.
        const VOP3 = 1 << 10;
        /// A 16-bit form (`_t16` or `_fake16`) for processors that can address register halves.
        const TRUE16 = 1 << 11;
        /// Long vector format for packed values.
        const VOP3P = 1 << 12;
        /// Parameter interpolation from LDS.
        const VINTRP = 1 << 13;
        /// Selects bytes or words of its operands.
        const SDWA = 1 << 14;
        /// Reads its first source from another lane.
        const DPP = 1 << 15;
        /// Runs on the transcendental unit.
        const TRANS = 1 << 16;
        /// Untyped buffer access.
        const MUBUF = 1 << 17;
        /// Typed buffer access.
        const MTBUF = 1 << 18;
        /// Scalar memory access.
        const SMRD = 1 << 19;
        /// Image access, before gfx12.
        const MIMG = 1 << 20;
        /// Image access without a sampler, from gfx12.
        const VIMAGE = 1 << 21;
        /// Image access with a sampler, from gfx12.
        const VSAMPLE = 1 << 22;
        /// Export.
        const EXP = 1 << 23;
        /// Flat, global or scratch access.
        const FLAT = 1 << 24;
        /// LDS or GDS access.
        const DS = 1 << 25;
        /// A spill pseudo: of SGPRs with `SALU`, of vector registers with `VALU`.
        const SPILL = 1 << 26;
        /// Two vector operations issued together.
        const VOPD = 1 << 27;
        /// Direct or parameter load from LDS.
        const LDSDIR = 1 << 28;
        /// Parameter interpolation from registers.
        const VINTERP = 1 << 29;
        /// The long form of `VOPD`.
        const VOPD3 = 1 << 30;
        /// An image access with separate address operands that also has a contiguous form.
        const NSA = 1 << 31;
        /// Counted by the vector memory counter.
        const VM_CNT = 1 << 32;
        /// Counted by the export counter.
        const EXP_CNT = 1 << 33;
        /// Counted by the LDS, GDS, constant and message counter.
        const LGKM_CNT = 1 << 34;
        /// Needs its inputs in whole quads.
        const WQM = 1 << 35;
        /// Must not run in helper lanes.
        const DISABLE_WQM = 1 << 36;
        /// An image gather.
        const GATHER4 = 1 << 37;
        /// Counted by the tensor counter.
        const TENSOR_CNT = 1 << 38;
        /// A scalar store.
        const SCALAR_STORE = 1 << 39;
        /// No literal adds to its size.
        const FIXED_SIZE = 1 << 40;
        /// Counted by the asynchronous-copy counter.
        const ASYNC_CNT = 1 << 41;
        /// Selects halves with `op_sel`.
        const VOP3_OPSEL = 1 << 42;
        /// May be an atomic access.
        const MAYBE_ATOMIC = 1 << 43;
        /// Can clamp a float result.
        const FP_CLAMP = 1 << 45;
        /// Can saturate an integer result.
        const INT_CLAMP = 1 << 46;
        /// Clamping covers the low half.
        const CLAMP_LO = 1 << 47;
        /// Clamping covers the high half.
        const CLAMP_HI = 1 << 48;
        /// Works on two values in each operand.
        const PACKED = 1 << 49;
        /// A buffer access with 16-bit data.
        const D16_BUF = 1 << 50;
        /// A `FLAT` access to global memory only.
        const FLAT_GLOBAL = 1 << 51;
        /// Uses the double-precision rounding mode.
        const FP_DP_ROUNDING = 1 << 52;
        /// A floating-point atomic.
        const FP_ATOMIC = 1 << 53;
        /// An MFMA, or a move to or from an AGPR.
        const MAI = 1 << 54;
        /// A dot product.
        const DOT = 1 << 55;
        /// A `FLAT` access to scratch only.
        const FLAT_SCRATCH = 1 << 56;
        /// An atomic without a result.
        const ATOMIC_NO_RETURN = 1 << 57;
        /// An atomic with a result.
        const ATOMIC_RETURN = 1 << 58;
        /// A wave matrix multiplication.
        const WMMA = 1 << 59;
        /// Keeps part of its tied source without reading it.
        const TIED_SOURCE_NOT_READ = 1 << 60;
        /// Its result differs between lanes even when its sources don't.
        const NEVER_UNIFORM = 1 << 61;
        /// Global wave synchronisation.
        const GWS = 1 << 62;
        /// A sparse wave matrix multiplication.
        const SWMMAC = 1 << 63;
    }
}

impl Encoding {
    /// Any image format.
    pub const IMAGE: Self = Self::MIMG.union(Self::VIMAGE).union(Self::VSAMPLE);
    /// Either buffer format.
    pub const BUFFER: Self = Self::MUBUF.union(Self::MTBUF);
    /// Any vector memory format.
    pub const VMEM: Self = Self::IMAGE.union(Self::BUFFER).union(Self::FLAT);
}

bitflags! {
    /// Sets of encodings. A processor decodes one or a few.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Families: u16 {
        /// gfx6 and gfx7.
        const GFX6 = 1 << 0;
        /// gfx8, and what gfx9 keeps of it.
        const GFX8 = 1 << 1;
        /// SDWA on gfx8.
        const SDWA8 = 1 << 2;
        /// SDWA on gfx9.
        const SDWA9 = 1 << 3;
        /// Buffer accesses that keep each 16-bit value in a dword.
        const UNPACKED_D16 = 1 << 4;
        /// What gfx9 changes.
        const GFX9 = 1 << 5;
        /// gfx10.
        const GFX10 = 1 << 6;
        /// SDWA on gfx10.
        const SDWA10 = 1 << 7;
        /// What gfx90a adds.
        const GFX90A = 1 << 8;
        /// What gfx942 and gfx950 add.
        const GFX940 = 1 << 9;
        /// gfx11.
        const GFX11 = 1 << 10;
        /// gfx12.
        const GFX12 = 1 << 11;
        /// What gfx1250 adds.
        const GFX1250 = 1 << 12;
    }
}
