//! A Hive table as the source of an export: its files, described as the Metastore describes them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Int64Type};
use futures::{StreamExt, TryStreamExt, stream};
use sqarrow_connectors::hive::staging_table::{StagingTable, list};
use sqarrow_connectors::hive::{Column, Partition, Table, partition_path, storage, types as hive_types};
use sqarrow_connectors::names::{position, suggestion};
use sqarrow_connectors::store::Location;

use crate::files::hive::scratch::Scratch;
use crate::files::hive::{NAME_METASTORE, NAME_PROGRAM};
use crate::files::publish::Stamp;
use crate::files::publish::governed::{LogCheck, Purpose};
use crate::files::read::{Listed, Listing, partition_column};
use crate::job::zone_name;
use crate::pipeline::Run;
use crate::runtime::memory::Budget;
use crate::state::manifest::{self, Manifest};
use crate::transform::Stage;
use crate::{Error, Format, HiveTable, Result, TextInput, TextLayout, Types};

pub struct Files {
    pub listing: Listing,
    /// A copy that Hive made, which is to be removed afterwards.
    pub copy: Option<Location>,
}

/// Sets how `text` is read. In a dry run, a table that only Hive can read has no files.
pub async fn files(run: &Run, text: &mut TextInput, spec: &HiveTable, filter: Option<&str>) -> Result<Files> {
    let (engine, may_copy) = (&run.engine, !run.is_dry);
    let name = spec.name_or(None)?;
    let mut metastore = spec.metastore(engine)?.ok_or_else(|| {
        Error::new(format!("{name} cannot be looked up, as no Metastore is configured"), NAME_METASTORE)
    })?;
    let table = metastore
        .table(name.database(), &name.table)?
        .ok_or_else(|| Error::new(format!("{name} does not exist"), "check its name and its database"))?;
    storage::check_provider(&table, &name)?;
    let keys = table.partition_columns();
    if keys.is_empty() && (filter.is_some() || !spec.partition.is_empty()) {
        return Err(Error::new(format!("{name} has no partitions to choose from"), "choose rows with [[transform]]"));
    }
    let mut places = vec![(table.storage(), Vec::new())];
    if !keys.is_empty() {
        let chosen = choose(metastore.partition_names(&table)?, &keys, spec, filter, run).await?;
        if chosen.is_empty() {
            log::warn!("no partition of {name} is chosen");
        }
        places = metastore
            .partitions(&table, &chosen)?
            .iter()
            .map(|partition| (Partition::storage(partition), partition.values()))
            .collect();
    }
    let describer = Describer { table: &table, zone: zone_name(&run.zone) };
    let formats: Result<Vec<_>, _> = places.iter().map(|(storage, _)| storage::readable(&table, storage)).collect();
    let mut files = Files { listing: Listing::default(), copy: None };
    match formats {
        Ok(formats) => {
            let own = engine.stores.resolve(&table.storage().location())?;
            // The partitions are listed one by one, and must all be of one publication.
            let (stamp, mut logs) = (Stamp::take(&own).await?, LogCheck::new(Purpose::Read));
            logs.path(&own).await?;
            let recorded = if own.exists().await? { Manifest::read(&own).await? } else { None };
            for ((storage, values), format) in places.iter().zip(formats) {
                let manifest =
                    Arc::new(describer.manifest(&format, &table.storage().columns(), &keys, recorded.as_ref()));
                let value = |value: &String| Some(value.clone()).filter(|value| value != partition_path::NULL);
                let partitions: Vec<_> =
                    keys.iter().map(|key| key.name.clone()).zip(values.iter().map(value)).collect();
                files.add(&engine.stores.resolve(&storage.location())?, &partitions, &manifest, &mut logs).await?;
            }
            stamp.confirm().await?;
            files.listing.manifest.get_or_insert(Arc::new(describer.manifest(
                &Format::Parquet,
                &table.storage().columns(),
                &keys,
                recorded.as_ref(),
            )));
            let settings = storage::settings(&table, &table.storage());
            text.skip_lines = text
                .skip_lines
                .max(settings.get(storage::HEADER_LINES).and_then(|count| count.parse().ok()).unwrap_or(0));
            text.encoding = text
                .encoding
                .take()
                .or(settings.get(storage::ENCODING).cloned().filter(|label| !label.eq_ignore_ascii_case("utf-8")));
            // Files that are older than a column have no field for it.
            text.allow_short_rows = true;
        }
        Err(reason) => {
            let (program, because) = (spec.program(), format!("{name} must be read by Hive itself, because {reason}"));
            program.path().map_err(|error| Error::from(error).during(&because).or_help(NAME_PROGRAM))?;
            let columns = [table.storage().columns(), keys.clone()].concat();
            let manifest = Arc::new(describer.manifest(&Format::Parquet, &columns, &[], None));
            files.listing.manifest = Some(manifest.clone());
            if may_copy {
                let database = engine.stores.resolve(&metastore.database_location(name.database())?)?;
                let scratch = Scratch::new(&database, spec)?;
                let (copy, staging) = (scratch.create_for_hive().await?, StagingTable::beside(&name));
                let is_whole = filter.is_none() && spec.partition.is_empty();
                let condition = if is_whole {
                    String::new()
                } else {
                    format!(" WHERE {}", partition_path::condition(&keys, places.iter().map(|(_, values)| values)))
                };
                let insert = format!(
                    "INSERT OVERWRITE TABLE {} SELECT {} FROM {}{condition}",
                    staging.name.sql(),
                    list(&columns),
                    name.sql()
                );
                if let Err(error) = program.run(&[staging.create(&columns, &copy), insert, staging.drop()]).await {
                    let _ = staging.forget(&mut metastore);
                    scratch.remove().await;
                    return Err(Error::from(error).during(because));
                }
                if let Err(error) = files.add_all_below(&copy, &manifest).await {
                    scratch.remove().await;
                    return Err(error);
                }
                files.copy = Some(scratch.into_directory());
            }
        }
    }
    Ok(files)
}

