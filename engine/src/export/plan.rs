//! Everything about an export that is decided before a row moves.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use jiff::tz::TimeZone;
use sqarrow_connectors::db::write::{self, Action, Load, Writer};
use sqarrow_connectors::db::{self, Endpoint, metadata};
use sqarrow_connectors::{ErrorKind, names};
use sqarrow_formats::extension::Extension;
use sqarrow_formats::marks;

use super::csv;
use super::mapping::{Mapper, Slot};
use super::partitions;
use super::rejects::Rejects;
use super::source::{Batches, Part, Started};
use super::supply::Supply;
use crate::cluster::Cluster;
use crate::lookup::Lookups;
use crate::memory::Budget;
use crate::pace::Throttle;
use crate::read::Pool;
use crate::tally::Tally;
use crate::transform::Stage;
use crate::{Commit, Destination, Engine, Error, Export, ExportMode, LossKind, Progress, Result, Transform};

pub struct Context<'a> {
    pub engine: &'a Engine,
    pub job: &'a Export,
    pub endpoint: Endpoint,
    pub budget: Budget,
    pub throttle: Throttle,
    pub zone: TimeZone,
    pub cluster: Option<&'a Cluster>,
}

/// The input, and the destination if it exists yet.
pub struct Survey {
    pub parts: Vec<Part>,
    pub files: usize,
    /// Under a transform that works row by row, the result for each file.
    pub by_file: Option<Vec<Part>>,
    /// The columns to fill, if another process has settled them.
    pub filled: Option<Vec<usize>>,
    /// The first part that has any fields.
    first: Option<Started>,
    existing: Option<write::Destination>,
    /// Whether a table that is created may have columns of geometry.
    has_geometry: bool,
    outer_partitions: Vec<String>,
}

pub struct Plan {
    pub parts: Vec<Part>,
    pub by_file: Option<Vec<Part>>,
    pub mapper: Mapper,
    /// Positions in the destination.
    pub filled: Vec<usize>,
    pub load: Load,
    /// The same rows into the staging table.
    pub staging: Option<Load>,
}

impl Survey {
    /// Without `rejects` it will not be run, and lookups are not read.
    pub async fn new(
        context: &Context<'_>,
        admin: &mut Writer,
        supply: &Supply,
        destination: &Destination,
        rejects: Option<&Arc<Rejects>>,
    ) -> Result<Self> {
        let job = context.job;
        let existing = match destination {
            Destination::Procedure(name) => Some(admin.procedure(name).await?),
            Destination::Table(name) => match admin.table(name).await {
                Err(error) if error.kind == ErrorKind::NotFound && job.create_table => None,
                Err(error) if error.kind == ErrorKind::NotFound && !context.endpoint.dialect.is_foreign() => {
                    return Err(Error::new(
                        error.cause,
                        format!("{}; [[create-table]] makes it", error.help.unwrap_or_default()),
                    ));
                }
                table => Some(table?),
            },
        };
        let (parts, files, by_file) = match &job.transform {
            Some(transform) => transformed(context, transform, supply, existing.as_ref(), rejects).await?,
            None => supply.parts(context, existing.as_ref()).await.map(|parts| (parts.clone(), parts.len(), None))?,
        };
        let mut first = None;
        for part in &parts {
            first = Some(part.start(job, &context.zone, existing.as_ref()).await?).filter(|started| !started.is_void);
            if first.is_some() {
                break;
            }
        }
        let is_geometry = |field: &Field| matches!(Extension::of(field), Some(Extension::Geometry { .. }));
        let wants_geometry =
            existing.is_none() && first.as_ref().is_some_and(|first| first.fields.iter().any(is_geometry));
        let has_geometry = wants_geometry && write::has_geometry(admin, context.endpoint.dialect).await?;
        Ok(Self {
            parts,
            files,
            by_file,
            filled: None,
            first,
            existing,
            has_geometry,
            outer_partitions: supply.outer_partitions(),
        })
    }

