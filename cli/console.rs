//! Logs and the progress bar on stderr, and results on stdout.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar, ProgressDrawTarget, ProgressStyle};
use log::{Level, LevelFilter, Log, Metadata, Record};
use serde_json::{Value, json};
use sqarrow_engine::{Error, Progress, Result};

use crate::spelling::with_flags;

static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);
static AS_JSON: AtomicBool = AtomicBool::new(false);

struct Logger {
    as_sqoop: bool,
}

pub fn start(as_sqoop: bool, as_json: bool, verbose: bool) {
    AS_JSON.store(as_json, Relaxed);
    let _ = log::set_boxed_logger(Box::new(Logger { as_sqoop }));
    log::set_max_level(if verbose { LevelFilter::Debug } else { LevelFilter::Info });
    // A panic in a library is caught and reported as an error.
    std::panic::set_hook(Box::new(|panic| log::debug!("{panic}")));
}

/// A target with a dot is the class that Sqoop logs the line under.
fn sqoop_class(target: &str) -> Option<&str> {
    Some(target).filter(|target| target.contains('.'))
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let target = metadata.target();
        // The HDFS client warns of failovers and of files that a failed run drops, which need no one's attention.
        let is_wanted_hdfs =
            target.starts_with("hdfs_native") && metadata.level() <= Level::Warn && log::max_level() > Level::Info;
        target.starts_with("sqarrow") || sqoop_class(target).is_some() || is_wanted_hdfs
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let level = if record.target().starts_with("hdfs_native") { Level::Debug } else { record.level() };
        let message = with_flags(&record.args().to_string());
        if AS_JSON.load(Relaxed) {
            return write_line(&json_line(level, &message).to_string());
        }
        let prefix = match level {
            _ if self.as_sqoop => {
                let class = sqoop_class(record.target()).unwrap_or("sqoop.Sqoop");
                format!("{} {level} {class}: ", jiff::Zoned::now().strftime("%y/%m/%d %H:%M:%S"))
            }
            Level::Error => "error: ".to_owned(),
            Level::Warn => "warning: ".to_owned(),
            Level::Info => String::new(),
            Level::Debug | Level::Trace => "debug: ".to_owned(),
        };
        write_line(&format!("{prefix}{message}"));
    }

    fn flush(&self) {}
}

fn json_line(level: Level, message: &str) -> Value {
    json!({ "time": format!("{:.3}", jiff::Timestamp::now()), "level": level.as_str().to_lowercase(), "message": message })
}

fn write_line(line: &str) {
    // There is nowhere left to report a closed stderr.
    let _ = BAR.suspend(|| io::stderr().write_all(format!("{line}\n").as_bytes()));
}

/// `context` goes in front of the cause.
pub fn failure(class: &str, context: &str, error: &Error) {
    if AS_JSON.load(Relaxed) {
        let mut line = json_line(Level::Error, &with_flags(&format!("{context}{error}")));
        (line["help"], line["fault"]) = (json!(error.help().map(with_flags)), json!(error.fault()));
        return write_line(&line.to_string());
    }
    let help = error.help().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    log::error!(target: class, "{context}{error}{help}");
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}"), "check where it is redirected"))
        }
        _ => Ok(()),
    }
}

/// Prints what a dry run says.
pub fn print_plan(plan: &str) -> Result<()> {
    print(&with_flags(plan))
}

/// Draws a bar, if stderr is a terminal, until `work` ends.
pub async fn with_bar<T>(progress: &Progress, work: impl Future<Output = T>) -> T {
    if AS_JSON.load(Relaxed) {
        return work.await;
    }
    BAR.set_draw_target(ProgressDrawTarget::stderr());
    let style = |template| ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    BAR.set_style(style("{spinner} {human_pos} rows, {msg}, {elapsed}"));
    let draw = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            if let Some(expected) = progress.expected_rows() {
                if BAR.length().is_none() {
                    BAR.set_style(style("{bar:30} {percent}%, {human_pos} rows, {msg}, {eta} left"));
                }
                BAR.set_length(expected.max(progress.rows()));
            }
            BAR.set_position(progress.rows());
            BAR.set_message(HumanBytes(progress.bytes()).to_string());
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        never = draw => never,
    };
    BAR.finish_and_clear();
    outcome
}
