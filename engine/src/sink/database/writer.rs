//! One connection's share of an export: transactions, their replay after a deadlock or a lost connection,
//! and the search for bad records.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{Array, AsArray, new_null_array};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use sqarrow_connectors::db::Endpoint;
use sqarrow_connectors::db::write::{Action, Load, Writer};
use sqarrow_connectors::{ErrorKind, Violation};
use sqarrow_formats::text::show;

use super::ledger::{Ledger, Written, describe};
use super::mapping::Slot;
use super::rejects::Rejects;
use super::resume::{self, Resume};
use super::rows::{BadRecord, Rows};
use crate::files::read::records::Original;
use crate::runtime::retry::Retry;
use crate::runtime::throttle::Throttle;
use crate::values::batch_of;
use crate::{Error, Isolation, LossKind, Progress, Result};

const REPLAYS: u32 = 10;
/// The rows under one savepoint, unless their bytes are reached first.
const GROUP_ROWS: u64 = 50_000;
/// Under a limit on the rate, a group has about this much of the allowance, and a transaction at most that.
const THROTTLED_GROUP: Duration = Duration::from_millis(100);
const THROTTLED_TRANSACTION: Duration = Duration::from_secs(2);

/// What the writers of one load share.
pub struct Shared {
    pub endpoint: Endpoint,
    pub isolation: Option<Isolation>,
    pub load: Load,
    /// The one transaction first deletes the table's rows.
    pub replaces: bool,
    pub statement_rows: usize,
    pub transaction_rows: u64,
    /// Whether a transaction also ends once it can no longer be kept for a replay.
    pub ends_by_size: bool,
    /// For each writer, the memory of the rows that it keeps for a replay.
    pub kept_bytes: usize,
    pub retries: u32,
    /// Values that the server would round are counted, and not refused.
    pub may_round: bool,
    pub throttle: Throttle,
    pub resume: Option<Arc<Resume>>,
    pub ledger: Arc<Ledger>,
    pub rejects: Arc<Rejects>,
    pub progress: Progress,
}

/// A failure of the database keeps its kind, which decides what happens next.
enum Failure {
    Database(sqarrow_connectors::Error),
    Other(Error),
}

impl From<sqarrow_connectors::Error> for Failure {
    fn from(error: sqarrow_connectors::Error) -> Self {
        Self::Database(error)
    }
}

#[derive(Default)]
struct Transaction {
    /// The groups that are kept. The first `applied` of them are written.
    groups: Vec<Rows>,
    applied: usize,
    /// Whether groups have been let go, so that it cannot be replayed.
    is_partial: bool,
    is_open: bool,
    /// Whether its COMMIT has been sent, and not answered.
    is_in_doubt: bool,
    retry: Option<Retry>,
    rows: u64,
    replays: u32,
    written: Written,
    bad: Vec<BadRecord>,
    /// For each write, how many values of each column the server has rounded.
    rounded: Vec<Vec<u64>>,
}

struct Worker {
    shared: Arc<Shared>,
    writer: Writer,
    transaction: Transaction,
}

/// Writes a stream. A failure goes to the ledger, and the connection closes, which rolls back what is open.
pub async fn write(shared: Arc<Shared>, rows: BoxStream<'static, Result<Rows>>) {
    if let Err(error) = write_all(shared.clone(), Groups { rows, waiting: Vec::new() }).await {
        shared.ledger.fail(error);
    }
}

async fn write_all(shared: Arc<Shared>, mut groups: Groups) -> Result<()> {
    let mut worker: Option<Worker> = None;
    loop {
        let room = shared.transaction_rows - worker.as_ref().map_or(0, |worker| worker.transaction.rows);
        let group = shared
            .progress
            .unless_cancelled(groups.next(room.min(GROUP_ROWS.next_multiple_of(shared.statement_rows as u64)), &shared))
            .await?;
        if shared.ledger.failure().is_some() {
            return Ok(());
        }
        let worker = match (&mut worker, &group) {
            (Some(worker), _) => worker,
            (None, None) if !shared.replaces => return Ok(()),
            (None, _) => {
                let mut retry = Retry::of_part(shared.retries, &shared.progress);
                let writer = loop {
                    match connect(&shared).await {
                        Ok(writer) => break writer,
                        Err(error) => retry.after(error, "the connection").await?,
                    }
                };
                worker.insert(Worker { shared: shared.clone(), writer, transaction: Transaction::default() })
            }
        };
        let is_last = group.is_none();
        worker.add(group, is_last).await?;
        if is_last {
            return Ok(());
        }
    }
}

