//! Breaks right allocations on purpose, to measure how many real faults the checker finds.

use crate::generator::Recipe;
use crate::trial::{Failure, Kind, compare, lower, stage_of};
use amdgpu_passes::Exit;
use amdgpu_passes::check::{self, Verdict};
use amdgpu_passes::ir::{AnyReg, Block, Function, Inst, Operand};
use amdgpu_passes::isa::{Encoding, Flags, OpName, Opcode, op};
use amdgpu_regs::{File, Reg};
use fastrand::Rng;

/// A way to break allocated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Injection {
    /// An operand names another register of its file.
    WrongRegister,
    /// A spill is left out.
    DroppedSpill,
    /// A reload is left out.
    DroppedReload,
    /// A copy is left out.
    DroppedCopy,
    /// A spill, reload or copy comes a few instructions early or late.
    Misplaced,
    /// A spill or reload uses another slot or offset.
    WrongSlot,
    /// An SGPR goes to another lane, or comes from one.
    WrongLane,
    /// A vector spill, reload or copy is on the other side of a change of EXEC.
    AcrossExec,
}

/// What the allocator uses an instruction for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Spill,
    Reload,
    Copy,
}

fn role(opcode: Opcode) -> Option<Role> {
    let reaches_stack = opcode.is(Encoding::SPILL | Encoding::FLAT_SCRATCH);
    match opcode {
        op::COPY | op::V_SWAP_B32 | op::V_ACCVGPR_READ_B32_e64 | op::V_ACCVGPR_WRITE_B32_e64 => {
            Some(Role::Copy)
        }
        op::SI_SPILL_S32_TO_VGPR => Some(Role::Spill),
        op::SI_RESTORE_S32_FROM_VGPR => Some(Role::Reload),
        _ if reaches_stack && opcode.has(Flags::MAY_STORE) => Some(Role::Spill),
        _ if reaches_stack || opcode == op::BUFFER_LOAD_DWORD_OFFSET => Some(Role::Reload),
        _ => None,
    }
}

fn is_lane_access(opcode: Opcode) -> bool {
    matches!(opcode, op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR)
}

impl Injection {
    /// Every way.
    pub const ALL: [Self; 8] = [
        Self::WrongRegister,
        Self::DroppedSpill,
        Self::DroppedReload,
        Self::DroppedCopy,
        Self::Misplaced,
        Self::WrongSlot,
        Self::WrongLane,
        Self::AcrossExec,
    ];

    fn applies_to(self, function: &Function, inst: Inst) -> bool {
        let opcode = function.opcode(inst);
        let role = role(opcode);
        match self {
            Self::WrongRegister => !opcode.has(Flags::META),
            Self::DroppedSpill => role == Some(Role::Spill),
            Self::DroppedReload => role == Some(Role::Reload),
            Self::DroppedCopy => role == Some(Role::Copy),
            Self::Misplaced => role.is_some(),
            Self::WrongSlot => role.is_some_and(|role| role != Role::Copy) && !is_lane_access(opcode),
            Self::WrongLane => is_lane_access(opcode),
            Self::AcrossExec => {
                role.is_some()
                    && !is_lane_access(opcode)
                    && function.operands(inst)[0].phys().is_some_and(Reg::is_vector)
            }
        }
    }

    /// Breaks `function` at a random place, and says where. `None` if it has no such place.
    pub fn apply(self, function: &mut Function, rng: &mut Rng) -> Option<(Block, usize)> {
        let places = function
            .layout
            .iter()
            .flat_map(|&block| (0..function[block].insts.len()).map(move |at| (block, at)));
        let places: Vec<_> =
            places.filter(|&(block, at)| self.applies_to(function, function[block].insts[at])).collect();
        let (block, at) = rng.choice(places)?;
        let inst = function[block].insts[at];
        match self {
            Self::WrongRegister => rename(function, inst, rng)?,
            Self::DroppedSpill | Self::DroppedReload | Self::DroppedCopy => {
                _ = function[block].insts.remove(at)
            }
            Self::Misplaced => {
                function[block].insts.remove(at);
                let to = rng.usize(at.saturating_sub(8)..=at + 8).min(function.first_terminator(block));
                function[block].insts.insert(to, inst);
            }
            Self::WrongSlot => {
                let (slot, offset) = (
                    rng.choice(function.frame.objects.keys())?,
                    function.opcode(inst).operand_index(OpName::offset),
                );
                match &mut function.operands_mut(inst)[..] {
                    [_, Operand::Slot(old), ..] if *old != slot => *old = slot,
                    operands => operands[offset?] = Operand::Imm(operands[offset?].imm()? ^ 4),
                }
            }
            Self::WrongLane => {
                let lane = &mut function.operands_mut(inst)[2];
                *lane = Operand::Imm(lane.imm()? ^ rng.i64(1..8));
            }
            Self::AcrossExec => move_across_exec(function, block, at)?,
        }
        Some((block, at))
    }
}

