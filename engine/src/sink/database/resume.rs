//! `--resume`: knowing which records earlier runs have committed, from the progress table.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::BooleanArray;
use serde::{Deserialize, Serialize};
use sqarrow_connectors::db::write::{Journal, LoadedRecords, ServerEpoch};

use super::Context;
use super::ledger::{Span, Written};
use super::plan::Plan;
use super::rejects::Rejects;
use super::rows::Rows;
use crate::files::publish::new_run_id;
use crate::job::zone_name;
use crate::state::fingerprint::{Fingerprint, digest};
use crate::state::version;
use crate::{Error, RecordRange, Result, WriteMode};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    job: Fingerprint,
    /// It was empty when the job began, so what it holds is the job's own.
    reject_directory: Option<String>,
}

pub struct Resume {
    pub journal: Journal,
    /// For each input, in order, with neighbours joined.
    done: HashMap<String, Vec<Range<u64>>>,
    /// By earlier runs.
    pub records: u64,
    pub is_complete: bool,
    /// Records that are committed are converted all the same, since what an earlier try counted in them is lost.
    pub recounts: bool,
}

impl Resume {
    /// Opens the record of this source and this table. A table that is new has none of the rows that it may tell of.
    pub async fn begin(context: &Context, plan: &Plan, rejects: &Rejects, epoch: Option<&ServerEpoch>) -> Result<Self> {
        let (place, is_new) = (&plan.input.scan.plan().provenance.place, plan.is_new);
        let destination = &plan.load.destination;
        if !destination.has_transactions {
            return Err(Error::new(
                format!("{} has no transactions, which [[resume]] needs", destination.label),
                "convert it to InnoDB",
            ));
        }
        let journal = Journal::new(
            &context.endpoint,
            destination,
            digest(&format!("{}\n{place}", destination.sql)),
            new_run_id(),
        );
        let mut job = fingerprint(context, plan).await?;
        let last_emptied = epoch.and_then(|epoch| epoch.last_emptied.clone());
        job.add(
            "the time of the server's last crash, which empties an unlogged table",
            last_emptied.unwrap_or_default(),
        );
        let now = Stored { version: VERSION, job, reject_directory: rejects.directory() };
        let (locked, mut earlier) = journal.open().await?;
        let mut resume = Self::of(journal, &mut []);
        let mut owns_rejects = false;
        if let Some(earlier) = &mut earlier {
            version::refuse_later(&earlier.fingerprint, VERSION)
                .map_err(|error| error.during(format_args!("cannot read the progress of {}", destination.label)))?;
            let old: Stored = serde_json::from_slice(&earlier.fingerprint).map_err(|_| resume.journal.damaged())?;
            owns_rejects = earlier.complete.is_none() && old.reject_directory == now.reject_directory;
            match (now.job.changes_since(&old.job), earlier.complete) {
                _ if is_new => earlier.loaded.clear(),
                (None, Some(records)) => return Ok(Self { records, is_complete: true, ..resume }),
                (Some(changes), None) if !earlier.loaded.is_empty() => {
                    return Err(Error::new(
                        format!(
                            "cannot resume the export to {}, which has changed since it began:{changes}",
                            destination.label
                        ),
                        format!(
                            "run it as it was; or take its rows out of the table, then run: {}",
                            resume.journal.forgetting()
                        ),
                    ));
                }
                _ => resume.note(&mut earlier.loaded),
            }
        }
        // Bad records are never committed, so this run finds them all again.
        if owns_rejects {
            rejects.clear_directory().await?
        } else {
            rejects.check_directory().await?
        }
        resume.journal.claim(locked, &serde_json::to_vec(&now).map_err(Error::internal)?, earlier.as_ref()).await?;
        if resume.records > 0 {
            log::info!("Resuming: {} records are already committed.", resume.records);
        }
        Ok(resume)
    }

    pub fn of(journal: Journal, loaded: &mut [LoadedRecords]) -> Self {
        let mut resume = Self { journal, done: HashMap::new(), records: 0, is_complete: false, recounts: false };
        resume.note(loaded);
        resume
    }

