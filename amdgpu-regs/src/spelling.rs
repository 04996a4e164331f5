//! The names of registers and sub-register indices, in MIR and in assembly, both ways.

use core::fmt::{self, Write};
use core::str::FromStr;

use crate::generated::REGISTERS;
use crate::raw::Registers;
use crate::{File, Reg, SubReg, Target};

/// The prefixes of the numbered files, in MIR and in assembly.
const PREFIXES: [(&str, &str); 4] = [("sgpr", "s"), ("vgpr", "v"), ("agpr", "a"), ("ttmp", "ttmp")];
const HALVES: [&str; 2] = ["lo16", "hi16"];

/// Splits off a leading number of at most four digits without a leading zero.
#[inline]
fn number(text: &[u8]) -> Option<(u16, &[u8])> {
    let (mut value, mut rest) = match text {
        [b'0', rest @ ..] => return Some((0, rest)),
        [digit @ b'1'..=b'9', rest @ ..] => (u16::from(digit - b'0'), rest),
        _ => return None,
    };
    while let [digit @ b'0'..=b'9', after @ ..] = rest
        && value < 1000
    {
        (value, rest) = (value * 10 + u16::from(digit - b'0'), after);
    }
    Some((value, rest))
}

#[inline]
fn write_number(out: &mut impl Write, value: u16) -> fmt::Result {
    let digit = |place: u16| char::from(b'0' + (value / place % 10) as u8);
    for place in [10_000, 1000, 100, 10] {
        if value >= place {
            out.write_char(digit(place))?;
        }
    }
    out.write_char(digit(1))
}

/// Reads `PREFIXn_PREFIXn+1_...` as its first number and its length, and returns what follows.
#[inline]
fn sequence<'a, const N: usize>(text: &'a [u8], prefix: &[u8; N]) -> Option<(u16, u16, &'a [u8])> {
    let (first, mut rest) = number(text.strip_prefix(prefix)?)?;
    let mut count = 1;
    while let [b'_', next @ ..] = rest
        && let Some((index, after)) = next.strip_prefix(prefix).and_then(number)
        && index == first + count
        && count < 32
    {
        (count, rest) = (count + 1, after);
    }
    Some((first, count, rest))
}

#[inline]
fn write_sequence(out: &mut impl Write, prefix: &str, first: u16, count: u16) -> fmt::Result {
    for offset in 0..count {
        if offset > 0 {
            out.write_char('_')?;
        }
        out.write_str(prefix)?;
        write_number(out, first + offset)?;
    }
    Ok(())
}

impl Registers {
    #[inline]
    fn parse_mir(&self, name: &[u8]) -> Option<Reg> {
        let (file, prefix) = match name.first_chunk::<4>() {
            Some(prefix @ b"vgpr") => (File::Vgpr, prefix),
            Some(prefix @ b"sgpr") if name.get(4) != Some(&b'_') => (File::Sgpr, prefix),
            Some(prefix @ b"agpr") => (File::Agpr, prefix),
            Some(prefix @ b"ttmp") => (File::Ttmp, prefix),
            _ => return self.parse_special(name),
        };
        let reg = match sequence(name, prefix)? {
            (first, dwords, b"") => Reg::new(file, first, dwords),
            (first, 1, b"_lo16") => Reg::new(file, first, 1).lo16(),
            (first, 1, b"_hi16") => Reg::new(file, first, 1).hi16(),
            _ => return None,
        };
        self.exists(reg).then_some(reg)
    }

    #[inline]
    fn parse_special(&self, name: &[u8]) -> Option<Reg> {
        let find = |name| self.special_names.find(name).map(|number| &self.specials[usize::from(number)]);
        find(name).map(|special| special.reg).or_else(|| {
            let (stem, suffix) = name.split_last_chunk::<5>()?;
            let whole = find(stem).filter(|special| special.has_halves)?.reg;
            [(b"_lo16", whole.lo16()), (b"_hi16", whole.hi16())]
                .into_iter()
                .find(|half| half.0 == suffix)
                .map(|half| half.1)
        })
    }

    #[inline]
    fn write_mir(&self, reg: Reg, out: &mut impl Write) -> fmt::Result {
        match (PREFIXES.get(reg.file() as usize), self.special_number(reg)) {
            (Some((prefix, _)), _) => write_sequence(out, prefix, reg.index(), reg.dwords())?,
            (_, Some(special)) => out.write_str(self.special_names.lower(special))?,
            _ => write_sequence(out, "special", reg.index(), reg.dwords())?,
        }
        if reg.is_half() {
            out.write_char('_')?;
            out.write_str(HALVES[usize::from(reg.is_hi16())])?;
        }
        Ok(())
    }