/// Moves one operand, and what is tied to it, a few aligned places along its file.
fn rename(function: &mut Function, inst: Inst, rng: &mut Rng) -> Option<()> {
    let is_general = |reg: &Reg| matches!(reg.file(), File::Sgpr | File::Vgpr | File::Agpr);
    let operands = function.operands(inst).iter().enumerate();
    let regs: Vec<_> =
        operands.filter_map(|(index, operand)| Some((index, operand.phys().filter(is_general)?))).collect();
    let (index, old) = rng.choice(regs)?;
    let step = 2 * function.target.tuple_alignment(old.file(), old.dwords()) * rng.u16(1..4);
    let first_half =
        old.first_half().checked_sub(step).filter(|_| rng.bool()).unwrap_or(old.first_half() + step);
    let new = Some(Reg::from_halves(old.file(), first_half, old.halves())).filter(|new| new.is_named())?;
    let operands = function.operands_mut(inst);
    let def = operands[index].reg()?.tied_def.map_or(index, usize::from);
    for (other, operand) in operands.iter_mut().enumerate() {
        if let Some(reg) = operand.reg_mut().filter(|reg| other == def || reg.tied_def == Some(def as u8)) {
            reg.reg = AnyReg::Phys(new);
        }
    }
    Some(())
}

/// Moves an instruction over the nearest write of EXEC in its block; past a terminator, into the next block.
fn move_across_exec(function: &mut Function, block: Block, at: usize) -> Option<()> {
    let insts = &function[block].insts;
    let changes = |&other: &usize| {
        function.writes(insts[other], Reg::EXEC) && function.opcode(insts[other]) != op::COPY
    };
    let change = (0..insts.len()).filter(changes).min_by_key(|other| other.abs_diff(at))?;
    let (home, to) = match function.opcode(insts[change]).is_terminator() {
        true => (*function.layout.iter().skip_while(|&&other| other != block).nth(1)?, 0),
        false => (block, change),
    };
    let inst = function[block].insts.remove(at);
    function[home].insts.insert(to, inst);
    Some(())
}

/// One injected fault that changed what the function computes.
#[derive(Clone, Debug)]
pub struct Injected {
    /// What was done.
    pub injection: Injection,
    /// To the instruction at which position.
    pub place: (Block, usize),
    /// The broken function.
    pub function: Function,
    /// What the executor saw.
    pub symptom: String,
    /// What the checker said.
    pub verdict: Verdict,
}

/// Lowers the recipe's function, breaks it once in each way, and returns the faults that had an effect.
pub fn inject(recipe: &Recipe, exit: Exit) -> Result<Vec<Injected>, Failure> {
    let before = recipe.function()?;
    let (right, _) = lower(&before, &recipe.options(exit))?;
    let run = |after: &Function| compare(&before, after, stage_of(exit), recipe.settings());
    run(&right)?;
    let mut rng = Rng::with_seed(recipe.seed);
    let attempt = |injection: Injection| {
        let mut function = right.clone();
        let place = injection.apply(&mut function, &mut rng)?;
        let symptom = run(&function).err().filter(|failure| failure.kind == Kind::Wrong)?.detail;
        let verdict = check::check(&before, &function, &check::Options { same_ids: true });
        Some(Injected { injection, place, function, symptom, verdict })
    };
    Ok(Injection::ALL.into_iter().filter_map(attempt).collect())
}
