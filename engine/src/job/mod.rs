//! What a run is to do, as plain data: a [`Transfer`], and the library's jobs, which lower to one.

pub mod database;
pub mod export;
pub mod hbase;
pub mod hive;
pub mod import;
pub mod increment;
mod lowering;
pub mod merge;
pub mod output;
pub mod runner;
pub mod text_input;
pub mod transfer;
pub mod type_mapping;
pub mod validation;
pub mod zone;

pub use zone::{portable_zone, zone_name};
