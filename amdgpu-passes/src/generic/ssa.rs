//! A function with its definitions and uses indexed, for asking and editing.

use super::Type;
use crate::ir::{Bank, EntityRef, Function, Inst, Operand, RegFlags, VReg, VRegData};
use amdgpu_opcodes::{Opcode, op};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many instructions a question looks through, so that it ends soon on any input.
pub(super) const MAX_DEPTH: usize = 16;

/// A function in SSA form, open for questions and edits.
///
/// Each edit takes constant time, and later questions see it. The blocks' instruction lists and the
/// operands of replaced registers are brought up to date when this is dropped.
#[doc(alias = "MachineRegisterInfo")]
pub struct Ssa<'a> {
    pub(super) function: &'a mut Function,
    regs: SecondaryMap<VReg, RegFacts>,
    pub(super) debug_users: FxHashMap<VReg, SmallVec<[Inst; 2]>>,
    erased: SecondaryMap<Inst, bool>,
    /// The instructions to put before and after each of these.
    neighbours: FxHashMap<Inst, [SmallVec<[Inst; 2]>; 2]>,
    at_entry: Vec<Inst>,
    pub(super) lost_debug_values: Vec<Inst>,
}

#[derive(Clone, Copy, Default)]
struct RegFacts {
    def: Option<Inst>,
    defs: u32,
    uses: u32,
    replacement: Option<VReg>,
}

impl<'a> Ssa<'a> {
    /// Indexes `function`. A register with several definitions counts as having none that is known.
    pub fn new(function: &'a mut Function) -> Self {
        let insts: Vec<Inst> = function.all_insts().collect();
        let mut ssa = Self {
            function,
            regs: SecondaryMap::new(),
            debug_users: FxHashMap::default(),
            erased: SecondaryMap::new(),
            neighbours: FxHashMap::default(),
            at_entry: Vec::new(),
            lost_debug_values: Vec::new(),
        };
        insts.into_iter().for_each(|inst| ssa.link(inst));
        ssa
    }

    /// The function. Its blocks don't show the edits yet.
    pub fn function(&self) -> &Function {
        self.function
    }

    /// The one instruction that defines `reg`.
    #[doc(alias = "getVRegDef")]
    pub fn def(&self, reg: VReg) -> Option<Inst> {
        let facts = self.regs[self.resolved(reg)];
        facts.def.filter(|_| facts.defs == 1)
    }

    /// Whether an instruction other than debug information reads `reg`.
    pub fn is_used(&self, reg: VReg) -> bool {
        self.regs[reg].uses > 0
    }

    /// Whether `inst` has been erased.
    pub fn is_erased(&self, inst: Inst) -> bool {
        self.erased[inst]
    }

    /// The type of `reg`, if it has one.
    pub fn type_of(&self, reg: VReg) -> Option<Type> {
        let text = self.function.vregs.get(reg)?.ty;
        (!text.is_empty()).then(|| self.function.text.get(text).parse().ok())?
    }

    /// The whole virtual register that operand `index` of `inst` names.
    pub fn reg_at(&self, inst: Inst, index: usize) -> Option<VReg> {
        let operand = self.function.operands(inst).get(index)?.reg()?;
        let usable = operand.sub.is_whole() && !operand.flags.contains(RegFlags::UNDEF);
        operand.virt().filter(|_| usable).map(|reg| self.resolved(reg))
    }

