//! Directories of files, as sources and sinks both know them: reading, layouts, merging by key, and publishing.

pub mod append;
pub mod changes;
pub mod class_name;
pub mod evolution;
pub mod hive;
pub mod jar;
pub mod key_encoder;
pub mod layout;
pub mod publish;
pub mod read;
pub mod rewrite;
pub mod shape;
pub mod target;
