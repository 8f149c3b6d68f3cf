//! An import's settings.

use sqarrow_engine::{
    Codec, ColumnType, Database, Error, Format, IfExists, Import, IncrementMode, OnUnrepresentable, Output, Result,
    Source, SplitStrategy, TextLayout, TypeMapping, Types,
};

use super::{A_SIZE, increments, text, warehouse};
use crate::args::Args;
use crate::defaults::Defaults;
use crate::flags::properties;
use crate::literals::size;
use crate::repeats::one_value_each;
use crate::tool::Tool;

const FOR_FILES: [&str; 11] = [
    "delete-target-dir",
    "overwrite-partitions",
    "format",
    "as-csv",
    "as-parquetfile",
    "as-avrodatafile",
    "as-sequencefile",
    "compress",
    "compression-codec",
    "max-file-size",
    "warehouse-dir",
];

pub fn source(args: &Args, defaults: &Defaults, job: &Import) -> Result<Source> {
    if args.tool == Tool::ImportMainframe {
        return Ok(Source::table(args.required("dataset")?));
    }
    let Some(flag) = args.one_of(&["table", "query"])? else {
        return Err(Error::new(
            format!("`{}` needs --table or --query", args.tool.name()),
            "name one; `sqarrow list-tables` shows the tables",
        ));
    };
    let text = args.required(flag)?.to_owned();
    if flag == "table" {
        return Ok(Source::Table { name: text, filter: args.string("where") });
    }
    if text.split_whitespace().next_back().is_some_and(|last| ["where", "and"].contains(&last.to_lowercase().as_str()))
    {
        log::warn!("the query ends where $CONDITIONS may have been; in single quotes, the shell leaves that alone");
    }
    let unsplit = "the same command as `sqarrow` reads it as one split";
    match () {
        () if args.has("where") => {
            Err(Error::new("--where does not apply to --query", "put the condition in the query"))
        }
        () if args.tool == Tool::Codegen => Ok(Source::Query(text)),
        () if !args.has("target-dir") && !args.has("hbase-table") && job.hive.is_none() => {
            Err(Error::new("--query needs --target-dir", "name the directory to write"))
        }
        () if defaults.strict_queries && !text.contains("$CONDITIONS") => Err(Error::new(
            "the query must contain '$CONDITIONS' in its WHERE clause",
            format!("add it, with single quotes around the query so that the shell leaves it alone; {unsplit}"),
        )),
        () if defaults.strict_queries && job.connections.get() > 1 && job.split_by.is_none() => Err(Error::new(
            "a query that is imported in parallel needs --split-by",
            format!("add it, or -m 1; {unsplit}"),
        )),
        () => Ok(Source::Query(text)),
    }
}

pub fn import(args: &Args, defaults: &Defaults, database: Database) -> Result<Import> {
    let mut job = Import::new(database);
    job.columns = args.list("columns");
    job.column_types = column_types(args).collect::<Result<_>>()?;
    one_value_each("--map-column-java", job.column_types.iter().map(|(column, to)| (column.as_str(), to)))?;
    job.type_mappings = args.all("map-type").map(TypeMapping::parse).collect::<Result<Vec<_>>>()?.concat();
    job.connections = args.number("num-mappers", "-m with a whole number from 1")?.unwrap_or(job.connections);
    job.split_strategy = split_strategy(args, defaults)?;
    job.split_by = args.string("split-by");
    job.boundary_query = args.string("boundary-query");
    job.consistent = args.has("consistent");
    job.transform = super::transform(args)?;
    let policies = [("fail", OnUnrepresentable::Fail), ("null", OnUnrepresentable::Null)];
    job.on_unrepresentable = args.choice("on-unrepresentable", &policies)?.unwrap_or(defaults.on_unrepresentable);
    job.allowed_losses = super::allowed_losses(args, defaults.import_losses)?;
    job.strict = args.has("strict");
    job.memory_limit = args.parsed("memory-limit", A_SIZE, size)?.unwrap_or(job.memory_limit);
    job.time_zone = super::time_zone(args, defaults);
    job.epoch_units = super::epoch_units(args)?;
    job.retries = super::retries(args)?.unwrap_or(job.retries);
    job.resume = args.has("resume");
    job.pace = super::pace(args)?;
    job.runner = super::runner(args)?;
    job.hive = warehouse::hive_import(args, defaults)?;
    job.increment = increments::increment(args, defaults)?;
    job.validation = increments::validation(args, defaults)?;
    job.output = output(args, defaults)?;
    if job
        .increment
        .as_ref()
        .is_some_and(|increment| increment.mode == IncrementMode::Append && increment.merge_key.is_empty())
    {
        job.output.success_marker = defaults.success_marker_on_append;
    }
    if defaults.direct_writes_dump_text && args.has("direct") && matches!(job.output.format, Format::Text(_)) {
        job.database.tinyint_is_boolean = Some(false);
    }
    Ok(job)
}

