//! Whatever is typed has its effect, or is refused.

use crate::support::*;

#[test]
fn a_second_value_is_refused_and_the_same_one_is_not() {
    let (db, dir) = (people(Sqlite), Directory::new());
    let transforms = "--table people --transform 'SELECT * FROM source' --transform 'SELECT id FROM source'";
    db.import(transforms).fails(&["--transform", "more than once"]);
    db.import(transforms).like_sqoop().fails(&["--transform", "more than once"]);
    dir.write("options", "--table\npeople\n--where\nid > 0\n");
    let import = db.import("--options-file options").within(&dir);
    assert_eq!(import.clone().flags("--where 'id = 1'").fails(&["--where", "AND"]).status, Some(64));
    assert_eq!(import.flags("--where 'id > 0'").succeeds().lines().len(), 3);
    for (flags, fact) in [
        ("-m 1 --num-mappers 2", "--num-mappers"),
        ("--map-column-java qty=String --map-column-java qty=Long", "qty"),
        ("-D mapreduce.output.basename=a -D mapreduce.output.basename=b", "basename"),
        ("-D mapreduce.output.basename", "NAME=VALUE"),
    ] {
        db.import("--table people").flags(flags).fails(&[fact]);
    }
    db.command("job --create j -- import --connect {url} --table people --where a --where b")
        .run()
        .assert_failed(&["--where"]);
}

#[test]
fn lists_add_up_and_as_sqoop_the_first_decides_the_bytes() {
    let db = people(Sqlite);
    let import = db.import("--table people --where 'id = 1' --columns qty,id --columns id,name");
    assert_eq!(import.clone().succeeds().lines(), ["10,1,ann"]);
    let as_sqoop = import.like_sqoop().succeeds();
    assert_eq!(as_sqoop.lines(), ["10,1"]);
    assert_mentions(&as_sqoop.warning_text(), &["--columns"]);
}

#[test]
fn a_flag_with_no_effect_is_refused_and_as_sqoop_warned_of() {
    let db = people(Sqlite);
    for (flags, fact) in [
        ("--as-parquetfile --null-string NA", "--null-string"),
        ("--fields-terminated-by ||", "one character"),
        ("--mysql-delimiters --fields-terminated-by ;", "--fields-terminated-by"),
        ("--enclosed-by ^ --optionally-enclosed-by ~", "--optionally-enclosed-by"),
        ("--validation-threshold 5", "--validate"),
        ("--columns ''", "--columns is empty"),
    ] {
        let import = db.import("--table people").flags(flags);
        import.clone().fails(&[fact]);
        assert_mentions(&import.like_sqoop().succeeds().warning_text(), &[fact]);
    }
    let export =
        "export {connect} --table people --export-dir in --input-fields-terminated-by , --fields-terminated-by ;";
    db.command(export).fails(&["--fields-terminated-by", "no effect"]);
}

#[test]
fn an_exclusion_takes_effect_or_nothing_is_imported() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE users (id int); CREATE TABLE audit (id int); CREATE TABLE orders (id int)",
    );
    let import = db.command("import-all-tables {connect} --warehouse-dir out -m 1");
    for name in ["public.users", "user", "user*"] {
        import.clone().with("--exclude-tables", name).fails(&[name, "did you mean `users`"]);
    }
    let both = import.flags("--exclude-tables users --exclude-tables audit,users");
    for command in [both.clone(), both.like_sqoop()] {
        assert_eq!(command.succeeds().directory.names("out"), ["orders"]);
    }
}

#[test]
fn a_comment_in_an_options_file_does_not_take_the_next_line() {
    for (engine, mark) in [(Postgres, "--"), (MariaDb, "#"), (Sqlite, "--")] {
        let (db, dir) = (people(engine), Directory::new());
        dir.write("options", format!("--query\nSELECT id FROM people {mark} Ann's only \\\nWHERE id = 1\n"));
        assert_eq!(db.import("--options-file options").within(&dir).succeeds().lines(), ["1"]);
    }
}
