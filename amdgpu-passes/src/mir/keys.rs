//! MIR's words and header keys, each stated once for the reader and the writer.

use crate::ir::{Bank, Frame, InstFlags, MachineInfo, Properties, SlotKind};
use amdgpu_regs::Reg;

/// Where the value of a key is kept.
pub(super) enum Field<'a> {
    Flag(&'a mut bool),
    /// Left out when it is 0.
    Number(&'a mut u32),
    /// `None` is spelled as the largest number.
    OptionalNumber(&'a mut Option<u32>),
    Reg(&'a mut Option<Reg>),
    Regs(&'a mut Vec<Reg>),
}

pub(super) fn info_fields(info: &mut MachineInfo) -> [(&'static str, Field<'_>); 25] {
    [
        ("explicitKernArgSize", Field::Number(&mut info.explicit_kern_arg_size)),
        ("maxKernArgAlign", Field::Number(&mut info.max_kern_arg_align)),
        ("ldsSize", Field::Number(&mut info.lds_size)),
        ("isEntryFunction", Field::Flag(&mut info.is_entry_function)),
        ("isChainFunction", Field::Flag(&mut info.is_chain_function)),
        ("hasSpilledSGPRs", Field::Flag(&mut info.has_spilled_sgprs)),
        ("hasSpilledVGPRs", Field::Flag(&mut info.has_spilled_vgprs)),
        ("numWaveDispatchSGPRs", Field::Number(&mut info.num_wave_dispatch_sgprs)),
        ("numWaveDispatchVGPRs", Field::Number(&mut info.num_wave_dispatch_vgprs)),
        ("scratchRSrcReg", Field::Reg(&mut info.scratch_rsrc_reg)),
        ("frameOffsetReg", Field::Reg(&mut info.frame_offset_reg)),
        ("stackPtrOffsetReg", Field::Reg(&mut info.stack_ptr_offset_reg)),
        ("bytesInStackArgArea", Field::Number(&mut info.bytes_in_stack_arg_area)),
        ("returnsVoid", Field::Flag(&mut info.returns_void)),
        ("occupancy", Field::Number(&mut info.occupancy)),
        ("spillPhysVGPRs", Field::Regs(&mut info.spill_phys_vgprs)),
        ("wwmReservedRegs", Field::Regs(&mut info.wwm_reserved_regs)),
        ("vgprForAGPRCopy", Field::Reg(&mut info.vgpr_for_agpr_copy)),
        ("sgprForEXECCopy", Field::Reg(&mut info.sgpr_for_exec_copy)),
        ("longBranchReservedReg", Field::Reg(&mut info.long_branch_reserved_reg)),
        ("hasInitWholeWave", Field::Flag(&mut info.has_init_whole_wave)),
        ("dynamicVGPRBlockSize", Field::Number(&mut info.dynamic_vgpr_block_size)),
        ("scratchReservedForDynamicVGPRs", Field::Number(&mut info.scratch_reserved_for_dynamic_vgprs)),
        ("numKernargPreloadSGPRs", Field::Number(&mut info.num_kernarg_preload_sgprs)),
        ("isWholeWaveFunction", Field::Flag(&mut info.is_whole_wave_function)),
    ]
}

pub(super) fn frame_fields(frame: &mut Frame) -> [(&'static str, Field<'_>); 9] {
    [
        ("isFrameAddressTaken", Field::Flag(&mut frame.frame_address_taken)),
        ("stackSize", Field::Number(&mut frame.stack_size)),
        ("maxAlignment", Field::Number(&mut frame.max_align)),
        ("adjustsStack", Field::Flag(&mut frame.adjusts_stack)),
        ("hasCalls", Field::Flag(&mut frame.has_calls)),
        ("maxCallFrameSize", Field::OptionalNumber(&mut frame.max_call_frame_size)),
        ("hasTailCall", Field::Flag(&mut frame.has_tail_call)),
        ("isCalleeSavedInfoValid", Field::Flag(&mut frame.callee_saved_info_valid)),
        ("localFrameSize", Field::Number(&mut frame.local_frame_size)),
    ]
}

/// The keys that pass through, each with the value that goes without saying.
pub(super) type OtherKeys = &'static [(&'static str, &'static str)];

pub(super) const OTHER_FUNCTION_KEYS: OtherKeys = &[
    ("alignment", "1"),
    ("exposesReturnsTwice", "false"),
    ("hasWinCFI", "false"),
    ("hasFakeUses", "false"),
    ("callsEHReturn", "false"),
    ("callsUnwindInit", "false"),
    ("hasEHContTarget", "false"),
    ("hasEHScopes", "false"),
    ("hasEHFunclets", "false"),
    ("isOutlined", "false"),
    ("debugInstrRef", "false"),
    ("failsVerification", "false"),
    ("tracksDebugUserValues", "false"),
    ("calleeSavedRegisters", ""),
    ("entry_values", ""),
    ("debugValueSubstitutions", ""),
    ("constants", ""),
    ("jumpTable", ""),
    ("machineMetadataNodes", ""),
];

/// These refer to instructions by position, so any pass would falsify them. They only refine debug information.
pub(super) const POSITIONAL_KEYS: [&str; 2] = ["callSites", "calledGlobals"];

pub(super) const OTHER_FRAME_KEYS: OtherKeys = &[
    ("isReturnAddressTaken", "false"),
    ("hasStackMap", "false"),
    ("hasPatchPoint", "false"),
    ("offsetAdjustment", "0"),
    ("stackProtector", ""),
    ("functionContext", ""),
    ("cvBytesOfCalleeSavedRegisters", "0"),
    ("hasOpaqueSPAdjustment", "false"),
    ("hasVAStart", "false"),
    ("hasMustTailInVarArgFunc", "false"),
    ("savePoint", ""),
    ("restorePoint", ""),
];

pub(super) const OTHER_OBJECT_KEYS: OtherKeys = &[
    ("stack-id", "default"),
    ("isImmutable", "false"),
    ("isAliased", "false"),
    ("callee-saved-restored", "true"),
    ("debug-info-variable", ""),
    ("debug-info-expression", ""),
    ("debug-info-location", ""),
];

pub(super) const OTHER_INFO_KEYS: OtherKeys = &[
    ("gdsSize", "0"),
    ("dynLDSAlign", "1"),
    ("noSignedZerosFPMath", "false"),
    ("memoryBound", "false"),
    ("waveLimiter", "false"),
    ("psInputAddr", "0"),
    ("psInputEnable", "0"),
    ("maxMemoryClusterDWords", "8"),
    ("mode", ""),
    ("highBitsOf32BitAddress", "0"),
];

pub(super) const PROPERTIES: [(&str, Properties); 8] = [
    ("legalized", Properties::LEGALIZED),
    ("regBankSelected", Properties::REG_BANK_SELECTED),
    ("selected", Properties::SELECTED),
    ("failedISel", Properties::FAILED_ISEL),
    ("tracksRegLiveness", Properties::TRACKS_REG_LIVENESS),
    ("noPhis", Properties::NO_PHIS),
    ("isSSA", Properties::IS_SSA),
    ("noVRegs", Properties::NO_VREGS),
];

pub(super) const SLOT_KINDS: [(&str, SlotKind); 3] = [
    ("default", SlotKind::Default),
    ("spill-slot", SlotKind::Spill),
    ("variable-sized", SlotKind::VariableSized),
];

pub(super) const BANKS: [(&str, Bank); 4] =
    [("sgpr", Bank::Sgpr), ("vgpr", Bank::Vgpr), ("agpr", Bank::Agpr), ("vcc", Bank::Vcc)];

/// In the order in which llc prints them.
pub(super) const INST_FLAGS: [(&str, InstFlags); 21] = [
    ("frame-setup", InstFlags::FRAME_SETUP),
    ("frame-destroy", InstFlags::FRAME_DESTROY),
    ("nnan", InstFlags::NNAN),
    ("ninf", InstFlags::NINF),
    ("nsz", InstFlags::NSZ),
    ("arcp", InstFlags::ARCP),
    ("contract", InstFlags::CONTRACT),
    ("afn", InstFlags::AFN),
    ("reassoc", InstFlags::REASSOC),
    ("nuw", InstFlags::NUW),
    ("nsw", InstFlags::NSW),
    ("exact", InstFlags::EXACT),
    ("nofpexcept", InstFlags::NOFPEXCEPT),
    ("nomerge", InstFlags::NOMERGE),
    ("unpredictable", InstFlags::UNPREDICTABLE),
    ("noconvergent", InstFlags::NOCONVERGENT),
    ("nneg", InstFlags::NNEG),
    ("disjoint", InstFlags::DISJOINT),
    ("nusw", InstFlags::NUSW),
    ("samesign", InstFlags::SAMESIGN),
    ("inbounds", InstFlags::INBOUNDS),
];

/// What `word` means in `table`.
pub(super) fn meaning<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
    table.iter().find(|(name, _)| name.as_bytes() == word).map(|&(_, value)| value)
}

/// The word for `value` in `table`.
pub(super) fn word_for<T: PartialEq>(table: &[(&'static str, T)], value: T) -> Option<&'static str> {
    table.iter().find(|(_, known)| *known == value).map(|&(name, _)| name)
}