pub fn column_types(args: &Args) -> impl Iterator<Item = Result<(String, ColumnType)>> {
    let mapping = |item: &str| {
        let (column, class) = item.rsplit_once('=').unwrap_or((item, ""));
        let column_type = match class.trim().trim_start_matches("java.lang.").to_lowercase().as_str() {
            "string" => ColumnType::String,
            "integer" | "int" => ColumnType::Integer,
            "long" => ColumnType::Long,
            "float" => ColumnType::Float,
            "double" => ColumnType::Double,
            "boolean" => ColumnType::Boolean,
            _ => {
                let help = "use COLUMN=TYPE with String, Integer, Long, Float, Double or Boolean; for others, cast in a --transform";
                return Err(Error::new(format!("--map-column-java cannot be `{item}`"), help));
            }
        };
        Ok((column.trim().replace("%2C", ","), column_type))
    };
    args.all("map-column-java").flat_map(|list| list.split(',')).filter(|item| !item.trim().is_empty()).map(mapping)
}

fn split_strategy(args: &Args, defaults: &Defaults) -> Result<SplitStrategy> {
    if defaults.is_sqoop {
        args.one_of(&["autoreset-to-one-mapper", "split-by"])?;
    }
    // Sqoop takes zero and less for no limit.
    let limit = args
        .number::<i64>("split-limit", "a whole number")?
        .and_then(|limit| u64::try_from(limit).ok())
        .filter(|&limit| limit > 0);
    match args
        .choice("split-strategy", &[("auto", false), ("even", true)])?
        .unwrap_or(defaults.even_splits || limit.is_some())
    {
        true => Ok(SplitStrategy::Even { limit, allow_keyless: args.has("autoreset-to-one-mapper") }),
        false if limit.is_some() => {
            Err(Error::new("--split-limit is for even splits", "remove it, or use --split-strategy even"))
        }
        false => Ok(SplitStrategy::Auto),
    }
}

/// The format that `--format` or one of Sqoop's flags names. Text has its usual layout.
pub fn named_format(args: &Args) -> Result<Option<Format>> {
    const FLAGS: [(&str, &str); 5] = [
        ("as-textfile", "text"),
        ("as-csv", "csv"),
        ("as-parquetfile", "parquet"),
        ("as-avrodatafile", "avro"),
        ("as-sequencefile", "sequencefile"),
    ];
    let flag = args.one_of(&FLAGS.map(|(flag, _)| flag))?;
    let by_flag = FLAGS.into_iter().find(|(known, _)| Some(*known) == flag);
    match (args.choice("format", &Format::all().map(|format| (format.name(), format.name())))?, by_flag) {
        (Some(name), Some((flag, other))) if name != other => {
            Err(Error::new(format!("--format {name} and --{flag} exclude each other"), "remove one"))
        }
        (name, _) => Ok(name.or(by_flag.map(|(_, name)| name)).and_then(Format::named)),
    }
}

