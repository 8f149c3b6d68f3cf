//! The conformance suite for sinks. Where a sink lacks an ability, its case expects a refusal or a true account.

use std::num::NonZeroUsize;
use std::sync::Arc;

use futures::{StreamExt, stream};
use sqarrow_engine::pipeline::{Pipeline, Run};
use sqarrow_engine::{
    Commit, Error, Import, Increment, IncrementMode, Report, Result, Source, SourceSpec, Start, Transfer, Validation,
    WriteMode, ends,
};
use tokio::sync::Notify;

use super::scripted::Scripted;
use super::targets::{Place, Target};
use super::{alone, breaking_once, database, rows, run_of};
use crate::connectors::s3::bucket::Bucket;
use crate::sink::warehouse::harness::*;

/// A target that has rows already, and an append of 30 more.
struct Case {
    target: Arc<Target>,
    before: Vec<String>,
    job: Transfer,
    source: Scripted,
}

impl Case {
    fn new(target: &Arc<Target>) -> Self {
        let mode = if target.is_one_file() { WriteMode::Replace } else { WriteMode::Append };
        let mut job = Transfer { mode, ..Transfer::new(SourceSpec::Caller, target.spec()) };
        // The splits that come before a fault are then written before it.
        job.options.connections = NonZeroUsize::MIN;
        let source = || Scripted { first_id: target.fresh_ids(), ..Scripted::default() };
        let first = Self { target: target.clone(), before: Vec::new(), job, source: source() };
        first.run().1.unwrap();
        Self { before: target.rows(), source: source(), ..first }
    }

    fn pipeline(&self, is_dry: bool) -> Pipeline {
        let run = Run { is_dry, ..run_of(self.job.clone(), &self.target.hadoop()) };
        let (source, sink) = (Box::new(self.source.clone()), ends::sink(&run).unwrap());
        Pipeline { run, source, lookups: Vec::new(), sink, workers: None }
    }

    fn run(&self) -> (Report, Result<()>) {
        alone(async { self.pipeline(false).run().await })
    }

    fn new_rows(&self) -> Vec<String> {
        rows(self.source.first_id..self.source.first_id + 30)
    }

    /// How many new rows the target has. It must have no row twice, and all old rows unless the new ones replace them.
    #[track_caller]
    fn added(&self) -> usize {
        let found = self.target.rows();
        let added = Vec::from_iter(self.new_rows().into_iter().filter(|row| found.contains(row)));
        let old = if self.target.is_one_file() && !added.is_empty() { &[] } else { &self.before[..] };
        assert_eq!(found, sorted([old, &added].concat()));
        added.len()
    }

    #[track_caller]
    fn assert_tidy(&self) {
        self.target.files().iter().for_each(Directory::assert_tidy);
    }

    /// The report and the error of a failed run must tell what stays.
    #[track_caller]
    fn assert_true_account(&self, report: &Report, error: &Error) {
        let added = self.added();
        match self.target.place {
            Place::Table(..) => {
                assert_eq!(report.load.as_ref().unwrap().rows, added as u64);
                assert_mentions(&error.to_string(), &[&format!("\n{added} rows were committed")]);
            }
            Place::HBase(_) => assert_mentions(&error.to_string(), &[&format!("\n{added} or more rows are in HBase")]),
            _ => assert_eq!(added, 0),
        }
        self.assert_tidy();
    }
}

fn a_commit_shows_every_row_once(target: &Arc<Target>) {
    let mut case = Case::new(target);
    case.job.options.connections = NonZeroUsize::new(3).unwrap();
    let (report, outcome) = case.run();
    outcome.unwrap();
    assert_eq!((report.rows, report.rows_read, case.added()), (30, 30, 30));
    case.assert_tidy();
}

fn a_dry_run_writes_nothing(target: &Arc<Target>) {
    let case = Case::new(target);
    let files = target.files().map(|files| files.contents());
    let plan = alone(async { case.pipeline(true).explain().await }).unwrap();
    assert_mentions(&plan, &["Source: a script", "Splits: 3", "Target: "]);
    assert_eq!((case.added(), case.source.reads.lock().unwrap().len()), (0, 0));
    assert!(target.files().map(|files| files.contents()) == files, "a file changed");
}

