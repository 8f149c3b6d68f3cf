//! The traits that a file format implements, and the plain data that crosses them.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Schema, SchemaRef};
use bytes::Bytes;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::{Batches, Codec, Encoder, LossKind, ReadAt, Result};

/// A file format: how its files are named, recognised, written and read.
pub trait FileFormat: Send + Sync {
    /// Its name in manifests, messages and settings.
    fn name(&self) -> &'static str;

    /// The endings of its files' names, without that of a codec. The first is the one that is written.
    fn endings(&self) -> &'static [&'static str];

    fn capabilities(&self) -> Capabilities;

    /// Whether the file is of this format. Text may start with any magic, so that alone is not enough.
    fn recognises(&self, file: &Input) -> Result<bool>;

    /// The names under which these columns are stored, no two alike.
    fn stored_names(&self, names: &[&str], types: Types) -> Vec<String>;

    /// Converts a native column to the form in which it is stored. A type that has no form fails, even with no rows.
    fn store(
        &self,
        array: &ArrayRef,
        source: &SourceColumn,
        options: &StoreOptions,
        note: &mut Note,
    ) -> Result<ArrayRef>;

    /// Starts a file of stored columns. A codec that the format lacks fails here.
    fn encoder(&self, options: &WriteOptions<'_>) -> Result<Box<dyn Encoder>>;

    fn reader(&self, file: &Input) -> Result<Reader>;

    /// What works out the columns of files that have names for them, but no types.
    fn inference(&self) -> Option<Box<dyn SchemaInference>> {
        None
    }
}

/// What a format can hold, and how it is compressed.
#[derive(Debug, Clone, Copy)]
pub struct Capabilities {
    /// Whether a column is found by its name, and not by its position.
    pub names_columns: bool,
    /// Whether an array is stored as a list, and not as its text.
    pub holds_lists: bool,
    /// Whether a duration is stored as one.
    pub holds_durations: bool,
    /// Whether a decimal can be NaN, and a date or a timestamp infinite.
    pub holds_non_finite: bool,
    /// Whether its values are stored otherwise under each of the [`Types`].
    pub follows_types: bool,
    /// Whether a file is text, which is compressed as a whole and then has the codec's ending too.
    pub is_text: bool,
    /// The codec if none is asked for.
    pub default_codec: Codec,
    /// The codec if compression is asked for, and none is named.
    pub usual_codec: Codec,
}

/// The family of forms that values take in Parquet and Avro.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Types {
    /// Real decimals, dates, microsecond timestamps and lists.
    Native,
    /// Sqoop's: decimals as text, and dates and times as milliseconds.
    Sqoop,
    /// Native types, in the physical forms that Hive 2 and 3 and Impala read.
    Hive,
}

/// What is known of a column from its source, beyond its Arrow type.
#[derive(Debug, Clone)]
pub struct SourceColumn {
    pub name: String,
    /// A code of `java.sql.Types`.
    pub jdbc_type: i32,
    /// Whether its strings are numbers that have no exact Arrow form.
    pub is_number_as_text: bool,
    /// Whether its strings are JSON.
    pub is_json: bool,
    /// Whether NULL in it is written as that of strings is.
    pub is_string: bool,
    /// For Hive's `char` or `varchar`, that word and the length.
    pub bound: Option<(String, usize)>,
}

/// The settings that decide a value's stored form.
#[derive(Clone)]
pub struct StoreOptions {
    pub types: Types,
    /// Under [`Types::Sqoop`], whether decimals are decimals and not text.
    pub logical_decimals: bool,
    /// The zone of times that are stored with no offset.
    pub zone: TimeZone,
}

/// Notes a loss at a row of the array at hand.
pub type Note<'a> = dyn FnMut(LossKind, usize, Option<String>) + 'a;

/// The settings of one file that is written.
pub struct WriteOptions<'a> {
    /// The columns as they are stored.
    pub schema: &'a SchemaRef,
    /// One for each of them.
    pub sources: Vec<SourceColumn>,
    pub store: &'a StoreOptions,
    pub codec: Codec,
    /// The table that the rows come from. A query has none.
    pub table: Option<&'a str>,
    /// The name that the user gives to a record.
    pub record_name: Option<&'a str>,
    /// The full name of a record's Java class.
    pub class: &'a str,
    /// The file's name, if the user has chosen it.
    pub file_name: Option<&'a str>,
    /// The memory that rows may take before they are written.
    pub buffer_bytes: usize,
    /// Whether cores are idle, so that it pays to encode columns side by side.
    pub parallel: bool,
    /// Whether the rows come from other such files, which for delimited text are whole records.
    pub is_copying: bool,
}

/// A file that is to be read.
#[derive(Clone)]
pub struct Input {
    pub bytes: Arc<dyn ReadAt>,
    /// Its first [`Input::HEAD_BYTES`], or all that it has.
    pub head: Bytes,
    /// In lower case.
    pub name: String,
}

impl Input {
    pub const HEAD_BYTES: usize = 16;

    /// Its last eight bytes, or all that it has.
    pub fn tail(&self) -> Result<Bytes> {
        Ok(self.bytes.read_at(self.bytes.size().saturating_sub(8), 8)?)
    }
}

/// The way in which a file is read.
pub enum Reader {
    Typed(Arc<dyn TypedFile>),
    /// As the records of a Java class, whose fields the caller must know.
    JavaRecords,
    /// As delimited text, whose layout the caller must know.
    Delimited,
}

/// An open file that gives batches of named columns. Its methods may block.
pub trait TypedFile: Send + Sync {
    /// The columns as their writer meant them, if the file says.
    fn schema(&self) -> Option<&SchemaRef>;

    fn read(&self, options: &ReadOptions<'_>) -> Result<Batches>;

    /// The number of rows, if that is known without decoding them.
    fn rows(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// What Sqoop and sqarrow record of a field's column in the file itself.
    fn notes(&self, _field: usize) -> Option<ColumnNotes> {
        None
    }

    fn quirks(&self) -> Quirks {
        Quirks::default()
    }
}

#[derive(Default)]
pub struct ReadOptions<'a> {
    /// The columns of a file that has no [schema](TypedFile::schema).
    pub schema: Option<&'a SchemaRef>,
    /// The only columns that are needed, in ascending order. A reader may give all.
    pub needed: Option<&'a [usize]>,
}

/// The habits of a file's writer that a reader must allow for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Quirks {
    /// A directory named `COLUMN=NULL` stands for NULL, as DuckDB has it.
    pub has_null_word_in_paths: bool,
    /// An instant may be a wall-clock time, as in Hive's Avro.
    pub instants_may_be_local: bool,
    /// Its [notes](TypedFile::notes) are enough to restore a column's name and type.
    pub has_reliable_notes: bool,
}

/// A column's name and type in its database.
#[derive(Debug, Clone)]
pub struct ColumnNotes {
    pub source_name: String,
    pub jdbc_type: i32,
}

/// Finds types that hold every value of several files, in memory that does not grow with their rows.
pub trait SchemaInference: Send {
    fn observe(&mut self, file: &Input) -> Result<()>;

    fn finish(self: Box<Self>) -> Schema;
}