    fn parse_asm(&self, name: &str, dwords: Option<u16>) -> Option<Reg> {
        let (stem, half) = match name.rsplit_once('.') {
            Some((stem, "l")) => (stem, SubReg::LO16),
            Some((stem, "h")) => (stem, SubReg::HI16),
            _ => (name, SubReg::WHOLE),
        };
        let fits = |reg: &Reg| dwords.is_none_or(|dwords| reg.dwords() == dwords);
        let specials = self.specials.iter().filter(|special| special.asm == stem && !stem.is_empty());
        let numbered = PREFIXES.iter().zip(File::ALL).filter_map(|((_, prefix), file)| {
            let (first, last) = asm_bounds(stem.strip_prefix(prefix)?.as_bytes())?;
            let dwords = last.checked_sub(first).filter(|&span| span < 32)? + 1;
            Some(Reg::new(file, first, dwords))
        });
        let whole = specials
            .map(|special| special.reg)
            .chain(numbered)
            .filter(fits)
            .min_by_key(|reg| reg.halves())?;
        whole.sub(half).filter(|&reg| self.exists(reg) && (half.is_whole() || whole.dwords() == 1))
    }

    fn write_asm(&self, reg: Reg, out: &mut impl Write) -> fmt::Result {
        match (PREFIXES.get(reg.file() as usize), self.special(reg)) {
            (Some((_, prefix)), _) if reg.dwords() == 1 => write!(out, "{prefix}{}", reg.index())?,
            (Some((_, prefix)), _) => {
                write!(out, "{prefix}[{}:{}]", reg.index(), reg.end().saturating_sub(1))?
            }
            (_, Some(special)) if !special.asm.is_empty() => out.write_str(special.asm)?,
            _ => return self.write_mir(reg, out),
        }
        match (reg.is_half(), reg.is_hi16()) {
            (false, _) => Ok(()),
            (true, false) => out.write_str(".l"),
            (true, true) => out.write_str(".h"),
        }
    }
}

/// Reads `4`, `[4]` or `[4:7]`.
fn asm_bounds(text: &[u8]) -> Option<(u16, u16)> {
    let Some(inside) = text.strip_prefix(b"[") else {
        return number(text).filter(|(_, rest)| rest.is_empty()).map(|(index, _)| (index, index));
    };
    match number(inside)? {
        (index, b"]") => Some((index, index)),
        (first, [b':', rest @ ..]) => {
            number(rest).filter(|(_, rest)| *rest == b"]").map(|(last, _)| (first, last))
        }
        _ => None,
    }
}

impl Reg {
    /// Whether MIR has a name for the register: it lies in its file, and its width and alignment are a tuple's.
    #[inline]
    pub fn is_named(self) -> bool {
        REGISTERS.exists(self)
    }

    /// The register that MIR spells so, without the `$`: `vgpr4_vgpr5`, `vgpr0_hi16`, `vcc_lo`.
    #[inline]
    pub fn from_mir_name(name: &[u8]) -> Option<Reg> {
        REGISTERS.parse_mir(name)
    }

    /// Writes the name in MIR, without the `$`, and without the cost of `write!`.
    #[inline]
    pub fn write_mir_name(self, out: &mut impl Write) -> fmt::Result {
        REGISTERS.write_mir(self, out)
    }

    /// The name in MIR, without the `$`.
    pub fn mir_name(self) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write_mir_name(f))
    }

    /// The register of `dwords` dwords that assembly spells so. The width tells apart the registers that
    /// share a name, such as `null`; [`str::parse`] takes the narrowest.
    pub fn from_asm_name(name: &str, dwords: u16) -> Option<Reg> {
        REGISTERS.parse_asm(name, Some(dwords))
    }

    /// The name in assembly, which `Display` prints too: `v[4:5]`, `v0.h`, `vcc_lo`.
    #[doc(alias = "getRegAsmName")]
    pub fn asm_name(self) -> impl fmt::Display {
        self
    }
}

/// Names that take in the special registers which a user's description adds.
impl Target {
    /// Like [`Reg::from_mir_name`].
    #[inline]
    pub fn reg_by_mir_name(&self, name: &[u8]) -> Option<Reg> {
        self.registers().parse_mir(name)
    }

    /// Like parsing a [`Reg`].
    pub fn reg_by_asm_name(&self, name: &str) -> Option<Reg> {
        self.registers().parse_asm(name, None)
    }

