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
fn a_table_of_another_catalog_is_split() {
    let mut site = Site::trino();
    site.url = site.url.replace("jdbc:", "").replace("memory/default", "tpch/tiny");
    let run =
        site.command("import --table customer --split-by custkey -m 3 --target-dir out").format(Parquet).succeeds();
    assert_each_once(&run.table(), 1500);
    assert_eq!(run.files().len(), 3);
}

#[test]
fn an_export_is_refused() {
    Site::trino().check_export(|_| panic!("Trino has no export"));
}
