//! The flags of increments, merges, saved jobs and checks.

use super::{Group, flag};
use crate::tool::Tool::*;

pub const INCREMENTS: Group = Group {
    title: "Increments",
    tools: &[Import, Copy],
    flags: &[
        flag("incremental", "append|lastmodified", "take only the rows that are new, or new and changed"),
        flag("check-column", "NAME", "the number or time that tells them"),
        flag("last-value", "VALUE", "start here, or with `none` at the first row [the target's cursor]"),
        flag("lookback", "SPAN", "read this much again, as 2h or 5000 [1h or 100000, if open transactions are hidden]"),
        flag("merge-key", "A,B", "a new row replaces the target's row that has its key"),
        flag("detect-deletes", "", "in a merge, also remove the rows that have left the source"),
        flag("full-refresh", "", "take all rows, and replace the target's data and its cursor together"),
        flag("trust-cursor", "", "do not check the rows behind the cursor, and so miss what has changed there"),
    ],
};

pub const VALIDATION: Group = Group {
    title: "Validation",
    tools: &[Import, ImportAllTables, Export, Copy],
    flags: &[
        flag("validate", "", "count the source's rows, and read the target's back"),
        flag("validation-threshold", "N|N%", "how far the counts may differ, or Sqoop's class for not at all [0]"),
        flag("validation-failurehandler", "abort|log", "or Sqoop's class for either [abort]"),
        flag("validator", "CLASS", "accepted for Sqoop's RowCountValidator"),
    ],
};

pub const MERGE: Group = Group {
    title: "What to merge",
    tools: &[Merge],
    flags: &[
        flag("new-data", "PATH", "the records that win"),
        flag("onto", "PATH", "the older records"),
        flag("target-dir", "PATH", "the directory to write"),
        flag("merge-key", "A,B", "the columns that pair the records"),
        flag("allow-loss", "repeated_key", "keep only the last of an input's records that share a key [as sqoop, so]"),
        flag("columns", "A,B", "the names of the fields of text that has no manifest [c1, c2 and so on]"),
        flag("as-csv", "", "text that has no manifest is CSV with a header"),
        flag("delete-target-dir", "", "replace the target, once the new files are complete"),
        flag("compression-codec", "NAME", "as in an import [the manifest's]"),
        flag("memory-limit", "SIZE", "for rows in flight and the sort of their keys [1G]"),
        flag("report", "FILE", "write the run's figures to a local file, as JSON"),
        flag("jar-file", "FILE", "from `codegen`: the columns of text or SequenceFiles that have no manifest"),
        flag("class-name", "NAME", "the class that the jar must have"),
        flag("time-zone", "ZONE", "of the files that the jar describes [UTC; as sqoop, the process's]"),
    ],
};

const AS_IMPORTED: &str = "as the import had it";

pub const VERIFY: Group = Group {
    title: "What to compare",
    tools: &[Verify],
    flags: &[
        flag("table", "NAME", "the source"),
        flag("query", "SQL", "the source").short('e'),
        flag("target-dir", "PATH", "the files"),
        flag("key", "A,B", "the columns that pair the rows [the primary key, else all]"),
        flag("columns", "A,B", AS_IMPORTED),
        flag("where", "SQL", AS_IMPORTED),
        flag("split-by", "SQL", AS_IMPORTED),
        flag("map-column-java", "A=TYPE,..", AS_IMPORTED),
        flag("map-type", "NAME=TYPE,..", AS_IMPORTED),
        flag("on-unrepresentable", "fail|null", AS_IMPORTED),
        flag("allow-loss", "KIND,..", AS_IMPORTED),
        flag("types", "native|sqoop|hive", "for files that have no manifest"),
        flag("as-csv", "", "text that has no manifest is CSV with a header"),
        flag("time-zone", "ZONE", "for files that have no manifest"),
        flag("consistent", "", "insist on one snapshot, even if one connection must then read all"),
        flag("num-mappers", "N", "connections that read rows [4]").short('m'),
        flag("memory-limit", "SIZE", "for rows in flight and the sort of their hashes [1G]"),
        flag("report", "FILE", "write the counts to a local file, as JSON"),
    ],
};

pub const JOB: Group = Group {
    title: "Saved jobs",
    tools: &[Job],
    flags: &[
        flag("create", "NAME", "save the tool and the flags that follow `--`"),
        flag("exec", "NAME", "run it; flags that follow `--` override its own for this run"),
        flag("list", "", "print the names"),
        flag("show", "NAME", "print its settings and its last value"),
        flag("delete", "NAME", "remove it"),
        flag("import", "FILE", "create a job from the output of Sqoop's `job --show`; `-` is standard input"),
        flag("meta-connect", "URL", "a PostgreSQL, MySQL or SQLite store [sqlite:~/.sqarrow/jobs.db]"),
        flag("meta-username", "NAME", "the store's account"),
        flag("meta-password", "TEXT", "its password; without this flag, SQARROW_META_PASSWORD is used"),
    ],
};

pub const CURSOR: Group = Group {
    title: "Cursors",
    tools: &[Cursor],
    flags: &[
        flag("hive-table", "NAME", "the target, in place of a directory's PATH; perhaps as DATABASE.NAME"),
        flag("hive-database", "NAME", "[default]"),
        flag("hive-metastore", "URI,..", "thrift://HOST:PORT, tried in order [those of hive-site.xml]"),
        flag("hive-home", "DIR", "where conf/hive-site.xml is [HIVE_HOME]"),
        flag("forget", "ID", "remove the cursor whose id starts so, and keep its rows"),
        flag("move", "ID", "give it the value or the server that the next two flags name"),
        flag("last-value", "VALUE", "the next run starts here, or with `none` at the first row"),
        flag("connect", "URL", "the source has this address now; it is not connected to"),
    ],
};
