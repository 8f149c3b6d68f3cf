//! An Avro field means what its logical type, and the writer's marks in the header, say.

use super::*;

#[test]
fn a_union_takes_the_type_that_holds_all_its_branches() {
    let columns = r#"id int, whole bigint, "real" float8, mixed text, list bigint[]"#;
    assert_eq!(
        loaded(&written_by("avro_unions"), columns, "--export-dir unions.avro"),
        ["1|7|0.5|4611686018427387905|{1,NULL,1099511627776}", "2|1099511627776|0.1|x|{}", "3|<NULL>|<NULL>|<NULL>|{}"]
    );
}

#[test]
fn a_union_of_unlike_types_is_json_unless_a_transform_takes_it_apart() {
    let dir = written_by("avro_unions");
    assert_eq!(loaded(&dir, "id int, u jsonb", "--export-dir unlike.avro"), ["1|5", r#"2|{"x": 6}"#, "3|<NULL>"]);
    assert_eq!(
        loaded(&dir, "m jsonb, f numeric", "--export-dir nested.avro"),
        [r#"{"a": "7", "b": 7, "c": null}|0.1"#]
    );
    assert_refused(&dir, "id int, u int", "--export-dir unlike.avro", &["`u`", "--transform"]);
    assert_refused(&dir, "mixed jsonb", "--export-dir unions.avro --columns mixed", &["`mixed`", "union", "to_json"]);
    let strings = "--export-dir unions.avro --transform 'SELECT to_json(mixed) AS mixed FROM source WHERE id = 2'";
    assert_eq!(loaded(&dir, "mixed jsonb", strings), [r#""x""#]);
    let parts =
        "--export-dir unlike.avro --transform \"SELECT id, coalesce(u['int'], u['point']['x']) AS u FROM source\"";
    assert_eq!(loaded(&dir, "id int, u int", parts), ["1|5", "2|6", "3|<NULL>"]);
}

#[test]
fn hives_timestamp_is_a_wall_clock_time_and_anothers_is_an_instant() {
    let dir = written_by("avro_times");
    let export = |file| loaded(&dir, "at timestamp", &format!("--export-dir {file} --time-zone America/New_York"));
    assert_eq!(export("hive"), ["2024-01-03 00:00:00"]);
    assert_eq!(export("plain.avro"), ["2024-01-02 10:00:00"]);
}

#[test]
fn intervals_are_known_and_sparks_wall_clock_times_are_never_julian() {
    let columns = "d interval, m interval, wall timestamp, span interval";
    assert_eq!(
        loaded(&written_by("avro_times"), columns, "--export-dir spark.avro"),
        ["00:01:30|1 year 2 mons|1000-01-01 00:00:00|1 mon 2 days 00:00:03"]
    );
}

#[test]
fn a_unions_string_gains_no_quotes_and_any_name_or_decimal_is_read() {
    let rows = loaded(&written_by("avro_oddities"), "wide numeric(50,2), größe text, list text[]", "");
    assert_eq!(rows, ["-0.05|a|{b,7}".to_owned(), format!(r#"1{}.00|{{"x":6}}|{{}}"#, "0".repeat(38))]);
}
