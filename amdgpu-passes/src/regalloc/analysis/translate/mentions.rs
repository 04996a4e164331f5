//! Operations whose operands overlap, are fixed, or belong to several instructions.

use super::{Facts, Mention, Translator, UNSEEN};
use crate::Result;
use crate::ir::{AnyReg, EntityRef, Inst, Operand, RegFlags, RegOperand, VReg};
use crate::regalloc::analysis::anchors::cross_lane_operands;
use crate::regalloc::analysis::program::{Access, Cell, Op, OpKind, Peek, Site};
use crate::regalloc::constants::is_constant_move;
use crate::regalloc::places::Starts;
use amdgpu_opcodes::op;
use amdgpu_regs::{File, Reg};

impl Translator<'_> {
    pub(super) fn operation(&mut self, insts: &[Inst], position: u32) -> Result<()> {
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
            kind = self.kind_of(first, &self.mentions);
        }
        let (id, mut op) = (
            self.program.ops.len() as u32,
            self.new_op(kind, first, position..position + insts.len() as u32),
        );
        let mentions = &self.mentions;
        if mentions.iter().any(|mention| mention.access.cross_lane) {
            self.program.cross_lane_ops.push(id);
        }
        if (1..mentions.len())
            .any(|later| mentions[..later].iter().any(|earlier| earlier.binds(&mentions[later])))
        {
            self.push_merged(&mut op)?;
        } else {
            for index in 0..self.mentions.len() {
                let Mention { access, site, .. } = self.mentions[index];
                let id = self.push_access(&mut op, access);
                if !access.is_fixed() {
                    self.program.sites.push(Site { access: id, ..site });
                }
            }
        }
        self.push_op(op);
        Ok(())
    }

    pub(super) fn kind_of(&self, inst: Inst, mentions: &[Mention]) -> OpKind {
        let function = self.function;
        let only_result =
            matches!(mentions, [only] if only.access.writes && !only.access.reads && !only.access.is_fixed());
        match (function.opcode(inst), mentions) {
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

    /// Makes one access of each group of mentions that bind each other.
    pub(super) fn push_merged(&mut self, op: &mut Op) -> Result<()> {
        let first = op.inst;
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
            let id = self.push_access(op, span.access);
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
                let unit = span.access.unit + index as u32;
                *cell = Cell::new(&span.access, unit, read >> index & 1 != 0, written >> index & 1 != 0);
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn facts(&mut self, inst: Inst) -> Facts {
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

    pub(super) fn virtual_operand(
        &mut self,
        inst: Inst,
        index: usize,
        vreg: VReg,
        reg: RegOperand,
        several: bool,
    ) -> Result<()> {
        let id = match self.reg_of[vreg.index()] {
            UNSEEN => self.add_register(vreg),
            id => id,
        };
        let Some((mut access, site @ Site { operand, skip, halves, .. })) =
            self.locate(inst, index, id, &reg)
        else {
            return Err(match id {
                UNSEEN => self
                    .function
                    .error_at(inst, format_args!("the class of {vreg} has no register to allocate")),
                _ => self.function.error_at(inst, format_args!("{vreg} has no part {}", reg.sub)),
            });
        };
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

    pub(super) fn fixed_operand(&mut self, inst: Inst, phys: Reg, reg: RegOperand, several: bool) {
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

    pub(super) fn clobbers(&mut self, mask: Operand) -> u16 {
        self.masks.iter().position(|&known| known == mask).unwrap_or_else(|| {
            let preserved = self.function.preserved_by(mask).unwrap_or_default();
            self.program.clobbers.push(self.bank.places(&!preserved));
            self.masks.push(mask);
            self.masks.len() - 1
        }) as u16
    }
}
