//! The Java class that reads and writes a SequenceFile's records: `Record.java`, with its markers filled in.

use crate::text::{Enclose, Layout};

const TEMPLATE: &str = include_str!("Record.java");

/// The type of a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Long,
    Float,
    Double,
    Boolean,
    Decimal,
    String,
    Date,
    Time,
    Timestamp,
    Bytes,
}

impl Kind {
    /// As the generated source names it.
    fn class(self) -> String {
        match self {
            Self::Decimal => "java.math.BigDecimal".to_owned(),
            Self::Date | Self::Time | Self::Timestamp => format!("java.sql.{self:?}"),
            Self::Bytes => "BytesWritable".to_owned(),
            _ => format!("java.lang.{self:?}"),
        }
    }
}

/// The source of the class `name`, which has these fields and this layout of text.
pub fn source(package: Option<&str>, name: &str, fields: &[(&str, Kind)], text: &Layout) -> String {
    let names: Vec<_> = fields.iter().map(|(name, _)| literal(name)).collect();
    let kinds: Vec<_> =
        fields.iter().map(|(_, kind)| format!("Kind__.{}", format!("{kind:?}").to_uppercase())).collect();
    let accessors: Vec<_> =
        fields.iter().enumerate().map(|(index, &(name, kind))| accessors(index, name, kind)).collect();
    // The name goes first, since a column may have that marker in its own.
    TEMPLATE
        .replace("Record__", name)
        .replace("/*PACKAGE*/", &package.map(|package| format!("package {package};")).unwrap_or_default())
        .replace("/*NAMES*/", &names.join(", "))
        .replace("/*KINDS*/", &kinds.join(", "))
        .replace("/*LAYOUT*/", &layout(text))
        .replace("/*ACCESSORS*/", &accessors.join("\n\n"))
}

fn accessors(index: usize, name: &str, kind: Kind) -> String {
    let class = kind.class();
    format!(
        "    public {class} get_{name}() {{ return ({class}) values[{index}]; }}\n    \
         public void set_{name}({class} value) {{ values[{index}] = value; }}"
    )
}

fn layout(text: &Layout) -> String {
    let code = |character: Option<char>| character.map_or(0, u32::from);
    format!(
        "{}, {}, {}, {}, {}, {}, {}",
        u32::from(text.field_terminator),
        u32::from(text.line_terminator),
        code(text.enclose.map(Enclose::character)),
        matches!(text.enclose, Some(Enclose::Always(_))),
        code(text.escape),
        literal(&text.null_string),
        literal(&text.null_non_string),
    )
}

/// ASCII that holds no marker. Java undoes `\u` before it looks for quotes and line breaks, so those are in octal.
fn literal(text: &str) -> String {
    let to_text = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') if !b"\"\\*".contains(&byte) => char::from(byte).to_string(),
        Ok(byte) => format!("\\{byte:03o}"),
        Err(_) => format!("\\u{unit:04x}"),
    };
    format!("\"{}\"", text.encode_utf16().map(to_text).collect::<String>())
}
