//! Reads a function's instructions into a bank's [`Program`].

mod mentions;

use super::flow::{Flow, Node};
use super::program::{Access, Cell, NO_VALUE, Op, OpKind, Program, Site, UnitRun};
use crate::Result;
use crate::ir::{AnyReg, EntityRef, Function, Inst, InstFlags, Operand, RegFlags, RegOperand, VReg};
use crate::regalloc::bank::{Bank, Home, Homes};
use crate::regalloc::digest::{Concerns, Digest};
use amdgpu_opcodes::op;
use amdgpu_regs::{ClassId, SubReg};
use std::ops::Range;

#[inline(never)]
pub fn translate(function: &Function, homes: &Homes, bank: &Bank, flow: &Flow) -> Result<Program> {
    let insts =
        if matches!(bank.home, Home::Vector) { function.inst_count() } else { function.inst_count() / 4 };
    let program = Program {
        ops: Vec::with_capacity(function.inst_count().min(2 * insts) + flow.nodes.len() + 1),
        node_starts: Vec::with_capacity(flow.nodes.len() + 1),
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
    let reg_of = homes.all().iter().map(|&home| if home == bank.home { UNSEEN } else { FOREIGN }).collect();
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
        classes: [None; CLASSES],
        weight: 0,
    };
    for node in &flow.nodes {
        translator.node(node)?;
    }
    translator.mark(0);
    if translator.program.cells.len().max(translator.program.units as usize) >= NO_VALUE as usize {
        return Err(function.error(format_args!("the operands name more than {NO_VALUE} dwords in all")));
    }
    Ok(translator.program)
}

/// In place of an index in `Program::regs`: a register of another bank, and one that has not come up yet.
const FOREIGN: u32 = u32::MAX;
const UNSEEN: u32 = u32::MAX - 1;

const READ: RegFlags = RegFlags::empty();
const WRITE: RegFlags = RegFlags::DEF;

/// How many classes are remembered.
const CLASSES: usize = 32;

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
    /// For each virtual register, its index in `program.regs`.
    reg_of: Vec<u32>,
    mentions: Vec<Mention>,
    /// The mask operand behind each entry of `program.clobbers`.
    masks: Vec<Operand>,
    /// Whether the bank's values follow their lanes.
    per_lane: bool,
    /// Whether the operation runs with more lanes than are logically there.
    strict: bool,
    facts: Option<Facts>,
    /// Classes that have come up, each with a register of it.
    classes: [Option<(ClassId, UnitRun)>; CLASSES],
    /// How often the current node runs.
    weight: u32,
}

