//! `sqarrow export`. Unless a test says otherwise, the files are in `in` and the table is `t`.

mod all_or_nothing;
mod bad_records;
mod children;
mod columns;
mod counts;
mod create_like;
mod create_table;
mod csv;
mod deadlocks;
mod foreign_keys;
pub mod harness;
mod interruptions;
mod other_writers;
mod paths;
mod procedures;
mod random_tables;
mod rejects;
mod replacing;
mod reporting;
mod round_trips;
mod routes;
mod sequences;
mod statements;
mod text;
mod together;
mod transforms;
mod updates;
