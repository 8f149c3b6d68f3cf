//! Reading the files of a source, as batches or as the records that they hold.

use std::sync::Arc;

use arrow::datatypes::Field;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::{Found, intact};
use crate::files::read::csv::Inference;
use crate::files::read::records::RecordStream;
use crate::files::read::{Dataset, Listed, Listing, SentFile};
use crate::pipeline::{Attempt, BatchStream, Explanation, Order, Run, Scan, ScanPlan, ScanState, Split};
use crate::state::fingerprint::{Fingerprint, digest};
use crate::{Error, RanOn, Result, Runner, TextInput};

pub struct FileScan {
    pub run: Run,
    pub is_lookup: bool,
    pub(super) found: Found,
    /// Absent if the sink takes records.
    pub dataset: Option<Arc<Dataset>>,
    /// The fields of a SequenceFile that has no manifest.
    pub in_records: Vec<Field>,
    /// What the reading of CSV goes by.
    pub csv: crate::files::read::csv::Target,
    pub plan: ScanPlan,
}

/// What a worker needs to read the very files that the submitter listed.
#[derive(Serialize, Deserialize)]
pub struct FileOrder {
    pub files: Vec<SentFile>,
    pub place: String,
    pub text: TextInput,
}

impl FileScan {
    /// A split's position in the listing. A worker checks the file first.
    async fn file(&self, split: &Split) -> Result<usize> {
        let files = &self.found.listing.files;
        let index = split.key.as_u64().map(|index| index as usize).filter(|&index| index < files.len());
        let index = index.ok_or_else(|| Error::internal("a split names no file"))?;
        if self.run.handover.is_some() && !self.is_lookup {
            intact::check_files(&files[index..=index], true).await?;
        }
        Ok(index)
    }

    async fn open(&self, listed: &Listed, csv: Option<Arc<Inference>>) -> Result<RecordStream> {
        RecordStream::open(listed, &self.plan.text.settings, &self.run.zone, self.in_records.clone(), csv).await
    }
}

#[async_trait]
impl Scan for FileScan {
    fn plan(&self) -> &ScanPlan {
        &self.plan
    }

    async fn start(&self, place: RanOn) -> Result<ScanState> {
        let has_stayed = place == RanOn::Local && !matches!(self.run.job.options.runner, Runner::Local);
        if has_stayed && !self.is_lookup {
            intact::check_files(&self.found.listing.files, true).await?;
        }
        // A file opens only as the one that was listed.
        Ok(ScanState { is_point_in_time: true, reads_back: false })
    }

    fn read(self: Arc<Self>, split: &Split, attempt: &Attempt) -> BatchStream {
        let (split, set_aside) = (split.clone(), attempt.set_aside.clone());
        let read = async move {
            let dataset = self.dataset.clone().ok_or_else(|| Error::internal("the files are read as records"))?;
            Ok::<_, Error>(dataset.read_setting_aside(self.file(&split).await?, set_aside))
        };
        stream::once(read).try_flatten().boxed()
    }

    async fn records(&self, split: &Split, csv: Option<Arc<Inference>>) -> Result<RecordStream> {
        self.open(&self.found.listing.files[self.file(split).await?], csv).await
    }

    async fn count(&self) -> Result<u64> {
        let mut files = match &self.found.path {
            Some(path) => Listing::of(path).await?.files,
            None => self.found.listing.files.clone(),
        };
        let text = &self.plan.text;
        crate::files::read::infer_schema(files.iter_mut().collect(), Some(&text.settings)).await?;
        let csv = text
            .csv_files
            .as_ref()
            .map(|_| Inference::new(files.clone(), text.settings.clone(), self.csv.clone(), None));
        csv.iter().for_each(|csv| csv.has_named_index.store(true, std::sync::atomic::Ordering::Relaxed));
        let mut count = 0;
        for listed in &files {
            let originals = self.open(listed, csv.clone()).await?.originals;
            count =
                originals.try_fold(count, |count, original| async move { Ok(count + original.len() as u64) }).await?;
        }
        Ok(count)
    }

    async fn fingerprint(&self, fingerprint: &mut Fingerprint) -> Result<()> {
        let (files, mut all) = (&self.found.listing.files, String::new());
        for listed in files {
            let modified =
                listed.location.entry().await?.and_then(|entry| jiff::Timestamp::try_from(entry.modified).ok());
            let state = format!("{} bytes, changed at {:.3}", listed.bytes, modified.unwrap_or_default());
            // So many names would not fit in a statement.
            match files.len() {
                ..=1000 => fingerprint.add(format!("the file {}", listed.location), state),
                _ => all = digest(&format!("{all} {} {state}", listed.location)),
            }
        }
        fingerprint.add("the checksum of the files' names, sizes and times", all);
        let text = serde_json::to_value(&self.plan.text.settings).map_err(Error::internal)?;
        for (name, value) in text.as_object().into_iter().flatten() {
            fingerprint.add_json(&format!("the text's {}", name.replace('_', " ")), value);
        }
        Ok(())
    }

    async fn hand_over(&self, order: &mut Order) -> Result<()> {
        let files = &self.found.listing.files;
        order.places.extend(files.iter().map(|listed| listed.location.clone()));
        let (place, text) = (self.found.place.clone(), self.plan.text.settings.clone());
        order.handover.put(&FileOrder { files: files.iter().map(SentFile::of).collect(), place, text })
    }

    fn explain(&self) -> Explanation {
        Explanation {
            source: format!("{} file(s) at {}", self.plan.splits.len(), self.found.place),
            ..Explanation::default()
        }
    }
}
