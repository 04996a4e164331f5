//! Turns the pseudos of divergent control flow into mask code.

use crate::Result;
use crate::ir::{Block, EntityRef, Function, Inst, Operand, RegFlags, VReg};
use crate::isa::{Opcode, op};
use amdgpu_regs::{Reg, Target};
use cranelift_entity::SecondaryMap;

/// The scalar opcodes that work on a lane mask of the target's width.
pub(crate) struct MaskOps {
    pub mov: Opcode,
    pub and: Opcode,
    pub or: Opcode,
    pub xor: Opcode,
    pub and_save_exec: Opcode,
    pub or_save_exec: Opcode,
    pub mov_terminator: Opcode,
    pub xor_terminator: Opcode,
    pub and_not_terminator: Opcode,
}

impl MaskOps {
    pub fn of(target: &Target) -> Self {
        let pick = |narrow, wide| if target.is_wave32() { narrow } else { wide };
        Self {
            mov: pick(op::S_MOV_B32, op::S_MOV_B64),
            and: pick(op::S_AND_B32, op::S_AND_B64),
            or: pick(op::S_OR_B32, op::S_OR_B64),
            xor: pick(op::S_XOR_B32, op::S_XOR_B64),
            and_save_exec: pick(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64),
            or_save_exec: pick(op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64),
            mov_terminator: pick(op::S_MOV_B32_term, op::S_MOV_B64_term),
            xor_terminator: pick(op::S_XOR_B32_term, op::S_XOR_B64_term),
            and_not_terminator: pick(op::S_ANDN2_B32_term, op::S_ANDN2_B64_term),
        }
    }
}

/// Expands every pseudo. Returns, for each block, how many instructions after its phis bring lanes back.
pub(super) fn expand(function: &mut Function) -> Result<SecondaryMap<Block, usize>> {
    // A mask that only ends its region may as well hold the lanes inside it too, which saves an XOR.
    let mut needs_exact_mask = vec![false; function.vregs.len()];
    let mut lanes_can_vanish = false;
    for inst in function.all_insts().filter(|&inst| function.opcode(inst) != op::SI_END_CF) {
        lanes_can_vanish |= function.opcode(inst) == op::SI_EARLY_TERMINATE_SCC0;
        for vreg in function.reg_operands(inst).filter(|reg| reg.reads()).filter_map(|reg| reg.virt()) {
            needs_exact_mask[vreg.index()] = true;
        }
    }
    let mut restores = SecondaryMap::new();
    for block in function.layout.clone() {
        let insts = std::mem::take(&mut function[block].insts);
        let (phis, rest) =
            insts.split_at(insts.iter().take_while(|&&inst| function.opcode(inst) == op::PHI).count());
        let mut code = Code { function, top: Vec::new(), body: Vec::with_capacity(rest.len()) };
        for &inst in rest {
            code.expand(inst, |saved| lanes_can_vanish || needs_exact_mask[saved.index()])?;
        }
        let Code { top, body, .. } = code;
        restores[block] = top.len();
        function[block].insts = [phis, &top, &body].concat();
    }
    Ok(restores)
}

/// The new code of one block.
struct Code<'a> {
    function: &'a mut Function,
    /// The instructions that bring lanes back, which come first.
    top: Vec<Inst>,
    body: Vec<Inst>,
}