fn an_abort_leaves_nothing_or_says_what_stays(target: &Arc<Target>) {
    let (mut case, can) = (Case::new(target), target.abilities());
    case.source.midway = Some(Arc::new(|| Some(stream::iter([Err(Error::new("a bad row", "mend it"))]).boxed())));
    let (report, outcome) = case.run();
    let error = outcome.unwrap_err();
    assert_mentions(&error.to_string(), &["a bad row"]);
    case.assert_true_account(&report, &error);
    assert!(!can.hides_part || case.added() == 0, "a part of the rows stays");

    let mut case = Case::new(target);
    case.source.is_withdrawn = true;
    let (report, outcome) = case.run();
    case.assert_true_account(&report, &outcome.unwrap_err());
    assert_eq!(case.added(), if can.waits_for_checks { 0 } else { 30 });
}

fn a_retried_split_doubles_no_row(target: &Arc<Target>) {
    let (mut case, can) = (Case::new(target), target.abilities());
    case.source.midway = breaking_once();
    let (report, outcome) = case.run();
    if let Err(error) = outcome {
        assert!(!can.hides_part && !can.overwrites, "{error}");
        assert_ne!(case.added(), 0, "it could have started again");
        return case.assert_true_account(&report, &error);
    }
    assert_eq!((report.retries, report.rows, case.added()), (1, 30, 30));
    let reads: &[i64] = if can.retries_split { &[0, 1, 2, 2] } else { &[0, 0, 1, 1, 2, 2] };
    assert_eq!(sorted(case.source.reads.lock().unwrap().clone()), reads);
    case.assert_tidy();
}

fn a_cursor_is_committed_with_its_rows(target: &Arc<Target>) {
    let (mut case, can) = (Case::new(target), target.abilities());
    let mut increment = Increment::new(IncrementMode::Append, "id");
    increment.start = Start::Beginning;
    if !can.keeps_cursor {
        alone(async { case.pipeline(true).explain().await }).unwrap();
        assert_eq!(*case.source.cursors_found.lock().unwrap(), None, "it offers to keep a cursor");
        let db = Database::new(Sqlite, "CREATE TABLE t (id integer PRIMARY KEY, name text)");
        let mut job = Import::new(database(&db)).to(&Source::table("t"), target.spec());
        (job.increment, job.mode) = (Some(increment), WriteMode::Append);
        if target.is_one_file() {
            let refusal = alone(async { ends::sink(&run_of(job, &target.hadoop())).err() });
            return assert_mentions(&refusal.unwrap().to_string(), &["needs a directory"]);
        }
        let (report, outcome) =
            alone(async { ends::pipeline(run_of(job, &target.hadoop()), None).unwrap().run().await });
        return match can.overwrites {
            true => assert_mentions(&report.increment.unwrap().caveats.concat(), &["cannot keep a cursor"]),
            false => assert_mentions(&outcome.unwrap_err().to_string(), &["keeps no cursor"]),
        };
    }
    case.job.increment = Some(increment);
    for (cursor, is_withdrawn, found, stored) in
        [("30", false, &[][..], "30"), ("60", true, &["30"], "30"), ("90", false, &["30"], "90")]
    {
        case.source =
            Scripted { first_id: target.fresh_ids(), cursor: Some(cursor), is_withdrawn, ..Scripted::default() };
        case.before = target.rows();
        assert_eq!(case.run().1.is_err(), is_withdrawn);
        assert_eq!(case.source.cursors_found.lock().unwrap().clone().unwrap(), found);
        assert_eq!((target.cursors(), case.added()), (vec![stored.to_owned()], if is_withdrawn { 0 } else { 30 }));
    }
    case.assert_tidy();
}

