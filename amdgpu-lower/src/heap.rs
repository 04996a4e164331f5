//! Asks Linux to back the heap with huge pages.
//!
//! A run is so short that its page faults are a quarter of its time. One huge page costs as much as
//! about 35 small ones and stands for 512, and even the smallest input touches more than 35.
//! mimalloc, which also takes huge pages, lost as much on small kernels as it won on large ones.

/// Changes only the speed, and may do nothing. What was allocated before stays on small pages.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn use_huge_pages() {
    use rustix::mm::{Advice, madvise};
    use std::hint::black_box;

    const HUGE_PAGE: usize = 2 << 20;
    const BYTES: usize = 15 * HUGE_PAGE;

    // Once glibc has freed a mapped block (of up to 32 MiB), it serves smaller ones from its heap,
    // and keeps them when they are freed.
    drop(black_box(Vec::<u8>::with_capacity(BYTES + HUGE_PAGE / 2)));
    let mut block = black_box(Vec::<u8>::with_capacity(BYTES));
    let padding = HUGE_PAGE - block.as_ptr().addr() % HUGE_PAGE;
    let pages = &mut block.spare_capacity_mut()[padding..][..BYTES - HUGE_PAGE];
    // SAFETY: the range is borrowed exclusively, and this advice changes neither its contents nor its
    // mapping. No library offers the call on a slice.
    #[allow(unsafe_code)]
    let _ = unsafe { madvise(pages.as_mut_ptr().cast(), pages.len(), Advice::LinuxHugepage) };
    // Keeping the padding makes the next allocation start on a huge page.
    block.shrink_to(padding);
    std::mem::forget(black_box(block));
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn use_huge_pages() {}
