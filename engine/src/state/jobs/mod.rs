//! Saved jobs: a command line under a name, with the cursor of its increments.

mod running;
mod store;

pub use running::{RunningJob, SharedJob};
pub use store::{JobStore, SavedJob};
