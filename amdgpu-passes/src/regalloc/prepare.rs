//! Brings a function into the form that the banks expect, and learns what they need to know of it.

use super::analysis::anchors::{cross_lane_operands, may_cross_lanes};
use super::analysis::flow::BlockOrder;
use super::analysis::masks::{MaskChange, mask_change};
use super::bank::{Home, Homes};
use super::constants::is_constant_move;
use super::definitions::Definitions;
use super::digest::{Concerns, Digest, Virtuals, results};
use super::edits::{EdgeCode, Edits, Turn};
use crate::Result;
use crate::ir::{AnyReg, EntityRef, Function, Inst, InstFlags, Operand, RegFlags, RegOperand, VReg};
use amdgpu_opcodes::{Encoding, Flags, op};
use amdgpu_regs::{File, Reg, RegSet, SubReg};

/// What one look at every operand shows.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The physical registers that the code names.
    pub named: RegSet,
    /// The registers that some call which returns overwrites.
    pub clobbered: RegSet,
    /// Whether a VGPR is used in 16-bit halves.
    pub halves: bool,
    pub has_whole_wave: bool,
    pub has_accumulators: bool,
    pub has_debug_values: bool,
    /// Whether an instruction, a callee or inline assembly may set the floating-point mode.
    pub may_change_mode: bool,
    /// The instructions that took more than a glance.
    pub examined: Vec<Inst>,
}

/// Drops the blocks that the entry doesn't reach, and leaves each block at most one edge that leads back.
pub fn order_blocks(function: &mut Function) -> BlockOrder {
    let order = BlockOrder::new(function);
    let ranks = &order.ranks;
    function.layout.retain(|block| ranks[block.index()] != u32::MAX);
    let mut edits = Edits::default();
    for &from in &order.blocks {
        let back = || {
            function[from]
                .succs
                .iter()
                .map(|edge| edge.to)
                .filter(|to| ranks[to.index()] <= ranks[from.index()])
        };
        let innermost = back().max_by_key(|to| ranks[to.index()]);
        for to in back().filter(|&to| Some(to) != innermost) {
            edits.on_edge(EdgeCode { from, to, insts: Vec::new(), live_ins: function[to].live_ins.clone() });
        }
    }
    if edits.apply(function) { BlockOrder::new(function) } else { order }
}

/// Surveys the function, moves whole-wave values to their bank, and splits wide copies into dwords.
#[inline(never)]
pub fn prepare(
    function: &mut Function,
    homes: &mut Homes,
    order: &BlockOrder,
) -> Result<(Survey, Definitions)> {
    let mut survey = Survey::default();
    let mut digests = vec![Digest::UNKNOWN; function.inst_count()];
    let mut definitions = Definitions::none(function);
    let (mut edits, mut parts) = (Edits::default(), Vec::new());
    for &block in &order.blocks {
        let insts = std::mem::take(&mut function[block].insts);
        let mut strict = false;
        for (position, &inst) in insts.iter().enumerate() {
            if !strict && let Some(digest) = glance_at(function, homes, inst, &survey) {
                digests[inst.index()] = digest;
                definitions.add(function, block, inst, digest.concerns);
                continue;
            }
            let digest = survey.examine(function, homes, inst, &mut strict)?;
            digests[inst.index()] = digest;
            if position > 0 && function[inst].flags.contains(InstFlags::BUNDLED) {
                digests[insts[position - 1].index()].concerns |= Concerns::GROUP;
            }
            if function.opcode(inst) == op::COPY {
                split_copy(function, inst, &mut parts);
                digests.resize(function.inst_count(), digest);
            }
            for part in parts.drain(..) {
                survey.examined.push(part);
                definitions.add(function, block, part, digest.concerns);
                edits.insert(block, position as u32, Turn::Load, part);
            }
            definitions.add(function, block, inst, digest.concerns);
        }
        function[block].insts = insts;
    }
    edits.apply(function);
    homes.set_digests(digests);
    Ok((survey, definitions))
}

/// The encodings of instructions that are no pseudos, and need nothing but their operands in registers.
const REAL: Encoding = Encoding::VALU
    .union(Encoding::SALU)
    .union(Encoding::SMRD)
    .union(Encoding::DS)
    .union(Encoding::FLAT)
    .union(Encoding::MUBUF);

