//! Keeping the report from overwriting a file that the run reads, and out of the directories of its data.

use std::path::{Path, PathBuf};

use sqarrow_engine::{Error, Result};

use crate::args::Args;
use crate::options_file;

const FILES: [&str; 7] = [
    "connect",
    "meta-connect",
    "transform-file",
    "password-file",
    "to-password-file",
    "connection-param-file",
    "jar-file",
];
const DATA: [&str; 6] = ["target-dir", "export-dir", "new-data", "onto", "lookup", "reject-dir"];

pub fn check(args: &Args, path: &str) -> Result<()> {
    let Some(report) = resolved(Path::new(path)) else { return Ok(()) };
    let refuse = |cause: String| Err(Error::new(format!("the --report {path} {cause}"), "name a file elsewhere"));
    if options_file::files_read().iter().any(|file| resolved(file).as_ref() == Some(&report)) {
        return refuse("is an options file".to_owned());
    }
    let is_hidden = report.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_']));
    let flags = args.given().filter(|(flag, _)| FILES.contains(&flag.name) || DATA.contains(&flag.name));
    let flags = flags.map(|(flag, value)| (flag.spelling(), local_path(flag.name, value)));
    let sides = ["FROM", "TO"].into_iter().zip(&args.positional);
    for (name, path) in flags.chain(sides.map(|(name, side)| (name.to_owned(), local_path("connect", side)))) {
        let Some(place) = resolved(path) else { continue };
        if report == place {
            return refuse(format!("would overwrite the file of {name}"));
        }
        if report.starts_with(&place) && !is_hidden {
            return refuse(format!("would lie among the data of {name}"));
        }
    }
    Ok(())
}

fn local_path<'a>(flag: &str, value: &'a str) -> &'a Path {
    let path = match flag {
        "lookup" => value.split_once('=').map_or(value, |(_, place)| place),
        "connect" | "meta-connect" => {
            let file = value.trim_start_matches("jdbc:").trim_start_matches("sqlite:");
            file.split('?').next().unwrap_or(file)
        }
        _ => value,
    };
    Path::new(path.trim_start_matches("file:").trim_start_matches("//"))
}

/// Through any links, though the file itself need not exist.
fn resolved(path: &Path) -> Option<PathBuf> {
    let absolute = std::path::absolute(path).ok()?;
    absolute.canonicalize().ok().or_else(|| Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?)))
}
