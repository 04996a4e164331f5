//! Questions about generic MIR, and edits of it.

use crate::rewrites::{lines, read};
use amdgpu_passes::generic::{
    self, Float, FloatFormat, Int, LookThrough, PointerInfo, SplatElement, Ssa, Type,
};
use amdgpu_passes::ir::{Bank, Function, VReg};
use amdgpu_passes::isa::op;
use amdgpu_passes::mir::body_text;
use amdgpu_passes::regs::{ClassId, Reg};

const VALUES: &str = "
    %0:_(s32) = COPY $vgpr0
    %1:_(s32) = G_CONSTANT i32 -2
    %2:_(s32) = COPY %1
    %3:_(s32) = G_ASSERT_SEXT %2, 8
    %4:_(s8) = G_TRUNC %3
    %5:_(s128) = G_ZEXT %4
    %6:_(s64) = G_ANYEXT %4
    %7:_(s32) = G_FCONSTANT float 1.500000e+00
    %8:_(s32) = COPY %7
    %9:_(s32) = G_IMPLICIT_DEF
    %10:_(<2 x s32>) = G_BUILD_VECTOR %1, %2
    %11:_(<2 x s32>) = G_BUILD_VECTOR %9, %7
    %12:_(<2 x s32>) = G_BUILD_VECTOR %0, %0
    %13:_(s32) = G_CONSTANT i32 65536
    %14:_(<2 x s16>) = G_BUILD_VECTOR_TRUNC %13, %13
    %15:_(s32) = G_CONSTANT i32 -1
    %16:_(<2 x s32>) = G_BUILD_VECTOR %15, %9
    %17:_(<4 x s32>) = G_CONCAT_VECTORS %10, %10
    %18:_(<2 x s32>) = G_SHUFFLE_VECTOR %10, %12, shufflemask(undef, 3)
    %19:_(<2 x s32>) = G_SHUFFLE_VECTOR %10, %12, shufflemask(0, 3)
    %20:_(s32) = G_CONSTANT i32 1
    %21:_(s32) = G_SHL %20, %0
    %22:_(s32) = G_SHL %13, %0
    %23:_(s32) = G_FADD %0, %7
    %24:_(s32) = G_FMINNUM_IEEE %23, %7
    %25:_(s32) = G_FMINNUM_IEEE %0, %7
    %26:_(s32) = nnan G_FMUL %0, %0
    %27:_(s32) = G_FCONSTANT float 0x7FF4000000000000
    %28:_(p1) = G_GLOBAL_VALUE @g
    %29:_(p1) = G_ASSERT_ALIGN %28, 16
    %30:_(s64) = G_CONSTANT i64 -8
    %31:_(p1) = G_PTR_ADD %29, %30";

fn r(number: u32) -> VReg {
    VReg::from_u32(number)
}

fn with_values(test: impl FnOnce(&Ssa)) {
    test(&Ssa::new(&mut read("gfx942", VALUES)));
}

#[test]
fn types_meet_in_the_right_types() {
    let cases = [
        // The two types; their least common multiple, cover and greatest common divisor.
        ["s32", "s64", "s64", "s64", "s32"],
        ["s48", "s32", "s96", "s96", "s16"],
        ["p1", "s32", "p1", "p1", "s32"],
        ["s32", "p1", "p1", "p1", "s32"],
        ["p3", "<3 x s32>", "<3 x p3>", "<3 x p3>", "p3"],
        ["<3 x s16>", "<2 x s16>", "<6 x s16>", "<4 x s16>", "s16"],
        ["<4 x s16>", "<3 x s32>", "<12 x s16>", "<12 x s16>", "<2 x s16>"],
        ["<2 x s32>", "<3 x s8>", "<6 x s32>", "<6 x s32>", "s8"],
        ["<2 x p1>", "s64", "<2 x p1>", "<2 x p1>", "p1"],
        ["<2 x s16>", "s32", "<2 x s16>", "<2 x s16>", "<2 x s16>"],
    ];
    for case in cases {
        let [a, b, ..] = case.map(|text| text.parse::<Type>().unwrap());
        assert_eq!([a, b, a.lcm(b), a.cover(b), a.gcd(b)].map(|ty| ty.to_string()), case);
    }
    assert!(
        ["", "s0", "i32", "<0 x s8>", "<2 x s8", "s99999999999"]
            .iter()
            .all(|text| text.parse::<Type>().is_err())
    );
}

