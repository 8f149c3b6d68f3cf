//! The `merge` tool: two directories into a third, with one record for each key.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use arrow::datatypes::{DataType, Field, Schema};
use futures::{StreamExt, stream};
use sqarrow_connectors::store::Location;

use super::{Changes, Old, Policy, Rewriter, described};
use crate::dataset::{self, Dataset, Listing, Opened, TextInput};
use crate::increment::evolution;
use crate::keys::Speller;
use crate::manifest::Manifest;
use crate::memory::Budget;
use crate::publish::{Guard, Publication, new_run_id};
use crate::sink::{FileSink, Shape};
use crate::tally::Tally;
use crate::values::type_names;
use crate::{
    Codec, Engine, Error, Format, IfExists, LossKind, Output, Progress, Report, Result, TextLayout, Warning, Zone,
};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Merge {
    pub key: Vec<String>,
    /// The names of the fields of text that has neither a manifest nor a header.
    pub columns: Vec<String>,
    /// For text that has no manifest.
    pub text: TextLayout,
    /// A local jar from [`Engine::codegen`], for text or SequenceFiles whose columns nothing else gives.
    pub jar: Option<PathBuf>,
    /// The class that the jar must have.
    pub class_name: Option<String>,
    /// The zone in which the files that the jar describes were written.
    pub time_zone: Zone,
    /// If unset, that of the new files, as far as it is known.
    pub codec: Option<Codec>,
    /// Replace a target that exists.
    pub replace: bool,
    /// With [`LossKind::RepeatedKey`], the last of one input's records that share a key is kept. Otherwise they fail the run.
    pub allowed_losses: Vec<LossKind>,
    /// Write one file for each directory, as Sqoop does.
    pub as_one_file: bool,
    /// In bytes.
    pub memory_limit: u64,
}

impl Merge {
    pub fn new(key: Vec<String>) -> Self {
        let text = TextLayout::default();
        Self {
            key,
            columns: Vec::new(),
            text,
            jar: None,
            class_name: None,
            time_zone: Zone::Utc,
            codec: None,
            replace: false,
            allowed_losses: Vec::new(),
            as_one_file: false,
            memory_limit: 1 << 30,
        }
    }
}

/// If one side's text has RFC 4180's quotes and the other's has none, the result has them.
async fn share_quoting(listings: &mut [Listing; 2]) -> Result<()> {
    let layout = |listing: &Listing| listing.manifest.as_ref().and_then(|manifest| manifest.text.clone());
    let Some(quoted) = listings.iter().filter_map(layout).find(|layout| layout.rfc_4180_quotes) else { return Ok(()) };
    for listing in
        listings.iter_mut().filter(|listing| layout(listing).is_none_or(|own| own == quoted.without_quotes()))
    {
        for listed in &listing.files {
            dataset::damage::refuse_leading_quotes(listed).await?;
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
        None => dataset::infer_schema(files, None).await?,
    }
    Ok(())
}

impl Engine {
    /// Writes the records of `old` and `new` to `target`. Of those that have the same key, only the newest stays.
    pub async fn merge(&self, job: &Merge, new: &str, old: &str, target: &str, progress: &Progress) -> Result<Report> {
        let (started, target) = (Instant::now(), self.stores.resolve(target)?);
        if job.key.is_empty() {
            return Err(Error::new("a merge needs a key", "name its columns with [[merge-key]]"));
        }
        let if_exists = if job.replace { IfExists::Replace } else { IfExists::Fail };
        let mut guard = Guard::new(self);
        guard.can_append = false;
        // An input that is the target itself is read whole before it is replaced.
        let inputs = [self.stores.resolve(old)?, self.stores.resolve(new)?];
        guard.sources.extend(inputs.iter().filter(|input| !self.stores.is_same(input, &target)).cloned());
        guard.sources.extend(job.jar.as_deref().and_then(|jar| self.stores.local(jar)));
        let mut publication = Publication::begin(&target, if_exists, &guard, &new_run_id()).await?;
        let work = async {
            for input in &inputs {
                publication.inherit_access(input).await?;
            }
            self.merge_into(&publication, job, [old, new], progress).await
        };
        let (mut report, manifest) = match progress.unless_cancelled(work).await {
            Ok(outcome) => outcome,
            Err(error) => return Err(publication.abort(error).await),
        };
        report.replaced = publication.commit(manifest, Vec::new(), true).await?;
        (report.target, report.seconds) = (target.to_string(), started.elapsed().as_secs_f64());
        Ok(report)
    }

    async fn merge_into(
        &self,
        publication: &Publication,
        job: &Merge,
        paths: [&str; 2],
        progress: &Progress,
    ) -> Result<(Report, Manifest)> {
        let (old, new) = (self.stores.resolve(paths[0])?, self.stores.resolve(paths[1])?);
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
        let (shape, mut manifest) = match first {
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

        let (older_files, workers) = (listings[0].files.len(), rayon::current_num_threads());
        let files: Vec<_> = listings.into_iter().flat_map(|listing| listing.files).collect();
        let changes = Arc::new(Changes::new(Arc::new(Speller { shape: shape.clone(), columns }), &files));
        let mut files: Vec<_> = files.into_iter().map(Old::new).collect();
        let budget = Budget::new(job.memory_limit, workers)?;
        let repeats = changes.apply(&mut files, Policy::KeepLast(older_files), &budget).await?.repeated;
        if repeats > 0 && !job.allowed_losses.contains(&LossKind::RepeatedKey) {
            return Err(Error::data(
                format!(
                    "{repeats} record(s) share their key ({}) with a later one of the same input",
                    job.key.join(", ")
                ),
                "add columns to [[merge-key]]; or keep the last of each, and count the others, with [[allow-loss]] repeated_key",
            ));
        }
        let rows_read = files.iter().filter_map(|file| file.rows).sum();

        let tally = Arc::new(Tally::new(Vec::new(), Vec::new()));
        let sink = Arc::new(FileSink {
            deferred_to: publication.deferring(),
            ..FileSink::new(publication, shape, tally, &budget, progress)
        });
        manifest.files =
            Rewriter { as_one: job.as_one_file, first_number: 0, at_once: workers }.rewrite(&sink, files).await?;
        if manifest.files.is_empty() {
            manifest.files = sink.write(0, stream::empty().boxed(), true).await?;
        }
        let message = format!("{repeats} record(s) were dropped, since a later one has the same key");
        let warning =
            Warning { kind: LossKind::RepeatedKey.name(), column: job.key.join(","), count: repeats, message };
        let warnings = Some(warning).into_iter().filter(|_| repeats > 0).collect();
        Ok((Report { rows_read, warnings, ..Report::of_files(&manifest.files) }, manifest))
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
            Some(manifest) => manifest.columns.iter().map(dataset::manifest_field).collect(),
            None => job.columns.iter().map(|name| Field::new(name, DataType::Utf8, true)).collect(),
        };
        let reading = dataset::Reading {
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
            let is_millis =
                |column: &crate::manifest::Column| &column.name == field.name() && column.type_name == "instant_millis";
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
                    let is_twin = |twin: &&crate::manifest::Column| {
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