async fn connect(shared: &Shared) -> Result<Writer> {
    let connect = Writer::connect(&shared.endpoint, shared.isolation);
    shared.progress.unless_cancelled(async { connect.await.map_err(|error| Error::from(error).after_contact()) }).await
}

impl Worker {
    async fn add(&mut self, group: Option<Rows>, is_last: bool) -> Result<()> {
        let (shared, transaction) = (self.shared.clone(), &mut self.transaction);
        transaction.rows += group.as_ref().map_or(0, |group| group.len() as u64);
        if let Some(group) = &group {
            shared.progress.pause(shared.throttle.admit(group.len(), group.value_bytes())).await?;
        }
        transaction.groups.extend(group);
        let bytes = |size: fn(&Rows) -> usize| transaction.groups.iter().map(size).sum::<usize>();
        let is_large = bytes(|group| group.bytes) >= shared.kept_bytes / 2
            || shared.throttle.cost(transaction.rows as usize, bytes(Rows::value_bytes)) >= THROTTLED_TRANSACTION;
        let commits = is_last || transaction.rows >= shared.transaction_rows || (is_large && shared.ends_by_size);
        loop {
            match self.advance(commits).await {
                Ok(()) => break,
                Err(Failure::Database(error)) if error.kind == ErrorKind::Deadlock => {
                    self.prepare_replay(error).await?
                }
                Err(Failure::Database(error)) => {
                    let error =
                        Error::from(error).during(format_args!("cannot write to {}", shared.load.destination.label));
                    let recovered = self.recover(error).await;
                    if self.transaction.is_in_doubt {
                        shared.ledger.doubt(std::mem::take(&mut self.transaction.written));
                    }
                    if recovered? {
                        break;
                    }
                }
                Err(Failure::Other(error)) => return Err(error),
            }
        }
        if commits {
            let transaction = std::mem::take(&mut self.transaction);
            shared.ledger.commit(transaction.written);
            for (column, count) in
                transaction.rounded.into_iter().flat_map(|counts| shared.load.columns.iter().zip(counts))
            {
                shared.ledger.count(LossKind::Rounded, &column.name, count);
            }
            shared.rejects.set_aside(transaction.bad).await?;
        } else if self.transaction.groups.iter().map(|group| group.bytes).sum::<usize>() >= shared.kept_bytes {
            let transaction = &mut self.transaction;
            (transaction.groups, transaction.applied, transaction.is_partial) = (Vec::new(), 0, true);
            shared.rejects.set_aside(std::mem::take(&mut transaction.bad)).await?;
        }
        Ok(())
    }

    /// Writes the groups that are not yet written, and commits if asked.
    async fn advance(&mut self, commits: bool) -> Result<(), Failure> {
        let shared = self.shared.clone();
        if shared.replaces && !std::mem::replace(&mut self.transaction.is_open, true) {
            self.writer.begin().await?;
            let statement = format!("DELETE FROM {}", shared.load.destination.sql);
            let delete = async { Ok(self.writer.execute(&statement).await) };
            shared.progress.unless_cancelled(delete).await.map_err(Failure::Other)??;
        }
        while let Some(group) = self.transaction.groups.get(self.transaction.applied).cloned() {
            // A write that nothing can undo is not interrupted, so that it is known whether it was made.
            match shared.load.destination.has_transactions {
                true => shared
                    .progress
                    .unless_cancelled(async { Ok(self.apply(&group).await) })
                    .await
                    .map_err(Failure::Other)??,
                false => self.apply(&group).await?,
            }
            self.transaction.applied += 1;
        }
        if commits && self.transaction.is_open {
            if let Some(resume) = &shared.resume {
                let loaded = resume::loaded(&self.transaction.written);
                let record = async { Ok(resume.journal.record(&mut self.writer, &loaded).await) };
                shared.progress.unless_cancelled(record).await.map_err(Failure::Other)??;
            }
            let committed = self.writer.execute("COMMIT").await;
            let Err(error) = committed else { return Ok(()) };
            let cause = format!("at the COMMIT of {}: {}", describe(&self.transaction.written.ranges()), error.cause);
            self.transaction.is_in_doubt = error.kind == ErrorKind::ConnectionLost;
            let help =
                if error.kind == ErrorKind::BadData { Some("correct the records".to_owned()) } else { error.help };
            return Err(sqarrow_connectors::Error { cause, help, ..error }.into());
        }
        Ok(())
    }

