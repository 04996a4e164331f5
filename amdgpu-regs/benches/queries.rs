//! The time of one query. Each benchmark cycles through varied inputs, so that none is folded away.

use std::hint::black_box;

use amdgpu_regs::{Budget, CallingConv, ClassId, Reg, Request, Roles, SubReg, Target};
use criterion::Criterion;

fn each<T: Copy, R>(criterion: &mut Criterion, name: &str, inputs: [T; 8], mut query: impl FnMut(T) -> R) {
    let mut next = 0;
    criterion.bench_function(name, |bencher| {
        bencher.iter(|| {
            next += 1;
            query(black_box(inputs[next % 8]))
        });
    });
}

fn main() {
    let criterion = &mut Criterion::default().configure_from_args();
    let target = black_box(Target::new("gfx942", "").unwrap());
    let request = Request::new(CallingConv::Kernel);
    let budget = black_box(Budget::new(&target, &request));
    let reserved = budget.reserved(&Roles::default());

    let reg_names = ["vgpr7", "exec", "sgpr4_sgpr5", "vgpr120", "vcc", "agpr0_agpr1_agpr2_agpr3", "scc", "sgpr33"];
    let regs = reg_names.map(|name| Reg::from_mir_name(name.as_bytes()).unwrap());
    let class_names = ["vgpr_32", "sreg_32", "vreg_64_align2", "sreg_64", "av_32", "sgpr_128", "vs_32", "vreg_128"];
    let classes = class_names.map(|name| target.class_by_mir_name(name.as_bytes()).unwrap());
    let counts = [24, 40, 64, 65, 96, 128, 200, 256];

    each(criterion, "overlaps", regs, |reg| reg.overlaps(regs[2]));
    each(criterion, "sub", regs, |reg| reg.sub(SubReg::SUB1));
    each(criterion, "class contains", regs, |reg| target.class(black_box(ClassId::VS_32)).contains(reg));
    each(criterion, "is reserved", regs, |reg| reserved.overlaps(reg));
    each(criterion, "encoding", regs, |reg| target.encoding(reg));
    each(criterion, "base class", regs, |reg| target.base_class(reg));
    each(criterion, "class for width", counts, |bits| target.vgpr_class(bits));
    each(criterion, "is subclass", classes, |id| target.is_subclass(id, black_box(ClassId::VS_32)));
    each(criterion, "common subclass", classes, |id| target.common_subclass(id, black_box(ClassId::AV_32)));
    each(criterion, "waves for VGPRs", counts, |count| target.waves_with_vector_regs(count));
    each(criterion, "occupancy", counts, |count| budget.occupancy(48, count, 0));
    each(criterion, "register by name", reg_names, |name| Reg::from_mir_name(name.as_bytes()));
    each(criterion, "class by name", class_names, |name| target.class_by_mir_name(name.as_bytes()));
    each(criterion, "budget and reserved set", [request; 8], |request| {
        Budget::new(&target, &request).reserved(&Roles::default())
    });
    criterion.final_summary();
}
