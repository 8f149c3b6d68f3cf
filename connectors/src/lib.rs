//! Arrow to and from other systems: databases in [`db`], file stores in [`store`].
//!
//! This crate is a part of sqarrow and has no stable interface. Programs embed `sqarrow-engine`.

mod cancel;
pub mod db;
mod error;
pub mod hbase;
pub mod hive;
pub mod names;
mod secret;
mod security;
pub mod store;
mod thrift;

pub use cancel::finish_cancelling;
pub use db::registry::{redact, without_password};
pub use error::{ColumnAtFault, Error, ErrorKind, Result, Violation, shorten};
pub use secret::{Secret, exposed};
pub use security::{Keytab, channel};
