//! A copy's settings. An import reads a database and writes files, and an export does the reverse, so each flag goes to
//! the one that has its side, and the transfer takes its source and its sink from those two.

use sqarrow_engine::{
    Database, Destination, Engine, Error, ExportSource, FileSinkSpec, Result, Secret, SinkSpec, Source, SourceSpec,
    Transfer, WriteMode,
};

use super::Side;
use super::side::Ending;
use crate::args::Args;
use crate::defaults::SQARROW;
use crate::flags::Flag;
use crate::flags::copy::{Scope, scope};
use crate::tool::Tool;

/// Flags that make a directory of a target that is named like a file.
const OF_DIRECTORIES: [&str; 7] =
    ["append", "merge-key", "incremental", "partition-by", "overwrite-partitions", "max-file-size", "resume"];

pub struct Sides {
    pub from: Side,
    pub to: Side,
}

impl Sides {
    /// Refuses a flag that concerns neither.
    pub fn of(args: &Args) -> Result<Self> {
        let [from, to] = &args.positional[..] else {
            return Err(Error::new(
                format!("`copy` needs FROM and TO, and has {} word(s) besides its flags", args.positional.len()),
                "give a database's URL, a path, hive:DATABASE.TABLE or - for each; put quotes around a glob, and around \
                 a value that has spaces",
            ));
        };
        let sides = Self { from: Side::parse(from)?, to: Side::parse(to)? };
        args.given().try_for_each(|(flag, _)| sides.check(flag))?;
        Ok(sides)
    }

    fn check(&self, flag: &Flag) -> Result<()> {
        let Self { from, to } = self;
        let (applies, reason) = match scope(flag) {
            _ if flag.name == "compat" => (false, "`copy` is no tool of Sqoop's"),
            _ if flag.name == "resume" => (!to.is_database(), "a table is loaded all or nothing"),
            _ if flag.name == "detect-deletes" && to.is_database() => (false, "TO is a database"),
            _ if flag.name == "input-bytes" && !to.is_database() => (false, "TO is no database"),
            _ if flag.name == "replace" => (*to != Side::Standard, "TO is standard output"),
            // It then says what standard input has.
            _ if flag.name == "format" && *from == Side::Standard => (true, ""),
            Scope::Run => (true, ""),
            Scope::FirstDatabase => (from.is_database() || to.is_database(), "neither side is a database"),
            Scope::FromDatabase => (from.is_database(), "FROM is no database"),
            Scope::FromFiles => (!from.is_database(), "FROM is a database"),
            Scope::FromHive => (from.is_hive(), "FROM is no Hive table"),
            Scope::ToDatabase => (to.is_database(), "TO is no database"),
            Scope::ToFiles => (!to.is_database(), "TO is a database"),
            Scope::ToHive => (to.is_hive(), "TO is no Hive table"),
            Scope::EitherHive => (from.is_hive() || to.is_hive(), "neither side is a Hive table"),
        };
        let remedy = match (flag.name, scope(flag)) {
            _ if applies => return Ok(()),
            ("columns" | "where" | "query", _) => "choose rows and columns with --transform 'SELECT ... FROM source'",
            ("table" | "to-table", _) => "remove it; a SQLite database is named as sqlite:FILE",
            ("resume", _) => "remove it, or use `export`",
            (_, Scope::ToFiles) => "remove it; CSV is read with --input-csv, and other text by the --input-... flags",
            _ => "remove it",
        };
        Err(Error::new(format!("{} does not apply, since {reason}", flag.spelling()), remedy))
    }

    /// Whether the flag is for a source of files or a database as the target, which are an export's ends.
    fn is_of_export(&self, flag: &Flag) -> bool {
        match scope(flag) {
            Scope::FromFiles | Scope::FromHive | Scope::ToDatabase => true,
            Scope::FirstDatabase => !self.from.is_database(),
            Scope::EitherHive => !self.to.is_hive(),
            Scope::Run | Scope::FromDatabase | Scope::ToFiles | Scope::ToHive => false,
        }
    }
}

pub async fn transfer(args: &Args, sides: &Sides, engine: &Engine) -> Result<Transfer> {
    args.one_of(&["append", "replace", "replace-where", "merge-key", "overwrite-partitions"])?;
    if sides.from.is_database() && !args.has("table") && !args.has("query") {
        return Err(Error::new(
            "a copy from a database needs --table or --query",
            "name one; `sqarrow list-tables` shows the tables",
        ));
    }
    let ending = sides.to.ending(args.has("format"))?;
    let (mut reading, writing) = (import_args(args, sides, &ending)?, export_args(args, sides)?);
    let mut import = super::import(&reading, &SQARROW, database(&sides.from, reading.clone(), engine).await?)?;
    let mut export = super::export(&writing, &SQARROW, target_database(sides, writing.clone(), engine).await?)?;
    export.create_table = true;
    import.transform.iter_mut().for_each(|transform| transform.infers_lookup_types = true);
    reading.set("target-dir", "");
    let rows = if sides.from.is_database() { super::source(&reading, &SQARROW, &import)? } else { Source::table("") };
    let place = match &sides.from {
        Side::Hive(_) => super::export_source(&writing, &SQARROW)?,
        Side::Path(path) => ExportSource::Files(path.clone()),
        Side::Database(_) | Side::Standard => ExportSource::Files(String::new()),
    };
    let destination = Destination::Table(target_table(args, sides, &rows)?);
    let Transfer { source: files, sink: table, .. } = export.to_transfer(&place, &destination);

    let is_one_file = ending.is_of_one_file && !OF_DIRECTORIES.iter().any(|flag| args.has(flag));
    let directory =
        |path: &str| FileSinkSpec { creates_if_empty: true, ..FileSinkSpec::new(path, import.output.clone()) };
    let sink = match (&sides.to, table) {
        (Side::Database(_), SinkSpec::Database(mut table)) => {
            table.copies_definition = true;
            SinkSpec::Database(table)
        }
        (Side::Hive(name), _) => {
            let waiting = Box::new(directory(&Engine::directory_name(name)));
            SinkSpec::Hive(Box::new(import.hive.take().unwrap_or_default()), waiting)
        }
        (Side::Path(path), _) if is_one_file && !engine.is_directory(path).await? => {
            SinkSpec::Stream(Some(path.clone()), Box::new(import.output.clone().for_file(path)?))
        }
        (Side::Path(path), _) => SinkSpec::Files(Box::new(directory(path))),
        _ => SinkSpec::Stream(None, Box::new(import.output.clone())),
    };
    let mut transfer = import.to(&rows, sink);
    if let (false, SourceSpec::Files(mut files)) = (sides.from.is_database(), files) {
        files.type_mappings = Some(import.type_mappings);
        transfer.source = SourceSpec::Files(files);
    }
    transfer.mode = mode(args, sides, transfer.mode)?;
    Ok(transfer)
}

