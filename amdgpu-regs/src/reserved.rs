//! Registers that allocation must leave alone, each with its reason, and the choice among the others.

use core::fmt;
use core::ops::Range;

use crate::{Budget, CallingConv, Class, Feature, File, Reg, RegSet, Target, Usage};

/// Why a register is reserved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Reason {
    /// It is the execution mask.
    ExecMask,
    /// The hardware gives it a meaning, as it does M0 and MODE.
    HardwareState,
    /// It can't be written.
    ReadOnly,
    /// It belongs to the trap handler.
    TrapHandler,
    /// The processor has no such register.
    Absent,
    /// It is beyond the function's budget.
    OverBudget,
    /// It holds the buffer descriptor of scratch memory.
    ScratchDescriptor,
    /// It is the stack pointer.
    StackPointer,
    /// It is the frame pointer.
    FramePointer,
    /// It keeps the incoming stack pointer of a realigned frame.
    BasePointer,
    /// It is kept for the address of a branch that reaches too far.
    LongBranch,
    /// It is kept for saving EXEC around whole-wave code.
    ExecCopy,
    /// It is kept for copies between AGPRs, which must pass through a VGPR.
    AgprCopy,
    /// Its inactive lanes hold values.
    WholeWave,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Reason::ExecMask => "the execution mask",
            Reason::HardwareState => "hardware state",
            Reason::ReadOnly => "read-only",
            Reason::TrapHandler => "the trap handler's",
            Reason::Absent => "not on this processor",
            Reason::OverBudget => "beyond the function's budget",
            Reason::ScratchDescriptor => "the scratch buffer descriptor",
            Reason::StackPointer => "the stack pointer",
            Reason::FramePointer => "the frame pointer",
            Reason::BasePointer => "the base pointer",
            Reason::LongBranch => "kept for long branches",
            Reason::ExecCopy => "kept for saving EXEC",
            Reason::AgprCopy => "kept for copies between AGPRs",
            Reason::WholeWave => "a whole-wave register",
        })
    }
}

/// The registers to which a function has given a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Roles {
    /// The buffer descriptor of scratch memory.
    pub scratch_descriptor: Option<Reg>,
    /// The stack pointer.
    pub stack_pointer: Option<Reg>,
    /// The frame pointer.
    pub frame_pointer: Option<Reg>,
    /// The base pointer.
    pub base_pointer: Option<Reg>,
    /// The pair for long branches.
    pub long_branch: Option<Reg>,
    /// Where EXEC is saved.
    pub exec_copy: Option<Reg>,
    /// The VGPR for copies between AGPRs. Where one is needed, `None` means the last of the budget.
    pub agpr_copy: Option<Reg>,
    /// The registers whose inactive lanes hold values.
    pub whole_wave: RegSet,
}

impl Roles {
    /// The roles that a calling convention fixes. The others have placeholders such as [`Reg::SP_REG`], for
    /// which an entry function chooses SGPRs later.
    pub fn initial(target: &Target, conv: CallingConv) -> Roles {
        let is_callable = !conv.is_entry() && !conv.is_chain();
        let scratch_descriptor = match conv {
            _ if conv.is_chain() => Reg::new(File::Sgpr, 48, 4),
            _ if is_callable && !target.uses_flat_scratch() => Reg::new(File::Sgpr, 0, 4),
            _ => Reg::PRIVATE_RSRC_REG,
        };
        Roles {
            scratch_descriptor: Some(scratch_descriptor),
            stack_pointer: Some(if conv.is_entry() { Reg::SP_REG } else { Reg::STACK_POINTER }),
            frame_pointer: Some(if is_callable { Reg::FRAME_POINTER } else { Reg::FP_REG }),
            ..Roles::default()
        }
    }
}

/// Consecutive dwords that are reserved for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservation {
    /// Their file.
    pub file: File,
    /// Their indices.
    pub dwords: Range<u16>,
    /// Why they are reserved.
    pub reason: Reason,
}

impl Reservation {
    fn of((reg, reason): (Reg, Reason)) -> Reservation {
        Reservation { file: reg.file(), dwords: reg.index()..reg.end(), reason }
    }

    /// Whether any part of `reg` is among the dwords.
    pub fn overlaps(&self, reg: Reg) -> bool {
        self.file == reg.file() && self.dwords.start < reg.end() && reg.index() < self.dwords.end
    }
}

impl Budget {
    /// The reservations other than whole-wave registers.
    fn fixed_reservations(&self, roles: &Roles) -> impl Iterator<Item = Reservation> + use<> {
        let (budget, registers) = (*self, self.target.registers());
        let needs_agpr_copy = self.target.has(Feature::MAI_INSTS) && !self.target.has(Feature::GFX90A_INSTS);
        let agpr_copy = roles.agpr_copy.or(self.max_vgprs.checked_sub(1).map(Reg::vgpr));
        let jobs = [
            (roles.scratch_descriptor, Reason::ScratchDescriptor),
            (roles.stack_pointer, Reason::StackPointer),
            (roles.frame_pointer, Reason::FramePointer),
            (roles.base_pointer, Reason::BasePointer),
            (roles.long_branch, Reason::LongBranch),
            (roles.exec_copy, Reason::ExecCopy),
            (agpr_copy.filter(|_| needs_agpr_copy), Reason::AgprCopy),
        ];
        let specials = registers.specials.iter().map(|special| (Some(special.reg), special.reserved));
        let singles = jobs.into_iter().map(|(reg, reason)| (reg, Some(reason))).chain(specials);
        let tails = registers.files.iter().zip(File::ALL).flat_map(move |(facts, file)| {
            let addressable = budget.target.addressable(file).max(budget.max(file));
            let unused = if file == File::Ttmp { Reason::TrapHandler } else { Reason::OverBudget };
            [
                Reservation { file, dwords: budget.max(file)..addressable, reason: unused },
                Reservation {
                    file,
                    dwords: addressable..facts.count.max(file.capacity()),
                    reason: Reason::Absent,
                },
            ]
        });
        let singles = singles.filter_map(|(reg, reason)| reg.zip(reason)).map(Reservation::of);
        singles.chain(tails.filter(|tail| !tail.dwords.is_empty()))
    }

