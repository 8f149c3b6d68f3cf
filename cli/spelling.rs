//! Shows the settings that the engine's messages name, such as `[[split-by]]`, as the flags that set them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;
use sqarrow_engine::spell_settings;

use crate::flags;

/// The fields of a report that hold messages. The others may hold users' text.
const MESSAGES: [&str; 5] = ["error", "help", "message", "caveats", "split_method"];

/// What `copy` has in the place of an import's and an export's flags.
const OF_COPY: [(&str, &str); 11] = [
    ("delete-target-dir", "--replace"),
    ("hive-overwrite", "--replace"),
    ("update-key", "--merge-key"),
    ("as-parquetfile", "--format parquet"),
    ("as-avrodatafile", "--format avro"),
    ("as-sequencefile", "--format sequencefile"),
    ("as-csv", "--format csv"),
    ("target-dir", "TO"),
    ("hive-table", "hive:DATABASE.TABLE"),
    ("create-table", "`copy`"),
    ("connect", "the URL"),
];

static IS_COPY: AtomicBool = AtomicBool::new(false);

pub fn use_flags_of_copy() {
    IS_COPY.store(true, Relaxed);
}

pub fn with_flags(message: &str) -> String {
    spell_settings(message, |name| match OF_COPY.into_iter().find(|(setting, _)| *setting == name) {
        Some((_, own)) if IS_COPY.load(Relaxed) => Some(own.to_owned()),
        _ if name == "num-mappers" => Some("-m".to_owned()),
        _ => flag_of(name).map(flags::Flag::spelling),
    })
}

pub fn with_flags_in_report(report: &mut Value, is_message: bool) {
    match report {
        Value::String(text) if is_message => *text = with_flags(text),
        Value::Array(items) => items.iter_mut().for_each(|item| with_flags_in_report(item, is_message)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, value)| with_flags_in_report(value, MESSAGES.contains(&name.as_str())))
        }
        _ => {}
    }
}

fn flag_of(setting: &str) -> Option<&'static flags::Flag> {
    flags::groups().flat_map(|group| group.flags).find(|flag| flag.name == setting)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn only_settings_become_flags() {
        assert_eq!(
            with_flags("[[[where]]] is not [[1]], [[nothing]] or [["),
            "[--where] is not [[1]], [[nothing]] or [["
        );
    }

    fn settings_in(path: &Path, found: &mut Vec<String>) {
        if path.is_dir() {
            return path.read_dir().unwrap().for_each(|entry| settings_in(&entry.unwrap().path(), found));
        }
        let source = std::fs::read_to_string(path).unwrap();
        let code = source.split("#[cfg(test)]").next().unwrap();
        // An array of arrays can look like a setting, but stands in no string.
        for literal in code.lines().filter(|line| line.contains(['"', '\\'])) {
            spell_settings(literal, |name| {
                found.push(name.to_owned());
                None
            });
        }
    }

    #[test]
    fn each_setting_that_a_message_names_has_a_flag() {
        let mut found = Vec::new();
        for sources in ["engine/src", "engine/sql/src", "connectors/src", "formats/src"] {
            settings_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join(sources), &mut found);
        }
        assert!(found.len() > 300);
        found.retain(|name| flag_of(name).is_none());
        assert_eq!(found, [""; 0]);
    }
}
