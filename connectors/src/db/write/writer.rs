//! One connection that writes: statements cut to the server's limits, prepared once, and kept in flight.

use std::collections::{HashMap, VecDeque};
use std::mem::{Discriminant, discriminant};
use std::ops::Range;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::DataType;

use super::{Action, Cells, Destination, Kind, Load, ServerSql, TargetColumn, WriteConnection};
use crate::db::answer::Answer;
use crate::db::{Dialect, Endpoint};
use crate::{ColumnAtFault, Error, ErrorKind, Result, Violation};

/// Statements sent and not yet answered. Answers are tiny, so the server never waits for them to be read.
const IN_FLIGHT: usize = 64;
/// Sizes of statement that stay prepared.
const PREPARED_SIZES: usize = 32;
/// A statement is cut beyond this, well before any server's limit, to keep its buffer small.
const STATEMENT_BYTES: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum Isolation {
    ReadUncommitted,
    ReadCommitted,
    RepeatableRead,
    Serializable,
}

/// Says which column the error is in.
fn in_column(error: Error, column: &TargetColumn) -> Error {
    let error = Error { column: Some(ColumnAtFault::Name(column.name.as_str().into())), ..error };
    error.during(format_args!("in column \"{}\"", column.name))
}

/// What tells statements apart: their table, their kind, the columns that they compare, and their rows, unless they take arrays.
type Shape = (String, Discriminant<Action>, usize, Option<usize>);

/// A connection that writes.
pub struct Writer {
    connection: Box<dyn WriteConnection>,
    dialect: Dialect,
    schema: Option<String>,
    /// Each step's id, and the columns of its parameters.
    prepared: HashMap<Shape, Vec<(u32, Vec<usize>)>>,
    /// The name of the open transaction, if it needs that to end.
    transaction: Option<String>,
    /// For each statement in flight, the rows that it must match, together with the step before it. `None` for such a step.
    unanswered: VecDeque<Option<u64>>,
    unmatched: u64,
    /// By the last statement that was answered, if it was not the last step for its row.
    matched: u64,
    /// PostgreSQL's upsert refuses a statement in which a key repeats. After that, each has one row.
    keys_repeat: bool,
    /// During a search, whether each row so far was found.
    found: Option<Vec<bool>>,
}

impl Writer {
    /// Without an `isolation` it is READ COMMITTED, under which writers do not lock the gaps between their rows.
    pub async fn connect(endpoint: &Endpoint, isolation: Option<Isolation>) -> Result<Self> {
        let level = isolation.map(|isolation| match isolation {
            Isolation::ReadUncommitted => "READ UNCOMMITTED",
            Isolation::ReadCommitted => "READ COMMITTED",
            Isolation::RepeatableRead => "REPEATABLE READ",
            Isolation::Serializable => "SERIALIZABLE",
        });
        if endpoint.is_read_only {
            return Err(Error::new("the connection's parameters make it read-only, and an export writes")
                .help("remove readOnly=true, or mode=ro"));
        }
        crate::db::note_if_unproven(endpoint.dialect);
        let connection = endpoint.dialect.parts().connector.connect_to_write(endpoint, level).await?;
        let (dialect, schema) = (endpoint.dialect, endpoint.schema.clone());
        Ok(Self {
            connection,
            dialect,
            schema,
            prepared: HashMap::new(),
            transaction: None,
            unanswered: VecDeque::new(),
            unmatched: 0,
            matched: 0,
            keys_repeat: false,
            found: None,
        })
    }

    /// Connects again if the connection broke while it was idle.
    pub async fn revive(&mut self, endpoint: &Endpoint, isolation: Option<Isolation>) -> Result<()> {
        match self.execute("SELECT 1").await {
            Ok(_) => {}
            Err(error) if error.kind == ErrorKind::Busy => return Err(error),
            Err(_) => *self = Self::connect(endpoint, isolation).await?,
        }
        Ok(())
    }

    pub async fn table(&mut self, name: &str) -> Result<Destination> {
        self.connection.table(self.schema.as_deref(), name).await
    }

    /// Completes the foreign keys that refer to a table.
    pub async fn add_references(&mut self, table: &mut Destination) -> Result<()> {
        self.connection.add_references(table).await
    }

    pub async fn procedure(&mut self, name: &str) -> Result<Destination> {
        self.connection.procedure(self.schema.as_deref(), name).await
    }

    /// Lets the load find keys that the destination has in other notations.
    pub async fn study_key(&mut self, load: &mut Load) -> Result<()> {
        for column in load.key().to_vec() {
            let notations = self.connection.key_notations(&load.destination.sql, &load.columns[column]).await?;
            load.key_notations.extend(notations.into_iter().map(|sql| (column, sql)));
        }
        let Some(tables) = self.dialect.parts().tables else { return Ok(()) };
        tables.guard_key(self, load).await
    }

