//! One connection that writes: statements cut to the server's limits, prepared once, and kept in flight.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;

use super::{Action, Cells, Destination, Kind, Load, TargetColumn, WriteConnection};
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

/// It serves one [`Load`].
pub struct Writer {
    connection: Box<dyn WriteConnection>,
    dialect: Dialect,
    schema: Option<String>,
    /// By number of rows: each step's id, and the columns of its parameters.
    prepared: HashMap<usize, Vec<(u32, Vec<usize>)>>,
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
            unanswered: VecDeque::new(),
            unmatched: 0,
            matched: 0,
            keys_repeat: false,
            found: None,
        })
    }

    /// Connects again if the connection broke while it was idle.
    pub async fn revive(&mut self, endpoint: &Endpoint, isolation: Option<Isolation>) -> Result<()> {
        if self.execute("SELECT 1").await.is_err() {
            *self = Self::connect(endpoint, isolation).await?;
        }
        Ok(())
    }

    pub async fn table(&mut self, name: &str) -> Result<Destination> {
        self.connection.table(self.schema.as_deref(), name).await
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
        let compare =
            |column: usize| Some((column, self.connection.holds_value(&search.columns[column], &search.name(column))?));
        search.comparisons = search.outside_key().into_iter().filter_map(compare).collect();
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

    /// Runs a statement of [`Load::apply_from`], and fails if it alters a value.
    pub async fn move_rows(&mut self, sql: &str) -> Result<Answer> {
        self.connection.move_rows(sql).await
    }

    pub async fn begin(&mut self) -> Result<()> {
        if !self.connection.keeps_statements() {
            self.prepared.clear();
        }
        self.execute(self.dialect.parts().load.begin()).await.map(drop)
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

    /// Writes all of a batch, or fails. Returns how many rows of an update or an upsert the server did not count.
    pub async fn write(&mut self, load: &Load, batch: &RecordBatch, statement_rows: usize) -> Result<u64> {
        let (mut start, mut unmatched) = (0, 0);
        while start < batch.num_rows() {
            let rest = batch.slice(start, batch.num_rows() - start);
            let rows = self.connection.ready_for(&rest).await?;
            unmatched += self.write_together(load, &rest.slice(0, rows), statement_rows).await?;
            start += rows;
        }
        Ok(unmatched)
    }

    async fn write_together(&mut self, load: &Load, batch: &RecordBatch, statement_rows: usize) -> Result<u64> {
        let for_server = |(column, array): (&TargetColumn, &ArrayRef)| {
            let converted = column.cast_check.as_ref().map_or(Ok(None), |check| check.for_server(array));
            Ok(converted.map_err(|error| in_column(error, column))?.unwrap_or_else(|| array.clone()))
        };
        let arrays = load.columns.iter().zip(batch.columns()).map(for_server).collect::<Result<Vec<_>>>()?;
        let cells = load.columns.iter().zip(&arrays).map(|(column, array)| Cells::new(column, array));
        let cells = cells.collect::<Result<Vec<_>>>()?;
        // One row goes by a statement, so that an error in it reads the same in either mode.
        if load.is_bulk && batch.num_rows() > 1 {
            self.connection.bulk(&load.destination.sql, &cells, batch.num_rows()).await?;
            return self.connection.confirm(load, batch.num_rows()).await.map(|()| 0);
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
        outcome?;
        self.connection.confirm(load, batch.num_rows()).await.map(|()| self.unmatched)
    }

    async fn send_all(&mut self, load: &Load, cells: &[Cells<'_>], rows: usize, statement_rows: usize) -> Result<()> {
        let (max_parameters, max_bytes) = self.connection.limits();
        let row_parameters = load.steps(1).iter().map(|step| step.parameters.len()).max().unwrap_or(1).max(1);
        let most_rows = if load.takes_many_rows() && !self.keys_repeat {
            statement_rows.min(max_parameters / row_parameters).max(1)
        } else {
            1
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
            let steps = self.statements(load, prepared_rows).await?;
            // Others' drivers do not count an upsert's rows reliably.
            let is_counted = match load.action {
                Action::Insert => false,
                Action::Upsert { .. } => !self.dialect.is_foreign(),
                Action::Update(_) | Action::Search(_) => true,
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
                self.connection.send(statement, &in_order, range.clone()).await?;
                self.unanswered.push_back(match step == last_step {
                    true => Some(if is_counted { range.len() as u64 } else { 0 }),
                    false => None,
                });
            }
        }
        Ok(())
    }

    async fn statements(&mut self, load: &Load, rows: usize) -> Result<Vec<(u32, Vec<usize>)>> {
        if let Some(steps) = self.prepared.get(&rows) {
            return Ok(steps.clone());
        }
        self.drain().await?;
        if self.prepared.len() >= PREPARED_SIZES {
            for (statement, _) in std::mem::take(&mut self.prepared).into_values().flatten() {
                self.connection.release(statement).await?;
            }
        }
        let mut steps = Vec::new();
        for step in load.steps(rows) {
            let columns: Vec<_> = step.parameters.iter().map(|&column| &load.columns[column]).collect();
            steps.push((self.connection.prepare(&load.destination, &step.sql, &columns, rows).await?, step.parameters));
        }
        Ok(self.prepared.entry(rows).or_insert(steps).clone())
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
