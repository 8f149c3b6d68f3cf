//! Databases that are reached through others' drivers, and whose values travel as text.
//!
//! A driver supplies a [`Session`], and a table from its type names to a [`Form`]. Everything else is written once.

mod bridge;
mod catalog;
mod form;
#[cfg(feature = "odbc")]
pub mod odbc;
mod oracle;
mod postgres;
mod readers;
mod sqlserver;
mod thread;
pub mod times;
mod trino;
pub mod url;

pub(super) use sqlserver::within_code_page;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc;

use super::dialect::Product;
use super::mysql::{characters, eval};
use super::relation::IndexPart;
use super::split::{self, Key, Split, Survey};
use super::{Answer, Database, Dialect, Endpoint, Origin, Readers, Reading, Relation, Reply, Scan, Selection};
use crate::{Error, Result};
use catalog::TableName;
use form::{Described, Form};
use readers::Rows;
use thread::Thread;

/// One connection. Its calls block, so it lives on a [`Thread`].
trait Session {
    fn dialect(&self) -> Dialect;

    /// Runs SQL as it is, and commits.
    fn run(&mut self, sql: &str, on_reply: &mut dyn FnMut(Reply) -> Result<()>) -> Result<()>;

    /// The columns of a query, which is not run. A missing table is [`crate::ErrorKind::NotFound`].
    fn describe(&mut self, query: &str) -> Result<Vec<Described>>;

    /// Returns only once the server has confirmed the end.
    fn read(&mut self, scan: &Scan, split: &Split, rows: &mut Rows) -> Result<()>;

    fn tables(&mut self, schema: Option<&str>) -> Result<Vec<String>>;

    fn databases(&mut self) -> Result<Vec<String>>;

    fn primary_key(&mut self, table: &TableName) -> Result<Vec<String>>;

    fn answer(&mut self, sql: &str) -> Result<Answer> {
        let mut answer = Answer::default();
        self.run(sql, &mut |reply| {
            answer.push(reply);
            Ok(())
        })?;
        Ok(answer)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Planner,
    /// It logs in only after a planner has.
    Reader,
}

async fn open(endpoint: &Endpoint, role: Role) -> Result<Thread<Box<dyn Session>>> {
    let own = endpoint.clone();
    // Trino answers while it works, so its client knows better when it is silent.
    let limit = endpoint.socket_timeout.filter(|_| endpoint.dialect != Dialect::Trino);
    let opened = Thread::start(limit, move || {
        Ok(match own.dialect {
            Dialect::Trino => Box::new(trino::Trino::open(&own, role)?) as Box<dyn Session>,
            Dialect::Oracle => Box::new(oracle::Oracle::open(&own, role)?),
            #[cfg(feature = "sqlserver")]
            Dialect::SqlServer => Box::new(sqlserver::SqlServer::open(&own, role)?),
            #[cfg(feature = "odbc")]
            Dialect::Odbc(_) => Box::new(odbc::Odbc::open(&own)?),
            dialect => return Err(missing_feature(dialect, dialect != Dialect::SqlServer)),
        })
    });
    opened.await.map_err(|error| error.during(format_args!("cannot connect to {endpoint}")))
}

pub fn missing_feature(dialect: Dialect, needs_odbc: bool) -> Error {
    let (feature, name) = if needs_odbc { ("odbc", "ODBC") } else { ("sqlserver", "SQL Server") };
    let purpose = if matches!(dialect, Dialect::Odbc(_)) || !needs_odbc { "" } else { ", which this export needs" };
    Error::new(format!("this sqarrow was built without {name}{purpose}")).help(format!(
        "build it with `cargo install --locked --path . --features {feature}`; docs/databases.md lists what that needs"
    ))
}

pub struct Textual {
    endpoint: Endpoint,
    dialect: Dialect,
    session: Thread<Box<dyn Session>>,
}

impl Textual {
    pub async fn connect(endpoint: &Endpoint) -> Result<Self> {
        let session = open(endpoint, Role::Planner).await?;
        let dialect = session.call(|session| Ok(session.dialect())).await?;
        Ok(Self { endpoint: endpoint.clone(), dialect, session })
    }
}

#[async_trait]
impl Database for Textual {
    async fn run(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        log::debug!("SQL: {sql}");
        let (sql, (sender, mut replies)) = (sql.to_owned(), mpsc::channel(256));
        let ended = self.session.call(move |session| {
            session.run(&sql, &mut |reply| sender.blocking_send(reply).map_err(|_| thread::abandoned()))
        });
        let may_take_effect = |error: Error| {
            error.help(
                "the driver cannot be interrupted, so the statement may still take effect: check that before you run \
                 it again, with a greater socketTimeout in the URL",
            )
        };
        while let Some(reply) = self.session.patience.wait(replies.recv()).await.map_err(may_take_effect)? {
            on_reply(reply);
        }
        ended.await
    }

