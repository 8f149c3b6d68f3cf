//! sqarrow as a library: plans a transfer, runs it and publishes the result.
//!
//! ```no_run
//! use sqarrow_engine::{Database, Engine, Format, Hadoop, Import, Progress, Source};
//!
//! # async fn example() -> Result<(), sqarrow_engine::Error> {
//! let engine = Engine::new(&Hadoop::default())?;
//! let mut job = Import::new(Database::new("sqlite:examples/shop.db"));
//! job.output.format = Format::Parquet;
//! let report = engine.import(&job, &Source::table("orders"), "out/orders", &Progress::default()).await?;
//! println!("{} rows in {}", report.rows, report.target);
//! # Ok(())
//! # }
//! ```
//!
//! [`Engine::stream`] gives the rows as Arrow batches instead, and [`Engine::export`] goes the other way. All need a
//! multi-threaded tokio runtime. Warnings go to the `log` crate.
//!
//! What this documentation shows follows semantic versioning. Hidden items, the text of messages and the serialised
//! forms of jobs may change in any release.

mod cluster;
mod codegen;
mod cpu;
mod database;
mod dataset;
mod engine;
mod epoch;
mod error;
mod export;
mod facts;
mod hbase;
mod hive;
mod import;
mod increment;
mod inspect;
mod job;
mod jobs;
mod keys;
mod lookup;
mod manifest;
mod memory;
mod merge;
mod pace;
mod progress;
mod publish;
mod read;
mod report;
mod retry;
mod setting;
mod sink;
mod tally;
mod transform;
mod type_mapping;
mod validate;
mod values;
mod verify;
mod version;

pub use arrow;
pub use cluster::{RanOn, Runner, Spark};
pub use database::{Database, finish_cancelling};
pub use dataset::TextInput;
pub use engine::{Engine, Hadoop};
pub use epoch::{EpochUnit, EpochUnits};
pub use error::{Error, Fault, Result};
pub use export::{Commit, Destination, Export, ExportMode, ExportReport, ExportSource, RecordRange};
pub use hbase::HBaseTable;
pub use hive::{Creation, HiveImport, HiveTable};
pub use import::Batches;
pub use increment::{CursorInfo, CursorMove, CursorTarget, Increment, IncrementMode, IncrementReport, Lookback, Start};
pub use job::{
    ColumnType, IfExists, Import, Lookup, OnUnrepresentable, Output, Source, SplitStrategy, Transform, Zone,
};
#[cfg(fuzzing)]
pub use manifest::fuzz as fuzz_manifest;
pub use merge::Merge;
pub use pace::Pace;
pub use progress::Progress;
pub use publish::Replaced;
pub use report::{Renamed, Report, Warning};
pub use setting::spell_settings;
// These belong to the stable interface, though the rest of their crates does not.
pub use sqarrow_connectors::Secret;
pub use sqarrow_connectors::db::write::Isolation;
pub use sqarrow_connectors::hive::Beeline;
pub use sqarrow_formats::format::Types;
pub use sqarrow_formats::text::{Enclose, Layout as TextLayout};
pub use sqarrow_formats::{Codec, Format, LossKind};
pub use type_mapping::TypeMapping;
pub use validate::{Threshold, Validated, Validation};
pub use verify::Verified;

// For the `sqarrow` command alone.
#[doc(hidden)]
pub use {
    cluster::{WORKER_COMMAND, serve_as_worker},
    database::{Answer, redact, without_password},
    jobs::{JobStore, RunningJob, SavedJob},
};
