//! Databases that are reached through others' drivers, and whose values travel as text.
//!
//! A driver supplies a [`Session`], and a table from its type names to a [`Form`]. Everything else is written once.

pub mod bridge;
pub mod catalog;
mod driver;
pub mod form;
#[cfg(feature = "odbc")]
pub mod odbc_product;
pub mod readers;
pub mod thread;
pub mod times;

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::mpsc;

use super::relation::IndexPart;
use super::split::{self, Key, Split, Survey};
use super::{
    Access, Answer, Database, Dialect, Endpoint, Origin, ReadOptions, Readers, Relation, Reply, Scan, Selection,
};
use crate::{Error, Result};
use catalog::TableName;
pub use driver::TextSource;
pub use form::{Described, Form};
pub use readers::Rows;
use thread::Thread;

/// One connection. Its calls block, so it lives on a [`Thread`].
pub trait Session {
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
pub enum Role {
    Planner,
    /// It logs in only after a planner has.
    Reader,
}

/// Opens a connection of one driver.
pub type Open = fn(&Endpoint, Role) -> Result<Box<dyn Session>>;

async fn start(endpoint: &Endpoint, open: Open, role: Role) -> Result<Thread<Box<dyn Session>>> {
    let own = endpoint.clone();
    let limit = endpoint.socket_timeout.filter(|_| !endpoint.dialect.parts().text.times_itself());
    let opened = Thread::start(limit, move || open(&own, role));
    opened.await.map_err(|error| error.during(format_args!("cannot connect to {endpoint}")))
}

/// The error for a driver that is behind a Cargo feature. `what` names it for people.
#[cfg(not(all(feature = "odbc", feature = "sqlserver")))]
pub fn missing_feature(feature: &str, what: &str) -> Error {
    Error::new(format!("this sqarrow was built without {what}")).help(format!(
        "build it with `cargo install --locked --path . --features {feature}`; docs/databases.md lists what that needs"
    ))
}

/// The planning connection.
pub struct Textual {
    endpoint: Endpoint,
    open: Open,
    dialect: Dialect,
    session: Thread<Box<dyn Session>>,
}

impl Textual {
    pub async fn connect(endpoint: &Endpoint, open: Open) -> Result<Self> {
        let session = start(endpoint, open, Role::Planner).await?;
        let dialect = session.call(|session| Ok(session.dialect())).await?;
        Ok(Self { endpoint: endpoint.clone(), open, dialect, session })
    }

    /// The columns of a query, which is not run.
    pub async fn columns_of(&mut self, query: &str) -> Result<Vec<Described>> {
        let query = query.to_owned();
        self.session.call(move |session| session.describe(&query)).await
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
        self.dialect.parts().text.eval(self, sql, on_reply).await
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        let schema = self.endpoint.schema.clone();
        let own = self.dialect.parts().text;
        self.session.call(move |session| own.tables(session.as_mut(), schema.as_deref())).await
    }

    async fn databases(&mut self) -> Result<Vec<String>> {
        self.session.call(|session| session.databases()).await
    }

    async fn describe(&mut self, selection: &Selection, reading: &ReadOptions) -> Result<Relation> {
        let (endpoint, selection, reading) = (self.endpoint.clone(), selection.clone(), reading.clone());
        let relation =
            self.session.call(move |session| describe(session.as_mut(), &endpoint, &selection, &reading)).await?;
        self.dialect.parts().text.check(self, &relation).await?;
        Ok(relation)
    }

    async fn readers(&mut self, relations: &[&Relation], count: usize, insist: bool) -> Result<Arc<dyn Readers>> {
        let own = self.dialect.parts().text;
        let snapshot = match self.endpoint.snapshot.clone() {
            None => own.shared_snapshot(self, relations).await?,
            joined => joined,
        };
        if insist && count > 1 && snapshot.is_none() {
            let cause =
                format!("[[consistent]] needs one snapshot, which these readers of {} cannot share", self.dialect);
            return Err(Error::new(cause).help(own.snapshot_help()));
        }
        Ok(Arc::new(readers::Pool {
            endpoint: self.endpoint.clone(),
            open: self.open,
            dialect: self.dialect,
            snapshot,
        }))
    }

    async fn keyless_splits(&mut self, relation: &Relation, parts: usize) -> Result<Option<split::Plan>> {
        self.dialect.parts().text.keyless_splits(self, relation, parts).await
    }

    async fn survey(&mut self, relation: &Relation, key: &Key, parts: usize) -> Result<Survey> {
        match self.dialect.capabilities().access {
            // The product may have no function for chance.
            Access::Odbc => Survey::of_tiles(self, relation, key, parts).await,
            _ => Survey::of_any(self, relation, key).await,
        }
    }
}

fn describe(
    session: &mut dyn Session,
    endpoint: &Endpoint,
    selection: &Selection,
    reading: &ReadOptions,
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
        let is_text = described.form.0 == form::Kind::Text && !as_text;
        let mut column = described.into_column(as_text);
        if is_text {
            column.decoder = dialect.parts().text.text_decoder(column.decoder);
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
    dialect.parts().text.complete(session, endpoint, reading, &mut relation)?;
    Ok(relation)
}
