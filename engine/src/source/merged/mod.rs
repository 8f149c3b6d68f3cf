//! Two directories as one source, with one record for each key.

mod described;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use async_trait::async_trait;
use futures::{StreamExt, stream};
use sqarrow_connectors::store::Location;
use sqarrow_formats::type_names;

use crate::files::changes::{Changes, Policy};
use crate::files::evolution;
use crate::files::key_encoder::KeyEncoder;
use crate::files::read::{self, Dataset, Listed, Listing, Opened};
use crate::files::rewrite::{Old, Rewrite};
use crate::files::shape::Shape;
use crate::pipeline::{
    Attempt, BatchStream, Needs, Run, Scan, ScanPlan, ScanRequest, SinkInfo, Source, SourceInfo, Split,
};
use crate::state::manifest::{Manifest, manifest_field};
use crate::{Error, Format, LossKind, Merge, Output, Report, Result, TextInput, Warning};

/// If one side's text has RFC 4180's quotes and the other's has none, the result has them.
async fn share_quoting(listings: &mut [Listing; 2]) -> Result<()> {
    let layout = |listing: &Listing| listing.manifest.as_ref().and_then(|manifest| manifest.text.clone());
    let Some(quoted) = listings.iter().filter_map(layout).find(|layout| layout.rfc_4180_quotes) else { return Ok(()) };
    for listing in
        listings.iter_mut().filter(|listing| layout(listing).is_none_or(|own| own == quoted.without_quotes()))
    {
        for listed in &listing.files {
            read::damage::refuse_leading_quotes(listed).await?;
        }
        listing.manifest.iter_mut().for_each(|manifest| Arc::make_mut(manifest).text = Some(quoted.clone()));
    }
    Ok(())
}

/// Gives the files of both sides the same columns, where their format has no types.
async fn share_columns(listings: &mut [Listing; 2], known: Option<&Manifest>) -> Result<()> {
    let [old, new] = listings;
    let mut files: Vec<_> =
        old.files.iter_mut().chain(&mut new.files).filter(|listed| listed.manifest.is_none()).collect();
    match known.map(Manifest::stored_schema) {
        Some(schema) => files.iter_mut().for_each(|listed| listed.schema = Some(schema.clone())),
        None => read::infer_schema(files, None).await?,
    }
    Ok(())
}

/// The rows of a merge are copied as they are stored, so it has no splits: its result is the files to write again.
#[derive(Clone)]
pub struct MergedFiles {
    run: Run,
    job: Merge,
    /// The old directory, and the new.
    inputs: [Location; 2],
    /// The files of both, with how many of them are old.
    files: (Vec<Listed>, usize),
    key: Option<Arc<KeyEncoder>>,
    plan: ScanPlan,
}

#[async_trait]
impl Source for MergedFiles {
    fn needs(&self) -> Result<Needs> {
        let jar = self.job.jar.as_deref().and_then(|jar| self.run.engine.stores.local(jar));
        Ok(Needs { inputs: self.inputs.iter().cloned().chain(jar).collect(), follows_target: true })
    }

    async fn describe(&mut self, _target: &SinkInfo) -> Result<SourceInfo> {
        self.open().await.map(|shape| SourceInfo::new(shape.input.clone()))
    }

    async fn scan(&mut self, _request: ScanRequest) -> Result<Arc<dyn Scan>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Scan for MergedFiles {
    fn plan(&self) -> &ScanPlan {
        &self.plan
    }

    fn read(self: Arc<Self>, _split: &Split, _attempt: &Attempt) -> BatchStream {
        stream::empty().boxed()
    }

    async fn count(&self) -> Result<u64> {
        Ok(0)
    }

    async fn finish(&self, report: &mut Report) -> Result<Option<Rewrite>> {
        let (job, (files, older_files)) = (&self.job, &self.files);
        let key = self.key.clone().ok_or_else(|| Error::internal("the files have not been described"))?;
        let changes = Arc::new(Changes::new(key, files));
        let mut files: Vec<_> = files.iter().cloned().map(Old::new).collect();
        let repeats = changes.apply(&mut files, Policy::KeepLast(*older_files), &self.run.budget).await?.repeated;
        if repeats > 0 && !job.allowed_losses.contains(&LossKind::RepeatedKey) {
            return Err(Error::data(
                format!(
                    "{repeats} record(s) share their key ({}) with a later one of the same input",
                    job.key.join(", ")
                ),
                "add columns to [[merge-key]]; or keep the last of each, and count the others, with [[allow-loss]] repeated_key",
            ));
        }

        report.rows_read = files.iter().filter_map(|file| file.rows).sum();
        let message = format!("{repeats} record(s) were dropped, since a later one has the same key");
        let warning =
            Warning { kind: LossKind::RepeatedKey.name(), column: job.key.join(","), count: repeats, message };
        report.warnings.extend((repeats > 0).then_some(warning));
        Ok(Some(Rewrite { files, as_one: job.as_one_file, are_of_target: false, claimed: Default::default() }))
    }
}

impl MergedFiles {
    pub fn new(run: &Run, [old, new]: [&str; 2], job: &Merge) -> Result<Self> {
        if job.key.is_empty() {
            return Err(Error::new("a merge needs a key", "name its columns with [[merge-key]]"));
        }
        let inputs = [run.engine.stores.resolve(old)?, run.engine.stores.resolve(new)?];
        let plan = ScanPlan { copied: inputs.to_vec(), ..ScanPlan::default() };
        Ok(Self { run: run.clone(), job: job.clone(), inputs, files: Default::default(), key: None, plan })
    }

