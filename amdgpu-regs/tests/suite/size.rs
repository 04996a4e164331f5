use amdgpu_regs::raw::Names;
use amdgpu_regs::{Reg, RegSet, SubReg, Tables};

fn name_bytes(names: &Names) -> usize {
    names.text.len() + size_of_val(names.starts) + size_of_val(names.capitals) + size_of_val(names.slots)
}

#[test]
fn the_tables_fit_in_128_kib() {
    let (tables, registers) = (Tables::builtin(), Tables::builtin().registers);
    let names = [
        &tables.feature_names,
        &tables.processor_names,
        &tables.mask_names,
        &registers.special_names,
        &registers.class_names,
    ];
    let by_width = [&registers.index_numbers, &registers.classes_by_width, &registers.base_classes];
    let parts = [
        size_of_val(tables) + size_of_val(registers),
        names.into_iter().map(name_bytes).sum(),
        by_width.into_iter().flatten().map(|row| size_of_val(*row)).sum(),
        size_of_val(tables.implications) + size_of_val(tables.processors),
        size_of_val(tables.masks) + size_of_val(tables.conventions),
        size_of_val(registers.specials) + size_of_val(registers.indices),
        size_of_val(registers.classes) + size_of_val(registers.ranked_classes),
    ];
    let total: usize = parts.iter().sum();
    println!("{total} bytes: {parts:?}");
    // The rest is for the conditions and assembly names, which hang from these.
    assert!(total <= 126 * 1024, "{total} bytes");
}

#[test]
fn values_are_small() {
    assert_eq!(
        [size_of::<Reg>(), size_of::<Option<Reg>>(), size_of::<SubReg>(), size_of::<RegSet>()],
        [4, 4, 2, 192]
    );
}