impl Translator<'_> {
    /// Starts a node, or ends the program.
    fn mark(&mut self, position: u32) {
        self.program.node_starts.push(self.program.ops.len() as u32);
        let op = self.new_op(OpKind::Entry, Inst::new(0), position..position);
        self.program.ops.push(op);
    }

    /// An operation whose accesses come next.
    #[inline]
    fn new_op(&self, kind: OpKind, inst: Inst, at: Range<u32>) -> Op {
        let (first_access, first_cell) =
            (self.program.accesses.len() as u32, self.program.cells.len() as u32);
        Op {
            kind,
            inst,
            at,
            first_access,
            first_cell,
            results_end: first_cell,
            resets: false,
            early: false,
            has_unused: false,
        }
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        let function = self.function;
        let insts = &function[node.block].insts[..node.insts.end as usize];
        let wanted = self.bank.home.concerns();
        let fixed =
            if self.bank.home == Home::Scalar { Concerns::FIXED_SCALARS } else { Concerns::FIXED_VECTORS };
        let intricate = Concerns::INTRICATE | fixed;
        let side = usize::from(self.bank.home != Home::Scalar);
        self.mark(node.head);
        self.weight = node.weight;
        let mut start = node.insts.start as usize;
        while let Some(&inst) = insts.get(start) {
            let &Digest { concerns, operands } = self.homes.digest(inst);
            let is_alone = start < node.tail as usize && !concerns.contains(Concerns::GROUP);
            let (end, strict) = if is_alone { (start + 1, false) } else { self.group(node, insts, start) };
            if end > start + 1 || concerns.intersects(wanted) {
                let is_plain = end == start + 1 && !strict && !concerns.intersects(intricate);
                if !(is_plain && self.plain_operation(inst, operands[side], concerns, start as u32)) {
                    self.strict = strict;
                    self.operation(&insts[start..end], start as u32)?;
                }
            }
            start = end;
        }
        Ok(())
    }

    /// The end of the instructions from `start` on that take no code between them, and whether they
    /// are a strict region.
    fn group(&self, node: &Node, insts: &[Inst], start: usize) -> (usize, bool) {
        let function = self.function;
        if start >= node.tail as usize {
            return (insts.len(), false);
        }
        // Vector code in there would write the lanes of other paths.
        let strict = self.per_lane
            && matches!(function.opcode(insts[start]), op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM);
        let exits = |&inst: &Inst| matches!(function.opcode(inst), op::EXIT_STRICT_WWM | op::EXIT_STRICT_WQM);
        let mut end = match strict {
            true => insts[start..].iter().position(exits).map_or(insts.len(), |found| start + found + 1),
            false => start + 1,
        };
        while insts.get(end).is_some_and(|&next| function[next].flags.contains(InstFlags::BUNDLED)) {
            end += 1;
        }
        (end, strict)
    }

    /// Adds an ordinary instruction, unless two of its operands overlap or one is faulty.
    /// `wanted` has a bit for each operand that may be of this bank.
    #[inline]
    fn plain_operation(&mut self, inst: Inst, mut wanted: u16, concerns: Concerns, position: u32) -> bool {
        let function = self.function;
        if function.opcode(inst) == op::IMPLICIT_DEF {
            return false;
        }
        let mut op = self.new_op(OpKind::Plain, inst, position..position + 1);
        let first_site = self.program.sites.len();
        // A bit for each register that has come up, by a hash.
        let mut seen = 0u64;
        let operands = function.operands(inst);
        while wanted != 0 {
            let index = wanted.trailing_zeros() as usize;
            wanted &= wanted - 1;
            let Some(Operand::Reg(reg @ RegOperand { reg: AnyReg::Virt(vreg), .. })) = operands.get(index)
            else {
                continue;
            };
            let mut id = self.reg_of[vreg.index()];
            if id >= UNSEEN {
                if id == FOREIGN {
                    continue;
                }
                id = self.add_register(*vreg);
            }
            let is_new = seen >> (id % 64) & 1 == 0 && reg.tied_def.is_none();
            seen |= 1 << (id % 64);
            // With constants in place of the operand's own fields, the commonest cases compile to a few stores.
            let like = |flags: RegFlags, sub: SubReg| RegOperand { flags, sub, tied_def: None, reg: reg.reg };
            let (op, role) = (&mut op, reg.flags & (RegFlags::DEF | RegFlags::UNDEF | RegFlags::DEBUG));
            let is_added = match reg.sub.is_whole() {
                true if is_new && role == READ => self.add_operand(op, index, id, &like(READ, SubReg::WHOLE)),
                true if is_new && role == WRITE => {
                    self.add_operand(op, index, id, &like(WRITE, SubReg::WHOLE))
                }
                false if is_new && role == READ => self.add_operand(op, index, id, &like(READ, reg.sub)),
                _ => self.add_any_operand(op, index, id, reg),
            };
            if !is_added {
                return self.take_back(op, first_site);
            }
        }
        if seen == 0 {
            return true;
        }
        if concerns.contains(Concerns::UNUSUAL) {
            let mention =
                |(&access, &site): (&Access, &Site)| Mention { access, site, tied: false, leader: 0 };
            let sites = &self.program.sites[first_site..];
            op.kind = match (&self.program.accesses[op.first_access as usize..], sites) {
                ([only], [site]) => self.kind_of(inst, &[mention((only, site))]),
                ([to, from], [a, b]) => self.kind_of(inst, &[(to, a), (from, b)].map(mention)),
                _ => return self.take_back(&op, first_site),
            };
        }
        self.push_op(op);
        true
    }

    #[inline]
    fn push_op(&mut self, op: Op) {
        if op.kind == OpKind::Copy {
            self.program.copies.push((self.program.ops.len() as u32, self.weight));
        }
        self.program.ops.push(op);
    }

    /// Adds an operand that overlaps no other of `op`, unless it is faulty.
    #[inline(always)]
    fn add_operand(&mut self, op: &mut Op, index: usize, id: u32, reg: &RegOperand) -> bool {
        let Some((access, site)) = self.locate(op.inst, index, id, reg) else { return false };
        let access = self.push_access(op, access);
        self.program.sites.push(Site { access, ..site });
        true
    }

    /// Likewise, but a tied input, or one that is read twice, may share the access of its twin.
    #[inline(never)]
    fn add_any_operand(&mut self, op: &mut Op, index: usize, id: u32, reg: &RegOperand) -> bool {
        let Some((access, site)) = self.locate(op.inst, index, id, reg) else { return false };
        let earlier = &mut self.program.accesses[op.first_access as usize..];
        let clashes = |other: &Access| {
            overlap(other, &access)
                && (other.writes == access.writes || other.reads || reg.tied_def.is_some())
        };
        let access = match earlier.iter().position(clashes) {
            None if reg.tied_def.is_none() => self.push_access(op, access),
            Some(twin) if is_twin(earlier, twin, &access, *reg) => {
                let shared = &mut earlier[twin];
                shared.reads |= access.reads;
                for (unit, cell) in (shared.unit..).zip(&mut self.program.cells[shared.cells()]) {
                    *cell = Cell::new(shared, unit, shared.reads, shared.writes);
                }
                op.first_access + twin as u32
            }
            _ => return false,
        };
        self.program.sites.push(Site { access, ..site });
        true
    }

    #[cold]
    fn take_back(&mut self, op: &Op, first_site: usize) -> bool {
        self.program.accesses.truncate(op.first_access as usize);
        self.program.cells.truncate(op.first_cell as usize);
        self.program.sites.truncate(first_site);
        false
    }

    /// Adds an access of `op` that does the same to all its units.
    #[inline(always)]
    fn push_access(&mut self, op: &mut Op, access: Access) -> u32 {
        let Program { accesses, cells, .. } = &mut self.program;
        accesses.push(Access { first_cell: cells.len() as u32, ..access });
        let cell = |unit: u32| Cell::new(&access, unit, access.reads, access.writes);
        if access.len == 1 {
            cells.push(cell(access.unit));
        } else {
            (access.unit..access.unit + u32::from(access.len)).for_each(|unit| cells.push(cell(unit)));
        }
        if access.writes {
            op.results_end = cells.len() as u32;
            op.resets |= access.resets;
            op.early |= access.early;
        }
        accesses.len() as u32 - 1
    }

    /// Returns the index of `vreg` in `Program::regs`, which is out of range if its class has no register.
    #[inline(always)]
    fn add_register(&mut self, vreg: VReg) -> u32 {
        let Some(class) = self.function.vregs[vreg].class else { return UNSEEN };
        let slot = usize::from(class.0) % CLASSES;
        if self.classes[slot].is_none_or(|known| known.0 != class) {
            self.classes[slot] = self.example(class, vreg).map(|run| (class, run));
        }
        let Some((_, like)) = &self.classes[slot] else { return UNSEEN };
        let id = self.program.regs.len() as u32;
        self.program.regs.push(UnitRun { vreg, first: self.program.units, ..*like });
        self.program.units = self.program.units.saturating_add(like.len.into());
        self.reg_of[vreg.index()] = id;
        id
    }

    #[cold]
    fn example(&self, class: ClassId, vreg: VReg) -> Option<UnitRun> {
        let (halves, starts) =
            (self.function.target.class(class).halves(), self.bank.starts(&self.function.target, class)?);
        Some(UnitRun { vreg, first: 0, len: self.bank.places_for(halves), halves, starts })
    }

    /// The access and the site of an operand by itself, if its register `id` exists and has that part.
    #[inline(always)]
    fn locate(&self, inst: Inst, index: usize, id: u32, reg: &RegOperand) -> Option<(Access, Site)> {
        let (run, bank) = (self.program.regs.get(id as usize)?, self.bank);
        let (mut offset, mut len, mut skip, mut halves, mut starts) = (0, run.len, 0, run.halves, run.starts);
        let mut resets = false;
        if !reg.sub.is_whole() {
            halves = reg.sub.halves();
            if reg.sub.first_half() + halves > run.halves {
                return None;
            }
            offset = if bank.per_dword == 2 { reg.sub.first_half() } else { reg.sub.channel() };
            skip = reg.sub.first_half() - bank.halves_in(offset);
            len = bank.places_for(halves);
            starts = bank.starts_of_part(run.starts, run.len, offset, len);
            resets = reg.flags.contains(RegFlags::DEF | RegFlags::UNDEF) && len != run.len;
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
            resets,
            cross_lane: false,
        };
        Some((
            access,
            Site { inst, access: 0, operand: index as u16, skip: skip as u8, halves: halves as u8 },
        ))
    }
}
