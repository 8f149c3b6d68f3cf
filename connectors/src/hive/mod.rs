//! Hive: its Metastore, and the program that runs its statements.

pub mod describe;
mod metastore;
mod program;
mod table;

pub use metastore::Metastore;
pub use program::{Beeline, Program, literal, quote};
pub use table::{Column, Container, Partition, Storage, Table};
