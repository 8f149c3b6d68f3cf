//! Sqoop's ways to write a command line.

use crate::support::*;

#[test]
fn a_flag_takes_one_dash_or_two_and_its_value_after_a_space_or_an_equals_sign() {
    let db = people(Sqlite);
    for flags in [
        "-table people -m 2 -where id=1",
        "--table=people -m2 --where=id=1",
        "-table=people --m 2 --where id=1",
        "--table people --num-mappers=2 --where '-1 = -id'",
        "--table '\"people\"' --where '\"id = 1\"'",
    ] {
        assert_eq!(db.import(flags).succeeds().lines(), ["1,ann,10"]);
    }
    let repeated = db.import("--table people --table nosuch --where id=1 --where id=2").like_sqoop();
    assert_eq!(repeated.succeeds().lines(), ["1,ann,10"]);
}

#[test]
fn sqoops_defaults_come_with_its_name_its_tool_scripts_or_a_flag() {
    let db = numbered(Sqlite, 10);
    let flags = "{connect} --table t --target-dir out";
    assert_eq!(db.command(&format!("import {flags}")).succeeds().files().len(), 1);
    for command in [
        db.command(&format!("import {flags}")).like_sqoop(),
        db.command(flags).named("sqoop-import"),
        db.command(&format!("import {flags} --compat sqoop")),
    ] {
        let run = command.succeeds();
        assert_eq!(run.files().len(), 4);
        assert_mentions(&run.stderr, &["INFO mapreduce.ImportJobBase: Retrieved 10 records."]);
    }
    assert_eq!(db.command("{connect}").named("sqoop-list-tables").succeeds().stdout, "t\n");
}

#[test]
fn generic_options_come_first() {
    let db = people(Sqlite);
    let generic = "-D mapreduce.output.basename=rows -Dno.such.key=1 -libjars a.jar,b.jar -files f \
    -archives a.zip -jt local -fs file:///";
    assert_eq!(db.import("--table people").generic(generic).succeeds().files(), ["rows-m-00000"]);
    for late in ["-D a=b", "-libjars a.jar", "-fs file:///"] {
        db.import("--table people").flags(late).like_sqoop().fails(&[late.split(' ').next().unwrap()]);
    }
}

#[test]
fn a_file_name_prefix_cannot_leave_the_target_or_hide_the_files() {
    let db = people(Sqlite);
    for prefix in ["../up", "_hidden"] {
        db.import("--table people").generic(&format!("-D mapreduce.output.basename={prefix}")).fails(&[prefix]);
    }
}

#[test]
fn an_options_file_is_expanded_in_place() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("tool", "# nightly\r\nimport\r\n\r\n-D\r\nmapreduce.output.basename=rows\r\n");
    dir.write("rows", "  --table  \n'people'\n--where\nid = 1 \\\n  OR name = 'bob'\n--null-non-string\n\"# \"\n");
    let run = db.command("--options-file tool {connect} --options-file rows --target-dir out").within(&dir).succeeds();
    assert_eq!(run.files(), ["rows-m-00000"]);
    assert_eq!(run.lines(), ["1,ann,10", "2,bob,# "]);
}

#[test]
fn a_bad_options_file_is_named() {
    let dir = Directory::new();
    dir.write("unclosed.txt", "import\n--table\n'people\n");
    sqarrow("--options-file missing.txt").fails(&["missing.txt"]);
    sqarrow("--options-file unclosed.txt").within(&dir).fails(&["unclosed.txt"]);
    sqarrow("import --options-file").fails(&["--options-file"]);
}

#[test]
fn a_typo_gets_a_suggestion() {
    let db = people(Sqlite);
    db.import("--table people --as-parqetfile").fails(&["--as-parqetfile", "--as-parquetfile"]);
    db.import("--table people --split_by id").fails(&["--split-by"]);
    sqarrow("improt").fails(&["improt", "import"]);
}

#[test]
fn a_stray_word_is_refused() {
    let db = people(Postgres);
    db.import("--table people --where id = 1").fails(&["="]);
    db.import("--table people -- --no-such-argument").fails(&["--no-such-argument"]);
}

#[test]
fn a_blank_after_a_backslash_in_a_script_is_explained() {
    for blank in ["' '", "'\r'", "''"] {
        people(Sqlite).import("--table people").flags(blank).fails(&["blank", "backslash"]);
    }
}

#[test]
fn the_command_that_airflows_sqoop_hook_builds_works() {
    let (db, hdfs, dir) = (people(Postgres), Hdfs::new(), Directory::new());
    db.execute("CREATE SCHEMA sales; ALTER TABLE people SET SCHEMA sales");
    let connection = format!(
        "import -D mapreduce.job.queuename=etl -fs {} -jt local -libjars a.jar -files f -archives a.zip \
         --username {{user}} --password-file {} --verbose --num-mappers 2 --connect {{url}}",
        setting("TEST_HDFS_URL"),
        dir.write("password", &db.password).url("password"),
    );
    for rest in [
        "--target-dir out/table --append --as-textfile --split-by id --direct \
         --driver org.postgresql.Driver --relaxed-isolation \
         --table people --columns id,name --where 'id = 1' -- --schema sales",
        "--target-dir out/query --as-textfile --split-by id \
         --query 'SELECT id, name FROM sales.people WHERE id = 2 AND $CONDITIONS'",
    ] {
        hdfs.signed_in(db.command(&format!("{connection} {rest}"))).like_sqoop().succeeds();
    }
    assert_eq!(hdfs.download().lines("out"), ["1,ann", "2,bob"]);
}
