//! An export's settings.

use std::num::{NonZeroU64, NonZeroUsize};

use sqarrow_engine::{Commit, Database, Destination, Enclose, Error, Export, ExportMode, Isolation, Result, TextInput};

use super::A_SIZE;
use super::text::character;
use crate::args::Args;
use crate::defaults::Defaults;
use crate::flags::properties;
use crate::literals::{date_pattern, java_string, size};

/// Sqoop's value for each of the two sizes, where only the other is set.
const SQOOP_SIZE: NonZeroUsize = NonZeroUsize::MIN.saturating_add(99);

/// Each flag for reading text, with the flag of an import that stands in for it.
const STAND_INS: [(&str, &str); 7] = [
    ("input-fields-terminated-by", "fields-terminated-by"),
    ("input-lines-terminated-by", "lines-terminated-by"),
    ("input-enclosed-by", "enclosed-by"),
    ("input-optionally-enclosed-by", "optionally-enclosed-by"),
    ("input-escaped-by", "escaped-by"),
    ("input-null-string", "null-string"),
    ("input-null-non-string", "null-non-string"),
];

pub fn destination(args: &Args) -> Result<Destination> {
    match args.one_of(&["table", "call"])? {
        Some("table") => Ok(Destination::Table(args.required("table")?.to_owned())),
        Some(flag) => Ok(Destination::Procedure(args.required(flag)?.to_owned())),
        None => Err(Error::new("`export` needs --table or --call", "name the table to fill")),
    }
}

pub fn export(args: &Args, defaults: &Defaults, database: Database) -> Result<Export> {
    let mut job = Export::new(database);
    job.columns = args.list("columns");
    // Other classes, such as java.sql.Timestamp, leave a column the type that it has in the table.
    job.column_types = super::import::column_types(args).filter_map(Result::ok).collect();
    job.mode =
        match (args.list("update-key"), args.choice("update-mode", &[("updateonly", false), ("allowinsert", true)])?) {
            (key, Some(true)) if !key.is_empty() => ExportMode::Upsert(key),
            (key, _) if args.has("update-key") => ExportMode::Update(key),
            (_, Some(_)) => {
                defaults.without_effect("--update-mode has no effect without --update-key", "add --update-key")?;
                ExportMode::Insert
            }
            (_, None) => ExportMode::Insert,
        };
    match args.one_of(&["update-key", "replace", "replace-where"])? {
        Some("replace") => job.mode = ExportMode::Replace,
        Some(flag @ "replace-where") => job.mode = ExportMode::ReplaceWhere(args.required(flag)?.to_owned()),
        _ => {}
    }
    job.delete_missing = args.has("delete-missing");
    job.allow_empty = args.has("allow-empty");
    job.commit = commit(args, defaults)?;
    job.commit_every = args.number("commit-every", "a whole number from 1")?;
    job.connections = args.number("num-mappers", "-m with a whole number from 1")?.unwrap_or(job.connections);
    job.direct = args.one_of(&["direct", "no-direct"])? == Some("direct");
    job.prefers_bulk = defaults.prefers_bulk && !args.has("no-direct");
    job.create_table = args.has("create-table");
    job.transform = super::transform(args)?;
    job.text = text(args, defaults)?;
    job.infer_csv = !defaults.reads_csv_as_told;
    if job.text.escaped_bytes.is_some() && !(job.text.csv && job.infer_csv) {
        return Err(Error::new("--input-bytes works only with --input-csv, and not as `sqoop`", "remove it"));
    }
    if job.text.thousands_separator.is_some() && !(job.text.csv && job.infer_csv) {
        return Err(Error::new(
            "--input-thousands-separator works only with --input-csv, and not as `sqoop`",
            "take the separators out in a --transform, with replace()",
        ));
    }
    set_sizes(args, &mut job)?;
    job.isolation = isolation(args)?;
    job.rejects = match (args.number("max-errors", "a whole number")?, args.string("reject-dir")) {
        (Some(most), Some(directory)) => Some((most, directory)),
        (None | Some(0), None) => None,
        _ => {
            return Err(Error::new(
                "--max-errors and --reject-dir go together, so that no record is dropped",
                "give both",
            ));
        }
    };
    job.allow_rounding = defaults.lenient_exports;
    job.ignore_unknown_columns = defaults.lenient_exports;
    job.upsert_on_any_unique_key = defaults.lenient_exports;
    job.validation = super::increments::validation(args, defaults)?;
    job.allowed_losses = super::allowed_losses(args, defaults.export_losses)?;
    job.strict = args.has("strict");
    job.memory_limit = args.parsed("memory-limit", A_SIZE, size)?.unwrap_or(job.memory_limit);
    job.time_zone = super::time_zone(args, defaults);
    job.epoch_units = super::epoch_units(args)?;
    job.assume_sqoop_millis = defaults.assumes_sqoop_millis;
    job.retries = super::retries(args)?.unwrap_or(job.retries);
    job.resume = args.has("resume");
    job.pace = super::pace(args)?;
    job.runner = super::runner(args)?;
    Ok(job)
}

