//! `sqarrow merge`.

use super::*;

fn merge(dir: &Directory, flags: &str) -> Command {
    sqarrow("merge --new-data new --onto old --target-dir out").flags(flags).within(dir)
}

/// Imports `old`, changes the table, and imports the changed rows as `new`.
fn old_and_new(format: Format, flags: &str) -> Directory {
    let (db, dir) = (events(Sqlite), Directory::new());
    let import = db.import("--table t").flags(flags).format(format).within(&dir);
    import.clone().flags("--target-dir old").succeeds();
    db.execute(&[update(2, "dos", 4), insert(4, "four", 4)].join("; "));
    import.flags("--target-dir new --where 'id IN (2, 4)'").succeeds();
    dir
}

fn text(old: &str, new: &str) -> Directory {
    let dir = Directory::new();
    dir.write("old/part-m-00000", old).write("new/part-m-00000", new);
    dir
}

#[test]
fn the_new_record_wins_in_each_format_and_the_inputs_stay() {
    for format in ALL_FORMATS {
        let dir = old_and_new(format, "");
        let inputs = dir.contents();
        merge(&dir, "--merge-key id").succeeds();
        let (merged, old) = (dir.table("out", format), dir.table("old", format));
        assert_eq!(pairs(&merged), ["1|one", "2|dos", "3|three", "4|four"]);
        assert_eq!((merged.names, merged.types), (old.names, old.types));
        assert!(inputs.iter().all(|(name, content)| dir.contents()[name] == *content));
    }
}

#[test]
fn avro_and_parquet_need_no_manifest() {
    for (format, file) in [(Avro, "part-r-00000.avro"), (Parquet, "part-r-00000.parquet")] {
        let dir = old_and_new(format, "--types sqoop");
        for input in ["old", "new"] {
            std::fs::remove_file(dir.path(input).join(MANIFEST)).unwrap();
        }
        merge(&dir, "--merge-key id").like_sqoop().succeeds();
        assert_eq!(dir.names("out"), ["_SUCCESS", file]);
        assert_eq!(pairs(&dir.table("out", format)), ["1|one", "2|dos", "3|three", "4|four"]);
    }
}

#[test]
fn text_without_a_manifest_is_named_by_columns_and_copied_as_it_is() {
    let dir = text("1\ta\t1.50\n1\tb\tnull\n2\ta\t007\n", "1\ta\t1e3\n3\ta\t\n");
    merge(&dir, r"--merge-key n,k --fields-terminated-by \t").fails(&["--columns"]);
    merge(&dir, r"--merge-key n,k --fields-terminated-by \t --columns n,k,v").succeeds();
    assert_eq!(dir.lines("out"), ["1\ta\t1e3", "1\tb\tnull", "2\ta\t007", "3\ta\t"]);
}

#[test]
fn a_key_that_an_input_repeats_fails_the_merge_unless_the_last_record_is_to_win() {
    let dir = text("1,old\n1,old\n2,old\n2,old\n", "2,new\n3,new\n3,new\n");
    let merge = merge(&dir, "--merge-key id --columns id,v --delete-target-dir");
    merge.clone().fails(&["2 record(s)", "--allow-loss repeated_key"]);
    for allowing in [merge.clone().like_sqoop(), merge.flags("--allow-loss repeated_key")] {
        assert_mentions(&allowing.succeeds().warning_text(), &["2 record(s) were dropped"]);
        assert_eq!(dir.lines("out"), ["1,old", "2,new", "3,new"]);
    }
}

#[test]
fn either_input_may_be_empty() {
    for (old, new) in [("1,a\n", ""), ("", "1,a\n")] {
        assert_eq!(merge(&text(old, new), "--merge-key id --columns id,v").succeeds().lines(), ["1,a"]);
    }
}

#[test]
fn an_existing_target_is_replaced_only_when_asked() {
    let dir = text("1,old\n", "1,new\n");
    dir.write("out/part-m-00000", "9,stale\n");
    let merge = merge(&dir, "--merge-key id --columns id,v");
    merge.clone().fails(&["out", "exists"]);
    assert_eq!(merge.flags("--delete-target-dir").succeeds().lines(), ["1,new"]);
}

#[test]
fn inputs_that_do_not_fit_are_refused() {
    let dir = old_and_new(Parquet, "");
    merge(&dir, "").fails(&["--merge-key"]);
    merge(&dir, "--merge-key nosuch").fails(&["nosuch"]);
    sqarrow("merge --new-data absent --onto old --target-dir out --merge-key id").within(&dir).fails(&["absent"]);

    let db = events(Sqlite);
    let import = db.import("--table t --target-dir new --delete-target-dir").within(&dir);
    import.clone().format(Avro).succeeds();
    merge(&dir, "--merge-key id").fails(&["avro", "parquet"]);
    import.flags("--map-column-java changed=String").format(Parquet).succeeds();
    merge(&dir, "--merge-key id").fails(&["changed"]);

    merge(&text("1,a\n2,b,c\n", "1,b\n"), "--merge-key id --columns id,v").fails(&["old/part-m-00000"]);
}