#[test]
fn definitions_are_found_behind_copies() {
    with_values(|ssa| {
        assert_eq!(ssa.origin(r(3)), Some((ssa.def(r(1)).unwrap(), r(1))));
        assert_eq!((ssa.origin_inst(r(8)), ssa.origin_reg(r(0))), (ssa.def(r(7)), Some(r(0))));
        assert_eq!(
            (ssa.origin_if(op::G_CONSTANT, r(2)), ssa.origin_if(op::G_ADD, r(2))),
            (ssa.def(r(1)), None)
        );
    });
}

#[test]
fn constants_are_found_through_what_is_allowed() {
    with_values(|ssa| {
        assert_eq!([1, 2, 7].map(|reg| ssa.i64_constant(r(reg))), [Some(-2), None, None]);
        assert_eq!(ssa.int_constant(r(1)), Some(Int::new(32, -2)));
        let found =
            |reg, through| ssa.find_int_constant(r(reg), through).map(|found| (found.value, found.reg));
        assert_eq!(found(5, LookThrough::Conversions), Some((Int::new(128, 254), r(1))));
        assert_eq!((found(6, LookThrough::Conversions), found(8, LookThrough::Conversions)), (None, None));
        assert_eq!(found(6, LookThrough::AnyExtensions), Some((Int::new(64, -2), r(1))));
        assert_eq!(
            ssa.find_constant(r(8), LookThrough::Conversions).unwrap().value,
            Int::new(32, 1.5f32.to_bits())
        );
        assert_eq!((ssa.float_constant(r(7)), ssa.float_constant(r(8))), (Float::from_f64(1.5, 32), None));
        assert_eq!(ssa.find_float_constant(r(8), LookThrough::Conversions).unwrap().reg, r(7));
    });
}

#[test]
fn splats_are_recognised() {
    with_values(|ssa| {
        assert_eq!(
            [10, 17, 14, 16, 12].map(|reg| ssa.i64_splat(r(reg))),
            [Some(-2), Some(-2), Some(0), None, None]
        );
        assert_eq!([ssa.int_splat(r(1)), ssa.int_or_splat(r(1))], [None, ssa.int_or_splat(r(10))]);
        assert_eq!(
            [true, false].map(|undef| ssa.float_splat(r(11), undef).map(|splat| splat.reg)),
            [Some(r(7)), None]
        );
        assert!(ssa.is_splat_of(r(10), -2, false) && !ssa.is_splat_of(r(10), 2, false));
        assert!(
            ssa.is_zero_vector(r(14), false)
                && ssa.is_all_ones_vector(r(16), true)
                && !ssa.is_all_ones_vector(r(16), false)
        );
        assert_eq!([14, 13, 9].map(|reg| ssa.is_zero(r(reg), true)), [true, false, true]);
        assert_eq!([15, 16, 9].map(|reg| ssa.is_all_ones(r(reg), false)), [true, false, false]);
        assert_eq!(
            [10, 12, 11].map(|reg| ssa.splat(r(reg))),
            [Some(SplatElement::Constant(-2)), Some(SplatElement::Reg(r(0))), None]
        );
        assert_eq!([18, 19].map(|reg| ssa.splat_index(ssa.def(r(reg)).unwrap())), [Some(3), None]);
        assert_eq!(
            [16, 11, 28, 12].map(|reg| ssa.is_constant(r(reg), false, false)),
            [true, false, false, false]
        );
        assert_eq!(
            [16, 11, 28, 12].map(|reg| ssa.is_constant(r(reg), true, true)),
            [true, true, true, false]
        );
        let negative =
            |reg, undef| ssa.all_constants(r(reg), undef, |value| value.is_none_or(Int::is_negative));
        assert_eq!(
            [negative(10, false), negative(16, false), negative(16, true), negative(13, true)],
            [true, false, true, false]
        );
    });
}

