//! Arrow to and from other systems: databases in [`db`], file stores in [`store`].
//!
//! This crate is a part of sqarrow and has no stable interface. Programs embed `sqarrow-engine`.

pub mod db;
mod error;
pub mod names;
mod secret;
pub mod store;

pub use error::{Error, ErrorKind, Result};
pub use secret::Secret;
