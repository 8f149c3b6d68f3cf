//! The sinks: directories, Hive tables on top of them, single files and standard output, HBase and databases.

mod database;
mod files;
mod hbase;
mod hive;
mod stream;

pub use database::DatabaseSink;
pub use files::{FileSink, SharedRun};
pub use hbase::HBaseSink;
pub use hive::{HiveSink, TableLoad};
pub use stream::StreamSink;