    async fn eval(&mut self, sql: &str, on_reply: &mut (dyn FnMut(Reply) + Send)) -> Result<()> {
        if self.dialect != Dialect::Odbc(Product::MySql) || !eval::is_query(sql) {
            return self.run(sql, on_reply).await;
        }
        let query = sql.to_owned();
        let columns = self.session.call(move |session| session.describe(&query)).await.unwrap_or_default();
        eval::eval(self, sql, columns.iter().any(|column| column.sql_type.starts_with("bit")), on_reply).await
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        let schema = self.endpoint.schema.clone();
        let list = move |session: &mut Box<dyn Session>| match session.dialect() {
            Dialect::Odbc(Product::Postgres) => postgres::tables(session.as_mut(), schema.as_deref()),
            _ => session.tables(schema.as_deref()),
        };
        self.session.call(list).await
    }

    async fn databases(&mut self) -> Result<Vec<String>> {
        self.session.call(|session| session.databases()).await
    }

    async fn describe(&mut self, selection: &Selection, reading: &Reading) -> Result<Relation> {
        let (endpoint, selection, reading) = (self.endpoint.clone(), selection.clone(), reading.clone());
        let relation =
            self.session.call(move |session| describe(session.as_mut(), &endpoint, &selection, &reading)).await?;
        if self.dialect == Dialect::Odbc(Product::MySql) {
            characters::check_stored(self, &relation.origin.select_all(), false).await?;
        }
        Ok(relation)
    }

    async fn readers(&mut self, relations: &[&Relation], count: usize, insist: bool) -> Result<Arc<dyn Readers>> {
        let snapshot = match (self.dialect, self.endpoint.snapshot.clone()) {
            (Dialect::Oracle, None) => oracle::shared_scn(self, relations).await?,
            (_, joined) => joined,
        };
        if insist && count > 1 && snapshot.is_none() {
            let help = match self.dialect {
                Dialect::Oracle => "grant FLASHBACK on the tables and EXECUTE on DBMS_FLASHBACK, or read with -m 1",
                _ => "remove it, or read with -m 1",
            };
            let cause =
                format!("[[consistent]] needs one snapshot, which these readers of {} cannot share", self.dialect);
            return Err(Error::new(cause).help(help));
        }
        Ok(Arc::new(readers::Pool { endpoint: self.endpoint.clone(), snapshot }))
    }

    async fn keyless_splits(&mut self, relation: &Relation, parts: usize) -> Result<Option<split::Plan>> {
        match self.dialect {
            Dialect::Oracle => oracle::hash_splits(self, relation, parts).await,
            _ => Ok(None),
        }
    }

    async fn survey(&mut self, relation: &Relation, key: &Key, parts: usize) -> Result<Survey> {
        match self.dialect {
            Dialect::Odbc(_) => Survey::of_tiles(self, relation, key, parts).await,
            _ => Survey::of_any(self, relation, key).await,
        }
    }
}

fn describe(
    session: &mut dyn Session,
    endpoint: &Endpoint,
    selection: &Selection,
    reading: &Reading,
) -> Result<Relation> {
    let dialect = session.dialect();
    let (origin, described, key) = match selection {
        Selection::Table { name, .. } => {
            let (table, described) = catalog::find_table(session, endpoint.schema.as_deref(), name)?;
            (table.origin(dialect), described, session.primary_key(&table)?)
        }
        Selection::Query(text) => {
            let origin = Origin::query(text);
            let described = session.describe(&origin.select_all())?;
            (origin, described, Vec::new())
        }
    };
    if described.is_empty() {
        return Err(Error::new("the statement is not a query").help("give a SELECT"));
    }
    let as_text = reading.text_columns(described.iter().map(|column| column.name.as_str()));
    let column = |(described, as_text): (Described, bool)| {
        let may_be_replaced = dialect == Dialect::Oracle && described.form.0 == form::Kind::Text && !as_text;
        let mut column = described.into_column(as_text);
        if may_be_replaced {
            column.decoder = oracle::sql::refusing_replacements(column.decoder);
        }
        column
    };
    let columns = described.into_iter().zip(as_text).map(column).collect();
    let is_single = key.len() == 1;
    let part = |(index, column)| IndexPart { column, leads: index == 0, primary: true, unique: is_single };
    let key: Vec<_> = key.into_iter().enumerate().map(part).collect();
    let mut relation = Relation::new(dialect, origin, selection, columns, &key);
    if let Some(hints) = endpoint.parameter("tablehints") {
        relation.table_clause = format!(" WITH ({hints})");
    }
    if relation.filter.is_some() {
        session.describe(&format!("SELECT 1 AS one {}", relation.rows_where("", "1 = 0")))?;
    }
    if dialect == Dialect::Odbc(Product::Postgres) {
        postgres::complete(session, endpoint, reading, &mut relation)?;
    }
    Ok(relation)
}