    /// The statement that creates the table, if it is missing.
    pub fn create_statement(&self, context: &Context<'_>, destination: &Destination) -> Result<Option<String>> {
        let (None, Destination::Table(name)) = (&self.existing, destination) else { return Ok(None) };
        let Some(first) = self.first.as_ref().filter(|first| !first.fields.is_empty()) else {
            let help =
                "create the table first, or give Parquet, Avro, CSV with [[input-csv]], or text that sqarrow imported";
            return Err(Error::new("[[create-table]] finds no names of columns in the files", help));
        };
        let original = |field: &Field| {
            let name = field.metadata().get(metadata::SOURCE_NAME).unwrap_or(field.name());
            let may_be_number = field.data_type().is_numeric() || field.data_type() == &DataType::Utf8;
            match Extension::of(field) {
                Some(Extension::Geometry { .. }) if !self.has_geometry => Field::new(name, DataType::Binary, true),
                _ if may_be_number && context.job.epoch_units.named(name).is_some() => {
                    Field::new(name, DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())), true)
                }
                _ => field.clone().with_name(name),
            }
        };
        let is_wanted =
            |field: &&Field| !context.job.columns.is_empty() || !field.metadata().contains_key(marks::ROW_NUMBERS);
        let mut fields: Vec<_> = first
            .fields
            .iter()
            .filter(is_wanted)
            .chain(first.partitions.iter().map(|(field, _)| field))
            .map(original)
            .collect();
        let positions = |wanted: &[String], fields: &[Field]| {
            let known = fields.iter().map(|field| field.name().as_str());
            let unknown =
                |name| Error::new(format!("the files have no column `{name}`"), names::suggestion(name, known.clone()));
            wanted
                .iter()
                .map(|name| names::position(name, known.clone()).ok_or_else(|| unknown(name.as_str())))
                .collect::<Result<Vec<_>>>()
        };
        if !context.job.columns.is_empty() {
            fields = positions(&context.job.columns, &fields)?
                .into_iter()
                .map(|position| fields[position].clone())
                .collect();
        }
        let key = positions(context.job.mode.key(), &fields)?;
        Ok(Some(write::create_table(&context.endpoint, name, &Schema::new(fields), &key)?))
    }

    /// The destination must exist by now.
    pub async fn into_plan(self, context: &Context<'_>, admin: &mut Writer, destination: &Destination) -> Result<Plan> {
        let job = context.job;
        let (Destination::Table(name) | Destination::Procedure(name)) = destination;
        let target = match self.existing {
            Some(target) => target,
            None => admin.table(name).await?,
        };
        for (name, _) in &job.epoch_units.columns {
            target.position(name).map_err(|error| Error::from(error).during("[[epoch-unit]]"))?;
        }
        let mut mapper = Mapper::new(
            target.clone(),
            &job.columns,
            matches!(destination, Destination::Procedure(_)),
            job.ignore_unknown_columns,
        )?;
        let filled: Vec<_> = match self.first {
            Some(first) => {
                let mapping = first.mapping(&mapper)?;
                for &(column, slot) in &mapping.columns {
                    let field = match slot {
                        Slot::Field(index) => first.fields.get(index),
                        Slot::Partition(index) => first.partitions.get(index).map(|(field, _)| field),
                    };
                    field
                        .into_iter()
                        .for_each(|field| mapper.destination.columns[column].adopt_type(field.data_type()));
                }
                mapping
                    .ignored
                    .iter()
                    .for_each(|name| log::warn!("{} has no column `{name}`, so that field is left out", target.label));
                if mapping.has_row_numbers {
                    log::info!("The files' unnamed index only numbers their rows, and is left out.");
                }
                mapping.columns.into_iter().map(|(column, _)| column).collect()
            }
            None => mapper.in_order(),
        };
        partitions::check_filled(&self.outer_partitions, &target, &filled, job)?;
        if job.columns.is_empty() && self.filled.is_none() {
            name_unfilled(&target, &filled, &job.mode);
        }
        let filled = self.filled.unwrap_or(filled);
        let key_position = |name: &String| {
            let column = target.position(name)?;
            let missing = || {
                Error::new(
                    format!("the files have no values for the key `{name}`"),
                    "check [[update-key]] and [[columns]]",
                )
            };
            filled.iter().position(|&filled| filled == column).ok_or_else(missing)
        };
        let key = job.mode.key().iter().map(key_position).collect::<Result<Vec<_>>>()?;
        let action = match job.mode {
            ExportMode::Insert => Action::Insert,
            ExportMode::Update(_) => Action::Update(key),
            ExportMode::Upsert(_) => Action::Upsert { key, on_any_unique_key: job.upsert_on_any_unique_key },
        };
        let columns = filled.iter().map(|&column| mapper.destination.columns[column].clone()).collect();
        let mut load = Load::new(target, columns, action, job.direct);
        admin.study_key(&mut load).await?;
        let staging = match &job.commit {
            Commit::Staged { table, .. } => Some(staging_load(&load, admin.table(table).await?, job.direct)?),
            _ => None,
        };
        if job.commit != Commit::AsItGoes && !load.destination.has_transactions {
            let cause =
                format!("{} has no transactions, so it cannot be loaded all or nothing", load.destination.label);
            return Err(Error::new(cause, "convert it to InnoDB, or export without [[atomic]] and [[staging-table]]"));
        }
        Ok(Plan { parts: self.parts, by_file: self.by_file, mapper, filled, load, staging })
    }
}

