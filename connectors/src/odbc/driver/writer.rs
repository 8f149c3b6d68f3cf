//! Writing through ODBC. A statement runs when it is sent, and its answer waits in a queue.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use odbc_api::handles::{AsStatementRef, StatementConnection};
use odbc_api::{Connection, ConnectionTransitions, Prepared};

use super::failure::Explain;
use super::parameters::{self, Parameter};
use super::{Odbc, target};
use crate::db::textual::Session;
use crate::db::textual::thread::Thread;
use crate::db::write::{self, Cells, Destination, TargetColumn};
use crate::db::{Answer, Dialect, Endpoint};
use crate::{Error, ErrorKind, Result};

const TO_FIND_IT: &str = "to find it, commit each row: -D sqoop.export.records.per.statement=1 \
                          -D sqoop.export.statements.per.transaction=1";
const ARRAY_BYTES: usize = 4 << 20;

pub struct OdbcWriter {
    state: Thread<State>,
    dialect: Dialect,
    sets_identity: bool,
    answers: VecDeque<Result<u64>>,
}

struct State {
    statements: Vec<Option<Prepared<StatementConnection<Arc<Connection<'static>>>>>>,
    session: Odbc,
    /// The product's statement that sets one.
    savepoint: Option<&'static str>,
    has_written: bool,
    had_written_at_savepoint: bool,
    refusal: String,
}

impl OdbcWriter {
    pub async fn connect(endpoint: &Endpoint, isolation: Option<&'static str>) -> Result<Self> {
        let own = endpoint.clone();
        let state = Thread::start(endpoint.socket_timeout, move || State::open(&own, isolation)).await;
        let state = state.map_err(|error| error.during(format_args!("cannot connect to {endpoint}")))?;
        let dialect = state.call(|state| Ok(state.session.dialect)).await?;
        let sets_identity = endpoint.flag("identityinsert")?.unwrap_or(false);
        Ok(Self { state, dialect, sets_identity, answers: VecDeque::new() })
    }
}

impl State {
    fn open(endpoint: &Endpoint, isolation: Option<&str>) -> Result<Self> {
        let mut session = Odbc::open(endpoint)?;
        let dialect = session.dialect;
        for setting in
            dialect.odbc().write_setting().into_iter().chain(isolation.map(|level| dialect.odbc().isolation(level)))
        {
            session.answer(&setting)?;
        }
        session.connection.set_autocommit(false).explain(dialect)?;
        // Tried now, since on some products a statement that fails takes the transaction with it.
        let is_known = |sql: &&str| session.answer(sql).is_ok() & session.connection.rollback().is_ok();
        let savepoint = match dialect.odbc().quirks().own_savepoint {
            Some([own, _]) => Some(own),
            None => ["SAVEPOINT sqarrow", "SAVEPOINT sqarrow ON ROLLBACK RETAIN CURSORS"].into_iter().find(is_known),
        };
        let (has_written, had_written_at_savepoint) = (false, false);
        Ok(Self {
            statements: Vec::new(),
            session,
            savepoint,
            has_written,
            had_written_at_savepoint,
            refusal: String::new(),
        })
    }

    /// Gives the standard statements on transactions their meaning here.
    fn execute(&mut self, sql: &str) -> Result<Answer> {
        let (dialect, connection) = (self.session.dialect, &self.session.connection);
        let quirks = dialect.odbc().quirks();
        let own = match sql {
            "BEGIN" => None,
            "COMMIT" | "ROLLBACK" => {
                self.has_written = false;
                (if sql == "COMMIT" { connection.commit() } else { connection.rollback() }).explain(dialect)?;
                None
            }
            "SAVEPOINT sqarrow" => {
                self.had_written_at_savepoint = self.has_written;
                self.savepoint.filter(|_| self.has_written)
            }
            "RELEASE SAVEPOINT sqarrow" => {
                Some(sql).filter(|_| quirks.releases_savepoints && self.had_written_at_savepoint)
            }
            "ROLLBACK TO SAVEPOINT sqarrow" => {
                match (self.had_written_at_savepoint, self.savepoint, quirks.own_savepoint) {
                    (false, ..) => return self.execute("ROLLBACK"),
                    (_, None, _) => {
                        return Err(Error::new(format!(
                            "a row is refused, and with no savepoints it cannot be found: {}",
                            self.refusal
                        ))
                        .kind(ErrorKind::BadData)
                        .help(TO_FIND_IT));
                    }
                    (.., Some([_, back])) => {
                        // SQL Server rolls everything back after most errors of conversion.
                        let ended = || Error::new(format!("a refused row has ended the transaction: {}", self.refusal));
                        let undone = self.session.answer(back);
                        return undone.map_err(|_| ended().kind(ErrorKind::BadData).help(TO_FIND_IT));
                    }
                    _ => Some(sql),
                }
            }
            _ => Some(sql),
        };
        own.map_or(Ok(Answer::default()), |sql| self.session.answer(sql))
    }