    /// Like [`Reg::asm_name`].
    pub fn reg_asm_name(&self, reg: Reg) -> impl fmt::Display + use<> {
        let registers = self.registers();
        fmt::from_fn(move |f| registers.write_asm(reg, f))
    }

    /// The name in LLVM's source: that in MIR, in capitals.
    #[doc(alias = "getName")]
    pub fn reg_name(&self, reg: Reg) -> impl fmt::Display + use<> {
        struct Capitals<'a, 'b>(&'a mut fmt::Formatter<'b>);

        impl Write for Capitals<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                text.chars().try_for_each(|letter| self.0.write_char(letter.to_ascii_uppercase()))
            }
        }

        let registers = self.registers();
        fmt::from_fn(move |f| match registers.special_number(reg).filter(|_| !reg.is_half()) {
            Some(special) => write!(f, "{}", registers.special_names.cased(special)),
            None => registers.write_mir(reg, &mut Capitals(f)),
        })
    }

    /// Like [`Reg::mir_name`].
    pub fn reg_mir_name(&self, reg: Reg) -> impl fmt::Display + use<> {
        let registers = self.registers();
        fmt::from_fn(move |f| registers.write_mir(reg, f))
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        REGISTERS.write_asm(*self, f)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The error of parsing what is not the assembly name of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParseRegError;

impl fmt::Display for ParseRegError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not a register: check its name, range, width and alignment")
    }
}

impl core::error::Error for ParseRegError {}

impl FromStr for Reg {
    type Err = ParseRegError;

    fn from_str(name: &str) -> Result<Reg, ParseRegError> {
        REGISTERS.parse_asm(name, None).ok_or(ParseRegError)
    }
}

/// Splits off `lo16`, `hi16` or `subN_` and either, as the number of that half.
fn index_half(text: &[u8]) -> Option<(u16, &[u8])> {
    let (dword, side) = match text.strip_prefix(b"sub").and_then(number) {
        Some((dword @ 1..32, [b'_', side @ ..])) => (dword, side),
        Some(_) => return None,
        None => (0, text),
    };
    HALVES
        .iter()
        .zip(0..)
        .find_map(|(name, high)| Some((dword * 2 + high, side.strip_prefix(name.as_bytes())?)))
}

impl SubReg {
    /// Whether MIR spells the index dword by dword.
    #[inline]
    fn has_short_name(self) -> bool {
        !self.is_whole()
            && self.halves() != 1
            && REGISTERS.short_index_dwords.unbounded_shr(self.dwords().into()) & 1 == 1
    }

    /// Whether MIR has a name for the index: it selects a half, a dword or a tuple from a wider tuple.
    #[inline]
    pub fn is_named(self) -> bool {
        let is_dwords = (self.first_half() | self.halves()).is_multiple_of(2)
            && self.halves() < 64
            && REGISTERS.alignment(File::Vgpr, self.dwords()).is_some();
        self.first_half() + self.halves() <= 64 && (self.halves() == 1 || is_dwords)
    }

    /// The index that MIR spells so: `sub2_sub3`, `lo16`, `sub1_hi16`.
    #[inline]
    pub fn from_mir_name(name: &[u8]) -> Option<SubReg> {
        if let Some((first @ 0..32, dwords, b"")) = sequence(name, b"sub") {
            return Some(SubReg::from_channel(first, dwords))
                .filter(|sub| sub.has_short_name() && sub.is_named());
        }
        let (first, mut rest) = index_half(name)?;
        let mut halves = 1;
        while !rest.is_empty() {
            rest = index_half(rest.strip_prefix(b"_")?).filter(|&(half, _)| half == first + halves)?.1;
            halves += 1;
        }
        Some(SubReg::from_halves(first, halves)).filter(|sub| !sub.has_short_name() && sub.is_named())
    }

    /// Writes the name in MIR, which `Display` prints too. [`SubReg::WHOLE`] has none.
    #[inline]
    pub fn write_mir_name(self, out: &mut impl Write) -> fmt::Result {
        if self.has_short_name() {
            return write_sequence(out, "sub", self.channel(), self.dwords());
        }
        for half in self.first_half()..self.first_half() + self.halves() {
            if half > self.first_half() {
                out.write_char('_')?;
            }
            if half >= 2 {
                write_sequence(out, "sub", half / 2, 1)?;
                out.write_char('_')?;
            }
            out.write_str(HALVES[usize::from(half % 2)])?;
        }
        Ok(())
    }
}

impl fmt::Display for SubReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_mir_name(f)
    }
}

impl fmt::Debug for SubReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_whole() { f.write_str("whole") } else { self.write_mir_name(f) }
    }
}
