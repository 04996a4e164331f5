//! Names on a call the registers that LLVM would otherwise think it keeps.
//!
//! LLVM 22 turns `t = x; …; x = y; y = t` into a swap of `x` and `y`, and doesn't look at the mask of a
//! call in between. So a value that is moved out of a callee's way and back would be taken from a register
//! that the callee has changed. Needs allocated code. Guarantees that such an `x` is a dead result of the call.

use crate::ir::{Function, Inst, Operand, RegFlags};
use crate::isa::op;
use amdgpu_regs::{Reg, RegSet};

/// How far from a call the copies may be. LLVM looks at 16 instructions, after it has removed some.
const REACH: usize = 64;

pub(crate) fn name_clobbers(function: &mut Function) {
    if !function.frame.has_calls {
        return;
    }
    let insts: Vec<Inst> = function.all_insts().filter(|&inst| !function.opcode(inst).is_debug()).collect();
    for (position, &call) in insts.iter().enumerate() {
        if function.opcode(call) != op::SI_CALL {
            continue;
        }
        let Some(preserved) = function.preserved_across(call) else {
            continue;
        };
        let sides = |insts: &[Inst], side: usize| -> RegSet {
            insts.iter().filter_map(|&inst| Some(vgpr_copy(function, inst)?[side])).collect()
        };
        let saved = sides(&insts[position.saturating_sub(REACH)..position], 1);
        let refilled = sides(&insts[position..insts.len().min(position + REACH)], 0);
        let named: RegSet = function.reg_operands(call).filter_map(|operand| operand.phys()).collect();
        for reg in (saved & refilled & !preserved & !named).iter() {
            function.push_operand(call, Operand::implicit_def(reg).with(RegFlags::DEAD));
        }
    }
}

/// The result and the source of a copy between VGPRs.
fn vgpr_copy(function: &Function, inst: Inst) -> Option<[Reg; 2]> {
    let (op::COPY | op::V_MOV_B32_e32 | op::V_MOV_B16_t16_e32, [result, source, ..]) =
        (function.opcode(inst), function.operands(inst))
    else {
        return None;
    };
    Some([result.phys()?, source.phys()?]).filter(|sides| sides.iter().all(|reg| reg.is_vgpr()))
}

#[cfg(test)]
mod tests {
    use crate::mir;

    #[test]
    fn a_register_that_looks_swapped_across_a_call_is_named() {
        let body = "
            liveins: $vgpr1, $vgpr2, $vgpr41, $sgpr4_sgpr5
            $vgpr40 = COPY $vgpr1
            $vgpr42 = COPY $vgpr2
            $sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, csr_amdgpu
            $vgpr1 = COPY $vgpr41
            $vgpr41 = COPY $vgpr40
            S_ENDPGM 0";
        let mut function = mir::read_function(body, "gfx942", "").unwrap();
        function.frame.has_calls = true;
        super::name_clobbers(&mut function);
        assert!(mir::body_text(&function).contains("csr_amdgpu, implicit-def dead $vgpr1\n"));
    }
}
