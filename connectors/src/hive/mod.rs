//! Hive: its Metastore, its types and layouts, and the program that runs its statements.

pub mod compatibility;
pub mod describe;
mod metastore;
mod name;
pub mod partition_path;
mod program;
pub mod staging_table;
pub mod storage;
mod table;
pub mod types;

pub use metastore::Metastore;
pub use name::Name;
pub use program::{Beeline, Program, literal, quote};
pub use table::{Column, Container, Partition, Storage, Table};
