//! What the suite cannot ask of every connector, through ODBC.

use super::site::{Site, files};
use crate::support::*;

#[test]
fn a_data_source_is_found_by_its_name() {
    let mut site = Site::odbc(Postgres);
    let table = site.create("id {key}").insert(["7"]).name.clone();
    let attributes = site.url.trim_start_matches("odbc:").replace(['{', '}'], "").replace(';', "\n");
    let home = Directory::new();
    home.write("odbc.ini", format!("[shop]\n{}\n", attributes.replace("Server=", "Servername=")));
    for url in ["odbc:DSN=shop", "odbc:shop"] {
        site.url = url.into();
        let import = site.query(&format!("SELECT id FROM {table}"), "--verbose");
        let run = import.env("ODBCINI", home.path("odbc.ini").to_str().unwrap()).succeeds();
        assert_eq!(run.table().lines(), ["7"]);
        assert!(!run.stderr.contains(site.password.as_ref().unwrap()), "the password was shown");
    }
}

#[test]
fn a_missing_driver_is_named_and_the_password_is_not() {
    let run =
        sqarrow("list-tables --verbose --connect 'odbc:Driver={No Such};UID=etl;PWD=Hush4711'").fails(&["No Such"]);
    assert!(!run.stderr.contains("Hush4711"), "the password was shown");
}

#[test]
fn what_odbc_cannot_do_is_refused() {
    let site = Site::odbc(Postgres);
    let (table, input) = (site.create("id {key}"), files("1\n"));
    for flag in ["--resume", "--create-table"] {
        table.export(&input, flag).fails(&[flag]);
    }
    site.command("export --export-dir out --call add_one").within(&input).fails(&["--call"]);
    assert_eq!(table.lines(), [""; 0]);

    table.insert(["1", "2", "3"]);
    table.import("--consistent --split-by id -m 2").fails(&["--consistent"]);
    assert_each_once(&table.import("--consistent -m 1").succeeds().table(), 3);
}

#[test]
fn pages_of_a_key_with_two_columns_have_each_row_once() {
    // Pages end within runs of the first column, whose collation takes `a` and `A` for equal.
    let site = Site::odbc(MariaDb);
    let columns = "id int, word varchar(9) COLLATE utf8mb4_general_ci, pad varchar(200), PRIMARY KEY (word, id)";
    let table = site.generate(columns, r"n, elt(1 + n % 5, 'a', 'A', 'é', 'o''\\', 'Z'), repeat('x', 200)", MANY);
    assert_each_once(&table.read(), MANY);
}

#[test]
fn each_database_is_listed_once() {
    for site in [Site::odbc(Postgres), Site::odbc(MariaDb)] {
        let _tables = [site.create("id {key}"), site.create("id {key}")];
        let listing = site.command("list-databases").succeeds().stdout;
        assert_eq!(listing.lines().filter(|name| site.url.ends_with(&format!("={name}"))).count(), 1);
    }
}

#[test]
fn keys_that_are_not_ordered_as_their_text_are_split_and_paged() {
    let (postgres, mariadb) = (Site::odbc(Postgres), Site::odbc(MariaDb));
    let by_uuid = postgres.generate("id int, k uuid PRIMARY KEY", "n, CAST(md5(n::text) AS uuid)", MANY);
    let by_enum = mariadb.generate("id int, k enum('z', 'a', 'm'), PRIMARY KEY (k, id)", "n, 1 + n % 3", MANY);
    for (table, flags) in [(&by_uuid, "-m 3"), (&by_enum, "-m 3"), (&by_enum, "-m 1")] {
        assert_each_once(&table.import(flags).succeeds().table(), MANY);
    }
}

#[test]
fn a_silent_server_ends_an_import_an_export_and_an_eval() {
    let mut site = Site::odbc(Postgres);
    site.execute("CREATE TABLE stalls (id int CHECK (pg_sleep(60) IS NOT NULL))");
    site.url += ";socketTimeout=5";
    let import = site.query("SELECT 1 AS id FROM pg_sleep(60)", "--retries 0").fails(&["timed out", "socketTimeout"]);
    assert!(!import.directory.path("out").exists());
    site.command("export --table stalls --export-dir out --retries 0")
        .within(&files("1\n"))
        .fails(&["timed out", "socketTimeout"]);
    site.eval("INSERT INTO stalls VALUES (1)").fails(&["timed out", "may still take effect"]);
}

