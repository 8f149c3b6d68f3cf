//! The pipeline's first half: the batches go to the caller.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};

use crate::pipeline::{Run, SinkInfo};
use crate::values::losses::LossCounter;
use crate::{
    Engine, Error, Import, Output, Progress, RanOn, Result, Runner, SinkSpec, Source, Transfer, Warning, ends,
};

/// The rows of a table or a query, from [`Engine::stream`].
///
/// It ends without an error only once the database has confirmed that every row was sent, and after an error it yields
/// nothing more. Dropping it stops the statements and closes the connections.
#[must_use]
pub struct Batches {
    schema: SchemaRef,
    losses: Arc<LossCounter>,
    /// Gone once it has ended or failed.
    rest: Option<BoxStream<'static, Result<RecordBatch>>>,
}

impl Engine {
    /// Reads one table or query as Arrow batches, with `job`'s splits, snapshot, transform and limits.
    ///
    /// Reading waits for the caller, so memory stays within `job.memory_limit`. Batches of different splits come in any
    /// order. Nothing is tried again, since a batch cannot be taken back. Values have their native types, whatever
    /// `job.output` says, and a job with an increment, Hive, a validation, `resume` or a cluster is refused.
    pub async fn stream(&self, job: &Import, source: &Source, progress: &Progress) -> Result<Batches> {
        let run = Run::new(self, without_sink(job, source)?, progress)?;
        let prepare = async {
            let input = ends::input(&run, &SinkInfo { compresses: true, ..SinkInfo::default() }).await?;
            input.start(RanOn::Local).await.map(|_| input)
        };
        let input = progress.unless_cancelled(Box::pin(prepare)).await?;
        progress.expect_rows(input.scan.plan().rows.unwrap_or(0));
        let mut attempt = input.attempt();
        attempt.losses = input.losses.clone();
        let (schema, losses, rows) = (input.schema.clone(), input.losses.clone(), input.read_all(&attempt));
        // The input goes along, since it holds the locks and the snapshot.
        let rest = stream::try_unfold((rows, input), |(mut rows, input)| async {
            let batch = input.run.progress.unless_cancelled(rows.try_next()).await?;
            Ok::<_, Error>(batch.map(|batch| (batch.rows, (rows, input))))
        });
        Ok(Batches { schema, losses, rest: Some(rest.boxed()) })
    }
}

fn without_sink(job: &Import, source: &Source) -> Result<Transfer> {
    let needing_a_target = [
        ("increment", job.increment.is_some()),
        ("hive", job.hive.is_some()),
        ("validation", job.validation.is_some()),
        ("resume", job.resume),
        ("runner", !matches!(job.runner, Runner::Local)),
    ];
    if let Some((field, _)) = needing_a_target.into_iter().find(|(_, is_set)| *is_set) {
        return Err(Error::new(format!("a stream does not go with the job's `{field}`"), "leave it at its default"));
    }
    Ok(Import { output: Output::default(), ..job.clone() }.to(source, SinkSpec::Caller))
}

impl Batches {
    /// That of every batch. It is known even if there are no rows.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The values that did not arrive exactly, as the job allowed. It is complete once the stream has ended.
    pub fn warnings(&self) -> Vec<Warning> {
        self.losses.warnings()
    }
}

impl Stream for Batches {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut task::Context) -> Poll<Option<Self::Item>> {
        let Some(rest) = &mut self.rest else { return Poll::Ready(None) };
        let next = ready!(rest.poll_next_unpin(context));
        if !matches!(next, Some(Ok(_))) {
            self.rest = None;
        }
        Poll::Ready(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Database, Fault, Hadoop, Transform};

    fn job() -> Import {
        Import::new(Database::new(concat!("sqlite:", env!("CARGO_MANIFEST_DIR"), "/../examples/shop.db")))
    }

    /// From a task of its own, which also shows that the future may cross threads.
    async fn open(job: Import, source: Source, progress: Progress) -> Result<Batches> {
        let engine = Engine::new(&Hadoop::default()).unwrap();
        tokio::spawn(async move { engine.stream(&job, &source, &progress).await }).await.unwrap()
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn each_batch_has_the_schema_that_was_announced() {
        let counted = Transform::new("SELECT status, sum(total) AS total FROM source GROUP BY status");
        for (transform, columns, rows) in [(None, 6, 8), (Some(counted), 2, 3)] {
            let stream =
                open(Import { transform, ..job() }, Source::table("orders"), Progress::default()).await.unwrap();
            let schema = stream.schema();
            let batches: Vec<_> = stream.try_collect().await.unwrap();
            assert_eq!(schema.fields().len(), columns);
            assert!(batches.iter().all(|batch| batch.schema() == schema));
            assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), rows);
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_cancelled_stream_fails_once_and_then_ends() {
        let progress = Progress::default();
        let mut stream = open(job(), Source::table("orders"), progress.clone()).await.unwrap();
        progress.cancel();
        assert_eq!(stream.next().await.unwrap().unwrap_err().fault(), Fault::Transient);
        assert!(stream.next().await.is_none() && stream.next().await.is_none());
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_setting_that_needs_a_target_is_refused_by_name() {
        let refused = open(Import { resume: true, ..job() }, Source::table("orders"), Progress::default()).await;
        assert!(refused.is_err_and(|error| error.to_string().contains("`resume`")));
    }
}
