//! The files that a run writes.

use serde::{Deserialize, Serialize};

use crate::{Codec, Error, Format, Result, TextLayout, Types};

/// The format and layout of the files to write.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Output {
    pub format: Format,
    /// The format's default if unset: Snappy for Parquet, and none for the others.
    pub codec: Option<Codec>,
    pub types: Types,
    /// Under [`Types::Sqoop`], write decimals as decimals and not as text.
    pub sqoop_logical_decimals: bool,
    /// The name of Avro's record, or of a SequenceFile's class. The table's if unset.
    pub record_name: Option<String>,
    /// The package of a class that is named after its table.
    pub package_name: Option<String>,
    /// File names start with it.
    pub basename: String,
    pub partition_by: Vec<String>,
    pub max_file_bytes: Option<u64>,
    pub if_exists: IfExists,
    /// Write `_SUCCESS`.
    pub success_marker: bool,
}

impl Default for Output {
    fn default() -> Self {
        Self {
            format: Format::Text(TextLayout::lossless()),
            codec: None,
            types: Types::Native,
            sqoop_logical_decimals: false,
            record_name: None,
            package_name: None,
            basename: "part".to_owned(),
            partition_by: Vec::new(),
            max_file_bytes: None,
            if_exists: IfExists::Fail,
            success_marker: true,
        }
    }
}

impl Output {
    /// For one file of this name. Readers know the codec of text by the name's ending, so that decides it.
    #[doc(hidden)]
    pub fn for_file(self, name: &str) -> Result<Self> {
        match (self.format.codec_of_file_name(name), self.codec) {
            (Some(named), Some(asked)) if named != asked => Err(Error::new(
                format!("the codec is {asked}, and the ending of {name} says {named}"),
                format!("end the name with {}", self.format.ending(asked)),
            )),
            (named, asked) => Ok(Self { codec: named.or(asked), ..self }),
        }
    }
}

/// What to do with a target that is already there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum IfExists {
    Fail,
    Replace,
    Append,
    /// Replace only the partitions that this run writes.
    ReplacePartitions,
}
