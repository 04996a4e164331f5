//! Compares `amdgpu-regs` with LLVM's libraries, with its assembler, and with what llc prints.

mod assembler;
mod budgets;
mod model;
mod printed;

use std::collections::HashMap;
use std::fmt::{Display, Write};
use std::path::Path;

use amdgpu_regs::{ClassId, Feature, Os, Reg, RegSet, Tables, Target};
use anyhow::{Result, anyhow, ensure};
pub use assembler::run as assembler;
pub use printed::run as printed_occupancy;

use crate::llvm;

/// Asks LLVM's libraries, through `probe.cpp`.
pub fn run(_root: &Path) -> Result<String> {
    let mut quiz = Quiz::default();
    let model = model::ask(&mut quiz)?;
    let budgets = budgets::ask(&mut quiz)?;
    let mut probe = llvm::build("probe", include_str!("probe.cpp"))?;
    let questions: String = quiz.entries.iter().flat_map(|entry| [&entry.question, "\n"]).collect();
    let answers = llvm::output(llvm::feed(&mut probe, &questions)?)?;
    ensure!(answers.lines().count() == quiz.entries.len(), "the probe left questions unanswered");
    let wrong = quiz.entries.iter().zip(answers.lines()).filter(|(entry, theirs)| entry.ours != *theirs);
    // The first of each kind of question come first.
    let mut seen = HashMap::new();
    let mut wrong: Vec<_> = wrong
        .map(|(entry, theirs)| {
            let rank =
                seen.entry(entry.question.split(' ').next()).and_modify(|rank| *rank += 1).or_insert(0);
            (*rank, entry.difference(theirs))
        })
        .collect();
    wrong.sort_by_key(|&(rank, _)| rank);
    report(wrong.into_iter().map(|(_, difference)| difference).collect())?;
    Ok(format!("{model}; {budgets}"))
}

fn report(differences: Vec<String>) -> Result<()> {
    const SHOWN: usize = 40;
    let first = differences[..differences.len().min(SHOWN)].join("\n  ");
    ensure!(differences.is_empty(), "{} differences\n  {first}", differences.len());
    Ok(())
}

/// A processor in one mode.
struct Mode {
    triple: &'static str,
    cpu: &'static str,
    attrs: &'static str,
    target: Target,
}

impl Mode {
    fn new(triple: &'static str, cpu: &'static str, attrs: &'static str) -> Result<Mode> {
        let target = Tables::builtin()
            .target(Os::from_triple(triple), cpu, attrs)
            .map_err(|error| anyhow!("{error}"))?;
        Ok(Mode { triple, cpu, attrs, target })
    }

    /// Every processor as it comes, and each but the aliases in the other modes that it has.
    fn all() -> Result<Vec<Mode>> {
        let mut modes = Vec::new();
        for cpu in Tables::builtin().processors() {
            let plain = Mode::new(HSA, cpu, "")?;
            let has = |feature| plain.target.has(feature);
            let has_wave64 = has(Feature::GFX10_INSTS) && !has(Feature::GFX1250_INSTS);
            let others = [
                (true, "amdgcn-amd-amdpal", ""),
                (!has(Feature::GFX10_INSTS), "amdgcn-mesa-mesa3d", ""),
                (has_wave64, HSA, "+wavefrontsize64"),
                (has_wave64, HSA, "+cumode"),
                (has_wave64, HSA, "+cumode,+wavefrontsize64,-wavefrontsize32"),
                (has(Feature::XNACK_SUPPORT), HSA, "-xnack"),
                (has(Feature::XNACK_SUPPORT), HSA, "+xnack,+enable-flat-scratch"),
                (
                    has(Feature::TRUE16),
                    HSA,
                    if has(Feature::REAL_TRUE16) { "-real-true16" } else { "+real-true16" },
                ),
            ];
            for (_, triple, attrs) in others.into_iter().filter(|other| other.0 && plain.target.name() == cpu)
            {
                modes.push(Mode::new(triple, cpu, attrs)?);
            }
            modes.push(plain);
        }
        Ok(modes)
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.triple, self.cpu, self.attrs)
    }
}

const HSA: &str = "amdgcn-amd-amdhsa";

struct Entry {
    mode: String,
    question: String,
    ours: String,
}

impl Entry {
    fn difference(&self, theirs: &str) -> String {
        let [ours, theirs] =
            [self.ours.as_str(), theirs].map(|text| text.split(' ').skip(1).chain(["nothing"]));
        let first = ours.zip(theirs).enumerate().find(|(_, (ours, theirs))| ours != theirs);
        let (place, (ours, theirs)) = first.unwrap_or_default();
        format!("[{}] `{:.200}`, word {place}: ours {ours}, LLVM's {theirs}", self.mode, self.question)
    }
}

/// Questions for the probe, each with our answer.
#[derive(Default)]
struct Quiz {
    entries: Vec<Entry>,
    mode: String,
    /// The 32-bit registers, each with its place among all that were asked about.
    dwords: Vec<(usize, Reg)>,
}

impl Quiz {
    /// Adds a question, whose answer is then put word by word.
    fn ask(&mut self, question: impl Display) -> Answer<'_> {
        self.entries.push(Entry {
            mode: self.mode.clone(),
            question: question.to_string(),
            ours: String::new(),
        });
        let last = self.entries.len() - 1;
        Answer { text: &mut self.entries[last].ours, dwords: &self.dwords }
    }

    /// Turns to another target, and compares its features.
    fn select(&mut self, mode: &Mode) {
        self.mode = mode.to_string();
        self.ask(format_args!("target {mode}")).all(feature_names(mode.target.features().iter()));
    }
}

/// Sorted, and without the one that only we have.
fn feature_names(features: impl Iterator<Item = Feature>) -> Vec<&'static str> {
    let features = features.filter(|&feature| feature != Feature::HSA_ABI);
    let mut names: Vec<_> = features.map(|feature| Tables::builtin().feature_name(feature)).collect();
    names.sort_unstable();
    names
}

struct Answer<'a> {
    text: &'a mut String,
    dwords: &'a [(usize, Reg)],
}

impl Answer<'_> {
    fn one(self, word: impl Display) -> Self {
        self.all([word])
    }

    fn all(self, words: impl IntoIterator<Item: Display>) -> Self {
        for word in words {
            let _ = write!(self.text, " {word}");
        }
        self
    }

    fn classes(self, classes: impl IntoIterator<Item = Option<ClassId>>) -> Self {
        self.all(classes.into_iter().map(|id| {
            std::fmt::from_fn(move |f| if let Some(ClassId(id)) = id { id.fmt(f) } else { f.write_str("-") })
        }))
    }

    /// The places at which membership of the 32-bit registers changes.
    fn set(self, set: &RegSet) -> Self {
        let end = self.dwords.last().map(|&(place, _)| (place + 1, false));
        let mut members: Vec<_> =
            self.dwords.iter().map(|&(place, reg)| (place, set.overlaps(reg))).chain(end).collect();
        members.dedup_by_key(|&mut (_, is_member)| is_member);
        self.all(members.into_iter().skip_while(|&(_, is_member)| !is_member).map(|(place, _)| place))
    }
}
