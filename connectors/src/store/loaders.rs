//! The names that loaders give to what they write: Sqoop, Hadoop, Hive, Spark, Impala, Trino, DuckDB, Arrow, Dask and
//! sqarrow itself. A replace removes nothing else.

const TABLE_FORMATS: [&str; 12] =
    ["parquet", "parq", "pq", "avro", "orc", "rc", "seq", "csv", "tsv", "arrow", "arrows", "feather"];
/// People keep much else under these, so the rest of the name must be a loader's.
const GENERAL_FORMATS: [&str; 7] = ["txt", "json", "jsonl", "ndjson", "dat", "tbl", "ipc"];
/// Codecs, and the marks of a file that is still being written.
const SUFFIXES: [&str; 19] = [
    "gz",
    "gzip",
    "bz2",
    "snappy",
    "deflate",
    "zlib",
    "zst",
    "zstd",
    "lz4",
    "lz4raw",
    "lz4hadoop",
    "lzo",
    "lzo_deflate",
    "xz",
    "br",
    "index",
    "_copying_",
    "inprogress",
    "tmp",
];
const WORDS: [&str; 8] = ["part", "data", "m", "r", "copy", "tid", "rejected", "flumedata"];
const FLINK_WORDS: [&str; 3] = ["part", "task", "file"];
const MARKERS: [&str; 9] = [
    "_SUCCESS",
    "_DONE",
    "_metadata",
    "_common_metadata",
    "_schema.avsc",
    "_reasons.jsonl",
    ".pig_schema",
    ".pig_header",
    ".DS_Store",
];
const MARKER_STARTS: [&str; 5] = ["_started_", "_committed_", "_tmp.", "_sqarrow_", ".nfs"];
/// Sqoop keeps large objects in `_lob`, and writes Parquet with Kite, which has the last three.
const SCRATCH_DIRECTORIES: [&str; 7] =
    ["_temporary", "_logs", "_impala_insert_staging", "_lob", ".metadata", ".signals", ".temp"];
const SCRATCH_DIRECTORY_STARTS: [&str; 8] =
    ["_tmp.", "_task_tmp.", "_SCRATCH", "_DYN", "__magic", ".hive-staging", ".spark-staging", ".distcp.tmp"];
const DATA_DIRECTORIES: [&str; 3] = ["HIVE_UNION_SUBDIR_", "HIVE_DEFAULT_LIST_BUCKETING_DIR_NAME", "-ext-1"];

#[derive(Debug, PartialEq, Eq)]
pub enum FileKind {
    /// A marker or a checksum, which has no rows.
    Marker,
    /// One of a loader's numbered files.
    Part,
    /// A table's file that someone named. Those of one data set have one format, and the same words around their numbers.
    Named(String),
    /// It may hold rows, or anything else.
    Unclear,
    Foreign,
}

/// Whether a loader keeps its unfinished work or its own notes in a directory of this name.
pub fn is_scratch_directory(name: &str) -> bool {
    SCRATCH_DIRECTORIES.contains(&name) || SCRATCH_DIRECTORY_STARTS.iter().any(|start| name.starts_with(start))
}

/// Whether a loader would put `name` straight into `directory`. People and editors have scratch directories too.
pub fn belongs_in(directory: &str, name: &str) -> bool {
    let starts: &[&str] = match directory {
        "_logs" => &["history", "skip"],
        "_lob" => &["large_obj_"],
        ".metadata" => &["descriptor.properties", "schema.avsc", "schemas", "partition-format"],
        ".temp" => &["job_", "attempt_"],
        _ => return true,
    };
    starts.iter().any(|start| name.trim_start_matches('.').starts_with(start))
}

/// The format that a file's extensions name.
pub fn format_of(name: &str) -> Option<&'static str> {
    let known = |extension: &str| {
        TABLE_FORMATS.into_iter().chain(GENERAL_FORMATS).find(|format| format.eq_ignore_ascii_case(extension))
    };
    name.split('.')
        .skip(1)
        .find_map(known)
        .map(|format| if matches!(format, "parq" | "pq") { "parquet" } else { format })
}

/// Whether Hive keeps some of a table's rows in a directory of this name, though it is no partition.
pub fn is_data_directory(name: &str) -> bool {
    DATA_DIRECTORIES.iter().any(|start| name.starts_with(start))
}

