//! Reading a database: which rows, in which splits, at which moment, and by increments.

mod consistency;
mod incremental;
mod rows;
mod split_keys;
mod split_queries;
mod splits;