    fn run(&mut self, statement: u32, parameters: &[Parameter], rows: usize) -> Result<u64> {
        let prepared = self.statements.get_mut(statement as usize).and_then(Option::as_mut);
        let prepared = prepared.ok_or_else(|| Error::new("a statement was used after its release"))?;
        self.has_written = true;
        parameters::execute(prepared.as_stmt_ref(), self.session.dialect, parameters, rows)
            .inspect_err(|error| self.refusal.clone_from(&error.cause))
    }
}

/// What becomes of an open transaction at a disconnect is not left to the driver.
impl Drop for State {
    fn drop(&mut self) {
        self.session.connection.rollback().ok();
    }
}

#[async_trait]
impl write::WriteConnection for OdbcWriter {
    async fn execute(&mut self, sql: &str) -> Result<Answer> {
        log::debug!("SQL: {sql}");
        let sql = sql.to_owned();
        self.state.call(move |state| state.execute(&sql)).await
    }

    async fn table(&mut self, schema: Option<&str>, name: &str) -> Result<Destination> {
        let (schema, name, sets_identity) = (schema.map(str::to_owned), name.to_owned(), self.sets_identity);
        let find = move |state: &mut State| {
            // Some readings of the name fail, which must not spoil a transaction.
            let (connection, dialect) = (state.session.connection.clone(), state.session.dialect);
            connection.set_autocommit(true).explain(dialect)?;
            let found = target::table(&mut state.session, schema.as_deref(), &name, sets_identity);
            connection.set_autocommit(false).explain(dialect).and(found)
        };
        self.state.call(find).await
    }

    async fn procedure(&mut self, _: Option<&str>, _: &str) -> Result<Destination> {
        Err(Error::new("[[call]] does not work through ODBC")
            .help("export to a table, and call the procedure with `eval`"))
    }

    fn limits(&self) -> (usize, usize) {
        (usize::MAX, 1 << 30)
    }

    async fn prepare(&mut self, _: &Destination, sql: &str, _: &[&TargetColumn], _: usize) -> Result<u32> {
        let sql = sql.to_owned();
        let prepare = move |state: &mut State| {
            let prepared = state.session.connection.clone().into_prepared(&sql).explain(state.session.dialect)?;
            state.statements.push(Some(prepared));
            Ok(state.statements.len() as u32 - 1)
        };
        self.state.call(prepare).await
    }

    async fn release(&mut self, statement: u32) -> Result<()> {
        let release = move |state: &mut State| {
            state.statements.get_mut(statement as usize).map(Option::take);
            Ok(())
        };
        self.state.call(release).await
    }

    async fn send(&mut self, statement: u32, cells: &[Cells<'_>], mut rows: Range<usize>) -> Result<()> {
        // A failure may have ended the transaction, and what follows must not begin another.
        let mut answer = match self.answers.iter().find_map(|answer| answer.as_ref().err()) {
            Some(earlier) => Err(earlier.clone()),
            None => Ok(0),
        };
        while answer.is_ok() && !rows.is_empty() {
            let mut some = rows.clone();
            let bytes = |some: &Range<usize>| {
                some.len() * cells.iter().map(|cells| Parameter::width(cells, some.clone())).sum::<usize>()
            };
            while some.len() > 1 && bytes(&some) > ARRAY_BYTES {
                some.end = some.start + some.len() / 2;
            }
            rows.start = some.end;
            let parameters: Vec<_> =
                cells.iter().map(|cells| Parameter::new(self.dialect, cells, some.clone())).collect();
            answer = self.state.call(move |state| state.run(statement, &parameters, some.len())).await;
        }
        self.answers.push_back(answer);
        Ok(())
    }

    async fn receive(&mut self, _is_last: bool) -> Result<u64> {
        self.answers.pop_front().unwrap_or(Ok(0))
    }
}
