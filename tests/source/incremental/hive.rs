//! Increments into Hive tables. Where Hive itself would load one, a stand-in shows what it is asked to do.

use super::cursor_tool::ids;
use super::*;
use crate::sink::warehouse::harness::{Hive, StandIn};

#[test]
fn a_table_stops_for_what_it_cannot_follow_and_a_full_refresh_replaces_it() {
    let db =
        Database::new(Postgres, "CREATE TABLE t (id int PRIMARY KEY, d numeric(10,2)); INSERT INTO t VALUES (1, 1)");
    let hive = Hive::new();
    let import = hive.import(&db, APPEND).flags("--as-parquetfile");
    import.takes(1);
    db.execute("ALTER TABLE t ALTER d TYPE numeric(12,4); INSERT INTO t VALUES (2, 2.0001)");
    import.clone().fails(&["`d`", "rounded"]);
    db.execute("UPDATE t SET d = 2 WHERE id = 2; ALTER TABLE t ADD vip boolean DEFAULT true");
    import.clone().fails(&["`vip` is new", "--full-refresh"]);
    import.clone().flags("--full-refresh").takes(2);
    db.execute("INSERT INTO t VALUES (3, 3, false)");
    import.takes(1);
    assert_eq!(hive.lines("t"), ["1|1.00|true", "2|2.00|true", "3|3.00|false"]);
    db.execute("ALTER TABLE t DROP vip");
    import.clone().like_sqoop().fails(&["`vip`", "--full-refresh"]);

    let cursor = hive.reached_by(sqarrow("cursor --hive-table t").with("--hive-database", hive.name()));
    let shown = cursor.clone().succeeds();
    assert_mentions(&shown.stdout, &["Last value: 3"]);
    assert_eq!(ids(&cursor.with("--forget", &ids(&shown)[0]).succeeds()), [""; 0]);
}

#[test]
fn an_orc_table_that_is_created_again_gets_all_rows_and_a_refresh_overwrites_it_even_after_a_failure() {
    let (db, hive, program) = (events(Postgres), Hive::new(), StandIn::new());
    let create = "CREATE TABLE t (id int, v string, changed timestamp) STORED AS ORC";
    hive.execute(&[create]);
    let import = program.serving(hive.import(&db, APPEND));
    import.takes(3);
    import.takes(0);
    // The Metastore gives times in seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    hive.execute(&["DROP TABLE t", create]);
    import.takes(3);
    let cursor = hive.reached_by(sqarrow("cursor --hive-table t").with("--hive-database", hive.name()));
    assert_mentions(&cursor.succeeds().stdout, &["Last value: 3"]);

    import.clone().flags("--full-refresh").env("COMPLAINT", "FAILED: no queue").run().assert_failed(&["hive"]);
    for (id, verb) in [(4, "INSERT OVERWRITE"), (5, "INSERT INTO")] {
        program.take("script");
        db.execute(&insert(id, "new", 4));
        import.takes(1);
        assert_mentions(&program.take("script"), &[verb]);
    }
}
