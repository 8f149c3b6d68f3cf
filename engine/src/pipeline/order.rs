//! The pipeline on a cluster. A worker gets an order, makes the same plan from it, and takes its tasks one at a time.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqarrow_connectors::db::metadata;
use sqarrow_connectors::store::Location;
use sqarrow_formats::type_names;

use super::{Attempt, Pipeline, Planned, Receipt, Run, Task, tasks};
use crate::job::portable_zone;
use crate::{Engine, Error, Lookup, Progress, RanOn, Result, Runner, Transfer};

/// The processes that a cluster lends to a run.
#[async_trait]
pub trait Workers: Send + Sync {
    /// Has the next free worker do a part. Dropping the future stops it.
    async fn run(&self, order: &Arc<Order>, part: &Part, progress: &Progress) -> Result<Value>;

    /// How many may be busy, on this order and on others, while one that has work for `own` is done.
    fn busy(&self, own: usize) -> usize;

    /// Hears that an order's tasks have ended. Unless others are to come, it waits until no worker writes.
    async fn release(&self);
}

/// What all tasks of a run have in common. It holds passwords, so it travels only over the encrypted channel.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub transfer: Transfer,
    pub handover: Handover,
    /// How many workers it can keep busy.
    #[serde(skip)]
    pub workers: usize,
    /// The files that they reach, for which they may need tokens.
    #[serde(skip)]
    pub places: Vec<Location>,
}

/// What the submitter's source and sink have decided, each in its own terms.
#[derive(Default, Serialize, Deserialize)]
pub struct Handover {
    notes: BTreeMap<String, Value>,
    /// A directory that the submitter and the workers share. Each try may have one in it, under its id.
    pub shared: Option<String>,
    /// The columns that reach the sink. A worker's plan must have the same.
    outline: String,
}

impl Handover {
    pub fn shared(&self, engine: &Engine) -> Result<Location> {
        let path = self.shared.as_deref().ok_or_else(|| Error::internal("no directory is shared"))?;
        Ok(engine.stores.resolve(path)?.disguising())
    }

    pub fn put<T: Serialize>(&mut self, notes: &T) -> Result<()> {
        self.notes.insert(std::any::type_name::<T>().to_owned(), serde_json::to_value(notes).map_err(Error::internal)?);
        Ok(())
    }
}

impl Run {
    /// What the submitter has [put](Handover::put) of this type. It is `None` unless this is a worker.
    pub fn handed<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let notes = self.handover.as_ref().and_then(|handover| handover.notes.get(std::any::type_name::<T>()));
        notes.map(T::deserialize).transpose().map_err(Error::internal)
    }
}

/// One try at one task.
#[derive(Serialize, Deserialize)]
pub struct Part {
    pub task: Task,
    pub attempt: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub receipt: Receipt,
    pub findings: Value,
}

impl Order {
    pub(super) async fn new(planned: &Planned, workers: &dyn Workers, tasks: usize) -> Result<Arc<Self>> {
        let run = &planned.input.run;
        let (mut transfer, workers) = (Transfer::clone(&run.job), workers.busy(run.connections().min(tasks)));
        let options = &mut transfer.options;
        options.connections = NonZeroUsize::MIN;
        options.pace = options.pace.divided(workers);
        options.time_zone = portable_zone(&run.zone)?;
        options.runner = Runner::Local;
        let mut places = Vec::new();
        if let Some(transform) = &mut transfer.transform {
            transform.now = Some(std::time::SystemTime::now());
            for (_, lookup) in &mut transform.lookups {
                let Lookup::Files(path) = lookup else { continue };
                let location = run.engine.stores.resolve(path)?;
                *path = location.to_string();
                places.push(location);
            }
        }
        let handover = Handover { outline: outline(planned), ..Handover::default() };
        let mut order = Self { transfer, handover, workers, places };
        planned.load.hand_over(&mut order).await?;
        planned.input.scan.hand_over(&mut order).await?;
        Ok(Arc::new(order))
    }
}

fn outline(planned: &Planned) -> String {
    let column = |field: &FieldRef| {
        let declared = field.metadata().get(metadata::SQL_TYPE).cloned();
        format!("{} {}", field.name(), declared.unwrap_or_else(|| type_names::name(field.data_type())))
    };
    let input = &planned.input;
    let read = input.source.schema.fields().iter().filter(|_| input.stage.is_some());
    format!("({})", read.chain(input.schema.fields()).map(column).collect::<Vec<_>>().join(", "))
}

/// A worker's own plan of an order, and its connections, which serve all its tasks.
pub struct Worker(Planned);

impl Worker {
    pub async fn new(mut pipeline: Pipeline) -> Result<Self> {
        let planned = pipeline.plan().await.map_err(Error::after_contact)?;
        let (found, handover) = (outline(&planned), pipeline.run.handover.clone().unwrap_or_default());
        if found != handover.outline {
            return Err(Error::transient(
                format!("the run was planned with {}, and a worker finds {found}", handover.outline),
                "if the source was altered meanwhile, run the job again",
            ));
        }
        planned.input.start(RanOn::Local).await?;
        Ok(Self(planned))
    }

    /// Returns what [`Workers::run`] is to give.
    pub async fn run(&self, part: Part, progress: &Progress) -> Result<Value> {
        let Planned { input, load, .. } = &self.0;
        let mut attempt = Attempt::new(&input.losses, progress);
        attempt.id = part.attempt;
        // The submitter learns from the target what a task that is dropped has committed.
        let receipt = progress.unless_cancelled(tasks::attempt(load.as_ref(), &part.task, &attempt)).await?;
        let findings = input.scan.hand_in(&attempt).await?;
        serde_json::to_value(Outcome { receipt, findings }).map_err(Error::internal)
    }
}
