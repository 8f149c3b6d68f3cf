//! Checks of what a Parquet file says of itself, before the library allocates or recurses on its word.

use parquet::errors::ParquetError;
use thrift::protocol::{TCompactInputProtocol, TInputProtocol, TType};

use crate::{Error, MAX_COLUMNS, ReadAt, Result};

const MAX_FOOTER_BYTES: u32 = 512 << 20;
/// A list takes two levels.
const MAX_NESTING: usize = 64;
/// A page up to this size is believed.
const PLAUSIBLE_PAGE_BYTES: i64 = 16 << 20;

/// A footer that cannot be parsed is left for the library to complain of.
pub fn check_schema(file: &dyn ReadAt) -> Result<()> {
    let end = file.size().saturating_sub(8);
    let Some(length) =
        file.read_at(end, 8)?.strip_suffix(b"PAR1").and_then(|bytes| bytes.try_into().ok()).map(u32::from_le_bytes)
    else {
        return Ok(());
    };
    if length > MAX_FOOTER_BYTES || u64::from(length) > end {
        return Err(Error::Unsupported(format!(
            "its footer claims {length} bytes, which is more than the file or 512 MiB"
        )));
    }
    let footer = file.read_at(end - u64::from(length), length as usize)?;
    let (mut open, mut columns) = (Vec::new(), 0);
    for children in child_counts(&mut TCompactInputProtocol::new(&footer[..])).unwrap_or_default() {
        open.last_mut().into_iter().for_each(|left: &mut i32| *left -= 1);
        match children {
            1.. => open.push(children),
            _ => columns += 1,
        }
        if open.len() > MAX_NESTING {
            return Err(Error::Unsupported(format!(
                "its columns nest deeper than {MAX_NESTING} levels, which is the limit"
            )));
        }
        if columns.max(children.max(0) as usize) > MAX_COLUMNS {
            return Err(Error::TooManyColumns);
        }
        while open.pop_if(|left| *left == 0).is_some() {}
    }
    if is_encrypted(&mut TCompactInputProtocol::new(&footer[..])).unwrap_or(false) {
        return Err(Error::not_read("encrypted Parquet"));
    }
    Ok(())
}

/// A footer that is left in plain text names the columns' algorithm in its field 8.
fn is_encrypted(input: &mut dyn TInputProtocol) -> thrift::Result<bool> {
    input.read_struct_begin()?;
    seek(input, 8)
}

/// Field 5 of each element of the footer's field 2, which lists the schema depth first.
fn child_counts(input: &mut dyn TInputProtocol) -> thrift::Result<Vec<i32>> {
    let mut counts = Vec::new();
    input.read_struct_begin()?;
    if seek(input, 2)? {
        for _ in 0..input.read_list_begin()?.size {
            input.read_struct_begin()?;
            let has_children = seek(input, 5)?;
            counts.push(if has_children { input.read_i32()? } else { 0 });
            if has_children {
                seek(input, -1)?;
            }
            input.read_struct_end()?;
        }
    }
    Ok(counts)
}

/// Passes over a struct's fields up to the value of this one, or else to the end.
fn seek(input: &mut dyn TInputProtocol, id: i16) -> thrift::Result<bool> {
    loop {
        match input.read_field_begin()? {
            field if field.field_type == TType::Stop => return Ok(false),
            field if field.id == Some(id) => return Ok(true),
            field => input.skip(field.field_type)?,
        }
    }
}

/// `header` is where a page starts. `ratio` is the most that the file's codecs can compress.
pub fn check_page(header: &[u8], ratio: i64) -> Result<(), ParquetError> {
    let input = &mut TCompactInputProtocol::new(header);
    let mut sizes = || {
        input.read_struct_begin()?;
        let mut size = |id| Ok::<_, thrift::Error>(if seek(input, id)? { i64::from(input.read_i32()?) } else { 0 });
        let (is_dictionary, plain, compressed) = (size(1)? == 2, size(2)?, size(3)?);
        let has_entries = is_dictionary && seek(input, 7)? && input.read_struct_begin().is_ok() && seek(input, 1)?;
        Ok::<_, thrift::Error>((plain, compressed, if has_entries { i64::from(input.read_i32()?) } else { 0 }))
    };
    match sizes() {
        Ok((plain, compressed, _)) if plain > PLAUSIBLE_PAGE_BYTES.max(compressed * ratio) => {
            Err(ParquetError::General(format!("a page of {compressed} bytes claims to hold {plain}")))
        }
        Ok((plain, _, entries)) if entries > 8 * plain + 1 => {
            Err(ParquetError::General(format!("a dictionary of {plain} bytes claims {entries} entries")))
        }
        _ => Ok(()),
    }
}