    /// Makes a [`Load::search`] ask for a row's values too, and not only for its key.
    pub fn compare_values(&self, search: &mut Load) {
        let compare = |column: usize| Some((column, self.holds_value(&search.columns[column], &search.name(column))?));
        search.comparisons = search.compared().into_iter().filter_map(compare).collect();
    }

    /// Of the `uncounted` rows of a batch that has just been written by key, those whose key the table lacks and those
    /// that it has with other values. The rest it holds as they are, as when a trigger passes over a change that is none.
    pub async fn explain_uncounted(&mut self, load: &Load, batch: &RecordBatch, uncounted: u64) -> Result<(u64, u64)> {
        let Some(mut search) = load.search().filter(|_| uncounted > 0 && load.may_skip_rows()) else {
            return Ok((uncounted, 0));
        };
        let missed = |found: Vec<bool>| found.into_iter().filter(|is_found| !is_found).count() as u64;
        let absent = missed(self.find(&search, batch).await?).min(uncounted);
        self.compare_values(&mut search);
        let unlike = if absent == uncounted { 0 } else { missed(self.find(&search, batch).await?) };
        Ok((absent, unlike.min(uncounted).saturating_sub(absent)))
    }

    /// For each row, whether a [`Load::search`] finds it.
    pub async fn find(&mut self, search: &Load, batch: &RecordBatch) -> Result<Vec<bool>> {
        self.found = Some(Vec::new());
        let outcome = self.write(search, batch, 1).await;
        let found = self.found.take().unwrap_or_default();
        outcome.map(|_| found)
    }

    pub async fn execute(&mut self, sql: &str) -> Result<Answer> {
        self.connection.execute(sql).await
    }

    /// Returns how many rows the last one has changed.
    pub async fn execute_each(&mut self, statements: &[impl AsRef<str> + Sync]) -> Result<u64> {
        let mut changed = 0;
        for statement in statements {
            changed = self.execute(statement.as_ref()).await?.changed;
        }
        Ok(changed)
    }

    pub async fn has_row(&mut self, query: &str) -> Result<bool> {
        Ok(!self.execute(query).await?.rows.is_empty())
    }

    /// `from` is a table, and may have a condition.
    pub async fn count(&mut self, from: &str) -> Result<u64> {
        let counted = self.execute(&format!("SELECT {} FROM {from}", self.dialect.count("*"))).await?;
        counted.scalar().ok_or_else(|| Error::protocol("no count of the rows"))
    }

    /// Runs a statement that copies values from one table to another, and fails if it alters one.
    pub(super) async fn move_rows(&mut self, sql: &str) -> Result<Answer> {
        self.connection.move_rows(sql).await
    }

    pub(super) async fn confirm(&mut self, table: &Destination) -> Result<()> {
        self.connection.confirm(table).await
    }

    pub(super) fn holds_value(&self, column: &TargetColumn, name: &str) -> Option<Vec<String>> {
        self.connection.holds_value(column, name)
    }

