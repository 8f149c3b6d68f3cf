//! The end of a load that is all or nothing: the transactions that its writers have left open.

use sqarrow_connectors::db::write::{CommitFailure, SharedCommit, Stage, Writer};
use sqarrow_connectors::{ColumnAtFault, ErrorKind, Violation};

use super::fallback::Fallback;
use super::ledger::Written;
use super::resume;
use super::transaction::{Failure, Transaction};
use super::writer::at_commit;
use super::writers::Writers;
use crate::runtime::retry::Retry;
use crate::values::losses::or_allow;
use crate::{Error, LossKind, Result};

/// Does all that can fail for a reason in the rows. `staging` has them, if others have written them.
pub async fn complete(transactions: &mut [Transaction], staging: Option<&Stage>) -> Result<()> {
    for transaction in transactions {
        let steps = async {
            transaction.complete(staging).await?;
            // A trigger may be deferred because it holds only for all rows together. Such a table has one connection.
            if transaction.shared.writers.plan.load.destination.has_triggers {
                return Ok(());
            }
            let Err(error) = transaction.writer.check_deferred().await else { return Ok(()) };
            let error = at_commit(error, &transaction.done.written);
            Err(match error.violation {
                Some(Violation::ForeignKey) => transaction.fall_back(Fallback::Immediate, error.into()),
                _ => error.into(),
            })
        };
        steps.await.map_err(|failure| transaction.failed(failure))?;
    }
    Ok(())
}

/// Commits them together, and puts the outcome in the ledger.
pub async fn commit(mut transactions: Vec<Transaction>) -> Result<()> {
    let Some(shared) = transactions.first().map(|first| first.shared.clone()) else { return Ok(()) };
    let writers = &shared.writers;
    for transaction in &mut transactions {
        let steps = async {
            transaction.close().await?;
            advance_sequences(writers, &mut transaction.writer).await?;
            // A connection that broke while it waited must not be found out by its COMMIT.
            if transaction.has_siblings {
                transaction.writer.execute("SELECT 1").await?;
            }
            Ok::<_, Failure>(())
        };
        let outcome = shared.progress.unless_cancelled(async { Ok(steps.await) }).await?;
        outcome.map_err(|failure| transaction.failed(failure))?;
    }
    let is_shared = transactions.len() > 1;
    let split = |transaction: Transaction| {
        ((transaction.number, transaction.done.written), (transaction.number, transaction.writer))
    };
    let (written, connections): (Vec<_>, Vec<_>) = transactions.into_iter().map(split).unzip();
    let Err(CommitFailure { error, committed, in_doubt }) =
        SharedCommit::commit(shared.commit.as_ref(), &writers.context.endpoint, connections).await
    else {
        written.into_iter().for_each(|(_, written)| writers.ledger.commit(written));
        return Ok(());
    };
    if let (Some(resume), [(_, only)]) = (writers.resume.as_ref().filter(|_| !in_doubt.is_empty()), &written[..])
        && let Some(first) = resume::loaded(only).first()
    {
        let (error, progress) = (Error::from(at_commit(Clone::clone(&*error), only)), &shared.progress);
        let mut retry = Retry::of_part(writers.context.run.job.options.retries, progress);
        while retry.after(error.clone(), "the look at the progress table").await.is_ok() {
            match progress.unless_cancelled(async { Ok(resume.journal.has(first).await?) }).await {
                Ok(true) => {
                    written.into_iter().for_each(|(_, written)| writers.ledger.commit(written));
                    return Ok(());
                }
                Ok(false) => return Err(error),
                Err(_) => {}
            }
        }
    }
    let mut failed = Written::default();
    written
        .iter()
        .filter(|(number, _)| !committed.contains(number))
        .for_each(|(_, written)| failed.spans.extend(written.spans.clone()));
    let is_refused = is_shared
        && committed.is_empty()
        && in_doubt.is_empty()
        && matches!(error.kind, ErrorKind::Failed | ErrorKind::Deadlock);
    for (number, written) in written {
        if committed.contains(&number) {
            writers.ledger.commit(written);
        } else if in_doubt.contains(&number) {
            writers.ledger.doubt(written);
        }
    }
    let error = Error::from(at_commit(*error, &failed))
        .during(format_args!("cannot write to {}", writers.plan.load.destination.label));
    // As when others have taken the server's room for prepared transactions.
    Err(match is_refused {
        true => writers.context.fall_back(writers.plan.route.fallback, Fallback::OneConnection, error),
        false => error,
    })
}

/// Moves the sequences past the table's values, within a transaction, so that the next INSERT of others works.
pub async fn advance_sequences(writers: &Writers, writer: &mut Writer) -> Result<(), Failure> {
    for refusal in writer.advance_sequences(&writers.plan.load).await? {
        let remedy = refusal.help.unwrap_or_default();
        if !writers.context.run.job.allows(LossKind::StaleSequence) {
            return Err(Error::new(refusal.cause, or_allow(&remedy, LossKind::StaleSequence)).into());
        }
        if let Some(ColumnAtFault::Name(column)) = refusal.column {
            writers.ledger.count_once(LossKind::StaleSequence, &column);
        }
    }
    Ok(())
}