    /// Everything that is reserved in a function with these roles. Entries may overlap.
    pub fn reservations<'a>(&self, roles: &'a Roles) -> impl Iterator<Item = Reservation> + use<'a> {
        let whole_wave = roles.whole_wave.iter().map(|reg| Reservation::of((reg, Reason::WholeWave)));
        self.fixed_reservations(roles).chain(whole_wave)
    }

    /// The dwords of all [reservations](Budget::reservations). A register is reserved if it
    /// [overlaps](RegSet::overlaps) them.
    #[doc(alias = "getReservedRegs")]
    pub fn reserved(&self, roles: &Roles) -> RegSet {
        let mut set = roles.whole_wave;
        self.fixed_reservations(roles).for_each(|entry| set.insert_range(entry.file, entry.dwords));
        set
    }

    /// Why `reg` is reserved. `None` means that allocation may use it, and inline assembly may clobber it.
    #[doc(alias = "isAsmClobberable", alias = "isReserved")]
    pub fn why_reserved(&self, roles: &Roles, reg: Reg) -> Option<Reason> {
        self.reservations(roles).find(|entry| entry.overlaps(reg)).map(|entry| entry.reason)
    }

    /// The SGPR tuples of this width within the budget, lowest first.
    #[doc(alias = "getAllSGPR32", alias = "getAllSGPR64", alias = "getAllSGPR128")]
    pub fn sgpr_tuples(&self, dwords: u16) -> impl DoubleEndedIterator<Item = Reg> + Clone + use<> {
        let starts = 0..self.max_sgprs.saturating_sub(dwords.saturating_sub(1));
        let align = self.target.tuple_alignment(File::Sgpr, dwords);
        starts.step_by(align.into()).map(move |first| Reg::new(File::Sgpr, first, dwords))
    }

    /// The highest SGPR tuple of this width within the budget. LLVM parks the scratch descriptor (4 dwords)
    /// and the copy of EXEC there until allocation is done.
    #[doc(alias = "getAlignedHighSGPRForRC", alias = "reservedPrivateSegmentBufferReg")]
    pub fn highest_sgprs(&self, dwords: u16) -> Option<Reg> {
        self.sgpr_tuples(dwords).next_back()
    }

    /// Whether a function with this usage could take `reg` too, and keep its occupancy.
    #[doc(alias = "isRegWithinOccupancyBudget", alias = "shouldApplyAntiHints")]
    pub fn keeps_occupancy(&self, usage: &Usage, reg: Reg) -> bool {
        let more = Usage::of(&RegSet::of(&[reg]));
        let both = Usage {
            sgprs: usage.sgprs.max(more.sgprs),
            vgprs: usage.vgprs.max(more.vgprs),
            agprs: usage.agprs.max(more.agprs),
            vcc: usage.vcc || more.vcc,
            flat_scratch: usage.flat_scratch || more.flat_scratch,
        };
        self.occupancy_of(&both) == self.occupancy_of(usage)
    }

    /// Puts `candidates` in the order in which to try them for a value that should stay out of `avoid`:
    /// first those outside it, then those inside, and last all that would cost a wave.
    #[doc(alias = "filterAndSortForAntiHintedRegs")]
    pub fn order_by_anti_hints(&self, candidates: &mut [Reg], avoid: &RegSet, usage: &Usage) {
        candidates.sort_unstable_by_key(|&reg| {
            let costs_a_wave = !self.keeps_occupancy(usage, reg);
            (costs_a_wave, !costs_a_wave && avoid.overlaps(reg), reg)
        });
    }
}

impl Class {
    /// The members that overlap nothing in `taken`, lowest first. Reverse it for the highest.
    #[doc(alias = "findUnusedRegister")]
    pub fn free_members<'a>(&self, taken: &'a RegSet) -> impl DoubleEndedIterator<Item = Reg> + use<'a> {
        self.members().filter(|&reg| !taken.overlaps(reg))
    }
}

impl Reg {
    /// The file whose pressure this register adds to. VCC and its kin count as SGPRs; M0 and the high half
    /// of a VGPR, whose low half already counts, add to none.
    #[doc(alias = "getRegUnitPressureSets")]
    pub fn pressure_file(self) -> Option<File> {
        if self.is_vector() {
            return (!self.is_hi16()).then_some(self.file());
        }
        let scalars = &crate::generated::REGISTERS.classes[usize::from(crate::ClassId::SREG_32_XM0.0)];
        scalars.contains(self.dword(0)).then_some(File::Sgpr)
    }
}