fn output(args: &Args, defaults: &Defaults) -> Result<Output> {
    let mut output = Output::default();
    output.format = match named_format(args)? {
        Some(Format::Text(layout)) if layout.csv => Format::Text(text::layout(args, layout)?),
        Some(format) if !matches!(format, Format::Text(_)) => format,
        _ if warehouse::is_hive_import(args) => {
            Format::Text(text::layout(args, warehouse::hive_layout(args, defaults))?)
        }
        _ if defaults.direct_writes_dump_text && args.has("direct") => {
            Format::Text(text::layout(args, direct_layout(args))?)
        }
        _ if defaults.lossless_text && text::given(args).next().is_none() => {
            Format::Text(text::layout(args, lossless_layout(args))?)
        }
        _ => Format::Text(text::layout(args, TextLayout::default())?),
    };
    let usual_codec = output.format.capabilities().usual_codec;
    text::check_effects(args, defaults)?;
    for flag in text::given(args).filter(|_| !matches!(output.format, Format::Text(_))) {
        let cause = format!("--{flag} is for text, and has no effect on the format {}", output.format.name());
        defaults.without_effect(cause, "remove it")?;
    }
    for flag in text::given(args).chain(FOR_FILES).filter(|flag| args.has(flag) && args.has("hbase-table")) {
        defaults.without_effect(format!("--{flag} is for files, and has no effect on HBase"), "remove it")?;
    }
    output.codec = named_codec(args)?.or(args.has("compress").then_some(usual_codec));
    let types = [("native", Types::Native), ("sqoop", Types::Sqoop), ("hive", Types::Hive)];
    // HCatalog has real decimals and dates under Sqoop too.
    let usual_types = if args.has("hcatalog-table") { Types::Hive } else { defaults.types };
    output.types = args.choice("types", &types)?.unwrap_or(usual_types);
    output.sqoop_logical_decimals = args.boolean_property(properties::LOGICAL_DECIMALS)?.unwrap_or(false);
    output.record_name = args.string("class-name");
    output.package_name = args.string("package-name");
    output.basename = args.property(properties::BASENAME).map_or(output.basename, str::to_owned);
    output.partition_by = args.list("partition-by");
    output.max_file_bytes = args.parsed("max-file-size", A_SIZE, size)?;
    output.if_exists = match args.one_of(&["append", "delete-target-dir", "overwrite-partitions"])? {
        Some("append") => IfExists::Append,
        Some("delete-target-dir") => IfExists::Replace,
        Some(_) => IfExists::ReplacePartitions,
        None => IfExists::Fail,
    };
    output.success_marker = output.if_exists != IfExists::Append || defaults.success_marker_on_append;
    Ok(output)
}

/// A data set's records are whole lines, which quotes would shift. With one field, nothing need be a delimiter.
fn lossless_layout(args: &Args) -> TextLayout {
    if args.tool != Tool::ImportMainframe || args.has("transform") || args.has("transform-file") {
        return TextLayout::lossless();
    }
    let mut layout = TextLayout::default();
    layout.field_terminator = '\0';
    layout
}

/// How `psql` and `mysqldump` spelled NULL and booleans for Sqoop.
fn direct_layout(args: &Args) -> TextLayout {
    let scheme = args.get("connect").unwrap_or_default().split("//").next().unwrap_or_default().to_lowercase();
    let spellings = if scheme.contains("postgres") { ["", "", "TRUE", "FALSE"] } else { ["NULL", "NULL", "1", "0"] };
    let mut layout = TextLayout::default();
    [layout.null_string, layout.null_non_string, layout.true_string, layout.false_string] =
        spellings.map(str::to_owned);
    // COPY has one spelling for NULL, which Sqoop takes from this flag.
    if let Some(null) = args.get("null-string").filter(|_| scheme.contains("postgres")) {
        layout.null_non_string = crate::literals::java_string(null);
    }
    layout
}

pub fn named_codec(args: &Args) -> Result<Option<Codec>> {
    args.parsed("compression-codec", "snappy, zstd, gzip, deflate, bzip2, xz, lzop or none", codec)
}

/// A short name, or Hadoop's class.
fn codec(name: &str) -> Option<Codec> {
    let name = name.rsplit('.').next()?.to_lowercase();
    Some(match name.trim_end_matches("codec") {
        "none" | "uncompressed" | "null" => Codec::None,
        "snappy" => Codec::Snappy,
        "zstd" | "zstandard" => Codec::Zstd,
        "gzip" | "gz" => Codec::Gzip,
        "deflate" | "default" => Codec::Deflate,
        "bzip2" | "bz2" => Codec::Bzip2,
        "xz" => Codec::Xz,
        "lzop" => Codec::Lzop,
        _ => return None,
    })
}
