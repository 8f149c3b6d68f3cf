//! The name of a table's record class, which `codegen` and a SequenceFile's header must agree on.

use sqarrow_formats::names;

use crate::{Error, Output, Result};

/// What no class may be called, and the names that the generated source needs for other things.
const TAKEN: &str =
    "_ var yield record sealed permits java Writable BytesWritable Kind__ Layout__ Binary__ FineTime__ Text__";

/// The full name. `table` is absent for a query.
pub fn of(output: &Output, table: Option<&str>) -> Result<String> {
    let (package, simple) = match &output.record_name {
        Some(name) => {
            let (package, simple) = split(name);
            check("[[class-name]]", name, package.is_none_or(is_package) && is_identifier(simple))?;
            (package, simple.to_owned())
        }
        None => {
            let package = output.package_name.as_deref();
            check("[[package-name]]", package.unwrap_or_default(), package.is_none_or(is_package))?;
            (package, table.map_or("QueryResult".to_owned(), names::legal))
        }
    };
    let is_taken = names::is_java_word(&simple) || TAKEN.split(' ').any(|taken| taken == simple);
    let package = package.map(|package| format!("{package}.")).unwrap_or_default();
    Ok(format!("{package}{}{simple}", if is_taken { "_" } else { "" }))
}

/// Its package, and its simple name.
pub fn split(name: &str) -> (Option<&str>, &str) {
    name.rsplit_once('.').map_or((None, name), |(package, simple)| (Some(package), simple))
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c))
}

fn is_package(name: &str) -> bool {
    name.split('.').all(|part| is_identifier(part) && !names::is_java_word(part))
}

fn check(flag: &str, name: &str, is_valid: bool) -> Result<()> {
    let help = "use ASCII letters, digits and `_`, with dots between the parts and none of Java's keywords";
    if is_valid { Ok(()) } else { Err(Error::new(format!("{flag} cannot be `{name}`"), help)) }
}
