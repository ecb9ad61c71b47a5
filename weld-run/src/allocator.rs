//! Tunes the system's allocator for buffers that are freed and needed again for each batch.

/// glibc would return each to the system, and fresh pages cost more than decoding does. By itself it
/// reaches these limits only after a block of the first size has been freed.
pub fn keep_freed_memory() {
    // SAFETY: any value may be set at any time, and no other thread has started.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 64 << 20);
    }
}
