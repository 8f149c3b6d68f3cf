//! A sink that the engine does not know: it collects rows as text, and can fail or cheat.

use std::sync::{Arc, Mutex};

use arrow::util::display::array_value_to_string;
use async_trait::async_trait;
use futures::TryStreamExt;
use sqarrow_engine::pipeline::*;
use sqarrow_engine::{Error, RanOn, Report, Result};

use super::{Hook, sorted};

#[derive(Clone, Default)]
pub struct Collecting {
    pub info: SinkInfo,
    /// Runs when all is planned, and no row has been read.
    pub on_begin: Hook<()>,
    /// The first task to end fails, in a way that may pass.
    pub fails_once: bool,
    pub skips_a_split: bool,
    pub seen: Arc<Mutex<Seen>>,
}

#[derive(Clone, Default)]
pub struct Seen {
    pub columns: Vec<String>,
    /// The rows of the try that failed.
    pub dropped: Option<Vec<String>>,
    pub tasks: Vec<Vec<String>>,
    pub committed: Option<Vec<String>>,
}

#[async_trait]
impl Sink for Collecting {
    async fn describe(&mut self, _needs: Needs) -> Result<SinkInfo> {
        Ok(self.info.clone())
    }

    async fn prepare(&mut self, input: &Arc<Input>) -> Result<Box<dyn Load>> {
        let columns = input.schema.fields().iter().map(|field| format!("{} {}", field.name(), field.data_type()));
        self.seen.lock().unwrap().columns = columns.collect();
        Ok(Box::new(Collection(self.clone(), input.clone())))
    }
}

struct Collection(Collecting, Arc<Input>);

#[async_trait]
impl Load for Collection {
    fn plan(&self) -> LoadPlan {
        LoadPlan { explanation: "Target: a list\n".into(), obstacle: None }
    }

    async fn begin(&mut self, mut work: Work, _scan: ScanState, _place: RanOn) -> Result<Work> {
        self.0.on_begin.iter().for_each(|hook| hook());
        work.tasks.drain(..usize::from(self.0.skips_a_split));
        Ok(work)
    }

    async fn write(&self, task: &Task, attempt: &Attempt) -> Result<Receipt> {
        let (mut batches, mut rows) = (self.1.read(&task.splits, attempt), Vec::new());
        while let Some(Batch { rows: batch, .. }) = batches.try_next().await? {
            assert_eq!(batch.schema().fields(), self.1.schema.fields(), "a batch is not as described");
            let cells = |row| Vec::from_iter(batch.columns().iter().map(|c| array_value_to_string(c, row).unwrap()));
            rows.extend((0..batch.num_rows()).map(|row| cells(row).join("|")));
        }
        let mut seen = self.0.seen.lock().unwrap();
        if self.0.fails_once && seen.dropped.is_none() {
            seen.dropped = Some(sorted(rows));
            return Err(Error::retryable("the list is busy", "wait"));
        }
        Ok(Receipt { notes: sorted(rows).into(), ..Receipt::default() })
    }

    async fn finish(&mut self, receipts: Vec<Receipt>, _report: &mut Report) -> Result<()> {
        let rows = |receipt: Receipt| serde_json::from_value(receipt.notes).unwrap();
        self.0.seen.lock().unwrap().tasks = receipts.into_iter().map(rows).collect();
        Ok(())
    }

    async fn count(&self) -> Result<Counted> {
        let given = self.0.seen.lock().unwrap().tasks.concat().len() as u64;
        Ok(Counted { given, found: given, remedy: None })
    }

    async fn commit(&mut self, _cursor: Option<NextCursor>, _report: &mut Report) -> Result<()> {
        let mut seen = self.0.seen.lock().unwrap();
        seen.committed = Some(sorted(seen.tasks.concat()));
        Ok(())
    }

    async fn abort(&mut self, reason: Error, _report: &mut Report) -> Error {
        reason
    }
}
