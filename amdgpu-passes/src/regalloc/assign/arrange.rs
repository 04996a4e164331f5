//! Makes room for an operation whose operands are not in place, by moving values just before it.
//!
//! Each access claims a window of places, widest first. Whatever was there is lifted, and put down
//! again at the end where there is room. If that fails, the windows are chosen again with more
//! thought for space and less for moves.

use super::{Move, Problem, Scan, Spot, Stuck};
use crate::regalloc::analysis::program::{Access, Cell, OpId, OpKind, ValueId};
use crate::regalloc::places::{NOWHERE, PAGE, Place, Places};
use crate::regalloc::plan::HOPS;
use crate::regalloc::plan::webs::NO_WEB;
use crate::report::Cause;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// What the choice of a window puts first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    FewMoves,
    /// Results go where inputs die.
    Overlay,
    /// As `Overlay`, and with no gap.
    Compact,
}

/// One try at an arrangement.
struct Layout {
    op: OpId,
    aim: Aim,
    /// The places claimed while the operation reads.
    before: Places,
    /// The places claimed once it has written.
    after: Places,
    /// The places that it overwrites with nothing.
    clobbered: Places,
    /// Each value that has left its place, and that place.
    lifted: Vec<(ValueId, Place)>,
    homeless: Vec<ValueId>,
}

/// Whether a cell needs its place while its operation reads, and after it has written.
fn needs(access: &Access, cell: Cell) -> (bool, bool) {
    (
        cell.is_read() || cell.is_written() && (access.early || access.reads),
        cell.is_written() || cell.lives_on(),
    )
}

