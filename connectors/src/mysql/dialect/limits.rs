//! InnoDB's limits on the width of a key and of a row, in a table whose characters take four bytes.

use crate::db::write::{NewColumn, name_and_numbers};

const KEY_BYTES: u32 = 3072;
const ROW_BYTES: u32 = 65_535;
/// No column takes more, other than a string of a declared length.
const OTHER_BYTES: u32 = 32;

/// The width of a column of strings.
struct Width {
    is_binary: bool,
    /// `None` if it has no declared length, and is stored outside the row.
    bytes: Option<u32>,
}

fn width(column: &NewColumn<'_>) -> Option<Width> {
    let (name, sizes) = name_and_numbers(&column.sql_type);
    let length = sizes.first().copied();
    let (is_binary, bytes) = match name.split(' ').next()? {
        "char" | "varchar" => (false, length.map(|length| length.saturating_mul(4))),
        "binary" | "varbinary" => (true, length),
        name if name.ends_with("text") => (false, None),
        name if name.ends_with("blob") => (true, None),
        _ => return None,
    };
    Some(Width { is_binary, bytes })
}

/// Gives each string of the key a length. Those that have none, or too great a one, share the room that the rest leave.
pub fn fit_key(columns: &mut [NewColumn<'_>]) {
    let (mut strings, mut room) = (Vec::new(), KEY_BYTES);
    for column in columns.iter_mut().filter(|column| column.is_key) {
        // A key cannot be NULL.
        column.sql_type.truncate(column.sql_type.trim_end_matches(" NULL").len());
        match width(column) {
            Some(width) => strings.push((width, column)),
            None => room = room.saturating_sub(OTHER_BYTES),
        }
    }
    strings.sort_by_key(|(width, _)| width.bytes.unwrap_or(u32::MAX));
    for (left, (width, column)) in (1..=strings.len() as u32).rev().zip(strings) {
        let share = room / left;
        room -= width.bytes.map_or(share, |bytes| bytes.min(share));
        if width.bytes.is_none_or(|bytes| bytes > share) {
            column.sql_type =
                if width.is_binary { format!("varbinary({share})") } else { format!("varchar({})", share / 4) };
        }
    }
}

/// Moves the widest strings out of the row until it fits.
pub fn fit_row(columns: &mut [NewColumn<'_>]) {
    let declared = |column: &NewColumn<'_>| u64::from(width(column).and_then(|width| width.bytes).unwrap_or(0));
    let mut bytes: u64 = columns.iter().map(|column| declared(column) + u64::from(OTHER_BYTES)).sum();
    let mut movable: Vec<_> = columns.iter_mut().filter(|column| !column.is_key && declared(column) > 0).collect();
    movable.sort_by_key(|column| declared(column));
    while bytes > ROW_BYTES.into()
        && let Some(widest) = movable.pop()
    {
        bytes -= declared(widest);
        widest.sql_type =
            if width(widest).is_some_and(|width| width.is_binary) { "longblob" } else { "longtext" }.to_owned();
    }
}
