//! Whether Hive would read files rightly as those of a table that they were not written for.

use sqarrow_formats::Format;
use sqarrow_formats::text::Layout as TextLayout;

use super::{Column, Table, storage};

const INTEGERS: [&str; 4] = ["tinyint", "smallint", "int", "bigint"];

/// How `table` would misread text that is `written` for the table `wanted`, with the leeway that Sqoop's users need.
/// They make tables by hand, with names of their own and finer types than its `DOUBLE` and `STRING`.
pub fn difference_from_sqoops_text(
    table: &Table,
    own: &TextLayout,
    wanted: &Table,
    written: &TextLayout,
) -> Option<String> {
    let has_own_null = own.null_string != TextLayout::hive().null_string;
    if own.field_terminator != written.field_terminator
        || (own.escape.is_some() && own.escape != written.escape)
        || (has_own_null && own.null_string != written.null_string)
    {
        return Some("it has other delimiters, escapes or NULL".to_owned());
    }
    let (own, wanted) = (table.storage().columns(), wanted.storage().columns());
    let kind = |column: &Column| column.hive_type.split('(').next().unwrap_or_default().to_owned();
    let is_number = |kind: &str| INTEGERS.contains(&kind) || ["float", "double", "decimal"].contains(&kind);
    let holds = |(column, field): (&Column, &Column)| {
        let is_moved = column.name != field.name && own.iter().any(|other| other.name == field.name);
        !is_moved
            && match (kind(column).as_str(), kind(field).as_str()) {
                ("string" | "varchar" | "char", _) | ("date" | "timestamp", "string") => true,
                ("int" | "smallint" | "tinyint", "bigint") => false,
                (own, wanted) => own == wanted || (is_number(own) && is_number(wanted)),
            }
    };
    (!own.iter().zip(&wanted).all(holds))
        .then(|| format!("its columns are ({}), and theirs ({})", list(&own), list(&wanted)))
}

/// How `table` would misread files that are written for the table `wanted`.
pub fn difference(table: &Table, wanted: &Table) -> Option<String> {
    let format = match (storage::writable(table), storage::writable(wanted).ok()?) {
        (Err(obstacle), _) => return Some(obstacle),
        (Ok(format), wanted) if format.name() != wanted.name() => {
            return Some(format!("it is stored as {}", format.name()));
        }
        (Ok(Format::Text(layout)), Format::Text(wanted)) if layout != wanted => {
            return Some("it has other delimiters, escapes or NULL".to_owned());
        }
        (Ok(format), _) => format,
    };
    let rank = |column: &Column| INTEGERS.iter().position(|name| *name == column.hive_type);
    let holds = |column: &Column, wanted: &Column, is_text: bool| {
        let is_wider = rank(column).zip(rank(wanted)).is_some_and(|(own, wanted)| own >= wanted);
        let is_string = is_text && column.hive_type == "string" && wanted.hive_type != "binary";
        column.name == wanted.name && (column.hive_type == wanted.hive_type || is_wider || is_string)
    };
    let compare = |kind: &str, own: Vec<Column>, wanted: Vec<Column>, is_text: bool| {
        let fits =
            own.len() == wanted.len() && own.iter().zip(&wanted).all(|(own, wanted)| holds(own, wanted, is_text));
        (!fits).then(|| format!("its {kind} are ({}), and theirs ({})", list(&own), list(&wanted)))
    };
    compare("columns", table.storage().columns(), wanted.storage().columns(), matches!(format, Format::Text(_)))
        .or_else(|| compare("partition columns", table.partition_columns(), wanted.partition_columns(), true))
}

fn list(columns: &[Column]) -> String {
    columns.iter().map(|column| format!("{} {}", column.name, column.hive_type)).collect::<Vec<_>>().join(", ")
}
