//! The time of one query. Each benchmark cycles through varied inputs, so that none is folded away.

use std::hint::black_box;
use std::time::Instant;

use amdgpu_regs::{Budget, CallingConv, ClassId, Reg, Request, Roles, SubReg, Target};

const ROUNDS: u32 = 200;
const CALLS: usize = 20_000;

/// Prints the time of a call in the fastest round, which is the one that other programs disturbed least.
fn each<T: Copy, R>(name: &str, inputs: [T; 8], mut query: impl FnMut(T) -> R) {
    let round = |_| {
        let start = Instant::now();
        for call in 0..CALLS {
            black_box(query(black_box(inputs[call % inputs.len()])));
        }
        start.elapsed()
    };
    let fastest = (0..ROUNDS).map(round).min().unwrap_or_default();
    println!("{name:24} {:7.1} ns", fastest.as_secs_f64() * 1e9 / CALLS as f64);
}

fn main() {
    let target = black_box(Target::new("gfx942", "").unwrap());
    let request = Request::new(CallingConv::Kernel);
    let budget = black_box(Budget::new(&target, &request));
    let reserved = budget.reserved(&Roles::default());

    let reg_names =
        ["vgpr7", "exec", "sgpr4_sgpr5", "vgpr120", "vcc", "agpr0_agpr1_agpr2_agpr3", "scc", "sgpr33"];
    let regs = reg_names.map(|name| Reg::from_mir_name(name.as_bytes()).unwrap());
    let class_names =
        ["vgpr_32", "sreg_32", "vreg_64_align2", "sreg_64", "av_32", "sgpr_128", "vs_32", "vreg_128"];
    let classes = class_names.map(|name| target.class_by_mir_name(name.as_bytes()).unwrap());
    let counts = [24, 40, 64, 65, 96, 128, 200, 256];

    each("overlaps", regs, |reg| reg.overlaps(regs[2]));
    each("sub", regs, |reg| reg.sub(SubReg::SUB1));
    each("class contains", regs, |reg| target.class(black_box(ClassId::VS_32)).contains(reg));
    each("is reserved", regs, |reg| reserved.overlaps(reg));
    each("encoding", regs, |reg| target.encoding(reg));
    each("base class", regs, |reg| target.base_class(reg));
    each("class for width", counts, |bits| target.vgpr_class(bits));
    each("is subclass", classes, |id| target.is_subclass(id, black_box(ClassId::VS_32)));
    each("common subclass", classes, |id| target.common_subclass(id, black_box(ClassId::AV_32)));
    each("waves for VGPRs", counts, |count| target.waves_with_vector_regs(count));
    each("occupancy", counts, |count| budget.occupancy(48, count, 0));
    each("register by name", reg_names, |name| Reg::from_mir_name(name.as_bytes()));
    each("class by name", class_names, |name| target.class_by_mir_name(name.as_bytes()));
    each("budget and reserved set", [request; 8], |request| {
        Budget::new(&target, &request).reserved(&Roles::default())
    });
}
