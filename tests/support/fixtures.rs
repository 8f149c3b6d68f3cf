//! Tables that many tests share.

use super::{Database, Engine, MariaDb, MySql, Postgres, Sqlite, Table, sorted};

/// Enough rows of [`numbered`] that the table is split, and that a reader can be held in the middle of it.
pub const MANY: usize = 30_000;

/// The table `people`: `1,ann,10`, `2,bob,null` and `3,null,30`.
pub fn people(engine: Engine) -> Database {
    Database::new(
        engine,
        "CREATE TABLE people (id int PRIMARY KEY, name varchar(20), qty int);
         INSERT INTO people VALUES (1, 'ann', 10), (2, 'bob', NULL), (3, NULL, 30)",
    )
}

/// The table `t`: a key `id` from 1 to `rows`, and a `pad` of about 200 bytes.
pub fn numbered(engine: Engine, rows: usize) -> Database {
    let (pad, analyze) = match engine {
        Postgres => ("repeat(md5(n::text), 6)", "ANALYZE t"),
        MariaDb | MySql => ("repeat(sha2(n, 256), 3)", "ANALYZE TABLE t"),
        Sqlite => ("printf('%0192d', n)", "ANALYZE t"),
    };
    let create = "CREATE TABLE t (id integer PRIMARY KEY, pad varchar(200))";
    Database::new(engine, &format!("{create}; INSERT INTO t SELECT n, {pad} FROM {}; {analyze}", engine.series(rows)))
}

/// The first column must hold each number from 1 to `rows` once.
#[track_caller]
pub fn assert_each_once(table: &Table, rows: usize) {
    let keys = sorted(table.column(0).iter().map(|key| key.parse::<usize>().unwrap()));
    let first_wrong = keys.iter().zip(1..).find(|&(&key, expected)| key != expected);
    assert_eq!(first_wrong, None, "a key is lost or repeated: (found, expected)");
    assert_eq!(keys.len(), rows, "the number of rows");
}

/// 50,000 rows on PostgreSQL with the columns and value ranges of TPC-H's `lineitem`.
pub fn lineitem() -> Database {
    Database::new(Postgres, include_str!("lineitem.sql"))
}
