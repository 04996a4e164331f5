//! Steers values into the register banks that let two instructions issue as one.
//!
//! A VOPD pair needs its results in one even and one odd register, and each kind of source in two different
//! banks. The scheduler after allocation pairs what it can; this gives it neighbours that it can pair.

use crate::ir::{Function, Operand};
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::lists::Lists;
use crate::regalloc::analysis::program::{OpId, OpKind, Program, Site, ValueId};
use crate::regalloc::bank::{Bank, Home};
use crate::regalloc::places::{Page, Place};
use amdgpu_opcodes::{OpName, Opcode, op};
use amdgpu_regs::{Feature, Target};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The banks that a pair's sources come from.
const BANKS: usize = 4;

/// How many instructions back a partner is looked for.
const REACH: usize = 4;

/// A value that another should not share a bank with.
#[derive(Clone, Copy, Debug)]
struct Rival {
    value: ValueId,
    /// Whether even the parity should differ.
    by_parity: bool,
    weight: u32,
}

/// The rivals of each value.
#[derive(Debug, Default)]
pub struct Pairs {
    rivals: Option<Lists<Rival>>,
    per_dword: usize,
}

/// An instruction that could be half of a pair: its result and its two sources, where they are VGPRs.
#[derive(Clone, Copy)]
struct Half {
    op: OpId,
    values: [Option<ValueId>; 3],
    can_lead: bool,
}

/// What each bank would cost a value.
pub type Penalties = [u64; BANKS];

impl Pairs {
    pub fn new(function: &Function, bank: &Bank, analysis: &Analysis) -> Self {
        let Analysis { flow, program, live, .. } = analysis;
        if bank.home != Home::Vector || !function.target.has(Feature::VOPD) || !function.target.is_wave32() {
            return Self::default();
        }
        let mut rivals = Vec::with_capacity(program.len());
        let (mut sites, mut forms) =
            (&program.sites[..], FxHashMap::with_capacity_and_hasher(64, Default::default()));
        let mut waiting: Vec<Half> = Vec::new();
        for (id, node) in (0..).zip(&flow.nodes) {
            waiting.clear();
            for op in program.ops_of(id) {
                let end = program.access_range(op).end;
                let own;
                (own, sites) =
                    sites.split_at(sites.iter().take_while(|site| (site.access as usize) < end).count());
                let found = &program.ops[op as usize];
                if own.is_empty() || found.at.len() != 1 || matches!(found.kind, OpKind::Dead | OpKind::Copy)
                {
                    continue;
                }
                let opcode = function.opcode(found.inst);
                let form = forms.entry(opcode).or_insert_with(|| Form::of(opcode, &function.target));
                let Some(form) =
                    form.as_ref().filter(|form| !form.is_modified(function.operands(found.inst)))
                else {
                    continue;
                };
                let half = Half { op, values: form.values(program, own), can_lead: form.can_lead };
                waiting.retain(|earlier| (op - earlier.op) as usize <= REACH);
                let depends = |earlier: &Half| {
                    program
                        .cells_of_op(op)
                        .iter()
                        .any(|cell| cell.is_read() && Some(cell.value()) == earlier.values[0])
                };
                let Some(index) = waiting
                    .iter()
                    .position(|earlier| (earlier.can_lead || half.can_lead) && !depends(earlier))
                else {
                    waiting.push(half);
                    continue;
                };
                for (role, pair) in waiting.remove(index).values.into_iter().zip(half.values).enumerate() {
                    if let (Some(a), Some(b)) = pair
                        && a != b
                    {
                        let rival =
                            |value: ValueId| Rival { value, by_parity: role == 0, weight: node.weight };
                        rivals.extend([(a, rival(b)), (b, rival(a))]);
                    }
                }
            }
        }
        Self {
            rivals: (!rivals.is_empty()).then(|| Lists::group(live.values.len(), &rivals)),
            per_dword: bank.per_dword.into(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rivals.is_none()
    }

    /// Adds what each bank would cost a base that puts `value` `offset` places above it.
    #[inline(always)]
    pub fn weigh(
        &self,
        value: ValueId,
        offset: usize,
        place_of: impl Fn(ValueId) -> Option<Place>,
        penalties: &mut Penalties,
    ) {
        let shift = self.per_dword / 2;
        for rival in self.rivals.as_ref().map_or(&[][..], |rivals| rivals.of(value)) {
            let Some(place) = place_of(rival.value) else { continue };
            let bank = (usize::from(place) >> shift).wrapping_sub(offset >> shift);
            penalties[bank % BANKS] += u64::from(rival.weight);
            penalties[(bank ^ 2) % BANKS] += u64::from(rival.weight) * u64::from(rival.by_parity);
        }
    }

    /// Those of `bases` that are in the cheapest banks that have any.
    #[inline(always)]
    pub fn narrow(&self, bases: Page, penalties: &Penalties) -> Page {
        if penalties.iter().all(|&penalty| penalty == 0) { bases } else { self.cheapest(bases, penalties) }
    }

    fn cheapest(&self, bases: Page, penalties: &Penalties) -> Page {
        let in_bank = |bank: usize| bases & Page::stride(BANKS * self.per_dword, bank * self.per_dword);
        let Some(least) =
            (0..BANKS).filter(|&bank| !in_bank(bank).is_empty()).map(|bank| penalties[bank]).min()
        else {
            return bases;
        };
        (0..BANKS).filter(|&bank| penalties[bank] == least).fold(Page::EMPTY, |all, bank| all | in_bank(bank))
    }
}

/// Where the operands of an opcode that could be half of a pair are.
struct Form {
    sources: [Option<u16>; 2],
    modifiers: SmallVec<[u8; 4]>,
    can_lead: bool,
}

impl Form {
    fn of(opcode: Opcode, target: &Target) -> Option<Self> {
        let short = if opcode == op::COPY { op::V_MOV_B32_e32 } else { opcode.e32().unwrap_or(opcode) };
        let modifiers = [OpName::src0_modifiers, OpName::src1_modifiers, OpName::clamp, OpName::omod];
        short.can_be_vopd_y(target).then(|| Self {
            sources: [OpName::src0, OpName::src1].map(|name| Some(opcode.operand_index(name)? as u16)),
            modifiers: modifiers
                .into_iter()
                .filter_map(|name| Some(opcode.operand_index(name)? as u8))
                .collect(),
            can_lead: short.can_be_vopd_x(target),
        })
    }

    fn is_modified(&self, operands: &[Operand]) -> bool {
        self.modifiers.iter().any(|&index| !matches!(operands.get(usize::from(index)), Some(Operand::Imm(0))))
    }

    /// The result and the two sources of the instruction that has `sites`.
    fn values(&self, program: &Program, sites: &[Site]) -> [Option<ValueId>; 3] {
        let mut values = [None; 3];
        for site in sites.iter().filter(|site| site.skip == 0) {
            let cell = program.cells[program.accesses[site.access as usize].first_cell as usize];
            let roles = [Some(0), self.sources[0], self.sources[1]];
            if let Some(role) = roles.iter().position(|&index| index == Some(site.operand)) {
                values[role] = (!cell.is_hole()).then(|| cell.value());
            }
        }
        // The short encoding wants its VGPR second.
        if values[2].is_none() && self.sources[1].is_some() {
            values.swap(1, 2);
        }
        values
    }
}