/// The digest of an instruction that has nothing to add to the survey, as most have not.
#[inline]
fn glance_at(function: &Function, homes: &Homes, inst: Inst, survey: &Survey) -> Option<Digest> {
    let (opcode, operands) = (function.opcode(inst), function.operands(inst));
    if !opcode.is(REAL)
        || operands.len() > Digest::USUAL_OPERANDS
        || may_cross_lanes(opcode)
        || opcode == op::V_SET_INACTIVE_B32
        || function[inst].flags.contains(InstFlags::BUNDLED)
        || is_constant_move(function, inst)
    {
        return None;
    }
    let (mut virtuals, mut has_half) = (Virtuals::default(), false);
    for (index, operand) in operands.iter().enumerate() {
        match operand {
            Operand::Reg(operand @ RegOperand { reg: AnyReg::Virt(vreg), .. }) => {
                virtuals.add(index, operand, homes.of(*vreg));
                has_half |= operand.sub.halves() == 1;
            }
            Operand::Reg(operand @ RegOperand { reg: AnyReg::Phys(reg), .. }) => {
                let reads_exec = *reg == Reg::EXEC && !operand.is_def();
                if !reads_exec && !is_quiet(operand, *reg) {
                    return None;
                }
            }
            Operand::Mask(_) | Operand::CustomMask(_) => return None,
            _ => {}
        }
    }
    if !survey.halves && homes.has_half_class {
        results(operands, Concerns::empty(), |result, vreg| {
            has_half |= is_half(function, homes, result, vreg)
        });
    }
    let digest = virtuals.digest();
    let is_usual =
        virtuals.are_ordinary(survey.has_accumulators) && !digest.concerns.contains(Concerns::UNUSUAL);
    (is_usual && (survey.halves || !has_half)).then_some(digest)
}

/// Whether `operand`, which names `reg`, matters to no bank, and neither to the lanes, the mode nor the frame.
#[inline]
fn is_quiet(operand: &RegOperand, reg: Reg) -> bool {
    !(is_allocatable(reg)
        || reg.overlaps(Reg::FLAT_SCR)
        || operand.is_def() && (reg.overlaps(Reg::EXEC) || reg == Reg::MODE))
}

#[inline]
fn is_allocatable(reg: Reg) -> bool {
    reg.file() != File::Special || reg.overlaps(Reg::VCC)
}

#[inline]
fn is_half(function: &Function, homes: &Homes, operand: &RegOperand, vreg: VReg) -> bool {
    let is_half = |class| function.target.class(class).halves() == 1;
    operand.sub.halves() == 1
        || homes.has_half_class && operand.is_def() && function.vregs[vreg].class.is_some_and(is_half)
}

impl Survey {
    /// Looks closely at `inst`, and follows whether the code is in a `strict` region.
    #[inline(never)]
    fn examine(
        &mut self,
        function: &mut Function,
        homes: &mut Homes,
        inst: Inst,
        strict: &mut bool,
    ) -> Result<Digest> {
        let opcode = function.opcode(inst);
        if opcode.has(Flags::GENERIC)
            || matches!(opcode, op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG | op::EXTRACT_SUBREG)
        {
            return Err(function.error_at(inst, "this is code from before the register allocator's input"));
        }
        let change = mask_change(function, inst);
        *strict =
            change == Some(MaskChange::EnterStrict) || *strict && change != Some(MaskChange::ExitStrict);
        self.examined.push(inst);
        self.may_change_mode |=
            opcode.has(Flags::CALL) || opcode == op::INLINEASM || function.writes(inst, Reg::MODE);
        self.has_debug_values |= opcode == op::DBG_VALUE;
        if opcode == op::V_SET_INACTIVE_B32 {
            // It reads the saved mask, whatever its flag says.
            let masks = function.operands_mut(inst).iter_mut().skip(5).filter_map(Operand::reg_mut);
            masks.for_each(|mask| mask.flags -= RegFlags::UNDEF);
        }
        let mut digest = self.look_at(function, homes, inst, *strict || opcode == op::V_SET_INACTIVE_B32)?;
        digest.concerns.set(Concerns::MASK, change.is_some());
        digest.concerns.set(Concerns::GROUP, matches!(opcode, op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM));
        if opcode == op::COPY || is_constant_move(function, inst) {
            digest.concerns |= Concerns::UNUSUAL;
        } else if !opcode.is(REAL) || cross_lane_operands(function, inst) != 0 {
            digest.concerns |= Concerns::UNUSUAL | Concerns::INTRICATE;
        }
        Ok(digest)
    }

