//! A saved job as `job --show` prints it, in Sqoop's words, and the way back from that text to flags.

use sqarrow_engine::{Error, Result, SavedJob, redact};

use crate::args::Args;
use crate::flags;
use crate::tool::Tool;

/// Keys for flags and properties that Sqoop has no key for start so.
const OWN: &str = "sqarrow.";
const LAST_VALUE: &str = "incremental.last.value";

/// Sqoop's keys, each with its flag. The value of a flag that takes none is `true` or `false`.
const KEYS: &str = "db.connect.string=connect db.username=username db.password.file=password-file \
    db.password.alias=password-alias jdbc.driver.class=driver connection.manager=connection-manager db.table=table \
    db.column.list=columns db.where.clause=where db.query=query db.query.boundary=boundary-query \
    db.split.column=split-by split.limit=split-limit mapreduce.num.mappers=num-mappers \
    reset.onemapper=autoreset-to-one-mapper relaxed.isolation=relaxed-isolation direct.import=direct \
    hdfs.target.dir=target-dir hdfs.warehouse.dir=warehouse-dir hdfs.append.dir=append \
    hdfs.delete-target.dir=delete-target-dir enable.compression=compress compression.codec=compression-codec \
    null.string=null-string null.non-string=null-non-string input.null.string=input-null-string \
    input.null.non-string=input-null-non-string incremental.col=check-column incremental.last.value=last-value \
    merge.key.col=merge-key merge.old.path=onto merge.new.path=new-data import.all_tables.exclude=exclude-tables \
    export.source.dir=export-dir export.update.col=update-key db.export.call=call db.batch=batch \
    db.export.staging.table=staging-table db.clear.staging.table=clear-staging-table codegen.output.dir=outdir \
    codegen.java.classname=class-name hive.import=hive-import hive.overwrite.table=hive-overwrite \
    hive.fail.table.exists=create-hive-table hive.external.table.dir=external-table-dir hive.table.name=hive-table \
    hive.database.name=hive-database hive.drop.delims=hive-drop-import-delims \
    hive.delims.replacement=hive-delims-replacement hive.partition.key=hive-partition-key \
    hive.partition.value=hive-partition-value hcatalog.table.name=hcatalog-table \
    hcatalog.database.name=hcatalog-database hcatalog.create.table=create-hcatalog-table \
    hcatalog.drop.and.create.table=drop-and-create-hcatalog-table hcatalog.storage.stanza=hcatalog-storage-stanza \
    hcatalog.partition.keys=hcatalog-partition-keys hcatalog.partition.values=hcatalog-partition-values \
    hbase.table=hbase-table hbase.col.family=column-family hbase.row.key.col=hbase-row-key \
    hbase.bulk.load.enabled=hbase-bulkload hbase.create.table=hbase-create-table accumulo.table=accumulo-table \
    verbose=verbose";

/// A key and its value, with the flag and the value that they stand for. No flag stands for a default.
const CHOICES: [(&str, &str, &str, &str); 9] = [
    ("incremental.mode", "AppendRows", "incremental", "append"),
    ("incremental.mode", "DateLastModified", "incremental", "lastmodified"),
    ("incremental.mode", "None", "", ""),
    ("hdfs.file.format", "TextFile", "", ""),
    ("hdfs.file.format", "AvroDataFile", "as-avrodatafile", ""),
    ("hdfs.file.format", "ParquetFile", "as-parquetfile", ""),
    ("hdfs.file.format", "SequenceFile", "as-sequencefile", ""),
    ("export.new.update", "UpdateOnly", "", ""),
    ("export.new.update", "AllowInsert", "update-mode", "allowinsert"),
];

/// The first words of all Sqoop's keys. Those that are not named above change nothing here.
const FAMILIES: &str = "accumulo codegen connection customtool db direct enable export hbase hcatalog hdfs hive hs2 import \
    incremental input jdbc mainframe map mapreduce merge null parquet relaxed reset skip split sqarrow sqlconnection \
    sqoop temporary tool compression verbose";

fn keys() -> impl Iterator<Item = (&'static str, &'static str)> {
    KEYS.split_whitespace().filter_map(|pair| pair.split_once('='))
}

pub fn show(name: &str, job: &SavedJob, args: &Args) -> String {
    let mut lines: Vec<_> = job.last_value.iter().map(|value| format!("{LAST_VALUE} = {value}")).collect();
    for (flag, value) in args.given().filter(|(flag, _)| flag.name != "last-value" || job.last_value.is_none()) {
        let choice = CHOICES.iter().find(|choice| choice.2 == flag.name && choice.3.eq_ignore_ascii_case(value));
        let key = keys()
            .find(|(_, name)| *name == flag.name)
            .map_or(format!("{OWN}{}", flag.name), |(key, _)| key.to_owned());
        lines.push(match choice {
            Some((key, value, ..)) => format!("{key} = {value}"),
            None => format!("{key} = {}", if flag.value.is_some() { value } else { "true" }),
        });
    }
    lines.extend(args.positional.iter().map(|operand| format!("{OWN}operand = {operand}")));
    lines.extend(args.properties.iter().map(|(name, value)| format!("{OWN}D = {name}={value}")));
    lines.push(format!("db.require.password = {}", job.needs_password));
    lines.push(format!("{OWN}defaults = {}", if job.as_sqoop { "sqoop" } else { "sqarrow" }));
    format!("Job: {name}\nTool: {}\nOptions:\n{}\n{}\n", job.tool, "-".repeat(28), lines.join("\n"))
}

