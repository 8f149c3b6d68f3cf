//! Columns that `SELECT *` leaves out.

use super::*;

fn tables() -> [(Database, &'static str); 2] {
    let generated = "SET sql_generate_invisible_primary_key = ON; CREATE TABLE t (a int, b int, c int)";
    let declared = "CREATE TABLE t (a int, k int INVISIBLE AUTO_INCREMENT PRIMARY KEY, b int, c int)";
    [(Newest.with(generated), "my_row_id"), (Maria.with(declared), "k")]
}

#[test]
fn an_export_by_position_passes_over_them_and_one_by_name_fills_them() {
    for (db, key) in tables() {
        db.export(&input("1,10,100\n"), "").like_sqoop().loads(1);
        db.export(&input("2,20,200\n"), "--direct").loads(1);
        db.export(&input(format!("{key},a,b,c\n77,3,30,300\n")), "--input-csv").loads(1);
        assert_eq!(db.stored(), ["1|10|100", "2|20|200", "3|30|300"]);
        assert_eq!(db.value(&format!("SELECT {key} FROM t WHERE a = 3")), "77");
    }
}

#[test]
fn an_import_takes_them_only_by_name_and_still_goes_by_them() {
    for (db, key) in tables() {
        db.execute("INSERT INTO t VALUES (5, 10, 100), (6, 20, 200)");
        let run = db.import("--table t -m 2").like_sqoop().succeeds();
        assert_eq!((run.lines(), run.files().len()), (vec!["5,10,100".to_owned(), "6,20,200".to_owned()], 2));
        assert_mentions(&run.stderr, &[key, "--columns"]);
        assert_eq!(db.import(&format!("--table t --columns {key},a")).succeeds().lines(), ["1,5", "2,6"]);
        let transform = format!("SELECT a, {key} FROM source");
        assert_eq!(db.import("--table t").with("--transform", &transform).succeeds().lines(), ["5,1", "6,2"]);

        let nightly =
            db.import(&format!("--table t --incremental append --check-column {key}")).within(&Directory::new());
        nightly.clone().succeeds();
        db.execute("INSERT INTO t VALUES (7, 30, 300)");
        assert_eq!(nightly.succeeds().lines(), ["5,10,100", "6,20,200", "7,30,300"]);
    }
}
