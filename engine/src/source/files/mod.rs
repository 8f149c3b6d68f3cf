//! Files as a source, which may be those of a Hive table. Each file is a split.

mod copies;
mod hive;
mod intact;
mod scan;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use async_trait::async_trait;
use jiff::tz::TimeZone;
use sqarrow_connectors::db::{metadata, write};
use sqarrow_connectors::store::Location;

use crate::files::append::part_number;
use crate::files::read::csv::{self, Inference};
use crate::files::read::{self, Dataset, Listed, Listing, Opened, TextFile};
use crate::pipeline::{
    Needs, Provenance, Run, Scan, ScanPlan, ScanRequest, SinkInfo, Source, SourceInfo, Split, TableInfo, TextPlan,
};
use crate::runtime::cpu::blocking;
use crate::state::manifest::{Manifest, manifest_field};
use crate::values::losses::Count;
use crate::{Error, ExportSource, FileSourceSpec, Format, Result, Runner, TextInput};
use scan::{FileOrder, FileScan};

pub struct FileSource {
    run: Run,
    job: FileSourceSpec,
    /// A transform joins to it. It then has no settings, so a file's name must say that it is CSV.
    is_lookup: bool,
    /// They are found and checked once, for all tries.
    found: Option<Found>,
    described: Option<FileScan>,
}

/// The files of a source.
#[derive(Clone)]
struct Found {
    listing: Arc<Listing>,
    /// How messages name them.
    place: String,
    /// What was listed, unless Hive named the files.
    path: Option<Location>,
    /// A directory that Hive filled for this run.
    copy: Option<Location>,
    /// The values that do not read back as they were written, once the files are checked.
    damage: Option<Vec<Count>>,
}

impl FileSource {
    pub fn new(run: &Run, job: &FileSourceSpec) -> Self {
        Self { run: run.clone(), job: job.clone(), is_lookup: false, found: None, described: None }
    }

    pub fn lookup(run: &Run, path: &str) -> Self {
        let place = ExportSource::Files(path.to_owned());
        let type_mappings =
            run.job.transform.as_ref().filter(|transform| transform.infers_lookup_types).map(|_| Vec::new());
        let job =
            FileSourceSpec { place, text: TextInput::default(), infer_csv: false, type_mappings, is_only_here: false };
        Self { is_lookup: true, ..Self::new(run, &job) }
    }

    /// The files, listed and checked by the first try that gets so far.
    async fn found(&mut self) -> Result<Found> {
        let mut found = match self.found.clone() {
            Some(found) => found,
            None => self.find().await?,
        };
        if found.damage.is_none() {
            self.found = Some(found.clone());
            found.damage = Some(self.check(&found).await?);
            self.found = Some(found.clone());
        }
        Ok(found)
    }

    /// Lists the files. A Hive table also says how its text is read.
    async fn find(&mut self) -> Result<Found> {
        let (run, job) = (&self.run, &mut self.job);
        let (mut listing, place, path, copy) =
            match (run.handed::<FileOrder>()?.filter(|_| !self.is_lookup), &job.place) {
                (Some(order), _) => {
                    job.text = order.text;
                    let files = order.files.into_iter().map(|file| file.into_listed(&run.engine));
                    (Listing::of_files(files.collect::<Result<_>>()?), order.place, None, None)
                }
                (None, ExportSource::Hive { table, filter }) => {
                    let hive::Files { listing, copy } =
                        hive::files(run, &mut job.text, table, filter.as_deref()).await?;
                    (listing, format!("the Hive table `{}`", table.name.as_deref().unwrap_or_default()), None, copy)
                }
                (None, ExportSource::Files(path)) => {
                    let path = run.engine.stores.resolve(path)?;
                    let mut listing = Listing::of(&path).await?;
                    if job.type_mappings.is_some() {
                        listing.keep_matched_partitions(&path);
                    }
                    (listing, path.to_string(), Some(path), None)
                }
                (None, ExportSource::HBase(_)) => return Err(Error::internal("HBase has no files")),
            };
        let is_named_csv = |listed: &Listed| {
            listed.manifest.is_none() && matches!(Format::of_file_name(listed.location.name()), Some(Format::Text(_)))
        };
        job.text.csv |= job.type_mappings.is_some() && listing.files.iter().any(is_named_csv);
        read::infer_schema(listing.files.iter_mut().collect(), (!self.is_lookup).then_some(&job.text)).await?;
        if !self.is_lookup && has_versions(&listing, run) {
            log::info!("Increments have added these files, so one connection writes them, from the oldest on.");
            // Files that were written again, as for a new column, hold the older rows.
            let age = |name: &str| (!name.contains("-r-"), part_number(name));
            let table = |listed: &Listed| listed.location.path().strip_suffix(&listed.in_table).map(str::to_owned);
            listing.files.sort_by_cached_key(|listed| (table(listed), age(listed.location.name())));
        }
        Ok(Found { listing: Arc::new(listing), place, path, copy, damage: None })
    }

