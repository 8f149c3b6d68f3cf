//! What every run stands on: the file systems, the cores, the memory, its progress and its retries.

pub mod cpu;
pub mod engine;
pub mod memory;
pub mod mutex;
pub mod progress;
pub mod retry;
pub mod throttle;
