//! Software prefetch on the host.

const CACHE_LINE_BYTES: usize = 64;

/// Starts to bring `words` into the CPU's cache.
pub fn prefetch(words: &[u32]) {
    for word in words.iter().step_by(CACHE_LINE_BYTES / size_of::<u32>()).chain(words.last()) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 CPU has the instruction, and it changes nothing that a program can see.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(std::ptr::from_ref(word).cast())
        };
        // A load does the same, though the CPU can run only so far ahead of it.
        #[cfg(not(target_arch = "x86_64"))]
        std::hint::black_box(*word);
    }
}
