//! The names under which files wait in staging.
//!
//! Many readers' globs enter hidden directories, so such a name has neither the start nor the extension of the real one.

const PREFIX: &str = ".staged-";

/// The path with its last name disguised. Markers and sqarrow's own files, which no glob for data matches, have none.
pub fn of_path(path: &str) -> Option<String> {
    let (directory, name) = path.rsplit_once('/')?;
    let is_data = name != "_SUCCESS" && !name.starts_with(".sqarrow-");
    is_data.then(|| format!("{directory}/{PREFIX}{}", name.replace('%', "%25").replace('.', "%2E")))
}

/// The real name behind a disguise. Any other name is its own.
pub fn real_name(name: String) -> String {
    match name.strip_prefix(PREFIX) {
        Some(rest) => rest.replace("%2E", ".").replace("%25", "%"),
        None => name,
    }
}
