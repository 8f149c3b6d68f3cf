//! `import` and `import-all-tables`.

use std::fs;
use std::path::Path;
use std::time::Instant;

use serde_json::json;
use sqarrow_engine::{Engine, Error, Fault, Import, Progress, Report, Result, SharedJob, Source};

use crate::args::Args;
use crate::console::{self, print_plan, with_bar};
use crate::defaults::Defaults;
use crate::signals::{cancel_on_signal, unless_signalled};
use crate::summary::{self, IMPORT_CLASS, ReportFile, merge, outcome_json};
use crate::{options_file, settings};

pub async fn one(args: &Args, defaults: &Defaults, progress: &Progress, saved: Option<SharedJob>) -> Result<()> {
    let report_file = ReportFile::create(args)?;
    let outcome = import_one(args, defaults, progress, saved).await;
    report_file.write(outcome_json(outcome.as_ref()));
    outcome.map(drop)
}

async fn import_one(args: &Args, defaults: &Defaults, progress: &Progress, saved: Option<SharedJob>) -> Result<Report> {
    let (engine, job) = prepare(args, defaults).await?;
    let source = settings::source(args, defaults, &job)?;
    let target = match args.one_of(&["target-dir", "warehouse-dir"])? {
        Some("target-dir") => args.required("target-dir")?.to_owned(),
        _ => in_warehouse(
            args,
            ["table", "dataset", "hive-table", "hcatalog-table"]
                .into_iter()
                .find_map(|flag| args.get(flag))
                .unwrap_or("query"),
        )?,
    };
    let hbase = settings::hbase_table(args, defaults)?;
    if hbase.is_none() && job.hive.is_none() {
        warn_if_local_by_default(&engine, &target, defaults);
    }
    let transfer = match &hbase {
        Some(table) => job.to_hbase(&source, table)?,
        None => job.to_files(&source, &target),
    };
    if args.has("dry-run") {
        return print_plan(&unless_signalled(engine.explain_transfer(transfer, saved)).await?)
            .map(|()| Report::default());
    }
    cancel_on_signal(progress)?;
    let (report, outcome) = with_bar(progress, engine.transfer(transfer, saved, progress)).await;
    let outcome = outcome.map(|()| report);
    match &outcome {
        Ok(report) => conclude(args, defaults, report),
        Err(_) if defaults.is_sqoop => log::info!(target: IMPORT_CLASS, "Retrieved 0 records."),
        Err(_) => {}
    }
    outcome
}

pub async fn create_hive_table(args: &Args, defaults: &Defaults) -> Result<()> {
    let (engine, job) = prepare(args, defaults).await?;
    engine.create_hive_table(&job, &Source::table(args.required("table")?)).await
}

pub async fn all_tables(args: &Args, defaults: &Defaults, progress: &Progress) -> Result<()> {
    let (report_file, started) = (ReportFile::create(args)?, Instant::now());
    let mut tables = Vec::new();
    let ran = import_all(args, defaults, progress, &mut tables).await;
    tables.sort_by(|(a, _), (b, _)| a.cmp(b));
    let failed: Vec<_> =
        tables.iter().filter(|(_, outcome)| outcome.is_err()).map(|(table, _)| table.as_str()).collect();
    let outcome = ran.and_then(|()| match failed.len() {
        0 => Ok(()),
        count => Err(Error::new(
            format!("{count} of {} failed: {}", summary::counted(tables.len(), "table"), failed.join(", ")),
            "any others are published; put the errors above right, and import these with `import --table`",
        )
        .with_fault(common_fault(&tables))),
    });

    let reports = || tables.iter().filter_map(|(_, outcome)| outcome.as_ref().ok());
    let sum = |figure: fn(&Report) -> u64| reports().map(figure).sum::<u64>();
    if !args.has("dry-run") && reports().next().is_some() {
        let (tables, rows) = (summary::counted(reports().count(), "table"), sum(|report| report.rows));
        log::info!("Imported {tables}, with {} in all.", summary::counted(rows as usize, "row"));
    }
    let of_table = |(table, outcome): &(String, Result<Report>)| {
        let mut json = json!({ "table": table });
        merge(&mut json, outcome_json(outcome.as_ref()));
        json
    };
    report_file.write(json!({
        "status": if outcome.is_ok() { "succeeded" } else { "failed" },
        "error": outcome.as_ref().err().map(ToString::to_string),
        "fault": outcome.as_ref().err().map(Error::fault),
        "rows": sum(|report| report.rows),
        "bytes": sum(|report| report.bytes),
        "files": sum(|report| report.files as u64),
        "seconds": started.elapsed().as_secs_f64(),
        "tables": tables.iter().map(of_table).collect::<Vec<_>>(),
    }));
    outcome
}

