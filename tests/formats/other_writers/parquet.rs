//! A Parquet column means what the writer's marks in the footer say.

use super::*;

const NEW_YORK: &str = "--time-zone America/New_York";

#[test]
fn a_duration_has_the_unit_of_arrows_schema() {
    let dir = written_by("durations");
    let units = "s interval, ms interval, us interval, ns interval";
    assert_eq!(loaded(&dir, units, "--export-dir pyarrow.parquet"), ["00:01:30|00:01:30|00:01:30|00:01:30"]);
    assert_eq!(loaded(&dir, "d interval", "--export-dir pandas.parquet"), ["-00:01:30.5"]);
    assert_eq!(
        loaded(&dir, "d interval, wide numeric", "--export-dir polars.parquet"),
        [format!("00:01:30|{}", i128::MIN)]
    );
    let member = "--export-dir nested.parquet --transform \"SELECT d['all'][1] AS d FROM source\"";
    assert_eq!(loaded(&dir, "d interval", member), ["00:01:30"]);
}

#[test]
fn duckdbs_interval_keeps_its_months_and_its_variant_is_refused_by_name() {
    let dir = written_by("duckdb_types");
    let key = "0a1b2c3d-4e5f-6071-8293-a4b5c6d7e8f9";
    assert_eq!(
        loaded(&dir, "span interval, key uuid, doc jsonb, keys uuid[]", "--export-dir types.parquet"),
        [format!(r#"1 year 2 mons 3 days 00:00:04.5|{key}|{{"a": [1]}}|{{{key}}}"#)]
    );
    assert_refused(&dir, "id int, v jsonb", "--export-dir variant.parquet", &["`v`", "VARIANT"]);
    let all = "--export-dir variant.parquet --transform 'SELECT * FROM source'";
    assert_refused(&dir, "id int, v jsonb", all, &["`v`", "VARIANT"]);
    assert_eq!(loaded(&dir, "id int, v jsonb", "--export-dir variant.parquet --columns id"), ["1|<NULL>"]);
}

#[test]
fn duckdbs_time_keeps_its_zone_and_its_null_partition_is_null() {
    let dir = written_by("duckdb_types");
    for flags in [NEW_YORK, "--transform 'SELECT * FROM source'"] {
        assert_eq!(loaded(&dir, "clock timetz, k text", flags), ["23:02:03.5+00|<NULL>"]);
    }
}

#[test]
fn duckdbs_infinities_stay_infinite() {
    assert_eq!(
        loaded(
            &written_by("duckdb_types"),
            "day date, instant timestamptz, wall timestamp",
            "--export-dir infinite.parquet"
        ),
        ["-infinity|-infinity|-infinity", "infinity|infinity|infinity"]
    );
}

#[test]
fn a_merge_refuses_a_column_whose_meaning_it_would_drop() {
    for (writer, file, column) in [("durations", "pandas", "d"), ("geoparquet", "geo", "usual")] {
        let merge =
            format!("merge --onto {file}.parquet --new-data {file}.parquet --merge-key {column} --target-dir out");
        sqarrow(&merge).within(&written_by(writer)).fails(&[&format!("`{column}`"), "bare"]);
    }
}

#[test]
fn a_named_index_of_pandas_is_a_column() {
    let (dir, columns) = (written_by("indexes"), "id serial, name text");
    for file in ["range", "set", "multiple", "kept"] {
        assert_eq!(loaded(&dir, columns, &format!("--export-dir {file}.parquet")), ["101|a", "102|b", "103|c"]);
    }
    assert_eq!(loaded(&dir, columns, "--export-dir falling.parquet"), ["10|c", "20|b", "30|a"]);
    let only = "--export-dir range.parquet --transform 'SELECT max(id) AS id FROM source'";
    assert_eq!(loaded(&dir, "id int", only), ["103"]);
}

#[test]
fn an_unnamed_index_is_left_out_only_if_it_numbers_the_rows() {
    let (dir, columns) = (written_by("indexes"), "id serial, name text");
    for source in
        ["filtered.parquet", "filtered.csv --input-csv", "filtered.parquet --transform 'SELECT * FROM source'"]
    {
        assert_eq!(loaded(&dir, columns, &format!("--export-dir {source}")), ["101|a", "102|b", "103|c"]);
        let db = Database::new(Postgres, "");
        db.export(&dir, &format!("--export-dir {source} --create-table --columns id,name")).loads(3);
        assert_eq!(db.stored(), ["101|a", "102|b", "103|c"]);
    }
    let kept = loaded(&dir, "id int, name text, __index_level_0__ int", "--export-dir filtered.parquet");
    assert_eq!(kept, ["101|a|7", "102|b|2", "103|c|5"]);
    assert_refused(&dir, columns, "--export-dir labelled.parquet", &["__index_level_0__", "--columns"]);
    assert_refused(&dir, columns, "--export-dir labelled.csv --input-csv", &["--columns"]);
}

#[test]
fn an_index_that_may_be_meant_for_the_table_is_not_dropped() {
    let (dir, columns) = (written_by("indexes_with_values"), "id serial PRIMARY KEY, name text");
    let all = "--transform 'SELECT * FROM source'";
    assert_refused(&dir, columns, "--export-dir split", &["`id`", "reset_index()"]);
    for file in ["ids.parquet", "range.parquet", "ids.csv --input-csv"] {
        assert_refused(&dir, columns, &format!("--export-dir {file}"), &["--columns"]);
        assert_refused(&dir, columns, &format!("--export-dir {file} {all}"), &["index", "AS id"]);
        let index = if file.contains("csv") { "" } else { "__index_level_0__" };
        let renamed = format!(r#"--export-dir {file} --transform 'SELECT "{index}" AS id, name FROM source'"#);
        assert_eq!(loaded(&dir, columns, &renamed)[0], "101|a");
        assert_eq!(loaded(&dir, columns, &format!("--export-dir {file} --columns name"))[0], "1|a");
    }
    for file in ["periods", "spans"] {
        assert_refused(&dir, "name text", &format!("--export-dir {file}.parquet"), &["__index_level_0__"]);
    }
    let db = Database::new(Postgres, "");
    db.export(&dir, "--export-dir ids.csv --input-csv --create-table").stops(&["no name", "101"]);
    db.export(&dir, "--export-dir ids.parquet --create-table").loads(3);
    assert_eq!(db.stored(), ["a|101", "b|205", "c|307"]);
    let run =
        db.export(&dir, "--export-dir counted.csv --input-csv --table counted --create-table --validate").loads(3);
    assert_eq!(run.stderr.matches("is left out").count(), 1);
    assert_eq!(db.lines("TABLE counted"), ["a", "b", "c"]);
}

#[test]
fn a_tensor_keeps_its_shape() {
    let dir = written_by("tensors");
    for file in ["shaped.parquet", "shaped.arrow"] {
        assert_eq!(
            loaded(&dir, "v int[]", &format!("--export-dir {file}")),
            ["{{0,1,2},{3,4,5}}", "{{6,7,8},{9,10,11}}"]
        );
    }
    assert_refused(&dir, "v int[]", "--export-dir permuted.parquet", &["`v`", "permuted"]);
}

#[test]
fn the_columns_that_no_field_fills_are_named() {
    let db = Database::new(Postgres, "CREATE TABLE t (id serial, name text, note text)");
    let run = db.export(&written_by("indexes"), "--export-dir plain.parquet").loads(3);
    assert_mentions(&run.stderr, &["no field fills", "`id`, `note`"]);
}

#[test]
fn a_period_of_pandas_is_never_taken_for_its_count() {
    let (dir, columns) = (written_by("indexes"), "d date, m text, q text, y int, w text");
    assert_refused(&dir, columns, "--export-dir periods.parquet", &["`w`", "periods"]);
    let cast = "--export-dir periods.parquet --transform 'SELECT CAST(w AS varchar) AS w FROM source'";
    assert_refused(&dir, columns, cast, &["`w`", "periods"]);
    let known = loaded(&dir, columns, "--export-dir periods.parquet --columns d,m,q,y");
    assert_eq!(known, ["2024-02-29|2024-02|2024Q1|2024|<NULL>"]);
}

#[test]
fn nanoseconds_reach_a_transform() {
    let dir = written_by("fine_times");
    let cut = "--transform \"SELECT date_trunc('second', source.at) AS at FROM source\"";
    assert_eq!(loaded(&dir, "at timestamp", &format!("--export-dir int96.parquet {cut}")), ["2023-11-14 22:13:20"]);
    let mixed = loaded(&dir, "at timestamp", &format!("--export-dir mixed {cut}"));
    assert_eq!(mixed, ["2023-11-14 22:13:20", "2023-11-14 22:13:21"]);
    let instant = loaded(&dir, "at timestamptz", &format!("--export-dir instant96.parquet {NEW_YORK}"));
    assert_eq!(instant, ["2024-01-02 15:00:00+00"]);
}

#[test]
fn geoparquet_gives_each_column_its_reference_system() {
    let setup = "CREATE EXTENSION postgis; CREATE TABLE t (usual geometry, named geometry, unknown geometry)";
    let db = Database::new(Postgres, setup);
    db.export(&written_by("geoparquet"), "--export-dir geo.parquet").loads(1);
    assert_eq!(
        db.lines("SELECT ST_AsEWKT(usual), ST_AsEWKT(named), ST_AsEWKT(unknown) FROM t"),
        ["SRID=4326;POINT(13.5 52.25)|SRID=3857;POINT(13.5 52.25)|POINT(13.5 52.25)"]
    );
}

#[test]
fn brotli_is_read_and_a_page_must_match_its_checksum() {
    let dir = written_by("pages");
    assert_eq!(loaded(&dir, "id int", "--export-dir brotli.parquet"), [0x0102_0304.to_string()]);
    assert_refused(&dir, "id int", "--export-dir flipped.parquet", &["flipped.parquet", "checksum"]);
    assert_refused(&dir, "id text", "--export-dir cut", &["cut", "Parquet"]);
}

#[test]
fn sparks_intervals_and_instants_are_known_by_its_schema() {
    let query = "SELECT INTERVAL 90 SECOND d, INTERVAL '-1-2' YEAR TO MONTH m, TIMESTAMP '2024-01-02 15:00:00' seen,
        TIMESTAMP_NTZ '2024-01-02 15:00:00' wall, array(TIMESTAMP '9999-12-31 00:00:00', NULL) ends";
    let columns = "d interval, m interval, seen timestamptz, wall timestamp, ends timestamptz[]";
    assert_eq!(
        loaded(&written_by_spark(&[], "parquet", query), columns, NEW_YORK),
        [r#"00:01:30|-1 years -2 mons|2024-01-02 15:00:00+00|2024-01-02 15:00:00|{"9999-12-31 00:00:00+00",NULL}"#]
    );
}

#[test]
fn sparks_legacy_times_are_what_it_shows_in_the_zone_that_it_wrote_in() {
    let times = [
        "0001-01-02 00:00:00",
        "1582-10-04 23:30:00",
        "1800-07-01 12:00:00",
        "1890-01-01 00:00:00",
        "1950-07-01 00:00:00",
    ];
    let rows = times.map(|time| format!("(TIMESTAMP '{time}', TIMESTAMP_NTZ '{time}', DATE '{}')", &time[..10]));
    let query = format!("SELECT * FROM VALUES {} AS rows (seen, wall, day)", rows.join(", "));
    for (zone, form) in [("UTC", "INT96"), ("America/New_York", "INT96"), ("Asia/Tokyo", "TIMESTAMP_MICROS")] {
        let settings = [
            ("session.timeZone", zone),
            ("parquet.outputTimestampType", form),
            ("parquet.datetimeRebaseModeInWrite", "LEGACY"),
            ("parquet.int96RebaseModeInWrite", "LEGACY"),
        ];
        let db = Database::new(Postgres, "CREATE TABLE t (seen timestamptz, wall timestamp, day date)");
        db.export(&written_by_spark(&settings, "parquet", &query), "").loads(times.len());
        let shown = db.lines(&format!("SELECT seen AT TIME ZONE '{zone}', wall, day FROM t ORDER BY seen"));
        assert_eq!(shown, times.map(|time| format!("{time}|{time}|{}", &time[..10])), "in {zone}");
    }
}

#[test]
fn geometry_keeps_its_own_system_through_any_expression() {
    let (dir, db) = (
        written_by("systems"),
        Database::new(Postgres, "CREATE EXTENSION postgis; CREATE TABLE t (id int, g geometry)"),
    );
    for flags in [
        "--transform 'SELECT id, g FROM source'",
        "--transform 'SELECT id, CASE WHEN id > 0 THEN g END AS g FROM source'",
        "--export-dir in/2.parquet --lookup l=in/1.parquet --transform 'SELECT * FROM source UNION ALL SELECT * FROM l'",
    ] {
        db.execute("TRUNCATE t");
        db.export(&dir, flags).succeeds();
        assert_eq!(db.lines("SELECT ST_SRID(g) FROM t ORDER BY id"), ["4326", "3857"], "{flags}");
    }
    db.command("verify {connect} --table t --target-dir in").within(&dir).succeeds();
    assert_eq!(
        loaded(&dir, "id int, g bytea", "--transform 'SELECT * FROM source'"),
        loaded(&dir, "id int, g bytea", "")
    );
}

#[test]
fn a_transform_pairs_the_columns_of_files_by_name() {
    let (dir, all) = (written_by("chunks"), "--transform 'SELECT * FROM source'");
    let rows = loaded(&dir, "id int, n int", "--transform 'SELECT id, n + 1 AS n FROM source'");
    assert_eq!(rows, ["1|<NULL>", "2|6", "3|7", "4|8", "5|<NULL>"]);
    assert_refused(&dir, "id int, n text", &format!("--export-dir unlike {all}"), &["`n`", "string", "int64"]);
    assert_refused(&dir, "t timestamp", &format!("--export-dir units {all}"), &["`t`", "by itself"]);
    assert_refused(&dir, "t timestamp", "--export-dir far.parquet", &["`t`", "4611686018427387904", "range"]);
}

#[test]
fn an_index_that_partitions_have_lost_is_refused() {
    let (dir, columns) = (written_by("chunks"), "id int, k text, v int");
    assert_refused(&dir, columns, "--export-dir parted", &["`id`", "reset_index()"]);
    assert_eq!(loaded(&dir, "k text, v int", "--export-dir parted --columns k,v"), ["a|1", "a|2", "b|3", "b|4"]);
}

#[test]
fn verify_compares_uuids_as_bytes_and_names_what_it_cannot_compare() {
    let (dir, db) = (written_by("chunks"), Database::new(Postgres, "CREATE TABLE t (id int, u uuid, j jsonb)"));
    db.export(&dir, "--export-dir v.parquet").loads(3);
    let verify = || db.command("verify {connect} --table t --target-dir v.parquet").within(&dir);
    verify().fails(&["`j`", "--columns"]);
    verify().flags("--columns id,u").succeeds();
}

#[test]
fn a_merge_keeps_duckdbs_infinity() {
    let (dir, db) = (written_by("duckdb_types"), Database::new(Postgres, ""));
    let merge = "merge --onto infinite.parquet --new-data infinite.parquet --target-dir in2 --merge-key day";
    db.command(merge).within(&dir).succeeds();
    let query = format!("SELECT day::text, wall::text FROM '{}' ORDER BY day", dir.path("in2/*.parquet").display());
    assert_eq!(duckdb(&query), ["-infinity|-infinity", "infinity|infinity"]);
    let columns = "day date, instant timestamptz, wall timestamp";
    assert_eq!(loaded(&dir, columns, "--export-dir in2"), loaded(&dir, columns, "--export-dir infinite.parquet"));
}

#[test]
fn encrypted_columns_are_named_so_whether_or_not_the_footer_is_plain() {
    let dir = Directory::new();
    let script = "import base64, pyarrow as pa, pyarrow.parquet as pq, pyarrow.parquet.encryption as pe
class Keys(pe.KmsClient):
    def wrap_key(self, key, master): return base64.b64encode(key)
factory = pe.CryptoFactory(lambda config: Keys())
for plain in True, False:
    config = pe.EncryptionConfiguration(footer_key='f', column_keys={'c': ['id']}, plaintext_footer=plain)
    properties = factory.file_encryption_properties(pe.KmsConnectionConfig(), config)
    pq.write_table(pa.table({'id': [1, 2]}), f'{plain}.parquet', encryption_properties=properties)";
    crate::formats::python(&dir, script);
    for file in ["True.parquet", "False.parquet"] {
        assert_refused(&dir, "id int", &format!("--export-dir {file}"), &[file, "encrypted Parquet"]);
    }
}
