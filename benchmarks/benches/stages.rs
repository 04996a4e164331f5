//! Times each stage on what the stage before it gave, in instructions per second.
//!
//! `BENCH_MIR=FILE cargo bench -p benchmarks` takes the last function of another file than the example.

use amdgpu_passes::ir::{Function, Module};
use amdgpu_passes::mir::{self, ReadOptions, Source, WriteOptions};
use amdgpu_passes::pipeline::PASSES;
use amdgpu_passes::{Options, check, regalloc};
use criterion::measurement::WallTime;
use criterion::{BatchSize, BenchmarkGroup, Criterion, Throughput};
use std::hint::black_box;

type Group<'a> = BenchmarkGroup<'a, WallTime>;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let text = match std::env::var_os("BENCH_MIR") {
        Some(path) => std::fs::read_to_string(path).expect("BENCH_MIR names a readable file"),
        None => include_str!("../../examples/matmul.mir").to_owned(),
    };
    let source = Source::from(text);
    from_the_cut(criterion.benchmark_group("roomy"), &source, &Options::default());
    let mut tight = Options::default();
    tight.stress.vgprs = Some(48);
    tight.stress.agprs = Some(0);
    from_the_cut(criterion.benchmark_group("spilling"), &source, &tight);
    before_the_cut(criterion.benchmark_group("early"));
    criterion.final_summary();
}

fn count_instructions(group: &mut Group, function: &Function) {
    group.throughput(Throughput::Elements(function.all_insts().count() as u64));
}

/// Times `pass` on copies of `function`, and then applies it.
fn time(group: &mut Group, name: &str, function: &mut Function, pass: impl Fn(&mut Function)) {
    group.bench_function(name, |bencher| {
        bencher.iter_batched_ref(|| function.clone(), &pass, BatchSize::LargeInput)
    });
    pass(function);
}

fn time_passes(group: &mut Group, names: &[&str], function: &mut Function) {
    for &name in names {
        let (_, pass) = PASSES.iter().find(|(known, _)| *known == name).expect("a pass has this name");
        time(group, name, function, |function| pass(function).unwrap());
    }
}

fn from_the_cut(mut group: Group, source: &Source, options: &Options) {
    let read = || mir::read(source, &ReadOptions::default()).unwrap();
    let mut module = read();
    let before = module.functions.pop().expect("the file has a function");
    count_instructions(&mut group, &before);
    group.bench_function("read", |bencher| bencher.iter_with_large_drop(read));

    let mut function = before.clone();
    time(&mut group, "allocate", &mut function, |function| {
        drop(regalloc::allocate(function, options).unwrap())
    });
    let prove =
        || check::check(&before, &function, &check::Options { same_ids: true }).into_result().unwrap();
    group.bench_function("check", |bencher| bencher.iter(prove));
    time_passes(&mut group, &["share-slots", "clean-up", "lower-frames"], &mut function);

    let module = Module { functions: vec![function.clone()], ..module };
    let write =
        || mir::write_pieces(&module, &WriteOptions::default(), |piece| _ = black_box(piece)).unwrap();
    group.bench_function("write", |bencher| bencher.iter(write));
    time_passes(&mut group, &["lower-copies", "late-branch-lowering"], &mut function);
}

/// The passes that need SSA form, on a chain of 500 steps that each give them work.
fn before_the_cut(mut group: Group) {
    let chain = |first: &str, step: &str| {
        let link = |at: u32| step.replace("NEXT", &(at + 1).to_string()).replace("THIS", &at.to_string());
        let steps: String = (0..500).map(link).collect();
        mir::read_function(format!("{first}\n{steps}S_ENDPGM 0, implicit %x500"), "gfx900", "").unwrap()
    };
    let mut generic = chain(
        "liveins: $vgpr0\n%x0:_(s32) = COPY $vgpr0",
        "%cTHIS:_(s32) = G_CONSTANT i32 THIS\n%dTHIS:_(s32) = G_ADD %cTHIS, %cTHIS\n%xNEXT:_(s32) = G_XOR %xTHIS, %dTHIS\n",
    );
    count_instructions(&mut group, &generic);
    time_passes(&mut group, &["simplify"], &mut generic);

    let mut selected = chain(
        "liveins: $vgpr0\n%v:vgpr_32 = COPY $vgpr0\n%x0:sreg_32 = COPY %v",
        "%pTHIS:sreg_64 = REG_SEQUENCE %xTHIS, %subreg.sub0, %xTHIS, %subreg.sub1
         %xNEXT:sreg_32 = S_XOR_B32 %pTHIS.sub1, THIS, implicit-def dead $scc\n",
    );
    count_instructions(&mut group, &selected);
    time_passes(&mut group, &["legalize", "leave-ssa"], &mut selected);
}
