//! Properties of generated functions, and of what the passes make of them.

use amdgpu_passes::Exit;
use amdgpu_passes::check::Verdict;
use amdgpu_passes::isa::{Opcode, op};
use amdgpu_passes::mir::body_text;
use amdgpu_passes::options::Stress;
use amdgpu_passes::verify::verify;
use std::collections::{BTreeMap, BTreeSet};
use testkit::executor::{StackLayout, Stage, run};
use testkit::generator::{CHIPS, Recipe, generate};
use testkit::inject::{Injection, inject};
use testkit::trial::{Lowered, lower};

/// Runs a trial that must pass, with legal instructions in its result.
pub fn passes(recipe: &Recipe, exit: Exit) -> Lowered {
    let context = format!("seed {} to {exit:?}", recipe.seed);
    let lowered = recipe.trial(exit).unwrap_or_else(|failure| panic!("{context}: {failure}"));
    if let Some(violation) = verify(&lowered.function).into_iter().next() {
        panic!("{context}: {}", violation.to_error(&lowered.function));
    }
    lowered
}

fn rounds(first: u64, count: u64) -> impl Iterator<Item = Recipe> {
    (first * CHIPS.len() as u64..(first + count) * CHIPS.len() as u64).map(Recipe::new)
}

#[test]
fn inputs_are_legal_defined_and_varied() {
    let mut seen = BTreeSet::new();
    let mut inspect = |recipe: &Recipe| -> Result<(), Box<dyn std::error::Error>> {
        let function = recipe.function()?;
        seen.extend(function.all_insts().map(|inst| function.opcode(inst)));
        if let Some(violation) = verify(&function).into_iter().next() {
            return Err(violation.to_error(&function).into());
        }
        let trace =
            run(&function, Stage::Virtual, &StackLayout::of(&function, Stage::Virtual), recipe.settings())?;
        // Poison that spreads would hide wrong values.
        if trace.defined_share() > 0.7 { Ok(()) } else { Err("too many values are undefined".into()) }
    };
    let faults = rounds(0, 15).filter_map(|recipe| Some((inspect(&recipe).err()?.to_string(), recipe.seed)));
    assert_eq!(faults.collect::<BTreeMap<_, _>>(), BTreeMap::new());
    let wanted = [
        op::S_OR_SAVEEXEC_B32,
        op::S_ANDN2_B64_term,
        op::S_AND_SAVEEXEC_B64,
        op::V_SET_INACTIVE_B32,
        op::ENTER_STRICT_WQM,
        op::SI_EARLY_TERMINATE_SCC0,
        op::V_MOV_B32_dpp,
        op::V_PERMLANEX16_B32_e64,
        op::V_WRITELANE_B32,
        op::V_MFMA_F32_4X4X1F32_e64,
        op::SI_CALL,
        op::SI_TCRETURN,
        op::SCRATCH_LOAD_DWORD,
        op::V_MOVRELS_B32_e32,
        op::V_ADD_F16_t16_e64,
        Opcode::from_name("IMAGE_SAMPLE_V2_V2_nsa_gfx10").unwrap(),
    ];
    assert_eq!(wanted.into_iter().filter(|opcode| !seen.contains(opcode)).collect::<Vec<_>>(), []);
}

#[test]
fn allocation_keeps_the_values() {
    rounds(0, 10).for_each(|recipe| _ = passes(&recipe, Exit::Regalloc));
}

#[test]
fn full_lowering_keeps_the_values() {
    rounds(10, 10).for_each(|recipe| _ = passes(&recipe, Exit::Full));
}

#[test]
fn final_code_keeps_the_values() {
    rounds(20, 10).for_each(|recipe| _ = passes(&recipe, Exit::Final));
}

#[test]
fn each_forced_fallback_changes_the_code_and_keeps_the_values() {
    let tight = Stress { sgprs: Some(26), vgprs: Some(16), agprs: Some(16), ..Stress::default() };
    let fallbacks = [
        Stress { no_plan: true, ..tight },
        Stress { no_easy_placement: true, ..tight },
        Stress { no_lanes: true, ..tight },
        Stress { no_recompute: true, ..tight },
        Stress { no_temporaries: true, ..tight },
    ];
    for forced in fallbacks {
        let code = |recipe: &Recipe, stress| {
            body_text(&passes(&Recipe { stress, ..recipe.clone() }, Exit::Full).function)
        };
        let changed = rounds(30, 1).filter(|recipe| code(recipe, forced) != code(recipe, tight)).count();
        assert!(changed > 0, "{forced:?} does nothing");
    }
}

#[test]
fn the_same_seed_gives_the_same_code() {
    for recipe in rounds(31, 1) {
        let code = || body_text(&lower(&recipe.function().unwrap(), &recipe.options(Exit::Full)).unwrap().0);
        assert_eq!(code(), code());
    }
}

#[test]
fn shrinking_keeps_the_failure_and_drops_the_rest() {
    let calls = |recipe: &Recipe| generate(recipe).is_ok_and(|generated| generated.function.frame.has_calls);
    let recipe = (0..).map(Recipe::new).find(|recipe| calls(recipe) && recipe.instructions > 150).unwrap();
    let size = |recipe: &Recipe| recipe.function().unwrap().all_insts().count();
    let shrunk = recipe.clone().shrink(calls);
    assert!(calls(&shrunk) && 3 * size(&shrunk) < size(&recipe), "{} of {}", size(&shrunk), size(&recipe));
}

#[test]
fn the_checker_rejects_injected_faults() {
    let faults: Vec<_> = rounds(0, 5).flat_map(|recipe| inject(&recipe, Exit::Regalloc).unwrap()).collect();
    let kinds: BTreeSet<_> = faults.iter().map(|fault| fault.injection).collect();
    assert_eq!(kinds, Injection::ALL.into());
    let passed = faults.iter().filter(|fault| matches!(fault.verdict, Verdict::Proved)).count();
    assert!(100 * passed <= faults.len(), "{passed} of {} faults passed", faults.len());
}