    /// A range that the database refuses is undone and halved, until the records at fault stand alone.
    async fn apply(&mut self, group: &Rows) -> Result<(), Failure> {
        let shared = self.shared.clone();
        if !std::mem::replace(&mut self.transaction.is_open, true) {
            self.writer.begin().await?;
        }
        // Another writer may insert a key between an upsert's two steps, and a second try then updates it.
        let may_race = matches!(shared.load.action, Action::Upsert { .. });
        let mut ranges = vec![(0..group.len(), may_race)];
        while let Some((range, may_retry)) = ranges.pop() {
            self.writer.execute("SAVEPOINT sqarrow").await?;
            match self.check_and_write(group, range.clone()).await {
                Ok(unmatched) => {
                    self.transaction.written.add(&group.places[range.clone()]);
                    self.transaction.written.unmatched += unmatched;
                }
                Err(error) if error.kind == ErrorKind::BadData => {
                    self.writer.execute("ROLLBACK TO SAVEPOINT sqarrow").await?;
                    let middle = range.start.midpoint(range.end);
                    match range.len() {
                        2.. => ranges.extend([(middle..range.end, may_race), (range.start..middle, may_race)]),
                        _ if may_retry => ranges.push((range, false)),
                        _ => {
                            let bad = self.diagnose(group, range.start, error).await?;
                            shared.rejects.admit(&bad).map_err(Failure::Other)?;
                            self.transaction.bad.push(bad);
                        }
                    }
                }
                Err(error) => {
                    if !shared.load.destination.has_transactions && error.kind == ErrorKind::ConnectionLost {
                        self.transaction.written.add(&group.places[range]);
                        shared.ledger.doubt(std::mem::take(&mut self.transaction.written));
                    }
                    return Err(error.into());
                }
            }
            self.writer.execute("RELEASE SAVEPOINT sqarrow").await?;
        }
        Ok(())
    }

    /// Returns how many rows the server did not match.
    async fn check_and_write(&mut self, group: &Rows, range: Range<usize>) -> sqarrow_connectors::Result<u64> {
        let (shared, batch) = (&self.shared, group.batch.slice(range.start, range.len()));
        let places = &group.places[range];
        let is_from_lists = |column: usize| {
            places.iter().all(|place| match (&place.run.original, place.run.input.slots.get(column)) {
                (Original::Typed(batch), Some(&Slot::Field(field))) => batch.column(field).data_type().is_nested(),
                _ => false,
            })
        };
        let rounded = self.writer.check_casts(&shared.load, &batch, &is_from_lists, shared.may_round).await?;
        let unmatched = self.writer.write(&shared.load, &batch, shared.statement_rows).await?;
        self.transaction.rounded.extend(Some(rounded).filter(|counts| counts.iter().any(|&count| count > 0)));
        Ok(unmatched)
    }

    /// Finds the column at fault in a row that the server refused: the one that it names, or else the one without
    /// which it takes the row. A savepoint must be set.
    async fn diagnose(
        &mut self,
        group: &Rows,
        row: usize,
        error: sqarrow_connectors::Error,
    ) -> Result<BadRecord, Failure> {
        let (load, place) = (&self.shared.load, group.places[row].clone());
        let values = group.batch.slice(row, 1);
        let mut column = load.column_at_fault(&error);
        if column.is_none() && error.violation == Some(Violation::CharacterSet) {
            let is_foreign = |&index: &usize| {
                values.column(index).as_string_opt::<i32>().is_some_and(|text| !text.value(0).is_ascii())
            };
            let mut foreign = (0..values.num_columns()).filter(is_foreign);
            column = foreign.next().filter(|_| foreign.next().is_none());
        }
        // A clash of keys is the whole row's fault, and trying must leave no trace.
        let is_clash = error.violation == Some(Violation::DuplicateKey);
        let may_try = !is_clash && load.destination.has_transactions && !load.destination.is_procedure();
        let mut suspects = (0..values.num_columns())
            .filter(|index| may_try && values.column(*index).is_valid(0) && !load.key().contains(index));
        while column.is_none()
            && let Some(suspect) = suspects.next()
        {
            let mut arrays = values.columns().to_vec();
            arrays[suspect] = new_null_array(arrays[suspect].data_type(), 1);
            let without = batch_of(values.schema_ref(), arrays, 1).map_err(Failure::Other)?;
            match self.writer.write(load, &without, 1).await {
                Ok(_) => column = Some(suspect),
                Err(error) if error.kind != ErrorKind::BadData => return Err(error.into()),
                Err(_) => {}
            }
            self.writer.execute("ROLLBACK TO SAVEPOINT sqarrow").await?;
        }
        let field = column.map(|column| {
            (load.columns[column].name.clone(), place.field(column).unwrap_or_else(|| show(values.column(column), 0)))
        });
        let help = error.help_for_row().unwrap_or("correct the record, or the table's definition").to_owned();
        let reason = if field.is_some() { format!("is refused: {}", error.cause) } else { error.cause };
        Ok(BadRecord { place, field, reason, help })
    }