fn common_fault(tables: &[(String, Result<Report>)]) -> Fault {
    let faults = tables.iter().filter_map(|(_, outcome)| outcome.as_ref().err()).map(Error::fault);
    faults.reduce(|one, other| if one == other { one } else { Fault::Other }).unwrap_or(Fault::Other)
}

async fn import_all(
    args: &Args,
    defaults: &Defaults,
    progress: &Progress,
    outcomes: &mut Vec<(String, Result<Report>)>,
) -> Result<()> {
    let (engine, job) = prepare(args, defaults).await?;
    let (tables, unknown) = Engine::without_tables(&job.database.tables().await?, &args.list("exclude-tables"));
    for error in unknown {
        defaults.without_effect(error.to_string(), error.help().unwrap_or_default())?;
    }
    let warehouse = args.get("warehouse-dir").unwrap_or(".");
    warn_if_local_by_default(&engine, warehouse, defaults);
    if tables.is_empty() {
        log::warn!("there are no tables to import");
    }
    let mut on_table = |table: &str, outcome: Result<Report>| {
        match &outcome {
            Ok(_) if args.has("dry-run") => {}
            Ok(report) => conclude(args, defaults, report),
            Err(error) => console::failure(args.tool.log_class(), &format!("table `{table}`: "), error),
        }
        outcomes.push((table.to_owned(), outcome));
    };
    if args.has("dry-run") {
        for table in &tables {
            let plan = engine.explain(&job, &Source::table(table), &in_warehouse(args, table)?).await;
            on_table(table, plan.and_then(|plan| print_plan(&(plan + "\n"))).map(|()| Report::default()));
        }
        return Ok(());
    }
    cancel_on_signal(progress)?;
    with_bar(progress, engine.import_tables(&job, &tables, warehouse, progress, on_table)).await
}

async fn prepare(args: &Args, defaults: &Defaults) -> Result<(Engine, Import)> {
    let engine = settings::engine(args)?;
    let mut job = settings::import(args, defaults, settings::database(args, defaults, &engine).await?)?;
    job.is_target_named_after_table = !args.has("target-dir");
    options_file::files_read().iter().for_each(|file| engine.protect(file));
    Ok((engine, job))
}

fn in_warehouse(args: &Args, table: &str) -> Result<String> {
    match args.get("warehouse-dir").unwrap_or(".") {
        "" => Err(Error::new("--warehouse-dir is empty", "check for an unset variable in the command")),
        warehouse => Ok(format!("{warehouse}/{}", Engine::directory_name(table))),
    }
}

fn warn_if_local_by_default(engine: &Engine, path: &str, defaults: &Defaults) {
    if defaults.is_sqoop && engine.is_local_by_default(path) {
        log::warn!(
            "no Hadoop configuration sets fs.defaultFS, so {path} is on local disk; set HADOOP_CONF_DIR for HDFS"
        );
    }
}

fn conclude(args: &Args, defaults: &Defaults, report: &Report) {
    let outdir = args.get("outdir").or(defaults.is_sqoop.then_some("."));
    // The data is published by now, and Sqoop only warns here too.
    if let Some((schema, outdir)) = report.avro_schema.as_ref().zip(outdir)
        && let Err(error) = leave_schema(schema, Path::new(outdir))
    {
        log::warn!("cannot leave the Avro schema in {outdir}: {error}");
    }
    summary::log_import(report, defaults);
    report.increment.iter().for_each(|increment| summary::log_cursor(args, increment));
}

fn leave_schema(schema: &str, outdir: &Path) -> std::io::Result<()> {
    let parsed: serde_json::Value = serde_json::from_str(schema)?;
    fs::create_dir_all(outdir)?;
    fs::write(outdir.join(format!("{}.avsc", parsed["name"].as_str().unwrap_or_default())), schema)
}
