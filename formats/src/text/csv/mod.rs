//! CSV as people save it: what its bytes show of how it is written, and of its columns' types.

pub mod binary;
pub mod evidence;
pub mod header;
pub mod markers;
pub mod questions;
pub mod types;
