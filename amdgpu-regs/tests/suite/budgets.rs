use amdgpu_regs::{Budget, CallingConv, File, Reason, Reg, RegSet, Request, Roles, Tables, Usage, Waves};

use crate::{reg, target};

/// A kernel of at most 256 work-items, with attributes such as `num-vgpr=48`.
fn kernel(cpu: &str, attributes: &str) -> Budget {
    let mut request = Request { work_group_size: Some((1, 256)), ..Request::new(CallingConv::Kernel) };
    for (key, value) in attributes.split_whitespace().filter_map(|attribute| attribute.split_once('=')) {
        request.set_attribute(&format!("amdgpu-{key}"), value).unwrap();
    }
    Budget::new(&target(cpu), &request)
}

fn maxima(budget: Budget) -> [u16; 3] {
    [budget.max_sgprs, budget.max_vgprs, budget.max_agprs]
}

#[test]
fn attributes_set_the_budget() {
    assert_eq!(maxima(kernel("gfx900", "")), [102, 256, 0]);
    assert_eq!(maxima(kernel("gfx900", "waves-per-eu=8")), [74, 32, 0]);
    assert_eq!(maxima(kernel("gfx908", "num-vgpr=48 num-sgpr=48")), [42, 48, 48]);
    assert_eq!(maxima(kernel("gfx942", "num-vgpr=48")), [102, 48, 48]);
    assert_eq!(maxima(kernel("gfx942", "num-vgpr=48 agpr-alloc=0")), [102, 96, 0]);
    assert_eq!(maxima(kernel("gfx1201", "dynamic-vgpr-block-size=16")), [106, 128, 0]);
    assert_eq!(maxima(kernel("gfx1250", "flat-work-group-size=32,32")), [106, 1024, 0]);
    assert_eq!(kernel("gfx942", "waves-per-eu=0,0").waves, Waves { min: 1, max: 8 });
    assert_eq!(kernel("gfx942", "lds-size=0x8000").waves, Waves { min: 1, max: 2 });
}

#[test]
fn malformed_attributes_are_errors() {
    for (key, value) in
        [("num-vgpr", "many"), ("waves-per-eu", "1,x"), ("flat-work-group-size", "64"), ("agpr-alloc", "")]
    {
        assert!(Request::default().set_attribute(&format!("amdgpu-{key}"), value).is_err(), "{key}");
    }
}

#[test]
fn occupancy_takes_the_scarcest_resource() {
    assert_eq!(
        [(74, 24), (75, 24), (16, 25)].map(|(sgprs, vgprs)| kernel("gfx900", "").occupancy(sgprs, vgprs, 0)),
        [10, 9, 9]
    );
    assert_eq!(["gfx908", "gfx90a"].map(|cpu| kernel(cpu, "").occupancy(16, 61, 65)), [3, 3]);
    assert_eq!(["gfx908", "gfx90a"].map(|cpu| kernel(cpu, "").occupancy(16, 128, 0)), [2, 4]);
    assert_eq!(kernel("gfx942", "").with_lds(65_536).occupancy(16, 8, 0), 1);
    assert_eq!(kernel("gfx942", "waves-per-eu=2,2").max_occupancy(), 2);
    assert_eq!([File::Sgpr, File::Vgpr].map(|file| kernel("gfx900", "").pressure_limit(file)), [64, 24]);
}

#[test]
fn a_budget_for_an_occupancy_is_the_most_that_reaches_it() {
    for cpu in Tables::builtin().processors() {
        for budget in ["", "waves-per-eu=2,4", "lds-size=9000"].map(|attributes| kernel(cpu, attributes)) {
            for waves in 1..=budget.max_occupancy() {
                let (sgprs, vector) = (budget.sgpr_budget(waves), budget.vector_budget(waves));
                assert!(budget.occupancy(sgprs, vector, 0) >= waves, "{cpu} at {waves}");
                assert!(
                    sgprs == budget.max_sgprs || budget.occupancy(sgprs + 1, 0, 0) < waves,
                    "{cpu} at {waves}"
                );
                assert!(
                    vector == budget.max_vector || budget.occupancy(0, vector + 1, 0) < waves,
                    "{cpu} at {waves}"
                );
            }
        }
    }
}

