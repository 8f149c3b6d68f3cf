//! UUIDs and geometry, which are bytes in some places and text in others.

use super::{by_duckdb, sample};
use crate::sink::export::harness::*;

const UUID: &str = "40414243-4445-4647-4849-4a4b4c4d4e4f";
const HEX: &str = "404142434445464748494A4B4C4D4E4F";

#[test]
fn sixteen_bytes_go_into_a_uuid() {
    let source = Database::new(MySql, &format!("CREATE TABLE s (v binary(16)); INSERT INTO s VALUES (x'{HEX}')"));
    let inputs =
        [sample("sixteen_bytes"), source.imported("--table s -m 1"), source.imported("--table s -m 1 --as-csv")];
    on_each_route(&[Postgres, MariaDb, Sqlite], "CREATE TABLE t (v uuid)", |db, route| {
        for dir in &inputs {
            db.export(dir, route).loads(1);
        }
        assert_eq!(db.stored(), [UUID; 3]);
    });
}

#[test]
fn a_uuid_goes_into_sixteen_bytes() {
    let source =
        Database::new(Postgres, &format!("CREATE TABLE s AS SELECT '{UUID}'::uuid AS v; CREATE TABLE t (v bytea)"));
    let typed = [by_duckdb(&format!("SELECT '{UUID}'::UUID AS v")), source.imported("--table s --as-parquetfile")];
    let texts = [by_duckdb(&format!("SELECT '{UUID}' AS v")), source.imported("--table s")];
    on_each_route(&MYSQL_FAMILY, "CREATE TABLE t (v binary(16))", |db, route| {
        for dir in typed.iter().chain(&texts) {
            db.export(dir, route).loads(1);
        }
        assert_eq!(db.lines("SELECT hex(v) FROM t"), [HEX; 4]);
    });
    for dir in &typed {
        source.export(dir, "").loads(1);
    }
    assert_eq!(source.lines("SELECT upper(encode(v, 'hex')) FROM t"), [HEX; 2]);
}

#[test]
fn geoparquet_keeps_its_axes_and_its_srid() {
    let dir = sample("geoparquet");
    for engine in SERVERS {
        let db = Database::new(engine, if engine == Postgres { "CREATE EXTENSION postgis" } else { "" });
        let order = if engine == MySql { ", 'axis-order=long-lat'" } else { "" };
        let renamed = "--transform 'SELECT id, shape AS g FROM source'";
        for (path, srid, flags, column) in [
            ("default", 4326, "", "shape"),
            ("default", 4326, "--direct", "shape"),
            ("mercator", 3857, renamed, "g"),
            ("unknown", 0, "", "shape"),
        ] {
            db.export(&dir, &format!("--export-dir {path} --create-table {flags}")).loads(3);
            assert_eq!(
                db.lines(&format!("SELECT ST_SRID({column}), ST_AsText({column}{order}) FROM t ORDER BY id")),
                [
                    format!("{srid}|POINT(13.4 52.5)"),
                    format!("{srid}|LINESTRING(100.5 1,3 4)"),
                    format!("{NULL}|{NULL}")
                ]
            );
            db.execute("DROP TABLE t");
        }
        db.export(&dir, "--export-dir custom --create-table").stops(&["column `shape`", "SRID"]);
    }
}

#[test]
fn geometry_is_created_as_its_bytes_where_there_is_no_type_for_it() {
    let db = Database::new(Postgres, "");
    db.export(&sample("geoparquet"), "--export-dir custom --create-table").loads(3);
    assert_eq!(db.value("SELECT shape FROM t WHERE id = 1"), "\\x0101000000cdcccccccccc2a400000000000404a40");
}

#[test]
fn numbers_and_bytes_stay_so_in_a_sqlite_column_that_has_no_type() {
    let dir = by_duckdb("SELECT 5 AS a, 0.5::DOUBLE AS b, '\\xFF'::BLOB AS c, '007' AS d");
    let db = Database::new(Sqlite, "CREATE TABLE t (a, b, c, d); CREATE TABLE staged (a, b, c, d)");
    db.export(&dir, "").loads(1);
    db.export(&dir, "--staging-table staged").loads(1);
    assert_eq!(db.lines("SELECT quote(a), quote(b), quote(c), quote(d) FROM t"), ["5|0.5|X'FF'|'007'"; 2]);
}
