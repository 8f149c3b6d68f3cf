//! The input as streams of rows that are ready to send.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::datatypes::{Field, Schema};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use sqarrow_connectors::db::fit;
use sqarrow_connectors::db::write::{Destination, Kind, TargetColumn};
use sqarrow_formats::column::jdbc_type;
use sqarrow_formats::marks;
use sqarrow_formats::native::is_extension_key;

use super::convert::Converter;
use super::mapping::{Fields, Mapper, Mapping, Slot};
use super::partitions;
use super::rejects::Rejects;
use super::repeats::Repeats;
use super::rows::{InputFile, RecordRun, Rows};
use super::writers::Writers;
use crate::files::read::csv::Inference;
use crate::files::read::records::{Naming, Original, RecordStream};
use crate::pipeline::{Attempt, Input, Split};
use crate::runtime::cpu::compute;
use crate::{Error, LossKind, Result};

/// One stream's worth of input.
#[derive(Clone)]
pub struct Part {
    pub name: String,
    pub splits: Vec<Split>,
    /// Its place among the input's parts.
    pub rank: u32,
}

/// A part that is open, with the partitions of its path that fill columns.
pub struct Started {
    pub records: RecordStream,
    pub partitions: Vec<(Field, Option<String>)>,
}

impl Part {
    /// `csv` works out how the files are written, if they are CSV.
    pub async fn start(
        &self,
        input: &Input,
        attempt: &Attempt,
        csv: Option<&Arc<Inference>>,
        columns: &[String],
        target: Option<&Destination>,
    ) -> Result<Started> {
        let text = &input.scan.plan().text;
        let records = match &self.splits[..] {
            [split] if text.has_records => input.records(split, csv.cloned(), attempt).await?,
            splits => {
                let schema = match input.stage {
                    Some(_) => &result_fields(&input.schema, &input.source.schema),
                    None => &*input.schema,
                };
                let batches = input.read(splits, attempt).map_ok(|batch| batch.rows).boxed();
                RecordStream::of_batches(self.name.clone(), schema, &text.settings, &input.run.zone, batches)
            }
        };
        let positions = match records.naming {
            Naming::Named => None,
            Naming::Recorded => Some(records.fields.len()),
            Naming::Unnamed => Some(records.first_record.len()),
        };
        let own = partitions::Own { fields: records.fields.clone().into(), positions };
        let partitions = records.listed.as_ref().map(|listed| partitions::of_file(listed, &own, columns, target));
        Ok(Started { records, partitions: partitions.unwrap_or_default() })
    }
}

/// A result that keeps a file's name for a column also keeps the name that it had in its database, and no other does.
fn result_fields(result: &Schema, source: &Schema) -> Schema {
    let field = |field: &Arc<Field>| {
        let mut metadata =
            source.field_with_name(field.name()).map(|known| known.metadata().clone()).unwrap_or_default();
        // What its bytes are follows the values, and not the name.
        let is_of_values =
            |key: &str| is_extension_key(key) || [marks::UNREADABLE, marks::UNION_AS_TEXT].contains(&key);
        metadata.retain(|key, _| !is_of_values(key));
        for (key, value) in field.metadata().iter().filter(|(key, _)| is_of_values(key)) {
            metadata.insert(key.clone(), value.clone());
        }
        // It is no number of milliseconds, whatever column it goes to.
        metadata.insert(sqarrow_connectors::db::metadata::JDBC_TYPE.to_owned(), jdbc_type(field).to_string());
        field.as_ref().clone().with_metadata(metadata)
    };
    Schema::new(result.fields().iter().map(field).collect::<Vec<_>>())
}

impl Started {
    pub fn mapping(&self, mapper: &Mapper) -> Result<Mapping> {
        let fields = match self.records.naming {
            Naming::Named => Fields::Named(&self.records.fields),
            Naming::Recorded => Fields::Recorded(&self.records.fields),
            Naming::Unnamed => Fields::Unnamed,
        };
        let is_a_name = |value: &String| mapper.destination.position(value.trim_matches(['"', ' '])).is_ok();
        if matches!(self.records.naming, Naming::Unnamed)
            && self.records.first_record.len() > 1
            && self.records.first_record.iter().all(is_a_name)
        {
            let cause = format!("{}: the first line is a header, with the names of columns", self.records.name);
            return Err(Error::new(cause, "read it with [[input-csv]], or pass over it with [[skip-lines]] 1"));
        }
        let partitions: Vec<_> = self.partitions.iter().map(|(field, _)| field.clone()).collect();
        let mapping = mapper.map(fields, &partitions).map_err(|error| error.during(&self.records.name))?;
        for &(column, slot) in &mapping.columns {
            let (Slot::Field(index), column) = (slot, &mapper.destination.columns[column]) else {
                continue;
            };
            let Some(field) = self.records.fields.get(index) else { continue };
            if let Some(what) = field.metadata().get(marks::UNREADABLE) {
                return Err(Error::new(
                    format!("{}: field `{}` holds {what}, which sqarrow cannot load", self.records.name, field.name()),
                    "leave it out with [[columns]], or have its writer store it as a plain column",
                ));
            }
            fit::check(field, column).map_err(|error| Error::from(error).during(&self.records.name))?;
        }
        Ok(mapping)
    }
}

/// Reads parts for one load.
pub struct Reader {
    writers: Writers,
    /// The destination's columns, as the load takes them.
    columns: Vec<TargetColumn>,
    attempt: Attempt,
    /// Present if the key may repeat, and must not.
    repeats: Option<Repeats>,
    /// The records that have come so far.
    pub given: AtomicU64,
}

