//! SQL in flight: `--transform`.

mod errors;
mod json;
mod like_postgres;
mod lookups;
mod pushdown;
mod recipes;
mod row_wise;
mod text_order;
mod whole_table;

use crate::support::*;

/// The result of a query over a table, through Parquet.
#[track_caller]
fn transformed(db: &Login, flags: &str, query: &str) -> Table {
    db.import(flags).with("--transform", query).format(Parquet).succeeds().table()
}