#[test]
fn single_operations_fold() {
    with_values(|ssa| {
        assert_eq!(ssa.fold_binary(op::G_MUL, r(5), r(5)), Some(Int::new(128, 254 * 254)));
        assert_eq!(
            (ssa.fold_binary(op::G_ADD, r(0), r(1)), ssa.fold_binary(op::G_SHL, r(1), r(13))),
            (None, None)
        );
        assert_eq!(ssa.fold_vector_binary(op::G_ADD, r(10), r(10)), Some(vec![Int::new(32, -4); 2]));
        assert_eq!(ssa.fold_float_binary(op::G_FMUL, r(7), r(8)), Float::from_f64(2.25, 32));
        assert_eq!(ssa.fold_extension(op::G_SEXT_INREG, r(13), 17), Some(Int::new(32, -65536)));
        assert_eq!(ssa.fold_int_to_float(op::G_SITOFP, Type::scalar(16), r(1)), Float::from_f64(-2.0, 16));
        assert_eq!([5, 14].map(|reg| ssa.fold_leading_zeros(r(reg))), [Some(vec![120]), Some(vec![16, 16])]);
    });
}

#[test]
fn arithmetic_agrees_with_the_host() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let [a, b] = [(); 2].map(|()| rng.i64(..) >> rng.u32(..64));
        let shift = u32::try_from(b).ok();
        let cases = [
            (op::G_SUB, Some(a.wrapping_sub(b))),
            (op::G_SDIV, a.checked_div(b)),
            (op::G_UREM, (a as u64).checked_rem(b as u64).map(|rest| rest as i64)),
            (op::G_SMULH, Some(((i128::from(a) * i128::from(b)) >> 64) as i64)),
            (op::G_ASHR, shift.and_then(|shift| a.checked_shr(shift))),
            (op::G_ROTR, Some(a.rotate_right(b as u32))),
            (op::G_SADDSAT, Some(a.saturating_add(b))),
        ];
        for (opcode, expected) in cases {
            assert_eq!(
                Int::new(64, a).binary(opcode, &Int::new(64, b)),
                expected.map(|value| Int::new(64, value)),
                "{opcode} {a} {b}"
            );
        }
        let single = |value: f32| Float { format: FloatFormat::Single, bits: value.to_bits().into() };
        assert_eq!(Float::from_int(&Int::new(200, a), true, FloatFormat::Single), single(a as f32));
        assert_eq!(
            Float::evaluate(op::G_FMUL, &[single(a as f32), single(b as f32)]),
            Some(single(a as f32 * b as f32))
        );
        let any = single(f32::from_bits(rng.u32(..) | rng.choice([0, 0x7f80_0000]).unwrap()));
        assert_eq!(Float::parse(&any.to_string()), Some(any));
    }
}

#[test]
fn some_facts_are_known_of_values_that_are_not_constant() {
    with_values(|ssa| {
        assert_eq!(
            [13, 21, 22, 1, 0].map(|reg| ssa.is_power_of_two(r(reg))),
            [true, true, false, false, false]
        );
        assert_eq!(
            [8, 23, 24, 25, 26, 27].map(|reg| ssa.is_never_nan(r(reg))),
            [true, false, true, false, true, false]
        );
        assert_eq!([0, 23, 25, 27].map(|reg| ssa.is_never_signaling_nan(r(reg))), [false, true, true, false]);
        assert_eq!([28, 29, 31].map(|reg| ssa.pointer_info(r(reg)).alignment(ssa.function())), [1, 16, 8]);
    });
    let mut function = read("gfx942", "S_ENDPGM 0");
    let slot = function.frame.new_spill_slot(4);
    assert_eq!([0, 2, 8].map(|offset| PointerInfo::Slot(slot, offset).alignment(&function)), [4, 2, 4]);
    assert!(!generic::optimizes_for_size(&function));
    function.attributes.set("minsize", "");
    assert!(generic::optimizes_for_size(&function));
    assert_eq!(
        [0, generic::TRUE_VALUE, -1].map(|value| (generic::is_true(value), generic::is_false(value))),
        [(false, true), (true, false), (false, false)]
    );
}