#[test]
fn a_unified_file_can_be_split_anew() {
    let budget = kernel("gfx942", "waves-per-eu=2");
    assert_eq!((budget.agpr_range(), maxima(budget.with_agprs(30))), (0..=256, [102, 224, 32]));
    let bounded = kernel("gfx942", "waves-per-eu=2 agpr-alloc=16,66");
    assert_eq!([0, 200].map(|agprs| maxima(bounded.with_agprs(agprs))), [[102, 240, 16], [102, 192, 64]]);
    assert_eq!(kernel("gfx908", "").with_agprs(0), kernel("gfx908", ""));
}

#[test]
fn each_reserved_register_has_a_reason() {
    let budget = kernel("gfx908", "num-vgpr=48");
    let roles =
        Roles { whole_wave: RegSet::of(&[reg("v9")]), ..Roles::initial(&target("gfx908"), CallingConv::C) };
    let reasons = [
        ("exec_hi", Some(Reason::ExecMask)),
        ("m0", Some(Reason::HardwareState)),
        ("ttmp3", Some(Reason::TrapHandler)),
        ("s[0:1]", Some(Reason::ScratchDescriptor)),
        ("s32", Some(Reason::StackPointer)),
        ("v9.h", Some(Reason::WholeWave)),
        ("v47", Some(Reason::AgprCopy)),
        ("a[47:48]", Some(Reason::OverBudget)),
        ("v256", Some(Reason::Absent)),
        ("vcc", None),
        ("v46", None),
    ];
    assert_eq!(reasons.map(|(name, _)| (name, budget.why_reserved(&roles, reg(name)))), reasons);
    let reserved = budget.reserved(&roles);
    assert!(
        target("gfx908")
            .regs()
            .all(|reg| reserved.overlaps(reg) == budget.why_reserved(&roles, reg).is_some())
    );
}

#[test]
fn sgpr_tuples_stay_within_the_budget() {
    let budget = kernel("gfx908", "num-sgpr=48");
    assert_eq!([1, 2, 4].map(|dwords| budget.sgpr_tuples(dwords).count()), [42, 21, 10]);
    assert_eq!(
        [2, 4].map(|dwords| budget.highest_sgprs(dwords)),
        [Some(reg("s[40:41]")), Some(reg("s[36:39]"))]
    );
}

#[test]
fn anti_hints_never_cost_a_wave() {
    let (budget, usage) = (kernel("gfx900", ""), Usage { vgprs: 22, ..Usage::default() });
    assert!(budget.keeps_occupancy(&usage, reg("v23")) && !budget.keeps_occupancy(&usage, reg("v24")));
    let mut order = [24, 21, 22, 23].map(Reg::vgpr);
    budget.order_by_anti_hints(&mut order, &RegSet::of(&[reg("v[21:22]")]), &usage);
    assert_eq!(order, [23, 21, 22, 24].map(Reg::vgpr));
}

#[test]
fn no_request_makes_a_budget_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let processors: Vec<_> = Tables::builtin().processors().collect();
    for _ in 0..20_000 {
        let mut number = || rng.u32(..) >> rng.u32(..32) >> rng.u32(..8);
        let request = Request {
            calling_conv: CallingConv::ALL[number() as usize % 16],
            work_group_size: Some((number(), number())),
            waves_per_eu: Some((number(), Some(number()))),
            lds_bytes: number(),
            sgprs: Some(number()),
            vgprs: Some(number()),
            agprs: Some((number(), Some(number()))),
            dynamic_vgpr_block_size: Some(number() & 48),
            no_flat_scratch_init: false,
            preloaded_sgprs: number() as u16,
        };
        let target = target(processors[number() as usize % processors.len()]);
        let budget = Budget::new(&target, &request).with_agprs(number() as u16);
        assert!(budget.max_vgprs.max(budget.max_agprs) <= budget.max_vector && budget.max_sgprs <= 106);
        assert!(budget.occupancy(number() as u16, number() as u16, number() as u16) >= 1);
    }
}