impl Code<'_> {
    fn expand(&mut self, inst: Inst, needs_exact_mask: impl Fn(VReg) -> bool) -> Result<()> {
        let target = self.function.target;
        let ops = MaskOps::of(&target);
        let (exec, set_exec) = (Operand::read(target.exec()), Operand::def(target.exec()));
        let opcode = self.function.opcode(inst);
        let explicit = self.function.operands(inst).get(..opcode.operands().len()).unwrap_or(&[]);
        match (opcode, explicit) {
            (op::SI_IF, &[result, condition, skip]) => {
                let exact = result.virt().is_none_or(needs_exact_mask);
                let saved = if exact { self.new_mask() } else { result };
                let taken = self.new_mask();
                let copy = self.push(inst, op::COPY, &[saved, exec]);
                // Keeps vector code from moving below the saved mask's definition.
                self.function.push_operand(copy, Operand::implicit_def(target.exec()));
                self.push(inst, ops.and, &[taken, read(saved), condition]);
                if exact {
                    self.push(inst, ops.xor, &[result, read(taken), read(saved)]);
                }
                self.push(inst, ops.mov_terminator, &[set_exec, read(taken)]);
                self.push(inst, op::S_CBRANCH_EXECZ, &[skip]);
            }
            (op::SI_ELSE, &[result, waiting, skip]) => {
                let changed = self.body.iter().any(|&other| self.function.writes(other, target.exec()));
                let first_arm = if changed { self.new_mask() } else { result };
                self.restore(inst, ops.or_save_exec, &[first_arm, waiting])?;
                if changed {
                    self.push(inst, ops.and, &[result, exec, read(first_arm)]);
                }
                self.push(inst, ops.xor_terminator, &[set_exec, exec, read(result)]);
                self.push(inst, op::S_CBRANCH_EXECZ, &[skip]);
            }
            (op::SI_IF_BREAK, &[result, condition, left]) => {
                let leaving = self.new_mask();
                self.push(inst, ops.and, &[leaving, exec, condition]);
                self.push(inst, ops.or, &[result, read(leaving), left]);
            }
            (op::SI_LOOP, &[left, header]) => {
                self.push(inst, ops.and_not_terminator, &[set_exec, exec, left]);
                self.push(inst, op::S_CBRANCH_EXECNZ, &[header]);
            }
            (op::SI_WATERFALL_LOOP, &[header]) => _ = self.push(inst, op::S_CBRANCH_EXECNZ, &[header]),
            (op::SI_END_CF, &[saved]) => self.restore(inst, ops.or, &[set_exec, exec, saved])?,
            (
                op::SI_IF
                | op::SI_ELSE
                | op::SI_IF_BREAK
                | op::SI_LOOP
                | op::SI_WATERFALL_LOOP
                | op::SI_END_CF,
                _,
            ) => {
                return Err(self.function.error_at(inst, "operands are missing"));
            }
            _ => self.body.push(inst),
        }
        Ok(())
    }

    fn new_mask(&mut self) -> Operand {
        Operand::def(self.function.new_vreg(self.function.target.wave_mask_class()))
    }

    /// Appends an instruction. Nothing reads the SCC that mask code leaves.
    fn push(&mut self, origin: Inst, opcode: Opcode, explicit: &[Operand]) -> Inst {
        let inst = self.function.build_for(origin, opcode, explicit);
        for operand in
            self.function.operands_mut(inst).iter_mut().filter(|operand| operand.phys() == Some(Reg::SCC))
        {
            *operand = operand.with(RegFlags::DEAD);
        }
        self.body.push(inst);
        inst
    }

    /// Puts an instruction that brings back the lanes in its last operand at the top of the block.
    fn restore(&mut self, origin: Inst, opcode: Opcode, explicit: &[Operand]) -> Result<()> {
        let mask = explicit.last().and_then(|operand| operand.virt());
        let defines_mask =
            |&inst: &Inst| self.function.reg_operands(inst).any(|reg| reg.is_def() && reg.virt() == mask);
        if mask.is_none() || self.body.iter().any(defines_mask) {
            return Err(self
                .function
                .error_at(origin, "the mask must be in a virtual register when the block starts"));
        }
        self.push(origin, opcode, explicit);
        self.top.extend(self.body.pop());
        Ok(())
    }
}

/// The read of what `result` defines.
pub(super) fn read(result: Operand) -> Operand {
    result.reg().map_or(result, |reg| Operand::read(reg.reg).part(reg.sub))
}
