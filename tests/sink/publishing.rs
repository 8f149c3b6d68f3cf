//! Where the files go, and that they appear together or not at all.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn the_target_is_the_target_dir_or_the_table_under_the_warehouse_or_the_working_directory() {
    let (db, dir) = (people(Sqlite), Directory::new());
    for (flags, target) in [
        ("--target-dir deep/er/out/".into(), "deep/er/out"),
        (format!("--target-dir {}", dir.url("by-url")), "by-url"),
        (format!("--target-dir {}", dir.url("capitals").replace("file:", "FILE:")), "capitals"),
        (format!("--target-dir '{}'", dir.path("späce 100%").display()), "späce 100%"),
        ("--warehouse-dir warehouse".into(), "warehouse/people"),
        (String::new(), "people"),
    ] {
        db.command("import {connect} --table people").flags(&flags).within(&dir).succeeds();
        assert_eq!(dir.names(target), ["_SUCCESS", "part-m-00000"]);
        assert_eq!(dir.read(&format!("{target}/_SUCCESS")), "");
    }
}

#[test]
fn an_existing_target_is_refused_and_left_as_it_was() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("out/part-m-00000", "old\n");
    db.import("--table people").within(&dir).fails(&["out", "exists", "--delete-target-dir"]);
}

#[test]
fn a_file_in_the_way_of_the_target_is_an_error() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("blocker", "a file");
    for flags in ["--target-dir blocker", "--target-dir blocker --append", "--target-dir blocker/out"] {
        db.import("--table people").flags(flags).within(&dir).fails(&["blocker"]);
    }
}

#[test]
fn a_replace_removes_all_old_data_and_keeps_the_directorys_mode() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("out/part-m-00000", "old\n").write("out/part-m-00007", "old\n").write("out/day=1/000000_0", "old\n");
    fs::set_permissions(dir.path("out"), fs::Permissions::from_mode(0o2750)).unwrap();
    let run = db.import("--table people --columns id --delete-target-dir").within(&dir).succeeds();
    assert_eq!(dir.names("out"), ["_SUCCESS", "part-m-00000"]);
    assert_eq!(run.lines(), ["1", "2", "3"]);
    assert_eq!(fs::metadata(dir.path("out")).unwrap().permissions().mode() & 0o7777, 0o2750);
}

#[test]
fn a_replace_needs_no_old_target() {
    assert_eq!(people(Sqlite).import("--table people --delete-target-dir").succeeds().lines().len(), 3);
}

#[test]
fn a_replace_removes_a_link_and_not_what_it_points_to() {
    let (db, dir) = (people(Sqlite), Directory::new());
    dir.write("out/part-m-00007", "old\n").write("elsewhere/kept", "kept\n");
    std::os::unix::fs::symlink(dir.path("elsewhere"), dir.path("out/link")).unwrap();
    db.import("--table people --delete-target-dir").within(&dir).succeeds();
    assert_eq!(dir.names("out"), ["_SUCCESS", "part-m-00000"]);
    assert_eq!(dir.read("elsewhere/kept"), "kept\n");
}

#[test]
fn nothing_is_visible_until_the_run_is_complete() {
    let db = numbered(Postgres, MANY);
    let (relay, dir) = (Relay::to(&db), Directory::new());
    let running = relay.hold_midway(db.through(&relay).import("--table t -m 2").within(&dir), 2);
    assert_eq!(dir.names(""), [""; 0]);
    relay.release();
    running.wait().assert_succeeded();
    assert_eq!(dir.names(""), ["out"]);
}

#[test]
fn old_data_stays_until_its_replacement_is_complete() {
    let db = numbered(Postgres, MANY);
    let (relay, dir) = (Relay::to(&db), Directory::new());
    dir.write("out/part-m-00000", "old\n");
    let running = relay.hold_midway(db.through(&relay).import("--table t -m 2 --delete-target-dir").within(&dir), 2);
    assert_eq!(dir.lines("out"), ["old"]);
    let working = dir.working_files();
    assert!(working.iter().any(|name| name.starts_with("out/.")), "staging must be inside the target: {working:?}");
    relay.release();
    assert_eq!(running.wait().lines().len(), MANY);
}

