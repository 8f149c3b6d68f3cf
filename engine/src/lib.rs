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
#[doc(hidden)]
pub mod ends;
mod error;
mod files;
mod job;
#[doc(hidden)]
pub mod pipeline;
mod report;
mod runtime;
mod setting;
mod sink;
mod source;
mod state;
mod tools;
mod transform;
mod values;

pub use arrow;
pub use error::{Error, Fault, Result};
pub use job::database::{Database, finish_cancelling};
pub use job::export::{Commit, Destination, Export, ExportMode, ExportSource};
pub use job::hbase::HBaseTable;
pub use job::hive::{Creation, HiveImport, HiveTable};
pub use job::import::{ColumnType, Import, Lookup, OnUnrepresentable, Source, SplitStrategy, Transform};
pub use job::increment::{Increment, IncrementMode, Lookback, Start};
pub use job::merge::Merge;
pub use job::output::{IfExists, Output};
pub use job::runner::{Pace, Runner, Spark};
pub use job::text_input::TextInput;
pub use job::type_mapping::TypeMapping;
pub use job::validation::{Threshold, Validation};
pub use job::zone::Zone;
pub use report::{ExportReport, IncrementReport, RanOn, RecordRange, Renamed, Replaced, Report, Validated, Warning};
pub use runtime::engine::{Engine, Hadoop};
pub use runtime::progress::Progress;
pub use setting::spell_settings;
#[cfg(fuzzing)]
pub use state::manifest::fuzz as fuzz_manifest;
pub use tools::cursor::{CursorInfo, CursorMove, CursorTarget};
pub use tools::stream::Batches;
pub use tools::verify::Verified;
// These belong to the stable interface, though the rest of their crates does not.
pub use sqarrow_connectors::Secret;
pub use sqarrow_connectors::db::write::Isolation;
pub use sqarrow_connectors::db::{EpochUnit, EpochUnits};
pub use sqarrow_connectors::hive::Beeline;
pub use sqarrow_formats::format::Types;
pub use sqarrow_formats::text::{Enclose, Layout as TextLayout};
pub use sqarrow_formats::{Codec, Format, LossKind};

// For the `sqarrow` command alone.
#[doc(hidden)]
pub use {
    cluster::{WORKER_COMMAND, serve_as_worker},
    job::database::{Answer, redact, without_password},
    job::transfer::{
        DatabaseSinkSpec, DatabaseSourceSpec, FileSinkSpec, FileSourceSpec, RunOptions, SinkSpec, SourceSpec, Transfer,
        WriteMode,
    },
    state::jobs::{JobStore, RunningJob, SavedJob, SharedJob},
};
