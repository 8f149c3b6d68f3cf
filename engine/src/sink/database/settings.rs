//! The settings of a load that do not go together.

use sqarrow_connectors::db::Dialect;

use crate::{Commit, DatabaseSinkSpec, Destination, Error, Result, Transfer, WriteMode};

pub fn check(transfer: &Transfer, job: &DatabaseSinkSpec, dialect: Dialect) -> Result<()> {
    let (options, mode, is_staged) = (&transfer.options, &transfer.mode, matches!(job.commit, Commit::Staged { .. }));
    let is_plain = *mode == WriteMode::Append && !job.create_table && !is_staged && options.validation.is_none();
    let removes = *mode == WriteMode::Replace || job.delete_missing;
    let commits_early = options.resume || job.commit_every.is_some() || job.statements_per_transaction.is_some();
    let refuse = |cause: &str, remedy: &str| Err(Error::new(cause, remedy));
    match mode {
        _ if matches!(job.destination, Destination::Procedure(_)) && !is_plain => refuse(
            "[[call]] goes with neither [[update-key]], [[replace]], [[staging-table]], [[create-table]] nor [[validate]]",
            "remove them",
        ),
        WriteMode::Update(key) | WriteMode::Merge(key) if key.is_empty() => {
            refuse("an update needs a key", "name its columns with [[update-key]]")
        }
        _ if removes && commits_early => refuse(
            "rows are replaced or deleted in one transaction, which cannot be committed or resumed in parts",
            "remove [[commit-every]], [[resume]] and Sqoop's number of statements in a transaction",
        ),
        _ if job.commit_every.is_some() && (is_staged || job.commit == Commit::Atomic) => {
            refuse("[[commit-every]] goes with neither [[atomic]] nor [[staging-table]]", "remove one")
        }
        _ if job.delete_missing && !matches!(mode, WriteMode::Merge(_)) && !transfer.is_full_refresh() => refuse(
            "[[delete-missing]] needs an upsert",
            "add [[update-key]] with [[update-mode]] allowinsert, or in a copy [[merge-key]]",
        ),
        _ if job.allow_empty && !removes => refuse(
            "[[allow-empty]] has no effect without [[replace]], [[replace-where]] or [[delete-missing]]",
            "remove it",
        ),
        _ if job.delete_missing && job.rejects.is_some() => refuse(
            "[[delete-missing]] does not go with [[max-errors]], since a record that is set aside would lose its row",
            "remove one",
        ),
        _ if (job.delete_missing || job.replace_where.is_some()) && transfer.increment.is_some() => refuse(
            "an increment has only some of the rows, so it goes with neither [[delete-missing]] nor [[replace-where]]",
            "remove one",
        ),
        WriteMode::ReplacePartitions => refuse("a table has no partitions to replace", "use [[merge-key]]"),
        _ if options.resume && (transfer.transform.is_some() || is_staged) => refuse(
            "[[resume]] goes with neither [[transform]] nor [[staging-table]], since it must know each row's record",
            "remove it, and the load is all or nothing",
        ),
        _ if dialect.is_foreign() && (options.resume || (job.create_table && !job.copies_definition)) => refuse(
            &format!("[[resume]] and [[create-table]] do not work on {}", dialect),
            "create the table with `eval`; without [[resume]] the load is all or nothing",
        ),
        _ => Ok(()),
    }
}
