//! Turns a transfer into its source and its sink. A new kind of either is added here.

use std::sync::Arc;

use crate::pipeline::{Input, Lookups, Pipeline, Run, Sink, SinkInfo, Source};
use crate::source::{self, Session};
use crate::{Error, Lookup, Result, SharedJob, SinkSpec, SourceSpec, sink};

/// `saved` is the saved job that this is a run of, whose cursor an increment goes by.
pub fn pipeline(run: Run, saved: Option<SharedJob>) -> Result<Pipeline> {
    let (source, lookups) = sources(&run, saved)?;
    Ok(Pipeline { sink: sink(&run)?, run, source, lookups, workers: None })
}

pub fn sink(run: &Run) -> Result<Box<dyn Sink>> {
    Ok(match &run.job.sink {
        SinkSpec::Files(spec) => Box::new(sink::FileSink::new(run, spec)),
        SinkSpec::Hive(table, spec) => Box::new(sink::HiveSink::new(run, table, spec)),
        SinkSpec::Stream(path, output) => Box::new(sink::StreamSink::new(run, path.as_deref(), output)?),
        SinkSpec::HBase(table, types) => Box::new(sink::HBaseSink::new(run, table, *types)),
        SinkSpec::Database(spec) => Box::new(sink::DatabaseSink::new(run, spec)?),
        SinkSpec::Caller => return Err(Error::internal("the transfer has no sink")),
    })
}

/// The first half of the pipeline, for a caller that takes the rows. It can hold what `target` says.
pub async fn input(run: &Run, target: &SinkInfo) -> Result<Arc<Input>> {
    let (mut source, mut lookups) = sources(run, None)?;
    Input::plan(run, source.as_mut(), &mut lookups, target).await
}

pub fn sources(run: &Run, saved: Option<SharedJob>) -> Result<(Box<dyn Source>, Lookups)> {
    let mut session = None;
    let source: Box<dyn Source> = match &run.job.source {
        SourceSpec::Database(spec) => {
            let table = source::TableSource::new(run, spec, session.insert(Session::of_source(run, spec)?));
            match &run.job.increment {
                Some(increment) => Box::new(source::IncrementalSource::new(table, increment, saved)?),
                None => Box::new(table),
            }
        }
        _ if run.job.increment.is_some() => {
            let cause = "[[incremental]] needs a database as the source, since files have no check column to search";
            return Err(Error::new(cause, "remove it, and choose the new files by their path"));
        }
        SourceSpec::Files(spec) => Box::new(source::FileSource::new(run, spec)),
        SourceSpec::HBase(table) => Box::new(source::HBaseSource::new(run, table)),
        SourceSpec::Merged { old, new, job } => Box::new(source::MergedFiles::new(run, [old, new], job)?),
        SourceSpec::Caller => return Err(Error::internal("the transfer has no source")),
    };
    Ok((source, lookups(run, session)?))
}

/// A lookup's table is in the source's database, or failing that in the sink's.
pub fn lookups(run: &Run, mut session: Option<Arc<Session>>) -> Result<Lookups> {
    let mut lookups = Lookups::new();
    for (name, lookup) in run.job.transform.iter().flat_map(|transform| &transform.lookups) {
        if let (Lookup::Table(_), None, SinkSpec::Database(sink)) = (lookup, &session, &run.job.sink) {
            session = Some(Session::new(run, &sink.database)?);
        }
        let source: Box<dyn Source> = match (lookup, &session) {
            (Lookup::Files(path), _) => Box::new(source::FileSource::lookup(run, path)),
            (Lookup::Table(table), Some(session)) => Box::new(source::LookupTable::new(run, table, session)),
            (Lookup::Table(table), None) => {
                let cause = format!("the lookup `{name}` is the table `{table}`, and neither side is a database");
                return Err(Error::new(cause, "copy that table to files, and name those"));
            }
        };
        lookups.push((name.clone(), source));
    }
    Ok(lookups)
}
