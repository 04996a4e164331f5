//! Reads a function's instructions into a bank's [`Program`].

mod mentions;

use super::flow::{Flow, Node};
use super::program::{Access, Cell, Op, OpKind, Program, Site, UnitRun};
use crate::Result;
use crate::ir::{AnyReg, EntityRef, Function, Inst, InstFlags, Operand, RegFlags, RegOperand, VReg};
use crate::regalloc::bank::{Bank, Concerns, Home, Homes};
use crate::regalloc::places::Starts;
use amdgpu_opcodes::op;
use amdgpu_regs::ClassId;

#[inline(never)]
pub fn translate(function: &Function, homes: &Homes, bank: &Bank, flow: &Flow) -> Result<Program> {
    let insts =
        if matches!(bank.home, Home::Vector) { function.inst_count() } else { function.inst_count() / 4 };
    let program = Program {
        ops: Vec::with_capacity(insts + flow.nodes.len() + 1),
        accesses: Vec::with_capacity(3 * insts),
        cells: Vec::with_capacity(5 * insts),
        sites: Vec::with_capacity(3 * insts),
        regs: Vec::with_capacity(insts),
        units: bank.size() as u32,
        fixed_units: bank.size() as u32,
        special_units: bank.end.into()..bank.size() as u32,
        per_dword: bank.per_dword as u8,
        ..Program::default()
    };
    let per_lane = matches!(bank.home, Home::Vector | Home::Accumulator);
    let reg_of = vec![0; function.vregs.len()];
    let mut translator = Translator {
        function,
        homes,
        bank,
        program,
        reg_of,
        mentions: Vec::new(),
        masks: Vec::new(),
        per_lane,
        strict: false,
        facts: None,
        last_class: None,
    };
    for node in &flow.nodes {
        translator.node(node)?;
    }
    translator.mark(0);
    Ok(translator.program)
}

/// One operand of the operation being read.
#[derive(Clone, Copy)]
struct Mention {
    access: Access,
    /// Its site, unless it is physical.
    site: Site,
    /// Whether it must share places with the other mentions of its units.
    tied: bool,
    /// The mention whose access has absorbed this one's.
    leader: u16,
}

impl Mention {
    /// Whether the two can't be placed apart: a result may only move away from an input that it replaces.
    fn binds(&self, other: &Self) -> bool {
        overlap(&self.access, &other.access)
            && (self.tied || other.tied || self.access.writes == other.access.writes)
    }
}

#[inline]
fn overlap(a: &Access, b: &Access) -> bool {
    a.unit < b.unit + u32::from(b.len) && b.unit < a.unit + u32::from(a.len)
}

/// Whether the input `access` has just the units of `earlier[twin]`, and binds no other access.
fn is_twin(earlier: &[Access], twin: usize, access: &Access, reg: RegOperand) -> bool {
    let (shared, tied) = (&earlier[twin], reg.tied_def.is_some());
    let is_alone = earlier[twin + 1..].iter().all(|other| !overlap(other, access));
    (shared.unit, shared.len) == (access.unit, access.len)
        && !access.writes
        && is_alone
        && (!tied || reg.tied_def == Some(0) && twin == 0 && shared.writes)
}

/// What all operands of one instruction need to know of it.
#[derive(Clone, Copy)]
struct Facts {
    is_debug: bool,
    /// A bit for each operand that is read in inactive lanes too.
    cross_lane: u64,
}

struct Translator<'a> {
    function: &'a Function,
    homes: &'a Homes,
    bank: &'a Bank,
    program: Program,
    /// For each virtual register, its index in `program.regs` plus one.
    reg_of: Vec<u32>,
    mentions: Vec<Mention>,
    /// The mask operand behind each entry of `program.clobbers`.
    masks: Vec<Operand>,
    /// Whether the bank's values follow their lanes.
    per_lane: bool,
    /// Whether the operation runs with more lanes than are logically there.
    strict: bool,
    facts: Option<Facts>,
    /// The class met last, its width in halves, and where it may start.
    last_class: Option<(ClassId, u16, Starts)>,
}

