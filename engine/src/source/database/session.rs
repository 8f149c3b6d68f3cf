//! The connections to a source's database. All that is planned on one session is read from one snapshot.

use std::sync::{Arc, Mutex, Weak};

use jiff::tz::TimeZone;
use sqarrow_connectors::db::{self, Endpoint, Relation};
use tokio::sync::{MappedMutexGuard, MutexGuard, OnceCell};

use super::read::Pool;
use super::table::TableOrder;
use crate::job::zone_name;
use crate::pipeline::Run;
use crate::runtime::mutex::Locked;
use crate::{DatabaseSourceSpec, Error, LossKind, RanOn, Result, Runner};

pub struct Session {
    run: Run,
    pub endpoint: Endpoint,
    /// The user insists on one snapshot.
    is_consistent: bool,
    connection: Mutex<Option<Arc<Connection>>>,
}

/// A session's connections during one try.
pub struct Connection {
    run: Run,
    pub endpoint: Endpoint,
    is_consistent: bool,
    /// The planning connection, which holds the locks and the snapshot to the end. A worker's is closed sooner.
    database: tokio::sync::Mutex<Option<PlanningConnection>>,
    claims: Mutex<Vec<Weak<Claim>>>,
    pool: OnceCell<Arc<Pool>>,
}

/// A type of its own, since the compiler cannot prove that a guard of a bare trait object may cross threads.
pub struct PlanningConnection(pub Box<dyn db::Database>);

/// What a scan will read. It counts for as long as the scan keeps it.
pub struct Claim {
    pub relation: Relation,
    /// A lookup has none.
    pub splits: Option<usize>,
    pub needs_snapshot: bool,
}

impl Session {
    pub fn new(run: &Run, database: &crate::Database) -> Result<Arc<Self>> {
        let mut endpoint = database.endpoint(&run.job.options.time_zone)?;
        endpoint.allows_hidden_rows = run.job.allows(LossKind::RowSecurity);
        endpoint.snapshot = run.handed::<TableOrder>()?.and_then(|order| order.snapshot);
        let is_consistent = run.job.database().is_some_and(|job| job.consistent);
        Ok(Arc::new(Self { run: run.clone(), endpoint, is_consistent, connection: Mutex::default() }))
    }

    /// It refuses settings that cannot be kept on this database.
    pub fn of_source(run: &Run, job: &DatabaseSourceSpec) -> Result<Arc<Self>> {
        let (session, runner) = (Self::new(run, &job.database)?, &run.job.options.runner);
        let dialect = session.endpoint.dialect;
        if job.consistent && session.endpoint.read_uncommitted {
            return Err(Error::new("[[consistent]] and [[relaxed-isolation]] contradict each other", "remove one"));
        }
        if dialect.is_file() && runner.is_spread() {
            let cause = "the nodes of a cluster cannot read a SQLite file on this machine";
            return Err(Error::new(cause, "use [[runner]] local"));
        }
        if job.consistent && !matches!(runner, Runner::Local) && !dialect.capabilities().exports_snapshots {
            return Err(Error::new(
                format!(
                    "[[consistent]] does not go with [[runner]] spark on {dialect}, whose snapshots cannot be shared"
                ),
                "remove one, or read from a replica that is paused",
            ));
        }
        Ok(session)
    }

    /// The connection of this try. If it is opened now, it gets `zone`, unless the user has chosen one.
    pub async fn connect(&self, zone: Option<TimeZone>) -> Result<Arc<Connection>> {
        let current = || self.connection.locked();
        if let Some(connection) = current().clone() {
            return Ok(connection);
        }
        let mut endpoint = self.endpoint.clone();
        endpoint.session_zone = endpoint.session_zone.or(zone);
        let mut database = db::connect(&endpoint).await?;
        if let Some(server) = self.run.handed::<TableOrder>()?.and_then(|order| order.server) {
            database.join(&server).await?;
        }
        let connection = Connection {
            run: self.run.clone(),
            endpoint,
            is_consistent: self.is_consistent,
            database: Some(PlanningConnection(database)).into(),
            claims: Mutex::default(),
            pool: OnceCell::new(),
        };
        Ok(current().insert(Arc::new(connection)).clone())
    }

    /// Ends the try. Its connections close once no scan has them.
    pub fn release(&self) {
        self.connection.locked().take();
    }
}

impl Connection {
    pub async fn database(&self) -> Result<MappedMutexGuard<'_, PlanningConnection>> {
        MutexGuard::try_map(self.database.lock().await, Option::as_mut)
            .map_err(|_| Error::internal("the planning connection is closed"))
    }

    pub fn claim(&self, claim: Claim) -> Arc<Claim> {
        let claim = Arc::new(claim);
        self.claims.locked().push(Arc::downgrade(&claim));
        claim
    }

    pub fn claims(&self) -> Vec<Arc<Claim>> {
        self.claims.locked().iter().filter_map(Weak::upgrade).collect()
    }

    /// The readers, once they are open.
    pub fn pool(&self) -> Result<&Arc<Pool>> {
        self.pool.get().ok_or_else(|| Error::internal("the scan has not started"))
    }

    /// Opens the readers for all that is claimed, unless they are open. Workers have connections of their own.
    pub async fn open(&self, place: RanOn) -> Result<&Arc<Pool>> {
        self.pool.get_or_try_init(|| self.open_pool(place)).await
    }

    async fn open_pool(&self, place: RanOn) -> Result<Arc<Pool>> {
        let claims = self.claims();
        let (run, mut database) = (&self.run, self.database().await?);
        let relations: Vec<_> = claims.iter().map(|claim| &claim.relation).collect();
        let connections = claims.iter().filter_map(|claim| claim.splits).sum::<usize>().clamp(1, run.connections());
        let statements: usize = claims.iter().map(|claim| claim.splits.unwrap_or(1)).sum();
        let is_worker = run.handover.is_some();
        let may_lack_one = self.endpoint.dialect.capabilities().has_tables_without_snapshots;
        let doubted = if self.is_consistent && may_lack_one && statements > 1 { &relations[..] } else { &[] };
        for relation in doubted {
            if let Some(reason) = database.0.snapshot_obstacle(relation).await? {
                return Err(Error::new(
                    format!("[[consistent]] needs one snapshot, but {reason}"),
                    "read one table at a time with [[num-mappers]] 1, which is one statement",
                ));
            }
        }
        let insist = !is_worker && (self.is_consistent || claims.iter().any(|claim| claim.needs_snapshot));
        let count = if place == RanOn::Local || insist { connections } else { 1 };
        let readers = database.0.readers(&relations, count, insist).await?;
        drop(database);
        self.database.lock().await.take_if(|_| is_worker);
        Ok(Arc::new(Pool::new(readers, connections, run.budget.clone(), run.throttle.clone())))
    }

    /// A name for the zone in which the session writes instants.
    pub async fn zone_name(&self, database: &mut dyn db::Database) -> Result<String> {
        Ok(match self.endpoint.server_zone_query() {
            Some(sql) => database.answer(sql).await?.first_column().concat(),
            None => zone_name(self.endpoint.session_zone.as_ref().unwrap_or(&self.run.zone)),
        })
    }
}
