//! A pipe as the source of a copy. It is kept in a temporary file, since its types depend on all of its values, and a
//! retry or a validation reads it again.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::{Path, PathBuf};

use sqarrow_engine::{Error, Fault, Format, Result};
use tempfile::TempDir;

use crate::settings::Side;

const STANDARD_INPUT: &str = "/dev/stdin";
/// The first bytes of compressed text, with the ending by which it is read.
const CODECS: [(&[u8], &str); 4] =
    [(b"\x1f\x8b", ".gz"), (b"\x28\xb5\x2f\xfd", ".zst"), (b"BZh", ".bz2"), (b"\xfd7zXZ", ".xz")];
/// Those of Parquet, Avro, a SequenceFile and Arrow, which show by themselves whether they are whole.
const BINARY: [&[u8]; 5] = [b"PAR1", b"Obj\x01", b"SEQ\x06", b"ARROW1", b"\xff\xff\xff\xff"];

/// The file goes when this is dropped.
pub struct Spooled {
    pub url: String,
    /// It is compressed text, which is CSV if it turns out not to be the JSON lines that its name says.
    pub may_be_csv: bool,
    _directory: TempDir,
}

/// The path of standard input, or of a named pipe, if that is what the side is.
pub fn path_of(side: &Side) -> Option<PathBuf> {
    let is_pipe =
        |path: &str| path == STANDARD_INPUT || fs::metadata(path).is_ok_and(|file| file.file_type().is_fifo());
    match side {
        Side::Standard => Some(STANDARD_INPUT.into()),
        Side::Path(path) if is_pipe(path) => Some(path.into()),
        _ => None,
    }
}

/// Reads it to its end. Without a `format`, text is JSON lines if it starts with an object, and otherwise CSV.
pub async fn spool(pipe: PathBuf, format: Option<Format>, has_usual_lines: bool) -> Result<Spooled> {
    let is_standard = pipe == Path::new(STANDARD_INPUT);
    if is_standard && io::stdin().is_terminal() {
        return Err(Error::new("standard input is a terminal", "pipe the rows in, or name a file"));
    }
    let label = if is_standard { "standard input".to_owned() } else { pipe.display().to_string() };
    let failed = |error: io::Error| {
        Error::new(format!("cannot keep {label} in a temporary file: {error}"), "point TMPDIR at a directory with room")
            .with_fault(Fault::Other)
    };
    let directory = tempfile::Builder::new().prefix("sqarrow-").tempdir().map_err(failed)?;
    let (unnamed, is_file) = (directory.path().join("input"), fs::metadata(&pipe).is_ok_and(|file| file.is_file()));
    let mut file = File::create_new(&unnamed).map_err(failed)?;
    let copy = move || {
        let bytes = if is_standard {
            io::copy(&mut io::stdin(), &mut file)
        } else {
            io::copy(&mut File::open(pipe)?, &mut file)
        }?;
        let (mut head, mut last) = (vec![0; bytes.min(4096) as usize], [0]);
        file.read_exact_at(&mut head, 0)?;
        file.read_at(&mut last, bytes.saturating_sub(1))?;
        Ok((head, last[0]))
    };
    let (head, last) =
        tokio::task::spawn_blocking(copy).await.unwrap_or_else(|error| Err(error.into())).map_err(failed)?;

    let codec = CODECS.into_iter().find(|(magic, _)| head.starts_with(magic)).map_or("", |(_, ending)| ending);
    let is_json = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start().starts_with(b"{");
    let may_be_csv = format.is_none() && !codec.is_empty();
    let ending = match format {
        _ if BINARY.iter().any(|magic| head.starts_with(magic)) => String::new(),
        Some(format) => format.ending(sqarrow_engine::Codec::None),
        None => if is_json || may_be_csv { ".jsonl" } else { ".csv" }.to_owned(),
    };
    let is_delimited = !BINARY.iter().any(|magic| head.starts_with(magic)) && !is_json && codec.is_empty();
    let cut_short = |cause: &str, remedy| Err(Error::new(format!("{label} {cause}"), remedy).with_fault(Fault::Data));
    if head.is_empty() {
        return cut_short(
            "is empty, as after a program that failed",
            "check that program; no rows pass as CSV or Arrow",
        );
    }
    // In UTF-16, a line's end may have a zero after it.
    if is_delimited && has_usual_lines && !is_file && !b"\n\r\0".contains(&last) {
        return cut_short(
            "ends within a line, so it may be cut short",
            "if it is whole, end it with a line break, or name its file",
        );
    }
    let named =
        directory.path().join(format!("{}{ending}{codec}", if is_standard { "standard-input" } else { "pipe" }));
    fs::rename(unnamed, &named).map_err(failed)?;
    Ok(Spooled { url: format!("file://{}", named.display()), may_be_csv, _directory: directory })
}
