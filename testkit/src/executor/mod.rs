//! Runs one wave through a function, lane by lane, at any stage after SSA.
//!
//! Masks, branches, copies, lanes, integer arithmetic and the stack are interpreted. Every other
//! result is a hash of the instruction's inputs. A run yields a [`Trace`]; a lowering is right if its
//! trace [refines](Trace::refines) that of its input. The executor shares no logic with the passes.

mod abi;
mod hashed;
mod meaning;
mod registers;
mod scalar;
mod stack;
mod trace;
mod value;
mod vector;

pub use stack::StackLayout;
pub use trace::{Event, Trace};

use amdgpu_passes::ir::{Block, EntityRef, Function, Inst, Operand};
use amdgpu_passes::isa::{OpName, Opcode, OperandKind};
use amdgpu_regs::Reg;
use meaning::{Condition, Meaning, decode};
use registers::{Place, Registers};
use stack::Stack;
use std::fmt::{self, Display};
use value::{Lanes, Scalar};

/// How far a function has been lowered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Out of SSA, with virtual registers.
    Virtual,
    /// With physical registers, spill pseudos and frame indices.
    Allocated,
    /// With a frame, a prologue and real spill code.
    Lowered,
}

/// How to run a function.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Chooses the arguments, and the lanes that are active on entry.
    pub seed: u32,
    /// The most instructions to run.
    pub max_steps: u64,
    /// Starts with every lane active, as a kernel always does.
    pub all_lanes: bool,
    /// For code that was not written with hashed values in mind. Integers that are far apart compare
    /// by the toss of a coin, so that loops with hashed bounds end. Indices wrap around, and
    /// instructions don't see inactive lanes, since a hashed condition can diverge where a real one doesn't.
    pub foreign: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { seed: 0, max_steps: 200_000, all_lanes: false, foreign: false }
    }
}

/// Why a run failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It did not end within [`Settings::max_steps`].
    Endless,
    /// It broke a rule, or differs from another run.
    Wrong(String),
}

impl Fault {
    fn at(function: &Function, block: Block, inst: Inst, what: impl Display) -> Self {
        let position = function[block].insts.iter().position(|&other| other == inst).unwrap_or(0);
        Self::Wrong(format!("{block}, instruction {position} ({}): {what}", function.opcode(inst)))
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Endless => f.write_str("the run does not end"),
            Self::Wrong(what) => f.write_str(what),
        }
    }
}

impl std::error::Error for Fault {}

type Step<T = ()> = Result<T, Fault>;

/// Runs `function` to its end.
pub fn run(
    function: &Function,
    stage: Stage,
    layout: &StackLayout,
    settings: Settings,
) -> Result<Trace, Fault> {
    let &entry = function.layout.first().ok_or_else(|| Fault::Wrong("the function has no block".into()))?;
    let mut wave = Wave {
        function,
        stage,
        settings,
        registers: Registers::new(function),
        stack: Stack::new(function, layout),
        trace: Trace::default(),
        block: entry,
        inst: Inst::new(0),
        noise: 0,
        scratch_values: Vec::new(),
    };
    wave.enter();
    wave.run_blocks()?;
    Ok(wave.trace)
}

/// A wave on its way through a function.
struct Wave<'a> {
    function: &'a Function,
    stage: Stage,
    settings: Settings,
    registers: Registers,
    stack: Stack<'a>,
    trace: Trace,
    block: Block,
    inst: Inst,
    /// How often noise has been made.
    noise: u32,
    /// Room for the source of a wide copy.
    scratch_values: Vec<Lanes>,
}

enum Flow {
    Next,
    Jump(Block),
    Stop,
}

