//! The real binary against real servers. `tests/run` starts the servers and runs this. The folders mirror the code.

mod cli;
mod cluster;
mod connectors;
mod formats;
mod layers;
mod pipeline;
mod sink;
mod source;
mod state;
mod support;
mod transform;
mod values;
