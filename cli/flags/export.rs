//! The flags of `export`.

use super::{Group, flag, harmless};
use crate::tool::Tool::{Copy, Export, Import, ImportAllTables};

pub const ROWS: Group = Group {
    title: "What to export",
    tools: &[Export],
    flags: &[
        flag("export-dir", "PATH", "a directory, a file, or a glob in quotes"),
        flag("table", "NAME", "the table to fill, perhaps as SCHEMA.NAME"),
        flag("call", "NAME", "a procedure to call for each record"),
        flag("columns", "A,B", "fill only these; they also name the first fields of text"),
        flag("create-table", "", "create the table from the files' schema, if it does not exist"),
    ],
};

pub const WRITING: Group = Group {
    title: "Writing",
    tools: &[Export],
    flags: &[
        flag("update-key", "A,B", "update the rows that have the same values in these columns"),
        flag("update-mode", "MODE", "updateonly, or allowinsert to insert the records that match none [updateonly]"),
        flag("delete-missing", "", "with an upsert, delete the rows whose keys the input lacks"),
        flag("replace", "", "make the table hold exactly the input"),
        flag("replace-where", "SQL", "do so for the rows that meet this condition, as all of the input must"),
        flag("allow-empty", "", "let an input with no rows delete the table's"),
        flag(
            "commit-every",
            "N",
            "commit whenever a connection has N rows, so that a failure leaves those [all at the end]",
        ),
        flag("atomic", "", "all or nothing, in one transaction on one connection"),
        flag("staging-table", "NAME", "all or nothing: load this empty table, then move its rows in one transaction"),
        flag("clear-staging-table", "", "empty it first"),
        flag("direct", "", "insert by COPY or LOAD DATA LOCAL [where the result is the same; as sqoop, never]"),
        flag("no-direct", "", "insert by prepared statements"),
        flag("batch", "", "send one-row statements in batches, in place of multi-row ones"),
        flag("max-errors", "N", "set aside up to this many bad records, and load the rest"),
        flag("reject-dir", "PATH", "where they go, with their reasons"),
        flag("map-column-java", "A=TYPE,..", "as the import had it, for SequenceFiles that have no manifest"),
        harmless("class-name", "NAME", "no Java class is generated"),
        harmless("package-name", "NAME", "no Java class is generated"),
        harmless("outdir", "DIR", "no Java class is generated"),
        harmless("fetch-size", "N", "no rows are fetched"),
        harmless("as-sequencefile", "", "a file's first bytes tell its format"),
    ],
};

pub const EPOCH: Group = Group {
    title: "Times that are stored as numbers",
    tools: &[Import, ImportAllTables, Export, Copy],
    flags: &[flag(
        "epoch-unit",
        "[COLUMN=]UNIT",
        "seconds, millis, micros or nanos, in an export's files or a SQLite source; repeatable",
    )],
};

pub const TEXT: Group = Group {
    title: "Reading text",
    tools: &[Export, Copy],
    flags: &[
        flag("input-csv", "", "CSV with a header; its separator, dates and numbers are worked out"),
        flag("input-fields-terminated-by", "CHAR", "[the manifest's, else a comma]"),
        flag("input-lines-terminated-by", "CHAR", "[the manifest's, else \\n or \\r\\n]"),
        flag("input-enclosed-by", "CHAR", "every field is enclosed"),
        flag("input-optionally-enclosed-by", "CHAR", "some are"),
        flag("input-escaped-by", "CHAR", "makes the next character part of the value"),
        flag(
            "input-quote-escape",
            "CHAR",
            "what escapes a quote inside quotes: a backslash as in Spark's CSV, or a quote",
        ),
        flag("input-null-string", "TEXT", "NULL in columns of text, as a Java literal [the manifest's, else null]"),
        flag("input-null-non-string", "TEXT", "NULL in other columns, where an empty field is NULL too"),
        flag("input-encoding", "NAME", "such as windows-1252, utf-16 or gbk [utf-8]"),
        flag("input-date-format", "PATTERN", "such as dd/MM/yyyy or %d.%m.%Y; repeatable [ISO 8601]"),
        flag("input-decimal-separator", "CHAR", "[a point]"),
        flag("input-thousands-separator", "CHAR", "a point or a comma, for CSV whose numbers do not show it"),
        flag("input-bytes", "NOTATION", "hex, or escaped as DuckDB does it, for CSV whose bytes do not show it"),
        flag("skip-lines", "N", "pass over this many lines at the top of each file"),
    ],
};

const STANDS_IN: &str = "stands in for its --input flag";

pub const OUTPUT_TEXT: Group = Group {
    title: "Output flags given to an export",
    tools: &[Export],
    flags: &[
        flag("fields-terminated-by", "CHAR", STANDS_IN),
        flag("lines-terminated-by", "CHAR", STANDS_IN),
        flag("enclosed-by", "CHAR", STANDS_IN),
        flag("optionally-enclosed-by", "CHAR", STANDS_IN),
        flag("escaped-by", "CHAR", STANDS_IN),
        flag("mysql-delimiters", "", "comma, newline, backslash, and single quotes where needed"),
        flag("null-string", "TEXT", "stands in for its --input flag; as sqoop it does not, and is warned of"),
        flag("null-non-string", "TEXT", "the same"),
    ],
};