    /// Refuses, before a row moves, files that are incomplete or would not read back as they were written.
    async fn check(&self, found: &Found) -> Result<Vec<Count>> {
        let (options, listing) = (&self.run.job.options, &found.listing);
        if found.path.is_some() {
            copies::check(listing)?;
        }
        if self.is_lookup {
            listing.check_complete().await?;
        } else if self.run.is_dry || self.run.handover.is_some() || self.job.is_only_here {
            return Ok(Vec::new());
        } else if found.copy.is_none() {
            listing.files.iter().try_for_each(|listed| options.runner.check_reach("the file", &listed.location))?;
            // Workers read the checksums, each of its own files.
            intact::check(listing, matches!(options.runner, Runner::Local)).await?;
        } else if options.resume {
            return Err(cannot_resume());
        }
        read::damage::check(&listing.files, &options.allowed_losses).await
    }

    /// The files as one table of native types.
    async fn dataset(&self, found: &Found, target: &SinkInfo) -> Result<Dataset> {
        let (job, table, mut listing) = (&self.job, target.table.as_ref(), Listing::clone(&found.listing));
        let infers = job.text.csv && job.infer_csv;
        let reading = read::Reading {
            text: (!self.is_lookup).then(|| job.text.clone()),
            csv: infers.then(|| Inference::new(listing.files.clone(), job.text.clone(), csv_target(table), None)),
            offered: table.map(|table| table.in_order.clone()).unwrap_or_default(),
            in_records: table.map(|table| table.in_records.clone()).unwrap_or_default(),
            sqoop_zone: Some(self.run.zone.clone()),
            allowed_losses: Some(self.run.job.options.allowed_losses.clone()),
            ..Default::default()
        };
        let Some(mappings) = &job.type_mappings else { return Dataset::of(listing, &found.place, reading).await };
        let stored = stored_columns(target).await?;
        match table {
            Some(table) => read::retype(&mut listing.files, |field| as_written(field, table.existing.as_ref())),
            None if self.run.job.transform.is_none() => read::arrange(&mut listing.files, &stored),
            None => {}
        }
        Dataset::typed(listing, &found.place, reading, mappings, &stored).await
    }
}

#[async_trait]
impl Source for FileSource {
    fn needs(&self) -> Result<Needs> {
        let (ExportSource::Files(path), false) = (&self.job.place, self.job.is_only_here) else {
            return Ok(Needs::default());
        };
        Ok(Needs { inputs: vec![self.run.engine.stores.resolve(path)?], follows_target: false })
    }

    async fn open(&mut self) -> Result<()> {
        self.found().await.map(drop)
    }

