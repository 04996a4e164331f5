//! What the checker takes each opcode to mean.

use crate::check::program::{Effect, Logic, Reach};
use crate::ir::Operand;
use amdgpu_opcodes::{Encoding, Flags, OpName, Opcode, op};
use amdgpu_regs::Reg;

/// Which sources an opcode reads from other lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CrossLane {
    None,
    /// It reads other lanes, but takes an inactive one as out of bounds.
    Active,
    FirstSource,
    All,
    /// It takes derivatives of its address.
    Quads,
}

/// The facts of an opcode that take some work to derive.
#[derive(Clone, Copy, Debug)]
pub struct Meaning {
    /// The one opcode that stands for all forms that compute the same.
    pub canonical: Opcode,
    /// Its effect, as far as the opcode tells.
    pub effect: Effect,
    /// What it does to a lane mask.
    pub logic: Logic,
    /// Whether it is a computation that no special case applies to, if the input has it on virtual registers.
    pub is_ordinary: bool,
    /// Whether the input has a frame index in such an instruction.
    pub takes_addresses: bool,
    /// Whether the opcode says that a result is written early.
    pub clobbers_early: bool,
    /// Whether a result can depend on which lanes run.
    pub has_scalar_result: bool,
    /// The lanes in which its vector sources are read. An opcode that is not ordinary may make an exception.
    pub common_reach: Reach,
    cross_lane: CrossLane,
}

impl Meaning {
    /// The meaning of `opcode`.
    pub fn of(opcode: Opcode, takes_addresses: bool) -> Self {
        let canonical = canonical(opcode);
        let cross_lane = cross_lane(canonical);
        let logic = logic(canonical);
        let fixed = Flags::MAY_STORE | Flags::SIDE_EFFECTS | Flags::CALL | Flags::RETURN | Flags::TERMINATOR;
        let effect = if canonical.has(fixed | Flags::META | Flags::VARIADIC)
            || canonical.num_defs() == 0 && canonical.implicit_defs().is_empty()
        {
            Effect::Fixed
        } else if canonical.has(Flags::MAY_LOAD)
            || canonical.has(Flags::CONVERGENT) && logic != Logic::Compare
            || cross_lane != CrossLane::None
            || is_indexed(canonical)
        {
            Effect::Removable
        } else {
            Effect::Pure
        };
        let is_ordinary = !takes_addresses
            && cross_lane != CrossLane::FirstSource
            && !has_request_bit(opcode)
            && is_one_computation(opcode);
        let clobbers_early =
            opcode.operands().iter().take(opcode.num_defs()).any(|facts| facts.early_clobber);
        let has_scalar_result = logic == Logic::Compare
            || !opcode.is(Encoding::VALU)
            || !opcode.implicit_defs().is_empty()
            || opcode.name().starts_with("V_S_");
        let common_reach = match cross_lane {
            CrossLane::All => Reach::Wave,
            CrossLane::Quads => Reach::Quad,
            CrossLane::None | CrossLane::Active | CrossLane::FirstSource => Reach::Active,
        };
        Self {
            canonical,
            effect,
            logic,
            is_ordinary,
            takes_addresses,
            clobbers_early,
            has_scalar_result,
            common_reach,
            cross_lane,
        }
    }

    /// Whether its sources are lane masks.
    #[inline]
    pub fn reads_masks(&self) -> bool {
        !matches!(self.logic, Logic::Unknown | Logic::Compare)
    }

    /// Takes in what the instruction's `operands` say of the lanes that it reads.
    #[inline]
    pub fn narrow(&mut self, operands: &[Operand]) {
        if has_request_bit(self.canonical) && operands.get(1) == Some(&Operand::Imm(0)) {
            (self.cross_lane, self.common_reach) = (CrossLane::Active, Reach::Active);
        }
    }

    /// The lanes in which the vector operand at `position` is read.
    #[inline]
    pub fn reach(&self, position: usize) -> Reach {
        let is = |name| self.canonical.operands().get(position).is_some_and(|facts| facts.name == Some(name));
        match self.cross_lane {
            CrossLane::None if self.canonical == op::V_SET_INACTIVE_B32 && is(OpName::src0) => Reach::Natural,
            CrossLane::FirstSource if is(OpName::src0) => Reach::Wave,
            _ => self.common_reach,
        }
    }
}

/// Whether `opcode` is decoded as one computation, whatever registers are allocated to its operands.
fn is_one_computation(opcode: Opcode) -> bool {
    let is_real = matches!(opcode.name().as_bytes(), [b'S' | b'V', b'_', ..])
        && opcode.is(Encoding::SALU | Encoding::VALU)
        || opcode.is(Encoding::SMRD
            | Encoding::DS
            | Encoding::FLAT
            | Encoding::IMAGE
            | Encoding::BUFFER
            | Encoding::EXP);
    let may_move = is_move(opcode)
        || matches!(
            opcode,
            op::V_SWAP_B32
                | op::V_SWAP_B16
                | op::V_MOV_B16_t16_e32
                | op::V_MOV_B16_t16_e64
                | op::V_MOV_B32_sdwa
                | op::V_PK_MOV_B32
        );
    is_real
        && !may_move
        && !matches!(opcode, op::S_BRANCH | op::V_SET_INACTIVE_B32)
        && !opcode.has(Flags::CALL | Flags::RETURN)
        && !opcode.is(Encoding::SPILL | Encoding::FLAT_SCRATCH)
        && !opcode.implicit_defs().iter().any(|reg| reg.overlaps(Reg::EXEC))
}

