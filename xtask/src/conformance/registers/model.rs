//! Questions about indices, registers, classes and masks.

use amdgpu_regs::{ClassId, Reg, SubReg, Tables, Target};
use anyhow::Result;

use super::{HSA, Mode, Quiz, feature_names};

pub(super) fn ask(quiz: &mut Quiz) -> Result<String> {
    let mode = Mode::new(HSA, "gfx942", "")?;
    let target = &mode.target;
    quiz.select(&mode);
    let mut processors: Vec<_> = Tables::builtin().processors().collect();
    processors.sort_unstable();
    quiz.ask("processors").all(processors);
    quiz.ask("features").all(feature_names(Tables::builtin().features()));

    let regs: Vec<Reg> = target.regs().collect();
    let counts = [SubReg::all().len(), regs.len(), target.classes().len(), target.masks().len()];
    quiz.ask("counts").all(counts);
    indices(quiz);
    registers(quiz, target, &regs);
    for id in target.classes() {
        class(quiz, target, id, &regs);
    }
    matching_classes(quiz, target);
    for id in target.masks() {
        let preserved = places(&regs, |reg| target.mask_lists(id, reg));
        quiz.ask(format_args!("mask {}", id.0)).one(target.mask_name(id)).all(preserved);
    }
    // One processor for each answer to: wave32? aligned tuples? AGPRs?
    for cpu in ["gfx900", "gfx908", "gfx90a", "gfx1100", "gfx1250"] {
        let mode = Mode::new(HSA, cpu, "")?;
        quiz.select(&mode);
        quiz.ask("dwarf").all(regs.iter().map(|&reg| mode.target.dwarf_number(reg).map_or(-1, i32::from)));
        classes_by_width(quiz, &mode.target);
    }
    let [indices, regs, classes, masks] = counts;
    Ok(format!("{indices} indices, {regs} registers, {classes} classes, {masks} masks"))
}

fn places(regs: &[Reg], has: impl Fn(Reg) -> bool) -> impl Iterator<Item = usize> {
    (0..regs.len()).filter(move |&place| has(regs[place]))
}

fn indices(quiz: &mut Quiz) {
    for index in SubReg::all() {
        let parts = SubReg::all().filter(|inner| inner.halves() < index.halves());
        quiz.ask(format_args!("index {}", index.number()))
            .one(index)
            .all([index.first_half() * 16, index.halves() * 16])
            .one(index.lane_mask().0)
            .all(parts.filter_map(|inner| index.compose(inner)).map(SubReg::number));
    }
}

fn registers(quiz: &mut Quiz, target: &Target, regs: &[Reg]) {
    for &reg in regs {
        let has_part = |&index: &SubReg| reg.sub(index).is_some_and(|part| part != reg && part.is_named());
        quiz.ask(format_args!("register {}", reg.mir_name()))
            .all(target.common_encoding(reg))
            .classes([target.base_class(reg)])
            .one(u8::from(target.is_constant(reg)))
            .all(SubReg::all().filter(has_part).map(SubReg::number));
        // LLVM leaves unnamed what no instruction can use.
        if (!reg.is_hi16() || reg.is_vgpr()) && reg.dword(0) != Reg::SGPR_NULL_HI {
            quiz.ask(format_args!("asm {}", reg.mir_name())).one(reg);
        }
    }
    quiz.dwords = regs.iter().copied().enumerate().filter(|(_, reg)| reg.halves() == 2).collect();
    let first = quiz.dwords[0].0;
    quiz.ask(format!("dwords {first} {}", first + quiz.dwords.len()));
}

fn class(quiz: &mut Quiz, target: &Target, id: ClassId, regs: &[Reg]) {
    let (class, number) = (target.class(id), id.0);
    quiz.ask(format_args!("class {number}"))
        .one(target.class_name(id))
        .all([
            class.bits(),
            class.ts_flags().into(),
            class.is_allocatable().into(),
            class.members().count() as u16,
        ])
        .classes([target.allocatable_class(id), Some(target.cross_copy_class(id))])
        .all(places(regs, |reg| class.contains(reg)));
    quiz.ask(format_args!("subclasses {number}")).classes(target.subclasses(id).map(Some));
    quiz.ask(format_args!("common {number}"))
        .classes(target.classes().map(|other| target.common_subclass(id, other)));
    quiz.ask(format_args!("with-part {number}"))
        .classes(SubReg::all().map(|sub| target.subclass_with_sub_reg(id, sub)));
    quiz.ask(format_args!("part-class {number}"))
        .classes(SubReg::all().map(|sub| target.sub_reg_class(id, sub)));
}

fn declared(target: &Target) -> impl Iterator<Item = ClassId> {
    target.classes().filter(|&id| !target.class(id).is_synthesised())
}

fn matching_classes(quiz: &mut Quiz, target: &Target) {
    for sub in SubReg::all() {
        let parts: Vec<_> =
            declared(target).filter(|&part| target.class(part).bits() == sub.halves() * 16).collect();
        let numbers: String = parts.iter().map(|part| format!(" {}", part.0)).collect();
        for whole in declared(target).filter(|&whole| target.subclass_with_sub_reg(whole, sub).is_some()) {
            quiz.ask(format_args!("matching {} {}{numbers}", whole.0, sub.number()))
                .classes(parts.iter().map(|&part| target.matching_super_class(whole, part, sub)));
        }
    }
}

fn classes_by_width(quiz: &mut Quiz, target: &Target) {
    for bits in [1, 8].into_iter().chain((16..=1056).step_by(16)) {
        let finders = [
            Target::sgpr_class,
            Target::vgpr_class,
            Target::agpr_class,
            Target::av_class,
            Target::default_vector_class,
            Target::lo256_vgpr_class,
        ];
        quiz.ask(format_args!("width {bits}")).classes(finders.map(|find| find(target, bits)));
    }
    for id in target.classes().filter(|&id| target.class(id).bits() >= 32) {
        let finders = [
            Target::equivalent_sgpr_class,
            Target::equivalent_vgpr_class,
            Target::equivalent_agpr_class,
            Target::equivalent_av_class,
        ];
        // LLVM widens only the classes of the widths that it had first.
        let is_old_width = !matches!(target.class(id).dwords(), 7 | 9..=12);
        quiz.ask(format_args!("equivalent {}", id.0))
            .classes(finders.map(|find| find(target, id)))
            .classes([Some(if is_old_width { target.largest_legal_superclass(id) } else { id })]);
    }
}
