//! The options that steer the allocator.

use amdgpu_passes::Options;
use amdgpu_passes::ir::VReg;
use amdgpu_passes::options::{Deny, Directive, Wish};
use amdgpu_regs::{File, Reg};

#[derive(clap::Args)]
#[command(next_help_heading = "Allocation")]
pub struct ControlArgs {
    /// Reach N waves per EU at the least cost, or fail and say what is in the way
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    occupancy: Option<u32>,
    /// The LDS that each workgroup is given at launch, which limits occupancy too
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    dynamic_lds: u32,
    /// Fail if these go to scratch memory
    #[arg(long, value_name = "WHAT")]
    deny: Vec<Denied>,
    /// Keep a value in a register or a file, or fail: %12=v[4:7], kernel:%12=agpr
    #[arg(long, value_name = "VALUE=PLACE", value_parser = |text: &str| directive(text, pin))]
    pin: Vec<Directive>,
    /// Put a value in a register if that costs nothing: %12=v4
    #[arg(long, value_name = "VALUE=REG", value_parser = |text: &str| directive(text, |reg| register(reg).map(Wish::Hint)))]
    hint: Vec<Directive>,
    /// Keep a value out of another's registers if that costs nothing: %12=%7
    #[arg(long, value_name = "VALUE=VALUE", value_parser = |text: &str| directive(text, |other| value(other).map(Wish::AntiHint)))]
    anti_hint: Vec<Directive>,
    /// Describe each frame and its saved registers to debuggers, with call-frame information
    #[arg(long)]
    cfi: bool,
    /// Skip the proof that the result computes what the input does
    #[arg(long)]
    no_check: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
enum Denied {
    /// Spills and reloads inside a loop
    LoopSpills,
    /// Any spills
    Spills,
}

impl ControlArgs {
    pub fn options(&self) -> Options {
        Options {
            check: !self.no_check,
            cfi: self.cfi,
            occupancy: self.occupancy,
            dynamic_lds: self.dynamic_lds,
            deny: match self.deny.iter().max() {
                None => Deny::Nothing,
                Some(Denied::LoopSpills) => Deny::LoopSpills,
                Some(Denied::Spills) => Deny::Spills,
            },
            directives: [&self.pin[..], &self.hint, &self.anti_hint].concat(),
            ..Options::default()
        }
    }
}

/// Parses `[FUNCTION:]%N=WISH`.
fn directive(text: &str, wish: fn(&str) -> Result<Wish, String>) -> Result<Directive, String> {
    let (subject, wanted) = text.rsplit_once('=').ok_or("expected `=` after the value, as in %12=v4")?;
    let (function, subject) =
        subject.rsplit_once(':').map_or((None, subject), |(name, rest)| (Some(name), rest));
    Ok(Directive { function: function.map(Into::into), value: value(subject)?, wish: wish(wanted)? })
}

fn value(text: &str) -> Result<VReg, String> {
    let number =
        text.strip_prefix('%').and_then(|digits| digits.parse().ok()).filter(|&number| number != u32::MAX);
    number.map(VReg::from_u32).ok_or_else(|| format!("`{text}` isn't a virtual register such as %12"))
}

fn register(text: &str) -> Result<Reg, String> {
    text.parse().map_err(|_| format!("`{text}` isn't a register such as v4, s[4:7] or a[0:15]"))
}

fn pin(text: &str) -> Result<Wish, String> {
    match text {
        "sgpr" => Ok(Wish::PinFile(File::Sgpr)),
        "vgpr" => Ok(Wish::PinFile(File::Vgpr)),
        "agpr" => Ok(Wish::PinFile(File::Agpr)),
        _ => register(text).map(Wish::Pin).map_err(|why| format!("{why}, nor sgpr, vgpr or agpr")),
    }
}
