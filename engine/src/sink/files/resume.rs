//! `--resume`: the notes in staging from which a later run learns the splits, and which of them are finished.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::store::Location;

use super::load::FileLoad;
use crate::files::publish;
use crate::files::read::Listing;
use crate::pipeline::{Receipt, Split, Work};
use crate::state::fingerprint::Fingerprint;
use crate::state::manifest;
use crate::{Error, IfExists, Lookup, Report, Result, TextLayout};

/// Version 1 had the files under their final names, and a further count in each receipt.
const VERSION: u64 = 2;
const PLAN: &str = "plan.json";
const LAYOUT: &str = "the layout of text";
const MAX_BYTES: u64 = 1 << 28;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    job: Fingerprint,
    method: String,
    splits: Vec<serde_json::Value>,
}

pub struct Notes {
    directory: Location,
    pub splits: Vec<serde_json::Value>,
    method: String,
    /// By earlier runs.
    pub finished: BTreeMap<usize, Receipt>,
    /// Whether staging may hold files of splits that were cut short.
    pub is_taken_over: bool,
}

impl Notes {
    /// `directory` has the notes, and `staged` the files.
    pub async fn open(load: &FileLoad, directory: Location, staged: &Location) -> Result<Self> {
        let (job, plan) = (fingerprint(load).await?, load.input.scan.plan());
        let is_taken_over = directory.exists().await?;
        let earlier = match read(&directory.join(PLAN)).await? {
            Some(json) if json["version"].as_u64().is_some_and(|version| version > VERSION) => {
                return Err(Error::new(
                    format!("a later sqarrow wrote {directory}"),
                    "upgrade sqarrow, or start again without [[resume]]",
                ));
            }
            json => json.and_then(|json| Stored::deserialize(json).ok()),
        };
        let finished = if earlier.is_some() { finished(&directory, staged).await? } else { BTreeMap::new() };
        let stored = match earlier.filter(|_| !finished.is_empty()) {
            Some(stored) => stored,
            None => {
                let (method, splits) =
                    (plan.method.clone(), plan.splits.iter().map(|split| split.key.clone()).collect());
                let stored = Stored { version: VERSION, job: job.clone(), method, splits };
                directory.remove().await?;
                directory.make_dir().await?;
                directory.join(PLAN).write(serde_json::to_vec(&stored).map_err(Error::internal)?).await?;
                stored
            }
        };
        if let Some(changes) = job.changes_since(&stored.job) {
            return Err(Error::new(
                format!(
                    "cannot resume the import to {}, which has changed since it began:{changes}",
                    load.target.location
                ),
                "run it as it was, or start again without [[resume]], which discards the finished splits",
            ));
        }
        if !finished.is_empty() {
            log::info!("Resuming: {} of {} splits are finished.", finished.len(), stored.splits.len());
        }
        Ok(Self { directory, splits: stored.splits, method: stored.method, finished, is_taken_over })
    }

    /// Its files must be durable by now.
    pub async fn record(&self, index: usize, receipt: &Receipt) -> Result<()> {
        let note = self.directory.join(&format!("{index}.json"));
        // A try whose note was cut off may have left a part of it.
        note.remove().await?;
        Ok(note.write(serde_json::to_vec(receipt).map_err(Error::internal)?).await?)
    }

    /// A task for each split that the first run planned.
    pub fn work(&self) -> Work {
        let splits = self.splits.iter().map(|key| vec![Split { key: key.clone(), ..Split::default() }]);
        Work { finished: self.finished.clone(), ..Work::of(splits) }
    }

    pub fn account(&self, report: &mut Report) {
        (report.splits, report.resumed_splits) = (self.splits.len(), self.finished.len());
        report.split_method.clone_from(&self.method);
        report.point_in_time &= self.finished.is_empty();
    }
}

/// The layout of the text that an earlier run has kept for this target. It takes no lock.
pub async fn kept_layout(target: &Location) -> Result<Option<TextLayout>> {
    let Some(notes) = publish::kept_notes(target).await else { return Ok(None) };
    let stored = read(&notes.join(PLAN)).await?;
    Ok(stored.and_then(|json| serde_json::from_str(json["job"][LAYOUT].as_str()?).ok()))
}

/// `None` if it is missing, or a crash cut it short.
async fn read(file: &Location) -> Result<Option<serde_json::Value>> {
    match file.read(MAX_BYTES).await {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        json => Ok(serde_json::from_slice(&json?).ok()),
    }
}

/// The receipts whose files are all there, whole. Others are removed.
async fn finished(directory: &Location, staged: &Location) -> Result<BTreeMap<usize, Receipt>> {
    let (listing, mut finished) = (Listing::described_by(staged, None).await?, BTreeMap::new());
    let sizes: HashMap<_, _> = listing.files.iter().map(|listed| (&listed.relative, listed.bytes)).collect();
    // An object may only stand for an upload.
    let is_whole = |file: &manifest::File| {
        sizes.get(&file.path).is_some_and(|&bytes| bytes == file.bytes || staged.is_in_object_store())
    };
    for entry in directory.list().await? {
        let Some(index) = entry.name.strip_suffix(".json").and_then(|number| number.parse().ok()) else { continue };
        let file = directory.join(&entry.name);
        match read(&file).await?.and_then(|json| Receipt::deserialize(json).ok()) {
            Some(receipt) if receipt.files.iter().all(is_whole) => drop(finished.insert(index, receipt)),
            _ => file.remove().await?,
        }
    }
    Ok(finished)
}

/// Nothing that only sets the speed is among them.
async fn fingerprint(load: &FileLoad) -> Result<Fingerprint> {
    let (job, shape, written, mut fingerprint) =
        (&load.input.run.job, &load.shape, &load.manifest, Fingerprint::default());
    load.input.scan.fingerprint(&mut fingerprint).await?;
    if let Some(transform) = &job.transform {
        fingerprint.add("[[transform]]", &transform.sql);
        for (name, Lookup::Files(place) | Lookup::Table(place)) in &transform.lookups {
            fingerprint.add(format!("the lookup `{name}`"), place);
        }
    }
    fingerprint.add("the list of columns", manifest::list(&written.columns));
    fingerprint.add("the list of partition columns", manifest::list(&written.partition_columns));
    fingerprint.add("the fixed partition", shape.fixed_directory()?.unwrap_or_default());
    fingerprint.add("the format", &written.format);
    if !shape.class.is_empty() {
        fingerprint.add("the record class", &shape.class);
    }
    fingerprint.add_json(LAYOUT, &written.text);
    fingerprint.add_json("[[types]]", &written.types);
    fingerprint.add_json("the codec", &shape.codec);
    fingerprint.add("the time zone", &written.time_zone);
    fingerprint.add("the base name", &shape.output.basename);
    fingerprint.add_flag("[[strict]]", job.options.strict);
    fingerprint.add_flag("[[validate]]", job.options.validation.is_some());
    fingerprint.add_flag("[[append]]", shape.output.if_exists == IfExists::Append);
    fingerprint.add("the number of the first file", load.first_number);
    Ok(fingerprint)
}
