//! A source and a sink that the engine does not know get all that the runner has.

use std::sync::Arc;

use futures::{StreamExt, stream};
use sqarrow_engine::pipeline::{Pipeline, Run};
use sqarrow_engine::{
    Destination, Error, Export, ExportSource, Hadoop, Import, Report, Result, SinkSpec, Source, SourceSpec, Transfer,
    Transform, Validation, ends,
};

use super::collecting::{Collecting, Seen};
use super::scripted::Scripted;
use super::{alone, breaking_once, database, rows, run_of};
use crate::support::{Directory, Postgres, assert_mentions, people, sorted};

fn job() -> Transfer {
    let mut job = Transfer::new(SourceSpec::Caller, SinkSpec::Caller);
    job.options.validation = Some(Validation::default());
    job
}

fn run(job: Transfer, source: &Scripted, sink: Collecting) -> (Report, Result<()>, Seen) {
    let (report, outcome) = alone(Pipeline::new(run_of(job, &Hadoop::default()), source.clone(), sink.clone()).run());
    let seen = sink.seen.lock().unwrap().clone();
    (report, outcome, seen)
}

#[test]
fn each_is_under_a_hundred_lines() {
    for text in [include_str!("scripted.rs"), include_str!("collecting.rs")] {
        assert!(text.lines().count() < 100, "{} lines", text.lines().count());
    }
}

#[test]
fn only_the_split_that_failed_is_tried_again_whichever_end_failed() {
    let source = Scripted { midway: breaking_once(), ..Scripted::default() };
    let (report, outcome, seen) = run(job(), &source, Collecting::default());
    outcome.unwrap();
    assert_eq!((report.retries, report.rows_read, seen.committed), (1, 30, Some(rows(0..30))));
    assert_eq!(sorted(source.reads.lock().unwrap().clone()), [0, 1, 2, 2]);

    let source = Scripted::default();
    let (report, outcome, seen) = run(job(), &source, Collecting { fails_once: true, ..Collecting::default() });
    outcome.unwrap();
    assert_eq!((report.retries, report.rows_read, seen.committed), (1, 30, Some(rows(0..30))));
    assert_eq!(source.reads.lock().unwrap().len(), 4);
}

#[test]
fn retries_end_at_their_limit() {
    let failure = || Some(stream::iter([Err(Error::retryable("the line broke", "wait"))]).boxed());
    let (source, mut job) = (Scripted { midway: Some(Arc::new(failure)), ..Scripted::default() }, job());
    job.options.retries = 1;
    let (_, outcome, seen) = run(job, &source, Collecting::default());
    assert_mentions(&outcome.unwrap_err().to_string(), &["the line broke", "split 3 was tried 2 times"]);
    assert_eq!(seen.committed, None);
}

#[test]
fn a_validation_compares_the_two_counts_before_the_commit() {
    let (report, outcome, _) = run(job(), &Scripted::default(), Collecting::default());
    outcome.unwrap();
    assert_eq!(report.validation.map(|found| (found.source_rows, found.target_rows)), Some((30, 30)));

    let source = Scripted { count: Some(Arc::new(|| 31)), ..Scripted::default() };
    let (_, outcome, seen) = run(job(), &source, Collecting::default());
    assert_mentions(&outcome.unwrap_err().to_string(), &["the source has 31 rows, and the target 30"]);
    assert_eq!(seen.committed, None);
}

#[test]
fn a_dry_run_shows_both_ends_and_reads_nothing() {
    let (source, sink) = (Scripted::default(), Collecting::default());
    let dry = Run { is_dry: true, ..run_of(job(), &Hadoop::default()) };
    let plan = alone(Pipeline::new(dry, source.clone(), sink.clone()).explain()).unwrap();
    assert_eq!(plan, "Source: a script\nSplits: 3 (by tens)\nTarget: a list\n");
    assert!(source.reads.lock().unwrap().is_empty());
    assert_eq!(sink.seen.lock().unwrap().committed, None);
}

#[test]
fn a_transform_stands_between_them_also_through_a_retry() {
    for (sql, expected) in [
        (
            "SELECT upper(name) AS name, id * 2 AS twice FROM source WHERE id % 10 = 1",
            &["N11|22", "N1|2", "N21|42"][..],
        ),
        ("SELECT count(*) AS n, sum(id) AS total FROM t", &["30|435"]),
    ] {
        let job = Transfer { transform: Some(Transform::new(sql)), ..job() };
        let source = Scripted { midway: breaking_once(), ..Scripted::default() };
        let (report, outcome, seen) = run(job, &source, Collecting::default());
        outcome.unwrap();
        assert_eq!(seen.committed.unwrap(), expected);
        assert_eq!((report.retries, report.rows_read), (1, 30), "{sql}");
    }
}

#[test]
fn an_error_has_its_place_and_its_code_as_fields() {
    let failure = |job: Transfer| {
        let (_, outcome) = alone(async { ends::pipeline(run_of(job, &Hadoop::default()), None).unwrap().run().await });
        outcome.unwrap_err()
    };
    let (db, directory) = (people(Postgres), Directory::new());
    directory.write("in", "4,dan,1\n5,eve,many\n");
    let (files, table) = (ExportSource::Files(directory.url("in")), Destination::Table("people".into()));
    let error = failure(Export::new(database(&db)).to_transfer(&files, &table));
    assert_eq!((error.file(), error.line(), error.column()), (Some(&*directory.url("in")), Some(2), Some("qty")));

    let error =
        failure(Import::new(database(&db)).to_files(&Source::Query("SELECT nothing".into()), &directory.url("out")));
    assert_eq!(error.sqlstate(), Some("42703"));
    assert!(std::error::Error::source(&error).is_some());
}
