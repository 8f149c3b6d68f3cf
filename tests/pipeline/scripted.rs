//! A source that the engine does not know: three splits of ten rows, of which the last can fail midway.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use async_trait::async_trait;
use futures::{StreamExt, stream};
use sqarrow_engine::pipeline::*;
use sqarrow_engine::{Error, Report, Result};

use super::Hook;

#[derive(Clone, Default)]
pub struct Scripted {
    pub first_id: i64,
    /// Gives what follows the first rows of the last split, in place of the rest.
    pub midway: Hook<Option<BatchStream>>,
    /// Answers for the source's count.
    pub count: Hook<u64>,
    pub cursor: Option<&'static str>,
    /// Fails the run at its last step before the commit.
    pub is_withdrawn: bool,
    /// The splits that were read, once for each try.
    pub reads: Arc<Mutex<Vec<i64>>>,
    /// The values of the target's cursors, if it keeps any.
    pub cursors_found: Arc<Mutex<Option<Vec<String>>>>,
    pub plan: ScanPlan,
}

fn batch(ids: std::ops::Range<i64>) -> RecordBatch {
    let names: ArrayRef = Arc::new(StringArray::from_iter_values(ids.clone().map(|id| format!("n{id}"))));
    RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from_iter_values(ids)) as _), ("name", names)]).unwrap()
}

#[async_trait]
impl Source for Scripted {
    fn needs(&self) -> Result<Needs> {
        Ok(Needs { follows_target: self.cursor.is_some(), ..Needs::default() })
    }

    async fn describe(&mut self, target: &SinkInfo) -> Result<SourceInfo> {
        *self.cursors_found.lock().unwrap() = target.files.as_ref().map(|files| {
            let cursors = files.listing.manifest.iter().flat_map(|manifest| &manifest.cursors);
            cursors.filter_map(|cursor| cursor.value.clone()).collect()
        });
        Ok(SourceInfo { name: Some("t".into()), key: vec!["id".into()], ..SourceInfo::new(batch(0..0).schema()) })
    }

    async fn scan(&mut self, _request: ScanRequest) -> Result<Arc<dyn Scan>> {
        let splits = (0..3).map(|key: i64| Split { key: key.into(), name: format!("split {key}"), bytes: 0 }).collect();
        let provenance = Provenance { place: "a script".into(), ..Provenance::default() };
        let plan = ScanPlan { splits, method: "by tens".into(), provenance, ..ScanPlan::default() };
        Ok(Arc::new(Self { plan, ..self.clone() }))
    }
}

#[async_trait]
impl Scan for Scripted {
    fn plan(&self) -> &ScanPlan {
        &self.plan
    }

    fn read(self: Arc<Self>, split: &Split, _attempt: &Attempt) -> BatchStream {
        let number = split.key.as_i64().unwrap();
        let (first, midway) = (self.first_id + 10 * number, self.midway.clone().filter(|_| number == 2));
        let start = stream::once(async move {
            self.reads.lock().unwrap().push(number);
            Ok(batch(first..first + 5).into())
        });
        let rest = move || stream::iter([Ok(batch(first + 5..first + 10).into())]).boxed();
        start.chain(stream::once(async move { midway.and_then(|hook| hook()).unwrap_or_else(rest) }).flatten()).boxed()
    }

    async fn count(&self) -> Result<u64> {
        Ok(self.count.as_ref().map_or(30, |count| count()))
    }

    async fn confirm(&self, staged: Option<&Staged>, _report: &mut Report) -> Result<Option<NextCursor>> {
        if self.is_withdrawn {
            return Err(Error::new("the rows are withdrawn", "ask again"));
        }
        Ok(self.cursor.zip(staged).map(|(value, staged)| {
            let (cursor, supersedes) = (Default::default(), Some("script".into()));
            let mut next = NextCursor { cursor, supersedes, creates_target: true };
            next.cursor.source = "script".into();
            next.cursor.run.clone_from(&staged.run);
            next.cursor.value = Some(value.into());
            next
        }))
    }
}
