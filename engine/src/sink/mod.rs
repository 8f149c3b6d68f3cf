//! The sinks: directories, Hive tables on top of them, HBase and databases.

mod database;
mod files;
mod hbase;
mod hive;

pub use database::DatabaseSink;
pub use files::{FileSink, SharedRun};
pub use hbase::HBaseSink;
pub use hive::{HiveSink, TableLoad};
