//! Checking files against their manifest, since a cut between two lines, or a changed bit, shows in no other way.

use futures::{StreamExt, TryStreamExt, stream};

use crate::files::read::{Listed, Listing};
use crate::state::manifest;
use crate::{Error, Result};

const FILES_AT_ONCE: usize = 4;
const READ_BYTES: usize = 4 << 20;

pub async fn check(listing: &Listing, reads_checksums: bool) -> Result<()> {
    listing.check_complete().await?;
    let gone = listing.rows_gone();
    if gone > 0 && listing.is_whole_table {
        log::info!(
            "Files with {gone} row(s) have been dropped with their partitions, or written anew, since the import."
        );
    }
    check_files(&listing.files, reads_checksums).await
}

pub async fn check_files(files: &[Listed], reads_checksums: bool) -> Result<()> {
    let checks: Vec<_> = files.iter().map(|listed| check_file(listed, reads_checksums)).collect();
    stream::iter(checks).buffer_unordered(FILES_AT_ONCE).boxed().try_collect().await
}

async fn check_file(listed: &Listed, reads_checksum: bool) -> Result<()> {
    // The entries of bad records have no size, since those are there to be edited.
    let Some(written) = listed.entry().filter(|written| written.bytes > 0) else {
        // Another tool's file may still be open for writing, which must be known before a row moves.
        return Ok(listed.location.open().await.map(drop)?);
    };
    let (location, mut checksum) = (&listed.location, crc32fast::Hasher::new());
    let fault = if listed.bytes == written.bytes {
        if !reads_checksum {
            return Ok(());
        }
        let file = location.open().await?;
        for offset in (0..file.size()).step_by(READ_BYTES) {
            checksum.update(&file.read(offset, READ_BYTES).await.map_err(location.failed("read"))?);
        }
        if checksum.finalize() == written.crc32 {
            return Ok(());
        }
        "its checksum is not the one that was written".to_owned()
    } else {
        format!("it has {} bytes, and {} were written", listed.bytes, written.bytes)
    };
    Err(Error::data(
        format!("{location} is cut short, damaged or edited: {fault}"),
        format!(
            "restore it; if it was changed on purpose, give it another name, or remove its entry from {}",
            manifest::FILE_NAME
        ),
    ))
}