    /// After a lost connection, opens another. Returns whether the transaction turns out to be committed; if not, it is
    /// ready for a replay.
    async fn recover(&mut self, mut error: Error) -> Result<bool> {
        let (shared, transaction) = (&self.shared, &mut self.transaction);
        let can_resolve = shared.resume.is_some() || !transaction.is_in_doubt;
        if !shared.load.destination.has_transactions
            || !can_resolve
            || (transaction.is_partial && !transaction.is_in_doubt)
        {
            return Err(error);
        }
        let first = resume::loaded(&transaction.written).into_iter().next().filter(|_| transaction.is_in_doubt);
        let retry = transaction.retry.get_or_insert_with(|| Retry::of_part(shared.retries, &shared.progress));
        let is_committed = loop {
            retry.after(error.clone(), "the transaction").await?;
            let reconnect = async {
                self.writer = connect(shared).await?;
                match shared.resume.as_ref().zip(first.as_ref()) {
                    Some((resume, first)) => Ok(resume.journal.has(first).await?),
                    None => Ok(false),
                }
            };
            match shared.progress.unless_cancelled(reconnect).await {
                Ok(is_committed) => break is_committed,
                Err(next) => error = next,
            }
        };
        transaction.is_in_doubt = false;
        match is_committed {
            true => {}
            false if transaction.is_partial => return Err(error),
            false => self.rewind(),
        }
        Ok(is_committed)
    }

    fn rewind(&mut self) {
        let transaction = &mut self.transaction;
        self.shared.rejects.withdraw(std::mem::take(&mut transaction.bad).len());
        (transaction.applied, transaction.is_open, transaction.written) = (0, false, Written::default());
        transaction.rounded.clear();
        transaction.replays += 1;
    }

    async fn prepare_replay(&mut self, cause: sqarrow_connectors::Error) -> Result<()> {
        let transaction = &self.transaction;
        let reason = match transaction.is_partial {
            true => "is too large to be replayed".to_owned(),
            false => format!("was replayed {REPLAYS} times"),
        };
        if transaction.is_partial || transaction.replays >= REPLAYS {
            let help = "run the job when others do not write to the table, or with [[num-mappers]] 1";
            return Err(Error::transient(
                format!("a transaction lost a deadlock or waited too long, and {reason}: {cause}"),
                help,
            ));
        }
        log::debug!("replaying a transaction: {cause}");
        self.rewind();
        // At random, so that two that collided do not start together again.
        let pause = Duration::from_millis(fastrand::u64(10..=10 << self.transaction.replays.min(8)));
        // It fails only where the database has already rolled back, or where the next statement will fail too.
        let _ = self.writer.execute("ROLLBACK").await;
        tokio::time::sleep(pause).await;
        Ok(())
    }
}

/// Regroups a stream into whole statements.
struct Groups {
    rows: BoxStream<'static, Result<Rows>>,
    waiting: Vec<Rows>,
}

impl Groups {
    async fn next(&mut self, most_rows: u64, shared: &Shared) -> Result<Option<Rows>> {
        let mut has_ended = false;
        let total = |waiting: &[Rows], size: fn(&Rows) -> usize| waiting.iter().map(size).sum::<usize>();
        while !has_ended
            && (total(&self.waiting, Rows::len) as u64) < most_rows
            && total(&self.waiting, |rows| rows.bytes) < shared.kept_bytes / 2
        {
            match self.rows.try_next().await? {
                Some(rows) => self.waiting.extend(Some(rows).filter(|rows| rows.len() > 0)),
                None => has_ended = true,
            }
        }
        let Some(mut group) = Rows::concat(std::mem::take(&mut self.waiting))? else { return Ok(None) };
        let cost = shared.throttle.cost(group.len(), group.value_bytes());
        let most_rows = most_rows.min((group.len() as f64 * THROTTLED_GROUP.div_duration_f64(cost)).max(1.0) as u64);
        let count = match group.len() {
            rows if rows as u64 >= most_rows => most_rows as usize,
            rows if has_ended || rows < shared.statement_rows => rows,
            rows => rows - rows % shared.statement_rows,
        };
        self.waiting.extend(Some(group.split_off(count)).filter(|rest| rest.len() > 0));
        Ok(Some(group))
    }
}
