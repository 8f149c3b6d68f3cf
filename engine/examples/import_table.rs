//! Imports a table to a directory of Parquet files, on local disk, HDFS or S3.
//!
//! ```sh
//! cargo run --package sqarrow-engine --example import_table -- sqlite:examples/shop.db orders out/orders
//! ```

use std::process::ExitCode;

use sqarrow_engine::{Database, Engine, Format, Hadoop, IfExists, Import, Progress, Report, Result, Source};

async fn import(url: &str, table: &str, target: &str) -> Result<Report> {
    // This finds Hadoop's configuration as the `sqarrow` command does.
    let engine = Engine::new(&Hadoop::default())?;
    let mut job = Import::new(Database::new(url));
    job.output.format = Format::Parquet;
    job.output.if_exists = IfExists::Replace;
    // Another task could watch a clone of the progress, or cancel the run with it.
    engine.import(&job, &Source::table(table), target, &Progress::default()).await
}

#[tokio::main]
async fn main() -> ExitCode {
    let [url, table, target] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        eprintln!("usage: import_table URL TABLE TARGET");
        return ExitCode::FAILURE;
    };
    match import(url, table, target).await {
        Ok(report) => {
            println!("{} rows in {}", report.rows, report.target);
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}\nhelp: {}", error.help().unwrap_or("none"));
            ExitCode::FAILURE
        }
    }
}
