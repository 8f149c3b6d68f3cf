//! S3 as a target, a source and a lookup, on MinIO.
//!
//! Every command has keys and the endpoint, since without them a client turns to a cloud's own addresses.

pub mod bucket;
mod crashes;
mod gate;
mod reading;
mod settings;
mod writing;

use bucket::Bucket;
use gate::{Fault, Gate};

use crate::support::*;

/// The first field of each line of text in `out`, sorted.
fn ids(copy: &Directory) -> Vec<usize> {
    sorted(copy.text("out").lines().map(|line| line.split(',').next().unwrap().parse().unwrap()))
}
