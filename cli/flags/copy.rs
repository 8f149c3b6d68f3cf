//! The flags of `copy`, and the side that each is for.

use super::{Flag, Group, connection, export, flag, import, increments, warehouse};
use crate::tool::Tool::Copy;

pub const LOGIN: Group = Group {
    title: "The first database of a copy",
    tools: &[Copy],
    flags: &[
        connection::CONNECTION.lend("username"),
        connection::CONNECTION.lend("password-file"),
        connection::CONNECTION.lend("password-alias"),
        connection::CONNECTION.lend("P"),
        connection::CONNECTION.lend("password"),
        connection::CONNECTION.lend("connection-param-file"),
        connection::CONNECTION.lend("schema"),
    ],
};

pub const TARGET: Group = Group {
    title: "A target that has rows",
    tools: &[Copy],
    flags: &[
        flag("append", "", "add to them; --merge-key replaces those that have the same key"),
        flag("replace", "", "replace them, once the new ones are complete"),
    ],
};

pub const TO_DATABASE: Group = Group {
    title: "Copying to a database",
    tools: &[Copy],
    flags: &[
        flag("to-table", "NAME", "perhaps as SCHEMA.NAME; it is created if it is missing [the source's name]"),
        flag("to-username", "NAME", "the target's account"),
        flag("to-password-file", "PATH", "its password; without this flag, SQARROW_TO_PASSWORD is used"),
        export::WRITING.lend("replace-where"),
        export::WRITING.lend("delete-missing"),
        export::WRITING.lend("allow-empty"),
        export::WRITING.lend("commit-every"),
        export::WRITING.lend("atomic"),
        export::WRITING.lend("no-direct"),
        export::WRITING.lend("max-errors"),
        export::WRITING.lend("reject-dir"),
    ],
};

pub const TO_FILES: Group = Group {
    title: "Copying to files",
    tools: &[Copy],
    flags: &[
        Flag {
            about: "parquet, avro, csv, jsonl, arrow, text or sequencefile [by the name's ending, else parquet; for -, arrow]",
            ..import::FILES.lend("format")
        },
        import::FILES.lend("types"),
        import::FILES.lend("compress"),
        import::FILES.lend("compression-codec"),
        import::FILES.lend("max-file-size"),
        import::TARGET.lend("partition-by"),
        import::TARGET.lend("overwrite-partitions"),
    ],
};

pub const TO_HIVE: Group = Group {
    title: "Copying to Hive",
    tools: &[Copy],
    flags: &[warehouse::HIVE_IMPORT.lend("external-table-dir"), warehouse::HIVE_IMPORT.lend("map-column-hive")],
};

/// What a flag of `copy` concerns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Run,
    /// The source if it is a database, and otherwise the target.
    FirstDatabase,
    FromDatabase,
    FromFiles,
    FromHive,
    ToDatabase,
    ToFiles,
    ToHive,
    EitherHive,
}

pub fn scope(flag: &Flag) -> Scope {
    let groups = [
        (Scope::FirstDatabase, &LOGIN),
        (Scope::FromDatabase, &import::ROWS),
        (Scope::FromDatabase, &import::READING),
        (Scope::FromDatabase, &increments::INCREMENTS),
        (Scope::FromDatabase, &connection::AFTER_DASHES),
        (Scope::FromFiles, &export::TEXT),
        (Scope::FromHive, &warehouse::HIVE_EXPORT),
        (Scope::ToDatabase, &TO_DATABASE),
        (Scope::ToFiles, &TO_FILES),
        (Scope::ToFiles, &import::TEXT),
        (Scope::ToHive, &TO_HIVE),
        (Scope::EitherHive, &warehouse::HIVE_ACCESS),
    ];
    match flag.name {
        "map-type" | "merge-key" => Scope::Run,
        "table" | "columns" | "epoch-unit" => Scope::FirstDatabase,
        "direct" => Scope::ToDatabase,
        "compress" | "boolean-true-string" | "boolean-false-string" => Scope::ToFiles,
        _ => groups.into_iter().find(|(_, group)| group.has(flag)).map_or(Scope::Run, |(scope, _)| scope),
    }
}
