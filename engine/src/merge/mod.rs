//! Merging: finding the rows of old files that newer ones replace, and writing those files again without them.

mod changes;
mod described;
mod rewrite;
mod tool;

pub use changes::{Changes, Policy};
pub use rewrite::{Old, Rewriter};
pub use tool::Merge;
