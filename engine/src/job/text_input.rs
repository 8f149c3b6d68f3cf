//! How text is read.

use serde::{Deserialize, Serialize};
use sqarrow_formats::text::csv::evidence::GivenMarks;

use crate::{Enclose, TextLayout};

/// How text is to be read. What is left unset comes from the manifest, or else is Sqoop's default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TextInput {
    /// RFC 4180, with a header.
    pub csv: bool,
    pub field_terminator: Option<char>,
    pub line_terminator: Option<char>,
    pub enclose: Option<Enclose>,
    pub escape: Option<char>,
    /// What stands before a quote inside quotes: a backslash, as Spark writes, or another quote. Without `csv`, the
    /// text is then CSV with no header.
    pub quote_escape: Option<char>,
    pub null_string: Option<String>,
    pub null_non_string: Option<String>,
    /// A label of the WHATWG Encoding Standard, such as `windows-1252`. UTF-8 if unset.
    pub encoding: Option<String>,
    /// `strftime` patterns, tried in order before ISO 8601.
    pub date_formats: Vec<String>,
    pub decimal_separator: Option<char>,
    /// A point or a comma. Only for `csv`.
    pub thousands_separator: Option<char>,
    /// Whether bytes are escaped as DuckDB does it, or else are hex. Only for `csv`, whose values otherwise must show it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escaped_bytes: Option<bool>,
    /// Lines to pass over at the top of each file.
    pub skip_lines: u64,
    /// As in Sqoop, missing fields are NULL, and a blank line is a row of them.
    pub allow_short_rows: bool,
}

impl TextInput {
    pub(crate) fn given_marks(&self) -> GivenMarks {
        GivenMarks {
            decimal: self.decimal_separator,
            thousands: self.thousands_separator,
            field_terminator: self.field_terminator,
        }
    }

    pub(crate) fn of(layout: &TextLayout) -> Self {
        Self {
            csv: layout.csv,
            field_terminator: Some(layout.field_terminator),
            line_terminator: Some(layout.line_terminator),
            enclose: layout.enclose,
            escape: layout.escape,
            null_string: Some(layout.null_string.clone()),
            null_non_string: Some(layout.null_non_string.clone()),
            ..Self::default()
        }
    }
}