impl Translator<'_> {
    /// Starts a node, or ends the program.
    fn mark(&mut self, position: u32) {
        let program = &mut self.program;
        program.node_starts.push(program.ops.len() as u32);
        let first_access = program.accesses.len() as u32;
        program.ops.push(Op {
            kind: OpKind::Entry,
            inst: Inst::new(0),
            at: position..position,
            first_access,
            first_cell: program.cells.len() as u32,
        });
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        let function = self.function;
        let insts = &function[node.block].insts[..node.insts.end as usize];
        let wanted = self.bank.home.concerns();
        let fixed =
            if self.bank.home == Home::Scalar { Concerns::FIXED_SCALARS } else { Concerns::FIXED_VECTORS };
        let unusual = Concerns::UNUSUAL | fixed;
        self.mark(node.head);
        let mut start = node.insts.start as usize;
        while let Some(&inst) = insts.get(start) {
            let mut end = start + 1;
            self.strict = false;
            if start >= node.tail as usize {
                end = insts.len();
            } else if self.per_lane
                && matches!(function.opcode(inst), op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM)
            {
                self.strict = true;
                // Vector code in there would write the lanes of other paths.
                let exits =
                    |&inst: &Inst| matches!(function.opcode(inst), op::EXIT_STRICT_WWM | op::EXIT_STRICT_WQM);
                end = insts[start..].iter().position(exits).map_or(insts.len(), |found| start + found + 1);
            }
            while insts.get(end).is_some_and(|&next| function[next].flags.contains(InstFlags::BUNDLED)) {
                end += 1;
            }
            let concerns = self.homes.concerns(inst);
            let is_plain = end == start + 1
                && function.opcode(inst) != op::IMPLICIT_DEF
                && !self.strict
                && !concerns.intersects(unusual);
            let is_wanted = end > start + 1 || concerns.intersects(wanted);
            if is_wanted && !(is_plain && self.plain_operation(inst, start as u32)?) {
                self.operation(&insts[start..end], start as u32)?;
            }
            start = end;
        }
        Ok(())
    }

    /// Adds an ordinary instruction, unless two of its operands overlap.
    #[inline]
    fn plain_operation(&mut self, inst: Inst, position: u32) -> Result<bool> {
        let function = self.function;
        let program = &self.program;
        let (first_access, first_cell, first_site) =
            (program.accesses.len(), program.cells.len(), program.sites.len());
        for (index, operand) in function.operands(inst).iter().enumerate() {
            let &Operand::Reg(reg @ RegOperand { reg: AnyReg::Virt(vreg), .. }) = operand else { continue };
            if self.homes.of(vreg) != self.bank.home {
                continue;
            }
            let (access, site) = self.locate(inst, index, vreg, reg)?;
            let program = &mut self.program;
            // A tied input, or one that is read twice, shares the access of its twin.
            let clashes = |other: &Access| {
                overlap(other, &access)
                    && (other.writes == access.writes || other.reads || reg.tied_def.is_some())
            };
            let id = match program.accesses[first_access..].iter().position(clashes) {
                None if reg.tied_def.is_none() => {
                    self.push_access(access, Cell::new(access.reads, access.writes))
                }
                Some(twin) if is_twin(&program.accesses[first_access..], twin, &access, reg) => {
                    let twin = first_access + twin;
                    program.accesses[twin].reads |= access.reads;
                    let shared = &program.accesses[twin];
                    program.cells[shared.cells()].fill(Cell::new(shared.reads, shared.writes));
                    twin as u32
                }
                _ => {
                    program.accesses.truncate(first_access);
                    program.cells.truncate(first_cell);
                    program.sites.truncate(first_site);
                    return Ok(false);
                }
            };
            self.program.sites.push(Site { access: id, ..site });
        }
        if self.program.accesses.len() > first_access {
            let (first_access, first_cell) = (first_access as u32, first_cell as u32);
            self.program.ops.push(Op {
                kind: OpKind::Plain,
                inst,
                at: position..position + 1,
                first_access,
                first_cell,
            });
        }
        Ok(true)
    }

    #[inline]
    fn push_access(&mut self, access: Access, cell: Cell) -> u32 {
        let program = &mut self.program;
        program.accesses.push(Access { first_cell: program.cells.len() as u32, ..access });
        program.cells.push(cell);
        if access.len > 1 {
            program.cells.extend(std::iter::repeat_n(cell, usize::from(access.len) - 1));
        }
        program.accesses.len() as u32 - 1
    }

    #[inline(always)]
    fn units_of(&mut self, inst: Inst, vreg: VReg) -> Result<(u32, UnitRun)> {
        if self.reg_of[vreg.index()] == 0 {
            self.add_register(inst, vreg)?;
        }
        let known = self.reg_of[vreg.index()] - 1;
        Ok((known, self.program.regs[known as usize]))
    }

    fn add_register(&mut self, inst: Inst, vreg: VReg) -> Result<()> {
        let target = &self.function.target;
        let class = self.function.vregs[vreg].class;
        if self.last_class.is_none_or(|known| Some(known.0) != class) {
            self.last_class = class.and_then(|class| {
                Some((class, target.class(class).halves(), self.bank.starts(target, class)?))
            });
        }
        let Some((_, halves, starts)) = self.last_class else {
            return Err(self
                .function
                .error_at(inst, format_args!("the class of {vreg} has no register to allocate")));
        };
        let run =
            UnitRun { vreg, first: self.program.units, len: self.bank.places_for(halves), halves, starts };
        self.program.units += u32::from(run.len);
        self.program.regs.push(run);
        self.reg_of[vreg.index()] = self.program.regs.len() as u32;
        Ok(())
    }

    /// The access and the site of an operand by itself.
    #[inline(always)]
    fn locate(&mut self, inst: Inst, index: usize, vreg: VReg, reg: RegOperand) -> Result<(Access, Site)> {
        let (id, run) = self.units_of(inst, vreg)?;
        let bank = self.bank;
        let (mut offset, mut len, mut skip, mut halves, mut starts) = (0, run.len, 0, run.halves, run.starts);
        if !reg.sub.is_whole() {
            halves = reg.sub.halves();
            if reg.sub.first_half() + halves > run.halves {
                return Err(self.function.error_at(inst, format_args!("{vreg} has no part {}", reg.sub)));
            }
            offset = if bank.per_dword == 2 { reg.sub.first_half() } else { reg.sub.channel() };
            skip = reg.sub.first_half() - bank.halves_in(offset);
            len = bank.places_for(halves);
            starts = bank.starts_of_part(run.starts, run.len, offset, len);
        }
        let access = Access {
            unit: run.first + u32::from(offset),
            first_cell: 0,
            reg: id,
            starts,
            len: len as u8,
            reads: reg.reads(),
            writes: reg.is_def(),
            early: false,
            resets: reg.flags.contains(RegFlags::DEF | RegFlags::UNDEF) && len != run.len,
            cross_lane: false,
        };
        Ok((access, Site { inst, access: 0, operand: index as u16, skip: skip as u8, halves: halves as u8 }))
    }
}
