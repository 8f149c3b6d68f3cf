//! The record class's source: `Record.java`, with its markers filled in.

use crate::files::class_name;
use crate::files::jar::Class;
use crate::state::manifest;
use crate::{Enclose, TextLayout};

const TEMPLATE: &str = include_str!("Record.java");

pub fn of(class: &Class) -> String {
    let (package, name) = class_name::split(&class.name);
    let list =
        |item: &dyn Fn(&manifest::Column) -> String| class.columns.iter().map(item).collect::<Vec<_>>().join(", ");
    let kind = |column: &manifest::Column| format!("Kind__.{}", format!("{:?}", column.java_kind()).to_uppercase());
    let accessors: Vec<_> = class.columns.iter().enumerate().map(|(index, column)| accessors(index, column)).collect();
    // The name goes first, since a column may have that marker in its own.
    TEMPLATE
        .replace("Record__", name)
        .replace("/*PACKAGE*/", &package.map(|package| format!("package {package};")).unwrap_or_default())
        .replace("/*NAMES*/", &list(&|column| literal(&column.name)))
        .replace("/*KINDS*/", &list(&kind))
        .replace("/*LAYOUT*/", &layout(&class.text))
        .replace("/*ACCESSORS*/", &accessors.join("\n\n"))
}

fn accessors(index: usize, column: &manifest::Column) -> String {
    let (name, class) = (&column.name, column.java_kind().class());
    format!(
        "    public {class} get_{name}() {{ return ({class}) values[{index}]; }}\n    \
         public void set_{name}({class} value) {{ values[{index}] = value; }}"
    )
}

fn layout(text: &TextLayout) -> String {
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
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ b' '..=b'~') if !b"\"\\*".contains(&byte) => char::from(byte).to_string(),
        Ok(byte) => format!("\\{byte:03o}"),
        Err(_) => format!("\\u{unit:04x}"),
    };
    format!("\"{}\"", text.encode_utf16().map(spell).collect::<String>())
}