fn a_second_run_mends_a_crash(target: &Arc<Target>) {
    let (mut case, can, stalled) = (Case::new(target), target.abilities(), Arc::new(Notify::new()));
    let signal = stalled.clone();
    case.source.midway = Some(Arc::new(move || {
        signal.notify_one();
        Some(stream::pending().boxed())
    }));
    // The run is dropped with no abort, and its tasks with the runtime.
    alone(async {
        tokio::select! {
            (_, outcome) = Box::pin(case.pipeline(false).run()) => panic!("it ended before the crash: {outcome:?}"),
            () = stalled.notified() => {}
        }
    });
    let added = case.added();
    assert!(added < 30 && (added == 0 || !can.hides_part), "{added} rows of the crashed run are seen");

    case.source.midway = None;
    if !can.hides_part && !can.overwrites {
        case.job.mode = WriteMode::Merge(vec!["id".into()]);
    }
    case.run().1.unwrap();
    assert_eq!(case.added(), 30);
    case.assert_tidy();
}

fn the_count_is_asked_of_the_target(target: &Arc<Target>) {
    let mut case = Case::new(target);
    case.job.options.validation = Some(Validation::default());
    let (report, outcome) = case.run();
    if !target.abilities().counts {
        assert_mentions(&outcome.unwrap_err().to_string(), &["HBase", "[[validate]]"]);
        return assert_eq!(case.added(), 0, "the refusal came after the rows");
    }
    outcome.unwrap();
    assert_eq!(report.validation.map(|found| (found.source_rows, found.target_rows)), Some((30, 30)));

    // Nothing can write to the file behind the back of an open transaction.
    if matches!(&target.place, Place::Table(db, Commit::Atomic) if db.engine == Sqlite) {
        return;
    }
    // The source is counted just before the target.
    let (first_id, old_files, same) = (target.fresh_ids(), target.parquet_files(), target.clone());
    let count = move || {
        same.lose(first_id, &old_files);
        30
    };
    case.source = Scripted { first_id, count: Some(Arc::new(count)), ..Scripted::default() };
    case.before = target.rows();
    let error = case.run().1.expect_err("the loss was not noticed");
    match target.abilities().waits_for_checks {
        true if matches!(target.place, Place::Table(..)) => {
            assert_eq!((error.validation().unwrap().target_rows, target.rows().len()), (29, case.before.len() - 1))
        }
        true => assert_eq!(case.added(), 0),
        false => assert_eq!((error.validation().unwrap().target_rows, case.added()), (29, 29)),
    }
}

/// A test for each case, or `at_once` one test for all, where a target is slow to make.
macro_rules! suite {
    ($name:ident, $place:expr $(, $how:ident)?) => {
        suite!(@ $($how)? $name, $place;
            a_commit_shows_every_row_once, a_dry_run_writes_nothing, an_abort_leaves_nothing_or_says_what_stays,
            a_retried_split_doubles_no_row, a_cursor_is_committed_with_its_rows, a_second_run_mends_a_crash,
            the_count_is_asked_of_the_target);
    };
    (@ at_once $name:ident, $place:expr; $($case:ident),*) => {
        #[test]
        fn $name() {
            let target = Arc::new(Target::new($place));
            $(println!(stringify!($case)); $case(&target);)*
        }
    };
    (@ $name:ident, $place:expr; $($case:ident),*) => {
        mod $name {
            use super::*;

            $(#[test]
            fn $case() {
                super::$case(&Arc::new(Target::new($place)));
            })*
        }
    };
}

suite!(local_directory, Place::Local(Directory::new()));
suite!(one_file, Place::File(Directory::new()));
suite!(on_hdfs, Place::hdfs());
suite!(on_s3, Place::S3(Bucket::new()));
suite!(postgres_together, Place::table(Postgres, Commit::Together));
suite!(sqlite_as_it_goes, Place::table(Sqlite, Commit::AsItGoes));
suite!(postgres_atomic, Place::table(Postgres, Commit::Atomic));
suite!(postgres_as_it_goes, Place::table(Postgres, Commit::AsItGoes));
suite!(mariadb_staged, Place::table(MariaDb, Commit::Staged { table: "stage".into(), clear: true }));
suite!(sqlite_atomic, Place::table(Sqlite, Commit::Atomic));
suite!(hive_passes_every_case, Place::hive(), at_once);
suite!(hbase_passes_every_case, Place::HBase(HBase::new().create(&["f"], &[])), at_once);