impl Wave<'_> {
    fn run_blocks(&mut self) -> Step {
        let function = self.function;
        let mut following = vec![None; function.blocks.len()];
        for pair in function.layout.windows(2) {
            following[pair[0].index()] = Some(pair[1]);
        }
        'blocks: while self.trace.steps <= self.settings.max_steps {
            for &inst in &function[self.block].insts {
                self.inst = inst;
                self.trace.steps += 1;
                match self.step(function.opcode(inst), function.operands(inst))? {
                    Flow::Next => self.defined(self.registers.get(function.target.exec()), "EXEC")?,
                    Flow::Stop => return Ok(()),
                    Flow::Jump(block) => {
                        self.block = block;
                        continue 'blocks;
                    }
                };
            }
            if self.stage == Stage::Lowered
                && following[self.block.index()].is_none()
                && function.info.is_entry_function
            {
                self.fall_into_epilog();
                return Ok(());
            }
            let next = following[self.block.index()].filter(|_| !function[self.block].succs.is_empty());
            self.block =
                next.ok_or_else(|| Fault::Wrong(format!("control falls off the end of {}", self.block)))?;
        }
        Err(Fault::Endless)
    }

    fn step(&mut self, opcode: Opcode, operands: &[Operand]) -> Step<Flow> {
        let decoded = decode(opcode);
        match decoded.meaning {
            Meaning::Nothing => {}
            // In hardware nothing happens, and a physical register keeps what it held.
            Meaning::Undefine if operands[0].phys().is_some() => {}
            Meaning::Undefine => {
                let place = self.result_place(operands[0]);
                self.registers.undefine(place, Place::default(), self.exec());
            }
            Meaning::Copy => self.copy(operands[0], operands[decoded.sources[0].unwrap_or(1)], self.exec()),
            Meaning::CopyWholeWave => self.copy(operands[0], operands[1], u64::MAX),
            Meaning::PackedMove => self.move_packed(operands),
            Meaning::Swap => self.swap(operands),
            Meaning::Scalar(op, width) => self.run_scalar(opcode, op, width, operands),
            Meaning::SaveExec(logic) => self.save_exec(logic, operands),
            Meaning::EnterWholeQuad => self.enter_whole_quad(operands),
            Meaning::EnterWholeWaveFunction => self.replace_exec(operands[0], |_| Scalar::known(u64::MAX)),
            Meaning::SetHardwareRegister => self.set_hardware_register(operands),
            Meaning::Vector(_) | Meaning::Select if has_modifiers(opcode, operands) => {
                self.run_hashed(opcode, decoded, operands);
            }
            Meaning::Vector(op) => self.run_vector(opcode, op, decoded, operands),
            Meaning::Select => self.select(1, decoded, operands),
            Meaning::SetInactive => self.select(0, decoded, operands),
            Meaning::VectorCompare(comparison) => self.compare(opcode, comparison, decoded, operands),
            Meaning::ReadLane => self.read_lane(operands),
            Meaning::ReadFirstLane => self.read_first_lane(operands),
            Meaning::WriteLane => self.write_lane(operands),
            Meaning::SetIndex => self.registers.set(Reg::M0, self.scalar(operands[0])),
            Meaning::CodeAddress => self.code_address(opcode, operands),
            Meaning::Succeed => self.registers.set(Reg::SCC, Scalar::known(1)),
            Meaning::IndirectRead => self.read_indirect(opcode, operands)?,
            Meaning::IndirectWrite => self.write_indirect(opcode, operands)?,
            Meaning::Spill(spill) => self.run_spill(opcode, spill, operands)?,
            Meaning::Stack(access) if self.addresses_stack(opcode, operands) => {
                self.access_stack(opcode, access, operands)?;
            }
            Meaning::Stack(_) | Meaning::Hashed => self.run_hashed(opcode, decoded, operands),
            Meaning::Branch(condition) => {
                if self.is_taken(condition)? {
                    return operands[0]
                        .block()
                        .map(Flow::Jump)
                        .ok_or_else(|| self.fault("a branch has no target"));
                }
            }
            Meaning::TerminateIfSccClear if self.is_taken(Condition::NonZero(Reg::SCC, true))? => {}
            Meaning::TerminateIfSccClear | Meaning::End => return Ok(Flow::Stop),
            Meaning::Call => self.call(opcode, decoded, operands)?,
            Meaning::Chain => {
                self.chain(opcode, operands);
                return Ok(Flow::Stop);
            }
            Meaning::TailCall | Meaning::Return => {
                self.leave(opcode, decoded.meaning == Meaning::TailCall, operands)?;
                return Ok(Flow::Stop);
            }
        }
        Ok(Flow::Next)
    }

    fn is_taken(&self, condition: Condition) -> Step<bool> {
        let Condition::NonZero(reg, expected) = condition else { return Ok(true) };
        let width = if reg == Reg::SCC { 1 } else { self.function.target.wave_size().into() };
        Ok((self.defined(self.registers.get(reg).truncate(width).any(), "a branch condition")? != 0)
            == expected)
    }

    /// The bits of a value that decides what happens next. Before allocation it must be defined;
    /// afterwards it is whatever the hardware would hold.
    fn defined(&self, value: Scalar, what: &str) -> Step<u64> {
        if value.is_poisoned() && self.stage == Stage::Virtual {
            return Err(self.fault(format_args!("{what} is undefined")));
        }
        Ok(value.bits)
    }

    fn fault(&self, what: impl Display) -> Fault {
        Fault::at(self.function, self.block, self.inst, what)
    }
}

fn has_modifiers(opcode: Opcode, operands: &[Operand]) -> bool {
    opcode.operands().iter().zip(operands).any(|(facts, &operand)| {
        (facts.kind == OperandKind::Modifiers || facts.name == Some(OpName::clamp))
            && operand != Operand::Imm(0)
    })
}