impl Reader {
    pub fn new(writers: &Writers, attempt: &Attempt) -> Arc<Self> {
        let mut attempt = attempt.clone();
        attempt.set_aside = Some(writers.rejects.clone().for_dataset());
        let among = writers.plan.repeats(&writers.context).filter(|_| !attempt.is_trial);
        let repeats = among.map(|among| Repeats::new(among, writers.plan.load.key()));
        // A staging table may have a further one of its own.
        let columns = writers.load().columns[..writers.plan.filled.len()].to_vec();
        Arc::new(Self { writers: writers.clone(), columns, attempt, repeats, given: 0.into() })
    }

    /// For when all parts are read.
    pub async fn check_repeats(&self) -> Result<()> {
        let Some(repeats) = &self.repeats else { return Ok(()) };
        repeats.check(&self.writers).await
    }

    pub fn read(self: Arc<Self>, part: Part) -> BoxStream<'static, Result<Rows>> {
        stream::once(async move { self.rows(part).await }).try_flatten().boxed()
    }

    async fn rows(self: Arc<Self>, part: Part) -> Result<BoxStream<'static, Result<Rows>>> {
        let Writers { context, plan, ledger, resume, rejects, .. } = self.writers.clone();
        let target = Some(&plan.mapper.destination);
        let started =
            part.start(&plan.input, &self.attempt, plan.inference.as_ref(), &context.job.columns, target).await?;
        if started.records.is_void {
            return Ok(stream::empty().boxed());
        }
        let mapping = started.mapping(&plan.mapper)?;
        let Started { records: started, partitions } = started;
        if !mapping.columns.iter().map(|(column, _)| column).eq(&plan.filled) {
            let cause = format!("{} fills other columns than the first file does", started.name);
            return Err(Error::new(
                cause,
                "export the files apart, or name the columns that all have with [[columns]]",
            ));
        }
        let slots = mapping.columns.iter().map(|&(_, slot)| slot).collect();
        let json_field = |(&(_, slot), column): (&(usize, Slot), &TargetColumn)| match (slot, &column.kind) {
            (Slot::Field(index), Kind::Json | Kind::Vector { .. }) => Some(index),
            _ => None,
        };
        let json_fields = mapping.columns.iter().zip(&self.columns).filter_map(json_field).collect();
        let is_inferred =
            started.listed.is_none() || started.text.as_ref().is_some_and(|(options, _)| options.manifest.is_none());
        let is_allowed = |kind: &LossKind| context.allows(*kind, &plan.input.scan.plan().text.settings);
        let converter = Arc::new(Converter {
            inference: plan.inference.clone().filter(|_| is_inferred),
            mapping,
            columns: self.columns.clone(),
            fields: started.fields,
            partitions,
            parsing: started.parsing,
            epoch_units: context.job.epoch_units.clone(),
            assume_sqoop_millis: context.job.assume_sqoop_millis,
            assumes_utc: context.run.job.options.time_zone == crate::Zone::Utc
                && started.text.as_ref().is_none_or(|(options, _)| options.manifest.is_none()),
            is_result: plan.input.stage.is_some(),
            allowed: LossKind::NAMED.iter().map(|(_, kind)| *kind).filter(is_allowed).collect(),
            ledger,
        });
        let (input, mut next_start) = (
            Arc::new(InputFile {
                slots,
                json_fields,
                rank: part.rank,
                ..InputFile::new(started.name, started.listed.as_ref(), started.text)
            }),
            0,
        );
        let done = Arc::new(resume.as_ref().map(|resume| resume.done_in(&input.name)).unwrap_or_default());
        let recounts = resume.as_ref().is_some_and(|resume| resume.recounts);
        let number = self.repeats.as_ref().map_or(0, |repeats| repeats.add_input(&input.name));
        let convert = move |original: Original| {
            let (converter, done, start) = (converter.clone(), done.clone(), next_start);
            next_start += original.len() as u64;
            self.given.fetch_add(original.len() as u64, Relaxed);
            let (is_wanted, run) =
                (recounts || !done.covers(start..next_start), RecordRun { input: input.clone(), start, original });
            let reader = self.clone();
            let convert = move || {
                let (rows, mut bad) = converter.convert(run)?;
                reader.repeats.iter().try_for_each(|repeats| repeats.note(&rows, number))?;
                bad.retain(|bad| !done.has(bad.place.ordinal()));
                Ok((done.leave_out(rows)?, bad))
            };
            std::future::ready(Ok(is_wanted.then(|| compute(convert))))
        };
        let set_aside = move |(rows, bad): (Rows, Vec<_>)| {
            let rejects = rejects.clone();
            async move {
                bad.iter().try_for_each(|bad| rejects.admit(bad))?;
                rejects.set_aside(bad).await.map(|()| rows)
            }
        };
        Ok(started.originals.try_filter_map(convert).try_buffered(2).and_then(set_aside).boxed())
    }
}

/// The good records, in a further reading that has no effect.
pub fn read_again(writers: &Writers) -> BoxStream<'static, Result<Rows>> {
    let (plan, rejects) = (&writers.plan, Arc::new(Rejects::only_counted()));
    let uncounted = Writers { rejects, ledger: Arc::default(), resume: None, staging: None, ..writers.clone() };
    let reader = Reader::new(&uncounted, &plan.input.trial());
    stream::iter(plan.parts()).flat_map(move |part| reader.clone().read(part)).boxed()
}
