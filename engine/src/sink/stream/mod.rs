//! One stream of bytes as a sink: a single file, or standard output.

mod standard_output;

use std::sync::Arc;

use async_trait::async_trait;
use futures::TryStreamExt;
use sqarrow_connectors::store::{FileWriter, Location};
use sqarrow_formats::Losses;
use sqarrow_formats::format::WriteOptions;

use crate::error::RetryScope;
use crate::files::publish::SingleFile;
use crate::files::read::count_stored;
use crate::files::shape::Shape;
use crate::pipeline::{
    Attempt, Counted, Input, Load, LoadPlan, Needs, NextCursor, Receipt, Run, ScanState, Sink, SinkInfo, Task, Work,
};
use crate::runtime::cpu::compute;
use crate::state::manifest::{self, Manifest};
use crate::{Error, Output, RanOn, Report, Result, WriteMode};
use standard_output::StandardOutput;

pub struct StreamSink {
    place: Place,
    output: Output,
}

#[derive(Clone)]
enum Place {
    File(Location),
    StandardOutput(StandardOutput),
}

struct StreamLoad {
    place: Place,
    input: Arc<Input>,
    shape: Arc<Shape>,
    /// What becomes of the target, for a dry run.
    action: &'static str,
    file: Option<SingleFile>,
    written: Vec<manifest::File>,
}

impl StreamSink {
    pub fn new(run: &Run, path: Option<&str>, output: &Output) -> Result<Self> {
        let place = match path {
            Some(path) => Place::File(run.engine.stores.resolve(path)?),
            None => Place::StandardOutput(StandardOutput::new(output)?),
        };
        let needs_directory = [
            ("[[incremental]]", run.job.increment.is_some()),
            ("[[append]]", run.job.mode == WriteMode::Append),
            ("[[merge-key]]", !run.job.mode.key().is_empty()),
            ("[[overwrite-partitions]]", run.job.mode == WriteMode::ReplacePartitions),
            ("[[partition-by]]", !output.partition_by.is_empty()),
            ("[[max-file-size]]", output.max_file_bytes.is_some()),
            ("[[resume]]", run.job.options.resume),
        ];
        if let Some((setting, _)) = needs_directory.into_iter().find(|(_, is_set)| *is_set) {
            let cause = format!("{setting} needs a directory, and {place} is one stream of bytes");
            return Err(Error::new(cause, "name a directory, with a / at its end"));
        }
        Ok(Self { place, output: output.clone() })
    }
}

#[async_trait]
impl Sink for StreamSink {
    async fn describe(&mut self, _needs: Needs) -> Result<SinkInfo> {
        Ok(SinkInfo::of_output(&self.output))
    }

    async fn prepare(&mut self, input: &Arc<Input>) -> Result<Box<dyn Load>> {
        let (run, name) = (&input.run, input.source.name.as_deref());
        let shape = Arc::new(Shape::new(input.schema.clone(), &self.output, run.zone.clone(), name)?);
        let action = match &self.place {
            Place::File(file) => match SingleFile::check(file, run.job.mode == WriteMode::Replace).await? {
                Some(_) => "one file, to be replaced",
                None => "one file, to be created",
            },
            Place::StandardOutput(_) => "as the rows come",
        };
        let (place, input) = (self.place.clone(), input.clone());
        Ok(Box::new(StreamLoad { place, input, shape, action, file: None, written: Vec::new() }))
    }

    async fn close(&mut self) {
        if let Place::StandardOutput(output) = &self.place {
            output.break_off().await;
        }
    }
}

impl StreamLoad {
    fn file(&self) -> Result<&SingleFile> {
        self.file.as_ref().ok_or_else(|| Error::internal("the load has not begun"))
    }

