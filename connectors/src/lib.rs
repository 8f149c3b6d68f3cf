//! Arrow to and from other systems: databases in [`db`], file stores in [`store`].
//!
//! This crate is a part of sqarrow and has no stable interface. Programs embed `sqarrow-engine`.

mod cancel;
pub mod db;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
pub mod hbase;
pub mod hive;
mod mainframe;
mod mysql;
pub mod names;
mod odbc;
mod oracle;
mod postgres;
mod registry;
mod secret;
mod security;
mod sqlite;
mod sqlserver;
pub mod store;
mod thrift;
mod trino;

pub use cancel::finish_cancelling;
pub use error::{ColumnAtFault, Error, ErrorKind, Result, Violation};
pub use registry::{database_file, is_database_url, redact, without_password};
pub use secret::{Secret, exposed};
pub use security::{Keytab, channel};
pub use sqarrow_formats::text::shorten;
