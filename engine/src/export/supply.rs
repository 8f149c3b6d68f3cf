//! What an export reads: files, which may be a Hive table's, or the regions of an HBase table.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use futures::{StreamExt, stream};
use sqarrow_connectors::db::write;
use sqarrow_connectors::store::Location;

use super::csv::{self, AllFiles};
use super::intact;
use super::mapping::Mapper;
use super::plan::Context;
use super::records;
use super::rejects::Rejects;
use super::source::{Batches, Part};
use crate::dataset::{self, Dataset, Listed, Listing};
use crate::hbase::export::Regions;
use crate::tally::Count;
use crate::{Engine, Error, Export, ExportMode, ExportSource, HBaseTable, Result, Runner, hive};

#[derive(Clone)]
pub enum Supply {
    /// `copy` is a directory that Hive filled for this run.
    Files {
        listing: Box<Listing>,
        place: String,
        copy: Option<Location>,
        /// What was listed, unless Hive named the files.
        path: Option<Location>,
        /// Present on a worker that has a share of CSV.
        all_files: Option<AllFiles<Listed>>,
    },
    HBase(HBaseTable),
}

impl Supply {
    /// It may change how `job` reads text, and its connections. Hive copies a table that only it can read if `will_run`.
    pub async fn open(engine: &Engine, job: &mut Export, source: &ExportSource, will_run: bool) -> Result<Self> {
        let mut supply = Self::find(engine, job, source, will_run).await?;
        if let Self::Files { listing, .. } = &mut supply {
            dataset::infer_schema(listing.files.iter_mut().collect(), Some(&job.text)).await?;
        }
        // The newest version of a row must be written last.
        if let Self::Files { listing, .. } = &mut supply
            && job.mode != ExportMode::Insert
            && listing.files.len() > 1
            && listing.files.iter().any(is_of_appends)
        {
            log::info!("Increments have added these files, so one connection writes them, from the oldest on.");
            if listing.is_whole_table {
                // Files that were written again, as for a new column, hold the older rows.
                let age = |name: &str| (!name.contains("-r-"), name.to_owned());
                listing.files.sort_by_cached_key(|listed| age(listed.location.name()));
            }
            (job.connections, job.runner) = (NonZeroUsize::MIN, Runner::Local);
        }
        Ok(supply)
    }

    async fn find(engine: &Engine, job: &mut Export, source: &ExportSource, will_run: bool) -> Result<Self> {
        Ok(match source {
            ExportSource::Files(path) => {
                let location = engine.stores.resolve(path)?;
                Self::of_path(location).await?
            }
            ExportSource::Hive { table, filter } => {
                let hive::export::Files { listing, copy } =
                    hive::export::files(engine, job, table, filter.as_deref(), will_run).await?;
                Self::Files {
                    listing: Box::new(listing),
                    place: format!("the Hive table `{}`", table.name.as_deref().unwrap_or_default()),
                    copy,
                    path: None,
                    all_files: None,
                }
            }
            ExportSource::HBase(table) => Self::HBase(table.clone()),
        })
    }

    async fn of_path(path: Location) -> Result<Self> {
        Ok(Self::Files {
            listing: Box::new(Listing::of(&path).await?),
            place: path.to_string(),
            copy: None,
            path: Some(path),
            all_files: None,
        })
    }

    /// The same source, with a path listed again.
    pub async fn afresh(&self) -> Result<Self> {
        match self {
            Self::Files { path: Some(path), .. } => Self::of_path(path.clone()).await,
            other => Ok(other.clone()),
        }
    }

    pub async fn clear_away(&self) {
        if let Self::Files { copy: Some(copy), .. } = self
            && let Err(error) = copy.remove().await
        {
            log::warn!("Hive's copy of the table is left behind: {error}");
        }
    }

    pub fn place(&self) -> &str {
        match self {
            Self::Files { place, .. } => place,
            Self::HBase(table) => &table.name,
        }
    }

    /// Refuses, before a row moves, what could not be loaded as `job` asks.
    pub async fn check(&self, job: &Export) -> Result<()> {
        match self {
            // Workers read the checksums, each of its own files.
            Self::Files { listing, copy: None, .. } => {
                intact::check(listing, matches!(job.runner, Runner::Local)).await
            }
            _ if job.resume => Err(Error::new(
                "[[resume]] needs files that stay as they are, and this source has none",
                "remove it, and load all or nothing with [[atomic]]",
            )),
            _ => Ok(()),
        }
    }

    /// Refuses files that would not read back as they were written, or counts the values if `job` allows that.
    pub async fn damage(&self, job: &Export) -> Result<Vec<Count>> {
        match self {
            Self::Files { listing, .. } => dataset::damage::check(&listing.files, &job.allowed_losses).await,
            Self::HBase(_) => Ok(Vec::new()),
        }
    }

    /// The names of the partitions that the path itself names.
    pub fn outer_partitions(&self) -> Vec<String> {
        let Self::Files { listing, .. } = self else { return Vec::new() };
        listing.files.iter().take(1).flat_map(Listed::outer_partitions).map(|(name, _)| name).collect()
    }

    pub fn describe(&self, parts: usize) -> String {
        match self {
            Self::Files { place, .. } => format!("{parts} file(s) at {place}"),
            Self::HBase(table) => format!("{parts} region(s) of the HBase table `{}`", table.name),
        }
    }

