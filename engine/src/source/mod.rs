//! The sources: databases, increments of them, files, Hive and HBase.

mod database;
mod files;
mod hbase;
mod incremental;
mod merged;

pub use database::{LookupTable, Session, TableSource};
pub use files::FileSource;
pub use hbase::HBaseSource;
pub use incremental::IncrementalSource;
pub use merged::MergedFiles;