pub fn file_kind(name: &str, bytes: u64) -> FileKind {
    let is_marker = MARKERS.contains(&name)
        || MARKER_STARTS.iter().any(|start| name.starts_with(start))
        || (name.starts_with('.') && name.ends_with(".crc"))
        || (bytes == 0 && (name.starts_with(['.', '_']) || name.ends_with("_$folder$")));
    if is_marker {
        return FileKind::Marker;
    }
    let name = name.to_lowercase();
    let (mut stem, mut is_table, mut is_general) = (name.trim_end_matches('.'), false, false);
    while let Some((rest, extension)) = stem.rsplit_once('.') {
        match extension {
            _ if TABLE_FORMATS.contains(&extension) => is_table = true,
            _ if GENERAL_FORMATS.contains(&extension) => is_general = true,
            _ if SUFFIXES.contains(&extension) => {}
            _ if is_table || is_general || is_task_file(extension) => break,
            _ if is_number(extension) && !extension.chars().all(char::is_alphabetic) => break,
            _ => return FileKind::Foreign,
        }
        stem = rest;
    }
    let tokens: Vec<_> = stem.split(|c: char| !c.is_alphanumeric()).filter(|token| !token.is_empty()).collect();
    // Outside a UUID, `face` and `added` are words.
    let is_word = |token: &&str| !is_number(token) || (tokens.len() < 5 && token.chars().all(char::is_alphabetic));
    let words: Vec<_> = tokens.iter().copied().filter(is_word).collect();
    let is_numbered = words.len() < tokens.len();
    let has_loaders_words = words.iter().all(|word| WORDS.contains(word)) || words == FLINK_WORDS;
    if is_task_file(stem)
        || (is_query_file(stem) && !stem.contains('.'))
        || (has_loaders_words && (is_table || (is_numbered && !words.is_empty())))
    {
        FileKind::Part
    } else if name.starts_with('.') {
        FileKind::Foreign
    } else if is_table {
        FileKind::Named(format!("{} {}", words.join(" "), format_of(&name).unwrap_or_default()))
    } else {
        FileKind::Unclear
    }
}

/// The id that a job gives to all its files: Spark's UUID, Arrow's or Impala's run of hex digits, or Trino's query.
pub fn job_of(name: &str) -> Option<String> {
    let tokens: Vec<_> = name.split(['-', '_', '.']).collect();
    if let [day, time, query, server, ..] = tokens[..]
        && digits(day, 8)
        && is_query_file(name)
    {
        return Some([day, time, query, server].concat());
    }
    let is_hex = |token: &str| token.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_uuid =
        |parts: &&[&str]| parts.iter().zip([8, 4, 4, 4, 12]).all(|(part, size)| part.len() == size && is_hex(part));
    let long = tokens.iter().find(|token| token.len() >= 16 && is_hex(token));
    tokens.windows(5).find(is_uuid).map(<[_]>::concat).or(long.map(|token| (*token).to_owned()))
}

/// Hive's `000000_0`, and Trino's `20250131_020000_00001_abcde_...`.
pub fn is_query_file(name: &str) -> bool {
    match name.split('.').next().unwrap_or(name).split('_').collect::<Vec<_>>()[..] {
        // Tasks count from zero, and a date such as `202401` or `010124` has as many digits.
        [task, attempt, ref rest @ ..] if task.len() == 6 => {
            let is_early = task.starts_with("00") || (task.starts_with('0') && matches!(rest, [] | ["copy", _]));
            is_early && digits(task, 6) && digits(attempt, 1)
        }
        [day, time, query, _, ..] => digits(day, 8) && digits(time, 6) && digits(query, 5),
        _ => false,
    }
}

fn digits(text: &str, at_least: usize) -> bool {
    text.len() >= at_least && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A counter, a time, or a piece of a UUID.
fn is_number(token: &str) -> bool {
    let is_hex = token.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_time =
        token.trim_end_matches('z').split_once('t').is_some_and(|(day, time)| digits(day, 8) && digits(time, 4));
    digits(token, 1) || (is_hex && token.len() >= 4) || is_time
}

/// Hadoop's `NAME-m-00000` and `NAME-r-00000`.
pub fn is_task_file(stem: &str) -> bool {
    let is_task = |rest: &str| rest.get(..5).is_some_and(|number| digits(number, 5));
    ["-m-", "-r-"].iter().any(|kind| stem.rsplit_once(kind).is_some_and(|(_, rest)| is_task(rest)))
}
