//! The prologue and the epilogues of a callable function or a chain function.
//!
//! All saves are addressed from the incoming stack pointer, before the frame pointer changes and after
//! it is back. So the old frame pointer needs no temporary.

use super::emitter::Emitter;
use super::pointers::{Pointers, is_bottom_of_stack, pointer_scale};
use super::saves::{Saves, ScalarHome, VectorHome};
use super::survey::{Survey, lowest};
use super::vector_spill::Transfer;
use crate::Result;
use crate::ir::{Block, BlockData, Edge, Function, Inst, InstFlags, LiveIn, Operand, Slot};
use crate::limits::{STACK_ALIGNMENT, has_dynamic_objects};
use crate::live_regs::LiveRegs;
use amdgpu_opcodes::SpillDirection::{self, Restore, Save};
use amdgpu_opcodes::op;
use amdgpu_regs::{File, Reg, RegSet};

pub(super) fn emit_prologue_and_epilogues(
    emitter: &mut Emitter,
    saves: &Saves,
    survey: &Survey,
) -> Result<()> {
    if emitter.function.attributes.get("naked").is_some() {
        return Ok(());
    }
    let pointers = emitter.pointers;
    if !is_bottom_of_stack(emitter.function) {
        (emitter.pointers.objects, emitter.pointers.frame, emitter.pointers.base) =
            (pointers.stack, None, None);
    }
    // Here the saved registers hold the caller's values.
    emitter.usable -= saves.restored_vectors();
    for &block in &survey.exits {
        emitter.emit_epilogue(block, saves, &pointers)?;
    }

    let entry = emitter.function.layout[0];
    let arguments = LiveRegs::live_in(emitter.function, entry).dwords();
    let mut saved = saves.restored_vectors();
    saved.extend(saves.scalars.iter().map(|&(reg, _)| reg));
    emitter.open_at(arguments | saved, InstFlags::FRAME_SETUP, None);
    emitter.describe_entry();
    if is_bottom_of_stack(emitter.function) {
        emitter.set_up_bottom_pointers();
    }
    if emitter.function.info.is_whole_wave_function {
        emitter.enter_whole_wave(entry, saves)?;
    } else {
        emitter.transfer_whole_wave_registers(Save, saves)?;
    }
    emitter.describe_whole_wave_saves(saves);
    emitter.transfer_callee_saved(Save, saves)?;
    emitter.describe_saves(saves);
    if !is_bottom_of_stack(emitter.function) {
        emitter.push_frame(&pointers);
    }
    emitter.describe_allocator_saves(entry);

    let function = &mut *emitter.function;
    let prologue_block = prepend(function, std::mem::take(&mut emitter.out));
    for &block in function.layout.clone().iter().filter(|&&block| block != prologue_block) {
        function[block].live_ins.extend(saves.live_throughout.iter().map(|&reg| LiveIn::from(reg)));
    }
    function[prologue_block].live_ins.extend((saved - arguments).iter().map(LiveIn::from));
    Ok(())
}

/// Puts `insts` where they run once, before all else. Returns their block.
pub(super) fn prepend(function: &mut Function, insts: Vec<Inst>) -> Block {
    let entry = function.layout[0];
    if insts.is_empty() {
        return entry;
    }
    if function.layout.iter().all(|&block| function[block].succs.iter().all(|edge| edge.to != entry)) {
        function[entry].insts.splice(0..0, insts);
        return entry;
    }
    let (succs, live_ins) = (vec![Edge { to: entry, probability: None }], function[entry].live_ins.clone());
    let block = function.blocks.push(BlockData { insts, succs, live_ins, ..BlockData::default() });
    function.layout.insert(0, block);
    block
}