#[test]
fn a_second_run_on_a_busy_target_is_refused_and_the_first_finishes() {
    let db = numbered(Postgres, MANY);
    for flags in ["", "--delete-target-dir", "--append"] {
        let (relay, dir) = (Relay::to(&db), Directory::new());
        let first =
            relay.hold_midway(db.through(&relay).import("--table t -m 1").flags(flags).format(Text).within(&dir), 1);
        db.import("--table t --where 'id = 1'")
            .flags(flags)
            .format(Text)
            .within(&dir)
            .run()
            .assert_failed(&["out", "run"]);
        relay.release();
        let run = first.wait();
        run.assert_succeeded();
        assert_each_once(&run.table(), MANY);
        dir.assert_tidy();
    }
}

#[test]
fn of_runs_that_race_for_a_new_target_exactly_one_wins() {
    let db = numbered(Sqlite, 100);
    for _ in 0..5 {
        let dir = Directory::new();
        let racers =
            [1, 2, 3, 4].map(|id| db.import(&format!("--table t --columns id --where id={id}")).within(&dir).start());
        let winners = racers.map(Running::wait).into_iter().zip(1..).filter(|(run, _)| run.status == Some(0));
        let winners = Vec::from_iter(winners.map(|(_, id)| format!("{id}")));
        assert_eq!(winners.len(), 1);
        assert_eq!(dir.lines("out"), winners);
        dir.assert_tidy();
    }
}

#[test]
fn runs_on_neighbouring_targets_do_not_disturb_each_other() {
    let db = numbered(Postgres, MANY);
    let (relay, dir) = (Relay::to(&db), Directory::new());
    let first = relay.hold_midway(db.through(&relay).import("--table t -m 1 --target-dir out2").within(&dir), 1);
    db.import("--table t --where 'id = 1' --target-dir out").within(&dir).run().assert_succeeded();
    relay.release();
    first.wait().assert_succeeded();
    assert_eq!((dir.lines("out").len(), dir.lines("out2").len()), (1, MANY));
}

#[test]
fn the_manifest_lists_each_file_with_its_rows_size_and_checksum() {
    let db = numbered(Postgres, 100);
    for (format, name) in [(Parquet, "parquet"), (Avro, "avro"), (Text, "text"), (Csv, "csv")] {
        let run = db.import("--table t --split-by id -m 3").format(format).succeeds();
        let manifest = run.directory.json(&format!("out/{MANIFEST}"));
        assert_eq!(manifest["version"], 2);
        assert_mentions(&manifest["format"].to_string(), &[name]);
        assert_eq!([&manifest["columns"][0]["name"], &manifest["columns"][1]["name"]], ["id", "pad"]);

        let listed = manifest["files"].as_array().unwrap().iter();
        let listed =
            listed.map(|file| format!("{} {} {} {}", file["path"], file["rows"], file["bytes"], file["crc32"]));
        let found = run.files().into_iter().zip(run.table().rows_per_file).map(|(file, rows)| {
            let path = run.directory.path(&format!("out/{file}"));
            format!("{file:?} {rows} {} {}", fs::metadata(&path).unwrap().len(), crc32(&path))
        });
        assert_eq!(sorted(listed), sorted(found));
    }
}

#[test]
fn a_size_limit_rolls_files_and_loses_no_row() {
    let db = numbered(Postgres, MANY);
    for (format, suffix, size) in
        [(Parquet, ".parquet", "256K"), (Avro, ".avro", "1M"), (Text, "", "1MiB"), (Csv, ".csv", "1M")]
    {
        let run = db.import("--table t -m 1").with("--max-file-size", size).format(format).succeeds();
        assert_each_once(&run.table(), MANY);
        let files = run.files();
        assert!(files.len() > 2 && files.contains(&format!("part-m-00000_00001{suffix}")), "{files:?}");
        // A file is closed at the end of a batch, so it may pass the limit, but not by much.
        let limit = if format == Parquet { 256 << 10 } else { 1 << 20 };
        for file in files {
            let bytes = fs::metadata(run.directory.path(&format!("out/{file}"))).unwrap().len();
            assert!(bytes <= 2 * limit, "{file} has {bytes} bytes");
        }
    }
}
