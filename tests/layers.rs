//! Imports point one way. This reads the sources, and needs no server.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// A crate's top-level modules, from the top layer down. A module may use only those of the layers below its own.
type Layers = &'static [&'static str];

const ENGINE: Layers = &[
    "tools",
    "cluster",
    "ends",
    "source sink",
    "pipeline",
    "files transform",
    "state",
    "values",
    "runtime",
    "job",
    "error",
    "report setting",
];

const CONNECTORS: Layers = &[
    "fuzz hive hbase",
    "thrift",
    "registry",
    "postgres mysql sqlite oracle sqlserver trino mainframe",
    "odbc",
    "db",
    "store",
    "cancel security",
    "error names secret",
];

/// The text of each file, by its path in the crate.
type Sources = BTreeMap<String, String>;

fn read(crate_name: &str) -> Sources {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(crate_name).join("src");
    let (mut sources, mut pending) = (Sources::new(), vec![root.clone()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|ending| ending == "rs") && !path.ends_with("tests.rs") {
            let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
            sources.insert(name, fs::read_to_string(&path).unwrap());
        }
    }
    sources
}

/// The words and signs of a file, without its comments and its unit tests.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    for mut rest in text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines().map(str::trim) {
        while let Some(first) = rest.chars().next().filter(|_| !rest.starts_with("//")) {
            let length = match first {
                ':' if rest.starts_with("::") => 2,
                _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
                _ => first.len_utf8(),
            };
            tokens.push(&rest[..length]);
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// The first segment of the path, or of each path in the braces, with which `tokens` begin.
fn heads<'a>(tokens: &[&'a str]) -> Vec<&'a str> {
    if tokens.first() != Some(&"{") {
        return tokens.iter().copied().take(1).collect();
    }
    let (mut heads, mut depth) = (Vec::new(), 0);
    for pair in tokens.windows(2) {
        depth += i32::from(pair[0] == "{") - i32::from(pair[0] == "}");
        match (depth, pair[0]) {
            (0, _) => break,
            (1, "{" | ",") if pair[1] != "}" => heads.push(pair[1]),
            _ => {}
        }
    }
    heads
}

/// The names that a file takes from the crate's root, by `crate::` or by enough of `super::`.
fn names_from_root<'a>(path: &str, text: &'a str) -> Vec<&'a str> {
    let (tokens, depth) = (tokens(text), path.trim_end_matches("/mod.rs").split('/').count());
    let prefixes = [vec!["crate", "::"], ["super", "::"].repeat(depth)];
    let after = |start: usize| prefixes.iter().find_map(|prefix| tokens[start..].strip_prefix(&prefix[..]));
    (0..tokens.len()).filter_map(after).flat_map(heads).collect()
}

fn faults(sources: &Sources, layers: Layers) -> BTreeSet<String> {
    let layer = |module: &str| layers.iter().position(|layer| layer.split(' ').any(|name| name == module));
    // A name that `lib.rs` exports belongs to the module that its path starts with.
    let (root, mut homes, mut home) = (tokens(&sources["lib.rs"]), BTreeMap::new(), None);
    for three in root.windows(3) {
        match *three {
            [_, ";", _] => home = None,
            ["use" | "{" | ",", module, "::"] if layer(module).is_some() => home = Some(module),
            [_, name, "," | "}" | ";"] => homes.extend(home.map(|home| (name, home))),
            _ => {}
        }
    }
    let mut faults = BTreeSet::new();
    for (path, text) in sources.iter().filter(|(path, _)| *path != "lib.rs") {
        let module = path.split(['/', '.']).next().unwrap();
        let Some(own) = layer(module) else {
            faults.insert(format!("`{module}` is in no layer"));
            continue;
        };
        for name in names_from_root(path, text) {
            let used = homes.get(name).copied().unwrap_or(name);
            if used != module && layer(used).is_some_and(|other| other <= own) {
                faults.insert(format!("{path} uses `{used}`"));
            }
        }
    }
    faults
}

#[test]
fn imports_point_down() {
    assert_eq!(faults(&read("engine"), ENGINE), BTreeSet::new());
    assert_eq!(faults(&read("connectors"), CONNECTORS), BTreeSet::new());
}

#[test]
fn an_import_that_points_up_or_sideways_is_found_however_it_is_written() {
    for (crate_name, layers, path, text, fault) in [
        ("engine", ENGINE, "pipeline/new.rs", "use crate::sink::FileSink;", "pipeline/new.rs uses `sink`"),
        ("engine", ENGINE, "sink/new.rs", "use crate::{job::{a, b}, source::c};", "sink/new.rs uses `source`"),
        ("engine", ENGINE, "state/new.rs", "fn f(_: super::super::ends::X) {}", "state/new.rs uses `ends`"),
        ("engine", ENGINE, "job/new.rs", "use crate::{Error, Batches};", "job/new.rs uses `tools`"),
        ("engine", ENGINE, "job/new.rs", "use crate::JobStore;", "job/new.rs uses `state`"),
        ("engine", ENGINE, "new.rs", "", "`new` is in no layer"),
        ("connectors", CONNECTORS, "db/new.rs", "use crate::postgres::X;", "db/new.rs uses `postgres`"),
    ] {
        let mut sources = read(crate_name);
        sources.retain(|path, _| path == "lib.rs");
        sources.insert(path.into(), text.into());
        assert_eq!(Vec::from_iter(faults(&sources, layers)), [fault]);
    }
}
