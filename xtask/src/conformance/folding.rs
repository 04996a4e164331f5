//! Folds the same operations on seeded random and boundary operands with `simplify` and with `opt`.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::cases::filter;
use crate::tool;

const TRIALS: usize = 200;
const INTEGER_WIDTHS: [u32; 9] = [1, 7, 16, 32, 48, 64, 65, 128, 208];
/// The name of each float type, its bits and those of its fraction.
const FLOATS: [(&str, u32, u32); 4] =
    [("half", 16, 10), ("float", 32, 23), ("double", 64, 52), ("fp128", 128, 112)];

/// The kinds of the result and the sources, and pairs of a generic opcode and its spelling in LLVM IR.
/// `i` and `j` are integer types, `f` and `g` float types, and `b` is a boolean.
const OPERATIONS: [(&str, &str); 13] = [
    (
        "iii",
        "ADD=add SUB=sub MUL=mul UDIV=udiv SDIV=sdiv UREM=urem SREM=srem AND=and OR=or XOR=xor SHL=shl LSHR=lshr \
             ASHR=ashr UMIN=@umin UMAX=@umax SMIN=@smin SMAX=@smax UADDSAT=@uadd.sat SADDSAT=@sadd.sat \
             USUBSAT=@usub.sat SSUBSAT=@ssub.sat",
    ),
    ("ii", "CTPOP=@ctpop BITREVERSE=@bitreverse BSWAP=@bswap CTLZ=@ctlz CTTZ=@cttz ABS=@abs"),
    ("iiii", "FSHL=@fshl FSHR=@fshr"),
    ("ji", "TRUNC=trunc ZEXT=zext SEXT=sext"),
    ("bii", "ICMP=eq ICMP=ne ICMP=ult ICMP=ule ICMP=ugt ICMP=uge ICMP=slt ICMP=sle ICMP=sgt ICMP=sge"),
    (
        "fff",
        "FADD=fadd FSUB=fsub FMUL=fmul FDIV=fdiv FREM=frem FCOPYSIGN=@copysign FMINNUM=@minnum FMAXNUM=@maxnum \
             FMINIMUM=@minimum FMAXIMUM=@maximum FMINIMUMNUM=@minimumnum FMAXIMUMNUM=@maximumnum",
    ),
    (
        "ff",
        "FNEG=fneg FABS=@fabs FFLOOR=@floor FCEIL=@ceil INTRINSIC_TRUNC=@trunc INTRINSIC_ROUND=@round FRINT=@rint",
    ),
    ("ffff", "FMA=@fma"),
    ("bff", "FCMP=oeq FCMP=one FCMP=olt FCMP=oge FCMP=ord FCMP=uno FCMP=ueq FCMP=une FCMP=ule FCMP=ugt"),
    ("fi", "SITOFP=sitofp UITOFP=uitofp"),
    ("if", "FPTOSI=fptosi FPTOUI=fptoui"),
    ("gf", "FPEXT=fpext"),
    ("gf", "FPTRUNC=fptrunc"),
];

#[derive(Clone)]
struct Type {
    name: String,
    bits: u32,
    /// The bits of a float's fraction.
    fraction: Option<u32>,
}

impl Type {
    fn integer(bits: u32) -> Self {
        Self { name: format!("i{bits}"), bits, fraction: None }
    }

    fn random(kind: char, rng: &mut fastrand::Rng) -> Self {
        let (name, bits, fraction) = FLOATS[rng.usize(..FLOATS.len())];
        match kind {
            'f' | 'g' => Self { name: name.into(), bits, fraction: Some(fraction) },
            'b' => Self::integer(1),
            _ => Self::integer(INTEGER_WIDTHS[rng.usize(..INTEGER_WIDTHS.len())]),
        }
    }

    /// The bits of an operand, as a signed integer.
    fn operand(&self, rng: &mut fastrand::Rng) -> i128 {
        let bits = self.bits.min(i128::BITS);
        let mut field = |bits: u32| {
            let (ones, top) = (u128::MAX >> (128 - bits), 1u128 << (bits - 1));
            let any = rng.u128(..) & ones;
            let near = [
                0,
                1,
                ones,
                ones - 1,
                top,
                top - 1,
                any % 40,
                top.wrapping_add(any % 40),
                any >> rng.u32(..bits),
                any,
                any,
            ];
            near[rng.usize(..near.len())] & ones
        };
        let value = match self.fraction {
            Some(fraction) => {
                field(1) << (bits - 1) | field(bits - 1 - fraction) << fraction | field(fraction)
            }
            None => field(bits),
        };
        (value as i128) << (128 - bits) >> (128 - bits)
    }

    fn is_nan(&self, constant: &str) -> bool {
        let magnitude = u128::MAX >> (129 - self.bits.clamp(2, 128));
        let bits = constant.parse::<i128>().map(|bits| bits as u128 & magnitude);
        self.fraction.zip(bits.ok()).is_some_and(|(fraction, bits)| bits > magnitude >> fraction << fraction)
    }
}

/// The same operations in the two languages.
#[derive(Default)]
struct Programs {
    llvm_ir: String,
    mir: String,
    /// For each operation, its result's register and type, and a description.
    results: Vec<(usize, Type, String)>,
}