    fn note(&mut self, loaded: &mut [LoadedRecords]) {
        loaded.sort_by_key(|entry| entry.records.start);
        for LoadedRecords { input, records, .. } in loaded {
            self.records += records.end.saturating_sub(records.start);
            let ranges = self.done.entry(input.clone()).or_default();
            match ranges.last_mut().filter(|last| last.end == records.start) {
                Some(last) => last.end = records.end,
                None => ranges.push(records.clone()),
            }
        }
    }

    pub fn done_in(&self, input: &str) -> Done {
        Done(self.done.get(&digest(input)).cloned().unwrap_or_default())
    }
}

/// The records of one input that are committed.
#[derive(Default)]
pub struct Done(Vec<Range<u64>>);

impl Done {
    pub fn covers(&self, records: Range<u64>) -> bool {
        self.0
            .get(self.0.partition_point(|range| range.end <= records.start))
            .is_some_and(|range| range.start <= records.start && records.end <= range.end)
    }

    pub fn has(&self, ordinal: u64) -> bool {
        self.covers(ordinal..ordinal + 1)
    }

    pub fn leave_out(&self, mut rows: Rows) -> Result<Rows> {
        if rows.places.iter().any(|place| self.has(place.ordinal())) {
            let wanted: BooleanArray = rows.places.iter().map(|place| Some(!self.has(place.ordinal()))).collect();
            rows.batch = arrow::compute::filter_record_batch(&rows.batch, &wanted)?;
            rows.places.retain(|place| !self.has(place.ordinal()));
        }
        Ok(rows)
    }
}

/// Each notes its first and last line, and the first also the updates that matched nothing.
pub fn loaded(written: &Written) -> Vec<LoadedRecords> {
    let entry = |(index, Span { ordinals, range }): (usize, Span)| {
        let note = format!("{} {} {}", range.first, range.last, if index == 0 { written.unmatched } else { 0 });
        LoadedRecords { input: digest(&range.file), records: ordinals, note }
    };
    written.joined().into_iter().enumerate().map(entry).collect()
}

/// The reverse, for ranges of these inputs, less those that `earlier` runs committed.
pub fn written(loaded: Vec<LoadedRecords>, inputs: impl Iterator<Item = String>, earlier: &Resume) -> Written {
    let inputs: HashMap<_, _> = inputs.map(|name| (digest(&name), (earlier.done_in(&name), name))).collect();
    let mut written = Written::default();
    for LoadedRecords { input, records, note } in loaded {
        let Some((_, file)) = inputs.get(&input).filter(|(done, _)| !done.has(records.start)) else { continue };
        let mut numbers = note.split(' ').map(|number| number.parse().unwrap_or(0));
        let [first, last, unmatched] = [(); 3].map(|()| numbers.next().unwrap_or(0));
        written.spans.push(Span { ordinals: records, range: RecordRange { file: file.clone(), first, last } });
        written.unmatched += unmatched;
    }
    written
}

/// What decides which record is which, and what becomes of it.
async fn fingerprint(context: &Context, plan: &Plan) -> Result<Fingerprint> {
    let (job, mode, mut fingerprint) = (&context.job, &context.run.job.mode, Fingerprint::default());
    plan.input.scan.fingerprint(&mut fingerprint).await?;
    let columns: Vec<_> =
        plan.load.columns.iter().map(|column| format!("{} {}", column.name, column.sql_type)).collect();
    fingerprint.add("the list of columns", columns.join(", "));
    fingerprint.add("[[columns]]", job.columns.join(","));
    fingerprint.add("[[update-key]]", mode.key().join(","));
    fingerprint.add_flag("[[update-mode]] allowinsert", matches!(mode, WriteMode::Merge(_)));
    fingerprint.add("the time zone", zone_name(&context.run.zone));
    fingerprint.add_json("[[epoch-unit]]", &Some(&job.epoch_units).filter(|units| !units.is_empty()));
    Ok(fingerprint)
}