/// Whether the permutation `opcode` fetches inactive lanes only on request.
fn has_request_bit(opcode: Opcode) -> bool {
    matches!(
        opcode,
        op::V_PERMLANE16_B32_e64
            | op::V_PERMLANEX16_B32_e64
            | op::V_PERMLANE16_VAR_B32_e64
            | op::V_PERMLANEX16_VAR_B32_e64
    )
}

/// Whether `opcode` indexes a tuple with M0, so that its implicit operands say what it really touches.
pub fn is_indexed(opcode: Opcode) -> bool {
    let name = opcode.name();
    name.get(1..).is_some_and(|rest| rest.starts_with("_INDIRECT_REG_"))
        || opcode.implicit_uses().contains(&Reg::M0)
            && (name.contains("MOVREL") || name.contains("_indirect"))
}

fn canonical(opcode: Opcode) -> Opcode {
    match opcode {
        op::S_AND_B32_term => op::S_AND_B32,
        op::S_AND_B64_term => op::S_AND_B64,
        op::S_ANDN2_B32_term => op::S_ANDN2_B32,
        op::S_ANDN2_B64_term => op::S_ANDN2_B64,
        op::S_OR_B32_term => op::S_OR_B32,
        op::S_OR_B64_term => op::S_OR_B64,
        op::S_XOR_B32_term => op::S_XOR_B32,
        op::S_XOR_B64_term => op::S_XOR_B64,
        _ if opcode.is(Encoding::MAI) => {
            let opcode = opcode.mfma_early_clobber_form().unwrap_or(opcode);
            opcode.mfma_agpr_form().unwrap_or(opcode)
        }
        _ if opcode.is(Encoding::WMMA) => opcode.wmma_three_address_form().unwrap_or(opcode),
        _ => opcode,
    }
}

fn cross_lane(opcode: Opcode) -> CrossLane {
    let accumulator_move =
        matches!(opcode, op::V_ACCVGPR_READ_B32_e64 | op::V_ACCVGPR_WRITE_B32_e64 | op::V_ACCVGPR_MOV_B32);
    if opcode.is(Encoding::DPP) && opcode.has_operand(OpName::fi) {
        CrossLane::FirstSource
    } else if opcode.is(Encoding::DPP) || opcode == op::V_MOV_B64_DPP_PSEUDO {
        CrossLane::Active
    } else if opcode.is(Encoding::MAI | Encoding::WMMA | Encoding::SWMMAC) && !accumulator_move
        || matches!(opcode, op::V_READLANE_B32 | op::V_WRITELANE_B32 | op::DS_BPERMUTE_FI_B32)
        || opcode.name().starts_with("V_PERMLANE")
    {
        CrossLane::All
    } else if opcode.is(Encoding::VINTERP) {
        CrossLane::FirstSource
    } else if opcode.is(Encoding::WQM) && opcode.is(Encoding::IMAGE) {
        CrossLane::Quads
    } else {
        CrossLane::None
    }
}

fn logic(opcode: Opcode) -> Logic {
    match opcode {
        op::S_AND_B32 | op::S_AND_B64 => Logic::And,
        op::S_ANDN2_B32 | op::S_ANDN2_B64 => Logic::AndNot,
        op::S_OR_B32 | op::S_OR_B64 => Logic::Or,
        op::S_ORN2_B32 | op::S_ORN2_B64 => Logic::OrNot,
        op::S_XOR_B32 | op::S_XOR_B64 => Logic::Xor,
        op::S_NOT_B32 | op::S_NOT_B64 => Logic::Not,
        op::S_WQM_B32 | op::S_WQM_B64 => Logic::WholeQuads,
        _ if opcode.name().starts_with("V_S_") => Logic::Unknown,
        _ if opcode.is(Encoding::VALU)
            && (opcode.has_operand(OpName::sdst) || opcode.implicit_defs() == [Reg::VCC]) =>
        {
            Logic::Compare
        }
        _ => Logic::Unknown,
    }
}

/// Whether `opcode` moves its second operand, a register or a constant, into its first.
pub fn is_move(opcode: Opcode) -> bool {
    matches!(
        opcode,
        op::COPY
            | op::WWM_COPY
            | op::S_MOV_B32
            | op::S_MOV_B64
            | op::S_MOV_B32_term
            | op::S_MOV_B64_term
            | op::S_MOV_B64_IMM_PSEUDO
            | op::V_MOV_B32_e32
            | op::V_MOV_B32_e64
            | op::V_MOV_B64_e32
            | op::V_MOV_B64_PSEUDO
            | op::AV_MOV_B32_IMM_PSEUDO
            | op::AV_MOV_B64_IMM_PSEUDO
            | op::V_ACCVGPR_READ_B32_e64
            | op::V_ACCVGPR_WRITE_B32_e64
            | op::V_ACCVGPR_MOV_B32
    )
}

/// The operation with which `opcode` updates EXEC after saving it.
pub fn saveexec_operation(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        op::S_AND_SAVEEXEC_B32 | op::S_AND_SAVEEXEC_B32_term => op::S_AND_B32,
        op::S_AND_SAVEEXEC_B64 | op::S_AND_SAVEEXEC_B64_term => op::S_AND_B64,
        op::S_OR_SAVEEXEC_B32 => op::S_OR_B32,
        op::S_OR_SAVEEXEC_B64 => op::S_OR_B64,
        op::S_XOR_SAVEEXEC_B32 => op::S_XOR_B32,
        op::S_XOR_SAVEEXEC_B64 => op::S_XOR_B64,
        _ => return None,
    })
}

/// The plain comparison of a `V_CMPX` that writes only EXEC.
pub fn comparison_of(opcode: Opcode) -> Option<Opcode> {
    let rest = opcode.name().strip_prefix("V_CMPX_")?.strip_suffix("_nosdst_e64")?;
    Opcode::from_name(format!("V_CMP_{rest}_e64"))
}
