//! Decides which scalar instructions move to the vector unit.
//!
//! Those that a divergent value reaches must; `choose` weighs the rest.

use super::uses::Uses;
use super::valu::{can_give_scc, recipe};
use crate::Result;
use crate::cfg::{Cfg, Dominators, Loops};
use crate::ir::{EntityRef, Function, Inst, Operand, VReg};
use crate::query::{is_agpr, is_scalar, is_vector};
use amdgpu_opcodes::{Encoding, Flags, Opcode, op};
use amdgpu_regs::{ClassId, Reg};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

/// How an instruction takes a vector value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    /// It wants one value for the wave, or has no result that could vary.
    #[default]
    Fixed,
    /// It works on each lane already.
    Vector,
    /// A copy, a phi or a sequence with a scalar result: only the class of that changes.
    Forward,
    /// A scalar operation with a recipe for the vector unit.
    Alu,
    /// A scalar operation without one: it can run once for each value that the lanes hold.
    Repeated,
    /// A copy of SCC to a lane mask.
    SccToMask,
    /// A scalar operation whose SCC is needed, and can't be had for each lane.
    Stuck,
}

/// The decisions for one function.
pub(super) struct Plan {
    pub roles: SecondaryMap<Inst, Role>,
    divergent: Vec<bool>,
    /// Each definition in a loop that lanes leave in different rounds, with each reader after it.
    late_reads: FxHashSet<(Inst, Inst)>,
    moved: Vec<bool>,
    /// For each register that changes to a vector file, its class before and after.
    changes: SecondaryMap<VReg, Option<(ClassId, ClassId)>>,
}

/// What the decisions are made from.
pub(super) struct Survey<'a> {
    pub function: &'a Function,
    pub uses: &'a Uses,
    pub loops: Loops,
    pub roles: SecondaryMap<Inst, Role>,
}

impl Plan {
    pub fn new(function: &mut Function, uses: &Uses, roots: &[Inst]) -> Result<Self> {
        let mut changes = SecondaryMap::new();
        correct_vector_results(function, &mut changes);
        let function = &*function;
        let cfg = Cfg::new(function);
        let mut roles = SecondaryMap::with_capacity(function.inst_count());
        for inst in function.all_insts() {
            roles[inst] = role(function, uses, inst);
        }
        if let Some(&root) = roots.iter().find(|&&root| roles[root] == Role::Fixed) {
            return Err(function.error_at(root, "the vector unit has no such operation"));
        }
        let survey = Survey { function, uses, loops: Loops::new(&cfg, &Dominators::new(&cfg)), roles };
        let late_reads = survey.late_reads();
        let divergent = survey.divergence(roots, &late_reads);
        let moved = survey.choose_moves(&divergent);
        for inst in function.all_insts().filter(|inst| moved[inst.index()]) {
            match survey.roles[inst] {
                Role::Stuck => {
                    return Err(function.error_at(inst, "its sources vary by lane, but its SCC can't"));
                }
                Role::Forward | Role::Alu | Role::Repeated => {
                    if let Some(result) = first_result(function, inst) {
                        changes[result] = Some(vector_class(function, inst, result)?);
                    }
                }
                _ => {}
            }
        }
        Ok(Self { roles: survey.roles, divergent, late_reads, moved, changes })
    }

    pub fn change_classes(&self, function: &mut Function) {
        for (reg, change) in self.changes.iter() {
            if let Some((_, class)) = *change {
                function.vregs[reg].class = Some(class);
            }
        }
    }

    pub fn is_moved(&self, inst: Inst) -> bool {
        self.moved.get(inst.index()) == Some(&true)
    }

    /// Whether the result of `def` may differ between lanes when `user` reads it.
    pub fn varies(&self, def: Inst, user: Inst) -> bool {
        self.divergent.get(def.index()) != Some(&false) || self.late_reads.contains(&(def, user))
    }

    /// The class that `operand` had, if it has left the scalar file.
    pub fn former_class(&self, operand: Operand) -> Option<ClassId> {
        self.changes[operand.virt()?].map(|(former, _)| former)
    }
}

pub(super) fn is_forwarding(opcode: Opcode) -> bool {
    matches!(opcode, op::COPY | op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG) || sets_lane_mode(opcode)
}

pub(super) fn sets_lane_mode(opcode: Opcode) -> bool {
    matches!(opcode, op::WQM | op::SOFT_WQM | op::STRICT_WWM | op::STRICT_WQM)
}

pub(super) fn first_result(function: &Function, inst: Inst) -> Option<VReg> {
    function.operands(inst).first()?.reg().filter(|operand| operand.is_def())?.virt()
}

/// Gives a vector class to each scalar register that an instruction can only define in a vector file.
fn correct_vector_results(
    function: &mut Function,
    changes: &mut SecondaryMap<VReg, Option<(ClassId, ClassId)>>,
) {
    let target = function.target;
    let wrong = function.all_insts().filter_map(|inst| {
        let result = first_result(function, inst)?;
        let class = function.vregs[result].class.filter(|&class| target.class(class).is_sgpr())?;
        let required = function.opcode(inst).operands().first()?.class(&target)?;
        (!target.class(required).has_sgprs())
            .then(|| Some((result, class, target.equivalent_vgpr_class(class)?)))?
    });
    for (result, former, class) in wrong.collect::<Vec<_>>() {
        function.vregs[result].class = Some(class);
        changes[result] = Some((former, class));
    }
}

