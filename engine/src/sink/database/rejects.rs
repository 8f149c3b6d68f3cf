//! Bad records, set aside in a form that can be mended and exported again.
//!
//! Text is kept as it was. Other records become CSV, with a manifest that says so. The reasons go to a file that an
//! export passes over.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::FieldRef;
use jiff::tz::TimeZone;
use sqarrow_connectors::db::fit::text_of;
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::store::{FileWriter, Location};
use sqarrow_formats::{Encoder, Losses, text};
use tokio::sync::Mutex;

use super::rows::{BadRecord, InputFile, Place, RecordRun};
use crate::files::publish::{Guard, make_dirs};
use crate::files::read::SetAside;
use crate::files::read::records::Original;
use crate::state::manifest::{self, Manifest};
use crate::{Codec, Error, Format, Result, TextLayout, Types};

const REASONS: &str = "_reasons.jsonl";
const OPEN_FILES: usize = 32;

pub struct Rejects {
    /// The most records to set aside, and where.
    allowed: Option<(u64, Location)>,
    /// Whether any number of bad records is admitted, and none is written.
    only_counts: bool,
    found: AtomicU64,
    files: Mutex<Files>,
}

#[derive(Default)]
struct Files {
    reasons: Option<Box<dyn FileWriter>>,
    /// By partition directory and header.
    open: HashMap<(String, Vec<u8>), Box<dyn FileWriter>>,
    manifest: Option<Manifest>,
    paths: Vec<String>,
    records: u64,
}

/// A record as it is written, with what must go before it.
struct Entry {
    header: Vec<u8>,
    record: Vec<u8>,
    manifest: Option<Manifest>,
}

impl Rejects {
    pub fn new(allowed: Option<(u64, Location)>) -> Self {
        Self { allowed, only_counts: false, found: AtomicU64::new(0), files: Mutex::default() }
    }

    pub fn only_counted() -> Self {
        Self { only_counts: true, ..Self::new(None) }
    }

    pub fn directory(&self) -> Option<String> {
        self.allowed.as_ref().map(|(_, directory)| directory.to_string())
    }

