//! The one place that decides whether a loss fails the run or is counted.

use std::collections::BTreeMap;
use std::sync::Mutex;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field};
use sqarrow_connectors::db::{self, Relation, RowSecurity, metadata};
use sqarrow_formats::text::show;
use sqarrow_formats::{Loss, LossKind, Losses};

use crate::runtime::mutex::Locked;
use crate::{Error, Result, Warning};

/// The losses of one kind in one column.
pub type Count = ((String, LossKind), u64);

pub struct LossCounter {
    allowed: Vec<LossKind>,
    /// The names of the source's primary key.
    key: Vec<String>,
    counts: Mutex<BTreeMap<(String, LossKind), u64>>,
}

/// The database's own text keeps a value, unless that is what it is read as already, or the column is a transform's.
fn way_to_keep(field: &Field) -> String {
    let metadata = field.metadata();
    let is_text = field.data_type() == &DataType::Utf8 && !metadata.contains_key(metadata::NUMBER_AS_TEXT);
    match metadata.get(metadata::SOURCE_NAME).filter(|_| metadata.contains_key(metadata::SQL_TYPE)) {
        None => "cast such values to text in the transform".to_owned(),
        Some(_) if is_text => "correct such values, or select them in another form with [[query]]".to_owned(),
        Some(name) => format!("keep such values as text with [[map-column-java]] {name}=String"),
    }
}

/// What happens to the values, and how to avoid it.
fn explain(kind: LossKind, column: &str) -> (&'static str, String) {
    let as_text = format!("[[map-column-java]] {column}=String");
    let other_layout = "write default text, or with [[escaped-by]] '\\\\', [[as-csv]] or [[as-parquetfile]]; an existing \
                        target changes its layout only with [[delete-target-dir]] or [[full-refresh]], and one without \
                        quotes gets those of default text only if you remove it first";
    match kind {
        LossKind::Unrepresentable => ("could not be held, and became NULL", format!("{as_text} keeps them")),
        LossKind::ZeroDate => ("were zero dates, and were replaced", format!("{as_text} keeps them")),
        LossKind::DelimiterInValue => {
            ("hold a delimiter or quote that nothing protects, so a reader will cut them", other_layout.to_owned())
        }
        LossKind::QuoteInValue => {
            ("start with a quote that nothing protects, so a reader of CSV will misread them", other_layout.to_owned())
        }
        LossKind::NullMarkerInValue => (
            "are spelled as NULL is, so they will read back as NULL",
            "write the files with another marker, as in [[null-string]] '\\\\N' [[null-non-string]] '\\\\N'; an existing \
             target takes it only with [[delete-target-dir]] or [[full-refresh]]"
                .to_owned(),
        ),
        LossKind::TimeCutToMillis => ("are cut to milliseconds", format!("use [[types]] native, or {as_text}")),
        LossKind::ClockChange => (
            "fall in an hour that the time zone skips or repeats, so they may read back an hour off",
            "use [[time-zone]] UTC".to_owned(),
        ),
        LossKind::HiveDelimitersChanged => {
            ("had line breaks or \\001 dropped or replaced, as was asked", "[[as-parquetfile]] keeps them".to_owned())
        }
        LossKind::RoundedToColumn => {
            ("are rounded to the type that the table has", "give the table's column a type that holds them".to_owned())
        }
        LossKind::JulianInHive => (
            "are before 1582-10-15, so Hive will show them some days off, though Spark will not",
            format!("use a text or Avro table, or {as_text}"),
        ),
        LossKind::SeparatorInKey => (
            "hold `_`, which also joins the parts of the row key, so two rows may get the same key",
            "replace it in a [[transform]]".to_owned(),
        ),
        LossKind::KeyOnlyRow => (
            "are the keys of rows that have no other value, which HBase cannot hold",
            "-D sqoop.hbase.add.row.key=true keeps them".to_owned(),
        ),
        LossKind::SharedRowKey => (
            "are the row key of another row too, which they overwrite",
            "name columns that tell the rows apart with [[hbase-row-key]]".to_owned(),
        ),
        LossKind::RoundedToFloat => {
            ("were rounded to a float, as was asked", "without [[map-column-java]] they are exact".to_owned())
        }
        _ => ("do not arrive exactly", "see the manual's table of losses".to_owned()),
    }
}

/// `remedy`, and then the way to accept the loss.
pub fn or_allow(remedy: &str, kind: LossKind) -> String {
    format!("{remedy}; or accept that, and count it, with [[allow-loss]] {}", kind.name())
}

impl LossCounter {
    pub fn new(allowed: Vec<LossKind>, key: Vec<String>) -> Self {
        Self { allowed, key, counts: Mutex::default() }
    }