/// `usual` is the mode that an import has taken from its flags.
fn mode(args: &Args, sides: &Sides, usual: WriteMode) -> Result<WriteMode> {
    let is_table = sides.to.is_database();
    Ok(match args.one_of(&["merge-key"])? {
        _ if is_table && (args.has("full-refresh") || args.has("replace-where")) => WriteMode::Replace,
        Some("merge-key") if args.list("merge-key").is_empty() => {
            return Err(Error::new("--merge-key is empty", "check for an unset variable in the command"));
        }
        // An increment itself merges files.
        Some("merge-key") if is_table || !args.has("incremental") => WriteMode::Merge(args.list("merge-key")),
        _ => usual,
    })
}

fn import_args(args: &Args, sides: &Sides, ending: &Ending) -> Result<Args> {
    let mut reading = args.for_tool(Tool::Import, |flag| !sides.is_of_export(flag));
    if !args.has("incremental") {
        reading.remove("merge-key");
    }
    if args.has("replace") {
        reading.set(if sides.to.is_hive() { "hive-overwrite" } else { "delete-target-dir" }, "");
    }
    if let Side::Hive(name) = &sides.to {
        reading.set("hive-import", "");
        reading.set("hive-table", name);
    }
    let by_name = ending.format.as_ref().map(|format| format.name());
    match args.get("format").map(str::to_lowercase).as_deref().zip(by_name) {
        Some((named, by_name))
            if named != by_name && ending.is_of_one_file && !(named == "text" && ending.has_tabs) =>
        {
            return Err(Error::new(format!("--format is {named}, and the target's name says {by_name}"), "change one"));
        }
        _ if args.has("format") => {}
        _ => reading.set("format", by_name.unwrap_or(if sides.to == Side::Standard { "arrow" } else { "parquet" })),
    }
    if ending.has_tabs && !args.has("fields-terminated-by") {
        reading.set("fields-terminated-by", "\\t");
    }
    Ok(reading)
}

fn export_args(args: &Args, sides: &Sides) -> Result<Args> {
    let is_for_hive = |flag: &Flag| scope(flag) == Scope::EitherHive && !flag.name.starts_with("hive-partition");
    let mut writing = args.for_tool(Tool::Export, |flag| sides.is_of_export(flag) || is_for_hive(flag));
    if let Side::Hive(name) = &sides.from {
        writing.set("hive-table", name);
    }
    if args.has("input-bytes") {
        writing.set("input-csv", "");
    }
    for (own, usual) in [("to-username", "username"), ("to-password-file", "password-file")] {
        if let Some(value) = writing.one_of(&[own, usual])?.and_then(|_| args.get(own)) {
            writing.set(usual, value);
        }
    }
    Ok(writing)
}

/// A side that is no database gets one that is never used.
async fn database(side: &Side, mut args: Args, engine: &Engine) -> Result<Database> {
    let Side::Database(url) = side else { return Ok(Database::new("")) };
    args.set("connect", url);
    super::database(&args, &SQARROW, engine).await
}

async fn target_database(sides: &Sides, writing: Args, engine: &Engine) -> Result<Database> {
    let mut target = database(&sides.to, writing, engine).await?;
    // The source's password must not be sent to another server.
    let shared = target.fallback_password.take().filter(|_| !sides.from.is_database());
    target.fallback_password = std::env::var("SQARROW_TO_PASSWORD").ok().map(Secret::new).or(shared);
    Ok(target)
}

/// The table to fill, if the target is a database.
fn target_table(args: &Args, sides: &Sides, rows: &Source) -> Result<String> {
    let unnamed = |cause: &str| Error::new(cause, "name it with --to-table");
    let name = match (&sides.from, rows) {
        _ if !sides.to.is_database() => return Ok(String::new()),
        (Side::Database(_), _) if args.has("to-table") => args.get("to-table"),
        (Side::Database(_), Source::Table { name, .. }) => match name.rsplit_once('.') {
            Some((schema, _))
                if schema != "public"
                    && ["replace", "replace-where", "merge-key"].iter().any(|flag| args.has(flag)) =>
            {
                return Err(unnamed(&format!("the target may have a table like `{name}` in more than one schema")));
            }
            parts => Some(parts.map_or(name.as_str(), |(_, table)| table).trim_matches(['"', '`'])),
        },
        (Side::Database(_), _) => None,
        (files, _) => args.one_of(&["table", "to-table"])?.and_then(|flag| args.get(flag)).or(files.table_name()),
    };
    name.map(str::to_owned).ok_or_else(|| unnamed("the source has no name that the target's table could take"))
}