    /// The registers of the operands after the first, each as [`reg_at`](Self::reg_at) gives it.
    pub fn sources(&self, inst: Inst) -> impl DoubleEndedIterator<Item = Option<VReg>> + Clone + '_ {
        (1..self.function.operands(inst).len()).map(move |index| self.reg_at(inst, index))
    }

    /// The text of an operand that MIR passes through, such as a predicate or a typed constant.
    pub fn text_at(&self, inst: Inst, index: usize) -> Option<&str> {
        match self.function.operands(inst).get(index)? {
            &Operand::Other(text) => Some(self.function.text.get(text)),
            _ => None,
        }
    }

    /// The source of a copy or an assertion that passes a value on unchanged and in the same type.
    pub fn copied_reg(&self, inst: Inst) -> Option<VReg> {
        let passes_on = match self.function.opcode(inst) {
            // A copy that names EXEC freezes each lane's value as it leaves a loop.
            op::COPY => self.function.operands(inst).len() == 2,
            opcode => matches!(opcode, op::G_ASSERT_ZEXT | op::G_ASSERT_SEXT | op::G_ASSERT_ALIGN),
        };
        let source = self.reg_at(inst, 1).filter(|_| passes_on)?;
        (self.type_of(source)? == self.type_of(self.reg_at(inst, 0)?)?).then_some(source)
    }

    /// The instruction that computes the value of `reg`, behind any copies, and the register it defines.
    #[doc(alias = "getDefSrcRegIgnoringCopies")]
    pub fn origin(&self, reg: VReg) -> Option<(Inst, VReg)> {
        let start = self.type_of(reg).and(self.def(reg)).map(|inst| (inst, self.resolved(reg)));
        let chain = std::iter::successors(start, |&(inst, _)| {
            let source = self.copied_reg(inst)?;
            Some((self.def(source)?, source))
        });
        // Copies in unreachable code may form a ring.
        chain.take(self.function.vregs.len()).last()
    }

    /// The instruction of [`origin`](Self::origin).
    #[doc(alias = "getDefIgnoringCopies")]
    pub fn origin_inst(&self, reg: VReg) -> Option<Inst> {
        self.origin(reg).map(|(inst, _)| inst)
    }

    /// The register of [`origin`](Self::origin).
    #[doc(alias = "getSrcRegIgnoringCopies")]
    pub fn origin_reg(&self, reg: VReg) -> Option<VReg> {
        self.origin(reg).map(|(_, reg)| reg)
    }

    /// The instruction of [`origin`](Self::origin), if it is an `opcode`.
    #[doc(alias = "getOpcodeDef")]
    pub fn origin_if(&self, opcode: Opcode, reg: VReg) -> Option<Inst> {
        self.origin_inst(reg).filter(|&inst| self.function.opcode(inst) == opcode)
    }

    /// Makes a generic register.
    pub fn new_reg(&mut self, ty: Type, bank: Option<Bank>) -> VReg {
        let ty = self.function.text.add(ty);
        self.function.vregs.push(VRegData { ty, bank, ..VRegData::default() })
    }

    /// Makes an instruction and puts it before `anchor`, whose debug location it takes.
    pub fn insert_before(&mut self, anchor: Inst, opcode: Opcode, operands: &[Operand]) -> Inst {
        self.insert_beside(anchor, 0, opcode, operands)
    }

    /// Makes an instruction and puts it after `anchor`, whose debug location it takes.
    pub fn insert_after(&mut self, anchor: Inst, opcode: Opcode, operands: &[Operand]) -> Inst {
        self.insert_beside(anchor, 1, opcode, operands)
    }

    fn insert_beside(&mut self, anchor: Inst, side: usize, opcode: Opcode, operands: &[Operand]) -> Inst {
        let inst = self.function.build_for(anchor, opcode, operands);
        self.neighbours.entry(anchor).or_default()[side].push(inst);
        self.link(inst);
        inst
    }

    /// Makes an instruction and puts it at the top of the entry block.
    pub fn insert_at_entry(&mut self, opcode: Opcode, operands: &[Operand]) -> Inst {
        let inst = self.function.build(opcode, operands);
        self.at_entry.push(inst);
        self.link(inst);
        inst
    }

    /// Makes operand `index` of `inst` name `reg`.
    pub fn set_reg(&mut self, inst: Inst, index: usize, reg: VReg) {
        self.unlink(inst);
        if let Some(operand) = self.function.operands_mut(inst).get_mut(index).and_then(Operand::reg_mut) {
            operand.reg = reg.into();
        }
        self.link(inst);
    }

    /// Makes every reader of `old` read `new`. See [`can_replace`](Self::can_replace).
    #[doc(alias = "replaceRegWith")]
    pub fn replace(&mut self, old: VReg, new: VReg) {
        let (old, new) = (self.resolved(old), self.resolved(new));
        if old != new {
            self.regs[new].uses += std::mem::take(&mut self.regs[old].uses);
            self.regs[old].replacement = Some(new);
            if let Some(users) = self.debug_users.remove(&old) {
                self.debug_users.entry(new).or_default().extend(users);
            }
        }
    }

    pub(super) fn resolved(&self, reg: VReg) -> VReg {
        std::iter::successors(Some(reg), |&reg| self.regs[reg].replacement).last().unwrap_or(reg)
    }

    /// Takes `inst` out with no regard for what reads its results.
    pub(super) fn remove(&mut self, inst: Inst) {
        if !std::mem::replace(&mut self.erased[inst], true) {
            self.unlink(inst);
        }
    }

    fn link(&mut self, inst: Inst) {
        let is_debug = self.function.opcode(inst).is_debug();
        for operand in self.function.reg_operands(inst) {
            let Some(reg) = operand.virt() else { continue };
            let source = self.resolved(reg);
            if is_debug {
                self.debug_users.entry(source).or_default().push(inst);
            } else if operand.is_def() {
                self.regs[reg].def = Some(inst);
                self.regs[reg].defs += 1;
            } else {
                self.regs[source].uses += 1;
            }
        }
    }

    fn unlink(&mut self, inst: Inst) {
        if self.function.opcode(inst).is_debug() {
            return;
        }
        for operand in self.function.reg_operands(inst) {
            let Some(reg) = operand.virt() else { continue };
            if operand.is_def() {
                let facts = &mut self.regs[reg];
                facts.def = facts.def.filter(|&def| def != inst);
                facts.defs = facts.defs.saturating_sub(1);
            } else {
                let source = self.resolved(reg);
                self.regs[source].uses = self.regs[source].uses.saturating_sub(1);
            }
        }
    }

    /// The instructions of `insts` that are not erased, with those inserted among them.
    fn expand(&mut self, mut insts: Vec<Inst>) -> Vec<Inst> {
        let mut out = Vec::with_capacity(insts.len());
        insts.reverse();
        while let Some(inst) = insts.pop() {
            if let Some([before, after]) = self.neighbours.remove(&inst) {
                insts.extend(after.into_iter().chain([inst]).chain(before.into_iter().rev()));
            } else if !self.erased[inst] {
                out.push(inst);
            }
        }
        out
    }
}

impl Drop for Ssa<'_> {
    fn drop(&mut self) {
        // A register that has gained readers may no longer be last read where it was.
        let mut gained = vec![false; self.function.vregs.len()];
        for facts in self.regs.values() {
            if let Some(gained) = facts.replacement.and_then(|reg| gained.get_mut(reg.index())) {
                *gained = true;
            }
        }
        for index in 0..self.function.layout.len() {
            let block = self.function.layout[index];
            let mut insts = std::mem::take(&mut self.at_entry);
            insts.append(&mut self.function[block].insts);
            let insts = self.expand(insts);
            for &inst in &insts {
                for index in 0..self.function.operands(inst).len() {
                    let Some(mut operand) = self.function.operands(inst)[index].reg() else { continue };
                    let Some(reg) = operand.virt().filter(|_| !operand.is_def()) else { continue };
                    let reg = self.resolved(reg);
                    if gained.get(reg.index()) == Some(&true) {
                        operand.reg = reg.into();
                        operand.flags -= RegFlags::KILLED;
                        self.function.operands_mut(inst)[index] = Operand::Reg(operand);
                    }
                }
            }
            self.function[block].insts = insts;
        }
    }
}