impl Emitter<'_> {
    /// Sets up the frame and base pointers, and moves the stack pointer past the frame.
    fn push_frame(&mut self, pointers: &Pointers) {
        let (Some(frame), Some(stack)) = (pointers.frame, pointers.stack) else { return };
        let scale = pointer_scale(&self.target);
        if let Some(base) = pointers.base {
            self.move_scalar(base, Operand::read(stack));
            self.align_frame(frame, stack);
        } else {
            self.move_scalar(frame, Operand::read(stack));
        }
        self.describe_frame_address(pointers.base.unwrap_or(frame));
        if self.function.frame.stack_size != 0 {
            self.add_to_pointer(stack, stack, i64::from(self.function.frame.stack_size) * scale);
        }
    }

    /// Sets `frame` to the first aligned address from the stack pointer in `incoming`. SCC must be dead.
    fn align_frame(&mut self, frame: Reg, incoming: Reg) {
        let (align, scale) =
            (i64::from(self.function.frame.max_align.max(STACK_ALIGNMENT)), pointer_scale(&self.target));
        self.emit(
            op::S_ADD_I32,
            &[Operand::def(frame), Operand::read(incoming), Operand::Imm((align - 1) * scale)],
        );
        self.emit(op::S_AND_B32, &[Operand::def(frame), Operand::read(frame), Operand::Imm(-align * scale)]);
    }

    /// Appends `call`. If it may clobber the base pointer, that waits in the frame pointer, which follows from it.
    pub fn push_call(&mut self, call: Inst) {
        let preserved = self.function.preserved_across(call);
        let lost =
            self.pointers.base.filter(|&base| preserved.is_some_and(|preserved| !preserved.contains(base)));
        let Some((base, frame)) = lost.zip(self.pointers.frame) else { return self.push(call) };
        self.move_scalar(frame, Operand::read(base));
        self.push(call);
        self.move_scalar(base, Operand::read(frame));
        self.align_frame(frame, base);
    }

    fn emit_epilogue(&mut self, block: Block, saves: &Saves, pointers: &Pointers) -> Result<()> {
        let position = self.function.first_terminator(block);
        let mut live = LiveRegs::live_out(self.function, block);
        self.function[block].insts[position..]
            .iter()
            .rev()
            .for_each(|&inst| live.step_back(self.function, inst));
        let exit = self.function[block].insts.get(position).copied();
        let exit =
            exit.ok_or_else(|| self.function.error("a return is not the last instruction of its block"))?;
        self.open_at(live.dwords(), InstFlags::FRAME_DESTROY, Some(exit));

        // After a dynamic allocation, only the frame's own pointers know where the stack pointer was.
        if let (Some(stack), Some(incoming)) = (pointers.stack, pointers.base.or(pointers.frame))
            && !is_bottom_of_stack(self.function)
            && (self.function.frame.stack_size != 0 || has_dynamic_objects(self.function))
        {
            self.move_scalar(stack, Operand::read(incoming));
        }
        self.transfer_callee_saved(Restore, saves)?;
        if self.function.info.is_whole_wave_function {
            self.leave_whole_wave(exit, saves)?;
        } else {
            self.transfer_whole_wave_registers(Restore, saves)?;
        }
        self.function[block].insts.splice(position..position, self.out.drain(..));
        Ok(())
    }

    fn transfer_callee_saved(&mut self, direction: SpillDirection, saves: &Saves) -> Result<()> {
        let ends = |reg, home| if direction == Save { (home, reg) } else { (reg, home) };
        for &(reg, home) in &saves.scalars {
            match home {
                ScalarHome::Register(home) => {
                    let (to, from) = ends(reg, home);
                    self.move_scalar(to, Operand::read(from));
                }
                ScalarHome::Lane(lane) => {
                    let inst = lane.build(self.function, direction, reg, reg, false);
                    self.function[inst].flags = self.flags;
                    self.push(inst);
                }
                ScalarHome::Memory(slot) => self.transfer_scalars(direction, &[(reg, slot)])?,
            }
        }
        for &(reg, home) in &saves.vectors {
            match home {
                VectorHome::Memory(slot) => self.transfer(Transfer::new(direction, reg, slot))?,
                VectorHome::Register(home) => {
                    let (to, from) = ends(reg, home);
                    self.copy_across_files(to, from);
                }
                VectorHome::Block(slot, mask) => self.transfer_block(direction, reg, slot, mask)?,
            }
        }
        Ok(())
    }

    /// Saves or restores the lanes of the whole-wave registers that belong to the caller.
    fn transfer_whole_wave_registers(&mut self, direction: SpillDirection, saves: &Saves) -> Result<()> {
        if saves.inactive_lanes.is_empty() && saves.all_lanes.is_empty() {
            return Ok(());
        }
        self.widened = true;
        if let Some(keeper) = self.take_exec_keeper() {
            self.transfer_with_exec_in(keeper, direction, saves, false)?;
            self.restore_exec(keeper);
        } else {
            self.transfer_list(direction, &saves.all_lanes)?;
            self.flip_exec()?;
            saves.all_lanes.iter().for_each(|&(reg, _)| self.live().insert(reg));
            self.transfer_list(direction, &saves.all_lanes)?;
            self.transfer_list(direction, &saves.inactive_lanes)?;
            self.flip_exec()?;
        }
        self.widened = false;
        Ok(())
    }

    /// Copies EXEC to `keeper`, and moves the whole-wave registers. With `ends_on`, all lanes stay on.
    fn transfer_with_exec_in(
        &mut self,
        keeper: Reg,
        direction: SpillDirection,
        saves: &Saves,
        ends_on: bool,
    ) -> Result<()> {
        if saves.inactive_lanes.is_empty() {
            self.set_exec_saving(keeper, -1);
        } else {
            let invert = self.for_wave(op::S_XOR_SAVEEXEC_B32, op::S_XOR_SAVEEXEC_B64);
            self.emit(invert, &[Operand::def(keeper), Operand::Imm(-1)]);
            self.transfer_list(direction, &saves.inactive_lanes)?;
            if ends_on || !saves.all_lanes.is_empty() {
                self.move_scalar(self.target.exec(), Operand::Imm(-1));
            }
        }
        self.transfer_list(direction, &saves.all_lanes)
    }

    fn transfer_list(&mut self, direction: SpillDirection, list: &[(Reg, Slot)]) -> Result<()> {
        list.iter().try_for_each(|&(reg, slot)| {
            let partial = direction == Restore && self.live().overlaps(reg);
            self.transfer(Transfer { partial, ..Transfer::new(direction, reg, slot) })
        })
    }

    /// Switches all lanes on for the length of a whole-wave function, in place of its set-up pseudo.
    fn enter_whole_wave(&mut self, entry: Block, saves: &Saves) -> Result<()> {
        let insts = &self.function[entry].insts;
        let position =
            insts.iter().position(|&inst| self.function.opcode(inst) == op::SI_WHOLE_WAVE_FUNC_SETUP);
        let setup = position
            .and_then(|position| Some((position, self.function.operands(insts[position])[0].phys()?)));
        let (position, wanted) =
            setup.ok_or_else(|| self.error("the entry block has no SI_WHOLE_WAVE_FUNC_SETUP"))?;

        // The instructions before the pseudo run with all lanes on too, and may use its register.
        let earlier = insts[..position].iter().flat_map(|&inst| self.function.reg_operands(inst));
        let in_the_way = RegSet::from_iter(earlier.filter_map(|operand| operand.phys())) | *self.live();
        let keeper = if in_the_way.overlaps(wanted) {
            lowest(&(self.usable - in_the_way), File::Sgpr, wanted.dwords())
        } else {
            Some(wanted)
        };
        let keeper = keeper.ok_or_else(|| self.error("no SGPR is free to keep the caller's EXEC in"))?;
        self.function[entry].insts.remove(position);
        if keeper != wanted {
            self.move_scalar(wanted, Operand::read(keeper));
            self.function[entry].insts.splice(position..position, self.out.pop());
        }
        self.hold(keeper);
        self.widened = true;
        self.transfer_with_exec_in(keeper, Save, saves, true)
    }

    /// Restores the caller's lanes and EXEC, and makes `exit` an ordinary return or tail call.
    fn leave_whole_wave(&mut self, exit: Inst, saves: &Saves) -> Result<()> {
        let plain = match self.function.opcode(exit) {
            op::SI_WHOLE_WAVE_FUNC_RETURN => Some(op::SI_RETURN),
            op::SI_TCRETURN_GFX_WholeWave => Some(op::SI_TCRETURN_GFX),
            _ => None,
        };
        let operands = self.function.operands(exit).to_vec();
        let parts = plain.zip(operands.first().and_then(|operand| operand.phys()));
        let (plain, keeper) =
            parts.ok_or_else(|| self.error("a whole-wave function must return with the caller's EXEC"))?;
        self.widened = true;
        self.transfer_list(Restore, &saves.all_lanes)?;
        if !saves.inactive_lanes.is_empty() {
            let operands = [Operand::def(self.target.exec()), Operand::read(keeper), Operand::Imm(-1)];
            self.emit(self.for_wave(op::S_XOR_B32, op::S_XOR_B64), &operands);
            self.transfer_list(Restore, &saves.inactive_lanes)?;
        }
        self.restore_exec(keeper);
        self.function.set_operands(exit, &operands[1..]);
        self.function[exit].opcode = plain;
        Ok(())
    }
}