pub struct Shown {
    pub name: String,
    pub args: Args,
    pub as_sqoop: bool,
    pub needs_password: bool,
}

/// Log lines and prompts around the job are passed over.
pub fn parse(text: &str) -> Result<Shown> {
    let after = |label: &str| {
        let found: Vec<_> = text
            .lines()
            .filter_map(|line| line.trim().trim_start_matches("Enter password: ").strip_prefix(label))
            .collect();
        match found[..] {
            [value] => Ok(value.trim()),
            _ => Err(Error::new(
                format!("the text has {} lines that start with `{label}`", found.len()),
                "give the whole output of `job --show` for one job",
            )),
        }
    };
    let (name, tool, settings) = (after("Job:")?.to_owned(), Tool::named(after("Tool:")?)?, settings(text));
    let get = |wanted: &str| settings.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value.as_str());
    let (mut words, mut late) = (Vec::new(), Vec::new());
    for (key, value) in &settings {
        let choice = || CHOICES.iter().find(|choice| choice.0 == *key && choice.1.eq_ignore_ascii_case(value));
        let (flag, value) = match keys().find(|(known, _)| known == key).map(|(_, flag)| flag).or(key.strip_prefix(OWN))
        {
            Some("defaults") => continue,
            Some("operand") => {
                words.push(value.clone());
                continue;
            }
            Some(flag) => (flag, value.clone()),
            None if let Some(choice) = choice() => (choice.2, choice.3.to_owned()),
            None if CHOICES.iter().any(|choice| choice.0 == *key) => {
                return Err(Error::new(format!("{key} cannot be `{value}`"), "give the text as Sqoop printed it"));
            }
            None if let Some(column) = key.strip_prefix("map.column.java.") => {
                ("map-column-java", format!("{column}={value}"))
            }
            None if let Some(column) = key.strip_prefix("map.column.hive.") => {
                ("map-column-hive", format!("{column}={}", value.replace(',', "%2C")))
            }
            None => {
                late.extend(
                    key.strip_prefix("tool.arguments.")
                        .and_then(|index| Some((index.parse::<usize>().ok()?, value.clone()))),
                );
                if key.starts_with("db.connect.params.") {
                    log::warn!("{key} is not taken over: add it to the URL, or to a --connection-param-file");
                }
                continue;
            }
        };
        words.extend(word(tool, flag, &value));
    }
    let is_text = get("hdfs.file.format").is_none_or(|format| format.eq_ignore_ascii_case("TextFile"));
    for (side, prefix) in [("output", ""), ("input", "input-")].into_iter().filter(|_| is_text) {
        let setting = |name: &str| get(&format!("codegen.{side}.delimiters.{name}"));
        let enclose =
            if setting("enclose.required") == Some("true") { "enclosed-by" } else { "optionally-enclosed-by" };
        for (name, flag) in [
            ("field", "fields-terminated-by"),
            ("record", "lines-terminated-by"),
            ("escape", "escaped-by"),
            ("enclose", enclose),
        ] {
            let code = setting(name).and_then(|code| code.parse::<u32>().ok()).filter(|&code| code > 0);
            words.extend(code.and_then(|code| word(tool, &format!("{prefix}{flag}"), &format!("\\0x{code:x}"))));
        }
    }
    late.sort();
    words.extend(["--".to_owned()].into_iter().chain(late.into_iter().map(|(_, word)| word)));
    Ok(Shown {
        name,
        args: Args::parse(tool, &words, false)?,
        as_sqoop: get("sqarrow.defaults") != Some("sqarrow"),
        needs_password: get("db.require.password") == Some("true") || get("db.password").is_some(),
    })
}

/// Sqoop prints every setting, also those that mean nothing to the tool.
fn word(tool: Tool, name: &str, value: &str) -> Option<String> {
    let flag = flags::of_tool(tool).find(|flag| flag.name == name)?;
    match flag.value {
        None => (!value.eq_ignore_ascii_case("false")).then(|| flag.spelling()),
        Some(_) if value == "null" && !name.contains("null") || (name, value) == ("outdir", ".") => None,
        Some(_) => Some(format!("{}={value}", flag.spelling())),
    }
}

fn settings(text: &str) -> Vec<(&str, String)> {
    let mut settings: Vec<(&str, String)> = Vec::new();
    for line in text.lines().skip_while(|line| !line.trim().starts_with("Tool:")) {
        let is_key = |key: &str| {
            !key.contains(' ') && FAMILIES.split_whitespace().any(|family| key.split('.').next() == Some(family))
        };
        let pair = line.split_once(" = ").or(line.trim_end().strip_suffix(" =").map(|key| (key, "")));
        let is_sql = |key: &str| key.starts_with("db.query") || ["db.where.clause", "sqarrow.transform"].contains(&key);
        match (pair.filter(|(key, _)| is_key(key.trim())), settings.last_mut()) {
            // Text that is copied from a terminal may be padded, but spaces count in a marker of NULL.
            (Some((key, value)), _) => settings.push((
                key.trim(),
                if key.contains("null") || is_sql(key.trim()) { value } else { value.trim_end() }.to_owned(),
            )),
            (None, Some((key, value))) if is_sql(key) => *value += &format!("\n{line}"),
            _ if let Some((key, _)) = pair => {
                log::warn!("the setting `{}` is unknown, and is not taken over", redact(key.trim()))
            }
            _ => {}
        }
    }
    settings
}