fn name_unfilled(target: &write::Destination, filled: &[usize], mode: &ExportMode) {
    let unfilled =
        target.columns.iter().enumerate().filter(|(at, column)| !column.is_generated && !filled.contains(at));
    let names: Vec<_> = unfilled.map(|(_, column)| format!("`{}`", column.name)).collect();
    if !names.is_empty() {
        let outcome = match mode {
            ExportMode::Insert => "take their defaults",
            ExportMode::Update(_) => "keep their values",
            ExportMode::Upsert(_) => "keep their values, or take their defaults in new rows",
        };
        log::info!("The columns of {} that no field fills {outcome}: {}.", target.label, names.join(", "));
    }
}

fn staging_load(load: &Load, staging: write::Destination, direct: bool) -> Result<Load> {
    if staging.sql == load.destination.sql {
        return Err(Error::new("the staging table is the target itself", "name another table, or use [[atomic]]"));
    }
    if staging.shares_rows {
        let cause =
            format!("the staging {} shows rows of other tables, and emptying it would delete them", staging.label);
        return Err(Error::new(cause, "name a plain table with no parent or children, or use [[atomic]]"));
    }
    let twin = |column: &write::TargetColumn| {
        let twin = &staging.columns[staging.position(&column.name)?];
        // Values are checked against the table that they are written to, and the move would round them unseen.
        if twin.sql_type != column.sql_type {
            let cause = format!(
                "column `{}` is {} in the staging table, and {} in the target",
                twin.name, twin.sql_type, column.sql_type
            );
            return Err(Error::new(cause, "make the staging table like the target, or use [[atomic]]"));
        }
        let mut twin = twin.clone();
        twin.adopt_type(&column.data_type);
        Ok(twin)
    };
    let columns = load.columns.iter().map(twin).collect::<Result<_>>()?;
    // Its own index on the key would refuse a key that repeats, so there too the last row takes the place of the others.
    let key: Vec<_> = load.key().iter().map(|&column| load.columns[column].name.as_str()).collect();
    let action = match !key.is_empty() && staging.is_unique(&key) {
        true => Action::Upsert { key: load.key().to_vec(), on_any_unique_key: false },
        false => Action::Insert,
    };
    Ok(Load::new(staging, columns, action, direct))
}

async fn transformed(
    context: &Context<'_>,
    transform: &Transform,
    supply: &Supply,
    target: Option<&write::Destination>,
    rejects: Option<&Arc<Rejects>>,
) -> Result<(Vec<Part>, usize, Option<Vec<Part>>)> {
    let (source, files, each) = supply.whole(context, target, rejects).await?;
    let mut endpoint = context.endpoint.clone();
    endpoint.allows_hidden_rows = context.job.allows(LossKind::RowSecurity);
    let mut database = if transform.reads_tables() { Some(db::connect(&endpoint).await?) } else { None };
    let tally = Arc::new(Tally::new(context.job.allowed_losses.clone(), Vec::new()));
    let lookups = Lookups::plan(transform, context.engine, database.as_deref_mut(), &context.zone, &tally).await?;
    let name = Some(source.name.as_str()).filter(|name| !name.is_empty());
    let stage = Stage::plan(transform, &source.schema, name, lookups.schemas(), &context.budget, &context.zone).await?;
    if rejects.is_some() {
        let relations: Vec<_> = lookups.relations().collect();
        let readers = match &mut database {
            Some(database) => Some(database.readers(&relations, 1, false).await?),
            None => None,
        };
        let pool = readers.map(|readers| Arc::new(Pool::new(readers, 1, context.budget.clone(), Progress::default())));
        lookups.load(&stage, pool.as_ref()).await?;
        tally.warnings().iter().for_each(|warning| log::warn!("{}", warning.message));
    }
    let inference = csv::for_result(context.job, supply, target, &source.schema, &stage, &lookups).await?;
    let stage = Arc::new(stage);
    let result = |name: String, rows: Batches| Part::Batches(rows.transformed(stage.clone(), name, inference.clone()));
    let by_file =
        stage.query.is_row_wise.then(|| each.into_iter().map(|rows| result(rows.name.clone(), rows)).collect());
    Ok((vec![result("the transform's result".to_owned(), source)], files, by_file))
}
