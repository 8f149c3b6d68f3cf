//! `--resume`: the notes in staging from which a later run learns the splits, and which of them are finished.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use sqarrow_connectors::ErrorKind;
use sqarrow_connectors::db::split::Split;
use sqarrow_connectors::db::{self, Origin};
use sqarrow_connectors::store::Location;

use super::plan::{Context, Plan};
use super::splits::Receipt;
use crate::dataset::Listing;
use crate::facts::Facts;
use crate::job::zone_name;
use crate::manifest::{self, Manifest};
use crate::publish::{self, Publication};
use crate::{Error, IfExists, Lookup, OnUnrepresentable, Report, Result, TextLayout};

/// Version 1 had the files under their final names, and a further count in each receipt.
const VERSION: u64 = 2;
const PLAN: &str = "plan.json";
const LAYOUT: &str = "the layout of text";
const MAX_BYTES: u64 = 1 << 28;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    job: Facts,
    method: String,
    splits: Vec<Split>,
}

pub struct Notes {
    directory: Location,
    pub splits: Vec<Split>,
    method: String,
    /// By earlier runs.
    pub finished: BTreeMap<usize, Receipt>,
    /// Whether staging may hold files of splits that were cut short.
    pub is_taken_over: bool,
}

impl Notes {
    pub async fn open(
        context: &Context<'_>,
        plan: &Plan,
        publication: &Publication,
        first_number: u64,
    ) -> Result<Self> {
        let (directory, mut job) = (publication.notes(), facts(context, plan, first_number)?);
        job.add(
            "the session's zone, if not that of [[time-zone]],",
            session_zone(context, plan).await?.unwrap_or_default(),
        );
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
        let finished =
            if earlier.is_some() { finished(&directory, &publication.directory()).await? } else { BTreeMap::new() };
        let stored = match earlier.filter(|_| !finished.is_empty()) {
            Some(stored) => stored,
            None => {
                let (method, splits) = (plan.splits.method.clone(), plan.splits.splits.clone());
                let stored = Stored { version: VERSION, job: job.clone(), method, splits };
                directory.remove().await?;
                directory.make_dir().await?;
                directory.join(PLAN).write(serde_json::to_vec(&stored).map_err(Error::internal)?).await?;
                stored
            }
        };
        if let Some(changes) = job.changes_since(&stored.job) {
            return Err(Error::new(
                format!("cannot resume the import to {}, which has changed since it began:{changes}", plan.target),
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
        Ok(self
            .directory
            .join(&format!("{index}.json"))
            .write(serde_json::to_vec(receipt).map_err(Error::internal)?)
            .await?)
    }

    pub fn account(&self, report: &mut Report, manifest: &mut Manifest) {
        (report.splits, report.resumed_splits) = (self.splits.len(), self.finished.len());
        report.split_method.clone_from(&self.method);
        report.point_in_time &= self.finished.is_empty();
        manifest.last_run.iter_mut().for_each(|run| run.point_in_time = report.point_in_time);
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

/// The zone in which the user's SQL chooses and computes rows, if there is any and that is not the job's own.
async fn session_zone(context: &Context<'_>, plan: &Plan) -> Result<Option<String>> {
    if plan.relation.filter.is_none() && matches!(plan.relation.origin, Origin::Table { is_view: false, .. }) {
        return Ok(None);
    }
    let name = match context.endpoint.server_zone_query() {
        Some(sql) => db::connect(&context.endpoint).await?.answer(sql).await?.first_column().concat(),
        None => zone_name(context.endpoint.session_zone.as_ref().unwrap_or(&context.zone)),
    };
    let name = if ["Etc/UTC", "GMT", "+00:00"].contains(&name.as_str()) { "UTC".to_owned() } else { name };
    Ok(Some(name).filter(|name| *name != zone_name(&context.zone)))
}

/// Nothing that only sets the speed is among them.
fn facts(context: &Context<'_>, plan: &Plan, first_number: u64) -> Result<Facts> {
    let (job, written, mut facts) = (context.job, plan.shape.manifest(), Facts::default());
    facts.add("the database", &context.endpoint);
    facts.add("the source", plan.relation.label());
    facts.add("[[where]]", plan.relation.filter.as_deref().unwrap_or_default());
    facts.add(
        "the schema",
        context.endpoint.schema.iter().chain(&context.endpoint.search_path).cloned().collect::<Vec<_>>().join(" "),
    );
    for column in plan.projection.iter().map(|&column| &plan.relation.columns[column]) {
        facts.add(format!("the source's column `{}`", column.name), &column.sql_type);
    }
    let key: Vec<_> =
        plan.relation.primary_key.iter().map(|&column| plan.relation.columns[column].name.as_str()).collect();
    facts.add("the primary key", key.join(", "));
    facts.add("[[boundary-query]]", job.boundary_query.as_deref().unwrap_or_default());
    if let Some(transform) = &job.transform {
        facts.add("[[transform]]", &transform.sql);
        for (name, Lookup::Files(place) | Lookup::Table(place)) in &transform.lookups {
            facts.add(format!("the lookup `{name}`"), place);
        }
    }
    facts.add("the list of columns", manifest::list(&written.columns));
    facts.add("the list of partition columns", manifest::list(&written.partition_columns));
    facts.add("the fixed partition", plan.shape.fixed_directory()?.unwrap_or_default());
    facts.add("the format", &written.format);
    if !plan.shape.class.is_empty() {
        facts.add("the record class", &plan.shape.class);
    }
    facts.add_json(LAYOUT, &written.text);
    facts.add_json("[[types]]", &written.types);
    facts.add_json("the codec", &plan.shape.codec);
    facts.add("the time zone", &written.time_zone);
    facts.add("the base name", &job.output.basename);
    facts.add_json("[[epoch-unit]]", &Some(&job.epoch_units).filter(|units| !units.is_empty()));
    facts.add_flag("[[on-unrepresentable]] null", job.on_unrepresentable == OnUnrepresentable::Null);
    facts.add_flag("[[strict]]", job.strict);
    facts.add_flag("[[validate]]", job.validation.is_some());
    facts.add_flag("[[append]]", job.output.if_exists == IfExists::Append);
    facts.add("the number of the first file", first_number);
    Ok(facts)
}
