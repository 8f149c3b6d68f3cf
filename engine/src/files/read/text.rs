//! Records of text as columns of strings.

use arrow::datatypes::Field;
use sqarrow_connectors::db::metadata;

pub use sqarrow_formats::text::fields::*;

use super::TextOptions;
use crate::LossKind;

/// For a string that most likely stands for something else: the loss of taking it as it is, the reason, and the remedy.
pub fn doubt(text: &str, options: &TextOptions) -> Option<(LossKind, &'static str, &'static str)> {
    match text.as_bytes() {
        b"\\N" if !options.has_given_null && options.manifest.is_none() => Some((
            LossKind::HiveNullMarker,
            "is how Hive and MySQL spell NULL",
            r"pass [[input-null-string]] '\\N' if it is NULL",
        )),
        [b'"', inner @ .., b'"'] if options.layout.passes_for_csv() && inner.contains(&b'\\') => Some((
            LossKind::QuoteInValue,
            "has quotes around it, which would be kept",
            r#"pass [[input-quote-escape]] '\\' if Spark wrote it, or [[input-optionally-enclosed-by]] '"' if its backslashes stand for themselves"#,
        )),
        [b'"', .., b'"'] if options.layout.passes_for_csv() => Some((
            LossKind::QuoteInValue,
            "has quotes around it, which would be kept",
            r#"pass [[input-optionally-enclosed-by]] '"' to take them off"#,
        )),
        _ => None,
    }
}

/// A field of CSV, which keeps the header's name and finds its table's `column`.
pub fn named_for(mut field: Field, column: Option<String>) -> Field {
    if let Some(column) = column {
        field.metadata_mut().insert(metadata::SOURCE_NAME.to_owned(), column);
    }
    field
}
