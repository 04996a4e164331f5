//! The commands that work on generated functions.

use crate::Stop;
use amdgpu_passes::check::Verdict;
use amdgpu_passes::ir::{Function, Module};
use amdgpu_passes::{Exit, Options, mir};
use anyhow::Result;
use clap::Args;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Instant;
use testkit::generator::Recipe;
use testkit::inject::inject;
use testkit::trial::{EXITS, lower, trial};

/// How many failures of one kind are printed.
const SHOWN: u64 = 40;

#[derive(Args)]
struct Seeds {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many seeds.
    #[arg(long, default_value_t = 1000)]
    count: u64,
}

#[derive(Args)]
struct Lowering {
    /// How far to lower. By default the seeds take turns.
    #[arg(long)]
    exit: Option<Stop>,
    /// Leaves the checker off.
    #[arg(long)]
    no_check: bool,
}

impl Lowering {
    fn options(&self, recipe: &Recipe) -> Options {
        let exit = self.exit.map_or(EXITS[recipe.seed as usize % EXITS.len()], Exit::from);
        Options { check: !self.no_check, ..recipe.options(exit) }
    }

    fn trial(&self, recipe: &Recipe) -> Result<testkit::trial::Lowered, testkit::trial::Failure> {
        trial(&recipe.function()?, &self.options(recipe), recipe.settings())
    }
}

#[derive(Args)]
pub struct Soak {
    #[command(flatten)]
    seeds: Seeds,
    #[command(flatten)]
    lowering: Lowering,
}

impl Soak {
    pub fn run(self) -> Result<bool> {
        // A panic is reported with its seed, as any other failure.
        std::panic::set_hook(Box::new(|_| {}));
        let (start, mut failures, mut spilling, mut steps) = (Instant::now(), BTreeMap::new(), 0, 0);
        for seed in (self.seeds.from..).take(self.seeds.count as usize) {
            let recipe = Recipe::new(seed);
            match self.lowering.trial(&recipe) {
                Ok(lowered) => {
                    let spills = lowered.report.spills;
                    spilling += u64::from(spills.scratch_stores + spills.lane_stores + spills.agpr_moves > 0);
                    steps += lowered.runs.after.steps;
                }
                Err(failure) => {
                    let count = failures.entry(failure.kind).or_insert(0);
                    *count += 1;
                    if *count <= SHOWN {
                        println!(
                            "seed {seed} ({}, {:?}): {failure}",
                            recipe.chip.0,
                            self.lowering.options(&recipe).exit
                        );
                    }
                }
            }
        }
        let (count, seconds) = (self.seeds.count, start.elapsed().as_secs_f64());
        println!(
            "{count} functions in {seconds:.1} s; {spilling} spill; {steps} lowered instructions ran; failures: {failures:?}"
        );
        Ok(failures.is_empty())
    }
}

#[derive(Args)]
pub struct Seed {
    seed: u64,
    #[command(flatten)]
    lowering: Lowering,
    /// Leaves out every statement that the failure doesn't need.
    #[arg(long)]
    shrink: bool,
    /// Writes before.mir and after.mir to this folder, in place of printing the bodies.
    #[arg(long, short)]
    out: Option<PathBuf>,
}

impl Seed {
    pub fn run(self) -> Result<bool> {
        let mut recipe = Recipe::new(self.seed);
        if self.shrink
            && let Err(first) = self.lowering.trial(&recipe)
        {
            std::panic::set_hook(Box::new(|_| {}));
            recipe = recipe.shrink(|smaller| {
                self.lowering.trial(smaller).is_err_and(|failure| failure.kind == first.kind)
            });
            drop(std::panic::take_hook());
        }
        let (before, options) = (recipe.function()?, self.lowering.options(&recipe));
        let after = lower(&before, &Options { check: false, ..options.clone() }).map(|(after, _)| after);
        show("before", before, self.out.as_ref())?;
        if let Ok(after) = after {
            show("after", after, self.out.as_ref())?;
        }
        println!("{:?}, {:?}, {:?}, {:?}", recipe.chip, recipe.convention, options.exit, recipe.stress);
        let result = self.lowering.trial(&recipe);
        println!("{}", result.as_ref().map_or_else(ToString::to_string, |_| "Right".into()));
        Ok(result.is_ok())
    }
}

fn show(name: &str, function: Function, folder: Option<&PathBuf>) -> Result<()> {
    let Some(folder) = folder else {
        println!("# {name}\n{}", mir::body_text(&function));
        return Ok(());
    };
    let module = Module::from(function);
    std::fs::create_dir_all(folder)?;
    Ok(std::fs::write(
        folder.join(format!("{name}.mir")),
        mir::write(&module, &mir::WriteOptions::default())?,
    )?)
}

#[derive(Args)]
pub struct Inject {
    #[command(flatten)]
    seeds: Seeds,
    /// How far to lower before breaking the code.
    #[arg(long, default_value = "regalloc")]
    exit: Stop,
    /// Writes each fault that the checker passes to this folder, beside its input.
    #[arg(long, short)]
    out: Option<PathBuf>,
}

impl Inject {
    pub fn run(self) -> Result<bool> {
        let (mut counts, mut skipped) = (BTreeMap::new(), 0);
        for seed in (self.seeds.from..).take(self.seeds.count as usize) {
            let recipe = Recipe::new(seed);
            let Ok(faults) = inject(&recipe, self.exit.into()) else {
                skipped += 1;
                continue;
            };
            for fault in faults {
                let [wrong, unmatched, missed] = counts.entry(fault.injection).or_insert([0u64; 3]);
                match fault.verdict {
                    Verdict::Wrong(_) => *wrong += 1,
                    Verdict::Unmatched(_) => *unmatched += 1,
                    Verdict::Proved => {
                        *missed += 1;
                        let (injection, (block, position)) = (fault.injection, fault.place);
                        println!(
                            "seed {seed}: passed {injection:?} at {block}, instruction {position}: {}",
                            fault.symptom
                        );
                        if self.out.is_some() {
                            show(&format!("{seed}"), recipe.function()?, self.out.as_ref())?;
                            show(&format!("{seed}.{injection:?}"), fault.function, self.out.as_ref())?;
                        }
                    }
                }
            }
        }
        println!("{:<14} {:>9} {:>9} {:>9}", "fault", "wrong", "unmatched", "passed");
        for (injection, [wrong, unmatched, missed]) in &counts {
            println!("{:<14} {wrong:>9} {unmatched:>9} {missed:>9}", format!("{injection:?}"));
        }
        let all: u64 = counts.values().flatten().sum();
        let rejected = all - counts.values().map(|count| count[2]).sum::<u64>();
        let share = 100.0 * rejected as f64 / all.max(1) as f64;
        println!(
            "rejected {rejected} of {all} faults that change the result ({share:.2}%); {skipped} seeds failed unbroken"
        );
        Ok(share >= 99.0)
    }
}