impl Scan<'_> {
    /// Moves values so that every access of `op` has a base, with the places of its results free or dying.
    #[cold]
    pub(super) fn arrange(&mut self, op: OpId) -> Result<(), Stuck> {
        let program = &self.problem.analysis.program;
        let taken = self.registers.taken.clone();
        let kind = program.ops[op as usize].kind;
        let clobbered = if let OpKind::Call(call) = kind {
            program.clobbers[usize::from(call)].clone()
        } else {
            Places::default()
        };
        let aims = if self.problem.rough {
            &[Aim::Compact, Aim::Overlay, Aim::FewMoves]
        } else {
            &[Aim::FewMoves, Aim::Overlay, Aim::Compact]
        };
        for &aim in aims {
            let (before, after, clobbered) = (Places::default(), Places::default(), clobbered.clone());
            let mut layout =
                Layout { op, aim, before, after, clobbered, lifted: Vec::new(), homeless: Vec::new() };
            if self.claim_windows(&mut layout).and_then(|()| self.house_the_rest(&mut layout)).is_some()
                && self.is_arranged(op)
            {
                let moved = layout.lifted.iter().map(|&(value, from)| Move {
                    value,
                    from,
                    to: self.registers.place(value),
                });
                let moves = moved.filter(|step| step.from != step.to).collect();
                let fixed =
                    matches!(kind, OpKind::Call(_)) || program.accesses_of(op).iter().any(Access::is_fixed);
                self.shuffle(
                    Spot::Before(op),
                    moves,
                    taken,
                    if fixed { Cause::FixedRegister } else { Cause::Tuple },
                );
                for index in program.access_range(op) {
                    self.follow(&program.accesses[index], self.out.accesses[index]);
                }
                return Ok(());
            }
            layout.lifted.iter().for_each(|&(value, _)| _ = self.registers.lift(value));
            layout.lifted.iter().for_each(|&(value, from)| self.registers.put(value, from));
        }
        Err(Stuck(op))
    }

    /// Whether each input of `op` is at its base, and each result has a place. Windows that are forced on
    /// an access can clash.
    fn is_arranged(&self, op: OpId) -> bool {
        let program = &self.problem.analysis.program;
        program.access_range(op).all(|index| {
            let (access, base) = (&program.accesses[index], self.out.accesses[index]);
            (base..).zip(program.cells_of(access)).all(|(place, &cell)| match self.registers.holder(place) {
                holder if cell.is_read() => holder == Some(cell.value()),
                Some(holder) if cell.is_written() => !needs(access, cell).0 && self.dies_at(op, holder),
                _ => true,
            })
        })
    }

    /// Moves the plan of a web after a tuple of it that has gone elsewhere, so that its other parts follow.
    fn follow(&mut self, access: &Access, base: Place) {
        let (analysis, webs) = (self.problem.analysis, self.problem.webs);
        let Some(cell) = analysis.program.cells_of(access).iter().find(|cell| !cell.is_hole()) else {
            return;
        };
        let id = webs.of_value[cell.value() as usize];
        if id == NO_WEB || access.is_fixed() || access.len <= analysis.program.per_dword {
            return;
        }
        let web = &webs.webs[id as usize];
        let Ok(base) = Place::try_from(i64::from(base) + i64::from(web.unit) - i64::from(access.unit)) else {
            return;
        };
        let on_one_page = usize::from(base) % PAGE + usize::from(web.width) <= PAGE;
        let is_open = (base..base + web.width).all(|place| self.problem.room.open.has(place));
        if !web.anchored
            && self.plan.bases[id as usize] != HOPS
            && web.starts.has(base)
            && on_one_page
            && is_open
        {
            self.plan.bases[id as usize] = base;
        }
    }

    fn lift(&mut self, layout: &mut Layout, value: ValueId) {
        let from = self.registers.lift(value);
        if from != NOWHERE && layout.lifted.iter().all(|&(known, _)| known != value) {
            layout.lifted.push((value, from));
        }
    }

    fn evict(&mut self, layout: &mut Layout, value: ValueId) {
        self.lift(layout, value);
        layout.homeless.push(value);
    }

    /// Whether `value` is read by `op` for the last time.
    fn dies_at(&self, op: OpId, value: ValueId) -> bool {
        self.problem.analysis.program.cells_of_op(op).iter().any(|cell| cell.dies() && cell.value() == value)
    }

    fn claim_windows(&mut self, layout: &mut Layout) -> Option<()> {
        let analysis = self.problem.analysis;
        let program = &analysis.program;
        for place in self.rooted.and(&self.registers.taken).iter() {
            if let Some(value) =
                self.registers.holder(place).filter(|&value| self.only_place(value).is_some())
            {
                layout.before.insert(place);
                if !self.dies_at(layout.op, value) {
                    layout.after.insert(place);
                }
            }
        }
        let mut order: SmallVec<[usize; 8]> = program.access_range(layout.op).collect();
        order.sort_by_key(|&index| {
            let access = &program.accesses[index];
            (
                self.only_base(access).is_none(),
                Reverse(access.len),
                access.writes == (layout.aim == Aim::FewMoves),
                access.starts.last,
            )
        });
        for index in order {
            let access = &program.accesses[index];
            let cells = program.cells_of(access);
            self.out.accesses[index] = if cells.iter().all(|cell| cell.is_hole()) {
                self.any_base(access)
            } else if layout.aim == Aim::FewMoves && self.is_loose(access) {
                NOWHERE
            } else {
                let base = self.only_base(access).or_else(|| self.best_window(layout, access))?;
                self.claim(layout, access, base)?;
                base
            };
        }
        for place in layout.clobbered.and(&self.registers.taken).iter() {
            let value = self.registers.holder(place)?;
            if !layout.before.has(place) && !self.dies_at(layout.op, value) {
                self.evict(layout, value);
            } else if analysis.live.values[value as usize].anchored && !self.dies_at(layout.op, value) {
                return None;
            }
        }
        Some(())
    }

    /// Whether `access` reads one place that may be anywhere, so that it can move like a bystander.
    fn is_loose(&self, access: &Access) -> bool {
        let cell = self.problem.analysis.program.cells[access.first_cell as usize];
        let anywhere = access.starts.first <= 0
            && access.starts.step == 1
            && access.starts.last >= self.problem.bank.end as i16 - 1;
        let in_vcc = || {
            self.problem
                .bank
                .vcc
                .is_some_and(|vcc| (vcc..vcc + 2).contains(&self.registers.place(cell.value())))
        };
        access.len == 1 && self.only_base(access).is_none() && anywhere && cell.is_read() && !in_vcc()
    }

    fn claim(&mut self, layout: &mut Layout, access: &Access, base: Place) -> Option<()> {
        let cells = self.problem.analysis.program.cells_of(access);
        // A value that can't move may force its tuple to start below the file.
        base.checked_add(access.len.into())?;
        for cell in cells.iter().filter(|cell| cell.is_read()) {
            self.lift(layout, cell.value());
            layout.homeless.retain(|&value| value != cell.value());
        }
        for (place, &cell) in (base..).zip(cells) {
            let (before, after) = needs(access, cell);
            if let Some(holder) = self.registers.holder(place)
                && (before || after && !self.dies_at(layout.op, holder))
            {
                if layout.before.has(place) {
                    return None;
                }
                self.evict(layout, holder);
            }
            if cell.is_read() {
                self.registers.put(cell.value(), place);
            }
            if before {
                layout.before.insert(place);
            }
            if after {
                layout.after.insert(place);
            }
        }
        Some(())
    }

    fn best_window(&self, layout: &Layout, access: &Access) -> Option<Place> {
        let Problem { analysis, room, webs, bank, .. } = self.problem;
        let cells = analysis.program.cells_of(access);
        let dying: SmallVec<[ValueId; 16]> = analysis
            .program
            .cells_of_op(layout.op)
            .iter()
            .filter(|cell| cell.dies())
            .map(|cell| cell.value())
            .collect();
        let planned = self.planned_base(access, cells);
        let is_own = |value: ValueId| {
            let offset = analysis.live.values[value as usize].unit.wrapping_sub(access.unit);
            cells.get(offset as usize).is_some_and(|own| own.is_read() && own.value() == value)
        };
        // What a window costs in places that bystanders lose, and in quarters of a move up to `limit`.
        let price = |base: Place, limit: u32| {
            let (mut space, mut moves) = (0u32, 0u32);
            for (place, &cell) in (base..).zip(cells).filter(|(_, cell)| !cell.is_hole()) {
                let (before, after) = needs(access, cell);
                let lost = cell.lives_on() && !cell.is_written() && layout.clobbered.has(place);
                if before && layout.before.has(place) || after && layout.after.has(place) || lost {
                    return None;
                }
                space += u32::from(!layout.before.has(place) && !layout.after.has(place));
                let holder = self.registers.holder(place);
                moves += 4 * u32::from(cell.is_read() && holder != Some(cell.value()));
                if let Some(holder) = holder.filter(|&holder| before || !dying.contains(&holder))
                    && !is_own(holder)
                {
                    // A part of a tuple will have to come back.
                    moves +=
                        if webs.of(holder).is_some_and(|web| web.width > bank.per_dword) { 8 } else { 4 };
                }
                if moves > limit {
                    return None;
                }
            }
            Some((space, moves))
        };
        let in_place = self.current_base(access);
        if let Some(base) = in_place.filter(|&base| layout.aim == Aim::FewMoves && price(base, 0).is_some()) {
            return Some(base);
        }
        // Off the plan, a value meets bookings; and one that has more parts or more nodes has to return.
        let first = cells.iter().find(|cell| !cell.is_hole())?.value();
        let web = webs.of(first);
        let has_to_return = analysis.live.values[first as usize].global
            || web.is_some_and(|web| web.width > access.len.into());
        let off_plan = u32::from(access.len) * if has_to_return { 9 } else { 1 };
        // A result's window costs a move unless all of it is free or dying.
        let mut vacant = room.open.without(&self.registers.taken);
        dying
            .iter()
            .map(|&value| self.registers.place(value))
            .filter(|&place| place != NOWHERE)
            .for_each(|place| vacant.insert(place));
        let is_result = layout.aim == Aim::FewMoves && cells.iter().all(|cell| cell.is_fresh());
        let has_vacancy = (0..room.pages)
            .any(|page| !(vacant.0[page].runs(access.len.into()) & access.starts.on_page(page)).is_empty());
        let strays = cells.iter().filter(|cell| cell.is_read()).count() > 1 && in_place.is_none();
        let least_elsewhere = off_plan + 4 * u32::from(is_result && !has_vacancy || strays);
        let is_unbeatable =
            |&base: &Place| layout.aim == Aim::FewMoves && price(base, least_elsewhere).is_some();
        if let Some(base) = planned.filter(is_unbeatable) {
            return Some(base);
        }
        let end = cells
            .iter()
            .filter(|cell| cell.lives_on())
            .map(|cell| self.life_end(cell.value(), layout.op))
            .max();
        let booked: SmallVec<[_; 2]> = (0..room.pages)
            .map(|page| self.plan.timeline.booked(page, layout.op..end.unwrap_or(layout.op)))
            .collect();
        let among = if is_result && has_vacancy && !access.early && layout.after == Places::default() {
            &vacant
        } else {
            &room.open
        };
        let legal = |page: usize| access.starts.on_page(page) & among.0[page].runs(access.len.into());
        let bases = (0..room.pages)
            .flat_map(|page| legal(page).iter().map(move |base| (page * PAGE + base) as Place));
        // A window may also lie across two pages.
        let across = (1..room.pages).flat_map(|page| {
            (1..access.len.into()).map(move |before: Place| (page * PAGE) as Place - before)
        });
        let is_open = |&base: &Place| {
            access.starts.has(base)
                && (base..base + Place::from(access.len)).all(|place| room.open.has(place))
        };
        let mut best = None;
        for base in planned.into_iter().chain(in_place).chain(bases).chain(across.filter(is_open)) {
            let penalty = if planned == Some(base) { 0 } else { off_plan };
            let limit = match best {
                Some((least, _, _)) if layout.aim == Aim::FewMoves => least,
                _ => u32::MAX,
            };
            let Some((space, mut moves)) = limit.checked_sub(penalty).and_then(|limit| price(base, limit))
            else {
                continue;
            };
            if penalty > 0 {
                let is_booked = |&place: &Place| {
                    booked.get(usize::from(place) / PAGE).is_some_and(|page| page.has(place.into()))
                };
                moves +=
                    penalty + 2 * (base..base + Place::from(access.len)).filter(is_booked).count() as u32;
            }
            let rank = match layout.aim {
                Aim::FewMoves => (moves, space, base),
                Aim::Overlay => (space, moves, base),
                Aim::Compact => (space, 0, base),
            };
            best = Some(best.map_or(rank, |best| rank.min(best)));
        }
        best.map(|(_, _, base)| base)
    }

    /// Finds places for the lifted values, and reads off the bases of the loose accesses.
    fn house_the_rest(&mut self, layout: &mut Layout) -> Option<()> {
        let (program, room) = (&self.problem.analysis.program, self.problem.room);
        let op = layout.op;
        // Those that outlive the operation are harder to place, so they are popped first.
        layout.homeless.sort_by_key(|&value| !self.dies_at(op, value));
        while let Some(value) = layout.homeless.pop() {
            let dies = self.dies_at(op, value);
            let unclaimed = room.open.without(&layout.before);
            let safe = unclaimed.without(&layout.after).without(&layout.clobbered);
            let free = if dies { &unclaimed } else { &safe }.without(&self.registers.taken);
            let old = layout.lifted.iter().find(|&&(known, _)| known == value).map(|&(_, place)| place);
            let place = old
                .filter(|&place| free.has(place))
                .or_else(|| self.new_place(value, op, |page| free.0[page]));
            let place = match place {
                Some(place) => place,
                None if dies => return None,
                None => {
                    // Trade with an input that is needed only until the results are written.
                    let last_reads = program.cells_of_op(op).iter().filter(|cell| cell.dies());
                    let input = last_reads
                        .map(|cell| cell.value())
                        .find(|&input| safe.has(self.registers.place(input)))?;
                    let place = self.registers.place(input);
                    self.lift(layout, input);
                    layout.homeless.insert(0, input);
                    place
                }
            };
            self.registers.put(value, place);
        }
        for index in program.access_range(op) {
            if self.out.accesses[index] == NOWHERE {
                self.out.accesses[index] =
                    self.registers.place(program.cells[program.accesses[index].first_cell as usize].value());
            }
        }
        Some(())
    }
}
