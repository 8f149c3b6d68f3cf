//! PostgreSQL. It is read in the extended protocol, from one exported snapshot.

mod arrays;
mod basic;
mod behaviour;
mod cast;
mod catalog;
mod custom_settings;
mod destination;
pub(super) mod dialect;
mod failure;
mod guard;
mod inheritance;
mod kinds;
mod literal;
mod locks;
mod login;
mod money;
mod numeric;
mod options;
mod pgpass;
mod readers;
mod row_security;
mod script;
mod settings;
mod table_state;
mod types;
mod values;
mod wire;
mod write_mark;
mod writer;

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::db::split::{Extent, Key, Survey};
use crate::db::{Database, Endpoint, Origin, ReadOptions, Readers, Relation, Reply, Selection};
use crate::{Error, Result};
use guard::Snapshot;
use inheritance::Shares;
use locks::Unlocked;
use wire::Session;

/// Pages sampled for quantiles. Neighbouring rows have like keys, so it is pages that must be many.
const SAMPLE_PAGES: f64 = 400.0;
const FOREIGN_TABLES: &str = "foreign tables share no snapshot";

struct Postgres {
    endpoint: Endpoint,
    session: Session,
    /// Whether the transaction that holds the locks and the snapshot has begun.
    holding: bool,
    /// Those that came with the descriptions of many tables, by quoted name.
    extents: HashMap<String, Option<Extent>>,
    /// By schema.
    shares: HashMap<String, Shares>,
    unlocked: Unlocked,
}

pub async fn connect(endpoint: &Endpoint) -> Result<Box<dyn Database>> {
    let session = login::open(endpoint).await?;
    let endpoint = endpoint.clone();
    if session.is_basic() {
        return Ok(Box::new(basic::Basic { endpoint, session }));
    }
    Ok(Box::new(Postgres {
        endpoint,
        session,
        holding: false,
        extents: HashMap::new(),
        shares: HashMap::new(),
        unlocked: Unlocked::default(),
    }))
}

impl Postgres {
    /// Starts a step whose failure must not end the transaction, which may hold other tables.
    async fn begin_step(&mut self) -> Result<()> {
        if self.holding {
            return self.session.answer("SAVEPOINT step").await.map(drop);
        }
        // Another process has the locks, so this one could only wait for someone who waits for that.
        let wait = if self.endpoint.snapshot.is_some() { "10s" } else { "10min" };
        let wanted = settings::for_long_work(&self.endpoint, &self.session, wait);
        let wanted = settings::for_reading(&self.endpoint, self.session.route, &wanted);
        // READ COMMITTED, so that the snapshot is taken after the locks. One from before a TRUNCATE that a lock had to
        // wait for would see an empty table.
        let begin = format!("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY; {wanted}; SAVEPOINT step");
        self.session.run_bare(&begin, &mut |_| {}).await?;
        self.holding = true;
        Ok(())
    }

    async fn end_step<T>(&mut self, outcome: Result<T>) -> Result<T> {
        self.end_step_keeping(outcome.is_ok(), outcome).await
    }

    /// Ends a step that has described `relations`. It keeps their locks, unless the run already has its share of those.
    async fn end_describing(
        &mut self,
        relations: Result<Vec<Relation>>,
        reading: &ReadOptions,
    ) -> Result<Vec<Relation>> {
        let mut keeps_locks = false;
        let outcome = async {
            let mut relations = relations?;
            catalog::note_large_objects(&mut self.session, &mut relations).await?;
            keeps_locks =
                !(reading.is_of_whole_schema && self.unlocked.take_over(&mut self.session, &relations).await?);
            Ok(relations)
        }
        .await;
        self.end_step_keeping(keeps_locks, outcome).await
    }

    async fn end_step_keeping<T>(&mut self, keeps_locks: bool, outcome: Result<T>) -> Result<T> {
        let end = if keeps_locks { "RELEASE step" } else { "ROLLBACK TO step; RELEASE step" };
        let ended = self.session.answer(end).await;
        outcome.and_then(|value| ended.map(|_| value))
    }

    /// When a whole schema is imported, leaves a table only the rows that no other table has.
    async fn limit_to_share(&mut self, relation: &mut Relation) -> Result<()> {
        let Origin::Table { schema, .. } = &relation.origin else { return Ok(()) };
        let shares = match self.shares.entry(schema.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(self.session.answer(&Shares::query(schema, self.session.version)).await?.into())
            }
        };
        shares.apply(relation);
        Ok(())
    }
}

/// A wait for a lock may last minutes.
async fn with_notice_of_waiting<T>(locking: impl Future<Output = T>) -> T {
    let mut locking = std::pin::pin!(locking);
    if let Ok(outcome) = tokio::time::timeout(Duration::from_secs(5), &mut locking).await {
        return outcome;
    }
    log::info!("Still waiting to start. Another session may have locked a table: pg_locks shows which.");
    locking.await
}

#[cfg(any(test, fuzzing))]
pub(super) fn fuzzed_column(kind: u8, flags: u8, precision: u8, scale: u8) -> crate::db::Column {
    use types::oid::*;
    let known =
        [BOOL, BIT, INT2, INT4, INT8, OID, FLOAT4, FLOAT8, NUMERIC, TEXT, JSONB, UUID, BYTEA, DATE, TIME, TIMESTAMP];
    let oid = known[usize::from(kind) % known.len()];
    let modifier = if oid == BIT { 1 } else { (i32::from(precision % 64) << 16 | i32::from(scale % 64)) + 4 };
    let facts = types::TypeFacts { element: (flags & 1 > 0).then_some(oid), ..Default::default() };
    let reading = ReadOptions { non_finite: flags & 2 > 0, ..ReadOptions::default() };
    types::column(wire::Described { name: "c".to_owned(), oid, modifier, table: 0, number: 0 }, facts, false, &reading)
}

