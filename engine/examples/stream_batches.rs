//! Takes a table as a stream of Arrow batches, and passes them to standard output in Arrow's IPC format.
//!
//! ```sh
//! cargo run --package sqarrow-engine --example stream_batches -- sqlite:examples/shop.db orders > orders.arrows
//! ```

use std::error::Error;
use std::process::ExitCode;

use futures::TryStreamExt;
use sqarrow_engine::arrow::ipc::writer::StreamWriter;
use sqarrow_engine::{Database, Engine, Hadoop, Import, Progress, Source};

async fn stream(url: &str, table: &str) -> Result<(), Box<dyn Error>> {
    let engine = Engine::new(&Hadoop::default())?;
    let mut job = Import::new(Database::new(url));
    job.memory_limit = 32 << 20;
    let mut batches = engine.stream(&job, &Source::table(table), &Progress::default()).await?;

    let mut output = StreamWriter::try_new_buffered(std::io::stdout(), &batches.schema())?;
    // While the output is slow, the database waits.
    while let Some(batch) = batches.try_next().await? {
        output.write(&batch)?;
    }
    // Only now is it certain that those were all the rows.
    output.finish()?;
    batches.warnings().iter().for_each(|warning| eprintln!("warning: {}", warning.message));
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    let [url, table] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        eprintln!("usage: stream_batches URL TABLE");
        return ExitCode::FAILURE;
    };
    match stream(url, table).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
