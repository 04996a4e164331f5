use std::collections::BTreeSet;

use amdgpu_regs::{File, Reg, RegSet};

#[test]
fn a_set_behaves_like_a_set_of_dwords() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut set, mut model) = (RegSet::new(), BTreeSet::new());
    for _ in 0..5000 {
        let file = File::ALL[rng.usize(..5)];
        let reg = Reg::new(file, rng.u16(..file.capacity() + 8), rng.u16(1..=100) >> rng.u16(..5) | 1);
        assert_eq!(set.contains(reg), reg.each_dword().all(|dword| model.contains(&dword)));
        assert_eq!(set.overlaps(reg), reg.each_dword().any(|dword| model.contains(&dword)));
        if rng.bool() {
            set.insert(reg);
            model.extend(reg.each_dword().filter(|dword| dword.index() < file.capacity()));
        } else {
            set.remove(reg);
            model.retain(|dword| !dword.overlaps(reg));
        }
        let in_file = || model.iter().copied().filter(|dword| dword.file() == file);
        assert!(set.iter_file(file).eq(in_file()));
        assert_eq!(
            (set.count(file), set.end(file)),
            (in_file().count() as u16, in_file().next_back().map_or(0, Reg::end))
        );
    }
}

#[test]
fn sets_combine() {
    let range = |range| RegSet::EMPTY.with_range(File::Vgpr, range);
    let (low, high) = (range(0..70), range(60..130));
    assert_eq!([low | high, low & high, low - high], [range(0..130), range(60..70), range(0..60)]);
    assert!(low.intersects(&high) && !low.is_subset(&high) && range(1..2).is_subset(&low));
    assert_eq!((!low).only(File::Vgpr), range(70..1024));
    assert_eq!(low.words(File::Vgpr)[..2], [u64::MAX, 0x3f]);
}