impl Files {
    async fn add(
        &mut self,
        directory: &Location,
        partitions: &[(String, Option<String>)],
        manifest: &Arc<Manifest>,
        logs: &mut LogCheck,
    ) -> Result<()> {
        // Hive takes a missing directory for an empty one.
        if !directory.exists().await? {
            return Ok(());
        }
        let prefix = partition_path::of(partitions);
        let describe = |listed: Listed| Listed {
            relative: prefix.clone() + &listed.relative,
            partitions: partitions.to_vec(),
            manifest: Some(manifest.clone()),
            ..listed
        };
        self.listing.files.extend(
            Listing::checked_by(directory, logs)
                .await?
                .files
                .into_iter()
                .filter(|listed| listed.bytes > 0)
                .map(describe),
        );
        self.listing.manifest.get_or_insert(manifest.clone());
        Ok(())
    }

    /// Tez leaves the results of a union in directories of their own.
    async fn add_all_below(&mut self, directory: &Location, manifest: &Arc<Manifest>) -> Result<()> {
        let has_directories = directory.exists().await?
            && directory.list().await?.iter().any(|entry| entry.is_dir && !entry.name.starts_with(['.', '_']));
        if !has_directories {
            return self.add(directory, &[], manifest, &mut LogCheck::new(Purpose::Read)).await;
        }
        let files = Listing::of(&directory.join("*")).await?.files;
        self.listing
            .files
            .extend(files.into_iter().map(|listed| Listed { manifest: Some(manifest.clone()), ..listed }));
        Ok(())
    }
}

struct Describer<'a> {
    table: &'a Table,
    zone: String,
}

impl Describer<'_> {
    /// `recorded` is sqarrow's own manifest, which knows the names and types that the columns came with.
    fn manifest(&self, format: &Format, columns: &[Column], keys: &[Column], recorded: Option<&Manifest>) -> Manifest {
        let describe = |column: &Column| {
            let field = field(column);
            let found = manifest::Column::of(&field, &column.name, field.data_type());
            let mut known =
                recorded.iter().flat_map(|manifest| manifest.columns.iter().chain(&manifest.partition_columns));
            match known.find(|known| known.name == column.name) {
                Some(known) if known.type_name == found.type_name || known.type_name.starts_with("instant") => {
                    known.clone()
                }
                Some(known) => {
                    manifest::Column { source_name: known.source_name.clone(), axis_order: known.axis_order, ..found }
                }
                None => found,
            }
        };
        let own_text = recorded.and_then(|manifest| manifest.text.clone()).filter(|layout| !layout.hive);
        let zone = recorded.map_or(self.zone.clone(), |manifest| manifest.time_zone.clone());
        let blank = Manifest::new(format, Types::Hive, zone);
        let as_written =
            |layout: TextLayout| own_text.map_or(layout.clone(), |own| storage::written_layout(layout, &own));
        Manifest {
            text: blank.text.clone().map(as_written),
            columns: columns.iter().map(describe).collect(),
            partition_columns: keys.iter().map(describe).collect(),
            hive_table: Some(self.table.name()),
            ..blank
        }
    }
}

fn field(column: &Column) -> Field {
    Field::new(
        &column.name,
        hive_types::parse(&column.hive_type).map_or(DataType::Utf8, |(data_type, _)| data_type),
        true,
    )
}

/// The names that have the fixed values, and meet the filter.
async fn choose(
    mut names: Vec<String>,
    keys: &[Column],
    spec: &HiveTable,
    filter: Option<&str>,
    run: &Run,
) -> Result<Vec<String>> {
    let key_names = keys.iter().map(|key| key.name.as_str());
    for (key, value) in &spec.partition {
        let unknown =
            || Error::new(format!("the table is not partitioned by `{key}`"), suggestion(key, key_names.clone()));
        let place = position(key, key_names.clone()).ok_or_else(unknown)?;
        names.retain(|name| partition_path::values(name).get(place) == Some(value));
    }
    let Some(filter) = filter else { return Ok(names) };
    let mut columns = vec![(
        "partition number".to_owned(),
        Arc::new(Int64Array::from_iter_values(0..names.len() as i64)) as ArrayRef,
    )];
    for (place, key) in keys.iter().enumerate() {
        let value = |name: &String| {
            partition_column(
                &field(key),
                name.split('/').nth(place).and_then(partition_path::parse).and_then(|(_, value)| value).as_deref(),
                1,
            )
        };
        let mut values = names.iter().map(value).collect::<Result<Vec<_>>>()?;
        values.push(arrow::array::new_empty_array(field(key).data_type()));
        columns
            .push((key.name.clone(), arrow::compute::concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>())?));
    }
    let batch = RecordBatch::try_from_iter(columns)?;
    let (sql, budget) = (
        format!("SELECT \"partition number\" FROM source WHERE {filter}"),
        Budget::new(run.job.options.memory_limit, 1)?,
    );
    let chosen = async {
        let stage =
            Stage::plan(&crate::Transform::new(&sql), &batch.schema(), None, Vec::new(), &budget, &run.zone).await?;
        stage.apply(stream::iter([Ok(batch.into())]).boxed()).try_collect::<Vec<_>>().await
    };
    let chosen = chosen.await.map_err(|error| error.during("[[partition-filter]]"))?;
    let numbers =
        chosen.iter().filter_map(|batch| batch.rows.column(0).as_primitive_opt::<Int64Type>()).flatten().flatten();
    Ok(numbers.filter_map(|number| names.get(usize::try_from(number).ok()?).cloned()).collect())
}