    async fn describe(&mut self, target: &SinkInfo) -> Result<SourceInfo> {
        let mut found = self.found().await?;
        let table = target.table.as_ref();
        let wants_types =
            |mappings: &Vec<_>| !mappings.is_empty() || table.is_some_and(|table| table.existing.is_none());
        let has_records = table.is_some()
            && self.run.job.transform.is_none()
            && !self.job.type_mappings.as_ref().is_some_and(wants_types);
        let dataset = if has_records { None } else { Some(Arc::new(self.dataset(&found, target).await?)) };
        if let Some(table) = table.filter(|_| has_records) {
            read::retype(&mut Arc::make_mut(&mut found.listing).files, |field| {
                as_written(field, table.existing.as_ref())
            });
        }

        let (listing, files) = (&found.listing, &found.listing.files);
        let name = listing
            .manifest
            .as_ref()
            .and_then(|manifest| manifest.hive_table.clone().or_else(|| manifest.last_run.as_ref()?.table.clone()));
        let split = |(index, listed): (usize, &Listed)| Split {
            key: index.into(),
            name: listed.location.to_string(),
            bytes: listed.bytes,
        };
        let has_versions = has_versions(listing, &self.run);
        let plan = ScanPlan {
            splits: files.iter().enumerate().map(split).collect(),
            method: "one for each file".to_owned(),
            is_sequential: true,
            has_versions,
            obstacle: has_versions
                .then_some("the files of increments are written from the oldest on")
                .or(self.job.is_only_here.then_some("a pipe is read on this machine")),
            provenance: Provenance { place: found.place.clone(), table: name.clone(), ..Provenance::default() },
            copied: found.path.iter().filter(|_| !self.job.is_only_here).cloned().collect(),
            text: TextPlan {
                has_records,
                settings: self.job.text.clone(),
                csv_files: (self.job.text.csv && self.job.infer_csv).then(|| files.clone()),
                outer_partitions: files
                    .iter()
                    .take(1)
                    .flat_map(Listed::outer_partitions)
                    .map(|(name, _)| name)
                    .collect(),
                may_group_by_points: self.is_lookup && may_group_by_points(files).await?,
            },
            ..ScanPlan::default()
        };
        let schema = dataset.as_ref().map_or_else(|| Arc::new(Schema::empty()), |dataset| dataset.schema.clone());
        if self.job.text.csv && self.run.job.transform.is_none() {
            table
                .and_then(|table| table.existing.as_ref())
                .map_or(Ok(()), |table| refuse_unread_bytes(&schema, table))?;
        }
        let mut definition = match table.is_some_and(|table| table.existing.is_none()) {
            true => listing.definition(&self.job.text).await?,
            false => listing.recorded_definition(),
        };
        // A mapping takes a field's SQL type away.
        for mapped in schema.fields().iter().filter(|field| !field.metadata().contains_key(metadata::SQL_TYPE)) {
            definition.types.remove(mapped.name());
        }
        let in_records = table.map(|table| table.in_records.clone()).unwrap_or_default();
        self.described = Some(FileScan {
            run: self.run.clone(),
            is_lookup: self.is_lookup,
            found,
            dataset,
            in_records,
            csv: csv_target(table),
            plan,
        });
        Ok(SourceInfo { name, definition, ..SourceInfo::new(schema) })
    }

    async fn scan(&mut self, request: ScanRequest) -> Result<Arc<dyn Scan>> {
        let mut scan = self.described.take().ok_or_else(|| Error::internal("the files have not been described"))?;
        let damage = scan.found.damage.clone().unwrap_or_default();
        match self.is_lookup {
            true => request.losses.add(&damage),
            false => scan.plan.warnings = damage.iter().map(read::damage::warning).collect(),
        }
        Ok(Arc::new(scan))
    }

    async fn close(&mut self) {
        if let Some(copy) = self.found.take().and_then(|found| found.copy)
            && let Err(error) = copy.remove().await
        {
            log::warn!("Hive's copy of the table is left behind: {error}");
        }
    }
}

