//! Asks Linux for huge pages. That changes only the speed, and may do nothing.
//!
//! A run is so short that its page faults are a quarter of its time. One huge page costs as much as
//! about 35 small ones and stands for 512, and even the smallest input touches more than 35.

use std::ffi::c_int;
use std::hint::black_box;
use std::ops::Range;

const HUGE_PAGE: usize = 2 << 20;

/// Moves the program's code and tables into huge pages, which makes a run about a tenth shorter.
///
/// They stay so in the page cache. The first run after the program is read from disk pays some
/// milliseconds, and each later one some microseconds.
pub fn for_program() {
    // SAFETY: the linker defines both, and only their addresses are taken.
    #[allow(unsafe_code)]
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    advise(&raw const __executable_start..&raw const etext, libc::MADV_COLLAPSE);
}

/// Backs the heap with huge pages. What was allocated before stays on small ones.
///
/// mimalloc, which also takes huge pages, lost as much on small kernels as it won on large ones.
pub fn for_heap() {
    /// Only address space: a page takes memory when it is first used.
    const BYTES: usize = 384 * HUGE_PAGE;

    // glibc is to serve large blocks from its heap too, and to keep what is freed. Faulting memory in
    // again for each analysis is a tenth of the time for a huge function.
    // SAFETY: both settings are only policy, and no other thread exists yet.
    #[allow(unsafe_code)]
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, c_int::MAX);
    }
    let mut block = Vec::<u8>::new();
    if black_box(&mut block).try_reserve_exact(BYTES).is_err() {
        return;
    }
    let padding = HUGE_PAGE - block.as_ptr().addr() % HUGE_PAGE;
    let first = block.as_ptr().wrapping_add(padding);
    advise(first..first.wrapping_add(BYTES - HUGE_PAGE), libc::MADV_HUGEPAGE);
    // Keeping the padding makes the next allocation start on a huge page.
    block.shrink_to(padding);
    std::mem::forget(black_box(block));
}

fn advise(pages: Range<*const u8>, advice: c_int) {
    // SAFETY: neither advice in this file changes what memory holds, or what may be done with it.
    // No library offers them as a safe call.
    #[allow(unsafe_code)]
    unsafe {
        libc::madvise(pages.start.cast_mut().cast(), pages.end.addr() - pages.start.addr(), advice);
    }
}
