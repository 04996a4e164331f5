//! What the allocator chooses. The checker proves each result; `testkit` executes generated functions.

use amdgpu_passes::ir::{Argument, ArgumentPlace, EntityRef, Module, VReg};
use amdgpu_passes::options::{Deny, Directive, Stress, Wish};
use amdgpu_passes::regs::{File, Reg};
use amdgpu_passes::report::{Action, Cause, FunctionReport, Storage};
use amdgpu_passes::{Exit, Options, Result, lower, mir};

fn try_allocate(chip: &str, body: &str, options: Options) -> Result<(String, FunctionReport)> {
    let mut module = Module::from(mir::read_function(body, chip, "")?);
    let mut report = lower(&mut module, &Options { exit: Exit::Regalloc, ..options })?;
    Ok((mir::body_text(&module.functions[0]).replace("renamable ", ""), report.functions.remove(0)))
}

#[track_caller]
fn allocate(chip: &str, body: &str, options: Options) -> (String, FunctionReport) {
    try_allocate(chip, body, options).unwrap_or_else(|error| panic!("{error}"))
}

fn with_vgprs(vgprs: u16) -> Options {
    Options {
        stress: Stress { vgprs: Some(vgprs), agprs: Some(0), ..Stress::default() },
        ..Options::default()
    }
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// Loads `count` values into `%100` and up.
fn loads(count: usize) -> String {
    lines(count, |index| format!("%{}:vgpr_32 = DS_READ_B32_gfx9 %0, {}, 0", 100 + index, 4 * index))
}

/// Reads `%100` and up.
fn stores(count: usize) -> String {
    lines(count, |index| format!("DS_WRITE_B32_gfx9 %0, %{}, 0, 0", 100 + index))
}

fn kernel(body: &str) -> String {
    format!(
        "bb.0:\nliveins: $vgpr0, $sgpr4\n%0:vgpr_32 = COPY $vgpr0\n%1:sreg_32 = COPY $sgpr4\n{body}\nS_ENDPGM 0"
    )
}

fn looped(body: &str) -> String {
    format!("bb.1:\n{body}\nS_CMP_EQ_U32 %1, 0\nS_CBRANCH_SCC1 %bb.1\nbb.2:\n")
}

/// The text of the loop that `looped` made.
fn loop_of(text: &str) -> &str {
    &text[text.find("bb.1:").expect("a loop")..text.find("bb.2:").expect("an exit")]
}

#[test]
fn the_dead_parts_of_a_tuple_take_no_register() {
    let wide = lines(6, |index| format!("%{}:vreg_128 = DS_READ_B128_gfx9 %0, 0, 0", 100 + index));
    let narrow = lines(6, |index| format!("DS_WRITE_B32_gfx9 %0, %{}.sub0, 0, 0", 100 + index));
    let (_, report) = allocate("gfx900", &kernel(&(wide + &narrow)), with_vgprs(10));
    assert_eq!((report.peak_pressure.vgprs, report.spills.scratch_stores), (10, 0));
}

#[test]
fn only_the_excess_is_spilled() {
    let (_, report) = allocate("gfx900", &kernel(&(loads(12) + &stores(12))), with_vgprs(10));
    assert_eq!((report.spills.scratch_stores, report.spills.scratch_loads), (3, 3));
}

#[test]
fn what_only_passes_a_loop_is_spilled_outside_it() {
    let busy = lines(6, |index| format!("%{}:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0", 200 + index))
        + &lines(6, |index| format!("DS_WRITE_B32_gfx9 %0, %{}, 0, 0", 200 + index));
    let (text, report) =
        allocate("gfx900", &kernel(&(loads(8) + &looped(&busy) + &stores(8))), with_vgprs(10));
    assert_eq!((report.spills.scratch_stores, report.spills.scratch_in_loops), (5, 0), "{text}");
}

#[test]
fn a_value_that_a_loop_only_reads_goes_before_one_that_it_writes() {
    let busy = lines(8, |index| format!("%{}:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0", 200 + index))
        + &lines(8, |index| format!("DS_WRITE_B32_gfx9 %0, %{}, 0, 0", 200 + index));
    let calm = lines(60, |_| "DS_WRITE_B32_gfx9 %0, %0, 0, 0".into());
    let (load, store) = ("%2:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0\n", "DS_WRITE_B32_gfx9 %0, %2, 0, 0");
    let body = kernel(&(loads(1) + &looped(&format!("{load}{busy}{}{calm}{store}", stores(1)))));
    let (text, report) = allocate("gfx900", &body, with_vgprs(10));
    assert_eq!(report.spills.scratch_in_loops, 1, "{text}");
}

#[test]
fn branches_share_a_reload() {
    let busy = lines(9, |index| format!("%{}:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0", 200 + index))
        + &lines(9, |index| format!("DS_WRITE_B32_gfx9 %0, %{}, 0, 0", 200 + index));
    let arms = lines(3, |arm| {
        let [test, taken, next] = [1, 2, 3].map(|block| 2 * arm + block);
        format!("bb.{test}:\nS_CMP_EQ_U32 %1, {arm}\nS_CBRANCH_SCC1 %bb.{next}\nbb.{taken}:\n{}", stores(1))
    });
    let (text, report) = allocate("gfx900", &kernel(&(loads(1) + &busy + &arms + "bb.7:")), with_vgprs(10));
    assert_eq!((report.spills.scratch_stores, report.spills.scratch_loads), (1, 1), "{text}");
}

#[test]
fn a_tuple_that_is_evicted_bit_by_bit_is_stored_at_once() {
    let (load, store) = ("%2:vreg_128 = DS_READ_B128_gfx9 %0, 0, 0\n", "DS_WRITE_B128_gfx9 %0, %2, 0, 0");
    let body = kernel(&format!("{load}{}{}{store}", loads(9), stores(9)));
    let (text, _) = allocate("gfx900", &body, with_vgprs(10));
    assert_eq!((text.matches("_SAVE").count(), text.matches("SI_SPILL_V128_SAVE").count()), (1, 1), "{text}");
}

#[test]
fn free_agprs_come_before_scratch() {
    let options = Options { stress: Stress { vgprs: Some(10), ..Stress::default() }, ..Options::default() };
    let (_, report) = allocate("gfx908", &kernel(&(loads(14) + &stores(14))), options);
    assert_eq!(report.spills.scratch_stores, 0);
    assert_eq!(report.spills.agpr_moves, 10);
}

#[test]
fn addresses_are_computed_again_in_place_of_being_spilled() {
    let addresses =
        lines(40, |index| format!("%{}:vgpr_32 = V_XOR_B32_e32 {}, %0", 100 + index, 256 * (index + 1)));
    let body = kernel(&(addresses + &looped(&stores(40))));
    let (_, report) = allocate("gfx900", &body, with_vgprs(12));
    assert_eq!(report.spills.scratch_loads, 0);
    assert!(report.spills.recomputed >= 29);

    let mut options = with_vgprs(12);
    options.stress.no_recompute = true;
    assert!(allocate("gfx900", &body, options).1.spills.scratch_in_loops >= 29);
}

#[test]
fn products_are_computed_again_only_under_the_same_mode() {
    let products =
        lines(30, |index| format!("%{}:vgpr_32 = nofpexcept V_MUL_F32_e32 {index}, %0", 100 + index));
    let recomputed = |between: &str| {
        allocate("gfx1030", &kernel(&(products.clone() + between + &stores(30))), with_vgprs(24))
            .1
            .spills
            .recomputed
    };
    assert_eq!([recomputed("") > 0, recomputed("S_ROUND_MODE 1\n") > 0], [true, false]);
}

#[test]
fn an_anchored_tuple_leaves_the_arguments_where_they_are() {
    let body = "bb.0:\nliveins: $vgpr0, $vgpr1, $sgpr4\n%0:vgpr_32 = COPY $vgpr0\n%1:vgpr_32 = COPY $vgpr1\n\
                undef %2.sub0:vreg_64 = V_MUL_F32_e32 %0, %0\n%2.sub1:vreg_64 = V_MUL_F32_e32 %1, %1\n\
                $exec_lo = S_AND_B32 $exec_lo, $sgpr4\n%3:sreg_32_xm0 = V_READLANE_B32 %2.sub0, 0\n\
                DS_WRITE_B64_gfx9 %1, %2, 0, 0\nS_ENDPGM 0";
    let (text, _) = allocate("gfx1030", body, Options::default());
    assert!(!text.contains("COPY"), "{text}");
}

#[test]
fn what_can_be_computed_again_leaves_the_agprs_to_the_rest() {
    let addresses =
        lines(8, |index| format!("%{}:vgpr_32 = V_XOR_B32_e32 {}, %0", 300 + index, 256 << index));
    let uses = lines(8, |index| format!("DS_WRITE_B32_gfx9 %{}, %0, 0, 0", 300 + index));
    let body = kernel(&(addresses + &loads(20) + &looped(&(stores(20) + &stores(20) + &uses))));
    let stress = Stress { vgprs: Some(12), agprs: Some(12), ..Stress::default() };
    let (text, report) = allocate("gfx908", &body, Options { stress, ..Options::default() });
    assert_eq!((report.spills.scratch_stores, report.spills.recomputed), (0, 8), "{text}");
}

#[test]
fn free_moves_to_the_agprs_leave_room_for_the_slots() {
    let each = |vregs: std::ops::Range<usize>, line: &str| {
        lines(vregs.len(), |index| line.replace('#', &(vregs.start + index).to_string()))
    };
    let (load, store) = ("%#:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0", "DS_WRITE_B32_gfx9 %0, %#, 0, 0");
    let (make, read) = ("%#:vgpr_32 = V_MUL_F32_e32 %0, %0", "DS_WRITE_B32_gfx9 %#, %#, 0, 0");
    // The two peaks evict different values, and all of those keep their slots for the whole loop.
    let first_peak =
        each(200..208, load) + &each(300..304, make) + &each(200..208, store) + &each(300..304, read);
    let second_peak = each(400..414, make) + &each(400..414, read);
    let body = first_peak + &each(100..111, read) + &second_peak + &each(111..122, read);
    let body = kernel(&(each(100..122, make) + &looped(&body)));
    let stress = Stress { vgprs: Some(24), agprs: Some(20), ..Stress::default() };
    let (text, report) = allocate("gfx90a", &body, Options { stress, ..Options::default() });
    assert_eq!(report.spills.scratch_stores, 0, "{text}");
}

#[test]
fn halves_that_are_read_apart_are_spilled_together() {
    let uses = lines(24, |index| {
        let half = ["lo16", "hi16"][index % 2];
        format!("DS_WRITE_B16_t16 %0, %{}.{half}, 0, 0", 100 + index / 2)
    });
    let (text, report) = allocate("gfx1100", &kernel(&(loads(12) + &uses)), with_vgprs(10));
    assert_eq!((report.spills.scratch_stores, report.spills.scratch_loads), (3, 3), "{text}");
}

#[test]
fn a_brief_mask_that_asks_for_vcc_gets_it() {
    let select =
        "%2:sreg_64_xexec = V_CMP_EQ_U32_e64 0, %0\n%100:vgpr_32 = V_CNDMASK_B32_e64 0, 1, 0, %0, %2\n";
    let mut function = mir::read_function(kernel(&(select.to_owned() + &stores(1))), "gfx900", "").unwrap();
    function.vregs[VReg::new(2)].hint = Some(Reg::VCC.into());
    let mut module = Module::from(function);
    lower(&mut module, &Options::default()).unwrap();
    assert!(mir::body_text(&module.functions[0]).contains("$vcc = V_CMP_EQ_U32_e64"));
}

#[test]
fn scalars_wait_in_lanes() {
    let defs = lines(30, |index| format!("%{}:sreg_32_xm0 = V_READLANE_B32 %0, {index}", 100 + index));
    let uses = lines(30, |index| format!("S_CMP_EQ_U32 %{}, 0", 100 + index));
    let options = Options { stress: Stress { sgprs: Some(24), ..Stress::default() }, ..Options::default() };
    let (text, report) = allocate("gfx1030", &kernel(&(defs + &uses)), options);
    assert_eq!(
        (report.spills.lane_stores, report.spills.lane_loads, report.spills.scratch_stores),
        (6, 6, 0),
        "{text}"
    );
}

#[test]
fn lanes_are_saved_round_a_call_that_preserves_no_vgpr() {
    let defs = lines(8, |index| format!("%{}:sreg_32_xm0 = V_READLANE_B32 %0, {index}", 100 + index));
    let uses = lines(8, |index| format!("S_CMP_EQ_U32 %{}, 0", 100 + index));
    let call = "%2:sreg_64 = S_MOV_B64 0\n$sgpr30_sgpr31 = SI_CALL %2, 0, csr_amdgpu\n";
    let mut function = mir::read_function(kernel(&(defs + call + &uses)), "gfx1030", "").unwrap();
    function.info.sgpr_for_exec_copy = Some(Reg::sgpr(105));
    let mut module = Module::from(function);
    let stress = Stress { sgprs: Some(24), vgprs: Some(16), ..Stress::default() };
    lower(&mut module, &Options { exit: Exit::Regalloc, stress, ..Options::default() }).unwrap();
    let text = mir::body_text(&module.functions[0]);
    let count = |opcode: &str| text.matches(opcode).count();
    assert_eq!(
        (count("SI_SPILL_S32_TO_VGPR"), count("SI_SPILL_WWM_V32_SAVE"), count("SI_SPILL_S32_SAVE")),
        (8, 1, 0)
    );
}

#[test]
fn one_copy_before_a_loop_serves_all_in_it() {
    let copies =
        lines(3, |index| format!("%{0}:vgpr_32 = COPY %1\nDS_WRITE_B32_gfx9 %0, %{0}, 0, 0", 100 + index));
    let (text, _) = allocate("gfx900", &kernel(&looped(&copies)), Options::default());
    assert_eq!((text.matches("COPY").count(), loop_of(&text).matches("COPY").count()), (1, 0), "{text}");
}

#[test]
fn a_copy_of_a_constant_becomes_a_move() {
    let body = "%2:vgpr_32 = V_MOV_B32_e32 7\nundef %3.sub0:vreg_64 = COPY %2\n%3.sub1:vreg_64 = COPY %2\nDS_WRITE_B64_gfx9 %0, %3, 0, 0";
    let (text, _) = allocate("gfx900", &kernel(body), Options::default());
    assert_eq!((text.matches("COPY").count(), text.matches("V_MOV_B32_e32 7").count()), (0, 2), "{text}");
}

#[test]
fn the_halves_of_a_register_hold_two_values() {
    let defs = lines(12, |index| format!("%{}:vgpr_16 = DS_READ_U16_t16 %0, {}, 0", 100 + index, 2 * index));
    let uses = lines(12, |index| format!("DS_WRITE_B16_t16 %0, %{}, 0, 0", 100 + index));
    let function = mir::read_function(kernel(&(defs + &uses)), "gfx1100", "+real-true16").unwrap();
    let report = lower(&mut Module::from(function), &with_vgprs(7)).unwrap();
    assert_eq!(report.functions[0].spills.scratch_stores, 0);
}

#[test]
fn an_instruction_that_is_wider_than_the_budget_is_named() {
    let body = kernel("%2:vreg_128 = DS_READ_B128_gfx9 %0, 0, 0\nDS_WRITE_B128_gfx9 %0, %2, 0, 0");
    let error = try_allocate("gfx900", &body, with_vgprs(4)).unwrap_err();
    assert_eq!(error.message, "DS_WRITE_B128_gfx9: it needs 5 registers at once, and the budget is 4 VGPRs");
    assert_eq!(allocate("gfx900", &body, with_vgprs(5)).1.registers.vgprs, 5);
}

#[test]
fn a_wave_is_bought_with_spills_only_on_request() {
    let body = kernel(&(loads(26) + &stores(26)));
    let (_, plain) = allocate("gfx900", &body, Options::default());
    assert_eq!((plain.occupancy, plain.spills.scratch_stores), (9, 0));
    let (_, asked) = allocate("gfx900", &body, Options { occupancy: Some(10), ..Options::default() });
    assert_eq!((asked.occupancy, asked.spills.scratch_stores), (10, 3));

    let error = try_allocate(
        "gfx900",
        &body,
        Options { occupancy: Some(10), dynamic_lds: 65536, ..Options::default() },
    );
    assert!(error.unwrap_err().message.contains("65536 bytes of LDS"));
}

#[test]
fn a_wave_that_costs_one_repeat_is_taken_unasked() {
    let (address, store) = ("%2:vgpr_32 = V_XOR_B32_e32 256, %0\n", "DS_WRITE_B32_gfx9 %2, %0, 0, 0");
    let body = kernel(&format!("{address}{}{}{store}", loads(47), stores(47)));
    let (_, report) = allocate("gfx900", &body, Options::default());
    assert_eq!((report.peak_pressure.vgprs, report.occupancy, report.spills.recomputed), (49, 5, 1));

    let (_, pinned) = allocate("gfx900", &body, wishing(&[(100, Wish::Pin(Reg::vgpr(50)))]));
    assert_eq!((pinned.occupancy, pinned.spills.recomputed), (4, 0));
}

#[test]
fn the_scratch_descriptor_counts_towards_the_occupancy() {
    let defs = lines(72, |index| format!("%{}:sreg_32_xm0 = V_READLANE_B32 %0, {}", 200 + index, index % 64));
    let uses = lines(72, |index| format!("S_CMP_EQ_U32 %{}, 0", 200 + index));
    let body = kernel(&(defs + &uses + &loads(26) + &stores(26)));
    let mut function = mir::read_function(body, "gfx900", "").unwrap();
    function.info.scratch_rsrc_reg = Some(Reg::new(File::Sgpr, 96, 4));
    let (name, place) = ("privateSegmentWaveByteOffset".into(), ArgumentPlace::Reg(Reg::sgpr(5)));
    function.info.arguments.push(Argument { name, place, mask: None });
    let mut module = Module::from(function);
    let report = lower(&mut module, &Options { occupancy: Some(10), ..Options::default() }).unwrap();
    let (report, descriptor) = (&report.functions[0], module.functions[0].info.scratch_rsrc_reg.unwrap());
    assert!(report.spills.scratch_stores > 0);
    assert_eq!((report.occupancy, report.registers.sgprs), (10, descriptor.end()));
}

#[test]
fn a_requested_step_is_all_for_values_if_nothing_is_needed_on_standby() {
    let mut function = mir::read_function(kernel(&(loads(23) + &stores(23))), "gfx908", "").unwrap();
    function.info.vgpr_for_agpr_copy = Some(Reg::vgpr(127));
    function.info.scratch_rsrc_reg = Some(Reg::new(File::Sgpr, 96, 4));
    let options = Options { occupancy: Some(10), ..wishing(&[(1, Wish::Pin(Reg::sgpr(73)))]) };
    let report = lower(&mut Module::from(function), &options).unwrap().functions.remove(0);
    assert_eq!((report.occupancy, report.registers.vgprs, report.registers.agprs), (10, 24, 0));
}

#[test]
fn the_vgpr_that_relays_agpr_copies_counts_towards_the_occupancy() {
    let before = "%2:agpr_32 = V_ACCVGPR_WRITE_B32_e64 1\n%3:agpr_32 = COPY %1\n";
    let after = "%4:vgpr_32 = V_ACCVGPR_READ_B32_e64 %2\n%5:vgpr_32 = V_ACCVGPR_READ_B32_e64 %3\n\
                 DS_WRITE_B32_gfx9 %4, %5, 0, 0";
    let body = kernel(&format!("{before}{}{}{after}", loads(23), stores(23)));
    let mut function = mir::read_function(body, "gfx908", "").unwrap();
    function.info.vgpr_for_agpr_copy = Some(Reg::vgpr(127));
    for (occupancy, waves) in [(None, 9), (Some(10), 10)] {
        let mut module = Module::from(function.clone());
        let report = lower(&mut module, &Options { occupancy, ..Options::default() }).unwrap();
        let (report, relay) = (&report.functions[0], module.functions[0].info.vgpr_for_agpr_copy.unwrap());
        assert_eq!((report.occupancy, report.registers.vgprs), (waves, relay.end()));
    }
}

#[test]
fn denied_spills_are_errors() {
    let body = kernel(&(loads(12) + &stores(12)));
    assert!(try_allocate("gfx900", &body, Options { deny: Deny::LoopSpills, ..with_vgprs(10) }).is_ok());
    let error = try_allocate("gfx900", &body, Options { deny: Deny::Spills, ..with_vgprs(10) }).unwrap_err();
    assert!(error.message.contains("6 dwords of scratch"), "{error}");
}

fn wishing(wishes: &[(usize, Wish)]) -> Options {
    let directive =
        |&(value, wish): &(usize, Wish)| Directive { function: None, value: VReg::new(value), wish };
    Options { directives: wishes.iter().map(directive).collect(), ..Options::default() }
}

#[test]
fn pins_and_hints_are_followed() {
    let body = kernel(&(loads(3) + &stores(3)));
    let wishes =
        [(100, Wish::Pin(Reg::vgpr(40))), (101, Wish::Hint(Reg::vgpr(9))), (102, Wish::PinFile(File::Agpr))];
    let (text, _) = allocate("gfx90a", &body, wishing(&wishes));
    for result in [
        "$vgpr40 = DS_READ_B32_gfx9 $vgpr0, 0,",
        "$vgpr9 = DS_READ_B32_gfx9 $vgpr0, 4,",
        "$agpr0 = DS_READ_B32_gfx9 $vgpr0, 8,",
    ] {
        assert!(text.contains(result), "{text}");
    }

    let clash = wishing(&[(100, Wish::Pin(Reg::vgpr(4))), (101, Wish::Pin(Reg::vgpr(4)))]);
    assert!(try_allocate("gfx90a", &body, clash).unwrap_err().message.contains("%101 can't be in v4"));
    assert!(try_allocate("gfx90a", &body, wishing(&[(1, Wish::PinFile(File::Vgpr))])).is_err());
}

#[test]
fn an_anti_hint_keeps_two_values_apart() {
    let one_by_one = lines(2, |index| {
        format!("%{0}:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0\nDS_WRITE_B32_gfx9 %0, %{0}, 0, 0", 100 + index)
    });
    // A callee packs tightly, so the two would share a register.
    let body = kernel(&one_by_one).replace("S_ENDPGM 0", "SI_RETURN");
    assert_eq!(allocate("gfx900", &body, Options::default()).1.registers.vgprs, 2);
    assert_eq!(
        allocate("gfx900", &body, wishing(&[(101, Wish::AntiHint(VReg::new(100)))])).1.registers.vgprs,
        3
    );
}

#[test]
fn a_debug_value_follows_a_reload() {
    let debug = "DBG_VALUE %111, $noreg, !1, !DIExpression()\n";
    let (text, _) = allocate(
        "gfx900",
        &kernel(
            &(loads(12)
                + debug
                + &loads(6).replace("%1", "%2")
                + &stores(6).replace("%1", "%2")
                + &stores(12)),
        ),
        with_vgprs(10),
    );
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let last = lines.iter().rposition(|line| line.starts_with("DBG_VALUE")).unwrap();
    let (reloaded, _) =
        lines[last - 1].split_once(" = SI_SPILL_V32_RESTORE").unwrap_or_else(|| panic!("{text}"));
    assert!(lines[last].contains(&format!("{reloaded},")), "{text}");
}

#[test]
fn the_trace_blames_each_spill_on_a_point_that_overflows() {
    let (_, report) =
        allocate("gfx900", &kernel(&(loads(12) + &stores(12))), Options { explain: true, ..with_vgprs(10) });
    let trace = report.trace.unwrap();
    let spills: Vec<_> =
        trace.events.iter().filter(|event| event.action == Action::Spill(Storage::Scratch)).collect();
    assert_eq!(spills.len(), 3);
    for event in spills {
        assert!(
            matches!(event.cause, Cause::Pressure(point) if trace.pressure[point as usize].vgprs > 10),
            "{event:?}"
        );
    }
    assert_eq!(trace.overhead.bound.vgprs, 10);
}

#[test]
fn whole_wave_registers_leave_wide_operands_an_unbroken_row() {
    // The lowest register that the code doesn't name is v2. Taking it would leave no room for two tuples.
    let body = kernel(
        "$vgpr3 = COPY %0
        DS_WRITE_B32_gfx9 %0, $vgpr3, 0, 0
        $vgpr1 = COPY %0
        DS_WRITE_B32_gfx9 %0, $vgpr1, 0, 0
        %2:sreg_64 = ENTER_STRICT_WWM -1, implicit-def $exec, implicit-def $scc, implicit $exec
        %3:vgpr_32 = V_MOV_B32_e32 %1, implicit $exec
        $exec = EXIT_STRICT_WWM %2
        %4:vreg_128 = DS_READ_B128_gfx9 %3, 0, 0
        early-clobber %5:vreg_128 = V_MQSAD_U32_U8_e64 %4.sub0_sub1, %4.sub0, %4, 0, implicit $exec
        DS_WRITE_B128_gfx9 %5.sub0, %5, 0, 0",
    );
    let (text, _) = allocate("gfx900", &body, with_vgprs(9));
    assert!(text.contains("$vgpr8 = V_MOV_B32_e32"), "{text}");
}
