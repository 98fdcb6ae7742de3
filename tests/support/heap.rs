//! The tests' allocator, which counts each thread's allocations and can refuse large ones.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static LARGEST: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// How many allocations this thread has made.
pub fn allocations() -> usize {
    ALLOCATIONS.get()
}

/// Runs `test` as if on a host that has no room for an allocation of more than `bytes`.
pub fn with_largest_allocation(bytes: usize, test: impl FnOnce()) {
    LARGEST.set(bytes);
    test();
    LARGEST.set(usize::MAX);
}

struct Heap;

// SAFETY: it either fails or passes the request on to the system's allocator.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // The simulator shares this heap, where a real driver has its own.
        if !warpkit_sim::is_launching() {
            ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        }
        if layout.size() > LARGEST.get() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promises hold for `System` too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static HEAP: Heap = Heap;
