//! The paths that one of Hadoop's globs names.

use sqarrow_connectors::store::{Entry, Location};

use super::listing::is_hidden;
use crate::{Error, Result};

const MAX_ALTERNATIVES: usize = 10_000;

/// A path may come more than once.
pub async fn expand(glob: &Location) -> Result<Vec<(Location, Entry)>> {
    let mut found = Vec::new();
    for pattern in alternatives(glob.path())? {
        found.extend(matches(glob, &pattern).await?);
    }
    Ok(found)
}

/// Expands `{a,b}`, which Hadoop's globs have.
fn alternatives(pattern: &str) -> Result<Vec<String>> {
    let (mut pending, mut expanded) = (vec![pattern.to_owned()], Vec::new());
    while let Some(pattern) = pending.pop() {
        let braces = pattern.rfind('{').and_then(|open| Some((open, open + pattern[open..].find('}')?)));
        match braces {
            Some((open, close)) => pending.extend(
                pattern[open + 1..close]
                    .split(',')
                    .map(|choice| format!("{}{choice}{}", &pattern[..open], &pattern[close + 1..])),
            ),
            None => expanded.push(pattern),
        }
        if expanded.len() > MAX_ALTERNATIVES {
            return Err(Error::new("the glob has more than 10,000 alternatives", "use `*` in place of the braces"));
        }
    }
    Ok(expanded)
}

/// `anywhere` only names the store.
async fn matches(anywhere: &Location, pattern: &str) -> Result<Vec<(Location, Entry)>> {
    let mut candidates = vec![anywhere.root()];
    for name in pattern.split('/').filter(|name| !name.is_empty()) {
        let Some(glob) = glob::Pattern::new(&name.replace("[^", "[!")).ok().filter(|_| name.contains(['*', '?', '[']))
        else {
            candidates = candidates.iter().map(|parent| parent.join(name)).collect();
            continue;
        };
        for parent in std::mem::take(&mut candidates) {
            if parent.entry().await?.is_some_and(|entry| entry.is_dir) {
                let entries =
                    parent.list().await?.into_iter().filter(|entry| !is_hidden(entry) && glob.matches(&entry.name));
                candidates.extend(entries.map(|entry| parent.join(&entry.name)));
            }
        }
    }
    let mut found = Vec::new();
    for candidate in candidates {
        found.extend(candidate.entry().await?.map(|entry| (candidate, entry)));
    }
    Ok(found)
}