fn commit(args: &Args, defaults: &Defaults) -> Result<Commit> {
    let clear = args.has("clear-staging-table");
    match args.one_of(&["atomic", "staging-table"])? {
        Some("staging-table") if defaults.is_sqoop && args.has("update-key") => Err(Error::new(
            "--staging-table does not go with --update-key",
            "use --atomic, or run the same command as `sqarrow`",
        )),
        Some(flag @ "staging-table") => Ok(Commit::Staged { table: args.required(flag)?.to_owned(), clear }),
        _ if clear => Err(Error::new("--clear-staging-table has no table to clear", "add --staging-table")),
        Some(_) => Ok(Commit::Atomic),
        None if defaults.commits_as_it_goes => Ok(Commit::AsItGoes),
        None => Ok(Commit::Together),
    }
}

fn set_sizes(args: &Args, job: &mut Export) -> Result<()> {
    let count = |name: &str, unlimited: Option<u64>| {
        let parse = |value: &str| {
            if value.trim() == "-1" { unlimited } else { value.trim().parse().ok() }.and_then(NonZeroU64::new)
        };
        let invalid =
            |value| Error::new(format!("the property {name} cannot be `{value}`"), "use a whole number from 1");
        args.property(name).map(|value| parse(value).ok_or_else(|| invalid(value))).transpose()
    };
    let rows = count(properties::RECORDS_PER_STATEMENT, None)?
        .map(|rows| NonZeroUsize::try_from(rows).unwrap_or(NonZeroUsize::MAX));
    let statements = count(properties::STATEMENTS_PER_TRANSACTION, Some(u64::MAX))?;
    // No statement has more rows than it may have parameters.
    job.rows_per_statement =
        rows.or(statements.map(|_| SQOOP_SIZE)).map(|rows| rows.min(NonZeroUsize::MIN.saturating_add(65_534)));
    job.statements_per_transaction = statements;
    if statements.is_some() && job.commit_every.is_some() {
        let cause = format!(
            "--commit-every and {} each give the size of a transaction",
            properties::STATEMENTS_PER_TRANSACTION
        );
        return Err(Error::new(cause, "remove one"));
    }
    if args.has("batch") {
        // In Sqoop the first size then counts the statements of a batch, and the second the batches.
        let batch = NonZeroU64::try_from(job.rows_per_statement.unwrap_or(SQOOP_SIZE)).unwrap_or(NonZeroU64::MAX);
        job.statements_per_transaction = statements.map(|batches| batches.saturating_mul(batch));
        job.rows_per_statement = Some(NonZeroUsize::MIN);
    }
    Ok(())
}

fn isolation(args: &Args) -> Result<Option<Isolation>> {
    let Some(level) = args.property(properties::ISOLATION) else { return Ok(None) };
    // The numbers are JDBC's constants.
    match level.trim().to_uppercase().replace([' ', '-'], "_").trim_start_matches("TRANSACTION_") {
        "READ_UNCOMMITTED" | "1" => Ok(Some(Isolation::ReadUncommitted)),
        "READ_COMMITTED" | "2" => Ok(Some(Isolation::ReadCommitted)),
        "REPEATABLE_READ" | "4" => Ok(Some(Isolation::RepeatableRead)),
        "SERIALIZABLE" | "8" => Ok(Some(Isolation::Serializable)),
        _ => Err(Error::new(
            format!("the property {} cannot be `{level}`", properties::ISOLATION),
            "use TRANSACTION_READ_COMMITTED, _READ_UNCOMMITTED, _REPEATABLE_READ or _SERIALIZABLE",
        )),
    }
}

