//! Makes debug values follow their variable when allocation moves it or brings it back.

use super::analysis::flow::BlockOrder;
use super::notes::{Note, What};
use crate::cfg::Cfg;
use crate::ir::{EntityRef, Function, Inst, Operand, VReg};
use amdgpu_opcodes::op;
use amdgpu_regs::Reg;
use rustc_hash::FxHashMap;

/// A `DBG_VALUE` that says that a variable is in some dwords of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Binding {
    inst: Inst,
    vreg: VReg,
    first: u16,
    dwords: u16,
}

/// What the debug values said before allocation.
#[derive(Clone, Debug, Default)]
pub struct Bindings(FxHashMap<Inst, Binding>);

impl Bindings {
    #[inline(never)]
    pub fn of(function: &Function) -> Self {
        let binding = |inst: Inst| {
            let operand =
                function.operands(inst).first()?.reg().filter(|_| function.opcode(inst) == op::DBG_VALUE)?;
            let vreg = operand.virt()?;
            let whole = function.target.class(function.vregs[vreg].class?).halves();
            let halves = if operand.sub.is_whole() { whole } else { operand.sub.halves() };
            (halves > 1)
                .then_some((inst, Binding { inst, vreg, first: operand.sub.channel(), dwords: halves / 2 }))
        };
        Self(function.all_insts().filter_map(binding).collect())
    }

    /// Repeats a variable's debug value, with the new register, wherever all of it has just arrived in one.
    pub fn follow(&self, function: &mut Function, order: &BlockOrder, notes: &[Note]) {
        let arrivals: FxHashMap<Inst, (VReg, u16)> = notes
            .iter()
            .filter(|note| note.what != What::Store)
            .filter_map(|note| Some((note.inst, note.part?)))
            .collect();
        if self.0.is_empty() || arrivals.is_empty() {
            return;
        }
        let variable = |function: &Function, inst: Inst| {
            let index = if function.opcode(inst) == op::DBG_VALUE { 2 } else { 0 };
            match function.operands(inst).get(index) {
                Some(&Operand::Other(text)) => function.text.get(text).to_owned(),
                _ => String::new(),
            }
        };
        let cfg = Cfg::new(function);
        // For each loop, the variables that it binds anew: their binding doesn't hold round its back edge.
        let mut rebound = vec![Vec::new(); order.loops.loops.len()];
        for &block in &order.blocks {
            for &inst in function[block].insts.iter().filter(|&&inst| function.is_debug(inst)) {
                order.loops.around(block).for_each(|id| rebound[id.index()].push(variable(function, inst)));
            }
        }
        let mut exits: Vec<Option<FxHashMap<String, Binding>>> = vec![None; function.blocks.len()];
        for &block in &order.blocks {
            let mut known = cfg.preds(block).iter().filter_map(|pred| exits[pred.index()].as_ref());
            let mut active = known.next().cloned().unwrap_or_default();
            known.for_each(|other| active.retain(|name, binding| other.get(name) == Some(binding)));
            if let Some(id) = order.loops.innermost(block).filter(|&id| order.loops.loops[id].header == block)
            {
                rebound[id.index()].iter().for_each(|name| _ = active.remove(name));
            }
            let mut insts = Vec::with_capacity(function[block].insts.len());
            let mut arrived: Vec<(VReg, u16, Reg)> = Vec::new();
            for inst in std::mem::take(&mut function[block].insts) {
                insts.push(inst);
                let Some((&(vreg, first), to)) =
                    arrivals.get(&inst).zip(function.operands(inst).first().and_then(|to| to.phys()))
                else {
                    arrived.clear();
                    if function.is_debug(inst) {
                        active.remove(&variable(function, inst));
                        active.extend(self.0.get(&inst).map(|&binding| (variable(function, inst), binding)));
                    }
                    continue;
                };
                arrived.extend((first..).zip(to.each_dword()).map(|(dword, reg)| (vreg, dword, reg)));
                let touched = |binding: &&Binding| {
                    binding.vreg == vreg
                        && binding.first < first + to.dwords()
                        && first < binding.first + binding.dwords
                };
                let mut bindings: Vec<Binding> = active.values().filter(touched).copied().collect();
                bindings.sort_by_key(|binding| binding.inst);
                for binding in bindings {
                    let place = |dword: u16| {
                        arrived
                            .iter()
                            .rfind(|part| (part.0, part.1) == (vreg, binding.first + dword))
                            .map(|part| part.2)
                    };
                    let Some(whole) = place(0).map(|low| Reg::new(low.file(), low.index(), binding.dwords))
                    else {
                        continue;
                    };
                    if whole.is_named()
                        && (0..binding.dwords).all(|dword| place(dword) == Some(whole.dword(dword)))
                    {
                        let again = function.clone_inst(binding.inst);
                        function
                            .operands_mut(again)
                            .iter_mut()
                            .take(1)
                            .filter_map(Operand::reg_mut)
                            .for_each(|operand| operand.reg = whole.into());
                        insts.push(again);
                    }
                }
            }
            function[block].insts = insts;
            exits[block.index()] = Some(active);
        }
    }
}