/// The columns that decide inferred types: a table's columns of text, or all those of a directory that is added to.
async fn stored_columns(target: &SinkInfo) -> Result<Vec<Field>> {
    if let Some(table) = target.table.as_ref().and_then(|table| table.existing.as_ref()) {
        let texts = table.columns.iter().filter(|column| is_text(column));
        return Ok(texts.map(|column| Field::new(&column.name, DataType::Utf8, true)).collect());
    }
    let Some(files) = target.files.as_ref().filter(|files| !files.is_replaced && files.table.is_none()) else {
        return Ok(Vec::new());
    };
    let exists = files.location.entry().await?.is_some_and(|entry| entry.is_dir);
    let manifest = if exists { Manifest::read(&files.location).await? } else { None };
    Ok(manifest.iter().flat_map(|manifest| &manifest.columns).map(manifest_field).collect())
}

/// A column of bytes reads CSV's hex only from the records, and would store a string of the `typed` table as its UTF-8.
fn refuse_unread_bytes(typed: &Schema, table: &write::Destination) -> Result<()> {
    let takes_bytes = |name: &str| table.position(name).is_ok_and(|at| table.columns[at].data_type == DataType::Binary);
    match typed.fields().iter().find(|field| field.data_type() == &DataType::Utf8 && takes_bytes(field.name())) {
        Some(field) => Err(Error::new(
            format!("with [[map-type]], column `{}` would get the CSV's text in place of its bytes", field.name()),
            "remove it, since the table decides the types, or cast the other columns in a [[transform]]",
        )),
        None => Ok(()),
    }
}

fn is_text(column: &write::TargetColumn) -> bool {
    matches!(column.kind, write::Kind::Plain) && column.data_type == DataType::Utf8
}

fn csv_target(table: Option<&TableInfo>) -> csv::Target {
    table.map_or(csv::Target { has_flags: true, ..Default::default() }, |table| table.csv.clone())
}

pub(super) fn cannot_resume() -> Error {
    Error::new(
        "[[resume]] needs files that stay as they are, and this source has none",
        "remove it, and load all or nothing with [[atomic]]",
    )
}

/// Whether increments have added files with no merge, so that a key may recur, and the target keeps the last of each.
fn has_versions(listing: &Listing, run: &Run) -> bool {
    let is_of_appends = |listed: &Listed| {
        let has_cursor = listed.manifest.as_ref().is_some_and(|manifest| !manifest.cursors.is_empty());
        has_cursor && listed.entry().is_some_and(|file| file.keys.is_none())
    };
    !run.job.mode.key().is_empty() && listing.files.len() > 1 && listing.files.iter().any(is_of_appends)
}

/// See [`TextPlan::may_group_by_points`].
async fn may_group_by_points(files: &[Listed]) -> Result<bool> {
    let Some(listed) = files.iter().find(|listed| listed.bytes > 0 && listed.manifest.is_none()).cloned() else {
        return Ok(false);
    };
    let Opened::Text(bytes) = Opened::open(&listed.location).await? else { return Ok(false) };
    let inference = Inference::new(files.to_vec(), TextInput::default(), Default::default(), None);
    let open = move || {
        let watch = Some(csv::Watch::new(&inference));
        let file = TextFile::open_watched(&listed, bytes, &TextInput::default(), &TimeZone::UTC, true, watch)?;
        Ok(file.options.layout.field_terminator != ',')
    };
    blocking(open).await
}

/// The field by which a column of text, bytes or JSON reads an inferred field's values itself, if it is for one.
fn as_written(field: &Field, target: Option<&write::Destination>) -> Option<Field> {
    let Some(target) = target else {
        // An object would gain the keys that only others have.
        let has_objects = Schema::new([Arc::new(field.clone())])
            .flattened_fields()
            .iter()
            .any(|part| matches!(part.data_type(), DataType::Struct(_)));
        return has_objects.then(|| read::as_text(field, true));
    };
    let column = &target.columns[target.position(field.name()).ok()?];
    if matches!((&column.kind, &column.data_type), (write::Kind::Plain, DataType::Binary)) {
        return Some(Field::new(field.name(), DataType::Binary, true));
    }
    let is_json = matches!(column.kind, write::Kind::Json);
    (is_json || is_text(column)).then(|| read::as_text(field, is_json))
}