    async fn contents(&self) -> Result<Vec<Location>> {
        match &self.allowed {
            Some((_, directory)) if directory.exists().await? => {
                Ok(directory.list().await?.iter().map(|entry| directory.join(&entry.name)).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    pub async fn check_directory(&self) -> Result<()> {
        if let Some((_, directory)) = &self.allowed {
            Guard::check_logs(directory).await?;
        }
        if self.contents().await?.is_empty() {
            return Ok(());
        }
        let directory = self.directory().unwrap_or_default();
        Err(Error::new(format!("the reject directory {directory} already holds files"), "name another, or empty it"))
    }

    /// Only for a directory that this job found empty. It fails if anything else has been put there since.
    pub async fn clear_directory(&self) -> Result<()> {
        if let Some((_, directory)) = &self.allowed
            && directory.exists().await?
            && let Some(other) = directory.files_below().await?.into_iter().find(|path| !is_own(path))
        {
            return Err(Error::new(
                format!(
                    "the reject directory {directory} must be emptied, and holds `{other}`, which this job did not write"
                ),
                "move that away",
            ));
        }
        for location in self.contents().await? {
            location.remove().await?;
        }
        Ok(())
    }

    /// Counts a record against the limit, or returns the error that ends the run.
    pub fn admit(&self, bad: &BadRecord) -> Result<()> {
        match &self.allowed {
            None if self.only_counts => {
                self.found.fetch_add(1, Relaxed);
                Ok(())
            }
            None => Err(bad.error()),
            Some((most, _)) if self.found.fetch_add(1, Relaxed) >= *most => {
                let cause = format!(
                    "more records are bad than the {most} that [[max-errors]] allows; the last is {}",
                    bad.error()
                );
                Err(Error::data(cause, &bad.help))
            }
            Some(_) => Ok(()),
        }
    }

    /// For records of a transaction that is to be replayed, which will find them again.
    pub fn withdraw(&self, count: usize) {
        self.found.fetch_sub(count as u64, Relaxed);
    }

    pub async fn set_aside(&self, records: Vec<BadRecord>) -> Result<()> {
        let Some((_, directory)) = self.allowed.as_ref().filter(|_| !records.is_empty()) else { return Ok(()) };
        let mut files = self.files.lock().await;
        for bad in records {
            files.write(directory, &bad).await.map_err(|error| error.during("cannot set a bad record aside"))?;
        }
        Ok(())
    }

    /// For records that cannot be read, and so never reach a transform.
    pub fn for_dataset(self: Arc<Self>) -> SetAside {
        let runtime = tokio::runtime::Handle::current();
        Arc::new(move |listed, file, records, unreadable| {
            let run = Arc::new(RecordRun {
                input: Arc::new(InputFile::new(listed.location.to_string(), Some(listed), Some(file.as_it_stands()))),
                start: 0,
                original: Original::Text(records),
            });
            let bad = |(index, field, reason)| BadRecord {
                place: Place { run: run.clone(), index },
                field,
                reason,
                help: "correct the record".to_owned(),
            };
            let bad: Vec<_> = unreadable.into_iter().map(bad).collect();
            bad.iter().try_for_each(|bad| self.admit(bad))?;
            runtime.block_on(self.set_aside(bad))
        })
    }

    /// Returns how many records were set aside.
    pub async fn close(&self) -> Result<u64> {
        let mut files = std::mem::take(&mut *self.files.lock().await);
        files.close_records().await?;
        if let Some(reasons) = files.reasons {
            reasons.close().await?;
        }
        if let Some(((_, directory), mut manifest)) = self.allowed.as_ref().zip(files.manifest) {
            files.paths.sort();
            // Without sizes or checksums, since the files are there to be edited.
            manifest.files = files
                .paths
                .into_iter()
                .map(|path| manifest::File {
                    path,
                    rows: 0,
                    bytes: 0,
                    crc32: 0,
                    keys: None,
                    damage: None,
                    source: None,
                })
                .collect();
            directory.join(manifest::FILE_NAME).write(manifest.to_json()?).await?;
        }
        Ok(files.records)
    }
}

/// Whether an export gives this path to a file of its reject directory.
fn is_own(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let number = name.strip_prefix("rejected-").map(|rest| rest.trim_end_matches(".csv"));
    [REASONS, manifest::FILE_NAME].contains(&path) || number.is_some_and(|number| number.parse::<u64>().is_ok())
}

impl Files {
    async fn write(&mut self, directory: &Location, bad: &BadRecord) -> Result<()> {
        let input = &bad.place.run.input;
        let Entry { header, record, manifest } = entry(bad)?;
        self.manifest = self.manifest.take().or(manifest);
        let key = (input.directory.clone(), header);
        let mut file = match self.open.remove(&key) {
            Some(file) => file,
            None => self.create(directory, &key.0, &key.1).await?,
        };
        file.write(record.into()).await?;
        self.open.insert(key, file);

        let (column, value) = bad.field.clone().unzip();
        let reason = serde_json::json!({ "file": input.name, "line": bad.place.number(), "column": column, "value": value, "reason": bad.reason });
        let reasons = match self.reasons.take() {
            Some(reasons) => reasons,
            None => directory.join(REASONS).create().await?,
        };
        self.reasons.insert(reasons).write(format!("{reason}\n").into()).await?;
        self.records += 1;
        Ok(())
    }

    async fn create(&mut self, directory: &Location, partition: &str, header: &[u8]) -> Result<Box<dyn FileWriter>> {
        if self.open.len() >= OPEN_FILES {
            self.close_records().await?;
        }
        make_dirs(&directory.join(partition)).await?;
        let path = format!(
            "{partition}rejected-{:05}{}",
            self.paths.len(),
            if !header.iter().any(u8::is_ascii_graphic) { "" } else { ".csv" }
        );
        let mut file = directory.join(&path).create().await?;
        file.write(header.to_vec().into()).await?;
        self.paths.push(path);
        Ok(file)
    }

    async fn close_records(&mut self) -> Result<()> {
        for (_, file) in self.open.drain() {
            file.close().await?;
        }
        Ok(())
    }
}

fn entry(bad: &BadRecord) -> Result<Entry> {
    let (run, index) = (&bad.place.run, bad.place.index);
    match (&run.original, &run.input.text) {
        (Original::Text(records), Some((options, header))) => {
            let line = |bytes: &[u8]| [bytes, options.layout.line_terminator.to_string().as_bytes()].concat();
            // The user's flags are recorded with the rest, so the directory needs none of them again.
            let manifest = options.manifest.as_deref().map(|manifest| Manifest {
                text: Some(options.layout.clone()),
                files: Vec::new(),
                cursors: Vec::new(),
                ..manifest.clone()
            });
            // The records are UTF-8 by now, and the mark says so whatever --input-encoding is given.
            let mark = if options.is_transcoded { "\u{feff}" } else { "" };
            // Blank lines stand for those that were skipped, so that the same flags read it.
            let skipped = line(b"").repeat(options.skipped_lines as usize);
            Ok(Entry {
                header: [mark.into(), skipped, header.as_deref().map(line).unwrap_or_default()].concat(),
                record: line(records.source(&records.records[index])),
                manifest,
            })
        }
        (Original::Typed(batch), _) => as_csv(&batch.slice(index, 1), &run.input.json_fields),
        _ => Err(Error::internal("text has no settings")),
    }
}

fn as_csv(row: &RecordBatch, json_fields: &[usize]) -> Result<Entry> {
    let fields = row.schema_ref().fields();
    let name =
        |field: &arrow::datatypes::Field| field.metadata().get(metadata::SOURCE_NAME).unwrap_or(field.name()).clone();
    let to_text = |(index, (field, array)): (usize, (&FieldRef, &ArrayRef))| {
        let text = text_of(array, field, json_fields.contains(&index))?;
        Ok((name(field), Arc::new(text) as ArrayRef, true))
    };
    let strings = fields.iter().zip(row.columns()).enumerate().map(to_text).collect::<Result<Vec<_>>>()?;
    let strings = RecordBatch::try_from_iter_with_nullable(strings)?;
    let mut writer = text::Writer::new(
        strings.schema_ref(),
        vec![true; fields.len()],
        TextLayout::csv(),
        TimeZone::UTC,
        Codec::None,
    )?;
    let header = writer.write(&strings.slice(0, 0), &mut Losses::default())?.concat();
    let record = writer.write(&strings, &mut Losses::default())?.concat();
    let column = |field: &Arc<_>| manifest::Column::of(field, &name(field), &arrow::datatypes::DataType::Utf8);
    let columns =
        fields.iter().map(column).map(|column| manifest::Column { source_name: column.name.clone(), ..column });
    let blank = Manifest::new(&Format::Text(TextLayout::csv()), Types::Native, "UTC".to_owned());
    let manifest = Manifest { columns: columns.collect(), ..blank };
    Ok(Entry { header, record, manifest: Some(manifest) })
}
