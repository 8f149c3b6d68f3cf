//! The flags of `import` and `import-all-tables`.

use super::{Group, flag, harmless};
use crate::tool::Tool::{self, *};

const IMPORTS: &[Tool] = &[Import, ImportAllTables, ImportMainframe];

pub const ROWS: Group = Group {
    title: "What to read",
    tools: &[Import, Copy],
    flags: &[
        flag("table", "NAME", "a table or view, perhaps as SCHEMA.NAME"),
        flag("columns", "A,B", "only these columns, in this order"),
        flag("where", "SQL", "only the table's rows that meet this"),
        flag("query", "SQL", "a SELECT; it is split only if its WHERE has $CONDITIONS").short('e'),
        flag("split-by", "SQL", "the column or expression whose ranges are read side by side"),
        flag("boundary-query", "SQL", "gives the least and the greatest key; rows outside them are left out"),
        flag("map-column-java", "A=TYPE,..", "read columns as String, Integer, Long, Float, Double or Boolean"),
    ],
};

pub const DATA_SET: Group = Group {
    title: "The data set",
    tools: &[ImportMainframe],
    flags: &[
        flag("dataset", "NAME", "its full name"),
        flag("datasettype", "p|s|g", "partitioned, sequential, or the latest of a generation data group [p]"),
        flag("as-binary-records", "", "transfer records as they are, and not as text"),
        flag("record-length", "N", "of binary records, if the server does not give it"),
        harmless("tape", "BOOLEAN", "a data set on tape is fetched like any other"),
    ],
};

pub const TARGET: Group = Group {
    title: "The target",
    tools: &[Import, ImportMainframe],
    flags: &[
        flag("target-dir", "PATH", "the directory to write"),
        flag("partition-by", "A,B", "write Hive's A=1/B=x/ directories"),
        flag("overwrite-partitions", "", "replace only the partitions that this run writes"),
    ],
};

pub const ALL_TABLES: Group = Group {
    title: "Which tables",
    tools: &[ImportAllTables],
    flags: &[flag("exclude-tables", "A,B", "leave these out")],
};

pub const READING: Group = Group {
    title: "Reading",
    tools: &[Import, ImportAllTables, Copy],
    flags: &[
        flag("split-strategy", "auto|even", "equal numbers of rows, or Sqoop's equal ranges [auto; as sqoop, even]"),
        flag("split-limit", "N", "the widest an even range may be, in seconds for dates and times"),
        flag("autoreset-to-one-mapper", "", "read a table with no key as one split, as auto always does"),
        flag("consistent", "", "insist on one snapshot, even if one connection must then read all"),
        flag(
            "map-type",
            "NAME=TYPE,..",
            "read a column, or all of a source type, exactly as another: numeric=decimal(18,4)",
        ),
        flag("on-unrepresentable", "fail|null", "for a value that its column's form cannot hold [fail]"),
        flag("direct", "", "reading is always in bulk; as sqoop, this keeps that mode's NULL and booleans"),
        harmless("direct-split-size", "BYTES", "files are cut by --max-file-size"),
        harmless("fetch-size", "N", "rows are streamed"),
        harmless("inline-lob-limit", "BYTES", "large values always stay in their records"),
    ],
};

pub const TRANSFORM: Group = Group {
    title: "SQL in flight",
    tools: &[Import, ImportMainframe, Export, Verify, Copy],
    flags: &[
        flag("transform", "SQL", "a query over the table `source`, run by sqarrow and not by the database"),
        flag("transform-file", "FILE", "the same, from a local file"),
        flag("lookup", "NAME=PATH", "a further table for it: files, or table:NAME in the same database; repeatable"),
    ],
};

pub const FILES: Group = Group {
    title: "Files",
    tools: IMPORTS,
    flags: &[
        flag("warehouse-dir", "PATH", "write each table to a directory of its name in this one"),
        flag("delete-target-dir", "", "replace the target, once the new files are complete"),
        flag("append", "", "add files to the target"),
        flag("format", "NAME", "parquet, avro, sequencefile, text, csv, jsonl or arrow [text]"),
        flag("as-parquetfile", "", "write Parquet"),
        flag("as-avrodatafile", "", "write Avro"),
        flag("as-sequencefile", "", "write SequenceFiles of the class that `codegen` makes"),
        flag("as-textfile", "", "write delimited text, as Sqoop does [the default]"),
        flag("as-csv", "", "write RFC 4180 CSV with a header"),
        flag("types", "native|sqoop|hive", "the forms of values in Parquet and Avro [native; as sqoop, sqoop]"),
        flag("compress", "", "gzip for text, deflate for Avro and SequenceFile, snappy for Parquet, zstd for Arrow")
            .short('z'),
        flag("compression-codec", "NAME", "snappy, zstd, gzip, deflate, bzip2, xz, lzop, none, or Hadoop's class"),
        flag("max-file-size", "SIZE", "start another file at about this size"),
        flag("class-name", "NAME", "the name of Avro's record, or of a SequenceFile's class [the table's]"),
        flag("package-name", "NAME", "the package of a SequenceFile's class, if it is named after the table"),
        flag("outdir", "DIR", "where the .avsc file of an Avro import is left [as sqoop, the working directory]"),
        harmless("temporary-rootdir", "PATH", "files are staged in or beside the target"),
    ],
};

pub const TEXT: Group = Group {
    title: "Delimited text",
    tools: &[Import, ImportAllTables, ImportMainframe, Merge, Verify, CreateHiveTable, Codegen, Copy],
    flags: &[
        flag("fields-terminated-by", "CHAR", "a character, or \\t, \\001, \\0x1f and the like [,]"),
        flag("lines-terminated-by", "CHAR", "the same, for records [\\n]"),
        flag("enclosed-by", "CHAR", "enclose every field"),
        flag("optionally-enclosed-by", "CHAR", "enclose fields that hold a delimiter"),
        flag("escaped-by", "CHAR", "escape the encloser, or without one the delimiters"),
        flag("mysql-delimiters", "", "comma, newline, backslash, and single quotes where needed"),
        flag("null-string", "TEXT", "NULL in columns of text, as a Java literal such as \\\\N [null]"),
        flag("null-non-string", "TEXT", "NULL in other columns [null]"),
        flag("hive-drop-import-delims", "", "drop \\n, \\r and \\001 from columns of text"),
        flag("hive-delims-replacement", "TEXT", "replace them"),
    ],
};

pub const JAVA: Group = Group {
    title: "Code generation",
    tools: &[Import, ImportAllTables, ImportMainframe, Export],
    flags: &[
        harmless("bindir", "DIR", "only `codegen` makes a Java class"),
        harmless("jar-file", "FILE", "no Java class is loaded; the catalog gives the columns"),
        harmless("escape-mapping-column-names", "BOOLEAN", "columns are mapped by their names in the database"),
        harmless("mapreduce-job-name", "NAME", "no MapReduce job runs"),
    ],
};

const NOT_PARSED: &str = "an import parses no text";

pub const INPUT_TEXT: Group = Group {
    title: "Parsing flags given to an import",
    tools: IMPORTS,
    flags: &[
        harmless("input-fields-terminated-by", "CHAR", NOT_PARSED),
        harmless("input-lines-terminated-by", "CHAR", NOT_PARSED),
        harmless("input-enclosed-by", "CHAR", NOT_PARSED),
        harmless("input-optionally-enclosed-by", "CHAR", NOT_PARSED),
        harmless("input-escaped-by", "CHAR", NOT_PARSED),
        harmless("input-null-string", "TEXT", NOT_PARSED),
        harmless("input-null-non-string", "TEXT", NOT_PARSED),
    ],
};
