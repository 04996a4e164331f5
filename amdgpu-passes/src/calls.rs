//! Lets callers use the registers that their callees leave alone.
//!
//! Functions are lowered callees first. Before a function is allocated, [`CallGraph::prepare`] sets
//! the mask of each direct call to what the callee really preserves, which [`CallGraph::record`] has
//! noted. That may be more than the calling convention promises. It is less for an internal function
//! that does not recurse: all its callers are known, so it saves nothing for them.

use crate::Exit;
use crate::frames::Survey;
use crate::ir::{Function, Inst, Module, Operand};
use amdgpu_opcodes::Flags;
use amdgpu_regs::{Feature, File, Reg, RegSet};
use rustc_hash::FxHashMap;

/// What every function keeps for its caller.
const LINKAGE: RegSet =
    RegSet::of(&[Reg::RETURN_ADDRESS, Reg::STACK_POINTER, Reg::FRAME_POINTER, Reg::BASE_POINTER]);
const SPECIALS: RegSet = RegSet::EMPTY.with_range(File::Special, 0..File::Special.capacity());
const VECTORS: RegSet = RegSet::EMPTY
    .with_range(File::Vgpr, 0..File::Vgpr.capacity())
    .with_range(File::Agpr, 0..File::Agpr.capacity());

/// The registers that `function` must hold at its return as it found them.
pub fn callee_saved(function: &Function) -> RegSet {
    let promised = promised(function);
    if function.info.skips_callee_saves { promised & LINKAGE } else { promised }
}

/// The callee-saved registers of the function's calling convention.
pub(crate) fn promised(function: &Function) -> RegSet {
    *function.target.callee_saved(function.attributes.calling_conv)
}

#[derive(Clone, Default)]
struct Node {
    callees: Vec<usize>,
    level: usize,
    /// Whether the linker is sure to take this definition.
    exact: bool,
    /// Whether LLVM's frame lowering may leave out its callee saves.
    llvm_skips_saves: bool,
    /// Whether each of its callers is known, is lowered after it, and expects it to return.
    callers_follow: bool,
    preserved: Option<RegSet>,
}

/// The direct calls of a module, and what each finished function preserves.
#[doc(alias = "RegUsageInfoCollector", alias = "RegUsageInfoPropagation")]
pub struct CallGraph {
    exit: Exit,
    by_name: FxHashMap<String, usize>,
    nodes: Vec<Node>,
}

impl CallGraph {
    /// Finds the calls of `module`, which is to be lowered as far as `exit`.
    pub fn new(module: &Module, exit: Exit) -> Self {
        let functions = module.functions.iter().enumerate();
        let callable = functions.clone().filter(|(_, function)| !function.attributes.calling_conv.is_entry());
        let by_name = callable.map(|(index, function)| (function.name.clone(), index)).collect();
        let nodes = module.functions.iter().map(|function| {
            let attributes = &function.attributes;
            Node {
                exact: !attributes.replaceable,
                llvm_skips_saves: attributes.local && attributes.get("norecurse").is_some(),
                callers_follow: !attributes.address_taken,
                ..Node::default()
            }
        });
        let mut graph = Self { exit, by_name, nodes: nodes.collect() };
        if graph.by_name.is_empty() {
            return graph;
        }
        for (caller, function) in functions {
            for inst in function.all_insts() {
                let Some(callee) = graph.callee(function, inst) else { continue };
                graph.nodes[caller].callees.push(callee);
                // The caller of a tail call has restored its own saves, so it relies on the convention.
                graph.nodes[callee].callers_follow &= !function.opcode(inst).is_terminator();
            }
        }
        graph.assign_levels();
        graph
    }

    /// The function of the module that `inst` calls by name.
    fn callee(&self, function: &Function, inst: Inst) -> Option<usize> {
        if !function.opcode(inst).has(Flags::CALL) {
            return None;
        }
        function.operands(inst).iter().find_map(|&operand| {
            let Operand::Global(text) = operand else { return None };
            let (_, name) = function.text.get(text).split_once('@')?;
            self.by_name.get(name.trim_matches('"')).copied()
        })
    }

