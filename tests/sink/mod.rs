//! Writing: directories, tables, Hive and HBase.

mod append;
pub mod export;
mod partitions;
mod publishing;
mod replacing;
pub mod warehouse;
