//! The library's jobs as transfers.

use std::num::NonZeroUsize;

use super::import::Source;
use super::transfer::{
    DatabaseSinkSpec, DatabaseSourceSpec, FileSinkSpec, FileSourceSpec, RunOptions, SinkSpec, SourceSpec, WriteMode,
};
use crate::{
    Destination, Error, Export, ExportMode, ExportSource, Format, HBaseTable, IfExists, Import, LossKind, Merge,
    Output, Result, SplitStrategy, Transfer, Types,
};

/// The settings that an import and an export share, which have the same names in both.
macro_rules! run_options {
    ($job:expr) => {
        RunOptions {
            connections: $job.connections,
            memory_limit: $job.memory_limit,
            time_zone: $job.time_zone.clone(),
            allowed_losses: $job.allowed_losses.clone(),
            strict: $job.strict,
            validation: $job.validation,
            retries: $job.retries,
            resume: $job.resume,
            pace: $job.pace,
            runner: $job.runner.clone(),
        }
    };
}

impl Import {
    /// The transfer of `rows` to a directory, or to the job's Hive table.
    #[doc(hidden)]
    pub fn to_files(&self, rows: &Source, target: &str) -> Transfer {
        let files = Box::new(FileSinkSpec {
            path: target.to_owned(),
            output: self.output.clone(),
            is_named_after_table: self.is_target_named_after_table,
            // Scripts written for Sqoop count on that.
            writes_empty_splits: self.split_strategy != SplitStrategy::Auto,
            creates_if_empty: false,
        });
        match self.hive.clone() {
            Some(table) => self.to(rows, SinkSpec::Hive(Box::new(table), files)),
            None => self.to(rows, SinkSpec::Files(files)),
        }
    }

    /// The transfer of `rows` to a family of an HBase table.
    #[doc(hidden)]
    pub fn to_hbase(&self, rows: &Source, table: &HBaseTable) -> Result<Transfer> {
        if self.hive.is_some() || !self.output.partition_by.is_empty() {
            return Err(Error::new(
                "an import to HBase goes with neither [[hive-import]] nor [[partition-by]]",
                "remove them",
            ));
        }
        Ok(self.to(rows, SinkSpec::HBase(table.clone(), self.output.types)))
    }

    /// The transfer of `rows` to any sink.
    #[doc(hidden)]
    pub fn to(&self, rows: &Source, sink: SinkSpec) -> Transfer {
        let mut database = self.database.clone();
        database.tinyint_is_boolean.get_or_insert(self.output.types == Types::Sqoop);
        let source = DatabaseSourceSpec {
            database,
            rows: rows.clone(),
            columns: self.columns.clone(),
            column_types: self.column_types.clone(),
            type_mappings: self.type_mappings.clone(),
            split_strategy: self.split_strategy,
            split_by: self.split_by.clone(),
            boundary_query: self.boundary_query.clone(),
            consistent: self.consistent,
            on_unrepresentable: self.on_unrepresentable,
            epoch_units: self.epoch_units.clone(),
            is_of_whole_schema: self.is_of_whole_schema,
        };
        Transfer {
            source: SourceSpec::Database(Box::new(source)),
            increment: self.increment.clone(),
            transform: self.transform.clone(),
            sink,
            mode: match self.output.if_exists {
                IfExists::Fail => WriteMode::Create,
                IfExists::Replace => WriteMode::Replace,
                IfExists::Append => WriteMode::Append,
                IfExists::ReplacePartitions => WriteMode::ReplacePartitions,
            },
            options: run_options!(self),
        }
    }

    /// For work that reads only the catalog, and no row.
    pub(crate) fn for_catalog(&self) -> Self {
        let allowed_losses = [&self.allowed_losses[..], &[LossKind::RowSecurity]].concat();
        Self { connections: NonZeroUsize::MIN, allowed_losses, increment: None, ..self.clone() }
    }
}

impl Export {
    #[doc(hidden)]
    pub fn to_transfer(&self, source: &ExportSource, destination: &Destination) -> Transfer {
        let source = match source {
            ExportSource::HBase(table) => SourceSpec::HBase(table.clone()),
            ExportSource::Files(_) | ExportSource::Hive { .. } => SourceSpec::Files(Box::new(FileSourceSpec {
                place: source.clone(),
                text: self.text.clone(),
                infer_csv: self.infer_csv,
                type_mappings: None,
                is_only_here: false,
            })),
        };
        let sink = DatabaseSinkSpec {
            database: self.database.clone(),
            destination: destination.clone(),
            columns: self.columns.clone(),
            column_types: self.column_types.clone(),
            commit: self.commit.clone(),
            commit_every: self.commit_every,
            replace_where: if let ExportMode::ReplaceWhere(condition) = &self.mode {
                Some(condition.clone())
            } else {
                None
            },
            delete_missing: self.delete_missing,
            allow_empty: self.allow_empty,
            direct: self.direct,
            prefers_bulk: self.prefers_bulk,
            create_table: self.create_table,
            copies_definition: false,
            rows_per_statement: self.rows_per_statement,
            statements_per_transaction: self.statements_per_transaction,
            isolation: self.isolation,
            rejects: self.rejects.clone(),
            allow_rounding: self.allow_rounding,
            ignore_unknown_columns: self.ignore_unknown_columns,
            upsert_on_any_unique_key: self.upsert_on_any_unique_key,
            epoch_units: self.epoch_units.clone(),
            assume_sqoop_millis: self.assume_sqoop_millis,
        };
        Transfer {
            source,
            increment: None,
            transform: self.transform.clone(),
            sink: SinkSpec::Database(Box::new(sink)),
            mode: match self.mode.clone() {
                ExportMode::Insert => WriteMode::Append,
                ExportMode::Update(key) => WriteMode::Update(key),
                ExportMode::Upsert(key) => WriteMode::Merge(key),
                ExportMode::Replace | ExportMode::ReplaceWhere(_) => WriteMode::Replace,
            },
            options: run_options!(self),
        }
    }
}

impl Merge {
    #[doc(hidden)]
    pub fn to_transfer(&self, new: &str, old: &str, target: &str) -> Transfer {
        let source = SourceSpec::Merged { old: old.to_owned(), new: new.to_owned(), job: Box::new(self.clone()) };
        let sink = FileSinkSpec::new(target, Output { format: Format::Parquet, ..Output::default() });
        let options = RunOptions {
            connections: NonZeroUsize::new(rayon::current_num_threads()).unwrap_or(NonZeroUsize::MIN),
            memory_limit: self.memory_limit,
            ..RunOptions::default()
        };
        let mode = if self.replace { WriteMode::Replace } else { WriteMode::Create };
        Transfer { mode, options, ..Transfer::new(source, SinkSpec::Files(Box::new(sink))) }
    }
}

impl FileSinkSpec {
    pub fn new(path: &str, output: Output) -> Self {
        let path = path.to_owned();
        Self { path, output, is_named_after_table: false, writes_empty_splits: false, creates_if_empty: false }
    }
}

impl WriteMode {
    /// What a directory's publication does with the files that are there.
    pub(crate) fn if_exists(&self) -> IfExists {
        match self {
            Self::Create => IfExists::Fail,
            Self::Replace => IfExists::Replace,
            Self::ReplacePartitions => IfExists::ReplacePartitions,
            Self::Append | Self::Update(_) | Self::Merge(_) => IfExists::Append,
        }
    }
}
