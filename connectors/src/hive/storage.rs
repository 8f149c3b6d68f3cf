//! How a table's files are laid out, as its SerDe's settings say.

use std::collections::BTreeMap;

use sqarrow_formats::Format;
use sqarrow_formats::text::Layout as TextLayout;

use super::{Container, Storage, Table, types};
use crate::Error;

const NULL_FORMAT: &str = "serialization.null.format";
pub const HEADER_LINES: &str = "skip.header.line.count";
pub const ENCODING: &str = "serialization.encoding";

/// The table's properties win over its SerDe's.
pub fn settings(table: &Table, storage: &Storage) -> BTreeMap<String, String> {
    storage.settings().into_iter().chain(table.parameters()).collect()
}

/// Refuses a table that another engine only keeps in the Metastore. Hive would find no rows in it, or dead ones.
pub fn check_provider(table: &Table, name: &super::Name) -> crate::Result<()> {
    const AS_HIVE_STORES: [&str; 4] = ["hive", "parquet", "orc", "avro"];
    let parameters = table.parameters();
    let providers = ["spark.sql.sources.provider", "table_type"].into_iter().filter_map(|key| parameters.get(key));
    match providers.map(|provider| provider.to_lowercase()).find(|provider| !AS_HIVE_STORES.contains(&&**provider)) {
        Some(provider) if !parameters.contains_key("storage_handler") => Err(Error::new(format!(
            "{name} has the provider `{provider}`, so the Metastore does not say which rows it has"
        ))
        .help("have the table's own engine copy its rows to or from a plain table, and name that")),
        _ => Ok(()),
    }
}

/// The format of a table's or a partition's files, or why only Hive can read them.
pub fn readable(table: &Table, storage: &Storage) -> Result<Format, String> {
    let settings = settings(table, storage);
    let is = |name: &str, usual: &str| settings.get(name).is_none_or(|value| value.eq_ignore_ascii_case(usual));
    match storage.container() {
        _ if table.is_view() => Err("it is a view".to_owned()),
        _ if !is("transactional", "false") => Err("it is transactional".to_owned()),
        _ if settings.contains_key("storage_handler") || settings.contains_key("table_type") => {
            Err("it has a storage handler".to_owned())
        }
        None => Err(format!("its SerDe is {}", storage.serde_name())),
        Some(Container::Parquet) if !is("parquet.column.index.access", "false") => {
            Err("its columns are found by position".to_owned())
        }
        Some(Container::Parquet) => Ok(Format::Parquet),
        Some(Container::Avro) => Ok(Format::Avro),
        Some(Container::Text) => {
            let unusual = [
                "timestamp.formats",
                "serialization.last.column.takes.rest",
                "hive.serialization.decode.binary.as.base64",
            ];
            let unusual =
                unusual
                    .into_iter()
                    .find(|name| settings.contains_key(*name))
                    .or((!is("skip.footer.line.count", "0")).then_some("a footer"));
            unusual.map_or(Ok(()), |name| Err(format!("it has {name}")))?;
            if let Some(nested) = storage.columns().iter().find(|column| types::parse(&column.hive_type).is_none()) {
                return Err(format!("it is text, with the column `{}` of type {}", nested.name, nested.hive_type));
            }
            layout(&settings).map(Format::Text).ok_or("its delimiters are not ASCII".to_owned())
        }
    }
}

/// The same, for writing.
pub fn writable(table: &Table) -> Result<Format, String> {
    let (storage, format) = (table.storage(), readable(table, &table.storage())?);
    let settings = settings(table, &storage);
    let differs = |name: &str, usual: &str| settings.get(name).is_some_and(|value| !value.eq_ignore_ascii_case(usual));
    match format {
        _ if storage.is_bucketed() => Err("it is bucketed".to_owned()),
        Format::Avro if settings.keys().any(|name| name.starts_with("avro.schema.")) => {
            Err("it has an Avro schema of its own".to_owned())
        }
        Format::Text(_) if differs(HEADER_LINES, "0") || differs(ENCODING, "UTF-8") => {
            Err("it has a header, or is not UTF-8".to_owned())
        }
        format => Ok(format),
    }
}

fn layout(settings: &BTreeMap<String, String>) -> Option<TextLayout> {
    // A number is a character's code.
    let character = |text: &String| {
        text.parse::<i8>().map_or(text.chars().next(), |code| Some(char::from(code as u8))).filter(char::is_ascii)
    };
    let mut layout = TextLayout::hive();
    layout.field_terminator =
        settings.get("field.delim").or(settings.get("serialization.format")).map_or(Some('\x01'), character)?;
    layout.escape = settings.get("escape.delim").map(|text| character(text).unwrap_or('\\'));
    layout.escaped_line_breaks = layout.escape.is_some()
        && settings.get("serialization.escape.crlf").is_some_and(|on| on.eq_ignore_ascii_case("true"));
    layout.null_string = settings.get(NULL_FORMAT).cloned().unwrap_or(layout.null_string);
    layout.null_non_string.clone_from(&layout.null_string);
    Some(layout)
}

/// What to write to a table that has the layout `table`, where the flags ask for `asked`.
pub fn written_layout(table: TextLayout, asked: &TextLayout) -> TextLayout {
    // Sqoop's own NULL and binary values stay, unless the table says something of its own.
    let is_plain = table.escape.is_none() && table.null_string == TextLayout::hive().null_string;
    let mut layout = if is_plain && !asked.hive { asked.clone() } else { table.clone() };
    (layout.field_terminator, layout.line_terminator, layout.enclose, layout.escape) =
        (table.field_terminator, '\n', None, table.escape);
    layout.hive_replacement.clone_from(&asked.hive_replacement);
    layout
}

/// The container, and the SerDe's settings, of a new table. It fails for a format that is not one of Hive's.
pub fn of_format(format: &Format) -> crate::Result<(Container, BTreeMap<String, String>)> {
    let layout = match format {
        Format::Parquet => return Ok((Container::Parquet, BTreeMap::new())),
        Format::Avro => return Ok((Container::Avro, BTreeMap::new())),
        Format::Text(layout) => layout,
        other => {
            let cause = format!("[[format]] {} does not go with Hive", other.name());
            return Err(Error::new(cause).help("use [[as-parquetfile]], [[as-avrodatafile]] or text"));
        }
    };
    let to_text = |character: char| {
        if character.is_ascii_digit() { (character as u8).to_string() } else { character.to_string() }
    };
    let mut settings = vec![
        ("field.delim", to_text(layout.field_terminator)),
        ("serialization.format", to_text(layout.field_terminator)),
    ];
    if layout.hive {
        settings.extend(layout.escape.map(|escape| ("escape.delim", to_text(escape))));
        settings.extend(layout.escaped_line_breaks.then(|| ("serialization.escape.crlf", "true".to_owned())));
        settings.extend(
            (layout.null_string != TextLayout::hive().null_string).then(|| (NULL_FORMAT, layout.null_string.clone())),
        );
    }
    Ok((Container::Text, settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()))
}