    pub(super) fn server(&self) -> Option<&'static dyn ServerSql> {
        self.dialect.parts().load.server()
    }

    /// Whether each transaction may run in another session of the server.
    pub fn is_pooled(&self) -> bool {
        self.connection.is_pooled()
    }

    pub async fn begin(&mut self) -> Result<()> {
        if self.is_pooled() {
            self.prepared.clear();
        }
        self.execute(self.dialect.parts().load.begin()).await.map(drop)
    }

    /// Begins a transaction that can be prepared under this name, and that no procedure can commit.
    pub async fn begin_named(&mut self, name: String) -> Result<()> {
        let Some(begin) = self.server().and_then(|server| server.begin_named(&name)) else { return self.begin().await };
        self.execute_each(&["ROLLBACK", &begin]).await?;
        self.transaction = Some(name);
        Ok(())
    }

    pub async fn commit(&mut self) -> Result<()> {
        match self.transaction.take().zip(self.server()) {
            Some((name, server)) => self.execute_each(&server.commit_named(&name)).await.map(drop),
            None => self.execute("COMMIT").await.map(drop),
        }
    }

    /// Goes back to the savepoint `sqarrow`. Returns whether that has undone all that was written since.
    pub async fn undo(&mut self) -> Result<bool> {
        self.connection.undo().await
    }

    pub(super) async fn routed_rows(&mut self, table: &Destination) -> Result<u64> {
        let Some(query) = &table.routed_rows else { return Ok(0) };
        Ok(self.execute(query).await?.scalar().unwrap_or(0))
    }

    /// Fails if the server would not keep a value of `batch` as it is. With `may_round`, it returns for each column how
    /// many it would round. `is_from_lists` says of a column whether all its values were made from typed lists.
    pub async fn check_casts(
        &mut self,
        load: &Load,
        batch: &RecordBatch,
        is_from_lists: &(dyn Fn(usize) -> bool + Sync),
        may_round: bool,
    ) -> Result<Vec<u64>> {
        let mut rounded = vec![0; load.columns.len()];
        for (index, (column, values)) in load.columns.iter().zip(batch.columns()).enumerate() {
            let has_native_elements = match &column.kind {
                Kind::Array { element, .. } => element.data_type != DataType::Utf8,
                kind => matches!(kind, Kind::Vector { .. }),
            };
            // Those have been fitted to the column one element at a time.
            if column.cast_check.is_none() || (has_native_elements && is_from_lists(index)) {
                continue;
            }
            let altered = self.connection.altered(column, values).await.map_err(|error| in_column(error, column))?;
            if let Some(first) = altered.iter().find(|value| !(may_round && value.is_rounded)) {
                let help = match first.is_rounded {
                    true => {
                        "round it in a [[transform]], change the column's type, or accept that with [[allow-loss]] rounded"
                    }
                    false => "correct the value, or change the column's type",
                };
                return Err(in_column(Error::new(&first.reason), column).kind(ErrorKind::BadData).help(help));
            }
            rounded[index] = altered.len() as u64;
        }
        Ok(rounded)
    }

    /// Writes all of a batch, or fails. Returns how many of its rows the server did not count.
    pub async fn write(&mut self, load: &Load, batch: &RecordBatch, statement_rows: usize) -> Result<u64> {
        let (mut start, mut unmatched) = (0, 0);
        let routed = self.routed_rows(&load.destination).await?;
        while start < batch.num_rows() {
            let rest = batch.slice(start, batch.num_rows() - start);
            let rows = self.connection.ready_for(&rest).await?;
            unmatched += self.write_together(load, &rest.slice(0, rows), statement_rows).await?;
            start += rows;
        }
        self.confirm(&load.destination).await?;
        if unmatched > 0 {
            unmatched = unmatched.saturating_sub(self.routed_rows(&load.destination).await?.saturating_sub(routed));
        }
        match load.action {
            Action::Insert if unmatched > 0 && load.destination.is_plain => {
                let (sent, counted) = (batch.num_rows(), batch.num_rows() as u64 - unmatched);
                Err(Error::new(format!("{sent} rows were sent, and the server counted {counted}"))
                    .kind(ErrorKind::Failed)
                    .help("check any proxy on the way, then run the job again"))
            }
            _ => Ok(unmatched),
        }
    }

    async fn write_together(&mut self, load: &Load, batch: &RecordBatch, statement_rows: usize) -> Result<u64> {
        let for_server = |(column, array): (&TargetColumn, &ArrayRef)| {
            let converted = column.cast_check.as_ref().map_or(Ok(None), |check| check.for_server(array));
            Ok(converted.map_err(|error| in_column(error, column))?.unwrap_or_else(|| array.clone()))
        };
        let arrays = load.columns.iter().zip(batch.columns()).map(for_server).collect::<Result<Vec<_>>>()?;
        let cells = load.columns.iter().zip(&arrays).map(|(column, array)| Cells::new(column, array));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        // After LOAD DATA has met a NULL in such a column, MySQL 8 takes the next INSERT's value there for one too.
        let lacks_value = |(column, array): (&TargetColumn, &ArrayRef)| column.is_not_null && array.null_count() > 0;
        // One row goes by a statement, so that an error in it reads the same in either mode.
        if load.is_bulk && batch.num_rows() > 1 && !load.columns.iter().zip(&arrays).any(lacks_value) {
            let counted = self.connection.bulk(&load.destination.sql, &cells, batch.num_rows()).await?;
            return Ok((batch.num_rows() as u64).saturating_sub(counted));
        }
        (self.unmatched, self.matched) = (0, 0);
        let sent = self.send_all(load, &cells, batch.num_rows(), statement_rows).await;
        let outcome = match sent {
            Err(error) if error.kind == ErrorKind::ConnectionLost => Err(error),
            // Later statements were already on their way, and their answers must not be taken for others'.
            sent => match self.drain().await {
                Err(worse) if matches!(worse.kind, ErrorKind::Deadlock | ErrorKind::ConnectionLost) => Err(worse),
                drained => sent.and(drained),
            },
        };
        self.keys_repeat |= outcome.as_ref().is_err_and(|error| error.violation == Some(Violation::RepeatedKey));
        outcome.map(|()| self.unmatched)
    }

    async fn send_all(&mut self, load: &Load, cells: &[Cells<'_>], rows: usize, statement_rows: usize) -> Result<()> {
        let (max_parameters, max_bytes) = self.connection.limits();
        let row_parameters = load.steps(1).iter().map(|step| step.parameters.len()).max().unwrap_or(1).max(1);
        let takes_arrays = load.by_arrays().is_some();
        let most_rows = match load.takes_many_rows() && (load.key().is_empty() || !self.keys_repeat) {
            true if takes_arrays => statement_rows.max(1),
            true => statement_rows.min(max_parameters / row_parameters).max(1),
            false => 1,
        };
        let bytes = |rows: &Range<usize>| cells.iter().map(|cells| cells.bytes(rows.clone())).sum::<usize>();
        let mut start = 0;
        while start < rows {
            let mut range = start..rows.min(start + most_rows);
            // Halving gives few different sizes, and so few statements to prepare.
            while range.len() > 1 && bytes(&range) > max_bytes.min(STATEMENT_BYTES) {
                range.end = start + range.len() / 2;
            }
            if bytes(&range) > max_bytes {
                return Err(Error::new(format!(
                    "the row is larger than the {max_bytes} bytes that the server takes at once"
                ))
                .kind(ErrorKind::BadData)
                .help("on MySQL, raise max_allowed_packet"));
            }
            start = range.end;
            let prepared_rows = if self.dialect.is_foreign() { 1 } else { range.len() };
            let is_of_arrays = takes_arrays && range.len() > 1;
            let steps = self.statements(load, Some(prepared_rows).filter(|_| !is_of_arrays)).await?;
            let is_counted = match load.action {
                Action::Insert | Action::Upsert { .. } => load.destination.counts_rows(),
                Action::Update(_) | Action::Search(_) | Action::Delete { .. } => true,
            };
            let last_step = steps.len() - 1;
            for (step, (statement, parameters)) in steps.into_iter().enumerate() {
                // Through ODBC, an upsert's insert has no condition of its own.
                if step > 0 && self.dialect.is_foreign() {
                    self.drain().await?;
                    if std::mem::take(&mut self.matched) > 0 {
                        break;
                    }
                }
                if self.unanswered.len() >= IN_FLIGHT {
                    self.receive().await?;
                }
                let in_order: Vec<_> = parameters.iter().map(|&column| cells[column]).collect();
                match is_of_arrays {
                    true => self.connection.send_arrays(statement, cells, range.clone()).await?,
                    false => self.connection.send(statement, &in_order, range.clone()).await?,
                }
                self.unanswered.push_back(match step == last_step {
                    true => Some(if is_counted { range.len() as u64 } else { 0 }),
                    false => None,
                });
            }
        }
        Ok(())
    }

    async fn statements(&mut self, load: &Load, rows: Option<usize>) -> Result<Vec<(u32, Vec<usize>)>> {
        let shape =
            (load.destination.sql.clone(), discriminant(&load.action), load.key().len() + load.comparisons.len(), rows);
        if let Some(steps) = self.prepared.get(&shape) {
            return Ok(steps.clone());
        }
        self.drain().await?;
        if self.prepared.len() >= PREPARED_SIZES {
            for (statement, _) in std::mem::take(&mut self.prepared).into_values().flatten() {
                self.connection.release(statement).await?;
            }
        }
        let mut steps = Vec::new();
        if let Some(rows) = rows {
            for step in load.steps(rows) {
                let columns: Vec<_> = step.parameters.iter().map(|&column| &load.columns[column]).collect();
                steps.push((
                    self.connection.prepare(&load.destination, &step.sql, &columns, rows).await?,
                    step.parameters,
                ));
            }
        } else if let Some(sql) = load.by_arrays() {
            steps.push((self.connection.prepare_arrays(&sql, &load.columns).await?, Vec::new()));
        }
        Ok(self.prepared.entry(shape).or_insert(steps).clone())
    }

    async fn receive(&mut self) -> Result<()> {
        let (expected, before) = (self.unanswered.pop_front().flatten(), std::mem::take(&mut self.matched));
        let matched = before + self.connection.receive(self.unanswered.is_empty()).await?;
        self.found.iter_mut().for_each(|found| found.push(matched > 0));
        match expected {
            Some(rows) => self.unmatched += rows.saturating_sub(matched),
            None => self.matched = matched,
        }
        Ok(())
    }

    /// Returns the first failure, unless a later one took the transaction or the connection with it.
    async fn drain(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        while !self.unanswered.is_empty() {
            match self.receive().await {
                Err(error) if error.kind == ErrorKind::ConnectionLost => return Err(error),
                Err(error) if error.kind == ErrorKind::Deadlock => outcome = Err(error),
                received => outcome = outcome.and(received),
            }
        }
        outcome
    }
}
