//! Makes the operands of selected SSA code legal.
//!
//! Needs one definition for each virtual register. Scalar instructions may read vector values, and
//! any operand may hold a register of the wrong file or a constant that it can't encode.
//!
//! Guarantees that every operand suits its instruction, that no copy leads from a vector register to
//! a scalar one, that phis and sequences agree on a file, and that no `COPY` reads or writes SCC.
//! The code stays in SSA form, and loses its kill flags.
//!
//! Some operands are uniform by definition, and get the first active lane of a vector value: lane
//! selects, lane masks, M0, physical SGPRs and the scalar operands of inline assembly. A scalar
//! branch on a per-lane condition is taken as if SCC meant "in any active lane".

mod choose;
mod divergence;
mod emit;
mod expand;
mod joins;
mod m0;
mod operands;
mod plan;
mod uses;
mod valu;
mod waterfall;

pub use valu::{can_move_to_valu, valu_opcode};

use crate::Result;
use crate::ir::{Function, Inst, RegFlags};
use emit::Emitter;
use plan::Plan;
use uses::Uses;

/// Runs the pass.
pub fn legalize(function: &mut Function) -> Result<()> {
    move_to_valu(function, &[])
}

/// Runs the pass, treating the results of the scalar instructions in `roots` as different in each
/// lane: those instructions move to the vector unit, and so do their scalar users.
#[doc(alias = "moveToVALU")]
pub fn move_to_valu(function: &mut Function, roots: &[Inst]) -> Result<()> {
    let uses = Uses::new(function)?;
    let plan = Plan::new(function, &uses, roots)?;
    plan.change_classes(function);

    let layout = function.layout.clone();
    let mut emitter = Emitter::new(function, Some((&uses, &plan)));
    for &block in &layout {
        for inst in std::mem::take(&mut emitter.function[block].insts) {
            clear_kills(emitter.function, inst);
            emitter.rewrite(inst)?;
        }
        emitter.function[block].insts = emitter.take();
    }
    emitter.legalize_phis(&layout)?;
    let repeats = emitter.repeats;
    waterfall::build_loops(function, &repeats)?;
    m0::merge_initializations(function);
    Ok(())
}

/// Makes the operands of one instruction legal, by commuting it or through moves. Returns the
/// instructions that take its place, itself among them; they are in no block yet.
///
/// A vector register where only a scalar one can stand is an error: whether it is uniform takes the
/// whole function to tell, so that is left to [`legalize`].
#[doc(alias = "legalizeOperands")]
pub fn legalize_operands(function: &mut Function, inst: Inst) -> Result<Vec<Inst>> {
    let mut emitter = Emitter::new(function, None);
    emitter.origin = inst;
    emitter.push_legal(inst)?;
    Ok(emitter.take())
}

/// Replaces the source at `index` by a new register of a class that suits it, a VGPR if it can be
/// one. Returns the instructions that fill the register, which belong before `inst`.
#[doc(alias = "legalizeOpWithMove")]
pub fn legalize_with_move(function: &mut Function, inst: Inst, index: usize) -> Result<Vec<Inst>> {
    let mut emitter = Emitter::new(function, None);
    emitter.origin = inst;
    emitter.move_source(inst, index)?;
    Ok(emitter.take())
}

/// An expansion or a loop may read a register again after what was its last use.
fn clear_kills(function: &mut Function, inst: Inst) {
    for operand in function.operands_mut(inst).iter_mut().filter_map(|operand| operand.reg_mut()) {
        operand.flags.remove(RegFlags::KILLED);
    }
}
