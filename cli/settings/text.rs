//! The layout of delimited text.

use sqarrow_engine::{Enclose, Error, Result, TextLayout};

use crate::args::Args;
use crate::defaults::Defaults;
use crate::flags::properties;
use crate::literals::{delimiter, java_string};

/// RFC 4180 fixes what these would set.
const NOT_FOR_CSV: [&str; 5] =
    ["lines-terminated-by", "enclosed-by", "optionally-enclosed-by", "escaped-by", "mysql-delimiters"];
const OTHERS: [&str; 7] = [
    "fields-terminated-by",
    "null-string",
    "null-non-string",
    "hive-drop-import-delims",
    "hive-delims-replacement",
    "boolean-true-string",
    "boolean-false-string",
];
/// Of each pair, the second has no effect beside the first.
const OVERRULED: [(&str, &str); 7] = [
    ("enclosed-by", "optionally-enclosed-by"),
    ("input-enclosed-by", "input-optionally-enclosed-by"),
    ("mysql-delimiters", "fields-terminated-by"),
    ("mysql-delimiters", "lines-terminated-by"),
    ("mysql-delimiters", "enclosed-by"),
    ("mysql-delimiters", "optionally-enclosed-by"),
    ("mysql-delimiters", "escaped-by"),
];

/// The flags that choose a layout.
pub fn given(args: &Args) -> impl Iterator<Item = &'static str> {
    NOT_FOR_CSV.into_iter().chain(OTHERS).filter(|flag| args.has(flag))
}

/// Refuses the flags for text, or the parts of their values, that would be passed over.
pub fn check_effects(args: &Args, defaults: &Defaults) -> Result<()> {
    for (flag, value) in args.given().filter(|(flag, _)| flag.value == Some("CHAR")) {
        if !value.starts_with('\\') && value.chars().count() > 1 {
            let cause = format!("--{} takes one character, so only the first of `{value}` counts", flag.name);
            defaults.without_effect(cause, r"give one character, such as '|' or '\001'")?;
        }
    }
    for (winner, loser) in OVERRULED.into_iter().filter(|(winner, loser)| args.has(winner) && args.has(loser)) {
        defaults.without_effect(format!("--{loser} has no effect beside --{winner}"), "remove one")?;
    }
    Ok(())
}

pub fn character(args: &Args, flag: &'static str) -> Result<Option<char>> {
    args.parsed(flag, r#"one character, or \t, \n, \r, \b, \", \', \\, \0OCTAL or \0xHEX"#, delimiter)
}

/// Changes `layout` by the output flags.
pub fn layout(args: &Args, mut layout: TextLayout) -> Result<TextLayout> {
    if let Some(flag) = NOT_FOR_CSV.into_iter().find(|flag| layout.csv && args.has(flag)) {
        return Err(Error::new(
            format!("--{flag} does not go with CSV, whose quotes and line ends are fixed"),
            "remove it, or use --as-textfile",
        ));
    }
    let unless_none = |flag| character(args, flag).map(|given| given.filter(|&character| character != '\0'));
    layout.field_terminator = character(args, "fields-terminated-by")?.unwrap_or(layout.field_terminator);
    layout.line_terminator = character(args, "lines-terminated-by")?.unwrap_or(layout.line_terminator);
    layout.escape = unless_none("escaped-by")?.or(layout.escape);
    let always = unless_none("enclosed-by")?.map(Enclose::Always);
    layout.enclose = always.or(unless_none("optionally-enclosed-by")?.map(Enclose::WhenNeeded)).or(layout.enclose);
    if args.has("mysql-delimiters") {
        (layout.field_terminator, layout.line_terminator) = (',', '\n');
        (layout.escape, layout.enclose) = (Some('\\'), Some(Enclose::WhenNeeded('\'')));
    }
    layout.null_string = args.get("null-string").map_or(layout.null_string, java_string);
    layout.null_non_string = args.get("null-non-string").map_or(layout.null_non_string, java_string);
    layout.true_string = args.string("boolean-true-string").unwrap_or(layout.true_string);
    layout.false_string = args.string("boolean-false-string").unwrap_or(layout.false_string);
    let replaces = args.one_of(&["hive-drop-import-delims", "hive-delims-replacement"])?;
    layout.hive_replacement = replaces.and_then(|flag| args.get(flag)).map(java_string);
    layout.decimal_exponents = args.boolean_property(properties::PLAIN_DECIMALS)? == Some(false);
    check_distinct(&layout)?;
    Ok(layout)
}

pub fn check_distinct(layout: &TextLayout) -> Result<()> {
    let marks = [layout.escape, layout.enclose.map(Enclose::character)];
    let clashes = |delimiter: char| marks.contains(&Some(delimiter));
    if layout.field_terminator == layout.line_terminator
        || clashes(layout.field_terminator)
        || clashes(layout.line_terminator)
    {
        return Err(Error::new(
            "one character has two roles among the terminators, the encloser and the escape, so no reader could tell them apart",
            "give --fields-terminated-by and --lines-terminated-by characters of their own",
        ));
    }
    Ok(())
}
