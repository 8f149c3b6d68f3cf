//! What the suite cannot ask of every connector, on Trino.

use super::imports;
use super::site::Site;
use crate::support::*;

#[test]
fn a_password_goes_over_tls_and_a_wrong_one_is_refused() {
    let site = Site::trino_with_password();
    let run = site.query("SELECT current_user AS who", "--verbose").succeeds();
    assert_eq!(run.table().lines(), ["tester"]);
    assert!(!run.stderr.contains(site.password.as_ref().unwrap()), "the password was shown");
    imports::a_wrong_password_is_explained_and_not_shown(&site);
}

#[test]
fn an_unknown_certificate_is_refused() {
    let mut site = Site::trino_with_password();
    site.url = site.url.replace("&SSLVerification=NONE", "");
    site.eval("SELECT 1").fails(&["certificate"]);
}

#[test]
fn a_table_of_another_catalog_is_split_only_if_its_rows_may_move() {
    let mut site = Site::trino();
    site.url = site.url.replace("jdbc:", "").replace("memory/default", "tpch/tiny");
    for (flags, files) in [("", 1), ("--allow-loss moved_rows", 3)] {
        let import = site.command("import --table customer --split-by custkey -m 3 --target-dir out");
        let run = import.flags(flags).format(Parquet).succeeds();
        assert_each_once(&run.table(), 1500);
        assert_eq!(run.files().len(), files);
    }
}

#[test]
fn an_export_is_refused() {
    Site::trino().check_export(|_| panic!("Trino has no export"));
}

#[test]
fn a_key_that_is_not_a_number_is_in_one_split() {
    let site = Site::trino();
    let table = site.generate("id {int}, f double", "n, IF(units = 3, nan(), n)", 100);
    for strategy in ["auto", "even"] {
        let import = table.import("--split-by f -m 3 --validate --allow-loss moved_rows");
        let run = import.with("--split-strategy", strategy).succeeds();
        assert_each_once(&run.table(), 100);
    }
}

#[test]
fn collections_that_it_cannot_cast_to_json_come_as_its_protocol_has_them() {
    let columns = "ARRAY[X'ff00'] a, MAP(ARRAY[DATE '2025-01-31'], ARRAY[9007199254740993]) b, \
                   CAST(ROW(1) AS row(time integer)) c";
    let table = Site::trino().query(&format!("SELECT {columns}"), "").succeeds().table();
    assert_eq!(table.lines(), [r#"["/wA="]|{"2025-01-31":9007199254740993}|{"time":1}"#]);
}