fn role(function: &Function, uses: &Uses, inst: Inst) -> Role {
    let (opcode, operands) = (function.opcode(inst), function.operands(inst));
    let scalar_result = first_result(function, inst).is_some() && is_scalar(function, operands[0]);
    if opcode == op::COPY && operands.get(1).is_some_and(|source| source.phys() == Some(Reg::SCC)) {
        return Role::SccToMask;
    }
    if scalar_result && is_forwarding(opcode) {
        return Role::Forward;
    }
    let scalar_unit =
        opcode.is(Encoding::SALU | Encoding::SMRD) || scalar_result && opcode.is(Encoding::TRANS);
    if !scalar_unit {
        let one_lane = matches!(opcode, op::V_READFIRSTLANE_B32 | op::V_READLANE_B32);
        let per_lane = |operand| is_vector(function, Operand::Reg(operand)) || opcode.is(Encoding::VALU);
        let has_result = function.reg_operands(inst).any(|operand| operand.is_def() && per_lane(operand));
        return if has_result && !one_lane { Role::Vector } else { Role::Fixed };
    }
    let makes_mask = matches!(
        opcode,
        op::S_WQM_B32 | op::S_WQM_B64 | op::S_QUADMASK_B32 | op::S_QUADMASK_B64 | op::S_BITREPLICATE_B64_B32
    ) || matches!(opcode, op::S_INVERSE_BALLOT_U32 | op::S_INVERSE_BALLOT_U64);
    let controls_wave = opcode.has(Flags::CONVERGENT | Flags::TERMINATOR | Flags::MAY_STORE)
        || opcode.has(Flags::SIDE_EFFECTS) && !can_move(function, uses, inst)
        || opcode.implicit_defs().iter().any(|&reg| reg != Reg::SCC);
    if makes_mask || controls_wave || !(scalar_result || opcode.is(Encoding::SOPC)) {
        return Role::Fixed;
    }
    let gives_scc = !uses.scc_readers(inst).is_empty();
    match can_move(function, uses, inst) {
        _ if uses.scc_escapes(inst) => Role::Stuck,
        true if !gives_scc || can_give_scc(opcode) => Role::Alu,
        false if !gives_scc && scalar_result && !function.reads(inst, Reg::SCC) => Role::Repeated,
        _ => Role::Stuck,
    }
}

fn can_move(function: &Function, uses: &Uses, inst: Inst) -> bool {
    let (opcode, operands) = (function.opcode(inst), function.operands(inst));
    let field = || uses.constant(function, operands[2]);
    operands.len() >= opcode.operands().len()
        && match opcode {
            op::S_BFE_U32 | op::S_BFE_I32 => field().is_some(),
            // Only the sign extensions: offset 0, at most 32 bits.
            op::S_BFE_I64 => field().is_some_and(|field| field & 0x3f == 0 && (field >> 16) & 0x7f <= 32),
            _ => recipe(&function.target, opcode).is_some(),
        }
}

/// A phi or a sequence of AGPRs stays in AGPRs; all else goes to VGPRs.
fn vector_class(function: &Function, inst: Inst, result: VReg) -> Result<(ClassId, ClassId)> {
    let mut inputs =
        function.operands(inst)[1..].iter().filter(|&&input| is_vector(function, input)).peekable();
    let accumulates = matches!(function.opcode(inst), op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG)
        && inputs.peek().is_some()
        && inputs.all(|&input| is_agpr(function, input));
    let former = function.vregs[result].class;
    let class = former.and_then(|class| match accumulates {
        true => function.target.equivalent_agpr_class(class),
        false => function.target.equivalent_vgpr_class(class),
    });
    former
        .zip(class)
        .ok_or_else(|| function.error_at(inst, format_args!("no vector class can hold {result}")))
}

impl Survey<'_> {
    /// Calls `visit` with each instruction that works on each lane if `inst` does.
    pub(super) fn for_each_follower(&self, inst: Inst, mut visit: impl FnMut(Inst)) {
        let function = self.function;
        for (index, result) in function.reg_operands(inst).filter(|operand| operand.is_def()).enumerate() {
            let Some(reg) = result.virt() else { continue };
            let becomes_vector =
                index == 0 && matches!(self.roles[inst], Role::Forward | Role::Alu | Role::Repeated);
            // Any other scalar result is a lane mask. Read as a number, that is the same for all lanes.
            let is_data = becomes_vector || is_vector(function, Operand::read(reg));
            for (user, _) in self.uses.readers(reg) {
                let selects = || {
                    self.roles[user] == Role::Vector
                        && self.mask_source(user).and_then(Operand::virt) == Some(reg)
                };
                let carries = || matches!(function.opcode(user), op::S_ADD_CO_PSEUDO | op::S_SUB_CO_PSEUDO);
                if self.roles[user] != Role::Fixed && (is_data || selects() || carries()) {
                    visit(user);
                }
            }
        }
        self.uses
            .scc_readers(inst)
            .iter()
            .copied()
            .filter(|&user| self.roles[user] != Role::Fixed)
            .for_each(visit);
    }

    /// Marks `pending` and their followers, as far as `enters` allows.
    pub(super) fn flood(&self, mut pending: Vec<Inst>, enters: impl Fn(Inst) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.function.inst_count()];
        while let Some(inst) = pending.pop() {
            if enters(inst) && !std::mem::replace(&mut reached[inst.index()], true) {
                self.for_each_follower(inst, |user| pending.push(user));
            }
        }
        reached
    }
}
