//! The allocator.

// One foreign call, which the crate wraps only behind a feature.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_long};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, in milliseconds.
const PURGE_DELAY: c_int = 15;

unsafe extern "C" {
    // SAFETY: this is its signature in mimalloc.h, and it checks the option's number.
    safe fn mi_option_set_default(option: c_int, value: c_long);
}

/// By default, freed memory is kept for a second. That adds a third to an export's peak, and gains no speed.
pub fn return_memory_soon() {
    mi_option_set_default(PURGE_DELAY, 10);
}
