//! Runs that fail, are killed or meet another, on a store that has no rename.

use super::*;

const INTENT: &str = ".sqarrow-intent";
/// Two files to a run.
const SMALL: &str = "--table t --columns id --split-strategy even -m 2";

/// A bucket whose target holds the first row, unless the mode needs a new target.
fn prepared(db: &Login, mode: &str) -> (Bucket, Directory) {
    let bucket = Bucket::new();
    if !mode.is_empty() {
        bucket.import(db, "--table t --where 'id = 1'").succeeds();
    }
    let before = bucket.download();
    (bucket, before)
}

/// Starts an import of all rows but the first, and returns once its upload is open and the first part is stalled.
fn midway(bucket: &Bucket, db: &Login, mode: &str) -> (Running, Gate) {
    let gate = Gate::striking(Fault::Stall, "partNumber=", 0);
    let mut running = gate.before(bucket.import(db, "--table t -m 1 --where 'id > 1'").flags(mode)).start();
    wait_until("a part is stalled", || gate.has_struck() || running.has_ended());
    assert_eq!(bucket.incomplete_uploads().len(), 1, "{}", running.output("stderr"));
    (running, gate)
}

#[test]
fn a_run_that_fails_or_is_stopped_publishes_nothing_and_aborts_its_uploads() {
    let db = numbered(Postgres, MANY);
    for mode in ["", "--delete-target-dir", "--append --validate"] {
        let (bucket, before) = prepared(&db, mode);
        bucket.import(&db, "--table t -m 2 --where '1 / (id - 29000) < 9'").flags(mode).fails(&["division by zero"]);
        bucket.assert_as_it_was(&before);
    }
    let (bucket, before) = prepared(&db, "--append");
    let (running, _gate) = midway(&bucket, &db, "--append");
    running.signal("TERM");
    assert_eq!(running.wait().status, Some(143));
    bucket.assert_as_it_was(&before);
}

#[test]
fn during_a_run_readers_see_the_old_objects_and_a_second_run_is_turned_away() {
    let db = numbered(Sqlite, 4);
    for mode in ["", "--delete-target-dir"] {
        let (bucket, before) = prepared(&db, mode);
        let (running, gate) = midway(&bucket, &db, mode);
        assert_eq!(bucket.download().data_files(""), before.data_files(""));
        assert_eq!(bucket.import(&db, "--table t").flags(mode).fails(&["another run"]).status, Some(75));
        gate.release();
        running.wait().assert_succeeded();
        assert_eq!(ids(&bucket.published()), [2, 3, 4]);
    }
}

#[test]
fn of_runs_that_start_together_each_publishes_whole_or_not_at_all() {
    let db = numbered(Sqlite, 16);
    for mode in ["", "--append", "--append"] {
        let bucket = Bucket::new();
        let start = |rest| bucket.import(&db, &format!("{SMALL} {mode} --where 'id % 4 = {rest}'")).start();
        let statuses = [0, 1, 2, 3].map(start).map(|running| running.wait().status.unwrap());
        let winners = statuses.iter().filter(|&&status| status == 0).count();
        assert!(statuses.iter().all(|&status| status == 0 || status == 75 || (status == 64 && mode.is_empty())));
        assert!(winners == 1 || (winners > 1 && !mode.is_empty()), "the statuses are {statuses:?}");
        assert_eq!(ids(&bucket.published()), Vec::from_iter((1..=16).filter(|id| statuses[id % 4] == 0)));
    }
}

#[test]
fn the_run_after_a_killed_one_aborts_its_uploads() {
    let db = numbered(Sqlite, 4);
    for (mode, first) in [("", 2), ("--append", 1)] {
        let (bucket, before) = prepared(&db, mode);
        midway(&bucket, &db, mode).0.kill();
        assert_eq!(bucket.download().data_files(""), before.data_files(""));
        bucket.import(&db, "--table t --where 'id > 1'").flags(mode).succeeds();
        assert!(ids(&bucket.published()).into_iter().eq(first..=4));
    }
}

#[test]
fn a_resumed_run_completes_the_uploads_of_the_killed_one() {
    let db = numbered(Postgres, 80);
    for flags in ["", "--validate"] {
        let bucket = Bucket::new();
        let import = bucket.import(&db, "--table t --resume -m 1 --split-strategy even --split-limit 10").flags(flags);
        assert!(Gate::striking(Fault::Hold, "/resume/5.json", 0).kills(import.clone()));
        assert_eq!(bucket.download().data_files(""), [""; 0]);
        import.clone().flags("--columns id").fails(&["changed", "pad"]);
        assert!(import.succeeds().figure("resumed_splits") >= 4);
        assert!(ids(&bucket.published()).into_iter().eq(1..=80));
    }
}