    /// Lists both directories, and finds the columns that they share.
    async fn open(&mut self) -> Result<Arc<Shape>> {
        let (job, [old, new]) = (&self.job, self.inputs.clone());
        let mut listings = [Listing::of(&old).await?, Listing::of(&new).await?];
        share_quoting(&mut listings).await?;
        for listing in &listings {
            listing.check_complete().await?;
        }
        let mut known = listings.iter().rev().find_map(|listing| listing.manifest.clone());
        share_columns(&mut listings, known.as_deref()).await?;
        let has_bytes = listings[1].files.iter().any(|listed| listed.bytes > 0);
        let first = match listings[usize::from(has_bytes)].files.iter().find(|listed| listed.bytes > 0) {
            Some(listed) => Some((listed, listed.open(None).await?)),
            None => None,
        };
        if let (None, Some((_, opened))) = (&known, &first) {
            known = described::by_jar(job, opened).await?.map(Arc::new);
        }
        let (shape, manifest) = match first {
            Some((listed, Opened::Sequence(file))) => described::sequence_files(job, listed, &file, known.as_deref())?,
            _ => {
                let is_delimited = first.is_none_or(|(_, opened)| matches!(opened, Opened::Text(_)));
                let side = usize::from(has_bytes);
                Self::shape_of(&listings[side], [&old, &new][side], is_delimited, job, known.as_deref()).await?
            }
        };
        for (listing, location) in listings.iter().zip([&old, &new]) {
            evolution::follow(listing, &manifest, &format!("cannot merge {location}"), evolution::IMPORT_ANEW).await?;
        }
        let unnamed = |error: Error| match shape.stored_name(0) {
            "c1" => Error::new(
                error.to_string(),
                "text does not name its fields: give their names with [[columns]] or [[jar-file]], or use c1, c2 and so on",
            ),
            _ => error,
        };
        let columns = job.key.iter().map(|name| shape.position(name).map_err(unnamed)).collect::<Result<_>>()?;

        self.key = Some(Arc::new(KeyEncoder { shape: shape.clone(), columns }));
        let older_files = listings[0].files.len();
        self.files = (listings.into_iter().flat_map(|listing| listing.files).collect(), older_files);
        self.plan.stored_as = Some((shape.clone(), manifest));
        Ok(shape)
    }

    /// The shape and the manifest of one side's files. `known` is a manifest of either side.
    async fn shape_of(
        listing: &Listing,
        location: &Location,
        is_delimited: bool,
        job: &Merge,
        known: Option<&Manifest>,
    ) -> Result<(Arc<Shape>, Manifest)> {
        let layout = known.and_then(|manifest| manifest.text.clone()).unwrap_or(job.text.clone());
        let offered: Vec<_> = match known {
            Some(manifest) => manifest.columns.iter().map(manifest_field).collect(),
            None => job.columns.iter().map(|name| Field::new(name, DataType::Utf8, true)).collect(),
        };
        let reading = read::Reading {
            text: is_delimited.then(|| TextInput::of(&layout)),
            offered: offered.clone(),
            ..Default::default()
        };
        let dataset = Dataset::of(listing.clone(), &location.to_string(), reading).await?;
        let own = dataset.listing.manifest.as_deref();
        let mut output = known.map(Manifest::output).unwrap_or_default();
        output.format = match Format::named(dataset.format) {
            Some(Format::Text(_)) => Format::Text(layout),
            found => found.unwrap_or(output.format),
        };
        let capabilities = output.format.capabilities();
        if capabilities.names_columns && !(capabilities.holds_durations && own.is_some()) {
            dataset.in_files.fields().iter().try_for_each(|field| described::check_can_be_copied(field))?;
        }
        output = Output { codec: job.codec.or(output.codec), ..output };
        // Avro for Hive has milliseconds, which are read as microseconds.
        let as_stored = |field: &Arc<Field>| {
            let is_millis = |column: &crate::state::manifest::Column| {
                &column.name == field.name() && column.type_name == "instant_millis"
            };
            let stored = own.iter().flat_map(|manifest| &manifest.columns).find(|column| is_millis(column));
            stored.map_or(field.as_ref().clone(), |column| {
                field.as_ref().clone().with_data_type(type_names::of_text(&column.type_name))
            })
        };
        let mut fields: Vec<_> = dataset.schema.fields().iter().map(as_stored).collect();
        let partitions = fields.len() - dataset.in_files.fields().len();
        if dataset.format == "text" && own.is_none() && !offered.is_empty() {
            fields.splice(..fields.len() - partitions, offered);
        }
        let zone = known.map_or(Ok(jiff::tz::TimeZone::UTC), Manifest::zone)?;
        let shape = Shape::of_files(Arc::new(Schema::new(fields)), partitions, &output, zone)?;
        let manifest = match own.or(known.filter(|_| dataset.format == "text")) {
            Some(own) => Manifest { files: Vec::new(), cursors: Vec::new(), last_run: None, ..own.clone() },
            None => {
                let mut manifest = shape.manifest();
                // Sqoop's files do not say which of their numbers were dates.
                for column in &mut manifest.columns {
                    let is_twin = |twin: &&crate::state::manifest::Column| {
                        (&twin.name, &twin.type_name) == (&column.name, &column.type_name)
                    };
                    *column = known.and_then(|known| known.columns.iter().find(is_twin)).unwrap_or(column).clone();
                }
                manifest
            }
        };
        Ok((Arc::new(shape), manifest))
    }
}
