//! Who defines and who reads each virtual register, and each value of SCC.

use crate::Result;
use crate::ir::{Block, EntityRef, Function, Inst, Operand, VReg};
use crate::query::is_move;
use amdgpu_regs::Reg;
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

pub(super) struct Uses {
    defs: SecondaryMap<VReg, PackedOption<Inst>>,
    /// Where each register's run of `readers` starts.
    starts: Vec<u32>,
    /// An instruction and the position of its operand. Debug instructions aren't listed.
    readers: Vec<(Inst, u16)>,
    blocks: SecondaryMap<Inst, PackedOption<Block>>,
    scc_readers: FxHashMap<Inst, SmallVec<[Inst; 2]>>,
    scc_defs: FxHashMap<Inst, Inst>,
    /// The instructions whose SCC is read in another block.
    scc_escapes: FxHashSet<Inst>,
}

impl Uses {
    pub fn new(function: &Function) -> Result<Self> {
        let mut uses = Self {
            defs: SecondaryMap::with_capacity(function.vregs.len()),
            starts: vec![0; function.vregs.len() + 1],
            readers: Vec::new(),
            blocks: SecondaryMap::with_capacity(function.inst_count()),
            scc_readers: FxHashMap::default(),
            scc_defs: FxHashMap::default(),
            scc_escapes: FxHashSet::default(),
        };
        let mut reads = Vec::new();
        for &block in &function.layout {
            let mut scc_def = None;
            for &inst in function[block].insts.iter().filter(|&&inst| !function.opcode(inst).is_debug()) {
                uses.blocks[inst] = block.into();
                let (mut reads_scc, mut writes_scc) = (false, false);
                for (index, operand) in function.operands(inst).iter().enumerate() {
                    let Some(operand) = operand.reg() else { continue };
                    match operand.virt() {
                        Some(reg) if !operand.is_def() => reads.push((reg, inst, index as u16)),
                        Some(reg) if uses.defs[reg].is_some() || !operand.sub.is_whole() => {
                            return Err(function.error_at(inst, format_args!("{reg} is not in SSA form")));
                        }
                        Some(reg) => uses.defs[reg] = inst.into(),
                        None if operand.phys() != Some(Reg::SCC) => {}
                        None if operand.is_def() => writes_scc = true,
                        None => reads_scc |= operand.reads(),
                    }
                }
                if let Some(def) = scc_def.filter(|_| reads_scc) {
                    uses.scc_readers.entry(def).or_default().push(inst);
                    uses.scc_defs.insert(inst, def);
                }
                if writes_scc {
                    scc_def = Some(inst);
                }
            }
            uses.scc_escapes.extend(scc_def.filter(|_| is_live_out(function, block, Reg::SCC)));
        }
        uses.group_readers(&reads);
        Ok(uses)
    }

    /// A counting sort by register.
    fn group_readers(&mut self, reads: &[(VReg, Inst, u16)]) {
        for &(reg, ..) in reads {
            self.starts[reg.index()] += 1;
        }
        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        self.readers = vec![(Inst::new(0), 0); reads.len()];
        for &(reg, inst, index) in reads.iter().rev() {
            self.starts[reg.index()] -= 1;
            self.readers[self.starts[reg.index()] as usize] = (inst, index);
        }
    }

    pub fn def(&self, operand: Operand) -> Option<Inst> {
        self.defs[operand.virt()?].expand()
    }

    /// Each instruction that reads `reg`, with the position of the operand.
    pub fn readers(&self, reg: VReg) -> impl ExactSizeIterator<Item = (Inst, usize)> + '_ {
        let run = self.starts[reg.index()] as usize..self.starts[reg.index() + 1] as usize;
        self.readers[run].iter().map(|&(inst, index)| (inst, index.into()))
    }

    pub fn block(&self, inst: Inst) -> Option<Block> {
        self.blocks[inst].expand()
    }

    pub fn scc_readers(&self, def: Inst) -> &[Inst] {
        self.scc_readers.get(&def).map_or(&[], |readers| readers)
    }

    /// The instruction in the same block whose SCC `reader` reads.
    pub fn scc_def(&self, reader: Inst) -> Option<Inst> {
        self.scc_defs.get(&reader).copied()
    }

    pub fn scc_escapes(&self, def: Inst) -> bool {
        self.scc_escapes.contains(&def)
    }

    /// The value of an immediate, or of a whole register that a move fills with one.
    pub fn constant(&self, function: &Function, operand: Operand) -> Option<i64> {
        let Some(reg) = operand.reg() else { return operand.imm() };
        let def = self.def(operand).filter(|&def| reg.sub.is_whole() && is_move(function.opcode(def)))?;
        function.operands(def).get(1)?.imm()
    }
}

pub(super) fn is_live_out(function: &Function, block: Block, reg: Reg) -> bool {
    let mut live_ins = function[block].succs.iter().flat_map(|edge| &function[edge.to].live_ins);
    live_ins.any(|live_in| live_in.reg.overlaps(reg))
}