fn edited(text: &str, edit: impl FnOnce(&mut Ssa)) -> (Function, String) {
    let mut function = read("gfx900", text);
    edit(&mut Ssa::new(&mut function));
    let text = lines(&body_text(&function));
    (function, text)
}

#[test]
fn registers_take_the_classes_of_a_selected_instruction() {
    let body = "
        %0:sgpr(s32) = COPY $sgpr0
        %1:sgpr(s32) = COPY $sgpr1
        %2:sgpr(s32) = V_ADD_U32_e32 %0(s32), %1(s32)
        %3:vcc(s1) = G_TRUNC %2
        %4:vgpr(<3 x s32>) = G_IMPLICIT_DEF";
    let (function, text) = edited(body, |ssa| {
        assert_eq!(
            [3, 4].map(|reg| ssa.constrained_class(r(reg))),
            [Some(ClassId::SREG_64_XEXEC), Some(ClassId::VREG_96)]
        );
        let vector = ssa.new_reg(Type::scalar(32), Some(Bank::Vgpr));
        assert!(
            ssa.can_replace(r(0), r(1)) && !ssa.can_replace(r(0), vector) && !ssa.can_replace(r(4), vector)
        );
        ssa.constrain_selected(ssa.def(r(2)).unwrap()).unwrap();
        assert!(ssa.can_replace(r(1), r(0)) && !ssa.can_replace(r(0), r(1)));
        assert_eq!(ssa.constrain(r(0), ClassId::SGPR_32), r(0));
        assert!(ssa.constrain_selected(ssa.def(r(3)).unwrap()).is_err());
    });
    let expected = "%7:vgpr_32 = COPY %1(s32)\n%6:vgpr_32 = V_ADD_U32_e32 %0(s32), %7, implicit $exec\n%2:sgpr(s32) = COPY %6\n";
    assert!(text.contains(expected), "{text}");
    assert_eq!(function.vregs[r(0)].class, Some(ClassId::SGPR_32));
}

#[test]
fn an_argument_is_copied_once_and_again_if_the_copy_is_gone() {
    let (function, text) = edited("S_ENDPGM 0", |ssa| {
        let live_in = |ssa: &mut Ssa| ssa.live_in(Reg::sgpr(4), ClassId::SGPR_32, Some(Type::scalar(32)));
        let first = live_in(ssa);
        ssa.erase(ssa.def(first).unwrap());
        assert_eq!([live_in(ssa), live_in(ssa)], [first; 2]);
    });
    assert_eq!(text, "bb.0:\nliveins: $sgpr4\n%0:sgpr_32(s32) = COPY $sgpr4\nS_ENDPGM 0");
    assert_eq!(function.live_ins, [(Reg::sgpr(4), Some(r(0)))]);
}

#[test]
fn erasing_takes_the_sources_that_become_dead() {
    let body = "
        %0:_(p1) = COPY $vgpr0_vgpr1
        %1:_(s32) = G_LOAD %0 :: (volatile load (s32), addrspace 1)
        %2:_(s32) = G_LOAD %0 :: (load (s32), addrspace 1)
        %3:_(s32) = G_ADD %1, %2
        %4:_(s32) = G_MUL %3, %3";
    let (function, _) = edited(body, |ssa| {
        assert_eq!([3, 4].map(|reg| ssa.is_dead(ssa.def(r(reg)).unwrap())), [false, true]);
        let (sum, mut suspects) = (ssa.def(r(3)).unwrap(), Vec::new());
        ssa.erase_and_note_sources(ssa.def(r(4)).unwrap(), &mut suspects);
        assert!(suspects.contains(&sum) && ssa.is_dead(sum));
        ssa.erase_all(&suspects);
    });
    assert_eq!(
        function.all_insts().map(|inst| function.opcode(inst)).collect::<Vec<_>>(),
        [op::COPY, op::G_LOAD]
    );
}
