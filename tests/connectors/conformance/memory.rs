//! Memory does not grow with the result, whatever a driver would do by default.

use super::site::Site;
use crate::support::*;

/// `import` is given a number of rows of 1 KiB. Holding the larger result would take 80 MiB.
#[track_caller]
fn assert_flat(import: impl Fn(usize) -> Command) {
    let [small, large] = [8_000, 80_000].map(|rows| {
        let run = import(rows).flags("--target-dir out -m 1 --memory-limit 16M --report report.json").succeeds();
        let report = run.directory.json("report.json");
        assert_eq!(report["rows"], rows);
        assert!(report["bytes"].as_u64().unwrap() > rows as u64 * 1024);
        run.peak_memory >> 20
    });
    assert!(large <= small * 5 / 4 + 16, "{small} MiB grew to {large} MiB");
}

#[test]
fn flat_on_trino() {
    assert_flat(|rows| {
        let series = format!("UNNEST(sequence(1, {})) a(n) CROSS JOIN UNNEST(sequence(1, 100)) b(m)", rows / 100);
        let query = format!("SELECT n * 100 + m AS id, rpad(CAST(n * m AS varchar), 1024, 'x') AS body FROM {series}");
        Site::trino().command("import").with("--query", &query)
    });
}

#[cfg(feature = "odbc")]
#[test]
fn flat_through_odbc_on_postgres() {
    let site = Site::odbc(Postgres);
    // The first comes in blocks of rows, and the second a row at a time.
    for sql_type in ["varchar(1024)", "text"] {
        assert_flat(|rows| {
            let body = format!("CAST(repeat(md5(n::text), 32) AS {sql_type})");
            let query = format!("SELECT n AS id, {body} AS body FROM {}", Postgres.series(rows));
            site.command("import").with("--query", &query)
        });
    }
}

#[cfg(feature = "odbc")]
#[test]
fn flat_through_odbc_on_mariadb() {
    let site = Site::odbc(MariaDb);
    // Only a table with a key can be read in pages.
    let table = site.generate("id {key}, body varchar(1024)", "n, repeat(md5(n), 32)", 80_000);
    assert_flat(|rows| table.command("import").with("--where", &format!("id <= {rows}")));
}
