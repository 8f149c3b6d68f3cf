//! `sqarrow export`. Unless a test says otherwise, the files are in `in` and the table is `t`.

mod all_or_nothing;
mod bad_records;
mod columns;
mod create_like;
mod create_table;
mod csv;
mod deadlocks;
pub mod harness;
mod interruptions;
mod other_writers;
mod paths;
mod procedures;
mod random_tables;
mod rejects;
mod reporting;
mod round_trips;
mod statements;
mod text;
mod transforms;
mod updates;