    fn look_at(
        &mut self,
        function: &mut Function,
        homes: &mut Homes,
        inst: Inst,
        whole_wave: bool,
    ) -> Result<Digest> {
        let (mut virtuals, mut concerns) = (Virtuals::default(), Concerns::empty());
        for index in 0..function.operands(inst).len() {
            match function.operands(inst)[index] {
                Operand::Reg(reg @ RegOperand { reg: AnyReg::Virt(vreg), .. }) => {
                    virtuals.add(index, &reg, homes.of(vreg));
                    match homes.of(vreg) {
                        Home::Scalar => continue,
                        Home::Vector if whole_wave && reg.is_def() => homes.set(vreg, Home::WholeWave),
                        Home::Accumulator if whole_wave && reg.is_def() => {
                            return Err(function.error_at(inst, "an AGPR can't hold a whole-wave value"));
                        }
                        Home::Accumulator => self.has_accumulators = true,
                        Home::None if function.is_debug(inst) => {
                            function.operands_mut(inst)[index] = Operand::read(AnyReg::None)
                        }
                        Home::None => {
                            return Err(function
                                .error_at(inst, format_args!("{vreg} has no class that can be allocated")));
                        }
                        _ => {}
                    }
                    self.has_whole_wave |= homes.of(vreg) == Home::WholeWave;
                    self.halves |= is_half(function, homes, &reg, vreg);
                }
                Operand::Reg(RegOperand { reg: AnyReg::Phys(reg), flags, .. }) if is_allocatable(reg) => {
                    concerns |= if reg.is_vector() {
                        Concerns::VECTORS | Concerns::FIXED_VECTORS
                    } else {
                        Concerns::SCALARS | Concerns::FIXED_SCALARS
                    };
                    self.named.insert(reg);
                    self.halves |= reg.is_vgpr() && reg.is_half();
                    self.has_accumulators |= reg.is_agpr();
                    // A value may now stay in the register after its copy has gone.
                    if let Some(operand) = function.operands_mut(inst)[index].reg_mut() {
                        operand.flags = flags - RegFlags::KILLED;
                    }
                }
                mask @ (Operand::Mask(_) | Operand::CustomMask(_))
                    if !function.opcode(inst).is_terminator() =>
                {
                    concerns |=
                        Concerns::SCALARS | Concerns::VECTORS | Concerns::UNUSUAL | Concerns::INTRICATE;
                    self.clobbered |= !function.preserved_by(mask).unwrap_or_default();
                }
                _ => {}
            }
        }
        if function.operands(inst).len() > Digest::USUAL_OPERANDS {
            concerns |= Concerns::UNUSUAL | Concerns::INTRICATE;
        }
        let digest = virtuals.digest();
        Ok(Digest { concerns: digest.concerns | concerns, ..digest })
    }
}

/// The width of an operand in halves, if it can be taken apart.
fn halves(function: &Function, operand: RegOperand) -> Option<u16> {
    match operand.reg {
        AnyReg::Virt(_) if !operand.sub.is_whole() => Some(operand.sub.halves()),
        AnyReg::Virt(vreg) => Some(function.target.class(function.vregs[vreg].class?).halves()),
        AnyReg::Phys(reg) if matches!(reg.file(), File::Sgpr | File::Vgpr | File::Agpr) => Some(reg.halves()),
        _ => None,
    }
}

/// Dword `dword` of a wide operand.
pub fn dword_of(operand: RegOperand, dword: u16) -> RegOperand {
    match operand.reg {
        AnyReg::Phys(reg) => RegOperand { reg: reg.dword(dword).into(), ..operand },
        _ => RegOperand { sub: SubReg::from_channel(operand.sub.channel() + dword, 1), ..operand },
    }
}

/// Narrows a plain wide copy to one dword, and appends copies of the others that are to go before it. Then
/// its dead and undefined dwords cost nothing, and each of the rest can be spilled or left in place by itself.
fn split_copy(function: &mut Function, inst: Inst, out: &mut Vec<Inst>) {
    let &[Operand::Reg(to), Operand::Reg(from), ref rest @ ..] = function.operands(inst) else {
        return;
    };
    let plain =
        rest.iter().all(|operand| operand.reg().is_some_and(|reg| !reg.is_def() && reg.phys().is_some()));
    let Some(width) =
        halves(function, to).filter(|&width| width > 2 && Some(width) == halves(function, from))
    else {
        return;
    };
    // The pair of a lane mask stays whole, so that it can stay in VCC.
    let is_scalar = |operand: RegOperand| match operand.virt() {
        Some(vreg) => function.vregs[vreg].class.is_some_and(|class| function.target.class(class).is_sgpr()),
        None => operand.phys().is_some_and(|reg| reg.is_scalar()),
    };
    let is_pair = width == 4 && is_scalar(to) && to.sub.is_whole() && from.sub.is_whole();
    let both_fixed = to.phys().is_some() && from.phys().is_some();
    if !plain
        || is_pair
        || both_fixed
        || function[inst].flags.contains(InstFlags::BUNDLED)
        || to.flags.contains(RegFlags::EARLY_CLOBBER)
    {
        return;
    }
    let (dwords, same_register) = (width / 2, to.reg == from.reg);
    let downwards = same_register && to.sub.channel() > from.sub.channel();
    for step in 0..dwords {
        let dword = if downwards { dwords - 1 - step } else { step };
        let part = if step + 1 == dwords { inst } else { function.clone_inst(inst) };
        let mut to = dword_of(to, dword);
        if step > 0 || same_register {
            to.flags -= RegFlags::UNDEF;
        }
        function.operands_mut(part)[..2]
            .copy_from_slice(&[Operand::Reg(to), Operand::Reg(dword_of(from, dword))]);
        out.extend((part != inst).then_some(part));
    }
}
