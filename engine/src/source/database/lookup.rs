//! A table that a transform joins to. It is read whole, in its native types.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use sqarrow_connectors::db::{self, ReadOptions, Relation, Selection, split};

use super::read::Feed;
use super::session::Claim;
use super::{Connection, Session, columns};
use crate::pipeline::{Attempt, BatchStream, Run, Scan, ScanPlan, ScanRequest, SinkInfo, Source, SourceInfo, Split};
use crate::{Error, Fault, RanOn, Result};

pub struct LookupTable {
    run: Run,
    name: String,
    session: Arc<Session>,
    relation: Option<Relation>,
}

struct LookupScan {
    connection: Arc<Connection>,
    feed: Arc<Feed>,
    plan: ScanPlan,
    _claim: Arc<Claim>,
}

impl LookupTable {
    pub fn new(run: &Run, name: &str, session: &Arc<Session>) -> Self {
        Self { run: run.clone(), name: name.to_owned(), session: session.clone(), relation: None }
    }
}

#[async_trait]
impl Source for LookupTable {
    async fn describe(&mut self, _target: &SinkInfo) -> Result<SourceInfo> {
        let (connection, table) =
            (self.session.connect(None).await?, Selection::Table { name: self.name.clone(), filter: None });
        let relation = connection.database().await?.0.describe(&table, &ReadOptions::default()).await?;
        columns::refuse_hidden(&relation, self.run.job.transform.as_ref())?;
        let scan = db::Scan::new(&relation, (0..relation.columns.len()).collect(), Vec::new());
        self.relation = Some(relation);
        Ok(SourceInfo::new(scan.schema().clone()))
    }

    async fn scan(&mut self, request: ScanRequest) -> Result<Arc<dyn Scan>> {
        let relation = self.relation.take().ok_or_else(|| Error::internal("the table has not been described"))?;
        request.losses.note_row_security(&relation);
        let feed =
            Feed::new(db::Scan::new(&relation, request.columns, Vec::new()), &[], 0, relation.label(), request.losses);
        let connection = self.session.connect(None).await?;
        Ok(Arc::new(LookupScan {
            feed: Arc::new(feed),
            plan: ScanPlan { splits: vec![Split::default()], ..ScanPlan::default() },
            _claim: connection.claim(Claim { relation, splits: None, needs_snapshot: false }),
            connection,
        }))
    }

    fn release(&mut self) {
        self.session.release();
    }
}

#[async_trait]
impl Scan for LookupScan {
    fn plan(&self) -> &ScanPlan {
        &self.plan
    }

    fn read(self: Arc<Self>, _split: &Split, _attempt: &Attempt) -> BatchStream {
        let read = async move {
            Ok::<_, Error>(self.connection.open(RanOn::Local).await?.read(self.feed.clone(), split::Split::default()))
        };
        // The settings that would keep a value of the source do nothing for a lookup.
        let reword = |error: Error| match error.fault() {
            Fault::Data => Error::data(error.to_string(), "correct it, or name a view that casts the column to text"),
            _ => error,
        };
        stream::once(read).try_flatten().map_err(reword).boxed()
    }

    async fn count(&self) -> Result<u64> {
        self.connection.open(RanOn::Local).await?.count(&self.feed.scan).await
    }
}