#[test]
fn mysqls_bits_characters_and_labels_are_exact_or_refused() {
    let site = Site::odbc(MariaDb);
    let table = site.create("w bit(8), v varchar(9) CHARSET sjis");
    table.insert(["5, X'8740'"]);
    let name = &table.name;
    let bits = format!("SELECT w, ifnull(w, w) AS n FROM {name}");
    assert_eq!(site.query(&bits, "-m 1").succeeds().table().lines(), ["5|5"]);
    assert_eq!(site.eval(&bits).succeeds().stdout.matches("| 5 ").count(), 2);
    table.import("-m 1").fails(&["`v`", "0x8740"]);
    site.eval(&format!("SELECT v FROM {name}")).fails(&["`v`", "0x8740"]);
    assert_eq!(site.query(&format!("SELECT HEX(v) AS v FROM {name}"), "-m 1").succeeds().table().lines(), ["8740"]);

    let labels = site.create("e enum('Low', 'x')");
    labels.export(&files("low\n"), "").fails(&["`e`", "labels"]);
    labels.export(&files("Low\n"), "").succeeds();
    assert_eq!(labels.lines(), ["Low"]);
}

#[test]
fn the_session_is_in_the_zone_that_is_asked_for() {
    let tokyo = "-m 1 --time-zone Asia/Tokyo";
    let site = Site::odbc(Postgres);
    let table = site.create("at timestamptz, day date");
    site.execute(&format!("ALTER TABLE {} ALTER day SET DEFAULT timestamptz '2024-01-01 20:00Z'", table.name));
    table.export(&files("2024-01-02 03:00:00\n"), "--columns at --time-zone Asia/Tokyo").succeeds();
    let query = format!("SELECT day FROM {} WHERE at = '2024-01-02 03:00' AND at = '2024-01-01 18:00Z'", table.name);
    assert_eq!(site.query(&query, tokyo).succeeds().table().lines(), ["2024-01-02"]);
    assert_eq!(table.import(tokyo).succeeds().table().lines(), table.lines());

    let mut site = Site::odbc(MariaDb);
    assert_eq!(site.query("SELECT hour(from_unixtime(0)) AS h", tokyo).succeeds().table().lines(), ["9"]);
    site.execute("CREATE TABLE instants (at timestamp NULL)");
    site.query("SELECT at FROM instants", tokyo).fails(&["`at`", "serverTimezone=UTC"]);
    let export = "export --table instants --export-dir out --time-zone Asia/Tokyo";
    site.command(export).within(&files("2024-01-02 03:00:00\n")).fails(&["`at`", "serverTimezone=UTC"]);
    site.url += ";serverTimezone=UTC";
    site.command(export).within(&files("2024-01-02 03:00:00\n")).succeeds();
    assert_eq!(site.query("SELECT hour(at) AS h FROM instants", tokyo).succeeds().table().lines(), ["18"]);
}

#[test]
fn postgres_reads_intervals_and_arrays_alike_under_any_settings() {
    let site = Site::odbc(Postgres);
    let table = site.create("v interval, list text[]");
    let database = site.url.rsplit('=').next().unwrap();
    for setting in ["IntervalStyle = sql_standard", "array_nulls = off"] {
        site.execute(&format!("ALTER DATABASE {database} SET {setting}"));
    }
    table.export(&files("2.05:00:00,{}\n"), "").fails(&["`v`", "P2DT5H"]);
    table.export(&files("-1 days 02:00:00,{NULL}\n"), "").succeeds();
    let query = format!("SELECT v FROM {} WHERE list[1] IS NULL", table.name);
    assert_eq!(site.query(&query, "-m 1").succeeds().table().lines(), ["-1 days +02:00:00"]);
}
