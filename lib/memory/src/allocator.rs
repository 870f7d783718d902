//! Trades some speed for memory, in a process that is short of it.
//!
//! glibc keeps freed blocks of up to 32 MB for reuse, in each thread's own arena. Copies of a network are such blocks,
//! and those that it keeps can take twice as much as those in use.
#![allow(unsafe_code)]

/// The largest block that glibc ever keeps.
pub(super) const MAX_KEPT_BYTES: f64 = (32 << 20) as f64;

/// From now on, large blocks go back to the system when they are freed. Each costs page faults when it is next used.
#[cfg(target_env = "gnu")]
pub(super) fn release_freed_blocks() {
    use std::ffi::c_int;

    const M_TRIM_THRESHOLD: c_int = -1;
    const M_MMAP_THRESHOLD: c_int = -3;
    // SAFETY: this is its declaration in malloc.h. It takes only numbers, and locks what it changes.
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    }
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
    // Fixing the first threshold also fixes this one, at a size that would trim the heap at every step.
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

/// Other allocators do so already.
#[cfg(not(target_env = "gnu"))]
pub(super) fn release_freed_blocks() {}
