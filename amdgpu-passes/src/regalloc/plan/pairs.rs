//! Steers values into the register banks that let two instructions issue as one.
//!
//! A VOPD pair needs its results in one even and one odd register, and each kind of source in two different
//! banks. The scheduler after allocation pairs what it can; this gives it neighbours that it can pair.

use crate::ir::{Function, Inst, Operand};
use crate::regalloc::analysis::Analysis;
use crate::regalloc::analysis::lists::Lists;
use crate::regalloc::analysis::program::{OpId, OpKind, Site, ValueId};
use crate::regalloc::bank::{Bank, Home};
use crate::regalloc::places::{Page, Place};
use amdgpu_opcodes::{OpName, op};
use amdgpu_regs::Feature;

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
        let mut rivals = Vec::new();
        let mut sites = program.sites.chunk_by(|a, b| a.inst == b.inst).peekable();
        let mut waiting: Vec<Half> = Vec::new();
        for (id, node) in (0..).zip(&flow.nodes) {
            waiting.clear();
            for op in program.ops_of(id) {
                let end = program.access_range(op).end;
                let own =
                    std::iter::from_fn(|| sites.next_if(|sites| (sites[0].access as usize) < end)).last();
                let Some(half) = own.and_then(|sites| half(function, analysis, op, sites)) else { continue };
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
    #[inline]
    pub fn weigh(
        &self,
        value: ValueId,
        offset: usize,
        place_of: impl Fn(ValueId) -> Option<Place>,
        penalties: &mut Penalties,
    ) {
        for rival in self.rivals.iter().flat_map(|rivals| rivals.of(value)) {
            let Some(place) = place_of(rival.value) else { continue };
            let bank = (usize::from(place) / self.per_dword).wrapping_sub(offset / self.per_dword);
            penalties[bank % BANKS] += u64::from(rival.weight);
            penalties[(bank ^ 2) % BANKS] += u64::from(rival.weight) * u64::from(rival.by_parity);
        }
    }

    /// Those of `bases` that are in the cheapest banks that have any.
    #[inline]
    pub fn narrow(&self, bases: Page, penalties: &Penalties) -> Page {
        if *penalties == [0; BANKS] {
            return bases;
        }
        let in_bank = |bank: usize| bases & Page::stride(BANKS * self.per_dword, bank * self.per_dword);
        let Some(least) =
            (0..BANKS).filter(|&bank| !in_bank(bank).is_empty()).map(|bank| penalties[bank]).min()
        else {
            return bases;
        };
        (0..BANKS).filter(|&bank| penalties[bank] == least).fold(Page::EMPTY, |all, bank| all | in_bank(bank))
    }
}

fn half(function: &Function, Analysis { program, .. }: &Analysis, op: OpId, sites: &[Site]) -> Option<Half> {
    let found = &program.ops[op as usize];
    let opcode = function.opcode(found.inst);
    let short = if opcode == op::COPY { op::V_MOV_B32_e32 } else { opcode.e32().unwrap_or(opcode) };
    let is_single = found.at.len() == 1 && !matches!(found.kind, OpKind::Dead | OpKind::Copy);
    if !is_single || !short.can_be_vopd_y(&function.target) || has_modifiers(function, found.inst) {
        return None;
    }
    let value = |index: Option<usize>| {
        let site = sites.iter().find(|site| Some(usize::from(site.operand)) == index)?;
        let cell = program.cells[program.accesses[site.access as usize].first_cell as usize];
        (site.skip == 0 && !cell.is_hole()).then(|| cell.value())
    };
    let mut values = [
        value(Some(0)),
        value(opcode.operand_index(OpName::src0)),
        value(opcode.operand_index(OpName::src1)),
    ];
    // The short encoding wants its VGPR second.
    if values[2].is_none() && opcode.has_operand(OpName::src1) {
        values.swap(1, 2);
    }
    Some(Half { op, values, can_lead: short.can_be_vopd_x(&function.target) })
}

fn has_modifiers(function: &Function, inst: Inst) -> bool {
    let names = [OpName::src0_modifiers, OpName::src1_modifiers, OpName::clamp, OpName::omod];
    let mut indices = names.into_iter().filter_map(|name| function.opcode(inst).operand_index(name));
    indices.any(|index| function.operands(inst).get(index) != Some(&Operand::Imm(0)))
}
