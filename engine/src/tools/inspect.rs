//! A look at files: their schema, size, manifest and first rows.

use std::sync::Arc;

use arrow::array::RecordBatch;
use futures::TryStreamExt;
use sqarrow_formats::text::show;
use sqarrow_formats::type_names;

use crate::files::read::{Dataset, Listing, Opened, unreadable};
use crate::runtime::cpu::blocking;
use crate::runtime::memory;
use crate::state::manifest::Manifest;
use crate::{Engine, Result};

const FILES_SHOWN: usize = 20;

impl Engine {
    /// Describes a directory, a file or a glob for people to read. The layout may change.
    #[doc(hidden)]
    pub async fn inspect(&self, path: &str, first_rows: usize) -> Result<String> {
        let location = self.stores.resolve(path)?;
        let listing = Listing::of(&location).await?;
        let dataset = Arc::new(Dataset::of(listing, &location.to_string(), Default::default()).await?);
        let (mut rows, mut bytes) = (0, 0);
        for (index, listed) in dataset.listing.files.iter().enumerate() {
            rows += count_rows(&dataset, index).await?;
            bytes += listed.bytes;
        }
        let manifest = dataset.listing.manifest.as_deref();
        let mut lines = vec![
            format!("Path: {location}"),
            format!("Format: {}", manifest.map_or(dataset.format, |manifest| &manifest.format)),
            format!("Rows: {rows}"),
            format!("Files: {}, of {bytes} bytes", dataset.listing.files.len()),
            "Schema:".to_owned(),
        ];
        lines.extend(
            dataset
                .schema
                .fields()
                .iter()
                .map(|field| format!("  {}: {}", field.name(), type_names::name(field.data_type()))),
        );
        lines.extend(manifest.map_or(vec!["Manifest: none".to_owned()], describe));
        lines.push("First rows:".to_owned());
        let mut cells = vec![dataset.schema.fields().iter().map(|field| field.name().clone()).collect()];
        let mut batches = dataset.read_all();
        while cells.len() <= first_rows {
            match batches.try_next().await {
                Ok(Some(batch)) => cells.extend(format_rows(&batch.rows).take(first_rows + 1 - cells.len())),
                Ok(None) => break,
                // Text with an unprotected delimiter cannot be read back, and the rest is still worth seeing.
                Err(error) => {
                    log::warn!("{error}");
                    break;
                }
            }
        }
        lines.extend(table(&cells));
        Ok(lines.join("\n") + "\n")
    }
}

/// A file is read only if neither the manifest nor its own footer has the count.
async fn count_rows(dataset: &Arc<Dataset>, index: usize) -> Result<u64> {
    let listed = &dataset.listing.files[index];
    let known = match (listed.open(None).await?, listed.recorded()) {
        (_, Some(file)) => Some(file.rows),
        (Opened::Typed(_, file), None) => {
            blocking(move || Ok(file.rows()?)).await.map_err(|error| unreadable(&listed.location, error))?
        }
        (Opened::Sequence(_) | Opened::Text(_), None) => None,
    };
    match known {
        Some(rows) => Ok(rows),
        None => memory::count_rows(dataset.clone().read(index)).await,
    }
}

fn describe(manifest: &Manifest) -> Vec<String> {
    let types = format!("{:?}", manifest.types).to_lowercase();
    let mut lines = vec![
        format!("Manifest: version {}", manifest.version),
        format!("  types: {types}; time zone: {}", manifest.time_zone),
    ];
    if let Some(run) = &manifest.last_run {
        let source = run.table.as_ref().map_or("a query".to_owned(), |table| format!("table `{table}`"));
        lines.push(format!("  last run: {}, finished {}, from {source} in {}", run.id, run.finished, run.database));
        lines.push(format!(
            "  codec: {}; one point in time: {}",
            run.codec,
            if run.point_in_time { "yes" } else { "no" }
        ));
    }
    lines.extend(
        manifest.text.iter().map(|layout| format!("  text: {}", serde_json::to_string(layout).unwrap_or_default())),
    );
    lines.extend(manifest.cursors.iter().map(|cursor| {
        let value = cursor.value.as_deref().unwrap_or("no value yet");
        format!("  cursor on `{}` of {}: {value}", cursor.check_column, cursor.describe_source())
    }));
    let renamed =
        manifest.columns.iter().chain(&manifest.partition_columns).filter(|column| column.name != column.source_name);
    lines.extend(renamed.map(|column| format!("  {} was `{}`", column.name, column.source_name)));
    let files = manifest.files.iter().take(FILES_SHOWN);
    lines
        .extend(files.map(|file| {
            format!("  {}: {} rows, {} bytes, crc32 {:08x}", file.path, file.rows, file.bytes, file.crc32)
        }));
    if manifest.files.len() > FILES_SHOWN {
        lines.push(format!("  and {} more files", manifest.files.len() - FILES_SHOWN));
    }
    lines
}

fn format_rows(batch: &RecordBatch) -> impl Iterator<Item = Vec<String>> {
    (0..batch.num_rows()).map(|row| batch.columns().iter().map(|array| show(array, row)).collect())
}

fn table(rows: &[Vec<String>]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        format!("  {}", cells.join(" | ").trim_end())
    };
    rows.iter().map(line).collect()
}