impl Programs {
    fn add(
        &mut self,
        kinds: &str,
        opcode: &str,
        spelling: &str,
        rng: &mut fastrand::Rng,
    ) -> std::fmt::Result {
        let source = Type::random(kinds.chars().nth(1).unwrap_or('i'), rng);
        let result = if kinds[..1] == kinds[1..2] {
            source.clone()
        } else {
            Type::random(kinds.as_bytes()[0].into(), rng)
        };
        let well_formed = match opcode {
            "TRUNC" | "FPTRUNC" => result.bits < source.bits,
            "ZEXT" | "SEXT" | "FPEXT" => result.bits > source.bits,
            "BSWAP" => source.bits.is_multiple_of(16),
            _ => true,
        };
        if !well_formed {
            return Ok(());
        }
        let (index, ty, bits) = (self.results.len(), &source.name, source.bits);
        let operands: Vec<i128> = kinds[1..].chars().map(|_| source.operand(rng)).collect();
        let list =
            |item: &dyn Fn(usize) -> String| (0..operands.len()).map(item).collect::<Vec<_>>().join(", ");
        let first = 8 * index;
        writeln!(self.llvm_ir, "define i{} @f{index}() {{", result.bits)?;
        for (position, operand) in operands.iter().enumerate() {
            writeln!(self.llvm_ir, "%x{position} = bitcast i{bits} {operand} to {ty}")?;
            writeln!(self.mir, "%{}:_(s{bits}) = G_CONSTANT i{bits} {operand}", first + position)?;
        }
        let (plain, typed) = (list(&|at| format!("%x{at}")), list(&|at| format!("{ty} %x{at}")));
        let (operation, predicate) = match (opcode, spelling.strip_prefix('@')) {
            ("ICMP", _) => (format!("icmp {spelling} {ty} {plain}"), format!("intpred({spelling}), ")),
            ("FCMP", _) => (format!("fcmp {spelling} {ty} {plain}"), format!("floatpred({spelling}), ")),
            ("CTLZ" | "CTTZ" | "ABS", Some(name)) => {
                (format!("call {ty} @llvm.{name}({typed}, i1 false)"), String::new())
            }
            (_, Some(name)) => (format!("call {ty} @llvm.{name}({typed})"), String::new()),
            _ if kinds[..1] != kinds[1..2] => {
                (format!("{spelling} {typed} to {}", result.name), String::new())
            }
            _ => (format!("{spelling} {ty} {plain}"), String::new()),
        };
        writeln!(
            self.llvm_ir,
            "%r = {operation}\n%bits = bitcast {} %r to i{1}\nret i{1} %bits\n}}",
            result.name, result.bits
        )?;
        let (sources, value, size) = (list(&|at| format!("%{}", first + at)), first + 4, result.bits);
        writeln!(self.mir, "%{value}:_(s{size}) = G_{opcode} {predicate}{sources}")?;
        // Freezing makes an integer constant of a float.
        writeln!(self.mir, "%{0}:_(s{size}) = G_FREEZE %{value}\nS_NOP 0, implicit %{0}", value + 1)?;
        self.results.push((value + 1, result, format!("{operation} on {operands:?}")));
        Ok(())
    }
}

pub fn folding(root: &Path) -> Result<String> {
    let (mut programs, mut rng) = (Programs::default(), fastrand::Rng::with_seed(22));
    for (kinds, operations) in OPERATIONS {
        for (opcode, spelling) in operations.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            (0..TRIALS).try_for_each(|_| programs.add(kinds, opcode, spelling, &mut rng))?;
        }
    }
    let theirs =
        filter(Command::new("opt-22").args(["-passes=instsimplify", "-S"]), programs.llvm_ir.as_bytes())?;
    let mut simplify = Command::new(tool::build(root, "dev")?);
    let ours = filter(
        simplify.args(["-", "--quiet", "--mcpu=gfx942", "--run-pass=simplify", "-o", "-"]),
        programs.mir.as_bytes(),
    )?;
    let (theirs, ours) = (String::from_utf8(theirs)?, String::from_utf8(ours)?);
    let theirs: Vec<&str> =
        theirs.lines().filter_map(|line| line.strip_prefix("  ret ")?.rsplit(' ').next()).collect();
    ensure!(
        theirs.len() == programs.results.len(),
        "opt gave {} results for {} operations",
        theirs.len(),
        programs.results.len()
    );
    let constants = ours.lines().filter(|line| line.contains("G_CONSTANT"));
    let ours: std::collections::HashMap<usize, &str> = constants
        .filter_map(|line| Some((line.split(['%', ':']).nth(1)?.parse().ok()?, line.rsplit(' ').next()?)))
        .collect();

    let defined = |theirs: &str| !matches!(theirs, "poison" | "undef" | "%bits" | "%r");
    let compared: Vec<_> =
        programs.results.iter().zip(theirs).filter(|(_, theirs)| defined(theirs)).collect();
    let differences = compared.iter().filter_map(|((reg, ty, what), theirs)| {
        let ours = ours.get(reg).copied().unwrap_or("nothing");
        (ours != *theirs && !(ty.is_nan(ours) && ty.is_nan(theirs)))
            .then(|| format!("\n  {what}: {ours}, but opt has {theirs}"))
    });
    let differences: Vec<String> = differences.collect();
    ensure!(
        differences.is_empty(),
        "{} results differ{}",
        differences.len(),
        differences[..differences.len().min(20)].concat()
    );
    Ok(format!(
        "{} results equal opt's; it leaves {} more undefined or unfolded",
        compared.len(),
        programs.results.len() - compared.len()
    ))
}
