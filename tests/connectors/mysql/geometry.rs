//! Geometry between MySQL, MariaDB and PostGIS. Each stores x or longitude first, so their bytes can be compared.

use super::*;
use crate::state::stored_formats::copy_of;

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, g geometry)";
const SHAPES: [&str; 9] = [
    "SRID=4326;POINT(113.40495400000001 52.520008)",
    "SRID=4269;LINESTRING(-120.1 35.2,-119.3 36.4)",
    "SRID=4326;POLYGON((100 0,109 0,109 9,100 0),(105 1,108 1,108 4,105 1))",
    "SRID=4326;MULTIPOINT((100 2),(3 4))",
    "SRID=3857;MULTILINESTRING((0 0,1 1),(2 2,3 5))",
    "SRID=31466;MULTIPOLYGON(((0 0,1 1,2 0,0 0)))",
    "SRID=4326;GEOMETRYCOLLECTION(POINT(100 2),LINESTRING(0 0,1 2))",
    "GEOMETRYCOLLECTION EMPTY",
    "POINT(0.1 1e-30)",
];

fn postgis() -> Database {
    Database::new(Postgres, &format!("CREATE EXTENSION postgis; {TABLE}"))
}

/// Each row's SRID and WKB.
fn stored(db: &Login) -> Vec<String> {
    db.lines(match db.engine {
        Postgres => "SELECT id, ST_SRID(g), upper(encode(ST_AsBinary(g, 'NDR'), 'hex')) FROM t ORDER BY id",
        _ => "SELECT id, ST_SRID(g), SUBSTRING(HEX(g), 9) FROM t ORDER BY id",
    })
}

#[test]
fn geometry_goes_round_all_engines_with_its_axes_and_its_srid() {
    let origin = postgis();
    let rows = SHAPES.iter().enumerate().map(|(id, shape)| format!("({id}, '{shape}')"));
    origin.execute(&format!("INSERT INTO t VALUES {}, (99, NULL)", Vec::from_iter(rows).join(", ")));
    let expected = stored(&origin);
    let mut files = vec![origin.imported("--table t --as-parquetfile -m 1")];
    for server in [Newest, Maria, Oldest, Newest] {
        let db = server.with(TABLE);
        for (files, route) in [(&files[0], "--direct"), (files.last().unwrap(), "")] {
            db.execute("DELETE FROM t");
            db.export(files, route).loads(expected.len());
            assert_eq!(stored(&db), expected);
        }
        files.push(db.imported("--table t --split-by g -m 2"));
        origin.execute("DELETE FROM t");
        origin.export(files.last().unwrap(), "").loads(expected.len());
        assert_eq!(stored(&origin), expected);
    }
}

#[test]
fn what_mysql_cannot_hold_is_refused_by_its_column() {
    for server in VERSIONS {
        let db = server.with(TABLE);
        let bad = ["POINT Z (1 2 3)", "POINT(1 2 3)", "POINT EMPTY", "POINT(1 2) x", "SRID=x;POINT(1 2)", "0101"];
        let dir = input(bad.iter().chain(&["point (1 2)"]).map(|shape| format!("1|{shape}\n")).collect::<String>());
        db.export(&dir, "--direct --input-fields-terminated-by | --max-errors 9 --reject-dir rejects").loads(1);
        assert!(reasons(&dir).iter().all(|reason| reason["column"] == "g"), "{:?}", reasons(&dir));
    }
    Newest.with(TABLE).export(&input("1,SRID=4326;POINT(52 113)\n"), "").stops(&["latitude"]);
}

#[test]
fn a_geometry_whose_text_is_beyond_the_servers_packet_arrives_whole() {
    let points = (0..30_000).flat_map(|n| [f64::from(n) / 7.0, f64::from(n) / 11.0]).flat_map(f64::to_le_bytes);
    let hex: String = 30_000_u32.to_le_bytes().into_iter().chain(points).map(|byte| format!("{byte:02X}")).collect();
    let db = Hosted.with(&format!("{TABLE}; INSERT INTO t VALUES (1, ST_GeomFromWKB(X'0102000000{hex}'))"));
    assert_eq!(db.value("SELECT ST_AsText(g) IS NULL OR length(ST_AsText(g)) > 1e6 FROM t"), "1");
    let copy = Maria.with(TABLE);
    copy.export(&db.imported("--table t"), "").loads(1);
    assert!(stored(&copy) == [format!("1|0|0102000000{hex}")]);
}

const BERLIN: [&str; 2] =
    ["1|4326|0101000000CDCCCCCCCCCC2A400000000000404A40", "2|3857|0101000000000000000000F03F0000000000000040"];

#[test]
fn files_with_their_servers_own_axes_export_rightly() {
    let targets = [Newest.with(TABLE), Maria.with(TABLE), postgis()];
    for (sample, targets) in [
        ("v1-geometry-mysql", &targets[..]),
        ("v1-geometry-mariadb", &targets[1..]),
        ("v2-geometry-mysql", &targets[..]),
    ] {
        for db in targets {
            db.execute("DELETE FROM t");
            db.export(&copy_of(sample), "--export-dir out --columns id,g").loads(2);
            assert_eq!(stored(db), BERLIN);
        }
    }
}

#[test]
fn a_target_keeps_its_axes_and_its_invisible_key() {
    let db = Newest.with(
        "SET sql_generate_invisible_primary_key = ON; CREATE TABLE places (id int, g geometry);
         INSERT INTO places VALUES (1, ST_GeomFromText('POINT(52.5 13.4)', 4326)), (2, ST_GeomFromText('POINT(1 2)', 3857))",
    );
    let dir = copy_of("v1-geometry-mysql");
    db.command("verify {connect} --table places --target-dir out").within(&dir).succeeds();
    let run = db.import("--table places --append --where id=1").format(Parquet).within(&dir).succeeds();
    let berlin = "1|1|SRID=4326;POINT(52.5 13.4)";
    assert_eq!(run.table().lines(), [berlin, berlin, "2|2|SRID=3857;POINT(1 2)"]);
    let copy = Maria.with("CREATE TABLE t (id int, g geometry)");
    copy.export(&dir, "--export-dir out --columns id,g").loads(3);
    assert_eq!(stored(&copy), [BERLIN[0], BERLIN[0], BERLIN[1]]);
}
