//! The `sqarrow` command: flags in, a typed job to the engine, and logs and an exit status out.

mod allocator;
mod args;
mod console;
mod defaults;
mod flags;
mod literals;
mod manual;
mod options_file;
mod pipe;
mod repeats;
mod report_path;
mod settings;
mod signals;
mod spelling;
mod summary;
mod tool;
mod tools;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::ExitCode;

use sqarrow_engine::{Error, Fault, Progress, Result, WORKER_COMMAND, finish_cancelling, serve_as_worker};

use args::Args;
use defaults::Defaults;
use tool::Tool;

fn main() -> ExitCode {
    allocator::return_memory_soon();
    let mut words = std::env::args_os();
    let program = words.next().unwrap_or_default();
    if std::env::args_os().nth(1).is_some_and(|word| word == WORKER_COMMAND) {
        return serve_as_worker().into();
    }
    let program = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
    let not_text = |_| Error::new("an argument is not UTF-8", "check the encoding of the script");
    let words =
        words.map(|word| word.into_string().map_err(not_text)).collect::<Result<_>>().and_then(options_file::expand);

    let is_given = |test: &dyn Fn(&[String]) -> bool| {
        words.as_deref().is_ok_and(|words| (0..words.len()).any(|at| test(&words[at..])))
    };
    let as_sqoop = program == "sqoop"
        || program.starts_with("sqoop-")
        || is_given(&|rest| setting_length(rest, "compat", "sqoop").is_some());
    let as_json = is_given(&|rest| setting_length(rest, "log-format", "json").is_some());
    console::start(as_sqoop, as_json, is_given(&|rest| ["--verbose", "-verbose"].contains(&rest[0].as_str())));
    let defaults = if as_sqoop { &defaults::SQOOP } else { &defaults::SQARROW };

    let status = words.and_then(|words| parse(&program, words, defaults)).and_then(|mut args| {
        repeats::resolve(&mut args, defaults)?;
        let cannot_start =
            |error| Error::new(format!("cannot start: {error}"), "check the limits on threads and open files");
        // An idle thread keeps what the allocator has given it.
        let idle_time = std::time::Duration::from_millis(100);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .thread_keep_alive(idle_time)
            .build()
            .map_err(cannot_start)?;
        let status = catch_unwind(AssertUnwindSafe(|| runtime.block_on(run(&args, defaults))));
        // A thread may still be waiting on a file or on SQLite, for a run that has already failed.
        runtime.shutdown_timeout(std::time::Duration::from_millis(500));
        let help = "please report this, with the command and what it prints under --verbose";
        status.map_err(|_| Error::new("internal error: sqarrow panicked", help).with_fault(Fault::Other))
    });
    ExitCode::from(status.unwrap_or_else(|error| {
        console::failure("tool.BaseSqoopTool", "", &error);
        exit_status(&error, defaults)
    }))
}

/// Those of `sysexits.h`. Scripts written for Sqoop know only 1.
fn exit_status(error: &Error, defaults: &Defaults) -> u8 {
    match error.fault() {
        _ if defaults.is_sqoop => 1,
        Fault::Usage => 64,
        Fault::Data => 65,
        Fault::Transient => 75,
        _ => 1,
    }
}

/// How many words at the front give `flag` this value. Such flags count before the others can be parsed.
fn setting_length(words: &[String], flag: &str, value: &str) -> Option<usize> {
    match words.first()?.strip_prefix('-')?.trim_start_matches('-').to_lowercase().strip_prefix(flag)? {
        "" => words.get(1).filter(|next| next.eq_ignore_ascii_case(value)).map(|_| 2),
        rest => (rest.strip_prefix('=') == Some(value)).then_some(1),
    }
}

fn parse(program: &str, mut words: Vec<String>, defaults: &Defaults) -> Result<Args> {
    words.drain(..setting_length(&words, "compat", "sqoop").unwrap_or(0));
    let tool = match (program.strip_prefix("sqoop-"), words.first().map(String::as_str)) {
        (Some(name), _) => return Args::parse(Tool::named(name)?, &words, defaults.is_sqoop),
        (None, None) => return Err(Error::new("no tool is named", format!("`{program} help` lists them"))),
        (None, Some("--help" | "-help" | "-h")) => Tool::Help,
        (None, Some("--version" | "-version" | "-V")) => Tool::Version,
        (None, Some(name)) => Tool::named(name)?,
    };
    Args::parse(tool, &words[1..], defaults.is_sqoop)
}

async fn run(args: &Args, defaults: &Defaults) -> u8 {
    let progress = Progress::default();
    let Err(error) = tools::run(args, defaults, &progress, None).await else { return 0 };
    let context = match args.tool {
        Tool::Import | Tool::ImportAllTables | Tool::ImportMainframe if defaults.is_sqoop => "Import failed: ",
        Tool::Export if defaults.is_sqoop => "Export failed: ",
        _ => "",
    };
    console::failure(args.tool.log_class(), context, &error);
    finish_cancelling().await;
    signals::exit_status().unwrap_or(exit_status(&error, defaults))
}