    /// Puts each function above its callees, but for the call that closes a cycle.
    fn assign_levels(&mut self) {
        let (mut seen, mut done) = (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        for root in 0..self.nodes.len() {
            let mut path = Vec::from_iter((!std::mem::replace(&mut seen[root], true)).then_some((root, 0)));
            while let Some((caller, next)) = path.last_mut() {
                let caller = *caller;
                let Some(&callee) = self.nodes[caller].callees.get(*next) else {
                    done[caller] = true;
                    path.pop();
                    continue;
                };
                if !std::mem::replace(&mut seen[callee], true) {
                    path.push((callee, 0));
                    continue;
                }
                *next += 1;
                if done[callee] {
                    self.nodes[caller].level = self.nodes[caller].level.max(self.nodes[callee].level + 1);
                } else {
                    self.nodes[callee].callers_follow = false;
                }
            }
        }
    }

    /// The functions' indices, callees first. The functions of one level may be lowered at the same time.
    pub fn levels(&self) -> Vec<Vec<usize>> {
        let mut levels = vec![Vec::new(); self.nodes.iter().map(|node| node.level + 1).max().unwrap_or(0)];
        self.nodes.iter().enumerate().for_each(|(index, node)| levels[node.level].push(index));
        levels
    }

    /// Sets the masks of the calls in `function`, the module's `index`th, and what it has to save itself.
    #[inline(never)]
    pub fn prepare(&self, index: usize, function: &mut Function) {
        let node = &self.nodes[index];
        let conv = function.attributes.calling_conv;
        function.info.skips_callee_saves =
            node.llvm_skips_saves && node.callers_follow && !conv.is_entry() && !conv.is_chain();
        if node.callees.is_empty() {
            return;
        }
        let calls = function.all_insts().filter_map(|inst| Some((inst, self.callee(function, inst)?)));
        for (inst, callee) in calls.collect::<Vec<_>>() {
            let callee = &self.nodes[callee];
            let preserved = match callee.preserved {
                _ if conv.is_chain() && function.opcode(inst).is_terminator() => continue,
                Some(preserved) if callee.exact => preserved,
                None if callee.llvm_skips_saves && self.exit == Exit::Regalloc => {
                    promised(function) & LINKAGE
                }
                _ => continue,
            };
            let mut masks =
                function.operands(inst).iter().map(|&operand| function.preserved_by(operand)).enumerate();
            let Some((position, Some(old))) = masks.find(|(_, mask)| mask.is_some()) else { continue };
            if old != preserved {
                let known =
                    function.custom_masks.iter().find(|(_, mask)| **mask == preserved).map(|(id, _)| id);
                let mask = known.unwrap_or_else(|| function.custom_masks.push(preserved));
                function.operands_mut(inst)[position] = Operand::CustomMask(mask);
            }
        }
    }

    /// Notes what the finished `function`, the module's `index`th, preserves.
    #[inline(never)]
    pub fn record(&mut self, index: usize, function: &Function) {
        let conv = function.attributes.calling_conv;
        if conv.is_entry() || conv.is_chain() {
            return;
        }
        let (survey, promised) = (Survey::of(function), promised(function));
        let mut clobbered = survey.written | survey.call_clobbered | survey.tail_clobbered | SPECIALS;
        let mut saved = callee_saved(function);
        let scavenges_vgprs = survey.has_agpr_copies && !function.target.has(Feature::GFX90A_INSTS);
        if self.exit == Exit::Regalloc {
            // LLVM's prologue and spill code take any register that the convention lets them.
            clobbered |= !promised;
            if self.nodes[index].llvm_skips_saves {
                saved -= VECTORS;
            }
            if scavenges_vgprs {
                clobbered |= VECTORS.only(File::Vgpr);
            }
        } else {
            clobbered.extend(function.info.long_branch_reserved_reg);
            if survey.may_branch_far && function.info.long_branch_reserved_reg.is_none() {
                clobbered |= (!promised).only(File::Sgpr);
            }
            if scavenges_vgprs {
                clobbered |= (!promised).only(File::Vgpr);
                clobbered.extend(function.info.vgpr_for_agpr_copy);
            }
            saved.extend([Reg::STACK_POINTER, Reg::FRAME_POINTER]);
        }
        self.nodes[index].preserved = Some((!clobbered | saved) & registers_of(function));
    }
}

/// The numbered registers that the function's processor has.
pub(crate) fn registers_of(function: &Function) -> RegSet {
    let numbered = [File::Sgpr, File::Vgpr, File::Agpr].into_iter();
    numbered.fold(RegSet::EMPTY, |set, file| set.with_range(file, 0..function.target.addressable(file)))
}
