//! What goes wrong in production: lost connections, dead servers, crashes, signals and damaged files.

mod cluster;
mod damaged_files;
mod harness;
mod limits;
mod pace;
mod restarts;
mod resume_export;
mod resume_import;
mod retries;
mod retries_export;
mod retries_hdfs;
mod signals;
mod statuses;
mod suite;
mod trial;
mod two_phases;
mod webhdfs;