    /// One for each file or region.
    pub async fn parts(&self, context: &Context<'_>, target: Option<&write::Destination>) -> Result<Vec<Part>> {
        let regions = match self {
            Self::Files { listing, .. } => {
                let inference = csv::for_table(context.job, self, target).await?;
                let mut files = listing.files.clone();
                dataset::infer_schema(files.iter_mut().collect(), Some(&context.job.text)).await?;
                dataset::retype(&mut files, |field| as_written(field, target));
                return Ok(files.into_iter().map(|listed| Part::File(listed, inference.clone())).collect());
            }
            Self::HBase(table) => regions(context, table, target)?,
        };
        let part = |region| {
            let (name, schema, regions) = (regions.name(region), regions.schema.clone(), regions.clone());
            Part::Batches(Batches::new(name, schema, move || regions.clone().read(region)))
        };
        Ok((0..regions.count()).map(part).collect())
    }

    /// All rows as one table for a transform, under the name that it may go by, and the count of files or regions.
    /// For files, also each one by itself, under the name of its result.
    pub async fn whole(
        &self,
        context: &Context<'_>,
        target: Option<&write::Destination>,
        rejects: Option<&Arc<Rejects>>,
    ) -> Result<(Batches, usize, Vec<Batches>)> {
        let (listing, place) = match self {
            Self::Files { listing, place, .. } => (listing, place),
            Self::HBase(table) => {
                let (regions, at_once) = (regions(context, table, target)?, context.job.connections.get());
                let (name, schema, count) = (table.name.clone(), regions.schema.clone(), regions.count());
                let open = move || {
                    stream::iter((0..count).map(|region| regions.clone().read(region)).collect::<Vec<_>>())
                        .flatten_unordered(at_once)
                        .boxed()
                };
                return Ok((Batches::new(name, schema, open), count, Vec::new()));
            }
        };
        let reading = dataset::Reading {
            text: Some(context.job.text.clone()),
            csv: csv::for_source(context.job, self, target).await?,
            offered: target.map_or(Ok(Vec::new()), |target| filled(context, target))?,
            in_records: records::fields(context.job, target)?,
            sqoop_zone: Some(context.zone.clone()),
            set_aside: rejects.cloned().map(Rejects::for_dataset),
            allowed_losses: Some(context.job.allowed_losses.clone()),
            ..Default::default()
        };
        let name = listing
            .manifest
            .as_ref()
            .and_then(|manifest| manifest.hive_table.clone().or_else(|| manifest.last_run.as_ref()?.table.clone()))
            .unwrap_or_default();
        let dataset = Arc::new(Dataset::of(Listing::clone(listing), place, reading).await?);
        let of_file = |(file, listed): (usize, &Listed)| {
            let (name, schema, dataset) = (result_name(listed), dataset.schema.clone(), dataset.clone());
            Batches::new(name, schema, move || dataset.clone().read(file))
        };
        let (files, schema): (Vec<_>, _) =
            (listing.files.iter().enumerate().map(of_file).collect(), dataset.schema.clone());
        Ok((Batches::new(name, schema, move || dataset.clone().read_all()), files.len(), files))
    }
}

/// Whether a file is one of those that increments have added with no merge, among which a key may recur.
fn is_of_appends(listed: &Listed) -> bool {
    let has_cursor = listed.manifest.as_ref().is_some_and(|manifest| !manifest.cursors.is_empty());
    has_cursor && listed.entry().is_some_and(|file| file.keys.is_none())
}

/// The field by which a column of text or JSON gets an inferred field's values as they are written, if it is for one.
fn as_written(field: &Field, target: Option<&write::Destination>) -> Option<Field> {
    let Some(target) = target else {
        // An object would gain the keys that only others have.
        let has_objects = Schema::new([Arc::new(field.clone())])
            .flattened_fields()
            .iter()
            .any(|part| matches!(part.data_type(), DataType::Struct(_)));
        return has_objects.then(|| dataset::as_text(field, true));
    };
    let column = &target.columns[target.position(field.name()).ok()?];
    let is_json = matches!(column.kind, write::Kind::Json);
    let is_text = matches!(column.kind, write::Kind::Plain) && column.data_type == DataType::Utf8;
    (is_json || is_text).then(|| dataset::as_text(field, is_json))
}

pub fn result_name(listed: &Listed) -> String {
    format!("the transform's result for {}", listed.location)
}

/// The target's columns that unnamed fields fill, in order.
fn filled(context: &Context<'_>, target: &write::Destination) -> Result<Vec<Field>> {
    let columns = Mapper::new(target.clone(), &context.job.columns, false, false)?.in_order();
    Ok(columns
        .into_iter()
        .map(|column| &target.columns[column])
        .map(|column| Field::new(&column.name, column.data_type.clone(), true))
        .collect())
}

/// HBase has no schema, so the target's columns stand in for one.
fn regions(context: &Context<'_>, table: &HBaseTable, target: Option<&write::Destination>) -> Result<Arc<Regions>> {
    let chosen = &context.job.columns;
    let columns = match target {
        Some(target) => filled(context, target)?
            .iter()
            .map(|field| (field.name().clone(), field.data_type() == &DataType::Binary))
            .collect(),
        None if chosen.is_empty() => {
            return Err(Error::new(
                "[[create-table]] cannot know an HBase table's columns",
                "name them with [[columns]]",
            ));
        }
        None => chosen.iter().map(|name| (name.clone(), false)).collect(),
    };
    Ok(Arc::new(Regions::open(context.engine, table, columns, !chosen.is_empty())?))
}
