//! Which rows a cursor stands for, and on which server.

use super::*;

#[test]
fn one_query_under_two_search_paths_is_two_sources() {
    let fill = |schema, rows| {
        format!("CREATE SCHEMA {schema}; CREATE TABLE {schema}.t AS SELECT n AS id FROM {}", Postgres.series(rows))
    };
    let (db, dir) = (Database::new(Postgres, &[fill("a", 10), fill("b", 12)].join("; ")), Directory::new());
    let [a, b] = ["currentSchema=a", "currentSchema=b"].map(|path| {
        db.with_parameters(path)
            .import("--query 'SELECT id FROM t' --incremental append --check-column id")
            .within(&dir)
    });
    a.takes(10);
    b.clone().fails(&["no cursor"]);
    b.clone().flags("--full-refresh").fails(&["another source"]);
    b.clone().flags("--last-value none").takes(12);
    db.execute("INSERT INTO a.t VALUES (11)");
    b.takes(0);
    assert_eq!(a.takes(1).lines().len(), 23);
}

#[test]
fn the_account_counts_only_where_row_security_chooses_the_rows() {
    let db = events(Postgres);
    let (reader, dir) = (db.reader("reading-only"), Directory::new());
    db.import(APPEND).within(&dir).takes(3);
    reader.import(APPEND).within(&dir).takes(0);
    db.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON t USING (id % 2 = 1)");
    reader.import(APPEND).flags("--allow-loss row_security").within(&dir).fails(&["no cursor"]);
}

#[test]
fn a_cursor_follows_its_source_to_another_address() {
    for engine in [Postgres, MariaDb] {
        let (db, dir) = (events(engine), Directory::new());
        let relay = Relay::to(&db);
        let mirror = |login: &Login| login.import(MERGE).flags("--detect-deletes").format(Text).within(&dir);
        mirror(&db).takes(3);
        db.execute(&format!("DELETE FROM t WHERE id = 1; {}", insert(4, "four", 4)));
        assert_mirrors(&db, &mirror(&db.through(&relay)).takes(1));
        assert_eq!(dir.json(&format!("out/{MANIFEST}"))["cursors"].as_array().unwrap().len(), 1);
        mirror(&db).takes(0);
    }
}

#[test]
fn shards_that_differ_only_in_their_address_are_told_apart() {
    // Both files have the same name, and the same first row.
    let (north, south, dir) = (events(Sqlite), events(Sqlite), Directory::new());
    south.execute("UPDATE t SET v = 'south' WHERE id > 1");
    let [from_north, from_south] = [&north, &south].map(|db| db.import(APPEND).flags("--columns v").within(&dir));
    from_north.takes(3);
    from_south.clone().fails(&["no cursor", "--last-value none"]);
    from_south.clone().flags("--last-value none").takes(3);
    from_north.clone().flags("--full-refresh").fails(&["another source", "sqarrow cursor --forget"]);
    south.execute(&insert(4, "south", 4));
    from_north.takes(0);
    assert_eq!(from_south.takes(1).lines(), ["one", "one", "south", "south", "south", "three", "two"]);
}

#[test]
fn a_merge_leaves_the_rows_that_its_query_brought_under_another_search_path() {
    let fill = |schema| {
        format!(
            "CREATE SCHEMA {schema}; CREATE TABLE {schema}.t AS SELECT 1 AS id, '{schema}'::text AS v, date '2025-01-01' AS u"
        )
    };
    let (db, dir) = (Database::new(Postgres, &[fill("a"), fill("b")].join("; ")), Directory::new());
    let [a, b] = ["currentSchema=a", "currentSchema=b"]
        .map(|path| db.with_parameters(path).import("--query 'SELECT * FROM t WHERE $CONDITIONS' -m 1").within(&dir));
    let merge = "--incremental lastmodified --check-column u --merge-key id --last-value none";
    a.clone().succeeds();
    let before = data(&dir);
    b.flags(merge).fails(&["1 row(s) from another table", "would be replaced"]);
    assert_eq!(data(&dir), before);
    db.execute("UPDATE a.t SET v = 'new'");
    assert_eq!(a.flags(merge).succeeds().lines(), ["1,new,2025-01-01"]);
}
