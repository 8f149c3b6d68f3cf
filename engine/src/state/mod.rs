//! What runs store, each with its version: manifests, cursors and saved jobs.

pub mod cursor;
mod definition;
pub mod delivered;
pub mod evidence;
pub mod file_source;
pub mod fingerprint;
pub mod jobs;
pub mod lineage;
pub mod manifest;
mod namesakes;
mod origin;
pub mod version;

pub use definition::Definition;
pub use origin::Origin;
