//! What is stored between runs.

pub mod stored_formats;
