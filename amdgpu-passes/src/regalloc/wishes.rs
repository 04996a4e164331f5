//! What the caller and the input want of single registers.

use super::analysis::Analysis;
use super::assign::Assignment;
use super::bank::{Bank, Home, Homes};
use super::files::set_file;
use super::places::Place;
use crate::Result;
use crate::ir::{AnyReg, Function, VReg};
use crate::options::{Directive, Wish};
use amdgpu_regs::{File, Reg};

/// The directives that concern one function.
#[derive(Clone, Debug, Default)]
pub struct Wishes(Vec<(VReg, Wish)>);

/// The wishes for the registers of one bank, each named by its entry in `Program::regs`.
#[derive(Clone, Debug, Default)]
pub struct BankWishes {
    /// Where a register's first unit should be.
    pub places: Vec<(u32, Place)>,
    /// Pairs that should not share a place.
    pub apart: Vec<(u32, u32)>,
    /// For every register, whether it would like VCC; empty if the bank has none.
    pub vcc: Vec<bool>,
}

impl Wishes {
    /// Checks the directives for `function`, and puts pinned registers in the bank of their file.
    pub fn new(function: &mut Function, homes: &mut Homes, directives: &[Directive]) -> Result<Self> {
        let mut wishes = Vec::new();
        for directive in directives {
            if directive.function.as_ref().is_some_and(|name| *name != function.name) {
                continue;
            }
            let Directive { value, wish, .. } = *directive;
            let class = |vreg: VReg| {
                let class = function.vregs.get(vreg).and_then(|data| data.class);
                class
                    .map(|class| function.target.class(class))
                    .ok_or_else(|| function.error(format_args!("there is no register {vreg}")))
            };
            let own = class(value)?;
            let file = match wish {
                Wish::AntiHint(other) => class(other).map(|_| None)?,
                Wish::Pin(reg) | Wish::Hint(reg) if reg.halves() != own.halves() => {
                    return Err(function.error(format_args!(
                        "{value} has {} bits, and {reg} has {}",
                        own.bits(),
                        reg.bits()
                    )));
                }
                Wish::Hint(_) => None,
                Wish::Pin(reg) => Some(if reg.is_vector() { reg.file() } else { File::Sgpr }),
                Wish::PinFile(file) => Some(file),
            };
            match (file, homes.of(value)) {
                (None, _) | (Some(File::Sgpr), Home::Scalar) | (Some(File::Vgpr), Home::WholeWave) => {}
                (Some(File::Vgpr), Home::Vector | Home::Accumulator) => {
                    set_file(function, homes, value, false)
                }
                (Some(File::Agpr), Home::Vector | Home::Accumulator)
                    if function.target.hardware().addressable_agprs > 0 =>
                {
                    set_file(function, homes, value, true);
                }
                _ => return Err(function.error(format_args!("{value} can't be in that register file"))),
            }
            wishes.push((value, wish));
        }
        Ok(Self(wishes))
    }

    /// The registers that must stay in their file, unspilled.
    pub fn pinned(&self) -> impl Iterator<Item = VReg> + '_ {
        self.0
            .iter()
            .filter(|(_, wish)| matches!(wish, Wish::Pin(_) | Wish::PinFile(_)))
            .map(|&(vreg, _)| vreg)
    }

    /// The registers that something is pinned to.
    pub fn pins(&self) -> impl Iterator<Item = (VReg, Reg)> + '_ {
        self.0
            .iter()
            .filter_map(|&(vreg, wish)| if let Wish::Pin(reg) = wish { Some((vreg, reg)) } else { None })
    }

    /// Whether a wish names `vreg`, so that it must keep its name.
    pub fn names(&self, vreg: VReg) -> bool {
        self.0.iter().any(|&(value, wish)| value == vreg || wish == Wish::AntiHint(vreg))
    }

    pub fn for_bank(&self, function: &Function, bank: &Bank, analysis: &Analysis) -> BankWishes {
        let regs = &analysis.program.regs;
        let likes_vcc = |vreg: VReg| matches!(function.vregs[vreg].hint, Some(AnyReg::Phys(reg)) if reg.overlaps(Reg::VCC));
        let vcc = regs.iter().take_while(|_| bank.vcc.is_some()).map(|run| likes_vcc(run.vreg)).collect();
        let mut wishes = BankWishes { vcc, ..BankWishes::default() };
        let entry = |vreg: VReg| regs.iter().position(|run| run.vreg == vreg).map(|index| index as u32);
        // Pins choose before hints.
        for pins in [true, false] {
            for &(vreg, wish) in self.0.iter().filter(|(_, wish)| matches!(wish, Wish::Pin(_)) == pins) {
                match wish {
                    Wish::Pin(reg) | Wish::Hint(reg) => {
                        wishes.places.extend(entry(vreg).zip(bank.place_of(reg)))
                    }
                    Wish::AntiHint(other) => wishes.apart.extend(entry(vreg).zip(entry(other))),
                    Wish::PinFile(_) => {}
                }
            }
        }
        wishes
    }

    /// Fails unless every pinned register is where it should be in all its accesses.
    pub fn check_pins(
        &self,
        function: &Function,
        bank: &Bank,
        Analysis { program, .. }: &Analysis,
        assignment: &Assignment,
    ) -> Result<()> {
        for (vreg, reg) in self.pins() {
            for site in &program.sites {
                let (access, base) =
                    (&program.accesses[site.access as usize], assignment.accesses[site.access as usize]);
                let run = &program.regs[access.reg as usize];
                let has_value = || program.cells_of(access).iter().any(|cell| !cell.is_hole());
                let expected = bank.place_of(reg).map(|first| first + (access.unit - run.first) as Place);
                if run.vreg == vreg && has_value() && expected != Some(base) {
                    return Err(function.error_at(site.inst, format_args!("{vreg} can't be in {reg} here")));
                }
            }
        }
        Ok(())
    }
}
