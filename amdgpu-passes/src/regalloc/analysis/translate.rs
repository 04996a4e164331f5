//! Reads a function's instructions into a bank's [`Program`].

use super::anchors::cross_lane_operands;
use super::flow::{Flow, Node};
use super::program::{Access, Cell, Op, OpKind, Peek, Program, Site, UnitRun};
use crate::Result;
use crate::ir::{AnyReg, EntityRef, Function, Inst, InstFlags, Operand, RegFlags, RegOperand, VReg};
use crate::regalloc::bank::{Bank, Concerns, Home, Homes};
use crate::regalloc::constants::is_constant_move;
use crate::regalloc::places::Starts;
use amdgpu_opcodes::op;
use amdgpu_regs::{ClassId, File, Reg};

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

    fn operation(&mut self, insts: &[Inst], position: u32) -> Result<()> {
        let function = self.function;
        let (first, several) = (insts[0], insts.len() > 1);
        let mut kind = OpKind::Plain;
        self.mentions.clear();
        for &inst in insts {
            self.facts = None;
            for (index, operand) in function.operands(inst).iter().enumerate() {
                match *operand {
                    Operand::Reg(reg) => match reg.reg {
                        AnyReg::Virt(vreg) if self.homes.of(vreg) == self.bank.home => {
                            self.virtual_operand(inst, index, vreg, reg, several)?
                        }
                        AnyReg::Phys(phys)
                            if (phys.file() != File::Special || self.bank.vcc.is_some())
                                && self.bank.place_of(phys).is_some() =>
                        {
                            self.fixed_operand(inst, phys, reg, several)
                        }
                        _ => {}
                    },
                    Operand::Mask(_) | Operand::CustomMask(_) if !function.opcode(inst).is_terminator() => {
                        kind = OpKind::Call(self.clobbers(*operand));
                    }
                    _ => {}
                }
            }
        }
        if self.mentions.is_empty() && kind == OpKind::Plain {
            return Ok(());
        }
        if !several && kind == OpKind::Plain {
            kind = self.kind_of(first);
        }
        let first_access = self.program.accesses.len() as u32;
        self.program.ops.push(Op {
            kind,
            inst: first,
            at: position..position + insts.len() as u32,
            first_access,
            first_cell: self.program.cells.len() as u32,
        });
        let mentions = &self.mentions;
        if mentions.iter().any(|mention| mention.access.cross_lane) {
            self.program.cross_lane_ops.push(self.program.ops.len() as u32 - 1);
        }
        if mentions.len() > 1
            && (1..mentions.len())
                .any(|later| mentions[..later].iter().any(|earlier| earlier.binds(&mentions[later])))
        {
            return self.push_merged(first);
        }
        for index in 0..self.mentions.len() {
            let Mention { access, site, .. } = self.mentions[index];
            let id = self.push_access(access, Cell::new(access.reads, access.writes));
            if !access.is_fixed() {
                self.program.sites.push(Site { access: id, ..site });
            }
        }
        Ok(())
    }

    fn kind_of(&self, inst: Inst) -> OpKind {
        let function = self.function;
        let only_result = matches!(&self.mentions[..], [only] if only.access.writes && !only.access.reads && !only.access.is_fixed());
        match (function.opcode(inst), &self.mentions[..]) {
            (op::IMPLICIT_DEF, _) if only_result => OpKind::Undefine,
            (op::KILL, mentions)
                if function.reg_operands(inst).all(|reg| !reg.is_def()) && !mentions.is_empty() =>
            {
                OpKind::Keep
            }
            (op::COPY, _) if function.reg_operands(inst).skip(1).any(RegOperand::is_def) => OpKind::Plain,
            (op::COPY, [to, from])
                if to.access.writes
                    && from.site.operand == 1
                    && to.site.halves == from.site.halves
                    && !to.tied
                    && to.access.len == from.access.len
                    && self.bank.halves_in(to.access.len.into()) == to.site.halves.into() =>
            {
                OpKind::Copy
            }
            (op::COPY, _) if only_result => OpKind::Pure,
            _ if only_result && is_constant_move(function, inst) => OpKind::Pure,
            _ => OpKind::Plain,
        }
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

    /// Makes one access of each group of mentions that bind each other.
    fn push_merged(&mut self, first: Inst) -> Result<()> {
        let mut spans = smallvec::SmallVec::<[Mention; 8]>::from_slice(&self.mentions);
        let mut merged = true;
        while std::mem::take(&mut merged) {
            for later in 1..spans.len() {
                let leads = |index: usize| usize::from(spans[index].leader) == index;
                let Some(earlier) = (0..later)
                    .find(|&index| leads(later) && leads(index) && spans[index].binds(&spans[later]))
                else {
                    continue;
                };
                let (a, b) = (spans[earlier].access, spans[later].access);
                let unit = a.unit.min(b.unit);
                let end = (a.unit + u32::from(a.len)).max(b.unit + u32::from(b.len));
                let from_start = |access: Access| access.starts.shifted(-((access.unit - unit) as i16));
                spans[earlier].access = Access {
                    unit,
                    len: (end - unit) as u8,
                    starts: from_start(a).and(from_start(b)),
                    reads: a.reads || b.reads,
                    writes: a.writes || b.writes,
                    early: a.early || b.early,
                    resets: a.resets || b.resets,
                    cross_lane: a.cross_lane || b.cross_lane,
                    ..a
                };
                spans[earlier].tied |= spans[later].tied;
                spans
                    .iter_mut()
                    .filter(|span| usize::from(span.leader) == later)
                    .for_each(|span| span.leader = earlier as u16);
                merged = true;
            }
        }
        for (leader, span) in
            spans.iter().enumerate().filter(|(index, span)| usize::from(span.leader) == *index)
        {
            if span.access.starts.last < span.access.starts.first && !span.access.is_fixed() {
                return Err(self
                    .function
                    .error_at(first, "no register has the alignment that its operands need"));
            }
            let id = self.push_access(span.access, Cell::new(false, false));
            let first_cell = self.program.accesses[id as usize].first_cell as usize;
            // A unit that an earlier instruction of the operation writes is no input.
            let (mut read, mut written, mut earlier, mut current) = (0u64, 0u64, 0u64, first);
            for (mention, _) in
                self.mentions.iter().zip(&spans).filter(|(_, span)| usize::from(span.leader) == leader)
            {
                let offset = mention.access.unit - span.access.unit;
                let units = u64::MAX >> (64 - mention.access.len) << offset;
                if std::mem::replace(&mut current, mention.site.inst) != mention.site.inst {
                    earlier = written;
                }
                read |= if mention.access.reads { units & !earlier } else { 0 };
                written |= if mention.access.writes { units } else { 0 };
                if !mention.access.is_fixed() {
                    let skip = mention.site.skip + self.bank.halves_in(offset as u16) as u8;
                    self.program.sites.push(Site { access: id, skip, ..mention.site });
                }
            }
            for (index, cell) in self.program.cells[first_cell..].iter_mut().enumerate() {
                *cell = Cell::new(read >> index & 1 != 0, written >> index & 1 != 0);
            }
        }
        Ok(())
    }

    #[inline]
    fn facts(&mut self, inst: Inst) -> Facts {
        let (function, per_lane, strict) = (self.function, self.per_lane, self.strict);
        *self.facts.get_or_insert_with(|| Facts {
            is_debug: function.is_debug(inst),
            cross_lane: match () {
                () if strict && function.opcode(inst) != op::V_SET_INACTIVE_B32 => u64::MAX,
                () if per_lane => cross_lane_operands(function, inst),
                () => 0,
            },
        })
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

    fn virtual_operand(
        &mut self,
        inst: Inst,
        index: usize,
        vreg: VReg,
        reg: RegOperand,
        several: bool,
    ) -> Result<()> {
        let (mut access, site @ Site { operand, skip, halves, .. }) = self.locate(inst, index, vreg, reg)?;
        let facts = self.facts(inst);
        if facts.is_debug {
            let after = self.program.ops.len() as u32 - 1;
            self.program.peeks.push(Peek {
                after,
                inst,
                operand,
                unit: access.unit,
                len: access.len,
                skip,
                halves,
            });
            return Ok(());
        }
        if let Some(def) = reg.tied_def {
            let result = self.function.operands(inst).get(usize::from(def)).and_then(|operand| operand.reg());
            if result.is_none_or(|result| (result.reg, result.sub) != (reg.reg, reg.sub)) {
                return Err(self
                    .function
                    .error_at(inst, format_args!("{vreg} is tied to a different register")));
            }
        }
        access.early = access.writes && (several || reg.flags.contains(RegFlags::EARLY_CLOBBER));
        access.cross_lane = access.reads && facts.cross_lane >> index.min(63) & 1 != 0;
        access.resets &= !several;
        let tied = access.early || reg.tied_def.is_some();
        self.mentions.push(Mention { access, site, tied, leader: self.mentions.len() as u16 });
        Ok(())
    }

    fn fixed_operand(&mut self, inst: Inst, phys: Reg, reg: RegOperand, several: bool) {
        let (reads, writes) = (reg.reads(), reg.is_def());
        if !reads && !writes || self.function.is_debug(inst) {
            return;
        }
        let early = writes && (several || reg.flags.contains(RegFlags::EARLY_CLOBBER));
        let operand = u16::from(!writes);
        let is_whole = phys.halves() <= 2 || phys.halves() == 4 && self.bank.usable.contains(phys);
        let parts = if is_whole { 1 } else { phys.dwords() };
        for part in (0..parts).map(|dword| if parts == 1 { phys } else { phys.dword(dword) }) {
            let Some(place) = self.bank.place_of(part).filter(|_| self.bank.usable.overlaps(part)) else {
                continue;
            };
            let starts = Starts { first: place as i16, last: place as i16, step: 1, vcc: false };
            let len = self.bank.places_for(part.halves()) as u8;
            self.mentions.push(Mention {
                access: Access {
                    unit: place.into(),
                    first_cell: 0,
                    reg: Access::FIXED,
                    starts,
                    len,
                    reads,
                    writes,
                    early,
                    resets: false,
                    cross_lane: false,
                },
                site: Site { inst, access: 0, operand, skip: 0, halves: phys.halves() as u8 },
                tied: early,
                leader: self.mentions.len() as u16,
            });
        }
    }

    fn clobbers(&mut self, mask: Operand) -> u16 {
        self.masks.iter().position(|&known| known == mask).unwrap_or_else(|| {
            let preserved = self.function.preserved_by(mask).unwrap_or_default();
            self.program.clobbers.push(self.bank.places(&!preserved));
            self.masks.push(mask);
            self.masks.len() - 1
        }) as u16
    }
}