/// Takes a target from the ids `old` to the ids `new`, with a fault at each write in turn from the intent on.
fn at_each_step(fault: Fault, mode: &str, old: &[usize], new: &[usize]) {
    let (db, mut outcomes) = (numbered(Sqlite, 8), Vec::new());
    for step in 0.. {
        let (bucket, gate) = (Bucket::new(), Gate::striking(fault, INTENT, step));
        let import = |filter: &str| bucket.import(&db, SMALL).with("--where", filter);
        if !old.is_empty() {
            import("id <= 4").succeeds();
        }
        let (status, said) = if fault == Fault::Hold {
            gate.kills(import("id > 4").flags(mode));
            (None, String::new())
        } else {
            let run = gate.before(import("id > 4").flags(mode)).run();
            (run.status, run.stderr)
        };
        if !gate.has_struck() {
            break;
        }
        let copy = bucket.download();
        let seen = ids(&copy);
        assert!(seen == old || seen == new || !copy.path("out/_SUCCESS").exists(), "_SUCCESS is beside {seen:?}");
        assert!([old, new].iter().any(|rows| rows.iter().all(|id| seen.contains(id))), "only {seen:?} are left");
        if copy.path("out").join(INTENT).exists() {
            bucket.signed_in(sqarrow(&format!("inspect {}", bucket.url("out")))).fails(&[]);
        }

        import("id < 0").flags("--append").succeeds();
        let mended = ids(&bucket.published());
        assert!(mended == old || mended == new, "{mended:?} is neither the old result nor the new");
        assert!(status != Some(0) || mended == new, "a run that succeeded was undone");
        assert!(
            matches!(status, None | Some(0)) || mended == old || said.contains("next run"),
            "a failed run was kept"
        );
        outcomes.push(mended == new);
    }
    assert_eq!(outcomes.last(), Some(&true));
    if fault != Fault::LoseAnswer {
        assert!(outcomes.is_sorted() && !outcomes[0], "no one step is the commit: {outcomes:?}");
    }
}

#[test]
fn a_new_target_killed_at_each_step_of_publishing_is_undone_or_finished() {
    at_each_step(Fault::Hold, "", &[], &[5, 6, 7, 8]);
}

#[test]
fn an_append_killed_at_each_step_of_publishing_is_undone_or_finished() {
    at_each_step(Fault::Hold, "--append --validate", &[1, 2, 3, 4], &[1, 2, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn a_replacement_killed_at_each_step_of_publishing_is_undone_or_finished() {
    at_each_step(Fault::Hold, "--delete-target-dir", &[1, 2, 3, 4], &[5, 6, 7, 8]);
}

#[test]
fn a_replacement_that_is_refused_a_step_of_publishing_is_undone_or_finished() {
    at_each_step(Fault::Refuse, "--delete-target-dir", &[1, 2, 3, 4], &[5, 6, 7, 8]);
}

#[test]
fn a_replacement_that_loses_an_answer_while_publishing_is_undone_or_finished() {
    at_each_step(Fault::LoseAnswer, "--delete-target-dir", &[1, 2, 3, 4], &[5, 6, 7, 8]);
}

#[test]
fn a_store_that_says_to_slow_down_is_asked_again() {
    let (db, bucket, mut writes) = (numbered(Sqlite, 4), Bucket::new(), 0);
    let gate = Gate::new(move |_| {
        writes += 1;
        (writes % 4 == 0).then_some(Fault::SlowDown)
    });
    gate.before(bucket.import(&db, SMALL)).succeeds();
    assert_eq!(ids(&bucket.published()), [1, 2, 3, 4]);
}

#[test]
fn a_split_whose_upload_is_cut_off_is_read_again() {
    let (db, bucket, mut first_upload) = (numbered(Sqlite, 4), Bucket::new(), None);
    let gate = Gate::new(move |line| {
        let id = line.split_once("partNumber=")?.1.split_once("uploadId=")?.1.to_owned();
        (*first_upload.get_or_insert(id.clone()) == id).then_some(Fault::LoseAnswer)
    });
    assert_eq!(gate.before(bucket.import(&db, SMALL)).succeeds().figure("retries"), 1);
    assert_eq!(ids(&bucket.published()), [1, 2, 3, 4]);
}
