//! Telling whether two rows are the same, when one is in a database and the other in a file of any format.
//!
//! Values are compared as [`Texts`], in the form in which they are stored. Only their hashes are sorted.

mod sort;
mod texts;

pub use sort::{Entry, Sketch, Sorter, upload};
pub use texts::{KeyRange, Rank, Texts};
