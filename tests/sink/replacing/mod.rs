//! A run removes only the data set that it replaces, shows nothing early, and never reads two versions as one.
//!
//! Every command runs in a scratch directory that is also its `HOME`, or as an HDFS user of its own.

mod guard;
mod hive;
mod logs;
mod overlaps;
mod staging;
mod stores;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const REPLACE: &str = "--table people --columns id --delete-target-dir";
const IDS: [&str; 3] = ["1", "2", "3"];

/// A scratch directory with a file at each of these paths below `parent`.
fn holding(parent: &str, paths: &[&str]) -> Directory {
    let dir = Directory::new();
    for path in paths {
        dir.write(&format!("{parent}/{path}"), "9\n");
    }
    dir
}

fn mode(dir: &Directory, name: &str) -> u32 {
    fs::metadata(dir.path(name)).unwrap().permissions().mode() & 0o777
}

fn set_mode(dir: &Directory, name: &str, mode: u32) {
    fs::set_permissions(dir.path(name), fs::Permissions::from_mode(mode)).unwrap();
}