fn text(args: &Args, defaults: &Defaults) -> Result<TextInput> {
    super::text::check_effects(args, defaults)?;
    for (input, output) in STAND_INS.into_iter().filter(|_| !defaults.input_flags_stand_alone) {
        if args.get(input).zip(args.get(output)).is_some_and(|(input, output)| input != output) {
            return Err(Error::new(format!("--{output} has no effect beside --{input}, which differs"), "remove one"));
        }
    }
    let mysql = |character: char| args.has("mysql-delimiters").then_some(character);
    let given = |flag| character(args, flag).map(|given| given.filter(|&character| character != '\0'));
    let encloser = |always, optional| {
        Ok::<_, Error>(given(always)?.map(Enclose::Always).or(given(optional)?.map(Enclose::WhenNeeded)))
    };
    let null = |input: &'static str, output: &'static str| {
        if defaults.input_flags_stand_alone && args.has(output) && !args.has(input) {
            log::warn!("--{output} has no effect on an export, as in Sqoop; use --{input}");
        }
        args.get(input).or(args.get(output).filter(|_| !defaults.input_flags_stand_alone)).map(java_string)
    };
    let mut text = TextInput::default();
    text.csv = args.has("input-csv");
    text.field_terminator =
        character(args, "input-fields-terminated-by")?.or(mysql(',')).or(character(args, "fields-terminated-by")?);
    text.line_terminator =
        character(args, "input-lines-terminated-by")?.or(mysql('\n')).or(character(args, "lines-terminated-by")?);
    let by_output = mysql('\'').map(Enclose::WhenNeeded).or(encloser("enclosed-by", "optionally-enclosed-by")?);
    text.enclose = encloser("input-enclosed-by", "input-optionally-enclosed-by")?.or(by_output);
    text.escape = given("input-escaped-by")?.or(mysql('\\')).or(given("escaped-by")?);
    text.null_string = null("input-null-string", "null-string");
    text.null_non_string = null("input-null-non-string", "null-non-string");
    text.encoding = args.string("input-encoding");
    let pattern = |pattern| {
        date_pattern(pattern).ok_or_else(|| {
            Error::new(
                format!("--input-date-format cannot be `{pattern}`"),
                "give a year, a month and a day, as in dd/MM/yyyy HH:mm:ss or %d/%m/%Y",
            )
        })
    };
    text.date_formats = args.all("input-date-format").map(pattern).collect::<Result<_>>()?;
    text.decimal_separator = args.choice("input-decimal-separator", &[(".", '.'), (",", ',')])?;
    text.thousands_separator = args.choice("input-thousands-separator", &[(".", '.'), (",", ',')])?;
    if text.thousands_separator.is_some() && text.thousands_separator == text.decimal_separator {
        return Err(Error::new("one character cannot both separate thousands and start a fraction", "remove one flag"));
    }
    text.quote_escape = character(args, "input-quote-escape")?;
    if text.quote_escape.is_some_and(|escape| !matches!(escape, '\\' | '"') || text.escape.is_some()) {
        return Err(Error::new(
            "--input-quote-escape takes a backslash or a quote, and does not go with --input-escaped-by",
            r"for Spark's CSV, pass only --input-quote-escape '\\'",
        ));
    }
    text.escaped_bytes = args.choice("input-bytes", &[("hex", false), ("escaped", true)])?;
    text.skip_lines = args.number("skip-lines", "a whole number")?.unwrap_or(0);
    text.allow_short_rows = defaults.lenient_exports;
    if defaults.hcatalog_overrules_text_flags && args.has("hcatalog-table") {
        leave_to_table(&mut text);
    }
    Ok(text)
}

/// Sqoop reads such a table through HCatalog, so old scripts carry flags that do not describe it.
fn leave_to_table(text: &mut TextInput) {
    let delimiters = [text.field_terminator.take(), text.line_terminator.take(), text.escape.take()];
    let (enclose, nulls) = (text.enclose.take(), [text.null_string.take(), text.null_non_string.take()]);
    if delimiters.iter().any(Option::is_some) || enclose.is_some() || nulls.iter().any(Option::is_some) {
        log::warn!("the flags for delimiters and NULL have no effect with --hcatalog-table, which has its own");
    }
}
