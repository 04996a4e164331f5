//! Checks each instruction against the rules of its function's processor.
//!
//! Needs nothing: the code may be in SSA form or not, virtual or allocated. It judges instructions
//! one at a time, so it says nothing of liveness or control flow, and nothing of generic types.

mod alu;
mod memory;
mod operands;
mod rule;

pub use rule::Rule;

use crate::Error;
use crate::ir::{Function, Inst, Operand};
use crate::query;
use amdgpu_opcodes::{OpName, Opcode};
use amdgpu_regs::Feature;

/// An instruction that breaks a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The instruction.
    pub inst: Inst,
    /// The position of the operand at fault, counting results, if it is one alone.
    pub operand: Option<usize>,
    /// The first rule that it breaks.
    pub rule: Rule,
}

impl Violation {
    /// The violation in words, with its place in `function`.
    pub fn to_error(self, function: &Function) -> Error {
        let facts = self.operand.and_then(|index| function.opcode(self.inst).operands().get(index));
        let mut place = match (facts.and_then(|facts| facts.name), self.operand) {
            (Some(name), _) => format!("{name:?}: "),
            (None, Some(index)) => format!("operand {index}: "),
            (None, None) => String::new(),
        };
        place += &self.rule.to_string();
        if let Some(class) = facts.and_then(|facts| facts.class(&function.target))
            && self.rule == Rule::RegisterClass
        {
            place = format!("{place}, {}", function.target.class_name(class));
        }
        function.error_at(self.inst, format_args!("{place} [{:?}]", self.rule))
    }
}

/// Every illegal instruction of `function`, in layout order.
pub fn verify(function: &Function) -> Vec<Violation> {
    function.all_insts().filter_map(|inst| verify_instruction(function, inst).err()).collect()
}

/// Checks one instruction, which need not be in a block.
#[doc(alias = "verifyInstruction")]
pub fn verify_instruction(function: &Function, inst: Inst) -> Result<(), Violation> {
    let subject =
        Subject { function, inst, opcode: function.opcode(inst), operands: function.operands(inst) };
    operands::check(&subject)?;
    alu::check(&subject)?;
    memory::check(&subject)
}

type Verdict = Result<(), Violation>;

/// The instruction being checked.
struct Subject<'a> {
    function: &'a Function,
    inst: Inst,
    opcode: Opcode,
    operands: &'a [Operand],
}

impl Subject<'_> {
    fn require(&self, holds: bool, rule: Rule) -> Verdict {
        if holds { Ok(()) } else { Err(Violation { inst: self.inst, operand: None, rule }) }
    }

    fn require_at(&self, index: usize, holds: bool, rule: Rule) -> Verdict {
        self.require(holds, rule).map_err(|violation| Violation { operand: Some(index), ..violation })
    }

    fn named(&self, name: OpName) -> Option<Operand> {
        query::named_operand(self.function, self.inst, name)
    }

    /// The value of a field; 0 if the opcode has none.
    fn field(&self, name: OpName) -> i64 {
        self.named(name).and_then(Operand::imm).unwrap_or(0)
    }

    fn has(&self, feature: Feature) -> bool {
        self.function.target.has(feature)
    }

    /// The width of the class that the opcode asks of operand `index`.
    fn dwords_at(&self, index: usize) -> i64 {
        let target = &self.function.target;
        self.opcode.operands()[index].class(target).map_or(0, |class| target.class(class).dwords().into())
    }
}