    pub fn allowed(&self) -> &[LossKind] {
        &self.allowed
    }

    /// `batch` holds the rows as they were before the losses.
    pub fn record(&self, losses: Losses, batch: &RecordBatch) -> Result<()> {
        if let Some(fatal) =
            losses.0.iter().filter(|loss| !self.allowed.contains(&loss.kind)).min_by_key(|loss| loss.first_row)
        {
            return Err(self.failure(fatal, batch));
        }
        for loss in losses.0 {
            let column = batch.schema_ref().field(loss.column).name().clone();
            *self.counts.locked().entry((column, loss.kind)).or_default() += loss.count;
        }
        Ok(())
    }

    /// The same rules, with nothing counted.
    pub fn afresh(&self) -> Self {
        Self::new(self.allowed.clone(), self.key.clone())
    }

    pub fn counts(&self) -> Vec<Count> {
        self.counts.locked().clone().into_iter().collect()
    }

    pub fn add(&self, counts: &[Count]) {
        let mut all = self.counts.locked();
        counts.iter().for_each(|(what, count)| *all.entry(what.clone()).or_default() += count);
    }

    /// Notes a relation that was allowed to hide rows.
    pub fn note_row_security(&self, relation: &Relation) {
        if relation.row_security == RowSecurity::MayHideRows {
            self.note_limited_table(if let db::Origin::Table { name, .. } = &relation.origin {
                name
            } else {
                "[[query]]"
            });
        }
    }

    pub fn note_limited_table(&self, name: &str) {
        self.add(&[((name.to_owned(), LossKind::RowSecurity), 1)]);
    }

    /// For a server's warnings that may stand for changed values. It does not say in which column.
    pub fn record_warnings(&self, count: u64, first: &str) -> Result<()> {
        let kind = LossKind::ServerWarning;
        if !self.allowed.contains(&kind) {
            return Err(Error::data(
                format!(
                    "the server gave {count} warning(s), so it may have cut or replaced a value; the first: {first}"
                ),
                or_allow("change the SQL so that it gives none", kind),
            ));
        }
        log::warn!("the server gave {count} warning(s) while it read; the first: {first}");
        self.add(&[((String::new(), kind), count)]);
        Ok(())
    }

    pub fn warnings(&self) -> Vec<Warning> {
        let warning = |((column, kind), &count): (&(String, LossKind), &u64)| {
            if *kind == LossKind::RowSecurity {
                // Nobody can count the rows that it hides.
                let message = format!(
                    "`{column}` has row security, or reads a table that has, so it gave only the rows that the \
                     policies allow; an account with BYPASSRLS reads all"
                );
                return Warning { kind: kind.name(), column: column.clone(), count: 1, message };
            }
            if *kind == LossKind::ServerWarning {
                let message =
                    format!("the server gave {count} warning(s), each perhaps of a value that it cut or replaced");
                return Warning { kind: kind.name(), column: column.clone(), count, message };
            }
            let (what, remedy) = explain(*kind, column);
            let message = format!("column `{column}`: {count} value(s) {what}; {remedy}");
            Warning { kind: kind.name(), column: column.clone(), count, message }
        };
        self.counts.locked().iter().map(warning).collect()
    }

    fn failure(&self, loss: &Loss, batch: &RecordBatch) -> Error {
        let column = batch.schema_ref().field(loss.column).name();
        let place = format!("column `{column}`{}", self.name_row(batch, loss));
        let error = match &loss.detail {
            Some(detail) => Error::data(
                format!("{place}: {detail}"),
                format!(
                    "{}, or make them NULL, and count them, with [[on-unrepresentable]] null",
                    way_to_keep(batch.schema_ref().field(loss.column))
                ),
            ),
            None => {
                let (what, remedy) = explain(loss.kind, column);
                Error::data(format!("{place}: values such as this one {what}"), or_allow(&remedy, loss.kind))
            }
        };
        error.of_column(column)
    }

    /// By its key if that is read, and otherwise by its first other values.
    fn name_row(&self, batch: &RecordBatch, loss: &Loss) -> String {
        let schema = batch.schema_ref();
        let key: Option<Vec<_>> = self.key.iter().map(|name| schema.index_of(name).ok()).collect();
        let others = || (0..batch.num_columns()).filter(|&column| column != loss.column).take(3).collect();
        let is_usable = |key: &Vec<usize>| key.iter().any(|&column| batch.column(column).is_valid(loss.first_row));
        let term =
            |column: usize| format!("{} = {}", schema.field(column).name(), show(batch.column(column), loss.first_row));
        let terms: Vec<_> = key.filter(is_usable).unwrap_or_else(others).into_iter().map(term).collect();
        if terms.is_empty() { String::new() } else { format!(", in the row where {}", terms.join(" and ")) }
    }
}
