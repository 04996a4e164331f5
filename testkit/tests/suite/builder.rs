//! Built functions compute what plain Rust does.

#[allow(dead_code)]
#[path = "../../../amdgpu-passes/examples/collatz.rs"]
mod example;

use amdgpu_passes::builder::{Builder, Iteration, Signature, Value, array_class, element_address};
use amdgpu_passes::ir::Function;
use amdgpu_passes::isa::{OpName, op};
use amdgpu_passes::leave_ssa::leave_ssa;
use amdgpu_passes::options::Stress;
use amdgpu_passes::{Exit, Options, Result};
use amdgpu_regs::{CallingConv, ClassId, File, SubReg, Target};
use fastrand::Rng;
use testkit::executor::{Settings, StackLayout, Stage, Trace, run};
use testkit::trial::{lower, trial};

const PROCESSORS: [&str; 6] = ["gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];

fn target(processor: &str) -> Target {
    Target::new(processor, "").unwrap()
}

fn lower_and_run(function: &Function, stress: Stress) -> Trace {
    let (lowered, _) = lower(function, &Options { exit: Exit::Final, stress, ..Options::default() }).unwrap();
    run(&lowered, Stage::Lowered, &StackLayout::of(&lowered, Stage::Lowered), Settings::default()).unwrap()
}

/// The dwords that a lane stores with global stores, in order.
fn stored(trace: &Trace, lane: usize) -> Vec<u32> {
    let data = |event| (0..4).map_while(move |dword| trace.operand_value(event, 1, dword, lane));
    (0..trace.events.len()).flat_map(data).collect()
}

/// Builds a kernel that stores what `body` makes of the lane's id.
fn kernel(processor: &str, body: impl FnOnce(&mut Builder, Value) -> Result<Vec<Value>>) -> Result<Function> {
    let mut b = Builder::new("test", target(processor), Signature::kernel(8))?;
    let (arguments, id) = (b.kernel_arguments()?, b.workitem_id()?);
    let output = b.inst(op::S_LOAD_DWORDX2_IMM, &[arguments])?;
    for value in body(&mut b, id)? {
        b.effect(op::GLOBAL_STORE_DWORD_SADDR, &[id, value, output], &[])?;
    }
    b.ret(&[])?;
    b.finish()
}

fn assert_stores(function: &Function, stress: Stress, expected: impl Fn(u32) -> Vec<u32>) {
    let trace = lower_and_run(function, stress);
    for lane in 0..function.target.wave_size() {
        assert_eq!(
            stored(&trace, lane.into()),
            expected(lane.into()),
            "lane {lane} on {}",
            function.target.name()
        );
    }
}

#[test]
fn the_example_counts_collatz_sequences() {
    let counts = |lane: u32| {
        let step = |&n: &u32| (n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
        let mut counts = vec![0; 8];
        std::iter::successors(Some(lane + 1), step).for_each(|number| counts[number as usize % 8] += 1);
        counts
    };
    for processor in PROCESSORS {
        assert_stores(&example::collatz(target(processor)).unwrap(), Stress::default(), counts);
    }
}

#[test]
fn the_array_of_the_example_stays_in_its_registers() {
    let (_, report) = lower(&example::collatz(target("gfx1100")).unwrap(), &Options::default()).unwrap();
    assert!(report.registers.vgprs <= 14 && report.spills.moves <= 10, "{report:?}");
}

#[test]
fn arrays_take_constant_uniform_and_divergent_indices() {
    for processor in PROCESSORS {
        let function = kernel(processor, |b, id| {
            let mut array = b.reserve_array(13)?;
            for element in 0..16 {
                let value = b.inst(op::V_ADD_U32_e64, &[id, (4 * element).into()])?;
                array = b.write_indexed(array, element.into(), 0, value)?;
            }
            let twenty = b.copy(ClassId::SREG_32, 20.into())?;
            let three = b.copy(ClassId::SREG_32, 3.into())?;
            // A scalar instruction with a vector source gives a divergent index too.
            let own = b.inst(op::S_AND_B32, &[id, 7.into()])?;
            let changed = b.write_indexed(array, twenty, -15, 500.into())?;
            let changed = b.write_indexed(changed, own, 8, 600.into())?;
            let reads = [(array, three, 2), (changed, three, 2), (changed, own, 0), (changed, twenty, -11)];
            reads.into_iter().map(|(array, index, offset)| b.read_indexed(array, index, offset)).collect()
        });
        let own = |id: u32| if id % 8 == 5 { 500 } else { id + 4 * (id % 8) };
        let ninth = |id: u32| if id % 8 == 1 { 600 } else { id + 36 };
        assert_stores(&function.unwrap(), Stress::default(), |id| vec![id + 20, 500, own(id), ninth(id)]);
    }
}

#[test]
fn an_offset_names_a_register_only_inside_the_array() {
    assert_eq!(element_address(8, 7), (SubReg::from_channel(7, 1), 0));
    assert_eq!(element_address(8, 8), (SubReg::SUB0, 8));
    assert_eq!(element_address(8, -1), (SubReg::SUB0, -1));
    assert_eq!(array_class(&target("gfx1100"), 13), Some(ClassId::VREG_512));
    assert_eq!(array_class(&target("gfx90a"), 4), Some(ClassId::VREG_128_ALIGN2));
    assert_eq!(array_class(&target("gfx1100"), 33), None);
}

/// Phis that swap are the classic way to get leaving SSA wrong, and so is a phi that is read after its loop.
#[test]
fn phis_of_a_uniform_loop_can_swap() {
    let function = kernel("gfx1030", |b, id| {
        let [zero, seven] = [b.copy(ClassId::SREG_32, 0.into())?, b.copy(ClassId::VGPR_32, 7.into())?];
        let (entry, body, exit) = (b.current_block(), b.new_block(), b.new_block());
        b.jump(body)?;
        b.switch_to(body)?;
        let [count, x, y] = [ClassId::SREG_32, ClassId::VGPR_32, ClassId::VGPR_32].map(|class| b.phi(class));
        let next = b.inst(op::S_ADD_I32, &[count.value, 1.into()])?;
        for (phi, first, later) in [(count, zero, next), (x, id, y.value), (y, seven, x.value)] {
            b.add_incoming(phi, entry, first)?;
            b.add_incoming(phi, body, later)?;
        }
        b.branch(op::S_CMP_LT_U32, [next, 4.into()], body, exit)?;
        b.switch_to(exit)?;
        Ok(vec![x.value, y.value, count.value])
    });
    assert_stores(&function.unwrap(), Stress::default(), |id| vec![7, id, 3]);
}

#[test]
fn a_tied_source_outlives_its_instruction() {
    let mut b =
        Builder::new("callee", target("gfx1030"), Signature::with_registers(CallingConv::C, 1, 2)).unwrap();
    let [x, y, s] =
        [(File::Vgpr, 0), (File::Vgpr, 1), (File::Sgpr, 0)].map(|(file, at)| b.argument(file, at).unwrap());
    let sum = b.inst(op::V_FMAC_F32_e64, &[s, x, y]).unwrap();
    let pair = b.tuple(&[sum, y]).unwrap();
    b.ret(&[pair, x]).unwrap();
    let mut function = b.finish().unwrap();
    leave_ssa(&mut function).unwrap();
    let fmac = function.all_insts().find(|&inst| function.opcode(inst) == op::V_FMAC_F32_e64).unwrap();
    let tied = function.reg_operands(fmac).find(|reg| reg.tied_def.is_some()).unwrap();
    assert_eq!(tied.virt(), function.operands(fmac)[0].virt());
    assert_ne!(tied.virt(), y.operand().virt());
    assert_eq!(
        trial(&function, &Options::default(), Settings::default()).unwrap().runs.before.defined_share(),
        1.0
    );
}

const VARIABLES: usize = 10;

/// A structured program over a few variables, with a meaning in Rust and in machine code.
enum Statement {
    /// `v[0] = v[1] * 5 + v[2]`, in 24 bits.
    Mix([usize; 3]),
    Swap(usize, usize),
    /// Tests a bit of a variable.
    If(usize, u32, Vec<Statement>, Option<Vec<Statement>>),
    /// Runs one to four times, by the low bits of a variable.
    Repeat(usize, Vec<Statement>),
}

fn statements(rng: &mut Rng, depth: u32) -> Vec<Statement> {
    let statement = |rng: &mut Rng| {
        let [a, b, c] = [(); 3].map(|()| rng.usize(..VARIABLES));
        match rng.u32(..if depth == 0 { 4 } else { 7 }) {
            0..3 => Statement::Mix([a, b, c]),
            3 => Statement::Swap(a, b),
            4 => Statement::Repeat(a, statements(rng, depth - 1)),
            _ => Statement::If(
                a,
                1 << rng.u32(..6),
                statements(rng, depth - 1),
                rng.bool().then(|| statements(rng, depth - 1)),
            ),
        }
    };
    (0..rng.u32(1..5)).map(|_| statement(rng)).collect()
}

fn evaluate(program: &[Statement], v: &mut [u32; VARIABLES]) {
    for statement in program {
        match *statement {
            Statement::Mix([a, b, c]) => v[a] = ((v[b] & 0xff_ffff) * 5).wrapping_add(v[c]),
            Statement::Swap(a, b) => v.swap(a, b),
            Statement::If(a, bit, ref then, _) if v[a] & bit != 0 => evaluate(then, v),
            Statement::If(.., ref otherwise) => evaluate(otherwise.as_deref().unwrap_or(&[]), v),
            Statement::Repeat(a, ref body) => (0..=v[a] & 3).for_each(|_| evaluate(body, v)),
        }
    }
}

/// The last of the values counts the passes that are left in the innermost loop.
fn build(
    b: &mut Builder,
    program: &[Statement],
    mut v: [Value; VARIABLES + 1],
) -> Result<[Value; VARIABLES + 1]> {
    for statement in program {
        match *statement {
            Statement::Mix([a, x, y]) => v[a] = b.inst(op::V_MAD_U32_U24_e64, &[v[x], 5.into(), v[y]])?,
            Statement::Swap(x, y) => v.swap(x, y),
            Statement::If(a, bit, ref then, ref otherwise) => {
                let bit = b.inst(op::V_AND_B32_e64, &[v[a], i64::from(bit).into()])?;
                let set = b.inst(op::V_CMP_NE_U32_e64, &[bit, 0.into()])?;
                v = match otherwise {
                    Some(otherwise) => b.if_else(set, |b| build(b, then, v), |b| build(b, otherwise, v))?,
                    None => b.if_then(set, v, |b| build(b, then, v))?,
                };
            }
            Statement::Repeat(a, ref body) => {
                let outer = v[VARIABLES];
                v[VARIABLES] = b.inst(op::V_AND_B32_e64, &[v[a], 3.into()])?;
                v = b.repeat(v, |b, v| {
                    let mut values = build(b, body, v)?;
                    values[VARIABLES] = b.inst(op::V_ADD_U32_e64, &[v[VARIABLES], (-1).into()])?;
                    Ok(Iteration { values, done: b.inst(op::V_CMP_EQ_U32_e64, &[v[VARIABLES], 0.into()])? })
                })?;
                v[VARIABLES] = outer;
            }
        }
    }
    Ok(v)
}

#[test]
fn random_divergent_programs_compute_what_rust_does() {
    for seed in 0..60 {
        let program = statements(&mut Rng::with_seed(seed), 3);
        let function = kernel(PROCESSORS[seed as usize % PROCESSORS.len()], |b, id| {
            let mut values = [id; VARIABLES + 1];
            for (index, value) in (0..).zip(&mut values) {
                *value = b.inst(op::V_MAD_U32_U24_e64, &[id, (2 * index + 1).into(), index.into()])?;
            }
            Ok(build(b, &program, values)?[..VARIABLES].to_vec())
        });
        assert_stores(
            &function.unwrap(),
            Stress { vgprs: (seed % 5 < 2).then_some(8), ..Stress::default() },
            |id| {
                let mut values = std::array::from_fn(|index| id * (2 * index as u32 + 1) + index as u32);
                evaluate(&program, &mut values);
                values.to_vec()
            },
        );
    }
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    type Mistake = fn(&mut Builder, Value) -> Result<Value>;
    let mistakes: [(&str, Mistake); 11] = [
        ("1 results and 2 sources, not 1 and 1", |b, id| b.inst(op::V_XOR_B32_e64, &[id])),
        ("has 2 results, not 1", |b, id| b.inst(op::V_ADD_CO_U32_e64, &[id, id])),
        ("needs 64 bits, not 32, as src1", |b, id| b.inst(op::V_LSHRREV_B64_e64, &[id, id])),
        ("does not exist on gfx1030", |b, id| b.inst(op::V_MFMA_F32_4X4X1F32_e64, &[id, id, id])),
        ("takes no constant as sbase", |b, _| b.inst(op::S_LOAD_DWORD_IMM, &[4.into()])),
        ("no field called dmask", |b, id| {
            b.inst_with(op::V_NOT_B32_e64, &[id], &[(OpName::dmask, 1)]).map(|[v]| v)
        }),
        ("must be a lane mask", |b, id| b.if_then(id, [id], |_| Ok([id])).map(|[v]| v)),
        ("1 dwords have no part of 1 at 1", |b, id| b.part(id, 1, 1)),
        ("comes after the end", |b, id| b.ret(&[]).map(|()| id)),
        ("is not defined on every path", |b, id| {
            let (some, mut leaked) = (b.inst(op::V_CMP_LT_U32_e64, &[id, 3.into()])?, id);
            b.if_then(some, [], |b| {
                b.inst(op::V_NOT_B32_e64, &[id]).map(|value| leaked = value).map(|()| [])
            })?;
            Ok(leaked)
        }),
        ("needs one value for the edge", |b, _| {
            let next = b.new_block();
            b.jump(next)?;
            b.switch_to(next).map(|()| b.phi(ClassId::VGPR_32).value)
        }),
    ];
    for (cause, mistake) in mistakes {
        let error = kernel("gfx1030", |b, id| Ok(vec![mistake(b, id)?])).unwrap_err();
        assert!(error.message.contains(cause), "`{error}` lacks `{cause}`");
    }
}
