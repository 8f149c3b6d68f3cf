//! `--runner spark`.
//!
//! An application on real Spark costs many seconds, so each of those tests checks several things. The wider matrix runs
//! the same driver and workers under `stand_in/`, which has no JVM.

mod exports;
mod fallbacks;
pub mod harness;
mod imports;
mod kerberos;
mod lost_workers;
mod processes;
mod refusals;
mod stopping;
mod yarn;
