//! `--append`.

use crate::support::*;

#[test]
fn an_append_adds_files_and_extends_the_manifest() {
    let db = people(Postgres);
    for (format, suffix) in [(Parquet, ".parquet"), (Avro, ".avro"), (Text, "")] {
        let dir = Directory::new();
        let append = db.import("--table people --append").format(format).within(&dir);
        append.clone().flags("--where 'id < 3'").succeeds();
        let run = append.flags("--where 'id = 3'").succeeds();
        assert_eq!(
            dir.names("out"),
            ["_SUCCESS".into(), format!("part-m-00000{suffix}"), format!("part-m-00001{suffix}")]
        );
        assert_each_once(&run.table(), 3);
        assert_eq!(run.figure("rows"), 1);
        let files = &dir.json(&format!("out/{MANIFEST}"))["files"];
        assert_eq!([&files[0]["rows"], &files[1]["rows"]], [2, 1]);
    }
}

#[test]
fn an_append_to_a_directory_that_sqoop_wrote_numbers_on_from_the_highest_file() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("out/part-m-00003", "7\n").write("out/part-r-00041", "8\n");
    let run = db.import("--table people --columns id --append -m 1").like_sqoop().within(&dir).succeeds();
    assert_eq!(dir.names("out"), ["part-m-00003", "part-m-00042", "part-r-00041"]);
    assert_eq!(run.lines(), ["1", "2", "3", "7", "8"]);
}

#[test]
fn text_with_no_manifest_is_joined_only_by_as_many_fields_or_the_same_header() {
    let db = people(Sqlite);
    for (format, old, other, difference) in [
        ("text", "7,x\n", "--columns id", "2 field(s)"),
        ("text", "7,x\n", "--columns id,name --fields-terminated-by ';'", "1 field(s)"),
        ("csv", "id,name\r\n7,x\r\n", "--columns name,id", "(id, name)"),
    ] {
        let dir = Directory::new();
        dir.write("out/part-m-00000", old);
        let append = db.import("--table people --append --where id=1").with("--format", format).within(&dir);
        append.clone().flags(other).fails(&["part-m-00000", difference]);
        append.flags("--columns id,name").succeeds();
        assert_eq!(dir.data_files("out").len(), 2);
    }
}

#[test]
fn an_append_with_another_schema_is_refused() {
    let (db, dir) = (people(Postgres), Directory::new());
    let append = db.import("--table people --append").format(Parquet).within(&dir);
    append.clone().succeeds();
    append.clone().flags("--map-column-java qty=String").fails(&["qty"]);
    append.flags("--columns id,name").fails(&["qty"]);
}

#[test]
fn an_append_in_another_format_or_with_other_delimiters_is_refused() {
    let (db, dir) = (people(Sqlite), Directory::new());
    let append = db.import("--table people --append").within(&dir);
    append.clone().succeeds();
    append.clone().format(Parquet).fails(&["parquet", "text"]);
    append.clone().flags("--fields-terminated-by |").fails(&["out"]);
    append.flags("--columns id,qty,name").fails(&["qty"]);
}

#[test]
fn appends_that_race_either_add_all_their_rows_or_fail() {
    let (db, dir) = (numbered(Sqlite, 100), Directory::new());
    let mut expected = Vec::new();
    for round in 0..5 {
        let ids = [1, 2, 3, 4].map(|n| (4 * round + n).to_string());
        let racers = ids
            .each_ref()
            .map(|id| db.import(&format!("--table t --columns id --append --where id={id}")).within(&dir).start());
        expected.extend(
            racers.map(Running::wait).iter().zip(ids).filter(|(run, _)| run.status == Some(0)).map(|(_, id)| id),
        );
    }
    assert!(expected.len() >= 5, "each round has a winner");
    assert_eq!(dir.json(&format!("out/{MANIFEST}"))["files"].as_array().unwrap().len(), expected.len());
    assert_eq!(dir.lines("out"), sorted(expected));
    dir.assert_tidy();
}