    /// Writes all rows of the task, and returns what a manifest would say of them.
    async fn encode(&self, mut writer: Box<dyn FileWriter>, task: &Task, attempt: &Attempt) -> Result<manifest::File> {
        let (shape, name) = (&self.shape, if let Place::File(file) = &self.place { file.name() } else { "" });
        let buffer_bytes = self.input.run.budget.row_group_bytes();
        let options = WriteOptions { buffer_bytes, parallel: true, file_name: Some(name), ..shape.write_options() };
        let mut encoder = Some(shape.output.format.implementation().encoder(&options)?);
        let (mut batches, mut checksum) = (self.input.read(&task.splits, attempt), crc32fast::Hasher::new());
        let (mut rows, mut bytes) = (0, 0);
        let unwritten = |error| Error::from(error).during(format_args!("cannot write to {}", self.place));
        while let Some(mut current) = encoder.take() {
            let (batch, shape, counts) = (batches.try_next().await?, shape.clone(), attempt.losses.clone());
            rows += batch.as_ref().map_or(0, |batch| batch.rows.num_rows() as u64);
            let encode = move || {
                let Some(batch) = batch else { return Ok((None, current.finish()?)) };
                let mut losses = Losses::default();
                let chunks = current.write(&shape.convert(&batch.rows, &mut losses)?, &mut losses)?;
                counts.record(losses, &batch.rows).map(|()| (Some(current), chunks))
            };
            let chunks;
            (encoder, chunks) = compute(encode).await?;
            for chunk in chunks {
                bytes += chunk.len() as u64;
                checksum.update(&chunk);
                attempt.progress.add_bytes(chunk.len() as u64);
                writer.write(chunk).await.map_err(unwritten)?;
            }
        }
        writer.close().await.map_err(unwritten)?;
        Ok(manifest::File {
            path: name.to_owned(),
            rows,
            bytes,
            crc32: checksum.finalize(),
            keys: None,
            damage: None,
            source: None,
        })
    }

    async fn release(&mut self) {
        if let Some(file) = self.file.take() {
            file.close().await;
        }
    }
}

#[async_trait]
impl Load for StreamLoad {
    fn plan(&self) -> LoadPlan {
        let Self { place, shape, action, .. } = self;
        let format = format!("Format: {}, codec {}", shape.output.format.name(), shape.codec);
        LoadPlan {
            explanation: format!("{}Target: {place}, {action}\n{format}", shape.explain()),
            obstacle: Some("one stream of bytes has one writer"),
        }
    }

    async fn begin(&mut self, work: Work, _scan: ScanState, _place: RanOn) -> Result<Work> {
        if let Place::File(file) = &self.place {
            let replaces = self.input.run.job.mode == WriteMode::Replace;
            self.file = Some(SingleFile::begin(file, replaces, &self.input.scan.plan().copied).await?);
        }
        Ok(work.as_one())
    }

    async fn write(&self, task: &Task, attempt: &Attempt) -> Result<Receipt> {
        let writer = match &self.place {
            Place::File(_) => self.file()?.create(self.input.run.job.options.validation.is_some()).await?,
            Place::StandardOutput(output) => Box::new(output.clone()),
        };
        Ok(Receipt { files: vec![self.encode(writer, task, attempt).await?], ..Receipt::default() })
    }

    async fn finish(&mut self, receipts: Vec<Receipt>, report: &mut Report) -> Result<()> {
        self.written = receipts.into_iter().flat_map(|receipt| receipt.files).collect();
        report.target = self.place.to_string();
        report.files = self.file.iter().count();
        report.rows = self.written.iter().map(|file| file.rows).sum();
        report.bytes = self.written.iter().map(|file| file.bytes).sum();
        report.numbers_as_text = self.shape.numbers_as_text(&[]);
        report.renamed = self.shape.renamed();
        Ok(())
    }

    /// Standard output cannot be read back, so there only the source is asked.
    async fn count(&self) -> Result<Counted> {
        let given = self.written.iter().map(|file| file.rows).sum();
        let Some(file) = &self.file else { return Ok(Counted { given, found: given, remedy: None }) };
        let manifest = Manifest { files: self.written.clone(), ..self.shape.manifest() };
        Ok(Counted { given, found: count_stored(&file.directory(), manifest, &self.shape, 1).await?, remedy: None })
    }

    async fn commit(&mut self, _cursor: Option<NextCursor>, report: &mut Report) -> Result<()> {
        match &self.place {
            Place::File(_) => report.replaced = self.file()?.commit().await?,
            Place::StandardOutput(output) => output.complete().await?,
        }
        self.release().await;
        Ok(())
    }

    async fn abort(&mut self, reason: Error, _report: &mut Report) -> Error {
        self.release().await;
        match &self.place {
            Place::StandardOutput(output) if !output.take_back() => reason.at_most(RetryScope::Nothing).followed_by(
                "standard output has only a part of the rows, and is cut off so that readers notice".into(),
            ),
            _ => reason,
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(file) => file.fmt(f),
            Self::StandardOutput(_) => f.write_str("standard output"),
        }
    }
}