#[async_trait]
impl Database for Postgres {
    async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        if !self.holding {
            return match self.session.route.is_pooled {
                true => script::run(&mut self.session, &self.endpoint, sql, on_reply).await,
                false => self.session.run(sql, on_reply).await,
            };
        }
        self.begin_step().await?;
        let outcome = self.session.run(sql, on_reply).await;
        self.end_step_keeping(outcome.is_ok() && self.unlocked.is_empty(), outcome).await
    }

    fn is_pooled(&self) -> bool {
        self.session.route.is_pooled
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        catalog::tables(&mut self.session, self.endpoint.schema.as_deref()).await
    }

    async fn databases(&mut self) -> Result<Vec<String>> {
        Ok(self.session.answer("SELECT datname FROM pg_catalog.pg_database ORDER BY 1").await?.first_column())
    }

    async fn describe(&mut self, selection: &Selection, reading: &ReadOptions) -> Result<Relation> {
        self.begin_step().await?;
        let described = catalog::describe(&mut self.session, self.endpoint.schema.as_deref(), selection, reading);
        let outcome = with_notice_of_waiting(described).await.map(|relation| vec![relation]);
        let mut relation = self.end_describing(outcome, reading).await?.remove(0);
        relation.refuse_hidden_rows(&self.endpoint)?;
        if reading.is_of_whole_schema {
            self.limit_to_share(&mut relation).await?;
        }
        inheritance::drop_partial_keys(&mut self.session, std::slice::from_mut(&mut relation)).await?;
        Ok(relation)
    }

    async fn describe_tables(&mut self, names: &[String], reading: &ReadOptions) -> Result<Vec<Relation>> {
        self.begin_step().await?;
        let described = catalog::describe_tables(&mut self.session, self.endpoint.schema.as_deref(), names, reading);
        let (outcome, extents) = match with_notice_of_waiting(described).await {
            Ok(described) => {
                let (relations, extents) = described.into_iter().unzip();
                (Ok(relations), extents)
            }
            Err(error) => (Err(error), Vec::new()),
        };
        let mut relations = Vec::new();
        for (mut relation, extent) in self.end_describing(outcome, reading).await?.into_iter().zip(extents) {
            if reading.is_of_whole_schema {
                self.limit_to_share(&mut relation).await?;
            }
            if let Some(table) = catalog::table_sql(&relation.origin).filter(|sql| !inheritance::is_only(sql)) {
                self.extents.insert(table.to_owned(), extent);
            }
            relations.push(relation);
        }
        inheritance::drop_partial_keys(&mut self.session, &mut relations).await?;
        Ok(relations)
    }

    async fn readers(&mut self, relations: &[&Relation], _: usize, insist: bool) -> Result<Arc<dyn Readers>> {
        if !self.holding {
            self.begin_step().await?;
            self.end_step(Ok(())).await?;
        }
        let snapshot = match &self.endpoint.snapshot {
            Some(exported) => serde_json::from_str(exported)
                .map_err(|error| Error::new(format!("cannot read the name of the snapshot: {error}")))?,
            None => Snapshot::export(&mut self.session, relations, &self.unlocked).await?,
        };
        if insist && snapshot.has_foreign_tables {
            return Err(Error::new(format!("the rows must come from one snapshot, but {FOREIGN_TABLES}"))
                .help("remove [[consistent]], and any [[split-by]]; or import from the server that has the rows"));
        }
        let endpoint = self.session.socket.pinned(&self.endpoint);
        Ok(Arc::new(readers::Pool::new(endpoint, self.session.route, snapshot)))
    }

    async fn snapshot_obstacle(&mut self, _: &Relation) -> Result<Option<String>> {
        // All that has been described counts, since the readers serve it all.
        let sql = format!(
            "SELECT FROM pg_catalog.pg_foreign_table WHERE EXISTS (SELECT FROM pg_catalog.pg_foreign_table) \
             AND ftrelid IN ({}) LIMIT 1",
            guard::LOCKED
        );
        Ok(self.session.answer(&sql).await?.rows.first().map(|_| FOREIGN_TABLES.to_owned()))
    }

    async fn table_state(&mut self, relation: &Relation) -> Result<crate::db::TableState> {
        table_state::of(self, relation).await
    }

    async fn write_mark(&mut self, relation: &Relation) -> Result<Option<crate::db::WriteMark>> {
        write_mark::now(self, relation).await
    }

    fn written_since(&self, then: &crate::db::WriteMark, now: &crate::db::WriteMark) -> Option<String> {
        write_mark::written_since(then, now)
    }

    async fn extent(&mut self, relation: &Relation) -> Result<Option<Extent>> {
        match catalog::table_sql(&relation.origin).and_then(|table| self.extents.remove(table)) {
            _ if self.session.version < catalog::PAGE_RANGES_SINCE => Ok(None),
            Some(known) => Ok(known),
            None => catalog::extent(&mut self.session, relation).await,
        }
    }

    async fn survey(&mut self, relation: &Relation, key: &Key, _parts: usize) -> Result<Survey> {
        let Some(extent) = catalog::extent(&mut self.session, relation).await? else {
            return Survey::of_any(self, relation, key).await;
        };
        let chance = (SAMPLE_PAGES / extent.pages.iter().sum::<u64>().max(1) as f64).min(1.0);
        let rows = relation.rows_where(&format!(" TABLESAMPLE SYSTEM ({})", chance * 100.0), "true");
        Ok(Survey { bytes: extent.bytes, ..Survey::of_sample(self, key, &rows, chance).await? })
    }
}
